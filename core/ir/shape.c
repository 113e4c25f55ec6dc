/* Gives every value its lane shape, in sweeps over the function in reverse postorder. A loop's phi
 * is taken to keep the shape that enters the loop; if that turns out wrong, the next sweep knows.
 */
#include "ir/shape_parts.h"

#include "ir/access.h"
#include "ir/edit.h"

/* The last sweep assumes nothing about loops, so that time stays linear. */
enum { MAX_SWEEPS = 6 };

static bool is_narrow(LLVMValueRef value)
{
    unsigned bits = hd_range_bits(LLVMTypeOf(value));
    return bits && bits < 64;
}

static bool is_vector(LLVMValueRef value)
{
    return hd_ir_lanes(LLVMTypeOf(value)) > 0;
}

static bool is_never_negative(const HdShapes *shapes, LLVMValueRef value)
{
    return hd_range(shapes->ranges, value).least >= 0;
}

static HdShape general(const HdShapes *shapes, LLVMValueRef value, HdView view)
{
    bool is_unsigned = view == HD_UNSIGNED && is_narrow(value) && !is_never_negative(shapes, value);
    return (HdShape){.index = value, .index_is_unsigned = is_unsigned, .scale = 1};
}

/* Makes a new atom all of the uniform part of a shape. */
static bool set_atom(HdShapes *shapes, HdShape *shape, HdAtom model)
{
    HdAtom *atom = hd_atom_new(shapes, model);
    if (!atom)
        return false;
    bool is_integer = hd_range_bits(LLVMTypeOf(model.value)) > 0;
    shape->root = is_integer ? NULL : atom;
    shape->base = is_integer ? hd_sum_of(shapes, atom) : NULL;
    shape->constant = 0;
    return true;
}

/* A uniform value that is not taken apart. */
static HdShape opaque(HdShapes *shapes, LLVMValueRef value, HdView view, unsigned depth)
{
    HdAtom atom = {.kind = HD_ATOM_VALUE, .value = value, .view = view};
    if (is_vector(value))
        atom.depth = depth;
    if (hd_range_bits(LLVMTypeOf(value)))
        atom.zeros = hd_range(shapes->ranges, value).zeros;
    HdShape shape = {0};
    return set_atom(shapes, &shape, atom) ? shape : general(shapes, value, view);
}

static void set_all_views(HdShapeNode *node, HdShape shape)
{
    for (HdView view = 0; view < HD_VIEWS; view++)
        node->views[view] = shape;
}

LLVMValueRef hd_shape_constant_lane(LLVMValueRef constant)
{
    LLVMValueRef element = NULL;
    for (unsigned lane = 0; lane < hd_ir_lanes(LLVMTypeOf(constant)); lane++) {
        element = LLVMGetAggregateElement(constant, lane);
        if (!element || !LLVMIsUndef(element))
            break;
    }
    return element;
}

/* An undefined lane may be anything, so it repeats the first that is defined. */
static HdShape constant_shape(HdShapes *shapes, LLVMValueRef constant, HdView view)
{
    unsigned lanes = hd_ir_lanes(LLVMTypeOf(constant));
    LLVMValueRef filler = lanes ? hd_shape_constant_lane(constant) : constant;
    if (!filler || lanes > HD_MAX_LANES)
        return general(shapes, constant, view);
    int64_t values[HD_MAX_LANES] = {0};
    bool are_numbers = hd_range_bits(LLVMTypeOf(constant)) > 0;
    bool are_equal = true;
    for (unsigned lane = 0; lane < HD_MAX(lanes, 1); lane++) {
        LLVMValueRef element = lanes ? LLVMGetAggregateElement(constant, lane) : constant;
        element = LLVMIsUndef(element) ? filler : element;
        are_equal &= element == filler;
        are_numbers &= LLVMIsAConstantInt(element) != NULL;
        if (are_numbers)
            values[lane] = view == HD_UNSIGNED ? (int64_t)LLVMConstIntGetZExtValue(element)
                                               : LLVMConstIntGetSExtValue(element);
    }
    if (!are_numbers)
        return are_equal ? opaque(shapes, constant, view, 0) : general(shapes, constant, view);
    HdShape shape = {0};
    hd_shape_set_constants(shapes, &shape, values, lanes);
    return shape;
}

static HdShapeNode *node_for(HdShapes *shapes, LLVMValueRef value)
{
    HdShapeNode *node = hd_map_get(&shapes->nodes, value);
    if (!node) {
        node = hd_new(shapes->arena, HdShapeNode);
        hd_map_put(shapes->arena, &shapes->nodes, value, node);
    }
    node->sweep = shapes->sweep;
    return node;
}

HdShape hd_shape_view(HdShapes *shapes, LLVMValueRef value, HdView view)
{
    HdShapeNode *node = hd_map_get(&shapes->nodes, value);
    if (node)
        return node->views[view];
    bool is_constant = LLVMIsConstant(value);
    if (!is_constant && is_vector(value))
        return general(shapes, value, view);
    node = node_for(shapes, value);
    set_all_views(node, is_constant ? constant_shape(shapes, value, HD_SIGNED)
                                    : opaque(shapes, value, HD_SIGNED, 0));
    if (is_narrow(value) && !is_never_negative(shapes, value))
        node->views[HD_UNSIGNED] = is_constant ? constant_shape(shapes, value, HD_UNSIGNED)
                                               : opaque(shapes, value, HD_UNSIGNED, 0);
    return node->views[view];
}

HdShape hd_shape(HdShapes *shapes, LLVMValueRef value)
{
    return hd_shape_view(shapes, value, HD_WRAPPED);
}

HdShape hd_shape_extended(HdShapes *shapes, LLVMValueRef value)
{
    return hd_shape_view(shapes, value, HD_SIGNED);
}

const HdRanges *hd_shapes_ranges(const HdShapes *shapes)
{
    return shapes->ranges;
}

/* Raises `depth` to what building the value takes. */
static bool is_uniform(HdShapes *shapes, LLVMValueRef value, unsigned *depth)
{
    if (!is_vector(value))
        return true;
    HdShape shape = hd_shape(shapes, value);
    unsigned own = hd_shape_depth(&shape);
    *depth = HD_MAX(*depth, own);
    return hd_shape_kind(&shape) == HD_SHAPE_UNIFORM;
}

/* Whether a phi or select of such values has their shape, but for its base. */
static bool can_merge(HdShapes *shapes, const HdShape *model, LLVMValueRef value, HdView view)
{
    /* A stride from another edge need not be defined on this one. */
    if (LLVMIsUndef(value))
        return !model->stride;
    HdShape shape = hd_shape_view(shapes, value, view);
    return !shape.index && !shape.assumptions && shape.offsets == model->offsets &&
           shape.stride == model->stride;
}

static bool is_visited(const HdShapes *shapes, LLVMValueRef value)
{
    const HdShapeNode *node = hd_map_get(&shapes->nodes, value);
    return !LLVMIsAInstruction(value) || (node && node->sweep == shapes->sweep);
}

static bool merge_operands(HdShapes *shapes, LLVMValueRef instruction, HdView view, HdShape *shape)
{
    unsigned first = LLVMIsASelectInst(instruction) ? 1 : 0;
    unsigned count = LLVMGetNumOperands(instruction);
    *shape = general(shapes, instruction, view);
    for (unsigned i = first; i < count; i++) {
        LLVMValueRef value = LLVMGetOperand(instruction, i);
        if (value != instruction && is_visited(shapes, value) && !LLVMIsUndef(value))
            *shape = hd_shape_view(shapes, value, view);
    }
    for (unsigned i = first; i < count; i++) {
        LLVMValueRef value = LLVMGetOperand(instruction, i);
        if (value != instruction &&
            (is_visited(shapes, value) ? !can_merge(shapes, shape, value, view)
                                       : shapes->sweep == MAX_SWEEPS))
            return false;
    }
    return !shape->index;
}

/* An affine phi or select; a uniform one is built as a twin instead. */
static bool merge(HdShapes *shapes, HdShapeNode *node, LLVMValueRef instruction, HdView view,
                  HdShape *shape)
{
    HdAtom atom = {.kind = HD_ATOM_MERGE, .value = instruction, .view = view};
    if (LLVMIsASelectInst(instruction)) {
        if (!is_uniform(shapes, LLVMGetOperand(instruction, 0), &atom.depth))
            return false;
        for (unsigned i = 1; i <= 2; i++) {
            HdShape side = hd_shape_view(shapes, LLVMGetOperand(instruction, i), view);
            unsigned depth = hd_shape_depth(&side);
            atom.depth = HD_MAX(atom.depth, depth);
        }
    }
    node->is_merged[view] =
        !node->is_refuted[view] && merge_operands(shapes, instruction, view, shape) &&
        hd_shape_kind(shape) == HD_SHAPE_AFFINE && set_atom(shapes, shape, atom);
    return node->is_merged[view];
}

static bool derive(HdShapes *shapes, HdShapeNode *node, LLVMValueRef instruction, HdView view,
                   HdShape *shape)
{
    if (LLVMIsAPHINode(instruction) || LLVMIsASelectInst(instruction))
        return is_vector(instruction) && merge(shapes, node, instruction, view, shape);
    return hd_shape_derive(shapes, instruction, view, shape);
}

static bool is_lanewise_call(LLVMValueRef call)
{
    static const char *const names[] = {
        "llvm.smin",   "llvm.smax",  "llvm.umin",      "llvm.umax",    "llvm.abs",
        "llvm.ctpop",  "llvm.fshl",  "llvm.fshr",      "llvm.fabs",    "llvm.floor",
        "llvm.ceil",   "llvm.trunc", "llvm.roundeven", "llvm.sqrt",    "llvm.minnum",
        "llvm.maxnum", "llvm.fma",   "llvm.copysign",  "llvm.fmuladd",
    };
    return hd_ir_calls_one_of(call, names, HD_COUNT(names));
}

static bool is_lanewise(LLVMValueRef instruction)
{
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMBitCast:
        return hd_ir_lanes(LLVMTypeOf(instruction)) ==
               hd_ir_lanes(LLVMTypeOf(LLVMGetOperand(instruction, 0)));
    case LLVMCall:
        return is_lanewise_call(instruction);
    case LLVMFNeg:
    case LLVMICmp:
    case LLVMFCmp:
    case LLVMSelect:
    case LLVMFreeze:
        return true;
    default:
        return LLVMIsABinaryOperator(instruction) || LLVMIsACastInst(instruction);
    }
}

static bool is_broadcast(LLVMValueRef shuffle)
{
    int from = LLVMGetMaskValue(shuffle, 0);
    for (unsigned lane = 1; lane < LLVMGetNumMaskElements(shuffle); lane++)
        if (LLVMGetMaskValue(shuffle, lane) != from)
            return false;
    return from >= 0 && from < (int)hd_ir_lanes(LLVMTypeOf(LLVMGetOperand(shuffle, 0)));
}

/* Whether the same operation on scalars gives every lane. */
static bool has_twin(HdShapes *shapes, const HdShapeNode *node, LLVMValueRef instruction,
                     unsigned *depth)
{
    if (LLVMIsAPHINode(instruction)) {
        HdShape shape;
        return !node->is_refuted[HD_WRAPPED] &&
               merge_operands(shapes, instruction, HD_WRAPPED, &shape) &&
               hd_shape_kind(&shape) == HD_SHAPE_UNIFORM;
    }
    if (LLVMIsAShuffleVectorInst(instruction))
        return is_broadcast(instruction);
    HdAccess access;
    if (hd_access_read(instruction, &access))
        return access.form == HD_ACCESS_SCATTERED && LLVMIsUndef(access.value) &&
               is_uniform(shapes, access.address, depth);
    for (int i = 0; i < LLVMGetNumOperands(instruction); i++)
        if (!is_uniform(shapes, LLVMGetOperand(instruction, i), depth))
            return false;
    return is_lanewise(instruction);
}

/* The operand that a vector instruction passes on, in the lanes that it defines; or NULL. */
static LLVMValueRef passed_on(HdShapes *shapes, LLVMValueRef instruction)
{
    unsigned depth = 0;
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMInsertElement:
        return LLVMIsUndef(LLVMGetOperand(instruction, 0)) ? LLVMGetOperand(instruction, 1) : NULL;
    case LLVMShuffleVector:
        return is_uniform(shapes, LLVMGetOperand(instruction, 0), &depth) &&
                       LLVMIsUndef(LLVMGetOperand(instruction, 1))
                   ? LLVMGetOperand(instruction, 0)
                   : NULL;
    case LLVMSelect:
        if (LLVMIsUndef(LLVMGetOperand(instruction, 1)))
            return LLVMGetOperand(instruction, 2);
        return LLVMIsUndef(LLVMGetOperand(instruction, 2)) ? LLVMGetOperand(instruction, 1) : NULL;
    case LLVMFreeze: {
        HdShape shape = hd_shape(shapes, LLVMGetOperand(instruction, 0));
        return hd_shape_kind(&shape) == HD_SHAPE_AFFINE ? LLVMGetOperand(instruction, 0) : NULL;
    }
    default:
        return NULL;
    }
}

/* For when no rule pushes the extension through the instruction. */
static HdShape extend_whole(HdShapes *shapes, const HdShapeNode *node, LLVMValueRef instruction,
                            HdView view)
{
    HdShape shape = node->views[HD_WRAPPED];
    if (hd_shape_kind(&shape) == HD_SHAPE_UNIFORM) {
        bool is_whole = node->has_twin && view == HD_SIGNED;
        return is_whole ? shape : opaque(shapes, instruction, view, hd_shape_depth(&shape));
    }
    unsigned bits = hd_range_bits(LLVMTypeOf(instruction));
    if (hd_shape_assume_exact(shapes, &shape, bits, view, instruction))
        return shape;
    return general(shapes, instruction, view);
}

static void find_extensions(HdShapes *shapes, HdShapeNode *node, LLVMValueRef instruction)
{
    HdShape *as_signed = &node->views[HD_SIGNED];
    HdShape *as_unsigned = &node->views[HD_UNSIGNED];
    bool has_signed = derive(shapes, node, instruction, HD_SIGNED, as_signed);
    bool has_unsigned = derive(shapes, node, instruction, HD_UNSIGNED, as_unsigned);
    if (!is_never_negative(shapes, instruction)) {
        if (!has_signed)
            *as_signed = extend_whole(shapes, node, instruction, HD_SIGNED);
        if (!has_unsigned)
            *as_unsigned = extend_whole(shapes, node, instruction, HD_UNSIGNED);
        return;
    }
    /* The two extensions are equal, so the better shape serves as both. */
    bool is_signed_plain = has_signed && !as_signed->index && !as_signed->assumptions;
    if (has_unsigned && !is_signed_plain)
        *as_signed = *as_unsigned;
    else if (!has_signed)
        *as_signed = extend_whole(shapes, node, instruction, HD_SIGNED);
    *as_unsigned = *as_signed;
}

static void visit(HdShapes *shapes, LLVMValueRef instruction)
{
    HdShapeNode *node = node_for(shapes, instruction);
    LLVMValueRef source = is_vector(instruction) ? passed_on(shapes, instruction) : NULL;
    if (source) {
        for (HdView view = 0; view < HD_VIEWS; view++)
            node->views[view] = hd_shape_view(shapes, source, view);
        return;
    }
    HdShape shape;
    unsigned depth = 0;
    bool is_derived = derive(shapes, node, instruction, HD_WRAPPED, &shape);
    node->has_twin =
        !is_derived && (!is_vector(instruction) || has_twin(shapes, node, instruction, &depth));
    if (!is_derived)
        shape = node->has_twin ? opaque(shapes, instruction, HD_SIGNED, depth)
                               : general(shapes, instruction, HD_WRAPPED);
    set_all_views(node, shape);
    if (is_narrow(instruction))
        find_extensions(shapes, node, instruction);
}

/* Other scalars are not taken apart, and get their shape when something asks. */
static bool needs_visit(LLVMValueRef instruction)
{
    unsigned lanes = hd_ir_lanes(LLVMTypeOf(instruction));
    return lanes ? lanes <= HD_MAX_LANES
                 : hd_range_bits(LLVMTypeOf(instruction)) || LLVMIsAGetElementPtrInst(instruction);
}

/* Returns whether something that was taken for granted about the phi is wrong. */
static bool refute(HdShapes *shapes, LLVMValueRef phi)
{
    HdShapeNode *node = hd_map_get(&shapes->nodes, phi);
    if (!node || !is_vector(phi))
        return false;
    bool is_wrong = false;
    for (HdView view = 0; view < HD_VIEWS; view++) {
        if (!node->is_merged[view] && !(view == HD_WRAPPED && node->has_twin))
            continue;
        for (unsigned i = 0; i < LLVMCountIncoming(phi); i++)
            if (!can_merge(shapes, &node->views[view], LLVMGetIncomingValue(phi, i), view))
                is_wrong = node->is_refuted[view] = true;
    }
    return is_wrong;
}

/* `wanted` is the set of instructions to look at, or NULL for all. */
static HdShapes *analyse(HdArena *arena, const HdCfg *cfg, bool may_assume, const HdMap *wanted)
{
    LLVMValueRef function = LLVMGetBasicBlockParent(cfg->blocks.items[0]->ref);
    HdShapes *shapes = hd_new(arena, HdShapes);
    *shapes = (HdShapes){
        .arena = arena,
        .ranges = hd_ranges_analyse_some(arena, cfg, wanted),
        .layout = LLVMGetModuleDataLayout(LLVMGetGlobalParent(function)),
        .may_assume = may_assume,
    };
    /* This gives their atoms the first serials. */
    for (LLVMValueRef parameter = LLVMGetFirstParam(function); parameter;
         parameter = LLVMGetNextParam(parameter))
        (void)hd_shape(shapes, parameter);

    for (bool is_stale = true; is_stale && shapes->sweep < MAX_SWEEPS;) {
        shapes->sweep++;
        HD_EACH (i, cfg->blocks)
            HD_EACH_INSTRUCTION (instruction, cfg->blocks.items[i]->ref)
                if ((!wanted || hd_map_get(wanted, instruction)) && needs_visit(instruction))
                    visit(shapes, instruction);
        is_stale = false;
        HD_EACH (i, cfg->blocks)
            HD_EACH_PHI (phi, cfg->blocks.items[i]->ref)
                is_stale |= refute(shapes, phi);
    }
    return shapes;
}

HdShapes *hd_shapes_analyse(HdArena *arena, const HdCfg *cfg, bool may_assume)
{
    return analyse(arena, cfg, may_assume, NULL);
}

typedef struct Slice {
    HdMap set;
    HD_LIST(LLVMValueRef) list;
} Slice;

static void include(HdArena *arena, Slice *slice, LLVMValueRef value)
{
    if (!LLVMIsAInstruction(value) || hd_map_get(&slice->set, value))
        return;
    hd_map_put(arena, &slice->set, value, value);
    hd_push(arena, &slice->list, value);
}

/* A branch bounds the counters of loops, and a gather of one address is built from its node. */
static void include_roots(HdArena *arena, Slice *slice, LLVMValueRef instruction)
{
    HdAccess access;
    if (LLVMIsALoadInst(instruction) || LLVMIsAStoreInst(instruction)) {
        include(arena, slice, LLVMGetOperand(instruction, LLVMIsAStoreInst(instruction) ? 1 : 0));
    } else if (LLVMIsABranchInst(instruction)) {
        include(arena, slice, LLVMGetOperand(instruction, 0));
    } else if (hd_access_read_any(instruction, &access)) {
        bool is_gather = !access.is_store && access.form == HD_ACCESS_SCATTERED;
        include(arena, slice, is_gather ? instruction : access.address);
    }
}

HdShapes *hd_shapes_of_addresses(HdArena *arena, const HdCfg *cfg, bool may_assume)
{
    Slice slice = {0};
    HD_EACH (i, cfg->blocks)
        HD_EACH_INSTRUCTION (instruction, cfg->blocks.items[i]->ref)
            include_roots(arena, &slice, instruction);
    HD_EACH (i, slice.list) {
        LLVMValueRef user = slice.list.items[i];
        for (int k = LLVMIsAFCmpInst(user) ? 0 : LLVMGetNumOperands(user); k--;)
            include(arena, &slice, LLVMGetOperand(user, k));
    }
    return analyse(arena, cfg, may_assume, &slice.set);
}
