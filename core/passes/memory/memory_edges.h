/* Loads at an index that counts along the lanes and is clamped. */
#ifndef HD_PASSES_MEMORY_EDGES_H
#define HD_PASSES_MEMORY_EDGES_H

#include "ir/access.h"
#include "ir/shape.h"

/* Builds what replaces a gather; NULL if it is of another kind. */
LLVMValueRef hd_load_clamped(LLVMBuilderRef builder, HdShapes *shapes, const HdAccess *access,
                             const HdShape *address);

#endif
