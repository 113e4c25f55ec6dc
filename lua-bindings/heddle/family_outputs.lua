-- Builds a family of variants ahead of time: one module, with a C function that picks a variant.
local Sharing = require "heddle.sharing"
local Trace = require "heddle.trace"
local Unit = require "heddle.unit"
local check = require "heddle.check"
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
---@param sharing heddle.Sharing
---@param family heddle.native.Family
---@return boolean succeeded
local function add_variants(unit, kernel, sharing, family)
  local context, outer = unit.context, unit.request
  for i, row in ipairs(outer.variants.rows) do
    local choice = sharing:find(row)
    if not choice then
      local request, clone = sharing:request_for(row), kernel:clone()
      request.trace = outer.trace and Trace.new()
      if not clone then
        return false
      end
      local succeeded, asked = pipelines.run(unit:with(request), clone)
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
      sharing:add(row, asked, choice)
    end
    family.choices[i] = choice
    table.move(row, 1, #row, #family.values + 1, family.values)
  end
  return sharing:check_keys(context)
end

--- As `Unit.translate`, for a request with `variants`.
---@param context heddle.native.Context
---@param request heddle.Request
---@param kinds heddle.Output[]
---@return table<heddle.Output, string>?
function family_outputs.translate(context, request, kinds)
  local sharing = Sharing.new(request)
  local keys = request.variants.keys
  local family = { name = name_of(request), keys = keys, values = {}, choices = {}, variants = {} }
  local unit, kernel = Unit.open(context, request)
  if not (unit and kernel and kernel:keep_only_exports()) then
    return nil
  end
  local succeeded = not Unit.needs_passes(kinds) or add_variants(unit, kernel, sharing, family)
  local diagnostics = context:diagnostics()
  context:clear_diagnostics()
  replay(context, diagnostics, {})
  local joined = succeeded and kernel:family(family)
  return joined and Unit.emit(joined, kinds) or nil
end

return family_outputs
