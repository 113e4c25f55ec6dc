/* A host of the C API. Its first argument names a case, which prints only if it fails. The case
 * "report" prints what a compile says and reads, given options as pairs of words. */
#define _GNU_SOURCE
#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "heddle/ir.h"
#include "spec/support/host.h"

static HdProgram *compile(const HdOptions *options)
{
    HdReport *report;
    HdProgram *program = hd_compile(options, &report);
    CHECK_SAYING(program && !*hd_report_text(report), hd_report_text(report));
    hd_report_destroy(report);
    return program;
}

/* Of the export "f". */
static int result_of(const HdOptions *options)
{
    HdProgram *program = compile(options);
    int result = ((int (*)(void))hd_program_function(program, "f"))();
    hd_program_release(program);
    return result;
}

static bool is_refused(const HdOptions *options, const char *cause)
{
    HdReport *report;
    CHECK(!hd_compile(options, &report) && !hd_report_succeeded(report));
    CHECK_SAYING(strstr(hd_report_text(report), cause), hd_report_text(report));
    hd_report_destroy(report);
    return true;
}

#define RETURNS(expression) "export uniform int f() { return " expression "; }"

static void test_options(void)
{
    const char *defines[] = {"A=40", "ADD(x)=(x + 2)"};
    CHECK(result_of(&(HdOptions){.source = RETURNS("ADD(A) + B"),
                                 .defines = defines,
                                 .define_count = 2,
                                 .more = "defines = { B = 100 } -- why"}) == 142);
    CHECK(result_of(&(HdOptions){.source = RETURNS("1") "junk",
                                 .source_size = strlen(RETURNS("1"))}) == 1);
    CHECK(result_of(&(HdOptions){.name = "f.ll", .source = "define i32 @f() { ret i32 7 }"}) == 7);
    CHECK(result_of(&(HdOptions){.source = RETURNS("programCount"), .target.name = "sse2"}) == 4);
    CHECK(result_of(&(HdOptions){.source = RETURNS("programCount"),
                                 .target = {"sse2", "return { extends = 'sse2', width = 32 }"},
                                 .pipeline.name = "debug",
                                 .has_debug_info = true}) == 32);
    HdReflectValue values[] = {{"B", 5}};
    CHECK(result_of(
              &(HdOptions){.source = RETURNS("__nvvm_reflect(\"A\") * 10 + __nvvm_reflect(\"B\")"),
                           .reflect.text = "return function(key) return 3 end",
                           .reflect_values = values,
                           .reflect_value_count = 1}) == 35);

    HdSpecialization baked = {"g", "x", &(HdNumber){.is_real = true, .real = 1.5}, 1};
    HdOptions options = {.source = "export uniform float g(uniform float x) { return x * 5; }",
                         .specializations = &baked,
                         .specialization_count = 1,
                         .has_debug_info = true};
    HdReport *report = hd_translate(&options, HD_OUTPUT_IR);
    CHECK(strstr(hd_report_output(report).data, "7.500000e+00"));
    CHECK(strstr(hd_report_output(report).data, "DICompileUnit"));
    hd_report_destroy(report);
}

static void test_misuse(void)
{
    const char *source = RETURNS("1"), *nothing[] = {NULL};
    CHECK(is_refused(&(HdOptions){.name = "k.ispc", .source_size = 5}, "has a size, but is NULL"));
    CHECK(is_refused(&(HdOptions){0}, "neither a name nor a source"));
    CHECK(is_refused(&(HdOptions){.source = source, .define_count = 1}, "options.defines is NULL"));
    CHECK(is_refused(&(HdOptions){.source = source, .defines = nothing, .define_count = 1},
                     "is NULL"));
    CHECK(is_refused(&(HdOptions){.source = source,
                                  .passes = &(HdCustomPass){.name = "reflect"},
                                  .pass_count = 1},
                     "already a pass"));
    CHECK(is_refused(
        &(HdOptions){.name = "a.ll", .source = "", .defines = &source, .define_count = 1},
        "every input is IR"));
    CHECK(is_refused(
        &(HdOptions){.source = source, .target = {"x", "return {}"}, .pipeline = {"x", ""}},
        "two scripts are called 'x'"));
    CHECK(!hd_compile(&(HdOptions){.source = "junk"}, NULL));
    HdLive *live = hd_live_create(&(HdOptions){.source = source, .define_count = 1}, NULL);
    HdReport *refusal = hd_live_wait(live);
    CHECK(strstr(hd_report_text(refusal), "options.defines is NULL"));
    hd_report_destroy(refusal);
    hd_live_destroy(live);
    HdReport *report =
        hd_translate(&(HdOptions){.source = source}, (HdOutput)(HD_OUTPUT_HEADER + 1));
    CHECK(!hd_report_succeeded(report) && !hd_report_output(report).data);
    hd_report_destroy(report);
    hd_report_destroy(NULL);
}

static void test_translation(void)
{
    static const char *const marks[] = {[HD_OUTPUT_OBJECT] = "\177ELF",
                                        [HD_OUTPUT_ASSEMBLY] = "f:",
                                        [HD_OUTPUT_IR] = "@f()",
                                        [HD_OUTPUT_BITCODE] = "BC",
                                        [HD_OUTPUT_HEADER] = "int32_t f(void);"};
    for (size_t kind = 0; kind < COUNT(marks); kind++) {
        HdReport *report = hd_translate(&(HdOptions){.source = RETURNS("1")}, (HdOutput)kind);
        HdBytes output = hd_report_output(report);
        CHECK(hd_report_succeeded(report) && !output.data[output.size]);
        CHECK_SAYING(strstr(output.data, marks[kind]), output.data);
        hd_report_destroy(report);
    }
    HdReport *report =
        hd_translate(&(HdOptions){.name = "k.ispc", .source = "\n" RETURNS("x")}, HD_OUTPUT_OBJECT);
    size_t count;
    const HdDiagnostic *error = hd_report_diagnostics(report, &count);
    CHECK(count == 1 && error->severity == HD_SEVERITY_ERROR && !hd_report_output(report).data);
    CHECK(!strcmp(error->file, "k.ispc") && error->line == 2 && error->column == 33);
    hd_report_destroy(report);
}

typedef struct Archive {
    const char *files[9][2];
    int open_count;
} Archive;

/* The bytes have no NUL after them. */
static bool read_file(void *user, const char *path, HdBytes *bytes)
{
    Archive *archive = user;
    for (size_t i = 0; i < COUNT(archive->files); i++) {
        const char *text = archive->files[i][1];
        if (text && !strcmp(archive->files[i][0], path)) {
            size_t size = strlen(text);
            // NOLINTNEXTLINE(bugprone-not-null-terminated-result)
            *bytes = (HdBytes){size ? memcpy(malloc(size), text, size) : NULL, size};
            archive->open_count++;
            return true;
        }
    }
    return false;
}

static void release_file(void *user, HdBytes bytes)
{
    ((Archive *)user)->open_count--;
    free((void *)bytes.data);
}

static size_t count_changes(const HdFile *files, size_t count, const HdHost *host)
{
    size_t changes = 0;
    for (size_t i = 0; i < count; i++)
        changes += hd_file_has_changed(&files[i], host);
    return changes;
}

static void test_files(void)
{
    Archive archive = {
        {
            {"k/a.h", NULL},
            {"inc/a.h", "#pragma once\n#include \"../inc/./a.h\"\n#include \"empty.h\"\nconst "
                        "uniform int a = 100;"},
            {"inc/empty.h", ""},
            {"k/f.ispc",
             "#include \"a.h\"\nextern \"C\" uniform int g();" RETURNS("a + g() + programCount")},
            {"g.ll", "define i32 @g() { ret i32 1000 }"},
            {"s/policy.lua", "return { extends = 'base.lua', pipeline = 'steps.lua' }"},
            {"s/base.lua", "return { extends = 'sse2', width = require 'lib.width' }"},
            {"s/lib/width.lua", "return 16"},
            {"s/steps.lua", "return 'release'"},
        },
        0};
    const char *folder = "inc";
    HdOptions options = {
        .name = "k/f.ispc",
        .include_paths = &folder,
        .include_path_count = 1,
        .target.name = "s/policy.lua",
        .more = "link = { 'g.ll' }",
        .host = {.read_file = read_file, .release_file = release_file, .user = &archive}};
    CHECK(result_of(&options) == 1116);
    HdProgram *program = compile(&options);
    size_t count;
    const HdFile *files = hd_program_files(program, &count);
    CHECK(count == COUNT(archive.files) && !count_changes(files, count, &options.host));
    for (size_t i = 0; i < count; i++) {
        const char *text = archive.files[i][1];
        archive.files[i][1] = "other";
        CHECK(count_changes(files, count, &options.host) == 1);
        archive.files[i][1] = NULL;
        CHECK(count_changes(files, count, &options.host) == (text != NULL));
        archive.files[i][1] = text;
    }
    hd_program_release(program);
    CHECK(archive.open_count == 0);
    options.name = "/proc/self/status";
    CHECK(is_refused(&options, "cannot read '/proc/self/status': No such file"));
}

static HdHandle answer(HdEditor *editor, HdHandle call, void *user)
{
    if (!hd_editor_calls(editor, call, "answer"))
        return call;
    int64_t value =
        *(int *)user + hd_editor_setting(editor, "more") + hd_editor_reflect(editor, "K");
    return hd_editor_integer(editor, hd_editor_follow(editor, call, HD_RELATION_TYPE), value);
}

static void test_passes(void)
{
    int base = 40;
    HdCustomPass pass = {.name = "answer",
                         .options = &(HdPassOption){"more", 2, 0, 9, ""},
                         .option_count = 1,
                         .opcode = "call",
                         .rewrite = answer,
                         .user = &base};
    HdOptions options = {.source = "extern \"C\" uniform int answer();" RETURNS("answer()"),
                         .passes = &pass,
                         .pass_count = 1,
                         .pipeline.name = "answer,release"};
    CHECK(result_of(&options) == 42);
    options.target.text = "return { passes = { answer = { more = 5 } }, reflect = { K = 100 } }";
    CHECK(result_of(&options) == 145);
    options.reflect_values = &(HdReflectValue){"K", 200};
    options.reflect_value_count = 1;
    CHECK(result_of(&options) == 245);
    options.reflect.text = "return function(key) return key == 'K' and 300 end";
    options.reflect_value_count = 0;
    options.pipeline = (HdScript){
        .text = "return function(p) p:run('answer', { more = 7 }) p:include 'release' end"};
    CHECK(result_of(&options) == 347);
    options.reflect.text = "return function(key) error 'no key' end";
    CHECK(is_refused(&options, "<reflect>:1:1: error: no key"));
    options.pipeline = (HdScript){.name = "answer<more=10>"};
    CHECK(is_refused(&options, "answer.more must be from 0 to 9"));
}

static void *compile_in_hard_conditions(void *unused)
{
    enum { TRAPS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW };
    feenableexcept(TRAPS);
    fesetround(FE_UPWARD);
    HdOptions options = {
        .source = RETURNS("(uniform int)(2.25f * HALF * 8)"),
        .more = "defines = { HALF = 0.5 }",
        .pipeline.text =
            "assert(1 / 0 > 1e308 * 1 and 0 / 0 ~= 0 and ('%.1f'):format(2.5) == '2.5')\n"
            "local function dive() return ('x'):gsub('.', dive) end\n"
            "assert(select(2, pcall(dive)):find 'stack overflow')\n"
            "return 'release'"};
    CHECK(result_of(&options) == 9);
    CHECK(!hd_file_has_changed(&(HdFile){.path = "/", .is_missing = true}, NULL));
    CHECK(fegetexcept() == TRAPS && fegetround() == FE_UPWARD);
    char text[8];
    CHECK(snprintf(text, sizeof text, "%.1f", 2.5) && !strcmp(text, "2,5"));
    return unused;
}

static void test_hard_conditions(void)
{
    CHECK(setlocale(LC_NUMERIC, "comma")); // NOLINT(concurrency-mt-unsafe)
    pthread_attr_t attributes;
    CHECK(!pthread_attr_init(&attributes) && !pthread_attr_setstacksize(&attributes, 32 << 10));
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT(threads); i++)
        CHECK(!pthread_create(&threads[i], &attributes, compile_in_hard_conditions, NULL));
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    pthread_attr_destroy(&attributes);
}

/* Each compile waits inside a callback until the other is there too. */
static bool meet(void *barrier, const char *path, HdBytes *bytes)
{
    pthread_barrier_wait(barrier);
    *bytes = (HdBytes){path, strlen(path)};
    return true;
}

static void *compile_and_meet(void *barrier)
{
    CHECK(result_of(&(HdOptions){.name = RETURNS("3"),
                                 .host = {.read_file = meet, .user = barrier}}) == 3);
    return NULL;
}

static void test_overlap(void)
{
    pthread_barrier_t barrier;
    pthread_t thread;
    CHECK(!pthread_barrier_init(&barrier, NULL, 2));
    CHECK(!pthread_create(&thread, NULL, compile_and_meet, &barrier));
    compile_and_meet(&barrier);
    pthread_join(thread, NULL);
}

static bool read_when_cancelled(void *unused, const char *path, HdBytes *bytes)
{
    (void)unused;
    pthread_cancel(pthread_self());
    pthread_testcancel();
    *bytes = (HdBytes){path, strlen(path)};
    return true;
}

static void *compile_until_cancelled(void *result)
{
    *(int *)result =
        result_of(&(HdOptions){.name = RETURNS("3"), .host.read_file = read_when_cancelled});
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    CHECK(state == PTHREAD_CANCEL_ENABLE);
    return NULL;
}

static void test_cancel(void)
{
    int result = 0;
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, compile_until_cancelled, &result));
    pthread_join(thread, NULL);
    CHECK(result == 3);
}

static bool compiles_at_exit;

static void compile_something(int status, void *unused)
{
    (void)status, (void)unused;
    CHECK(result_of(&(HdOptions){.source = RETURNS("reduce_add(programIndex) > 0")}) == 1);
}

/* What is registered this late runs after every library's destructors, as another thread could. */
__attribute__((destructor)) static void finish(void)
{
    CHECK(!compiles_at_exit || !on_exit(compile_something, NULL));
}

static void test_exit(void)
{
    compile_something(0, NULL);
    compiles_at_exit = true;
}

static void test_gpu(void)
{
    HdGpuError error;
    HdOptions options = {.source = "export void f(uniform float x[]) { x[programIndex] = 1; }",
                         .gpu = hd_gpu_open(0, &error)};
    CHECK_SAYING(options.gpu, error.message);
    HdReport *report = hd_translate(&options, HD_OUTPUT_ASSEMBLY);
    CHECK(strstr(hd_report_output(report).data, ".target sm_"));
    hd_report_destroy(report);
    HdProgram *program = compile(&options);
    options.target.name = "sse2";
    CHECK(is_refused(&options, "options.gpu cannot go with target 'sse2'"));
    hd_gpu_release(options.gpu);
    CHECK(hd_program_gpu_module(program) && !hd_program_function(program, "f"));
    hd_program_release(program);
}

static void print_report(char **words)
{
    HdOptions options = {.source = RETURNS("1")};
    const struct {
        const char *name, **field;
    } fields[] = {
        {"source", &options.source},          {"more", &options.more},
        {"target", &options.target.name},     {"target_text", &options.target.text},
        {"pipeline", &options.pipeline.name}, {"pipeline_text", &options.pipeline.text},
        {"reflect", &options.reflect.name},   {"reflect_text", &options.reflect.text},
    };
    for (; *words; words += 2)
        for (size_t i = 0; i < COUNT(fields); i++)
            if (!strcmp(fields[i].name, words[0]))
                *fields[i].field = words[1];
    HdReport *report;
    HdProgram *program = hd_compile(&options, &report);
    CHECK(!program == !hd_report_succeeded(report));
    size_t count;
    const HdFile *files = hd_report_files(report, &count);
    printf("%s", hd_report_text(report));
    for (size_t i = 0; i < count; i++)
        printf("%s %s\n", files[i].is_missing ? "missing" : "read", files[i].path);
    if (program)
        printf("gives %d\n", ((int (*)(void))hd_program_function(program, "f"))());
    hd_program_release(program);
    hd_report_destroy(report);
}

int main(int count, char **arguments)
{
    static const HostCase cases[] = {
        {"options", test_options},         {"misuse", test_misuse},
        {"translation", test_translation}, {"files", test_files},
        {"passes", test_passes},           {"hard-conditions", test_hard_conditions},
        {"overlap", test_overlap},         {"gpu", test_gpu},
        {"cancel", test_cancel},           {"exit", test_exit},
    };
    CHECK(count > 1);
    if (run_case(cases, COUNT(cases), arguments[1]))
        return 0;
    CHECK(!strcmp(arguments[1], "report") && count % 2 == 0);
    print_report(arguments + 2);
    return 0;
}
