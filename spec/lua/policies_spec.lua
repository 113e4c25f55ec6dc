-- Policies, their reflect maps, and their overrides for single functions.
local Workspace = require "spec.support.workspace"
local heddle = require "heddle"
local kernel = require "spec.support.kernel"
local scripting = require "spec.support.scripting"
local tablex = require "pl.tablex"

local release = require "heddle.pipelines.release"

local PROBE, probe, observe = scripting.PROBE, scripting.probe, scripting.observe
local refuses, run_on = scripting.refuses, scripting.run_on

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

local function warnings(source, options)
  local _, diagnostics = kernel.translate(source, "ir", options)
  return tostring(diagnostics)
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

  it("switches a pass off, and one that extends it switches the pass on again", function()
    local function is_folded(policy)
      local ir = kernel.translate(PROBE, "ir", { policy = policy, pipeline = "reflect" })
      return not ir:find("__nvvm_reflect")
    end
    local off = { passes = { reflect = false } }
    assert.is_false(is_folded(off))
    assert.is_true(is_folded { extends = off, passes = { reflect = true } })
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
      ["no field 'widht'; did you mean 'width'?"] = { widht = 8 },
      ["unknown feature 'avx521f'; did you mean 'avx512f'?"] = { features = "+fma,-avx521f" },
      ["unknown feature 'fam'; did you mean 'fma'?"] = { requires = { "fam" } },
      ["the overrides are a list"] = { functions = { keys = {} } },
      ["functions[1] must give either name or pattern"] = { functions = { {} } },
      ["no field 'refect'; did you mean"] = { functions = { { name = "keys", refect = {} } } },
      ["has a bad pattern"] = { functions = { { pattern = "[" } } },
      ["all functions or none"] = { functions = { { name = "f", passes = { reflect = false } } } },
      ["extends itself"] = loop,
      ["cannot open"] = workspace:path("missing.lua"),
      ["empty.lua: policy must be a table, got nil"] = workspace:write("empty.lua", ""),
      ["broken.lua:1:"] = workspace:write("broken.lua", "return {"),
    } do
      refuses(part, { policy = policy })
    end
  end)
end)

describe("the reflect map", function()
  local function only(wanted, value)
    return function(key)
      if key == wanted then
        return value
      end
    end
  end

  it("falls through each layer that is a function", function()
    local function pipeline(p)
      p.reflect = only("B", 2)
      release(p)
    end
    local base = { reflect = { A = 1, B = 1, C = 1 } }
    local policy = { extends = base, reflect = only("A", 5), pipeline = pipeline }
    assert.equal(521, probe("keys", { policy = policy }))
    assert.equal(520, probe("keys", { policy = policy, reflect = only("C", false) }))
  end)

  it("passes on a function's error, and refuses a wrong answer", function()
    refuses("A", { reflect = error })
    refuses("the reflect value of 'B' must be an integer, got 1.5", { reflect = only("B", 1.5) })
  end)

  it("lists the module's keys until they are answered", function()
    local lists = {}
    local function pipeline(p)
      lists[1] = p:reflect_keys()
      p:run("reflect")
      lists[2] = p:reflect_keys()
    end
    kernel.translate(PROBE, "ir", { pipeline = pipeline })
    assert.same({ { "A", "B", "C" }, {} }, lists)
    local module <close> = heddle.module { source = PROBE }
    assert.same({ "A", "B", "C" }, (module:reflect_keys()))
  end)

  it("warns of the user's keys alone, if nothing asks for them", function()
    local function pipeline(p)
      return p.reflect.FAST and release(p)
    end
    assert.equal("", warnings(PROBE, { policy = { reflect = { Z = 1 } }, reflect = { A = 1 } }))
    assert.equal("", warnings(PROBE, { pipeline = pipeline, reflect = { FAST = 1 } }))
    assert.matches("key 'a'; did you mean 'A'%?$", warnings(PROBE, { reflect = { a = 1 } }))
    assert.matches("did not run", warnings(PROBE, { pipeline = "dce", reflect = { A = 1 } }))
    assert.is_nil(
      (heddle.compile { source = PROBE, reflect = { Z = 1 }, warnings_are_errors = true })
    )
  end)

  it("does not warn of a key that another run on the module answers", function()
    local module <close> = heddle.module { source = PROBE, reflect = { A = 1 } }
    for _, pipeline in ipairs { "dce", "reflect", "release" } do
      assert.equal("", tostring(select(2, module:run(pipeline))))
    end
  end)
end)

describe("an override", function()
  local QUERIES = [[
    static inline uniform int inner() { return __nvvm_reflect("A"); }
    export uniform int one() { return 10 * __nvvm_reflect("A") + inner(); }
    export uniform int two() { return 10 * __nvvm_reflect("A") + inner(); }]]

  local function answers(options)
    local program <close>, diagnostics = kernel.compile(QUERIES, options)
    assert.equal("", tostring(diagnostics))
    return { program.exports.one(), program.exports.two() }
  end

  it("answers a query where it is written, below the user", function()
    local base = { reflect = { A = 1 }, functions = { { pattern = "n", reflect = { A = 2 } } } }
    local policy = { extends = base, functions = { { name = "one", reflect = { A = 3 } } } }
    assert.same({ 22, 12 }, answers { policy = base })
    assert.same({ 32, 12 }, answers { policy = policy })
    assert.same({ 44, 44 }, answers { policy = policy, reflect = { A = 4 } })
  end)

  it("answers a choice of keys, in IR without debug info", function()
    local template = [[
      define i32 @%s(i1 %%c) {
        %%key = select i1 %%c, ptr @a, ptr @b
        %%value = call i32 @__nvvm_reflect(ptr %%key)
        ret i32 %%value
      }]]
    local ir = [[
      @a = constant [2 x i8] c"A\00"
      @b = constant [2 x i8] c"B\00"
      declare i32 @__nvvm_reflect(ptr)]] .. template:format("f") .. template:format("g")
    local policy =
      { reflect = { A = 1, B = 2 }, functions = { { name = "g", reflect = { B = 7 } } } }
    assert.matches(
      "i32 1, i32 2.*i32 1, i32 7",
      (run_on(ir, { policy = policy, pipeline = "reflect" }))
    )
  end)

  local GATHERS = [[
    noinline static float fetch(uniform float x[], int i) { return x[i]; }
    static inline float peek(uniform float x[], int i) { return x[i]; }
    export void f(uniform float x[], varying int i[]) { x[programIndex] = fetch(x, *i); }
    export void g(uniform float x[], varying int i[]) { x[programIndex] = peek(x, *i); }]]

  --- The functions that are left with a gather.
  local function gatherers(policy)
    local ir, names = kernel.translate(GATHERS, "ir", { target = "avx2", policy = policy }), {}
    for name, body in ir:gmatch("\ndefine [^@]*@(%a+)(.-)\n}") do
      names[name] = body:find("@llvm[%w.]*gather") and true or names[name]
    end
    return names
  end

  it("chooses a pass's settings for its functions alone", function()
    local off = { ["lower-memory"] = { gather = false } }
    assert.same({ fetch = true, g = true }, gatherers {})
    assert.same({ g = true }, gatherers { functions = { { name = "fetch", passes = off } } })
    assert.same({ fetch = true }, gatherers { functions = { { pattern = "^g$", passes = off } } })
  end)

  it("switches a pass off or on for them", function()
    local function switch(is_on)
      local functions = { { name = "g", passes = { ["lower-memory"] = is_on } } }
      local settings = { gather = false, enabled = not is_on }
      return { passes = { ["lower-memory"] = settings }, functions = functions }
    end
    assert.same({ fetch = true }, gatherers(switch(true)))
    assert.same({ g = true }, gatherers(switch(false)))
  end)

  it("gets a warning when it matches nothing, or its function was inlined", function()
    local function warnings_of(override)
      return warnings(
        GATHERS,
        { policy = { functions = { override } }, hide_performance_warnings = true }
      )
    end
    assert.matches(
      "'fecth' matches no function; did you mean 'fetch'",
      warnings_of { name = "fecth" }
    )
    assert.matches("'^z' matches no function", warnings_of { pattern = "^z" }, 1, true)
    assert.matches(
      "no effect on pass 'memory'.*noinline",
      warnings_of { name = "peek", passes = { memory = false } }
    )
    assert.equal("", warnings_of { name = "fetch", passes = { memory = false } })
  end)
end)
