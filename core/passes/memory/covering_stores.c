/* Masks are compared as truth tables over the conditions that they are made of. */
#include "passes/memory/covering_stores.h"

#include "ir/access.h"

enum { MAX_CONDITIONS = 6, MAX_DEPTH = 6, MAX_DISTANCE = 32 };

typedef struct Conditions {
    LLVMValueRef items[MAX_CONDITIONS];
    size_t count;
    bool are_too_many;
} Conditions;

/* Each arm works out the address for itself. */
static bool are_alike(LLVMValueRef a, LLVMValueRef b, unsigned depth)
{
    if (a == b)
        return true;
    if (depth == MAX_DEPTH || LLVMGetInstructionOpcode(a) != LLVMGetInstructionOpcode(b) ||
        !(LLVMIsAGetElementPtrInst(a) || LLVMIsABinaryOperator(a) || LLVMIsACastInst(a)) ||
        LLVMGetNumOperands(a) != LLVMGetNumOperands(b))
        return false;
    for (int i = 0; i < LLVMGetNumOperands(a); i++)
        if (!are_alike(LLVMGetOperand(a, i), LLVMGetOperand(b, i), depth + 1))
            return false;
    return true;
}

static uint64_t condition_table(Conditions *conditions, LLVMValueRef condition)
{
    size_t index = 0;
    while (index < conditions->count && conditions->items[index] != condition)
        index++;
    if (index == MAX_CONDITIONS) {
        conditions->are_too_many = true;
        return 0;
    }
    if (index == conditions->count)
        conditions->items[conditions->count++] = condition;
    return UINT64_MAX / ((UINT64_C(1) << (1U << index)) + 1);
}

static uint64_t truth_table(Conditions *conditions, LLVMValueRef mask, unsigned depth)
{
    if (LLVMIsNull(mask) || hd_ir_is_all_ones(mask))
        return LLVMIsNull(mask) ? 0 : UINT64_MAX;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(mask);
    if (depth == MAX_DEPTH ||
        (opcode != LLVMAnd && opcode != LLVMOr && opcode != LLVMXor && opcode != LLVMSelect))
        return condition_table(conditions, mask);
    uint64_t a = truth_table(conditions, LLVMGetOperand(mask, 0), depth + 1);
    uint64_t b = truth_table(conditions, LLVMGetOperand(mask, 1), depth + 1);
    if (opcode == LLVMSelect)
        return (a & b) | (~a & truth_table(conditions, LLVMGetOperand(mask, 2), depth + 1));
    return opcode == LLVMAnd ? a & b : opcode == LLVMOr ? a | b : a ^ b;
}

HdMap hd_find_covering_stores(HdArena *arena, const HdCfg *cfg)
{
    HdAccesses accesses = hd_access_list(arena, cfg), stores = {0};
    HD_EACH (i, accesses)
        if (accesses.items[i].is_store && accesses.items[i].form == HD_ACCESS_CONTIGUOUS)
            hd_push(arena, &stores, accesses.items[i]);

    HdMap covering = {0};
    HD_EACH (first, stores) {
        Conditions conditions = {0};
        LLVMValueRef group[MAX_DISTANCE];
        size_t count = 0;
        uint64_t written = 0;
        size_t end = HD_MIN(stores.count, first + MAX_DISTANCE);
        for (size_t i = first; i < end && written != UINT64_MAX; i++) {
            if (are_alike(stores.items[first].address, stores.items[i].address, 0)) {
                written |= truth_table(&conditions, stores.items[i].mask, 0);
                group[count++] = stores.items[i].call;
            }
        }
        while (written == UINT64_MAX && !conditions.are_too_many && count-- > 0)
            hd_map_put(arena, &covering, group[count], group[count]);
    }
    return covering;
}
