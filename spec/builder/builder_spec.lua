-- The kernel builder's C API, through the host beside this file.
local built = require "spec.support.built"
local utils = require "pl.utils"

local function host(mode, case, options)
  options = options or {}
  local more = options.more or ("width = %d"):format(options.width or 8)
  local number = tostring(options.number or 0)
  return built.run("builder-host", { mode, case, options.source or "", more, number })
end

local function without_places(ir)
  assert.matches("\ndefine ", ir)
  ir = ir:gsub("\n!%d+ = [^\n]*!DI[^\n]*", ""):gsub(",? !dbg !%d+", ""):gsub("!%d+", "!")
  return (ir:gsub("<built>", "<source>"))
end

local function assert_lanes(case, options, expect)
  local values = {}
  for x = 0, 10 do
    values[x + 1] = expect(x)
  end
  for _, width in ipairs { 4, 16 } do
    options.width = width
    assert.equal(table.concat(values, " "), host("run", case, options))
  end
end

describe("the kernel builder", function()
  for _, name in ipairs { "escape", "march", "tally" } do
    it(("gives the IR that the source of %s does"):format(name), function()
      local source = assert(utils.readfile(("spec/builder/pairs/%s.ispc"):format(name)))
      for _, mode in ipairs { "gang", "ir" } do
        local parsed = host(mode, "none", { source = source })
        assert.equal(without_places(parsed), without_places(host(mode, name)))
      end
    end)
  end

  it("takes a chain far deeper than source may nest", function()
    assert.matches("^20000 20001 ", host("run", "chain", { number = 20000 }))
  end)

  it("computes a shared node once", function()
    assert_lanes("diamonds", { number = 300 }, function(x)
      return x + 300
    end)
  end)

  it("makes each call once and in order, used or not", function()
    assert_lanes("effects", { source = "int next(int &n) { return ++n; }" }, function(x)
      return 200 + 1000 * x + (x + 1) + (x + 3)
    end)
  end)

  it("fixes a place's address when it is made, and reads it when it is used", function()
    assert.matches("^50 50 1 3 ", host("run", "places"))
  end)

  it("computes the shared nodes of a loop's test and step each time round", function()
    assert_lanes("shared-test", { number = 50 }, function(x)
      return x * (x - 1) // 2
    end)
  end)

  it("leaves a reduction all its lanes when a select uses it", function()
    assert_lanes("lanes", {}, function(x)
      return x % 4 > 1 and 7 or 1
    end)
  end)

  it("uses the source's types, operators, templates and variables", function()
    local source = [[
      struct Pair { int low, high; };
      uniform int bias = 5;
      Pair pair_of(int v) { Pair p = {v, v + 1}; return p; }
      Pair operator+(Pair a, Pair b) { Pair p = {a.low + b.low, a.high + b.high}; return p; }
      template <typename T> T twice(T v) { return v + v; }
      template <int N> int times(int v) { return N * v; }
    ]]
    assert_lanes("source-names", { source = source }, function(x)
      return 12 * (x + 1) + 5
    end)
  end)

  it("defines a function that the source calls", function()
    local source = [[
      int shade(int);
      export void run(uniform int x[], uniform int n) { foreach (i = 0 ... n) x[i] = shade(x[i]); }
    ]]
    assert_lanes("called-back", { source = source }, function(x)
      return x * x
    end)
  end)

  it("computes random graphs as if each node ran when it was made", function()
    local source =
      "uint next(uint &n) { return ++n; } uint mix(uint a, uint b) { return a * 31 + b; }"
    for seed = 1, 3 do
      assert_lanes("random-graph", { source = source, number = seed }, function()
        return 0
      end)
    end
  end)

  it("says at once why a call failed, and reports that alone at its line", function()
    for number, cause in ipairs {
      "cannot convert 'varying int32' to 'uniform int32' in an assignment; "
        .. "a varying value cannot become uniform",
      "'inner' is used after the end of its block",
      "this node is used after the end of the block that made it",
      "expected a node, but found none",
      "this node is not from this build",
      "'else' must follow the first part of an 'if'",
      "a loop's condition must be made in its test",
      "'a b' cannot be a name",
      "unknown type 'flaot'; did you mean 'float'?",
      "a list can be used only once",
      "blocks nest deeper than the limit of 1000",
    } do
      local expected = ("%s\ngraph.json:7:1: error: %s\n"):format(cause, cause)
      assert.equal(expected, host("run", "mistake", { number = number }))
    end
    assert.matches("^graph.json:7:1: error: .* is never ended\n$", host("run", "mistake"))
  end)

  it("refuses random calls, or else makes valid IR of them", function()
    local output = host("run", "random", { number = 500 })
    assert.is_true(tonumber(output:match("^accepted (%d+)\n[^\n]*done\n$")) > 10)
  end)

  it("is served from a cache only under a version that vouches for it", function()
    local folder = os.tmpname()
    os.remove(folder)
    finally(function()
      os.execute(utils.quote_arg { "rm", "-rf", folder })
    end)
    local more = ("cache = %q"):format(folder)
    assert.matches("^1 2 ", host("run", "chain", { more = more, number = 1 }))
    assert.matches("^2 3 ", host("run", "chain", { more = more, number = 2 }))
    more = more .. ", cache_version = 'one'"
    assert.matches("^1 2 ", host("run", "chain", { more = more, number = 1 }))
    assert.matches("^1 2 ", host("run", "chain", { more = more, number = 2 }))
  end)
end)
