/* Gives the calls that only a GPU has to the simulation's services. */
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "ir/edit.h"
#include "ir/globals.h"
#include "sim/arithmetic.h"
#include "sim/lowering.h"

#define REGISTER(name, which) {"llvm.nvvm.read.ptx.sreg." name, hd_sim_read_register, which}
#define MEETING(name, which) {"llvm.nvvm." name, hd_sim_meet, which}

static const struct {
    const char *pattern;
    HdSimService *service;
    unsigned operation;
} services[] = {
    REGISTER("laneid", HD_REGISTER_LANE),
    REGISTER("warpid", HD_REGISTER_WARP),
    REGISTER("warpsize", HD_REGISTER_WARP_SIZE),
    REGISTER("tid.x", HD_REGISTER_THREAD),
    REGISTER("ntid.x", HD_REGISTER_THREADS),
    REGISTER("ctaid.x", HD_REGISTER_BLOCK),
    REGISTER("nctaid.x", HD_REGISTER_BLOCKS),
    REGISTER("tid.[yz]", HD_REGISTER_ZERO),
    REGISTER("ctaid.[yz]", HD_REGISTER_ZERO),
    REGISTER("ntid.[yz]", HD_REGISTER_ONE),
    REGISTER("nctaid.[yz]", HD_REGISTER_ONE),
    REGISTER("nsmid", HD_REGISTER_ONE),
    REGISTER("lanemask.eq", HD_REGISTER_LANES_EQ),
    REGISTER("lanemask.lt", HD_REGISTER_LANES_LT),
    REGISTER("lanemask.le", HD_REGISTER_LANES_LE),
    REGISTER("lanemask.gt", HD_REGISTER_LANES_GT),
    REGISTER("lanemask.ge", HD_REGISTER_LANES_GE),
    REGISTER("clock*", HD_REGISTER_CLOCK),
    REGISTER("globaltimer*", HD_REGISTER_CLOCK),
    /* Nothing promises that any other thread has come this far. */
    {"llvm.nvvm.activemask", hd_sim_read_register, HD_REGISTER_LANES_EQ},
    MEETING("bar.warp.sync", HD_MEET_WARP_BARRIER),
    MEETING("barrier.cta.sync*.all", HD_MEET_BLOCK_BARRIER),
    MEETING("vote.all.sync", HD_MEET_ALL),
    MEETING("vote.any.sync", HD_MEET_ANY),
    MEETING("vote.uni.sync", HD_MEET_UNANIMOUS),
    MEETING("vote.ballot.sync", HD_MEET_BALLOT),
    MEETING("shfl.sync.idx.?32", HD_MEET_INDEX),
    MEETING("shfl.sync.up.?32", HD_MEET_UP),
    MEETING("shfl.sync.down.?32", HD_MEET_DOWN),
    MEETING("shfl.sync.bfly.?32", HD_MEET_BUTTERFLY),
    MEETING("match.any.sync.*", HD_MEET_MATCH),
    MEETING("redux.sync.add", HD_MEET_ADD),
    MEETING("redux.sync.min", HD_MEET_MIN),
    MEETING("redux.sync.max", HD_MEET_MAX),
    MEETING("redux.sync.umin", HD_MEET_UNSIGNED_MIN),
    MEETING("redux.sync.umax", HD_MEET_UNSIGNED_MAX),
    MEETING("redux.sync.and", HD_MEET_AND),
    MEETING("redux.sync.or", HD_MEET_OR),
    MEETING("redux.sync.xor", HD_MEET_XOR),
    {"llvm.nvvm.membar.*", hd_sim_fence, HD_SIM_ACQUIRES | HD_SIM_RELEASES},
    {"llvm.nvvm.nanosleep", hd_sim_yield, 0},
    {"llvm.nvvm.isspacep.global", hd_sim_is_in_space, HD_SPACE_GLOBAL},
    {"llvm.nvvm.isspacep.shared", hd_sim_is_in_space, HD_SPACE_SHARED},
    {"llvm.nvvm.isspacep.local", hd_sim_is_in_space, HD_SPACE_LOCAL},
    {"vprintf", hd_sim_vprintf, 0},
    {"__assertfail", hd_sim_assert_fail, 0},
};

static HdSimFormat format_of(LLVMTypeRef type)
{
    switch (LLVMGetTypeKind(type)) {
    case LLVMFloatTypeKind:
        return HD_FORMAT_FLOAT;
    case LLVMDoubleTypeKind:
        return HD_FORMAT_DOUBLE;
    case LLVMIntegerTypeKind:
        return LLVMGetIntTypeWidth(type) == 32   ? HD_FORMAT_INT32
               : LLVMGetIntTypeWidth(type) == 64 ? HD_FORMAT_INT64
                                                 : HD_FORMAT_OTHER;
    default:
        return HD_FORMAT_OTHER;
    }
}

static bool fits_service(LLVMTypeRef type)
{
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    return format_of(type) != HD_FORMAT_OTHER || kind == LLVMPointerTypeKind ||
           (kind == LLVMIntegerTypeKind && LLVMGetIntTypeWidth(type) < 64);
}

/* Returns NULL if a type does not fit. */
static LLVMValueRef call_service(HdSimLowering *lowering, LLVMValueRef call, HdSimService *service,
                                 const HdSimSite *site, LLVMTypeRef type)
{
    LLVMValueRef operands[HD_SIM_OPERANDS];
    unsigned count = LLVMGetNumArgOperands(call);
    bool is_void = LLVMGetTypeKind(type) == LLVMVoidTypeKind;
    if (count > HD_SIM_OPERANDS || !(is_void || fits_service(type)) ||
        LLVMGetTypeKind(type) == LLVMPointerTypeKind)
        return NULL;
    for (unsigned i = 0; i < count; i++) {
        operands[i] = LLVMGetOperand(call, i);
        if (!fits_service(LLVMTypeOf(operands[i])))
            return NULL;
    }
    LLVMValueRef bits = hd_sim_build_service(lowering, service, site, operands, count);
    if (is_void)
        return bits;
    LLVMTypeRef integer = LLVMIntTypeInContext(LLVMGetTypeContext(type),
                                               LLVMSizeOfTypeInBits(lowering->layout, type));
    bits = LLVMBuildIntCast2(lowering->builder, bits, integer, false, "");
    return LLVMBuildBitCast(lowering->builder, bits, type, "");
}

static LLVMValueRef calculate(HdSimLowering *lowering, LLVMValueRef call, const char *name)
{
    if (!LLVMGetNumArgOperands(call))
        return NULL;
    HdSimSite *site = hd_sim_new_site(lowering, call, "", 0);
    site->detail = hd_sim_find_arithmetic(&lowering->simulation->arena, name,
                                          format_of(LLVMTypeOf(LLVMGetOperand(call, 0))),
                                          format_of(LLVMTypeOf(call)));
    return site->detail ? call_service(lowering, call, hd_sim_calculate, site, LLVMTypeOf(call))
                        : NULL;
}

static LLVMValueRef lower_assembly(HdSimLowering *lowering, LLVMValueRef call, const char *ptx)
{
    LLVMTypeRef type = LLVMTypeOf(call);
    HdSimService *idiom = hd_sim_find_idiom(ptx);
    if (!idiom) {
        bool is_one_instruction = strcspn(ptx, ";") + 1 == strlen(ptx);
        const char *name = hd_arena_copy(&lowering->arena, ptx, strcspn(ptx, " \t"));
        return is_one_instruction ? calculate(lowering, call, name) : NULL;
    }
    if (LLVMGetTypeKind(type) != LLVMStructTypeKind)
        return call_service(lowering, call, idiom, hd_sim_new_site(lowering, call, "", 0), type);
    LLVMValueRef results = LLVMCountStructElementTypes(type) == 2 ? LLVMGetPoison(type) : NULL;
    for (unsigned i = 0; results && i < 2; i++) {
        LLVMValueRef part =
            call_service(lowering, call, idiom, hd_sim_new_site(lowering, call, "", i),
                         LLVMStructGetTypeAtIndex(type, i));
        results = part ? LLVMBuildInsertValue(lowering->builder, results, part, i, "") : NULL;
    }
    return results;
}

static LLVMValueRef lower_gpu_call(HdSimLowering *lowering, LLVMValueRef call, const char *name)
{
    const char *short_name = name + (hd_starts_with(name, "llvm.nvvm.") ? strlen("llvm.nvvm.") : 0);
    for (size_t i = 0; i < HD_COUNT(services); i++) {
        if (fnmatch(services[i].pattern, name, 0))
            continue;
        const char *kept = hd_format(&lowering->simulation->arena, "%s", short_name);
        HdSimSite *site = hd_sim_new_site(lowering, call, kept, services[i].operation);
        return call_service(lowering, call, services[i].service, site, LLVMTypeOf(call));
    }
    return short_name != name ? calculate(lowering, call, short_name) : NULL;
}

static void check_bulk_access(HdSimLowering *lowering, LLVMValueRef call, bool reads)
{
    LLVMValueRef size = LLVMGetOperand(call, 2);
    if (reads)
        hd_sim_build_access(lowering, call, HD_SIM_READS, LLVMGetOperand(call, 1), size,
                            hd_ir_argument_alignment(call, 1));
    hd_sim_build_access(lowering, call, HD_SIM_WRITES | (reads ? HD_SIM_JOINED : 0),
                        LLVMGetOperand(call, 0), size, hd_ir_argument_alignment(call, 0));
}

/* Returns false if it is none that x86 has too. */
static bool lower_plain_intrinsic(HdSimLowering *lowering, LLVMValueRef call, const char *name)
{
    if (!hd_starts_with(name, "llvm.") || hd_starts_with(name, "llvm.nvvm.") ||
        hd_starts_with(name, "llvm.masked."))
        return false;
    if (hd_starts_with(name, "llvm.mem")) {
        check_bulk_access(lowering, call, !hd_starts_with(name, "llvm.memset"));
    } else if (!fnmatch("llvm.*trap", name, 0)) {
        hd_sim_build_trap(lowering, call, "the kernel trapped", NULL);
    } else if (hd_starts_with(name,
                              "llvm.lifetime.")) { /* each local keeps its place, and its junk */
        LLVMInstructionEraseFromParent(call);
    }
    return true;
}

void hd_sim_lower_call(HdSimLowering *lowering, LLVMValueRef call)
{
    LLVMValueRef callee = LLVMGetCalledValue(call), result;
    const char *name;
    LLVMSetInstructionCallConv(call, LLVMCCallConv);
    LLVMSetTailCallKind(call, LLVMTailCallKindNone);
    if (LLVMIsAInlineAsm(callee)) {
        size_t size;
        name = LLVMGetInlineAsmAsmString(callee, &size);
        name = hd_arena_copy(&lowering->arena, size ? name : "", size);
        result = lower_assembly(lowering, call, name);
    } else if (!LLVMIsAFunction(callee)) {
        hd_sim_build_access(lowering, call, 0, callee, hd_ir_int(lowering->int64, 1), 1);
        return;
    } else {
        name = hd_ir_name(callee);
        if (!LLVMIsDeclaration(callee) || !strcmp(name, "malloc") || !strcmp(name, "free") ||
            lower_plain_intrinsic(lowering, call, name))
            return;
        result = lower_gpu_call(lowering, call, name);
    }
    if (!result)
        hd_error(lowering->diagnostics, hd_sim_new_site(lowering, call, "", 0)->loc,
                 "the simulation of a GPU does not have '%.100s'", name);
    else if (LLVMGetTypeKind(LLVMTypeOf(call)) == LLVMVoidTypeKind)
        LLVMInstructionEraseFromParent(call);
    else
        hd_ir_replace(call, result);
}
