-- The simulation of a grid, judged on kernels written as IR, many of them wrong.
local heddle = require "heddle"
local kernel = require "spec.support.kernel"
local ptxas = require "spec.support.ptxas"

local TEMPLATE = [[
target triple = "nvptx64-nvidia-cuda"
@shared = internal addrspace(3) global [64 x i32] poison, align 4
define ptx_kernel void @f(ptr %%out, ptr %%workspace) "heddle-grid"="%s" "nvvm.maxntid"="64"
    "heddle-workspace"="128" "heddle-workspace-per-warp"="4" {
entry:
  %%local = alloca i32
  %%lane = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
  %%thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %%block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %%first = mul i32 %%block, 64
  %%id = add i32 %%first, %%thread
  %%mine = getelementptr i32, ptr %%out, i32 %%id
  %%slot = getelementptr i32, ptr addrspace(3) @shared, i32 %%thread
  %%low = icmp ult i32 %%lane, 16
%s
  ret void
}
%s]]
local THREADS = 3 * 64
local WARP_BARRIER = "call void @llvm.nvvm.bar.warp.sync(i32 -1)"
local BLOCK_BARRIER = "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)"

local function compile(body, options)
  options = options or {}
  return heddle.compile {
    ir = TEMPLATE:format(options.grid or "one", body, options.rest or ""),
    target = { extends = "nvptx-sim", simulation = options.simulation },
    cpu = "sm_80",
    pipeline = function() end,
  }
end

local function run(body, options)
  local program <close>, diagnostics = compile(body, options)
  assert(program, tostring(diagnostics))
  local out = kernel.buffer("int", THREADS)
  program.exports.f(out)
  return out:totable()
end

local function assert_fault(part, body, options)
  assert.error_matches(function()
    run(body, options)
  end, part, 1, true)
end

--- Checks what the first `count` threads leave in %r.
local function assert_results(count, expected_of, body, options)
  local out = run(body .. "\nstore i32 %r, ptr %mine", options)
  for id = 0, THREADS - 1 do
    assert.equal(id < count and expected_of(id) or 0, out[id + 1], "thread " .. id)
  end
end

--- How many different outputs a kernel gives in 20 launches, and all of them as text.
local function outcomes(body, options)
  local program <close> = assert(compile(body, options))
  local seen, count, texts = {}, 0, {}
  for i = 1, 20 do
    local out = kernel.buffer("int", THREADS)
    program.exports.f(out)
    texts[i] = table.concat(out:totable(), " ")
    count, seen[texts[i]] = count + (seen[texts[i]] and 0 or 1), true
  end
  return count, table.concat(texts, "\n")
end

describe("the simulation", function()
  it("runs one warp, or the grid that is asked for", function()
    local body = "%blocks = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.x() %r = add i32 %id, %blocks"
    -- stylua: ignore start
    assert_results(32, function(id) return id + 1 end, body)
    assert_results(192, function(id) return id + 3 end, body, { grid = "spread" })
    assert_results(128, function(id) return id + 2 end, body,
      { grid = "cooperative", simulation = { blocks = 2 } })
    -- stylua: ignore end
  end)

  -- stylua: ignore
  for _, case in ipairs {
    { "shfl.sync.idx.i32(i32 -1, i32 %lane, i32 37, i32 31)", function() return 5 end },
    { "shfl.sync.idx.i32(i32 -1, i32 %lane, i32 1, i32 6175)",
      function(i) return i // 8 * 8 + 1 end },
    { "shfl.sync.up.i32(i32 -1, i32 %lane, i32 3, i32 0)",
      function(i) return i < 3 and i or i - 3 end },
    { "shfl.sync.down.i32(i32 -1, i32 %lane, i32 3, i32 31)",
      function(i) return i > 28 and i or i + 3 end },
    { "shfl.sync.bfly.i32(i32 -1, i32 %lane, i32 9, i32 31)", function(i) return i ~ 9 end },
    { "vote.ballot.sync(i32 -1, i1 %low)", function() return 0xffff end },
    { "redux.sync.add(i32 %lane, i32 -1)", function() return 496 end },
    { "redux.sync.max(i32 %lane, i32 -1)", function() return 31 end },
    { "match.any.sync.i32(i32 -1, i32 %lane)",
      function(i) return i < 31 and 1 << i or -1 << 31 end },
    { "read.ptx.sreg.lanemask.lt()", function(i) return (1 << i) - 1 end },
    { "mulhi.i(i32 %lane, i32 -2147483648)", function(i) return -i // 2 end },
    { "f2i.rn(float 2.5)", function() return 2 end },
    { "f2i.rp(float 2.5)", function() return 3 end },
    { "f2i.rz(float 1.0e10)", function() return 0x7fffffff end },
    { "prmt(i32 u0x33221100, i32 u0x77665584, i32 u0x1c25)", function() return 0x11ff2255 end },
  } do
    it("follows PTX in " .. case[1], function()
      assert_results(32, case[2], "%r = call i32 @llvm.nvvm." .. case[1])
    end)
  end

  it("rounds as an instruction says", function()
    for mode, bits in pairs { rn = 0x3eaaaaab, rz = 0x3eaaaaaa } do
      local divide = ("%%q = call float @llvm.nvvm.div.%s.f(float 1.0, float 3.0)"):format(mode)
      assert.equal(bits, run(divide .. " store float %q, ptr %mine")[1])
    end
  end)

  it("lets halves of a warp meet apart, and waits for no thread that has ended", function()
    local out = run [[
      br i1 %low, label %stay, label %end
      stay: %all = call i1 @llvm.nvvm.vote.all.sync(i32 65535, i1 %low)
        %r = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %all)
        store i32 %r, ptr %mine
        br label %end
      end:]]
    assert.same({ 0xffff, 0 }, { out[16], out[17] })
  end)

  describe("with threads that pass values on", function()
    local function exchange(distance, between)
      return ([[
        %%sent = add i32 %%id, 1
        store i32 %%sent, ptr addrspace(3) %%slot
        %s
        %%other = xor i32 %%thread, %d
        %%theirs = getelementptr i32, ptr addrspace(3) @shared, i32 %%other
        %%r = load i32, ptr addrspace(3) %%theirs
        store i32 %%r, ptr %%mine]]):format(between, distance)
    end
    local spread = { grid = "spread" }

    it("gives each block its own shared memory", function()
      -- stylua: ignore start
      assert_results(192, function(id) return (id ~ 1) + 1 end, exchange(1, WARP_BARRIER), spread)
      assert_results(192, function(id) return (id ~ 33) + 1 end, exchange(33, BLOCK_BARRIER),
        { grid = "cooperative" })
      -- stylua: ignore end
    end)

    it("finds a barrier that is missing, or too weak", function()
      assert_fault("race: it reads what block 0, warp 0, lane", exchange(1, ""))
      assert_fault("race", exchange(1, "call i1 @llvm.nvvm.vote.any.sync(i32 -1, i1 %low)"))
      assert_fault("race", exchange(32, WARP_BARRIER), spread)
    end)

    it("shows a race in the results if races are allowed", function()
      assert.is_true(outcomes(exchange(1, ""), { simulation = { allow_races = true } }) > 10)
    end)
  end)

  it("loses updates that are not atomic, and no others", function()
    local options = { grid = "spread", simulation = { allow_races = true } }
    local add = "%a = load i32, ptr %out  %b = add i32 %a, 1  store i32 %b, ptr %out"
    assert.is_true(outcomes(add, options) > 5)
    assert.equal(THREADS, run("atomicrmw add ptr %out, i32 1 monotonic", options)[1])
  end)

  it("takes its orders from the seed alone", function()
    local function tickets(seed)
      local take = "%r = atomicrmw add ptr %workspace, i32 1 monotonic  store i32 %r, ptr %mine"
      return select(2, outcomes(take, { grid = "spread", simulation = { seed = seed } }))
    end
    assert.equal(tickets(7), tickets(7))
    assert.not_equal(tickets(7), tickets(8))
  end)

  it("starts with junk in all but the barrier's bytes", function()
    local function first_word(address)
      return run(("%s %%r = load i32, ptr %%p  store i32 %%r, ptr %%mine"):format(address))[1]
    end
    assert.equal(0, first_word "%p = getelementptr i8, ptr %workspace, i32 60")
    assert.not_equal(0, first_word "%p = getelementptr i8, ptr %workspace, i32 128")
    assert.not_equal(0, first_word "%p = addrspacecast ptr addrspace(3) @shared to ptr")
    assert.not_equal(0, first_word "%p = getelementptr i8, ptr %local, i32 0")
  end)

  describe("with a barrier across the grid", function()
    local function across(release, acquire)
      return ([[
        %%sent = add i32 %%id, 1
        store i32 %%sent, ptr %%mine
        atomicrmw add ptr %%workspace, i32 1 %s
        br label %%spin
      spin:
        %%count = load atomic i32, ptr %%workspace %s, align 4
        %%done = icmp eq i32 %%count, 192
        br i1 %%done, label %%end, label %%spin
      end:
        load i32, ptr %%out]]):format(release, acquire)
    end

    it("keeps a cooperative kernel's blocks resident", function()
      assert.equal(1, (outcomes(across("release", "acquire"), { grid = "cooperative" })))
    end)

    it("finds that it lacks fences", function()
      assert_fault("race", across("monotonic", "acquire"), { grid = "cooperative" })
      assert_fault("race", across("release", "monotonic"), { grid = "cooperative" })
    end)

    it("finds that blocks which may run in turn cannot wait for each other", function()
      assert.error_matches(function()
        outcomes(across("release", "acquire"), { grid = "spread" })
      end, "deadlock: it spins")
    end)
  end)

  local function sides(first, second)
    return ("br i1 %%low, label %%a, label %%b\na: %s ret void\nb: %s"):format(first, second)
  end
  -- stylua: ignore
  for _, case in ipairs {
    { "meet at different operations",
      sides(WARP_BARRIER, "call i1 @llvm.nvvm.vote.any.sync(i32 -1, i1 %low)") },
    { "meet at different operations", sides(BLOCK_BARRIER, BLOCK_BARRIER) },
    { "deadlock: 'bar.warp.sync' waits",
      sides(WARP_BARRIER, "call void @llvm.nvvm.bar.warp.sync(i32 -2)") },
    { "leaves out the thread itself", "call void @llvm.nvvm.bar.warp.sync(i32 1)" },
    { "reads another thread's local memory", ([[
      store ptr %%local, ptr %%workspace  %s
      %%p = load ptr, ptr %%workspace  load i32, ptr %%p]]):format(WARP_BARRIER) },
    { "cannot work on local memory", "atomicrmw add ptr %local, i32 1 monotonic" },
    { "misaligned address", "load <2 x i32>, ptr %mine, align 8" },
    { "writes the invalid address 0x0", "store i32 1, ptr null" },
    { "calls the invalid address", "%p = load ptr, ptr %workspace  call void %p()" },
    { "shared memory outside any variable",
      "%p = getelementptr i32, ptr addrspace(3) %slot, i32 33  load i32, ptr addrspace(3) %p" },
    { "local memory through a pointer to global memory",
      "%p = addrspacecast ptr %local to ptr addrspace(1)  load i32, ptr addrspace(1) %p" },
    { "outside the workspace of 132 bytes",
      "call void @llvm.memset.p0.i32(ptr %workspace, i8 0, i32 133, i1 false)" },
    { "division by zero", "%r = sdiv i32 1, %lane  store i32 %r, ptr %mine" },
    { "the kernel trapped (block 0, warp 0, lane", "call void @llvm.trap()" },
    { "unreachable", "unreachable\nnever:" },
    { "stack overflows", "call void @deep()",
      { rest = "define void @deep() { call void @deep()  ret void }" } },
    { "has not ended after 5000 steps", "br label %loop\nloop: br label %loop\nnever:",
      { simulation = { max_steps = 5000 } } },
    { "k.cu:7: assertion failed: x > 0",
      "call void @__assertfail(ptr @text, ptr @file, i32 7, ptr @file, i64 1)",
      { rest = [[@text = constant [6 x i8] c"x > 0\00"  @file = constant [5 x i8] c"k.cu\00"
                 declare void @__assertfail(ptr, ptr, i32, ptr, i64)]] } },
  } do
    it("reports: " .. case[1], function()
      assert_fault(table.unpack(case))
    end)
  end

  it("can launch again after a fault", function()
    local body = "%d = load i32, ptr %mine  %r = udiv i32 12, %d  store i32 %r, ptr %mine"
    local program <close> = assert(compile(body))
    local out = kernel.buffer("int", THREADS)
    assert.is_false(pcall(program.exports.f, out))
    for i = 1, 32 do
      out[i] = 4
    end
    program.exports.f(out)
    assert.same({ 3, 3 }, { out[1], out[32] })
  end)

  it("runs libdevice, with its inline PTX", function()
    if not ptxas.is_installed then
      return pending "needs the CUDA toolkit"
    end
    local calls =
      { sin = math.sin, cos = math.cos, tan = math.tan, log = math.log, atan = math.atan }
    calls.sqrt = math.sqrt
    for name, exact in pairs(calls) do
      for type, suffix in pairs { float = "f", double = "" } do
        local ir = ([[
          declare T @__nv_F(T)
          define ptx_kernel void @f(ptr %in, ptr %out) {
            %x = load T, ptr %in  %y = call T @__nv_F(T %x)  store T %y, ptr %out  ret void
          }]]):gsub("%u", { T = type, F = name .. suffix })
        local program <close> = kernel.compile(nil, { ir = ir, target = "nvptx-sim" })
        for _, value in ipairs { 0.3, 2, 1234.5, 1e10, 1e30 } do
          local x, y = kernel.buffer(type, { value }), kernel.buffer(type, 1)
          program.exports.f(x, y)
          assert.near(1, y[1] / exact(x[1]), type == "float" and 5e-7 or 1e-15, name .. suffix)
        end
      end
    end
  end)

  it("refuses what it cannot run", function()
    local function refusal(...)
      local program, diagnostics = compile(...)
      assert.is_nil(program)
      return diagnostics[1].message
    end
    assert.matches("does not have 'read", refusal('call void asm "read;", ""()'))
    assert.matches(
      "does not have 'puts'",
      refusal("call void @puts()", { rest = "declare void @puts()" })
    )
    assert.matches(
      "another architecture",
      refusal "call i32 @llvm.x86.bmi.pdep.32(i32 1, i32 %lane)"
    )
    assert.matches("512 KiB of local memory", refusal "alloca [200000 x i32]")
    assert.error_matches(function()
      compile("", { simulation = { blocks = 0 } })
    end, "simulation.blocks")
  end)
end)
