-- The keep-rolled pass.
local kernel = require "spec.support.kernel"

--- Whether a loop is left, and whether LLVM was told to pass over it.
local function outcome(range, settings)
  local source = ([[
    export void f(uniform float a[], uniform float out[], uniform int n) {
      float sum = 0;
      for (%s; k++) sum = sum * sum + a[k];
      out[programIndex] = sum + programIndex;
    }]]):format(range)
  local target = { extends = "avx2", passes = { ["keep-rolled"] = settings } }
  local text = kernel.translate(source, "ir", { target = target })
  return { text:find(" = phi ") ~= nil, text:find("heddle.rolled", 1, true) ~= nil }
end

describe("keep-rolled", function()
  it("marks a loop whose end comes from outside", function()
    assert.same({ true, true }, outcome("uniform int k = 0; k < 2 * n + 1"))
  end)

  it("lets LLVM unroll a loop whose trips it can count", function()
    assert.same({ false, false }, outcome("uniform int k = 0; k < 4"))
    assert.is_false(outcome("uniform int k = n; k < n + 4")[2])
    assert.is_false(outcome("uniform int k = 0; k < (n & 3)")[2])
  end)

  it("keeps every loop of a function that has too many", function()
    assert.is_true(outcome("uniform int k = 0; k < 4", { loops = 0 })[1])
  end)
end)
