/* What the fuzzers share. */
#ifndef HD_FUZZ_HARNESS_H
#define HD_FUZZ_HARNESS_H

#include "driver/context.h"

/* An input as a kernel. What follows its first form feed is the text of every .isph file. */
typedef struct FuzzKernel {
    HdContext *context;
    const HdTarget *target;
    HdSource source;
    HdBytes header;
} FuzzKernel;

/* The input's size picks the target and the options. No file of the system can be included. */
void fuzz_open(FuzzKernel *kernel, const uint8_t *data, size_t size);
/* Requires that a failure, and only a failure, came with errors, each at a line of a file. */
void fuzz_close(FuzzKernel *kernel, bool succeeded);

/* Otherwise it prints the context's diagnostics and aborts, which libFuzzer takes as a finding. */
void fuzz_require(const HdContext *context, bool condition, const char *rule);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
