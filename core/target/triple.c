#include "target/triple.h"

#include <fnmatch.h>
#include <string.h>

#include "target/nvptx.h"

/* The first match counts. Other systems on x86-64 have other objects and calling conventions. */
static const struct {
    const char *pattern;
    HdArchitecture architecture;
} triples[] = {
    {"", HD_ARCH_X86},          {"x86_64*x32", HD_ARCH_OTHER},     {"x86_64*-linux*", HD_ARCH_X86},
    {"x86_64", HD_ARCH_X86},    {"x86_64-*-", HD_ARCH_X86},        {"x86_64-*unknown", HD_ARCH_X86},
    {"nvptx64", HD_ARCH_NVPTX}, {"nvptx64-*nvcl*", HD_ARCH_OTHER}, {"nvptx64-*", HD_ARCH_NVPTX},
};

static HdArchitecture architecture_of(const char *triple)
{
    for (size_t i = 0; i < HD_COUNT(triples); i++)
        if (!fnmatch(triples[i].pattern, triple, 0))
            return triples[i].architecture;
    return HD_ARCH_OTHER;
}

bool hd_triples_agree(const char *a, const char *b)
{
    if (!*a || !*b || !strcmp(a, b))
        return true;
    return architecture_of(a) == architecture_of(b) && architecture_of(a) != HD_ARCH_OTHER;
}

HdTarget *hd_target_implied(HdArena *arena, const char *triple, unsigned sm)
{
    HdArchitecture architecture = architecture_of(triple);
    HdTargetOptions options = {.name = "generic", .cpu = "x86-64", .width = 4, .codegen_level = 2};
    if (architecture == HD_ARCH_NVPTX) {
        size_t i = 0;
        while (hd_gpu_at(i + 1) && hd_gpu_at(i + 1)->sm <= sm)
            i++;
        options.name = "nvptx";
        options.cpu = hd_gpu_at(i)->name;
        options.width = HD_WARP_WIDTH;
    }
    HdTarget *target = hd_new(arena, HdTarget);
    *target = *hd_target_resolve(arena, NULL, &options); /* these options cannot fail */
    target->is_implied = true;
    if (architecture == HD_ARCH_OTHER) {
        target->architecture = HD_ARCH_OTHER;
        target->triple = hd_format(arena, "%s", triple);
        target->cpu = target->tune_cpu = target->features = "";
    }
    return target;
}
