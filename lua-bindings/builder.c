/* The calls of heddle/builder.h, for heddle/builder*.lua. A handle is its slot, and nil is none.
 * Each function takes the builder first, and returns false if the build has failed.
 *
 * The builder lasts until its callback returns, and no yield can cross that. So it cannot end in
 * the middle of a call here, whatever finalizers run. */
#include "heddle/builder.h"
#include "lua-bindings/data.h"
#include "lua-bindings/fields.h"

static const char builder_class[] = "heddle.builder";

typedef struct BuilderBox {
    HdBuilder *builder; /* NULL outside the callback */
    uint64_t owner;     /* of its handles */
} BuilderBox;

static BuilderBox *box_of(lua_State *L)
{
    BuilderBox *box = luaL_checkudata(L, 1, builder_class);
    if (!box->builder)
        luaL_error(L, "this build has ended");
    return box;
}

static HdBuilder *builder(lua_State *L)
{
    return box_of(L)->builder;
}

static HdNode node(lua_State *L, int index)
{
    uint64_t slot = (uint64_t)luaL_optinteger(L, index, 0);
    return (HdNode){slot ? box_of(L)->owner : 0, slot};
}

static HdBuiltType type(lua_State *L, int index)
{
    return (HdBuiltType){box_of(L)->owner, (uint64_t)luaL_checkinteger(L, index)};
}

static const char *text(lua_State *L, int index)
{
    return lua_isnil(L, index) ? NULL : hd_lua_check_c_string(L, index);
}

static uint64_t number(lua_State *L, int index)
{
    return (uint64_t)luaL_checkinteger(L, index);
}

/* These three leave their array on the stack. */
static const HdNode *nodes(lua_State *L, int list)
{
    size_t count = list_length(L, list);
    HdNode *items = lua_newuserdatauv(L, count * sizeof *items, 0);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, list, (lua_Integer)i + 1);
        items[i] = node(L, -1);
        lua_pop(L, 1);
    }
    return items;
}

/* Takes names and types in turn. */
static const HdField *fields(lua_State *L, int list)
{
    size_t count = list_length(L, list) / 2;
    HdField *items = lua_newuserdatauv(L, count * sizeof *items, 0);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, list, 2 * (lua_Integer)i + 1);
        lua_rawgeti(L, list, 2 * (lua_Integer)i + 2);
        items[i] = (HdField){text(L, -2), type(L, -1)};
        lua_pop(L, 2);
    }
    return items;
}

/* Takes names, starts and ends in turn. */
static const HdBuiltRange *ranges(lua_State *L, int list)
{
    size_t count = list_length(L, list) / 3;
    HdBuiltRange *items = lua_newuserdatauv(L, count * sizeof *items, 0);
    for (size_t i = 0; i < count; i++) {
        for (int part = 1; part <= 3; part++)
            lua_rawgeti(L, list, 3 * (lua_Integer)i + part);
        items[i] = (HdBuiltRange){text(L, -3), node(L, -2), node(L, -1)};
        lua_pop(L, 3);
    }
    return items;
}

static HdDataKind kind(lua_State *L, int index)
{
    return (HdDataKind)luaL_checkoption(L, index, NULL, hd_lua_kind_names);
}

static int give_status(lua_State *L)
{
    lua_pushboolean(L, !hd_build_failure(builder(L)));
    return 1;
}

static int give_slot(lua_State *L, uint64_t owner, uint64_t slot)
{
    if (!slot)
        return give_status(L);
    box_of(L)->owner = owner;
    lua_pushinteger(L, (lua_Integer)slot);
    return 1;
}

static int give_type(lua_State *L, HdBuiltType made)
{
    return give_slot(L, made.owner, made.slot);
}

/* The slot, and then the fields of an HdNodeInfo. */
static int give_node(lua_State *L, HdNode made)
{
    HdNodeInfo info;
    if (!hd_build_inspect(builder(L), made, &info))
        return give_status(L);
    give_slot(L, made.owner, made.slot);
    lua_pushinteger(L, (lua_Integer)info.type.slot);
    lua_pushboolean(L, info.is_place);
    lua_pushboolean(L, info.is_void);
    lua_pushboolean(L, info.has_effect);
    return 5;
}

#define NODES(index) nodes(L, index), list_length(L, index)
#define FIELDS(index) fields(L, index), list_length(L, index) / 2
#define SIGNATURE text(L, 2), (unsigned)number(L, 3), type(L, 4), FIELDS(5)

/* What each call gives, its name, and its arguments. */
/* clang-format off */
#define CALLS(X) \
    X(STATUS, locate, (b, text(L, 2), (uint32_t)number(L, 3))) \
    X(STATUS, quote, (b, text(L, 2), text(L, 3))) \
    X(STATUS, fail, (b, text(L, 2))) \
    X(STATUS, warn, (b, text(L, 2))) \
    X(TYPE, type, (b, text(L, 2))) \
    X(TYPE, uniform, (b, type(L, 2))) \
    X(TYPE, varying, (b, type(L, 2))) \
    X(TYPE, const, (b, type(L, 2))) \
    X(TYPE, pointer, (b, type(L, 2))) \
    X(TYPE, reference, (b, type(L, 2))) \
    X(TYPE, array, (b, type(L, 2), number(L, 3))) \
    X(TYPE, vector, (b, type(L, 2), number(L, 3))) \
    X(TYPE, struct, (b, text(L, 2), FIELDS(3))) \
    X(NODE, integer, (b, kind(L, 2), luaL_checkinteger(L, 3))) \
    X(NODE, real, (b, kind(L, 2), luaL_checknumber(L, 3))) \
    X(NODE, null, (b)) \
    X(NODE, sizeof, (b, type(L, 2))) \
    X(NODE, reflect, (b, text(L, 2))) \
    X(NODE, name, (b, text(L, 2))) \
    X(NODE, read, (b, node(L, 2))) \
    X(NODE, unary, (b, text(L, 2), node(L, 3))) \
    X(NODE, binary, (b, node(L, 2), text(L, 3), node(L, 4))) \
    X(NODE, select, (b, node(L, 2), node(L, 3), node(L, 4))) \
    X(STATUS, guard, (b)) \
    X(NODE, end_guard, (b, node(L, 2))) \
    X(NODE, cast, (b, type(L, 2), node(L, 3))) \
    X(NODE, index, (b, node(L, 2), node(L, 3))) \
    X(NODE, member, (b, node(L, 2), text(L, 3))) \
    X(NODE, call, (b, node(L, 2), NODES(3))) \
    X(NODE, list, (b, NODES(2))) \
    X(NODE, variable, (b, text(L, 2), (unsigned)number(L, 3), type(L, 4), node(L, 5))) \
    X(NODE, prototype, (b, SIGNATURE)) \
    X(NODE, function, (b, SIGNATURE)) \
    X(STATUS, assign, (b, node(L, 2), text(L, 3), node(L, 4))) \
    X(STATUS, print, (b, text(L, 2), NODES(3))) \
    X(STATUS, assert, (b, node(L, 2), text(L, 3))) \
    X(STATUS, launch, (b, NODES(2), node(L, 3), NODES(4))) \
    X(STATUS, sync, (b)) \
    X(STATUS, break, (b)) \
    X(STATUS, continue, (b)) \
    X(STATUS, return, (b, node(L, 2))) \
    X(STATUS, end, (b)) \
    X(STATUS, block, (b)) \
    X(STATUS, unmasked, (b)) \
    X(STATUS, if, (b, node(L, 2))) \
    X(STATUS, else, (b)) \
    X(STATUS, switch, (b, node(L, 2))) \
    X(STATUS, case, (b, node(L, 2))) \
    X(STATUS, default, (b)) \
    X(STATUS, for, (b)) \
    X(STATUS, while, (b)) \
    X(STATUS, body, (b, node(L, 2))) \
    X(STATUS, step, (b)) \
    X(STATUS, do, (b)) \
    X(STATUS, do_test, (b)) \
    X(STATUS, end_do, (b, node(L, 2))) \
    X(STATUS, foreach, (b, ranges(L, 2), list_length(L, 2) / 3, lua_toboolean(L, 3))) \
    X(STATUS, foreach_active, (b, text(L, 2))) \
    X(STATUS, foreach_unique, (b, text(L, 2), node(L, 3)))
/* clang-format on */

enum { MOST_ARGUMENTS = 5 };

#define GIVE_STATUS(call) ((call), give_status(L))
#define GIVE_TYPE(call) give_type(L, call)
#define GIVE_NODE(call) give_node(L, call)
#define DEFINE(result, name, arguments)                                                            \
    static int build_##name(lua_State *L)                                                          \
    {                                                                                              \
        HdBuilder *b = builder(L);                                                                 \
        lua_settop(L, MOST_ARGUMENTS);                                                             \
        return GIVE_##result(hd_build_##name arguments);                                           \
    }
CALLS(DEFINE)

static int build_width(lua_State *L)
{
    lua_pushinteger(L, hd_build_width(builder(L)));
    return 1;
}

static int build_failure(lua_State *L)
{
    lua_pushstring(L, hd_build_failure(builder(L)));
    return 1;
}

static int build_describe(lua_State *L)
{
    HdBuiltTypeInfo info;
    if (!hd_build_describe(builder(L), type(L, 2), &info))
        return give_status(L);
    lua_newtable(L);
    set_string(L, "kind", hd_lua_kind_names[info.kind]);
    set_string(L, "name", info.name);
    set_string(L, "rate", info.is_uniform ? "uniform" : info.is_varying ? "varying" : NULL);
    set_integer(L, "element_slot", (lua_Integer)info.element.slot);
    set_integer(L, "count", (lua_Integer)info.count);
    set_boolean(L, "is_const", info.is_const);
    return 1;
}

typedef struct Session {
    lua_State *L; /* the coroutine that called in, with the function and the box on top */
    BuilderBox *box;
    bool has_raised, had_failed;
} Session;

/* Nothing here allocates outside the protected call. */
static void run_callback(HdBuilder *b, void *user)
{
    Session *session = user;
    lua_State *L = session->L;
    lua_pushvalue(L, -2);
    lua_pushvalue(L, -2);
    session->box->builder = b;
    session->has_raised = lua_pcall(L, 1, 0, 0) != LUA_OK;
    session->box->builder = NULL;
    session->had_failed = hd_build_failure(b);
    if (session->has_raised)
        hd_build_fail(b, "the build raised an error");
}

HdModule *hd_lua_build_module(lua_State *L, HdLuaContext *owner, const HdTarget *target,
                              HdSource source, int function)
{
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    int top = lua_gettop(L);
    lua_pushvalue(L, function);
    Session session = {.L = L, .box = lua_newuserdatauv(L, sizeof(BuilderBox), 0)};
    *session.box = (BuilderBox){0};
    luaL_setmetatable(L, builder_class);
    source.build = run_callback;
    source.build_user = &session;

    HdContext *context = hd_lua_check_open(L, owner);
    owner->is_locked = true;
    HdModule *module = hd_module_create(context, target, &source);
    owner->is_locked = false;
    /* After a failure, an error is only the way out of the callback. */
    if (session.has_raised && !session.had_failed) {
        hd_context_withdraw_error(context);
        lua_error(L);
    }
    lua_settop(L, top);
    return module;
}

static int count_results(lua_State *L, int status, lua_KContext unused)
{
    (void)status;
    (void)unused;
    return lua_gettop(L);
}

static int forward(lua_State *L)
{
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, count_results);
    return lua_gettop(L);
}

/* `return f(x)` drops the caller's frame, and so its line, unless f is a C function. */
static int keep_caller(lua_State *L)
{
    lua_settop(L, 1);
    lua_pushcclosure(L, forward, 1);
    return 1;
}

void hd_lua_open_builder(lua_State *L)
{
#define METHOD(result, name, arguments) {#name, build_##name},
    static const luaL_Reg methods[] = {
        {"width", build_width},
        {"failure", build_failure},
        {"describe", build_describe},
        CALLS(METHOD){NULL, NULL},
    };
    hd_lua_define_class(L, builder_class, methods);
    lua_pushcfunction(L, keep_caller);
    lua_setfield(L, -2, "keep_caller");
}
