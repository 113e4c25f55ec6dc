/* The words, the cost and the usual reason of each outcome. docs/remarks.md has the same table. */
#include "passes/remarks/remarks_parts.h"

#define GOOD HD_COST_GOOD
#define FAIR HD_COST_FAIR
#define POOR HD_COST_POOR
#define EXPLAINS HD_NOTE_EXPLAINS
#define REPLACES HD_NOTE_REPLACES
#define ADDS HD_NOTE_ADDS

// clang-format off
const HdOutcomeInfo hd_outcomes[HD_OUTCOMES] = {
    [HD_SAID_BY_HOST] = {{""}, GOOD, ADDS, ""},
    [HD_OBSTACLE] = {{""}, POOR, EXPLAINS, ""},

    [HD_AS_SCALAR] = {{"scalar load", "scalar store"}, GOOD, EXPLAINS,
        "the whole gang uses one address"},
    [HD_AS_BROADCAST] = {{"broadcast"}, GOOD, EXPLAINS,
        "the whole gang uses one address, and each lane gets a copy"},
    [HD_AS_VECTOR] = {{"vector load", "vector store"}, GOOD, EXPLAINS,
        "the elements are consecutive, and need no mask"},
    [HD_AS_MASKED_VECTOR] = {{"masked vector load", "masked vector store"}, GOOD, EXPLAINS,
        "the elements are consecutive, and some lanes may be off"},
    [HD_AS_PACKED] = {{"packed load", "packed store"}, GOOD, EXPLAINS,
        "the lanes that are on use consecutive elements"},
    [HD_AS_GATHER] = {{"gather", "scatter"}, POOR, EXPLAINS,
        "each lane has its own address, and no pass has chosen better code"},
    [HD_AS_BLOCK] = {{"block copy"}, GOOD, EXPLAINS, "the bytes are copied or filled in one piece"},
    [HD_AS_ATOMIC] = {{"atomic"}, FAIR, EXPLAINS, "other threads must see the update as one step"},
    [HD_AS_TESTED] = {{"tested vector load", "tested vector store"}, GOOD, EXPLAINS, ""},
    [HD_AS_RUNS] = {{"vector runs"}, GOOD, EXPLAINS, ""},
    [HD_AS_SELECTS] = {{"selects"}, FAIR, EXPLAINS, ""},
    [HD_AS_REGISTERS] = {{"kept in registers"}, GOOD, EXPLAINS,
        "the local variable needs no access to memory here"},
    [HD_AS_NO_ACCESS] = {{"no access"}, GOOD, EXPLAINS,
        "it was merged with another access, or its value is in a register, known or not needed"},
    [HD_AS_STRIDED] = {{"strided group"}, FAIR, REPLACES, ""},
    [HD_AS_RECORD] = {{"record transpose"}, FAIR, REPLACES, ""},
    [HD_AS_TABLE] = {{"table in registers"}, GOOD, REPLACES, ""},
    [HD_AS_UPDATE] = {{"update in place"}, FAIR, REPLACES, ""},
    [HD_AS_READ_AHEAD] = {{"read ahead"}, FAIR, ADDS, ""},
    [HD_AS_WHOLE_VECTOR] = {{"tested vector load", "tested vector store"}, FAIR, REPLACES, ""},
    [HD_AS_LANES] = {{"lane by lane"}, POOR, REPLACES, ""},
    [HD_AS_SHARED] = {{"outlined"}, FAIR, REPLACES, ""},
    [HD_AS_COMPRESSED] = {{"packed load", "packed store"}, GOOD, REPLACES, ""},
    [HD_AS_INDICES] = {{"scalar indices"}, GOOD, ADDS, ""},
    [HD_AS_WARP_UNIFORM] = {{"scalar load", "scalar store"}, GOOD, REPLACES, ""},
    [HD_AS_COALESCED] = {{"coalesced load", "coalesced store"}, GOOD, REPLACES, ""},
    [HD_AS_UNCOALESCED] = {{"uncoalesced load", "uncoalesced store"}, POOR, REPLACES, ""},
    [HD_AS_PER_THREAD] = {{"local memory"}, FAIR, EXPLAINS,
        "the variable did not fit in registers, or is indexed at run time"},

    [HD_BRANCH_UNIFORM] = {{"uniform branch"}, GOOD, EXPLAINS,
        "the condition is uniform, so the gang takes one side and needs no mask"},
    [HD_BRANCH_PROVED_UNIFORM] = {{"proved uniform"}, GOOD, EXPLAINS, ""},
    [HD_BRANCH_MASKED] = {{"masked, no branch"}, GOOD, EXPLAINS,
        "the condition varies, and each side always runs under its mask, with no test for an idle "
        "gang"},
    [HD_BRANCH_GUARDED] = {{"masked, skipped when idle"}, FAIR, EXPLAINS,
        "the condition varies, so each side runs under a mask; one that is costly or needs a "
        "running lane is branched round when no lane is on"},
    [HD_BRANCH_DIVERGENT] = {{"divergent branch"}, FAIR, EXPLAINS,
        "the condition varies, so the threads of a warp may take different sides"},
    [HD_BRANCH_GONE] = {{"no code"}, GOOD, EXPLAINS,
        "nothing is left of this line: it was folded away, merged with another, or never runs"},

    [HD_LOOP_UNIFORM] = {{"uniform loop"}, GOOD, EXPLAINS, "all lanes make the same trips"},
    [HD_LOOP_UNIFORM_WITH_JUMPS] = {{"uniform loop"}, GOOD, EXPLAINS,
        "all lanes make the same trips, and leave together"},
    [HD_LOOP_PROVED_UNIFORM] = {{"proved uniform"}, GOOD, EXPLAINS, ""},
    [HD_LOOP_VARYING] = {{"varying loop"}, FAIR, EXPLAINS,
        "the test varies, so the gang runs under a mask until its last lane is done"},
    [HD_LOOP_VARYING_WITH_JUMPS] = {{"varying loop"}, FAIR, EXPLAINS,
        "lanes can break or return on their own, so the gang runs under a mask until the last is "
        "done"},
    [HD_LOOP_SERIAL] = {{"serial loop"}, FAIR, EXPLAINS,
        "the body runs once for each lane that is on, or for each distinct value"},
    [HD_LOOP_FOREACH] = {{"foreach"}, GOOD, EXPLAINS, "each trip takes a gang of iterations"},
    [HD_LOOP_GONE] = {{"no loop"}, GOOD, EXPLAINS,
        "it was unrolled completely, or its result is known or is not needed"},
    [HD_LOOP_SPLIT] = {{"main loop and tail"}, GOOD, ADDS, ""},
    [HD_LOOP_MASKED] = {{"masked loop"}, FAIR, ADDS, ""},
    [HD_LOOP_INTERLEAVED] = {{"gangs in flight"}, GOOD, ADDS, ""},
    [HD_LOOP_ONE_GANG] = {{"one gang in flight"}, GOOD, ADDS, ""},
    [HD_LOOP_JAMMED] = {{"jammed"}, GOOD, ADDS, ""},
    [HD_LOOP_VERSIONED] = {{"versioned"}, GOOD, ADDS, ""},
    [HD_LOOP_UNROLLED] = {{"unrolled"}, GOOD, ADDS, ""},
    [HD_LOOP_FILLED] = {{"longer vectors"}, GOOD, ADDS, ""},
    [HD_LOOP_SPREAD] = {{"spread over the grid"}, GOOD, ADDS, ""},
    [HD_LOOP_NOT_SPREAD] = {{"not spread"}, POOR, ADDS, ""},

    [HD_DIVISION_MULTIPLIED] = {{"division by multiplying"}, GOOD, ADDS, ""},
    [HD_DIVISION_AS_FLOATS] = {{"division as floats"}, FAIR, ADDS, ""},
    [HD_DIVISION_BY_LANES] = {{"division lane by lane"}, POOR, ADDS,
        "x86 cannot divide vectors of integers; use 32-bit operands or a constant divisor, and "
        "leave the pass 'lower-division' on"},
    [HD_CALL_KEPT] = {{"call"}, FAIR, ADDS, "the function was not inlined here"},
};
// clang-format on

void hd_note_set_outcome(HdNote *note, HdOutcome outcome)
{
    const HdOutcomeInfo *info = &hd_outcomes[outcome];
    note->outcome = outcome;
    note->remark.outcome = info->words[note->remark.kind == HD_REMARK_STORE && info->words[1]];
    note->remark.cost = info->cost;
    note->remark.reason = info->reason;
}
