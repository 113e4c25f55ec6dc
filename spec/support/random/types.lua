-- LLVM types for random modules. Equal types are the same table, and print as their IR text.
local types = {}

local known = {}
local Type = {
  __tostring = function(self)
    return self.text
  end,
}

local function intern(text, fields)
  fields.text = text
  known[text] = known[text] or setmetatable(fields, Type)
  return known[text]
end

local function scalar(text, kind, bits)
  local type = intern(text, { kind = kind, bits = bits })
  type.lane = type
  return type
end

function types.int(bits)
  return scalar("i" .. bits, "int", bits)
end

types.i1, types.i32, types.i64 = types.int(1), types.int(32), types.int(64)
types.float, types.double = scalar("float", "float", 32), scalar("double", "float", 64)
types.ptr = scalar("ptr", "ptr", 64)

--- A vector has its lane's kind. Without a count, this is the lane itself.
function types.vector(count, lane)
  if not count then
    return lane
  end
  local fields = { kind = lane.kind, count = count, lane = lane, bits = count * lane.bits }
  return intern(("<%d x %s>"):format(count, lane), fields)
end

--- Joins `format(item, index)` for each item with commas.
function types.join(items, format)
  local texts = {}
  for i, item in ipairs(items) do
    texts[i] = format(item, i)
  end
  return table.concat(texts, ", ")
end

function types.repeated(count, item)
  local items = {}
  for i = 1, count do
    items[i] = item
  end
  return items
end

function types.struct(fields)
  local text = "{ " .. types.join(fields, tostring) .. " }"
  return intern(text, { kind = "aggregate", fields = fields, brackets = "{ %s }" })
end

function types.array(count, element)
  local fields = { kind = "aggregate", fields = types.repeated(count, element), brackets = "[%s]" }
  return intern(("[%d x %s]"):format(count, element), fields)
end

return types
