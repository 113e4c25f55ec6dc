/* Fuzzes the parser and the checker alone, on tokens that no preprocessor has seen. */
#include "harness.h"
#include "parse/parser.h"
#include "stdlib/library.h"

static void check(void *data)
{
    const FuzzKernel *kernel = data;
    HdContext *context = kernel->context;
    const HdSource *source = &kernel->source;
    HdLexContext lex = {&context->arena, &context->names, &context->diagnostics};
    HdTokens tokens = hd_lex(&lex, source->name, source->text.data, source->text.size);
    if (context->diagnostics.errors)
        return;
    const HdUnit *unit = hd_parse(&lex, tokens, &hd_standard_library, kernel->target->width, NULL,
                                  (HdParseSequel){0});
    fuzz_require(context, unit || context->diagnostics.errors, "a refusal has an error");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FuzzKernel kernel;
    fuzz_open(&kernel, data, size);
    fuzz_close(&kernel, hd_context_run(kernel.context, check, &kernel));
    return 0;
}
