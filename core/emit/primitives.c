/* Builds the standard library's primitives as target-neutral gang IR. Each is generic: it takes its
 * types from the declaration that names it. */
#include "emit/primitives.h"

#include <llvm-c/Target.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "ir/atomic.h"
#include "ir/gang.h"

typedef const HdPrimitiveCall *Call;

static LLVMTypeRef int_type(Call call, unsigned bits)
{
    return LLVMIntTypeInContext(LLVMGetBuilderContext(call->builder), bits);
}

static const HdType *first_parameter(Call call)
{
    return call->function->type->parameters[0];
}

/* Whether the primitive's name is `part`, or ends in a dot and `part`. */
static bool is_named(Call call, const char *part)
{
    const char *name = call->function->primitive, *dot = strrchr(name, '.');
    return strcmp(dot ? dot + 1 : name, part) == 0;
}

static LLVMValueRef to_result(Call call, LLVMValueRef integer)
{
    return LLVMBuildIntCast2(call->builder, integer, call->result, false, "");
}

/* Element by element */

/* Any "llvm.name" that is overloaded on the type of its first argument alone. */
static LLVMValueRef build_intrinsic(Call call)
{
    LLVMValueRef result =
        hd_ir_simple_intrinsic(call->builder, call->function->primitive, call->arguments,
                               (unsigned)call->function->type->count);
    return LLVMTypeOf(result) == call->result ? result : to_result(call, result);
}

/* "exact.<intrinsic>", by its full name. */
static LLVMValueRef build_exact(Call call)
{
    LLVMValueRef result =
        hd_ir_call_named(call->builder, strchr(call->function->primitive, '.') + 1, call->result,
                         call->arguments, (unsigned)call->function->type->count);
    return call->function->type->element->kind == HD_TYPE_VOID ? NULL : result;
}

/* These take a flag that would make one input poison. */
static LLVMValueRef build_total_intrinsic(Call call)
{
    LLVMValueRef arguments[] = {call->arguments[0], LLVMConstNull(int_type(call, 1))};
    return hd_ir_simple_intrinsic(call->builder, call->function->primitive, arguments, 2);
}

static LLVMValueRef build_ldexp(Call call)
{
    LLVMTypeRef types[] = {call->result, LLVMTypeOf(call->arguments[1])};
    return hd_ir_intrinsic(call->builder, "llvm.ldexp", types, 2, call->arguments, 2);
}

static LLVMValueRef build_bitcast(Call call)
{
    return LLVMBuildBitCast(call->builder, call->arguments[0], call->result, "");
}

static LLVMValueRef build_logic(Call call)
{
    return LLVMBuildBinOp(call->builder, is_named(call, "and") ? LLVMAnd : LLVMOr,
                          call->arguments[0], call->arguments[1], "");
}

static LLVMValueRef build_select(Call call)
{
    return LLVMBuildSelect(call->builder, call->arguments[0], call->arguments[1],
                           call->arguments[2], "");
}

/* If either float is NaN this gives b, as x86's one instruction does. */
static LLVMValueRef extreme(Call call, bool is_min, LLVMValueRef a, LLVMValueRef b)
{
    if (hd_type_is_float(first_parameter(call))) {
        LLVMValueRef wins =
            LLVMBuildFCmp(call->builder, is_min ? LLVMRealOLT : LLVMRealOGT, a, b, "");
        return LLVMBuildSelect(call->builder, wins, a, b, "");
    }
    static const char *const names[2][2] = {{"llvm.umax", "llvm.umin"}, {"llvm.smax", "llvm.smin"}};
    const char *name = names[hd_type_is_signed(first_parameter(call))][is_min];
    return hd_ir_simple_intrinsic(call->builder, name, (LLVMValueRef[]){a, b}, 2);
}

static LLVMValueRef build_extreme(Call call)
{
    return extreme(call, is_named(call, "min"), call->arguments[0], call->arguments[1]);
}

static LLVMValueRef build_clamp(Call call)
{
    LLVMValueRef raised = extreme(call, false, call->arguments[0], call->arguments[1]);
    return extreme(call, true, raised, call->arguments[2]);
}

static LLVMValueRef build_saturating_product(Call call)
{
    LLVMBuilderRef builder = call->builder;
    bool is_signed = hd_type_is_signed(first_parameter(call));
    const char *name = is_signed ? "llvm.smul.with.overflow" : "llvm.umul.with.overflow";
    LLVMValueRef both = hd_ir_simple_intrinsic(builder, name, call->arguments, 2);
    LLVMValueRef limit = LLVMConstAllOnes(call->result);
    if (is_signed) {
        int64_t top = 8 * (int64_t)hd_type_scalar_size(first_parameter(call)) - 1;
        LLVMValueRef sign = LLVMBuildXor(builder, call->arguments[0], call->arguments[1], "");
        sign = LLVMBuildAShr(builder, sign, hd_ir_int(call->result, top), "");
        limit = LLVMBuildXor(builder, sign, hd_ir_int(call->result, INT64_MAX >> (63 - top)), "");
    }
    return LLVMBuildSelect(builder, LLVMBuildExtractValue(builder, both, 1, ""), limit,
                           LLVMBuildExtractValue(builder, both, 0, ""), "");
}

static LLVMValueRef build_scale(Call call)
{
    return hd_gang_call(call->builder, HD_GANG_SCALE, call->result, call->arguments, 2);
}

static LLVMValueRef build_estimate(Call call)
{
    return hd_gang_call(call->builder, is_named(call, "rcp") ? HD_GANG_RCP : HD_GANG_RSQRT,
                        call->result, call->arguments, 1);
}

/* "math.<question>": a constant. */
static LLVMValueRef build_math_option(Call call)
{
    const HdMathOptions *math = call->math;
    bool holds = is_named(call, "fast")     ? math->library == HD_MATH_FAST
                 : is_named(call, "system") ? math->library == HD_MATH_SYSTEM
                 : is_named(call, "fuses")  ? !math->is_deterministic && !math->disables_fma
                                            : !math->is_deterministic;
    return LLVMConstInt(call->result, holds, false);
}

/* "libm.<name>", for uniform floats or doubles. */
static LLVMValueRef build_libm(Call call)
{
    char name[16];
    (void)snprintf(name, sizeof name, "%s%s", strchr(call->function->primitive, '.') + 1,
                   first_parameter(call)->kind == HD_TYPE_FLOAT ? "f" : "");
    LLVMValueRef result = hd_ir_call_named(call->builder, name, call->result, call->arguments,
                                           (unsigned)call->function->type->count);
    hd_ir_add_attribute(result, LLVMAttributeFunctionIndex, "nobuiltin", 0);
    return result;
}

/* Votes */

/* The running lanes in which the argument holds; all of them if there is no argument. */
static LLVMValueRef voters(Call call)
{
    return call->function->type->count
               ? hd_gang_narrow(call->builder, call->mask, call->arguments[0])
               : call->mask;
}

static LLVMValueRef build_any(Call call)
{
    return hd_gang_any(call->builder, voters(call));
}

static LLVMValueRef build_all(Call call)
{
    LLVMValueRef fails = LLVMBuildNot(call->builder, call->arguments[0], "");
    LLVMValueRef against = hd_gang_narrow(call->builder, call->mask, fails);
    return LLVMBuildNot(call->builder, hd_gang_any(call->builder, against), "");
}

static LLVMValueRef build_all_on(Call call)
{
    return hd_gang_all(call->builder, call->mask);
}

static LLVMValueRef build_rarely(Call call)
{
    bool is_varying = first_parameter(call)->rate == HD_VARYING;
    LLVMValueRef arguments[] = {is_varying ? build_any(call) : call->arguments[0],
                                LLVMConstNull(call->result)};
    return hd_ir_simple_intrinsic(call->builder, "llvm.expect", arguments, 2);
}

static LLVMValueRef build_ballot(Call call)
{
    return to_result(call, hd_gang_bits(call->builder, voters(call)));
}

static LLVMValueRef count_lanes(Call call, LLVMValueRef mask)
{
    LLVMValueRef bits = hd_gang_bits(call->builder, mask);
    return to_result(call, hd_ir_simple_intrinsic(call->builder, "llvm.ctpop", &bits, 1));
}

static LLVMValueRef build_count(Call call)
{
    return count_lanes(call, voters(call));
}

/* Moves between lanes. A program may read an idle lane, and gets some value rather than poison. */

static LLVMValueRef wrapped_lane(Call call)
{
    LLVMValueRef lane = call->arguments[1];
    unsigned width = hd_ir_lanes(LLVMTypeOf(call->arguments[0]));
    return LLVMBuildAnd(call->builder, lane, hd_ir_int(LLVMTypeOf(lane), width - 1), "");
}

static LLVMValueRef build_extract(Call call)
{
    LLVMValueRef element =
        LLVMBuildExtractElement(call->builder, call->arguments[0], wrapped_lane(call), "");
    return LLVMBuildFreeze(call->builder, element, "");
}

static LLVMValueRef build_insert(Call call)
{
    return LLVMBuildInsertElement(call->builder, call->arguments[0], call->arguments[2],
                                  wrapped_lane(call), "");
}

static LLVMValueRef build_shuffle(Call call)
{
    LLVMValueRef moved =
        hd_gang_call(call->builder, HD_GANG_SHUFFLE, call->result, call->arguments, 2);
    return LLVMBuildFreeze(call->builder, moved, "");
}

/* Tells a packed access that the address is aligned for an element of `vector`. */
static LLVMValueRef align_packed(Call call, LLVMValueRef access, unsigned index, LLVMTypeRef vector)
{
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(hd_ir_builder_module(call->builder));
    hd_ir_add_attribute(access, index, "align",
                        LLVMStoreSizeOfType(layout, LLVMGetElementType(vector)));
    return access;
}

static LLVMValueRef build_compress(Call call)
{
    LLVMValueRef arguments[] = {call->arguments[1], call->arguments[0], call->mask};
    align_packed(call,
                 hd_ir_simple_intrinsic(call->builder, "llvm.masked.compressstore", arguments, 3),
                 2, LLVMTypeOf(arguments[0]));
    return count_lanes(call, call->mask);
}

static LLVMValueRef build_expand(Call call)
{
    LLVMTypeRef type = call->result;
    LLVMValueRef arguments[] = {call->arguments[0], call->mask, LLVMGetUndef(type)};
    return align_packed(
        call, hd_ir_intrinsic(call->builder, "llvm.masked.expandload", &type, 1, arguments, 3), 1,
        type);
}

/* Reductions and scans, named "reduce.<operation>" and "scan.<operation>" */

/* The scalar that the operation leaves any other unchanged by. */
static LLVMValueRef identity(Call call)
{
    LLVMTypeRef type = hd_ir_scalar_type(call->result);
    bool is_min = is_named(call, "min");
    if (is_named(call, "and"))
        return LLVMConstAllOnes(type);
    if (!is_min && !is_named(call, "max"))
        return LLVMConstNull(type);
    if (hd_type_is_float(first_parameter(call)))
        return LLVMConstReal(type, is_min ? INFINITY : -INFINITY);
    if (!hd_type_is_signed(first_parameter(call)))
        return hd_ir_int(type, is_min ? -1 : 0);
    int64_t largest = INT64_MAX >> (64 - LLVMGetIntTypeWidth(type));
    return hd_ir_int(type, is_min ? largest : -largest - 1);
}

static LLVMValueRef identities(Call call)
{
    return hd_ir_splat(call->builder, identity(call), hd_ir_lanes(LLVMTypeOf(call->mask)));
}

static LLVMValueRef running_values(Call call)
{
    return LLVMBuildSelect(call->builder, call->mask, call->arguments[0], identities(call), "");
}

static LLVMValueRef build_reduce_add(Call call)
{
    LLVMValueRef values = running_values(call);
    if (!hd_type_is_float(first_parameter(call)))
        return hd_ir_simple_intrinsic(call->builder, "llvm.vector.reduce.add", &values, 1);
    LLVMTypeRef type = LLVMTypeOf(values);
    LLVMValueRef arguments[] = {LLVMConstReal(call->result, -0.0), values};
    LLVMValueRef sum =
        hd_ir_intrinsic(call->builder, "llvm.vector.reduce.fadd", &type, 1, arguments, 2);
    LLVMSetFastMathFlags(sum, LLVMFastMathAllowReassoc);
    return sum;
}

static LLVMValueRef build_reduce_bits(Call call)
{
    const char *name = is_named(call, "and")  ? "llvm.vector.reduce.and"
                       : is_named(call, "or") ? "llvm.vector.reduce.or"
                                              : "llvm.vector.reduce.xor";
    LLVMValueRef values = running_values(call);
    return hd_ir_simple_intrinsic(call->builder, name, &values, 1);
}

static LLVMValueRef build_reduce_extreme(Call call)
{
    static const char *const names[3][2] = {
        {"llvm.vector.reduce.umax", "llvm.vector.reduce.umin"},
        {"llvm.vector.reduce.smax", "llvm.vector.reduce.smin"},
        {"llvm.vector.reduce.fmax", "llvm.vector.reduce.fmin"},
    };
    bool is_min = is_named(call, "min");
    LLVMValueRef values = running_values(call);
    if (!hd_type_is_float(first_parameter(call))) {
        const char *name = names[hd_type_is_signed(first_parameter(call))][is_min];
        return hd_ir_simple_intrinsic(call->builder, name, &values, 1);
    }
    /* Dropping NaN once is cheaper than at each step. */
    values = extreme(call, is_min, values, identities(call));
    LLVMValueRef result = hd_ir_simple_intrinsic(call->builder, names[2][is_min], &values, 1);
    LLVMSetFastMathFlags(result, LLVMFastMathNoNaNs);
    return result;
}

/* Moves each value to the lane `distance` higher, and fills the lowest with the identity. */
static LLVMValueRef shift_up(Call call, LLVMValueRef values, unsigned distance)
{
    LLVMValueRef from[HD_MAX_LANES];
    unsigned width = hd_ir_lanes(call->result);
    for (unsigned lane = 0; lane < width; lane++)
        from[lane] = hd_ir_int(int_type(call, 32), width + lane - distance);
    return LLVMBuildShuffleVector(call->builder, identities(call), values,
                                  LLVMConstVector(from, width), "");
}

static LLVMValueRef combine(Call call, LLVMValueRef a, LLVMValueRef b)
{
    if (is_named(call, "min") || is_named(call, "max"))
        return extreme(call, is_named(call, "min"), a, b);
    LLVMOpcode opcode = is_named(call, "and")                     ? LLVMAnd
                        : is_named(call, "or")                    ? LLVMOr
                        : is_named(call, "xor")                   ? LLVMXor
                        : hd_type_is_float(first_parameter(call)) ? LLVMFAdd
                                                                  : LLVMAdd;
    return LLVMBuildBinOp(call->builder, opcode, a, b, "");
}

static LLVMValueRef build_scan(Call call)
{
    LLVMValueRef values = running_values(call);
    if (is_named(call, "min") || is_named(call, "max"))
        values = combine(call, values, identities(call)); /* drops NaN */
    values = shift_up(call, values, 1);
    for (unsigned distance = 1; distance < hd_ir_lanes(call->result); distance *= 2)
        values = combine(call, values, shift_up(call, values, distance));
    return values;
}

/* Memory */

/* "global.<operation>" or "local.<operation>", with LLVM's name for that on signed integers. */
static LLVMValueRef build_atomic(Call call)
{
    const HdType *type = call->function->type->element;
    const char *name = strchr(call->function->primitive, '.') + 1;
    bool is_extreme = is_named(call, "min") || is_named(call, "max");
    bool exchanges = is_named(call, "xchg") || is_named(call, "cmpxchg");
    const char *prefix = !exchanges && hd_type_is_float(type)     ? "f"
                         : is_extreme && !hd_type_is_signed(type) ? "u"
                                                                  : "";
    if (hd_type_is_float(type) && is_named(call, "sub")) { /* a GPU has only the sum */
        name = "add";
        call->arguments[1] = LLVMBuildFNeg(call->builder, call->arguments[1], "");
    }
    char operation[16];
    (void)snprintf(operation, sizeof operation, "%s%s", prefix, name);

    LLVMTypeRef bits = hd_ir_type_like(int_type(call, 8 * hd_type_scalar_size(type)), call->result);
    bool is_pointer = type->kind == HD_TYPE_POINTER;
    size_t count = call->function->type->count;
    for (size_t i = 1; exchanges && i < count; i++)
        call->arguments[i] = LLVMBuildCast(call->builder, is_pointer ? LLVMPtrToInt : LLVMBitCast,
                                           call->arguments[i], bits, "");
    HdAtomic atomic = {
        .operation = hd_atomic_operation(operation),
        .is_local = hd_starts_with(call->function->primitive, "local"),
        .pointer = call->arguments[0],
        .value = call->arguments[count - 1],
        .mask = type->rate == HD_VARYING ? call->mask : NULL,
        .expected = is_named(call, "cmpxchg") ? call->arguments[1] : NULL,
    };
    return LLVMBuildCast(call->builder, is_pointer ? LLVMIntToPtr : LLVMBitCast,
                         hd_atomic_build(call->builder, &atomic), call->result, "");
}

static LLVMValueRef build_fence(Call call)
{
    LLVMBuildFence(call->builder, LLVMAtomicOrderingSequentiallyConsistent, false, "");
    return NULL;
}

static LLVMValueRef build_block(Call call)
{
    LLVMValueRef to = call->arguments[0], from = call->arguments[1];
    LLVMValueRef size = LLVMBuildSExt(call->builder, call->arguments[2], int_type(call, 64), "");
    if (is_named(call, "memset"))
        LLVMBuildMemSet(call->builder, to, from, size, 1);
    else if (is_named(call, "memcpy"))
        LLVMBuildMemCpy(call->builder, to, 1, from, 1, size);
    else
        LLVMBuildMemMove(call->builder, to, 1, from, 1, size);
    return NULL;
}

static LLVMValueRef build_assume(Call call)
{
    hd_ir_intrinsic(call->builder, "llvm.assume", NULL, 0, call->arguments, 1);
    return NULL;
}

#define PURE .is_speculable = true
#define MASKED .is_masked = true, .is_speculable = true
#define EFFECT .is_masked = true

/* A name that ends in a dot stands for all that start so, and are not listed before it. */
static const HdPrimitive primitives[] = {
    {"llvm.abs", build_total_intrinsic, PURE},
    {"llvm.ctlz", build_total_intrinsic, PURE},
    {"llvm.cttz", build_total_intrinsic, PURE},
    {"ldexp", build_ldexp, PURE},
    {"bitcast", build_bitcast, PURE},
    {"and", build_logic, PURE},
    {"or", build_logic, PURE},
    {"select", build_select, PURE},
    {"min", build_extreme, PURE},
    {"max", build_extreme, PURE},
    {"clamp", build_clamp, PURE},
    {"saturating.mul", build_saturating_product, PURE},
    {"rcp", build_estimate, PURE},
    {"rsqrt", build_estimate, PURE},
    {"scale", build_scale, PURE},
    {"any", build_any, MASKED},
    {"all", build_all, MASKED},
    {"all_on", build_all_on, MASKED},
    {"rarely", build_rarely, MASKED},
    {"ballot", build_ballot, MASKED},
    {"count", build_count, MASKED},
    {"extract", build_extract, PURE},
    {"insert", build_insert, PURE},
    {"shuffle", build_shuffle, PURE},
    {"compress", build_compress, MASKED},
    {"expand", build_expand, MASKED},
    {"reduce.add", build_reduce_add, MASKED},
    {"reduce.min", build_reduce_extreme, MASKED},
    {"reduce.max", build_reduce_extreme, MASKED},
    {"llvm.memcpy", build_block, EFFECT},
    {"llvm.memmove", build_block, EFFECT},
    {"llvm.memset", build_block, EFFECT},
    {"llvm.assume", build_assume, EFFECT},
    {"fence", build_fence, EFFECT},
    {"reduce.", build_reduce_bits, MASKED},
    {"scan.", build_scan, MASKED},
    {"global.", build_atomic, EFFECT},
    {"local.", build_atomic, EFFECT},
    {"math.", build_math_option, PURE},
    {"exact.", build_exact, EFFECT},
    {"libm.", build_libm, EFFECT},
    {"llvm.", build_intrinsic, PURE},
    {0},
};

static const HdPrimitive *find_in(const HdPrimitive *table, const char *name)
{
    for (; table->name; table++) {
        size_t size = strlen(table->name);
        if (strncmp(table->name, name, size) == 0 && (!name[size] || name[size - 1] == '.'))
            return table;
    }
    return NULL;
}

const HdPrimitive *hd_primitive_find(const char *name)
{
    const HdPrimitive *primitive = find_in(primitives, name);
    return primitive ? primitive : find_in(hd_machine_primitives, name);
}
