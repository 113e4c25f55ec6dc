-- Specializing an export on its arguments' values.
local Workspace = require "spec.support.workspace"
local guarded = require "guarded"
local kernel = require "spec.support.kernel"

local SOURCE = [[
struct Tap { int16 offset; float weight; };
export void filter(const uniform float x[], uniform float y[], uniform int n,
                   const uniform Tap taps[], uniform int count, uniform bool negate,
                   uniform float bias) {
  foreach (i = 0 ... n) {
    float sum = 0;
    for (uniform int k = 0; k < count; k++)
      sum += taps[k].weight * x[i + taps[k].offset];
    y[i] = (negate ? -sum : sum) + 1 / bias;
  }
}]]

local BAKED = { filter = { taps = { 0, 0.5, 2, 4 }, count = 2, negate = true, bias = 0.25 } }

local function check_call(program, taps, negate, bias)
  local n, x, bytes, expected = 37, {}, {}, {}
  for i = 1, n + 3 do
    x[i] = i * i % 11
  end
  for k = 1, #taps, 2 do
    bytes[#bytes + 1] = ("i2xxf"):pack(taps[k], taps[k + 1])
  end
  for i = 1, n do
    local sum = 0
    for k = 1, #taps, 2 do
      sum = sum + taps[k + 1] * x[i + taps[k]]
    end
    expected[i] = (negate and -sum or sum) + 1 / bias
  end
  local y = kernel.buffer("float", n)
  local table_buffer = require("heddle").frombytes("uint8", table.concat(bytes))
  program.exports.filter(kernel.buffer("float", x), y, n, table_buffer, #taps // 2, negate, bias)
  assert.same(expected, y:totable())
end

describe("specialization", function()
  kernel.each_gang(function(gang)
    it("is right for the baked values and for any other", function()
      local program <close> = gang:compile(SOURCE, { specialize = BAKED })
      check_call(program, { 0, 0.5, 2, 4 }, true, 0.25)
      check_call(program, { 0, 0.5, 2, 8 }, true, 0.25)
      check_call(program, { 1, 0.5, 2, 4 }, true, 0.25)
      check_call(program, { 0, 0.5, 2, 4, 3, 1 }, true, 0.25)
      check_call(program, { 0, 0.5 }, true, 0.25)
      check_call(program, { 0, 0.5, 2, 4 }, false, 0.25)
      check_call(program, { 0, 0.5, 2, 4 }, true, 0.5)
    end)

    it("tells -0 from 0", function()
      local program <close> = gang:compile(SOURCE, { specialize = { filter = { bias = 0.0 } } })
      check_call(program, { 0, 1 }, false, 0.0)
      check_call(program, { 0, 1 }, false, -0.0)
    end)
  end)

  describe("of a table", function()
    local source = [[
      static noinline uniform int at(const uniform int t[], uniform int i) { return t[i]; }
      export uniform int sum(const uniform int t[], uniform int first, uniform int n) {
        uniform int total = 0;
        for (uniform int i = first; i < n; i++) total += t[i];
        return total;
      }
      export uniform int walk(const uniform int t[], uniform int n) {
        uniform int total = at(t, n - 1);
        for (const uniform int *uniform p = t; p != t + n; p++) total += *p;
        return total + t[5];
      }
      export void gather(const uniform int t[], uniform int x[]) {
        foreach (i = 0 ... 8) x[i] = t[x[i] & 1] + 100 * t[x[i] & 7] + 10000 * t[i];
      }
      export uniform int write(const uniform int t[]) {
        ((uniform int *uniform)t)[0] = 9;
        return t[0] + t[1];
      }
      static noinline uniform int *uniform entry(const uniform int t[]) {
        return (uniform int *uniform)t + t[0];
      }
      export uniform int write_found(const uniform int t[]) {
        *entry(t) = 9;
        return t[1] + t[2];
      }]]
    local baked = { t = { 1, 2, 3 } }
    local values = { sum = baked, walk = baked, gather = baked, write = baked, write_found = baked }

    kernel.each_gang(function(gang)
      local exports = gang:load(source, { specialize = values })
      it("reads the caller's array beyond the baked part", function()
        local t = kernel.buffer("int", { 1, 2, 3, 4, 5, 6, 7, 8 })
        assert.same(
          { 6, 36, 50 },
          { exports.sum(t, 0, 3), exports.sum(t, 0, 8), exports.walk(t, 8) }
        )
        local x = kernel.buffer("int", { 7, 6, 5, 4, 3, 2, 1, 0 })
        exports.gather(t, x)
        assert.same({ 10802, 20701, 30602, 40501, 50402, 60301, 70202, 80101 }, x:totable())
      end)

      it("sees changes, during a call and between calls", function()
        local t = kernel.buffer("int", { 1, 2, 3 })
        assert.same({ 11, 9 }, { exports.write(t), t[1] })
        assert.equal(14, exports.sum(t, 0, 3))
      end)

      it("sees a write through a pointer that a function returns", function()
        assert.equal(12, exports.write_found(kernel.buffer("int", { 1, 2, 3 })))
      end)
    end)

    it("reads nothing on the page after a shorter array", function()
      local program <close> = kernel.compile(source, { specialize = values })
      assert(guarded.isolate(function()
        local function sum(t)
          return program.exports.sum(t, 0, 2)
        end
        assert.equal(3, (guarded.run(sum, { { initial = ("i4i4"):pack(1, 2), low = 0 } }, true, 0)))
      end))
    end)

    it("holds the entries that lanes index in constants", function()
      local text = kernel.translate(
        "export void f(const uniform int t[], uniform int x[]) {"
          .. " x[programIndex] = t[x[programIndex] & 3]; }",
        "ir",
        { target = "avx2", specialize = { f = { t = { 1001, 1002, 1003, 1004 } } } }
      )
      assert.matches("<i32 1001, i32 1002", text)
    end)
  end)

  it("folds the values into the code", function()
    local source = [[
      export uniform int f(const uniform int t[], uniform int n) {
        uniform int product = 1;
        for (uniform int i = 0; i < n; i++) product *= t[i];
        return product;
      }]]
    local values = { f = { n = 3, t = kernel.buffer("int", { 101, 103, 107 }) } }
    assert.matches(
      tostring(101 * 103 * 107),
      kernel.translate(source, "ir", { specialize = values })
    )
  end)

  it("compiles a variant once, and closes it with its program", function()
    local program = kernel.compile(SOURCE)
    local variant = program:specialize(BAKED)
    check_call(variant, { 0, 0.5, 2, 4 }, true, 0.25)
    assert.equal(variant, (program:specialize(BAKED)))
    assert.is_not.equal(variant, (program:specialize { filter = { count = 2 } }))
    variant:close()
    variant = program:specialize(BAKED)
    check_call(variant, { 0, 1 }, true, 1)
    program:close()
    assert.error_matches(function()
      check_call(variant, { 0, 1 }, true, 1)
    end, "closed")
  end)

  for message, values in pairs {
    ["no such export"] = { filtre = { n = 1 } },
    ["no such parameter"] = { filter = { m = 1 } },
    ["number 1 is not a uniform int32"] = { filter = { n = 1.5 } },
    ["number 1 is not a uniform int16"] = { filter = { taps = { 40000, 1 } } },
    ["too many numbers"] = { filter = { n = { 1, 2 } } },
    ["in the middle"] = { filter = { taps = { 1, 2, 3 } } },
    ["only what is const"] = { filter = { y = { 1 } } },
    ["at most 4096 bytes"] = { filter = { x = kernel.buffer("float", 1025) } },
    ["from 1 to"] = { filter = { x = {} } },
  } do
    it("reports: " .. message, function()
      local diagnostics, compiled = kernel.diagnose(SOURCE, { specialize = values })
      assert.is_false(compiled)
      assert.matches(message, diagnostics[1].message)
    end)
  end

  local workspace = Workspace.new()

  it("takes values on the command line", function()
    workspace:write(
      "k.ispc",
      [[
      export uniform int f(uniform int a) {
        uniform int x = 1;
        for (uniform int i = 0; i < a; i++) x *= 3;
        return x;
      }]]
    )
    local command = "heddle k.ispc --emit-llvm-text -o - --specialize="
    assert.matches("2187", workspace:run(command .. "f.a=7").output)
    assert.equal(2, workspace:run(command .. "f.a").status)
    assert.equal(2, workspace:run(command .. "f.a=seven").status)
  end)
end)
