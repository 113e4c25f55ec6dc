-- Deterministic code gives the same bits on every target, at every width and in every pipeline.
local kernel = require "spec.support.kernel"
local maths = require "spec.support.maths"

local EXPRESSIONS = {
  "x * y + x / 3 - y * y",
  "min(x, y) * max(x, y) + sqrt(x * x + y * y)",
  "(int)x",
  "(int)x * 3 / 3",
  "(uint32)x",
  "(uint8)x",
  "(int64)x",
  "(uint64)x",
  "(uint32)x << (int)y",
  "(int64)x >> (int)y",
}

-- Each expression has its own run of arguments, and an export that evaluates it.
local function workload(type)
  local cases = table.move(maths.functions, 1, #maths.functions, 1, {})
  for _, expression in ipairs(EXPRESSIONS) do
    cases[#cases + 1] = {
      expression,
      "pow",
      function(between)
        return between(-1, 1) * 2 ^ between(0, 70), between(-80, 80)
      end,
    }
  end
  local source = {}
  for i, case in ipairs(cases) do
    source[i] = ([[
      export void f%d(PARAMETERS) {
        foreach (i = 0 ... n) { %s x = xs[i], y = ys[i]; out[i] = %s; }
      }]]):format(i, type, case[1])
  end
  return cases, maths.wrappers(type) .. table.concat(source, "\n")
end

local function evaluate(gang, type, library, cases, source)
  local program <close> = gang:compile(source, { deterministic = true, math_lib = library })
  local all = {}
  for i, case in ipairs(cases) do
    local xs, ys = maths.samples(case, type)
    all[i] = maths.apply(program.exports["f" .. i], xs, ys)
  end
  return all
end

describe("deterministic code", function()
  for _, variant in ipairs { "float16 default", "float default", "double default", "float fast" } do
    local type, library = variant:match "(%w+) (%w+)"
    local cases, source = workload(type)
    local expected

    kernel.each_gang(function(gang)
      if gang == kernel.gangs[1] or gang.is_gpu and gang.pipeline == "debug" then
        return
      end
      it(("gives the same bits for %s with the %s library"):format(type, library), function()
        expected = expected or evaluate(kernel.gangs[1], type, library, cases, source)
        for i, results in ipairs(evaluate(gang, type, library, cases, source)) do
          local xs, ys = maths.samples(cases[i], type)
          for j, got in ipairs(results) do
            local first = expected[i][j]
            local is_same = got == first and 1 / got == 1 / first or got ~= got and first ~= first
            if not is_same then
              error(("%s at %a, %a is %a, not %a"):format(cases[i][1], xs[j], ys[j], got, first))
            end
          end
        end
      end)
    end)
  end

  it("holds the library's bounds", function()
    for _, case in ipairs(maths.functions) do
      maths.check_default(kernel.gangs[#kernel.gangs], "float", case, { deterministic = true })
    end
  end)
end)
