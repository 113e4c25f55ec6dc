/* swapcontext would make a system call at each switch, and AddressSanitizer warns of it. */
#include "base/fiber.h"

#include <stdint.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define START_SWITCH(...) __sanitizer_start_switch_fiber(__VA_ARGS__)
#define FINISH_SWITCH(...) __sanitizer_finish_switch_fiber(__VA_ARGS__)
#define UNPOISON(...) __asan_unpoison_memory_region(__VA_ARGS__)
#else
#define START_SWITCH(...) ((void)0)
#define FINISH_SWITCH(...) ((void)0)
#define UNPOISON(...) ((void)0)
#endif

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define CREATE_TRACE() __tsan_create_fiber(0)
#define DESTROY_TRACE(trace) ((trace) ? __tsan_destroy_fiber(trace) : (void)0)
#define SWITCH_TRACE(from, to)                                                                     \
    ((from)->trace = __tsan_get_current_fiber(), __tsan_switch_to_fiber((to)->trace, 0))
#else
#define CREATE_TRACE() NULL
#define DESTROY_TRACE(trace) ((void)0)
#define SWITCH_TRACE(from, to) ((void)0)
#endif

/* What the stack of a fiber that does not run ends in. */
typedef struct Saved {
    uintptr_t r15, r14, r13, r12, rbx, rbp, resume;
} Saved;

__attribute__((visibility("hidden"))) void hd_fiber_swap(void **save, void *top);
/* Calls r12(rbx), as the outermost frame. */
__attribute__((visibility("hidden"))) void hd_fiber_begin(void);

__asm__(".pushsection .text.hd_fiber, \"ax\", @progbits\n"
        ".globl hd_fiber_swap, hd_fiber_begin\n"
        ".hidden hd_fiber_swap, hd_fiber_begin\n"
        "hd_fiber_swap:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi)\n"
        "mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "ret\n"
        "hd_fiber_begin:\n"
        ".cfi_startproc\n"
        ".cfi_undefined rip\n"
        "mov %rbx, %rdi\n"
        "call *%r12\n"
        "ud2\n"
        ".cfi_endproc\n"
        ".popsection");

static void forget_trace(HdFiber *fiber)
{
    DESTROY_TRACE(fiber->trace);
    fiber->trace = NULL;
}

/* A fiber cannot free its own trace, so the one that it ends into does. */
static void arrive(HdFiber *fiber)
{
    if (fiber->resumer->has_ended)
        forget_trace(fiber->resumer);
}

/* It never returns, so it must leave no red zones on the stack. */
__attribute__((no_sanitize_address)) static void run(HdFiber *fiber)
{
    FINISH_SWITCH(NULL, &fiber->resumer->bottom, &fiber->resumer->size);
    arrive(fiber);
    HdFiber *next = fiber->work(fiber->data);
    fiber->has_ended = true;
    next->resumer = fiber;
    START_SWITCH(NULL, next->bottom, next->size);
    SWITCH_TRACE(fiber, next);
    hd_fiber_swap(&fiber->top, next->top);
}

void hd_fiber_prepare(HdFiber *fiber, void *stack, size_t size, HdFiberWork *work, void *data)
{
    Saved *saved = (Saved *)((char *)stack + size) - 1;
    *saved = (Saved){
        .r12 = (uintptr_t)run,
        .rbx = (uintptr_t)fiber,
        .resume = (uintptr_t)hd_fiber_begin,
    };
    *fiber = (HdFiber){.top = saved, .work = work, .data = data, .bottom = stack, .size = size};
    fiber->trace = CREATE_TRACE();
}

void hd_fiber_switch(HdFiber *from, HdFiber *to)
{
    to->resumer = from;
    START_SWITCH(&from->frames, to->bottom, to->size);
    SWITCH_TRACE(from, to);
    hd_fiber_swap(&from->top, to->top);
    FINISH_SWITCH(from->frames, &from->resumer->bottom, &from->resumer->size);
    arrive(from);
}

void hd_fiber_abandon(HdFiber *fiber)
{
    UNPOISON(fiber->top, (const char *)fiber->bottom + fiber->size - (char *)fiber->top);
    fiber->top = NULL;
    forget_trace(fiber);
}
