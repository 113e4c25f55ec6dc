/* Opens the module: offers the embedded scripts to `require`, and runs the first of them. */
#include "lua-bindings/binding.h"

void hd_lua_define_class(lua_State *L, const char *name, const luaL_Reg *methods)
{
    luaL_newmetatable(L, name);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    /* A script that could edit the metatable could take away a finalizer. */
    lua_pushstring(L, name);
    lua_setfield(L, -2, "__metatable");
    luaL_setfuncs(L, methods, 0);
    lua_pop(L, 1);
}

static int run_script(lua_State *L)
{
    const HdLuaScript *script = lua_touserdata(L, lua_upvalueindex(1));
    if (luaL_loadbufferx(L, (const char *)script->bytecode, script->size, script->module, "b"))
        return lua_error(L);
    lua_call(L, 0, 1);
    return 1;
}

/* Whether a module is part of this build, and not one that a host has added. */
static int is_embedded(lua_State *L)
{
    const char *module = luaL_checkstring(L, 1);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_getfield(L, -1, module);
    lua_pushboolean(L, lua_tocfunction(L, -1) == run_script);
    return 1;
}

static int open_native(lua_State *L)
{
    static const luaL_Reg functions[] = {{"is_embedded", is_embedded}, {NULL, NULL}};
    luaL_newlib(L, functions);
    hd_lua_open_bounds(L);
    hd_lua_open_buffers(L);
    hd_lua_open_gpus(L);
    hd_lua_open_gpu_calls(L);
    hd_lua_open_programs(L);
    hd_lua_open_compiler(L);
    hd_lua_open_builder(L);
    hd_lua_open_live(L);
    hd_lua_open_cache(L);
    hd_lua_open_comparison(L);
    hd_lua_open_lane_counts(L);
    return 1;
}

void hd_lua_offer_modules(lua_State *L)
{
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_pushcfunction(L, open_native);
    lua_setfield(L, -2, "heddle.native");
    lua_pushcfunction(L, hd_lua_open_processes);
    lua_setfield(L, -2, "heddle.processes");
    for (const HdLuaScript *script = hd_lua_scripts; script->module; script++) {
        lua_pushlightuserdata(L, (void *)script);
        lua_pushcclosure(L, run_script, 1);
        lua_setfield(L, -2, script->module);
    }
    lua_getfield(L, -1, "heddle.init");
    lua_setfield(L, -2, "heddle");
}

int luaopen_heddle(lua_State *L)
{
    luaL_checkversion(L);
    hd_lua_offer_modules(L);
    lua_getfield(L, -1, "heddle");
    lua_call(L, 0, 1);
    return 1;
}
