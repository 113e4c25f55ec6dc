/* Sweeps the function in reverse postorder. A phi starts as uniform in every lane, and loses lanes
 * until all its edges agree. */
#include "ir/uniform.h"

#include "ir/access.h"
#include "ir/edit.h"
#include "ir/gang.h"

/* A function that has not settled by then is left alone, so that time stays linear. */
enum { MAX_SWEEPS = 24, MAX_OPERANDS = 8, MAX_MASK_PHIS = 8 };

typedef struct Node {
    LLVMValueRef vector;
    const HdBlock *block;
    HdUniform uniform;
    bool is_visited;
    bool is_first_choice; /* a select that is uniform only where its mask is on */
} Node;

struct HdUniforms {
    HdLaneSets *sets;
    HD_LIST(Node *) nodes;
    HdMap by_vector;
    HdMap mask_phis; /* a block -> its MaskPhis */
};

typedef struct MaskPhis {
    LLVMValueRef items[MAX_MASK_PHIS];
    size_t count;
} MaskPhis;

LLVMValueRef hd_uniform_given(LLVMValueRef vector)
{
    unsigned lanes = hd_ir_distinct_lanes(vector);
    if (LLVMIsConstant(vector)) {
        LLVMValueRef first = lanes ? LLVMGetAggregateElement(vector, 0) : NULL;
        for (unsigned lane = 1; lane < lanes; lane++)
            if (LLVMGetAggregateElement(vector, lane) != first)
                return NULL;
        return first;
    }
    return hd_ir_splat_source(vector);
}

HdUniform hd_uniform(const HdUniforms *uniforms, LLVMValueRef vector)
{
    const Node *node = hd_map_get(&uniforms->by_vector, vector);
    if (node)
        return node->uniform;
    LLVMValueRef twin = hd_ir_lanes(LLVMTypeOf(vector)) ? hd_uniform_given(vector) : vector;
    return (HdUniform){twin ? &uniforms->sets->all : NULL, twin, twin != NULL};
}

bool hd_uniform_is_all_or_none(const HdUniforms *uniforms, LLVMValueRef value)
{
    if (!hd_ir_is_mask(value) || LLVMIsConstant(value))
        return false;
    const HdLaneSet *lanes = hd_uniform(uniforms, value).lanes;
    return lanes && hd_lanes_within(hd_lanes_of(uniforms->sets, value), lanes);
}

static const HdLaneSet *common(const HdLaneSet *a, const HdLaneSet *b)
{
    return hd_lanes_within(a, b) ? a : hd_lanes_within(b, a) ? b : NULL;
}

static const HdLaneSet *operand_lanes(const HdUniforms *uniforms, LLVMValueRef user, unsigned index)
{
    return hd_uniform(uniforms, LLVMGetOperand(user, index)).lanes;
}

static unsigned count_operands(LLVMValueRef instruction)
{
    return LLVMGetNumOperands(instruction) - (LLVMIsACallInst(instruction) ? 1 : 0);
}

/* A mask that varies is at least true in all its own lanes. */
static const HdLaneSet *incoming_lanes(const HdUniforms *uniforms, LLVMValueRef value)
{
    const HdLaneSet *lanes = hd_uniform(uniforms, value).lanes;
    return !lanes && hd_ir_is_mask(value) ? hd_lanes_of(uniforms->sets, value) : lanes;
}

/* The lanes of a phi that are left when those of an edge are only `incoming`. */
static const HdLaneSet *admit_edge(const HdUniforms *uniforms, const Node *phi,
                                   const HdLaneSet *lanes, const HdBlock *from,
                                   const HdLaneSet *incoming)
{
    HdLaneSets *sets = uniforms->sets;
    if (hd_lanes_within(hd_lanes_before_edge(sets, lanes, from, phi->block), incoming))
        return lanes;
    if (incoming && hd_lanes_precede(incoming, phi->block))
        return common(lanes, incoming);
    const MaskPhis *masks = hd_map_get(&uniforms->mask_phis, phi->block);
    for (size_t i = 0; incoming && masks && i < masks->count; i++) {
        const HdLaneSet *own = hd_lanes_of(sets, masks->items[i]);
        if (masks->items[i] != phi->vector && hd_lanes_within(own, lanes) &&
            hd_lanes_within(hd_lanes_before_edge(sets, own, from, phi->block), incoming))
            return own;
    }
    return NULL;
}

static const HdLaneSet *phi_lanes(const HdUniforms *uniforms, const Node *phi)
{
    const HdLaneSet *lanes = phi->is_visited ? phi->uniform.lanes : &uniforms->sets->all;
    for (unsigned i = 0; lanes && i < LLVMCountIncoming(phi->vector); i++) {
        LLVMValueRef value = LLVMGetIncomingValue(phi->vector, i);
        const Node *source = hd_map_get(&uniforms->by_vector, value);
        const HdBlock *from =
            hd_cfg_block(uniforms->sets->cfg, LLVMGetIncomingBlock(phi->vector, i));
        if (!from)
            return NULL;
        if (!source || source->is_visited)
            lanes = admit_edge(uniforms, phi, lanes, from, incoming_lanes(uniforms, value));
    }
    return lanes;
}

static const HdLaneSet *find_lanes(const HdUniforms *uniforms, Node *node)
{
    HdLaneSets *sets = uniforms->sets;
    LLVMValueRef vector = node->vector;
    if (LLVMIsAPHINode(vector))
        return phi_lanes(uniforms, node);
    HdAccess access;
    if (hd_access_read(vector, &access))
        return hd_lanes_within(hd_lanes_of(sets, access.mask),
                               hd_uniform(uniforms, access.address).lanes) &&
                       hd_uniform(uniforms, access.address).lanes
                   ? &sets->all
                   : NULL;

    const HdLaneSet *lanes = &sets->all;
    for (unsigned i = 0; lanes && i < count_operands(vector); i++)
        lanes = common(lanes, operand_lanes(uniforms, vector, i));
    if (LLVMIsASelectInst(vector) && hd_ir_is_mask(LLVMGetOperand(vector, 0))) {
        node->is_first_choice = !lanes;
        if (!lanes)
            return common(hd_lanes_of(sets, LLVMGetOperand(vector, 0)),
                          operand_lanes(uniforms, vector, 1));
    }
    if (lanes && lanes != &sets->all && hd_division_may_trap(vector)) {
        LLVMValueRef mask = hd_division_mask(vector);
        return mask && hd_lanes_within(hd_lanes_of(sets, mask), lanes) ? hd_lanes_of(sets, mask)
                                                                       : NULL;
    }
    return lanes;
}

static bool may_have_twin(HdLaneSets *sets, LLVMValueRef vector)
{
    HdAccess access;
    if (hd_access_read(vector, &access))
        return access.form == HD_ACCESS_SCATTERED && LLVMIsUndef(access.value);
    return LLVMIsAPHINode(vector) ||
           (hd_is_elementwise(&sets->intrinsics, vector) && !hd_ir_has_effects(vector) &&
            count_operands(vector) <= MAX_OPERANDS);
}

static void add_node(HdUniforms *uniforms, LLVMValueRef vector, const HdBlock *block)
{
    HdArena *arena = uniforms->sets->arena;
    Node *node = hd_new(arena, Node);
    *node = (Node){.vector = vector, .block = block};
    hd_push(arena, &uniforms->nodes, node);
    hd_map_put(arena, &uniforms->by_vector, vector, node);
    if (!LLVMIsAPHINode(vector) || !hd_ir_is_mask(vector))
        return;
    MaskPhis *masks = hd_map_get(&uniforms->mask_phis, block);
    if (!masks) {
        masks = hd_new(arena, MaskPhis);
        hd_map_put(arena, &uniforms->mask_phis, block, masks);
    }
    if (masks->count < MAX_MASK_PHIS)
        masks->items[masks->count++] = vector;
}

static bool settle(HdUniforms *uniforms)
{
    for (unsigned sweep = 0; sweep < MAX_SWEEPS; sweep++) {
        bool phi_changed = false;
        HD_EACH (i, uniforms->nodes) {
            Node *node = uniforms->nodes.items[i];
            const HdLaneSet *lanes = find_lanes(uniforms, node);
            phi_changed |= LLVMIsAPHINode(node->vector) && lanes != node->uniform.lanes;
            node->uniform.lanes = lanes;
            node->is_visited = true;
        }
        if (!phi_changed)
            return true;
    }
    return false;
}

/* The twin for use where the lanes of `running` are not all off. */
static LLVMValueRef twin_where(const HdUniforms *uniforms, LLVMValueRef value,
                               const HdLaneSet *running)
{
    HdUniform uniform = hd_uniform(uniforms, value);
    LLVMTypeRef type = hd_ir_scalar_type(LLVMTypeOf(value));
    if (!uniform.lanes) /* a mask in its own lanes, or a value on an edge that brings none */
        return hd_ir_is_mask(value) ? LLVMConstAllOnes(type) : LLVMConstNull(type);
    bool is_true = hd_uniform_is_all_or_none(uniforms, value) &&
                   hd_lanes_within(running, hd_lanes_of(uniforms->sets, value));
    return is_true ? LLVMConstAllOnes(type) : uniform.twin;
}

static LLVMValueRef build_twin(const HdUniforms *uniforms, LLVMBuilderRef builder, const Node *node)
{
    HdLaneSets *sets = uniforms->sets;
    LLVMValueRef vector = node->vector;
    const HdLaneSet *running = hd_lanes_running(sets, node->block);
    LLVMTypeRef type = LLVMGetElementType(LLVMTypeOf(vector));
    hd_ir_position_before(builder, vector);
    if (LLVMIsAPHINode(vector))
        return LLVMBuildPhi(builder, type, "");
    if (node->is_first_choice)
        return twin_where(uniforms, LLVMGetOperand(vector, 1), running);
    HdAccess access;
    if (hd_access_read(vector, &access)) {
        LLVMValueRef pointer = hd_uniform(uniforms, access.address).twin;
        if (!hd_lanes_within(running, hd_lanes_of(sets, access.mask)))
            pointer = hd_access_unless_idle(builder, &access, pointer);
        LLVMValueRef load = LLVMBuildLoad2(builder, type, pointer, "");
        LLVMSetAlignment(load, access.alignment);
        return load;
    }
    LLVMValueRef operands[MAX_OPERANDS] = {0};
    for (unsigned i = 0; i < count_operands(vector); i++)
        operands[i] = twin_where(uniforms, LLVMGetOperand(vector, i), running);
    if (hd_division_may_trap(vector) && !hd_lanes_within(running, node->uniform.lanes))
        operands[1] = LLVMBuildSelect(builder, hd_gang_any(builder, node->uniform.lanes->mask),
                                      operands[1], hd_ir_int(type, 1), "");
    HdElementwise operation = hd_elementwise_read(sets->arena, &sets->intrinsics, vector);
    return hd_elementwise_build(builder, &operation, operands, 1);
}

static void finish_phi(const HdUniforms *uniforms, const Node *phi)
{
    HdLaneSets *sets = uniforms->sets;
    for (unsigned i = 0; i < LLVMCountIncoming(phi->vector); i++) {
        const HdBlock *from = hd_cfg_block(sets->cfg, LLVMGetIncomingBlock(phi->vector, i));
        LLVMValueRef twin = twin_where(uniforms, LLVMGetIncomingValue(phi->vector, i),
                                       hd_lanes_running_on_edge(sets, from, phi->block));
        hd_ir_add_incoming(phi->uniform.twin, twin, from->ref);
    }
}

HdUniforms *hd_uniforms_build(HdLaneSets *sets, LLVMBuilderRef builder)
{
    HdUniforms *uniforms = hd_new(sets->arena, HdUniforms);
    uniforms->sets = sets;
    HD_EACH (i, sets->cfg->blocks)
        HD_EACH_INSTRUCTION (vector, sets->cfg->blocks.items[i]->ref)
            if (hd_ir_lanes(LLVMTypeOf(vector)) > 1 && may_have_twin(sets, vector))
                add_node(uniforms, vector, sets->cfg->blocks.items[i]);
    if (!settle(uniforms))
        return NULL;
    bool has_twins = false;
    HD_EACH (i, uniforms->nodes) {
        Node *node = uniforms->nodes.items[i];
        if (node->uniform.lanes) {
            node->uniform.twin = build_twin(uniforms, builder, node);
            has_twins = true;
        }
    }
    HD_EACH (i, uniforms->nodes) {
        const Node *node = uniforms->nodes.items[i];
        if (node->uniform.lanes && LLVMIsAPHINode(node->vector))
            finish_phi(uniforms, node);
    }
    return has_twins ? uniforms : NULL;
}
