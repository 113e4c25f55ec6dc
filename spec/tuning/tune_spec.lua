-- Tuning of real kernels: what is recorded, what is rejected, and what is written. No spec here
-- depends on which build is faster.
local Workspace = require "spec.support.workspace"
local drivers = require "spec.cuda.drivers"
local heddle = require "heddle"
local record = require "heddle.tune.record"
local report = require "heddle.tune.report"

local WIDTH_8 = { { name = "width", { width = 8 } } }
local SCALE = "export void f(uniform float x[], uniform int n) { foreach (i = 0 ... n) x[i] *= 2; }"

local function load_kernel(source, options)
  options = options or {}
  options.source, options.target = source, "sse2"
  local program, diagnostics = heddle.compile(options)
  return assert(program, tostring(diagnostics)).exports, program
end

local function tune(run, options)
  options = options or {}
  options.run, options.space, options.min_gain = run, options.space or WIDTH_8, 1000
  return heddle.tune(options)
end

--- Tunes a body that has four floats in `x`.
local function tune_body(body, options)
  return tune(function()
    local source = ("export uniform float f(uniform float x[]) { %s; return 0; }"):format(body)
    load_kernel(source).f(heddle.buffer("float", { 1, 2, 3, 4 }))
  end, options)
end

--- What the checks before a build is taken find.
local function vet_width_8(run, tolerance)
  local calls = record(function(hook)
    require("heddle.intercept").call(hook, run)
  end)
  local lab = require("heddle.tune.lab").new(calls, { tolerance = tolerance or 0 })
  assert(lab:calibrate(math.huge))
  return lab:vet(assert(lab:build({ width = 8 }, math.huge)), math.huge)
end

local function rejection(result)
  assert.equal(1, #result.rejected, result.summary)
  return result.rejected[1].kind .. ": " .. result.rejected[1].detail
end

describe("tuning rejects a candidate that", function()
  it("writes or returns something else", function()
    assert.equal("differs: x[3] of f is 8, not 4", rejection(tune_body("x[2] = programCount")))
    local returned = tune_body("return programCount")
    assert.equal("differs: the result of f is 8, not 4", rejection(returned))
    assert.matches("1 gave other results, as with width=8", returned.summary, 1, true)
  end)

  it("is off by a bit, unless there is a tolerance", function()
    local body = "x[0] = 1 + programCount * 1e-6; return x[0]"
    assert.matches("^differs", rejection(tune_body(body)))
    assert.same({}, tune_body(body, { tolerance = 1e-5 }).rejected)
    assert.matches("^differs", rejection(tune_body(body, { tolerance = 1e-6 })))
  end)

  it("does not compile, crashes or hangs", function()
    local body = "\n#if TARGET_WIDTH > 4\n#error too wide\n#endif\n"
    assert.matches("^compile: .*too wide", rejection(tune_body(body)))
    assert.matches("^crash", rejection(tune_body("assert(programCount == 4)")))
    local spin = "while (programCount > 4) atomic_add_global((uniform int *uniform)x, 1)"
    assert.matches("^hang", rejection(tune_body(spin)))
  end)

  it("writes past its buffer, though all its results are right", function()
    local source = "export void f(uniform float x[]) { x[programIndex] = 1; }"
    local failure = vet_width_8(function()
      load_kernel(source).f(heddle.buffer("float", 8):slice(1, 4))
    end)
    assert.equal("f writes outside x", failure.detail)
  end)

  it("reorders a sum that happens to be exact on the script's data", function()
    local function run_with(guard)
      return function()
        local exports, program = load_kernel([[
          struct S { int8 tag; float v[2]; };
          export void f(uniform S s[], uniform float sums[]) { ]] .. guard .. [[
            for (uniform int k = 0; k < 16; k++) {
              float sum = 0;
              foreach (i = 0 ... 64) sum += s[64 * k + i].v[1];
              sums[k] = reduce_add(sum);
            }
          }]])
        local element = program:reflection().exports.f.parameters[1].type.element
        exports.f(heddle.buffer(element, 1024), heddle.buffer("float", 16))
      end
    end
    assert.matches("^sums.* on nudged data$", vet_width_8(run_with("")).detail)
    assert.is_nil(vet_width_8(run_with(""), 1e-5))
    assert.is_nil(vet_width_8(run_with("assert(s[0].v[0] == 0);")))
  end)

  it("differs only in a buffer that a struct points to", function()
    local result = tune(function()
      local source = [[
        struct Job { uniform float *uniform out; };
        export void f(uniform Job job) { job.out[1] = programCount; }]]
      local out = heddle.buffer("float", 2)
      load_kernel(source).f { out = out.address }
    end)
    assert.matches("points to%[2%] of f is 8, not 4", rejection(result))
  end)
end)

describe("tuning", function()
  it("notices a kernel that differs from itself", function()
    assert.error_matches(function()
      tune_body("x[0] = clock() % 1000003")
    end, "differs from itself between runs: x[1] of f", 1, true)
  end)

  it("replays updates in place, aliases, structs, state and several programs", function()
    local x = heddle.buffer("float", { 1, 2, 3, 4, 5, 6, 7, 8, 9 })
    local result = tune(function()
      local first, provider = load_kernel(SCALE)
      local second, program = load_kernel(
        [[
        struct P { int8 tag; float v; };
        extern "C" void f(uniform float x[], uniform int n);
        static uniform int calls;
        export uniform P g(uniform P p[], uniform float a[], uniform float b[], uniform P by) {
          f(a, 4);
          foreach (i = 0 ... 3) p[i].v += b[i] + by.v;
          by.tag = ++calls;
          return by;
        }]],
        { symbols = { f = first.f } }
      )
      local p = heddle.buffer(program:reflection().structs.P, 3)
      first.f(x, #x)
      second.g(p, x, x:slice(2), { v = 1 })
      second.g(p, x:slice(5), x, p[1])
      provider:close()
      program:close()
    end)
    assert.same({ 3, 3, 1, {} }, { result.calls, result.replayed, result.tried, result.rejected })
    assert.same({ 4, 8, 12, 16, 20, 24, 28, 32, 18 }, x:totable())
  end)

  it("keeps a few of many calls, and the rare large one", function()
    local calls, count = record(function(hook)
      require("heddle.intercept").call(hook, function()
        local f, x = load_kernel(SCALE).f, heddle.buffer("float", 4096)
        for i = 1, 50000 do
          f(x, i == 777 and 4096 or 1)
        end
      end)
    end)
    assert.same({ 5, 50000, 1, 777 }, { #calls, count, calls[1].number, calls[2].number })
    assert.is_true(calls[5].number > 5000)
  end)

  it("takes a space that extends or narrows the stock one", function()
    local result = tune_body('x[0] = __nvvm_reflect("K")', {
      space = function(stock)
        table.insert(stock, { name = "mine", { reflect = { K = 1 } }, { reflect = { K = 0 } } })
      end,
      vary = { "mine", "jam" },
    })
    assert.same({ 5, 1 }, { result.tried, #result.rejected })
    assert.error_matches(function()
      tune_body("", { space = { { name = "w", { widht = 8 } } } })
    end, "space[1][1] has no field 'widht'", 1, true)
  end)
end)

describe("heddle tune", function()
  local workspace = Workspace.new()
  local FLAGS = " -q --vary=gather --min-gain=100000"

  local function write_script(options, ending)
    local script = [[
      local heddle = require "heddle"
      local program <close> = assert(heddle.compile { source = %q, %s })
      program.exports.f(heddle.buffer("float", 64), 64)
      %s]]
    workspace:write("s.lua", script:format(SCALE, options, ending or ""))
  end

  it("passes arguments on, and writes a policy that changes nothing", function()
    write_script("", "print(...) os.exit(true)")
    local output = workspace:succeeds("heddle tune s.lua one" .. FLAGS .. " -- --two")
    assert.matches("^one\t%-%-two\nNothing was shown to beat the default", output)
    assert.same({}, dofile(workspace:path("s.tuned.lua")))
  end)

  it("lays the file over the script's own policy, wherever it goes", function()
    workspace:write("own.lua", "return { reflect = { K = 7 } }")
    workspace:write("k.ispc", 'export uniform int k() { return __nvvm_reflect("K"); }')
    workspace:write("out/t.lua", "")
    for _, own in ipairs { "own.lua", "out/t.lua" } do
      write_script(("policy = %q"):format(own))
      workspace:succeeds("heddle tune s.lua -o out/t.lua" .. FLAGS)
      local command = "heddle k.ispc --policy=out/t.lua --emit-llvm-text -o -"
      assert.matches("ret i32 7", workspace:succeeds(command))
    end
    write_script('policy = { extends = "out/t.lua" }')
    workspace:fails(1, "the output must go elsewhere", "heddle tune s.lua -o out/t.lua")
  end)

  it("replaces no file that somebody wrote, and loses no setting", function()
    local own = "return { pipeline = function(p) p:include 'release' end }"
    write_script('policy = "own.lua"')
    for text, complaint in pairs {
      [own] = "was not written by heddle tune",
      ["-- Written by heddle tune for s.lua.\n" .. own] = "would be lost",
    } do
      workspace:write("own.lua", text)
      workspace:fails(1, complaint, "heddle tune s.lua -o own.lua")
      assert.equal(text, workspace:read("own.lua"))
    end
  end)

  it("fails with a script that exits with a failure, even inside pcall", function()
    write_script("", "pcall(os.exit, 3)")
    workspace:fails(1, "exited with a failure", "heddle tune s.lua")
  end)

  it("shows only the script's frames when it raises", function()
    workspace:write("s.lua", "error 'no'")
    assert.no.matches("intercept", workspace:succeeds("! heddle tune s.lua 2>&1"))
  end)

  it("writes each choice with its gain, and keeps text inside comments", function()
    local option, text = { passes = { jam = { most = 2 } } }, "x\nerror()\r]]error()"
    local file = report.policy_file({
      changes = option,
      choices = { { name = text, policy = option, gain = 1.25 } },
      rejected = { { kind = "crash", candidate = text, detail = text } },
      notes = {},
      machine = text,
      gain = 1.25,
      min_gain = 0.02,
      tolerance = 0,
      tried = 1,
      identical = 0,
      seconds = 1,
      calls = 1,
      replayed = 1,
    }, text, { name = text, passes = { jam = true } })
    assert.same({ name = text, passes = { jam = { enabled = true, most = 2 } } }, load(file)())
    assert.matches("most = 2, %-%- x [^\n]*: 1.25x\n", file)
  end)

  it("writes a policy after Ctrl-C", function()
    write_script("")
    workspace:write(
      "t.lua",
      [[local result = require("heddle").tune { script = "s.lua", output = "p.lua",
          progress = function() io.popen("kill -INT $PPID"):close() end }
        print(result.ending, result.tried)]]
    )
    assert.equal("interrupt\t1\n", workspace:succeeds("heddle run t.lua"))
    assert.matches("The search was interrupted", workspace:read("p.lua"))
  end)

  it("tunes a GPU's choices, with device buffers and streams, on the mock", function()
    local script = [[
      local heddle = require "heddle"
      local gpu <close> = assert(heddle.gpu())
      local k = assert(heddle.compile { file = %q, gpu = gpu }).exports
      local x <close>, stream = gpu:buffer("float", { 1, 2, 3 }), gpu:stream()
      stream:launch(k.scale, x, #x, 2)
      k.scale(heddle.buffer("float", 5), 5, 3)]]
    workspace:write("s.lua", script:format(drivers.kernels))
    local command = "heddle tune s.lua -q --vary=width,block-size --min-gain=100000"
    local output = workspace:succeeds(drivers.mock() .. command)
    assert.matches("Replayed 2 of 2 calls.*Tried 6 .* 1 had code already seen, and 0 were", output)
  end)

  it("refuses what it cannot do", function()
    workspace:write("s.lua", "")
    workspace:fails(2, "'tune' needs a script", "heddle tune")
    workspace:fails(2, "'--budget' must be a number", "heddle tune s.lua --budget=soon")
    workspace:fails(1, "did you mean 'width'?", "heddle tune s.lua --vary=widht")
    workspace:fails(1, "would replace the script", "heddle tune s.lua -o ./s.lua")
    workspace:fails(1, "its folder does not exist", "heddle tune s.lua -o no/p.lua")
    workspace:fails(1, "called no export", "heddle tune s.lua")
    assert.is_nil(workspace:read("s.tuned.lua"))
  end)
end)
