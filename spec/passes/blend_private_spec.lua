-- The blend-private pass.
local kernel = require "spec.support.kernel"

describe("blend-private", function()
  kernel.each_cpu_gang(function(gang)
    local exports = gang:load [[
      static inline void set(int &target, int value) { target = value; }
      export void by_reference(uniform int out[], uniform int on[]) {
        int x = -1;
        if (on[programIndex]) set(x, programIndex);
        out[programIndex] = x;
      }
      export void at_index(uniform int out[], uniform int on[], uniform int at, uniform int n) {
        int table[5];
        for (uniform int i = 0; i < n; i++) table[i] = i;
        if (on[programIndex]) table[at] = 100;
        int sum = 0;
        for (uniform int i = 0; i < n; i++) sum += table[i];
        out[programIndex] = sum;
      }
      export uniform int past_the_end(uniform int n) {
        uniform int before = 1, small[programCount + 1], after = 2;
        foreach (i = 0 ... n) small[i] = 10;
        return before + small[n - 1] + after;
      }]]

    it("keeps idle lanes of a local", function()
      for _, mask in ipairs(gang:masks()) do
        local out = kernel.buffer("int", gang.width)
        exports.by_reference(out, mask.buffer)
        local expected = gang:lanes(function(lane)
          return mask.on[lane] and lane or -1
        end)
        assert.same(expected, out:totable(), mask.name)
      end
    end)

    it("keeps idle lanes of an array element", function()
      for _, mask in ipairs(gang:masks()) do
        for at = 0, 4 do
          local out = kernel.buffer("int", gang.width)
          exports.at_index(out, mask.buffer, at, 5)
          local expected = gang:lanes(function(lane)
            return mask.on[lane] and 110 - at or 10
          end)
          assert.same(expected, out:totable(), mask.name)
        end
      end
    end)

    it("does not follow a wild index when no lane is on", function()
      for _, at in ipairs { 1 << 28, -(1 << 28) } do
        local out = kernel.buffer("int", gang.width)
        exports.at_index(out, kernel.buffer("int", gang.width), at, 5)
        assert.equal(10, out[1])
      end
    end)

    it("handles a gang that straddles the end of a uniform array", function()
      assert.equal(13, exports.past_the_end(gang.width + 1))
    end)
  end)

  it("lets a local that is set through a reference live in registers", function()
    local source = [[
      struct Pair { float a, b; };
      static inline void set(float &target, float value) { target = value; }
      export void f(uniform float x[]) {
        Pair pair = { 1, 2 };
        if (x[programIndex] > 0) set(pair.b, x[programIndex]);
        x[programIndex] = pair.a + pair.b;
      }]]
    assert.not_matches("alloca", (kernel.translate(source, "ir", { target = "avx2" })))
  end)

  it("never writes idle lanes of a local that another thread may know", function()
    local source = [[
      extern "C" void share(uniform int data[]);
      export void f(uniform int on[]) {
        uniform int data[programCount];
        share(data);
        if (on[programIndex]) data[programIndex] = 1;
        share(data);
      }]]
    assert.matches("llvm.masked.store", (kernel.translate(source, "ir", { target = "avx512" })))
  end)
end)

describe("a large local with no initializer", function()
  local SOURCE = [[
    static inline void set(varying float &to, float value) { to = value; }
    export void f(uniform float x[]) {
      float t[80], v = x[programIndex];
      if (v != 0) { $STORE; }
      x[programIndex] = t[70];
    }]]
  kernel.each_cpu_gang(function(gang)
    for _, store in
      ipairs(gang.pipeline == "debug" and {} or {
        "t[70] = v + 12345",
        "set(t[70], v + 12345)",
        "for (uniform int i = 68; i < 72; i++) t[i] = v + 12345",
      })
    do
      it("gets nothing from the idle lanes of " .. store, function()
        local program <close> = gang:compile((SOURCE:gsub("%$STORE", store)))
        local x = kernel.buffer("float", gang.width)
        x[1] = 1
        program.exports.f(x)
        assert.equal(12346, x[1])
        assert.is_not.equal(12345, x[2])
      end)
    end
  end)
end)

describe("a blend of a vector in memory", function()
  it("does not become one of AVX's masked stores", function()
    local source = [[
      unmasked void f(varying float *uniform x, varying int *uniform y, int k) {
        *x = min(*x, 0.5f);
        *y = select(k > 0, k, *y);
      }]]
    assert.not_matches("maskmov", (kernel.translate(source, "assembly", { target = "avx2" })))
  end)
end)
