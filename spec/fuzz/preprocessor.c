/* Fuzzes the lexer and the preprocessor. */
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FuzzKernel kernel;
    HdBytes output;
    fuzz_open(&kernel, data, size);
    fuzz_close(&kernel,
               hd_source_preprocess(kernel.context, kernel.target, &kernel.source, &output));
    return 0;
}
