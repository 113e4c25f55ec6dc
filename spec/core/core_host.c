/* A C host of the public API. It runs the case that its argument names, and prints what fails. */
#define _GNU_SOURCE
#include <fenv.h>
#include <heddle/heddle.h>
#include <heddle/ir.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "spec/support/host.h"

static const HdTargetOptions baseline = {.name = "base", .cpu = "x86-64", .width = 4};

static HdModule *create_module(HdContext *context, const char *text)
{
    HdSource source = {.name = "host.ispc", .text = {text, strlen(text)}};
    HdModule *module = hd_module_create(context, hd_target_create(context, &baseline), &source);
    CHECK(module);
    return module;
}

static const HdDiagnostic *last_diagnostic(const HdContext *context)
{
    size_t count;
    const HdDiagnostic *diagnostics = hd_context_diagnostics(context, &count);
    CHECK(count);
    return &diagnostics[count - 1];
}

static bool last_says(const HdContext *context, const char *part)
{
    return strstr(last_diagnostic(context)->message, part) != NULL;
}

static bool answer(void *asker, const char *key, int64_t *value)
{
    *value = (int64_t)strlen(key);
    return pthread_equal(*(pthread_t *)asker, pthread_self());
}

/* For kernels of uniform values, which need no lowering. The context is gone before any call. */
static HdProgram *compile(const char *text)
{
    HdContext *context = hd_context_create(NULL);
    HdModule *module = create_module(context, text);
    pthread_t self = pthread_self();
    HdPassRequest reflect = {.name = "reflect", .reflect = answer, .user = &self};
    CHECK(hd_module_run_pass(module, &reflect, NULL));
    CHECK(hd_module_run_llvm(module, "default<O1>", NULL));
    HdProgram *program = hd_program_load(module);
    CHECK(program);
    hd_context_destroy(context);
    return program;
}

static HdValue evaluate(const char *text, const HdValue *arguments)
{
    HdProgram *program = compile(text);
    size_t count;
    HdValue result;
    hd_program_exports(program, &count)->call(arguments, &result);
    hd_program_release(program);
    return result;
}

static void check_reflection(void)
{
    HdProgram *program = compile("struct P { float x; double y; };"
                                 "export uniform int8 f(const uniform P in_[], uniform bool flip,"
                                 "  varying int16 *uniform lanes, uniform float &out) {"
                                 "  out = in_[1].x; return flip ? -3 : 3; }");
    size_t count;
    const HdExport *f = hd_program_exports(program, &count);
    CHECK(count == 1 && !strcmp(f->name, "f") && f->parameter_count == 4);
    CHECK(f->result->kind == HD_DATA_INT8 && !strcmp(f->parameters[1].name, "flip"));
    const HdDataType *record = f->parameters[0].type->element;
    CHECK(record->kind == HD_DATA_STRUCT && record->is_const && record->size == 16);
    const HdDataType *lanes = f->parameters[2].type->element;
    CHECK(lanes->kind == HD_DATA_INT16 && lanes->is_varying && lanes->size == 8);
    CHECK(f->parameters[3].type->kind == HD_DATA_REFERENCE);

    struct {
        float x;
        double y;
    } records[] = {{1, 2}, {3, 4}};
    float out = 0;
    HdValue result;
    f->call((HdValue[]){{.pointer = records}, {.integer = 256}, {0}, {.pointer = &out}}, &result);
    CHECK(result.integer == -3 && out == 3);
    CHECK(((int8_t (*)(void *, bool, void *, float *))f->address)(records, false, NULL, &out) == 3);
    hd_program_release(program);
}

static void *compile_deep(void *unused)
{
    enum { DEPTH = 900 };
    static const char start[] = "export uniform int f(uniform int x) { return ";
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    fputs(start, stream);
    for (int i = 0; i < DEPTH; i++)
        fputs("(x + ", stream);
    fputs("__nvvm_reflect(\"FOUR\")", stream);
    for (int i = 0; i < DEPTH; i++)
        fputs(")", stream);
    fputs("; }", stream);
    fclose(stream);
    CHECK(evaluate(text, &(HdValue){.integer = 2}).integer == 2 * DEPTH + 4);
    free(text);
    return unused;
}

static void check_threads(void)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        CHECK(!pthread_create(&threads[i], &small, compile_deep, NULL));
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    pthread_attr_destroy(&small);
}

static void check_floating_point(void)
{
    const int traps = FE_OVERFLOW | FE_DIVBYZERO | FE_INVALID;
    feenableexcept(traps);
    fesetround(FE_UPWARD);
    const char *text = "static const uniform double huge = 1d308 * 1d308;"
                       "export uniform double f() { return huge > 0 ? 1.0d / 3.0d : 0.0d; }";
    CHECK(evaluate(text, NULL).real == 0x1.5555555555555p-2);
    CHECK(fegetexcept() == traps && fegetround() == FE_UPWARD);
}

static bool has_feature(HdContext *context, const char *cpu, const char *edits, const char *feature)
{
    HdTargetOptions options = {.name = "t", .cpu = cpu, .features = edits, .width = 8};
    const HdTarget *target = hd_target_create(context, &options);
    CHECK(target);
    return hd_target_has(target, feature);
}

static void check_targets(void)
{
    HdContext *context = hd_context_create(NULL);
    CHECK(has_feature(context, "haswell", NULL, "sse4.1"));
    CHECK(!has_feature(context, "penryn", NULL, "sse4.2"));
    CHECK(has_feature(context, "x86-64", "+avx512bw", "fma"));
    CHECK(!has_feature(context, "znver4", "-avx2", "avx512vl"));
    CHECK(has_feature(context, "znver4", "-avx2", "avx"));
    CHECK(hd_target_runs_here(
        hd_target_create(context, &(HdTargetOptions){.name = "t", .cpu = "host", .width = 8})));

    static const struct {
        HdTargetOptions options;
        const char *message;
    } refused[] = {
        {{.name = "t", .cpu = "i686", .width = 8}, "unknown CPU 'i686'"},
        {{.name = "t", .cpu = "skx", .tune_cpu = "native", .width = 8}, "unknown CPU 'native'"},
        {{.name = "t", .cpu = "skx", .features = "+fast", .width = 8}, "unknown feature 'fast'"},
        {{.name = "t", .cpu = "skx", .features = "fma", .width = 8}, "must start with"},
        {{.name = "t", .cpu = "skx", .features = "-sse", .width = 8}, "SSE2"},
        {{.name = "t", .cpu = "skx", .width = 12}, "not 12"},
        {{.name = "t", .cpu = "skx", .width = 8, .codegen_level = 4}, "not 4"},
        {{.name = "a b", .cpu = "skx", .width = 8}, "target name"},
    };
    for (size_t i = 0; i < COUNT(refused); i++)
        CHECK(!hd_target_create(context, &refused[i].options) &&
              last_says(context, refused[i].message));
    hd_context_destroy(context);
}

static void check_llvm_pipelines(void)
{
    static const struct {
        const char *pipeline, *message;
    } cases[] = {
        {"function(sroa, instcombine, instcombine<max-iterations=1>,\n loop-mssa(licm))", NULL},
        {"trigger-crash-module", "not an LLVM pass"},
        {"function(print<loops>)", "not an LLVM pass"},
        {"function(loop(licm))", "must be inside"},
        {"function(sroa,licm)", "must be inside"},
        {"function(loop-mssa(licm,loop-unroll-full))", "cannot be inside"},
        {"sroa gvn", "expected ','"},
        {"function(sroa", "bad LLVM pipeline"},
        {"default<O9>", "bad LLVM pipeline"},
        {"", "bad LLVM pipeline"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        HdContext *context = hd_context_create(NULL);
        HdModule *module = create_module(context, "export void f(uniform int x[]) {"
                                                  "  while (x[0]) x[1] += x[2] * x[0]--; }");
        CHECK(hd_module_run_llvm(module, cases[i].pipeline, NULL) == !cases[i].message);
        CHECK(!cases[i].message || last_says(context, cases[i].message));
        HdBytes bytes;
        CHECK(hd_module_emit(module, HD_OUTPUT_IR, &bytes) == !cases[i].message);
        hd_context_destroy(context);
    }
}

static void check_not_loaded(const char *text, const char *message)
{
    HdContext *context = hd_context_create(NULL);
    CHECK(!hd_program_load(create_module(context, text)));
    CHECK(last_says(context, message) && last_diagnostic(context)->line == 2);
    hd_context_destroy(context);
}

static void check_unfinished_code(void)
{
    check_not_loaded("export void f(uniform int x[]) {\nforeach (i = 0 ... x[0]) x[i] = 0; }",
                     "must run the pass that lowers it");
    check_not_loaded("export uniform int f() {\nreturn __nvvm_reflect(\"A\"); }", "'reflect'");
    check_not_loaded("extern \"C\" void absent();\nexport void f() { absent(); }", "'absent'");
    const char *text = "extern \"C\" uniform int toupper(uniform int);"
                       "export uniform int f(uniform int c) { return toupper(c); }";
    CHECK(evaluate(text, &(HdValue){.integer = 'a'}).integer == 'A');
}

static void check_repeated_output(void)
{
    HdContext *context = hd_context_create(NULL);
    HdModule *module = create_module(context, "export void f(uniform int x[]) {"
                                              "  if (programIndex & 1) x[x[programIndex]] = 1; }");
    for (HdOutput kind = HD_OUTPUT_OBJECT; kind <= HD_OUTPUT_HEADER; kind++) {
        HdBytes first, object, second;
        CHECK(hd_module_emit(module, kind, &first) && first.size);
        CHECK(hd_module_emit(module, HD_OUTPUT_OBJECT, &object));
        CHECK(hd_module_emit(module, kind, &second));
        CHECK(first.size == second.size && !memcmp(first.data, second.data, first.size));
    }
    hd_context_destroy(context);
}

static HdBytes bytes_of(const char *text)
{
    return (HdBytes){text, strlen(text)};
}

static void check_foreign_ir(void)
{
    HdContext *context = hd_context_create(NULL);
    /* The text has no NUL at its end. */
    static const char library[] = "define zeroext i8 @twice(i64 %x) { %y = trunc i64 %x to i8"
                                  "  %r = shl i8 %y, 1  ret i8 %r }junk";
    HdBytes text = {library, strlen(library) - strlen("junk")};
    HdModule *module = hd_module_read(context, "library.ll", text);
    CHECK(module);
    HdModule *kernel = create_module(context, "extern \"C\" uniform uint8 twice(uniform int64);"
                                              "export uniform int f() { return twice(100) + 1; }");
    HdModule *clone = hd_module_clone(kernel);
    CHECK(hd_module_link(kernel, module, HD_LINK_ALL));
    CHECK(hd_module_link_ir(clone, "library.ll", text, HD_LINK_NEEDED));
    for (int attempt = 0; attempt < 2; attempt++) {
        hd_context_clear_diagnostics(context);
        CHECK(!hd_module_link(kernel, module, HD_LINK_ALL) &&
              last_says(context, "already defined"));
    }
    hd_module_destroy(module);

    HdProgram *all = hd_program_load(kernel), *needed = hd_program_load(clone);
    CHECK(all && needed);
    hd_context_destroy(context);
    size_t count;
    CHECK(((int (*)(void))hd_program_exports(needed, &count)->address)() == 201 && count == 1);
    const HdExport *twice = &hd_program_exports(all, &count)[1];
    CHECK(count == 2 && !strcmp(twice->name, "twice") && twice->result->kind == HD_DATA_UINT8);
    CHECK(!strcmp(twice->parameters[0].name, "x") && twice->parameters[0].type->size == 8);
    hd_program_release(all);
    hd_program_release(needed);
}

static void check_ptx(void)
{
    HdContext *context = hd_context_create(NULL);
    HdTargetOptions options = {.name = "gpu", .cpu = "sm_86", .width = 32};
    const HdTarget *gpu = hd_target_create(context, &options);
    CHECK(gpu && hd_target_has(gpu, "sm_80") && !hd_target_has(gpu, "sm_90"));
    CHECK(!hd_target_runs_here(gpu));
    HdModule *module =
        hd_module_read(context, "k.ll", bytes_of("define ptx_kernel void @k() { ret void }"));
    CHECK(module && hd_module_set_target(module, gpu) && hd_module_target(module) == gpu);
    HdBytes output;
    CHECK(!hd_module_emit(module, HD_OUTPUT_OBJECT, &output) && last_says(context, "PTX"));
    CHECK(!hd_module_emit(module, HD_OUTPUT_HEADER, &output) &&
          last_says(context, "kernel source"));
    CHECK(hd_module_emit(module, HD_OUTPUT_ASSEMBLY, &output));
    CHECK(strstr(output.data, ".target sm_86") && strstr(output.data, ".entry k("));
    CHECK(!hd_module_set_target(module, hd_target_create(context, &baseline)));
    CHECK(!hd_module_read(context, "bad.ll", bytes_of("\n  frob")));
    CHECK(last_diagnostic(context)->line == 2 && last_diagnostic(context)->column == 3);
    hd_context_destroy(context);
}

/* Turns a product into a sum of its first operand, a setting and a reflect value. */
static HdHandle add_instead(HdEditor *editor, HdHandle product, void *kept)
{
    CHECK(!hd_editor_exists(editor, *(HdHandle *)kept));
    *(HdHandle *)kept = hd_editor_operand(editor, product, 0);
    int64_t amount = hd_editor_setting(editor, "amount") + hd_editor_reflect(editor, "FOUR");
    HdHandle type = hd_editor_follow(editor, product, HD_RELATION_TYPE);
    HdHandle operands[] = {*(HdHandle *)kept, hd_editor_integer(editor, type, amount)};
    return hd_editor_build(editor, "add", NULL, operands, 2);
}

static void use_stale(HdEditor *editor, HdHandle module, void *kept)
{
    (void)module;
    hd_editor_erase(editor, hd_editor_operand(editor, *(HdHandle *)kept, 0));
}

static void reenter(HdEditor *editor, HdHandle handle, void *module)
{
    (void)editor, (void)handle;
    CHECK(!hd_module_run_llvm(module, "dce", NULL));
}

static void check_custom_passes(void)
{
    HdContext *context = hd_context_create(NULL);
    HdModule *module =
        create_module(context, "export uniform int f(uniform int a) { return a * a; }");
    HdHandle kept = {0};
    pthread_t self = pthread_self();
    HdCustomPass pass = {
        .name = "add",
        .options = &(HdPassOption){"amount", 1, 0, 100, "what is added"},
        .option_count = 1,
        .opcode = "mul",
        .rewrite = add_instead,
        .user = &kept,
    };
    HdPassRequest request = {
        .settings = &(HdPassSetting){"amount", 30},
        .setting_count = 1,
        .reflect = answer,
        .user = &self,
    };
    bool changed;
    CHECK(hd_module_run_llvm(module, "default<O1>", NULL));
    CHECK(hd_module_run_custom_pass(module, &pass, &request, &changed) && changed);
    HdProgram *program = hd_program_load(module);
    CHECK(program);
    HdValue result;
    hd_program_exports(program, &(size_t){0})->call(&(HdValue){.integer = 200}, &result);
    CHECK(result.integer == 234);
    hd_program_release(program);

    HdModule *other = hd_module_clone(module);
    pass = (HdCustomPass){.name = "stale", .run = use_stale, .user = &kept};
    CHECK(!hd_module_run_custom_pass(module, &pass, &(HdPassRequest){0}, NULL));
    CHECK(last_says(context, "pass 'stale': stale handle"));
    pass = (HdCustomPass){.name = "reenter", .run = reenter, .user = other};
    CHECK(!hd_module_run_custom_pass(other, &pass, &(HdPassRequest){0}, NULL));
    CHECK(last_says(context, "a pass is running on it"));
    hd_context_destroy(context);
}

int main(int count, char **arguments)
{
    static const HostCase cases[] = {
        {"reflection", check_reflection},           {"threads", check_threads},
        {"floating-point", check_floating_point},   {"targets", check_targets},
        {"llvm-pipelines", check_llvm_pipelines},   {"unfinished-code", check_unfinished_code},
        {"repeated-output", check_repeated_output}, {"custom-passes", check_custom_passes},
        {"foreign-ir", check_foreign_ir},           {"ptx", check_ptx},
    };
    CHECK(count == 2 && run_case(cases, COUNT(cases), arguments[1]));
    return 0;
}
