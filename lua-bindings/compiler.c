/* Targets and modules: one Lua function for each step of the C API. A step that fails
 * returns nil or false, and leaves the reason in the context's diagnostics. */
#include "lua-bindings/fields.h"

static const char target_class[] = "heddle.target";
static const char module_class[] = "heddle.module";

const char *const hd_lua_output_names[] = {
    [HD_OUTPUT_OBJECT] = "object",   [HD_OUTPUT_ASSEMBLY] = "assembly", [HD_OUTPUT_IR] = "ir",
    [HD_OUTPUT_BITCODE] = "bitcode", [HD_OUTPUT_HEADER] = "header",     NULL,
};

/* A target or a module. It pins its parent, and is stale once the context is closed. */
typedef struct ChildBox {
    HdLuaContext *owner;
    const HdTarget *target;
    HdModule *module;
} ChildBox;

static ChildBox *check_child(lua_State *L, const char *class)
{
    ChildBox *box = luaL_checkudata(L, 1, class);
    if (!box->target || !box->owner->is_locked)
        hd_lua_check_open(L, box->owner);
    if (!box->target && !box->module)
        luaL_error(L, "this module is closed");
    return box;
}

static ChildBox *push_empty_child(lua_State *L, const char *class, HdLuaContext *owner)
{
    ChildBox *box = lua_newuserdatauv(L, sizeof *box, 1);
    *box = (ChildBox){.owner = owner};
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 1);
    luaL_setmetatable(L, class);
    return box;
}

static int return_bytes(lua_State *L, bool succeeded, const HdBytes *bytes)
{
    if (succeeded)
        lua_pushlstring(L, bytes->data, bytes->size);
    else
        luaL_pushfail(L);
    return 1;
}

/* ---- Targets ---- */

static int context_target(lua_State *L)
{
    static const char *const protectors[] = {
        [HD_PROTECT_NONE] = "none",
        [HD_PROTECT_SOME] = "on",
        [HD_PROTECT_STRONG] = "strong",
        [HD_PROTECT_ALL] = "all",
        NULL,
    };
    HdLuaContext *owner = hd_lua_context_box(L);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    HdTargetOptions options = {
        .name = string_field(L, 2, "name"),
        .cpu = string_field(L, 2, "cpu"),
        .features = optional_string_field(L, 2, "features"),
        .tune_cpu = optional_string_field(L, 2, "tune_cpu"),
        .width = unsigned_field(L, 2, "width"),
        .codegen_level = unsigned_field(L, 2, "codegen_level"),
        .isa = optional_string_field(L, 2, "isa"),
        .avoids_zmm = luaL_optinteger(L, push_field(L, 2, "vector_bits"), 512) < 512,
        .keeps_frame_pointer = boolean_field(L, 2, "frame_pointer"),
        .has_function_sections = boolean_field(L, 2, "function_sections"),
        .stack_protector = (HdStackProtector)luaL_checkoption(
            L, push_field(L, 2, "stack_protector"), "none", protectors),
    };
    ChildBox *box = push_empty_child(L, target_class, owner);
    box->target = hd_target_create(hd_lua_check_open(L, owner), &options);
    return box->target ? 1 : 0;
}

static int target_has(lua_State *L)
{
    const char *feature = hd_lua_check_c_string(L, 2);
    lua_pushboolean(L, hd_target_has(check_child(L, target_class)->target, feature));
    return 1;
}

static int target_cpu(lua_State *L)
{
    lua_pushstring(L, hd_target_cpu(check_child(L, target_class)->target));
    return 1;
}

static int target_runs_here(lua_State *L)
{
    lua_pushboolean(L, hd_target_runs_here(check_child(L, target_class)->target));
    return 1;
}

static int target_preprocess(lua_State *L)
{
    const ChildBox *box = check_child(L, target_class);
    HdSource source = hd_lua_check_source(L);
    HdBytes output;
    bool succeeded =
        hd_source_preprocess(hd_lua_check_open(L, box->owner), box->target, &source, &output);
    return return_bytes(L, succeeded, &output);
}

/* ---- Modules ---- */

static int target_module(lua_State *L)
{
    const ChildBox *parent = check_child(L, target_class);
    HdSource source = hd_lua_check_source(L);
    source.build = boolean_field(L, 2, "is_built") ? parent->owner->build : NULL;
    source.build_user = parent->owner->build_user;
    int build = push_field(L, 2, "build");
    ChildBox *box = push_empty_child(L, module_class, parent->owner);
    box->module = lua_isnil(L, build)
                      ? hd_module_create(hd_lua_check_open(L, box->owner), parent->target, &source)
                      : hd_lua_build_module(L, box->owner, parent->target, source, build);
    return box->module ? 1 : 0;
}

/* Nil gives no bytes, so that a file is read. */
static HdBytes optional_bytes(lua_State *L, int index)
{
    HdBytes bytes;
    bytes.data = luaL_optlstring(L, index, NULL, &bytes.size);
    return bytes;
}

/* The argument at `index` must be of the same context as `box`. */
static const ChildBox *check_sibling(lua_State *L, int index, const char *class,
                                     const ChildBox *box)
{
    const ChildBox *sibling = luaL_checkudata(L, index, class);
    luaL_argcheck(L, sibling->owner == box->owner && (sibling->target || sibling->module), index,
                  "it is closed, or of another compile");
    return sibling;
}

/* Takes a list of { module = ..., suffix = ... }. */
static int target_dispatcher(lua_State *L)
{
    const ChildBox *parent = check_child(L, target_class);
    luaL_checktype(L, 2, LUA_TTABLE);
    size_t count = lua_rawlen(L, 2);
    luaL_argcheck(L, count <= UCHAR_MAX, 2, "a list is too long");
    luaL_checkstack(L, 3 * (int)count + LUA_MINSTACK, NULL);
    HdDispatchPart *parts = lua_newuserdatauv(L, count * sizeof *parts, 0);
    ChildBox *box = push_empty_child(L, module_class, parent->owner);
    int result = lua_gettop(L);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, 2, (lua_Integer)i + 1);
        int entry = lua_gettop(L);
        parts[i].suffix = string_field(L, entry, "suffix");
        parts[i].module =
            check_sibling(L, push_field(L, entry, "module"), module_class, parent)->module;
    }
    box->module =
        hd_dispatcher_create(hd_lua_check_open(L, box->owner), parent->target, parts, count);
    lua_settop(L, result);
    return box->module ? 1 : 0;
}

static HdLinkMode check_link_mode(lua_State *L, int index)
{
    return lua_toboolean(L, index) ? HD_LINK_NEEDED : HD_LINK_ALL;
}

static int context_read(lua_State *L)
{
    HdLuaContext *owner = hd_lua_context_box(L);
    const char *name = hd_lua_check_c_string(L, 2);
    HdBytes bytes = optional_bytes(L, 3);
    ChildBox *box = push_empty_child(L, module_class, owner);
    box->module = hd_module_read(hd_lua_check_open(L, owner), name, bytes);
    return box->module ? 1 : 0;
}

static int module_target(lua_State *L)
{
    ChildBox *box = push_empty_child(L, target_class, check_child(L, module_class)->owner);
    box->target = hd_module_target(hd_lua_check_module(L));
    return 1;
}

static int module_set_target(lua_State *L)
{
    const ChildBox *box = check_child(L, module_class);
    const HdTarget *target = check_sibling(L, 2, target_class, box)->target;
    lua_pushboolean(L, hd_module_set_target(box->module, target));
    return 1;
}

static int module_set_codegen_level(lua_State *L)
{
    unsigned level = (unsigned)luaL_checkinteger(L, 2);
    lua_pushboolean(L, hd_module_set_codegen_level(hd_lua_check_module(L), level));
    return 1;
}

static int module_link(lua_State *L)
{
    const ChildBox *box = check_child(L, module_class);
    HdModule *other = check_sibling(L, 2, module_class, box)->module;
    lua_pushboolean(L, hd_module_link(box->module, other, check_link_mode(L, 3)));
    return 1;
}

static int module_link_ir(lua_State *L)
{
    const char *name = hd_lua_check_c_string(L, 2);
    HdBytes bytes = optional_bytes(L, 3);
    HdModule *module = hd_lua_check_module(L);
    lua_pushboolean(L, hd_module_link_ir(module, name, bytes, check_link_mode(L, 4)));
    return 1;
}

static int module_clone(lua_State *L)
{
    ChildBox *box = push_empty_child(L, module_class, check_child(L, module_class)->owner);
    box->module = hd_module_clone(hd_lua_check_module(L));
    return box->module ? 1 : 0;
}

static int module_close(lua_State *L)
{
    ChildBox *box = luaL_checkudata(L, 1, module_class);
    hd_lua_check_unlocked(L, box->owner);
    if (box->owner->context)
        hd_module_destroy(box->module);
    box->module = NULL;
    return 0;
}

/* A clone may be collected while a pass runs; the context frees it later. */
static int module_collect(lua_State *L)
{
    const ChildBox *box = luaL_checkudata(L, 1, module_class);
    return box->owner->is_locked ? 0 : module_close(L);
}

HdModule *hd_lua_check_module(lua_State *L)
{
    return check_child(L, module_class)->module;
}

HdModule *hd_lua_lock_module(lua_State *L)
{
    const ChildBox *box = check_child(L, module_class);
    box->owner->is_locked = true;
    return box->module;
}

void hd_lua_unlock_module(lua_State *L)
{
    const ChildBox *box = lua_touserdata(L, 1);
    box->owner->is_locked = false;
}

HdContext *hd_lua_module_context(lua_State *L)
{
    return check_child(L, module_class)->owner->context;
}

static int module_run_llvm(lua_State *L)
{
    const char *pipeline = hd_lua_check_c_string(L, 2);
    bool changed = false;
    bool *wanted = lua_toboolean(L, 3) ? &changed : NULL;
    lua_pushboolean(L, hd_module_run_llvm(hd_lua_check_module(L), pipeline, wanted));
    lua_pushboolean(L, changed);
    return 2;
}

static int module_verify(lua_State *L)
{
    const char *maker = hd_lua_check_c_string(L, 2);
    lua_pushboolean(L, hd_module_check(hd_lua_check_module(L), maker));
    return 1;
}

static int module_warn(lua_State *L)
{
    const char *message = hd_lua_check_c_string(L, 2);
    HdContext *context = hd_lua_module_context(L);
    size_t before, after;
    hd_context_diagnostics(context, &before);
    hd_context_report(context, HD_SEVERITY_WARNING, NULL, 0, message);
    const HdDiagnostic *all = hd_context_diagnostics(context, &after);
    lua_pushboolean(L, after == before || all[before].severity != HD_SEVERITY_ERROR);
    return 1;
}

static int push_names(lua_State *L, const char *const *names, size_t count)
{
    if (!names)
        return 0;
    lua_newtable(L);
    for (size_t i = 0; i < count; i++) {
        check_child(L, module_class); /* the names last only as long as the context */
        lua_pushstring(L, names[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int module_remarks(lua_State *L)
{
    static const char *const paths[] = {"main", "tail", "fallback"};
    size_t count;
    const HdRemark *remarks = hd_module_remarks(hd_lua_check_module(L), &count);
    if (!remarks)
        return 0;
    lua_newtable(L);
    for (size_t i = 0; i < count; i++) {
        lua_newtable(L);
        check_child(L, module_class); /* the remarks last only as long as the context */
        HdRemark remark = remarks[i];
        const char *const texts[][2] = {
            {"file", remark.file},
            {"outcome", remark.outcome},
            {"reason", remark.reason},
            {"pass", remark.pass},
            {"kind", hd_lua_remark_kinds[remark.kind]},
            {"cost", hd_lua_remark_costs[remark.cost]},
            {"path", paths[remark.path]},
        };
        for (size_t t = 0; t < sizeof texts / sizeof texts[0]; t++) {
            check_child(L, module_class);
            set_string(L, texts[t][0], texts[t][1]);
        }
        set_integer(L, "line", remark.line);
        set_integer(L, "column", remark.column);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int return_names(lua_State *L, const char *const *(*list)(HdModule *, size_t *))
{
    size_t count;
    const char *const *names = list(hd_lua_check_module(L), &count);
    return push_names(L, names, count);
}

static int module_function_names(lua_State *L)
{
    return return_names(L, hd_module_function_names);
}

static int module_undefined_functions(lua_State *L)
{
    return return_names(L, hd_module_undefined_functions);
}

static int module_has_gang_code(lua_State *L)
{
    lua_pushboolean(L, hd_module_has_gang_code(hd_lua_check_module(L)));
    return 1;
}

static int module_instruction_count(lua_State *L)
{
    lua_pushinteger(L, hd_module_instruction_count(hd_lua_check_module(L)));
    return 1;
}

static int module_most_blocks(lua_State *L)
{
    lua_pushinteger(L, hd_module_most_blocks(hd_lua_check_module(L)));
    return 1;
}

static int module_reflect_keys(lua_State *L)
{
    return return_names(L, hd_module_reflect_keys);
}

static int module_open_keys(lua_State *L)
{
    const NamedIntegers *map = push_named_integers(L, 2);
    HdReflectValue *answers = lua_newuserdatauv(L, map->count * sizeof *answers, 0);
    for (size_t i = 0; i < map->count; i++)
        answers[i] = (HdReflectValue){map->items[i].name, map->items[i].value};
    size_t count;
    const char *const *keys =
        hd_module_open_keys(hd_lua_check_module(L), answers, map->count, &count);
    return push_names(L, keys, count);
}

/* Takes { keys = ... }. */
static int module_set_deciding_keys(lua_State *L)
{
    size_t count;
    const char *const *keys = strings_field(L, 2, "keys", &count);
    hd_module_set_deciding_keys(hd_lua_check_module(L), keys, count);
    return 0;
}

static int module_keep_only_exports(lua_State *L)
{
    lua_pushboolean(L, hd_module_keep_only_exports(hd_lua_check_module(L)));
    return 1;
}

static const int32_t *integers_field(lua_State *L, int table, const char *field, size_t *count)
{
    int list = push_field(L, table, field);
    *count = list_length(L, list);
    int32_t *integers = lua_newuserdatauv(L, *count * sizeof *integers, 0);
    for (size_t i = 0; i < *count; i++) {
        lua_rawgeti(L, list, (lua_Integer)i + 1);
        integers[i] = (int32_t)luaL_checkinteger(L, -1);
        lua_pop(L, 1);
    }
    return integers;
}

static int module_family(lua_State *L)
{
    const ChildBox *kernel = check_child(L, module_class);
    HdFamily family = {.name = string_field(L, 2, "name")};
    push_field(L, 2, "suffix");
    family.suffix = luaL_optstring(L, -1, NULL);
    size_t value_count;
    family.keys = strings_field(L, 2, "keys", &family.key_count);
    family.values = integers_field(L, 2, "values", &value_count);
    family.choices = (const uint32_t *)integers_field(L, 2, "choices", &family.map_count);
    int list = push_field(L, 2, "variants");
    luaL_checktype(L, list, LUA_TTABLE);
    family.variant_count = lua_rawlen(L, list);
    luaL_argcheck(L,
                  value_count == family.key_count * family.map_count &&
                      family.variant_count <= family.map_count,
                  2, "the lists do not match");
    HdModule **variants =
        (HdModule **)lua_newuserdatauv(L, family.variant_count * sizeof *variants, 0);
    ChildBox *box = push_empty_child(L, module_class, kernel->owner);
    for (size_t i = 0; i < family.variant_count; i++) {
        lua_rawgeti(L, list, (lua_Integer)i + 1);
        variants[i] = check_sibling(L, lua_gettop(L), module_class, kernel)->module;
        lua_pop(L, 1);
    }
    family.variants = variants;
    box->module = hd_family_create(hd_lua_check_module(L), &family);
    return box->module ? 1 : 0;
}

static int module_emit(lua_State *L)
{
    HdOutput kind = (HdOutput)luaL_checkoption(L, 2, NULL, hd_lua_output_names);
    HdBytes output;
    bool succeeded = hd_module_emit(hd_lua_check_module(L), kind, &output);
    return return_bytes(L, succeeded, &output);
}

static int module_emit_image(lua_State *L)
{
    HdBytes image;
    return return_bytes(L, hd_module_emit_image(hd_lua_check_module(L), &image), &image);
}

static int context_load_image(lua_State *L)
{
    lua_settop(L, 3);
    HdBytes image;
    image.data = luaL_checklstring(L, 2, &image.size);
    HdProgram **program = hd_lua_push_empty_program(L);
    HdGpuContext *gpu = lua_isnil(L, 3) ? NULL : hd_lua_check_gpu(L, 3);
    *program = hd_program_load_image(hd_lua_check_context(L), image, gpu);
    return hd_lua_return_program(L);
}

static int module_simulate(lua_State *L)
{
    HdSimulationOptions options = {
        .blocks = unsigned_field(L, 2, "blocks"),
        .seed = luaL_checkinteger(L, push_field(L, 2, "seed")),
        .max_steps = luaL_checkinteger(L, push_field(L, 2, "max_steps")),
        .allows_races = boolean_field(L, 2, "allow_races"),
    };
    HdProgram **program = hd_lua_push_empty_program(L);
    *program = hd_program_simulate(hd_lua_check_module(L), &options);
    return hd_lua_return_program(L);
}

static int describe_features(lua_State *L)
{
    lua_newtable(L);
    for (size_t i = 0; hd_feature_name(i); i++) {
        set_boolean(L, hd_feature_name(i), true);
    }
    return 1;
}

void hd_lua_open_compiler(lua_State *L)
{
    static const luaL_Reg context_methods[] = {
        {"read", context_read},
        {"load_image", context_load_image},
        {"target", context_target},
        {NULL, NULL},
    };
    static const luaL_Reg target_methods[] = {
        {"has", target_has},
        {"cpu", target_cpu},
        {"runs_here", target_runs_here},
        {"preprocess", target_preprocess},
        {"module", target_module},
        {"dispatcher", target_dispatcher},
        {NULL, NULL},
    };
    static const luaL_Reg module_methods[] = {
        {"target", module_target},
        {"set_target", module_set_target},
        {"set_codegen_level", module_set_codegen_level},
        {"link", module_link},
        {"link_ir", module_link_ir},
        {"clone", module_clone},
        {"close", module_close},
        {"__gc", module_collect},
        {"run_pass", hd_lua_run_stock_pass},
        {"run_custom_pass", hd_lua_run_custom_pass},
        {"run_llvm", module_run_llvm},
        {"emit", module_emit},
        {"emit_image", module_emit_image},
        {"simulate", module_simulate},
        {"verify", module_verify},
        {"warn", module_warn},
        {"function_names", module_function_names},
        {"undefined_functions", module_undefined_functions},
        {"has_gang_code", module_has_gang_code},
        {"instruction_count", module_instruction_count},
        {"most_blocks", module_most_blocks},
        {"remarks", module_remarks},
        {"reflect_keys", module_reflect_keys},
        {"open_keys", module_open_keys},
        {"set_deciding_keys", module_set_deciding_keys},
        {"keep_only_exports", module_keep_only_exports},
        {"family", module_family},
        {NULL, NULL},
    };
    static const luaL_Reg functions[] = {
        {"passes", hd_lua_describe_passes},
        {"features", describe_features},
        {"open_ir", hd_lua_open_ir},
        {NULL, NULL},
    };
    hd_lua_open_contexts(L, context_methods);
    hd_lua_define_class(L, target_class, target_methods);
    hd_lua_define_class(L, module_class, module_methods);
    luaL_setfuncs(L, functions, 0);
    set_string(L, "llvm_passes", hd_llvm_pass_names());
    set_string(L, "version", HD_VERSION);
    set_string(L, "build_identity", hd_build_identity());
    lua_pushfstring(L, "%d.%d", HD_LANGUAGE_MAJOR, HD_LANGUAGE_MINOR);
    lua_setfield(L, -2, "language_version");
}
