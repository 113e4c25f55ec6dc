/* The compiler's calls to the operating system, for Linux. */
#define _GNU_SOURCE
#include "base/os.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <limits.h>
#include <locale.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fiber.h"
#include "base/scarcity.h"
#include "base/text.h"

enum { STACK_SIZE = HD_STACK_MIB << 20, GUARD_SIZE = 1 << 20 };

typedef struct Reading {
    int file, error;
    HdText text;
} Reading;

static void read_all(void *data)
{
    Reading *reading = data;
    for (ssize_t count = 1; count && !reading->error;) {
        char block[4 << 10]; /* hd_file_has_changed runs on the host's stack */
        count = TEMP_FAILURE_RETRY(read(reading->file, block, sizeof block));
        if (count < 0)
            reading->error = errno;
        else if (reading->text.size + count > HD_LARGEST_FILE)
            reading->error = EFBIG;
        else
            hd_text_append(&reading->text, block, count);
    }
}

const char *hd_os_read_file(HdArena *arena, const char *path, size_t *size)
{
    Reading reading = {.file = open(path, O_RDONLY | O_CLOEXEC), .text.arena = arena};
    if (reading.file < 0)
        return NULL;
    if (!hd_attempt(read_all, &reading))
        reading.error = ENOMEM;
    close(reading.file);
    *size = reading.text.size;
    errno = reading.error;
    return reading.error ? NULL : reading.text.bytes;
}

bool hd_os_is_stream(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

bool hd_os_write_all(int file, const char *bytes, size_t size)
{
    while (size) {
        ssize_t count = TEMP_FAILURE_RETRY(write(file, bytes, size));
        if (count < 0)
            break;
        bytes += count;
        size -= count;
    }
    return !size;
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

char *hd_os_map_stacks(size_t size)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

void hd_os_unmap_stacks(char *memory, size_t size)
{
    munmap(memory, size);
}

/* A compile takes a hundred steps, which would otherwise each map a stack and fault its pages in.
 */
static _Atomic(void *) spare_stack;

static char *take_stack(void)
{
    char *memory = atomic_exchange(&spare_stack, NULL);
    if (memory)
        return memory;
    memory = hd_os_map_stacks(STACK_SIZE);
    if (memory)
        mprotect(memory, GUARD_SIZE, PROT_NONE);
    return memory;
}

static void replace_spare(void *memory)
{
    char *old = atomic_exchange(&spare_stack, memory);
    if (old)
        hd_os_unmap_stacks(old, STACK_SIZE);
}

void hd_stack_drop_spare(void)
{
    replace_spare(NULL);
}

typedef struct Job {
    void (*work)(void *data);
    void *data;
    HdFiber caller, callee;
} Job;

static HdFiber *run_job(void *data)
{
    Job *job = data;
    job->work(job->data);
    return &job->caller;
}

bool hd_stack_run(HdStack *stack, void (*work)(void *data), void *data)
{
    bool is_nested = stack->memory;
    if (!is_nested)
        stack->memory = take_stack();
    if (!stack->memory)
        return false;
    int cancel_state; /* a cancel could not unwind from one stack to the other */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    fenv_t environment;
    fegetenv(&environment);
    fesetenv(FE_DFL_ENV);
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), hosts = uselocale(plain);
    if (is_nested) {
        hd_insist(work, data);
    } else {
        Job job = {.work = work, .data = data};
        hd_fiber_prepare(&job.callee, stack->memory, STACK_SIZE, run_job, &job);
        hd_fiber_switch(&job.caller, &job.callee);
        replace_spare(stack->memory);
        stack->memory = NULL;
    }
    uselocale(hosts);
    freelocale(plain);
    fesetenv(&environment);
    pthread_setcancelstate(cancel_state, NULL);
    return true;
}
