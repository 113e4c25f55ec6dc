/* The functions of heddle/internal/cache.h. Each takes a context first. */
#include "heddle/internal/cache.h"

#include <string.h>

#include "lua-bindings/binding.h"

static HdBytes check_bytes(lua_State *L, int index)
{
    luaL_checktype(L, index, LUA_TSTRING);
    HdBytes bytes;
    bytes.data = lua_tolstring(L, index, &bytes.size);
    return bytes;
}

static int return_bytes(lua_State *L, HdBytes bytes)
{
    if (!bytes.data)
        return 0;
    lua_pushlstring(L, bytes.data, bytes.size);
    return 1;
}

static int cache_read(lua_State *L)
{
    const char *folder = hd_lua_check_c_string(L, 2);
    return return_bytes(L, hd_cache_read(hd_lua_check_context(L), folder, check_bytes(L, 3)));
}

/* Returns why it failed, if it did. */
static int cache_write(lua_State *L)
{
    const char *folder = hd_lua_check_c_string(L, 2);
    int error = hd_cache_write(hd_lua_check_context(L), folder, luaL_checkinteger(L, 3),
                               check_bytes(L, 4), check_bytes(L, 5));
    lua_pushstring(L, error ? strerror(error) : NULL);
    return 1;
}

static int has_read_clock(lua_State *L)
{
    lua_pushboolean(L, hd_context_has_read_clock(hd_lua_check_context(L)));
    return 1;
}

static int save_files(lua_State *L)
{
    HdBytes saved = hd_context_save_files(hd_lua_check_context(L));
    return saved.data ? return_bytes(L, saved) : luaL_error(L, "not enough memory for a compile");
}

static int files_match(lua_State *L)
{
    lua_pushboolean(L, hd_context_files_match(hd_lua_check_context(L), check_bytes(L, 2)));
    return 1;
}

static int restore_files(lua_State *L)
{
    hd_context_restore_files(hd_lua_check_context(L), check_bytes(L, 2));
    return 0;
}

/* Takes the fields of a diagnostic, in their order. */
static int replay(lua_State *L)
{
    HdDiagnostic diagnostic = {
        .severity = (HdSeverity)luaL_checkoption(L, 2, NULL, hd_lua_severity_names),
        .file = luaL_optstring(L, 3, NULL),
        .line = (uint32_t)luaL_optinteger(L, 4, 0),
        .column = (uint32_t)luaL_optinteger(L, 5, 0),
        .message = luaL_checkstring(L, 6),
        .text = luaL_checkstring(L, 7),
    };
    hd_context_replay(hd_lua_check_context(L), &diagnostic);
    return 0;
}

void hd_lua_mark_diagnostics(lua_State *L, bool is_from_cache)
{
    if (!is_from_cache)
        return;
    lua_pushboolean(L, true);
    lua_setfield(L, -2, "is_from_cache");
}

static int mark_from_cache(lua_State *L)
{
    hd_context_mark_from_cache(hd_lua_check_context(L));
    return 0;
}

void hd_lua_open_cache(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"read", cache_read},
        {"write", cache_write},
        {"has_read_clock", has_read_clock},
        {"save_files", save_files},
        {"files_match", files_match},
        {"restore_files", restore_files},
        {"replay", replay},
        {"mark_from_cache", mark_from_cache},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    lua_setfield(L, -2, "cache");
}
