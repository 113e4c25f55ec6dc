/* Masked accesses done one lane at a time. Each function builds before the access, where the
 * builder must stand, and returns what replaces it. */
#ifndef HD_PASSES_VALUES_LANEWISE_H
#define HD_PASSES_VALUES_LANEWISE_H

#include "ir/access.h"
#include "ir/shape.h"
#include "passes/pass.h"

/* For one function. Start it as `{.run = run}`. */
typedef struct HdLanewise {
    HdPassRun *run;
    HdMap spares; /* a vector type -> a local variable */
} HdLanewise;

/* A contiguous or packed access needs only `base`. For a gather or scatter, `base` is the shape's
 * root + base, or NULL if its index holds pointers. */
typedef struct HdLaneAddresses {
    LLVMValueRef base, stride;
    HdShape shape;
} HdLaneAddresses;

/* `shapes` is needed only for a gather or scatter. */
HdLaneAddresses hd_lanewise_addresses(LLVMBuilderRef builder, HdShapes *shapes,
                                      const HdAccess *access);
/* Each lane's address in a gather or scatter, plus `offset`. An idle lane gets a spare of `size`
 * bytes. It puts the builder before the access. */
void hd_lanewise_pointers(HdLanewise *lanewise, HdShapes *shapes, const HdAccess *access,
                          int64_t offset, int64_t size, LLVMValueRef *pointers);

/* Code for each lane, without branches: an idle lane goes to a spare variable. */
LLVMValueRef hd_lanewise_unroll(HdLanewise *lanewise, const HdAccess *access,
                                const HdLaneAddresses *addresses);
/* A loop over the active lanes. A contiguous store skips it when every lane is on. */
LLVMValueRef hd_lanewise_loop(HdLanewise *lanewise, const HdAccess *access,
                              const HdLaneAddresses *addresses);
/* For a contiguous load: one vector load, with the loop only where that would cross a page. */
LLVMValueRef hd_lanewise_load_whole(HdLanewise *lanewise, const HdAccess *access);

#endif
