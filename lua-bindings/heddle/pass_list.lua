-- Turns a list of passes, such as "reflect,lower-packed<width=4>,instcombine", into a pipeline.
-- The names that are not Heddle's go to LLVM.
local check = require "heddle.check"
local policies = require "heddle.policy"

--- Splits at the commas that are outside brackets.
---@param list string
---@return string[]
local function split(list)
  local entries, depth, start = {}, 0, 1
  for position, mark in (list .. ","):gmatch("()([,()<>])") do
    if mark ~= "," then
      depth = depth + ((mark == "(" or mark == "<") and 1 or -1)
    elseif depth == 0 then
      entries[#entries + 1], start =
        list:sub(start, position - 1):match("^%s*(.-)%s*$"), position + 1
    end
  end
  if depth ~= 0 then
    check.fail("the brackets do not match in the passes '%s'", list)
  end
  return entries
end

--- Reads "<width=4;split;no-merge>".
---@param name string
---@param text string
---@return table<string, integer>
local function parse_settings(name, text)
  local settings = {}
  for entry in text:gmatch("[^<>;,%s]+") do
    local key, value = entry:match("^(.-)=(.*)$")
    if key then
      settings[key] = tonumber(value) or ({ ["true"] = 1, ["false"] = 0 })[value] or value
    else
      settings[entry:match("^no%-(.*)$") or entry] = entry:find("^no%-") and 0 or 1
    end
  end
  return policies.pass_settings[name](settings, name)
end

--- Raises on a fault in the list, but for those that only LLVM can see.
---@param list string
---@return heddle.Pipeline
return function(list)
  local steps = {}
  for _, entry in ipairs(list:find("%S") and split(list) or {}) do
    local name, rest = entry:match("^([^<(]*)(.*)$")
    local last = steps[#steps]
    if name == "" then
      check.fail("a name is missing in the passes '%s'", list)
    elseif policies.pass_settings[name] and (rest == "" or rest:find("^%b<>$")) then
      steps[#steps + 1] = { name = name, settings = parse_settings(name, rest) }
    else
      entry = name:find("^ln?icm$") and ("loop-mssa(%s)"):format(entry) or entry
      -- Neighbours go to LLVM together, so that they share their analyses.
      if last and not last.name then
        last[#last + 1] = entry
      else
        steps[#steps + 1] = { entry }
      end
    end
  end
  return function(p)
    for _, step in ipairs(steps) do
      if step.name then
        p:run(step.name, step.settings)
      else
        -- Inside module(...), passes of every level may be mixed.
        p:llvm(#step == 1 and step[1] or ("module(%s)"):format(table.concat(step, ",")))
      end
    end
  end
end
