/* Lane shapes: how the lanes of each vector value relate to each other.
 *
 * Every lane that is not poison equals, in the value's own width,
 *
 *     root + base + constant + lane * stride + offsets[lane] + scale * index[lane]
 *
 * where a part that is absent counts as 0. The parts are worked out in 64 bits. An extension is
 * pushed through narrower arithmetic only where that cannot wrap, and no part is taken from one
 * lane, so the shape of an address is exact whatever idle lanes hold.
 *
 * It is a snapshot. Instructions may be added and blocks split, but erase or replace nothing until
 * the last query. */
#ifndef HD_IR_SHAPE_H
#define HD_IR_SHAPE_H

#include <llvm-c/Target.h>

#include "ir/range.h"

typedef struct HdShapes HdShapes;
typedef struct HdAtom HdAtom;               /* a value that is the same in all lanes */
typedef struct HdSum HdSum;                 /* multiples of atoms, added up */
typedef struct HdAssumptions HdAssumptions; /* bounds on sums, to be tested at run time */

/* Equal parts are equal pointers, and an absent part is NULL. */
typedef struct HdShape {
    HdAtom *root; /* what a pointer points into; all of a uniform value that is no integer */
    const HdSum *base;
    int64_t constant;
    const HdSum *stride;
    const int64_t *offsets; /* one for each lane; the first is 0 */

    LLVMValueRef index; /* a vector about which nothing is known; if pointers, they are the root */
    bool index_is_unsigned;
    int64_t scale;

    const HdAssumptions *assumptions; /* the shape holds only when these do */
} HdShape;

typedef enum HdShapeKind {
    HD_SHAPE_UNIFORM, /* never has assumptions */
    HD_SHAPE_AFFINE,
    HD_SHAPE_GENERAL, /* has an index */
} HdShapeKind;

/* With `may_assume`, an affine index that might wrap stays affine under assumptions. */
HdShapes *hd_shapes_analyse(HdArena *arena, const HdCfg *cfg, bool may_assume);
/* The same, sooner, for the addresses of a function's accesses. Other vectors may seem general. */
HdShapes *hd_shapes_of_addresses(HdArena *arena, const HdCfg *cfg, bool may_assume);
const HdRanges *hd_shapes_ranges(const HdShapes *shapes);

/* A scalar is uniform. */
HdShape hd_shape(HdShapes *shapes, LLVMValueRef value);
/* That of an integer once it is extended to 64 bits by its sign. */
HdShape hd_shape_extended(HdShapes *shapes, LLVMValueRef value);
HdShapeKind hd_shape_kind(const HdShape *shape);
/* Whether the offsets are 0, step, 2 * step and so on. */
bool hd_shape_step(const HdShape *shape, unsigned lanes, int64_t *step);
/* The scalar of which the stride is a constant multiple; NULL if there is none. */
LLVMValueRef hd_shape_stride_variable(const HdShape *shape, int64_t *factor);
/* The offsets divided by `unit`, as a constant of an integer vector type. */
LLVMValueRef hd_shape_offsets_over(const HdShape *shape, int64_t unit, LLVMTypeRef type);
/* Whether `to` is `from` plus a constant in every lane, given the assumptions of both. */
bool hd_shape_distance(const HdShape *from, const HdShape *to, int64_t *distance);
/* The size of the local or global variable that is the root; 0 if the root is something else. */
uint64_t hd_shape_object_size(const HdShape *shape, LLVMTargetDataRef layout);
/* Whether `size` bytes at each lane's address, without the index, are sure to be in that variable.
 */
bool hd_shape_starts_inside(const HdShape *shape, LLVMTargetDataRef layout, unsigned lanes,
                            uint64_t size);

/* The values of the index, which must hold integers, as it is extended. */
HdRange hd_shape_index_range(const HdShapes *shapes, const HdShape *shape);
/* Those of them at which `size` bytes from root + constant + scale * index lie in the variable that
 * is the root. False if there are none, or the shape has a base or a stride. */
bool hd_shape_indices_inside(const HdShapes *shapes, const HdShape *shape, int64_t size,
                             HdRange *range);

/* The pointer that is the root; NULL if there is none, or it merges several. */
LLVMValueRef hd_shape_root(const HdShape *shape);
/* Whether the low 32 bits of the shape are right even when its assumptions fail. */
bool hd_shape_holds_in_32_bits(const HdShape *shape);
/* A number that the base and the index only add multiples of; 0 if it has neither. */
int64_t hd_shape_period(const HdShape *shape);

/* A number of which the distance between any two lanes is a multiple; the shape has no stride. */
int64_t hd_shape_lane_period(const HdShapes *shapes, const HdShape *shape, unsigned lanes);

typedef struct HdShapeAt {
    const HdShape *shape; /* of an address, with a root and without a stride */
    LLVMValueRef access;
} HdShapeAt;

/* A number from `least` to `most`, plus any multiple of `period`. */
typedef struct HdGap {
    int64_t least, most, period;
} HdGap;

/* The later address minus the earlier, without their constants and offsets. Between the two
 * accesses, back edges lead to no block before the `header`th. */
HdGap hd_shape_gap(const HdShapes *shapes, const HdCfg *cfg, HdShapeAt earlier, HdShapeAt later,
                   size_t header);
/* Whether two spans of bytes can overlap, when the second starts `distance` after the first, plus
 * any multiple of `period`. */
bool hd_spans_meet(int64_t distance, int64_t period, int64_t first_size, int64_t second_size);
int64_t hd_common_divisor(int64_t a, int64_t b);

/* The index less `least`, as a vector of i32. */
LLVMValueRef hd_shape_build_rank(LLVMBuilderRef builder, const HdShape *shape, int64_t least);

/* These build scalars for use at `before`, which the value of the shape must dominate, and leave
 * the builder there. */

/* root + base + constant: a pointer if there is a root, or else an i64. */
LLVMValueRef hd_shape_build_base(HdShapes *shapes, LLVMBuilderRef builder, const HdShape *shape,
                                 LLVMValueRef before);
/* The pointers that a shape's index, times its positive scale, gives from `start`. */
LLVMValueRef hd_shape_build_indexed(LLVMBuilderRef builder, const HdShape *shape,
                                    LLVMValueRef start);
/* An i64. */
LLVMValueRef hd_shape_build_stride(HdShapes *shapes, LLVMBuilderRef builder, const HdShape *shape,
                                   LLVMValueRef before);
/* Whether the assumptions hold: an i1 that is never poison. */
LLVMValueRef hd_shape_build_test(HdShapes *shapes, LLVMBuilderRef builder, const HdShape *shape,
                                 LLVMValueRef before);
/* What every lane of a uniform value holds. */
LLVMValueRef hd_shape_build_scalar(HdShapes *shapes, LLVMBuilderRef builder, LLVMValueRef value,
                                   LLVMValueRef before);
/* What the active lanes of a gather from a uniform address receive, for use at the gather. */
LLVMValueRef hd_shape_build_load(HdShapes *shapes, LLVMBuilderRef builder, LLVMValueRef gather);

#endif
