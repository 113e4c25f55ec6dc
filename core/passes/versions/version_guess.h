/* Guesses about one iteration of a loop: that no index is clamped, mirrored or wrapped, and that
 * tests of an index go the same way in all lanes. Each comes with a scalar test, built at one place
 * near the top of the iteration, that covers every lane and every round of the inner loops. */
#ifndef HD_PASSES_VERSIONS_VERSION_GUESS_H
#define HD_PASSES_VERSIONS_VERSION_GUESS_H

#include "ir/loop.h"
#include "ir/shape.h"

typedef enum HdTruth { HD_TRUTH_UNKNOWN, HD_TRUTH_FALSE, HD_TRUTH_TRUE } HdTruth;

typedef struct HdFact HdFact;

typedef struct HdGuesser {
    HdArena *arena;
    LLVMBuilderRef builder;
    HdShapes *shapes;
    const HdSimpleLoop *loop;
    LLVMValueRef place; /* its block dominates the latch, and is in no inner loop */
    bool guesses_signs; /* that an unsigned index is below 2^31, and so does not wrap */

    HdMap facts, addresses;
    HD_LIST(HdFact *) adopted;
    size_t guess_count; /* of those adopted */
} HdGuesser;

/* Whether an instruction is of a kind that a guess can replace. */
bool hd_guess_may_replace(LLVMValueRef instruction);

/* Whether a value is an unsigned 32-bit index, extended, that is affine unless it wraps. */
bool hd_guess_extends_affine(HdShapes *shapes, LLVMValueRef value);

/* These adopt the guesses that make an address affine, or a mask constant, and say if there are
 * such. What they build for nothing is left to hd_ir_erase_dead. */
bool hd_guess_address(HdGuesser *guesser, LLVMValueRef address);
HdTruth hd_guess_mask(HdGuesser *guesser, LLVMValueRef mask);

/* Whether all the adopted guesses are right: an i1 that is never poison. */
LLVMValueRef hd_guess_build_test(HdGuesser *guesser);
/* Rewrites the instructions that follow the place, which from now on run only if the test holds. */
void hd_guess_apply(HdGuesser *guesser);

#endif
