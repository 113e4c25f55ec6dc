-- Random kernels do what their scalar references do, under both pipelines, and touch nothing else.
-- HEDDLE_SEEDS=FIRST-LAST chooses the seeds.
local check = require "spec.random_kernels.check"
local guarded = require "guarded"
local kernel = require "spec.support.kernel"

describe("random kernels", function()
  check.each_batch(os.getenv("HEDDLE_SEEDS") or "1-60", function(from, to)
    it(("match the reference for seeds %d to %d"):format(from, to), function()
      local failures, _, runs = check.batch(from, to)
      assert.same({}, failures)
      assert.is_true(runs >= to - from)
    end)
  end)
end)

describe("a guarded array", function()
  --- Returns how a statement fares on three bytes, of which the second is a gap.
  local function outcome(statement, at_end, racing_calls)
    local source = "export void f(uniform int8 a[], uniform int8 b[]) { %s }"
    local _, note = guarded.isolate(function(note)
      local f = kernel.compile(source:format(statement), { pipeline = "debug" }).exports.f
      local array = { initial = "abc", gaps = "\0\1\0", low = 0 }
      local strayed
      for _ = 1, racing_calls and 1000 or 1 do
        local _, contents
        _, contents, strayed = guarded.run(function(a)
          f(a, a)
        end, { array }, at_end, racing_calls or 0)
        note(strayed and "strayed" or contents[1])
        if strayed then
          break
        end
      end
    end)
    return note
  end

  it("gives back what was written", function()
    assert.equal("cbc", outcome("a[0] = a[2];", true))
  end)

  it("faults on a read just past either end", function()
    assert.matches("Segmentation fault", outcome("a[0] = a[3];", true))
    assert.matches("Segmentation fault", outcome("a[0] = a[-1];", false))
  end)

  it("notices a write beside it", function()
    assert.equal("strayed", outcome("a[-1] = 0;", true))
  end)

  it("notices a gap that is written back while the rival writes it", function()
    local slow_copy =
      "uniform int8 kept = a[1]; for (uniform int i = 0; i < 9999; i++) a[0] += b[2]; b[1] = kept;"
    assert.equal("strayed", outcome(slow_copy, true, 50))
  end)
end)
