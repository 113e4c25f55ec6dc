/* Turns a policy's choices into a target, and compares targets with this machine. */
#include "target/target.h"

#include <limits.h>
#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "target/nvptx.h"
#include "target/x86.h"

/* Read once, because each CPUID instruction leaves a virtual machine. */
static pthread_once_t host_once = PTHREAD_ONCE_INIT;
static HdX86Features host_features;
static char host_name[64];

/* Whether a list of the form "+a,-b" turns a feature on. */
static bool list_has(const char *list, const char *feature)
{
    size_t wanted = strlen(feature);
    while (*list) {
        size_t length = strcspn(list, ",");
        if (*list == '+' && length == wanted + 1 && !memcmp(list + 1, feature, wanted))
            return true;
        list += length + (list[length] == ',');
    }
    return false;
}

/* By feature bits: a CPU's name says nothing of what a hypervisor or the system has turned off. */
static void detect_host(void)
{
    char *list = LLVMGetHostCPUFeatures();
    for (unsigned bit = 0; hd_x86_feature_name(bit); bit++)
        host_features |= (HdX86Features)list_has(list, hd_x86_feature_name(bit)) << bit;
    LLVMDisposeMessage(list);
    host_features = hd_x86_remove(host_features, 0);
    char *name = LLVMGetHostCPUName();
    (void)snprintf(host_name, sizeof host_name, "%s", name);
    LLVMDisposeMessage(name);
}

static HdX86Features get_host_features(void)
{
    pthread_once(&host_once, detect_host);
    return host_features;
}

/* Returns 0 after reporting an error. */
static HdX86Features cpu_features(HdDiagnostics *diagnostics, const char *cpu)
{
    HdX86Features set = strcmp(cpu, "host") ? hd_x86_cpu_features(cpu) : get_host_features();
    if (!set)
        hd_error(diagnostics, (HdLoc){0},
                 "unknown CPU '%s'; use 'host' or a name such as 'x86-64-v3', 'znver4' or 'sm_90'",
                 cpu);
    return set;
}

/* Returns 0 after reporting an error. */
static HdX86Features edit_features(HdDiagnostics *diagnostics, HdX86Features set, const char *list)
{
    while (*list) {
        size_t length = strcspn(list, ",");
        if (*list != '+' && *list != '-') {
            hd_error(diagnostics, (HdLoc){0}, "feature '%.*s' must start with + or -", (int)length,
                     list);
            return 0;
        }
        HdX86Features feature = hd_x86_find_feature(list + 1, length - 1);
        if (!feature) {
            hd_error(diagnostics, (HdLoc){0}, "unknown feature '%.*s'", (int)length - 1, list + 1);
            return 0;
        }
        set = *list == '+' ? hd_x86_add(set, feature) : hd_x86_remove(set, feature);
        list += length + (list[length] == ',');
    }
    if (hd_x86_cpu_features("x86-64") & ~set) {
        hd_error(diagnostics, (HdLoc){0}, "x86-64 code cannot do without SSE2");
        return 0;
    }
    return set;
}

static const char *feature_list(HdArena *arena, HdX86Features set)
{
    HdText list = {.arena = arena};
    for (unsigned bit = 0; hd_x86_feature_name(bit); bit++)
        if (set >> bit & 1)
            hd_text_printf(&list, "%s+%s", list.size ? "," : "", hd_x86_feature_name(bit));
    return list.bytes;
}

static const char *llvm_cpu_name(HdArena *arena, const char *cpu)
{
    if (strcmp(cpu, "host") != 0)
        return hd_format(arena, "%s", cpu);
    pthread_once(&host_once, detect_host);
    return host_name;
}

const char *hd_target_describe_host(HdArena *arena)
{
    return hd_format(arena, "%s %llx", llvm_cpu_name(arena, "host"),
                     (unsigned long long)get_host_features());
}

bool hd_check_codegen_level(HdDiagnostics *diagnostics, unsigned level)
{
    if (level > 3)
        hd_error(diagnostics, (HdLoc){0}, "the codegen level must be from 0 to 3, not %u", level);
    return level <= 3;
}

static bool check_options(HdDiagnostics *diagnostics, const HdTargetOptions *options)
{
    static const char name_characters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    unsigned width = options->width;
    if (!*options->name || options->name[strspn(options->name, name_characters)])
        hd_error(diagnostics, (HdLoc){0},
                 "target name '%s' must be made of letters, digits, '_', '.' and '-'",
                 options->name);
    else if (options->isa &&
             (options->isa[strspn(options->isa, name_characters)] || strpbrk(options->isa, ".-")))
        hd_error(diagnostics, (HdLoc){0}, "ISA '%s' must be made of letters, digits and '_'",
                 options->isa);
    else if (options->stack_protector > HD_PROTECT_ALL)
        hd_error(diagnostics, (HdLoc){0}, "unknown kind of stack protector");
    else if (width < 4 || width > 64 || width & (width - 1))
        hd_error(diagnostics, (HdLoc){0}, "a gang's width must be 4, 8, 16, 32 or 64, not %u",
                 width);
    else
        return hd_check_codegen_level(diagnostics, options->codegen_level);
    return false;
}

static void report_unknown_gpu(HdArena *arena, HdDiagnostics *diagnostics, const char *name)
{
    HdText known = {.arena = arena};
    for (size_t i = 0; hd_gpu_at(i); i++)
        hd_text_printf(&known, "%s%s", i ? ", " : "", hd_gpu_at(i)->name);
    hd_error(diagnostics, (HdLoc){0}, "unknown GPU '%s'; expected one of %s", name, known.bytes);
}

static const HdTarget *resolve_gpu(HdArena *arena, HdDiagnostics *diagnostics,
                                   const HdTargetOptions *options)
{
    const HdGpu *gpu = hd_gpu_find(options->cpu);
    if (!gpu) {
        report_unknown_gpu(arena, diagnostics, options->cpu);
        return NULL;
    }
    if (options->tune_cpu && strcmp(options->tune_cpu, gpu->name) != 0) {
        hd_error(diagnostics, (HdLoc){0}, "code for %s cannot be tuned for '%s'", gpu->name,
                 options->tune_cpu);
        return NULL;
    }
    unsigned ptx = gpu->ptx;
    for (const char *list = options->features; list && *list;) {
        size_t length = strcspn(list, ",");
        const char *feature = hd_arena_copy(arena, list, length);
        unsigned version = *feature == '+' ? hd_ptx_version(feature + 1) : 0;
        if (!version) {
            hd_error(diagnostics, (HdLoc){0},
                     "unknown feature '%s'; a GPU takes only a version from +ptx63 to +ptx90",
                     feature);
            return NULL;
        }
        ptx = HD_MAX(ptx, version);
        list += length + (list[length] == ',');
    }
    HdTarget *target = hd_new(arena, HdTarget);
    *target = (HdTarget){
        .architecture = HD_ARCH_NVPTX,
        .name = hd_format(arena, "%s", options->name),
        .triple = "nvptx64-nvidia-cuda",
        .cpu = gpu->name,
        .tune_cpu = gpu->name,
        .features = hd_format(arena, "+ptx%u", ptx),
        .width = options->width,
        .codegen_level = options->codegen_level,
        .sm = gpu->sm,
        .ptx = ptx,
    };
    return target;
}

const HdTarget *hd_target_resolve(HdArena *arena, HdDiagnostics *diagnostics,
                                  const HdTargetOptions *options)
{
    if (!check_options(diagnostics, options))
        return NULL;
    if (hd_gpu_number(options->cpu))
        return resolve_gpu(arena, diagnostics, options);
    if (options->tune_cpu && !cpu_features(diagnostics, options->tune_cpu))
        return NULL;
    HdX86Features set = cpu_features(diagnostics, options->cpu);
    if (set && options->features)
        set = edit_features(diagnostics, set, options->features);
    if (!set)
        return NULL;
    HdX86Features narrow_forms = hd_x86_find_feature("avx512vl", strlen("avx512vl"));
    if (options->avoids_zmm && !(set & narrow_forms))
        set = hd_x86_remove(set, hd_x86_find_feature("avx512f", strlen("avx512f")));

    HdTarget *target = hd_new(arena, HdTarget);
    *target = (HdTarget){
        .name = hd_format(arena, "%s", options->name),
        .triple = "x86_64-unknown-linux-gnu",
        .cpu = "x86-64",
        .tune_cpu = llvm_cpu_name(arena, options->tune_cpu ? options->tune_cpu : options->cpu),
        .features = feature_list(arena, set),
        .isa = options->isa ? hd_format(arena, "%s", options->isa) : NULL,
        .avoids_zmm = options->avoids_zmm,
        .keeps_frame_pointer = options->keeps_frame_pointer,
        .has_function_sections = options->has_function_sections,
        .stack_protector = options->stack_protector,
        .width = options->width,
        .codegen_level = options->codegen_level,
    };
    return target;
}

HdTarget *hd_target_vary(HdArena *arena, const HdTarget *target, const char *cpu,
                         const char *features)
{
    HdX86Features set = hd_x86_cpu_features(cpu);
    while (*features) {
        size_t length = strcspn(features, ",");
        HdX86Features feature = length ? hd_x86_find_feature(features + 1, length - 1) : 0;
        set = *features == '+' ? hd_x86_add(set, feature) : hd_x86_remove(set, feature);
        features += length + (features[length] == ',');
    }
    HdTarget *varied = hd_new(arena, HdTarget);
    *varied = *target;
    varied->features = set ? feature_list(arena, set) : "";
    return varied;
}

const char *hd_target_cpu(const HdTarget *target)
{
    return target->tune_cpu;
}

bool hd_target_has(const HdTarget *target, const char *feature)
{
    unsigned sm = hd_gpu_number(feature);
    if (target->architecture == HD_ARCH_NVPTX && (sm || !strcmp(feature, "nvptx")))
        return sm <= target->sm;
    return list_has(target->features, feature);
}

const char *hd_feature_name(size_t index)
{
    return index <= UINT_MAX ? hd_x86_feature_name((unsigned)index) : NULL;
}

unsigned hd_target_vector_bits(const HdTarget *target)
{
    if (hd_target_has(target, "avx512f") && !target->avoids_zmm)
        return 512;
    return hd_target_has(target, "avx") ? 256 : 128;
}

unsigned hd_target_integer_bits(const HdTarget *target)
{
    if (hd_target_has(target, "avx512bw"))
        return hd_target_vector_bits(target);
    return hd_target_has(target, "avx2") ? 256 : 128;
}

const char *hd_target_missing_feature(const HdTarget *target)
{
    HdX86Features present = get_host_features();
    for (unsigned bit = 0; hd_x86_feature_name(bit); bit++)
        if (!(present >> bit & 1) && hd_target_has(target, hd_x86_feature_name(bit)))
            return hd_x86_feature_name(bit);
    return NULL;
}

bool hd_target_runs_here(const HdTarget *target)
{
    HdGpuDevice device;
    if (target->architecture == HD_ARCH_NVPTX)
        return hd_gpu_describe(0, &device, NULL) && device.sm >= target->sm;
    return target->architecture == HD_ARCH_X86 && !hd_target_missing_feature(target);
}

const char *hd_target_best_gpu(unsigned sm)
{
    size_t best = 0;
    while (hd_gpu_at(best + 1) && hd_gpu_number(hd_gpu_at(best + 1)->name) <= sm)
        best++;
    return hd_gpu_at(best)->name;
}
