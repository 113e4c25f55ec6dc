-- The reflect pass.
local kernel = require "spec.support.kernel"

describe("reflect", function()
  kernel.each_cpu_gang(function(gang)
    it("answers from the map, and with 0 for an absent key", function()
      local program <close> = gang:compile(
        [[
        export void f(uniform int out[]) {
          out[0] = __nvvm_reflect("A");
          out[1] = __nvvm_reflect("B") * 2;
          out[2] = __nvvm_reflect("ABSENT");
          out[3] = __nvvm_reflect("");
        }]],
        { reflect = { A = 7, B = -3 } }
      )
      local out = kernel.buffer("int", { 9, 9, 9, 9 })
      program.exports.f(out)
      assert.same({ 7, -6, 0, 0 }, out:totable())
    end)
  end)

  -- These run no pass of LLVM's that could remove the dead side.
  local function after_reflect(body, reflect)
    local source = [[
      extern "C" uniform int kept(uniform int);
      extern "C" uniform int dead(uniform int);
      export uniform int f(uniform int n) { %s return n; }]]
    local function pipeline(p)
      p:llvm("function(sroa)")
      p:run("reflect")
    end
    return kernel.translate(source:format(body), "ir", { pipeline = pipeline, reflect = reflect })
  end

  for name, body in pairs {
    ["an if"] = [[if (__nvvm_reflect("LOD") > 1) n = kept(n); else n = dead(n);]],
    ["a conditional expression"] = [[n = __nvvm_reflect("HQ") ? dead(n) : kept(n);]],
    ["a short circuit"] = [[
      if (__nvvm_reflect("LOD") && __nvvm_reflect("HQ")) n = dead(n); else n = kept(n);]],
    ["a loop"] = [[while (__nvvm_reflect("HQ")) n = dead(n); n = kept(n);]],
    ["a variable set on a dead side"] = [[
      uniform int level = 1;
      if (__nvvm_reflect("HQ")) level = n;
      for (uniform int i = 0; i < n; i++) n = level * 2.5f > 2 ? kept(n) : dead(n);]],
  } do
    it("removes the dead side of " .. name, function()
      local ir = after_reflect(body, { LOD = 2 })
      assert.matches("call i32 @kept", ir)
      assert.not_matches("call i32 @dead", ir)
      assert.not_matches("__nvvm_reflect", ir)
    end)
  end

  it("refuses a value that the query cannot hold", function()
    local diagnostics, compiled = kernel.diagnose(
      '\nexport uniform int f() { return __nvvm_reflect("BIG"); }',
      { reflect = { BIG = 1 << 40 } }
    )
    assert.is_false(compiled)
    assert.matches("BIG", diagnostics[1].message)
    assert.equal(2, diagnostics[1].line)
  end)

  it("refuses a key that is not a constant", function()
    kernel.check_diagnostics [[
      export uniform int f(uniform int8 key[]) {
        return __nvvm_reflect(key); // error: string
      }]]
  end)
end)
