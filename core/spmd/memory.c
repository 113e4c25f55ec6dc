#include "spmd/memory.h"

#include "spmd/soa.h"

#include "ir/access.h"
#include "spmd/observe.h"

enum {
    /* An array with more scalars than this is walked by a loop. */
    MOST_UNROLLED_SCALARS = 64,
    PER_LANE_COST = 6,
    ALLOCA_ALIGNMENT = 16,
};

static bool is_per_lane(HdPlace place)
{
    return hd_ir_lanes(LLVMTypeOf(place.address)) ||
           (place.slice.block && hd_ir_lanes(LLVMTypeOf(place.slice.index)));
}

HdPlace hd_spmd_local(HdSpmd *spmd, const HdType *type, bool is_addressed)
{
    HdPlace place = {.type = type, .reach = HD_REACH_REGISTER, .depth = spmd->depth};
    if (!is_addressed && !hd_type_is_aggregate(type)) {
        place.address = hd_spmd_slot(spmd, hd_spmd_value_type(spmd->module, type));
        return place;
    }
    place.reach = HD_REACH_PRIVATE;
    place.address = hd_spmd_slot(spmd, hd_spmd_memory_type(spmd->module, type));
    LLVMSetAlignment(place.address, hd_spmd_alignment(spmd->module, type));
    return place;
}

HdPlace hd_spmd_temporary(HdSpmd *spmd, const HdType *type)
{
    HdPlace place = hd_spmd_local(spmd, type, false);
    place.is_temporary = true;
    return place;
}

LLVMValueRef hd_spmd_alloca(HdSpmd *spmd, LLVMValueRef size, bool runs_once)
{
    hd_spmd_need_lanes(spmd);
    /* A GPU has only slots. */
    LLVMValueRef room =
        runs_once && LLVMIsAConstantInt(size)
            ? hd_spmd_slot(spmd, LLVMArrayType2(spmd->module->byte, LLVMConstIntGetZExtValue(size)))
            : LLVMBuildArrayAlloca(spmd->builder, spmd->module->byte, size, "");
    LLVMSetAlignment(room, ALLOCA_ALIGNMENT);
    return room;
}

HdPlace hd_spmd_pointee(HdSpmd *spmd, LLVMValueRef pointer, const HdType *type)
{
    HdPlace place = {.type = type, .address = pointer, .reach = HD_REACH_POINTED};
    if (!is_per_lane(place))
        hd_spmd_need_lanes(spmd); /* with no lane to want it, the pointer may be wild */
    return place;
}

static const HdType *laid_out_as(HdPlace place)
{
    return place.slice.block ? place.slice.columns : place.type;
}

static HdPlace in_columns(HdSpmd *spmd, HdPlace part, uint64_t index)
{
    if (!part.slice.block)
        return part;
    part.slice.columns = hd_spmd_part_type(spmd->module, part.slice.columns, index);
    return hd_type_is_aggregate(part.type) ? part : hd_soa_resolve(spmd, part);
}

HdPlace hd_spmd_part(HdSpmd *spmd, HdPlace aggregate, uint64_t index)
{
    uint64_t offset = hd_spmd_part_offset(spmd->module, laid_out_as(aggregate), index);
    HdPlace part = aggregate;
    part.type = hd_spmd_part_type(spmd->module, aggregate.type, index);
    if (offset)
        part.address = hd_access_offset_by(spmd->builder, aggregate.address, (int64_t)offset);
    /* Instcombine would find this out for each part, and each time walk all the others. */
    if (offset && LLVMIsAAllocaInst(aggregate.address))
        LLVMSetIsInBounds(part.address, true);
    return in_columns(spmd, part, index);
}

LLVMValueRef hd_spmd_advance(HdSpmd *spmd, LLVMValueRef pointer, const HdType *element,
                             LLVMValueRef count)
{
    uint64_t size = element->kind == HD_TYPE_VOID ? 1 : hd_spmd_size(spmd->module, element);
    return LLVMBuildGEP2(spmd->builder, LLVMArrayType2(spmd->module->byte, size), pointer, &count,
                         1, "");
}

static HdPlace element_in_bounds(HdSpmd *spmd, HdPlace array, LLVMValueRef index)
{
    HdPlace element = array;
    element.type = array.type->element;
    element.address = hd_spmd_advance(spmd, array.address, laid_out_as(array)->element, index);
    return in_columns(spmd, element, 0);
}

HdPlace hd_spmd_element(HdSpmd *spmd, HdPlace array, LLVMValueRef index)
{
    if (LLVMIsAConstantInt(index) && !hd_ir_lanes(LLVMTypeOf(index)) &&
        LLVMConstIntGetZExtValue(index) < array.type->count)
        return hd_spmd_part(spmd, array, LLVMConstIntGetZExtValue(index));
    HdPlace element = element_in_bounds(spmd, array, index);
    if (!is_per_lane(element))
        hd_spmd_need_lanes(spmd);
    return element;
}

/* Memory that came from C is aligned for one lane, no more. */
static unsigned lane_size(HdSpmd *spmd, const HdType *type)
{
    unsigned size = (unsigned)hd_spmd_size(spmd->module, type);
    return type->rate == HD_VARYING ? size / spmd->module->width : size;
}

/* A lane that points at varying data reaches its own column of it. */
static LLVMValueRef lane_addresses(HdSpmd *spmd, HdPlace place, const char *access)
{
    hd_spmd_instrument(spmd, access);
    hd_spmd_spend(spmd, PER_LANE_COST);
    if (place.type->rate != HD_VARYING)
        return place.address;
    LLVMTypeRef offsets = LLVMVectorType(spmd->module->int64, spmd->module->width);
    return hd_access_offset(spmd->builder, place.address,
                            hd_ir_ramp(offsets, lane_size(spmd, place.type)));
}

static LLVMTypeRef stored_type(HdSpmd *spmd, HdPlace place)
{
    if (place.reach == HD_REACH_REGISTER)
        return hd_spmd_value_type(spmd->module, place.type);
    LLVMTypeRef type = hd_spmd_memory_type(spmd->module, place.type);
    return is_per_lane(place) ? LLVMVectorType(hd_ir_scalar_type(type), spmd->module->width) : type;
}

static LLVMValueRef load_stored(HdSpmd *spmd, HdPlace place)
{
    LLVMTypeRef type = stored_type(spmd, place);
    if (hd_map_get(&spmd->overrun, place.address))
        hd_spmd_observe_gang(spmd);
    if (place.reach == HD_REACH_REGISTER)
        return LLVMBuildLoad2(spmd->builder, type, place.address, "");
    unsigned alignment = lane_size(spmd, place.type);
    if (is_per_lane(place))
        return hd_ir_masked_load(spmd->builder, type, lane_addresses(spmd, place, "gather"),
                                 spmd->mask, alignment);
    bool is_masked = place.reach == HD_REACH_POINTED && hd_ir_lanes(type);
    return hd_ir_masked_load(spmd->builder, type, place.address,
                             is_masked ? spmd->mask : spmd->module->all_on, alignment);
}

LLVMValueRef hd_spmd_load(HdSpmd *spmd, HdPlace place)
{
    LLVMValueRef value = load_stored(spmd, place);
    if (place.type->kind == HD_TYPE_BOOL && place.reach != HD_REACH_REGISTER)
        return LLVMBuildIsNotNull(spmd->builder, value, "");
    return value;
}

HdOperand hd_spmd_read(HdSpmd *spmd, HdPlace place)
{
    if (!hd_type_is_aggregate(place.type))
        return (HdOperand){.scalar = hd_spmd_load(spmd, place)};
    if (place.slice.block) {
        HdRate rate = is_per_lane(place) ? HD_VARYING : HD_UNIFORM;
        place = hd_spmd_spill(spmd, hd_type_with_rate(spmd->module->types, place.type, rate),
                              (HdOperand){.object = place});
    }
    return (HdOperand){.object = place};
}

static bool is_dead_in_idle_lanes(const HdSpmd *spmd, HdPlace place)
{
    return place.reach <= HD_REACH_PRIVATE && place.depth == spmd->depth;
}

void hd_spmd_store(HdSpmd *spmd, HdPlace place, LLVMValueRef scalar)
{
    LLVMBuilderRef builder = spmd->builder;
    LLVMTypeRef type = stored_type(spmd, place);
    LLVMValueRef value = hd_ir_lanes(type) ? hd_spmd_broadcast(spmd, scalar) : scalar;
    if (place.type->kind == HD_TYPE_BOOL)
        value = LLVMBuildZExtOrBitCast(builder, value, type, "");
    if (is_per_lane(place)) {
        hd_spmd_observe_if_unmasked(spmd);
        hd_ir_masked_store(builder, value, lane_addresses(spmd, place, "scatter"), spmd->mask,
                           lane_size(spmd, place.type));
        return;
    }

    LLVMValueRef mask = spmd->module->all_on;
    if (!is_dead_in_idle_lanes(spmd, place)) {
        hd_spmd_spend(spmd, 1);
        hd_spmd_observe_store(spmd, place.address,
                              place.reach == HD_REACH_REGISTER ? place.depth : HD_ALWAYS_MASKED,
                              !hd_ir_lanes(type));
        if (!hd_ir_lanes(type))
            hd_spmd_need_lanes(spmd);
        else if (place.reach > HD_REACH_PRIVATE)
            mask = spmd->mask;
        else if (spmd->mask != spmd->module->all_on)
            value = hd_gang_blend(builder, spmd->mask, value, load_stored(spmd, place));
    }
    if (place.reach == HD_REACH_REGISTER)
        LLVMBuildStore(builder, value, place.address);
    else
        hd_ir_masked_store(builder, value, place.address, mask, lane_size(spmd, place.type));
}

/* Counts no further than it takes to tell that there are too many. */
static uint64_t count_scalars(HdSpmd *spmd, const HdType *type)
{
    if (!hd_type_is_aggregate(type))
        return 1;
    uint64_t count = 0;
    for (uint64_t i = 0; i < hd_spmd_part_count(type) && count <= MOST_UNROLLED_SCALARS; i++) {
        uint64_t inside = count_scalars(spmd, hd_spmd_part_type(spmd->module, type, i));
        count += HD_MAX(inside, 1u);
    }
    return count;
}

static bool is_large(HdSpmd *spmd, const HdType *type)
{
    return count_scalars(spmd, type) > MOST_UNROLLED_SCALARS;
}

bool hd_spmd_next_part(HdSpmd *spmd, HdParts *parts)
{
    LLVMBuilderRef builder = spmd->builder;
    LLVMTypeRef int64 = spmd->module->int64;
    LLVMBasicBlockRef current = LLVMGetInsertBlock(builder);
    uint64_t count = hd_spmd_part_count(parts->type);

    if (parts->counter) {
        LLVMValueRef next = LLVMBuildNSWAdd(builder, parts->counter, hd_ir_int(int64, 1), "");
        LLVMValueRef has_more =
            LLVMBuildICmp(builder, LLVMIntULT, next, hd_ir_int(int64, (int64_t)count), "");
        LLVMBasicBlockRef done = hd_ir_new_block(builder, "parts.done");
        LLVMAddIncoming(parts->counter, &next, &current, 1);
        LLVMBuildCondBr(builder, has_more, LLVMGetInstructionParent(parts->counter), done);
        LLVMPositionBuilderAtEnd(builder, done);
        return false;
    }
    if (parts->next >= count)
        return false;
    if (parts->type->kind != HD_TYPE_STRUCT && is_large(spmd, parts->type)) {
        LLVMBasicBlockRef body = hd_ir_new_block(builder, "parts");
        LLVMValueRef first = hd_ir_int(int64, (int64_t)parts->next);
        hd_spmd_spend(spmd, count);
        LLVMBuildBr(builder, body);
        LLVMPositionBuilderAtEnd(builder, body);
        parts->counter = LLVMBuildPhi(builder, int64, "");
        LLVMAddIncoming(parts->counter, &first, &current, 1);
    }
    parts->next++;
    return true;
}

HdPlace hd_spmd_current_part(HdSpmd *spmd, const HdParts *parts, HdPlace aggregate)
{
    return parts->counter ? element_in_bounds(spmd, aggregate, parts->counter)
                          : hd_spmd_part(spmd, aggregate, parts->next - 1);
}

static bool is_plain_bytes(HdSpmd *spmd, HdPlace place)
{
    return !is_per_lane(place) && !place.slice.block &&
           !hd_type_holds_varying(spmd->module->types, place.type);
}

static void copy(HdSpmd *spmd, HdPlace to, HdPlace from)
{
    if (!hd_type_is_aggregate(to.type)) {
        LLVMValueRef value = hd_spmd_load(spmd, from);
        if (is_per_lane(from) && !is_per_lane(to) && to.type->rate == HD_UNIFORM) {
            /* A member that is declared uniform has room for one lane's value. */
            hd_spmd_need_lanes(spmd);
            value = LLVMBuildExtractElement(spmd->builder, value,
                                            hd_gang_first_lane(spmd->builder, spmd->mask), "");
        }
        hd_spmd_store(spmd, to, value);
    } else if (is_plain_bytes(spmd, to) && is_plain_bytes(spmd, from) && is_large(spmd, to.type)) {
        int64_t size = (int64_t)hd_spmd_size(spmd->module, to.type);
        hd_spmd_need_lanes(spmd);
        hd_spmd_observe_gang(spmd);
        LLVMBuildMemCpy(spmd->builder, to.address, 1, from.address, 1,
                        hd_ir_int(spmd->module->int64, size));
    } else {
        for (HdParts parts = {.type = to.type}; hd_spmd_next_part(spmd, &parts);) {
            HdPlace source = hd_spmd_current_part(spmd, &parts, from);
            copy(spmd, hd_spmd_current_part(spmd, &parts, to), source);
        }
    }
}

void hd_spmd_write(HdSpmd *spmd, HdPlace place, HdOperand value)
{
    if (value.scalar)
        hd_spmd_store(spmd, place, value.scalar);
    else
        copy(spmd, place, value.object);
}

HdPlace hd_spmd_spill(HdSpmd *spmd, const HdType *type, HdOperand value)
{
    HdPlace place = hd_spmd_local(spmd, type, true);
    place.is_temporary = true;
    hd_spmd_write(spmd, place, value);
    return place;
}

void hd_spmd_fill(HdSpmd *spmd, HdPlace place, LLVMValueRef (*make)(LLVMTypeRef))
{
    if (!hd_type_is_aggregate(place.type)) {
        hd_spmd_store(spmd, place, make(hd_spmd_value_type(spmd->module, place.type)));
        return;
    }
    for (HdParts parts = {.type = place.type}; hd_spmd_next_part(spmd, &parts);)
        hd_spmd_fill(spmd, hd_spmd_current_part(spmd, &parts, place), make);
}

void hd_spmd_forget(HdSpmd *spmd, HdPlace place, LLVMValueRef (*undefined)(LLVMTypeRef))
{
    if (!is_large(spmd, place.type))
        hd_spmd_fill(spmd, place, undefined);
    else if (undefined == LLVMConstNull)
        hd_gang_mark(place.address, HD_MARK_UNSET);
}
