-- Types and operations, as kernel code and as the scalar reference. A node has its `type`, its
-- `code`, `get(variables)` for one lane's value, and `bits`: an integer is within 2^bits of zero.
local values = { all = {} }

--- What the reference raises for a run whose result the language leaves open.
values.UNDEFINED = {}

local function defined(holds)
  return holds or error(values.UNDEFINED)
end
values.defined = defined

local function add_type(name, type)
  type.name, values[name] = name, type
  table.insert(values.all, type)
end

for _, size in ipairs { 1, 2, 4, 8 } do
  local mask, sign = -1 >> (64 - 8 * size), 1 << (8 * size - 1)
  local function signed(x)
    return ((x & mask) ~ sign) - sign
  end
  local function unsigned(x)
    return x & mask
  end
  local name, bits = "int" .. 8 * size, 8 * size
  add_type(
    name,
    { size = size, bits = bits - 1, format = "i" .. size, fit = signed, signed = true }
  )
  add_type("u" .. name, { size = size, bits = bits, format = "I" .. size, fit = unsigned })
  values[name].unsigned = values["u" .. name]
end

-- A double has the digits to round a float's sum, product, quotient or root only once.
for _, row in ipairs { { "float", "f" }, { "double", "d" } } do
  local format = row[2]
  local function fit(x)
    local size = math.abs(x)
    defined(size < 1e30 and (size > 1e-30 or size == 0))
    return (format:unpack(format:pack(x)))
  end
  add_type(row[1], { size = format:packsize(), format = format, fit = fit, is_real = true })
end

local int, uint64 = values.int32, values.uint64

function values.node(type, code, get, bits)
  return {
    type = type,
    code = code,
    get = get,
    bits = type.bits and math.min(bits or 64, type.bits),
  }
end
local node = values.node

function values.constant(type, value)
  value = type.fit(value)
  local code = ("(%s)%dll"):format(type.name, type.is_real and 0 or value)
  if type.is_real then
    code = ("%.17e"):format(value):gsub("0+e", "0e"):gsub("e%+00", "")
      .. (type.size == 4 and "f" or "d")
  elseif type.size == 8 or value == -1 << 31 then
    code = ("(%s)0x%xull"):format(type.name, value)
  elseif type == int then
    code = tostring(value)
  end
  local is_huge = type == uint64 and value < 0
  return node(type, code, function()
    return value
  end, is_huge and 64 or math.log(math.abs(value + 0.0) + 1, 2))
end

function values.variable(type, name, bits)
  return node(type, name, function(v)
    return v[name]
  end, bits)
end

function values.cast(type, a)
  local from, get, fit = a.type, a.get, type.fit
  if from == type then
    return a
  end
  local code = ("(%s)%s"):format(type.name, a.code)
  if type.is_real then
    return node(type, code, function(v)
      local x = get(v)
      defined(
        from.size < 8 or from.is_real or math.ult(x + (from.signed and 1 << 52 or 0), 1 << 53)
      )
      return fit(x * 1.0)
    end)
  elseif from.is_real then
    return node(type, code, function(v)
      local x = get(v)
      x = x < 0 and math.ceil(x) or math.floor(x)
      defined(math.type(x) == "integer" and fit(x) == x and (type.signed or x >= 0))
      return x
    end)
  end
  return node(type, code, function(v)
    return fit(get(v))
  end, (type.signed or not from.signed) and a.bits or nil)
end

local function less(a, b, type)
  if type == uint64 then
    return math.ult(a, b)
  end
  return a < b
end

local function divide(a, b, type)
  if type.is_real then
    return a / b
  end
  defined(b ~= 0 and not (type.signed and b == -1 and a == -1 << type.bits))
  if type ~= uint64 then
    return (a - math.fmod(a, b)) // b
  end
  local quotient = b < 0 and 0 or ((a >> 1) // b) << 1
  return math.ult(a - quotient * b, b) and quotient or quotient + 1
end

-- stylua: ignore start
local function carried(a, b) return math.max(a, b) + 1 end
local function borrowed(a, b, type) return type.signed and carried(a, b) or 64 end
local function first(a) return a end
local function shift(a, b, type) return type.signed and a < 0 and ~(~a >> b) or a >> b end

-- What each computes, and the bits of its result.
local OPERATORS = {
  ["+"] = { function(a, b) return a + b end, carried },
  ["-"] = { function(a, b) return a - b end, borrowed },
  ["*"] = { function(a, b) return a * b end, function(a, b) return a + b end },
  ["/"] = { divide, first },
  ["%"] = { function(a, b, type) return a - divide(a, b, type) * b end, first },
  ["&"] = { function(a, b) return a & b end, carried },
  ["|"] = { function(a, b) return a | b end, carried },
  ["^"] = { function(a, b) return a ~ b end, carried },
  ["<<"] = { function(a, b) return a << b end, function(a, b) return a + 2 ^ b end },
  [">>"] = { shift, first },
  min = { function(a, b, type) return less(a, b, type) and a or b end, carried },
  max = { function(a, b, type) return less(a, b, type) and b or a end, carried },
}

local COMPARISONS = {
  ["<"] = less,
  [">"] = function(a, b, type) return less(b, a, type) end,
  ["<="] = function(a, b, type) return not less(b, a, type) end,
  [">="] = function(a, b, type) return not less(a, b, type) end,
  ["=="] = function(a, b) return a == b end,
  ["!="] = function(a, b) return a ~= b end,
}
-- stylua: ignore end

local function operand(type, a)
  return math.type(a) and values.constant(type, a) or a
end

--- `b` has the type of `a`, or is a number. What could overflow is done without a sign.
function values.binary(a, operator, b)
  local type, apply, bits_of = a.type, table.unpack(OPERATORS[operator])
  b = operand(type, b)
  local bits = type.bits and bits_of(a.bits, b.bits, type)
  if type.signed and type.size >= 4 and bits >= type.bits and operator:find("^[-+*<]") then
    local wrapped =
      values.binary(values.cast(type.unsigned, a), operator, values.cast(type.unsigned, b))
    return values.cast(type, wrapped)
  end
  local code = operator:find("%a") and ("%s(%s, %s)"):format(operator, a.code, b.code)
    or ("(%s %s %s)"):format(a.code, operator, b.code)
  local left, right, fit = a.get, b.get, type.fit
  return node(type, code, function(v)
    return fit(apply(left(v), right(v), type))
  end, bits)
end

--- The same node, which the caller knows to be within 2^bits of zero.
function values.within(bits, a)
  return node(a.type, a.code, a.get, bits)
end

function values.clamp(a, low, high)
  low, high = operand(a.type, low), operand(a.type, high)
  local get = values.binary(values.binary(a, "max", low), "min", high).get
  local code = ("clamp(%s, %s, %s)"):format(a.code, low.code, high.code)
  return node(a.type, code, get, low.bits and math.max(low.bits, high.bits))
end

-- stylua: ignore
local FUNCTIONS = { abs = math.abs, sqrt = math.sqrt, floor = function(x) return x // 1 end }

--- A function of a real number.
function values.apply(name, a)
  local apply, get, fit = FUNCTIONS[name], a.get, a.type.fit
  return node(a.type, ("%s(%s)"):format(name, a.code), function(v)
    return fit(apply(get(v)))
  end)
end

function values.compare(a, operator, b)
  b = operand(a.type, b)
  local holds, left, right, type = COMPARISONS[operator], a.get, b.get, a.type
  return node({}, ("(%s %s %s)"):format(a.code, operator, b.code), function(v)
    return holds(left(v), right(v), type)
  end)
end

function values.logic(a, operator, b)
  return node({}, ("(%s %s %s)"):format(a.code, operator, b.code), function(v)
    if a.get(v) == (operator == "||") then
      return operator == "||"
    end
    return b.get(v)
  end)
end

function values.choose(test, a, b)
  return node(a.type, ("(%s ? %s : %s)"):format(test.code, a.code, b.code), function(v)
    return (test.get(v) and a or b).get(v)
  end, a.bits and math.max(a.bits, b.bits))
end

--- A random value, which is often small or at an edge.
function values.random(type)
  local kind = math.random(8)
  if type.is_real then
    return type.fit(kind > 2 and math.random(-64, 64) / 16 or math.random(-9999, 9999) / 37)
  elseif kind == 1 then
    return type.fit((1 << math.random(type.bits - 1, type.bits)) - math.random(0, 1))
  end
  return type.fit(kind > 4 and math.random(0) or math.random(type.signed and -4 or 0, 20))
end

return values
