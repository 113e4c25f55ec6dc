-- The functions of `k`, which a build function is given. Each takes the build first, here.
local check = require "heddle.check"
local nodes = require "heddle.builder.nodes"
local tables = require "heddle.tables"
local types = require "heddle.builder.types"

local T = types.public
--- As in HdBuildFlag.
local FLAGS = {
  static = 1,
  extern = 2,
  extern_c = 4,
  export = 16,
  inline = 32,
  noinline = 64,
  task = 128,
  unmasked = 256,
}

---@alias heddle.KitFunction fun(build: heddle.Build, ...: any): any

--- Those that give a node, and those that run blocks or give nothing.
---@type table<string, heddle.KitFunction>, table<string, heddle.KitFunction>
local values, statements = {}, {}

--- The places in scope that the upvalues of a block's function hold, by their numbers.
---@param build heddle.Build
---@param body function
---@return table<integer, heddle.Node>
local function held_places(build, body)
  local held = {}
  for i = 1, build.block and debug.getinfo(body, "u").nups or 0 do
    local _, value = debug.getupvalue(body, i)
    local state = nodes.state_of(value)
    if state and state.is_place and state.build == build and not (state.block or {}).has_ended then
      held[i] = value
    end
  end
  return held
end

--- Runs a part of a block, and returns its results. The build is then at the block's line again.
---@param build heddle.Build
---@param body any
---@param ... any
---@return any ...
local function run(build, body, ...)
  if type(body) ~= "function" then
    build:misuse("expected a function, got %s", nodes.state_of(body) and "a node" or type(body))
  end
  local outer, held = build.block, held_places(build, body)
  local block = { thread = coroutine.running(), file = build.file, line = build.line }
  build.block = block
  local results = table.pack(body(...))
  if not build.native then
    check.fail("this build has ended")
  end
  build:expect_block(block)
  for i = 1, debug.getinfo(body, "u").nups do
    local name, value = debug.getupvalue(body, i)
    if held[i] and not rawequal(value, held[i]) then
      build:move_to(nodes.state_of(value) or block)
      build:misuse("Lua's = only renames '%s'; to assign to it, write %s:set(...)", name, name)
    end
  end
  build.block, block.has_ended = outer, true
  build:move_to(block)
  return table.unpack(results, 1, results.n)
end

--- The same, for a part that gives nothing.
---@param build heddle.Build
---@param body any
---@param ... any
local function run_body(build, body, ...)
  if run(build, body, ...) ~= nil then
    build:misuse(
      "Lua's return gives a value to this block, not the kernel's function; use k.return_"
    )
  end
end

---@param build heddle.Build
---@param test any a function that gives the condition
---@param ... any
---@return integer
local function run_test(build, test, ...)
  if type(test) ~= "function" then
    build:misuse(
      "a loop's test must be a function that returns the condition, to run each time round"
    )
  end
  return nodes.operand(build, (run(build, test, ...)))
end

-- Expressions

function values.name(build, name)
  return nodes.offer(build, "name", check.string(name, "a name"))
end

function values.member(build, whole, name)
  return nodes.part(build, whole, check.string(name, "a member's name"))
end

function values.address(build, place)
  local state = nodes.check(build, place)
  state.is_used = true
  return nodes.make(build, "unary", "&", state.slot)
end

function values.deref(build, pointer)
  local place = nodes.make(build, "unary", "*", nodes.operand(build, pointer))
  return nodes.place_in(place, nodes.check(build, pointer), "[]")
end

function values.sizeof(build, kind)
  return nodes.offer(build, "sizeof", build:type_slot(types.check(kind, "the argument of sizeof")))
end

function values.reflect(build, key)
  return nodes.make(build, "reflect", check.string(key, "a reflect key"))
end

function values.type_of(build, node)
  return nodes.check(build, node).type or build:misuse("a function has no type until it is called")
end

function values.is_node(_, value)
  return nodes.state_of(value) ~= nil
end

function values.not_(build, condition)
  return nodes.make(build, "unary", "!", nodes.operand(build, condition))
end

--- An operand of a choice. One that is a function is computed only for the lanes that choose it.
---@param build heddle.Build
---@param value any
---@param beside? string
---@return integer slot
---@return string? kind
local function arm(build, value, beside)
  if type(value) ~= "function" then
    return nodes.operand(build, value, beside), nodes.kind_of(value)
  end
  build:call("guard")
  value = run(build, value)
  return build:call("end_guard", nodes.operand(build, value, beside)), nodes.kind_of(value)
end

for name, operator in pairs { and_ = "&&", or_ = "||" } do
  values[name] = function(build, result, ...)
    local others = table.pack(...)
    for i = 1, math.max(others.n, 1) do
      local left = nodes.operand(build, result)
      result = nodes.make(build, "binary", left, operator, (arm(build, others[i])))
    end
    return result
  end
end

function values.choose(build, condition, yes, no)
  local test = nodes.operand(build, condition)
  -- A number takes its type from the other arm, so that comes first.
  if type(yes) == "number" then
    local second, kind = arm(build, no)
    return nodes.make(build, "select", test, arm(build, yes, kind), second)
  end
  local first, kind = arm(build, yes, nodes.kind_of(no))
  return nodes.make(build, "select", test, first, (arm(build, no, kind)))
end

-- Declarations

---@param build heddle.Build
---@param name string?
---@param flags integer
---@param kind any
---@param value any
---@return heddle.Node
local function declare_variable(build, name, flags, kind, value)
  local slot = build:type_slot(types.check(kind, "a variable's type"))
  local initializer = value ~= nil and nodes.initializer(build, value) or nil
  name = name and check.string(name, "a variable's name")
  local is_local = flags == 0 and build.result ~= nil
  local variable = (is_local and nodes.make or nodes.offer)(
    build,
    "variable",
    name,
    flags,
    slot,
    initializer
  )
  nodes.check(build, variable).is_variable = is_local and build:type_at(slot).kind ~= "reference"
  return variable
end

function values.var(build, kind, ...)
  local value, name = ...
  if select("#", ...) == 1 and value == nil then
    build:misuse("the variable's first value is nil")
  end
  if not build.result then
    build:misuse("k.var must be inside a function; outside, use k.static or k.global")
  end
  return declare_variable(build, name, 0, kind, value)
end

function values.static(build, kind, value, name)
  return declare_variable(build, name, FLAGS.static, kind, value)
end

function values.constants(build, element, list, name)
  local kind = T.array(T.const(T.uniform(element)))
  return declare_variable(build, name, FLAGS.static, kind, check.table(list, "the constants"))
end

function values.global(build, name, kind, value)
  if build.result then
    build:misuse("k.global must be outside any function")
  end
  return declare_variable(build, check.string(name, "a variable's name"), 0, kind, value)
end

function values.extern(build, name, kind)
  return declare_variable(build, check.string(name, "a variable's name"), FLAGS.extern, kind)
end

local definition_fields = {
  name = check.string,
  parameters = types.check_fields,
  result = types.check,
  body = check.callable,
}
for flag in pairs(FLAGS) do
  definition_fields[flag] = check.boolean
end
local check_definition = check.fields(definition_fields)

--- Without a body, it is a prototype.
function values.define(build, definition)
  definition = check_definition(definition, "the function")
  local name, flags = check.string(definition.name, "the function's name"), 0
  local parameters, result = definition.parameters or {}, definition.result or T.void
  for flag, bit in pairs(FLAGS) do
    flags = flags | (definition[flag] and bit or 0)
  end
  if definition.body and build.result then
    build:misuse("'%s' cannot be defined inside another function; define it first", name)
  end
  local call = definition.body and "function" or "prototype"
  local made =
    nodes.offer(build, call, name, flags, build:type_slot(result), build:field_slots(parameters))
  nodes.check(build, made).parameters = parameters
  if definition.body then
    local info, arguments = debug.getinfo(definition.body, "u"), {}
    if info.nparams > #parameters then
      build:misuse("'%s' has %d parameters, but its body takes %d", name, #parameters, info.nparams)
    end
    for i, parameter in ipairs(parameters) do
      arguments[i] = values.name(build, parameter[1])
      if i <= info.nparams and nodes.kind_of(arguments[i]) == "bool" then
        nodes.watch(build, nodes.check(build, arguments[i]))
      end
    end
    build.result = result
    local value, extra = run(build, definition.body, table.unpack(arguments))
    if extra ~= nil then
      build:misuse("a kernel's function returns one value")
    elseif value ~= nil then
      build:move_to(nodes.state_of(value) or build)
      statements.return_(build, value)
    end
    build.result = nil
    build:call("end")
  end
  return made
end

for form, flags in pairs {
  export = { export = true },
  func = { static = true },
  inline = { static = true, inline = true },
  task = { static = true, task = true },
} do
  values[form] = function(build, name, parameters, result, body)
    if body == nil then
      result, body = nil, result
    end
    body = check.callable(body, "the function's body")
    local definition = { name = name, parameters = parameters, result = result, body = body }
    return values.define(build, tables.merge(definition, flags))
  end
end

-- Statements

function statements.discard(build, ...)
  for _, value in pairs { ... } do
    nodes.check(build, value).is_used = true
  end
end

function statements.print(build, format, ...)
  build:call("print", check.string(format, "the format"), nodes.arguments(build, nil, ...))
end

function statements.assert(build, condition, text)
  text = check.string(text or "the condition", "an assertion's text")
  build:call("assert", nodes.operand(build, condition), text)
end

function statements.launch(build, counts, task, ...)
  counts = nodes.is_list(counts) and counts or { counts }
  local grid = nodes.arguments(build, nil, table.unpack(counts))
  build:call("launch", grid, nodes.use(build, task), nodes.arguments(build, task, ...))
end

for name, call in pairs { sync = "sync", break_ = "break", continue = "continue" } do
  statements[name] = function(build, ...)
    if select("#", ...) > 0 then
      build:misuse("k.%s takes no arguments", name)
    end
    build:call(call)
  end
end

function statements.return_(build, value)
  if nodes.is_list(value) and build.result then
    value = nodes.cast(build.result, value)
  end
  build:call("return", value ~= nil and nodes.use(build, value, "double") or nil)
end

-- Blocks

for _, name in ipairs { "block", "unmasked" } do
  statements[name] = function(build, body)
    build:call(name)
    run_body(build, body)
    build:call("end")
  end
end

--- Takes conditions and bodies in turn, and perhaps a last body for the other lanes.
function statements.if_(build, ...)
  local parts = table.pack(...)
  local branches = math.max(parts.n // 2, 1)
  for i = 1, branches do
    local test = parts[2 * i - 1]
    if type(test) == "function" then
      test = run(build, test)
    end
    build:call("if", nodes.operand(build, test))
    run_body(build, parts[2 * i])
    if 2 * i < parts.n then
      build:call("else")
    end
  end
  if parts.n > 2 * branches then
    run_body(build, parts[parts.n])
  end
  for _ = 1, branches do
    build:call("end")
  end
end

--- Takes lists of constants that end in a body, and perhaps a last body for the other lanes.
function statements.switch(build, selector, ...)
  local cases = table.pack(...)
  build:call("switch", nodes.operand(build, selector))
  for i = 1, cases.n do
    local case = cases[i]
    if nodes.is_list(case) and #case > 1 then
      for label = 1, #case - 1 do
        build:call("case", nodes.operand(build, case[label]))
      end
      run_body(build, case[#case])
    elseif type(case) == "function" and i == cases.n then
      build:call("default")
      run_body(build, case)
    else
      build:misuse("a case is { constant, ..., function }, and the default is a last function")
    end
    build:call("break")
  end
  build:call("end")
end

function statements.while_(build, test, body)
  build:call("while")
  build:call("body", run_test(build, test))
  run_body(build, body)
  build:call("end")
end

function statements.loop(build, body)
  statements.while_(build, function()
    return T.bool(true)
  end, body)
end

function statements.do_while(build, body, test)
  build:call("do")
  run_body(build, body)
  build:call("do_test")
  build:call("end_do", run_test(build, test))
end

--- What `start` returns is given to the other three.
---@param build heddle.Build
---@param start function
---@param test any
---@param step any
---@param body any
local function general_loop(build, start, test, step, body)
  build:call("for")
  local variables = table.pack(run(build, start))
  build:call("while")
  build:call("body", run_test(build, test, table.unpack(variables, 1, variables.n)))
  run_body(build, body, table.unpack(variables, 1, variables.n))
  build:call("step")
  run_body(build, step, table.unpack(variables, 1, variables.n))
  build:call("end")
end

--- That of the sum of the bounds, which the checker works out.
---@param build heddle.Build
---@param bounds any[]
---@return heddle.KernelType
local function counter_type(build, bounds)
  local sum = nodes.operand(build, 0)
  local slot
  for i = 1, 3 do
    local bound =
      nodes.operand(build, bounds[i], nodes.kind_of(bounds[1]) or nodes.kind_of(bounds[2]))
    sum, slot = build:call("binary", sum, "+", bound)
  end
  local kind = build:type_at(slot)
  return T[kind.rate](T[kind.kind] or build:misuse("a loop's bounds must be numbers"))
end

function statements.for_(build, first, limit, step, body)
  if type(first) == "function" then
    return general_loop(build, first, limit, step, body)
  elseif body == nil then
    step, body = 1, step
  elseif step == 0 then
    build:misuse("a loop's step cannot be 0")
  end
  local kind = counter_type(build, { first, limit, step })
  general_loop(build, function()
    return values.var(build, kind, first)
  end, function(counter)
    if type(step) == "number" then
      return step < 0 and counter:gt(limit) or counter:lt(limit)
    elseif (nodes.kind_of(step) or ""):find("^uint") then
      return counter:lt(limit)
    end
    return values.choose(build, step:lt(0), counter:gt(limit), counter:lt(limit))
  end, function(counter)
    counter:set("+=", step)
  end, body)
end

for name, is_tiled in pairs { foreach = false, foreach_tiled = true } do
  statements[name] = function(build, ...)
    local parts, ranges, indices = table.pack(...), {}, {}
    if parts.n < 3 or parts.n % 2 == 0 then
      build:misuse("k.%s takes a start and an end for each dimension, and then a function", name)
    end
    for i = 1, parts.n // 2 do
      ranges[3 * i - 2] = build:new_name("index")
      ranges[3 * i - 1] = nodes.operand(build, parts[2 * i - 1])
      ranges[3 * i] = nodes.operand(build, parts[2 * i])
    end
    build:call("foreach", ranges, is_tiled)
    for i = 1, parts.n // 2 do
      indices[i] = values.name(build, ranges[3 * i - 2])
    end
    run_body(build, parts[parts.n], table.unpack(indices))
    build:call("end")
  end
end

function statements.foreach_active(build, body)
  local name = build:new_name("lane")
  build:call("foreach_active", name)
  run_body(build, body, values.name(build, name))
  build:call("end")
end

function statements.foreach_unique(build, varying, body)
  local name = build:new_name("value")
  build:call("foreach_unique", name, nodes.operand(build, varying))
  run_body(build, body, values.name(build, name))
  build:call("end")
end

return { values = values, statements = statements }
