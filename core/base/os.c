/* The compiler's calls to the operating system, for Linux. */
#define _GNU_SOURCE
#include "base/os.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <ucontext.h>
#include <unistd.h>

#include "base/text.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#define START_SWITCH(...) __sanitizer_start_switch_fiber(__VA_ARGS__)
#define FINISH_SWITCH(...) __sanitizer_finish_switch_fiber(__VA_ARGS__)
#else
#define START_SWITCH(...) ((void)0)
#define FINISH_SWITCH(...) ((void)0)
#endif

enum { LARGEST_FILE = 256 << 20, STACK_SIZE = 256 << 20, GUARD_SIZE = 1 << 20 };

const char *hd_os_read_file(HdArena *arena, const char *path, size_t *size)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return NULL;
    HdText text = {.arena = arena};
    int error = 0;
    for (ssize_t count = 1; count && !error;) {
        char block[16 << 10];
        count = TEMP_FAILURE_RETRY(read(file, block, sizeof block));
        if (count < 0)
            error = errno;
        else if (text.size + count > LARGEST_FILE)
            error = EFBIG;
        else
            hd_text_append(&text, block, count);
    }
    close(file);
    *size = text.size;
    errno = error;
    return error ? NULL : text.bytes;
}

static bool write_and_close(int file, const char *bytes, size_t size)
{
    while (size) {
        ssize_t count = TEMP_FAILURE_RETRY(write(file, bytes, size));
        if (count < 0)
            break;
        bytes += count;
        size -= count;
    }
    return close(file) == 0 && !size;
}

bool hd_os_write_file(HdArena *arena, const char *path, const char *bytes, size_t size)
{
    const int flags = O_WRONLY | O_CREAT | O_CLOEXEC;
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        int file = open(path, flags | O_TRUNC, 0666);
        return file >= 0 && write_and_close(file, bytes, size);
    }

    /* mkstemp would ignore the umask, and leave a file that only its owner can read. */
    const char *slash = strrchr(path, '/');
    int folder_length = slash ? slash + 1 - path : 0;
    const char *temporary;
    int file, attempt = 0;
    do {
        temporary = hd_format(arena, "%.*s.heddle-%d-%d", folder_length, path, gettid(), attempt++);
        file = open(temporary, flags | O_EXCL, 0666);
    } while (file < 0 && errno == EEXIST);
    if (file < 0)
        return false;
    if (write_and_close(file, bytes, size) && rename(temporary, path) == 0)
        return true;
    int error = errno;
    unlink(temporary);
    errno = error;
    return false;
}

const char *hd_os_real_path(HdArena *arena, const char *path)
{
    char real[PATH_MAX];
    return realpath(path, real) ? hd_format(arena, "%s", real) : NULL;
}

void *hd_os_find_symbol(const char *name)
{
    return dlsym(RTLD_DEFAULT, name);
}

bool hd_stack_create(HdStack *stack)
{
    char *memory = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    mprotect(memory, GUARD_SIZE, PROT_NONE);
    *stack = (HdStack){.memory = memory};
    return true;
}

void hd_stack_destroy(HdStack *stack)
{
    munmap(stack->memory, STACK_SIZE);
}

typedef struct Job {
    void (*work)(void *data);
    void *data;
    volatile bool is_done;
    /* AddressSanitizer's record of the caller's stack. */
    void *caller_frames;
    const void *caller_bottom;
    size_t caller_size;
} Job;

static void run_job(Job *job)
{
    FINISH_SWITCH(NULL, &job->caller_bottom, &job->caller_size);
    job->work(job->data);
    job->is_done = true;
    START_SWITCH(NULL, job->caller_bottom, job->caller_size);
}

/* This is swapcontext written out, because AddressSanitizer prints a warning when that is used. */
static void run_on(char *memory, Job *job)
{
    ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack.ss_sp = memory;
    callee.uc_stack.ss_size = STACK_SIZE;
    callee.uc_link = &caller;
    makecontext(&callee, (void (*)(void))run_job, 1, job);
    getcontext(&caller);
    if (!job->is_done) {
        START_SWITCH(&job->caller_frames, callee.uc_stack.ss_sp, STACK_SIZE);
        setcontext(&callee);
    }
    FINISH_SWITCH(job->caller_frames, NULL, NULL);
}

void hd_stack_run(HdStack *stack, void (*work)(void *data), void *data)
{
    fenv_t environment;
    fegetenv(&environment);
    fesetenv(FE_DFL_ENV);
    if (stack->is_in_use) {
        work(data);
    } else {
        stack->is_in_use = true;
        run_on(stack->memory, &(Job){.work = work, .data = data});
        stack->is_in_use = false;
    }
    fesetenv(&environment);
}
