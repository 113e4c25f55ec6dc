/* Hot reload: a worker thread compiles, and swaps the program that other threads acquire. */
#define _GNU_SOURCE /* a thread's name, and pthread_cond_clockwait */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "heddle/internal/posix.h"
#include "lua-bindings/host/options.h"
#include "lua-bindings/host/report.h"
#include "lua-bindings/host/signatures.h"
#include "lua-bindings/host/watch.h"

struct HdLive {
    _Atomic(HdProgram *) program;
    /* The threads that may have read `program` and not yet retained it. They join the count that
     * `phase` names, so the other drains however many keep coming. */
    atomic_uint acquiring[2], phase;

    atomic_bool is_superseded; /* the compile that runs is no longer wanted */

    HdLiveOptions settings;
    pthread_t worker;

    /* The worker's alone. */
    HdOptions *options;
    HdWatch watch;
    bool has_just_dropped;

    /* Guards the rest. Nobody compiles, frees code or reads a file with it held. */
    pthread_mutex_t lock;
    pthread_cond_t has_work, is_idle;
    HdOptions *next_options;
    HdReport *report;
    bool is_requested, is_compiling, is_stopping;
};

/* ---- The swap ---- */

HdProgram *hd_live_acquire(HdLive *live)
{
    atomic_uint *acquiring = &live->acquiring[atomic_load(&live->phase)];
    atomic_fetch_add(acquiring, 1);
    HdProgram *program = atomic_load(&live->program);
    if (program)
        hd_program_retain(program);
    atomic_fetch_sub(acquiring, 1);
    return program;
}

/* A thread that read the old program had joined one of the counts before the exchange. So once
 * each has been seen at 0, every such thread is an owner. */
static void swap_take(HdLive *live, HdProgram *program)
{
    HdProgram *old = atomic_exchange(&live->program, program);
    for (int round = 0; round < 2; round++) {
        const atomic_uint *acquiring = &live->acquiring[atomic_fetch_xor(&live->phase, 1)];
        while (atomic_load(acquiring))
            nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    }
    hd_program_release(old);
}

/* ---- The worker ---- */

static HdReport *check_signatures_take(HdLive *live, const HdProgram *program, HdReport *report)
{
    const HdProgram *running = atomic_load(&live->program);
    HdDifference difference;
    if (!program || !running || live->settings.allows_new_signatures ||
        !hd_signatures_differ(running, program, &difference))
        return report;
    return hd_report_with_error_take(report, difference.error);
}

static bool is_cancelled(void *user)
{
    const HdLive *live = user;
    const HdLimits *hosts = &live->options->limits;
    return atomic_load(&live->is_superseded) ||
           (hosts->is_cancelled && hosts->is_cancelled(hosts->user));
}

/* Returns NULL if the result was dropped: because a reload cancelled it, or a save overtook a
 * compile that nobody had asked for, which may thus have read half a file. Not twice running, or
 * steady saves would starve it. */
static HdReport *compile(HdLive *live, bool is_requested)
{
    HdReport *report;
    HdOptions options = *live->options;
    options.limits.is_cancelled = is_cancelled;
    options.limits.user = live;
    HdProgram *program = hd_compile(&options, &report);
    if (!program && atomic_load(&live->is_superseded)) {
        hd_report_destroy(report);
        return NULL;
    }
    if (live->settings.watch_milliseconds &&
        !hd_watch_follow(&live->watch, report, &live->options->host))
        report = hd_report_with_error_take(
            report, (HdDiagnostic){.message = "not enough memory to watch the files"});
    live->has_just_dropped = !is_requested && !live->has_just_dropped &&
                             hd_watch_look(&live->watch) != HD_WATCH_UNCHANGED;
    if (live->has_just_dropped) {
        hd_report_destroy(report);
        hd_program_release(program);
        return NULL;
    }
    report = check_signatures_take(live, program, report);
    if (hd_report_succeeded(report))
        swap_take(live, program);
    else
        hd_program_release(program);
    return report;
}

/* These three are entered and left with the lock held. */

static void publish_take(HdLive *live, HdReport *report)
{
    hd_report_destroy(live->report);
    live->report = report;
}

static bool is_called_on(const HdLive *live)
{
    return live->is_requested || live->is_stopping;
}

/* Until a compile is requested, a file has changed or the worker must stop. */
static void await_work(HdLive *live)
{
    HdWatchState state = HD_WATCH_UNCHANGED;
    while (!is_called_on(live) && state != HD_WATCH_CHANGED) {
        if (!live->watch.count) {
            pthread_cond_wait(&live->has_work, &live->lock);
            continue;
        }
        int64_t end = hd_watch_milliseconds() + (state == HD_WATCH_SETTLING
                                                     ? HD_WATCH_SETTLE_MILLISECONDS
                                                     : live->settings.watch_milliseconds);
        struct timespec deadline = {end / 1000, end % 1000 * 1000000};
        if (pthread_cond_clockwait(&live->has_work, &live->lock, CLOCK_MONOTONIC, &deadline) == 0)
            continue;
        pthread_mutex_unlock(&live->lock);
        state = hd_watch_look(&live->watch);
        pthread_mutex_lock(&live->lock);
    }
}

static void *work(void *data)
{
    HdLive *live = data;
    pthread_setname_np(pthread_self(), "heddle-live");
    pthread_mutex_lock(&live->lock);
    for (await_work(live); !live->is_stopping; await_work(live)) {
        HdOptions *options = live->next_options;
        bool is_requested = live->is_requested;
        live->next_options = NULL;
        live->is_requested = false;
        live->is_compiling = true;
        atomic_store(&live->is_superseded, false);
        pthread_mutex_unlock(&live->lock);

        if (options) {
            hd_options_destroy(live->options);
            live->options = options;
        }
        HdReport *report = compile(live, is_requested);

        pthread_mutex_lock(&live->lock);
        if (report)
            publish_take(live, report);
        live->is_compiling = false;
        pthread_cond_broadcast(&live->is_idle);
    }
    pthread_mutex_unlock(&live->lock);
    return NULL;
}

/* ---- The host's side ---- */

static void free_live(HdLive *live)
{
    hd_program_release(atomic_load(&live->program));
    hd_report_destroy(live->report);
    hd_options_destroy(live->options);
    hd_options_destroy(live->next_options);
    hd_watch_clear(&live->watch);
    pthread_cond_destroy(&live->has_work);
    pthread_cond_destroy(&live->is_idle);
    pthread_mutex_destroy(&live->lock);
    free(live);
}

HdLive *hd_live_create(const HdOptions *options, const HdLiveOptions *live_options)
{
    HdLive *live = malloc(sizeof *live);
    if (!live)
        return NULL;
    *live = (HdLive){
        .settings = live_options ? *live_options : (HdLiveOptions){0},
        .options = hd_options_copy(options),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_work = PTHREAD_COND_INITIALIZER,
        .is_idle = PTHREAD_COND_INITIALIZER,
        .is_requested = true,
    };
    if (live->options && hd_start_thread(&live->worker, work, live))
        return live;
    free_live(live);
    return NULL;
}

void hd_live_reload(HdLive *live, const HdOptions *options)
{
    HdOptions *copy = options ? hd_options_copy(options) : NULL, *superseded = NULL;
    pthread_mutex_lock(&live->lock);
    if (copy) {
        superseded = live->next_options;
        live->next_options = copy;
    }
    if (options && !copy) {
        publish_take(live, hd_report_create(NULL, (HdBytes){0}));
    } else {
        live->is_requested = true;
        atomic_store(&live->is_superseded, true);
    }
    pthread_cond_signal(&live->has_work);
    pthread_mutex_unlock(&live->lock);
    hd_options_destroy(superseded);
}

static HdReport *take_report(HdLive *live, bool waits)
{
    pthread_mutex_lock(&live->lock);
    while (waits && (live->is_requested || live->is_compiling))
        pthread_cond_wait(&live->is_idle, &live->lock);
    HdReport *report = live->report;
    live->report = NULL;
    pthread_mutex_unlock(&live->lock);
    return report;
}

HdReport *hd_live_poll(HdLive *live)
{
    return take_report(live, false);
}

HdReport *hd_live_wait(HdLive *live)
{
    return take_report(live, true);
}

void hd_live_destroy(HdLive *live)
{
    if (!live)
        return;
    pthread_mutex_lock(&live->lock);
    live->is_stopping = true;
    atomic_store(&live->is_superseded, true);
    pthread_cond_signal(&live->has_work);
    pthread_mutex_unlock(&live->lock);
    pthread_join(live->worker, NULL);
    free_live(live);
}
