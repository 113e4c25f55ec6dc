/* Fuzzes the whole front end. What it accepts must give valid IR, and exports that can be listed.
 */
#include "driver/exports.h"
#include "harness.h"

static void check_module(void *data)
{
    HdModule *module = data;
    HdExports exports = {0};
    fuzz_require(module->context, hd_module_verify(module), "the IR is valid");
    hd_describe_exports(&module->context->arena, module->units.items[0], &exports);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FuzzKernel kernel;
    fuzz_open(&kernel, data, size);
    HdModule *module = hd_module_create(kernel.context, kernel.target, &kernel.source);
    fuzz_close(&kernel, module && hd_context_run(kernel.context, check_module, module));
    return 0;
}
