/* Starts a child process, reads files for it, and says how it ended. */
#define _GNU_SOURCE /* memfd_create and its seals, memmem and sigdescr_np */
#include "driver/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "heddle/internal/posix.h"

enum {
    DEFAULT_SECONDS = 60,
    MILLISECONDS_PER_LOOK = 2,
    LARGEST_MESSAGE = 1 << 30,
    LONGEST_FATAL_MESSAGE = 300,
    MIB = 1 << 20
};
static const size_t default_bytes = (size_t)4 << 30;

struct HdChild {
    HdContext *context;
    HdChildSetup setup;
    pid_t id; /* 0 once it has gone */
    int socket, status;
    double seconds_left, last_look; /* under the default limit; both 0 under another */
    HdChildOutcome outcome;
};

/* ---- Starting and dismissing ---- */

/* What the child prints is kept in memory, up to a size that it cannot pass. To ask for more than
 * `ulimit -f` allows would end the host. */
static int open_capture(void)
{
    int file = memfd_create("heddle-child", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    if (file >= 0 && ftruncate(file, (off_t)HD_MIN(limit.rlim_cur, (rlim_t)HD_LARGEST_FILE)) == 0)
        fcntl(file, F_ADD_SEALS, F_SEAL_GROW);
    return file;
}

static void close_file(int *file)
{
    if (*file >= 0)
        close(*file);
    *file = -1;
}

static bool open_channels(HdChild *child)
{
    HdChildSetup *setup = &child->setup;
    void *page =
        mmap(NULL, sizeof *setup->page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    setup->page = page == MAP_FAILED ? NULL : page;
    int ends[2];
    if (!setup->page || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    child->socket = ends[0];
    setup->socket = ends[1];
    setup->standard_output = open_capture();
    setup->standard_error = open_capture();
    return setup->standard_output >= 0 && setup->standard_error >= 0;
}

static void start(void *data)
{
    HdChild *child = data;
    sigset_t all, hosts;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &hosts);
    pid_t id = open_channels(child) ? fork() : -1;
    if (id == 0)
        hd_child_main(child->context, &child->setup);
    if (id > 0)
        child->id = id;
    else
        child->outcome.cause =
            hd_format(&child->context->arena, "could not start its process: %s", strerror(errno));
    pthread_sigmask(SIG_SETMASK, &hosts, NULL);
    close_file(&child->setup.socket);
}

HdChild *hd_child_start(HdContext *context, HdChildWork *work, void *data, bool has_default_limits)
{
    HdChild *child = hd_new(&context->arena, HdChild);
    *child = (HdChild){
        .context = context,
        .setup = {getpid(), -1, -1, -1, context->limits.child_bytes, NULL, work, data},
        .socket = -1,
        .outcome = {.end = HD_CHILD_FAILED, .step = "", .fatal_message = ""},
    };
    if (has_default_limits && !child->setup.most_bytes)
        child->setup.most_bytes = default_bytes;
    if (has_default_limits && !(context->limits.seconds > 0)) {
        child->seconds_left = DEFAULT_SECONDS;
        child->last_look = hd_seconds_now();
    }
    hd_push(&context->arena, &context->children, child);
    hd_context_run(context, start, child);
    return child;
}

/* Once the host has reaped the child, or ignores SIGCHLD, its number may be another's. */
static bool is_running(HdChild *child)
{
    if (child->id && waitpid(child->id, &child->status, WNOHANG) != 0)
        child->id = 0;
    return child->id;
}

static void reap(HdChild *child)
{
    if (!is_running(child))
        return;
    kill(child->id, SIGKILL);
    while (waitpid(child->id, &child->status, 0) < 0 && errno == EINTR)
        continue;
    child->id = 0;
}

void hd_child_dismiss(HdChild *child)
{
    reap(child);
    close_file(&child->socket);
    close_file(&child->setup.standard_output);
    close_file(&child->setup.standard_error);
    if (child->setup.page)
        munmap(child->setup.page, sizeof *child->setup.page);
    child->setup.page = NULL;
}

/* ---- Messages ---- */

/* A long gap between looks is a build that was suspended, as by Ctrl-Z, and counts as a second. */
static bool has_run_out(HdChild *child)
{
    double now = hd_seconds_now();
    child->seconds_left -= HD_MIN(now - child->last_look, 1);
    child->last_look = now;
    return child->seconds_left < 0;
}

static bool must_stop(HdChild *child)
{
    const char *cause = hd_context_stop_cause(child->context);
    child->context->has_stopped_child = cause;
    if (!cause && child->last_look > 0 && has_run_out(child))
        cause = hd_format(&child->context->arena, "passed its time limit of %d s", DEFAULT_SECONDS);
    if (cause) {
        child->outcome.end = HD_CHILD_STOPPED;
        child->outcome.cause = cause;
    }
    return cause;
}

/* A process that the host forks meanwhile may hold the socket open, so its end is not enough to
 * tell that the child has gone. */
static bool transfer(HdChild *child, short direction, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        if (must_stop(child))
            return false;
        bool was_running = is_running(child);
        char *at = (char *)bytes + done;
        ssize_t count = direction == POLLIN
                            ? recv(child->socket, at, size - done, MSG_DONTWAIT)
                            : send(child->socket, at, size - done, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (count > 0)
            done += count;
        else if (count == 0 || errno != EAGAIN || !was_running)
            return false;
        else
            poll(&(struct pollfd){child->socket, direction, 0}, 1, MILLISECONDS_PER_LOOK);
    }
    return true;
}

static bool serve_file(HdChild *child, const char *path)
{
    size_t errors = child->context->diagnostics.errors;
    HdBytes bytes = hd_context_fetch_for_child(child->context, path);
    HdMessage answer = {bytes.data ? 0 : errno, bytes.data ? bytes.size : 0};
    if (child->context->diagnostics.errors != errors) {
        child->outcome.end = HD_CHILD_REFUSED;
        child->outcome.cause = "could not read a file";
        return false;
    }
    return transfer(child, POLLOUT, &answer, sizeof answer) &&
           transfer(child, POLLOUT, (void *)bytes.data, answer.size);
}

/* Gives no bytes unless the child sends its result. */
static HdBytes converse(HdChild *child)
{
    HdMessage message;
    while (transfer(child, POLLIN, &message, sizeof message) && message.size <= LARGEST_MESSAGE) {
        char *bytes = hd_arena_alloc(&child->context->arena, message.size + 1);
        if (!transfer(child, POLLIN, bytes, message.size))
            break;
        if (message.code == HD_MESSAGE_RESULT)
            return (HdBytes){bytes, message.size};
        if (!serve_file(child, bytes))
            break;
    }
    return (HdBytes){0};
}

/* ---- How it ended ---- */

static HdBytes read_capture(HdArena *arena, int file)
{
    off_t end = lseek(file, 0, SEEK_CUR);
    size_t size = HD_MAX(end, (off_t)0);
    char *bytes = hd_arena_alloc(arena, size + 1);
    return (HdBytes){bytes, pread(file, bytes, size, 0) == (ssize_t)size ? size : 0};
}

/* LLVM, the C++ runtime and the sanitizers each print a line as they end a process. */
static const char *find_fatal_message(HdArena *arena, HdBytes printed)
{
    static const char *const labels[] = {"LLVM ERROR: ", "==ERROR: ", "throwing an instance of "};
    for (size_t i = 0; i < HD_COUNT(labels); i++) {
        const char *text = memmem(printed.data, printed.size, labels[i], strlen(labels[i]));
        if (!text)
            continue;
        text += strlen(labels[i]);
        size_t size = strcspn(text, "\n");
        char *line = hd_arena_copy(arena, text, HD_MIN(size, (size_t)LONGEST_FATAL_MESSAGE));
        for (char *at = line; *at; at++)
            if ((unsigned char)*at < ' ')
                *at = '?';
        return line;
    }
    return "";
}

static void explain_death(HdChild *child)
{
    HdArena *arena = &child->context->arena;
    HdChildOutcome *outcome = &child->outcome;
    const HdChildPage *page = child->setup.page;
    const char *said = find_fatal_message(arena, read_capture(arena, child->setup.standard_error));
    int signal = page->signal ? page->signal : WIFSIGNALED(child->status) * WTERMSIG(child->status);
    size_t limit = child->setup.most_bytes;
    if (page->is_blocked) {
        outcome->end = HD_CHILD_BLOCKED;
        outcome->cause = "waited for a lock that another thread held when its process began";
    } else if (page->lacks_memory || strstr(said, "out of memory") || strstr(said, "bad_alloc") ||
               strstr(said, "failed to allocate")) {
        outcome->cause =
            limit ? hd_format(arena, "passed its memory limit of %g MiB", (double)limit / MIB)
                  : "ran out of memory";
    } else if (*said) {
        outcome->cause = "met a fatal error";
        outcome->fatal_message = said;
    } else if (sigdescr_np(signal)) {
        outcome->cause = hd_format(arena, "crashed (%s)", sigdescr_np(signal));
    } else {
        outcome->cause = "ended with no result";
    }
}

static void await(void *data)
{
    HdChild *child = data;
    HdArena *arena = &child->context->arena;
    HdChildOutcome *outcome = &child->outcome;
    outcome->result = converse(child);
    reap(child);
    if (outcome->result.data) {
        outcome->end = HD_CHILD_FINISHED;
        outcome->standard_output = read_capture(arena, child->setup.standard_output);
        outcome->standard_error = read_capture(arena, child->setup.standard_error);
        return;
    }
    outcome->step = hd_arena_copy(arena, child->setup.page->step, sizeof child->setup.page->step);
    if (!outcome->cause)
        explain_death(child);
}

HdChildOutcome hd_child_wait(HdChild *child)
{
    if (!child->outcome.cause)
        hd_context_run(child->context, await, child);
    if (!child->outcome.cause && child->outcome.end != HD_CHILD_FINISHED)
        child->outcome.cause = "ran out of memory"; /* so that step was refused */
    hd_child_dismiss(child);
    return child->outcome;
}
