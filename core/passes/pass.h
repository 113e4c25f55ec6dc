/* The shape of a pass, and the driver that runs one. */
#ifndef HD_PASSES_PASS_H
#define HD_PASSES_PASS_H

#include <llvm-c/Target.h>

#include "base/diagnostics.h"
#include "heddle/steps.h"
#include "ir/build.h"
#include "target/target.h"

/* What the caller of the driver supplies. */
typedef struct HdPassInput {
    LLVMModuleRef module;
    const HdTarget *target;
    HdDiagnostics *diagnostics;
    const HdPassSetting *settings; /* one that the pass does not declare is an error */
    size_t setting_count;
    /* Looks up a reflect key; an absent one is 0. Returns false after reporting an error. */
    bool (*reflect)(void *user, const char *key, int64_t *value);
    void *user;
    bool is_skipped; /* these are as in HdPassRequest */
    const HdPassOverride *overrides;
    size_t override_count;
    void *state;               /* what the run's `state` starts as */
    struct HdRemarks *remarks; /* NULL unless they are kept; see passes/remarks/remarks.h */
} HdPassInput;

typedef struct HdPassRun {
    const HdPassInput *input;
    HdArena *arena; /* scratch, released when the pass ends */
    LLVMContextRef context;
    LLVMTargetDataRef layout;
    LLVMBuilderRef builder;
    const int64_t *options;    /* the value of each of the pass's options, in their order */
    void *reflect_user;        /* like `options`, that of the function last entered */
    void *state;               /* the pass's own */
    struct HdChooser *chooser; /* the driver's own */
} HdPassRun;

/* A pass gives one of `rewrite`, `run_function` and `run`. */
typedef struct HdPass {
    const char *name;
    const char *summary;
    const HdPassOption *options;
    size_t option_count;

    LLVMOpcode opcode; /* the instructions that `rewrite` sees; 0 for all */
    /* The builder stands before the instruction, at its source location. Returns NULL to keep it,
     * itself if it was edited, or else what replaces it; the driver then erases it. It may
     * split blocks and take instructions out of them, but frees none. What it builds or takes out
     * is not visited. */
    LLVMValueRef (*rewrite)(HdPassRun *run, LLVMValueRef instruction);
    /* These return whether they changed anything. Only functions with a body are visited. */
    bool (*run_function)(HdPassRun *run, LLVMValueRef function);
    bool (*run)(HdPassRun *run);
} HdPass;

/* NULL past the last. */
const HdPass *hd_pass_at(size_t index);
/* NULL if there is no pass of that name. */
const HdPass *hd_pass_find(const char *name);
/* Returns false after reporting an error. */
bool hd_pass_run(const HdPass *pass, const HdPassInput *input, bool *changed);

/* Makes the run's choices those for a function, and returns false if the pass must leave it alone.
 * The driver does this for `rewrite` and `run_function`; `run` does it itself. */
bool hd_pass_enter(HdPassRun *run, LLVMValueRef function);
/* Puts the builder before an instruction, at its source location. */
void hd_pass_position(HdPassRun *run, LLVMValueRef instruction);
/* Reports at an instruction's source line, or nowhere for NULL. An error fails the pass. */
HD_PRINTF(4, 5)
void hd_pass_report(HdPassRun *run, HdSeverity severity, LLVMValueRef instruction,
                    const char *format, ...);

#endif
