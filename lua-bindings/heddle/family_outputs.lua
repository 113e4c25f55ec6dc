-- Builds a family of variants ahead of time: one module, with a C function that picks a variant.
local Sharing = require "heddle.sharing"
local Trace = require "heddle.trace"
local Unit = require "heddle.unit"
local check = require "heddle.check"
local map_set = require "heddle.map_set"
local pipelines = require "heddle.pipeline"
local replay = require "heddle.replay"

local family_outputs = {}

---@param request heddle.Request
---@return string
local function name_of(request)
  local path = request.file or request.name
  if request.family_name then
    return request.family_name
  elseif not path or path:find("^<") then
    check.fail("a family needs a name, as its source has none")
  end
  ---@cast path -nil
  local stem = path:match("[^/]*$"):gsub("%.[^.]*$", ""):gsub("[^A-Za-z0-9]", "_")
  return stem:find("^[A-Za-z_]") and stem or "family_" .. stem
end

--- The maps are among the options, so the cache need not ask for their values again.
---@param outer heddle.Request
---@param varied table<string, true>
---@param trace heddle.Trace that of one variant
local function merge_trace(outer, varied, trace)
  local questions = {}
  for _, question in ipairs(trace.questions) do
    if question == "reflect_keys:" then
      outer.trace:add("reflect_keys", "", type(outer.reflect) == "table" and outer.reflect or nil)
    elseif not varied[question:match("^reflect:(.*)")] then
      questions[#questions + 1] = question
    end
  end
  trace.questions = questions
  outer.trace:merge(trace)
end

--- Gives the family its maps and variants.
---@param unit heddle.Unit
---@param kernel heddle.native.Module
---@param family heddle.native.Family
---@return boolean succeeded
local function add_variants(unit, kernel, family)
  local sharing = Sharing.new(unit.request)
  local context, outer, members = unit.context, unit.request, {}
  local set = outer.variants ---@cast set -nil
  for i, row in ipairs(set.rows) do
    local choice = sharing:find(row)
    if not choice then
      local request, clone = sharing:request_for(row), kernel:clone()
      request.trace = outer.trace and Trace.new()
      if not clone then
        return false
      end
      local succeeded, asked, defaults = pipelines.run(unit:with(request), clone)
      if not succeeded then
        sharing:blame(context, row)
        return false
      elseif not sharing:check_keys(context, asked) then
        return false
      elseif outer.trace then
        merge_trace(outer, request.varied, request.trace)
      end
      choice = #family.variants
      table.insert(family.variants, clone)
      sharing:add(row, asked, defaults, choice)
    end
    local values = map_set.filled(row)
    local member = map_set.leaf(members, values)
    if member.row and member.choice ~= choice then
      local message =
        "in C a missing key is 0, so the variants for '%s' and for '%s' cannot be told apart"
      context:report(
        "error",
        message:format(map_set.describe(set, member.row), map_set.describe(set, row))
      )
      return false
    end
    family.choices[i], member.row, member.choice = choice, row, choice
    table.move(values, 1, #row, #family.values + 1, family.values)
  end
  return sharing:check_keys(context)
end

--- A family with no variants yet.
---@param request heddle.Request
---@param suffix string?
---@return heddle.native.Family
local function new_family(request, suffix)
  local keys = request.variants.keys
  return {
    name = name_of(request),
    suffix = suffix,
    keys = keys,
    values = {},
    choices = {},
    variants = {},
  }
end

--- A module with the family's interface and no variants, as a header or a dispatcher needs.
---@param unit heddle.Unit
---@param kernel heddle.native.Module
---@return heddle.native.Module?
function family_outputs.outline(unit, kernel)
  return kernel:family(new_family(unit.request))
end

--- As `Unit:finish`, for a request with `variants`.
---@param unit heddle.Unit
---@param kernel heddle.native.Module
---@param kinds heddle.Output[]
---@param suffix? string of its target, behind a dispatcher
---@return table<heddle.Output, string>?
function family_outputs.finish(unit, kernel, kinds, suffix)
  local context, family = unit.context, new_family(unit.request, suffix)
  local succeeded = kernel:keep_only_exports()
    and (not Unit.needs_passes(kinds) or add_variants(unit, kernel, family))
  local diagnostics = context:diagnostics()
  context:clear_diagnostics()
  replay(context, diagnostics, {})
  local joined = succeeded and kernel:family(family)
  return joined and Unit.emit(joined, kinds) or nil
end

return family_outputs
