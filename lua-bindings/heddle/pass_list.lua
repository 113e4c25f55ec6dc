-- Reads lists of passes as `--passes=` takes them: "reflect,lower-packed<width=4>,repeat(gvn,dce)".
local check = require "heddle.check"

local pass_list = {}

local DEPTHS = { ["("] = 1, ["<"] = 1, [")"] = -1, [">"] = -1, [","] = 0 }
local BOOLEANS = { ["true"] = true, ["false"] = false }

--- Splits at the commas that are outside brackets.
---@param list string
---@return string[]
function pass_list.split(list)
  local entries, depth, start = {}, 0, 1
  for position, mark in (list .. ","):gmatch("()([(<>),])") do
    depth = depth + DEPTHS[mark]
    if depth < 0 then
      break
    elseif mark == "," and depth == 0 then
      entries[#entries + 1] = list:sub(start, position - 1):match("%S.*%f[%s\0]")
        or check.fail("the list '%s' has an empty entry", list)
      start = position + 1
    end
  end
  if depth ~= 0 then
    check.fail("the brackets in '%s' do not match", list)
  end
  return entries
end

--- Takes "name<parameters>(body)" apart.
---@param entry string
---@return string name
---@return string? parameters
---@return string? body
function pass_list.parts(entry)
  local name, rest = entry:match("^([^<(%s]*)%s*(.*)$")
  local parameters = rest:match("^%b<>")
  rest = rest:sub(#(parameters or "") + 1)
  local body = rest:match("^%s*(%b())$")
  if rest ~= "" and not body then
    check.fail("expected a comma in '%s'", entry)
  end
  return name, parameters and parameters:sub(2, -2), body and body:sub(2, -2)
end

--- Reads "width=4;split;no-gather".
---@param parameters string?
---@return table<string, any>
function pass_list.settings(parameters)
  local settings = {}
  for word in (parameters or ""):gmatch("[^;,%s]+") do
    local name, value = word:match("^(.-)=(.*)$")
    if not name then
      settings[word:match("^no%-(.*)") or word] = not word:find("^no%-")
    elseif BOOLEANS[value] ~= nil then
      settings[name] = BOOLEANS[value]
    else
      settings[name] = tonumber(value) or value
    end
  end
  return settings
end

return pass_list
