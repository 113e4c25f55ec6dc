/* The lanes in which each vector is the same, and the scalar that they hold: its twin.
 *
 * Unlike a lane shape, this may hold only under a mask, as for a loop's counter, which lanes that
 * have left the loop no longer step. While none of those lanes is on, the twin may be poison. */
#ifndef HD_IR_UNIFORM_H
#define HD_IR_UNIFORM_H

#include "ir/lane_sets.h"

typedef struct HdUniform {
    const HdLaneSet *lanes;
    LLVMValueRef twin;
    bool is_given; /* it is a constant or a broadcast already */
} HdUniform;

typedef struct HdUniforms HdUniforms;

/* Builds every twin beside its vector, so erase the dead ones afterwards. NULL if it built none. */
HdUniforms *hd_uniforms_build(HdLaneSets *sets, LLVMBuilderRef builder);
/* `lanes` is NULL for a vector that varies. */
HdUniform hd_uniform(const HdUniforms *uniforms, LLVMValueRef vector);
/* Whether a value is a mask that has either all of its uniform lanes on, and no other, or none. */
bool hd_uniform_is_all_or_none(const HdUniforms *uniforms, LLVMValueRef value);
/* The scalar of a broadcast or a constant with equal lanes; NULL for any other value. */
LLVMValueRef hd_uniform_given(LLVMValueRef vector);

#endif
