-- GPU programs from Lua. Each script runs in a process of its own, which chooses the driver.
local Workspace = require "spec.support.workspace"
local drivers = require "spec.cuda.drivers"
local heddle = require "heddle"

local PRELUDE = ([[
  local heddle = require "heddle"
  local file = %q
  local function load(options)
    options = options or { target = "nvptx" }
    options.file = not options.source and file or nil
    local program, diagnostics = heddle.compile(options)
    return assert(program, tostring(diagnostics)).exports, program
  end
  local function floats(...) return heddle.buffer("float", { ... }) end
  local function show(buffer) print(table.concat(buffer:totable(), " ")) end
  local function refusal(...) print((select(2, pcall(...)):gsub("^script.lua:%%d+: ", ""))) end
]]):format(drivers.kernels)

describe("a GPU program in Lua", function()
  local workspace = Workspace.new()

  local function run(driver, script)
    workspace:write("script.lua", PRELUDE .. script)
    return workspace:run(driver .. "heddle run script.lua")
  end

  it("raises the driver's stack limit for recursion and function pointers alone", function()
    local result = run(
      drivers.mock("MOCK_TRACE=1"),
      [[
      local functions = "int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }"
        .. "noinline int twice(int n) { return 2 * n; } int same(int n) { return n; }"
      local export = "export void f(uniform int x[]) { x[programIndex] = %s; }"
      local function load_with(value, bytes)
        local passes = { ["gang-to-warp"] = { thread_stack_bytes = bytes } }
        return load {
          source = functions .. export:format(value),
          target = { extends = "nvptx", passes = passes },
        }
      end
      local gpu <close> = assert(heddle.gpu())
      load_with("twice(x[0])", 4096)
      load_with("(x[1] ? twice : same)(x[0])", 2048)
      load_with("fib(x[0])")
      load_with("fib(x[0])", 4096)
    ]]
    )
    assert.equal("", result.errors)
    assert.matches(
      "load sm_90\nload sm_90\nstack 2048\nload sm_90\nstack 8192\nload sm_90\n$",
      result.output
    )
  end)

  drivers.it("passes structs by value, and slices that overlap", function(driver)
    local script = [[
      local k = load()
      local x = floats(1, 2, 3, 4)
      local box = k.grow({ count = 2, width = 1.5, height = 4 }, x:slice(4))
      print(box.count, box.height)
      k.add(x:slice(1, 2), x:slice(1, 3), x:slice(3), 2)
      k.poke(k.advance(x, x:slice(2), 0), 9)
      show(x)
    ]]
    drivers.expect("3\t4.0\n1.0 9.0 2.0 4.0\n", run(driver, script))
  end)

  drivers.it("needs no change but the target", function(driver)
    local script = [[
      local k = load { target = %q }
      local x, y = floats(1, 2, 3), floats(10, 20, 30)
      k.scale(x, #x, 2) show(x)
      k.scale(floats(), 0, 2)
      k.add(x, y, y, #x) show(y)
      k.add(x, x, x, #x) show(x)
      print(k.total(heddle.buffer("int", { 1 << 30, 1 << 30, 1 << 30, -1 }), 4), k.negate(100))
      print(k.mix(true, -3, 0.5, 65535, 1 << 40, 0.25, 0.125), k.mix(false, 1, 1, 1, 1, 1, 1))

      local second = k.advance(y, x, 1)
      k.poke(second, -1)
      k.poke(k.advance(y, second, 1), -2) show(x)
      local full = heddle.buffer("float", 64)
      k.poke(k.advance(full, x, 0), -3) show(x)
      print(k.advance(x, k.advance(x, full, 64), -64) == k.advance(x, full, 0))
      print(k.advance(x, heddle.null, 0) == heddle.null)
      refusal(k.scale, heddle.buffer("int", 1), 1, 1)
      refusal(k.grow, x, x)
    ]]
    local on_cpu = run("", script:format("host"))
    assert.matches("\n4.0 %-1.0 %-2.0\n%-3.0 %-1.0 %-2.0\ntrue\ntrue\n", on_cpu.output)
    drivers.expect(on_cpu.output, run(driver, script:format("nvptx")))
  end)

  drivers.it("keeps data on the device, and launches on streams", function(driver)
    local script = [[
      local gpu = assert(heddle.gpu())
      local k, program = load { gpu = gpu }
      local x, y = gpu:buffer("float", { 1, 2, 3 }), gpu:buffer(floats(1, 1, 1))
      local sum = gpu:buffer("float", 3)
      print(#x, x.type) show(sum:read())
      local first, second = gpu:stream(), gpu:stream()
      first:launch(k.scale, x, 3, 2)
      second:launch(k.scale, y, 3, 5)
      second:wait()
      first:launch(k.add, x, y, sum, 3)
      show(sum:read())
      print(first:launch(k.total, gpu:buffer("int", { 4, 5 }), 2))

      local host = floats(7, 8, 9)
      x:write(host)
      second:launch(k.add, x, sum, host, 3) show(host)
      k.poke(k.advance(x, x, 1), 0)
      k.poke(x.address, -1)
      local tail <close> = gpu:view("float", tonumber(("%p"):format(x.address)) + 8, 1)
      k.scale(tail, 1, 2)
      assert(x:read(host) == host) show(host)

      gpu:stream(0):launch(k.scale, y, 3, 2)
      first:launch(k.scale, x, 3, 2)
      x:close() gpu:close() program:close() first:close()
      show(y:read())
    ]]
    local expected =
      "3\tfloat\n0.0 0.0 0.0\n7.0 9.0 11.0\n9\n14.0 17.0 20.0\n-1.0 0.0 18.0\n10.0 10.0 10.0\n"
    drivers.expect(expected, run(driver, script))
  end)

  drivers.it(
    "raises a fault in the driver's words, and leaves buffers as they were",
    function(driver)
      local script = [[
      local k, x = load(), floats(1)
      refusal(k.add, x, heddle.null, x, 1) show(x)
    ]]
      drivers.expect(
        "call of 'add' failed: work on the GPU failed: an illegal memory access was encountered"
          .. " (CUDA_ERROR_ILLEGAL_ADDRESS)\n1.0\n",
        run(driver, script)
      )
    end
  )

  it("copies a buffer once, and back only if it may have been written", function()
    local script = [[
      local k, x = load(), floats(1)
      print("calls")
      k.add(x, x, floats(0, 0), 1)
      heddle.gpu():stream():launch(k.scale, heddle.null, 0, 1)
    ]]
    local trace = run(drivers.mock("MOCK_TRACE=1"), script).output
    assert.equal(
      "copy 4 to device\ncopy 8 to device\nlaunch add\nwait\ncopy 8 to host\nwait\nlaunch scale\n",
      (trace:match("calls\n(.*)"):gsub(" on %d+ warps", ""))
    )
  end)

  it("compiles for the device's sm unless told otherwise, in one context", function()
    local script = [[
      local source = "export void f() {}"
      for _, options in ipairs {
        { target = "nvptx" },
        { policy = { extends = "nvptx" } },
        { target = "nvptx", cpu = "sm_80" },
        { target = { extends = "nvptx", cpu = "sm_75" } },
      } do
        options.source = source
        select(2, load(options)):close()
      end
      load { source = source, gpu = heddle.gpu(1) }
      local ptx = heddle.translate { source = source, target = "nvptx", emit = "assembly" }
      print(ptx:match("sm_%d+"))
      print(select(2, heddle.compile { source = source, cpu = "sm_120" })[1].message)
      print(heddle.supports("nvptx"), heddle.supports { extends = "nvptx", cpu = "sm_120" })
      for _, gpu in ipairs(heddle.gpus()) do
        print(gpu.index, gpu.name, gpu.sm, gpu.cpu, gpu.multiprocessors, gpu.memory >> 30)
      end
    ]]
    drivers.expect(
      "start GPU 0\nload sm_100\nload sm_100\nload sm_80\nload sm_75\n"
        .. "start GPU 1\nload sm_90\nsm_75\n"
        .. "Mock GPU 0 cannot run code for sm_120: it is sm_101\ntrue\tfalse\n"
        .. "0\tMock GPU 0\t101\tsm_100\t7\t80\n1\tMock GPU 1\t91\tsm_90\t7\t80\n",
      run(drivers.mock("MOCK_TRACE=1 MOCK_SM=101 MOCK_DEVICES=2"), script)
    )
  end)

  it("refuses handles that are closed or of the wrong place", function()
    local script = [[
      local gpu, other = heddle.gpu(), heddle.gpu(1)
      local k, program = load()
      local x, stream = gpu:buffer("float", 1), gpu:stream()
      refusal(load({ target = "host" }).poke, x, 1)
      refusal(k.poke, other:buffer("float", 1), 1)
      refusal(k.poke, gpu:buffer("int", 1), 1)
      refusal(stream.launch, other:stream(), k.poke, x, 1)
      refusal(stream.launch, stream, print)
      refusal(stream.launch, stream, k.poke, x)
      refusal(x.write, x, floats(1, 2))
      refusal(function() return x[1] end)
      refusal(load, { target = "host", gpu = gpu })
      print(heddle.gpu(2))
      print(heddle.adopt_gpu())
      x:close() refusal(k.poke, x, 1) refusal(x.read, x)
      program:close() refusal(stream.launch, stream, k.poke, x, 1)
      stream:close() refusal(stream.wait, stream)
      gpu:close() refusal(gpu.stream, gpu)
    ]]
    local result = run(drivers.mock("MOCK_DEVICES=2"), script)
    assert.equal("", result.errors)
    local lines = result.output:gmatch("[^\n]+")
    for _, expected in ipairs {
      "a program on the CPU cannot take a device buffer",
      "the device buffer belongs to another GPU or context",
      "expected a buffer of float, got a buffer of int32",
      "cannot launch 'poke': its program is not on the stream's GPU",
      "export expected",
      "'poke' takes 2 arguments, got 1",
      "it differs in type or length",
      "use its read method",
      "options.gpu cannot go with target",
      "nil\tthere is no GPU 2: the last is number 1",
      "nil\tthis thread has no current CUDA context",
      "the device buffer is closed",
      "this heddle.device_buffer is closed",
      "its program is closed",
      "this heddle.stream is closed",
      "this heddle.gpu is closed",
    } do
      assert.matches(expected, lines(), 1, true)
    end
  end)

  it("collects device buffers when the device is full", function()
    local script = [[
      local gpu = heddle.gpu()
      collectgarbage("stop")
      for _ = 1, 10 do gpu:buffer("uint8", 400) end
      refusal(gpu.buffer, gpu, "uint8", 2000)
      refusal(load().add, heddle.buffer("float", 200), heddle.buffer("float", 200), floats(0), 1)
    ]]
    local cause = " bytes on the GPU: out of memory (CUDA_ERROR_OUT_OF_MEMORY)\n"
    drivers.expect(
      "cannot allocate 2000" .. cause .. "call of 'add' failed: cannot allocate 800" .. cause,
      run(drivers.mock("MOCK_MEMORY=1000"), script)
    )
  end)

  for _, name in ipairs { "cuModuleLoadDataEx", "cuMemcpyAsync", "cuLaunchKernel" } do
    it("reports a failure of " .. name .. ", and leaks nothing", function()
      local script = [[refusal(function() load().poke(floats(1), 2) end)]]
      local result = run(drivers.mock("MOCK_FAIL=" .. name), script)
      assert.equal("", result.errors)
      assert.matches("unknown error (CUDA_ERROR_UNKNOWN)", result.output, 1, true)
    end)
  end

  local WITHOUT_GPU = [[
    local devices, reason = heddle.gpus()
    local program, diagnostics =
      heddle.compile { file = file, target = "nvptx", hide_warnings = true }
    assert(#devices == 0 and not program and not heddle.supports("nvptx") and not heddle.gpu())
    assert(#diagnostics == 1)
    assert(diagnostics[1].message == "this machine cannot run target 'nvptx': " .. reason)
    print(reason)
  ]]

  it("says that the driver has no device", function()
    assert.matches(
      "no CUDA%-capable device",
      run(drivers.mock("MOCK_DEVICES=0"), WITHOUT_GPU).output
    )
  end)

  local without_gpu = #heddle.gpus() == 0 and it or pending
  without_gpu("says what this machine lacks", function()
    assert.matches("NVIDIA driver", run("", WITHOUT_GPU).output)
  end)
end)
