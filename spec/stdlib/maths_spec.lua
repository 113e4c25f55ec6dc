-- The error bounds in docs/maths.md, checked against the C library.
local kernel = require "spec.support.kernel"
local maths = require "spec.support.maths"

describe("the maths library", function()
  kernel.each_gang(function(gang)
    -- The pipeline does not change the arithmetic, and a float16 is computed as a float.
    local is_chosen, is_optimized = gang.width == 8, gang.pipeline ~= "debug"
    local checks = {
      float16 = is_chosen and is_optimized,
      float = is_chosen or is_optimized,
      double = is_optimized,
    }
    for _, type in ipairs { "float16", "float", "double" } do
      for _, case in ipairs(checks[type] and maths.functions or {}) do
        it(("holds the bound of %s %s"):format(type, case[1]), function()
          maths.check_default(gang, type, case)
        end)
      end
    end

    it("finds whole cube roots exactly", function()
      local roots, cubes = {}, {}
      for i = 1, 500 do
        roots[i], cubes[i] = i - 250, (i - 250) ^ 3
      end
      for _, type in ipairs { "float", "double" } do
        assert.same(roots, maths.run(gang, type, "cbrt(x)", cubes, cubes).each_lane)
      end
    end)

    it("rounds, classifies and splits a float16 as it does a float", function()
      local xs, powers = { 0.0, -0.0, 1 / 0, -1 / 0, 0 / 0, 2 ^ -24, 65504 }, {}
      for i = -40, 40 do
        xs[#xs + 1] = i / 4
      end
      for i in ipairs(xs) do
        powers[i] = (i % 7 - 3) * (i % 2 == 0 and 9 or 60)
      end
      for _, call in ipairs {
        "(double)abs(x) + 32 * (double)round(x) + 1024 * (double)floor(x)",
        "(double)ceil(x) + 32 * (double)trunc(x)",
        "(isnan(x) ? 1 : 0) + (isinf(x) ? 2 : 0) + (isfinite(x) ? 4 : 0)",
        "(float16)ldexp(x, (int)y)",
        "parts(x)",
      } do
        local function text(type)
          local results = maths.run(gang, type, call, xs, powers)
          return (
            (table.concat(results.each_lane, " ") .. table.concat(results.one_by_one, " ")):gsub(
              "-nan",
              "nan"
            )
          )
        end
        assert.equal(text "float", text "float16")
      end
    end)

    it("keeps sines within 1, and gives 1 for cos(0)", function()
      local xs = {}
      for i = 0, 7999 do
        xs[i + 1] = i % 2 * (math.pi / 2 - 4e-4) + i * 1e-7
      end
      for _, results in pairs(maths.run(gang, "float", "max(abs(sin(x)), abs(cos(x)))", xs, xs)) do
        assert.equal(1, results[1])
        assert.equal(1, math.max(table.unpack(results)))
      end
    end)

    it("gives a lane the same result whether or not a neighbour takes the slow path", function()
      local calm, mixed = {}, {}
      for i = 1, 64 do
        calm[i], mixed[i] = i * 0.37, i % 2 == 0 and i * 0.37 or -1e30
      end
      local call = "sin(x) + tan(x) + log(x) + pow(x, y) + fmod(x, y) + log1p(x)"
      local alone, beside =
        maths.run(gang, "float", call, calm, calm), maths.run(gang, "float", call, mixed, calm)
      for i = 2, 64, 2 do
        assert.equal(alone.each_lane[i], beside.each_lane[i])
      end
    end)
  end)
end)
