-- The error bounds in docs/stdlib.md, checked against the C library that Lua calls.
local kernel = require "spec.support.kernel"

local INF, NAN = math.huge, 0 / 0

-- The double that is closest to a multiple of pi / 2. glibc 2.36 gets its cosine wrong by 8 ULP.
local HARDEST, HARDEST_COSINE = 0x1.6ac5b262ca1ffp849, -0x1.14ae72e6ba22fp-61

local formats = {
  float = { code = "f", digits = 24, lowest = -126, highest = 127, slack = 0 },
  -- The reference is itself a rounded double.
  double = { code = "d", digits = 53, lowest = -1022, highest = 1023, slack = 0.55 },
}

local function narrow(format, x)
  return (string.unpack(format.code, string.pack(format.code, x)))
end

local function is_negative(x)
  return string.pack(">d", x):byte() >= 128
end

local function ulps(format, got, exact)
  local rounded = narrow(format, exact)
  if exact ~= exact or got ~= got then
    return exact ~= exact and got ~= got and 0 or INF
  elseif is_negative(got) ~= is_negative(rounded) then
    return INF
  elseif got == rounded then
    return 0
  elseif exact == 0 or math.abs(exact) == INF then
    return INF
  end
  local beyond = 2.0 ^ (format.highest + 1)
  local exponent =
    math.max(format.lowest, (string.unpack("i8", string.pack("d", exact)) >> 52 & 2047) - 1023)
  return math.abs(math.max(-beyond, math.min(beyond, got)) - exact)
    / 2.0 ^ (exponent - format.digits + 1)
end

local function special_values(format)
  local tiny = 2.0 ^ (format.lowest - format.digits + 1)
  local largest = (2 - 2.0 ^ (1 - format.digits)) * 2.0 ^ format.highest
  local odd = 2.0 ^ (format.digits - 1) + 1
  local hardest_float = 0x1.f37c8ap95
  local values = { NAN }
  for _, x in ipairs {
    0.0,
    tiny,
    5 * tiny,
    0.5,
    1.0,
    2.0,
    3.0,
    odd,
    largest,
    INF,
    hardest_float,
    HARDEST,
  } do
    table.move({ x, -x }, 1, 2, #values + 1, values)
  end
  return values
end

-- Pairs of special values, then arguments of every magnitude mixed with ones that `typical` draws.
local function arguments(format, typical)
  local random, xs, ys = kernel.random(7), {}, {}
  local function add(x, y)
    xs[#xs + 1], ys[#ys + 1] = narrow(format, x), narrow(format, y or 0)
  end
  local function between(low, high)
    return low + (high - low) * (random(0, 1 << 26) + random(0, 1 << 27) / (1 << 27)) / (1 << 26)
  end
  local function any()
    return between(-2, 2) * 2.0 ^ random(format.lowest - format.digits, format.highest)
  end
  for _, x in ipairs(special_values(format)) do
    for _, y in ipairs(special_values(format)) do
      add(x, y)
    end
  end
  for _ = 1, 300 do
    add(any(), any())
    add(typical(between, format))
  end
  for _ = 1, 1001 do
    add(typical(between, format))
  end
  return xs, ys
end

local function within(low, high)
  return function(between)
    return between(low, high), between(low, high)
  end
end

local function angle(between)
  local x = between(-1, 1) * 2 ^ between(0, 40)
  return between(0, 4) < 1 and x // 1 * math.pi / 2 or x
end

local function exponent(between, format)
  return between(format.lowest - format.digits - 3, format.highest + 3)
end

local function natural_exponent(between, format)
  return exponent(between, format) * math.log(2)
end

local function base_and_power(between, format)
  local x = 2 ^ (between(-1, 1) * 2 ^ between(-20, 6))
  local y = exponent(between, format) / math.log(x, 2)
  if between(0, 4) < 1 then
    return -x, y // 1
  end
  return x, y
end

local function power_bound(exact)
  return 3 + 3 * math.min(150, math.abs(math.log(math.abs(exact), 2)))
end

local function cos(x)
  return math.abs(x) == HARDEST and HARDEST_COSINE or math.cos(x)
end

local function tan(x)
  return math.abs(x) == HARDEST and math.sin(x) / HARDEST_COSINE or math.tan(x)
end

local function power(x, y)
  return x ^ y
end

local function flushed(format, x)
  local is_flushed = format == formats.float and math.abs(x) < 2.0 ^ format.lowest
  return is_flushed and x * 0 or x
end

local function reciprocal_root(x)
  return 1 / math.sqrt(x)
end

local function reciprocal(x)
  return 1 / x
end

-- stylua: ignore
local functions = {
  { "sin(x)",        math.sin,        angle,          float = 3,    double = 3 },
  { "cos(x)",        cos,             angle,          float = 3,    double = 3 },
  { "sine(x)",       math.sin,        angle,          float = 3,    double = 3 },
  { "cosine(x)",     cos,             angle,          float = 3,    double = 3 },
  { "tan(x)",        tan,             angle,          float = 4.5,  double = 4.5 },
  { "asin(x)",       math.asin,       within(-1, 1),  float = 2.5,  double = 2.5 },
  { "acos(x)",       math.acos,       within(-1, 1),  float = 1.5,  double = 1.5 },
  { "atan(x)",       math.atan,       within(-4, 4),  float = 2.5,  double = 2.5 },
  { "atan2(x, y)",   math.atan,       within(-4, 4),  float = 3,    double = 3 },
  { "exp(x)",        math.exp,        natural_exponent, float = 1.5,  double = 1.5 },
  { "log(x)",        math.log,        within(0, 4),   float = 1.5,  double = 1.5 },
  { "pow(x, y)",     power,           base_and_power, float = power_bound, double = 2 },
  { "sqrt(x)",       math.sqrt,       within(0, 9),   float = 0.5,  double = 0.5 },
  { "rcp(x)",        reciprocal,      within(-9, 9),  float = 4,    double = 0.5, flushes = true },
  { "rsqrt(x)",      reciprocal_root, within(0, 9),   float = 5,    double = 1.5, flushes = true },
  { "rcp_fast(x)",   reciprocal,      within(-9, 9),  float = 8192, double = 0.5, flushes = true },
  { "rsqrt_fast(x)", reciprocal_root, within(0, 9),   float = 8192, double = 1.5, flushes = true },
}

local SOURCE = [[
  #define HALVES(V)                                                            \
    static inline V T sine(V T x) { V T s, c; sincos(x, &s, &c); return s; }   \
    static inline V T cosine(V T x) { V T s, c; sincos(x, &s, &c); return c; }
  HALVES(uniform) HALVES(varying)

  export void each_lane(uniform T xs[], uniform T ys[], uniform T out[], uniform int count) {
    foreach (i = 0 ... count) { T x = xs[i], y = ys[i]; out[i] = CALL; }
  }
  export void one_by_one(uniform T xs[], uniform T ys[], uniform T out[], uniform int count) {
    for (uniform int i = 0; i < count; i++) { uniform T x = xs[i], y = ys[i]; out[i] = CALL; }
  }
]]

local function run(gang, type, call, xs, ys)
  local program <close> = gang:compile(SOURCE, { defines = { T = type, CALL = call } })
  local results = {}
  for _, name in ipairs { "each_lane", "one_by_one" } do
    local out = kernel.buffer(type, #xs)
    program.exports[name](kernel.buffer(type, xs), kernel.buffer(type, ys), out, #xs)
    results[name] = out:totable()
  end
  return results
end

local function check_bound(gang, type, case)
  local format, call, reference = formats[type], case[1], case[2]
  local xs, ys = arguments(format, case[3])
  for rate, results in pairs(run(gang, type, call, xs, ys)) do
    for i, got in ipairs(results) do
      local x, y = xs[i], call:find "y" and ys[i] or nil
      local exact = y and reference(x, y) or reference(x)
      local bound = tonumber(case[type]) or case[type](exact)
      local wrong_by = ulps(format, got, exact)
      if case.flushes then
        -- An estimate may take a denormal for zero, going in or coming out.
        wrong_by =
          math.min(wrong_by, ulps(format, got, flushed(format, reference(flushed(format, x)))))
      end
      if wrong_by > bound + format.slack then
        error(
          ("%s: x = %a, y = %a gives %a, not %a: %g ULP"):format(
            rate,
            x,
            y or 0,
            got,
            exact,
            wrong_by
          )
        )
      end
    end
  end
end

describe("the maths library", function()
  kernel.each_gang(function(gang)
    for _, type in ipairs { "float", "double" } do
      -- The pipeline does not change the arithmetic, so one target is enough for the debug one.
      if gang.pipeline ~= "debug" or gang.width == 8 then
        for _, case in ipairs(functions) do
          it(("holds the bound of %s %s"):format(type, case[1]), function()
            check_bound(gang, type, case)
          end)
        end
      end
    end

    it("keeps sines within 1, and gives 1 for cos(0)", function()
      local xs = {}
      for i = 0, 7999 do
        xs[i + 1] = i % 2 * (math.pi / 2 - 4e-4) + i * 1e-7
      end
      for _, results in pairs(run(gang, "float", "max(abs(sin(x)), abs(cos(x)))", xs, xs)) do
        assert.equal(1, results[1])
        assert.equal(1, math.max(table.unpack(results)))
      end
    end)

    it("gives a lane the same result whether or not a neighbour takes the slow path", function()
      local calm, mixed = {}, {}
      for i = 1, 64 do
        calm[i], mixed[i] = i * 0.37, i % 2 == 0 and i * 0.37 or -1e30
      end
      local call = "sin(x) + tan(x) + log(x) + pow(x, y)"
      local alone, beside =
        run(gang, "float", call, calm, calm), run(gang, "float", call, mixed, calm)
      for i = 2, 64, 2 do
        assert.equal(alone.each_lane[i], beside.each_lane[i])
      end
    end)
  end)
end)
