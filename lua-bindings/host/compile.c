/* hd_compile and hd_translate. Each runs heddle/host.lua in a Lua state of its own, on the stack of
 * a context that outlasts that state, so what was reported survives any error. */
#include <lualib.h>

#include "lua-bindings/binding.h"
#include "lua-bindings/host/options.h"
#include "lua-bindings/host/report.h"

/* The heap may grow to this percentage between collections. Most states are closed while small. */
enum { COLLECTOR_PAUSE = 800 };

typedef struct Job {
    const HdOptions *options;
    const HdOutput *kind; /* NULL to load a program */
    HdContext *context;
    HdProgram *program;
    HdReport *report;
} Job;

/* Returns the output, if there is any. */
static int run_protected(lua_State *L)
{
    Job *job = lua_touserdata(L, 1);
    if (job->kind && (unsigned)*job->kind > HD_OUTPUT_HEADER)
        return luaL_error(L, "the kind of output is unknown");
    luaL_openlibs(L);
    hd_lua_offer_modules(L);
    lua_getglobal(L, "require");
    lua_pushliteral(L, "heddle.host");
    lua_call(L, 1, 1);
    *hd_lua_push_empty_context(L) = (HdLuaContext){.context = job->context,
                                                   .host = job->options->host,
                                                   .build = job->options->build,
                                                   .build_user = job->options->build_user,
                                                   .limits = job->options->limits,
                                                   .is_lent = true};
    hd_options_push(L, job->options);
    lua_pushstring(L, job->kind ? hd_lua_output_names[*job->kind] : NULL);
    lua_call(L, 3, 1);
    if (!job->kind && lua_toboolean(L, -1))
        job->program = hd_program_retain(*(HdProgram **)lua_touserdata(L, -1));
    return 1;
}

static void run(void *data)
{
    Job *job = data;
    lua_State *L = luaL_newstate();
    if (!L)
        return;
    lua_setwarnf(L, NULL, NULL);
    lua_gc(L, LUA_GCINC, COLLECTOR_PAUSE, 0, 0);
    lua_pushcfunction(L, run_protected);
    lua_pushlightuserdata(L, job);
    HdBytes output = {0};
    bool has_raised = lua_pcall(L, 1, 1, 0) != LUA_OK;
    if (lua_type(L, -1) == LUA_TSTRING)
        output.data = lua_tolstring(L, -1, &output.size);
    if (has_raised)
        hd_context_report(job->context, HD_SEVERITY_ERROR, NULL, 0,
                          output.data ? output.data : "a script raised an error");
    job->report = hd_report_create(job->context, output);
    lua_close(L);
}

static Job perform(const HdOptions *options, const HdOutput *kind)
{
    Job job = {.options = options, .kind = kind};
    job.context = hd_context_create(&(HdContextOptions){.host = options->host});
    if (job.context) {
        hd_context_set_limits(job.context, &options->limits);
        if (!hd_context_run(job.context, run, &job) && !job.report)
            job.report = hd_report_create(job.context, (HdBytes){0});
    }
    hd_context_destroy(job.context);
    if (!job.report)
        job.report = hd_report_create(NULL, (HdBytes){0});
    if (!hd_report_succeeded(job.report)) {
        hd_program_release(job.program);
        job.program = NULL;
    }
    return job;
}

HdProgram *hd_compile(const HdOptions *options, HdReport **report)
{
    Job job = perform(options, NULL);
    if (report)
        *report = job.report;
    else
        hd_report_destroy(job.report);
    return job.program;
}

HdReport *hd_translate(const HdOptions *options, HdOutput kind)
{
    return perform(options, &kind).report;
}
