#include "spmd/soa.h"

#include "ir/access.h"

enum { ADDRESS_BITS = 64 - HD_SOA_SLOT_BITS };

static LLVMValueRef bits_of(HdSpmd *spmd, LLVMValueRef pointer)
{
    return LLVMBuildPtrToInt(spmd->builder, pointer,
                             hd_ir_type_like(spmd->module->int64, LLVMTypeOf(pointer)), "");
}

static LLVMValueRef slot_in(HdSpmd *spmd, LLVMValueRef pointer)
{
    return hd_ir_by_constant(spmd->builder, LLVMLShr, bits_of(spmd, pointer), ADDRESS_BITS);
}

static LLVMValueRef block_number(HdSpmd *spmd, const HdSlice *slice)
{
    return hd_ir_by_constant(spmd->builder, LLVMAShr, slice->index,
                             (uint64_t)__builtin_ctz(hd_type_soa_width(slice->block)));
}

HdPlace hd_soa_first(HdSpmd *spmd, HdPlace block)
{
    HdPlace element = block;
    element.type = hd_type_soa_element(spmd->module->types, block.type);
    element.slice = (HdSlice){block.type, block.type, hd_ir_int(spmd->module->int64, 0)};
    return element;
}

HdPlace hd_soa_pointee(HdSpmd *spmd, LLVMValueRef pointer, const HdType *block)
{
    LLVMValueRef slot = slot_in(spmd, pointer);
    LLVMValueRef tag = hd_ir_by_constant(spmd->builder, LLVMShl, slot, ADDRESS_BITS);
    LLVMValueRef start =
        hd_access_offset(spmd->builder, pointer, LLVMBuildNeg(spmd->builder, tag, ""));
    HdPlace element = hd_soa_first(spmd, (HdPlace){block, start, .reach = HD_REACH_POINTED});
    element.slice.index = slot;
    return element;
}

HdPlace hd_soa_advance(HdSpmd *spmd, HdPlace element, LLVMValueRef count)
{
    LLVMValueRef index = element.slice.index;
    if (hd_ir_lanes(LLVMTypeOf(index)) || hd_ir_lanes(LLVMTypeOf(count))) {
        index = hd_spmd_broadcast(spmd, index);
        count = hd_spmd_broadcast(spmd, count);
    }
    element.slice.index = LLVMIsNull(index) ? count : LLVMBuildAdd(spmd->builder, index, count, "");
    return element;
}

/* The offset is written as that of a plain array, plus a gap for each block that is passed. The
 * memory pass knows this form. */
HdPlace hd_soa_resolve(HdSpmd *spmd, HdPlace scalar)
{
    const HdSlice *slice = &scalar.slice;
    uint64_t size = hd_spmd_size(spmd->module, scalar.type);
    uint64_t gap =
        hd_spmd_size(spmd->module, slice->block) - hd_spmd_size(spmd->module, slice->columns);
    LLVMValueRef offset = hd_ir_by_constant(spmd->builder, LLVMMul, slice->index, size);
    if (gap)
        offset = LLVMBuildAdd(
            spmd->builder, offset,
            hd_ir_by_constant(spmd->builder, LLVMMul, block_number(spmd, slice), gap), "");
    scalar.address = hd_access_offset(spmd->builder, scalar.address, offset);
    scalar.slice = (HdSlice){0};
    if (!hd_ir_lanes(LLVMTypeOf(scalar.address)))
        hd_spmd_need_lanes(spmd);
    return scalar;
}

LLVMValueRef hd_soa_pointer(HdSpmd *spmd, HdPlace structure)
{
    const HdSlice *slice = &structure.slice;
    LLVMValueRef block =
        hd_spmd_advance(spmd, structure.address, slice->block, block_number(spmd, slice));
    LLVMValueRef slot = hd_ir_by_constant(spmd->builder, LLVMAnd, slice->index,
                                          hd_type_soa_width(slice->block) - 1);
    return hd_access_offset(spmd->builder, block,
                            hd_ir_by_constant(spmd->builder, LLVMShl, slot, ADDRESS_BITS));
}

LLVMValueRef hd_soa_order(HdSpmd *spmd, LLVMValueRef pointer)
{
    LLVMValueRef block =
        hd_ir_by_constant(spmd->builder, LLVMShl, bits_of(spmd, pointer), HD_SOA_SLOT_BITS);
    return LLVMBuildOr(spmd->builder, block, slot_in(spmd, pointer), "");
}

LLVMValueRef hd_soa_difference(HdSpmd *spmd, LLVMValueRef a, LLVMValueRef b, const HdType *block)
{
    LLVMBuilderRef builder = spmd->builder;
    HdPlace to = hd_soa_pointee(spmd, a, block);
    HdPlace from = hd_soa_pointee(spmd, b, block);
    LLVMValueRef bytes =
        LLVMBuildSub(builder, bits_of(spmd, to.address), bits_of(spmd, from.address), "");
    LLVMValueRef size = hd_ir_int(LLVMTypeOf(bytes), (int64_t)hd_spmd_size(spmd->module, block));
    LLVMValueRef blocks = LLVMBuildExactSDiv(builder, bytes, size, "");
    return LLVMBuildAdd(builder,
                        hd_ir_by_constant(spmd->builder, LLVMMul, blocks, hd_type_soa_width(block)),
                        LLVMBuildSub(builder, to.slice.index, from.slice.index, ""), "");
}
