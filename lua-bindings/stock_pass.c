/* Lists the passes that are written in C, and runs one with its settings and overrides. */
#include <string.h>

#include "lua-bindings/fields.h"

static bool answer_reflect(void *user, const char *key, int64_t *value)
{
    const NamedIntegers *map = user;
    *value = 0;
    for (size_t i = 0; i < map->count; i++)
        if (!strcmp(map->items[i].name, key))
            *value = map->items[i].value;
    return true;
}

/* Reads a table of choices. What they point to is kept alive by the table at `keeper`. */
static HdPassOverride read_choices(lua_State *L, int table, int keeper)
{
    int top = lua_gettop(L);
    const NamedIntegers *settings = push_named_integers(L, push_field(L, table, "settings"));
    HdPassOverride choices = {.settings = settings->items, .setting_count = settings->count};
    choices.user = push_named_integers(L, push_field(L, table, "reflect"));
    choices.is_skipped = boolean_field(L, table, "is_skipped");
    choices.function = optional_string_field(L, table, "name");
    while (lua_gettop(L) > top)
        lua_rawseti(L, keeper, (lua_Integer)lua_rawlen(L, keeper) + 1);
    return choices;
}

int hd_lua_run_stock_pass(lua_State *L)
{
    enum { NAME = 2, CHOICES, OVERRIDES, HOSTS_ANSWER, KEEPER };
    lua_settop(L, HOSTS_ANSWER);
    size_t count = list_length(L, OVERRIDES);
    lua_newtable(L);
    HdPassOverride *overrides = lua_newuserdatauv(L, count * sizeof *overrides, 0);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, OVERRIDES, (lua_Integer)i + 1);
        overrides[i] = read_choices(L, lua_gettop(L), KEEPER);
        luaL_argcheck(L, overrides[i].function, OVERRIDES, "an override needs a name");
        lua_pop(L, 1);
    }
    HdPassOverride usual = read_choices(L, CHOICES, KEEPER);
    HdPassRequest request = {
        .name = hd_lua_check_c_string(L, NAME),
        .settings = usual.settings,
        .setting_count = usual.setting_count,
        .reflect = answer_reflect,
        .user = usual.user,
        .is_skipped = usual.is_skipped,
        .overrides = overrides,
        .override_count = count,
    };
    if (!lua_isnil(L, HOSTS_ANSWER))
        return hd_lua_run_host_pass(L, request, overrides, HOSTS_ANSWER);
    HdModule *module = hd_lua_check_module(L);
    bool changed = false;
    lua_pushboolean(L, hd_module_run_pass(module, &request, &changed));
    lua_pushboolean(L, changed);
    return 2;
}

int hd_lua_describe_passes(lua_State *L)
{
    lua_newtable(L);
    HdPassInfo pass;
    for (size_t i = 0; hd_pass_describe(i, &pass); i++) {
        lua_newtable(L);
        for (size_t j = 0; j < pass.option_count; j++) {
            lua_newtable(L);
            set_integer(L, "least", pass.options[j].least);
            set_integer(L, "most", pass.options[j].most);
            lua_setfield(L, -2, pass.options[j].name);
        }
        lua_setfield(L, -2, pass.name);
    }
    return 1;
}
