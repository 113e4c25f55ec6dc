-- What makes the cache hit, miss or stand aside. Every compile is checked by running its kernel.
local Workspace = require "spec.support.workspace"
local docs = require "spec.support.docs"
local heddle = require "heddle"
local tables = require "heddle.tables"

local function returning(expression, preamble)
  return ("%s\nexport uniform int f() { return %s; }"):format(preamble or "", expression)
end

local REFLECTED = returning('__nvvm_reflect("A")')

describe("the cache", function()
  local workspace = Workspace.new()

  local function with_cache(options)
    return tables.merge({ cache = workspace:path("a/cache"), pipeline = "debug" }, options)
  end

  --- Returns the diagnostics as text.
  local function expect(outcome, value, options)
    local program <close>, diagnostics = heddle.compile(with_cache(options))
    assert(program, tostring(diagnostics))
    local is_aside = tostring(diagnostics):find("note: this compile is not cached", 1, true)
    local actual = diagnostics.is_from_cache and "hit" or is_aside and "aside" or "miss"
    assert.same({ outcome, value }, { actual, program.exports.f() }, tostring(diagnostics))
    return tostring(diagnostics)
  end

  local function misses_once(value, options)
    assert.equal(expect("miss", value, options), expect("hit", value, options))
  end

  it("misses for each option that changes", function()
    local source = returning("N + 0 * programCount", "#ifndef N\n#define N 1\n#endif")
    misses_once(1, { source = source })
    misses_once(2, { source = source, defines = { N = 2 } })
    for _, change in ipairs {
      { source = source .. " " },
      { name = "other.ispc" },
      { width = 32 },
      { target = "sse2" },
      { cpu = "x86-64" },
      { policy = { tune_cpu = "znver2" } },
      { policy = { passes = { memory = false } } },
      { pipeline = "release" },
      { math_lib = "fast" },
      { debug_info = true },
      { hide_warnings = true },
      { cache_version = "2" },
    } do
      misses_once(1, tables.merge({ source = source }, change))
    end
    expect("hit", 1, { source = source, cache_size = 1 << 20 })
  end)

  it("keeps outputs apart from programs and from each other", function()
    local options = with_cache { source = returning("1") }
    misses_once(1, options)
    for _, kind in ipairs { "object", "header", "preprocessed" } do
      options.emit = kind
      local first, diagnostics = heddle.translate(options)
      assert.is_nil(diagnostics.is_from_cache)
      local second, later = heddle.translate(options)
      assert.same({ first, true }, { second, later.is_from_cache })
    end
  end)

  it("keeps each specialization", function()
    local options = with_cache { source = "export uniform float g(uniform float k) { return k; }" }
    for _, is_hit in ipairs { false, true } do
      local program <close> = assert(heddle.compile(options))
      for _, k in ipairs { 0.0, -0.0, 1, 1.5 } do
        local _, diagnostics = program:specialize { g = { k = k } }
        assert.equal(is_hit, diagnostics.is_from_cache or false)
      end
    end
  end)

  it("follows the contents of sources and includes, and sees a file that hides one", function()
    local options = {
      file = workspace:write("k.ispc", returning("N", '#include "n.isph"')),
      include_paths = { workspace:path("first"), workspace:path("second") },
    }
    for _, step in ipairs { { 1, "miss" }, { 2, "miss" }, { 1, "hit" }, { 2, "hit" } } do
      workspace:write("second/n.isph", "#define N " .. step[1])
      expect(step[2], step[1], options)
    end
    workspace:write("first/n.isph", "#define N 3")
    misses_once(3, options)
    workspace:write("k.ispc", returning("N + 1", '#include "n.isph"'))
    misses_once(4, options)
  end)

  it("sees a copy of an include become a link to it", function()
    local text = "#pragma once\n+ 1\n"
    workspace:write("a.isph", text)
    workspace:write("b.isph", text)
    local source = returning('0\n#include "a.isph"\n#include "b.isph"\n')
    local options = { source = source, include_paths = { workspace.root } }
    misses_once(2, options)
    workspace:succeeds("ln -sf a.isph b.isph")
    misses_once(1, options)
    -- A host's files are told apart by their paths alone.
    options.read_file = function(path)
      return path:find(workspace.root, 1, true) and text or nil
    end
    misses_once(2, options)
    os.remove(workspace:path("b.isph"))
  end)

  it("follows the files that a host supplies, and linked IR", function()
    local function options(n)
      local ir = ("define i32 @g() { ret i32 %d }"):format(n)
      local source = returning("g()", 'extern "C" uniform int g();')
      return { source = source, link = { "g.ll" }, read_file = { ["g.ll"] = ir } }
    end
    misses_once(1, options(1))
    misses_once(2, options(2))
    expect("hit", 1, options(1))
  end)

  it("follows only the reflect values that were asked for", function()
    misses_once(0, { source = REFLECTED })
    misses_once(1, { source = REFLECTED, reflect = { A = 1 } })
    misses_once(2, { source = REFLECTED, reflect = { A = 2 } })
    local warnings = expect("hit", 1, { source = REFLECTED, reflect = { A = true, B = 5 } })
    assert.matches("nothing asks for reflect key 'B'", warnings)
    assert.equal("", expect("hit", 2, { source = REFLECTED, reflect = { A = 2 } }))
    for value, outcome in ipairs { "hit", "hit", "miss" } do
      expect(outcome, value, {
        source = REFLECTED,
        reflect = function(key)
          return key == "A" and value or os.time()
        end,
      })
    end
    local strict = { source = REFLECTED, reflect = { A = 1 }, warnings_are_errors = true }
    misses_once(1, strict)
    strict.reflect.B = 1
    assert.is_nil(heddle.compile(with_cache(strict)))
  end)

  it("follows the reflect values that a pipeline reads or lists", function()
    local function reads(p)
      p.reflect.A = p.reflect.B
      p:include("debug")
    end
    local pairs = pairs -- a spec's globals come from a metamethod
    local function sums(p)
      local sum = 0
      for key, value in pairs(p.reflect) do
        sum = sum + (#key == 1 and value or 0)
      end
      p.reflect.A = sum
      p:include("debug")
    end
    misses_once(1, { source = REFLECTED, pipeline = reads, reflect = { B = 1 } })
    misses_once(2, { source = REFLECTED, pipeline = reads, reflect = { B = 2 } })
    misses_once(1, { source = REFLECTED, pipeline = sums, reflect = { B = 1 } })
    misses_once(3, { source = REFLECTED, pipeline = sums, reflect = { B = 1, C = 2 } })
  end)

  it("follows a pipeline's code, upvalues and globals", function()
    local function closure(settings)
      return function(p)
        local function inner()
          return math.max(settings.list[1], SPEC_GLOBAL or 0) -- luacheck: globals SPEC_GLOBAL
        end
        p.reflect.A = inner()
        p:include("debug")
      end
    end
    local environment = setmetatable({}, { __index = _G })
    local function options(n, unused)
      local pipeline = closure { list = { n }, unused = unused }
      debug.upvaluejoin(pipeline, 1, load("return x", "", "t", environment), 1)
      assert.equal("_ENV", (debug.getupvalue(pipeline, 1)))
      return { source = REFLECTED, pipeline = heddle.edit(pipeline, {}) }
    end
    misses_once(1, options(1))
    misses_once(2, options(2))
    expect("hit", 1, options(1, io.stdout))
    environment.SPEC_GLOBAL = 7
    misses_once(7, options(1))
  end)

  it("follows what a script reads as it loads, even one that a pipeline includes", function()
    local script = workspace:write(
      "set.lua",
      ([[
        local file <close> = io.open(%q)
        local value = file:read("n") + require "offset"
        return function(p) p.reflect.A = value end
      ]]):format(workspace:path("value"))
    )
    local options = { source = REFLECTED, pipeline = { script, "debug" } }
    local late = workspace:write("late.lua", 'return function(p) p:include("set.lua,debug") end')
    for _, step in ipairs { { 1, 10 }, { 2, 10 }, { 2, 20 } } do
      workspace:write("value", tostring(step[1]))
      workspace:write("offset.lua", "return " .. step[2])
      misses_once(step[1] + step[2], options)
      misses_once(step[1] + step[2], { source = REFLECTED, pipeline = late })
    end
  end)

  it("follows a stock name that the host has added", function()
    local module = "heddle.targets.added"
    finally(function()
      package.preload[module], package.loaded[module] = nil, nil
    end)
    for value = 1, 2 do
      package.loaded[module] = nil
      package.preload[module] = function()
        return { extends = "sse2", reflect = { A = value } }
      end
      misses_once(value, { source = REFLECTED, target = "added" })
    end
  end)

  it("follows a pipeline whose chunk is named like a stock one", function()
    local script = "return function(p) p.reflect.A = %d; p:include('debug') end"
    for value = 1, 2 do
      for _, name in ipairs { "=pipelines/mine.lua", "=pipelines/debug.lua" } do
        local pipeline = load(script:format(value), name)()
        expect(
          name:find("mine") and "miss" or "hit",
          value,
          { source = REFLECTED, pipeline = pipeline }
        )
      end
    end
    misses_once(0, { source = REFLECTED, pipeline = require "heddle.pipelines.debug" })
  end)

  it("follows a stock name whose loader is in C", function()
    local module = "heddle.targets.in_c"
    finally(function()
      package.preload[module], package.loaded[module] = nil, nil
    end)
    for value = 1, 2 do
      package.loaded[module] = nil
      package.preload[module] = coroutine.wrap(function()
        return { extends = "sse2", reflect = { A = value } }
      end)
      misses_once(value, { source = REFLECTED, target = "in_c" })
    end
  end)

  it("follows a pass written in Lua", function()
    local script = [[
      local heddle, value = require "heddle", %d
      return { heddle.pass { name = "answer", opcode = "call", rewrite = function(_, call)
        return call:calls("__nvvm_reflect") and call:type():const(value) or nil
      end }, "debug" }]]
    for value = 1, 2 do
      misses_once(value, { source = REFLECTED, pipeline = load(script:format(value))() })
    end
  end)

  it("stands aside for a script that it cannot see through, unless it is vouched for", function()
    for body, reason in pairs {
      ['os.getenv("HOME")'] = "os.getenv in ",
      ["math.random()"] = "math.random in ",
      ['local m = math; m["ran" .. "dom"]()'] = "is a C function",
      ['require "heddle"'] = "require in ",
      ["rawget(_G, 1)"] = "uses them all",
      ["count = count + 1"] = "has changed",
    } do
      local text = "local count = 0; return function(p) %s; p:include('debug') end"
      local pipeline = workspace:write("p.lua", text:format(body))
      local options = { source = returning("1"), pipeline = pipeline }
      assert.matches(reason, expect("aside", 1, options), 1, true)
      expect("aside", 1, options)
      options.cache_version = "1"
      misses_once(1, options)
    end
  end)

  it("stands aside for the clock, an observer and a simulation", function()
    for reason, options in pairs {
      __TIME__ = { source = returning("1", "#define S(x) x\nS(__TIME__)"), emit = "preprocessed" },
      observed = { source = returning("1"), observe = { verify = true }, emit = "ir" },
    } do
      for _ = 1, 2 do
        local _, diagnostics = assert(heddle.translate(with_cache(options)))
        assert.matches(reason, tostring(diagnostics))
      end
    end
    local policy = { extends = "nvptx", simulation = {} }
    expect("aside", 1, { source = returning("1"), policy = policy, pipeline = "nvptx" })
  end)

  it("replays warnings as data, and keeps no failure", function()
    local options = with_cache { source = returning("1", "#warning take care"), name = "k.ispc" }
    local _, first = assert(heddle.compile(options))
    local _, second = assert(heddle.compile(options))
    assert.same({ 1, true }, { #first, second.is_from_cache })
    assert.same(first[1], second[1])
    for _ = 1, 2 do
      local program, diagnostics = heddle.compile(with_cache { source = returning("x") })
      assert.is_nil(program or diagnostics.is_from_cache)
    end
  end)

  it("serves a live program", function()
    for _, is_hit in ipairs { false, true } do
      local live <close> = heddle.live(with_cache { source = returning("5") })
      local _, diagnostics = live:wait()
      assert.same({ 5, is_hit }, { live.exports.f(), diagnostics.is_from_cache or false })
    end
  end)

  it("refuses options that would do nothing", function()
    assert.error_matches(function()
      heddle.compile { source = "", cache_size = 1 }
    end, "need options.cache")
    assert.error_matches(function()
      heddle.module(with_cache { source = "" })
    end, "a module cannot be cached")
  end)
end)

describe("the command's cache", function()
  local workspace = Workspace.new()

  for _, targets in ipairs { "sse2", "sse2,avx2" } do
    it("gives the same files and warnings for " .. targets, function()
      workspace:write("k.ispc", returning('N + __nvvm_reflect("A")', '#include "n.isph"'))
      workspace:write("p.lua", 'return function(p) p:include("late.lua") end')
      local function run(flags)
        local line = "rm -rf out; mkdir out; heddle k.ispc -o out/k.o -h out/k.h -M -MF out/k.d "
          .. "--pipeline=p.lua --target=%s %s && cat out/*"
        return workspace:run(line:format(targets, flags))
      end
      for _, step in ipairs { { 1, 1, 1 }, { 2, 1, 1 }, { 2, 2, 1 }, { 2, 2, 2 } } do
        workspace:write("n.isph", "#warning take care\n#define N " .. step[1])
        workspace:write("late.lua", step[2] == 1 and 'return "debug"' or 'return "release"')
        local reflect = "--reflect=A=" .. step[3]
        local plain = run(reflect)
        assert.equal(0, plain.status, plain.errors)
        for _, outcome in ipairs { "miss", "hit" } do
          local errors = ("%sheddle: cache %s\n"):format(plain.errors, outcome)
          local cached = run(reflect .. " --cache=cache --cache-report")
          assert.same(tables.merge(plain, { errors = errors }), cached)
        end
      end
    end)
  end

  it("runs scripts in the compile's order, and starts afresh after a miss", function()
    workspace:write("k.ispc", REFLECTED)
    workspace:write("shared.lua", "return { sum = 0 }")
    workspace:write(
      "z.lua",
      [[local shared = require "shared"
      shared.sum = shared.sum + os.getenv("N")
      return { extends = "sse2" }]]
    )
    workspace:write(
      "a.lua",
      [[local sum = require("shared").sum
      return function(p) p.reflect.A = sum; p:include("release") end]]
    )
    local line = "N=%d heddle k.ispc --target=z.lua --pipeline=a.lua --emit-llvm-text -o - "
      .. "--cache=cache --cache-report"
    for _, step in ipairs { { 0, "miss" }, { 5, "miss" }, { 0, "hit" }, { 5, "hit" } } do
      local result = workspace:run(line:format(step[1]))
      assert.equal(("heddle: cache %s\n"):format(step[2]), result.errors)
      assert.matches("ret i32 " .. step[1], result.output)
    end
  end)

  it("lists no script that only another entry read", function()
    workspace:write("k.ispc", REFLECTED)
    workspace:write("pick.lua", 'return function(p) p:include(p.reflect.A .. ".lua") end')
    local line = "heddle k.ispc -o k.o -M --pipeline=pick.lua --reflect=A=%d"
    for _, value in ipairs { 1, 2, 1 } do
      workspace:write(value .. ".lua", 'return "debug"')
      local plain = workspace:succeeds(line:format(value))
      assert.equal(plain, workspace:succeeds(line:format(value) .. " --cache=cache"))
    end
  end)

  it("hits for PTX under another name", function()
    workspace:write("k.ispc", "export void k() {}")
    for _, outcome in ipairs { "miss", "hit" } do
      local line = "heddle k.ispc --target=nvptx -o %s.ptx --cache=cache --cache-report"
      assert.equal(
        ("heddle: cache %s\n"):format(outcome),
        workspace:run(line:format(outcome)).errors
      )
    end
    workspace:succeeds("heddle k.ispc --emit-asm -o k.s --cache=cache")
    workspace:fails(1, "'k.ptx' names PTX", "heddle k.ispc -o k.ptx --cache=cache")
  end)

  it("follows libdevice, wherever it is found", function()
    workspace:write(
      "k.ll",
      [[
      target triple = "nvptx64-nvidia-cuda"
      declare i32 @__nv_n()
      define ptx_kernel void @k(ptr %p) { %n = call i32 @__nv_n() store i32 %n, ptr %p ret void }]]
    )
    for _, step in ipairs { { "a", 1234 }, { "b", 2345 }, { "b", 3456 } } do
      local ir = ("define i32 @__nv_n() { ret i32 %d }"):format(step[2])
      workspace:write(step[1] .. "/nvvm/libdevice/libdevice.10.bc", ir)
      for _, outcome in ipairs { "miss", "hit" } do
        local line = "CUDA_HOME=%s heddle k.ll --emit-asm -o - --cache=cache --cache-report"
        local result = workspace:run(line:format(step[1]))
        assert.equal(("heddle: cache %s\n"):format(outcome), result.errors)
        assert.matches(tostring(step[2]), result.output)
      end
    end
  end)

  it("leaves the bytes of a pipe to the compile", function()
    for _, name in ipairs { "first", "second" } do
      local line = "echo 'export void %s() {}' | heddle /dev/stdin -h - --cache=cache"
      assert.matches(name, workspace:succeeds(line:format(name)))
    end
  end)

  it("refuses flags that are wrong or idle", function()
    workspace:fails(2, "need '--cache'", "heddle k.ispc --cache-size=1M")
    workspace:fails(2, "takes a size", "heddle k.ispc --cache=c --cache-size=lots")
  end)
end)

docs.describe("docs/cache.md")
