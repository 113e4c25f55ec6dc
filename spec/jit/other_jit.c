/* What an executable has if another JIT, such as its own LLVM, is linked into it. */
#include <stdint.h>
#include <stdlib.h>

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*,*-naming)
#pragma GCC visibility push(default)
struct {
    uint32_t version, action;
    void *subject, *first;
} __jit_debug_descriptor = {.version = 1};

void __jit_debug_register_code(void)
{
    abort();
}
#pragma GCC visibility pop

__attribute__((destructor)) static void check_list_was_left_alone(void)
{
    if (__jit_debug_descriptor.first)
        abort();
}
// NOLINTEND(*-reserved-identifier,cert-dcl*,*-naming)
