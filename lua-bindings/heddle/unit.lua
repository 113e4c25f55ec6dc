-- One source on its way through the compiler, for the Lua API and the command alike. A step that
-- fails returns nil, and leaves the reason in the context's diagnostics.
local pipelines = require "heddle.pipeline"
local policies = require "heddle.policy"

---@alias heddle.Output "object"|"assembly"|"ir"|"bitcode"|"header"|"preprocessed"

--- What to compile and how. A unit's has been checked, and its `defines` are a list.
---@class heddle.Request
---@field source? string
---@field file? string
---@field name? string
---@field defines? table
---@field include_paths? string[]
---@field target? string|heddle.Policy
---@field policy? string|heddle.Policy
---@field cpu? string
---@field width? integer
---@field codegen_level? integer
---@field pipeline? string|heddle.Pipeline
---@field reflect? table<string, integer|boolean>
---@field hide_warnings? boolean
---@field hide_performance_warnings? boolean
---@field warnings_are_errors? boolean

---@class heddle.Unit
---@field request heddle.Request
---@field policy heddle.Policy
---@field pipeline heddle.Pipeline
---@field target heddle.native.Target
local Unit = {}
Unit.__index = Unit

--- Raises if the request's policy or pipeline is at fault.
---@param context heddle.native.Context
---@param request heddle.Request
---@return heddle.Unit
function Unit.new(context, request)
  local policy = policies.resolve(request)
  return setmetatable({
    request = request,
    policy = policy,
    pipeline = pipelines.load(policy.pipeline),
    target = policies.create_target(context, policy),
  }, Unit)
end

---@param request heddle.Request
---@param is_whole_program boolean
---@return heddle.native.Source
local function source_of(request, is_whole_program)
  return {
    name = request.file or request.name or "<source>",
    text = request.source,
    defines = request.defines or {},
    include_paths = request.include_paths or {},
    is_whole_program = is_whole_program,
  }
end

--- Returns the bytes of each kind of output, or none of them. "preprocessed" must stand alone.
---@param kinds heddle.Output[]
---@return table<heddle.Output, string>?
function Unit:translate(kinds)
  if kinds[1] == "preprocessed" then
    local text = self.target:preprocess(source_of(self.request, false))
    return text and { preprocessed = text }
  end
  local module = self.target:module(source_of(self.request, false))
  local needs_passes = not (#kinds == 1 and kinds[1] == "header")
  if not module or (needs_passes and not pipelines.run(self, module)) then
    return nil
  end
  local outputs = {}
  for _, kind in ipairs(kinds) do
    outputs[kind] = module:emit(kind)
    if not outputs[kind] then
      return nil
    end
  end
  return outputs
end

---@return heddle.native.Program?
---@return table<string, function>? exports
function Unit:load()
  local module = self.target:module(source_of(self.request, true))
  if module and pipelines.run(self, module) then
    return module:load()
  end
end

return Unit
