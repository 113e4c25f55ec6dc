/* Masked accesses of an address that the code round them reaches too, as in
 *
 *     if (a[i] > 0) b[i] = a[i]; else b[i] = 0;
 *
 * A load needs no mask if the whole vector was loaded or stored before. Two stores become one, of a
 * blend, whose mask instcombine may then find to be all on.
 *
 * Run it after `memory` and early-cse, and before gvn and instcombine. */
#include "ir/access.h"
#include "ir/edit.h"
#include "passes/pass.h"

/* How many accesses a store is moved past, which keeps time linear. */
enum { MAX_DISTANCE = 32 };

typedef HD_LIST(LLVMValueRef) Values;

/* NULL for what is not a load or a store of some kind. */
static LLVMValueRef address_of(LLVMValueRef instruction)
{
    HdAccess access;
    if (hd_access_read(instruction, &access))
        return access.address;
    if (!LLVMIsALoadInst(instruction) && !LLVMIsAStoreInst(instruction))
        return NULL;
    bool is_plain = !LLVMGetVolatile(instruction) &&
                    LLVMGetOrdering(instruction) == LLVMAtomicOrderingNotAtomic;
    return is_plain ? LLVMGetOperand(instruction, LLVMIsAStoreInst(instruction) ? 1 : 0) : NULL;
}

static bool is_own_object(LLVMValueRef pointer)
{
    if (!LLVMIsAArgument(pointer))
        return LLVMIsAAllocaInst(pointer) || LLVMIsAGlobalVariable(pointer);
    LLVMValueRef function = LLVMGetParamParent(pointer);
    unsigned index = 0;
    while (LLVMGetParam(function, index) != pointer)
        index++;
    return hd_ir_attribute(function, index + 1, "noalias") != NULL;
}

static LLVMValueRef without_offsets(LLVMValueRef address)
{
    for (unsigned i = 0; i < MAX_DISTANCE && LLVMIsAGetElementPtrInst(address); i++)
        address = LLVMGetOperand(address, 0);
    return address;
}

static bool are_apart(LLVMValueRef address, LLVMValueRef other)
{
    address = without_offsets(address);
    other = without_offsets(other);
    /* A load that was guarded chooses between its address and a spare. */
    if (LLVMIsASelectInst(other)) {
        for (unsigned side = 1; side <= 2; side++) {
            LLVMValueRef chosen = without_offsets(LLVMGetOperand(other, side));
            if (LLVMIsASelectInst(chosen) || !are_apart(address, chosen))
                return false;
        }
        return true;
    }
    return address != other && is_own_object(address) && is_own_object(other);
}

/* Folds the last store to the same address, among the accesses since the last call, into `later`.
 */
static bool absorb_store(HdPassRun *run, Values *earlier, const HdAccess *later)
{
    for (size_t i = earlier->count; i-- > 0 && earlier->count - i <= MAX_DISTANCE;) {
        if (!earlier->items[i] || are_apart(later->address, address_of(earlier->items[i])))
            continue;
        HdAccess first;
        if (!hd_access_read(earlier->items[i], &first) || !first.is_store ||
            first.form != HD_ACCESS_CONTIGUOUS || first.address != later->address ||
            LLVMTypeOf(first.value) != LLVMTypeOf(later->value) ||
            first.alignment != later->alignment)
            return false;
        hd_pass_position(run, later->call);
        LLVMSetOperand(later->call, 0,
                       LLVMBuildSelect(run->builder, later->mask, later->value, first.value, ""));
        LLVMSetOperand(later->call, 2, LLVMBuildOr(run->builder, first.mask, later->mask, ""));
        LLVMInstructionEraseFromParent(first.call);
        earlier->items[i] = NULL;
        return true;
    }
    return false;
}

static bool may_read(LLVMValueRef instruction)
{
    if (!LLVMIsACallInst(instruction))
        return false;
    LLVMValueRef callee = LLVMIsAFunction(LLVMGetCalledValue(instruction));
    LLVMAttributeRef memory =
        callee ? hd_ir_attribute(callee, LLVMAttributeFunctionIndex, "memory") : NULL;
    return !memory || LLVMGetEnumAttributeValue(memory) != 0;
}

static bool merge_stores(HdPassRun *run, LLVMBasicBlockRef block)
{
    bool changed = false;
    Values earlier = {0};
    HD_EACH_INSTRUCTION (instruction, block) {
        HdAccess access;
        if (hd_access_read(instruction, &access) && access.is_store &&
            access.form == HD_ACCESS_CONTIGUOUS)
            changed |= absorb_store(run, &earlier, &access);
        if (address_of(instruction))
            hd_push(run->arena, &earlier, instruction);
        else if (hd_ir_has_effects(instruction) || may_read(instruction))
            earlier.count = 0;
    }
    return changed;
}

static bool unmask_loads(HdPassRun *run, LLVMValueRef function)
{
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HdMap whole = {0}; /* an address -> a plain access of it */
    HdAccesses loads = {0};
    for (size_t i = 0; i < cfg->blocks.count; i++) {
        HD_EACH_INSTRUCTION (instruction, cfg->tree[i]->ref) {
            LLVMValueRef address = address_of(instruction);
            if (!address)
                continue;
            LLVMValueRef before = hd_map_get(&whole, address);
            if (before && !hd_block_dominates(hd_cfg_block_of(cfg, before), cfg->tree[i]))
                before = NULL;
            HdAccess access;
            if (!hd_access_read(instruction, &access)) {
                hd_map_put(run->arena, &whole, address, before ? before : instruction);
                continue;
            }
            LLVMTypeRef type = LLVMTypeOf(instruction);
            if (!before || access.is_store || access.form != HD_ACCESS_CONTIGUOUS ||
                type != LLVMTypeOf(LLVMIsAStoreInst(before) ? LLVMGetOperand(before, 0) : before))
                continue;
            hd_pass_position(run, instruction);
            LLVMValueRef load = LLVMBuildLoad2(run->builder, type, address, "");
            LLVMSetAlignment(load, LLVMGetAlignment(before));
            access.replacement = hd_access_fill_idle(run->builder, &access, load);
            hd_push(run->arena, &loads, access);
        }
    }
    return hd_access_replace_all(run->arena, loads, function);
}

static bool merge_masked(HdPassRun *run, LLVMValueRef function)
{
    bool changed = hd_ir_attribute(function, LLVMAttributeFunctionIndex, "nofree") &&
                   unmask_loads(run, function);
    HD_EACH_BLOCK (block, function)
        changed |= merge_stores(run, block);
    return changed;
}

const HdPass hd_pass_merge_masked = {
    .name = "merge-masked",
    .summary = "merges masked accesses with others of the same address",
    .run_function = merge_masked,
};
