/* Checks the functions that a module calls. For a GPU, and in IR from elsewhere, it also checks
 * types and conventions. */
#include "codegen/legality.h"

#include <fnmatch.h>
#include <llvm-c/Comdat.h>
#include <string.h>

#include "base/text.h"
#include "codegen/attributes.h"
#include "codegen/legality_parts.h"
#include "ir/location.h"
#include "ir/text_place.h"

/* What an intrinsic "llvm.x86.<pattern>" needs. The first match counts; one that matches
 * nothing, or a row with no features, is refused. */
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
    {"??tilecfg", {"amx-tile"}},
    {"tilerelease", {"amx-tile"}},
    {"tilezero", {"amx-tile"}},
    {"tileloadd64", {"amx-tile"}},
    {"tileloaddt164", {"amx-tile"}},
    {"tilestored64", {"amx-tile"}},
    {"tdpb[su][su]d", {"amx-int8"}},
    {"tdpbf16ps", {"amx-bf16"}},
    {"tdpfp16ps", {"amx-fp16"}},
    {"avx512.vp2intersect.*", {0}},
    {"avx512.vpdp*", {"avx512vl", "avx512vnni"}},
    {"avx512.vpmadd52*", {"avx512vl", "avx512ifma"}},
    {"avx512.vpshufbitqmb.*", {"avx512vl", "avx512bitalg"}},
    {"avx512.pmultishift.*", {"avx512vl", "avx512vbmi"}},
    {"avx512.*var.qi.*", {"avx512vl", "avx512vbmi"}},
    {"avx512.mask.*.v*i8", {"avx512vl", "avx512vbmi2"}},
    {"avx512.mask.*.v*i16", {"avx512vl", "avx512vbmi2"}},
    {"avx512.r*14.p[sd].512", {"avx512f"}},
    {"avx512.permvar.[sd][if].512", {"avx512f"}},
    {"avx512.vpermi2var.[dq].512", {"avx512f"}},
    {"avx512.*", {"avx512vl", "avx512bw", "avx512dq", "avx512cd"}},
};

static const char *const foreign_prefixes[] = {
    "llvm.aarch64.",   "llvm.amdgcn.", "llvm.arm.",  "llvm.bpf.",  "llvm.dx.",   "llvm.hexagon.",
    "llvm.loongarch.", "llvm.mips.",   "llvm.nvvm.", "llvm.ppc.",  "llvm.r600.", "llvm.riscv.",
    "llvm.s390.",      "llvm.spv.",    "llvm.ve.",   "llvm.wasm.", "llvm.x86.",  "llvm.xcore.",
};

/* Intrinsics of no architecture that the x86 back end cannot select, or only for other systems. */
static const char *const unselectable_prefixes[] = {
    "llvm.fptrunc.round.",
    "llvm.coro.",
    "llvm.vscale.",
    "llvm.matrix.",
    "llvm.ptrauth.",
    "llvm.instrprof.",
    "llvm.type.",
    "llvm.gc",
    "llvm.seh.",
    "llvm.preserve.",
    "llvm.experimental.gc.",
    "llvm.read_",
    "llvm.write_register.",
    "llvm.experimental.guard",
    "llvm.experimental.deoptimize",
};

/* Intrinsics that it cannot select for some types, unless it has the feature. "*f16" covers bf16.
 */
static const struct {
    const char *pattern, *feature;
} unselectable_overloads[] = {
    {"llvm.frexp.v*f16.*", NULL},      {"llvm.frexp.v[4-9]f64.*", "avx"},
    {"llvm.frexp.v??*f64.*", "avx"},   {"llvm.canonicalize.v*f16", NULL},
    {"llvm.canonicalize.v2f32", NULL}, {"llvm.modf.f16", NULL},
    {"llvm.modf.v*[0-9]f16", NULL},
};

static bool is_gpu(const HdLegality *check)
{
    return check->machine->target->architecture == HD_ARCH_NVPTX;
}

/* An overloaded intrinsic does not have ".512" in its name. */
static bool needs_zmm(const char *name)
{
    static const char *const suffixes[] = {"*.512*", "*.v8[if]64", "*.v16[if]32", "*.v32i16",
                                           "*.v64i8"};
    for (size_t i = 0; i < HD_COUNT(suffixes); i++)
        if (!fnmatch(suffixes[i], name, 0))
            return true;
    return false;
}

static const char *x86_objection(HdArena *arena, const HdTarget *target, const char *name)
{
    /* AVX-VNNI has the same instructions, on the narrower registers. */
    if (!fnmatch("avx512.vpdp*.[12]*", name, 0) && hd_target_has(target, "avxvnni"))
        return NULL;
    if (target->avoids_zmm && target->is_implied && needs_zmm(name))
        return "needs ZMM registers, which the caller's \"min-legal-vector-width\" rules out";
    if (target->avoids_zmm && needs_zmm(name))
        return hd_format(arena, "needs ZMM registers, which target '%s' avoids", target->name);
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

/* LLVM adds a tile's number to that of the first, and checks nothing. */
static bool names_missing_tile(LLVMValueRef function)
{
    enum { TILES = 8 };
    const char *name = hd_ir_name(function);
    if (!hd_starts_with(name, "llvm.x86.tile") && !hd_starts_with(name, "llvm.x86.tdp"))
        return false;
    HD_EACH_USE (use, function)
        for (unsigned i = 0; i < LLVMCountParams(function); i++)
            if (hd_ir_attribute(function, i + 1, "immarg") &&
                LLVMConstIntGetZExtValue(LLVMGetOperand(LLVMGetUser(use), i)) >= TILES)
                return true;
    return false;
}

/* Returns the rest of a sentence that starts with the function's name, or NULL if it is legal. */
static const char *objection(HdLegality *check, const HdTarget *target, LLVMValueRef function)
{
    const char *name = hd_ir_name(function);
    if (!strcmp(name, "__nvvm_reflect") || !strcmp(name, "llvm.nvvm.reflect") ||
        (is_gpu(check) && !strcmp(name, "__nvvm_reflect_ocl")))
        return "is left unanswered: the pipeline must run 'reflect'";
    if (!LLVMIsDeclaration(function))
        return NULL;
    if (hd_starts_with(name, "heddle."))
        return "has no machine code: the pipeline must run the pass that lowers it";
    if (!hd_starts_with(name, "llvm."))
        return NULL;
    if (!LLVMGetIntrinsicID(function))
        return "is not an intrinsic that LLVM knows";
    if (names_missing_tile(function))
        return "is given a tile that is not from 0 to 7";
    if (!is_gpu(check) && hd_starts_with(name, "llvm.x86."))
        return x86_objection(&check->arena, target, name + strlen("llvm.x86."));
    if (is_gpu(check) && hd_starts_with(name, "llvm.nvvm."))
        return hd_nvptx_objection(check, function);
    for (size_t i = 0; i < HD_COUNT(foreign_prefixes); i++)
        if (hd_starts_with(name, foreign_prefixes[i]))
            return "belongs to another architecture";
    if (is_gpu(check))
        return hd_nvptx_objection(check, function);
    for (size_t i = 0; i < HD_COUNT(unselectable_prefixes); i++)
        if (hd_starts_with(name, unselectable_prefixes[i]))
            return "is not supported";
    for (size_t i = 0; i < HD_COUNT(unselectable_overloads); i++) {
        const char *feature = unselectable_overloads[i].feature;
        if (!fnmatch(unselectable_overloads[i].pattern, name, 0) &&
            !(feature && hd_target_has(target, feature)))
            return "is not supported for that type on this target";
    }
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

static LLVMValueRef function_of(LLVMValueRef instruction)
{
    return LLVMGetBasicBlockParent(LLVMGetInstructionParent(instruction));
}

const char *hd_mention(HdLegality *check, LLVMValueRef global)
{
    unsigned intrinsic = LLVMIsAFunction(global) ? LLVMGetIntrinsicID(global) : 0;
    size_t size = strlen(hd_ir_name(global));
    const char *name = intrinsic ? LLVMIntrinsicGetName(intrinsic, &size) : hd_ir_name(global);
    return hd_format(&check->arena, "@%.*s", (int)size, name);
}

void hd_refuse(HdLegality *check, LLVMValueRef value, const char *excerpt, const char *format, ...)
{
    const HdMachine *machine = check->machine;
    if (machine->diagnostics->errors >= check->errors_before + HD_MAX_ERRORS)
        return;
    HdText message = {.arena = &check->arena};
    va_list arguments;
    va_start(arguments, format);
    hd_text_vprintf(&message, format, arguments);
    va_end(arguments);

    bool is_instruction = LLVMIsAInstruction(value) != NULL;
    bool has_place = is_instruction || (LLVMIsAFunction(value) && !machine->ir_files.count);
    HdLoc loc = has_place ? hd_ir_location(&check->arena, value) : (HdLoc){0};
    const char *global = hd_ir_name(is_instruction ? function_of(value) : value);
    if (!loc.line && is_instruction)
        hd_text_printf(&message, " (in function '%s')", global);
    for (size_t i = 0; !loc.line && i < machine->ir_files.count; i++) {
        HdLoc found =
            hd_ir_text_place(machine->diagnostics, machine->ir_files.items[i], global, excerpt);
        loc = found.line || !i ? found : loc;
    }
    hd_error(machine->diagnostics, loc, "%s", message.bytes);
}

/* Under an implied target, each caller has features of its own. */
static void check_uses(HdLegality *check, LLVMValueRef function)
{
    const HdTarget *target = check->machine->target;
    const char *name = hd_ir_name(function), *reason = NULL;
    bool varies = target->is_implied &&
                  (hd_starts_with(name, "llvm.x86.") || hd_starts_with(name, "llvm.frexp."));
    if (!varies && LLVMGetFirstUse(function))
        reason = objection(check, target, function);
    if (!varies && !reason)
        return;
    /* Uses are listed from the newest, so the last one is nearest the top of the file. */
    LLVMValueRef culprit = function, judged = NULL;
    const char *verdict = reason;
    HD_EACH_USE (use, function) {
        LLVMValueRef user = LLVMIsAInstruction(LLVMGetUser(use));
        if (user && varies && function_of(user) != judged) {
            judged = function_of(user);
            verdict = objection(check, hd_function_target(&check->arena, target, judged), function);
        }
        if (user && verdict)
            culprit = user, reason = verdict;
    }
    if (reason)
        hd_refuse(check, culprit, hd_mention(check, function), "'%s' %s", name, reason);
}

/* Reports each type once, at the first value that has it. */
static void check_type(HdLegality *check, LLVMValueRef place, LLVMTypeRef type)
{
    if (hd_map_get(&check->verdicts, type))
        return;
    hd_map_put(&check->arena, &check->verdicts, type, type);
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    const char *reason = is_gpu(check) ? hd_nvptx_type_objection(check, type) : NULL;
    if (kind == LLVMScalableVectorTypeKind || kind == LLVMPPC_FP128TypeKind ||
        kind == LLVMX86_AMXTypeKind || kind == LLVMTargetExtTypeKind)
        reason = "is not supported";
    if (reason) {
        const char *text = hd_ir_type_text(&check->arena, type);
        hd_refuse(check, place, text, "type '%s' %s", text, reason);
    }
    unsigned count = LLVMGetNumContainedTypes(type);
    LLVMTypeRef *members = hd_new_array(&check->arena, LLVMTypeRef, count);
    LLVMGetSubtypes(type, members);
    for (unsigned i = 0; i < count; i++)
        check_type(check, place, members[i]);
}

static void check_convention(HdLegality *check, LLVMValueRef place, unsigned convention)
{
    bool is_known = convention == LLVMCCallConv || convention == LLVMFastCallConv ||
                    convention == LLVMColdCallConv;
    if (is_gpu(check))
        is_known |= convention == LLVMPTXKernelCallConv || convention == LLVMPTXDeviceCallConv;
    else
        is_known |= convention < LLVMX86StdcallCallConv || convention == LLVMX8664SysVCallConv ||
                    convention == LLVMWin64CallConv || convention == LLVMX86VectorCallCallConv ||
                    convention == LLVMX86RegCallCallConv;
    if (!is_known)
        hd_refuse(check, place, "", "calling convention %u belongs to another architecture",
                  convention);
}

static void check_instruction(HdLegality *check, LLVMValueRef instruction)
{
    check_type(check, instruction, LLVMTypeOf(instruction));
    for (int i = 0; i < LLVMGetNumOperands(instruction); i++)
        if (LLVMIsConstant(LLVMGetOperand(instruction, i)))
            check_type(check, instruction, LLVMTypeOf(LLVMGetOperand(instruction, i)));
    if (LLVMIsAAllocaInst(instruction))
        check_type(check, instruction, LLVMGetAllocatedType(instruction));
    else if (LLVMIsAGetElementPtrInst(instruction))
        check_type(check, instruction, LLVMGetGEPSourceElementType(instruction));
    else if (LLVMIsACallInst(instruction) || LLVMIsAInvokeInst(instruction))
        check_convention(check, instruction, LLVMGetInstructionCallConv(instruction));
    else if (LLVMIsAFuncletPadInst(instruction))
        hd_refuse(check, instruction, "pad ", "Windows exception handling is not supported");
    else if (LLVMIsAVAArgInst(instruction) && hd_ir_is_aggregate(LLVMTypeOf(instruction)))
        hd_refuse(check, instruction, "va_arg",
                  "'va_arg' of a struct or an array is not supported");
    if (LLVMIsACallInst(instruction) || LLVMIsAInvokeInst(instruction) ||
        LLVMIsACallBrInst(instruction))
        hd_check_inline_assembly(check, instruction);
    if (is_gpu(check))
        hd_check_nvptx_instruction(check, instruction);
}

static void check_definition(HdLegality *check, LLVMValueRef function)
{
    check_type(check, function, LLVMGlobalGetValueType(function));
    check_convention(check, function, LLVMGetFunctionCallConv(function));
    if (LLVMGetGC(function))
        hd_refuse(check, function, "", "'%s' has a garbage collector, which is not supported",
                  hd_ir_name(function));
    HD_EACH_BLOCK (block, function)
        HD_EACH_INSTRUCTION (instruction, block)
            check_instruction(check, instruction);
}

static void check_comdat(HdLegality *check, LLVMValueRef global)
{
    LLVMComdatRef comdat = LLVMIsAGlobalObject(global) ? LLVMGetComdat(global) : NULL;
    if (comdat && LLVMGetComdatSelectionKind(comdat) != LLVMAnyComdatSelectionKind &&
        LLVMGetComdatSelectionKind(comdat) != LLVMNoDeduplicateComdatSelectionKind)
        hd_refuse(check, global, "", "'%s' is in a kind of comdat that ELF lacks",
                  hd_ir_name(global));
}

bool hd_check_legality(const HdMachine *machine, LLVMModuleRef module, unsigned *ptx)
{
    HdLegality check = {machine, module, machine->diagnostics->errors, .ptx = machine->target->ptx};
    HD_EACH_FUNCTION (function, module) {
        check_uses(&check, function);
        if ((machine->ir_files.count || is_gpu(&check)) && !LLVMIsDeclaration(function))
            check_definition(&check, function);
    }
    if (is_gpu(&check))
        hd_check_nvptx_globals(&check);
    else
        HD_EACH_GLOBAL(global, module)
    check_comdat(&check, global);
    hd_check_module_assembly(&check);
    *ptx = check.ptx;
    hd_arena_release(&check.arena);
    return machine->diagnostics->errors == check.errors_before;
}
