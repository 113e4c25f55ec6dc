-- Arguments for the maths functions, libm's results for them, and the distance from those.
local kernel = require "spec.support.kernel"

local maths = {}

local INF, NAN = math.huge, 0 / 0

-- The double that is closest to a multiple of pi / 2.
local HARDEST = 0x1.6ac5b262ca1ffp849

local formats = {
  float16 = { digits = 11, lowest = -14, highest = 15, slack = 0 },
  float = { digits = 24, lowest = -126, highest = 127, slack = 0 },
  -- The reference is itself a rounded double.
  double = { digits = 53, lowest = -1022, highest = 1023, slack = 0.5 },
}

local function bits_of(x)
  return (string.unpack("i8", string.pack("d", x)))
end

local function unit_in_last_place(format, x)
  return 2.0 ^ (math.max(format.lowest, (bits_of(x) >> 52 & 2047) - 1023) - format.digits + 1)
end

local function narrow(format, x)
  if format == formats.double or x == 0 then
    return x + -0.0
  end
  local rounder, size = unit_in_last_place(format, x) * 2 ^ 52, math.abs(x)
  if size < 2.0 ^ (format.highest + 1) then
    size = size + rounder - rounder
  end
  return (size >= 2.0 ^ (format.highest + 1) and INF or size) * (x < 0 and -1 or 1)
end

local function ulps(format, got, exact)
  if exact ~= exact or got ~= got then
    return exact ~= exact and got ~= got and 0 or INF
  elseif bits_of(got) ~ bits_of(exact) < 0 then
    return INF
  elseif got == narrow(format, exact) then
    return 0
  elseif exact == 0 or math.abs(exact) == INF then
    return INF
  end
  local beyond = 2.0 ^ (format.highest + 1)
  return math.abs(math.max(-beyond, math.min(beyond, got)) - exact)
    / unit_in_last_place(format, exact)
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
  for _ = 1, 501 do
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

local function above_minus_one(between)
  return 2 ^ (between(-1, 1) * 2 ^ between(-20, 4)) - 1
end

local function exponent_or_small(between, format)
  return between(0, 2) < 1 and between(-2, 2) or natural_exponent(between, format)
end

local function until_erfc_underflows(between, format)
  return between(0, 2) < 1 and between(-3, 3) or between(0, math.sqrt(-format.lowest))
end

local function dividend_and_divisor(between, format)
  local y = narrow(format, between(-9, 9))
  local quotient = 2 ^ between(-2, format.digits + 4)
  return y * (between(0, 2) < 1 and quotient // 1 or -quotient), y
end

--- A call, libm's name for it, what draws typical arguments, and the bounds of docs/maths.md.
-- stylua: ignore
maths.functions = {
  { "sin(x)",        "sin",   angle,             float = 3,    double = 3 },
  { "cos(x)",        "cos",   angle,             float = 3,    double = 3 },
  { "sine(x)",       "sin",   angle,             float = 3,    double = 3 },
  { "cosine(x)",     "cos",   angle,             float = 3,    double = 3 },
  { "tan(x)",        "tan",   angle,             float = 4.5,  double = 4.5 },
  { "asin(x)",       "asin",  within(-1, 1),     float = 2.5,  double = 2.5 },
  { "acos(x)",       "acos",  within(-1, 1),     float = 1.5,  double = 1.5 },
  { "atan(x)",       "atan",  within(-4, 4),     float = 2.5,  double = 2.5 },
  { "atan2(x, y)",   "atan2", within(-4, 4),     float = 3,    double = 3 },
  { "sinh(x)",       "sinh",  exponent_or_small, float = 3,    double = 3 },
  { "cosh(x)",       "cosh",  exponent_or_small, float = 2.5,  double = 2.5 },
  { "tanh(x)",       "tanh",  within(-3, 3),     float = 3,    double = 3 },
  { "exp(x)",        "exp",   natural_exponent,  float = 1.5,  double = 1.5 },
  { "expm1(x)",      "expm1", exponent_or_small, float = 2.5,  double = 2.5 },
  { "log(x)",        "log",   within(0, 4),      float = 1.5,  double = 1.5 },
  { "log1p(x)",      "log1p", above_minus_one,   float = 2,    double = 2 },
  { "pow(x, y)",     "pow",   base_and_power,    float = power_bound, double = 2 },
  { "erf(x)",        "erf",   within(-6, 6),     float = 2,    double = 2 },
  { "erfc(x)",       "erfc",  until_erfc_underflows, float = 7, double = 7 },
  { "cbrt(x)",       "cbrt",  within(-9, 9),     float = 0.55, double = 0.55 },
  { "fmod(x, y)",    "fmod",  dividend_and_divisor, float = 0, double = 0, float16 = 0 },
  { "sqrt(x)",       "sqrt",  within(0, 9),      float = 0.5,  double = 0.5, float16 = 0.5 },
  { "rcp(x)",        "rcp",   within(-9, 9),     float = 4,    double = 0.7, estimates = true },
  { "rsqrt(x)",      "rsqrt", within(0, 9),      float = 5,    double = 1.5, estimates = true },
  { "rcp_fast(x)",   "rcp",   within(-9, 9),     float = 8192, double = 2 ^ 39,
    float16 = 1.5, estimates = true },
  { "rsqrt_fast(x)", "rsqrt", within(0, 9),      float = 8192, double = 2 ^ 39,
    float16 = 1.5, estimates = true },
}

-- Values travel as doubles, which hold those of every type.
local PARAMETERS = [[
  #define PARAMETERS uniform double xs[], uniform double ys[], uniform double out[], uniform int n
]]

local WRAPPERS = [[
  #define WRAPPERS(V)                                                            \
    static inline V T sine(V T x) { V T s, c; sincos(x, &s, &c); return s; }   \
    static inline V double parts(V T x) { V int n; V double m = frexp(x, &n); return m + 4 * n; } \
    static inline V T cosine(V T x) { V T s, c; sincos(x, &s, &c); return c; }
  WRAPPERS(uniform) WRAPPERS(varying)
]]

local EXPORTS = [[
  export void each_lane(PARAMETERS) {
    foreach (i = 0 ... n) { T x = xs[i], y = ys[i]; out[i] = CALL; }
  }
  export void one_by_one(PARAMETERS) {
    for (uniform int i = 0; i < n; i++) { uniform T x = xs[i], y = ys[i]; out[i] = CALL; }
  }
]]

--- Defines T, PARAMETERS, and the functions that stand for sincos and frexp in an expression.
function maths.wrappers(type)
  return ("#define T %s\n"):format(type) .. PARAMETERS .. WRAPPERS
end

--- Calls an export that takes PARAMETERS.
function maths.apply(export, xs, ys)
  local out = kernel.buffer("double", #xs)
  export(kernel.buffer("double", xs), kernel.buffer("double", ys), out, #xs)
  return out:totable()
end

--- Evaluates an expression of x and y. Returns { each_lane = results, one_by_one = results }.
function maths.run(gang, type, call, xs, ys, options)
  local source = maths.wrappers(type) .. ("#define CALL %s\n"):format(call) .. EXPORTS
  local program <close> = gang:compile(source, options)
  local exports = program.exports
  return {
    each_lane = maths.apply(exports.each_lane, xs, ys),
    one_by_one = maths.apply(exports.one_by_one, xs, ys),
  }
end

-- libm's functions of a double are some ULP out, so this calls those of a long double.
local REFERENCE = [[
  extern "C" uniform double exact(uniform double x, uniform double y);
  export void reference(PARAMETERS) {
    for (uniform int i = 0; i < n; i++) out[i] = exact(xs[i], ys[i]);
  }
]]
local EXACT = [[
  declare x86_fp80 @FUNCTION(x86_fp80, x86_fp80)
  define double @exact(double %x, double %y) {
    %a = fpext double %x to x86_fp80
    %b = fpext double %y to x86_fp80
    %called = call x86_fp80 @FUNCTION(x86_fp80 %a, x86_fp80 %b)
    %rcp = fdiv x86_fp80 0xK3FFF8000000000000000, %a
    %rsqrt = fdiv x86_fp80 0xK3FFF8000000000000000, %called
    %result = fptrunc x86_fp80 %RESULT to double
    ret double %result
  }
]]

--- What libm gives for each pair of arguments.
function maths.reference(name, xs, ys)
  local is_reciprocal = name == "rcp" or name == "rsqrt"
  local ir = EXACT:gsub("%u+", {
    FUNCTION = (is_reciprocal and "sqrt" or name) .. "l",
    RESULT = is_reciprocal and name or "called",
  })
  local program <close> =
    kernel.compile(PARAMETERS .. REFERENCE, { link = { { ir = ir } }, pipeline = "debug" })
  return maths.apply(program.exports.reference, xs, ys)
end

--- Returns the xs, the ys and the exact results for one of `maths.functions`.
function maths.samples(case, type)
  case.samples = case.samples or {}
  if not case.samples[type] then
    local xs, ys = arguments(formats[type], case[3])
    case.samples[type] = { xs, ys, maths.reference(case[2], xs, ys) }
  end
  return table.unpack(case.samples[type])
end

-- An estimate may take a denormal for zero, going in or coming out.
local function is_flushed(format, case, x, got, exact)
  local least = 2.0 ^ format.lowest
  local of_zero = case[2] == "rcp" and 1 / (x * 0) or 1 / math.sqrt(x * 0)
  return math.abs(x) < least and got == of_zero or math.abs(exact) < least and got == 0
end

--- Fails unless every result is within `bound(x, y, exact)` ULP. A false bound skips that result.
function maths.check(gang, type, case, bound, options)
  local format, xs, ys, exacts = formats[type], maths.samples(case, type)
  for rate, results in pairs(maths.run(gang, type, case[1], xs, ys, options)) do
    for i, got in ipairs(results) do
      local x, y, exact = xs[i], ys[i], exacts[i]
      local most, wrong_by =
        bound(x, y, exact), got == exact and got ~= 0 and 0 or ulps(format, got, exact)
      if
        most
        and wrong_by > most + (most > 0 and format.slack or 0)
        and not (case.estimates and type ~= "float16" and is_flushed(format, case, x, got, exact))
      then
        error(
          ("%s: x = %a, y = %a gives %a, not %a: %g ULP"):format(rate, x, y, got, exact, wrong_by)
        )
      end
    end
  end
end

--- Checks the default library's bound.
function maths.check_default(gang, type, case, options)
  local bound = case[type] or 0.51
  maths.check(gang, type, case, function(_, _, exact)
    return tonumber(bound) or bound(exact)
  end, options)
end

return maths
