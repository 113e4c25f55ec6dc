-- What the GPU's pipeline and policy make of kernels. ptxas assembles each, where it is installed.
local count = require "spec.support.count"
local Workspace = require "spec.support.workspace"
local heddle = require "heddle"
local kernel = require "spec.support.kernel"
local merge = require("heddle.tables").merge
local path = require "pl.path"
local ptxas = require "spec.support.ptxas"
local toolkit = require "spec.support.toolkit"

local function ptx_of(source, options)
  local ptx = kernel.translate(source, "assembly", merge({ target = "nvptx" }, options))
  if ptxas.is_installed then
    ptxas.check(ptx)
  end
  return ptx
end

local function map(expression)
  return ([[export void f(uniform float x[], uniform int n) {
    foreach (i = 0 ... n) x[i] = %s;
  }]]):format(expression)
end

describe("the GPU's policy", function()
  local function with(settings)
    return { policy = { passes = { ["gang-to-warp"] = settings } } }
  end

  it("sets the size of a block, and a limit on registers that lets a block fit", function()
    assert.not_matches("maxnreg", ptx_of(map "1"))
    local ptx = ptx_of(map "1", with { block_size = 64, registers = 40 })
    assert.same({ "64", "40" }, { ptx:match "%.maxntid (%d+)", ptx:match "%.maxnreg (%d+)" })
    assert.matches("maxnreg 64", ptx_of(map "1", with { block_size = 1024, registers = 200 }))
    assert.error_matches(function()
      ptx_of(map "1", with { registers = 300 })
    end, "registers")
  end)

  it("gives the library the GPU's own instructions", function()
    local estimates = ptx_of(map "rcp(x[i]) / rsqrt(x[i])")
    assert.matches("rcp%.approx.*rsqrt%.approx", estimates)
    assert.not_matches("fma%.rn", estimates)
    assert.matches("ex2%.approx", ptx_of(map "pow(x[i], 2.2f)"))
    assert.matches("sqrt%.rn", ptx_of(map "sqrt(x[i])"))
  end)

  it("lets a thread take the library's slow paths without a vote", function()
    for _, type in ipairs { "float", "double" } do
      local sum = ("sin(X) + tan(X) + log(X) + pow(X, X)"):gsub("X", "(" .. type .. ")x[i]")
      assert.not_matches("vote", ptx_of(map(sum)))
    end
  end)
end)

describe("libdevice", function()
  local workspace = Workspace.new()
  local CALLER = 'extern "C" uniform float __nv_cbrtf(uniform float);\n'
    .. "export void f(uniform float x[]) { x[0] = __nv_cbrtf(x[0]); }"

  it("is not needed by a plain kernel, and is missed at the line that calls it", function()
    workspace:write("plain.ispc", map "pow(sin(x[i]), exp(x[i]))")
    workspace:write("caller.ispc", CALLER)
    for _, level in ipairs { "-O0", "-O2" } do
      local command = "CUDA_HOME=. heddle --target=nvptx --cpu=sm_90 --wno-perf -o k.ptx " .. level
      assert.same({ status = 0, output = "", errors = "" }, workspace:run(command .. " plain.ispc"))
      assert.matches("%.target sm_90.*%.entry f%(", workspace:read("k.ptx"))
      local result = workspace:run(command .. " caller.ispc")
      assert.equal(1, result.status)
      assert.matches("^caller.ispc:2:%d+: error: '__nv_cbrtf' .* set CUDA_HOME", result.errors)
    end
  end)

  it("comes from the file that the policy names", function()
    local own = workspace:write("own.ll", "define float @__nv_cbrtf(float %x) { ret float 42.0 }")
    assert.matches("1109917696", ptx_of(CALLER, { policy = { libdevice = own } })) -- 42.0f
    local options = { target = "nvptx", policy = { libdevice = workspace:path("none.bc") } }
    assert.matches("cannot read .*none.bc", tostring((kernel.diagnose(CALLER, options))))
  end)

  if not path.exists(toolkit.libdevice) then
    return pending("is found and linked, where CUDA is installed")
  end

  it("is found and linked for a call, and for maths that PTX lacks", function()
    assert.not_matches("__nv_", ptx_of(CALLER))
    local ir = [[define ptx_kernel void @k(ptr %p, ptr %q, float %x, <2 x double> %v) {
      %a = call float @llvm.sin(float %x)
      %b = call afn float @llvm.cos(float %a)
      %c = call <2 x double> @llvm.pow(<2 x double> %v, <2 x double> %v)
      store float %b, ptr %p
      store <2 x double> %c, ptr %q
      ret void
    }]]
    for _, pipeline in ipairs { "debug", "nvptx" } do
      local ptx = ptx_of(nil, { ir = ir, pipeline = pipeline })
      assert.same({ 0, 1 }, { count(ptx, "sin%.approx"), count(ptx, "cos%.approx") })
    end
  end)
end)

describe("a GPU thread's memory", function()
  local SWAP = [[
    export void f(const uniform int from[], uniform int to[], uniform int n, uniform int skip) {
      const uniform int *uniform start = from + skip;
      foreach (i = 0 ... n)
        for (uniform int k = 0; k < 4; k++) to[4 * i + k] = from[4 * i + 3 - k] + start[4 * i + k];
    }]]

  local NEAREST = [[
    export void f(const uniform int values[], uniform int found[], uniform int n) {
      foreach (i = 0 ... n) {
        int levels[8], wanted[12], bits = 0;
        for (uniform int k = 0; k < 8; k++) levels[k] = values[20 * i + k];
        for (uniform int k = 0; k < 12; k++) wanted[k] = values[20 * i + 8 + k];
        for (uniform int w = 0; w < 12; w++) {
          int best = 0;
          for (uniform int k = 1; k < 8; k++)
            if (abs(levels[k] - wanted[w]) < abs(levels[best] - wanted[w])) best = k;
          bits = (bits * 9 + best) & 0xffffff;
        }
        found[i] = bits;
      }
    }]]

  local function random_ints(length)
    local random, values = kernel.random(length), {}
    for i = 1, length do
      values[i] = random(-1000, 1000)
    end
    return kernel.buffer("int", values)
  end

  local function agrees_with_x86(source, input, outputs, ...)
    local results = {}
    for i, target in ipairs { "host", "nvptx-sim" } do
      local program <close> = kernel.compile(source, { target = target })
      local output = kernel.buffer("int", outputs)
      program.exports.f(input, output, ...)
      results[i] = output:totable()
    end
    assert.same(results[1], results[2])
  end

  it("is read and written 16 bytes at a time, only where that is sure to be aligned", function()
    local ptx = ptx_of(SWAP)
    assert.same({ 1, 1 }, { count(ptx, "ld%.global%.nc%.v4"), count(ptx, "st%.global%.v4") })
    assert.not_matches(
      "%.v[24]",
      ptx_of(SWAP, { policy = { passes = { ["version-aligned"] = false } } })
    )
    for skip = 0, 2 do
      agrees_with_x86(SWAP, random_ints(4 * 70 + skip), 4 * 70, 70, skip)
    end
  end)

  it("is read narrowly from an array that is not aligned", function()
    local source = SWAP .. "export uniform int *uniform next(uniform int x[]) { return x + 1; }"
    local cpu <close> = kernel.compile(source)
    local gpu <close> = kernel.compile(SWAP, { target = "nvptx-sim" })
    local input, want, got = random_ints(161), kernel.buffer("int", 160), kernel.buffer("int", 160)
    cpu.exports.f(cpu.exports.next(input), want, 40, 0)
    gpu.exports.f(cpu.exports.next(input), got, 40, 0)
    assert.same(want:totable(), got:totable())
  end)

  it("keeps small arrays in registers through a search, and works out each cost once", function()
    local ptx = ptx_of(NEAREST, { policy = { passes = { ["version-aligned"] = false } } })
    assert.not_matches("%.local", ptx)
    assert.equal(8 * 12, count(ptx, "abs%.s32"))
    agrees_with_x86(NEAREST, random_ints(20 * 50), 50, 50)
  end)
end)

describe("a GPU", function()
  it("refuses what it cannot run, at its line", function()
    for _, source in ipairs {
      [[extern "C" uniform int puts(uniform int8 *uniform);
        export void f(uniform int8 x[]) { puts(x); } // error: puts]],
      [[extern uniform int limit;
        export void f(uniform int x[]) { x[0] = limit; } // error: limit]],
      [[float elsewhere(float x);
        export void f(uniform float x[]) { x[programIndex] = elsewhere(1); } // error: elsewhere]],
      [[export void WARP_SZ() {} // error: not a name]],
    } do
      kernel.check_diagnostics(source, { target = "nvptx", emit = "assembly" })
    end
    local diagnostics = kernel.diagnose(map "1", { target = "nvptx", width = 8 })
    assert.matches("its width must be 32, not 8", tostring(diagnostics))
  end)
end)

describe("a global that one warp updates", function()
  it("is not read early by the others", function()
    local program <close> = assert(heddle.compile {
      target = "nvptx-sim",
      source = [[
        static uniform int calls = 1;
        export void f(uniform int a[], uniform int n) {
          calls++;
          foreach (i = 0 ... n) a[i] += calls;
          calls += a[0];
        }]],
    })
    local a = heddle.buffer("int", 500)
    for _ = 1, 3 do
      program.exports.f(a, #a)
    end
    assert.equal(2 + 5 + 13, a[500])
  end)
end)
