/* Makes the list of remarks from the IR as it stands, the passes' notes and the source. */
#include <llvm-c/DebugInfo.h>
#include <stdlib.h>
#include <string.h>

#include "passes/remarks/remarks_parts.h"

typedef struct Report {
    HdRemarks *remarks;
    HdArena arena;
    HdNames keys;
    HdMap facts; /* by key */
    HdNotes found;
    bool is_gpu;
} Report;

/* What a key says of a note's place. The last two also tell its copies apart. */
typedef enum Fact {
    LINE_HAS_CODE, /* detail: the path, or HD_PATHS for any */
    IS_WRITTEN,    /* detail: the kind */
    HAS_OUTCOME,   /* detail: the kind */
    HAS_OUTSIDE_OUTCOME,
    IS_NOTED,         /* detail: the outcome and the kind */
    IS_BRANCHED,      /* detail: the path */
    IS_LOOPED,        /* likewise, for a branch that leaves a loop */
    IS_LISTED,        /* detail: the words and the kind */
    SITE_IS_REPLACED, /* detail: the kind */
    SITE_IS_NOTED,    /* detail: the outcome and the kind */
} Fact;

static const char *key_of(Report *report, Fact fact, const HdNote *note, uint64_t detail)
{
    uint64_t key[] = {fact,
                      (uintptr_t)note->remark.file,
                      note->remark.line,
                      fact == LINE_HAS_CODE ? 0 : note->remark.column,
                      fact >= SITE_IS_REPLACED ? note->calls : 0,
                      fact >= SITE_IS_REPLACED ? note->path : 0,
                      detail};
    return hd_intern(&report->arena, &report->keys, key, sizeof key);
}

static void learn(Report *report, Fact fact, const HdNote *note, uint64_t detail, const void *value)
{
    hd_map_put(&report->arena, &report->facts, key_of(report, fact, note, detail), value);
}

static const void *recall(Report *report, Fact fact, const HdNote *note, uint64_t detail)
{
    return hd_map_get(&report->facts, key_of(report, fact, note, detail));
}

static uint64_t of_kind(const HdNote *note, HdOutcome outcome)
{
    return (uint64_t)note->remark.kind * HD_OUTCOMES + outcome;
}

/* Whether this module's exports run the code of a line. */
static bool is_reached(Report *report, const HdNote *note)
{
    return recall(report, LINE_HAS_CODE, note, HD_PATH_MAIN) ||
           recall(report, HAS_OUTCOME, note, note->remark.kind);
}

static bool is_access(const HdNote *note)
{
    return note->remark.kind == HD_REMARK_LOAD || note->remark.kind == HD_REMARK_STORE;
}

/* A copy inherits what was said before it was made. */
static const HdNote *said_at(Report *report, HdNote site, HdOutcome outcome)
{
    const HdNote *said = recall(report, SITE_IS_NOTED, &site, of_kind(&site, outcome));
    site.path = HD_PATH_MAIN;
    return said ? said : recall(report, SITE_IS_NOTED, &site, of_kind(&site, outcome));
}

static void add(Report *report, HdNote note)
{
    if (!note.remark.line)
        return;
    const HdNote *obstacle = said_at(report, note, HD_OBSTACLE);
    if (obstacle && note.remark.cost != HD_COST_GOOD && note.outcome != HD_SAID_BY_HOST)
        note.remark.reason =
            hd_format(&report->arena, "%s; %s", note.remark.reason, obstacle->remark.reason);
    /* What a fallback or a tail does says nothing of the main path. */
    if (note.outcome != HD_SAID_BY_HOST &&
        (note.path == HD_PATH_MAIN || note.path == HD_PATH_OUTSIDE))
        learn(report, note.path == HD_PATH_MAIN ? HAS_OUTCOME : HAS_OUTSIDE_OUTCOME, &note,
              note.remark.kind, report);
    hd_push(&report->arena, &report->found, note);
}

/* Several passes may each have a reason to leave an access alone. */
static const HdNote *with_earlier_obstacles(Report *report, const HdNote *note)
{
    const HdNote *earlier = recall(report, SITE_IS_NOTED, note, of_kind(note, HD_OBSTACLE));
    enum { LONGEST = 400 };
    if (!earlier)
        return note;
    if (strstr(earlier->remark.reason, note->remark.reason) ||
        strlen(earlier->remark.reason) > LONGEST)
        return earlier;
    HdNote *both = hd_new(&report->arena, HdNote);
    *both = *note;
    both->remark.reason =
        hd_format(&report->arena, "%s; %s", earlier->remark.reason, note->remark.reason);
    return both;
}

static void index_notes(Report *report)
{
    const HdRemarks *remarks = report->remarks;
    HD_EACH (i, remarks->source) {
        const HdNote *note = &remarks->source.items[i];
        learn(report, IS_WRITTEN, note, note->remark.kind, note);
    }
    HD_EACH (i, remarks->notes) {
        const HdNote *note = &remarks->notes.items[i];
        if (note->outcome == HD_OBSTACLE)
            note = with_earlier_obstacles(report, note);
        learn(report, SITE_IS_NOTED, note, of_kind(note, note->outcome), note);
        if (note->path == HD_PATH_MAIN ||
            !recall(report, IS_NOTED, note, of_kind(note, note->outcome)))
            learn(report, IS_NOTED, note, of_kind(note, note->outcome), note);
        if (hd_outcomes[note->outcome].role == HD_NOTE_REPLACES)
            learn(report, SITE_IS_REPLACED, note, note->remark.kind, note);
    }
}

static bool is_broadcast(LLVMValueRef load)
{
    HD_EACH_USE (use, load) {
        LLVMValueRef user = LLVMGetUser(use);
        LLVMUseRef next = LLVMIsAInsertElementInst(user) ? LLVMGetFirstUse(user) : NULL;
        if (next && LLVMIsUndef(LLVMGetOperand(user, 0)) &&
            LLVMIsAShuffleVectorInst(LLVMGetUser(next)))
            return true;
    }
    return false;
}

/* Whether an access is only a piece of the code that a note stands for. */
static bool is_piece(Report *report, const HdNote *note)
{
    HdRemarkKind kind = note->remark.kind;
    HdRemarkKind other = kind == HD_REMARK_LOAD ? HD_REMARK_STORE : HD_REMARK_LOAD;
    return note->outcome != HD_AS_GATHER && (recall(report, SITE_IS_REPLACED, note, kind) ||
                                             (!recall(report, IS_WRITTEN, note, kind) &&
                                              recall(report, SITE_IS_REPLACED, note, other)));
}

static const HdNote *explanation(Report *report, const HdNote *note)
{
    static const HdOutcome vectors[] = {HD_AS_RUNS, HD_AS_TESTED};
    bool is_vector = note->outcome == HD_AS_VECTOR || note->outcome == HD_AS_MASKED_VECTOR;
    for (size_t i = 0; is_vector && i < HD_COUNT(vectors); i++) {
        const HdNote *special = said_at(report, *note, vectors[i]);
        if (special)
            return special;
    }
    return said_at(report, *note, note->outcome);
}

static void read_access(Report *report, LLVMValueRef instruction, HdTouch touch)
{
    if (touch.outcome == HD_AS_SCALAR && !touch.is_store && is_broadcast(instruction))
        touch.outcome = HD_AS_BROADCAST;
    if (report->is_gpu && hd_remarks_is_local(touch.address))
        touch.outcome = HD_AS_PER_THREAD;
    HdNote note = hd_note_at(report->remarks, instruction, touch.outcome);
    if (is_piece(report, &note))
        return;
    if (!report->is_gpu && touch.outcome != HD_AS_GATHER && hd_remarks_is_local(touch.address))
        note.remark.reason = "a local variable or a temporary stayed in memory";
    const HdNote *said = explanation(report, &note);
    if (said) {
        note.outcome = said->outcome;
        note.remark = said->remark;
    }
    add(report, note);
}

static bool leaves_loop(const HdCfg *cfg, const HdBlock *block, LLVMValueRef branch)
{
    return block->loop && hd_loop_is_left_by(cfg, block->loop, branch);
}

static bool divides_lanes(LLVMValueRef instruction)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    return hd_ir_is_division(opcode) && hd_ir_lanes(LLVMTypeOf(instruction));
}

static void read_division(Report *report, LLVMValueRef division)
{
    bool is_constant = LLVMIsConstant(LLVMGetOperand(division, 1));
    HdNote note = hd_note_at(report->remarks, division,
                             is_constant ? HD_DIVISION_MULTIPLIED : HD_DIVISION_BY_LANES);
    note.remark.pass = "llvm";
    if (is_constant)
        note.remark.reason = "the divisor is a constant";
    add(report, note);
}

static void read_call(Report *report, LLVMValueRef call, LLVMValueRef callee)
{
    size_t size;
    const char *name = hd_ir_source_name(callee, &size);
    HdNote note = hd_note_at(report->remarks, call, HD_CALL_KEPT);
    note.remark.pass = "llvm";
    if (LLVMGetSubprogram(callee))
        note.remark.reason =
            hd_format(&report->arena, "'%.*s' was not inlined here", (int)size, name);
    /* An export's two forms call each other at the function's own line. */
    if (LLVMInstructionGetDebugLoc(call) &&
        hd_ir_location(&report->arena, callee).line != note.remark.line)
        add(report, note);
}

static void read_block(Report *report, const HdCfg *cfg, const HdBlock *block)
{
    LLVMMetadataRef last = NULL;
    HD_EACH_INSTRUCTION (instruction, block->ref) {
        LLVMMetadataRef at = LLVMInstructionGetDebugLoc(instruction);
        bool has_line = at && LLVMDILocationGetLine(at);
        bool is_branch =
            LLVMIsATerminatorInst(instruction) && LLVMGetNumSuccessors(instruction) > 1;
        if (has_line && (at != last || is_branch)) {
            HdNote note = hd_note_at(report->remarks, instruction, HD_BRANCH_GONE);
            learn(report, LINE_HAS_CODE, &note, note.path, report);
            learn(report, LINE_HAS_CODE, &note, HD_PATHS, report);
            if (is_branch)
                learn(report, IS_BRANCHED, &note, note.path, report);
            if (is_branch && leaves_loop(cfg, block, instruction))
                learn(report, IS_LOOPED, &note, note.path, report);
        }
        last = at;
        HdTouch touch;
        if (hd_remarks_read_touch(instruction, &touch)) {
            /* One that has lost its place is charged to its function only if it is slow. */
            if (has_line || touch.outcome == HD_AS_GATHER)
                read_access(report, instruction, touch);
        } else if (divides_lanes(instruction)) {
            read_division(report, instruction);
        } else if (hd_ir_defined_callee(instruction)) {
            read_call(report, instruction, hd_ir_defined_callee(instruction));
        }
    }
}

static bool has_outcome(Report *report, const HdNote *note)
{
    return recall(report, HAS_OUTCOME, note, note->remark.kind) ||
           (recall(report, HAS_OUTSIDE_OUTCOME, note, note->remark.kind) &&
            !is_reached(report, note));
}

static void settle_access(Report *report, HdNote note)
{
    if (has_outcome(report, &note))
        return;
    const HdNote *said = recall(report, IS_NOTED, &note, of_kind(&note, HD_AS_SELECTS));
    if (!said)
        said = recall(report, IS_NOTED, &note, of_kind(&note, HD_AS_NO_ACCESS));
    if (said)
        note = *said;
    note.path = HD_PATH_MAIN;
    add(report, note);
}

/* Code that no export of this module reaches has no other main path. */
static bool holds_on_main_path(Report *report, Fact fact, const HdNote *note)
{
    return recall(report, fact, note, HD_PATH_MAIN) ||
           (!is_reached(report, note) && recall(report, fact, note, HD_PATH_OUTSIDE));
}

static void settle_statement(Report *report, HdNote note)
{
    bool is_loop = note.remark.kind == HD_REMARK_LOOP;
    bool is_varying = note.outcome == HD_BRANCH_MASKED || note.outcome == HD_LOOP_VARYING;
    /* A pass cannot tell the test of a loop from that of an `if`. */
    HdNote branch = note;
    branch.remark.kind = HD_REMARK_BRANCH;
    const HdNote *proof =
        recall(report, IS_NOTED, &note, of_kind(&branch, HD_BRANCH_PROVED_UNIFORM));
    const HdNote *dropped = recall(report, IS_NOTED, &note, of_kind(&branch, HD_BRANCH_MASKED));
    /* The branches of a loop with jumps in it may all be at other lines. */
    bool is_gone = note.outcome == HD_LOOP_UNIFORM
                       ? !holds_on_main_path(report, IS_LOOPED, &note)
                       : !is_loop && !recall(report, LINE_HAS_CODE, &note, HD_PATHS);
    if (is_gone) {
        hd_note_set_outcome(&note, is_loop ? HD_LOOP_GONE : HD_BRANCH_GONE);
        note.remark.pass = "llvm";
        const HdNote *unrolled = recall(report, IS_NOTED, &note, of_kind(&note, HD_LOOP_GONE));
        if (unrolled)
            note.remark = unrolled->remark;
    } else if (is_varying && proof) {
        hd_note_set_outcome(&note, is_loop ? HD_LOOP_PROVED_UNIFORM : HD_BRANCH_PROVED_UNIFORM);
        note.remark.reason = proof->remark.reason;
        note.remark.pass = proof->remark.pass;
    } else if (note.outcome == HD_BRANCH_MASKED && report->is_gpu) {
        hd_note_set_outcome(&note, HD_BRANCH_DIVERGENT);
    } else if (note.outcome == HD_BRANCH_MASKED && holds_on_main_path(report, IS_BRANCHED, &note)) {
        hd_note_set_outcome(&note, HD_BRANCH_GUARDED);
    } else if (note.outcome == HD_BRANCH_MASKED && dropped) {
        note.remark = dropped->remark;
    } else if (note.outcome == HD_LOOP_FOREACH && has_outcome(report, &note)) {
        return;
    }
    add(report, note);
}

static int compare(const void *first, const void *second)
{
    const HdRemark *a = first, *b = second;
    int order = strcmp(a->file, b->file);
    const int64_t steps[] = {(int64_t)a->line - b->line,  (int64_t)a->column - b->column,
                             (int64_t)a->path - b->path,  (int64_t)a->kind - b->kind,
                             (int64_t)b->cost - a->cost,  strcmp(a->outcome, b->outcome),
                             strcmp(a->reason, b->reason)};
    for (size_t i = 0; !order && i < HD_COUNT(steps); i++)
        order = (steps[i] > 0) - (steps[i] < 0);
    return order;
}

/* Lists an outcome once for each place, on the best path that has it. */
static bool is_news(Report *report, const HdNote *note)
{
    if (note->path == HD_PATH_OUTSIDE && note->outcome != HD_AS_GATHER && is_reached(report, note))
        return false;
    bool has_many = note->outcome == HD_LOOP_VERSIONED || note->outcome == HD_SAID_BY_HOST;
    const char *words = hd_format(&report->arena, "%d %s %s", (int)note->remark.kind,
                                  note->remark.outcome, has_many ? note->remark.reason : "");
    uintptr_t detail = (uintptr_t)hd_intern_string(&report->arena, &report->keys, words);
    if (recall(report, IS_LISTED, note, detail))
        return false;
    learn(report, IS_LISTED, note, detail, report);
    return true;
}

static const HdRemark *list_found(Report *report, size_t *count)
{
    HdRemarks *remarks = report->remarks;
    HD_LIST(HdRemark) list = {hd_new_array(remarks->arena, HdRemark, 0), 0, 0};
    for (unsigned path = 0; path < HD_PATHS; path++) {
        HD_EACH (i, report->found) {
            const HdNote *note = &report->found.items[i];
            if (note->path != path || !is_news(report, note))
                continue;
            HdRemark remark = note->remark;
            remark.path = path != HD_PATH_OUTSIDE    ? (HdRemarkPath)path
                          : is_reached(report, note) ? HD_PATH_FALLBACK
                                                     : HD_PATH_MAIN;
            remark.reason = hd_intern_string(remarks->arena, remarks->names, remark.reason);
            hd_push(remarks->arena, &list, remark);
        }
    }
    qsort(list.items, list.count, sizeof *list.items, compare);
    *count = list.count;
    return list.items;
}

const HdRemark *hd_remarks_report(HdRemarks *remarks, LLVMModuleRef module, size_t *count)
{
    Report report = {.remarks = remarks, .is_gpu = strstr(LLVMGetTarget(module), "nvptx")};
    hd_remarks_find_paths(remarks, module);
    index_notes(&report);
    HD_EACH (i, remarks->notes)
        if (hd_outcomes[remarks->notes.items[i].outcome].role != HD_NOTE_EXPLAINS)
            add(&report, remarks->notes.items[i]);
    HD_EACH_FUNCTION (function, module) {
        const HdCfg *cfg =
            LLVMIsDeclaration(function) ? NULL : hd_cfg_build(&report.arena, function);
        for (size_t i = 0; cfg && i < cfg->blocks.count; i++)
            read_block(&report, cfg, cfg->blocks.items[i]);
    }
    HD_EACH (i, remarks->source) {
        const HdNote *note = &remarks->source.items[i];
        (is_access(note) ? settle_access : settle_statement)(&report, *note);
    }
    const HdRemark *list = list_found(&report, count);
    hd_arena_release(&report.arena);
    return list;
}
