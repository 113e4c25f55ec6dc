/* Handles of live programs. heddle/live.lua gives them their public form. */
#include "lua-bindings/binding.h"

static const char live_class[] = "heddle.live";

typedef struct LiveBox {
    HdLive *live;     /* NULL once closed */
    HdReport *report; /* the last that was taken */
} LiveBox;

static LiveBox *require_open(lua_State *L, LiveBox *box)
{
    if (!box->live)
        luaL_error(L, "the live program is closed");
    return box;
}

static LiveBox *check_open(lua_State *L)
{
    return require_open(L, luaL_checkudata(L, 1, live_class));
}

/* From two arguments: the options as Lua text, and a GPU or nil. */
static HdOptions check_options(lua_State *L, int first)
{
    return (HdOptions){
        .more = hd_lua_check_c_string(L, first),
        .gpu = lua_isnoneornil(L, first + 1) ? NULL : hd_lua_check_gpu(L, first + 1),
    };
}

static int new_live(lua_State *L)
{
    HdLiveOptions settings = {(unsigned)luaL_checkinteger(L, 1), lua_toboolean(L, 2)};
    lua_settop(L, 4);
    LiveBox *box = lua_newuserdatauv(L, sizeof *box, 0);
    *box = (LiveBox){0};
    luaL_setmetatable(L, live_class);
    HdOptions options = check_options(L, 3);
    box->live = hd_live_create(&options, &settings);
    return box->live ? 1
                     : luaL_error(L, "the system refuses memory or a thread for a live program");
}

static int live_reload(lua_State *L)
{
    HdOptions options = lua_isnoneornil(L, 2) ? (HdOptions){0} : check_options(L, 2);
    hd_live_reload(check_open(L)->live, options.more ? &options : NULL);
    return 0;
}

static const HdDiagnostic *list_diagnostics(lua_State *L, size_t *count)
{
    return hd_report_diagnostics(check_open(L)->report, count);
}

/* Returns nothing, or whether the compile succeeded. */
static int live_take_report(lua_State *L)
{
    LiveBox *box = check_open(L);
    HdReport *report = lua_toboolean(L, 2) ? hd_live_wait(box->live) : hd_live_poll(box->live);
    if (!report)
        return 0;
    hd_report_destroy(box->report);
    box->report = report;
    lua_pushboolean(L, hd_report_succeeded(report));
    return 1;
}

/* Of the report that was taken last. */
static int live_diagnostics(lua_State *L)
{
    luaL_argcheck(L, check_open(L)->report, 1, "no report has been taken");
    hd_lua_push_diagnostics(L, list_diagnostics);
    hd_lua_mark_diagnostics(L, hd_report_is_from_cache(check_open(L)->report));
    return 1;
}

static bool is_newest(const LiveBox *box, const HdProgram *program)
{
    HdProgram *newest = hd_live_acquire(box->live);
    bool is_same = newest == program;
    hd_program_release(newest);
    return is_same;
}

/* Whether the newest program is the one that a handle owns, or with nil, whether there is none. */
static int live_is_newest(lua_State *L)
{
    HdProgram *const *held = (HdProgram **)lua_touserdata(L, 2);
    lua_pushboolean(L, is_newest(check_open(L), held ? *held : NULL));
    return 1;
}

/* The upvalues of a function that follows an export from one version to the next. */
enum { BOX = 1, NAME, FIND, EXPORT };

static int call_newest(lua_State *L)
{
    const LiveBox *box = require_open(L, lua_touserdata(L, lua_upvalueindex(BOX)));
    HdProgram *program;
    if (!hd_lua_test_export(L, lua_upvalueindex(EXPORT), &program) || !is_newest(box, program)) {
        lua_pushvalue(L, lua_upvalueindex(FIND));
        lua_pushvalue(L, lua_upvalueindex(NAME));
        lua_call(L, 1, 1);
        lua_replace(L, lua_upvalueindex(EXPORT));
        if (!hd_lua_test_export(L, lua_upvalueindex(EXPORT), &program))
            return luaL_error(L, "cannot call '%s': a reload has dropped it",
                              lua_tostring(L, lua_upvalueindex(NAME)));
    }
    return hd_lua_call_export(L, lua_upvalueindex(EXPORT));
}

/* Takes a name, and a function that gives the newest export of that name, or nil. */
static int live_follow(lua_State *L)
{
    check_open(L);
    lua_settop(L, EXPORT);
    lua_pushcclosure(L, call_newest, EXPORT);
    return 1;
}

/* Returns nothing, or what a module's `load` does. */
static int live_acquire(lua_State *L)
{
    HdProgram **program = hd_lua_push_empty_program(L);
    *program = hd_live_acquire(check_open(L)->live);
    return hd_lua_return_program(L);
}

static int live_close(lua_State *L)
{
    LiveBox *box = luaL_checkudata(L, 1, live_class);
    hd_live_destroy(box->live);
    hd_report_destroy(box->report);
    *box = (LiveBox){0};
    return 0;
}

void hd_lua_open_live(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"reload", live_reload},
        {"take_report", live_take_report},
        {"is_newest", live_is_newest},
        {"follow", live_follow},
        {"acquire", live_acquire},
        {"diagnostics", live_diagnostics},
        {"close", live_close},
        {"__gc", live_close},
        {NULL, NULL},
    };
    hd_lua_define_class(L, live_class, methods);
    lua_pushcfunction(L, new_live);
    lua_setfield(L, -2, "live");
}
