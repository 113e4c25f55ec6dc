-- Kernels built in Lua that could mean something other than they read.
local heddle = require "heddle"

local INT = "uniform int"

--- What `body` returns for x = { 1, 2, 3 } and n = 3.
local function result(body)
  local program <close>, diagnostics = heddle.compile {
    build = function(k)
      k.export("f", { { "x", "uniform int[]" }, { "n", INT } }, "uniform double", function(x, n)
        return body(k, x, n)
      end)
    end,
  }
  assert.equal("", tostring(diagnostics))
  return program.exports.f(heddle.buffer("int", { 1, 2, 3 }), 3)
end

local function assert_raises(part, body)
  assert.error_matches(function()
    result(body)
  end, part)
end

describe("a kernel built in Lua", function()
  it("counts either way by a step that is a node", function()
    for sign, expected in pairs { [1] = 12, [-1] = -12 } do
      assert.equal(
        expected,
        result(function(k, x, n)
          local digits = k.var(INT, 0)
          k.for_(0, n * sign, x[0] * sign, function(i)
            digits:set(digits * 10 + i)
          end)
          return digits
        end)
      )
    end
  end)

  it("shifts a number in 64 bits by a count that has them", function()
    assert.equal(
      2 ^ 33,
      result(function(k, _, n)
        return 1 << k.int64(n + 30)
      end)
    )
  end)

  it("keeps a number's digits beside a guarded double", function()
    assert.equal(
      0.2,
      result(function(k, _, n)
        local function wide()
          return k.double(n)
        end
        return k.choose(n:lt(0), wide, 0.1) + k.choose(n:gt(0), 0.1, wide)
      end)
    )
  end)

  it("catches a part that is read after its whole was assigned", function()
    assert_raises("read after an assignment", function(k)
      local v = k.var("uniform int<2>", { 1, 2 })
      local old = v.x
      v:set { 5, 6 }
      return old
    end)
    assert_raises("read after an assignment", function(k)
      local list = k.var("uniform int<2>[2]", { { 1, 2 }, { 3, 4 } })
      local old = list[0]
      list[0] = list[1]
      return old.x
    end)
    assert_raises("read after an assignment", function(k, x)
      local old = k.deref(x)
      x[0] = 5
      return old
    end)
    assert.equal(
      1,
      result(function(k, x)
        local p = k.var("uniform int * uniform", x)
        local first = p[0]
        p:set("+=", 1)
        return first
      end)
    )
  end)

  it("refuses to get an array, which would give only its address", function()
    assert_raises("an array cannot be copied", function(k)
      return k.var("uniform int[2]", { 1, 2 }):get()[0]
    end)
  end)

  it("warns of an index that counts from 1", function()
    assert.error_matches(function()
      result(function(k)
        return k.constants(k.int, { 1, 2, 3 })[3]
      end)
    end, "index 3 is out of bounds; they run from 0 to 2")
  end)

  it("catches what Lua made of a comparison", function()
    assert_raises("got Lua's false", function(_, x, n)
      x[0] = n == 3
    end)
    assert_raises("got Lua's false", function(k, _, n)
      return k.choose(n:gt(0), n == 3, n:lt(9))
    end)
  end)

  it("catches Lua's while on a node, which would never end", function()
    assert_raises("never used", function(_, _, n)
      while n:gt(n) do
        assert(n)
      end
    end)
  end)

  it("catches Lua's if on a parameter", function()
    assert.error_matches(function()
      heddle.compile {
        build = function(k)
          k.func("pick", { { "flag", k.bool } }, k.int, function(flag)
            return flag and 1 or 0
          end)
        end,
      }
    end, "never used")
  end)
end)
