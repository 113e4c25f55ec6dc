/* Runs a pass that is written in Lua, or a C host's, which asks Lua for reflect values. No error
 * may jump across the core, so each callback is protected, and what it raised is raised again once
 * the core has returned. */
#include <string.h>

#include "lua-bindings/ir.h"

/* In the registry: the passes of a C host, by their names. */
static const char host_passes[] = "heddle.host_passes";

static const char raised[] = "a pass raised an error";

typedef struct Session {
    lua_State *L; /* the coroutine that called in */
    const char *name;
    HdLuaRun *run;
    int run_index, callback_index;
    HdHandle subject, result;
    bool takes_subject, gives_result;
    bool has_raised; /* and the error is on top of the stack */
} Session;

static int add_traceback(lua_State *L)
{
    if (lua_type(L, 1) == LUA_TSTRING)
        luaL_traceback(L, L, lua_tostring(L, 1), 1);
    return 1;
}

/* Takes the run, the callback and the session. */
static int call_protected(lua_State *L)
{
    Session *session = lua_touserdata(L, 3);
    lua_pushvalue(L, 2);
    lua_pushvalue(L, 1);
    if (session->takes_subject)
        hd_lua_push_handle(L, session->run, session->subject);
    lua_call(L, 1 + session->takes_subject, 1);
    if (!session->gives_result || !lua_toboolean(L, 4))
        return 0;
    if (!luaL_testudata(L, 4, HD_LUA_HANDLE_CLASS))
        return luaL_error(L, "pass '%s': rewrite must return a value or nil, got %s", session->name,
                          luaL_typename(L, 4));
    session->result = hd_lua_check_handle(L, 4, session->run);
    return 0;
}

/* Nothing here allocates outside the protected call. */
static HdHandle rewrite(HdEditor *editor, HdHandle subject, void *user)
{
    Session *session = user;
    lua_State *L = session->L;
    session->run->editor = editor;
    session->subject = subject;
    session->result = (HdHandle){0};
    lua_pushcfunction(L, call_protected);
    lua_pushvalue(L, session->run_index);
    lua_pushvalue(L, session->callback_index);
    lua_pushlightuserdata(L, session);
    session->has_raised = lua_pcall(L, 3, 0, session->run_index + 1) != LUA_OK;
    if (session->has_raised)
        hd_editor_report(editor, HD_SEVERITY_ERROR, (HdHandle){0}, raised);
    return session->result;
}

static void visit(HdEditor *editor, HdHandle subject, void *user)
{
    rewrite(editor, subject, user);
}

static const char *name_field(lua_State *L, int table, const char *field)
{
    return lua_getfield(L, table, field) == LUA_TNIL ? NULL : hd_lua_check_c_string(L, -1);
}

static HdLuaRun *push_run(lua_State *L, int fields)
{
    HdLuaRun *run = lua_newuserdatauv(L, sizeof *run, 2);
    run->editor = NULL;
    luaL_setmetatable(L, HD_LUA_RUN_CLASS);
    lua_newtable(L);
    lua_pushvalue(L, -2);
    lua_rawseti(L, -2, 0);
    lua_setiuservalue(L, -2, 1);
    lua_pushvalue(L, fields);
    lua_setiuservalue(L, -2, 2);
    return run;
}

/* The error on top of the stack takes the place of the one that stopped the core. */
static int raise_again(lua_State *L)
{
    hd_context_withdraw_error(hd_lua_module_context(L));
    return lua_error(L);
}

/* A compile that has stopped takes no more errors: the pass raised only to unwind. */
static bool has_recorded_raise(lua_State *L)
{
    size_t count;
    const HdDiagnostic *all = hd_context_diagnostics(hd_lua_module_context(L), &count);
    return count && strstr(all[count - 1].message, raised);
}

int hd_lua_run_custom_pass(lua_State *L)
{
    const int pass = 2, fields = 3;
    static const char *const forms[] = {"rewrite", "run_function", "run", NULL};
    luaL_checktype(L, pass, LUA_TTABLE);
    luaL_checktype(L, fields, LUA_TTABLE);
    Session session = {.L = L};
    HdCustomPass custom = {.name = name_field(L, pass, "name"), .user = &session};
    luaL_argcheck(L, custom.name, pass, "a pass needs a name");
    custom.opcode = name_field(L, pass, "opcode");
    lua_getfield(L, pass, "form");
    int form = luaL_checkoption(L, -1, NULL, forms);
    custom.rewrite = form == 0 ? rewrite : NULL;
    custom.run_function = form == 1 ? visit : NULL;
    custom.run = form == 2 ? visit : NULL;

    session.name = custom.name;
    session.takes_subject = !custom.run;
    session.gives_result = custom.rewrite;
    lua_getfield(L, pass, "callback");
    session.callback_index = lua_gettop(L);
    session.run = push_run(L, fields);
    session.run_index = lua_gettop(L);
    lua_pushcfunction(L, add_traceback);

    bool changed = false;
    HdModule *module = hd_lua_lock_module(L);
    bool succeeded = hd_module_run_custom_pass(module, &custom, &(HdPassRequest){0}, &changed);
    session.run->editor = NULL;
    hd_lua_unlock_module(L);
    if (session.has_raised && has_recorded_raise(L))
        return raise_again(L);
    lua_pushboolean(L, succeeded);
    lua_pushboolean(L, changed);
    return 2;
}

void hd_lua_add_host_pass(lua_State *L, const HdCustomPass *pass)
{
    luaL_getsubtable(L, LUA_REGISTRYINDEX, host_passes);
    lua_pushlightuserdata(L, (void *)pass);
    lua_setfield(L, -2, pass->name);
    lua_pop(L, 1);
}

typedef struct Asker {
    lua_State *L;
    lua_Integer override; /* from 1, or 0 for the functions that have none */
    int function_index;
    bool *has_raised;
} Asker;

/* Takes the function, the key and the override. */
static int ask_protected(lua_State *L)
{
    lua_pushstring(L, lua_touserdata(L, 2));
    lua_replace(L, 2);
    lua_call(L, 2, 1);
    return 1;
}

static bool ask(void *user, const char *key, int64_t *value)
{
    const Asker *asker = user;
    lua_State *L = asker->L;
    if (*asker->has_raised)
        return false;
    lua_pushcfunction(L, ask_protected);
    lua_pushvalue(L, asker->function_index);
    lua_pushlightuserdata(L, (void *)key);
    lua_pushinteger(L, asker->override);
    *asker->has_raised = lua_pcall(L, 3, 1, 0) != LUA_OK;
    if (*asker->has_raised)
        return false;
    *value = lua_tointeger(L, -1);
    lua_pop(L, 1);
    return true;
}

int hd_lua_run_host_pass(lua_State *L, HdPassRequest request, HdPassOverride *overrides, int answer)
{
    luaL_getsubtable(L, LUA_REGISTRYINDEX, host_passes);
    lua_getfield(L, -1, request.name);
    const HdCustomPass *pass = lua_touserdata(L, -1);
    luaL_argcheck(L, pass, 2, "the host has no such pass");
    bool changed = false, has_raised = false;
    Asker *askers = lua_newuserdatauv(L, (request.override_count + 1) * sizeof *askers, 0);
    for (size_t i = 0; i <= request.override_count; i++) {
        askers[i] = (Asker){L, (lua_Integer)i, answer, &has_raised};
        *(i ? &overrides[i - 1].user : &request.user) = &askers[i];
    }
    request.reflect = ask;

    bool succeeded = hd_module_run_custom_pass(hd_lua_lock_module(L), pass, &request, &changed);
    hd_lua_unlock_module(L);
    if (has_raised)
        return raise_again(L);
    lua_pushboolean(L, succeeded);
    lua_pushboolean(L, changed);
    return 2;
}
