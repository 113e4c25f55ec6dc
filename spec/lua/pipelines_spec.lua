-- Pipelines, their edits, and what observes their steps.
local Workspace = require "spec.support.workspace"
local heddle = require "heddle"
local kernel = require "spec.support.kernel"
local scripting = require "spec.support.scripting"
local tablex = require "pl.tablex"

local release = require "heddle.pipelines.release"

local PROBE, probe, observe = scripting.PROBE, scripting.probe, scripting.observe
local refuses, run_on = scripting.refuses, scripting.run_on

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
