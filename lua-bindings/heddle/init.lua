-- What `require "heddle"` returns. Bad source gives nil and diagnostics; misuse raises.
local Trace = require "heddle.trace"
local Unit = require "heddle.unit"
local check = require "heddle.check"
local diagnostics_of = require "heddle.diagnostics"
local intercept = require "heddle.intercept"
local native = require "heddle.native"
local new_module = require "heddle.module"
local new_program = require "heddle.program"
local pipelines = require "heddle.pipeline"
local policies = require "heddle.policy"
local requests = require "heddle.request"
local tables = require "heddle.tables"

local heddle = {
  version = native.version,
  buffer = native.buffer,
  frombytes = native.frombytes,
  view = native.view,
  totable = native.totable,
  null = native.null,
  gpus = native.gpus,
  gpu = native.gpu,
  adopt_gpu = native.adopt_gpu,
  edit = pipelines.edit,
  types = require("heddle.builder.types").public,
}

--- Makes a pass of a Lua function.
---@param definition heddle.PassDefinition
---@return heddle.Pass
function heddle.pass(definition)
  return require("heddle.pass").new(definition)
end

Trace.stand_ins[heddle.pass], Trace.stand_ins[heddle.edit] = "heddle.pass", "heddle.edit"

local check_output = check.one_of("object", "assembly", "ir", "bitcode", "header", "preprocessed")

---@param request heddle.Request
---@return heddle.Program?
---@return heddle.Diagnostic[]
local function compile(request)
  local context <close> = native.context(request)
  local program = new_program(Unit.load(context, request))
  if program then
    program.compile_specialized = function(values)
      return intercept.compile(tables.merge(request, { specialize = values }), compile)
    end
  end
  return program, diagnostics_of(context)
end

--- Compiles a source and loads it into this process.
---@param options heddle.Request
---@return heddle.Program?
---@return heddle.Diagnostic[]
function heddle.compile(options)
  return intercept.compile(Unit.check_whole(requests.check(options)), compile)
end

---@type heddle.Checker
local function check_variants(value, what)
  return require("heddle.map_set").check(value, what)
end

--- The programs that a kernel gives under each reflect map of `options.variants`.
---@param options heddle.Request
---@return heddle.VariantFamily
function heddle.family(options)
  local request = Unit.check_whole(requests.check(options, { variants = check_variants }))
  return require("heddle.family")(request)
end

--- Starts to compile on a worker thread, which can later replace the code.
---@param options heddle.LiveOptions
---@return heddle.Live
function heddle.live(options)
  return require("heddle.live")(options)
end

--- Runs a script, and searches for the policy that makes its calls fastest.
---@param options heddle.TuneOptions
---@return heddle.TuningResult
function heddle.tune(options)
  return require("heddle.tune").run(options)
end

---@class heddle.Translation: heddle.Request
---@field emit heddle.Output

--- Compiles a source to the output that `options.emit` names.
---@param options heddle.Translation
---@return string?
---@return heddle.Diagnostic[]
function heddle.translate(options)
  local request = Unit.check_whole(requests.check(options, {
    emit = check_output,
    variants = check_variants,
    family_name = check.identifier,
  }))
  if request.family_name and not request.variants then
    check.fail("options.family_name needs options.variants")
  end
  local kind = check_output(request.emit, "options.emit")
  local context <close> = native.context(request)
  local outputs = Unit.translate(context, request, { kind })
  return outputs and outputs[kind], diagnostics_of(context)
end

--- Reads IR or a kernel, and leaves the steps after that to the caller.
---@param options heddle.Request
---@return heddle.Module?
---@return heddle.Diagnostic[]
function heddle.module(options)
  local request = requests.check(options)
  if request.cache or request.cache_size or request.cache_version then
    check.fail("a module cannot be cached; heddle.compile and heddle.translate can")
  end
  local context = native.context(request)
  local unit, handle
  Unit.contain(context, request, function()
    unit, handle = Unit.open(context, request)
    return handle
  end, function(opened)
    return opened
  end)
  local diagnostics = diagnostics_of(context)
  if unit and handle then
    return new_module(context, unit, handle), diagnostics
  end
  context:close()
  return nil, diagnostics
end

--- Says what became of each line of a kernel. Given a function, it calls it with the other
--- arguments, and returns a list: an explanation, with measured lanes, of each kernel it compiled.
---@param options heddle.Request|function
---@param ... any
---@return heddle.Explanation|heddle.Explanation[]|nil
---@return heddle.Diagnostic[]?
function heddle.explain(options, ...)
  local explain = require "heddle.explain"
  if type(options) == "function" then
    return explain.call(options, ...)
  end
  return explain.request(requests.check(options))
end

--- Whether this machine can run code for a target.
---@param target string|heddle.Policy
---@return boolean
function heddle.supports(target)
  local policy = policies.resolve { target = requests.fields.target(target, "the target") }
  local context <close> = native.context {}
  local machine = policies.create_target(context, policy)
  if policy.simulation then
    return machine:has("nvptx")
  end
  return machine:runs_here()
end

return heddle
