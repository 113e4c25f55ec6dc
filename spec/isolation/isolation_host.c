/* A host with habits that a child process must not disturb. Its argument names a scenario, and it
 * prints what it saw. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "heddle/ir.h"
#include "spec/support/host.h"

static const char good_ir[] = "define i32 @answer() { ret i32 42 }";
static const char good_kernel[] = "export uniform int answer() { return reduce_max(42); }";
static const char crashing_ir[] = "!llvm.dependent-libraries = !{!0}\n!0 = !{null}";
static const char endless_ir[] =
    "module asm \".rept 1000000000\"\nmodule asm \".rept 1000000000\"\n"
    "module asm \".endr\"\nmodule asm \".endr\"";

static void check_answer_take(HdProgram *program)
{
    CHECK(program && ((int (*)(void))hd_program_function(program, "answer"))() == 42);
    hd_program_release(program);
}

static void show_failure(HdOptions options)
{
    HdReport *report;
    CHECK(!hd_compile(&options, &report));
    printf("%s", hd_report_text(report));
    hd_report_destroy(report);
}

static HdOptions ir(const char *text)
{
    return (HdOptions){.name = "k.ll", .source = text};
}

/* Options under which `run` is called once, in the child. */
static HdOptions with_pass(HdCustomPass *pass, void (*run)(HdEditor *, HdHandle, void *))
{
    *pass = (HdCustomPass){.name = "mine", .run = run};
    HdOptions options = ir(good_ir);
    options.passes = pass;
    options.pass_count = 1;
    options.pipeline.text = "return { 'mine' }";
    return options;
}

static int count_files(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

/* ---- Handlers, buffers and files ---- */

static int own_file;
static pid_t own_id;

static void on_signal(int signal)
{
    (void)signal;
    _exit(EXIT_FAILURE); /* which would hide the cause */
}

static void on_exiting(void)
{
    if (getpid() != own_id)
        abort();
    printf("exiting\n");
}

static void call_exit(HdEditor *editor, HdHandle module, void *user)
{
    (void)editor, (void)module, (void)user;
    if (fcntl(own_file, F_GETFD) >= 0)
        abort();
    exit(EXIT_SUCCESS);
}

static void handlers(void)
{
    own_id = getpid();
    own_file = fcntl(STDOUT_FILENO, F_DUPFD, 100);
    CHECK(signal(SIGSEGV, on_signal) != SIG_ERR && atexit(on_exiting) == 0);
    printf("buffered\n");
    int files = count_files();
    HdCustomPass pass;
    HdOptions good = ir(good_ir);
    check_answer_take(hd_compile(&good, NULL));
    show_failure(ir(crashing_ir));
    show_failure(with_pass(&pass, call_exit));
    CHECK(count_files() == files);
}

static void reap_all(int signal)
{
    (void)signal;
    int error = errno;
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    errno = error;
}

static void reaping(void)
{
    void (*const dispositions[])(int) = {SIG_IGN, reap_all, SIG_DFL};
    for (int i = 0; i < 3; i++) {
        CHECK(signal(SIGCHLD, dispositions[i]) != SIG_ERR);
        HdOptions good = ir(good_ir);
        check_answer_take(hd_compile(&good, NULL));
        show_failure(ir(crashing_ir));
    }
}

/* ---- The host's callbacks and locks ---- */

static bool read_file(void *user, const char *path, HdBytes *bytes)
{
    ++*(int *)user;
    *bytes = (HdBytes){crashing_ir, strlen(crashing_ir)};
    return !strcmp(path, "packed.ll");
}

static void files(void)
{
    int reads = 0;
    HdReport *report;
    HdOptions options = {.name = "packed.ll", .host = {.read_file = read_file, .user = &reads}};
    CHECK(!hd_compile(&options, &report));
    size_t count;
    const HdFile *read = hd_report_files(report, &count);
    printf("%d %zu %s\n", reads, count, read[0].path);
    hd_report_destroy(report);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void take_lock(HdEditor *editor, HdHandle module, void *user)
{
    (void)editor, (void)module, (void)user;
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
}

static void release_lock(void)
{
    static int forks;
    if (++forks == 1)
        pthread_mutex_unlock(&lock);
    printf("fork %d\n", forks);
}

/* The first child gets a lock that is held, as if by a thread that it lacks. */
static void locks(void)
{
    pthread_mutex_lock(&lock);
    pthread_atfork(NULL, release_lock, NULL);
    HdCustomPass pass;
    HdOptions options = with_pass(&pass, take_lock);
    check_answer_take(hd_compile(&options, NULL));
}

/* ---- Cancelling ---- */

static atomic_bool is_polled, is_unwanted;

static bool is_cancelled(void *user)
{
    (void)user;
    is_polled = true;
    return is_unwanted;
}

static void await_poll(void)
{
    while (!is_polled)
        usleep(1000);
    usleep(20000);
}

static void *cancel_soon(void *unused)
{
    await_poll();
    is_unwanted = true;
    return unused;
}

static void cancelling(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, cancel_soon, NULL) == 0);
    HdOptions options = ir(endless_ir);
    options.limits.is_cancelled = is_cancelled;
    show_failure(options);
    pthread_join(thread, NULL);
}

static void live(void)
{
    HdOptions endless = ir(endless_ir), good = ir(good_ir);
    endless.limits = (HdLimits){.is_cancelled = is_cancelled, .seconds = 1e6};
    HdLive *live = hd_live_create(&endless, NULL);
    await_poll();
    hd_live_reload(live, &good);
    HdReport *report = hd_live_wait(live);
    printf("%d\n", hd_report_succeeded(report));
    hd_report_destroy(report);
    check_answer_take(hd_live_acquire(live));
    is_polled = false;
    hd_live_reload(live, &endless);
    await_poll();
    hd_live_destroy(live);
}

static bool die(void *user)
{
    if (*(bool *)user)
        _exit(EXIT_SUCCESS);
    return false;
}

static bool has_forked;

static void note_fork(void)
{
    has_forked = true;
    usleep(50000);
}

/* This process inherits the child of a host that dies, and so sees it end. */
static void orphans(void)
{
    CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    if (fork() == 0) {
        pthread_atfork(NULL, note_fork, NULL);
        HdOptions options = ir(endless_ir);
        options.limits = (HdLimits){.is_cancelled = die, .user = &has_forked};
        hd_compile(&options, NULL);
        abort();
    }
    int count = 0;
    while (wait(NULL) > 0)
        count++;
    printf("%d ended\n", count);
}

int main(int count, char **arguments)
{
    static const HostCase cases[] = {
        {"handlers", handlers},     {"reaping", reaping}, {"files", files},    {"locks", locks},
        {"cancelling", cancelling}, {"live", live},       {"orphans", orphans}};
    alarm(120);
    CHECK(count == 2 && run_case(cases, COUNT(cases), arguments[1]));
    CHECK(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
    check_answer_take(hd_compile(&(HdOptions){.source = good_kernel}, NULL));
    return EXIT_SUCCESS;
}
