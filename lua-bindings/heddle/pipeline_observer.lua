-- Watches the steps of a pipeline: times, dumps, verifies and stops them.
local check = require "heddle.check"

---@alias heddle.StepChoice string|integer "all", a step's number, "name" or "name#2"

---@class heddle.Observation
---@field time? boolean
---@field verify? boolean
---@field dump_after? heddle.StepChoice|heddle.StepChoice[]
---@field diff_after? heddle.StepChoice|heddle.StepChoice[]
---@field stop_after? heddle.StepChoice
---@field bisect? integer
---@field each? fun(step: heddle.StepReport)
---@field write? fun(text: string)

---@class heddle.StepReport
---@field number integer
---@field name string
---@field seconds number
---@field changed boolean

---@class heddle.Observer
---@field options table a checked heddle.Observation
---@field module heddle.native.Module
---@field steps heddle.StepReport[] those that ran
---@field count integer of those that ran or that bisecting left out
---@field counts table<string, integer>
---@field seen table<heddle.StepChoice, true>
---@field is_stopped boolean
local Observer = {}
Observer.__index = Observer

local check_number = check.range(0, math.maxinteger)

---@type heddle.Checker
local function check_choice(value, what)
  check.expect(math.type(value) or type(value) == "string", value, what, "a step's name or number")
  return math.type(value) and check_number(value, what) or value
end

---@type heddle.Checker
local function check_choices(value, what)
  return check.list(check_choice)(type(value) == "table" and value or { value }, what)
end

---@type table<string, heddle.Checker>
Observer.fields = {
  time = check.boolean,
  verify = check.boolean,
  dump_after = check_choices,
  diff_after = function(value, what)
    local choices = check_choices(value, what)
    for _, choice in ipairs(choices) do
      check.expect(choice ~= 0, choice, what, "a step after the input")
    end
    return choices
  end,
  stop_after = check_choice,
  bisect = check_number,
  each = check.callable,
  write = check.callable,
}

---@param format string
---@param ... any
function Observer:print(format, ...)
  if self.options.write then
    self.options.write(format:format(...))
  else
    io.stderr:write(format:format(...))
  end
end

---@param choices heddle.StepChoice[]?
---@param names table<heddle.StepChoice, true>
---@return boolean
local function is_chosen(choices, names)
  for _, choice in ipairs(choices or {}) do
    if names[choice] then
      return true
    end
  end
  return false
end

--- Step 0 stands for the input. Returns nil if that is not valid.
---@param options table
---@param module heddle.native.Module
---@return heddle.Observer?
function Observer.new(options, module)
  local self = setmetatable({
    options = options,
    module = module,
    steps = {},
    count = 0,
    counts = {},
    seen = { [0] = true, all = true },
    is_stopped = options.stop_after == 0,
  }, Observer)
  if is_chosen(options.dump_after, { [0] = true }) then
    local ir = module:emit("ir")
    if not ir then
      return nil
    end
    self:print("; The input\n%s", ir)
  end
  return self
end

--- Counts a step, whether or not it runs. Returns its title, and each way to choose it.
---@param name string
---@return string title
---@return table<heddle.StepChoice, true>
function Observer:meet(name)
  self.counts[name] = (self.counts[name] or 0) + 1
  local numbered = name .. "#" .. self.counts[name]
  self.seen[name], self.seen[numbered] = true, true
  return self.counts[name] > 1 and numbered or name,
    { all = true, [name] = true, [numbered] = true }
end

---@param step heddle.Step
function Observer:pass_over(step)
  local _, names = self:meet(step.name)
  self.is_stopped = self.is_stopped or names[self.options.stop_after] or false
end

--- Shows what a step did. `before` is the IR that it was given, if a diff is wanted.
---@param report heddle.StepReport
---@param is_dumped boolean
---@param before string?
---@return boolean succeeded
function Observer:show(report, is_dumped, before)
  local ir = self.module:emit("ir")
  if ir and is_dumped then
    self:print("; After step %d, %s\n%s", report.number, report.name, ir)
  end
  if ir and before then
    local diff = require("heddle.ir_diff")(before, ir)
    local verdict = diff == "" and "no change" or "changes"
    self:print("; Step %d, %s: %s\n%s", report.number, report.name, verdict, diff)
  end
  return ir ~= nil
end

---@param step heddle.Step
---@param wants_change boolean
---@return boolean succeeded
---@return boolean? changed
function Observer:run(step, wants_change)
  local options, module = self.options, self.module
  local title, names = self:meet(step.name)
  if self.is_stopped then
    return true
  end
  self.count = self.count + 1
  self.seen[self.count], names[self.count] = true, true
  self.is_stopped = names[options.stop_after] or false
  local work = step.work
  if options.bisect and self.count > options.bisect then
    work = step.minimum
  end
  if not work then
    return true
  end

  local is_diffed, is_dumped =
    is_chosen(options.diff_after, names), is_chosen(options.dump_after, names)
  local before = is_diffed and module:emit("ir") or nil
  if is_diffed and not before then
    return false
  end
  local start = os.clock()
  local succeeded, changed = work(wants_change or options.each ~= nil)
  local report =
    { number = self.count, name = title, seconds = os.clock() - start, changed = changed }
  self.steps[#self.steps + 1] = report
  succeeded = succeeded
    and (not options.verify or module:verify(("step %d, '%s',"):format(self.count, title)))
    and (not (is_dumped or is_diffed) or self:show(report, is_dumped, before))
  if succeeded and options.each then
    options.each(report)
  end
  return succeeded, changed
end

function Observer:print_times()
  local total = 0
  for _, step in ipairs(self.steps) do
    total = total + step.seconds
  end
  self:print("step        ms  share  name\n")
  for _, step in ipairs(self.steps) do
    local share = total > 0 and 100 * step.seconds / total or 0
    self:print("%4d %9.3f %5.1f%%  %s\n", step.number, step.seconds * 1e3, share, step.name)
  end
  self:print("%14.3f         in all\n", total * 1e3)
end

function Observer:print_bisection()
  local last = "the input"
  for _, step in ipairs(self.steps) do
    last = step.number <= self.options.bisect and ("'%s'"):format(step.name) or last
  end
  local number = math.min(self.options.bisect, self.count)
  self:print("bisect: ran %d of %d steps, up to %s\n", number, self.count, last)
end

--- Prints the summaries. Raises for a chosen step that a whole run did not have.
---@param succeeded boolean
function Observer:finish(succeeded)
  local options = self.options
  if options.time then
    self:print_times()
  end
  if options.bisect then
    self:print_bisection()
  end
  for _, choices in ipairs {
    options.dump_after or {},
    options.diff_after or {},
    { options.stop_after },
  } do
    for _, choice in ipairs(succeeded and choices or {}) do
      if not self.seen[choice] and math.type(choice) then
        check.fail("the pipeline has no step %d; the last is %d", choice, self.count)
      elseif not self.seen[choice] then
        check.fail_unknown("the pipeline has no step", choice, self.counts)
      end
    end
  end
end

return Observer
