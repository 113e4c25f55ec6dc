-- Reads Lua 5.4's bytecode, to learn which parts of its upvalues a function can reach. Its globals
-- are fields of the upvalue _ENV.
local bytecode = {}

local HEADER_SIZE, DEBUG_LISTS = 32, 4
local GETUPVAL, SETUPVAL, GETTABUP, GETFIELD, SETTABUP = 9, 10, 11, 14, 15
local INTEGER, FLOAT, SHORT_STRING, LONG_STRING = 3, 19, 4, 20

--- True for the whole of a value, or else the uses of those fields that are read.
---@alias heddle.Use true|table<string, heddle.Use>

---@param dump string
---@param at integer
---@return integer size
---@return integer next
local function read_size(dump, at)
  local size = 0
  repeat
    local byte = dump:byte(at)
    size, at = size << 7 | byte & 0x7f, at + 1
  until byte >= 0x80
  return size, at
end

---@param dump string
---@param start integer
---@return table<integer, string> strings by their index among the constants
---@return integer next
local function read_constants(dump, start)
  local strings = {}
  local count, at = read_size(dump, start)
  for i = 0, count - 1 do
    local tag = dump:byte(at)
    at = at + 1
    if tag == INTEGER or tag == FLOAT then
      at = at + 8
    elseif tag == SHORT_STRING or tag == LONG_STRING then
      local size, first = read_size(dump, at)
      at = first + size - 1
      strings[i] = dump:sub(first, at - 1)
    end
  end
  return strings, at
end

---@param uses table<any, heddle.Use>
---@param key any
---@param use heddle.Use
local function add(uses, key, use)
  local earlier = uses[key]
  if use == true or not earlier then
    uses[key] = use
  elseif earlier ~= true then
    for field, inner in pairs(use) do
      add(earlier, field, inner)
    end
  end
end

---@param dump string
---@param first integer
---@param count integer
---@param strings table<integer, string>
---@return table<integer, heddle.Use>
local function scan_code(dump, first, count, strings)
  local uses = {}
  for at = first, first + 4 * (count - 1), 4 do
    local opcode = dump:byte(at) & 0x7f
    if opcode >= GETUPVAL and opcode <= SETTABUP then
      local this, following = string.unpack("I4I4", dump, at)
      local a, b = this >> 7 & 0xff, this >> 16 & 0xff
      if opcode == GETUPVAL or opcode == SETUPVAL or opcode == SETTABUP then
        add(uses, (opcode == SETTABUP and a or b) + 1, true)
      elseif opcode == GETTABUP then
        -- In math.max, the table's register is overwritten at once, so nothing else sees it.
        local is_path = following & 0xff7fff == GETFIELD | a << 7 | a << 16
        local use = not is_path or { [strings[following >> 24]] = true }
        add(uses, b + 1, { [strings[this >> 24]] = use })
      end
    end
  end
  return uses
end

---@param dump string
---@param at integer
---@return table<integer, heddle.Use> uses
---@return integer upvalues where their descriptions start
---@return integer next
local function read_function(dump, at)
  for _ = 1, 3 do -- the source, and the first and last lines
    at = select(2, read_size(dump, at))
  end
  local length, code = read_size(dump, at + 3)
  local strings, after_constants = read_constants(dump, code + 4 * length)
  local uses = scan_code(dump, code, length, strings)
  local count, upvalues = read_size(dump, after_constants)
  count, at = read_size(dump, upvalues + 3 * count)
  for _ = 1, count do
    local inner_uses, inner_upvalues
    inner_uses, inner_upvalues, at = read_function(dump, at)
    for i, use in pairs(inner_uses) do
      local is_local, index = string.unpack("BB", dump, inner_upvalues + 3 * (i - 1))
      if is_local == 0 then
        add(uses, index + 1, use)
      end
    end
  end
  return uses, upvalues, at + DEBUG_LISTS
end

--- What a function and those inside it use, by the index of the upvalue.
---@param dump string from string.dump, stripped
---@return table<integer, heddle.Use>
function bytecode.uses(dump)
  return (read_function(dump, HEADER_SIZE + 1))
end

return bytecode
