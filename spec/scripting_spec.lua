-- Policies and pipelines.
local Workspace = require "spec.support.workspace"
local heddle = require "heddle"
local kernel = require "spec.support.kernel"
local tablex = require "pl.tablex"

local release = require "heddle.pipelines.release"

local PROBE = [[
  export uniform int width() { return programCount; }
  export uniform int keys() {
    return __nvvm_reflect("A") * 100 + __nvvm_reflect("B") * 10 + __nvvm_reflect("C");
  }]]

local function probe(name, options)
  local program <close> = kernel.compile(PROBE, options)
  return program.exports[name]()
end

--- Returns what `look` makes of the argument of a pipeline.
local function observe(options, look)
  local seen
  local function pipeline(p)
    seen = look(p)
  end
  kernel.translate("", "ir", tablex.union(options, { pipeline = pipeline }))
  return seen
end

local function policy_of(options)
  return observe(options, function(p)
    return p.policy
  end)
end

local function has(options, feature)
  return observe(options, function(p)
    return p:has(feature)
  end)
end

local function refuses(part, options)
  local succeeded, message = pcall(kernel.translate, PROBE, "ir", options)
  assert.is_false(succeeded)
  assert.matches(part, message, 1, true)
end

describe("a policy", function()
  local workspace = Workspace.new()

  it("gives each stock target its lanes and instructions", function()
    for target, expected in pairs {
      sse4 = { 4, true, false, false },
      avx2 = { 8, true, true, false },
      avx512 = { 16, true, true, true },
    } do
      local found = observe({ target = target }, function(p)
        return { p.policy.width, p:has("sse4.2"), p:has("fma"), p:has("avx512vl") }
      end)
      assert.same(expected, found)
    end
  end)

  it("is by default the widest that this machine runs", function()
    assert.is_true(heddle.supports("host"))
    local expected = heddle.supports("avx512") and 16 or heddle.supports("avx2") and 8 or 4
    assert.equal(expected, probe("width"))
  end)

  it("is supported, and loads, only where the machine has its features", function()
    local target, runs_here = { features = "+avx512fp16" }, has({}, "avx512fp16")
    assert.equal(runs_here, heddle.supports(target))
    assert.equal(runs_here, heddle.compile { source = PROBE, target = target } ~= nil)
  end)

  it("takes its width from the options first", function()
    assert.equal(32, probe("width", { target = { width = 32 } }))
    assert.equal(64, probe("width", { target = { width = 32 }, width = 64 }))
  end)

  it("follows a CPU that is given without a target", function()
    assert.equal("avx2", policy_of({ cpu = "znver2" }).name)
    assert.equal("sse4", policy_of({ cpu = "nehalem" }).name)
    assert.is_true(has({ target = "sse4", cpu = "haswell" }, "avx2"))
    refuses("target 'avx2' requires avx2, which CPU 'nehalem' lacks", {
      target = "avx2",
      cpu = "nehalem",
    })
  end)

  it("extends another, field by field and key by key", function()
    local base = {
      extends = "avx2",
      features = "-fma",
      reflect = { A = 1, B = 1 },
      passes = { ["lower-memory"] = { gather = false, scatter = false } },
    }
    local target = {
      extends = base,
      width = 16,
      features = "+gfni",
      reflect = { B = 2 },
      passes = { ["lower-memory"] = { scatter = true } },
    }
    local before = tablex.deepcopy(target)
    local policy = policy_of { target = target }
    assert.same(
      { "avx2", 16, 1, 2 },
      { policy.name, policy.width, policy.reflect.A, policy.reflect.B }
    )
    local settings = policy.passes["lower-memory"]
    assert.same({ 0, 1 }, { settings.gather, settings.scatter })
    assert.is_false(has({ target = target }, "fma"))
    assert.is_true(has({ target = target }, "gfni"))
    assert.same(before, target)
  end)

  it("is laid over the target, unless it names its own CPU", function()
    local policy = policy_of { target = "sse4", policy = { width = 8 } }
    assert.same({ "sse4", 8 }, { policy.name, policy.width })
    refuses("names its own CPU", { target = "sse4", policy = "avx2" })
  end)

  it("may be a file, whose paths start from its own folder", function()
    workspace:write("policies/base.lua", "\xef\xbb\xbfreturn { reflect = { A = 1 } }\r\n")
    workspace:write(
      "policies/pipeline.lua",
      [[return function(p) p.reflect.B = 2; require("heddle.pipelines.debug")(p) end]]
    )
    local file = workspace:write(
      "policies/mine.lua",
      [[return { extends = "base.lua", pipeline = "pipeline.lua" }]]
    )
    assert.equal(120, probe("keys", { policy = file }))
    workspace:write("policies/base.lua", "return { reflect = { A = 3 } }")
    assert.equal(320, probe("keys", { target = file }))
  end)

  it("is refused when it is at fault", function()
    local loop = {}
    loop.extends = loop
    for part, policy in pairs {
      ["policy has no field 'lanes'"] = { lanes = 8 },
      ["policy.cpu must be a string"] = { cpu = 486 },
      ["must give a width"] = { cpu = "haswell" },
      ["warp9"] = { features = "+warp9" },
      ["policy.passes has no field 'memroy'"] = { passes = { memroy = {} } },
      ["policy.passes.reflect has no field 'fast'"] = { passes = { reflect = { fast = 1 } } },
      ["gather must be from 0 to 1, got 2"] = { passes = { ["lower-memory"] = { gather = 2 } } },
      ["extends itself"] = loop,
      ["cannot open"] = workspace:path("missing.lua"),
      ["empty.lua: policy must be a table, got nil"] = workspace:write("empty.lua", ""),
      ["broken.lua:1:"] = workspace:write("broken.lua", "return {"),
    } do
      refuses(part, { policy = policy })
    end
  end)
end)

describe("a pipeline", function()
  local workspace = Workspace.new()

  it("reflects the policy, then itself, then the user", function()
    local function pipeline(p)
      p.reflect.B, p.reflect.C = 2, 2
      release(p)
    end
    local policy = { reflect = { A = 1, B = 1, C = 1 }, pipeline = pipeline }
    assert.equal(123, probe("keys", { policy = policy, reflect = { C = 3 } }))
    assert.equal(111, probe("keys", { policy = policy, pipeline = "debug" }))
    assert.equal(1, probe("keys", { reflect = { B = false, C = true } }))
  end)

  it("learns whether a pass changed anything", function()
    local changes
    local function pipeline(p)
      changes = { p:run("reflect"), p:run("reflect") }
    end
    kernel.translate(PROBE, "ir", { pipeline = pipeline })
    assert.same({ true, false }, changes)
  end)

  it("gives a pass the policy's settings, unless it has its own", function()
    local function gathers(policy_setting, settings)
      local ir = kernel.translate(
        "export void f(uniform float x[], varying int i[]) { x[programIndex] = x[*i]; }",
        "ir",
        {
          target = "avx512",
          policy = { passes = { ["lower-memory"] = { gather = policy_setting } } },
          pipeline = function(p)
            p:llvm("cgscc(inline,function(sroa,instsimplify)),globaldce")
            p:run("memory")
            p:run("lower-memory", settings)
          end,
        }
      )
      return ir:find("call [^\n]*gather[^\n]*f32") ~= nil
    end
    assert.same({ true, false }, { gathers(true), gathers(false) })
    assert.is_true(gathers(false, { gather = true }))
  end)

  it("fails the compile with one diagnostic when a step fails", function()
    local function pipeline(p)
      p:llvm("no-such-pass")
      release(p)
    end
    local program, diagnostics = heddle.compile { source = PROBE, pipeline = pipeline }
    assert.is_nil(program)
    assert.equal(1, #diagnostics)
    assert.matches("no-such-pass", diagnostics[1].message, 1, true)
  end)

  it("raises at its own line on misuse", function()
    for part, statement in pairs {
      ["unknown pass 'nope'"] = 'p:run("nope")',
      ["reflect has no field 'fast'"] = 'p:run("reflect", { fast = true })',
      ["settings must be a table"] = 'p:run("reflect", 1)',
      ["call it as p:run(...)"] = 'p.run("reflect")',
      ["an LLVM pipeline must be a string"] = "p:llvm()",
      ["p.reflect.A must be an integer"] = 'p.reflect.A = "1"; p:run("reflect")',
      ["its own error"] = 'error("its own error")',
    } do
      local file = workspace:write("p.lua", "return function(p)\n" .. statement .. "\nend")
      refuses("p.lua:2: " .. part, { pipeline = file })
    end
    refuses("p.lua: a pipeline must be a function", { pipeline = workspace:write("p.lua", "") })
  end)

  it("raises when its argument is used after the compile", function()
    local p = observe({}, function(p)
      return p
    end)
    for method, argument in pairs { run = "reflect", llvm = "dce", has = "avx" } do
      assert.error_matches(function()
        p[method](p, argument)
      end, "this compile has ended")
    end
  end)

  it("may yield, and compile something else", function()
    local compile = coroutine.wrap(probe)
    local function pipeline(p)
      p.reflect.A = coroutine.yield(probe("width", { width = 4 }))
      release(p)
    end
    assert.equal(4, compile("keys", { pipeline = pipeline }))
    assert.equal(700, compile(7))
  end)
end)
