-- The kernel builder in Lua.
local Workspace = require "spec.support.workspace"
local heddle = require "heddle"

local T = heddle.types
local int, float, size = T.int, T.float, T.uniform(T.int)
local COUNT = 11

--- Builds `out[i] = lane(k, i, out)`, after `prelude(k)`.
local function kernel(lane, prelude)
  return function(k)
    local extra = prelude and prelude(k)
    k.export("f", { { "out", "uniform double[]" }, { "n", size } }, function(out, n)
      k.foreach(0, n, function(i)
        out[i] = lane(k, i, extra or out)
      end)
    end)
  end
end

local function run(options)
  local program <close>, diagnostics = heddle.compile(options)
  assert.is_not_nil(program, tostring(diagnostics))
  local out = heddle.buffer("double", COUNT)
  program.exports.f(out, COUNT)
  return heddle.totable(out), diagnostics
end

local function assert_lanes(expect, build, source)
  local expected = {}
  for i = 1, COUNT do
    expected[i] = expect(i - 1)
  end
  for _, width in ipairs { 4, 16 } do
    local lanes, diagnostics =
      run { build = build, source = source, width = width, hide_performance_warnings = true }
    assert.same(expected, lanes)
    assert.equal("", tostring(diagnostics))
  end
end

local function header_of(build)
  return heddle.translate { build = build, emit = "header" }
end

--- The message must hold `part`, and show the line of this file that ends in "-- here".
local function assert_blamed(part, message)
  assert.matches(part, message, 1, true)
  assert.matches("lua_builder_spec.lua:%d+:[^\n]*\n[^\n]*%-%- here", message)
end

local function assert_raises(part, lane)
  local returned, problem = pcall(header_of, kernel(lane))
  assert.is_false(returned)
  assert_blamed(part, problem)
end

local function assert_refused(part, lane)
  local header, diagnostics = header_of(kernel(lane))
  assert.is_nil(header)
  assert.equal(1, #diagnostics)
  assert_blamed(part, tostring(diagnostics))
end

describe("the builder in Lua", function()
  for _, name in ipairs { "mandelbrot", "particles", "raymarch", "terrain" } do
    it(("gives the IR that the source of %s does"):format(name), function()
      local function ir(file)
        local text = assert(heddle.translate { file = file, emit = "ir", target = "avx2" })
        text = text:gsub("\n!%d+ = [^\n]*!DI[^\n]*", ""):gsub(",? !dbg !%d+", ""):gsub("!%d+", "!")
        return assert(text:match("\ntarget .*\ndefine .*"))
      end
      assert.equal(
        ir(("bench/kernels/%s.ispc"):format(name)),
        ir(("examples/builder/%s.lua"):format(name))
      )
    end)
  end

  it("converts Lua's numbers by what they meet", function()
    assert(header_of(kernel(function(k, i)
      local function kind(node)
        k.discard(node)
        return k.type_of(node).kind
      end
      assert.same(
        { "float", "float", "double", "float16", "int32", "int64", "uint32", "double", "bool" },
        {
          kind(i * 0.5),
          kind(float(i) * 0.5),
          kind(0.5 * T.double(i)),
          kind(T.float16(i) * 0.5),
          kind(i + 1),
          kind(i + (1 << 31)),
          kind(T.uint(i) + 0xffffffff),
          kind(k.max(T.double(i), 0.1)),
          kind(~i:lt(1)),
        }
      )
      assert.equal(T.varying(float), k.type_of(T.varying(float)(1)))
      return i
    end)))
    assert_lanes(
      function(i)
        return i * 0.1
      end,
      kernel(function(k, i)
        return k.var(T.double, 0.1) * i
      end)
    )
  end)

  it("builds branches, switches and loops under partial masks", function()
    assert_lanes(
      function(i)
        local branch = i < 2 and 1 or i < 5 and 2 or 3
        local case = (i == 1 or i == 3) and 10 or i == 4 and 20 or 30
        return branch + case + 100 * (i // 2) + 1000 * math.max(i, 1) + 90000 + 100000 * i
      end,
      kernel(function(k, i)
        local sum, left = k.var(int, 0), k.var(int, i)
        local function add(amount)
          return function()
            sum:set("+=", amount)
          end
        end
        k.if_(i:lt(2), add(1), function()
          return i:lt(5)
        end, add(2), add(3))
        k.switch(i, { 1, 3, add(10) }, { 4, add(20) }, add(30))
        k.for_(0, i, function(j)
          k.if_((j & 1):eq(0), k.continue)
          add(100)()
        end)
        k.do_while(function()
          add(1000)()
          left:set("-=", 1)
        end, function()
          return left:gt(0)
        end)
        k.for_(5, 0, -2, function(j)
          add(j * 10000)()
        end)
        left:set(0)
        k.loop(function()
          k.if_(left:eq(i), k.break_)
          add(100000)()
          left:set(left + 1)
        end)
        return sum
      end)
    )
  end)

  it("computes a guarded operand only for the lanes that need it", function()
    assert_lanes(
      function(i)
        local taken = i > 2 and (i < 7 and 11 or 1) or 0
        return (i > 2 and i < 7 and i * i or -1) + 1000 * taken + 100000 * math.min(i, 4)
      end,
      kernel(function(k, i)
        local count, nowhere = k.var(int, 0), k.var("uniform int * uniform", k.null)
        local value = k.choose(i:gt(2), function()
          count:set("+=", 1)
          return k.choose(
            k.or_(i:ge(7), function()
              count:set("+=", 10)
              return k.bool(false)
            end),
            -1,
            function()
              local shared = i + 0
              return shared * shared
            end
          )
        end, -1)
        local steps = k.var(int, 0)
        k.while_(function()
          return k.and_(steps:lt(4), function()
            return k.or_(k.n:gt(0), function()
              return nowhere[0]:gt(0)
            end)
          end, steps:lt(i))
        end, function()
          steps:set("+=", 1)
        end)
        return value + 1000 * count + 100000 * steps
      end)
    )
  end)

  it("keeps the effects of a guard whose choice is constant or unused", function()
    assert_lanes(
      function(i)
        return 4 + (i > 3 and 100 or 0) + 1
      end,
      kernel(function(k, i)
        local count = k.var(int, 0)
        local function adding(amount)
          return function()
            count:set("+=", amount)
            return count + 1
          end
        end
        local once = k.choose(k.bool(true), adding(1), adding(10))
        k.choose(i:gt(3), adding(100), 0)
        return once + once + count
      end)
    )
  end)

  it("builds structs, vectors, pointers, references and tables", function()
    local vec2 = T.vector(float, 2)
    local Pair = T.struct("Pair", { { "get", int }, { "v", vec2 } })
    assert_lanes(
      function(i)
        return 2 * i + 7 + ({ 10, 20, 30 })[i % 3 + 1] + 4
      end,
      kernel(function(k, i, bump)
        local pair = k.var(Pair, { i, { 1, 2 } })
        pair.v = { i, 7 }
        k.address(pair).v.x = pair.v.yx.x + k.member(pair, "get")
        bump(k.member(pair, "get"))
        local tens = k.constants(int, { 10, 20, 30 })
        return pair.v.x + k.deref(k.address(k.member(pair, "get"))) - 1 + tens[i % 3] + vec2(3, 4).y
      end, function(k)
        return k.inline("bump", { { "x", T.reference(int) } }, function(x)
          x:set("+=", 1)
        end)
      end)
    )
  end)

  it("makes a vector or a struct of its parts, also in a guard", function()
    local vec2 = T.vector(float, 2)
    local function Ray()
      return T.struct("Ray", { { "at", vec2 }, { "hits", int } })
    end
    assert_lanes(
      function(i)
        return (i > 2 and i ^ 2 or 5) + 2
      end,
      kernel(function(k, i)
        local fixed = k.var(T.uniform(Ray()), Ray() { vec2(1, 2) })
        local chosen = k.choose(i:gt(2), function()
          return Ray() { { 0, k.round(i ^ 2) }, 1 }
        end, Ray() { { 0, 5 } })
        return chosen.at.y + fixed.at[1] + fixed.hits
      end)
    )
  end)

  it("calls the source's functions and templates, and itself", function()
    local source = [[
      struct Box { int side; };
      template <typename T, int N> T times(T x) { return x * N; }
      static int area(Box box) { return box.side * box.side; }]]
    assert_lanes(
      function(i)
        return i * i + 3 * i + i * (i + 1) // 2
      end,
      kernel(function(k, i)
        return k.area(k.type "Box" { i }) + k.name "times<int, 3>"(i) + k.triangle(i)
      end, function(k)
        k.func("triangle", { { "x", int } }, int, function(x)
          return k.choose(x:gt(0), function()
            return x + k.triangle(x - 1)
          end, 0)
        end)
      end),
      source
    )
  end)

  it("launches tasks, asks reflect, and loops over lanes", function()
    local lanes = run {
      reflect = { BASE = 50 },
      build = function(k)
        local parameters = { { "out", "uniform double[]" } }
        local fill = k.task("fill", parameters, function(out)
          out[k.taskIndex] = k.reflect "BASE"
        end)
        k.export("f", { parameters[1], { "n", size } }, function(out, n)
          k.assert(n:gt(0), "n > 0")
          k.launch({ n, 1 }, fill, out)
          k.sync()
          k.foreach_tiled(0, 1, 0, n, function(_, i)
            k.foreach_active(function(lane)
              out[k.extract(i, lane)]:set("+=", 1)
            end)
            k.foreach_unique(i % 2, function(odd)
              out[i]:set("+=", odd)
            end)
          end)
        end)
      end,
    }
    assert.same({ 51, 52, 51, 52, 51, 52, 51, 52, 51, 52, 51 }, lanes)
  end)

  it("builds for a GPU, and as a module with its lines", function()
    local build = kernel(function(_, i, out)
      return out[i * i]:get() -- here
    end)
    assert.matches(
      ".entry",
      heddle.translate { build = build, target = "nvptx", emit = "assembly" },
      1,
      true
    )
    local module <close> =
      assert(heddle.module { build = build, remarks = true, debug_info = true, target = "avx2" })
    assert(module:run())
    local found
    for _, remark in ipairs(module:remarks()) do
      found = remark.kind == "load" and remark or found
    end
    assert.matches("lua_builder_spec.lua$", found.file)
    assert.matches("%-%- here$", require("pl.utils").readlines(found.file)[found.line])
    assert.matches("DILocation%(line: " .. found.line, module:emit("ir"))
  end)

  it("blames the line for what the checker refuses, even in a tail call", function()
    assert_refused("unknown name 'sqr'", function(k, i)
      return k.sqr(i) -- here
    end)
    assert_refused("sqrt", function(k, i)
      return k.sqrt(i, i) -- here
    end)
    assert_refused("after the end of the block", function(k, i)
      local inner
      k.block(function()
        inner = i + 1
      end)
      return inner * 2 -- here
    end)
  end)

  it("raises where Lua would decide in the kernel's place", function()
    assert_raises("a:lt(b)", function(_, i)
      return 1 < i -- here
    end)
    assert_raises("a:lt(b)", function(_, i)
      return i >= i -- here
    end)
    assert_raises("a:lt(b)", function(_, i)
      return i ~= i + 1 -- here
    end)
    assert_raises("got Lua's false", function(k, i)
      return k.choose(i == 1, 1, 2) -- here
    end)
    assert_raises("never used", function(k, i)
      local both = i:gt(1) and i:lt(5) -- here
      return k.choose(both, 1, 2)
    end)
    assert_raises("sum:set(...)", function(k, i)
      local sum = k.var(int, 0)
      k.for_(0, 3, function()
        sum = sum + i -- here
      end)
      return 0
    end)
    assert_raises("k.return_", function(k, i)
      k.if_(i:gt(0), function() -- here
        return 1
      end)
    end)
    assert_raises(":get()", function(_, i, out)
      local first = out[i]
      out[i] = 0
      return first + 1 -- here
    end)
    assert_raises("cannot loop", function(_, _, out)
      for _ in ipairs(out) do -- here
        out[0] = 0
      end
    end)
    assert_raises("not ':'", function(k, i)
      return k:sqrt(i) -- here
    end)
  end)

  it("lets a Lua local be reused once its node is out of scope", function()
    local latest
    local build = kernel(function(k, i)
      for _ = 1, 2 do
        k.block(function()
          latest = k.var(int, i)
          k.discard(latest)
        end)
      end
      return i
    end)
    assert.equal(assert(header_of(build)), header_of(build))
  end)

  it("warns of a value with no use, unless it is discarded", function()
    local _, diagnostics = header_of(kernel(function(k, i)
      k.discard(i:lt(2), i + 1)
      k.abs(i) -- here
      return i
    end))
    assert.equal(1, #diagnostics)
    assert_blamed("warning: this value is never used", tostring(diagnostics))
  end)

  it("refuses nodes outside their build, which may itself compile", function()
    local kept, kit
    assert(header_of(kernel(function(k, i)
      kept, kit = i, k
      assert_raises("another build", function(_, j)
        return j + i -- here
      end)
      assert(header_of(kernel(function(_, j)
        return j
      end)))
      return i + 1
    end)))
    assert.error_matches(function()
      return kept + 1
    end, "this build has ended")
    assert.error_matches(kit.sync, "this build has ended")
    assert.error_matches(function()
      return float(1)
    end, "needs a running build")
  end)

  it("passes errors on, and survives yields", function()
    local thrown = {}
    assert.equal(
      thrown,
      select(
        2,
        pcall(
          header_of,
          kernel(function()
            error(thrown)
          end)
        )
      )
    )
    assert.error_matches(function()
      coroutine.wrap(header_of)(kernel(coroutine.yield))
    end, "yield")
    assert_refused("left this block unfinished", function(k)
      pcall(k.block, error) -- here
      return 0
    end)
    local suspended
    assert_refused("left this block unfinished", function(k)
      suspended = coroutine.wrap(function()
        k.block(coroutine.yield) -- here
      end)
      suspended()
      return 0
    end)
    assert.error_matches(suspended, "this build has ended")
    assert_lanes(
      function(i)
        return i + 1
      end,
      kernel(function(_, i)
        return coroutine.wrap(function()
          coroutine.yield(i + 1)
        end)()
      end)
    )
  end)

  describe("with files", function()
    local workspace = Workspace.new()

    it("is cached by the calls that it makes", function()
      local gains = {}
      local build = kernel(function(_, i)
        return i * gains.now
      end)
      for _, step in ipairs { { 2, false }, { 2, true }, { 3, false }, { 2, true } } do
        gains.now = step[1]
        local lanes, diagnostics = run { build = build, cache = workspace:path("cache") }
        assert.same(step, { lanes[2], diagnostics.is_from_cache or false })
      end
    end)

    it("keys every variant of a family by those calls", function()
      for _, gain in ipairs { 2, 3 } do
        local family <close> = heddle.family {
          cache = workspace:path("cache"),
          variants = { A = { 1, 2 } },
          build = function(k)
            k.export("f", {}, size, function()
              return k.reflect "A" * gain
            end)
          end,
        }
        for a = 1, 2 do
          assert.equal(a * gain, family:pick({ A = a }).exports.f())
        end
      end
    end)

    it("compiles a Lua file, which depends on what it requires", function()
      workspace:write("gain.lua", "return 2")
      workspace:write(
        "k.lua",
        [[
        local gain = require "gain"
        return function(k)
          k.export(k.defines.NAME, {}, "uniform int", function() return gain * k.width end)
        end]]
      )
      local command = "heddle k.lua -DNAME=lanes --target=sse2,avx2 -o k.o -h k.h -M -MF k.d"
        .. " --cache=c --cache-report"
      assert.equal("heddle: cache miss\n", workspace:run(command).errors)
      assert.equal("heddle: cache hit\n", workspace:run(command).errors)
      assert.matches("int32_t lanes(", workspace:read("k.h"), 1, true)
      assert.matches("gain.lua", workspace:read("k.d"), 1, true)
      workspace:write("gain.lua", "return 3")
      assert.equal("heddle: cache miss\n", workspace:run(command).errors)
      workspace:fails(1, "gain.lua must return a function", "heddle gain.lua -o k.o")
      workspace:fails(2, "only ISPC source", "heddle k.lua -E")
    end)
  end)
end)
