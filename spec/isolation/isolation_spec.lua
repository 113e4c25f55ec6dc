-- Compiles in a child process, and cancelling.
local Workspace = require "spec.support.workspace"
local built = require "spec.support.built"
local heddle = require "heddle"

local GOOD = "define i32 @answer() { ret i32 42 }"
local KERNEL = "export uniform int answer() { return reduce_max(42); }"
-- Each of these is valid IR, on which LLVM 22's back end for x86 fails.
local CRASHING = "!llvm.dependent-libraries = !{!0}\n!0 = !{null}"
local FATAL = 'define void @f() "instrument-function-entry-inlined"="bogus" { ret void }'
local ABORTING = '!llvm.linker.options = !{!0}\n!0 = !{!"a"}'
local ENDLESS = [[
define void @f(ptr %p) {
  %v = load volatile i4000000, ptr %p
  %m = mul i4000000 %v, %v
  store i4000000 %m, ptr %p
  ret void
}]]
local HUNGRY = '@g = global [1000000000 x i8] zeroinitializer, section ".data"'
local CRASH = "the compile crashed (Segmentation fault) while generating code"

--- The text of the only diagnostic of a failure.
local function failure(result, diagnostics)
  assert.is_nil(result)
  assert.equal(1, #diagnostics, tostring(diagnostics))
  return diagnostics[1].text
end

local function answer(options)
  local program <close> = assert(heddle.compile(options))
  return program.exports.answer()
end

describe("a child process", function()
  local workspace = Workspace.new()
  after_each(function()
    assert.equal(42, answer { source = KERNEL })
  end)

  it("turns each way in which a back end dies into one diagnostic", function()
    local function cause(ir, options)
      options.ir, options.name, options.emit, options.pipeline = ir, "k.ll", "object", {}
      return failure(heddle.translate(options)):match("^k.ll: error: (.*)")
    end
    local fatal = "the compile met a fatal error while generating code: "
    assert.equal(CRASH, cause(CRASHING, {}))
    assert.equal(fatal .. "Unknown instrumentation function: 'bogus'", cause(FATAL, {}))
    assert.equal(fatal .. "invalid llvm.linker.options", cause(ABORTING, {}))
    assert.matches(
      "^the compile passed its time limit of 0.2 s",
      cause(ENDLESS, { time_limit = 0.2 })
    )
    assert.equal(
      "the compile passed its memory limit of 64 MiB while generating code",
      cause(HUNGRY, { memory_limit = 64 << 20 })
    )
  end)

  it("bounds a script's time and memory too", function()
    local function cause(script, options)
      options.source, options.name, options.isolate = KERNEL, "k.ispc", true
      options.pipeline = workspace:write("p.lua", ("return function() %s end"):format(script))
      return failure(heddle.compile(options))
    end
    assert.matches("time limit of 0.2 s", cause("while true do end", { time_limit = 0.2 }))
    assert.matches("memory", cause("return ('x'):rep(1 << 30)", { memory_limit = 64 << 20 }))
  end)

  it("is the default wherever IR comes in", function()
    local path = workspace:write("k.ll", CRASHING)
    local function crashes(...)
      assert.matches(CRASH, failure(...), 1, true)
    end
    crashes(heddle.compile { file = path })
    crashes(heddle.compile { file = path, cache = workspace:path("cache") })
    crashes(heddle.compile { source = KERNEL, link = { path } })
    crashes(heddle.compile { file = path, pipeline = function() end })
    crashes(heddle.explain { source = KERNEL, link = { path } })
    local module <close> = assert(heddle.module { file = path })
    crashes(module:emit("object"))
    crashes(module:load())
    assert.matches("dependent-libraries", module:emit("ir"), 1, true)
    local kernel <close> = assert(heddle.module { source = KERNEL })
    assert(kernel:link(path) and kernel:run())
    crashes(kernel:load())
    local family <close> = heddle.family { file = path, variants = { { A = 1 } } }
    crashes(family:pick { A = 1 })
    local live <close> = heddle.live { file = path }
    local succeeded, diagnostics = live:wait()
    crashes(succeeded or nil, diagnostics)
  end)

  it("survives single flipped bits in bitcode", function()
    local bitcode = assert(heddle.translate {
      source = "export void f(uniform float x[]) { foreach (i = 0 ... 99) x[i] *= 2; }",
      target = "sse2",
      emit = "bitcode",
      debug_info = true,
    })
    math.randomseed(9)
    -- A process under AddressSanitizer is slow to fork.
    local refused, flips = 0, built.is_sanitized and 40 or 300
    for flip = 1, flips do
      local at = math.random(#bitcode)
      local byte = string.char(bitcode:byte(at) ~ 1 << math.random(0, 7))
      local options = {
        ir = bitcode:sub(1, at - 1) .. byte .. bitcode:sub(at + 1),
        name = "k.bc",
        memory_limit = 256 << 20,
        time_limit = 1,
      }
      local result, diagnostics
      if flip % 4 == 0 then
        result, diagnostics = heddle.module(options)
      else
        options.emit, options.pipeline = flip % 4 == 1 and "object" or "ir", {}
        result, diagnostics = heddle.translate(options)
      end
      if not result then
        refused = refused + 1
        assert.matches("error: ", tostring(diagnostics))
      end
    end
    assert.is_true(refused > flips // 10)
  end)

  it("gives the same bytes and warnings as this process", function()
    local function translate(isolate)
      local object, diagnostics =
        heddle.translate { source = "#warning w\n" .. KERNEL, emit = "object", isolate = isolate }
      return { assert(object), tostring(diagnostics) }
    end
    assert.same(translate(false), translate(true))
  end)

  it("keeps what a script changes only if isolation was not asked for", function()
    local runs = 0
    local function pipeline()
      runs = runs + 1
    end
    assert.equal(42, answer { ir = GOOD, pipeline = pipeline, isolate = true })
    assert.equal(0, runs)
    assert.equal(42, answer { ir = GOOD, pipeline = pipeline })
    assert.equal(1, runs)
    assert.error_matches(function()
      heddle.compile { ir = GOOD, pipeline = error, isolate = true }
    end, ".")
  end)

  it("lets a script write to a file that the host has open", function()
    workspace:write("k.ll", GOOD)
    workspace:write(
      "host.lua",
      [[
      local logs = {}
      for i = 1, 4 do
        logs[i] = assert(io.open("log" .. i, "w"))
      end
      local function pipeline()
        for _, log in ipairs(logs) do
          log:write("the pipeline is running")
          log:flush()
        end
      end
      assert(require("heddle").compile { file = "k.ll", pipeline = pipeline })]]
    )
    workspace:succeeds("heddle run host.lua 3>&-")
    assert.equal("the pipeline is running", workspace:read("log1"))
  end)

  if not built.is_sanitized then -- AddressSanitizer holds on to what is freed
    it("may use all of a small limit on memory", function()
      workspace:write("k.ispc", KERNEL)
      workspace:succeeds("heddle k.ispc --memory-limit=16M -o k.o")
    end)

    it("dies in one line, though the list of LLVM's passes has several", function()
      workspace:write("k.ll", GOOD)
      assert.matches(
        "^k.ll: error: [^\n]*\n$",
        workspace:run("heddle k.ll --memory-limit=1").errors
      )
    end)
  end

  it("starts under a limit on the size of files", function()
    workspace:write("k.ll", GOOD)
    workspace:succeeds("ulimit -f 1000 && heddle k.ll -o k.o")
  end)

  it("has the parent read each file, once", function()
    local reads = 0
    local function read_file()
      reads = reads + 1
      return GOOD
    end
    assert.equal(42, answer { file = "k.ll", read_file = read_file })
    assert(heddle.module { file = "k.ll", read_file = read_file }):close()
    assert.equal(2, reads)
    assert.matches("k.ll", failure(heddle.compile { file = "k.ll", read_file = error }))
  end)

  it("keeps the command's earlier output, and LLVM's words off its streams", function()
    workspace:write("k.ll", FATAL)
    workspace:write("k.o", "earlier")
    for _, command in ipairs { "heddle k.ll -o k.o", "heddle opt - -o k.o <k.ll" } do
      local result = workspace:run(command)
      assert.same({ 1, "" }, { result.status, result.output })
      assert.matches("^[^\n]*: error: the compile met a fatal error[^\n]*\n$", result.errors)
      assert.equal("earlier", workspace:read("k.o"))
    end
    workspace:write("k.ll", ENDLESS)
    workspace:fails(1, "time limit of 0.1 s", "heddle opt k.ll -o k.o --time-limit=0.1")
    workspace:fails(2, "cannot be combined", "heddle k.ll --no-isolate --memory-limit=1G")
    workspace:write("k.ll", GOOD)
    workspace:write("p.lua", "return function() print('seen') end")
    assert.equal("seen\n", workspace:succeeds("heddle k.ll --pipeline=p.lua -o k.o"))
    workspace:write("p.lua", "return function() return ('x'):rep(1 << 30) end")
    workspace:fails(1, " memory ", "heddle k.ll --pipeline=p.lua --memory-limit=100M")
    workspace:succeeds("heddle k.ll --no-isolate -o k.o")
  end)
end)

describe("IR that a pipeline links", function()
  local workspace = Workspace.new()
  local CALLER = 'extern "C" uniform int f(); export uniform int answer() { return f(); }'
  local CALLEE = "define i32 @f() { ret i32 42 }\n"
  local function linking(ir, options)
    options.source, options.name = CALLER, "k.ispc"
    workspace:write("lib.ll", ir)
    options.pipeline = workspace:write(
      "p.lua",
      ("return function(p) p:link_needed('link', %q) p:include('release') end"):format(
        workspace:path("lib.ll")
      )
    )
    return options
  end

  it("cannot end the host in a later step", function()
    local function crashes(...)
      assert.equal(workspace:path("lib.ll") .. ": error: " .. CRASH, failure(...))
    end
    crashes(heddle.compile(linking(CALLEE .. CRASHING, {})))
    crashes(heddle.compile(linking(CALLEE .. CRASHING, { cache = workspace:path("cache") })))
    crashes(heddle.explain(linking(CALLEE .. CRASHING, {})))
    local family <close> = heddle.family(linking(CALLEE .. CRASHING, { variants = { { A = 1 } } }))
    assert.matches(CRASH, tostring(select(2, family:pick { A = 1 })), 1, true)
    local live <close> = heddle.live(linking(CALLEE .. CRASHING, {}))
    local succeeded, diagnostics = live:wait()
    crashes(succeeded or nil, diagnostics)
    local module <close> = assert(heddle.module(linking(CALLEE .. CRASHING, {})))
    assert(module:run())
    assert.equal("k.ispc: error: " .. CRASH, failure(module:load()))
  end)

  it("is not let through by a trial that a yield cut short", function()
    local options = linking(CALLEE .. CRASHING, {})
    function options.pipeline(p)
      p:link_needed("link", workspace:path("lib.ll"))
      coroutine.yield()
      p:include("release")
    end
    local function yield()
      coroutine.yield()
    end
    for _, request in ipairs { options, { ir = GOOD .. CRASHING, pipeline = yield } } do
      local _, problem = coroutine.resume(coroutine.create(heddle.compile), request)
      assert.matches("a script cannot yield in a compile that a child process", problem)
    end
  end)

  it("is stopped by the time limit, with one error", function()
    local endless = ENDLESS:gsub("void @f%b() {", "i32 @f() { %%p = inttoptr i64 8 to ptr")
    local options = linking((endless:gsub("ret void", "ret i32 0")), { time_limit = 0.3 })
    assert.matches("time limit of 0.3 s", failure(heddle.compile(options)))
  end)

  it("may be damaged bitcode, even as a policy's libdevice", function()
    local bitcode = assert(heddle.translate {
      ir = [[
        define float @__nv_f(float %x) {
          %p = alloca [4 x float]
          %q = getelementptr [4 x float], ptr %p, i32 0, i32 1
          store float %x, ptr %q, !nontemporal !0
          %y = call float @llvm.fabs.f32(float %x)
          ret float %y
        }
        !0 = !{i32 1}]],
      emit = "bitcode",
      pipeline = {},
    })
    local said = {}
    for at = #bitcode - 150, #bitcode - 130 do -- the function's body, where the reader is unwary
      local byte = string.char(bitcode:byte(at) ~ 1 << 6)
      local path = workspace:write("lib.bc", bitcode:sub(1, at - 1) .. byte .. bitcode:sub(at + 1))
      local _, diagnostics = heddle.translate {
        source = 'extern "C" uniform float __nv_f(uniform float);'
          .. "export void g(uniform float x[]) { x[0] = __nv_f(x[0]); }",
        target = { extends = "nvptx", libdevice = path },
        emit = "assembly",
      }
      said[#said + 1] = tostring(diagnostics)
    end
    assert.matches("lib.bc: error: the compile crashed %b() while reading", table.concat(said))
  end)

  it("leaves a script's effects as they would be, and is read as a dependency", function()
    local seen = {}
    local options = linking(CALLEE, {})
    function options.pipeline(p)
      seen[#seen + 1] = "before"
      p:link_needed("link", workspace:path("lib.ll"))
      seen[#seen + 1] = "after"
      p:include("release")
    end
    assert.equal(42, answer(options))
    assert.same({ "before", "after" }, seen)
    options = linking(CALLEE, { cache = workspace:path("cache") })
    assert.equal(42, answer(options))
    workspace:write("lib.ll", (CALLEE:gsub("42", "43")))
    assert.equal(43, answer(options))
    assert.matches("lib.ll:1:1: error: ", failure(heddle.compile(linking("bad", {}))))
  end)
end)

describe("garbage in a child process", function()
  local workspace = Workspace.new()
  local held
  before_each(function()
    workspace:write("unsaved", "work")
    held = setmetatable({}, {
      __gc = function()
        os.remove(workspace:path("unsaved"))
      end,
    })
  end)
  after_each(function()
    getmetatable(held).__gc = nil
  end)

  --- Makes 100 MB of garbage, and the host's object with it, and then returns how much is left.
  local function litter()
    held = nil
    local before, block = collectgarbage("count"), ("x"):rep(100000)
    for i = 1, 1000 do
      local _ = block .. i
    end
    local grown = collectgarbage("count") - before
    collectgarbage()
    collectgarbage("step", 1 << 20)
    return grown <= before + (16 << 10)
  end

  it("is collected with no finalizer of the host's, under a script's limit or none", function()
    local function pipeline()
      assert(litter())
    end
    for _, bytes in ipairs { false, 8 << 20 } do
      local options =
        { ir = GOOD, pipeline = pipeline, isolate = true, script_bytes = bytes or nil }
      assert.equal(42, answer(options))
    end
    assert.equal("work", workspace:read("unsaved"))
  end)

  it("is collected likewise with no default limits, and in a child's child", function()
    local context <close> = require("heddle.native").context {}
    local child = require "heddle.child"
    local function start(work)
      return child.start(context, false, work)().value
    end
    assert.is_true(start(litter))
    assert.is_true(start(function()
      return start(litter)
    end))
    assert.equal("work", workspace:read("unsaved"))
  end)
end)

describe("a cancel", function()
  local workspace = Workspace.new()

  it("ends a compile at any point with one diagnostic, and caches nothing", function()
    local body = ("x[0] += 1;\n"):rep(1500)
    local options = {
      source = "export void f(uniform int x[]) {\n" .. body .. "}",
      pipeline = "debug",
      emit = "ir",
      cache = workspace:path("cache"),
    }
    local last = 0
    local result, diagnostics
    repeat
      last = last + 1 + last // 8
      local polls = 0
      function options.cancel()
        polls = polls + 1
        return polls == last
      end
      result, diagnostics = heddle.translate(options)
      if not result then
        assert.equal("error: the compile was cancelled", failure(result, diagnostics))
      end
    until result
    assert.is_true(last > 20)
    assert.is_nil(diagnostics.is_from_cache)
  end)

  it("stops a script that loops", function()
    local is_looping = false
    local options = {
      source = KERNEL,
      pipeline = function()
        while true do
          is_looping = true
        end
      end,
      cancel = function()
        return is_looping
      end,
    }
    assert.equal("error: the compile was cancelled", failure(heddle.compile(options)))
    options.cancel, options.time_limit = nil, 0.1
    assert.matches("time limit of 0.1 s", failure(heddle.compile(options)))
  end)

  it("stops a pass that builds without end", function()
    local is_building = false
    local function grow(run, exit)
      is_building = true
      while true do
        run:alloca(exit:operand(1):type())
      end
    end
    local options = {
      source = KERNEL,
      pipeline = heddle.pass { name = "grow", opcode = "ret", rewrite = grow },
      cancel = function()
        return is_building
      end,
    }
    assert.equal("error: the compile was cancelled", failure(heddle.compile(options)))
  end)

  it("comes from a time limit, or from a callback that raises", function()
    local late = failure(heddle.compile { source = KERNEL, time_limit = 1e-9 })
    assert.equal("error: the compile passed its time limit of 1e-09 s", late)
    local _, diagnostics = heddle.compile {
      source = KERNEL,
      cancel = function()
        error("oops", 0)
      end,
    }
    assert.equal("error: oops\nerror: the compile was cancelled", tostring(diagnostics))
  end)
end)

describe("a host in C", function()
  local workspace = Workspace.new()
  local crash = "k.ll: error: " .. CRASH .. "\n"
  local function sees(scenario)
    return workspace:succeeds("isolation-host " .. scenario)
  end

  it("lends a child none of its handlers, buffers and files", function()
    local exit = "k.ll: error: the compile ended with no result while running pass 'mine'\n"
    assert.equal("buffered\n" .. crash .. exit .. "exiting\n", sees("handlers"))
  end)

  it("may ignore SIGCHLD, or reap every child", function()
    assert.equal(crash:rep(3), sees("reaping"))
  end)

  it("reads the child's files, and knows them after a crash", function()
    assert.equal("1 1 packed.ll\n", sees("files"))
  end)

  it("may hold a lock that the child needs", function()
    assert.equal("fork 1\nfork 2\n", sees("locks"))
  end)

  it("cancels from another thread", function()
    assert.matches("^[^\n]*error: the compile was cancelled[^\n]*\n$", sees("cancelling"))
  end)

  it("cancels a live compile by reloading, and by destroying", function()
    assert.equal("1\n", sees("live"))
  end)

  it("may be suspended, which counts as a second of a child's default limit", function()
    assert.equal(
      "passed its time limit of 60 s after 61 looks\n",
      workspace:succeeds("interrupted-host suspend")
    )
  end)

  it("may be killed as it renames outputs, and leaves them all new", function()
    workspace:write("a", "old")
    workspace:write("b", "old")
    local seen = workspace:run("interrupted-host replace; echo $?; ls -A | grep heddle-; cat a b")
    assert.equal("143\nnewnew", seen.output)
  end)

  it("leaves no orphan when it dies", function()
    assert.equal("2 ended\n", sees("orphans"))
  end)
end)
