/* Contexts: their options, their files and their diagnostics. */
#include <string.h>

#include "heddle/internal/cache.h"
#include "lua-bindings/fields.h"

static const char context_class[] = "heddle.context";

/* The user values of a context. */
enum { READER = 1, CANCELLER };

const char *const hd_lua_severity_names[] = {
    [HD_SEVERITY_ERROR] = "error",
    [HD_SEVERITY_WARNING] = "warning",
    [HD_SEVERITY_PERFORMANCE] = "performance",
    [HD_SEVERITY_NOTE] = "note",
    NULL,
};

const char *hd_lua_check_c_string(lua_State *L, int index)
{
    size_t size = 0;
    const char *text = lua_type(L, index) == LUA_TSTRING ? lua_tolstring(L, index, &size) : NULL;
    if (!text || memchr(text, 0, size))
        luaL_error(L, "expected a string with no zero byte");
    return text;
}

void hd_lua_check_unlocked(lua_State *L, const HdLuaContext *box)
{
    if (box->is_locked)
        luaL_error(L, "a module cannot be used or closed while a pass runs on it");
}

HdContext *hd_lua_check_open(lua_State *L, const HdLuaContext *box)
{
    if (!box->context)
        luaL_error(L, "this compile has ended");
    hd_lua_check_unlocked(L, box);
    hd_lua_note_core_call(L);
    return box->context;
}

HdLuaContext *hd_lua_context_box(lua_State *L)
{
    return luaL_checkudata(L, 1, context_class);
}

HdContext *hd_lua_check_context(lua_State *L)
{
    return hd_lua_check_open(L, hd_lua_context_box(L));
}

/* Takes the function and the path. */
static int call_reader(lua_State *L)
{
    const char *path = lua_touserdata(L, 2);
    lua_pushvalue(L, 1);
    lua_pushstring(L, path);
    lua_call(L, 1, 1);
    if (lua_toboolean(L, -1) && lua_type(L, -1) != LUA_TSTRING)
        return luaL_error(L, "read_file must return a string or nil, got %s", luaL_typename(L, -1));
    return 1;
}

/* The reader is a coroutine that is never resumed. Its stack holds the function, and then the bytes
 * that were last read. */
static bool read_file(void *user, const char *path, HdBytes *bytes)
{
    HdLuaContext *box = user;
    lua_State *L = box->reader;
    bool was_locked = box->is_locked;
    box->is_locked = true;
    lua_settop(L, 1);
    lua_pushcfunction(L, call_reader);
    lua_pushvalue(L, 1);
    lua_pushlightuserdata(L, (void *)path);
    bool has_raised = lua_pcall(L, 2, 1, 0) != LUA_OK;
    box->is_locked = was_locked;
    bytes->data = lua_type(L, -1) == LUA_TSTRING ? lua_tolstring(L, -1, &bytes->size) : NULL;
    if (has_raised)
        hd_context_report(box->context, HD_SEVERITY_ERROR, path, 0,
                          bytes->data ? bytes->data : "read_file raised an error");
    return !has_raised && bytes->data;
}

/* Makes the context at one index read its files through the function at another. */
static void set_reader(lua_State *L, int context, int function)
{
    HdLuaContext *box = lua_touserdata(L, context);
    if (box->is_lent)
        luaL_error(L, "in C, files are supplied by options.host.read_file");
    luaL_checktype(L, function, LUA_TFUNCTION);
    box->reader = lua_newthread(L);
    lua_setiuservalue(L, context, READER);
    lua_pushvalue(L, function);
    lua_xmove(L, box->reader, 1);
    box->host = (HdHost){.read_file = read_file, .user = box};
}

/* The canceller is a coroutine like the reader. A function that raises cancels too. */
static bool is_cancelled(void *user)
{
    HdLuaContext *box = user;
    lua_State *L = box->canceller;
    bool was_locked = box->is_locked;
    box->is_locked = true;
    lua_pushvalue(L, 1);
    bool has_raised = lua_pcall(L, 0, 1, 0) != LUA_OK, cancels = has_raised || lua_toboolean(L, -1);
    box->is_locked = was_locked;
    if (has_raised)
        hd_context_report(box->context, HD_SEVERITY_ERROR, NULL, 0,
                          lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1)
                                                         : "options.cancel raised an error");
    lua_settop(L, 1);
    return cancels;
}

/* Takes a request, and starts the clock. A C host's limits stay where the request gives none. */
static int context_set_limits(lua_State *L)
{
    HdLuaContext *box = hd_lua_context_box(L);
    HdLimits limits = box->limits;
    limits.seconds = luaL_optnumber(L, push_field(L, 2, "time_limit"), limits.seconds);
    limits.child_bytes =
        luaL_optinteger(L, push_field(L, 2, "memory_limit"), (lua_Integer)limits.child_bytes);
    if (!lua_isnil(L, push_field(L, 2, "cancel"))) {
        if (box->is_lent)
            luaL_error(L, "in C, a compile is cancelled by options.limits.is_cancelled");
        lua_State *canceller = lua_newthread(L);
        lua_sethook(canceller, NULL, 0, 0);
        hd_lua_check_open(L, box);
        lua_setiuservalue(L, 1, CANCELLER);
        lua_xmove(L, canceller, 1);
        box->canceller = canceller;
        limits.is_cancelled = is_cancelled;
        limits.user = box;
    }
    if (!box->is_lent || limits.seconds != box->limits.seconds ||
        limits.child_bytes != box->limits.child_bytes)
        hd_context_set_limits(hd_lua_check_open(L, box), &limits);
    return 0;
}

static int context_should_stop(lua_State *L)
{
    const HdLuaContext *box = hd_lua_context_box(L);
    lua_pushboolean(L, box->context && hd_context_should_stop(box->context));
    return 1;
}

static int context_find_file(lua_State *L)
{
    const char *path = hd_lua_check_c_string(L, 2);
    HdBytes bytes;
    lua_settop(L, 2);
    bool succeeded = hd_context_find_file(hd_lua_check_context(L), path, &bytes);
    if (bytes.data)
        lua_pushlstring(L, bytes.data, bytes.size);
    else
        luaL_pushfail(L);
    lua_pushboolean(L, succeeded);
    return 2;
}

static int context_report(lua_State *L)
{
    HdSeverity severity = (HdSeverity)luaL_checkoption(L, 2, NULL, hd_lua_severity_names);
    const char *message = luaL_checkstring(L, 3), *file = luaL_optstring(L, 4, NULL);
    uint32_t line = (uint32_t)luaL_optinteger(L, 5, 0);
    hd_context_report(hd_lua_check_context(L), severity, file, line, message);
    return 0;
}

static int context_configure(lua_State *L)
{
    HdLuaContext *box = hd_lua_context_box(L);
    if (!lua_isnil(L, push_field(L, 2, "read_file")))
        set_reader(L, 1, lua_gettop(L));
    HdContextOptions options = {
        .hide_warnings = boolean_field(L, 2, "hide_warnings"),
        .hide_performance_warnings = boolean_field(L, 2, "hide_performance_warnings"),
        .warnings_are_errors = boolean_field(L, 2, "warnings_are_errors"),
        .host = box->host,
    };
    hd_context_configure(hd_lua_check_open(L, box), &options);
    hd_lua_define_symbols(L, 2);
    context_set_limits(L);
    lua_settop(L, 1);
    return 1;
}

HdLuaContext *hd_lua_push_empty_context(lua_State *L)
{
    HdLuaContext *box = lua_newuserdatauv(L, sizeof *box, CANCELLER);
    *box = (HdLuaContext){0};
    luaL_setmetatable(L, context_class);
    return box;
}

static int new_context(lua_State *L)
{
    HdLuaContext *box = hd_lua_push_empty_context(L);
    lua_insert(L, 1);
    box->context = hd_context_create(NULL);
    if (box->context)
        return context_configure(L);
    lua_pushliteral(L, "not enough memory for a compile"); /* no line of a script is to blame */
    return lua_error(L);
}

static int context_close(lua_State *L)
{
    HdLuaContext *box = hd_lua_context_box(L);
    hd_lua_check_unlocked(L, box);
    if (!box->is_lent)
        hd_context_destroy(box->context);
    box->context = NULL;
    return 0;
}

static const HdDiagnostic *list_diagnostics(lua_State *L, size_t *count)
{
    return hd_context_diagnostics(hd_lua_check_context(L), count);
}

/* NULL past the last. */
static const HdDiagnostic *diagnostic_at(lua_State *L, HdLuaDiagnostics *list, size_t index)
{
    size_t count;
    const HdDiagnostic *all = list(L, &count);
    return index < count ? &all[index] : NULL;
}

void hd_lua_push_diagnostics(lua_State *L, HdLuaDiagnostics *list)
{
    lua_newtable(L);
    for (size_t i = 0; diagnostic_at(L, list, i); i++) {
        lua_newtable(L);
        set_string(L, "severity", hd_lua_severity_names[diagnostic_at(L, list, i)->severity]);
        set_string(L, "file", diagnostic_at(L, list, i)->file);
        set_integer(L, "line", diagnostic_at(L, list, i)->line);
        set_integer(L, "column", diagnostic_at(L, list, i)->column);
        set_string(L, "message", diagnostic_at(L, list, i)->message);
        set_string(L, "text", diagnostic_at(L, list, i)->text);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
}

static int context_diagnostics(lua_State *L)
{
    hd_lua_push_diagnostics(L, list_diagnostics);
    hd_lua_mark_diagnostics(L, hd_context_is_from_cache(hd_lua_check_context(L)));
    return 1;
}

static int context_clear_diagnostics(lua_State *L)
{
    hd_context_clear_diagnostics(hd_lua_check_context(L));
    return 0;
}

static int context_included_files(lua_State *L)
{
    lua_newtable(L);
    for (size_t i = 0, count;; i++) {
        const char *const *paths = hd_context_included_files(hd_lua_check_context(L), &count);
        if (i == count)
            return 1;
        lua_pushstring(L, paths[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
}

/* Takes a list of paths, each followed by its bytes. */
static int context_write_files(lua_State *L)
{
    luaL_checktype(L, 2, LUA_TTABLE);
    size_t count = lua_rawlen(L, 2) / 2;
    HdNewFile *files = lua_newuserdatauv(L, count * sizeof *files, 0);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, 2, 2 * (lua_Integer)i + 1);
        files[i].path = hd_lua_check_c_string(L, -1);
        luaL_argcheck(L, lua_rawgeti(L, 2, 2 * (lua_Integer)i + 2) == LUA_TSTRING, 2, "no bytes");
        files[i].bytes.data = lua_tolstring(L, -1, &files[i].bytes.size);
        lua_pop(L, 2);
    }
    lua_pushboolean(L, hd_write_files(hd_lua_check_context(L), files, count));
    return 1;
}

static int find_text(lua_State *L)
{
    HdBytes bytes;
    bytes.data = luaL_checklstring(L, 1, &bytes.size);
    const char *encoding = hd_find_text(&bytes);
    lua_pushlstring(L, bytes.data, bytes.size);
    lua_pushstring(L, encoding);
    return 2;
}

void hd_lua_open_contexts(lua_State *L, const luaL_Reg *more_methods)
{
    static const luaL_Reg methods[] = {
        {"configure", context_configure},
        {"set_limits", context_set_limits},
        {"should_stop", context_should_stop},
        {"diagnostics", context_diagnostics},
        {"clear_diagnostics", context_clear_diagnostics},
        {"report", context_report},
        {"find_file", context_find_file},
        {"included_files", context_included_files},
        {"write_files", context_write_files},
        {"close", context_close},
        {"__close", context_close},
        {"__gc", context_close},
        {NULL, NULL},
    };
    hd_lua_define_class(L, context_class, methods);
    luaL_getmetatable(L, context_class);
    luaL_setfuncs(L, more_methods, 0);
    lua_pop(L, 1);
    lua_pushcfunction(L, new_context);
    lua_setfield(L, -2, "context");
    lua_pushcfunction(L, find_text);
    lua_setfield(L, -2, "find_text");
}
