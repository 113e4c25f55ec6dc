/* A host's options: copied, or turned into Lua. */
#include "lua-bindings/host/options.h"

#include <stdlib.h>
#include <string.h>

#include "heddle/ir.h"
#include "lua-bindings/fields.h"
#include "lua-bindings/host/block.h"

static size_t source_size(const HdOptions *options)
{
    return options->source && !options->source_size ? strlen(options->source)
                                                    : options->source_size;
}

/* ---- Copies ---- */

static void copy_script(HdBlock *block, HdScript *script)
{
    *script =
        (HdScript){hd_block_string(block, script->name), hd_block_string(block, script->text)};
}

static void copy_specialization(HdBlock *block, HdSpecialization *values)
{
    values->function = hd_block_string(block, values->function);
    values->parameter = hd_block_string(block, values->parameter);
    values->numbers = hd_block_copy(block, values->numbers, values->count * sizeof(HdNumber));
}

static void copy_pass(HdBlock *block, HdCustomPass *pass)
{
    pass->name = hd_block_string(block, pass->name);
    pass->opcode = hd_block_string(block, pass->opcode);
    HD_BLOCK_ARRAY(block, HdPassOption, pass->options, pass->option_count,
                   item.name = hd_block_string(block, item.name),
                   item.summary = hd_block_string(block, item.summary));
}

static const char *const *copy_strings(HdBlock *block, const char *const *strings, size_t count)
{
    HD_BLOCK_ARRAY(block, const char *, strings, count, item = hd_block_string(block, item));
    return strings;
}

static void deepen(HdBlock *block, void *copy)
{
    HdOptions *options = copy;
    options->name = hd_block_string(block, options->name);
    options->source = hd_block_copy(block, options->source, source_size(options));
    options->defines = copy_strings(block, options->defines, options->define_count);
    options->include_paths =
        copy_strings(block, options->include_paths, options->include_path_count);
    copy_script(block, &options->target);
    copy_script(block, &options->pipeline);
    copy_script(block, &options->reflect);
    HD_BLOCK_ARRAY(block, HdReflectValue, options->reflect_values, options->reflect_value_count,
                   item.key = hd_block_string(block, item.key));
    HD_BLOCK_ARRAY(block, HdSpecialization, options->specializations, options->specialization_count,
                   copy_specialization(block, &item));
    HD_BLOCK_ARRAY(block, HdCustomPass, options->passes, options->pass_count,
                   copy_pass(block, &item));
    options->more = hd_block_string(block, options->more);
    options->cache_folder = hd_block_string(block, options->cache_folder);
}

HdOptions *hd_options_copy(const HdOptions *options)
{
    HdOptions *copy = hd_block_create(options, sizeof *options, deepen);
    if (copy && copy->gpu)
        hd_gpu_retain(copy->gpu);
    return copy;
}

void hd_options_destroy(HdOptions *options)
{
    if (options && options->gpu)
        hd_gpu_release(options->gpu);
    free(options);
}

/* ---- Lua ---- */

static void check_given(lua_State *L, const void *pointer, const char *what)
{
    if (!pointer)
        luaL_error(L, "%s is NULL", what);
}

static void set_list(lua_State *L, const char *field, const void *items, size_t count, size_t size,
                     void (*push_item)(lua_State *, const void *item))
{
    lua_newtable(L);
    for (size_t i = 0; i < count; i++) {
        if (items)
            push_item(L, (const char *)items + i * size);
        else
            luaL_error(L, "options.%s is NULL, but its count is not 0", field);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    lua_setfield(L, -2, field);
}

#define SET_LIST(L, owner, field, count, push_item)                                                \
    set_list(L, #field, (const void *)(owner)->field, (owner)->count, sizeof *(owner)->field,      \
             push_item)

static void push_string(lua_State *L, const void *item)
{
    const char *text = *(const char *const *)item;
    check_given(L, text, "a define or an include path");
    lua_pushstring(L, text);
}

static void push_reflect_value(lua_State *L, const void *item)
{
    const HdReflectValue *pair = item;
    check_given(L, pair->key, "the key of a reflect value");
    lua_newtable(L);
    set_string(L, "key", pair->key);
    set_integer(L, "value", pair->value);
}

static void push_number(lua_State *L, const void *item)
{
    const HdNumber *number = item;
    if (number->is_real)
        lua_pushnumber(L, number->real);
    else
        lua_pushinteger(L, number->integer);
}

static void push_specialization(lua_State *L, const void *item)
{
    const HdSpecialization *values = item;
    check_given(L, values->function, "the function of a specialization");
    check_given(L, values->parameter, "the parameter of a specialization");
    lua_newtable(L);
    set_string(L, "export", values->function);
    set_string(L, "parameter", values->parameter);
    SET_LIST(L, values, numbers, count, push_number);
}

static void push_pass_option(lua_State *L, const void *item)
{
    const HdPassOption *option = item;
    check_given(L, option->name, "the name of a pass's option");
    lua_newtable(L);
    set_string(L, "name", option->name);
    set_integer(L, "least", option->least);
    set_integer(L, "most", option->most);
}

static void push_pass(lua_State *L, const void *item)
{
    const HdCustomPass *pass = item;
    check_given(L, pass->name, "the name of a pass");
    hd_lua_add_host_pass(L, pass);
    lua_newtable(L);
    set_string(L, "name", pass->name);
    SET_LIST(L, pass, options, option_count, push_pass_option);
}

static void set_script(lua_State *L, const char *field, HdScript script)
{
    lua_newtable(L);
    set_string(L, "name", script.name);
    set_string(L, "text", script.text);
    lua_setfield(L, -2, field);
}

void hd_options_push(lua_State *L, const HdOptions *options)
{
    if (options->host.run_jobs && options->host.thread_count < 1)
        luaL_error(L, "options.host.run_jobs needs a thread_count of at least 1");
    if ((unsigned)options->isolation > HD_ISOLATE_NEVER)
        luaL_error(L, "options.isolation is unknown");
    if (!(options->limits.seconds >= 0))
        luaL_error(L, "options.limits.seconds must not be negative");
    if (options->source_size)
        check_given(L, options->source, "options.source has a size, but");
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    lua_newtable(L);
    set_string(L, "name", options->name);
    if (options->source) {
        lua_pushlstring(L, options->source, source_size(options));
        lua_setfield(L, -2, "source");
    }
    SET_LIST(L, options, defines, define_count, push_string);
    SET_LIST(L, options, include_paths, include_path_count, push_string);
    set_script(L, "target", options->target);
    set_script(L, "pipeline", options->pipeline);
    set_script(L, "reflect", options->reflect);
    SET_LIST(L, options, reflect_values, reflect_value_count, push_reflect_value);
    SET_LIST(L, options, specializations, specialization_count, push_specialization);
    SET_LIST(L, options, passes, pass_count, push_pass);
    set_string(L, "more", options->more);
    set_boolean(L, "has_debug_info", options->has_debug_info);
    set_boolean(L, "is_variant", options->is_variant);
    set_boolean(L, "is_built", options->build != NULL);
    if (options->isolation != HD_ISOLATE_IR) {
        set_boolean(L, "isolate", options->isolation == HD_ISOLATE_ALWAYS);
    }
    if (options->limits.script_seconds) {
        lua_pushnumber(L, options->limits.script_seconds);
        lua_setfield(L, -2, "script_seconds");
    }
    if (options->limits.script_bytes)
        set_integer(L, "script_bytes",
                    options->limits.script_bytes > LUA_MAXINTEGER
                        ? LUA_MAXINTEGER
                        : (lua_Integer)options->limits.script_bytes);
    set_string(L, "cache_folder", options->cache_folder);
    if (options->gpu) {
        hd_lua_push_gpu(L, options->gpu);
        lua_setfield(L, -2, "gpu");
    }
}
