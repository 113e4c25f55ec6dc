/* Tables of GPUs and PTX versions. */
#include "target/nvptx.h"

#include <string.h>

#include "base/text.h"

static const HdGpu gpus[] = {
    {"sm_75", 75, 63},   {"sm_80", 80, 70},   {"sm_86", 86, 71},   {"sm_87", 87, 74},
    {"sm_88", 88, 90},   {"sm_89", 89, 78},   {"sm_90", 90, 78},   {"sm_100", 100, 86},
    {"sm_103", 103, 88}, {"sm_110", 110, 90}, {"sm_120", 120, 87}, {"sm_121", 121, 88},
};

static const unsigned ptx_versions[] = {63, 64, 65, 70, 71, 72, 73, 74, 75, 76, 77,
                                        78, 80, 81, 82, 83, 84, 85, 86, 87, 88, 90};

const HdGpu *hd_gpu_at(size_t index)
{
    return index < HD_COUNT(gpus) ? &gpus[index] : NULL;
}

const HdGpu *hd_gpu_find(const char *name)
{
    for (size_t i = 0; i < HD_COUNT(gpus); i++)
        if (!strcmp(gpus[i].name, name))
            return &gpus[i];
    return NULL;
}

static unsigned number_after(const char *prefix, const char *name)
{
    enum { MOST_DIGITS = 4 };
    if (!hd_starts_with(name, prefix))
        return 0;
    const char *digits = name + strlen(prefix);
    unsigned number = 0;
    for (size_t i = 0; i < MOST_DIGITS && digits[i] >= '0' && digits[i] <= '9'; i++)
        number = 10 * number + (unsigned)(digits[i] - '0');
    return number;
}

unsigned hd_gpu_number(const char *name)
{
    return number_after("sm_", name);
}

unsigned hd_ptx_version(const char *feature)
{
    unsigned version = number_after("ptx", feature);
    for (size_t i = 0; i < HD_COUNT(ptx_versions); i++)
        if (ptx_versions[i] == version && strlen(feature) == strlen("ptx90"))
            return version;
    return 0;
}
