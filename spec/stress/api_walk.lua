-- Calls the Lua API at random: heddle run api_walk.lua FIRST LAST FOLDER. Any call may raise, but
-- the process must live, and after each seed a kernel must still compile and give the right result.
-- Prints the calls that were ever accepted. The methods of IR handles have a walk of their own, in
-- spec/lua_passes, and so have the builder's, in spec/builder.
local heddle = require "heddle"

local FIRST, LAST, FOLDER = tonumber(arg[1]), tonumber(arg[2]), arg[3]
local CALLS_PER_SEED = 400

-- A reference must lead to at least one element, so no buffer that is accepted is too short.
local SOURCES = {
  "export uniform int f(uniform int x) { return x + 1; }",
  [[
    struct Point { float x; int8 tags[3]; float<2> v; };
    export uniform int f(uniform int x) { return x + 1; }
    export uniform Point mirror(uniform Point p) { p.x = -p.x; return p; }
    export void touch(uniform Point &p, uniform float &x) { p.x = x; }
    export void *uniform same(void *uniform p) { return p; }]],
  '#include "a.h"',
  "export void f( {",
}
-- The mock driver runs only kernels that it has a twin of.
local GPU_SOURCE = "export void poke(uniform float &at, uniform float value) { at = value; }"
local IR = [[
  @key = private constant [2 x i8] c"K\00"
  declare i32 @__nvvm_reflect(ptr)
  define i32 @f(i32 %x) {
    %r = add i32 %x, 1
    ret i32 %r
  }
  define i32 @key_of() {
    %k = call i32 @__nvvm_reflect(ptr @key)
    ret i32 %k
  }]]
local TYPES = { "float", "float", "int", "uint8", "bool", "double", "float16", "pointer" }
local OUTPUTS = { "ir", "bitcode", "header", "object", "assembly", "preprocessed" }
local FIELDS = { 1, 1, 2, 3, "x", "tags", "v", "type", "address" }
local JUNK = { 0, -1, 0.5, 0 / 0, 1 << 62, math.mininteger, true, false, "", "x\0y", {}, { {} } }

local random = math.random

local function pick(list)
  return list and list[1] ~= nil and list[random(#list)] or nil
end

local pool, accepted, depth, budget = {}, {}, 0, 0
local step

--- Values push older ones out, for the collector to find.
local function keep(kind, value)
  pool[kind] = pool[kind] or {}
  if value then
    table.insert(pool[kind], 1, value)
    pool[kind][4] = nil
  end
  return value
end

local KINDS = { "program", "export", "module", "family", "live", "buffer", "struct", "type" }
table.move({ "gpu", "device_buffer", "stream", "handle", "diagnostics" }, 1, 5, #KINDS + 1, KINDS)

local function anything()
  return pick(random(2) == 1 and JUNK or pool[pick(KINDS)])
end

--- One time in twelve, anything at all takes the place of a good argument.
local function usually(value)
  if random(12) == 1 then
    return anything()
  end
  return value
end

local function some(kind)
  return usually(pick(pool[kind]))
end

--- What a callback does before its work.
local function mischief()
  local choice = random(24)
  if choice == 1 then
    error(anything())
  elseif choice == 2 then
    coroutine.yield()
  elseif choice == 3 then
    collectgarbage()
  elseif choice < 9 then
    step()
  end
end

local function callback(work)
  return function(...)
    mischief()
    return usually(work(...))
  end
end

--- A table whose fields run code when they are read.
local function haunted(fields)
  return random(8) > 1 and fields
    or setmetatable({}, {
      __index = callback(function(_, key)
        return fields[key]
      end),
      __len = callback(function()
        return #fields
      end),
      __pairs = callback(function()
        return pairs(fields)
      end),
    })
end

local function pipeline()
  local pass = heddle.pass {
    name = "meddle",
    [pick { "rewrite", "run_function", "run" }] = function(run, value)
      keep("handle", pick { run, value })
      mischief()
    end,
  }
  return callback(function(p)
    keep("handle", p)
    p:run("reflect")
    p:run(usually(pass))
    mischief()
  end)
end

local function build(k)
  local int = k.uniform(k.int)
  k.export("built", { { "x", k.reference(int) } }, function(x)
    keep("handle", pick { k, x })
    mischief()
    k.if_(x:gt(usually(1)), function()
      mischief()
      x:set(some("handle"))
    end)
  end)
end

local OPTIONS = {
  { "pipeline", pipeline },
  { "build", build },
  { "cache", FOLDER .. "/cache" },
  { "remarks", true },
  { "debug_info", true },
  { "target", "sse2" },
  { "target", "nvptx" },
  { "defines", { N = 1 } },
  { "specialize", { f = { x = 3 } } },
  { "link", { { ir = "define i32 @other() { ret i32 1 }" } } },
  { "observe", { each = mischief, write = mischief, time = true } },
  { "reflect", callback(rawlen) },
  { "gpu" },
  { "symbols" },
}

local function options(more)
  local chosen = more or {}
  if random(3) == 1 then
    chosen.ir = IR
  else
    chosen.source = pick(SOURCES)
    chosen.read_file = not chosen.watch_milliseconds
        and callback(function()
          return SOURCES[1]
        end)
      or nil
  end
  for _ = 1, random(0, 2) do
    local name, value = table.unpack(pick(OPTIONS))
    if name == "pipeline" then
      value = value()
    elseif not value then
      value = name == "gpu" and some("gpu") or { other = some("export") }
    end
    -- A stray string would name a folder outside ours.
    chosen[name] = name == "cache" and value or usually(value)
  end
  if chosen.gpu or chosen.target == "nvptx" then
    chosen.source, chosen.ir, chosen.build = GPU_SOURCE, nil, nil
  end
  return usually(haunted(chosen))
end

local function values()
  return usually(haunted(pick { { 1, 2, 3 }, { 1 }, { { x = 1 }, {} }, { x = 2, tags = { 1 } } }))
end

local function number()
  return usually(random(3))
end

local function data_type()
  return random(3) == 1 and some("type") or usually(pick(TYPES))
end

local function adopt(program)
  keep("program", program)
  for _, name in ipairs { "f", "mirror", "touch", "same", "poke" } do
    keep("export", program and program.exports[name])
  end
  return program
end

local function count(value)
  return #value
end

local function keep_data(value)
  if type(value) == "userdata" and getmetatable(value) then
    keep(pcall(count, value) and "buffer" or "struct", value)
  end
  return true
end

local function with_diagnostics(result, diagnostics)
  keep("diagnostics", diagnostics)
  return result
end

--- Each has a name, a weight, the kind of value that it acts on, and the act.
local ACTS = {}

local function define(kind, weight, name, act)
  for _ = 1, weight do
    ACTS[#ACTS + 1] = { kind = kind, name = (kind or "heddle") .. "." .. name, act = act }
  end
end

local function make_arguments(makers)
  local arguments = {}
  for i, make in ipairs(makers) do
    arguments[i] = make()
  end
  return table.unpack(arguments, 1, #makers)
end

--- A method, with what makes its arguments and what takes its result. The receiver may be wrong.
local function method(kind, weight, name, makers, take)
  define(kind, weight, name, function(self)
    local result
    if kind then
      result = with_diagnostics(self[name](usually(self), make_arguments(makers)))
    else
      result = with_diagnostics(heddle[name](make_arguments(makers)))
    end
    if type(take) == "string" then
      return keep(take, result)
    end
    return not take or result and take(result)
  end)
end

local function given(make, ...)
  local arguments = { ... }
  return function()
    return make(table.unpack(arguments))
  end
end

local function one_of(list)
  return function()
    return usually(pick(list))
  end
end

local function options_with(name, choices)
  return function()
    return options { [name] = pick(choices) }
  end
end

local map = one_of { { K = 1 }, { K = 2 }, { K = 3 }, {} }
local a_buffer, an_export = given(some, "buffer"), given(some, "export")

method(nil, 2, "compile", { options }, adopt)
method(nil, 1, "translate", { options_with("emit", OUTPUTS) }, rawlen)
method(nil, 2, "module", { options }, "module")
method(nil, 1, "family", { options_with("variants", { { K = { 1, 2 } } }) }, "family")
method(nil, 1, "live", { options_with("watch_milliseconds", { 0, 1 }) }, "live")
method(nil, 4, "buffer", { data_type, values }, "buffer")
method(nil, 4, "buffer", { data_type, number }, "buffer")
method(nil, 2, "frombytes", { data_type, one_of { ("\1"):rep(48), "abc" } }, "buffer")
method(nil, 2, "totable", { anything })
method(nil, 1, "supports", { one_of { "avx2", "nvptx" } })
method(nil, 1, "gpus", {})
method(nil, 1, "gpu", { one_of { 0 } }, "gpu")
method("module", 1, "link", { one_of { { ir = "@g = global i32 0" }, { source = SOURCES[4] } } })
method("module", 2, "run", { pipeline })
method("module", 1, "run", { one_of { "reflect,dce", "nonsense" }, one_of { { reflect = {} } } })
method("module", 1, "emit", { one_of(OUTPUTS) }, rawlen)
method("module", 1, "load", {}, adopt)
method("module", 2, "clone", {}, "module")
method("module", 1, "reflect_keys", {})
method("module", 1, "remarks", {})
method("program", 1, "specialize", { one_of { { f = { x = 1 } }, { f = { y = 1 } } } }, adopt)
method("program", 3, "reflection", {}, function(reflection)
  local type = keep("type", reflection.structs.Point)
  if type and random(4) == 1 then
    pick { type, pick(type.members) }[pick { "size", "offset", "type", "members", "alignment" }] =
      pick { type, anything() }
  end
  return true
end)
method("family", 1, "pick", { map }, adopt)
method("family", 1, "compile_all", {})
method("family", 1, "maps", {})
method("live", 1, "reload", { one_of { { source = SOURCES[1] }, { source = SOURCES[4] } } })
method("live", 1, "poll", {})
method("live", 2, "acquire", {}, adopt)
define("live", 2, "wait", function(live)
  live:wait()
  return keep("export", live.exports.f)
end)
method("buffer", 4, "slice", { number, number }, "buffer")
method("buffer", 2, "totable", { number })
method("buffer", 2, "tobytes", { number, number })
method("buffer", 3, "write", { a_buffer, number })
method("buffer", 3, "write", { values })
method("gpu", 2, "buffer", { data_type, values }, "device_buffer")
method("gpu", 2, "buffer", { a_buffer }, "device_buffer")
method("gpu", 2, "stream", {}, "stream")
method("device_buffer", 2, "read", {}, "buffer")
method("device_buffer", 1, "read", { a_buffer })
method("device_buffer", 2, "write", { a_buffer })
method("stream", 2, "launch", { an_export, given(some, "device_buffer"), number })
method("stream", 1, "wait", {})
for _, kind in ipairs { "program", "module", "family", "live", "gpu", "device_buffer", "stream" } do
  method(kind, 1, "close", {})
end

define("buffer", 1, "view", function(buffer)
  return keep("buffer", heddle.view("uint8", buffer.address, #buffer:tobytes(), buffer))
end)
for _, kind in ipairs { "buffer", "struct" } do
  define(kind, 6, "get", function(data)
    return keep_data(data[usually(pick(FIELDS))])
  end)
  define(kind, 4, "set", function(data)
    data[usually(pick(FIELDS))] = pick { number, values, anything }()
    return true
  end)
  define(kind, 1, "pairs", function(data)
    for _, value in pairs(data) do
      mischief()
      keep_data(value)
    end
    return true
  end)
end
define("export", 12, "call", function(export)
  local makers = pick {
    { number },
    { values },
    { a_buffer },
    { given(some, "struct"), a_buffer },
    { given(some, pick { "buffer", "device_buffer" }), number },
  }
  export(make_arguments(makers))
  return true
end)
define("handle", 3, "use", function(handle)
  return handle[pick { "run", "functions", "kind", "erase", "var", "gt", "set" }](handle, number())
end)
define(nil, 3, "tostring", function()
  return tostring(anything())
end)

-- A finalizer acts at whichever allocation the collector chooses, and may bring back a value whose
-- own finalizer has run.
define(nil, 6, "finalizer", function()
  local kind = pick(KINDS)
  local held = table.remove(pool[kind] or {}, 1)
  return setmetatable({}, {
    __gc = function()
      keep(kind, held)
      step()
    end,
  })
end)
define(nil, 1, "collect", function()
  return collectgarbage()
end)

function step()
  local chosen = pick(ACTS)
  local self = pick(pool[chosen.kind])
  if depth == 3 or budget <= 0 or chosen.kind and not self then
    return
  end
  local outer = depth
  depth, budget = depth + 1, budget - 1
  local succeeded, result
  if random(3) == 1 then
    -- One that has yielded is dropped, closed or resumed after other calls.
    local thread = coroutine.create(chosen.act)
    succeeded, result = coroutine.resume(thread, self)
    if coroutine.status(thread) == "suspended" then
      step()
      pick { coroutine.resume, coroutine.close, type }(thread)
    end
  else
    succeeded, result = pcall(chosen.act, self)
  end
  depth = outer
  accepted[chosen.name] = accepted[chosen.name] or succeeded and result and true
end

for seed = FIRST, LAST do
  print("seed " .. seed)
  io.flush()
  math.randomseed(seed)
  collectgarbage(table.unpack(pick { { "generational" }, { "incremental", 110, 400, 8 } }))
  budget = CALLS_PER_SEED
  while budget > 0 do
    step()
  end
  pool = {}
  collectgarbage()
  local program <close> = assert(heddle.compile { source = SOURCES[1] })
  assert(program.exports.f(41) == 42)
end

local names = {}
for name, was_accepted in pairs(accepted) do
  names[#names + 1] = was_accepted and name or nil
end
table.sort(names)
print(table.concat(names, " "))
