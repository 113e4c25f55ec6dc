/* What the files of the lane-shape analysis share: shape.c walks the function, shape_rules.c has a
 * rule for each operation, shape_algebra.c the arithmetic, and shape_build.c builds scalars. */
#ifndef HD_IR_SHAPE_PARTS_H
#define HD_IR_SHAPE_PARTS_H

#include "ir/shape.h"

enum {
    HD_MAX_TERMS = 8,
    HD_MAX_BOUNDS = 6,
    HD_MAX_ATOM_DEPTH = 48, /* bounds the recursion that builds an atom */
};

/* An integer of fewer than 64 bits has three shapes: one that agrees with it in its own width, and
 * two that equal its extensions to 64 bits. For any other value the three are the same. */
typedef enum HdView { HD_WRAPPED, HD_SIGNED, HD_UNSIGNED, HD_VIEWS } HdView;

typedef enum HdAtomKind {
    HD_ATOM_VALUE,   /* a uniform `value`, extended as `view` says */
    HD_ATOM_MERGE,   /* a phi or select like `value`, of the bases of its operands in `view` */
    HD_ATOM_PRODUCT, /* left * right */
    HD_ATOM_SHIFT,   /* left >> number */
    HD_ATOM_NARROW,  /* left + number, cut to `bits` and extended as `view` says */
} HdAtomKind;

struct HdAtom {
    HdAtomKind kind;
    LLVMValueRef value; /* the atom is built where this is defined */
    HdView view;
    const HdSum *left, *right;
    int64_t number;
    unsigned bits;
    unsigned zeros; /* low bits that are always 0 */
    unsigned depth;
    size_t serial;
    LLVMValueRef built;
};

typedef struct HdTerm {
    HdAtom *atom;
    int64_t factor;
} HdTerm;

/* In order of the atoms' serials, which puts what is defined outside a loop first. */
struct HdSum {
    size_t count;
    HdTerm terms[HD_MAX_TERMS];
};

/* sum - least <= span, unsigned */
typedef struct HdBound {
    const HdSum *sum;
    int64_t least;
    uint64_t span;
} HdBound;

struct HdAssumptions {
    size_t count;
    HdBound bounds[HD_MAX_BOUNDS];
};

typedef struct HdShapeNode {
    HdShape views[HD_VIEWS];
    unsigned sweep;            /* the last that visited it */
    bool is_merged[HD_VIEWS];  /* a phi's view expects all its operands to be alike */
    bool is_refuted[HD_VIEWS]; /* an earlier sweep found that they are not */
    bool has_twin;             /* it is uniform, and built as the same operation on scalars */
    LLVMValueRef scalar;       /* once built */
} HdShapeNode;

typedef struct HdUnfinishedPhi {
    LLVMValueRef original, copy;
    const HdAtom *atom; /* NULL for a twin */
} HdUnfinishedPhi;

struct HdShapes {
    HdArena *arena;
    const HdRanges *ranges;
    LLVMTargetDataRef layout;
    bool may_assume;
    unsigned sweep;
    size_t atom_count;
    HdMap nodes; /* value -> HdShapeNode */
    HdNames parts;
    HD_LIST(HdUnfinishedPhi) unfinished;
};

HdShape hd_shape_view(HdShapes *shapes, LLVMValueRef value, HdView view);
/* Works out one view of an integer or pointer from the instruction's operands, if a rule applies.
 */
bool hd_shape_derive(HdShapes *shapes, LLVMValueRef instruction, HdView view, HdShape *shape);
/* The first lane of a constant vector that is not undefined, if there is one. */
LLVMValueRef hd_shape_constant_lane(LLVMValueRef constant);

/* NULL if building it would recurse too deeply. `atom.depth` is that of what it is built from,
 * apart from `left` and `right`. */
HdAtom *hd_atom_new(HdShapes *shapes, HdAtom atom);
const HdSum *hd_sum_of(HdShapes *shapes, HdAtom *atom);
bool hd_sum_has_term(const HdSum *sum, HdTerm term);
unsigned hd_sum_zeros(const HdSum *sum);
unsigned hd_shape_depth(const HdShape *shape);

int64_t hd_shape_lane_constant(const HdShape *shape, unsigned lane);
/* Sets `constant` and `offsets`, so that they add up to these. */
void hd_shape_set_constants(HdShapes *shapes, HdShape *shape, const int64_t *values,
                            unsigned lanes);

/* `lanes` is 0 for a scalar. */
void hd_shape_scale(HdShapes *shapes, HdShape *shape, int64_t factor, unsigned lanes);

/* These return false, and spoil `shape`, if the result has no shape. */
bool hd_shape_add(HdShapes *shapes, HdShape *shape, const HdShape *other, unsigned lanes);
/* `factor` is uniform, and `at` is the multiplication. */
bool hd_shape_multiply(HdShapes *shapes, HdShape *shape, const HdShape *factor, LLVMValueRef at);
/* Extends the low `bits` of a shape as `view` says, by assuming that no lane wraps, if the analysis
 * may. `at` is the instruction whose shape this gives. */
bool hd_shape_assume_exact(HdShapes *shapes, HdShape *shape, unsigned bits, HdView view,
                           LLVMValueRef at);

#endif
