-- Calls of LLVM's intrinsics from kernel source.
local Workspace = require "spec.support.workspace"

local COMPILE = "heddle k.ispc --enable-llvm-intrinsics --woff "

describe("a call of an intrinsic", function()
  local workspace = Workspace.new()

  it("chooses an overload by its arguments, or by its full name", function()
    workspace:write(
      "k.ispc",
      [=[
#ifdef ISPC_LLVM_INTRINSICS_ENABLED
export void f(uniform int out[], uniform int n) {
  uniform float huge = n * 1e20;
  int x = programIndex + n;
  if (x & 1) out[programIndex] = @llvm.ctpop(x) + @llvm.ctlz.v8i32(x, false);
  out[8] = @llvm.fptosi.sat.i8.f32(huge);
  out[9] = @llvm.vector.reduce.add(x);
  out[10] = @llvm.x86.avx.movmsk.ps.256(x - 6);
  @llvm.memset(&out[11], (uniform int8)1, (uniform int64)4, false);
  if (x < 0) @llvm.trap();
}
#endif]=]
    )
    workspace:write(
      "main.c",
      [[
#include <stdio.h>
#include "k.h"
int main(void) {
  int out[12] = {0};
  f(out, 4);
  for (int i = 0; i < 12; i++) printf("%d ", out[i]);
}]]
    )
    for _, level in ipairs { "-O0", "-O2" } do
      assert.equal(
        "0 31 0 32 0 30 0 31 127 60 3 16843009 ",
        workspace:succeeds(
          COMPILE .. level .. " --target=avx2 -o k.o -h k.h && cc main.c k.o && ./a.out"
        )
      )
    end
  end)

  it("reaches AMX on the targets that have it", function()
    workspace:write(
      "k.ispc",
      [[
export void f(uniform int8 config[], uniform float16 tile[]) {
  const uniform int sum = 2;
  @llvm.x86.ldtilecfg(config);
  @llvm.x86.tileloadd64(0, tile, 64);
  @llvm.x86.tdpfp16ps(sum, 0, 7);
  @llvm.x86.tilestored64(sum, tile, 64);
}]]
    )
    assert.matches(
      "ldtilecfg.*tileloadd.*tdpfp16ps%s+%%tmm7, %%tmm0, %%tmm2.*tilestored",
      workspace:succeeds(COMPILE .. "--target=avx512gnr-x16 --emit-asm -o -")
    )
    workspace:fails(1, "needs amx-fp16", COMPILE .. "--target=avx512spr-x16 -o k.o")
  end)

  it("is refused with a cause", function()
    for call, cause in pairs {
      ["@llvm.nothing(x)"] = "'llvm.nothing' is not an intrinsic that LLVM knows",
      ["@llvm.sqrt(x)"] = "has no form that takes (<16 x i32>)",
      ["@llvm.ctpop(pair)"] = "can take only numbers and pointers",
      ["@llvm.fptosi.sat(1.5)"] = "needs its full name",
      ["@llvm.x86.avx.movmsk.ps.256(x)"] = "a type that the language lacks at this width",
      ["@llvm.x86.tilezero(n)"] = "argument 1 of 'llvm.x86.tilezero' must be a constant",
      ["@llvm.x86.tilezero(8)"] = "is given a tile that is not from 0 to 7",
      ["@llvm.x86.tilezero()"] = "takes 1 argument, but is given 0",
    } do
      local source = "struct P { int a, b; }; void f(int x, uniform int n, P pair) { %s; }"
      workspace:write("k.ispc", source:format(call))
      workspace:fails(1, cause, COMPILE .. "--target=avx512gnr-x16 -o k.o")
    end
  end)
end)
