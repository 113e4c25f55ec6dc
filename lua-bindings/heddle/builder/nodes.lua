-- The kernel builder's nodes: their operators and methods, and how Lua's values become nodes.
local Build = require "heddle.builder.state"
local check = require "heddle.check"
local native = require "heddle.native"
local types = require "heddle.builder.types"

local nodes = {}

--- Every other key of a node is a member or an index of the kernel's.
local STATE = {}
local DEEPEST_LIST = 100
--- Of conditions. They are counted each time that the nodes have doubled.
local MOST_UNUSED = 1 << 15
local COMPARISONS = "lt, le, gt, ge, eq or ne, as in a:lt(b)"
local next_of_ipairs = ipairs {}

--- What is known of the memory that an element or a member is in. All indices share one part.
---@class heddle.Region
---@field written? integer when, by the build's clock
---@field whole? heddle.Region that of which it is a part; none behind a pointer
---@field parts table<string, heddle.Region>

---@class heddle.NodeState: heddle.BuildPlace
---@field build heddle.Build
---@field slot integer
---@field block? heddle.BuildBlock the innermost when it was made
---@field type? heddle.KernelType
---@field is_place boolean
---@field is_used? boolean
---@field is_variable? boolean a local one, which an assignment does not use
---@field region? heddle.Region
---@field seen? integer when an element or a member was made, or last assigned through this node
---@field parameters? heddle.KernelField[] of a function that was built

---@class heddle.Node
---@field [any] any
local methods = {}
local Node = { __name = "kernel node" } ---@type table<string, any>

---@param value any
---@return heddle.NodeState?
local function state_of(value)
  return getmetatable(value) == Node and rawget(value, STATE) or nil
end
nodes.state_of = state_of

---@param build heddle.Build
---@param state heddle.NodeState
local function refuse_unused(build, state)
  build:move_to(state)
  build:misuse(
    "this condition is never used; Lua's if, while, and, or and not take any node for true,"
      .. " so use k.if_, k.while_, k.and_, k.or_ or k.not_, or else k.discard it"
  )
end

--- Notes that a node ought to be used. Lua's `while` on a node never ends, so that is caught here.
---@param build heddle.Build
---@param state heddle.NodeState
function nodes.watch(build, state)
  local watched, unused = build.watched, 0
  watched[#watched + 1] = state
  if #watched < MOST_UNUSED or #watched & (#watched - 1) ~= 0 then
    return
  end
  for _, other in ipairs(watched) do
    if not other.is_used and other.type and other.type.kind == "bool" then
      unused = unused + 1
      if unused == MOST_UNUSED then
        refuse_unused(build, other)
      end
    end
  end
end

--- Takes the results of a call that gives a node. A void call gives nothing.
---@param build heddle.Build
---@param is_watched boolean it is a mistake never to use it
---@param slot integer
---@param type_slot integer
---@param is_place boolean
---@param is_void boolean
---@param has_effect boolean
---@return heddle.Node ...
local function wrap(build, is_watched, slot, type_slot, is_place, is_void, has_effect)
  if is_void then
    return
  end
  local state = {
    build = build,
    slot = slot,
    type = type_slot ~= 0 and build:type_at(type_slot) or nil,
    is_place = is_place,
    block = build.block,
    file = build.file,
    line = build.line,
    is_used = false,
  }
  if is_watched and not has_effect then
    nodes.watch(build, state)
  end
  return setmetatable({ [STATE] = state }, Node)
end

--- A node that ought to be used.
---@param build heddle.Build
---@param call string
---@param ... any
---@return heddle.Node
function nodes.make(build, call, ...)
  return wrap(build, true, build:call(call, ...))
end

--- A node that need not be.
---@param build heddle.Build
---@param call string
---@param ... any
---@return heddle.Node
function nodes.offer(build, call, ...)
  return wrap(build, false, build:call(call, ...))
end

---@param build heddle.Build
---@param value any
---@return heddle.NodeState
function nodes.check(build, value)
  local state = state_of(value)
  if not state then
    local hint = rawequal(value, build.kit) and "; call the builder's functions with '.', not ':'"
      or type(value) == "function" and "; a member with a method's name needs k.member"
      or ""
    local found = types.is_type(value) and "the type " .. value.name or type(value)
    build:misuse("expected a node or a number, got %s%s", found, hint)
  elseif state.build ~= build then
    build:misuse("this node belongs to another build")
  end
  return state --[[@as heddle.NodeState]]
end

--- The kind of number that a type is, or is made of.
---@param kind heddle.KernelType?
---@return string?
local function number_kind(kind)
  while kind and (kind.kind == "vector" or kind.kind == "reference") do
    kind = kind.element
  end
  return kind and kind.kind
end

---@param value any
---@return string?
function nodes.kind_of(value)
  local state = state_of(value)
  return state and number_kind(state.type)
end

---@param number integer
---@param beside string?
---@return string
local function integer_kind(number, beside)
  if beside == "int64" or beside == "uint64" or (beside == "uint32" and number >> 32 == 0) then
    return beside
  end
  return number >= -(1 << 31) and number < 1 << 31 and "int32" or "int64"
end

--- Whether an assignment may have changed an element or a member since it was named.
---@param state heddle.NodeState
---@return boolean
local function is_stale(state)
  local region = state.seen and state.region
  while region and (region.written or 0) <= state.seen do
    region = region.whole
  end
  return region ~= nil
end

--- The slot of a node that is read, or of the constant for a Lua number or boolean.
---@param build heddle.Build
---@param value any
---@param beside? string the kind of the number that it meets
---@return integer
local function use(build, value, beside)
  if math.type(value) == "integer" then
    return (build:call("integer", integer_kind(value, beside), value))
  elseif math.type(value) == "float" then
    local kind = (beside == "double" or beside == "float16") and beside or "float"
    return (build:call("real", kind, value))
  elseif type(value) == "boolean" then
    return (build:call("integer", "bool", value and 1 or 0))
  end
  local state = nodes.check(build, value)
  state.is_used = true
  if is_stale(state) then
    build:misuse(
      "the element or member from line %d is read after an assignment that may have changed it;"
        .. " call :get() there for the old value, or index again for the new",
      state.line
    )
  end
  return state.slot
end
nodes.use = use

--- As `use`, where a Lua boolean is most likely what Lua made of `x == 1` or `not x`.
---@param build heddle.Build
---@param value any
---@param beside? string
---@return integer
function nodes.operand(build, value, beside)
  if type(value) == "boolean" then
    build:misuse(
      "expected a node, got Lua's %s; ==, ~= and 'not' cannot build one, so use :eq, :ne or"
        .. " k.not_, or k.bool(%s) for a constant",
      value,
      value
    )
  end
  return use(build, value, beside)
end

---@param value any
---@return boolean
function nodes.is_list(value)
  return type(value) == "table" and not getmetatable(value)
end

--- For a value that the checker will convert to a known type, so a number loses nothing before.
---@param build heddle.Build
---@param value any a table is a list of initializers
---@param depth? integer
---@return integer
function nodes.initializer(build, value, depth)
  if not nodes.is_list(value) then
    return use(build, value, "double")
  elseif depth == DEEPEST_LIST then
    build:misuse("lists nest deeper than the limit of %d", DEEPEST_LIST)
  end
  local slots = {}
  for _ in pairs(value) do
    if value[#slots + 1] == nil then
      build:misuse("an initializer must be a list, with no names and no gaps")
    end
    slots[#slots + 1] = nodes.initializer(build, value[#slots + 1], (depth or 0) + 1)
  end
  return (build:call("list", slots))
end

--- The slots of a call's arguments.
---@param build heddle.Build
---@param callee any
---@param ... any
---@return integer[]
function nodes.arguments(build, callee, ...)
  local values, slots, widest = table.pack(...), {}, nil
  local parameters = callee and nodes.check(build, callee).parameters
  for i = 1, values.n do
    local kind = nodes.kind_of(values[i])
    if kind == "double" or (kind == "float" and widest ~= "double") then
      widest = kind
    elseif kind == "float16" then
      widest = widest or kind
    end
  end
  for i = 1, values.n do
    local parameter = parameters and parameters[i]
    local declared = parameter and number_kind(build:type_at(build:type_slot(parameter[2])))
    slots[i] = use(build, values[i], declared or widest)
  end
  return slots
end

--- What calling a type does. A list, or several values, fill a struct or a vector.
---@param kind heddle.KernelType
---@param ... any
---@return heddle.Node
function nodes.cast(kind, ...)
  local build, value = Build.here(), select("#", ...) > 1 and { ... } or ...
  local slot, operand = build:type_slot(kind), nodes.initializer(build, value)
  return (state_of(value) and nodes.make or nodes.offer)(build, "cast", slot, operand)
end

---@param a any
---@param b? any
---@return heddle.Build
local function build_of(a, b)
  local state = state_of(a) or state_of(b)
  if not state then
    check.fail("a node's methods are called with ':', as in a:lt(b)") ---@cast state -nil
  end
  return Build.here(state.build)
end

---@param operator string
---@return fun(a: any, b: any): heddle.Node
local function binary(operator)
  return function(a, b)
    local build = build_of(a, b)
    local left = nodes.operand(build, a, nodes.kind_of(b))
    return nodes.make(build, "binary", left, operator, nodes.operand(build, b, nodes.kind_of(a)))
  end
end

for event, operator in pairs {
  add = "+",
  sub = "-",
  mul = "*",
  div = "/",
  mod = "%",
  band = "&",
  bor = "|",
  bxor = "^",
  shl = "<<",
  shr = ">>",
} do
  Node["__" .. event] = binary(operator)
end

for name, operator in pairs { lt = "<", le = "<=", gt = ">", ge = ">=", eq = "==", ne = "!=" } do
  methods[name] = binary(operator)
end

for event, complaint in pairs {
  lt = "Lua's < and > cannot build a node; use the method " .. COMPARISONS,
  le = "Lua's <= and >= cannot build a node; use the method " .. COMPARISONS,
  eq = "Lua's == and ~= cannot build a node; use the method " .. COMPARISONS,
  idiv = "a kernel has no //; its / divides integers as C does, and k.floor rounds down",
  len = "a node has no length in Lua",
  pairs = "Lua cannot loop over a node; use k.for_ or k.foreach",
} do
  Node["__" .. event] = function(a, b)
    build_of(a, b):misuse("%s", complaint)
  end
end

function Node:__unm()
  local build = build_of(self)
  return nodes.make(build, "unary", "-", use(build, self))
end

function Node:__bnot()
  local build = build_of(self)
  return nodes.make(build, "unary", nodes.kind_of(self) == "bool" and "!" or "~", use(build, self))
end

--- As in Lua, the power of an integer is a float.
---@param value any
---@return any
local function as_real(value)
  if math.type(value) then
    return value + 0.0
  end
  return (nodes.kind_of(value) or ""):find("int") and nodes.cast(types.public.float, value) or value
end

function Node.__pow(a, b)
  local build = build_of(a, b)
  a, b = as_real(a), as_real(b)
  return nodes.make(build, "call", build:call("name", "pow"), nodes.arguments(build, nil, a, b))
end

Node.__call = native.keep_caller(function(self, ...)
  local build = build_of(self)
  return nodes.make(build, "call", use(build, self), nodes.arguments(build, self, ...))
end)

function Node:__tostring()
  local state = rawget(self, STATE)
  return ("node: %s"):format(state.type or "function")
end

--- Notes where a place is, so that a read after an assignment to that memory can be caught.
---@param part heddle.Node
---@param outer heddle.NodeState
---@param name string
---@return heddle.Node part
function nodes.place_in(part, outer, name)
  local state = rawget(part, STATE)
  outer.is_used = true
  if state.is_place then
    outer.region = outer.region or { parts = {} }
    local parts, is_pointer = outer.region.parts, outer.type and outer.type.kind == "pointer"
    parts[name] = parts[name] or { parts = {}, whole = not is_pointer and outer.region or nil }
    state.region = parts[name]
    state.seen = not is_pointer and is_stale(outer) and outer.seen or outer.build.clock
  end
  return part
end

--- A member, for a string, or else an element.
---@param build heddle.Build
---@param whole any
---@param key any
---@return heddle.Node
function nodes.part(build, whole, key)
  local outer, is_member = nodes.check(build, whole), type(key) == "string"
  local slot = outer.type and outer.type.kind == "pointer" and use(build, whole) or outer.slot
  local part = is_member and nodes.make(build, "member", slot, check.string(key, "a member"))
    or nodes.make(build, "index", slot, nodes.operand(build, key))
  local count = outer.type and outer.type.count or 0
  if math.type(key) == "integer" and count > 0 and (key < 0 or key >= count) then
    build:call("warn", ("index %d is out of bounds; they run from 0 to %d"):format(key, count - 1))
  end
  return nodes.place_in(part, outer, is_member and key or "[]")
end

---@param build heddle.Build
---@param place heddle.Node
---@param operator string
---@param value any
local function assign(build, place, operator, value)
  local state = nodes.check(build, place)
  if nodes.is_list(value) and state.type then
    value = nodes.cast(state.type, value)
  end
  local kind = nodes.kind_of(place)
  local convert = operator == "=" and kind == "bool" and use or nodes.operand
  local operand = convert(build, value, operator == "=" and "double" or kind)
  build:call("assign", state.slot, operator, operand)
  build.clock = build.clock + 1
  state.seen, state.is_used = state.seen and build.clock, state.is_used or not state.is_variable
  if state.region then
    state.region.written = build.clock
  end
end

function Node:__index(key)
  if methods[key] then
    return methods[key]
  elseif key == 1 and (debug.getinfo(2, "f") or {}).func == next_of_ipairs then
    Node.__pairs(self)
  end
  return nodes.part(build_of(self), self, key)
end

function Node:__newindex(key, value)
  local build = build_of(self)
  assign(build, nodes.part(build, self, key), "=", value)
end

--- Assigns: `x:set(1)`, or with an operator, `x:set("+=", 1)`.
---@param ... any
function methods:set(...)
  local build, count = build_of(self), select("#", ...)
  if count == 2 and type((...)) == "string" then
    assign(build, self, ...)
  elseif count == 1 then
    assign(build, self, "=", ...)
  else
    build:misuse('expected place:set(value), or an operator first, as in place:set("+=", value)')
  end
end

--- What a place holds now, as a value that later assignments leave alone.
---@return heddle.Node
function methods:get()
  local build = build_of(self)
  if (nodes.check(build, self).type or {}).kind == "array" then
    build:misuse("an array cannot be copied; get its elements, or put it in a struct")
  end
  return nodes.make(build, "read", use(build, self))
end

for name, method in pairs(methods) do
  methods[name] = native.keep_caller(method)
end

--- Complains of the nodes that were never used.
---@param build heddle.Build
function nodes.check_uses(build)
  for _, state in ipairs(build.watched) do
    if not state.is_used then
      if number_kind(state.type) == "bool" then
        refuse_unused(build, state)
      end
      build:move_to(state)
      local what = state.is_variable and "variable is never read" or "value is never used"
      build:call("warn", ("this %s; k.discard says that this is meant"):format(what))
    end
  end
end

return nodes
