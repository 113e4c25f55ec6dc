/* Handles of IR as Lua values: one for each slot, checked at every use against the pass it is of.
 */
#include "lua-bindings/ir.h"

typedef struct HandleBox {
    const HdLuaRun *run;
    HdHandle handle;
} HandleBox;

/* The pass cannot end while one of its methods runs, so one check lasts for the whole call. */
static HdEditor *check_running(lua_State *L, const HdLuaRun *run)
{
    if (!run->editor)
        luaL_error(L, "stale handle: its pass has ended");
    return run->editor;
}

HdLuaSelf hd_lua_check_run(lua_State *L)
{
    const HdLuaRun *run = luaL_checkudata(L, 1, HD_LUA_RUN_CLASS);
    return (HdLuaSelf){run, run->editor, hd_editor_module(check_running(L, run))};
}

HdLuaSelf hd_lua_check_self(lua_State *L)
{
    const HandleBox *box = luaL_testudata(L, 1, HD_LUA_HANDLE_CLASS);
    if (box)
        return (HdLuaSelf){box->run, check_running(L, box->run), box->handle};
    if (!luaL_testudata(L, 1, HD_LUA_RUN_CLASS))
        luaL_typeerror(L, 1, HD_LUA_HANDLE_CLASS);
    return hd_lua_check_run(L);
}

HdHandle hd_lua_check_handle(lua_State *L, int index, const HdLuaRun *run)
{
    const HandleBox *box = luaL_checkudata(L, index, HD_LUA_HANDLE_CLASS);
    check_running(L, box->run);
    if (box->run != run)
        luaL_error(L, "the handle is of another module");
    return box->handle;
}

void hd_lua_push_handle(lua_State *L, const HdLuaRun *run, HdHandle handle)
{
    if (!handle.slot) {
        lua_pushnil(L);
        return;
    }
    lua_getiuservalue(L, 1, 1);
    if (lua_rawgeti(L, -1, handle.slot) == LUA_TNIL) {
        lua_pop(L, 1);
        *(HandleBox *)lua_newuserdatauv(L, sizeof(HandleBox), 1) = (HandleBox){run, handle};
        lua_pushvalue(L, -2);
        lua_setiuservalue(L, -2, 1);
        luaL_setmetatable(L, HD_LUA_HANDLE_CLASS);
        lua_pushvalue(L, -1);
        lua_rawseti(L, -3, handle.slot);
    }
    lua_remove(L, -2);
}

bool hd_lua_is_live(lua_State *L)
{
    const HandleBox *box = luaL_checkudata(L, 1, HD_LUA_HANDLE_CLASS);
    return box->run->editor && hd_editor_exists(box->run->editor, box->handle);
}
