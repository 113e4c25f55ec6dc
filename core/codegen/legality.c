/* Checks each function that a module calls and does not define. */
#include "codegen/legality.h"

#include <fnmatch.h>
#include <string.h>

#include "ir/build.h"
#include "ir/location.h"

/* What an intrinsic "llvm.x86.<pattern>" needs. The first match counts; one that matches nothing,
 * or a row with no features, is refused. */
static const struct {
    const char *pattern;
    const char *features[4];
} x86_intrinsics[] = {
    {"rdtsc", {"sse2"}},
    {"rdrand.*", {"rdrnd"}},
    {"bmi.bextr.*", {"bmi"}},
    {"bmi.*", {"bmi2"}},
    {"sse.*", {"sse"}},
    {"sse2.*", {"sse2"}},
    {"sse3.*", {"sse3"}},
    {"ssse3.*", {"ssse3"}},
    {"sse41.*", {"sse4.1"}},
    {"sse42.crc32.*", {0}},
    {"sse42.*", {"sse4.2"}},
    {"vcvtps2ph.*", {"f16c"}},
    {"fma.*", {"fma"}},
    {"avx.*", {"avx"}},
    {"avx2.vpdp*", {0}},
    {"avx2.*", {"avx2"}},
    {"avx512.vp2intersect.*", {0}},
    {"avx512.vpdp*", {"avx512vl", "avx512vnni"}},
    {"avx512.vpmadd52*", {"avx512vl", "avx512ifma"}},
    {"avx512.vpshufbitqmb.*", {"avx512vl", "avx512bitalg"}},
    {"avx512.pmultishift.*", {"avx512vl", "avx512vbmi"}},
    {"avx512.*var.qi.*", {"avx512vl", "avx512vbmi"}},
    {"avx512.mask.*.v*i8", {"avx512vl", "avx512vbmi2"}},
    {"avx512.mask.*.v*i16", {"avx512vl", "avx512vbmi2"}},
    {"avx512.*", {"avx512vl", "avx512bw", "avx512dq", "avx512cd"}},
};

static const char *const foreign_prefixes[] = {
    "llvm.aarch64.",   "llvm.amdgcn.", "llvm.arm.",  "llvm.bpf.",  "llvm.dx.",    "llvm.hexagon.",
    "llvm.loongarch.", "llvm.mips.",   "llvm.nvvm.", "llvm.ppc.",  "llvm.r600.",  "llvm.riscv.",
    "llvm.s390.",      "llvm.spv.",    "llvm.ve.",   "llvm.wasm.", "llvm.xcore.",
};

static bool starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

static const char *x86_objection(HdArena *arena, const HdTarget *target, const char *name)
{
    for (size_t i = 0; i < HD_COUNT(x86_intrinsics); i++) {
        const char *const *features = x86_intrinsics[i].features;
        if (fnmatch(x86_intrinsics[i].pattern, name, 0))
            continue;
        if (!features[0])
            break;
        for (size_t j = 0; j < HD_COUNT(x86_intrinsics[i].features) && features[j]; j++)
            if (!hd_target_has(target, features[j]))
                return hd_format(arena, "needs %s, which target '%s' lacks", features[j],
                                 target->name);
        return NULL;
    }
    return "is not supported";
}

/* Returns the rest of a sentence that starts with the function's name, or NULL if it is legal. */
static const char *objection(HdArena *arena, const HdTarget *target, LLVMValueRef function,
                             const char *name)
{
    if (!strcmp(name, "__nvvm_reflect"))
        return "is left unanswered: the pipeline must run 'reflect'";
    if (starts_with(name, "heddle."))
        return "has no machine code: the pipeline must run the pass that lowers it";
    if (!starts_with(name, "llvm."))
        return NULL;
    if (!LLVMGetIntrinsicID(function))
        return "is not an intrinsic that LLVM knows";
    if (starts_with(name, "llvm.x86."))
        return x86_objection(arena, target, name + strlen("llvm.x86."));
    for (size_t i = 0; i < HD_COUNT(foreign_prefixes); i++)
        if (starts_with(name, foreign_prefixes[i]))
            return "belongs to another architecture";
    return NULL;
}

HdLoc hd_place_of_use(HdArena *arena, LLVMValueRef value)
{
    /* Uses are listed from the newest, so the last one is nearest the top of the file. */
    LLVMValueRef oldest = NULL;
    HD_EACH_USE (use, value) {
        LLVMValueRef user = LLVMGetUser(use);
        if (LLVMIsAInstruction(user) && LLVMGetDebugLocLine(user))
            oldest = user;
    }
    return oldest ? hd_ir_location(arena, oldest) : (HdLoc){0};
}

bool hd_check_legality(const HdTarget *target, HdDiagnostics *diagnostics, LLVMModuleRef module)
{
    size_t errors = diagnostics->errors;
    HdArena *arena = &diagnostics->arena;
    HD_EACH_FUNCTION (function, module) {
        if (!LLVMIsDeclaration(function) || !LLVMGetFirstUse(function))
            continue;
        size_t length;
        const char *name = LLVMGetValueName2(function, &length);
        const char *reason = objection(arena, target, function, name);
        if (reason)
            hd_error(diagnostics, hd_place_of_use(arena, function), "'%s' %s", name, reason);
    }
    return diagnostics->errors == errors;
}
