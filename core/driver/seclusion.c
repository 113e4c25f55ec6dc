/* A child process's own side: it runs nothing of the host's, holds none of its files, and leaves
 * word of how it died. */
#define _GNU_SOURCE /* closefrom, on_exit, and the registers of a signal's context */
#include <errno.h>
#include <fcntl.h>
#include <llvm-c/ErrorHandling.h>
#include <signal.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/scarcity.h"
#include "driver/child.h"

enum { STANDARD_STREAMS = 3, HANDLER_STACK_SIZE = 64 << 10, MICROSECONDS_PER_LOOK = 20000 };

/* A signal's handler can reach nothing but a global. Only a child ever sets these. */
static HdChildPage *page;
static int socket_to_parent;

/* ---- Deaths ---- */

static void note_fault(int signal)
{
    page->signal = signal;
    page->lacks_memory = signal == SIGABRT && errno == ENOMEM;
    _exit(EXIT_FAILURE);
}

/* It is registered last, so the host's own handlers never get their turn. */
static void leave_at_once(int status, void *unused)
{
    (void)status, (void)unused;
    _exit(EXIT_FAILURE);
}

static void note_fatal_error(const char *reason)
{
    dprintf(STDERR_FILENO, "\nLLVM ERROR: %s\n", reason);
    _exit(EXIT_FAILURE);
}

/* A process of one thread that waits for a lock will wait for ever. The kernel has set the
 * registers to repeat the call that this signal interrupted. */
static void look_for_deadlock(int signal, siginfo_t *info, void *interrupted)
{
    (void)signal, (void)info;
    enum { LINKS_WITH_ONE_THREAD = 3 };
    const greg_t *registers = ((const ucontext_t *)interrupted)->uc_mcontext.gregs;
    const unsigned char *next = (const unsigned char *)registers[REG_RIP]; // NOLINT(*int-to-ptr)
    int error = errno;
    struct stat threads;
    if (registers[REG_RAX] == SYS_futex && next[0] == 0x0f && next[1] == 0x05 &&
        stat("/proc/self/task", &threads) == 0 && threads.st_nlink == LINKS_WITH_ONE_THREAD) {
        if (page->looks_at_lock++) /* once may be a call that was about to return at once */
            _exit(page->is_blocked = true);
    } else {
        page->looks_at_lock = 0;
    }
    errno = error;
}

/* Every other signal stays blocked, so no handler of the host's runs. */
static void take_over_signals(HdArena *arena)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};
    stack_t stack = {.ss_sp = hd_arena_alloc(arena, HANDLER_STACK_SIZE),
                     .ss_size = HANDLER_STACK_SIZE};
    sigaltstack(&stack, NULL);
    sigset_t handled;
    sigemptyset(&handled);
    for (size_t i = 0; i < HD_COUNT(faults); i++) {
        sigaction(faults[i], &(struct sigaction){.sa_handler = note_fault, .sa_flags = SA_ONSTACK},
                  NULL);
        sigaddset(&handled, faults[i]);
    }
    sigaddset(&handled, SIGALRM);
    sigaction(
        SIGALRM,
        &(struct sigaction){.sa_sigaction = look_for_deadlock, .sa_flags = SA_SIGINFO | SA_RESTART},
        NULL);
    struct timeval period = {.tv_usec = MICROSECONDS_PER_LOOK};
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
    pthread_sigmask(SIG_UNBLOCK, &handled, NULL);
}

/* ---- Files and memory ---- */

static void drop_files(const HdChildSetup *setup)
{
    __fpurge(stdin);
    __fpurge(stdout);
    __fpurge(stderr);
    int kept[] = {open("/dev/null", O_RDONLY), setup->standard_output, setup->standard_error};
    /* A script may still write to a file of the host's, so the socket must not take its number. */
    socket_to_parent = fcntl(setup->socket, F_DUPFD_CLOEXEC, STANDARD_STREAMS);
    if (socket_to_parent < 0)
        _exit(EXIT_FAILURE);
    /* If the host has closed its standard streams, these may lie in each other's places. */
    for (int i = 0; i < STANDARD_STREAMS; i++)
        kept[i] = fcntl(kept[i], F_DUPFD, STANDARD_STREAMS);
    for (int i = 0; i < STANDARD_STREAMS; i++)
        dup2(kept[i], i);
    for (int file = STANDARD_STREAMS; file < socket_to_parent; file++)
        close(file);
    closefrom(socket_to_parent + 1);
}

/* The limit is on writable memory, of which the host may have any amount already. */
static void limit_memory(size_t most_bytes)
{
    enum { FIELDS_BEFORE_DATA = 5 };
    char text[256] = "", *at = text;
    int file = open("/proc/self/statm", O_RDONLY);
    struct rlimit limit;
    if (file < 0 || read(file, text, sizeof text - 1) <= 0 || getrlimit(RLIMIT_DATA, &limit) != 0)
        note_fatal_error("the limit on memory needs /proc");
    close(file);
    rlim_t pages = 0;
    for (int i = 0; i <= FIELDS_BEFORE_DATA; i++)
        pages = strtoull(at, &at, 10);
    rlim_t wanted = pages * getpagesize() + HD_MIN(most_bytes, SIZE_MAX / 2);
    limit.rlim_cur = HD_MIN(limit.rlim_cur, wanted);
    setrlimit(RLIMIT_DATA, &limit);
}

/* ---- Messages ---- */

static void send_message(HdMessageKind kind, HdBytes bytes)
{
    HdMessage message = {kind, bytes.size};
    if (!hd_os_write_all(socket_to_parent, (const char *)&message, sizeof message) ||
        !hd_os_write_all(socket_to_parent, bytes.data, bytes.size))
        _exit(EXIT_FAILURE);
}

static void receive(void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = read(socket_to_parent, (char *)bytes + done, size - done);
        if (count <= 0)
            _exit(EXIT_FAILURE);
        done += count;
    }
}

HdBytes hd_child_fetch(HdArena *arena, const char *path)
{
    send_message(HD_MESSAGE_PATH, (HdBytes){path, strlen(path)});
    HdMessage answer;
    receive(&answer, sizeof answer);
    char *bytes = hd_arena_alloc(arena, answer.size + 1);
    receive(bytes, answer.size);
    errno = (int)answer.code;
    return answer.code ? (HdBytes){0} : (HdBytes){bytes, answer.size};
}

void hd_child_note_step(HdContext *context, const char *format, ...)
{
    if (!context->is_in_child)
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(page->step, sizeof page->step, format, arguments);
    va_end(arguments);
}

void hd_child_main(HdContext *context, const HdChildSetup *setup)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != setup->parent)
        _exit(EXIT_FAILURE);
    prctl(PR_SET_DUMPABLE, 0);
    page = setup->page;
    take_over_signals(&context->arena);
    drop_files(setup);
    on_exit(leave_at_once, NULL); /* libheddle.so drops what it gives to atexit */
    LLVMInstallFatalErrorHandler(note_fatal_error);
    hd_assume_ample_memory();
    if (setup->most_bytes)
        limit_memory(setup->most_bytes);

    /* The parent watches the clock and the host's flag, and owns any other children. */
    context->limits.is_cancelled = NULL;
    context->limits.seconds = 0;
    context->children.count = 0;
    context->is_in_child = true;
    context->depth = 0;
    errno = 0;
    HdBytes result = setup->work(setup->data);
    (void)fflush(stdout);
    (void)fflush(stderr);
    send_message(HD_MESSAGE_RESULT, result);
    _exit(EXIT_SUCCESS);
}
