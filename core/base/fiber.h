/* Work that runs on a stack of its own, on the caller's thread. For x86-64 System V. */
#ifndef HD_BASE_FIBER_H
#define HD_BASE_FIBER_H

#include <stdbool.h>
#include <stddef.h>

typedef struct HdFiber HdFiber;

/* Returns the fiber that goes on when this one has ended. */
typedef HdFiber *HdFiberWork(void *data);

/* A zeroed HdFiber can stand for the stack that the caller is on. */
struct HdFiber {
    void *top; /* of the stack, while it does not run */
    HdFiberWork *work;
    void *data;
    /* What AddressSanitizer must be told. */
    const void *bottom;
    size_t size;
    void *frames;
    HdFiber *resumer;
    /* And ThreadSanitizer. */
    void *trace;
    bool has_ended;
};

/* The work starts at the first switch to the fiber. `stack` and `size` are multiples of 16. */
void hd_fiber_prepare(HdFiber *fiber, void *stack, size_t size, HdFiberWork *work, void *data);
/* `from` is the fiber that runs. All share one floating-point environment. */
void hd_fiber_switch(HdFiber *from, HdFiber *to);
/* Lets the stack of a fiber be used again, though its work has not ended. */
void hd_fiber_abandon(HdFiber *fiber);

#endif
