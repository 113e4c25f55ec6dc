/* What the guesser knows of each value, if its tests hold. */
#ifndef HD_PASSES_VERSIONS_VERSION_FACTS_H
#define HD_PASSES_VERSIONS_VERSION_FACTS_H

#include "passes/versions/version_guess.h"

enum { HD_DEEPEST_FACT = 40 };

struct HdFact {
    LLVMValueRef value;
    LLVMValueRef least, most; /* NULL if unknown; the same value if there is only one */
    unsigned bits;            /* both fit in this many */
    bool varies;              /* from lane to lane */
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

/* These build at the builder, which stands at the place. The first is for an integer, and the
 * second for a condition, where `likely` settles what its own form leaves open. */
HdFact *hd_fact_bounds(HdGuesser *g, LLVMValueRef value, unsigned depth);
HdFact *hd_fact_truth(HdGuesser *g, LLVMValueRef value, HdTruth likely, unsigned depth);

#endif
