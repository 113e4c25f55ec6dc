/* The clock, and threads of Heddle's own. They are inline so that the runtime and the bindings,
 * which link without the core, can share them. */
#ifndef HEDDLE_INTERNAL_POSIX_H
#define HEDDLE_INTERNAL_POSIX_H

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <time.h>

/* Of CLOCK_MONOTONIC. */
static inline double hd_seconds_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Holds back every signal but a fault, which must reach its handler. Returns the mask to restore.
 */
static inline sigset_t hd_block_signals(void)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
    sigset_t blocked, earlier;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &earlier);
    return earlier;
}

static inline void hd_restore_signals(const sigset_t *earlier)
{
    pthread_sigmask(SIG_SETMASK, earlier, NULL);
}

/* The thread leaves the host's signals to the host's threads. */
static inline bool hd_start_thread(pthread_t *thread, void *(*work)(void *data), void *data)
{
    sigset_t earlier = hd_block_signals();
    bool has_started = pthread_create(thread, NULL, work, data) == 0;
    hd_restore_signals(&earlier);
    return has_started;
}

#endif
