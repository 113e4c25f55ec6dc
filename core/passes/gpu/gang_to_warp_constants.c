/* gang-to-warp: a thread's element of a constant vector, as a cheap function of its lane if there
 * is one, or else from a table. An undefined lane may be anything. */
#include "ir/globals.h"
#include "passes/gpu/gang_to_warp.h"

enum { LANE_BITS = 5, LARGEST_WHOLE_FLOAT = 1024 };

typedef struct Numbers {
    LLVMTypeRef type;
    uint64_t values[HD_WARP_WIDTH];
    uint32_t defined; /* a bit for each lane */
} Numbers;

LLVMValueRef hd_warp_splat_value(LLVMValueRef constant)
{
    LLVMValueRef found = NULL;
    for (unsigned lane = 0; lane < HD_WARP_WIDTH; lane++) {
        LLVMValueRef element = LLVMGetAggregateElement(constant, lane);
        if (!element || (found && !LLVMIsUndef(found) && !LLVMIsUndef(element) && element != found))
            return NULL;
        if (!found || LLVMIsPoison(found) || !LLVMIsUndef(element))
            found = element;
    }
    return found;
}

static bool fits(const Numbers *numbers, unsigned lane, uint64_t value)
{
    unsigned unused = 64 - LLVMGetIntTypeWidth(numbers->type);
    return !(numbers->defined >> lane & 1) || !((numbers->values[lane] ^ value) << unused);
}

/* `factor` times a part of the lane's number, added to `sum`. */
static LLVMValueRef add_multiple(HdWarpThread *thread, LLVMValueRef sum, LLVMValueRef part,
                                 uint64_t factor)
{
    LLVMBuilderRef builder = thread->prologue;
    LLVMTypeRef type = LLVMTypeOf(sum);
    part = LLVMBuildIntCast2(builder, part, type, false, "");
    if (factor != 1)
        part = LLVMBuildMul(builder, part, hd_ir_int(type, (int64_t)factor), "");
    return LLVMIsNull(sum) ? part : LLVMBuildAdd(builder, part, sum, "");
}

/* (first + lane * step) & kept: a ramp, or with 31 kept, a rotation. */
static LLVMValueRef as_ramp(HdWarpThread *thread, const Numbers *numbers, uint64_t kept)
{
    uint32_t pairs = numbers->defined & numbers->defined >> 1;
    if (!pairs)
        return NULL;
    unsigned low = (unsigned)__builtin_ctz(pairs);
    uint64_t step = (numbers->values[low + 1] - numbers->values[low]) & kept;
    uint64_t first = (numbers->values[low] - low * step) & kept;
    for (unsigned lane = 0; lane < HD_WARP_WIDTH; lane++)
        if (!fits(numbers, lane, (first + lane * step) & kept))
            return NULL;
    LLVMValueRef ramp =
        add_multiple(thread, hd_ir_int(numbers->type, (int64_t)first), thread->lane, step);
    return kept == UINT64_MAX
               ? ramp
               : LLVMBuildAnd(thread->prologue, ramp, hd_ir_int(numbers->type, (int64_t)kept), "");
}

/* Each bit of the lane adds a weight, as in the offsets of a tile or a butterfly. */
static LLVMValueRef as_weights(HdWarpThread *thread, const Numbers *numbers)
{
    uint64_t weights[LANE_BITS];
    for (unsigned bit = 0; bit < LANE_BITS; bit++)
        weights[bit] = numbers->values[1U << bit] - numbers->values[0];
    for (unsigned lane = 0; lane < HD_WARP_WIDTH; lane++) {
        uint64_t value = numbers->values[0];
        for (unsigned bit = 0; bit < LANE_BITS; bit++)
            value += (lane >> bit & 1) * weights[bit];
        if (!fits(numbers, lane, value))
            return NULL;
    }
    LLVMValueRef sum = hd_ir_int(numbers->type, (int64_t)numbers->values[0]);
    for (unsigned low = 0, high = 1; low < LANE_BITS; low = high++) {
        while (high < LANE_BITS && weights[high] == 2 * weights[high - 1])
            high++;
        if (!weights[low])
            continue;
        LLVMValueRef field =
            LLVMBuildLShr(thread->prologue, thread->lane, hd_warp_int(thread, low), "");
        field =
            LLVMBuildAnd(thread->prologue, field, hd_warp_int(thread, (1 << (high - low)) - 1), "");
        sum = add_multiple(thread, sum, field, weights[low]);
    }
    return sum;
}

static LLVMValueRef as_formula(HdWarpThread *thread, const Numbers *numbers)
{
    LLVMValueRef value = as_ramp(thread, numbers, UINT64_MAX);
    value = value ? value : as_ramp(thread, numbers, HD_WARP_WIDTH - 1);
    return value ? value : as_weights(thread, numbers);
}

static bool read_number(LLVMValueRef element, uint64_t *number)
{
    if (LLVMIsAConstantInt(element) && hd_range_bits(LLVMTypeOf(element))) {
        *number = (uint64_t)LLVMConstIntGetSExtValue(element);
        return true;
    }
    if (!LLVMIsAConstantFP(element))
        return false;
    LLVMBool is_rounded;
    double real = LLVMConstRealGetDouble(element, &is_rounded);
    if (!(real >= -LARGEST_WHOLE_FLOAT && real <= LARGEST_WHOLE_FLOAT))
        return false;
    *number = (uint64_t)(int64_t)real;
    return LLVMConstReal(LLVMTypeOf(element), (double)(int64_t)real) == element;
}

static LLVMValueRef as_number(HdWarpThread *thread, LLVMValueRef constant)
{
    LLVMTypeRef type = LLVMGetElementType(LLVMTypeOf(constant));
    Numbers numbers = {.type = hd_range_bits(type) ? type : thread->module->int32};
    for (unsigned lane = 0; lane < HD_WARP_WIDTH; lane++) {
        LLVMValueRef element = LLVMGetAggregateElement(constant, lane);
        if (LLVMIsUndef(element))
            continue;
        if (!read_number(element, &numbers.values[lane]))
            return NULL;
        numbers.defined |= 1U << lane;
    }
    LLVMValueRef value = type == thread->module->bit ? NULL : as_formula(thread, &numbers);
    return !value || numbers.type == type ? value
                                          : LLVMBuildSIToFP(thread->prologue, value, type, "");
}

LLVMValueRef hd_warp_own_bit(const HdWarpThread *thread, LLVMBuilderRef builder, LLVMValueRef bits)
{
    uint64_t known = LLVMIsAConstantInt(bits) ? LLVMConstIntGetZExtValue(bits) : 2;
    if (!(known & (known + 1)))
        return LLVMBuildICmp(builder, LLVMIntULT, thread->lane,
                             hd_warp_int(thread, __builtin_popcountll(known)), "");
    LLVMValueRef own = LLVMBuildShl(builder, hd_warp_int(thread, 1), thread->lane, "");
    return LLVMBuildIsNotNull(builder, LLVMBuildAnd(builder, bits, own, ""), "");
}

static LLVMValueRef as_choice(HdWarpThread *thread, LLVMValueRef constant)
{
    LLVMValueRef first = NULL, second = NULL;
    uint32_t is_first = 0;
    for (unsigned lane = 0; lane < HD_WARP_WIDTH; lane++) {
        LLVMValueRef element = LLVMGetAggregateElement(constant, lane);
        if (LLVMIsUndef(element))
            continue;
        first = first ? first : element;
        if (element == first)
            is_first |= 1U << lane;
        else if (!second || element == second)
            second = element;
        else
            return NULL;
    }
    LLVMValueRef chosen = hd_warp_own_bit(thread, thread->prologue, hd_warp_int(thread, is_first));
    return LLVMBuildSelect(thread->prologue, chosen, first, second, "");
}

static LLVMValueRef from_table(HdWarpThread *thread, LLVMValueRef constant)
{
    HdWarpModule *module = thread->module;
    LLVMTypeRef type = LLVMGetElementType(LLVMTypeOf(constant));
    LLVMValueRef table = hd_map_get(&module->tables, constant);
    if (!table) {
        LLVMValueRef elements[HD_WARP_WIDTH];
        for (unsigned lane = 0; lane < HD_WARP_WIDTH; lane++)
            elements[lane] = LLVMGetAggregateElement(constant, lane);
        LLVMValueRef array = LLVMConstArray2(type, elements, HD_WARP_WIDTH);
        table = hd_ir_private_constant(module->run->input->module, ".lanes", array);
        hd_map_put(thread->arena, &module->tables, constant, table);
    }
    LLVMValueRef address =
        LLVMBuildInBoundsGEP2(thread->prologue, type, table, &thread->lane, 1, "");
    return LLVMBuildLoad2(thread->prologue, type, address, "");
}

/* LLVM keeps an address with an offset for each lane as one expression. */
static LLVMValueRef from_expression(HdWarpThread *thread, LLVMValueRef expression)
{
    if (LLVMGetConstOpcode(expression) != LLVMGetElementPtr)
        return LLVMBuildExtractElement(thread->prologue, expression, thread->lane, "");
    unsigned count = (unsigned)LLVMGetNumOperands(expression);
    LLVMValueRef *operands = hd_new_array(thread->arena, LLVMValueRef, count);
    for (unsigned i = 0; i < count; i++)
        operands[i] = hd_warp_value(thread, LLVMGetOperand(expression, i));
    return LLVMBuildGEP2(thread->prologue, LLVMGetGEPSourceElementType(expression), operands[0],
                         operands + 1, count - 1, "");
}

LLVMValueRef hd_warp_constant(HdWarpThread *thread, LLVMValueRef constant)
{
    LLVMTypeRef type = hd_warp_type(thread->module, LLVMTypeOf(constant));
    if (LLVMIsUndef(constant))
        return LLVMIsPoison(constant) ? LLVMGetPoison(type) : LLVMGetUndef(type);
    if (LLVMIsNull(constant))
        return LLVMConstNull(type);
    if (hd_ir_is_aggregate(type)) {
        LLVMValueRef value = LLVMGetPoison(type);
        for (unsigned i = 0; i < hd_ir_part_count(type); i++)
            value = LLVMBuildInsertValue(
                thread->prologue, value,
                hd_warp_value(thread, LLVMGetAggregateElement(constant, i)), i, "");
        return value;
    }
    if (LLVMIsAConstantExpr(constant))
        return from_expression(thread, constant);
    LLVMValueRef value = hd_warp_splat_value(constant);
    value = value ? value : as_number(thread, constant);
    value = value ? value : as_choice(thread, constant);
    return value ? value : from_table(thread, constant);
}
