/* What the files of `interleave` share: interleave_check.c says whether a foreach can run several
 * gangs at once, interleave_cost.c how many it should, and interleave.c builds that loop. `jam`
 * gives them a uniform loop instead, as a foreach without masks whose iterations are the gangs. */
#ifndef HD_PASSES_LOOPS_INTERLEAVE_H
#define HD_PASSES_LOOPS_INTERLEAVE_H

#include "ir/shape.h"
#include "passes/loops/lower_foreach.h"

enum { HD_MOST_GANGS = 8 };

typedef struct HdInterleaving {
    HdPassRun *run;
    const HdForeachLoop *loop;
    const HdCfg *cfg;
    LLVMValueRef end;
    int64_t step;
    bool is_unsigned;   /* the counter */
    unsigned registers; /* for vectors */
    unsigned gangs;
    HdMap own;         /* the values of which each gang has its own; the rest are shared */
    HdMap unread;      /* the phis that only pass on a variable until the body overwrites it */
    bool in_lockstep;  /* no branch differs between gangs, so none runs code that it would skip */
    LLVMValueRef tail; /* from here to the end of the latch, the gangs go one after another */
    /* The block of an `if` that ends the body, or NULL. The tail then starts at its branch, which
     * each gang takes alone, and which does not count against `in_lockstep`. */
    LLVMBasicBlockRef last_if;
} HdInterleaving;

/* What the CPU is taken to have. */
typedef struct HdInterleaveCosts {
    unsigned most_gangs, issue, window, gather, largest;
} HdInterleaveCosts;

static inline bool hd_interleave_is_own(const HdInterleaving *plan, LLVMValueRef value)
{
    return hd_map_get(&plan->own, value) != NULL;
}

/* Starts a plan for `for (i = a; i < b; i += constant)`, if that is a loop which `jam` may take. */
bool hd_interleave_read_uniform(const HdPassRun *run, const HdCfg *cfg, const HdLoop *natural,
                                HdInterleaving *plan);
/* Sets `own`, `unread`, `in_lockstep` and `last_if`. */
void hd_interleave_find_own(HdInterleaving *plan);
/* Needs `own`, and sets `tail`. `privacy` starts empty, and keeps which pointers escape for all of
 * a function's loops. */
bool hd_interleave_is_safe(HdInterleaving *plan, HdShapes *shapes, HdMap *privacy);
/* 1 if more gangs would not be faster. Needs `own`. */
unsigned hd_interleave_choose(const HdInterleaving *plan, const HdInterleaveCosts *costs);
/* Whether the gangs' temporaries in a block would not fit, alone or beside what its loop carries.
 */
bool hd_interleave_is_crowded(const HdInterleaving *plan, const HdBlock *block);

/* For a gang's own condition: 1 if it holds when lanes want the code behind it, -1 if it holds when
 * none do, and 0 if it is no such vote. */
int hd_interleave_vote(const HdInterleaving *plan, LLVMValueRef condition);

#endif
