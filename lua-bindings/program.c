/* The handles of loaded programs. */
#include "lua-bindings/binding.h"

static const char program_class[] = "heddle.program";

HdProgram **hd_lua_push_empty_program(lua_State *L)
{
    HdProgram **program = (HdProgram **)lua_newuserdatauv(L, sizeof *program, 0);
    *program = NULL;
    luaL_setmetatable(L, program_class);
    return program;
}

int hd_lua_return_program(lua_State *L)
{
    int handle = lua_gettop(L);
    if (!*(HdProgram **)lua_touserdata(L, handle))
        return 0;
    size_t count;
    const HdExport *exports = hd_program_exports(*(HdProgram **)lua_touserdata(L, handle), &count);
    lua_newtable(L);
    for (size_t i = 0; i < count; i++) {
        hd_lua_push_export(L, handle, &exports[i]);
        lua_setfield(L, -2, exports[i].name);
    }
    return 2;
}

static int program_close(lua_State *L)
{
    HdProgram **program = (HdProgram **)luaL_checkudata(L, 1, program_class);
    hd_program_release(*program);
    *program = NULL;
    return 0;
}

static int program_reflection(lua_State *L)
{
    HdProgram *const *program = (HdProgram **)luaL_checkudata(L, 1, program_class);
    /* A share of its own, since a finalizer may close the script's. */
    HdProgram **share = hd_lua_push_empty_program(L);
    if (!*program)
        return luaL_error(L, "the program is closed");
    *share = hd_program_retain(*program);
    hd_lua_push_reflection(L, *share);
    hd_program_release(*share);
    *share = NULL;
    return 1;
}

void hd_lua_open_programs(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"reflection", program_reflection},
        {"close", program_close},
        {"__gc", program_close},
        {NULL, NULL},
    };
    hd_lua_define_class(L, program_class, methods);
    lua_pushlightuserdata(L, NULL);
    lua_setfield(L, -2, "null");
}
