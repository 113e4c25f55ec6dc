/* Work in a forked copy of this process, on which isolation stands. See docs/safety.md. */
#ifndef HEDDLE_INTERNAL_CHILD_H
#define HEDDLE_INTERNAL_CHILD_H

#include "heddle/steps.h"

#pragma GCC visibility push(default)

typedef struct HdChild HdChild;

/* It runs in the child, which has only the calling thread and none of the host's open files. The
 * context's files are read by the parent. Nothing comes back but these bytes and what it prints. */
typedef HdBytes HdChildWork(void *data);

typedef enum HdChildEnd {
    HD_CHILD_FINISHED,
    HD_CHILD_FAILED,  /* it crashed, ran out of memory or could not start */
    HD_CHILD_STOPPED, /* by a cancel or by the limit on time */
    HD_CHILD_BLOCKED, /* on a lock that another thread held at the fork; start it again */
    HD_CHILD_REFUSED  /* a callback of the host's has reported an error */
} HdChildEnd;

/* Its parts belong to the context. */
typedef struct HdChildOutcome {
    HdChildEnd end;
    HdBytes result, standard_output, standard_error; /* if it finished */
    const char *cause; /* otherwise words to follow "the compile", such as "ran out of memory" */
    const char *step;  /* what it was doing, such as "generating code"; or else "" */
    const char *fatal_message; /* LLVM's, or else "" */
} HdChildOutcome;

/* The context's limits apply. With `has_default_limits`, HdLimits' defaults for a child do too. A
 * child that has not been waited for is killed when its context is destroyed. */
HdChild *hd_child_start(HdContext *context, HdChildWork *work, void *data, bool has_default_limits);
/* Call it once, on the same thread. It reports nothing itself. The context's next read of each file
 * that the child asked for gives the same bytes, so that work which was safe there is safe here. */
HdChildOutcome hd_child_wait(HdChild *child);

#pragma GCC visibility pop

#endif
