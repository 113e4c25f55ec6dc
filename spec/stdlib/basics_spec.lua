-- Exact element-by-element functions, at both rates.
local kernel = require "spec.support.kernel"

local INF, NAN = math.huge, 0 / 0

-- Each case is an expression of a, b and c, then rows of arguments that end with the result.
-- stylua: ignore start
local ordered = {
  { "min(a, b)", { 1, 2, 1 }, { 9, 2, 2 } },
  { "max(a, b)", { 1, 2, 2 }, { 9, 2, 9 } },
  { "clamp(a, b, c)", { 1, 2, 5, 2 }, { 3, 2, 5, 3 }, { 9, 2, 5, 5 } },
  { "select(a > 1, b, c)", { 2, 3, 4, 3 }, { 1, 3, 4, 4 } },
  { "select(true, a, b)", { 2, 3, 2 } },
  { "and(a > 0, b > 0)", { 1, 1, 1 }, { 1, 0, 0 }, { 0, 1, 0 } },
  { "or(a > 0, b > 0)", { 0, 0, 0 }, { 1, 0, 1 }, { 0, 1, 1 } },
}
local signed = {
  { "abs(a)", { -5, 5 }, { 5, 5 }, { 0, 0 } },
  { "clamp(a, b, c)", { -9, -2, 5, -2 }, { 1, -2, 5, 1 } },
  { "sign_extend(a > 0)", { 1, -1 }, { 0, 0 } },
}
local unsigned = {
  { "min((V T)~a, b)", { 0, 7, 7 } },
  { "(V T)~max((V T)~a, b)", { 3, 7, 3 } },
}
local function counting(size)
  return {
    { "popcnt((V T)~a)", { 0, size }, { 0x70f, size - 7 } },
    { "count_leading_zeros(a)", { 0, size }, { 1, size - 1 }, { 0x100, size - 9 } },
    { "count_trailing_zeros(a)", { 0, size }, { 1, 0 }, { 0x300, 8 } },
  }
end
local function floating(from_bits, tiny, highest)
  local least = 2.0 ^ tiny
  return {
    { "round(a)", { 0.5, 0 }, { 1.5, 2 }, { 2.5, 2 }, { -0.25, -0.0 },
      { 0x1p60, 0x1p60 }, { NAN, NAN } },
    { "floor(a)", { 1.5, 1 }, { -1.5, -2 }, { -0.0, -0.0 }, { -INF, -INF } },
    { "ceil(a)", { 1.5, 2 }, { -0.5, -0.0 }, { least, 1 } },
    { "trunc(a)", { 1.75, 1 }, { -1.75, -1 } },
    { "abs(a)", { -0.0, 0 }, { -INF, INF } },
    { "min(a, b)", { NAN, 1, 1 }, { 1, NAN, NAN } },
    { "clamp(a, b, c)", { NAN, 1, 2, 1 } },
    { "isnan(a)", { NAN, 1 }, { INF, 0 }, { 1, 0 } },
    { "isinf(a)", { NAN, 0 }, { -INF, 1 }, { 1, 0 } },
    { "isfinite(a)", { NAN, 0 }, { -INF, 0 }, { least, 1 } },
    { from_bits .. "(intbits(a) + 1)", { 0, least } },
    { from_bits .. "(signbits(a))", { -3, -0.0 }, { 3, 0 } },
    { "ldexp(a, (V int)b)", { 3, 4, 48 }, { -0.0, 9999, -0.0 }, { 1, tiny, least }, { 1, 1e9, INF },
      { least, highest - tiny, 2.0 ^ highest }, { 2.0 ^ highest, tiny - highest, least },
      { 1, -2.0 ^ 31, 0 }, { 1 + 2.0 ^ -23, tiny - 1, least },
      { INF, -9999, INF }, { NAN, 1, NAN } },
    { "frexp(a, &n)", { -48, -0.75 }, { 3 * least, 0.75 }, { -0.0, -0.0 },
      { INF, INF }, { NAN, NAN } },
    { "(frexp(a, &n), n)", { -48, 6 }, { 0.25, -1 }, { 3 * least, tiny + 2 },
      { 0, 0 }, { INF, 0 } },
  }
end

local types = {
  int8 = { ordered, signed },                uint8 = { ordered, unsigned },
  int16 = { ordered, signed },               uint16 = { ordered, unsigned },
  int32 = { ordered, signed, counting(32) }, uint32 = { ordered, unsigned, counting(32) },
  int64 = { ordered, signed, counting(64) }, uint64 = { ordered, unsigned, counting(64) },
  float = { ordered, signed, floating("floatbits", -149, 127) },
  double = { ordered, signed, floating("doublebits", -1074, 1023) },
}
-- stylua: ignore end

-- Tells zeros apart, and NaNs not.
local function spelled(x)
  return x ~= x and "nan" or ("%a"):format(x)
end

local function check(gang, type, groups)
  local rows, columns, branches = {}, { {}, {}, {}, {} }, {}
  for _, group in ipairs(groups) do
    for _, case in ipairs(group) do
      table.insert(branches, ("if (which[i] == %d) out[i] = %s;"):format(#branches + 1, case[1]))
      for _, row in ipairs { table.unpack(case, 2) } do
        table.insert(rows, { call = case[1], expected = row[#row] })
        for column = 1, 3 do
          table.insert(columns[column], column < #row and row[column] or 0)
        end
        table.insert(columns[4], #branches)
      end
    end
  end
  local source = ([[
    export void run(uniform T as[], uniform T bs[], uniform T cs[], uniform int which[],
                    uniform T out[], uniform int count) {
      LOOP { V T a = as[i], b = bs[i], c = cs[i]; V int n; %s }
    }
  ]]):format(table.concat(branches, "\n"))

  local loops =
    { uniform = "for (uniform int i = 0; i < count; i++)", varying = "foreach (i = 0 ... count)" }
  for rate, loop in pairs(loops) do
    local program <close> = gang:compile(source, { defines = { T = type, V = rate, LOOP = loop } })
    local out = kernel.buffer(type, #rows)
    local a, b, c =
      kernel.buffer(type, columns[1]),
      kernel.buffer(type, columns[2]),
      kernel.buffer(type, columns[3])
    program.exports.run(a, b, c, kernel.buffer("int", columns[4]), out, #rows)
    for i, row in ipairs(rows) do
      local call = ("%s %s with a = %s"):format(rate, row.call, columns[1][i])
      assert.equal(spelled(row.expected), spelled(out[i]), call)
    end
  end
end

describe("the basic functions", function()
  kernel.each_gang(function(gang)
    for type, groups in pairs(types) do
      it("are exact for " .. type, function()
        check(gang, type, groups)
      end)
    end
  end)
end)
