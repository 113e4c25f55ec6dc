/* Splits phis of struct and array type into phis of their leaves. The leaves are followed through
 * insertvalue and extractvalue, so an aggregate is built again only for a use that wants it whole.
 */
#include <string.h>

#include "ir/cfg.h"
#include "ir/edit.h"
#include "passes/pass.h"

enum { OPTION_LEAVES };

static const HdPassOption options[] = {
    [OPTION_LEAVES] = {"leaves", 4096, 1, 1 << 20, "the most leaves in a phi that is split"},
};

/* A value, or the leaf of an opaque aggregate that is extracted when it is first needed. */
typedef struct Leaf {
    LLVMValueRef value;
    LLVMValueRef whole;
    size_t index;
    struct Leaf *shared; /* where all copies of it keep the extracted value */
} Leaf;

/* Where each part of a struct starts among its leaves, and one past the last. */
typedef struct Layout {
    size_t leaves;
    size_t *starts;
} Layout;

typedef struct Splitter {
    HdPassRun *run;
    HdArena *arena;
    HdMap layouts; /* by type */
    HdMap leaves;  /* by aggregate value */
    HdValues phis;
    HdValues followed; /* insertvalue and extractvalue, in order */
} Splitter;

static bool is_struct(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMStructTypeKind;
}

/* Counts saturate, far above any limit. */
static const Layout *layout_of(Splitter *splitter, LLVMTypeRef type)
{
    static const Layout scalar = {.leaves = 1};
    if (!hd_ir_is_aggregate(type))
        return &scalar;
    Layout *layout = hd_map_get(&splitter->layouts, type);
    if (layout)
        return layout;
    layout = hd_new(splitter->arena, Layout);
    uint64_t count = HD_MIN(hd_ir_part_count(type), (uint64_t)UINT32_MAX);
    if (is_struct(type)) {
        layout->starts = hd_new_array(splitter->arena, size_t, count + 1);
        for (unsigned i = 0; i < count; i++)
            layout->starts[i + 1] =
                layout->starts[i] + layout_of(splitter, hd_ir_part_type(type, i))->leaves;
    }
    uint64_t leaves = layout->starts
                          ? layout->starts[count]
                          : count * layout_of(splitter, hd_ir_part_type(type, 0))->leaves;
    layout->leaves = HD_MIN(leaves, (uint64_t)UINT32_MAX);
    hd_map_put(splitter->arena, &splitter->layouts, type, layout);
    return layout;
}

static size_t leaf_count(Splitter *splitter, LLVMValueRef value)
{
    return layout_of(splitter, LLVMTypeOf(value))->leaves;
}

static bool is_small(Splitter *splitter, LLVMValueRef value)
{
    return leaf_count(splitter, value) <= (size_t)splitter->run->options[OPTION_LEAVES];
}

static size_t part_start(Splitter *splitter, LLVMTypeRef type, unsigned index)
{
    return is_struct(type) ? layout_of(splitter, type)->starts[index]
                           : index * layout_of(splitter, hd_ir_part_type(type, 0))->leaves;
}

/* The part that holds a leaf; `leaf` becomes its index within that part. */
static unsigned part_holding(Splitter *splitter, LLVMTypeRef type, size_t *leaf)
{
    unsigned low = 0;
    for (unsigned high = (unsigned)hd_ir_part_count(type); high - low > 1;) {
        unsigned middle = low + (high - low) / 2;
        *(part_start(splitter, type, middle) <= *leaf ? &low : &high) = middle;
    }
    *leaf -= part_start(splitter, type, low);
    return low;
}

static LLVMTypeRef leaf_type(Splitter *splitter, LLVMTypeRef type, size_t leaf)
{
    while (hd_ir_is_aggregate(type))
        type = hd_ir_part_type(type, part_holding(splitter, type, &leaf));
    return type;
}

/* The first leaf that an insertvalue or an extractvalue names. */
static size_t first_named(Splitter *splitter, LLVMValueRef instruction)
{
    LLVMTypeRef type = LLVMTypeOf(LLVMGetOperand(instruction, 0));
    size_t first = 0;
    for (unsigned i = 0; i < LLVMGetNumIndices(instruction); i++) {
        unsigned index = LLVMGetIndices(instruction)[i];
        first += part_start(splitter, type, index);
        type = hd_ir_part_type(type, index);
    }
    return first;
}

static Leaf *new_leaves(Splitter *splitter, LLVMValueRef value)
{
    Leaf *leaves = hd_new_array(splitter->arena, Leaf, leaf_count(splitter, value));
    hd_map_put(splitter->arena, &splitter->leaves, value, leaves);
    return leaves;
}

static Leaf *leaves_of(Splitter *splitter, LLVMValueRef value)
{
    Leaf *leaves = hd_map_get(&splitter->leaves, value);
    if (leaves)
        return leaves;
    leaves = new_leaves(splitter, value);
    for (size_t i = 0; i < leaf_count(splitter, value); i++)
        leaves[i] = (Leaf){.whole = value, .index = i, .shared = &leaves[i]};
    return leaves;
}

static LLVMValueRef place_after(LLVMValueRef value, LLVMValueRef function)
{
    if (!LLVMIsAInstruction(value))
        return hd_ir_first_place(LLVMGetEntryBasicBlock(function));
    if (LLVMIsAInvokeInst(value))
        return hd_ir_first_place(LLVMGetNormalDest(value));
    if (LLVMIsAPHINode(value))
        return hd_ir_first_place(LLVMGetInstructionParent(value));
    return LLVMGetNextInstruction(value);
}

static LLVMValueRef materialize(Splitter *splitter, const Leaf *leaf, LLVMValueRef function)
{
    if (!leaf->whole)
        return leaf->value;
    if (!leaf->shared->value) {
        LLVMValueRef value = leaf->whole;
        size_t index = leaf->index;
        hd_pass_position(splitter->run, place_after(value, function));
        while (hd_ir_is_aggregate(LLVMTypeOf(value)))
            value = LLVMBuildExtractValue(splitter->run->builder, value,
                                          part_holding(splitter, LLVMTypeOf(value), &index), "");
        leaf->shared->value = value;
    }
    return leaf->shared->value;
}

/* Leaves are extracted just after a value's definition, which for these has no such place. */
static bool is_out_of_reach(LLVMValueRef value)
{
    return LLVMIsACallBrInst(value) ||
           (LLVMIsAPHINode(value) && !hd_ir_first_place(LLVMGetInstructionParent(value)));
}

static bool can_split(Splitter *splitter, LLVMValueRef phi)
{
    bool can = is_small(splitter, phi) && !is_out_of_reach(phi);
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++)
        can = can && !is_out_of_reach(LLVMGetIncomingValue(phi, i));
    if (!can)
        hd_pass_report(splitter->run, HD_SEVERITY_PERFORMANCE, phi, "a phi is left whole: %s",
                       is_small(splitter, phi) ? "there is no place for its leaves"
                                               : "it has more leaves than the setting 'leaves'");
    return can;
}

static void begin_phi(Splitter *splitter, LLVMValueRef phi)
{
    size_t size;
    const char *name = LLVMGetValueName2(phi, &size);
    Leaf *leaves = new_leaves(splitter, phi);
    hd_pass_position(splitter->run, phi);
    for (size_t i = 0; i < leaf_count(splitter, phi); i++)
        leaves[i].value =
            LLVMBuildPhi(splitter->run->builder, leaf_type(splitter, LLVMTypeOf(phi), i),
                         size ? hd_format(splitter->arena, "%s.%zu", name, i) : "");
    hd_push(splitter->arena, &splitter->phis, phi);
}

static void follow_insert(Splitter *splitter, LLVMValueRef insert)
{
    LLVMValueRef base = LLVMGetOperand(insert, 0);
    LLVMValueRef part = LLVMGetOperand(insert, 1);
    if (!is_small(splitter, insert) || is_out_of_reach(base) || is_out_of_reach(part))
        return;
    Leaf *leaves = leaves_of(splitter, base);
    /* Each link of a chain takes over the leaves of the last, or the chain would be quadratic. */
    bool is_link = LLVMIsAInsertValueInst(base) && !LLVMGetNextUse(LLVMGetFirstUse(base)) &&
                   leaf_count(splitter, base) && leaves[0].shared != &leaves[0];
    if (is_link)
        hd_map_put(splitter->arena, &splitter->leaves, insert, leaves);
    else
        leaves =
            memcpy(new_leaves(splitter, insert), leaves, leaf_count(splitter, base) * sizeof(Leaf));
    leaves += first_named(splitter, insert);
    if (hd_ir_is_aggregate(LLVMTypeOf(part)))
        memcpy(leaves, leaves_of(splitter, part), leaf_count(splitter, part) * sizeof(Leaf));
    else
        *leaves = (Leaf){.value = part};
    hd_push(splitter->arena, &splitter->followed, insert);
}

static void follow_extract(Splitter *splitter, LLVMValueRef extract, LLVMValueRef function)
{
    Leaf *leaves = hd_map_get(&splitter->leaves, LLVMGetOperand(extract, 0));
    if (!leaves)
        return;
    leaves += first_named(splitter, extract);
    if (hd_ir_is_aggregate(LLVMTypeOf(extract)))
        hd_map_put(splitter->arena, &splitter->leaves, extract, leaves);
    else if (leaves->whole == LLVMGetOperand(extract, 0))
        return;
    else
        LLVMReplaceAllUsesWith(extract, materialize(splitter, leaves, function));
    hd_push(splitter->arena, &splitter->followed, extract);
}

static void end_phi(Splitter *splitter, LLVMValueRef phi, LLVMValueRef function)
{
    const Leaf *leaves = leaves_of(splitter, phi);
    for (unsigned edge = 0; edge < LLVMCountIncoming(phi); edge++) {
        const Leaf *incoming = leaves_of(splitter, LLVMGetIncomingValue(phi, edge));
        for (size_t i = 0; i < leaf_count(splitter, phi); i++)
            hd_ir_add_incoming(leaves[i].value, materialize(splitter, &incoming[i], function),
                               LLVMGetIncomingBlock(phi, edge));
        LLVMSetOperand(phi, edge, LLVMGetPoison(LLVMTypeOf(phi)));
    }
}

static LLVMValueRef assemble(Splitter *splitter, LLVMTypeRef type, const Leaf *leaves)
{
    if (!hd_ir_is_aggregate(type))
        return leaves->value;
    if (!layout_of(splitter, type)->leaves)
        return LLVMConstNull(type);
    LLVMValueRef whole = LLVMGetPoison(type);
    for (unsigned i = 0; i < hd_ir_part_count(type); i++) {
        LLVMValueRef part =
            assemble(splitter, hd_ir_part_type(type, i), leaves + part_start(splitter, type, i));
        whole = LLVMBuildInsertValue(splitter->run->builder, whole, part, i, "");
    }
    return whole;
}

static void erase_old(Splitter *splitter, LLVMValueRef function)
{
    for (size_t i = splitter->followed.count; i-- > 0;)
        if (!LLVMGetFirstUse(splitter->followed.items[i]))
            LLVMInstructionEraseFromParent(splitter->followed.items[i]);
    HD_EACH (i, splitter->phis) {
        LLVMValueRef phi = splitter->phis.items[i];
        if (LLVMGetFirstUse(phi)) {
            hd_pass_position(splitter->run, place_after(phi, function));
            LLVMReplaceAllUsesWith(phi,
                                   assemble(splitter, LLVMTypeOf(phi), leaves_of(splitter, phi)));
        }
    }
    HD_EACH (i, splitter->phis)
        LLVMInstructionEraseFromParent(splitter->phis.items[i]);
}

static bool is_wanted(Splitter *splitter, LLVMValueRef phi)
{
    return hd_ir_is_aggregate(LLVMTypeOf(phi)) && can_split(splitter, phi);
}

static void split_all(Splitter *splitter, LLVMValueRef function)
{
    /* After this, definitions precede their uses, and each has a place after it. */
    hd_ir_remove_unreachable(splitter->arena, splitter->run->builder, function);
    hd_ir_isolate_invoke_results(splitter->arena, splitter->run->builder, function);
    const HdCfg *cfg = hd_cfg_build(splitter->arena, function);
    HD_EACH (i, cfg->blocks) {
        HD_EACH_INSTRUCTION (instruction, cfg->blocks.items[i]->ref) {
            LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
            if (opcode == LLVMPHI && is_wanted(splitter, instruction))
                begin_phi(splitter, instruction);
            else if (opcode == LLVMInsertValue)
                follow_insert(splitter, instruction);
            else if (opcode == LLVMExtractValue)
                follow_extract(splitter, instruction, function);
        }
    }
    HD_EACH (i, splitter->phis)
        end_phi(splitter, splitter->phis.items[i], function);
    erase_old(splitter, function);
}

static bool split_phis(HdPassRun *run, LLVMValueRef function)
{
    HdArena arena = {0};
    Splitter splitter = {.run = run, .arena = &arena};
    bool has_work = false;
    HD_EACH_BLOCK (block, function)
        HD_EACH_PHI (phi, block)
            has_work = has_work || is_wanted(&splitter, phi);
    if (has_work)
        split_all(&splitter, function);
    hd_arena_release(&arena);
    return has_work;
}

const HdPass hd_pass_scalarize_phis = {
    .name = "scalarize-phis",
    .summary = "splits phis of struct and array type into phis of their leaves",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = split_phis,
};
