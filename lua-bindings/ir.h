/* What the C files behind heddle.pass share. */
#ifndef HD_LUA_IR_H
#define HD_LUA_IR_H

#include "heddle/ir.h"
#include "lua-bindings/binding.h"

#define HD_LUA_RUN_CLASS "heddle.run"
#define HD_LUA_HANDLE_CLASS "heddle.handle"

/* The first user value of a run, and of each of its handles, is a table from slots to handles. It
 * makes equal handles one Lua value, and holds the run at 0. A run's second has its fields. */
typedef struct HdLuaRun {
    HdEditor *editor; /* NULL once the pass has ended */
} HdLuaRun;

/* The receiver of a method. A run stands for its module. */
typedef struct HdLuaSelf {
    const HdLuaRun *run;
    HdEditor *editor;
    HdHandle handle;
} HdLuaSelf;

/* These take the value at index 1, and raise if its pass has ended. The first wants a run. */
HdLuaSelf hd_lua_check_run(lua_State *L);
HdLuaSelf hd_lua_check_self(lua_State *L);
/* Whether the handle at index 1 can still be used. */
bool hd_lua_is_live(lua_State *L);

/* Raises unless the value is a handle of this run. */
HdHandle hd_lua_check_handle(lua_State *L, int index, const HdLuaRun *run);
/* Pushes nil for no handle. The run, or one of its handles, must be at index 1. */
void hd_lua_push_handle(lua_State *L, const HdLuaRun *run, HdHandle handle);

#endif
