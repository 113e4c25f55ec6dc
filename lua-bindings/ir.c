/* The methods of a pass's run and of its handles: each is one call of heddle/ir.h, which does the
 * checking. A complaint of that call is raised. */
#include "lua-bindings/ir.h"

enum { MOST_ARGUMENTS = 1024 };

/* Each method's upvalues are its name and a number from its row. */
static const char *method_name(lua_State *L)
{
    return lua_tostring(L, lua_upvalueindex(1));
}

static int variant(lua_State *L)
{
    return (int)lua_tointeger(L, lua_upvalueindex(2));
}

static void raise_complaint(lua_State *L, HdLuaSelf self)
{
    const char *complaint = hd_editor_take_complaint(self.editor);
    if (complaint)
        luaL_error(L, "%s: %s", method_name(L), complaint);
}

static int return_handle(lua_State *L, HdLuaSelf self, HdHandle handle)
{
    raise_complaint(L, self);
    hd_lua_push_handle(L, self.run, handle);
    return 1;
}

static int return_boolean(lua_State *L, HdLuaSelf self, bool value)
{
    raise_complaint(L, self);
    lua_pushboolean(L, value);
    return 1;
}

static int return_integer(lua_State *L, HdLuaSelf self, lua_Integer value)
{
    raise_complaint(L, self);
    lua_pushinteger(L, value);
    return 1;
}

/* Edits give their receiver, so that they can be chained. */
static int return_self(lua_State *L, HdLuaSelf self)
{
    raise_complaint(L, self);
    lua_settop(L, 1);
    return 1;
}

static bool is_number(lua_State *L, int index)
{
    return lua_type(L, index) == LUA_TNUMBER || lua_isboolean(L, index);
}

/* A handle as it is; a number or a boolean as a constant of the type, if there is one. */
static HdHandle check_operand(lua_State *L, int index, HdLuaSelf self, HdHandle type)
{
    if (!type.slot || !is_number(L, index))
        return hd_lua_check_handle(L, index, self.run);
    HdHandle constant =
        lua_isboolean(L, index)   ? hd_editor_integer(self.editor, type, lua_toboolean(L, index))
        : lua_isinteger(L, index) ? hd_editor_integer(self.editor, type, lua_tointeger(L, index))
                                  : hd_editor_real(self.editor, type, lua_tonumber(L, index));
    raise_complaint(L, self);
    return constant;
}

static size_t check_operands(lua_State *L, int first, HdLuaSelf self, HdHandle number_type,
                             HdHandle operands[MOST_ARGUMENTS])
{
    int count = lua_gettop(L) < first ? 0 : lua_gettop(L) - first + 1;
    if (count > MOST_ARGUMENTS)
        luaL_error(L, "%s: more than %d operands", method_name(L), MOST_ARGUMENTS);
    for (int i = 0; i < count; i++)
        operands[i] = check_operand(L, first + i, self, number_type);
    return count;
}

/* ---- Walking and matching ---- */

static int follow(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_self(L);
    return return_handle(L, self, hd_editor_follow(self.editor, self.handle, variant(L)));
}

static int list(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_self(L);
    size_t count;
    const HdHandle *items = hd_editor_list(self.editor, self.handle, variant(L), &count);
    raise_complaint(L, self);
    lua_createtable(L, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        hd_lua_push_handle(L, self.run, items[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int word(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_self(L);
    HdBytes bytes = hd_editor_word(self.editor, self.handle, variant(L));
    raise_complaint(L, self);
    if (bytes.data)
        lua_pushlstring(L, bytes.data, bytes.size);
    else
        luaL_pushfail(L);
    return 1;
}

static int measure(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_self(L);
    return return_integer(L, self, hd_editor_measure(self.editor, self.handle, variant(L)));
}

static int exists(lua_State *L)
{
    lua_pushboolean(L, hd_lua_is_live(L));
    return 1;
}

static int to_string(lua_State *L)
{
    if (hd_lua_is_live(L))
        return word(L);
    lua_pushliteral(L, "stale handle");
    return 1;
}

static size_t check_position(lua_State *L, int index)
{
    return (size_t)luaL_checkinteger(L, index) - 1;
}

static int operand(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_self(L);
    return return_handle(L, self,
                         hd_editor_operand(self.editor, self.handle, check_position(L, 2)));
}

static int const_int(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_self(L);
    int64_t integer;
    if (hd_editor_get_integer(self.editor, self.handle, &integer))
        return return_integer(L, self, integer);
    return return_handle(L, self, (HdHandle){0});
}

static int const_float(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_self(L);
    double real;
    if (!hd_editor_get_real(self.editor, self.handle, &real))
        return return_handle(L, self, (HdHandle){0});
    lua_pushnumber(L, real);
    return 1;
}

static int calls(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_self(L);
    return return_boolean(L, self,
                          hd_editor_calls(self.editor, self.handle, hd_lua_check_c_string(L, 2)));
}

static int has_flag(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_self(L);
    const char *flag = hd_lua_check_c_string(L, 2);
    return return_boolean(L, self, hd_editor_has_flag(self.editor, self.handle, flag));
}

static int location(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_self(L);
    HdPlace place = hd_editor_place(self.editor, self.handle);
    if (!place.file)
        return return_handle(L, self, (HdHandle){0});
    lua_pushstring(L, place.file);
    lua_pushinteger(L, place.line);
    lua_pushinteger(L, place.column);
    return 3;
}

/* ---- Types, constants and globals ---- */

enum { BY_NAME_TYPE, BY_NAME_SYMBOL };

static int by_name(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_run(L);
    const char *name = hd_lua_check_c_string(L, 2);
    return return_handle(
        L, self, (variant(L) == BY_NAME_TYPE ? hd_editor_type : hd_editor_find)(self.editor, name));
}

enum { REPEAT_VECTOR, REPEAT_ARRAY };

static int repeat(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_self(L);
    return return_handle(
        L, self,
        (variant(L) == REPEAT_VECTOR ? hd_editor_vector_type : hd_editor_array_type)(
            self.editor, self.handle, luaL_checkinteger(L, 2)));
}

static int struct_type(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_run(L);
    HdHandle members[MOST_ARGUMENTS];
    size_t count = check_operands(L, 2, self, (HdHandle){0}, members);
    return return_handle(L, self, hd_editor_struct_type(self.editor, members, count));
}

static int function_type(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_run(L);
    HdHandle result = hd_lua_check_handle(L, 2, self.run), parameters[MOST_ARGUMENTS];
    size_t count = check_operands(L, 3, self, (HdHandle){0}, parameters);
    return return_handle(
        L, self, hd_editor_function_type(self.editor, result, parameters, count, variant(L)));
}

static int constant(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_self(L);
    if (is_number(L, 2))
        return return_handle(L, self, check_operand(L, 2, self, self.handle));
    luaL_argexpected(L, lua_istable(L, 2), 2, "number, boolean or table");
    HdHandle element = hd_editor_follow(self.editor, self.handle, HD_RELATION_ELEMENT);
    raise_complaint(L, self);
    size_t count = lua_rawlen(L, 2);
    luaL_argcheck(L, count <= 1 << 24, 2, "too many elements");
    HdHandle *elements = lua_newuserdatauv(L, count * sizeof *elements, 0);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, 2, (lua_Integer)i + 1);
        if (!luaL_testudata(L, -1, HD_LUA_HANDLE_CLASS) && !(element.slot && is_number(L, -1)))
            return luaL_error(L, "const: element %d must be a constant, got %s", (int)i + 1,
                              luaL_typename(L, -1));
        elements[i] = check_operand(L, -1, self, element);
        lua_pop(L, 1);
    }
    return return_handle(L, self, hd_editor_aggregate(self.editor, self.handle, elements, count));
}

static int string(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_run(L);
    HdBytes bytes;
    bytes.data = luaL_checklstring(L, 2, &bytes.size);
    return return_handle(L, self, hd_editor_string(self.editor, bytes));
}

enum { SYMBOL_FUNCTION, SYMBOL_GLOBAL };

static int add_symbol(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_run(L);
    const char *name = hd_lua_check_c_string(L, 2);
    return return_handle(L, self,
                         (variant(L) == SYMBOL_FUNCTION ? hd_editor_declare : hd_editor_add_global)(
                             self.editor, name, hd_lua_check_handle(L, 3, self.run)));
}

static int add_block(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_self(L);
    const char *name = lua_isnoneornil(L, 2) ? "" : hd_lua_check_c_string(L, 2);
    return return_handle(L, self, hd_editor_add_block(self.editor, self.handle, name));
}

/* ---- Building and editing ---- */

static int position(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_run(L);
    hd_editor_position(self.editor, hd_lua_check_handle(L, 2, self.run));
    return return_self(L, self);
}

/* The type of the last operand that holds numbers, if a Lua number needs it. */
static HdHandle type_for_numbers(lua_State *L, int first, HdLuaSelf self)
{
    bool is_needed = false;
    for (int i = first; i <= lua_gettop(L); i++)
        is_needed |= is_number(L, i);
    for (int i = lua_gettop(L); is_needed && i >= first; i--) {
        if (is_number(L, i))
            continue;
        HdHandle value = hd_lua_check_handle(L, i, self.run);
        HdHandle type = hd_editor_follow(self.editor, value, HD_RELATION_TYPE);
        hd_editor_integer(self.editor, type, 0);
        if (!hd_editor_take_complaint(self.editor))
            return type;
    }
    return (HdHandle){0};
}

static int build(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_run(L);
    HdOpcodeInfo opcode;
    hd_opcode_describe(variant(L), &opcode);
    const char *detail = opcode.needs_detail ? hd_lua_check_c_string(L, 2) : NULL;
    int first = 2 + opcode.needs_detail;
    HdHandle operands[MOST_ARGUMENTS];
    size_t count = check_operands(L, first, self,
                                  opcode.takes_indices ? hd_editor_type(self.editor, "i32")
                                                       : type_for_numbers(L, first, self),
                                  operands);
    return return_handle(L, self,
                         hd_editor_build(self.editor, opcode.name, detail, operands, count));
}

static int set_name(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_self(L);
    hd_editor_set_name(self.editor, self.handle, hd_lua_check_c_string(L, 2));
    return return_self(L, self);
}

static int set_flag(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_self(L);
    hd_editor_set_flag(self.editor, self.handle, hd_lua_check_c_string(L, 2),
                       lua_isnone(L, 3) || lua_toboolean(L, 3));
    return return_self(L, self);
}

static int set_alignment(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_self(L);
    hd_editor_set_alignment(self.editor, self.handle, luaL_checkinteger(L, 2));
    return return_self(L, self);
}

/* An operand that stands in for `model`, whose type a number takes. */
static HdHandle check_stand_in(lua_State *L, int index, HdLuaSelf self, HdHandle model)
{
    HdHandle type = hd_editor_follow(self.editor, model, HD_RELATION_TYPE);
    raise_complaint(L, self);
    return check_operand(L, index, self, type);
}

static int set_operand(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_self(L);
    size_t index = check_position(L, 2);
    HdHandle value = check_stand_in(L, 3, self, hd_editor_operand(self.editor, self.handle, index));
    hd_editor_set_operand(self.editor, self.handle, index, value);
    return return_self(L, self);
}

static int add_incoming(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_self(L);
    HdHandle value = check_stand_in(L, 2, self, self.handle);
    hd_editor_add_incoming(self.editor, self.handle, value, hd_lua_check_handle(L, 3, self.run));
    return return_self(L, self);
}

static int remove_incoming(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_self(L);
    hd_editor_remove_incoming(self.editor, self.handle, hd_lua_check_handle(L, 2, self.run));
    return return_self(L, self);
}

static int split(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_self(L);
    return return_handle(L, self, hd_editor_split(self.editor, self.handle));
}

enum { REPLACE_USES, REPLACE_INSTRUCTION };

static int replace(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_self(L);
    HdHandle value = check_stand_in(L, 2, self, self.handle);
    (variant(L) == REPLACE_USES ? hd_editor_replace_uses : hd_editor_replace)(self.editor,
                                                                              self.handle, value);
    raise_complaint(L, self);
    return 0;
}

static int erase(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_self(L);
    hd_editor_erase(self.editor, self.handle);
    raise_complaint(L, self);
    return 0;
}

/* ---- The run ---- */

static int report(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_run(L);
    HdHandle place = lua_isnil(L, 2) ? (HdHandle){0} : hd_lua_check_handle(L, 2, self.run);
    hd_editor_report(self.editor, variant(L), place, hd_lua_check_c_string(L, 3));
    return return_handle(L, self, (HdHandle){0});
}

const char *const hd_lua_remark_kinds[] = {"load", "store", "branch", "loop",
                                           "call", "other", NULL};
const char *const hd_lua_remark_costs[] = {"good", "fair", "poor", NULL};

static int remark(lua_State *L)
{
    HdLuaSelf self = hd_lua_check_run(L);
    HdHandle instruction = hd_lua_check_handle(L, 2, self.run);
    HdRemark said = {
        .outcome = hd_lua_check_c_string(L, 3),
        .reason = hd_lua_check_c_string(L, 4),
        .cost = (HdRemarkCost)luaL_checkoption(L, 5, "good", hd_lua_remark_costs),
        .kind = (HdRemarkKind)luaL_checkoption(L, 6, "other", hd_lua_remark_kinds),
    };
    hd_editor_remark(self.editor, instruction, &said);
    return return_handle(L, self, (HdHandle){0});
}

/* Looks among the methods, which are its upvalue, and then among the run's fields. */
static int index_run(lua_State *L)
{
    lua_settop(L, 2);
    lua_pushvalue(L, 2);
    if (lua_rawget(L, lua_upvalueindex(1)) != LUA_TNIL)
        return 1;
    luaL_checkudata(L, 1, HD_LUA_RUN_CLASS);
    lua_getiuservalue(L, 1, 2);
    lua_pushvalue(L, 2);
    lua_rawget(L, -2);
    return 1;
}

typedef struct Method {
    const char *name;
    lua_CFunction function;
    int variant;
} Method;

static const Method run_methods[] = {
    {"functions", list, HD_LIST_FUNCTIONS},
    {"globals", list, HD_LIST_GLOBALS},
    {"find", by_name, BY_NAME_SYMBOL},
    {"type", by_name, BY_NAME_TYPE},
    {"struct_type", struct_type, 0},
    {"function_type", function_type, false},
    {"variadic_type", function_type, true},
    {"string", string, 0},
    {"declare", add_symbol, SYMBOL_FUNCTION},
    {"global", add_symbol, SYMBOL_GLOBAL},
    {"position", position, 0},
    {"fail", report, HD_SEVERITY_ERROR},
    {"warn", report, HD_SEVERITY_WARNING},
    {"warn_slow", report, HD_SEVERITY_PERFORMANCE},
    {"note", report, HD_SEVERITY_NOTE},
    {"remark", remark, 0},
    {NULL, NULL, 0},
};

static const Method handle_methods[] = {
    {"type", follow, HD_RELATION_TYPE},
    {"block", follow, HD_RELATION_BLOCK},
    {"func", follow, HD_RELATION_FUNCTION},
    {"next", follow, HD_RELATION_NEXT},
    {"previous", follow, HD_RELATION_PREVIOUS},
    {"terminator", follow, HD_RELATION_TERMINATOR},
    {"callee", follow, HD_RELATION_CALLEE},
    {"initializer", follow, HD_RELATION_INITIALIZER},
    {"value_type", follow, HD_RELATION_VALUE_TYPE},
    {"element", follow, HD_RELATION_ELEMENT},
    {"result", follow, HD_RELATION_RESULT},
    {"zero", follow, HD_RELATION_ZERO},
    {"poison", follow, HD_RELATION_POISON},
    {"undef", follow, HD_RELATION_UNDEF},
    {"blocks", list, HD_LIST_BLOCKS},
    {"instructions", list, HD_LIST_INSTRUCTIONS},
    {"arguments", list, HD_LIST_ARGUMENTS},
    {"operands", list, HD_LIST_OPERANDS},
    {"users", list, HD_LIST_USERS},
    {"successors", list, HD_LIST_SUCCESSORS},
    {"predecessors", list, HD_LIST_PREDECESSORS},
    {"incoming", list, HD_LIST_INCOMING},
    {"cases", list, HD_LIST_CASES},
    {"elements", list, HD_LIST_ELEMENTS},
    {"members", list, HD_LIST_MEMBERS},
    {"kind", word, HD_WORD_KIND},
    {"class", word, HD_WORD_CLASS},
    {"name", word, HD_WORD_NAME},
    {"opcode", word, HD_WORD_OPCODE},
    {"predicate", word, HD_WORD_PREDICATE},
    {"const_string", word, HD_WORD_STRING},
    {"bits", measure, HD_MEASURE_BITS},
    {"length", measure, HD_MEASURE_LENGTH},
    {"size", measure, HD_MEASURE_SIZE},
    {"alignment", measure, HD_MEASURE_ALIGNMENT},
    {"exists", exists, 0},
    {"operand", operand, 0},
    {"const_int", const_int, 0},
    {"const_float", const_float, 0},
    {"calls", calls, 0},
    {"is", has_flag, 0},
    {"location", location, 0},
    {"vector", repeat, REPEAT_VECTOR},
    {"array", repeat, REPEAT_ARRAY},
    {"const", constant, 0},
    {"add_block", add_block, 0},
    {"set_name", set_name, 0},
    {"set", set_flag, 0},
    {"set_alignment", set_alignment, 0},
    {"set_operand", set_operand, 0},
    {"add_incoming", add_incoming, 0},
    {"remove_incoming", remove_incoming, 0},
    {"split", split, 0},
    {"replace_uses", replace, REPLACE_USES},
    {"replace", replace, REPLACE_INSTRUCTION},
    {"erase", erase, 0},
    {NULL, NULL, 0},
};

static void add_method(lua_State *L, const Method *method)
{
    lua_pushstring(L, method->name);
    lua_pushinteger(L, method->variant);
    lua_pushcclosure(L, method->function, 2);
    lua_setfield(L, -2, method->name);
}

/* Pushes the class's metatable and then a table of its methods. */
static void push_class(lua_State *L, const char *name, const Method *methods)
{
    hd_lua_define_class(L, name, (const luaL_Reg[]){{NULL, NULL}});
    luaL_getmetatable(L, name);
    lua_newtable(L);
    for (; methods->name; methods++)
        add_method(L, methods);
}

int hd_lua_open_ir(lua_State *L)
{
    lua_settop(L, 0);
    lua_newtable(L); /* the opcodes */
    push_class(L, HD_LUA_RUN_CLASS, run_methods);
    HdOpcodeInfo opcode;
    for (int i = 0; hd_opcode_describe(i, &opcode); i++) {
        if (opcode.can_build)
            add_method(L, &(Method){opcode.name, build, i});
        if (opcode.is_instruction) {
            lua_pushboolean(L, true);
            lua_setfield(L, 1, opcode.name);
        }
    }
    lua_pushvalue(L, -1);
    lua_pushcclosure(L, index_run, 1);
    lua_setfield(L, -3, "__index");
    lua_remove(L, -2);

    push_class(L, HD_LUA_HANDLE_CLASS, handle_methods);
    lua_pushvalue(L, -1);
    lua_setfield(L, -3, "__index");
    lua_insert(L, -2);
    add_method(L, &(Method){"__tostring", to_string, HD_WORD_TEXT});
    lua_pop(L, 1);
    return 3;
}
