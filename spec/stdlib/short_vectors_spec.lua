-- The short-vector forms of the library, against its scalar forms.
local Workspace = require "spec.support.workspace"
local kernel = require "spec.support.kernel"
local masked = require "spec.support.masked"

local FORMS = {
  ["a"] = [[abs round floor ceil trunc rcp rcp_fast sqrt rsqrt rsqrt_fast isnan isinf isfinite
    sin cos tan asin acos atan sinh cosh tanh exp expm1 log log1p cbrt erf erfc]],
  ["a, b"] = "min max fmod atan2 pow",
  ["a, b, c"] = "clamp",
}

-- Counts, for each lane, the elements that are near the scalar form's.
local CHECK = [[
template <typename T, int N> void check_$NAME(uniform int out[], uniform float step) {
  T<N> a, b, c;
  for (uniform int i = 0; i < N; i++) {
    a[i] = step * (i + 1);
    b[i] = 0.7 - step * i;
    c[i] = 0.75;
  }
  T<N> all = $NAME($WHOLE);
  for (uniform int i = 0; i < N; i++)
    out[programIndex] += abs(all[i] - $NAME($ELEMENTS)) <= 0.001 * abs(all[i]);
}
export void run_$NAME(uniform int out[], uniform float step) {
  check_$NAME<uniform float, 5>(out, step);
  check_$NAME<varying float, 2>(out, step);
}
]]

describe("each short-vector form", function()
  local names, source = {}, {}
  for _, arguments in ipairs { "a", "a, b", "a, b, c" } do
    for name in FORMS[arguments]:gmatch "%S+" do
      local fields = { NAME = name, WHOLE = arguments, ELEMENTS = arguments:gsub("%a", "%0[i]") }
      names[#names + 1], source[#source + 1] = name, CHECK:gsub("%$(%u+)", fields)
    end
  end
  kernel.each_gang(function(gang)
    local exports = gang:load(table.concat(source))

    it("agrees with the scalar form, at both rates", function()
      for _, name in ipairs(names) do
        local out = kernel.buffer("int", gang.width)
        exports["run_" .. name](out, 0.13)
        assert.same({ 7, 7 }, { out[1], out[gang.width] }, name)
      end
    end)
  end)
end)

masked.describe("a short-vector form", {
  declare = "#include <short_vec.isph>",
  {
    "takes mixed rates, and a scalar for a vector",
    [[int<3> a = { x, -x, 2 }; uniform int<3> b = { 5, u, -u };
      int<3> c = clamp(max(abs(a), b), 0, 12); r = c.x + 100 * c.y + 10000 * c.z;]],
    function(x)
      return math.min(math.max(x, 5), 12) + 100 * math.min(math.max(x, 3), 12) + 20000
    end,
  },
  {
    "of a uniform vector has every element, whichever lanes run",
    [[uniform double<35> a; for (uniform int i = 0; i < 35; i++) a[i] = i + u;
      uniform double<35> b = pow(a, 2); r = round(b[x] + b[34]);]],
    function(x)
      return (x + 3) * (x + 3) + 37 * 37
    end,
  },
  {
    "selects whole vectors or elements",
    [[uniform int<2> a = { 1, 2 }, b = { 3, 4 }; uniform bool<2> first = { true, false };
      uniform int<2> c = select<int, 2>(first, a, b); int<2> d = select(x > 9, c, b);
      r = 10 * d.x + d.y;]],
    function(x)
      return x > 9 and 14 or 34
    end,
  },
})

describe("the standard headers", function()
  local workspace = Workspace.new()

  it("decide whether the forms compete with a program's own", function()
    local source = [[
      uniform double<2> abs(uniform double<2> a) { return 7; }
      export uniform float f() { uniform float<2> a = -1; return abs(a).x; }]]
    for header, expected in pairs { ["stdlib.isph"] = 7, ["short_vec.isph"] = 1 } do
      local include = ('#include "%s"\n'):format(header)
      local program <close> = kernel.compile(include .. include .. source)
      assert.equal(expected, program.exports.f())
    end
  end)

  it("are not files that a build depends on", function()
    workspace:write("k.ispc", "#include <short_vec.isph>\n")
    local result = workspace:run "heddle k.ispc -M -o k.o"
    assert.equal(0, result.status, result.errors)
    assert.is_nil((result.output .. (workspace:read "k.o" or "")):match "short_vec")
  end)

  it("do not include AMX", function()
    kernel.check_diagnostics "#include <amx.isph> // error: AMX is not supported"
  end)

  it("have no text, so an element of the wrong type is an error at the call", function()
    kernel.check_diagnostics "int<2> f(int<2> a) { return sin(a); } // error: sin(varying int32)"
  end)
end)
