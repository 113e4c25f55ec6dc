/* Builds the scalar parts of lane shapes. Each atom is built once, where its value is defined. A
 * phi gets its operands afterwards, so recursion follows no cycle and is as deep as the atoms. */
#include "ir/shape_parts.h"

#include "ir/access.h"
#include "ir/edit.h"
#include "ir/elementwise.h"

enum { MAX_TWIN_OPERANDS = 3 };

enum { SHORT_COUNT = 1024 };

typedef struct Build {
    HdShapes *shapes;
    LLVMBuilderRef builder;
} Build;

static LLVMValueRef build_atom(Build build, HdAtom *atom);

static LLVMTypeRef address_type(Build build)
{
    return LLVMInt64TypeInContext(LLVMGetBuilderContext(build.builder));
}

static LLVMValueRef build_term(Build build, HdTerm term, LLVMValueRef atom, LLVMTypeRef type)
{
    atom = LLVMBuildIntCast2(build.builder, atom, type, term.atom->view != HD_UNSIGNED, "");
    if (term.factor == 1)
        return atom;
    return LLVMBuildMul(build.builder, atom, hd_ir_int(type, term.factor), "");
}

static LLVMValueRef add_to(Build build, LLVMValueRef total, LLVMValueRef part)
{
    if (!total)
        return part;
    if (LLVMGetTypeKind(LLVMTypeOf(total)) == LLVMPointerTypeKind)
        return hd_access_offset(build.builder, total, part);
    return LLVMBuildAdd(build.builder, total, part, "");
}

/* root + base + constant. Integers are worked out in `type`. */
static LLVMValueRef build_base(Build build, const HdShape *shape, LLVMTypeRef type,
                               LLVMValueRef before)
{
    size_t count = shape->base ? shape->base->count : 0;
    LLVMValueRef total = shape->root ? build_atom(build, shape->root) : NULL;
    LLVMValueRef atoms[HD_MAX_TERMS];
    for (size_t i = 0; i < count; i++)
        atoms[i] = build_atom(build, shape->base->terms[i].atom);
    hd_ir_position_before(build.builder, before);
    for (size_t i = 0; i < count; i++)
        total = add_to(build, total, build_term(build, shape->base->terms[i], atoms[i], type));
    if (total && !shape->constant)
        return total;
    return add_to(build, total, hd_ir_int(type, shape->constant));
}

static LLVMValueRef build_sum(Build build, const HdSum *sum, LLVMValueRef before)
{
    return build_base(build, &(HdShape){.base = sum}, address_type(build), before);
}

static LLVMValueRef build_view(Build build, LLVMValueRef value, HdView view, LLVMValueRef before)
{
    HdShape shape = hd_shape_view(build.shapes, value, view);
    return build_base(build, &shape, address_type(build), before);
}

static LLVMValueRef build_scalar(Build build, LLVMValueRef value, LLVMValueRef before)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    hd_ir_position_before(build.builder, before);
    if (!hd_ir_lanes(type))
        return value;
    HdShape shape = hd_shape(build.shapes, value);
    return build_base(build, &shape, shape.root ? address_type(build) : LLVMGetElementType(type),
                      before);
}

static LLVMValueRef start_phi(Build build, LLVMValueRef phi, LLVMTypeRef type, const HdAtom *atom)
{
    hd_ir_position_before(build.builder, phi);
    LLVMValueRef copy = LLVMBuildPhi(build.builder, type, "");
    hd_push(build.shapes->arena, &build.shapes->unfinished, (HdUnfinishedPhi){phi, copy, atom});
    return copy;
}

static void finish_phi(Build build, HdUnfinishedPhi phi)
{
    HdMap by_block = {0}; /* repeated edges have to bring the same value */
    for (unsigned i = 0; i < LLVMCountIncoming(phi.original); i++) {
        LLVMBasicBlockRef from = LLVMGetIncomingBlock(phi.original, i);
        LLVMValueRef value = hd_map_get(&by_block, from);
        if (!value) {
            LLVMValueRef incoming = LLVMGetIncomingValue(phi.original, i);
            LLVMValueRef end = LLVMGetBasicBlockTerminator(from);
            value = phi.atom ? build_view(build, incoming, phi.atom->view, end)
                             : build_scalar(build, incoming, end);
            hd_map_put(build.shapes->arena, &by_block, from, value);
        }
        hd_ir_add_incoming(phi.copy, value, from);
    }
}

static LLVMValueRef build_load(Build build, LLVMValueRef gather)
{
    HdAccess access;
    (void)hd_access_read(gather, &access);
    HdShape shape = hd_shape(build.shapes, access.address);
    LLVMValueRef pointer = build_base(build, &shape, address_type(build), gather);
    if (!hd_shape_starts_inside(&shape, build.shapes->layout, 1, access.size))
        pointer = hd_access_unless_idle(build.builder, &access, pointer);
    LLVMValueRef load = LLVMBuildLoad2(build.builder, access.element, pointer, "");
    LLVMSetAlignment(load, access.alignment);
    return load;
}

static LLVMValueRef build_operation(LLVMBuilderRef builder, LLVMValueRef model,
                                    LLVMValueRef *operands, unsigned count)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(model);
    LLVMTypeRef type = LLVMGetElementType(LLVMTypeOf(model));
    if (opcode != LLVMCall) {
        HdElementwise bare = {.model = model, .opcode = opcode, .operand_count = count};
        return hd_elementwise_build(builder, &bare, operands, 1);
    }
    unsigned id = LLVMGetIntrinsicID(LLVMGetCalledValue(model));
    LLVMValueRef callee = LLVMGetIntrinsicDeclaration(hd_ir_builder_module(builder), id, &type, 1);
    return LLVMBuildCall2(builder, LLVMGlobalGetValueType(callee), callee, operands, count, "");
}

/* The same operation on scalars. */
static LLVMValueRef build_twin(Build build, LLVMValueRef model)
{
    if (LLVMIsAPHINode(model))
        return start_phi(build, model, LLVMGetElementType(LLVMTypeOf(model)), NULL);
    if (LLVMIsAShuffleVectorInst(model)) {
        hd_ir_position_before(build.builder, model);
        LLVMValueRef lane = hd_ir_int(address_type(build), LLVMGetMaskValue(model, 0));
        return LLVMBuildExtractElement(build.builder, LLVMGetOperand(model, 0), lane, "");
    }
    HdAccess access;
    if (hd_access_read(model, &access))
        return build_load(build, model);

    unsigned count = LLVMGetNumOperands(model) - (LLVMIsACallInst(model) ? 1 : 0);
    LLVMValueRef operands[MAX_TWIN_OPERANDS] = {0};
    for (unsigned i = 0; i < count; i++)
        operands[i] = build_scalar(build, LLVMGetOperand(model, i), model);
    LLVMValueRef twin = build_operation(build.builder, model, operands, count);
    if (LLVMCanValueUseFastMathFlags(model) && LLVMIsAInstruction(twin) &&
        LLVMCanValueUseFastMathFlags(twin))
        LLVMSetFastMathFlags(twin, LLVMGetFastMathFlags(model));
    return twin;
}

/* The first place that has all that the value is made from. */
static LLVMValueRef place_of(LLVMValueRef value)
{
    return LLVMIsAPHINode(value) ? hd_ir_first_non_phi(LLVMGetInstructionParent(value)) : value;
}

static LLVMValueRef build_value(Build build, LLVMValueRef value)
{
    if (!hd_ir_lanes(LLVMTypeOf(value)))
        return value;
    if (LLVMIsConstant(value))
        return hd_shape_constant_lane(value);
    HdShapeNode *node = hd_map_get(&build.shapes->nodes, value);
    if (!node->scalar)
        node->scalar =
            node->has_twin ? build_twin(build, value) : build_scalar(build, value, place_of(value));
    return node->scalar;
}

static LLVMValueRef build_merge(Build build, const HdAtom *atom)
{
    LLVMValueRef model = atom->value;
    if (LLVMIsAPHINode(model)) {
        LLVMTypeRef type = LLVMGetElementType(LLVMTypeOf(model));
        return start_phi(build, model, hd_range_bits(type) ? address_type(build) : type, atom);
    }
    LLVMValueRef condition = build_scalar(build, LLVMGetOperand(model, 0), model);
    LLVMValueRef chosen = build_view(build, LLVMGetOperand(model, 1), atom->view, model);
    LLVMValueRef other = build_view(build, LLVMGetOperand(model, 2), atom->view, model);
    return LLVMBuildSelect(build.builder, condition, chosen, other, "");
}

static LLVMValueRef build_new_atom(Build build, const HdAtom *atom)
{
    switch (atom->kind) {
    case HD_ATOM_VALUE:
        return build_value(build, atom->value);
    case HD_ATOM_MERGE:
        return build_merge(build, atom);
    case HD_ATOM_PRODUCT: {
        LLVMValueRef left = build_sum(build, atom->left, atom->value);
        LLVMValueRef right = build_sum(build, atom->right, atom->value);
        return LLVMBuildMul(build.builder, left, right, "");
    }
    case HD_ATOM_SHIFT: {
        LLVMValueRef left = build_sum(build, atom->left, atom->value);
        return LLVMBuildAShr(build.builder, left, hd_ir_int(LLVMTypeOf(left), atom->number), "");
    }
    default:
        return build_base(build, &(HdShape){.base = atom->left, .constant = atom->number},
                          LLVMIntTypeInContext(LLVMGetValueContext(atom->value), atom->bits),
                          place_of(atom->value));
    }
}

/* An integer comes in its own width. */
static LLVMValueRef build_atom(Build build, HdAtom *atom)
{
    if (!atom->built)
        atom->built = build_new_atom(build, atom);
    return atom->built;
}

static LLVMValueRef finish(Build build, LLVMValueRef result, LLVMValueRef before)
{
    HD_EACH (i, build.shapes->unfinished)
        finish_phi(build, build.shapes->unfinished.items[i]);
    build.shapes->unfinished.count = 0;
    hd_ir_position_before(build.builder, before);
    return result;
}

LLVMValueRef hd_shape_build_base(HdShapes *shapes, LLVMBuilderRef builder, const HdShape *shape,
                                 LLVMValueRef before)
{
    Build build = {shapes, builder};
    return finish(build, build_base(build, shape, address_type(build), before), before);
}

LLVMValueRef hd_shape_build_stride(HdShapes *shapes, LLVMBuilderRef builder, const HdShape *shape,
                                   LLVMValueRef before)
{
    Build build = {shapes, builder};
    return finish(build, build_sum(build, shape->stride, before), before);
}

/* Tightens a bound so that it holds for all the values of any short counter in it. A loop over a
 * tile then has one test, which can move out of it. */
static HdBound without_short_counters(HdShapes *shapes, HdBound bound, HdSum *rest)
{
    *rest = (HdSum){0};
    for (size_t i = 0; i < bound.sum->count; i++) {
        HdTerm term = bound.sum->terms[i];
        LLVMValueRef value = term.atom->value;
        uint64_t reach = UINT64_MAX;
        if (term.atom->kind == HD_ATOM_VALUE && LLVMIsAPHINode(value) &&
            hd_range_bits(LLVMTypeOf(value)) && term.factor > 0 && term.factor <= SHORT_COUNT) {
            HdRange range = hd_range(shapes->ranges, value);
            if (range.least == 0 && range.most <= SHORT_COUNT)
                reach = (uint64_t)(range.most * term.factor);
        }
        if (reach <= bound.span / SHORT_COUNT)
            bound.span -= reach;
        else
            rest->terms[rest->count++] = term;
    }
    return bound;
}

LLVMValueRef hd_shape_build_test(HdShapes *shapes, LLVMBuilderRef builder, const HdShape *shape,
                                 LLVMValueRef before)
{
    Build build = {shapes, builder};
    LLVMTypeRef type = address_type(build);
    LLVMValueRef all = NULL;
    for (size_t i = 0; i < shape->assumptions->count; i++) {
        HdSum rest;
        HdBound bound = without_short_counters(shapes, shape->assumptions->bounds[i], &rest);
        LLVMValueRef sum = build_sum(build, &rest, before);
        LLVMValueRef above = LLVMBuildSub(builder, sum, hd_ir_int(type, bound.least), "");
        LLVMValueRef holds =
            LLVMBuildICmp(builder, LLVMIntULE, above, hd_ir_int(type, (int64_t)bound.span), "");
        all = all ? LLVMBuildAnd(builder, all, holds, "") : holds;
    }
    return finish(build, LLVMBuildFreeze(builder, all, ""), before);
}

LLVMValueRef hd_shape_build_scalar(HdShapes *shapes, LLVMBuilderRef builder, LLVMValueRef value,
                                   LLVMValueRef before)
{
    Build build = {shapes, builder};
    return finish(build, build_scalar(build, value, before), before);
}

LLVMValueRef hd_shape_build_load(HdShapes *shapes, LLVMBuilderRef builder, LLVMValueRef gather)
{
    Build build = {shapes, builder};
    HdShapeNode *node = hd_map_get(&shapes->nodes, gather);
    if (!node->scalar)
        node->scalar = build_load(build, gather);
    return finish(build, node->scalar, gather);
}

LLVMValueRef hd_shape_build_rank(LLVMBuilderRef builder, const HdShape *shape, int64_t least)
{
    LLVMTypeRef type = hd_ir_type_like(LLVMInt32TypeInContext(LLVMGetBuilderContext(builder)),
                                       LLVMTypeOf(shape->index));
    LLVMValueRef index =
        LLVMBuildIntCast2(builder, shape->index, type, !shape->index_is_unsigned, "");
    return least ? LLVMBuildSub(builder, index, hd_ir_int(type, least), "") : index;
}

LLVMValueRef hd_shape_build_indexed(LLVMBuilderRef builder, const HdShape *shape,
                                    LLVMValueRef start)
{
    LLVMContextRef context = LLVMGetBuilderContext(builder);
    LLVMTypeRef wide = hd_ir_type_like(LLVMInt64TypeInContext(context), LLVMTypeOf(shape->index));
    LLVMValueRef index =
        LLVMBuildIntCast2(builder, shape->index, wide, !shape->index_is_unsigned, "");
    LLVMTypeRef unit = LLVMArrayType2(LLVMInt8TypeInContext(context), (uint64_t)shape->scale);
    return LLVMBuildGEP2(builder, unit, start, &index, 1, "");
}
