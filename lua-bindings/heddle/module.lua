-- A module that a script takes through the steps itself. Each step returns its result and the
-- diagnostics of that step alone, or nil and those.
local ReflectMap = require "heddle.reflect_map"
local Unit = require "heddle.unit"
local bounds = require "heddle.bounds"
local check = require "heddle.check"
local diagnostics_of = require "heddle.diagnostics"
local new_program = require "heddle.program"
local pipelines = require "heddle.pipeline"
local requests = require "heddle.request"
local script_files = require "heddle.script_files"
local tables = require "heddle.tables"

--- A module and its clones, which share a context.
---@class heddle.Family
---@field context heddle.native.Context
---@field open integer how many have not been closed
---@field is_busy boolean
---@field history heddle.History

---@class heddle.Module
---@field package family heddle.Family
---@field package unit heddle.Unit
---@field package handle heddle.native.Module? nil once closed
local Module = { __name = "heddle.module" }
Module.__index = Module

---@param family heddle.Family
---@param unit heddle.Unit
---@param handle heddle.native.Module
---@return heddle.Module
local function join(family, unit, handle)
  family.open = family.open + 1
  return setmetatable({ family = family, unit = unit, handle = handle }, Module)
end

---@param self any
---@param method string
local function check_idle(self, method)
  if getmetatable(self) ~= Module then
    check.fail("call it as module:%s(...), with a colon", method)
  elseif self.family.is_busy then
    check.fail("module:%s cannot be called while a step runs on the module or a clone", method)
  end
end

local Step = {}

function Step:__close()
  self.family.is_busy = false
end

--- Makes a method of a function that returns one result.
---@param method string
---@param work fun(self: heddle.Module, handle: heddle.native.Module, ...): any
---@return function
local function step(method, work)
  return function(self, ...)
    check_idle(self, method)
    local family, handle = self.family, self.handle
    if not handle then
      check.fail("the module is closed")
    end
    ---@cast handle -nil
    local _ <close> = setmetatable({ family = family }, Step)
    family.is_busy = true
    family.context:clear_diagnostics()
    family.context:set_limits(self.unit.request)
    return work(self, handle, ...) or nil, diagnostics_of(family.context)
  end
end

--- The module lives in this process, so a step that changes it is tried in a child, and then taken.
---@param self heddle.Module
---@param work fun(): any
---@param is_repeated? fun(result: any): any
---@return any
local function contain(self, work, is_repeated)
  return Unit.contain(self.unit.context, self.unit.request, work, is_repeated)
end

--- Adds IR or a kernel, given as in `options.link`.
---@type fun(self: heddle.Module, input: string|heddle.Input): true?, heddle.Diagnostic[]
Module.link = step("link", function(self, handle, input)
  input = requests.check_input(input, "the input")
  if Unit.is_ir(input) and self.unit.request.isolate == nil then
    self.unit = self.unit:with(tables.merge(self.unit.request, { isolate = true }))
  end
  local succeeded = contain(self, function()
    return self.unit:link(handle, input)
  end, function(has_linked)
    return has_linked
  end)
  self.unit = succeeded and self.unit:follow(handle) or self.unit
  return succeeded
end)

--- Runs a pipeline or a list of passes; with neither, the policy's pipeline.
---@type fun(self: heddle.Module, pipeline: any, options: table?): true?, heddle.Diagnostic[]
Module.run = step("run", function(self, handle, pipeline, options)
  options = check.fields(requests.run_fields)(options or {}, "options")
  local unit = self.unit
  local _ <close> = script_files.through(unit.context)
  options.reflect = options.reflect and ReflectMap.overlay(unit.request.reflect, options.reflect)
  local loaded = pipeline ~= nil
    and bounds.call(unit.context, unit.request, pipelines.load, pipeline)
  unit = tables.merge(unit, {
    request = tables.merge(unit.request, options),
    pipeline = loaded or nil,
  })
  return contain(self, function()
    return (pipelines.run(unit, handle, self.family.history))
  end, function()
    return true
  end)
end)

--- The keys that the module asks for, sorted.
---@type fun(self: heddle.Module): string[]?, heddle.Diagnostic[]
Module.reflect_keys = step("reflect_keys", function(_, handle)
  local keys = handle:reflect_keys()
  table.sort(keys or {})
  return keys
end)

---@class heddle.Remark
---@field file string
---@field line integer
---@field column integer
---@field kind "load"|"store"|"branch"|"loop"|"call"|"other"
---@field outcome string
---@field reason string
---@field pass string
---@field cost "good"|"fair"|"poor"
---@field path "main"|"tail"|"fallback"

--- What became of each access, branch and loop, sorted by place. It needs `options.remarks`.
---@type fun(self: heddle.Module): heddle.Remark[]?, heddle.Diagnostic[]
Module.remarks = step("remarks", function(_, handle)
  return handle:remarks()
end)

local check_output = check.one_of("object", "assembly", "ir", "bitcode", "header")

---@type fun(self: heddle.Module, kind: heddle.Output): string?, heddle.Diagnostic[]
Module.emit = step("emit", function(self, handle, kind)
  check_output(kind, "the kind of output")
  return contain(self, function()
    return handle:emit(kind)
  end)
end)

---@type fun(self: heddle.Module): heddle.Program?, heddle.Diagnostic[]
Module.load = step("load", function(self, handle)
  local unit = self.unit
  local loadable = contain(self, function()
    return unit:prepare(handle)
  end, function(prepared)
    return prepared and prepared.simulated
  end)
  return new_program(Unit.load_prepared(unit.context, loadable, unit.request.gpu))
end)

---@type fun(self: heddle.Module): heddle.Module?, heddle.Diagnostic[]
Module.clone = step("clone", function(self, handle)
  local copy = handle:clone()
  return copy and join(self.family, self.unit, copy)
end)

--- Frees the module; its clones and programs live on. Closing twice does no harm.
function Module:close()
  check_idle(self, "close")
  local family, handle = self.family, self.handle
  if handle then
    handle:close()
    self.handle, family.open = nil, family.open - 1
    if family.open == 0 then
      family.context:close()
    end
  end
end
Module.__close = Module.close

--- The module takes over the context.
---@param context heddle.native.Context
---@param unit heddle.Unit
---@param handle heddle.native.Module
---@return heddle.Module
return function(context, unit, handle)
  local history = { asked = {}, matched = {} }
  return join({ context = context, open = 0, is_busy = false, history = history }, unit, handle)
end
