-- heddle.tune: records a script's calls, and searches for the policy that makes them fastest.
local Lab = require "heddle.tune.lab"
local Unit = require "heddle.unit"
local check = require "heddle.check"
local intercept = require "heddle.intercept"
local native = require "heddle.native"
local processes = require "heddle.processes"
local record = require "heddle.tune.record"
local report = require "heddle.tune.report"
local search = require "heddle.tune.search"
local spaces = require "heddle.tune.space"
local tables = require "heddle.tables"

local tune = {}

---@class heddle.TuneOptions
---@field script? string
---@field arguments? string[]
---@field run? function in place of a script
---@field budget? number seconds
---@field tolerance? number
---@field min_gain? number
---@field space? string|heddle.Choice[]|fun(stock: heddle.Choice[]): heddle.Choice[]?
---@field vary? string[]
---@field export? string
---@field output? string
---@field progress? fun(state: heddle.TuneProgress)

---@class heddle.TuneProgress
---@field seconds number
---@field budget number
---@field tried integer
---@field gain number
---@field news? string describes a new best

---@class heddle.TuningResult: heddle.Tuning
---@field policy heddle.Policy the choices over the script's own
---@field text string the policy file
---@field summary string
---@field machine string
---@field calls integer
---@field replayed integer
---@field seconds number
---@field tolerance number
---@field min_gain number
---@field notes string[]

tune.DEFAULTS = { budget = 30, tolerance = 0, min_gain = 0.02 }

---@type heddle.Checker
function tune.check_amount(value, what)
  local is_amount = type(value) == "number" and value >= 0 and value < math.huge
  check.expect(is_amount, value, what, "a number that is not negative")
  return value
end

local check_options = check.fields {
  script = check.string,
  arguments = check.strings,
  run = check.callable,
  budget = tune.check_amount,
  tolerance = tune.check_amount,
  min_gain = tune.check_amount,
  space = function(value)
    return value -- It is checked once it is loaded.
  end,
  vary = check.strings,
  export = check.string,
  output = check.string,
  progress = check.callable,
}

---@param request heddle.Request
---@return "cpu"|"gpu"|"simulation"
local function kind_of(request)
  local context <close> = native.context(request)
  if Unit.is_all_ir(request) and not (request.target or request.policy or request.gpu) then
    return "cpu"
  end
  local unit = Unit.new(context, request)
  return unit.policy.simulation and "simulation" or unit.target:has("nvptx") and "gpu" or "cpu"
end

--- One policy serves one kind of machine: a GPU, if the script uses one.
---@param calls heddle.RecordedCall[]
---@param export? string
---@param notes string[]
---@return heddle.RecordedCall[]
---@return "cpu"|"gpu"
local function choose_calls(calls, export, notes)
  local kinds, has, called = {}, {}, {}
  for _, call in ipairs(calls) do
    called[call.export] = true
    if call.export == (export or call.export) and not kinds[call.request] then
      kinds[call.request] = kind_of(call.request)
      has[kinds[call.request]] = true
    end
  end
  if #calls == 0 then
    check.fail("the script called no export of a program from heddle.compile")
  elseif export and not called[export] then
    check.fail_unknown("the script did not call", export, called)
  elseif not (has.cpu or has.gpu) then
    check.fail("a simulated GPU cannot be tuned, as its times say nothing of a real one")
  end
  local kind, chosen = has.gpu and "gpu" or "cpu", {}
  for _, call in ipairs(calls) do
    chosen[#chosen + 1] = kinds[call.request] == kind and call or nil
  end
  if #tables.sorted_keys(has) > 1 then
    notes[#notes + 1] = ("Only the programs on the %s were tuned."):format(kind:upper())
  end
  return chosen, kind
end

---@param request heddle.Request
---@param kind "cpu"|"gpu"
---@return string
local function name_machine(request, kind)
  if kind == "gpu" then
    return (request.gpu or native.gpus()[1]).name
  end
  local file <close> = assert(io.open("/proc/cpuinfo"))
  return file:read("a"):match("model name%s*: ([^\n]*)") or "this CPU"
end

---@param path string
---@param text string
local function write_file(path, text)
  local context <close> = native.context {}
  if not context:write_files { path, text } then
    check.fail("%s", context:diagnostics()[1].message)
  end
end

---@param options heddle.TuneOptions
local function check_output(options)
  local output = options.output
  local replaced = output and processes.real_path(output)
  if output and not processes.real_path(output:match("^.*/") or ".") then
    check.fail("cannot write '%s': its folder does not exist", output)
  elseif output and processes.real_path(output .. "/") then
    check.fail("cannot write '%s': it is a folder", output)
  elseif replaced and options.script and replaced == processes.real_path(options.script) then
    check.fail("the output '%s' would replace the script", output)
  elseif replaced and not report.may_replace(replaced) then
    check.fail("'%s' was not written by heddle tune; remove it, or choose another output", output)
  end
end

---@param lab heddle.Lab
---@param space heddle.Choice[]
---@param options heddle.TuneOptions
---@return heddle.Tuning
local function search_in_time(lab, space, options)
  local start, is_interrupted = processes.now(), false
  local deadline = start + options.budget
  processes.catch_interrupt(true)
  local _ <close> = setmetatable({}, {
    __close = function()
      processes.catch_interrupt(false)
    end,
  })
  local tuning = search {
    lab = lab,
    space = space,
    now = processes.now,
    deadline = lab:calibrate(deadline) and deadline or start,
    min_gain = options.min_gain,
    is_interrupted = function()
      is_interrupted = processes.take_interrupt() or is_interrupted
      return is_interrupted
    end,
    report = function(tried, gain, news)
      local state = { budget = options.budget, tried = tried, gain = gain, news = news }
      if options.progress then
        options.progress(tables.merge(state, { seconds = processes.now() - start }))
      end
    end,
  }
  return tables.merge(tuning, { seconds = processes.now() - start })
end

---@param given heddle.TuneOptions
---@return heddle.TuningResult
function tune.run(given)
  local options = tables.merge(tune.DEFAULTS, check_options(given, "options"))
  if (options.script == nil) == (options.run == nil) then
    check.fail("options must give either script or run")
  end
  check_output(options)
  local whole_space, notes = spaces.load(options.space, options.vary), {}
  local arguments, outer_arguments = options.arguments or {}, _G.arg
  local recorded, count = record(function(hook)
    if options.run then
      return intercept.call(hook, options.run, table.unpack(arguments))
    end
    intercept.run(tables.merge(arguments, { [0] = options.script }), hook)
    _G.arg = outer_arguments
  end)
  local calls, kind = choose_calls(recorded, options.export, notes)
  local space = {}
  for _, choice in ipairs(whole_space) do
    space[#space + 1] = (choice.on or kind) == kind and choice or nil
  end
  if #space == 0 then
    check.fail("none of the choices is for a %s", kind:upper())
  end
  local lab = Lab.new(calls, tables.merge(options, { is_on_gpu = kind == "gpu" }))
  local base = report.base(lab.requests, options.output)
  if not base then
    notes[#notes + 1] = "The file cannot hold the script's own policy: set `extends` to that."
  end

  local tuning = tables.merge(search_in_time(lab, space, options), {
    machine = name_machine(lab.requests[1], kind),
    calls = count,
    replayed = #calls,
    tolerance = options.tolerance,
    min_gain = options.min_gain,
    notes = notes,
  })
  local own = lab.requests[1].policy
  local is_shared = base or #lab.requests == 1
  tuning.policy = tables.merge(tuning.changes, { extends = is_shared and own or nil })
  tuning.summary = table.concat(report.summary(tuning), "\n")
  tuning.text = report.policy_file(tuning, options.script or "a function", base)
  if options.output then
    write_file(options.output, tuning.text)
  end
  return tuning
end

return tune
