-- The GPU runtime from C, and the header that launches kernels through it.
local Workspace = require "spec.support.workspace"
local built = require "spec.support.built"
local drivers = require "spec.cuda.drivers"
local heddle = require "heddle"
local path = require "pl.path"
local quote = require("pl.utils").quote_arg
local toolkit = require "spec.support.toolkit"

local includes = ("-I%s -I%s"):format(
  quote(path.abspath("core")),
  quote(path.abspath("core/include"))
)

describe("the GPU runtime", function()
  local workspace = Workspace.new()

  for case, name in pairs {
    all = "copies, fills and launches in the order of a stream",
    threads = "gives each launch its own workspace, from several threads",
    context = "works in the host's context, stream and memory, and leaves the current context",
    misuse = "explains bad PTX, bad launches and faults",
  } do
    drivers.it(name, function(driver)
      drivers.expect("", workspace:run(driver .. "gpu-host " .. case))
    end)
  end

  it("fills the GPU, and has a workspace or a wait only where one is needed", function()
    local trace = workspace:run(drivers.mock("MOCK_TRACE=1") .. "gpu-host all").output
    assert.equal(
      "copy 16 to device\nlaunch poke on 1 warps\ncopy 4 to device\n"
        .. "workspace\nlaunch count_warps on 224 warps\n"
        .. "workspace\nlaunch count_warps on 224 warps\ncopy 4 to host\nwait\n"
        .. "copy 16 to host\nwait\n",
      trace:match("load sm_75\n(.*)")
    )
  end)

  it("launches fewer warps if their workspaces would crowd the device", function()
    local command = drivers.mock("MOCK_TRACE=1 MOCK_TOTAL=2048") .. "gpu-host all"
    assert.matches("launch count_warps on 16 warps", workspace:run(command).output)
  end)

  for _, pools in ipairs { "MOCK_POOLS=1", "MOCK_POOLS=0" } do
    it("reports a failure of each call in turn and leaks nothing, with " .. pools, function()
      local call = 0
      repeat
        call = call + 1
        local result = workspace:run(drivers.mock(pools .. " MOCK_FAIL=" .. call) .. "gpu-host all")
        assert.equal("", result.errors)
        assert.matches(
          result.status == 0 and "^$" or "^[^\n]+%(CUDA_ERROR_UNKNOWN%)\n$",
          result.output
        )
      until result.status == 0
      assert.is_true(call > 25)
    end)
  end

  it("says why there is no GPU", function()
    assert.equal(
      "cannot start the NVIDIA driver: no CUDA-capable device is detected (CUDA_ERROR_NO_DEVICE)\n",
      workspace:run(drivers.mock("MOCK_DEVICES=0") .. "gpu-host all").output
    )
    local result =
      workspace:run("cc -shared -x c /dev/null -o libcuda.so.1 && LD_LIBRARY_PATH=. gpu-host all")
    assert.matches("^the NVIDIA driver is too old: it lacks cu", result.output)
  end)

  local stub = toolkit.folder .. "/lib64/stubs/libcuda.so"
  local with_toolkit = path.exists(stub) and it or pending

  with_toolkit("declares the driver as NVIDIA's header does", function()
    local command = "cc -fsyntax-only -include cuda.h -isystem %s %s %s"
    local source = quote(path.abspath("spec/cuda/declarations.c"))
    drivers.expect(
      "",
      workspace:run(command:format(quote(toolkit.folder .. "/include"), includes, source))
    )
  end)

  with_toolkit("finds each of its symbols in NVIDIA's stub of the driver", function()
    local command = "ln -s %s libcuda.so.1 && LD_LIBRARY_PATH=. gpu-host all"
    assert.matches(
      "^cannot start the NVIDIA driver: ",
      workspace:run(command:format(quote(stub))).output
    )
  end)
end)

describe("the header for a GPU", function()
  local workspace = Workspace.new()
  local flags = "-Wall -Wextra -pedantic-errors -Werror " .. includes

  local HOST = [[
    #include <stdio.h>
    #include "k.h"
    #ifdef __cplusplus
    using namespace ispc;
    #define PLACE(x) *x
    #else
    #define PLACE(x) x
    #endif
    static char ptx[1 << 20];
    int main(void) {
      float values[3] = {1, 2, 3};
      struct Box box = {2, 1.5f, 4}, grown;
      int8_t negated;
      HdGpuError error;
      if (!fread(ptx, 1, sizeof ptx - 1, stdin)) return 1;
      HdGpuContext *gpu = hd_gpu_open(0, &error);
      HdGpuModule *module = gpu ? hd_gpu_load(gpu, ptx, &error) : NULL;
      float *x = module ? (float *)hd_gpu_allocate(gpu, sizeof values, &error) : NULL;
      HdGpuLaunch launch = {module, NULL, 0, &error};
      if (x && hd_gpu_copy(gpu, x, values, sizeof values, NULL, &error) &&
          scale_launch(&launch, x, 3, 10) && negate_launch(&launch, 5, &negated) &&
          grow_launch(&launch, box, PLACE(x), &grown) &&
          hd_gpu_copy(gpu, values, x, sizeof values, NULL, &error) &&
          hd_gpu_wait(gpu, NULL, &error))
        printf("%g %g %g %d %d %g\n", values[0], values[1], values[2], negated,
               grown.count, grown.height);
      else
        puts(error.message);
      hd_gpu_free(gpu, x);
      hd_gpu_unload(module);
      hd_gpu_release(gpu);
      return 0;
    }
  ]]

  drivers.it("launches from C and C++ with the runtime library alone", function(driver)
    workspace:write("host.c", HOST)
    local compile = "heddle %s --target=nvptx -o k.ptx -h k.h --wno-perf"
    drivers.expect("", workspace:run(compile:format(quote(drivers.kernels))))
    local runtime = quote(workspace.build .. "/lib/libheddle-runtime.a")
      .. (" " .. built.link_flags)
    for _, compiler in ipairs { "cc -std=c99", "c++ -std=c++11 -x c++" } do
      -- Not pedantic, as a kernel takes a _Float16.
      local command = "%s -Wall -Wextra -Werror %s host.c -x none %s -o host && %s./host <k.ptx"
      drivers.expect(
        "12 20 30 -5 3 4\n",
        workspace:run(command:format(compiler, includes, runtime, driver))
      )
    end
  end)

  it("keeps its own names apart from the parameters'", function()
    workspace:write("k.h", (assert(heddle.translate {
      target = "nvptx",
      emit = "header",
      source = [[
        export void none() {}
        export void clash(uniform int hd_launch, uniform int &hd_gpu_launch, uniform int class) {}
        export const uniform float *uniform rows(const uniform float m[][4]) { return m[1]; }]],
    })))
    workspace:write("host.c", '#include "k.h"\n')
    drivers.expect("", workspace:run("cc -std=c99 -fsyntax-only host.c " .. flags))
    drivers.expect("", workspace:run("c++ -fsyntax-only -x c++ host.c " .. flags))
  end)
end)
