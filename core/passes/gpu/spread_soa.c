/* The address of a member in an soa array is no polynomial, but its index is. Accesses of the same
 * array meet only if their indices do, so the index can stand in for the address. */
#include "ir/gep.h"
#include "passes/gpu/spread_address.h"

enum { MOST_TOUCHES = 256, LONGEST_CHAIN = 16 };

/* The address is array + start + index * size + (index >> shift) * (block - length). */
typedef struct Column {
    LLVMValueRef array, index;
    int64_t start, length, block, shift;
} Column;

/* Whether a value is `*operand` `opcode` a small constant that is not negative. */
static bool matches(const HdNest *nest, LLVMValueRef value, LLVMOpcode opcode,
                    LLVMValueRef *operand, int64_t *number)
{
    if (LLVMGetInstructionOpcode(value) != opcode)
        return false;
    HdRange range = hd_range(nest->spread->ranges, LLVMGetOperand(value, 1));
    *operand = LLVMGetOperand(value, 0);
    *number = range.least;
    return range.least == range.most && range.least >= 0 && range.least <= INT32_MAX;
}

/* The offset of a GEP that counts bytes; otherwise NULL. */
static LLVMValueRef bytes_added(const HdNest *nest, LLVMValueRef address)
{
    bool is_simple =
        hd_ir_is_gep(address) && LLVMGetNumOperands(address) == 2 &&
        LLVMGetGEPSourceElementType(address) == LLVMInt8TypeInContext(nest->spread->run->context) &&
        hd_range_bits(LLVMTypeOf(LLVMGetOperand(address, 1))) == 64;
    return is_simple ? LLVMGetOperand(address, 1) : NULL;
}

static bool read_column(HdNest *nest, const HdTouch *touch, Column *column)
{
    LLVMValueRef offset =
        touch->address && !touch->is_contiguous ? bytes_added(nest, touch->address) : NULL;
    LLVMValueRef number, scaled;
    int64_t gap, size = 1;
    if (!offset || LLVMGetInstructionOpcode(offset) != LLVMAdd ||
        !matches(nest, LLVMGetOperand(offset, 1), LLVMMul, &number, &gap) ||
        !matches(nest, number, LLVMAShr, &column->index, &column->shift) || column->shift > 30)
        return false;
    scaled = LLVMGetOperand(offset, 0);
    if (scaled != column->index &&
        (!matches(nest, scaled, LLVMMul, &scaled, &size) || scaled != column->index))
        return false;
    column->length = size << column->shift;
    column->block = column->length + gap;
    column->start = 0;
    column->array = LLVMGetOperand(touch->address, 0);
    for (unsigned i = 0; i < LONGEST_CHAIN; i++) {
        LLVMValueRef bytes = LLVMIsAConstantInt(bytes_added(nest, column->array));
        if (!bytes || LLVMConstIntGetZExtValue(bytes) > INT32_MAX)
            break;
        column->start += LLVMConstIntGetSExtValue(bytes);
        column->array = LLVMGetOperand(column->array, 0);
    }
    return (uint64_t)size == touch->size && column->start <= gap &&
           !hd_ir_lanes(LLVMTypeOf(column->array)) && hd_nest_is_invariant(nest, column->array);
}

static bool share_layout(const Column *a, const Column *b)
{
    bool are_same = a->start == b->start && a->length == b->length;
    bool are_apart = a->start + a->length <= b->start || b->start + b->length <= a->start;
    return a->array == b->array && a->block == b->block && a->shift == b->shift &&
           (are_same || are_apart);
}

LLVMValueRef *hd_soa_indices(HdNest *nest, const HdTouch *const *touches, size_t count)
{
    if (count > MOST_TOUCHES)
        return NULL;
    HdArena *arena = nest->spread->run->arena;
    Column *columns = hd_new_array(arena, Column, count);
    LLVMValueRef *indices = hd_new_array(arena, LLVMValueRef, count);
    for (size_t i = 0; i < count; i++) {
        if (!read_column(nest, touches[i], &columns[i]))
            return NULL;
        for (size_t j = 0; j < i; j++)
            if (!share_layout(&columns[i], &columns[j]))
                return NULL;
        indices[i] = columns[i].index;
    }
    return indices;
}
