/* Twins in C of kernels.ispc, which read their arguments as the PTX declares them. */
#include <string.h>

#include "runtime/gpu_notes.h"
#include "spec/cuda/mock.h"

static const void *argument(const Launch *launch, size_t index, size_t size)
{
    const Entry *entry = launch->entry;
    REQUIRE(index < entry->count && entry->sizes[index] == size,
            "parameter %zu of '%s' should have %zu bytes in the PTX", index, entry->name, size);
    return launch->arguments[index];
}

/* Each uses `launch`. An array is NULL after a fault. */
#define VALUE(type, index) (*(const type *)argument(launch, index, sizeof(type)))
#define ARRAY(type, index, count)                                                                  \
    ((type *)mock_memory(launch->entry->context, VALUE(HdCudaAddress, index),                      \
                         (size_t)(count) * sizeof(type)))

static void scale(const Launch *launch, void *result)
{
    (void)result;
    int n = VALUE(int, 1);
    float *x = n ? ARRAY(float, 0, n) : NULL;
    for (int i = 0; x && i < n; i++)
        x[i] *= VALUE(float, 2);
}

static void add(const Launch *launch, void *result)
{
    (void)result;
    int n = VALUE(int, 3);
    float *a = ARRAY(float, 0, n), *b = ARRAY(float, 1, n), *sum = ARRAY(float, 2, n);
    for (int i = 0; a && b && sum && i < n; i++)
        sum[i] = a[i] + b[i];
}

static void total(const Launch *launch, void *result)
{
    int n = VALUE(int, 1), *x = ARRAY(int, 0, n);
    int64_t sum = 0;
    for (int i = 0; x && i < n; i++)
        sum += x[i];
    *(int64_t *)result = sum;
}

static void advance(const Launch *launch, void *result)
{
    *(HdCudaAddress *)result = VALUE(HdCudaAddress, 1) + sizeof(float) * (size_t)VALUE(int, 2);
}

static void poke(const Launch *launch, void *result)
{
    (void)result;
    float *at = ARRAY(float, 0, 1);
    if (at)
        *at = VALUE(float, 1);
}

static void mix(const Launch *launch, void *result)
{
    double sum = VALUE(double, 6) + VALUE(int8_t, 1) + (double)VALUE(_Float16, 2) +
                 VALUE(uint16_t, 3) + (double)VALUE(int64_t, 4) + VALUE(float, 5);
    *(double *)result = VALUE(uint8_t, 0) == 1 ? sum : 0;
}

static void negate(const Launch *launch, void *result)
{
    *(int8_t *)result = (int8_t)-VALUE(int8_t, 0);
}

static void grow(const Launch *launch, void *result)
{
    typedef struct Box {
        int8_t count;
        float width, height;
    } Box;
    Box box = VALUE(Box, 0);
    float *area = ARRAY(float, 1, 1);
    if (area)
        *area = (float)box.count * box.width * box.height;
    box.count++;
    *(Box *)result = box;
}

/* Of the PTX in gpu_host.c. */
static void count_warps(const Launch *launch, void *result)
{
    *(uint32_t *)result = (uint32_t)launch->warps;
}

static const struct {
    const char *name;
    void (*run)(const Launch *launch, void *result);
    size_t parameters;
} twins[] = {
    {"scale", scale, 3},     {"add", add, 4},   {"total", total, 2},
    {"advance", advance, 3}, {"poke", poke, 2}, {"mix", mix, 7},
    {"negate", negate, 1},   {"grow", grow, 2}, {"count_warps", count_warps, 0},
};

/* Leaves all of it dirty, as a kernel may. Returns the place for the result. */
static void *use_workspace(const Launch *launch)
{
    const Entry *entry = launch->entry;
    size_t size = entry->workspace + launch->warps * entry->workspace_per_warp;
    if (!size)
        return NULL;
    char *workspace = ARRAY(char, entry->count - 1, size);
    REQUIRE(workspace, "'%s' needs a workspace of %zu bytes", entry->name, size);
    for (size_t i = 0; i < HD_WORKSPACE_BARRIER_BYTES; i++)
        REQUIRE(!workspace[i], "the barrier of '%s' is not zero", entry->name);
    memset(workspace, -1, size);
    return workspace + HD_WORKSPACE_BARRIER_BYTES;
}

void mock_run_kernel(const Launch *launch)
{
    const Entry *entry = launch->entry;
    for (size_t i = 0; i < sizeof twins / sizeof *twins; i++) {
        if (strcmp(twins[i].name, entry->name) != 0)
            continue;
        REQUIRE(entry->count == twins[i].parameters + 1, "'%s' has %zu parameters in the PTX",
                entry->name, entry->count);
        twins[i].run(launch, use_workspace(launch));
        return;
    }
    mock_abort("'%s' has no twin", entry->name);
}
