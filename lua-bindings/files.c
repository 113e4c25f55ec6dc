/* A context's files and diagnostics, as Lua reads and supplies them. */
#include "lua-bindings/binding.h"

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

void hd_lua_set_reader(lua_State *L, int context, int function)
{
    HdLuaContext *box = lua_touserdata(L, context);
    if (box->is_lent)
        luaL_error(L, "in C, files are supplied by options.host.read_file");
    luaL_checktype(L, function, LUA_TFUNCTION);
    box->reader = lua_newthread(L);
    lua_setiuservalue(L, context, 1);
    lua_pushvalue(L, function);
    lua_xmove(L, box->reader, 1);
    box->host = (HdHost){.read_file = read_file, .user = box};
}

int hd_lua_find_file(lua_State *L)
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

int hd_lua_report(lua_State *L)
{
    HdSeverity severity = (HdSeverity)luaL_checkoption(L, 2, NULL, hd_lua_severity_names);
    const char *message = luaL_checkstring(L, 3), *file = luaL_optstring(L, 4, NULL);
    uint32_t line = (uint32_t)luaL_optinteger(L, 5, 0);
    hd_context_report(hd_lua_check_context(L), severity, file, line, message);
    return 0;
}
