/* What the guesser knows of each value, if its tests hold. */
#ifndef HD_PASSES_VERSIONS_VERSION_FACTS_H
#define HD_PASSES_VERSIONS_VERSION_FACTS_H

#include "passes/versions/version_guess.h"

enum {
    HD_DEEPEST_FACT = 40,
    HD_NEAR_THE_START = 32 /* a constant up to this is taken for an index's lower limit */
};

struct HdFact {
    LLVMValueRef value;
    LLVMValueRef least, most; /* NULL if unknown; the same value if there is only one */
    unsigned bits;            /* both fit in this many */
    bool varies;              /* from lane to lane */
    int64_t steepness;        /* what the differences between lanes were multiplied by, or 0 */
    bool moves;               /* with some loop */
    HdTruth truth;            /* of a condition */

    /* All that holds only if this test does, and those of the inputs. */
    LLVMValueRef test;
    HdFact *inputs[3];

    bool is_guess; /* the value is `truth`, `only`, or else operand `kept`, less any `excess` */
    unsigned kept;
    LLVMValueRef only, excess;
    bool never_wraps; /* the test shows it */
    bool is_adopted;
};

bool hd_fact_precedes_place(const HdGuesser *g, LLVMValueRef value);

/* Returns false if the fact is new. It then knows nothing, which is also the answer when a cycle
 * leads back to it. */
bool hd_fact_find(HdGuesser *g, LLVMValueRef value, HdFact **fact);
/* Makes the bounds of the first `count` operands its inputs; false if one has none. */
bool hd_fact_read_operands(HdGuesser *g, HdFact *fact, unsigned count, unsigned depth);
bool hd_fact_is_number(const HdFact *fact, int64_t *value);

/* These add to a fact's test; the second, that `part` is not negative. */
void hd_fact_require(HdGuesser *g, HdFact *fact, LLVMValueRef test);
void hd_fact_require_natural(HdGuesser *g, HdFact *fact, const HdFact *part);

/* These build at the builder, which stands at the place. The first is for an integer, and the
 * second for a condition, where `likely` settles what its own form leaves open. */
HdFact *hd_fact_bounds(HdGuesser *g, LLVMValueRef value, unsigned depth);
HdFact *hd_fact_truth(HdGuesser *g, LLVMValueRef value, HdTruth likely, unsigned depth);

#endif
