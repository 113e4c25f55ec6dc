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
#include "ir/shape.h"
#include "passes/pass.h"
#include "passes/remarks/remarks.h"

/* How many accesses a store is moved past, which keeps time linear. */
enum { MAX_DISTANCE = 32 };

typedef struct Merge {
    HdPassRun *run;
    const HdCfg *cfg;
    HdShapes *shapes; /* NULL until they are needed */
    HdValues absorbed;
} Merge;

/* NULL for what is not a load or a store of some kind. */
static LLVMValueRef address_of(LLVMValueRef instruction)
{
    HdAccess access;
    if (hd_access_read(instruction, &access))
        return access.address;
    if (!hd_ir_is_plain_access(instruction))
        return NULL;
    return LLVMGetOperand(instruction, LLVMIsAStoreInst(instruction) ? 1 : 0);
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
    return address != other && hd_ir_is_distinct_object(address) && hd_ir_is_distinct_object(other);
}

static int64_t size_of(const HdPassRun *run, LLVMValueRef instruction)
{
    bool is_load = LLVMGetTypeKind(LLVMTypeOf(instruction)) != LLVMVoidTypeKind;
    return (int64_t)LLVMStoreSizeOfType(
        run->layout, LLVMTypeOf(is_load ? instruction : LLVMGetOperand(instruction, 0)));
}

/* Whether an access is a known number of bytes after a contiguous one. */
static bool find_distance(Merge *merge, const HdAccess *from, LLVMValueRef to, int64_t *distance)
{
    if (hd_ir_lanes(LLVMTypeOf(address_of(to))))
        return false;
    if (!merge->shapes)
        merge->shapes = hd_shapes_of_addresses(merge->run->arena, merge->cfg, false);
    HdShape start = hd_shape(merge->shapes, from->address);
    HdShape end = hd_shape(merge->shapes, address_of(to));
    return hd_shape_distance(&start, &end, distance);
}

/* Folds the last store to the same address, among the accesses since the last call, into `later`.
 */
static void absorb_store(Merge *merge, HdValues *earlier, const HdAccess *later)
{
    HdPassRun *run = merge->run;
    for (size_t back = 1; back <= HD_MIN(earlier->count, (size_t)MAX_DISTANCE); back++) {
        LLVMValueRef *other = &earlier->items[earlier->count - back];
        if (!*other || are_apart(later->address, address_of(*other)))
            continue;
        int64_t distance;
        if (!find_distance(merge, later, *other, &distance))
            return;
        if (distance >= size_of(run, later->call) || distance <= -size_of(run, *other))
            continue;
        HdAccess first;
        if (distance || !hd_access_read(*other, &first) || !first.is_store ||
            first.form != HD_ACCESS_CONTIGUOUS ||
            LLVMTypeOf(first.value) != LLVMTypeOf(later->value) ||
            first.alignment != later->alignment)
            return;
        hd_pass_position(run, later->call);
        LLVMSetOperand(later->call, 0,
                       LLVMBuildSelect(run->builder, later->mask, later->value, first.value, ""));
        LLVMSetOperand(later->call, 2, LLVMBuildOr(run->builder, first.mask, later->mask, ""));
        hd_remark(run, first.call, HD_AS_NO_ACCESS,
                  "it is merged with a later store to the same address");
        hd_push(run->arena, &merge->absorbed, first.call);
        *other = NULL;
        return;
    }
}

static void merge_stores(Merge *merge, LLVMBasicBlockRef block)
{
    bool has_masked_store = false;
    HdValues earlier = {0};
    HD_EACH_INSTRUCTION (instruction, block) {
        HdAccess access;
        if (hd_access_read(instruction, &access) && access.is_store &&
            access.form == HD_ACCESS_CONTIGUOUS) {
            if (has_masked_store)
                absorb_store(merge, &earlier, &access);
            has_masked_store = true;
        }
        if (address_of(instruction))
            hd_push(merge->run->arena, &earlier, instruction);
        else if (hd_ir_has_effects(instruction) || hd_ir_call_uses_memory(instruction))
            earlier.count = 0;
    }
}

static bool unmask_loads(HdPassRun *run, const HdCfg *cfg, LLVMValueRef function)
{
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
    Merge merge = {.run = run, .cfg = hd_cfg_build(run->arena, function)};
    bool changed = hd_ir_attribute(function, LLVMAttributeFunctionIndex, "nofree") &&
                   unmask_loads(run, merge.cfg, function);
    HD_EACH (i, merge.cfg->blocks)
        merge_stores(&merge, merge.cfg->blocks.items[i]->ref);
    HD_EACH (i, merge.absorbed)
        LLVMInstructionEraseFromParent(merge.absorbed.items[i]);
    return changed || merge.absorbed.count > 0;
}

const HdPass hd_pass_merge_masked = {
    .name = "merge-masked",
    .summary = "merges masked accesses with others of the same address",
    .run_function = merge_masked,
};
