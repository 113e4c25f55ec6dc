/* Reads a source and its options from a table. */
#include "lua-bindings/fields.h"

static HdMathOptions check_math(lua_State *L)
{
    static const char *const libraries[] = {
        [HD_MATH_DEFAULT] = "default", [HD_MATH_FAST] = "fast", [HD_MATH_SYSTEM] = "system", NULL};
    static const char *const modes[] = {
        [HD_FAST_MATH_OFF] = "off",
        [HD_FAST_MATH_LEGACY] = "legacy",
        [HD_FAST_MATH_BALANCED] = "balanced",
        [HD_FAST_MATH_AGGRESSIVE] = "aggressive",
        NULL,
    };
    return (HdMathOptions){
        .library = (HdMathLibrary)luaL_checkoption(L, push_field(L, 2, "math_library"), "default",
                                                   libraries),
        .fast_math = (HdFastMath)luaL_checkoption(L, push_field(L, 2, "fast_math"), "off", modes),
        .disables_fma = boolean_field(L, 2, "disables_fma"),
        .is_deterministic = boolean_field(L, 2, "is_deterministic"),
    };
}

/* Takes the list on top of the stack; what it makes is kept alive by the table `owner`. */
static const HdNumber *check_numbers(lua_State *L, int owner, size_t *count)
{
    *count = list_length(L, -1);
    HdNumber *numbers = lua_newuserdatauv(L, *count * sizeof *numbers, 0);
    lua_rawsetp(L, owner, numbers);
    for (size_t i = 0; i < *count; i++) {
        lua_rawgeti(L, -1, (lua_Integer)i + 1);
        numbers[i] =
            (HdNumber){!lua_isinteger(L, -1), lua_tointeger(L, -1), luaL_checknumber(L, -1)};
        lua_pop(L, 1);
    }
    return numbers;
}

static const HdSpecialization *check_specializations(lua_State *L, size_t *count)
{
    int list = push_field(L, 2, "specializations");
    *count = list_length(L, list);
    HdSpecialization *all = lua_newuserdatauv(L, *count * sizeof *all, 0);
    lua_newtable(L);
    int owner = lua_gettop(L);
    for (size_t i = 0; i < *count; i++) {
        lua_rawgeti(L, list, (lua_Integer)i + 1);
        all[i].function = string_field(L, owner + 1, "export");
        all[i].parameter = string_field(L, owner + 1, "parameter");
        push_field(L, owner + 1, "numbers");
        all[i].numbers = check_numbers(L, owner, &all[i].count);
        lua_settop(L, owner);
    }
    return all;
}

HdSource hd_lua_check_source(lua_State *L)
{
    luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
    HdSource source = {
        .name = string_field(L, 2, "name"),
        .is_preprocessed = boolean_field(L, 2, "is_preprocessed"),
        .wraps_signed_integers = boolean_field(L, 2, "wraps_signed_integers"),
        .allows_intrinsics = boolean_field(L, 2, "allows_intrinsics"),
        .is_whole_program = boolean_field(L, 2, "is_whole_program"),
        .disables_assertions = boolean_field(L, 2, "disables_assertions"),
        .is_instrumented = boolean_field(L, 2, "is_instrumented"),
        .has_remarks = boolean_field(L, 2, "has_remarks"),
        .instruments_statements = boolean_field(L, 2, "instruments_statements"),
        .has_line_tables = boolean_field(L, 2, "has_line_tables"),
        .dwarf_version = unsigned_field(L, 2, "dwarf_version"),
        .math = check_math(L),
    };
    source.text.data = luaL_optlstring(L, push_field(L, 2, "text"), NULL, &source.text.size);
    source.defines = strings_field(L, 2, "defines", &source.define_count);
    source.include_paths = strings_field(L, 2, "include_paths", &source.include_path_count);
    source.specializations = check_specializations(L, &source.specialization_count);
    return source;
}
