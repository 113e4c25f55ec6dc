-- The lower-foreach pass.
local count = require "spec.support.count"
local kernel = require "spec.support.kernel"

local INT_MAX, INT_MIN = 0x7fffffff, -0x80000000

describe("lower-foreach", function()
  kernel.each_cpu_gang(function(gang)
    local exports = gang:load [[
      export void visit(uniform int seen[], uniform int first, uniform int last) {
        foreach (i = first ... last) seen[i - first] += 1;
      }
      export void carry(uniform int out[], uniform int n) {
        int sum = 100;
        uniform int gangs = 0;
        foreach (i = 0 ... n) { sum += i; gangs++; }
        foreach (i = gangs ... 2 * gangs) sum += 1000;
        out[0] = reduce_add(sum);
        out[1] = gangs;
      }
      static inline void add_row(uniform int out[], uniform int n) {
        foreach (j = 0 ... n) out[j] += 1;
      }
      export void nest(uniform int out[], uniform int rows[], uniform int n) {
        foreach (i = 0 ... n) { rows[i] = i; unmasked { add_row(out, n); } }
      }]]
    local width = gang.width
    local counts = { 0, 1, width - 1, width, width + 1, 2 * width, 3 * width + 2 }

    local function check_visits(first, last)
      local seen, expected = kernel.buffer("int", 5 * width), {}
      for i = 1, #seen do
        expected[i] = i <= last - first and 1 or 0
      end
      exports.visit(seen, first, last)
      assert.same(expected, seen:totable(), ("%d ... %d"):format(first, last))
    end

    it("visits each index once, up to the ends of int", function()
      for _, length in ipairs(counts) do
        for _, first in ipairs { 0, 3, -5, INT_MIN, INT_MAX - length } do
          check_visits(first, first + length)
        end
      end
    end)

    it("visits nothing in a backward range", function()
      check_visits(5, 2)
      check_visits(INT_MAX, INT_MIN)
      check_visits(1, INT_MIN)
    end)

    it("carries values through the main loop and the tail", function()
      for _, n in ipairs(counts) do
        local out, gangs = kernel.buffer("int", 2), (n + width - 1) // width
        exports.carry(out, n)
        assert.same({ 100 * width + n * (n - 1) // 2 + 1000 * gangs, gangs }, out:totable())
      end
    end)

    it("runs a foreach that is inlined into another", function()
      local n = 2 * width + 1
      local out, rows = kernel.buffer("int", n + 1), kernel.buffer("int", n + 1)
      exports.nest(out, rows, n)
      assert.same({ 3, 3, 0 }, { out[1], out[n], out[n + 1] })
      assert.same({ n - 1, 0 }, { rows[n], rows[n + 1] })
    end)
  end)

  local function stores(loop, pipeline)
    local source = [[
      export void f(uniform float x[], uniform int n) { %s x[i] = 3 * x[i]; }]]
    local ir = kernel.translate(source:format(loop), "ir", { target = "avx2", pipeline = pipeline })
    assert.not_matches("call [^\n]*@heddle", ir)
    return {
      bodies = count(ir, "= fmul"),
      plain = count(ir, "store <8 x float>"),
      masked = count(ir, "call void @llvm.masked.s"),
    }
  end

  it("masks only the tail", function()
    local counts = stores("foreach (i = 0 ... n)", "release")
    assert.equal(1, counts.masked)
    assert.is_true(counts.plain > 0)
  end)

  it("leaves no tail for whole gangs", function()
    local counts = stores("foreach (i = 0 ... 8000)", "release")
    assert.equal(0, counts.masked)
    assert.equal(counts.bodies, counts.plain)
  end)

  it("keeps one copy of the body in the debug pipeline", function()
    assert.equal(1, stores("foreach (i = 0 ... n)", "debug").bodies)
  end)

  it("is still right on a loop whose shape another pass has changed", function()
    local program <close> = kernel.compile(
      "export void f(uniform int x[], uniform int n) { foreach (i = 0 ... n) x[i] = i + 1; }",
      {
        width = 4,
        pipeline = function(p)
          p:llvm("function(sroa, simplifycfg, loop(loop-rotate))")
          p:run("lower-foreach")
        end,
      }
    )
    local x = kernel.buffer("int", 8)
    program.exports.f(x, 6)
    assert.same({ 1, 2, 3, 4, 5, 6, 0, 0 }, x:totable())
  end)
end)
