-- The drop-zero-adds pass.
local kernel = require "spec.support.kernel"

local function source_of(ending)
  return ([[
    export void f(uniform float x[], uniform float out[], uniform int n) {
      foreach (i = 0 ... n) {
        float sum = 0;
        sum += x[i];
        out[i] = %s;
      }
    }]]):format(ending)
end

describe("drop-zero-adds", function()
  -- What each gives for -0 and for 3.
  local endings = {
    ["1 / sum"] = { math.huge, string.unpack("f", string.pack("f", 1 / 3)), keeps = true },
    ["1 / (sum < 5 ? sum * 4 : 2) > 0"] = { 1, 1, keeps = true },
    ["intbits(-sum) >> 31"] = { 1, 1, keeps = true },
    ["sum * sum"] = { 0, 9 },
    ["(int)(sum * 3)"] = { 0, 9 },
  }

  for ending, expected in pairs(endings) do
    it(("%s the zero before %s"):format(expected.keeps and "keeps" or "drops", ending), function()
      local ir = kernel.translate(source_of(ending), "ir", { target = "avx2" })
      assert.equal(expected.keeps == true, ir:find("fadd [^\n]*zeroinitializer") ~= nil)
    end)
  end

  kernel.each_cpu_gang(function(gang)
    it("changes no lane", function()
      for ending, expected in pairs(endings) do
        local program <close> = gang:compile(source_of(ending))
        local n = gang.width + 3
        local x, out = kernel.buffer("float", n), kernel.buffer("float", n)
        for i = 1, n do
          x[i] = i % 2 == 1 and -0.0 or 3
        end
        program.exports.f(x, out, n)
        for i = 1, n do
          assert.equal(expected[2 - i % 2], out[i], ending)
        end
      end
    end)
  end)
end)
