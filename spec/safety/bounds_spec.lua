-- What the limits on scripts leave alone. survival_spec.lua shows what they stop.
local Workspace = require "spec.support.workspace"
local heddle = require "heddle"
local tables = require "heddle.tables"
local utils = require "pl.utils"

local IR = "define i32 @f(i32 %x) {\n  ret i32 %x\n}"
local KERNEL = 'export uniform int f() { return __nvvm_reflect("K"); }'

local function spin()
  while true do
    local _ = IR
  end
end

local function run(pipeline, limits)
  local options = tables.merge({ source = KERNEL, emit = "ir", pipeline = pipeline }, limits)
  return assert(heddle.translate(options))
end

local function raises(part, ...)
  local returned, problem = pcall(...)
  assert.is_false(returned)
  assert.matches(part, problem, 1, true)
end

describe("the limits on scripts", function()
  local space = Workspace.new()

  it("do not count garbage", function()
    run(function()
      for i = 1, 200 do
        assert.equal(200000, #(i % 2 == 0 and "ab" or "cd"):rep(100000))
        assert.equal(2000, #{ ("x"):rep(2000):byte(1, -1) })
      end
    end, { script_bytes = 2 << 20 })
  end)

  it("do not count what the host already has", function()
    local held = ("x"):rep(8 << 20)
    run(function() end, { script_bytes = 1 << 20 })
    assert.equal(8 << 20, #held)
  end)

  for _, setting in ipairs {
    { "l", 0, least = 10000 },
    { "", 2000, least = 4 },
    { "", 9, least = 500 },
  } do
    it("call the host's hook throughout, and put it back", function()
      local events, seen = 0, 0
      local function hook()
        events = events + 1
      end
      debug.sethook(hook, setting[1], setting[2])
      local _, problem = pcall(run, function()
        local before = events
        for _ = 1, 10000 do
          seen = events - before
        end
        spin()
      end, { script_seconds = 0.1 })
      local after = { debug.gethook() }
      debug.sethook()
      assert.matches("time limit", problem)
      assert.same({ hook, setting[1], setting[2] }, after)
      assert.is_true(seen >= setting.least)
    end)
  end

  it("end with the compile, for a coroutine that it began too", function()
    local later
    run(function()
      later = coroutine.create(function()
        for _ = 1, 10000 do
          local _ = later
        end
        return #("x"):rep(4 << 20), debug.gethook()
      end)
    end, { script_bytes = 1 << 20 })
    assert.same({ true, 4 << 20 }, { coroutine.resume(later) })
    assert.is_nil(debug.gethook())
  end)

  it("let no pipeline yield to the host", function()
    raises("yield", coroutine.wrap(run), coroutine.yield, { script_seconds = 5 })
  end)

  it("hold for modules, families, the cache and live programs", function()
    local limited = { source = KERNEL, script_seconds = 0.02 }
    local module <close> = assert(heddle.module(limited))
    raises("time limit", module.run, module, spin)
    raises("time limit", module.run, module, space:write("spin.lua", "while true do end"))

    local family =
      heddle.family(tables.merge(limited, { pipeline = spin, variants = { K = { 1 } } }))
    raises("time limit", family.pick, family, { K = 1 })

    local policy = space:write("policy.lua", "return {}")
    local cached = tables.merge(limited, { policy = policy, cache = space:path("cache") })
    cached.cache_version = "1"
    assert(heddle.compile(cached))
    assert.is_true(
      select(2, heddle.compile(tables.merge(cached, { script_seconds = 9 }))).is_from_cache
    )
    space:write("policy.lua", "while true do end")
    raises("time limit", heddle.compile, cached)

    local live <close> = heddle.live(tables.merge(limited, { policy = policy }))
    assert.matches("time limit of 0.02 s", tostring(select(2, live:wait())), 1, true)
  end)

  it("hold for a file of variants", function()
    space:write("k.ispc", KERNEL)
    space:write("maps.lua", "while true do end")
    local command = "heddle k.ispc --variants=maps.lua --script-seconds=0.02 -o k.o"
    space:fails(1, "maps.lua:1: the script ran past its time limit", command)
  end)

  it("must be above zero", function()
    raises("options.script_seconds", run, "", { script_seconds = 0 })
    space:fails(2, "above 0", "heddle k.ispc --script-seconds=soon")
  end)

  describe("in a C host", function()
    local function report(script)
      space:write("k.ll", IR)
      space:write("s.lua", script)
      local more = utils.quote_arg("pipeline = 's.lua'")
      space:succeeds("safety-host never reports k.ll object " .. more)
      return space:read("reports")
    end

    it("are there by default", function()
      local said = report("local s = 'x'\nlocal t = s:rep(1 << 30)")
      assert.matches(
        "s.lua:2:1: error: the script went past its memory limit of 256 MiB",
        said,
        1,
        true
      )
    end)

    it("cannot be taken off by a hook, or dodged by a finalizer", function()
      assert.matches("s.lua:1:1: error: debug.sethook", report("debug.sethook()"), 1, true)
      assert.matches(
        "s.lua:1:1: error: __gc",
        report("setmetatable({}, { __gc = print })"),
        1,
        true
      )
    end)

    it("keep only the start of what is printed", function()
      local said = report("for i = 1, 3000 do print(('x'):rep(1000)) end return {}")
      assert.matches("^ok\n.*the rest of what scripts print is left out", said)
      assert.is_true(#said < 2 << 20)
    end)
  end)
end)
