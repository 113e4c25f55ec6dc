-- Saturating arithmetic, averages and dot products, against arithmetic in Lua.
local kernel = require "spec.support.kernel"

local UNTOUCHED = 99
local LOOPS =
  { uniform = "for (uniform int i = 0; i < count; i++)", varying = "foreach (i = 0 ... count)" }

local function range(bits, is_signed)
  return is_signed and -1 << (bits - 1) or 0, -1 >> (64 - bits + (is_signed and 1 or 0))
end

local function clamp(x, least, most)
  return math.max(least, math.min(x, most))
end

local function quotient(a, b)
  return (a - math.fmod(a, b)) // b
end

-- Runs expressions of a, b and c in the rows where c is odd, and checks them at each rate.
local function check(gang, type, cases, rows, rates)
  local columns, statements = { {}, {}, {} }, {}
  for i, row in ipairs(rows) do
    columns[1][i], columns[2][i], columns[3][i] = row[1], row[2], row[3] or 1
  end
  local expected = {}
  for r, rate in ipairs(rates) do
    local lines = {}
    for k, case in ipairs(cases) do
      lines[k] = ("out[%d * count + i] = %s;"):format(#expected // #rows, case[1])
      for i, row in ipairs(rows) do
        table.insert(expected, columns[3][i] & 1 == 1 and case[2](table.unpack(row)) or UNTOUCHED)
      end
    end
    statements[r] = ("%s { %s T a = as[i], b = bs[i], c = cs[i]; if (c & 1) { %s } }"):format(
      LOOPS[rate],
      rate,
      table.concat(lines, "\n")
    )
  end
  local source = ([[
    export void run(uniform T as[], uniform T bs[], uniform T cs[], uniform T out[],
                    uniform int count) { %s }]]):format(table.concat(statements, "\n"))
  local program <close> = gang:compile(source, { defines = { T = type } })
  local out = kernel.buffer(type, #expected)
  for i = 1, #out do
    out[i] = UNTOUCHED
  end
  local function column(k)
    return kernel.buffer(type, columns[k])
  end
  program.exports.run(column(1), column(2), column(3), out, #rows)
  for i, value in ipairs(out:totable()) do
    if value ~= expected[i] then
      local case, row = cases[(i - 1) // #rows % #cases + 1], rows[(i - 1) % #rows + 1]
      assert.equal(expected[i], value, ("%s of %s"):format(case[1], table.concat(row, ", ")))
    end
  end
end

-- Every pair of a type's limits and their neighbours. A zero divisor is in an idle lane.
local function edges(least, most)
  local values, rows = { least, least + 1, most // 2 + 1, most - 1, most, 0, 1, 2, 11 }, {}
  if least < 0 then
    table.move({ -1, -2, -11 }, 1, 3, #values + 1, values)
  end
  for _, a in ipairs(values) do
    for _, b in ipairs(values) do
      rows[#rows + 1] = { a, b, b == 0 and 0 or 1 }
    end
  end
  return rows
end

-- stylua: ignore start
local function saturating(bits, least, most)
  local function limited(operation)
    return function(a, b)
      local rough = operation(a + 0.0, b)
      return math.abs(rough) > 2 ^ 40 and (rough < 0 and least or most)
        or clamp(operation(a, b), least, most)
    end
  end
  return {
    { "saturating_add(a, b)", limited(function(a, b) return a + b end) },
    { "saturating_sub(a, b)", limited(function(a, b) return a - b end) },
    { "saturating_mul(a, b)", limited(function(a, b) return a * b end) },
    { "saturating_div(a, b)", function(a, b) return math.min(quotient(a, b), most) end },
    bits < 32 and { "avg_up(a, b)", function(a, b) return quotient(a + b + 1, 2) end } or nil,
    bits < 32 and { "avg_down(a, b)", function(a, b) return quotient(a + b, 2) end } or nil,
  }
end

-- Lua has no wider integer to work in, so each row gives its sum, difference, product and quotient.
local LEAST, MOST, HALF = math.mininteger, math.maxinteger, 1 << 32
local wide_rows = {
  int64 = {
    { MOST, 2, 1, MOST, MOST - 2, MOST, MOST // 2 },
    { LEAST, -1, 1, LEAST, LEAST + 1, MOST, MOST },
    { LEAST, 2, 1, LEAST + 2, LEAST, LEAST, LEAST // 2 },
    { -HALF, HALF // 4, 1, -HALF // 4 * 3, -HALF // 4 * 5, LEAST // 2, -4 },
  },
  uint64 = {
    { -1, 2, 1, -1, -3, -1, MOST },
    { HALF, HALF - 1, 1, 2 * HALF - 1, 1, -HALF, 1 },
    { HALF, HALF + 1, 1, 2 * HALF + 1, 0, -1, 0 },
  },
}
local wide_cases = {}
for i, name in ipairs { "add", "sub", "mul", "div" } do
  wide_cases[i] = { "saturating_" .. name .. "(a, b)",
    function(...) return (select(3 + i, ...)) end }
end
-- stylua: ignore end

local function wrapped(x, bits, is_signed)
  x = x & (1 << bits) - 1
  return is_signed and x - (x >> (bits - 1) << bits) or x
end

local dots = {}
for _, form in ipairs { "u8i8", "u8u8", "i8i8", "u16i16", "u16u16", "i16i16" } do
  local left, size, right = form:match "(%a)(%d+)(%a)"
  local bits, is_signed = math.tointeger(size), right == "i"
  for _, suffix in ipairs { "", "_sat" } do
    table.insert(dots, {
      ("dot%dadd_%spacked%s(a, b, c)"):format(32 // bits, form, suffix),
      function(a, b, c)
        local sum = wrapped(c, 32, is_signed)
        for at = 0, 31, bits do
          sum = sum + wrapped(a >> at, bits, left == "i") * wrapped(b >> at, bits, is_signed)
        end
        return wrapped(suffix == "" and sum or clamp(sum, range(32, is_signed)), 32)
      end,
    })
  end
end

local dot_rows, random = {}, kernel.random(5)
local words = { 0x80008000, 0xffffffff, 0x7fff8000, 0x7f7f7f7f, 0x80808080, 0x7fff7fff }
for _, sum in ipairs { 1, 0x7fffffff, 0x80000001, 0xffffffff } do
  for _, a in ipairs(words) do
    for _, b in ipairs(words) do
      table.insert(dot_rows, { a, b, sum })
    end
    table.insert(dot_rows, { random(0, HALF - 1), random(0, HALF - 1), random(0, HALF - 1) })
  end
end

describe("integer functions", function()
  kernel.each_gang(function(gang)
    for _, bits in ipairs { 8, 16, 32, 64 } do
      for _, type in ipairs { "int" .. bits, "uint" .. bits } do
        it("saturate " .. type, function()
          local least, most = range(bits, type:find "^i")
          local cases = bits == 64 and wide_cases or saturating(bits, least, most)
          check(gang, type, cases, wide_rows[type] or edges(least, most), { "uniform", "varying" })
        end)
      end
    end

    it("give dot products", function()
      check(gang, "uint32", dots, dot_rows, { "varying" })
    end)
  end)

  for _, width in ipairs { 4, 8, 32 } do
    it(
      ("give dot products with all of this CPU's instructions, at %d lanes"):format(width),
      function()
        local host = {}
        function host.compile(_, source, options)
          return kernel.compile(
            source,
            { target = "host", width = width, defines = options.defines }
          )
        end
        check(host, "uint32", dots, dot_rows, { "varying" })
      end
    )
  end

  for _, case in ipairs {
    { "x86-64-v2", "dot4add_u8i8packed(a, b, 1)", "pmaddwd" },
    { "alderlake", "dot4add_u8i8packed_sat(a, b, 1)", "vpdpbusds" },
    { "icelake-server", "dot4add_i8i8packed(a, b, 1)", "vpdpbusd" },
    { "x86-64-v2", "saturating_add((int16)a, (int16)b)", "paddsw" },
    { "x86-64-v2", "avg_up((uint8)a, (uint8)b)", "pavgb" },
  } do
    it(("become %s on %s"):format(case[3], case[1]), function()
      local source = ("int f(uint32 a, uint32 b) { return %s; }"):format(case[2])
      local target = { extends = "sse4", cpu = case[1], width = 16 }
      assert.matches(case[3], (kernel.translate(source, "assembly", { target = target })))
    end)
  end
end)
