-- The choice of maths library, fast-math, disable-fma and deterministic code.
local Workspace = require "spec.support.workspace"
local count = require "spec.support.count"
local kernel = require "spec.support.kernel"
local maths = require "spec.support.maths"
local merge = require("heddle.tables").merge

local function is_ordinary(x)
  return math.abs(x) >= 2 ^ -126 and math.abs(x) < 2 ^ 127
end

local function each_optimized(gangs, body)
  gangs(function(gang)
    if gang.pipeline ~= "debug" then
      body(gang)
    end
  end)
end

local function assembly(expression, options)
  local source = ("float f(float x, float y, float z) { return %s; }"):format(expression)
  return (kernel.translate(source, "assembly", merge({ target = "avx512" }, options)))
end

describe("the fast maths library", function()
  local function within_256(x, _, exact)
    return x > -100 and is_ordinary(exact) and 256
  end
  local bounds = {
    exp = within_256,
    log = function(x)
      return x > 0 and is_ordinary(x) and 256
    end,
    pow = function(x, y, exact)
      return x > 0
        and is_ordinary(x)
        and is_ordinary(y)
        and is_ordinary(exact)
        and 64 + 128 * math.abs(math.log(exact, 2))
    end,
  }
  function bounds.atan()
    return 128
  end
  bounds.atan2 = bounds.atan

  each_optimized(kernel.each_gang, function(gang)
    local fast = { math_lib = "fast" }
    for _, case in ipairs(maths.functions) do
      if bounds[case[2]] then
        it("holds the bound of " .. case[1], function()
          maths.check(gang, "float", case, bounds[case[2]], fast)
        end)
      elseif case[2] == "sin" or case[2] == "cos" then
        it("holds the absolute bound of " .. case[1], function()
          local xs, ys, exacts = maths.samples(case, "float")
          for _, results in pairs(maths.run(gang, "float", case[1], xs, ys, fast)) do
            for i, x in ipairs(xs) do
              if math.abs(x) <= 2 ^ 16 then
                assert(math.abs(results[i] - exacts[i]) <= 1.5e-6 + 2e-7 * math.abs(x), x)
                assert(math.abs(results[i]) <= 1, x)
              end
            end
          end
        end)
      end
    end

    it("underflows and overflows", function()
      local xs = { -1 / 0, -200, 0, 200, 1 / 0 }
      assert.same(
        { 0, 0, 1, 1 / 0, 1 / 0 },
        maths.run(gang, "float", "exp(x)", xs, xs, fast).each_lane
      )
    end)
  end)

  it("leaves doubles as they are", function()
    local call = "sin((double)x) + pow((double)x, (double)y)"
    assert.equal(assembly(call, {}), assembly(call, { math_lib = "fast" }))
  end)
end)

describe("the system's maths library", function()
  local system = { math_lib = "system" }

  it("has every function that libm has", function()
    for _, case in ipairs(maths.functions) do
      if not case.estimates and case[2] ~= "sqrt" and case[1]:find(case[2] .. "(", 1, true) then
        local code =
          assembly(case[1] .. " + " .. case[1]:gsub("%f[%w][xy]%f[%W]", "(double)%0"), system)
        assert.matches("%s" .. case[2] .. "f@PLT", code)
        assert.matches("%s" .. case[2] .. "@PLT", code)
      end
    end
  end)

  kernel.each_cpu_gang(function(gang)
    it("gives libm's bits", function()
      local xs, ys, expected = {}, {}, {}
      for i = 1, 37 do
        xs[i], ys[i] = i * 0.37, 3 - i / 7
        expected[i] = math.cos(xs[i]) + xs[i] ^ ys[i]
      end
      local results = maths.run(gang, "double", "cosine(x) + pow(x, y)", xs, ys, system)
      assert.same({ each_lane = expected, one_by_one = expected }, results)
    end)

    it("is called once for each running lane", function()
      local program <close> = gang:compile(
        [[
        static uniform int calls;
        export uniform float erff(uniform float x) { return ++calls; }
        export uniform int count(uniform int on[], uniform float out[]) {
          calls = 0;
          if (on[programIndex]) out[programIndex] = erf(out[programIndex]);
          return calls;
        }]],
        system
      )
      for _, mask in ipairs(gang:masks()) do
        local running = count(table.concat(mask.buffer:totable()), "1")
        assert.equal(
          running,
          program.exports.count(mask.buffer, kernel.buffer("float", gang.width))
        )
      end
    end)
  end)
end)

describe("fast-math", function()
  it("divides by a constant with a multiplication", function()
    assert.matches("vdivps", assembly("x / 3", {}))
    assert.not_matches("vdivps", assembly("x / 3", { fast_math = "legacy" }))
  end)

  it("reassociates when it is balanced, and assumes finite values when it is aggressive", function()
    assert.matches("vaddps", assembly("x + 1 - 1", { fast_math = "legacy" }))
    assert.not_matches("vaddps", assembly("x + 1 - 1", { fast_math = "balanced" }))
    assert.matches("vmulps", assembly("x * 0", { fast_math = "balanced" }))
    assert.not_matches("vmulps", assembly("x * 0", { fast_math = "aggressive" }))
  end)

  it("leaves the library's own arithmetic alone", function()
    local call = "sin(exp(pow(x, y)))"
    assert.equal(assembly(call, {}), assembly(call, { fast_math = "aggressive" }))
  end)
end)

local EVERY_FUNCTION = "x * y + z"
for _, case in ipairs(maths.functions) do
  if not case[1]:find "sine" then
    EVERY_FUNCTION = ("%s + %s + %s"):format(
      EVERY_FUNCTION,
      case[1],
      case[1]:gsub("%f[%w][xy]%f[%W]", "(double)%0")
    )
  end
end

describe("disable-fma", function()
  kernel.each_cpu_gang(function(gang)
    it("rounds the product in a float16's a * b + c, which is otherwise kept whole", function()
      local xs, ys = { 1 + 2 ^ -10 }, { 1 + 2 ^ -9 }
      for result, options in pairs { [2 ^ -20] = {}, [0] = { disable_fma = true } } do
        local results = maths.run(gang, "float16", "x * x - y", xs, ys, options)
        assert.same({ each_lane = { result }, one_by_one = { result } }, results)
      end
    end)
  end)

  it("leaves no fused instruction, in the library either", function()
    assert.matches("vfmadd", assembly("x * y + z", {}))
    assert.not_matches("vfn?m[as]", assembly(EVERY_FUNCTION, { disable_fma = true }))
    assert.not_matches("fma%.", assembly(EVERY_FUNCTION, { disable_fma = true, target = "nvptx" }))
  end)
end)

describe("the command's flags for maths", function()
  local workspace = Workspace.new()

  it("do what the options do", function()
    local source = "float f(float x, float y) { return (exp(x) * y + rcp(x)) / 3 + 1 - 1; }"
    workspace:write("k.ispc", source)
    for flag, options in pairs {
      ["--math-lib=default"] = {},
      ["--math-lib=fast"] = { math_lib = "fast" },
      ["--math-lib=system"] = { math_lib = "system" },
      ["--opt=fast-math"] = { fast_math = "legacy" },
      ["--opt=fast-math:balanced"] = { fast_math = "balanced" },
      ["--opt=disable-fma"] = { disable_fma = true },
      ["--deterministic"] = { deterministic = true },
    } do
      options.target, options.name = "avx2", "k.ispc"
      assert.equal(
        kernel.translate(source, "assembly", options),
        workspace:succeeds("heddle k.ispc --target=avx2 --emit-asm -o - " .. flag)
      )
    end
  end)
end)

describe("options that contradict each other", function()
  for message, options in pairs {
    ["cannot call the system's"] = { deterministic = true, math_lib = "system" },
    ["cannot use fast%-math"] = { deterministic = true, fast_math = "legacy" },
    ["a GPU cannot call"] = { target = "nvptx", math_lib = "system" },
  } do
    it("are refused: " .. message, function()
      local diagnostics, compiled = kernel.diagnose("void f() {}", options)
      assert.is_false(compiled)
      assert.matches(message, tostring(diagnostics))
    end)
  end
end)

describe("deterministic code", function()
  it("has no estimates and no fused instructions", function()
    local code = assembly(EVERY_FUNCTION, { deterministic = true })
    for _, instruction in ipairs { "vfn?m[as]", "vrcp", "vrsqrt" } do
      assert.not_matches(instruction, code)
    end
  end)
end)
