/* Remarks: what became of each access, branch and loop of the source, and why.
 *
 * Passes leave notes at source positions as they go. The report reads the IR as it then stands, and
 * takes from the notes only what the IR cannot show. See docs/remarks.md. */
#ifndef HD_PASSES_REMARKS_REMARKS_H
#define HD_PASSES_REMARKS_REMARKS_H

#include "ir/location.h"
#include "ir/loop.h"
#include "passes/pass.h"

/* The words for each are in remarks_outcomes.c. */
typedef enum HdOutcome {
    HD_SAID_BY_HOST,
    HD_OBSTACLE, /* no outcome: why a pass left an access alone, which is added to a poor one */

    HD_AS_SCALAR,
    HD_AS_BROADCAST,
    HD_AS_VECTOR,
    HD_AS_MASKED_VECTOR,
    HD_AS_PACKED,
    HD_AS_GATHER,
    HD_AS_BLOCK,
    HD_AS_ATOMIC,
    HD_AS_TESTED,
    HD_AS_RUNS,
    HD_AS_SELECTS,
    HD_AS_REGISTERS,
    HD_AS_NO_ACCESS,
    HD_AS_STRIDED,
    HD_AS_RECORD,
    HD_AS_TABLE,
    HD_AS_UPDATE,
    HD_AS_READ_AHEAD,
    HD_AS_WHOLE_VECTOR,
    HD_AS_LANES,
    HD_AS_SHARED,
    HD_AS_COMPRESSED,
    HD_AS_INDICES,
    HD_AS_WARP_UNIFORM,
    HD_AS_COALESCED,
    HD_AS_UNCOALESCED,
    HD_AS_PER_THREAD,

    HD_BRANCH_UNIFORM,
    HD_BRANCH_PROVED_UNIFORM,
    HD_BRANCH_MASKED,
    HD_BRANCH_GUARDED,
    HD_BRANCH_DIVERGENT,
    HD_BRANCH_GONE,

    HD_LOOP_UNIFORM,
    HD_LOOP_UNIFORM_WITH_JUMPS,
    HD_LOOP_PROVED_UNIFORM,
    HD_LOOP_VARYING,
    HD_LOOP_VARYING_WITH_JUMPS,
    HD_LOOP_SERIAL,
    HD_LOOP_FOREACH,
    HD_LOOP_GONE,
    HD_LOOP_SPLIT,
    HD_LOOP_MASKED,
    HD_LOOP_INTERLEAVED,
    HD_LOOP_ONE_GANG,
    HD_LOOP_JAMMED,
    HD_LOOP_VERSIONED,
    HD_LOOP_UNROLLED,
    HD_LOOP_FILLED,
    HD_LOOP_SPREAD,
    HD_LOOP_NOT_SPREAD,

    HD_DIVISION_MULTIPLIED,
    HD_DIVISION_AS_FLOATS,
    HD_DIVISION_BY_LANES,
    HD_CALL_KEPT,
    HD_OUTCOMES
} HdOutcome;

typedef struct HdRemarks HdRemarks;

/* ---- For passes. Each does nothing unless the module keeps remarks. ---- */

/* Says what is done with an instruction, which must still be in its function. The reason is a
 * sentence in the style of a diagnostic. Its arguments are evaluated only if remarks are kept. */
#define hd_remark(run, instruction, outcome, ...)                                                  \
    ((run)->input->remarks ? hd_remark_now((run), (instruction), (outcome), __VA_ARGS__) : (void)0)
HD_PRINTF(4, 5)
void hd_remark_now(const HdPassRun *run, LLVMValueRef instruction, HdOutcome outcome,
                   const char *format, ...);
/* The same in the pass's own words. It reads all of `remark` but the place, the pass and the path.
 */
void hd_remark_freely(const HdPassRun *run, LLVMValueRef instruction, const HdRemark *remark);
/* Says that blocks are a copy off the main path. That goes with the code wherever it is moved. */
void hd_remark_path(const HdPassRun *run, const LLVMBasicBlockRef *blocks, size_t count,
                    HdRemarkPath path);
/* The same for the copies that a map has of the blocks. */
void hd_remark_copied_path(const HdPassRun *run, HdBlockRefs blocks, const HdMap *copies,
                           HdRemarkPath path);
/* The branch at which to remark on a loop. */
LLVMValueRef hd_remark_loop_test(const HdCfg *cfg, const HdLoop *loop);

/* ---- For the front end and the driver ---- */

/* Everything lasts as long as the arena. */
HdRemarks *hd_remarks_create(HdArena *arena, HdNames *names);
void hd_remarks_append(HdRemarks *remarks, const HdRemarks *other);
/* A branch or a loop as it is written. */
void hd_remarks_add_statement(HdRemarks *remarks, HdLoc loc, HdOutcome outcome);
/* Lists the accesses in what the front end made, so that each gets an outcome. */
void hd_remarks_add_accesses(HdRemarks *remarks, LLVMModuleRef module);
void hd_remarks_begin_pass(HdRemarks *remarks, const char *name, LLVMModuleRef module);
/* These go round LLVM's passes, which take the position off what they hoist. */
void hd_remarks_pin_places(HdRemarks *remarks, LLVMModuleRef module);
void hd_remarks_restore_places(HdRemarks *remarks, LLVMModuleRef module);
const HdRemark *hd_remarks_report(HdRemarks *remarks, LLVMModuleRef module, size_t *count);

#endif
