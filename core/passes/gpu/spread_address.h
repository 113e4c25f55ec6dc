/* Addresses in a nest, as polynomials. An atom is a value that is invariant in the nest. A variable
 * runs from 0 to a bound: a loop's progress, a lane's place, or any value with a small range. */
#ifndef HD_PASSES_GPU_SPREAD_ADDRESS_H
#define HD_PASSES_GPU_SPREAD_ADDRESS_H

#include "passes/gpu/spread.h"

enum { HD_TERM_ATOMS = 3, HD_POLY_TERMS = 16 };

/* Atoms and variables are numbered from 1, and 0 is none. */
typedef struct HdTerm {
    int64_t factor;
    uint16_t atoms[HD_TERM_ATOMS]; /* largest first */
    uint16_t variable;
} HdTerm;

typedef struct HdPoly {
    HdTerm terms[HD_POLY_TERMS]; /* sorted */
    unsigned count;
    bool is_unknown;
} HdPoly;

typedef struct HdVariable {
    LLVMValueRef key;
    HdPoly most;  /* in earlier variables */
    int64_t step; /* it is a multiple of this */
} HdVariable;

/* Arithmetic that may wrap is exact while this holds. */
typedef struct HdFits {
    HdPoly value;
    int64_t least, most;
} HdFits;

typedef struct HdAddresses {
    HdNest *nest;
    HdValues atoms;
    HD_LIST(HdVariable) variables; /* the nest's levels are the first */
    HD_LIST(HdFits) assumptions;
    const HdBlock *block; /* of the access being read */
    unsigned budget;
} HdAddresses;

/* How a variable's lanes are counted. */
typedef enum HdLanes {
    HD_LANES_APART,   /* they are a variable of their own, if they matter */
    HD_LANES_ALL,     /* the variable is a counter plus the lane, for whole gangs */
    HD_LANES_BOUNDED, /* the same, and the mask keeps it within the bound */
} HdLanes;

enum { HD_MOST_VARIABLES = 64 };

/* The bytes from base + offset + first up to base + offset + last. */
typedef struct HdFootprint {
    LLVMValueRef base;
    HdPoly offset; /* has no constant term */
    int64_t first, last;
    uint8_t lanes[HD_MOST_VARIABLES + 1]; /* an HdLanes for each variable */
} HdFootprint;

HdPoly hd_poly_coefficient(const HdPoly *poly, unsigned variable);
bool hd_poly_equal(const HdPoly *a, const HdPoly *b);

/* NULL if the nest's own bounds are beyond it. */
HdAddresses *hd_addresses_new(HdNest *nest);
/* False if the address is not of this form. With an `index`, reads the byte at that offset from
 * the base instead. */
bool hd_addresses_read(HdAddresses *addresses, const HdTouch *touch, LLVMValueRef index,
                       HdFootprint *footprint);

/* spread_soa.c: the index of each touch, if all are of one soa array; otherwise NULL. */
LLVMValueRef *hd_soa_indices(HdNest *nest, const HdTouch *const *touches, size_t count);

/* spread_proof.c: whether footprints of different iterations can overlap */

typedef struct HdOverlap {
    const HdFootprint *a, *b;
} HdOverlap;

typedef struct HdProof {
    HdAddresses *addresses;
    HD_LIST(HdOverlap) pairs;
} HdProof;

/* Whether the test passes for some likely values of the atoms. */
bool hd_proof_is_plausible(const HdProof *proof);
/* An i1: no pair overlaps. Every level must have an iteration. */
LLVMValueRef hd_proof_build(const HdProof *proof);

#endif
