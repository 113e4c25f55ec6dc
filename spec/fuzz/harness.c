/* Turns a fuzzer's input into a kernel, and judges what was said of it. */
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char kernel_name[] = "kernel.ispc";

static const struct {
    const char *cpu;
    unsigned width;
    HdSource options;
} settings[] = {
    {"x86-64-v3", 8, {.is_whole_program = true}},
    {"x86-64", 4, {.dwarf_version = 5, .is_preprocessed = true}},
    {"x86-64-v4", 16, {.has_remarks = true, .math.is_deterministic = true}},
    {"x86-64-v4", 64, {.is_instrumented = true, .instruments_statements = true}},
    {"sm_80", 32, {.disables_assertions = true}},
};

/* Images then stay valid from one build to the next, and so does the corpus. */
const char *hd_build_identity(void)
{
    return "fuzz";
}

/* Contexts refer to this, and it would bring in the loader. No fuzzer has a program. */
void hd_program_release(HdProgram *program)
{
    (void)program;
    abort();
}

static bool read_file(void *user, const char *path, HdBytes *bytes)
{
    const FuzzKernel *kernel = user;
    const char *suffix = strrchr(path, '.');
    bool is_header = suffix && !strcmp(suffix, ".isph");
    *bytes = is_header ? kernel->header : kernel->source.text;
    return is_header || !strcmp(path, kernel_name);
}

void fuzz_open(FuzzKernel *kernel, const uint8_t *data, size_t size)
{
    const char *text = (const char *)data, *split = memchr(text, '\f', size);
    size_t choice = size % HD_COUNT(settings), length = split ? (size_t)(split - text) : size;
    HdContextOptions options = {.host = {.read_file = read_file, .user = kernel}};
    HdTargetOptions target = {
        .name = "fuzz", .cpu = settings[choice].cpu, .width = settings[choice].width};
    kernel->context = hd_context_create(&options);
    kernel->target = hd_target_create(kernel->context, &target);
    kernel->source = settings[choice].options;
    kernel->source.name = kernel_name;
    kernel->source.text = (HdBytes){text, length};
    kernel->header = (HdBytes){text + length, size - length};
    fuzz_require(kernel->context, kernel->target, "the target exists");
}

void fuzz_close(FuzzKernel *kernel, bool succeeded)
{
    size_t count, errors = 0;
    const HdDiagnostic *diagnostics = hd_context_diagnostics(kernel->context, &count);
    for (size_t i = 0; i < count; i++) {
        if (diagnostics[i].severity != HD_SEVERITY_ERROR)
            continue;
        errors++;
        fuzz_require(kernel->context, diagnostics[i].file && diagnostics[i].line,
                     "an error has a place");
    }
    fuzz_require(kernel->context, succeeded == !errors, "a failure has an error");
    hd_context_destroy(kernel->context);
}

void fuzz_require(const HdContext *context, bool condition, const char *rule)
{
    if (condition)
        return;
    size_t count;
    const HdDiagnostic *diagnostics = hd_context_diagnostics(context, &count);
    for (size_t i = 0; i < count; i++)
        (void)fprintf(stderr, "%s\n", diagnostics[i].text);
    (void)fprintf(stderr, "broken rule: %s\n", rule);
    abort();
}
