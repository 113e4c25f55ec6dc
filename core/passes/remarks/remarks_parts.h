/* What the files that keep and report remarks share. */
#ifndef HD_PASSES_REMARKS_REMARKS_PARTS_H
#define HD_PASSES_REMARKS_REMARKS_PARTS_H

#include "passes/remarks/remarks.h"

/* After the public paths: a function's body that only other kernel files can reach. */
enum { HD_PATH_OUTSIDE = HD_PATH_FALLBACK + 1, HD_PATHS };

typedef enum HdNoteRole {
    HD_NOTE_EXPLAINS, /* it counts only where the IR bears it out */
    HD_NOTE_REPLACES, /* it stands for whatever accesses the IR has at its site */
    HD_NOTE_ADDS,     /* it stands beside the outcome of its place */
} HdNoteRole;

typedef struct HdOutcomeInfo {
    const char *words[2]; /* the second is for a store, if they differ */
    HdRemarkCost cost;
    HdNoteRole role;
    const char *reason; /* for when no pass gave one */
} HdOutcomeInfo;

extern const HdOutcomeInfo hd_outcomes[HD_OUTCOMES];

typedef struct HdNote {
    HdRemark remark; /* its strings are interned, and its path is not filled in */
    HdOutcome outcome;
    unsigned path;
    uint64_t calls; /* a digest of the calls that it was inlined through */
} HdNote;

typedef HD_LIST(HdNote) HdNotes;

typedef struct HdPin {
    LLVMMetadataRef subprogram;
    LLVMMetadataRef location;
} HdPin;

struct HdRemarks {
    HdArena *arena;
    HdNames *names;
    HdNotes source; /* what was written, each with its outcome if nothing else is known */
    HdNotes notes;
    const char *pass;
    HdMap function_paths; /* as they were when the pass began */
    HD_LIST(HdPin) pins;
};

/* How an instruction reaches memory. False if it does not. */
typedef struct HdTouch {
    HdOutcome outcome;
    bool is_store;
    LLVMValueRef address;
} HdTouch;
bool hd_remarks_read_touch(LLVMValueRef instruction, HdTouch *touch);
bool hd_remarks_is_local(LLVMValueRef address);

/* One with the outcome's own words and reason. */
HdNote hd_note_at(HdRemarks *remarks, LLVMValueRef instruction, HdOutcome outcome);
void hd_note_set_outcome(HdNote *note, HdOutcome outcome);
/* Works out which functions only tails and fallbacks call, and marks the rare accesses. */
void hd_remarks_find_paths(HdRemarks *remarks, LLVMModuleRef module);
unsigned hd_remarks_path_of(const HdRemarks *remarks, LLVMValueRef instruction);

#endif
