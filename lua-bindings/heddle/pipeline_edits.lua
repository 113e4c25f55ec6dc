-- Edits of a pipeline. A pipeline is code, so they are matched against its steps as it runs.
local check = require "heddle.check"
local tables = require "heddle.tables"

--- Gives one of the first four fields: "name" for each step of that name, or "name#2" for one.
---@class heddle.Edit
---@field before? string
---@field after? string
---@field replace? string
---@field remove? string
---@field run? heddle.Steps what is inserted, or takes the step's place

--- The edits in force while one pipeline runs.
---@class heddle.Editor
---@field edits heddle.Edit[]
---@field outer heddle.Editor? those of the pipeline that runs this one
---@field counts table<string, integer>
---@field seen table<string, true> every way to name a step that has come by
local Editor = {}
Editor.__index = Editor

---@param edit heddle.Edit
---@return string
local function step_of(edit)
  return edit.before or edit.after or edit.replace or edit.remove --[[@as string]]
end

---@param check_steps heddle.Checker
---@return heddle.Checker
function Editor.checker(check_steps)
  local check_fields = check.fields {
    before = check.string,
    after = check.string,
    replace = check.string,
    remove = check.string,
    run = check_steps,
  }
  return check.list(function(value, what)
    local edit = check_fields(value, what)
    if #tables.sorted_keys(edit) - (edit.run and 1 or 0) ~= 1 then
      check.fail("%s must give one of before, after, replace and remove", what)
    elseif (edit.remove == nil) == (edit.run == nil) then
      check.fail(edit.run and "%s removes a step, so it takes no run" or "%s must give run", what)
    end
    return edit
  end)
end

---@param edits heddle.Edit[]
---@param outer heddle.Editor?
---@return heddle.Editor
function Editor.new(edits, outer)
  return setmetatable({ edits = edits, outer = outer, counts = {}, seen = {} }, Editor)
end

--- Counts a step, and returns what goes before it, in its place and after it.
---@param name string
---@return heddle.Steps[] before
---@return heddle.Steps? replacement
---@return heddle.Steps[] after
function Editor:match(name)
  self.counts[name] = (self.counts[name] or 0) + 1
  local numbered = name .. "#" .. self.counts[name]
  self.seen[name], self.seen[numbered] = true, true
  local before, replacement, after = {}, nil, {}
  for _, edit in ipairs(self.edits) do
    if step_of(edit) == name or step_of(edit) == numbered then
      if edit.before or edit.after then
        table.insert(edit.before and before or after, edit.run)
      else
        replacement = edit.run or {}
      end
    end
  end
  return before, replacement, after
end

--- Raises for an edit that matched nothing.
function Editor:finish()
  for _, edit in ipairs(self.edits) do
    if not self.seen[step_of(edit)] then
      check.fail_unknown("the edited pipeline has no step", step_of(edit), self.counts)
    end
  end
end

return Editor
