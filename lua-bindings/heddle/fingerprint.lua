-- Spells out a Lua value, so that values with the same fingerprint behave alike in any process. A
-- function stands for its code and all that the code can reach.
local Trace = require "heddle.trace"
local native = require "heddle.native"
local tables = require "heddle.tables"

local fingerprint = {}

local MOST_NESTING = 100
local PURE = {
  _G = [[assert error getmetatable ipairs next pairs pcall rawequal rawget rawlen rawset select
    setmetatable tonumber tostring type xpcall]],
  math = [[abs acos asin atan ceil cos deg exp floor fmod log max min modf rad sin sqrt tan
    tointeger type ult]],
  string = [[byte char dump find format gmatch gsub len lower match pack packsize rep reverse sub
    unpack upper]],
  table = "concat insert move pack remove sort unpack",
  utf8 = "char codepoint codes len offset",
}

---@type table<function, string>?
local pure_names

--- Names a C function whose result depends on its arguments alone.
---@param value function
---@return string?
local function pure_name(value)
  if not pure_names then
    pure_names = {}
    for library, names in pairs(PURE) do
      for name in names:gmatch("%S+") do
        pure_names[rawget(package.loaded[library] or {}, name) or false] = library .. "." .. name
      end
    end
  end
  return pure_names[value]
end

---@class heddle.Spelling
---@field [integer] string
---@field numbers table<any, integer> in the order that tables, functions and upvalues were met
---@field count integer
---@field spelled table<any, true>
---@field path any[] the names that lead to the value in hand
---@field unknown string? the first value that could not be spelled

local spell

--- Two names for one thing behave otherwise than two equal things do.
---@param out heddle.Spelling
---@param identity any
local function spell_identity(out, identity)
  if not out.numbers[identity] then
    out.count = out.count + 1
    out.numbers[identity] = out.count
  end
  out[#out + 1] = "#" .. out.numbers[identity]
end

---@param out heddle.Spelling
---@param what string
local function give_up(out, what)
  out[#out + 1] = "?"
  if not out.unknown then
    local names = {}
    for i = 2, #out.path do
      names[#names + 1] = out.path[i] ~= "_ENV" and tostring(out.path[i]) or nil
    end
    local part = names[1] and table.concat(names, "."):sub(1, 200) .. " in " or ""
    out.unknown = ("%s%s %s"):format(part, out.path[1], what)
  end
end

---@param out heddle.Spelling
---@param name any
---@param value any
---@param use? heddle.Use
local function spell_part(out, name, value, use)
  local path = out.path
  if #path == MOST_NESTING then
    return give_up(out, "is nested too deeply")
  end
  path[#path + 1] = name
  spell(out, value, use)
  path[#path] = nil
end

---@param out heddle.Spelling
---@param value table
---@param fields table<string, heddle.Use>
local function spell_fields(out, value, fields)
  for _, name in ipairs(tables.sorted_keys(fields)) do
    local field, metatable = rawget(value, name), debug.getmetatable(value)
    local fallback = field == nil and metatable and rawget(metatable, "__index")
    spell_part(out, name, field, fields[name])
    if type(fallback) == "table" then
      spell_part(out, "_ENV", fallback, { [name] = fields[name] })
    elseif fallback then
      give_up(out, ("gets '%s' from a metamethod"):format(name))
    end
  end
end

---@param out heddle.Spelling
---@param value table
local function spell_table(out, value)
  if rawequal(value, _G) then
    return give_up(out, "sets a global variable, or uses them all")
  end
  local length, names, keys = 0, {}, {}
  while rawget(value, length + 1) ~= nil do
    length = length + 1
    spell_part(out, length, rawget(value, length))
  end
  for key in next, value do
    local kind = type(key)
    if kind ~= "string" and kind ~= "number" and kind ~= "boolean" then
      give_up(out, "has a key that is a " .. kind)
    elseif math.type(key) ~= "integer" or key < 1 or key > length then
      names[#names + 1] = ("%q"):format(key)
      keys[names[#names]] = key
    end
  end
  table.sort(names)
  out[#out + 1] = "{"
  for _, name in ipairs(names) do
    out[#out + 1] = name
    spell_part(out, keys[name], rawget(value, keys[name]))
  end
  out[#out + 1] = "}"
  spell_part(out, "<metatable>", debug.getmetatable(value))
end

---@param out heddle.Spelling
---@param value function
local function spell_function(out, value)
  local info = debug.getinfo(value, "Su")
  -- A host may give any name to a chunk of its own.
  local stock = "heddle.pipelines." .. (info.source:match("^=pipelines/(.*)%.lua$") or "")
  if info.what == "C" then
    return pure_name(value) and spell(out, pure_name(value)) or give_up(out, "is a C function")
  elseif package.loaded[stock] == value and native.is_embedded(stock) then
    return spell(out, stock)
  elseif info.source:find("^=heddle/") then
    return give_up(out, "is a function of Heddle's that may read anything")
  end
  local dump = string.dump(value, true)
  local uses = require("heddle.bytecode").uses(dump)
  spell(out, dump)
  for i = 1, info.nups do
    local name, upvalue = debug.getupvalue(value, i)
    spell_identity(out, debug.upvalueid(value, i))
    spell_part(out, name, upvalue, uses[i])
  end
end

---@param out heddle.Spelling
---@param value any
---@param use? heddle.Use
---@return true
function spell(out, value, use)
  local kind = type(value)
  if kind == "string" then
    out[#out + 1] = "$" .. #value
    out[#out + 1] = value
  elseif kind == "number" then
    out[#out + 1] = math.type(value) == "float" and string.pack("c1n", ".", value)
      or string.pack("c1j", "+", value)
  elseif kind == "boolean" or kind == "nil" then
    out[#out + 1] = tostring(value)
  else
    spell_identity(out, value)
    if kind == "table" and type(use) == "table" then
      spell_fields(out, value, use)
    elseif not out.spelled[value] then
      out.spelled[value], out[#out + 1] = true, kind
      if Trace.stand_ins[value] then
        out[#out + 1] = "="
        spell(out, Trace.stand_ins[value])
      elseif kind == "table" then
        spell_table(out, value)
      elseif kind == "function" then
        spell_function(out, value)
      else
        give_up(out, "is a " .. kind)
      end
    end
  end
  return true
end

---@param value any
---@param name string
---@return string fingerprint
---@return string? unknown says which part it leaves out, if any
function fingerprint.of(value, name)
  local out = { numbers = {}, count = 0, spelled = {}, path = { name } }
  spell(out, value)
  return table.concat(out, " "), out.unknown
end

return fingerprint
