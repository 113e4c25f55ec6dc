-- Strings, integers, booleans and tables of those, as bytes for another process.
local plain_data = {}

local FORMATS = { s = "s4", i = "j" }

---@param parts string[]
---@param value any
local function write(parts, value)
  if type(value) == "table" then
    parts[#parts + 1] = "{"
    for key, field in pairs(value) do
      write(parts, key)
      write(parts, field)
    end
    parts[#parts + 1] = "}"
  elseif type(value) == "boolean" then
    parts[#parts + 1] = value and "t" or "f"
  else
    local tag = type(value) == "string" and "s" or "i"
    parts[#parts + 1] = string.pack("c1" .. FORMATS[tag], tag, value)
  end
end

---@param bytes string
---@param at integer
---@return any value
---@return integer next
local function read(bytes, at)
  local tag = bytes:sub(at, at)
  if FORMATS[tag] then
    return string.unpack(FORMATS[tag], bytes, at + 1)
  elseif tag ~= "{" then
    assert(tag == "t" or tag == "f", "the data is damaged")
    return tag == "t", at + 1
  end
  local fields = {}
  at = at + 1
  while bytes:sub(at, at) ~= "}" do
    local key, value_at = read(bytes, at)
    fields[key], at = read(bytes, value_at)
  end
  return fields, at + 1
end

---@param value any
---@return string
function plain_data.pack(value)
  local parts = {}
  write(parts, value)
  return table.concat(parts)
end

---@param bytes string
---@return any
function plain_data.unpack(bytes)
  return (read(bytes, 1))
end

return plain_data
