/* Elements of soa arrays, and pointers to them.
 *
 * Such a pointer holds the address of a block, with the element's slot in its top bits. So the
 * plain address of a block, which is what C has, points at its first element. */
#ifndef HD_SPMD_SOA_H
#define HD_SPMD_SOA_H

#include "spmd/memory.h"

/* The first element of the block at this place. */
HdPlace hd_soa_first(HdSpmd *spmd, HdPlace block);
/* The element that a pointer of either rate points at. */
HdPlace hd_soa_pointee(HdSpmd *spmd, LLVMValueRef pointer, const HdType *block);
/* Moves an element by an i64 count of either rate. */
HdPlace hd_soa_advance(HdSpmd *spmd, HdPlace element, LLVMValueRef count);
/* An ordinary place for a scalar inside an element. */
HdPlace hd_soa_resolve(HdSpmd *spmd, HdPlace scalar);
/* A pointer to an element, or to a struct inside one. */
LLVMValueRef hd_soa_pointer(HdSpmd *spmd, HdPlace structure);
/* An unsigned integer that compares as the pointer should. */
LLVMValueRef hd_soa_order(HdSpmd *spmd, LLVMValueRef pointer);
/* In elements. Both have the same rate. */
LLVMValueRef hd_soa_difference(HdSpmd *spmd, LLVMValueRef a, LLVMValueRef b, const HdType *block);

#endif
