/* Cancels a compile, and bounds its time. */
#include <time.h>

#include "driver/context.h"

double hd_seconds_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

const char *hd_context_stop_cause(HdContext *context)
{
    const HdLimits *limits = &context->limits;
    if (context->stop_cause)
        return context->stop_cause;
    if (limits->is_cancelled && limits->is_cancelled(limits->user))
        context->stop_cause = "was cancelled";
    else if (limits->seconds > 0 && hd_seconds_now() - context->start > limits->seconds)
        context->stop_cause =
            hd_format(&context->arena, "passed its time limit of %g s", limits->seconds);
    return context->stop_cause;
}

bool hd_context_should_stop(HdContext *context)
{
    HdDiagnostics *diagnostics = &context->diagnostics;
    if (!hd_context_stop_cause(context))
        return false;
    hd_error(diagnostics, (HdLoc){0}, "the compile %s", context->stop_cause);
    /* What the stages say as they unwind is noise, and this hides it. */
    diagnostics->errors = HD_MAX(diagnostics->errors, (size_t)HD_MAX_ERRORS + 1);
    return true;
}

static bool should_stop(void *context)
{
    return hd_context_should_stop(context);
}

void hd_context_set_limits(HdContext *context, const HdLimits *limits)
{
    context->limits = *limits;
    context->start = hd_seconds_now();
    context->stop_cause = NULL;
    context->diagnostics.should_stop = should_stop;
    context->diagnostics.stop_user = context;
}
