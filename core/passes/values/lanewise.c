#include "passes/values/lanewise.h"

#include "ir/edit.h"
#include "ir/gang.h"
#include "ir/globals.h"
#include "ir/metadata.h"
#include "ir/shape_parts.h"

enum { SPARE_ALIGNMENT = 16 };

static LLVMValueRef offset_constant(const HdLanewise *lanewise, int64_t value)
{
    return hd_ir_int(LLVMInt64TypeInContext(lanewise->run->context), value);
}

/* Accesses share it, because each is done with it before the next starts. */
static LLVMValueRef spare_of_type(HdLanewise *lanewise, LLVMTypeRef type)
{
    LLVMValueRef spare = hd_map_get(&lanewise->spares, type);
    if (!spare) {
        spare = hd_access_new_local(lanewise->run->builder, type, SPARE_ALIGNMENT);
        hd_map_put(lanewise->run->arena, &lanewise->spares, type, spare);
    }
    return spare;
}

static LLVMValueRef spare_for(HdLanewise *lanewise, const HdAccess *access)
{
    return spare_of_type(lanewise, LLVMTypeOf(access->value));
}

/* An index such as `i + shift` stays whole for a gather instruction. Lane by lane, `i` belongs in
 * the base, and what is left may not change in the loop. */
static HdShape without_affine_part(HdShapes *shapes, HdShape shape, unsigned lanes)
{
    LLVMValueRef sum = shape.root && shape.index ? LLVMIsABinaryOperator(shape.index) : NULL;
    if (!sum || shape.index_is_unsigned || LLVMGetInstructionOpcode(sum) != LLVMAdd ||
        !LLVMGetNSW(sum))
        return shape;
    for (int side = 0; side < 2; side++) {
        HdShape part = hd_shape_extended(shapes, LLVMGetOperand(sum, side)), split = shape;
        if (part.index || part.stride || part.assumptions)
            continue;
        hd_shape_scale(shapes, &part, shape.scale, lanes);
        split.index = LLVMGetOperand(sum, !side);
        if (hd_shape_add(shapes, &split, &part, lanes))
            return split;
    }
    return shape;
}

HdLaneAddresses hd_lanewise_addresses(LLVMBuilderRef builder, HdShapes *shapes,
                                      const HdAccess *access)
{
    if (access->form != HD_ACCESS_SCATTERED)
        return (HdLaneAddresses){.base = access->address};
    HdShape start = without_affine_part(shapes, hd_shape(shapes, access->address), access->lanes);
    /* With pointers for an index, a shape may have no other part than a constant. */
    if (!start.root && (start.base || start.stride || start.offsets))
        start = (HdShape){.index = access->address, .scale = 1};
    HdLaneAddresses addresses = {.shape = start};
    /* The constant comes last, so that the fields of a record share the rest. */
    start.constant = 0;
    if (start.root)
        addresses.base = hd_shape_build_base(shapes, builder, &start, access->call);
    if (start.stride)
        addresses.stride = hd_shape_build_stride(shapes, builder, &start, access->call);
    return addresses;
}

/* No more than an element's, whatever the whole access promises. */
static LLVMValueRef aligned(const HdAccess *access, LLVMValueRef load_or_store)
{
    LLVMSetAlignment(load_or_store, HD_MIN(access->alignment, access->size));
    return load_or_store;
}

/* pointer + count * size */
static LLVMValueRef advance(const HdLanewise *lanewise, LLVMValueRef pointer, LLVMValueRef count,
                            int64_t size)
{
    LLVMBuilderRef builder = lanewise->run->builder;
    if (size != 1)
        count = LLVMBuildMul(builder, count, offset_constant(lanewise, size), "");
    return hd_access_offset(builder, pointer, count);
}

/* A lane's address, but for an index of integers. `lane` is an i64, constant or not. In a packed
 * access it counts only the active lanes. */
static LLVMValueRef lane_start(const HdLanewise *lanewise, const HdAccess *access,
                               const HdLaneAddresses *addresses, LLVMValueRef lane)
{
    LLVMBuilderRef builder = lanewise->run->builder;
    const HdShape *shape = &addresses->shape;
    LLVMValueRef pointer = addresses->base;
    if (access->form != HD_ACCESS_SCATTERED)
        return advance(lanewise, pointer, lane, access->size);

    if (!pointer)
        pointer = LLVMBuildExtractElement(builder, shape->index, lane, "");
    if (addresses->stride && !LLVMIsNull(lane))
        pointer =
            hd_access_offset(builder, pointer, LLVMBuildMul(builder, addresses->stride, lane, ""));
    int64_t step;
    if (!hd_shape_step(shape, access->lanes, &step)) {
        LLVMTypeRef type = LLVMVectorType(LLVMTypeOf(lane), access->lanes);
        LLVMValueRef offsets = hd_shape_offsets_over(shape, 1, type);
        pointer =
            hd_access_offset(builder, pointer, LLVMBuildExtractElement(builder, offsets, lane, ""));
    } else if (step) {
        pointer = advance(lanewise, pointer, lane, step);
    }
    return hd_access_offset(builder, pointer, offset_constant(lanewise, shape->constant));
}

/* NULL if there is none. */
static LLVMValueRef integer_index(const HdLaneAddresses *addresses)
{
    return addresses->base ? addresses->shape.index : NULL;
}

static LLVMValueRef add_index(const HdLanewise *lanewise, const HdShape *shape, LLVMValueRef start,
                              LLVMValueRef indices, LLVMValueRef lane)
{
    if (!indices)
        return start;
    LLVMBuilderRef builder = lanewise->run->builder;
    LLVMValueRef index = LLVMBuildExtractElement(builder, indices, lane, "");
    index = LLVMBuildIntCast2(builder, index, LLVMTypeOf(lane), !shape->index_is_unsigned, "");
    return advance(lanewise, start, index, shape->scale);
}

/* What idle lanes load. Whatever lay on the stack might be denormal, and so slow to compute with.
 */
static LLVMValueRef zeros(HdPassRun *run, LLVMTypeRef type)
{
    const char *name =
        hd_format(run->arena, "heddle.zeros.%u", (unsigned)LLVMGetArrayLength2(type));
    LLVMValueRef global = LLVMGetNamedGlobal(run->input->module, name);
    if (!global) {
        global = hd_ir_private_constant(run->input->module, name, LLVMConstNull(type));
        LLVMSetAlignment(global, SPARE_ALIGNMENT);
    }
    return global;
}

void hd_lanewise_pointers(HdLanewise *lanewise, HdShapes *shapes, const HdAccess *access,
                          int64_t offset, int64_t size, LLVMValueRef *pointers)
{
    HdPassRun *run = lanewise->run;
    LLVMBuilderRef builder = run->builder;
    hd_pass_position(run, access->call);
    if (hd_ir_is_all_ones(access->mask)) {
        HdLaneAddresses addresses = hd_lanewise_addresses(builder, shapes, access);
        addresses.shape.constant += offset;
        for (unsigned i = 0; i < access->lanes; i++) {
            LLVMValueRef lane = offset_constant(lanewise, i);
            pointers[i] = add_index(lanewise, &addresses.shape,
                                    lane_start(lanewise, access, &addresses, lane),
                                    integer_index(&addresses), lane);
        }
        return;
    }
    LLVMTypeRef type = LLVMArrayType2(LLVMInt8TypeInContext(run->context), (uint64_t)size);
    LLVMValueRef spare = access->is_store ? spare_of_type(lanewise, type) : zeros(run, type);
    LLVMValueRef all =
        hd_access_offset(builder, access->address, offset_constant(lanewise, offset));
    all =
        LLVMBuildSelect(builder, access->mask, all, hd_ir_splat(builder, spare, access->lanes), "");
    for (unsigned i = 0; i < access->lanes; i++)
        pointers[i] = LLVMBuildExtractElement(builder, all, offset_constant(lanewise, i), "");
}

static LLVMValueRef is_lane_on(LLVMBuilderRef builder, LLVMValueRef bits, unsigned lane)
{
    LLVMTypeRef type = LLVMTypeOf(bits);
    LLVMValueRef bit = LLVMBuildShl(builder, hd_ir_int(type, 1), hd_ir_int(type, lane), "");
    return LLVMBuildIsNotNull(builder, LLVMBuildAnd(builder, bits, bit, ""), "");
}

LLVMValueRef hd_lanewise_unroll(HdLanewise *lanewise, const HdAccess *access,
                                const HdLaneAddresses *addresses)
{
    LLVMBuilderRef builder = lanewise->run->builder;
    bool is_masked = !hd_ir_is_all_ones(access->mask);
    /* An idle lane's index becomes 0, which is enough for a load from a table. */
    bool diverts = is_masked && (access->is_store ||
                                 !hd_shape_starts_inside(&addresses->shape, lanewise->run->layout,
                                                         access->lanes, access->size));
    bool is_packed = access->form == HD_ACCESS_PACKED;
    LLVMValueRef indices = integer_index(addresses);
    if (indices && is_masked)
        indices =
            LLVMBuildSelect(builder, access->mask, indices, LLVMConstNull(LLVMTypeOf(indices)), "");
    LLVMValueRef bits = hd_gang_bits(builder, access->mask);
    LLVMValueRef rank = offset_constant(lanewise, 0);
    LLVMValueRef result = LLVMGetPoison(LLVMTypeOf(access->value));
    for (unsigned i = 0; i < access->lanes; i++) {
        LLVMValueRef lane = offset_constant(lanewise, i);
        LLVMValueRef pointer = lane_start(lanewise, access, addresses, is_packed ? rank : lane);
        if (diverts) {
            LLVMValueRef is_on = is_lane_on(builder, bits, i);
            pointer = LLVMBuildSelect(builder, is_on, pointer, spare_for(lanewise, access), "");
            hd_ir_mark_unpredictable(pointer);
            if (is_packed)
                rank = LLVMBuildAdd(builder, rank,
                                    LLVMBuildZExt(builder, is_on, LLVMTypeOf(rank), ""), "");
        }
        pointer = add_index(lanewise, &addresses->shape, pointer, indices, lane);
        if (access->is_store) {
            LLVMValueRef element = LLVMBuildExtractElement(builder, access->value, lane, "");
            result = aligned(access, LLVMBuildStore(builder, element, pointer));
        } else {
            LLVMValueRef element =
                aligned(access, LLVMBuildLoad2(builder, access->element, pointer, ""));
            result = LLVMBuildInsertElement(builder, result, element, lane, "");
        }
    }
    return access->is_store ? result : hd_access_fill_idle(builder, access, result);
}

/* The mask as an integer that x86 counts and clears bits of in one instruction. */
static LLVMValueRef mask_bits(const HdLanewise *lanewise, const HdAccess *access)
{
    HdPassRun *run = lanewise->run;
    LLVMTypeRef type = LLVMIntTypeInContext(run->context, HD_MAX(access->lanes, 32));
    return LLVMBuildZExt(run->builder, hd_gang_bits(run->builder, access->mask), type, "");
}

/* If `enters`, copies each lane of `bits`, which is then not 0, between memory and the spare.
 * Returns the loop's one block, and leaves the builder at the access, which now starts a block. */
static LLVMBasicBlockRef copy_lanes(HdLanewise *lanewise, const HdAccess *access,
                                    const HdLaneAddresses *addresses, LLVMValueRef bits,
                                    LLVMValueRef enters)
{
    HdPassRun *run = lanewise->run;
    LLVMBuilderRef builder = run->builder;
    LLVMTypeRef offset_type = LLVMInt64TypeInContext(run->context);
    HdBitLoop loop = hd_ir_begin_bit_loop(builder, access->call, bits, enters);
    LLVMValueRef rank = NULL;
    if (access->form == HD_ACCESS_PACKED) {
        rank = LLVMBuildPhi(builder, offset_type, "");
        hd_ir_add_incoming(rank, offset_constant(lanewise, 0), loop.before);
        hd_ir_add_incoming(rank, LLVMBuildAdd(builder, rank, offset_constant(lanewise, 1), ""),
                           loop.body);
    }
    LLVMValueRef lane =
        LLVMBuildIntCast2(builder, hd_ir_lowest_bit(builder, loop.left), offset_type, false, "");
    LLVMValueRef start = lane_start(lanewise, access, addresses, rank ? rank : lane);
    LLVMValueRef memory =
        add_index(lanewise, &addresses->shape, start, integer_index(addresses), lane);
    LLVMValueRef slot = advance(lanewise, spare_for(lanewise, access), lane, access->size);
    LLVMValueRef element = aligned(
        access, LLVMBuildLoad2(builder, access->element, access->is_store ? slot : memory, ""));
    aligned(access, LLVMBuildStore(builder, element, access->is_store ? memory : slot));
    hd_ir_end_bit_loop(builder, &loop);
    return loop.body;
}

static LLVMValueRef load_vector(const HdLanewise *lanewise, const HdAccess *access,
                                LLVMValueRef pointer)
{
    return aligned(access,
                   LLVMBuildLoad2(lanewise->run->builder, LLVMTypeOf(access->value), pointer, ""));
}

LLVMValueRef hd_lanewise_loop(HdLanewise *lanewise, const HdAccess *access,
                              const HdLaneAddresses *addresses)
{
    LLVMBuilderRef builder = lanewise->run->builder;
    LLVMValueRef spare = spare_for(lanewise, access);
    LLVMValueRef bits = mask_bits(lanewise, access);
    LLVMValueRef enters = LLVMBuildIsNotNull(builder, bits, "");
    if (!access->is_store) {
        copy_lanes(lanewise, access, addresses, bits, enters);
        return hd_access_fill_idle(builder, access, load_vector(lanewise, access, spare));
    }
    LLVMValueRef destination = spare;
    if (access->form != HD_ACCESS_SCATTERED) {
        LLVMValueRef is_full = hd_gang_all(builder, access->mask);
        destination = LLVMBuildSelect(builder, is_full, addresses->base, spare, "");
        enters = LLVMBuildAnd(builder, enters, LLVMBuildNot(builder, is_full, ""), "");
    }
    LLVMValueRef store = aligned(access, LLVMBuildStore(builder, access->value, destination));
    copy_lanes(lanewise, access, addresses, bits, enters);
    return store;
}

LLVMValueRef hd_lanewise_load_whole(HdLanewise *lanewise, const HdAccess *access)
{
    HdPassRun *run = lanewise->run;
    LLVMBuilderRef builder = run->builder;
    LLVMValueRef spare = spare_for(lanewise, access);
    LLVMValueRef bits = mask_bits(lanewise, access);
    LLVMValueRef any = LLVMBuildIsNotNull(builder, bits, "");
    LLVMValueRef direct = LLVMBuildSelect(builder, any, access->address, spare, "");

    LLVMValueRef crosses = hd_access_crosses_page(builder, direct, access->lanes * access->size);
    LLVMBasicBlockRef loop =
        copy_lanes(lanewise, access, &(HdLaneAddresses){.base = access->address}, bits,
                   LLVMBuildAnd(builder, crosses, any, ""));

    LLVMBasicBlockRef head = LLVMGetPreviousBasicBlock(loop);
    hd_ir_set_likely(LLVMGetBasicBlockTerminator(head), false);
    LLVMValueRef source = LLVMBuildPhi(builder, LLVMTypeOf(spare), "");
    hd_ir_add_incoming(source, direct, head);
    hd_ir_add_incoming(source, spare, loop);
    /* It may pass the end of its object, from which LLVM must conclude nothing. */
    LLVMValueRef load = load_vector(lanewise, access, source);
    LLVMSetVolatile(load, true);
    return hd_access_fill_idle(builder, access, load);
}
