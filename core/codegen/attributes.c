#include "codegen/attributes.h"

#include <stdlib.h>
#include <string.h>

#include "ir/globals.h"
#include "target/nvptx.h"
#include "target/x86.h"

static const char cpu_key[] = "target-cpu";
static const char features_key[] = "target-features";
static const char tune_key[] = "tune-cpu";

static void adopt_x86(const HdTarget *target, LLVMValueRef function, const char *features)
{
    static const char *const protectors[] = {
        [HD_PROTECT_SOME] = "ssp", [HD_PROTECT_STRONG] = "sspstrong", [HD_PROTECT_ALL] = "sspreq"};
    enum { ASYNCHRONOUS_UNWIND_TABLE = 2 };
    hd_ir_set_string_attribute(function, cpu_key, target->cpu);
    hd_ir_set_string_attribute(function, features_key, features);
    hd_ir_set_string_attribute(function, tune_key, target->tune_cpu);
    /* Intel's tunings would stop at 256 bits. Wider vectors stay legal only while there is no
     * "min-legal-vector-width". */
    hd_ir_set_string_attribute(function, "prefer-vector-width", target->avoids_zmm ? "256" : "512");
    if (target->avoids_zmm)
        hd_ir_set_string_attribute(function, "min-legal-vector-width", "256");
    if (target->keeps_frame_pointer)
        hd_ir_set_string_attribute(function, "frame-pointer", "all");
    if (target->stack_protector != HD_PROTECT_NONE)
        hd_ir_add_attribute(function, LLVMAttributeFunctionIndex,
                            protectors[target->stack_protector], 0);
    /* A large frame must hit the guard page, and not step over it. */
    hd_ir_set_string_attribute(function, "probe-stack", "inline-asm");
    /* Debuggers and profilers walk through kernels by these tables. */
    hd_ir_add_attribute(function, LLVMAttributeFunctionIndex, "uwtable", ASYNCHRONOUS_UNWIND_TABLE);
}

static void adopt_functions(const HdTarget *target, LLVMModuleRef module)
{
    HdArena arena = {0};
    /* The policy chooses which gathers remain. Without this, LLVM may split them on AVX2. */
    const char *features = hd_format(&arena, "%s,+fast-gather", target->features);
    HD_EACH_FUNCTION (function, module) {
        if (LLVMIsDeclaration(function) || hd_ir_string_attribute(&arena, function, cpu_key))
            continue;
        if (target->architecture == HD_ARCH_X86)
            adopt_x86(target, function, features);
        else
            hd_ir_set_string_attribute(function, cpu_key, target->cpu);
    }
    hd_arena_release(&arena);
}

typedef struct Screen {
    HdArena arena;
    HdDiagnostics *diagnostics;
    HdLoc loc;
    HdNames names;
    HdMap safe_features; /* interned list -> what is kept of it; most functions share one */
} Screen;

static void screen_cpu(Screen *screen, LLVMValueRef function, const char *key)
{
    const char *cpu = hd_ir_string_attribute(&screen->arena, function, key);
    if (!cpu || hd_x86_cpu_features(cpu))
        return;
    hd_warning(screen->diagnostics, screen->loc,
               "attribute \"%s\"=\"%.100s\" is dropped, as it names no known x86-64 CPU", key, cpu);
    hd_ir_set_string_attribute(function, key, NULL);
}

static const char *safe_features(Screen *screen, const char *list)
{
    HdText kept = {.arena = &screen->arena};
    hd_text_append(&kept, "", 0);
    while (*list) {
        size_t length = strcspn(list, ",");
        if ((*list == '+' || *list == '-') && hd_x86_is_safe_feature(list + 1, length - 1))
            hd_text_printf(&kept, "%s%.*s", kept.size ? "," : "", (int)length, list);
        else if (length && strncmp(list, "+64bit,", length + (list[length] == ',')) != 0)
            hd_warning(screen->diagnostics, screen->loc,
                       "target feature '%.*s' is dropped, as it is unknown or not for x86-64",
                       (int)HD_MIN(length, 100), list);
        list += length + (list[length] == ',');
    }
    return kept.bytes;
}

static void screen_x86(Screen *screen, LLVMValueRef function)
{
    screen_cpu(screen, function, cpu_key);
    screen_cpu(screen, function, tune_key);
    const char *list = hd_ir_string_attribute(&screen->arena, function, features_key);
    if (!list)
        return;
    list = hd_intern_string(&screen->arena, &screen->names, list);
    const char *kept = hd_map_get(&screen->safe_features, list);
    if (!kept)
        hd_map_put(&screen->arena, &screen->safe_features, list,
                   kept = safe_features(screen, list));
    hd_ir_set_string_attribute(function, features_key, kept);
}

void hd_prepare_functions(const HdTarget *target, HdDiagnostics *diagnostics, LLVMModuleRef module)
{
    if (!target->is_implied) {
        adopt_functions(target, module);
    } else if (target->architecture == HD_ARCH_X86) { /* NVPTX reads none of them */
        Screen screen = {.diagnostics = diagnostics, .loc = {hd_ir_module_name(module), 0, 0}};
        HD_EACH_FUNCTION (function, module)
            screen_x86(&screen, function);
        hd_arena_release(&screen.arena);
    }
}

void hd_separate_functions(LLVMModuleRef module)
{
    HdArena arena = {0};
    HD_EACH_FUNCTION (function, module) {
        const char *section = LLVMGetSection(function);
        if (!LLVMIsDeclaration(function) && !(section && *section))
            LLVMSetSection(function, hd_format(&arena, ".text.%s", hd_ir_name(function)));
    }
    hd_arena_release(&arena);
}

void hd_forget_cpus(LLVMModuleRef module)
{
    static const char *const keys[] = {cpu_key, features_key, tune_key, "min-legal-vector-width"};
    HD_EACH_FUNCTION (function, module)
        for (size_t i = 0; i < HD_COUNT(keys); i++)
            hd_ir_set_string_attribute(function, keys[i], NULL);
}

unsigned hd_newest_gpu(LLVMModuleRef module)
{
    HdArena arena = {0};
    unsigned newest = 0;
    HD_EACH_FUNCTION (function, module) {
        const char *cpu = hd_ir_string_attribute(&arena, function, cpu_key);
        if (cpu)
            newest = HD_MAX(newest, hd_gpu_number(cpu));
    }
    hd_arena_release(&arena);
    return newest;
}

const HdTarget *hd_function_target(HdArena *arena, const HdTarget *target, LLVMValueRef function)
{
    if (!target->is_implied || target->architecture != HD_ARCH_X86)
        return target;
    const char *cpu = hd_ir_string_attribute(arena, function, cpu_key);
    const char *features = hd_ir_string_attribute(arena, function, features_key);
    const char *widest = hd_ir_string_attribute(arena, function, "min-legal-vector-width");
    HdTarget *own =
        hd_target_vary(arena, target, cpu ? cpu : target->cpu, features ? features : "");
    own->avoids_zmm = widest && strtoul(widest, NULL, 0) <= 256;
    return own;
}
