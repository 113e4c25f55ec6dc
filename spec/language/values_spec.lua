-- Constants and conversions: what an expression computes, folded and at run time.
local kernel = require "spec.support.kernel"

local gang = kernel.gangs[1]

--- Each case is { expression, value }. One kernel evaluates them all.
local function evaluates(prelude, cases)
  local lines = {}
  for i, case in ipairs(cases) do
    lines[i] = ("out[%d] = %s;"):format(i - 1, case[1])
  end
  local source = "%s\nexport void f(uniform double out[], uniform int one) {\n%s\n}"
  local program <close> = gang:compile(source:format(prelude, table.concat(lines, "\n")))
  local out = kernel.buffer("double", #cases)
  program.exports.f(out, 1)
  for i, case in ipairs(cases) do
    assert.equal(case[2], out[i], case[1])
  end
end

local function to_float(value)
  return (string.unpack("f", string.pack("f", value)))
end

describe("literals", function()
  it("are read in every integer form", function()
    evaluates("", {
      { "0b1100", 12 },
      { "0xfF", 255 },
      { "010", 10 },
      { "2k", 2048 },
      { "3M", 3 << 20 },
      { "6GuLL", 6 << 30 },
      { "10Gll", 10 << 30 },
      { "-1u", 0xffffffff },
      { "-1l", -1 },
      { "-0x80000000", 0x80000000 },
      { "-4294967296", -(1 << 32) },
      { "sizeof(1ll)", 8 },
      { "0xffffffffffffffff > 0", 1 },
    })
  end)

  it("are read in every floating-point form, and rounded to their type", function()
    evaluates("", {
      { "0.1", to_float(0.1) },
      { "0.1d", 0.1 },
      { "1.234d+3", 1234 },
      { "1e-1D", 0.1 },
      { ".5", 0.5 },
      { "5.", 5 },
      { "2f", 2 },
      { "0x1.8p+1", 3 },
      { "0x1.921fb54442d18p+1d", math.pi },
      { "3.14159f16", 3.140625 },
      { "-65520.f16", -math.huge },
      { "6e-8f16", 2 ^ -24 },
      { "sizeof(1f16)", 2 },
      { "1e99999999999999999999", math.huge },
    })
  end)
end)

describe("operands", function()
  it("meet in the more general type, with no promotion to int", function()
    evaluates("enum E { A = 2, B, NEGATIVE = -1 };", {
      { "(int8)100 + (int8)100", -56 },
      { "(int8)100 + 100", 200 },
      { "(uint8)200 << 1", 144 },
      { "-1 < 1u", 0 },
      { "-1 < (uint8)1", 1 },
      { "3ll * 0.5", 0 },
      { "3 * 0.5", 1.5 },
      { "-7 / 2", -3 },
      { "-7 % 2", -1 },
      { "-8 >> 1u", -4 },
      { "true + true", 2 },
      { "B * 1.5", 4.5 },
      { "NEGATIVE + 0", -1 },
      { "(bool)0.25", 1 },
      { "one ? 1 : 2.5", 1 },
      { "(1, 2)", 2 },
      { "1 + 2 * 3 << 1 | 1 ^ 3 & 2", 15 },
    })
  end)

  it("of a compound assignment take the target's type first", function()
    evaluates("uniform int i = 10, n = -10; uniform int8 b = 100; enum E { A, B }; uniform E e;", {
      { "i += -0.5", 10 },
      { "n /= 2u", -5 },
      { "b /= 300", 2 },
      { "b--", 2 },
      { "b", 1 },
      { "++e == B", 1 },
      { "i = n = 3.7", 3 },
    })
  end)

  it("fold to what they compute at run time", function()
    local random = kernel.random(1)
    local types = { "int8", "uint8", "int16", "uint16", "int", "uint", "int64", "uint64", "float" }
    local operators = { "+", "-", "*", "/", "<", ">=", "==", "%", "&", "|", "^" }
    local cases = {}
    for i = 1, 300 do
      local left, right = types[random(1, #types)], types[random(1, #types)]
      local has_float = left == "float" or right == "float"
      local operator = operators[random(1, has_float and 7 or #operators)]
      -- A negative float has no defined unsigned value, and a zero divisor no quotient.
      local a, b = random(has_float and 0 or -30000, 30000), random(1, 127)
      local folded = ("(%s)%d %s (%s)%d"):format(left, a, operator, right, b)
      local computed = ("(%s)(one * %d) %s (%s)(one * %d)"):format(left, a, operator, right, b)
      if operator:find("[-+*]") and (left:find("^int[81]") and right:find("int[81]")) then
        folded, computed = "0", "0" -- could overflow a small signed type
      end
      cases[i] = { ("(%s) == (%s)"):format(folded, computed), 1 }
    end
    evaluates("", cases)
  end)
end)

describe("sizeof", function()
  it("follows the layout of C and of ISPC", function()
    local width = gang.width
    evaluates(
      [[
      struct Padded { int8 a; double b; int16 c; };
      struct Mixed { uniform int8 a; float b; };
      typedef float Row[3];
      const uniform int N = 2 + 1;
      uniform float sized[N * 2], counted[][] = { { 1 }, { 1, 2, 3 } };
      Row *row;]],
      {
        { "sizeof(float)", 4 * width },
        { "sizeof(uniform Padded)", 24 },
        { "sizeof(Mixed)", 8 * width },
        { "sizeof(uniform float<3>)", 16 },
        { "sizeof(varying float<3>)", 12 * width },
        { "sizeof(uniform int8<5>)", 8 },
        { "sizeof sized", 24 },
        { "sizeof(counted)", 24 },
        { "sizeof(float * uniform)", 8 },
        { "sizeof(*(Row * uniform)NULL)", 12 },
        { "sizeof(uniform size_t)", 8 },
        { "sizeof(uniform int (* uniform [3])(int))", 24 },
      }
    )
  end)
end)

describe("overloads", function()
  local function family(name, ...)
    local text = ""
    for i, parameters in ipairs { ... } do
      text = text .. ("uniform int %s(%s) { return %d; }\n"):format(name, parameters, i)
    end
    return text
  end
  local variables = [[
    uniform int ui; int vi; uniform float uf; float vf; int16 vs; const int ci = programIndex;
    const uniform float table[2] = { 1, 2 }; uniform float data[2];]]

  it("prefer an exact match, then widening, broadcasting and converting", function()
    evaluates(
      variables
        .. family("rate", "uniform float", "float")
        .. family("widen", "int", "int8")
        .. family("spread", "int", "uniform float")
        .. family("pair", "int, int", "float, float", "uniform int, uniform int"),
      {
        { "rate(uf)", 1 },
        { "rate(vf)", 2 },
        { "rate(ui)", 1 },
        { "rate((float)ui)", 1 },
        { "widen(vs)", 1 },
        { "spread(ui)", 1 },
        { "pair(ui, 1)", 3 },
        { "pair(vi, ui)", 1 },
        { "pair(0, vf)", 2 },
        { "pair(vi, 1.)", 1 },
        { "pair(vf, -1)", 2 },
        { "pair(vf, ci)", 2 },
        { "pair(vf, ci + 1)", 2 },
      }
    )
  end)

  it("tell references and pointers apart by const", function()
    evaluates(
      variables
        .. family("by_reference", "int &", "const int &")
        .. family("by_pointer", "uniform float p[]", "const uniform float p[]", "void * uniform"),
      {
        { "by_reference(vi)", 1 },
        { "by_reference(ci)", 2 },
        { "by_reference(vi + 1)", 2 },
        { "by_reference(ui)", 2 },
        { "by_pointer(data)", 1 },
        { "by_pointer(table)", 2 },
        { "by_pointer(&ui)", 3 },
      }
    )
  end)

  it(
    "pass a reference on as one, and convert for a const reference only as a last resort",
    function()
      evaluates(
        variables
          .. family("take", "float", "float &", "const float &")
          .. family("last", "const float &", "double")
          .. [[uniform int plain(float &r) { return take(r); }
             uniform int constant(const float &r) { return take(r); }
             uniform int copied(const float c) { return take(c); }]],
        {
          { "take(vf)", 1 },
          { "plain(vf)", 2 },
          { "constant(vf)", 3 },
          { "copied(vf)", 1 },
          { "last(vf)", 1 },
          { "last(uf)", 2 },
        }
      )
    end
  )

  it("of types take 'unsigned' in any declarator", function()
    evaluates(
      [[
      typedef int16 Short;
      uniform int first(uniform unsigned Short *uniform, uniform unsigned Short);
      uniform int first(uniform unsigned Short *uniform p, uniform unsigned Short n) {
        return *p + n;
      }
      uniform unsigned Short most = -1;]],
      { { "(uniform unsigned Short)-1", 65535 }, { "first(&most, 0)", 65535 } }
    )
  end)

  it("join the library's, and win a tie", function()
    evaluates(
      [[
      uniform int max(uniform int a, uniform int b) { return 42; }
      struct V { int x; };
      uniform int min(uniform V v) { return v.x; }
      uniform V seven = { 7 };
      uniform int floor = 3;
      typedef uniform int ceil;
      typedef unsigned int8 uint8;
      uniform float twice(uniform float x) { uniform float abs = abs(x); return 2 * abs; }]],
      {
        { "max(1, 2)", 42 },
        { "max(1.5, 2.5)", 2.5 },
        { "min(seven)", 7 },
        { "min(4, 5)", 4 },
        { "floor + (ceil)1.5", 4 },
        { "twice(-2)", 4 },
      }
    )
  end)

  it("are chosen by the type of a function pointer", function()
    evaluates(family("pick", "uniform int", "uniform float") .. [[
      typedef uniform int (* uniform OfFloat)(uniform float);
      uniform int apply(OfFloat f) { return f(0); }
      OfFloat chosen[] = { pick, &pick };
      uniform int (* uniform least)(uniform int, uniform int) = min;]], {
      { "apply(pick)", 2 },
      { "(*chosen[one])(0)", 2 },
      { "((OfFloat)pick)(0)", 2 },
      { "least(4, 3)", 3 },
    })
  end)

  it("fill in default arguments", function()
    evaluates(
      [[
      uniform int sum(uniform int a, uniform int b = 20, const uniform int &c = 300);
      uniform int sum(uniform int a, uniform int b, const uniform int &c) { return a + b + c; }]],
      {
        { "sum(1)", 321 },
        { "sum(1, 2)", 303 },
        { "sum(1, 2, 3)", 6 },
      }
    )
  end)
end)
