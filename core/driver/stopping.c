/* Cancels a compile, and bounds its time. */
#include "driver/context.h"
#include "heddle/internal/posix.h"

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
    if (!context->has_stopped_child || !diagnostics->errors)
        hd_error(diagnostics, (HdLoc){0}, "the compile %s", context->stop_cause);
    hd_diagnostics_give_up(diagnostics);
    return true;
}

void hd_context_set_limits(HdContext *context, const HdLimits *limits)
{
    context->limits = *limits;
    context->start = hd_seconds_now();
    context->stop_cause = NULL;
    context->has_stopped_child = false;
}
