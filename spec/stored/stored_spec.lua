-- What users stored with a release opens in every later one. The files in a release's folder are
-- as that release wrote them: never write them again, and add a folder when a form changes.
local Workspace = require "spec.support.workspace"
local built = require "spec.support.built"
local drivers = require "spec.cuda.drivers"
local path = require "pl.path"
local quote = require("pl.utils").quote_arg

describe("what 0.1 stored", function()
  local workspace = Workspace.new()

  local link = ("cc -I%s main.c %%s %s -lm %s"):format(
    quote(path.abspath("core/include")),
    quote(workspace.build .. "/lib/libheddle-runtime.a"),
    built.link_flags
  )

  before_each(function()
    workspace:succeeds(("cp %s/* ."):format(quote(path.abspath("spec/stored/0.1"))))
  end)

  it("serves as a tuned policy, which the tuner still knows for its own", function()
    workspace:write("k.ispc", "export uniform int width() { return programCount; }")
    workspace:write(
      "use.lua",
      [[local heddle = require "heddle"
        local program, diagnostics = heddle.compile { file = "k.ispc", policy = "tuned.lua" }
        print(program.exports.width(), #diagnostics)]]
    )
    assert.equal("32\t0\n", workspace:succeeds("heddle run use.lua"))
    workspace:succeeds("heddle k.ispc --target=nvptx --policy=tuned.lua -o k.ptx")
    assert.matches(".maxntid 256", workspace:read("k.ptx"), 1, true)
    assert.is_true(require("heddle.tune.report").may_replace(workspace:path("tuned.lua")))
  end)

  it("compiles as IR that no pass has lowered", function()
    workspace:write(
      "use.lua",
      [[local heddle = require "heddle"
        local program = assert(heddle.compile { file = "gang.ll", reflect = { SCALE = 10 } })
        local x, count = heddle.buffer("float", { 1, 4, 16, 1, 4, 4 }), heddle.buffer("int", 1)
        program.exports.mix(x, #x, count)
        print(count[1], ("%.2f "):rep(#x):format(table.unpack(heddle.totable(x))))]]
    )
    assert.equal(
      "mixed 6\n6\t40.77 12.37 12.37 160.31 40.77 40.77 \n",
      workspace:succeeds("heddle run use.lua")
    )
  end)

  it("links as an object with the thread pool, and with new kernels that call it", function()
    workspace:write(
      "new.ispc",
      [[float scaled(float x, uniform int k);
        export uniform int sum() { return reduce_add(scaled(programIndex, 10)); }]]
    )
    workspace:write(
      "main.c",
      [[#include <stdio.h>
        #include "kernels.h"
        #include "new.h"
        int main(void) {
          int32_t x[3];
          fill(x, 3);
          printf("%d %d %d %d", x[0], x[1], x[2], sum());
        }]]
    )
    workspace:succeeds("heddle new.ispc --target=sse2 -o new.o -h new.h")
    assert.equal("3 4 5 60", workspace:succeeds(link:format("kernels.s new.o") .. " && ./a.out"))
  end)

  drivers.it("launches as PTX through its header", function(driver)
    workspace:write(
      "main.c",
      [[#include <stdio.h>
        #include "kernels_gpu.h"
        static char ptx[1 << 16];
        int main(void) {
          int32_t values[] = {1, 20, 300};
          int64_t sum = 0;
          HdGpuError error = {0};
          if (!fread(ptx, 1, sizeof ptx - 1, stdin)) return 1;
          HdGpuContext *gpu = hd_gpu_open(0, &error);
          HdGpuModule *module = gpu ? hd_gpu_load(gpu, ptx, &error) : NULL;
          int32_t *x = module ? hd_gpu_allocate(gpu, sizeof values, &error) : NULL;
          if (x && hd_gpu_copy(gpu, x, values, sizeof values, NULL, &error))
            total_launch(&(HdGpuLaunch){.module = module, .error = &error}, x, 3, &sum);
          printf("%d%s", (int)sum, error.message);
          hd_gpu_free(gpu, x);
          hd_gpu_unload(module);
          hd_gpu_release(gpu);
        }]]
    )
    workspace:succeeds(link:format(""))
    drivers.expect("321", workspace:run(driver .. "./a.out <kernels.ptx"))
  end)
end)
