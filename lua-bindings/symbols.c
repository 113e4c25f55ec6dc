/* The option `symbols`: addresses and other programs' exports, by the names that a kernel uses. */
#include "lua-bindings/binding.h"

static void define_symbol(lua_State *L, HdContext *context, const char *name, int value)
{
    if (lua_islightuserdata(L, value)) {
        if (!lua_touserdata(L, value))
            luaL_error(L, "options.symbols.%s cannot be null", name);
        hd_context_define_symbol(context, name, lua_touserdata(L, value), NULL);
        return;
    }
    HdProgram *program = NULL;
    const HdExport *export = hd_lua_test_export(L, value, &program);
    if (!export)
        luaL_error(L, "options.symbols.%s must be a light userdata or an export, not a %s", name,
                   luaL_typename(L, value));
    else if (!program)
        luaL_error(L, "options.symbols.%s is an export of a closed program", name);
    else if (!export->address)
        luaL_error(L, "options.symbols.%s is an export that runs on a GPU", name);
    else
        hd_context_define_symbol(context, name, (void *)export->address, program);
}

void hd_lua_define_symbols(lua_State *L, int options)
{
    if (lua_getfield(L, options, "symbols") == LUA_TTABLE)
        for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
            define_symbol(L, hd_lua_check_context(L), hd_lua_check_c_string(L, -2), lua_gettop(L));
    lua_pop(L, 1);
}
