/* Uses the cache as a C host does. It prints nothing unless a check fails.
 * usage: cache-host FOLDER */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "heddle/heddle.h"
#include "heddle/ir.h"
#include "spec/support/host.h"

enum { THREADS = 4, ROUNDS = 12, VALUES = 3 };

static bool read_file(void *user, const char *path, HdBytes *bytes)
{
    *bytes = (HdBytes){user, strlen(user)};
    return !strcmp(path, "n.isph");
}

static HdOptions options_in(const char *folder)
{
    return (HdOptions){
        .source = "#include \"n.isph\"\n#warning take care\n"
                  "export uniform int f() { return N + __nvvm_reflect(\"A\"); }",
        .pipeline = {.text = "return function(p) p:include('debug') end"},
        .cache_folder = folder,
        .host = {.read_file = read_file, .user = "#define N 10"},
    };
}

/* Returns whether it was a hit. */
static bool compile(const HdOptions *options, int expected)
{
    HdReport *report;
    HdProgram *program = hd_compile(options, &report);
    CHECK_SAYING(program, hd_report_text(report));
    CHECK(((int (*)(void))hd_program_function(program, "f"))() == expected);
    CHECK(strstr(hd_report_text(report), "take care"));
    size_t reported, kept;
    const HdFile *files = hd_report_files(report, &reported);
    hd_program_files(program, &kept);
    CHECK(reported == 1 && kept == 1 && !hd_file_has_changed(files, &options->host));
    bool is_hit = hd_report_is_from_cache(report);
    hd_report_destroy(report);
    hd_program_release(program);
    return is_hit;
}

static void *switch_values(void *folder)
{
    for (int i = 0; i < ROUNDS; i++) {
        HdOptions options = options_in(folder);
        options.reflect_values = &(HdReflectValue){"A", i % VALUES};
        options.reflect_value_count = 1;
        CHECK(compile(&options, 10 + (i % VALUES)) || i < VALUES);
    }
    return NULL;
}

static void check_translation(const HdOptions *options)
{
    HdReport *first = hd_translate(options, HD_OUTPUT_OBJECT);
    HdReport *second = hd_translate(options, HD_OUTPUT_OBJECT);
    HdBytes a = hd_report_output(first), b = hd_report_output(second);
    CHECK(!hd_report_is_from_cache(first) && hd_report_is_from_cache(second));
    CHECK(a.size && a.size == b.size && !memcmp(a.data, b.data, a.size));
    hd_report_destroy(first);
    hd_report_destroy(second);
}

static void do_nothing(HdEditor *editor, HdHandle module, void *user)
{
    (void)editor, (void)module, (void)user;
}

int main(int count, char **arguments)
{
    CHECK(count == 2);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], NULL, switch_values, arguments[1]));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    HdOptions options = options_in(arguments[1]);
    options.reflect.text = "return { A = 1, UNUSED = 5 }";
    CHECK(compile(&options, 11));
    options.host.user = "#define N 20";
    CHECK(!compile(&options, 21) && compile(&options, 21));
    options.reflect.text = NULL;
    options.pipeline.text = "return function(p) p.reflect.A = 7; p:include('debug') end";
    CHECK(!compile(&options, 27) && compile(&options, 27));
    check_translation(&options);

    /* A hit does not load the compiler's scripts, though a script may still ask for them. */
    options.pipeline.text = "print(package.loaded['heddle.policy'] and 'loaded' or 'lean')\n"
                            "return require('heddle').edit('debug', {})";
    CHECK(!compile(&options, 20));
    HdReport *report;
    hd_program_release(hd_compile(&options, &report));
    CHECK(hd_report_is_from_cache(report) && strstr(hd_report_text(report), "lean"));
    hd_report_destroy(report);

    options.passes = &(HdCustomPass){.name = "idle", .run = do_nothing};
    options.pass_count = 1;
    options.pipeline.text = "return 'idle,debug'";
    CHECK(!compile(&options, 20) && !compile(&options, 20));
    options.more = "cache_version = '1'";
    CHECK(!compile(&options, 20) && compile(&options, 20));
    return 0;
}
