-- Policies and pipelines.
local raises = require "spec.support.raises"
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
  raises(part, kernel.translate, PROBE, "ir", options)
end

local CHAIN = [[
  define i32 @f(i32 %x) {
    %1 = add i32 %x, 0
    %2 = mul i32 %1, 2
    ret i32 %2
  }]]

local LOOP = [[
  define i32 @f(i1 %c) {
  entry:
    br label %loop
  loop:
    %i = phi i32 [ 0, %entry ], [ %next, %loop ]
    %next = add i32 %i, 1
    br i1 %c, label %loop, label %done
  done:
    ret i32 %next
  }]]

local function run_on(ir, options)
  return kernel.translate(nil, "ir", tablex.union(options, { ir = ir }))
end

--- The names of the steps that run.
local function steps_of(pipeline, options)
  local names = {}
  options = tablex.union(options or {}, { pipeline = pipeline })
  options.observe = tablex.union(options.observe or {}, {
    write = function() end,
    each = function(step)
      names[#names + 1] = step.name
    end,
  })
  run_on(LOOP, options)
  return table.concat(names, " ")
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
      ["unknown feature 'avx22'; did you mean 'avx2'?"] = 'p:has("avx22")',
      ["the number of rounds must be from 1"] = 'p:until_unchanged("dce", 0)',
      ["a pipeline runs itself"] = 'p:include("p.lua")',
      ["its own error"] = 'error("its own error")',
    } do
      local file = workspace:write("p.lua", "return function(p)\n" .. statement .. "\nend")
      refuses("p.lua:2: " .. part, { pipeline = file })
    end
    refuses("p.lua: a pipeline must be a function", { pipeline = workspace:write("p.lua", "") })
  end)

  it("learns whether LLVM changed anything", function()
    local changes
    local function pipeline(p)
      changes = { p:llvm("verify"), p:llvm("instsimplify"), p:llvm("instsimplify") }
    end
    run_on(CHAIN, { pipeline = pipeline })
    assert.same({ false, true, false }, changes)
  end)

  it("repeats steps until the IR settles, even if they undo each other", function()
    local results
    local function pipeline(p)
      results = {
        { p:until_unchanged("instsimplify", 1) },
        { p:until_unchanged("instcombine") },
      }
    end
    run_on(CHAIN, { pipeline = pipeline })
    assert.same({ { false, 1 }, { true, 2 } }, results)
    assert.equal("lcssa instsimplify", steps_of "repeat(lcssa,instsimplify)")
  end)

  it("warns of steps that never settle", function()
    local rounds = 0
    local function flip(p)
      rounds = rounds + 1
      p:llvm(rounds % 2 == 1 and "reg2mem" or "mem2reg")
    end
    local _, diagnostics = run_on(LOOP, {
      pipeline = function(p)
        p:until_unchanged(flip)
      end,
    })
    assert.equal(16, rounds)
    assert.matches("still changed the module after 16 rounds", tostring(diagnostics))
  end)

  it("may be a list of names, files, functions and other lists", function()
    workspace:write("steps/inner.lua", [[return "sroa, gvn"]])
    local file = workspace:write("steps/outer.lua", [[return { "dce", "inner.lua" }]])
    local function stage(p)
      p:stage("mine", "adce")
    end
    assert.equal(
      "memory licm dce sroa gvn mine function(dce,adce) dce#2",
      steps_of { "memory<no-wrap_tests>,licm", file, { stage }, "function(dce, adce),repeat(dce)" }
    )
  end)

  it("may have a stage of passes on functions, or one that is skipped", function()
    local function stages(p)
      p:stage("listed", { false, "adce", "dce, gvn" })
      p:stage("skipped", false)
    end
    assert.equal("listed", steps_of(stages))
    assert.equal(
      "listed dce",
      steps_of(heddle.edit(stages, { { after = "skipped", run = "dce" } }))
    )
  end)

  it("is refused as a malformed list", function()
    local loop = {}
    loop[1] = loop
    for part, pipeline in pairs {
      ["unknown pass 'gnv'; did you mean 'gvn'?"] = "dce,gnv",
      ["unknown pipeline 'relaese'; did you mean 'release'?"] = "relaese",
      ["has an empty entry"] = "dce,,gvn",
      ["do not match"] = "function(dce",
      ["expected a comma"] = "dce gvn",
      ["no field 'wdith'; did you mean 'width'?"] = "lower-packed<wdith=4>",
      ['width must be an integer, got "four"'] = "lower-packed<width=four>",
      ["write repeat(PASS,...)"] = "repeat<3>",
      ["holds itself"] = loop,
      ["nested more than"] = ("repeat("):rep(99) .. "dce" .. (")"):rep(99),
    } do
      refuses(part, { pipeline = pipeline })
    end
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

describe("an edit", function()
  local BASE = "dce,sroa,dce,gvn"

  it("inserts, replaces and removes steps by name", function()
    for expected, edits in pairs {
      ["dce adce bdce sroa dce#2 gvn"] = {
        { before = "sroa", run = "adce" },
        { before = "sroa", run = "bdce" },
      },
      ["dce dce#2 sroa dce#3 dce#4 gvn"] = { { after = "dce", run = "dce" } },
      ["dce sroa adce bdce gvn"] = { { replace = "dce#2", run = { "adce", "bdce" } } },
      ["sroa gvn"] = { { remove = "dce" } },
      ["dce sroa dce#2 adce"] = { { remove = "gvn" }, { after = "gvn", run = "adce" } },
    } do
      assert.equal(expected, steps_of(heddle.edit(BASE, edits)))
    end
  end)

  it("sees the steps of an inner edit, and none outside its pipeline", function()
    local inner = heddle.edit(BASE, { { replace = "sroa", run = "adce" } })
    local outer = heddle.edit(inner, { { remove = "adce" }, { remove = "dce" } })
    assert.equal("gvn sroa dce", steps_of { outer, "sroa,dce" })
  end)

  it("finds a step of a stock pipeline where that does not run", function()
    local pipeline = heddle.edit("release", {
      { replace = "widen-masks", run = "bdce" },
      { after = "widen-masks", run = "adce" },
      { remove = "inline-marked" },
    })
    assert.matches("finish bdce adce$", steps_of(pipeline, { target = "avx2" }))
    assert.matches("finish adce$", steps_of(pipeline, { target = "avx512" }))
  end)

  it("tells the pipeline whether the replacement changed anything", function()
    local changed
    local function base(p)
      changed = p:run("memory")
    end
    run_on(
      CHAIN,
      { pipeline = heddle.edit(base, { { replace = "memory", run = "instsimplify" } }) }
    )
    assert.is_true(changed)
  end)

  it("is refused when it is malformed or matches nothing", function()
    for part, edit in pairs {
      ["no step 'sora'; did you mean 'sroa'?"] = { remove = "sora" },
      ["no step 'dce#3'"] = { remove = "dce#3" },
      ["must give run"] = { after = "dce" },
      ["takes no run"] = { remove = "dce", run = "gvn" },
      ["must give one of"] = { before = "dce", after = "dce", run = "gvn" },
      ["did you mean 'before'?"] = { befor = "dce", run = "gvn" },
    } do
      local _, message = pcall(function()
        steps_of(heddle.edit(BASE, { edit }))
      end)
      assert.matches(part, message, 1, true)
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

describe("an observer", function()
  local workspace = Workspace.new()

  local function log_of(ir, pipeline, fields)
    local parts = {}
    function fields.write(text)
      parts[#parts + 1] = text
    end
    run_on(ir, { pipeline = pipeline, observe = fields })
    return table.concat(parts)
  end

  it("dumps the input and the chosen steps", function()
    local log = log_of(CHAIN, "dce,instcombine,dce", { dump_after = { 0, "dce#2" } })
    assert.matches("^; The input\n.* add .*; After step 3, dce#2\n.* shl ", log)
    assert.not_matches("step [12]", log)
  end)

  it("shows a changed operand, however the values are numbered", function()
    local diff = require "heddle.ir_diff"
    local function function_of(...)
      return "define void @f() {\n" .. table.concat({ ... }, "\n") .. "\n}"
    end
    local before = function_of("%1 = a", "%2 = b", "%3 = c", "use %2", "use %3")
    local after = function_of("%1 = b", "%2 = c", "use %1", "use %1")
    assert.equal(
      "-%1 = a\n-use %3\n+use %1\n",
      (diff(before, after):gsub("%f[^\n\0][ @][^\n]*\n", ""))
    )
    assert.equal("", diff(before, before))
  end)

  it("reports each step's change and time", function()
    local changes = {}
    local function each(step)
      changes[step.number] = step.seconds >= 0 and step.changed
    end
    run_on(
      CHAIN,
      { pipeline = "dce,instsimplify,memory", observe = { each = each, verify = true } }
    )
    assert.same({ false, true, false }, changes)
  end)

  it("stops after a step", function()
    assert.equal("dce sroa", steps_of("dce,sroa,reflect", { observe = { stop_after = 2 } }))
    assert.equal("dce", steps_of("dce,sroa,reflect", { observe = { stop_after = "dce" } }))
    assert.equal("", steps_of("dce,sroa,reflect", { observe = { stop_after = 0 } }))
  end)

  it("keeps what is required when it bisects", function()
    local function pipeline(p)
      p:include("dce,sroa,reflect")
      p:stage("part", "gvn,dce", "dce")
      p:required("adce")
    end
    assert.equal("dce reflect part adce", steps_of(pipeline, { observe = { bisect = 1 } }))
  end)

  it("gives right code wherever it bisects", function()
    local source = [[
      static float pick(uniform float x[], int i) { return i & 1 ? sqrt(x[i]) : rcp(x[i ^ 1]); }
      export void f(uniform float x[], uniform float y[], uniform int n) {
        foreach (i = 0 ... n) y[i] = round(pick(x, i) * 4) + __nvvm_reflect("A");
      }]]
    local limit, is_whole = 0, false
    local function write(text)
      local ran, count = text:match("ran (%d+) of (%d+)")
      is_whole = ran == count
    end
    repeat
      local fields = { bisect = limit, write = write }
      local target = limit % 2 == 0 and "sse4" or "host"
      local program <close> =
        kernel.compile(source, { target = target, reflect = { A = 1 }, observe = fields })
      local y = heddle.buffer("float", 6)
      program.exports.f(heddle.buffer("float", { 0, 4, 0, 1, 0, 0.25 }), y, 5)
      assert.same({ 2, 9, 5, 5, 17, 0 }, y:totable())
      limit = limit + 1
    until is_whole
    assert.is_true(limit > 15)
  end)

  it("refuses a step that is not there", function()
    workspace:write("in.ll", CHAIN)
    for flag, expected in pairs {
      ["--dump-after=dec"] = { 1, "no step 'dec'; did you mean 'dce'?" },
      ["--stop-after=2"] = { 1, "no step 2; the last is 1" },
      ["--diff-after=0"] = { 2, "must be a step after the input" },
      ["--bisect=-1"] = { 2, "'--bisect' must be from 0" },
    } do
      local result = workspace:run("heddle opt in.ll --passes=dce -o out.ll " .. flag)
      assert.equal(expected[1], result.status)
      assert.matches(expected[2], result.errors, 1, true)
      assert.is_nil(workspace:read("out.ll"))
    end
  end)
end)
