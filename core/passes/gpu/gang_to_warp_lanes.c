/* gang-to-warp: what crosses lanes, as votes and shuffles of the whole warp. */
#include <stdio.h>

#include "ir/gang.h"
#include "ir/reduction.h"
#include "passes/gpu/gang_to_warp.h"

enum { FIRST_SM_WITH_REDUX = 80 };

LLVMValueRef hd_warp_int(const HdWarpThread *thread, int64_t number)
{
    return hd_ir_int(thread->module->int32, number);
}

LLVMValueRef hd_warp_nvvm(LLVMBuilderRef builder, const char *name, LLVMValueRef *arguments,
                          unsigned count)
{
    char full[64];
    (void)snprintf(full, sizeof full, "llvm.nvvm.%s", name);
    return hd_ir_intrinsic(builder, full, NULL, 0, arguments, count);
}

void hd_warp_meet(HdWarpThread *thread)
{
    hd_warp_nvvm(thread->builder, "bar.warp.sync", (LLVMValueRef[]){hd_warp_int(thread, -1)}, 1);
}

static LLVMValueRef vote(HdWarpThread *thread, const char *name, LLVMValueRef condition)
{
    return hd_warp_nvvm(thread->builder, name, (LLVMValueRef[]){hd_warp_int(thread, -1), condition},
                        2);
}

LLVMValueRef hd_warp_ballot(HdWarpThread *thread, LLVMValueRef condition)
{
    if (LLVMIsConstant(condition))
        return LLVMBuildSExt(thread->builder, condition, thread->module->int32, "");
    return vote(thread, "vote.ballot.sync", condition);
}

/* ---- Shuffles ---- */

/* The instruction moves 32 bits, and takes the lane modulo 32. */
static LLVMValueRef shuffle_integer(HdWarpThread *thread, const char *name, LLVMValueRef value,
                                    LLVMValueRef lane)
{
    LLVMBuilderRef builder = thread->builder;
    LLVMTypeRef type = LLVMTypeOf(value);
    LLVMValueRef result = NULL;
    for (unsigned low = 0; low < LLVMGetIntTypeWidth(type); low += 32) {
        LLVMValueRef word = low ? LLVMBuildLShr(builder, value, hd_ir_int(type, low), "") : value;
        LLVMValueRef arguments[] = {
            hd_warp_int(thread, -1),
            LLVMBuildIntCast2(builder, word, thread->module->int32, false, ""),
            lane,
            hd_warp_int(thread, HD_WARP_WIDTH - 1),
        };
        word =
            LLVMBuildIntCast2(builder, hd_warp_nvvm(builder, name, arguments, 4), type, false, "");
        result = low ? LLVMBuildOr(builder, result,
                                   LLVMBuildShl(builder, word, hd_ir_int(type, low), ""), "")
                     : word;
    }
    return result;
}

static LLVMValueRef shuffle(HdWarpThread *thread, const char *name, LLVMValueRef value,
                            LLVMValueRef lane)
{
    LLVMBuilderRef builder = thread->builder;
    HdPassRun *run = thread->module->run;
    LLVMTypeRef type = LLVMTypeOf(value);
    if (hd_ir_is_aggregate(type)) {
        LLVMValueRef result = LLVMGetPoison(type);
        for (unsigned i = 0; i < hd_ir_part_count(type); i++) {
            LLVMValueRef member = LLVMBuildExtractValue(builder, value, i, "");
            result =
                LLVMBuildInsertValue(builder, result, shuffle(thread, name, member, lane), i, "");
        }
        return result;
    }
    if (LLVMGetTypeKind(hd_ir_scalar_type(type)) == LLVMPointerTypeKind) {
        value = LLVMBuildPtrToInt(builder, value, hd_ir_type_like(thread->module->int64, type), "");
        return LLVMBuildIntToPtr(builder, shuffle(thread, name, value, lane), type, "");
    }
    LLVMTypeRef bits =
        LLVMIntTypeInContext(run->context, (unsigned)LLVMSizeOfTypeInBits(run->layout, type));
    value = shuffle_integer(thread, name, LLVMBuildBitCast(builder, value, bits, ""), lane);
    return LLVMBuildBitCast(builder, value, type, "");
}

LLVMValueRef hd_warp_read_lane(HdWarpThread *thread, LLVMValueRef value, LLVMValueRef lane)
{
    lane = LLVMBuildIntCast2(thread->builder, lane, thread->module->int32, false, "");
    return lane == thread->lane ? value : shuffle(thread, "shfl.sync.idx.i32", value, lane);
}

/* The same for a value of the gang. */
static LLVMValueRef read_lane(HdWarpThread *thread, LLVMValueRef vector, LLVMValueRef lane)
{
    LLVMValueRef own = hd_warp_value(thread, vector);
    return hd_warp_is_alike(thread, vector)
               ? own
               : hd_warp_read_lane(thread, own, hd_warp_value(thread, lane));
}

LLVMValueRef hd_warp_collect(HdWarpThread *thread, LLVMValueRef part, LLVMTypeRef type)
{
    LLVMBuilderRef builder = thread->builder;
    if (LLVMTypeOf(part) == type)
        return part;
    if (LLVMTypeOf(part) == thread->module->bit)
        return LLVMBuildBitCast(builder, hd_warp_ballot(thread, part), type, "");
    LLVMValueRef whole = LLVMGetPoison(type);
    if (hd_ir_is_aggregate(type)) {
        for (unsigned i = 0; i < hd_ir_part_count(type); i++) {
            LLVMValueRef member = LLVMBuildExtractValue(builder, part, i, "");
            whole = LLVMBuildInsertValue(
                builder, whole, hd_warp_collect(thread, member, hd_ir_part_type(type, i)), i, "");
        }
        return whole;
    }
    for (unsigned i = 0; i < HD_WARP_WIDTH; i++) {
        LLVMValueRef lane = hd_warp_int(thread, i);
        whole =
            LLVMBuildInsertElement(builder, whole, hd_warp_read_lane(thread, part, lane), lane, "");
    }
    return whole;
}

LLVMValueRef hd_warp_own_part(HdWarpThread *thread, LLVMValueRef whole)
{
    LLVMBuilderRef builder = thread->builder;
    LLVMTypeRef type = hd_warp_type(thread->module, LLVMTypeOf(whole));
    if (type == LLVMTypeOf(whole))
        return whole;
    if (type == thread->module->bit)
        return hd_warp_own_bit(thread, builder,
                               LLVMBuildBitCast(builder, whole, thread->module->int32, ""));
    if (!hd_ir_is_aggregate(type))
        return LLVMBuildExtractElement(builder, whole, thread->lane, "");
    LLVMValueRef part = LLVMGetPoison(type);
    for (unsigned i = 0; i < hd_ir_part_count(type); i++) {
        LLVMValueRef member = LLVMBuildExtractValue(builder, whole, i, "");
        part = LLVMBuildInsertValue(builder, part, hd_warp_own_part(thread, member), i, "");
    }
    return part;
}

static LLVMValueRef alike(HdWarpThread *thread, LLVMValueRef instruction, LLVMValueRef value)
{
    hd_map_put(thread->arena, &thread->alike, instruction, instruction);
    return value;
}

static LLVMValueRef insert_element(HdWarpThread *thread, LLVMValueRef instruction)
{
    LLVMBuilderRef builder = thread->builder;
    LLVMValueRef vector = LLVMGetOperand(instruction, 0);
    LLVMValueRef element = hd_warp_value(thread, LLVMGetOperand(instruction, 1));
    if (LLVMIsUndef(vector))
        return alike(thread, instruction, element);
    LLVMValueRef lane = hd_warp_value(thread, LLVMGetOperand(instruction, 2));
    lane = LLVMBuildIntCast2(builder, lane, thread->module->int32, false, "");
    return LLVMBuildSelect(builder, LLVMBuildICmp(builder, LLVMIntEQ, thread->lane, lane, ""),
                           element, hd_warp_value(thread, vector), "");
}

/* The lanes that come from one operand; NULL if none does. */
static LLVMValueRef pick_from(HdWarpThread *thread, LLVMValueRef instruction, int side,
                              bool *is_alike)
{
    LLVMValueRef vector = LLVMGetOperand(instruction, side);
    LLVMValueRef from[HD_WARP_WIDTH];
    bool is_used = false;
    for (unsigned lane = 0; lane < HD_WARP_WIDTH; lane++) {
        int pick = LLVMGetMaskValue(instruction, lane);
        bool is_taken = pick >= 0 && pick / HD_WARP_WIDTH == side;
        from[lane] = is_taken ? hd_warp_int(thread, pick % HD_WARP_WIDTH)
                              : LLVMGetPoison(thread->module->int32);
        is_used |= is_taken;
    }
    if (!is_used)
        return NULL;
    LLVMValueRef lanes = LLVMConstVector(from, HD_WARP_WIDTH);
    *is_alike = hd_warp_is_alike(thread, vector) || hd_warp_is_alike(thread, lanes);
    return read_lane(thread, vector, lanes);
}

static LLVMValueRef shuffle_vector(HdWarpThread *thread, LLVMValueRef instruction)
{
    bool is_alike = false;
    LLVMValueRef first = pick_from(thread, instruction, 0, &is_alike);
    LLVMValueRef second = pick_from(thread, instruction, 1, &is_alike);
    if (!first || !second) {
        LLVMValueRef only = first ? first : second;
        if (!only)
            return LLVMGetPoison(LLVMGetElementType(LLVMTypeOf(instruction)));
        return is_alike ? alike(thread, instruction, only) : only;
    }
    uint32_t is_first = 0;
    for (unsigned lane = 0; lane < HD_WARP_WIDTH; lane++)
        is_first |= (uint32_t)(LLVMGetMaskValue(instruction, lane) < HD_WARP_WIDTH) << lane;
    LLVMValueRef chosen = hd_warp_own_bit(thread, thread->builder, hd_warp_int(thread, is_first));
    return LLVMBuildSelect(thread->builder, chosen, first, second, "");
}

/* ---- Votes ---- */

static bool is_ballot(const HdWarpThread *thread, LLVMValueRef value)
{
    return LLVMIsABitCastInst(value) && LLVMTypeOf(value) == thread->module->int32 &&
           hd_warp_is_varying(LLVMGetOperand(value, 0));
}

/* Whether it asks if any lane of a ballot is on, or all are. */
static bool tests_ballot(const HdWarpThread *thread, LLVMValueRef instruction)
{
    if (!LLVMIsAICmpInst(instruction) || !is_ballot(thread, LLVMGetOperand(instruction, 0)))
        return false;
    LLVMIntPredicate predicate = LLVMGetICmpPredicate(instruction);
    LLVMValueRef other = LLVMGetOperand(instruction, 1);
    return (predicate == LLVMIntEQ || predicate == LLVMIntNE) &&
           (other == hd_warp_int(thread, 0) || other == hd_warp_int(thread, -1));
}

static LLVMValueRef test_ballot(HdWarpThread *thread, LLVMValueRef test)
{
    LLVMValueRef mask = LLVMGetOperand(LLVMGetOperand(test, 0), 0);
    bool asks_any = LLVMIsNull(LLVMGetOperand(test, 1));
    LLVMValueRef answer = hd_warp_value(thread, mask);
    if (!hd_warp_is_alike(thread, mask) && LLVMGetFirstUse(test))
        answer = vote(thread, asks_any ? "vote.any.sync" : "vote.all.sync", answer);
    return asks_any == (LLVMGetICmpPredicate(test) == LLVMIntNE)
               ? answer
               : LLVMBuildNot(thread->builder, answer, "");
}

/* LLVM never erases a vote, so one that is only tested is not built. */
static LLVMValueRef ballot(HdWarpThread *thread, LLVMValueRef cast)
{
    HD_EACH_USE (use, cast)
        if (!tests_ballot(thread, LLVMGetUser(use)))
            return hd_warp_ballot(thread, hd_warp_value(thread, LLVMGetOperand(cast, 0)));
    return LLVMGetPoison(thread->module->int32);
}

/* ---- Reductions ---- */

static LLVMValueRef reduce_at_once(HdWarpThread *thread, LLVMValueRef call, LLVMValueRef value)
{
    static const struct {
        const char *reduction, *instruction;
        bool is_signed;
    } forms[] = {
        {"llvm.vector.reduce.add", "redux.sync.add", false},
        {"llvm.vector.reduce.and", "redux.sync.and", false},
        {"llvm.vector.reduce.or", "redux.sync.or", false},
        {"llvm.vector.reduce.xor", "redux.sync.xor", false},
        {"llvm.vector.reduce.smin", "redux.sync.min", true},
        {"llvm.vector.reduce.smax", "redux.sync.max", true},
        {"llvm.vector.reduce.umin", "redux.sync.umin", false},
        {"llvm.vector.reduce.umax", "redux.sync.umax", false},
    };
    LLVMBuilderRef builder = thread->builder;
    unsigned bits = hd_range_bits(LLVMTypeOf(value));
    if (bits == 1 && hd_ir_calls_intrinsic(call, "llvm.vector.reduce.or"))
        return vote(thread, "vote.any.sync", value);
    if (bits == 1 && hd_ir_calls_intrinsic(call, "llvm.vector.reduce.and"))
        return vote(thread, "vote.all.sync", value);
    if (!bits || bits > 32 || thread->module->run->input->target->sm < FIRST_SM_WITH_REDUX)
        return NULL;
    for (size_t i = 0; i < HD_COUNT(forms); i++) {
        if (!hd_ir_calls_intrinsic(call, forms[i].reduction))
            continue;
        LLVMValueRef arguments[] = {
            LLVMBuildIntCast2(builder, value, thread->module->int32, forms[i].is_signed, ""),
            hd_warp_int(thread, -1)};
        return LLVMBuildIntCast2(builder, hd_warp_nvvm(builder, forms[i].instruction, arguments, 2),
                                 LLVMTypeOf(value), false, "");
    }
    return NULL;
}

/* A butterfly leaves the same bits in every thread, as long as nothing is fused or reordered: so it
 * has no fast-math flags. */
static LLVMValueRef reduce(HdWarpThread *thread, LLVMValueRef call)
{
    HdReduction reduction;
    if (!hd_reduction_read(call, &reduction) || reduction.is_ordered ||
        !hd_warp_is_varying(reduction.vector))
        return NULL;
    LLVMValueRef value = hd_warp_value(thread, reduction.vector);
    LLVMValueRef total = reduce_at_once(thread, call, value);
    if (total)
        return total;
    reduction.fast_math = 0;
    for (unsigned distance = HD_WARP_WIDTH / 2; distance; distance /= 2)
        value = hd_reduction_combine(
            thread->builder, &reduction, value,
            shuffle(thread, "shfl.sync.bfly.i32", value, hd_warp_int(thread, distance)));
    return reduction.start ? hd_reduction_combine(thread->builder, &reduction,
                                                  hd_warp_value(thread, reduction.start), value)
                           : value;
}

/* NULL for a form that only x86 has. */
static LLVMValueRef dot(HdWarpThread *thread, LLVMValueRef call)
{
    static const char *const names[2][2] = {{"idp4a.u.u", "idp4a.u.s"}, {"idp4a.s.u", "idp4a.s.s"}};
    HdDotForm form = hd_gang_dot_form(call);
    if (!form.has_bytes || form.saturates || !hd_warp_is_varying(call))
        return NULL;
    LLVMValueRef operands[3];
    for (unsigned i = 0; i < HD_COUNT(operands); i++)
        operands[i] = hd_warp_value(thread, LLVMGetOperand(call, i));
    return hd_warp_nvvm(thread->builder, names[form.is_signed[0]][form.is_signed[1]], operands, 3);
}

static LLVMValueRef build_call(HdWarpThread *thread, LLVMValueRef call)
{
    HdGangOp op = hd_gang_op(call);
    if (op == HD_GANG_SHUFFLE)
        return read_lane(thread, LLVMGetOperand(call, 0), LLVMGetOperand(call, 1));
    if (op == HD_GANG_DOT)
        return dot(thread, call);
    if (op != HD_GANG_RCP && op != HD_GANG_RSQRT)
        return reduce(thread, call);
    LLVMValueRef x = hd_warp_value(thread, LLVMGetOperand(call, 0));
    static const char *const estimates[2][2] = {{"rsqrt.approx.ftz.f", "rcp.approx.ftz.f"},
                                                {"rsqrt.approx.d", "rcp.approx.ftz.d"}};
    bool is_double = LLVMGetTypeKind(LLVMTypeOf(x)) == LLVMDoubleTypeKind;
    return hd_warp_nvvm(thread->builder, estimates[is_double][op == HD_GANG_RCP], &x, 1);
}

LLVMValueRef hd_warp_cross_lanes(HdWarpThread *thread, LLVMValueRef instruction)
{
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMCall:
        return build_call(thread, instruction);
    case LLVMICmp:
        return tests_ballot(thread, instruction) ? test_ballot(thread, instruction) : NULL;
    case LLVMBitCast:
        return is_ballot(thread, instruction) ? ballot(thread, instruction) : NULL;
    case LLVMInsertElement:
        return hd_warp_is_varying(instruction) ? insert_element(thread, instruction) : NULL;
    case LLVMExtractElement:
        if (hd_map_get(&thread->source->own_bits, instruction))
            return hd_warp_value(thread, LLVMGetOperand(instruction, 0));
        if (!hd_warp_is_varying(LLVMGetOperand(instruction, 0)))
            return NULL;
        return read_lane(thread, LLVMGetOperand(instruction, 0), LLVMGetOperand(instruction, 1));
    case LLVMShuffleVector:
        if (!hd_warp_is_varying(instruction) || !hd_warp_is_varying(LLVMGetOperand(instruction, 0)))
            return NULL;
        return shuffle_vector(thread, instruction);
    default:
        return NULL;
    }
}
