-- The flags that builds pass to ISPC.
local Workspace = require "spec.support.workspace"

local KERNEL = [=[
export void f(uniform float x[], uniform int index[], uniform int n) {
  foreach (i = 0 ... n) x[index[i]] = rcp(shuffle(x[index[i] + 1], i));
}
export uniform bool grows(uniform int n) { return n + 1 > n; }
export void repeat(uniform float x[]) { for (uniform int i = 0; i < 5; i++) x[0] = sqrt(x[0]); }
]=]

describe("the command", function()
  local workspace = Workspace.new()
  before_each(function()
    workspace:write("k.ispc", KERNEL)
  end)

  local function assembly(flags)
    return workspace:succeeds(
      "heddle k.ispc --woff --target=avx512skx-x16 --emit-asm -o - " .. flags
    )
  end

  it("obeys each flag that forbids an instruction", function()
    local usual = assembly("")
    for flag, pattern in pairs {
      ["--opt=disable-gathers"] = "vgather",
      ["--opt=disable-scatters"] = "vscatter",
      ["--opt=disable-zmm"] = "zmm",
      ["--opt=disable-loop-unroll"] = "sqrtss.*sqrtss",
      ["--wrap-signed-int"] = "\ngrows:[^%%]*mov%a%s+%$1,",
    } do
      assert.matches(pattern, usual)
      assert.not_matches(pattern, assembly(flag))
    end
  end)

  it("lists the architectures in its help as builds parse them", function()
    assert.matches("--arch={x86-64}", workspace:succeeds("heddle --help"), 1, true)
  end)

  it("obeys each flag that adds to a function", function()
    local usual = assembly("")
    for flag, pattern in pairs {
      ["-ffunction-sections"] = "%.text%.grows,",
      ["--stack-protector=all"] = "__stack_chk_fail",
    } do
      assert.not_matches(pattern, usual)
      assert.matches(pattern, assembly(flag))
    end
  end)

  it("keeps a frame pointer if asked, or if wide vectors may spill", function()
    local function has_frame(flags)
      local code = workspace:succeeds("heddle k.ispc --woff --emit-asm -o - " .. flags)
      return code:find("movq%s+%%rsp, %%rbp") ~= nil
    end
    assert.is_false(has_frame("--target=sse4"))
    assert.is_true(has_frame("--target=sse4 --no-omit-frame-pointer"))
    assert.is_true(has_frame("--target=avx2"))
    assert.is_true(has_frame("--target=avx512skx-x16"))
  end)

  it("refuses them for IR that keeps its own target", function()
    workspace:write("k.ll", "")
    workspace:fails(1, "function sections needs a target", "heddle opt k.ll -ffunction-sections")
  end)

  it("takes the flags that change nothing, and those that undo others", function()
    assert.equal(
      assembly(""),
      assembly([[--addressing=64 --target-os=linux --arch=x86_64 --dllexport --no-vectorcall \
        --opt=force-aligned-memory --opt=fast-masked-vload --opt=disable-apx=egpr \
        --wrap-signed-int --no-wrap-signed-int -ffunction-sections -fno-function-sections \
        --stack-protector --stack-protector=none]])
    )
  end)

  it("aligns what new returns", function()
    workspace:write("k.ispc", "export void *uniform f() { return uniform new uniform int8[3]; }")
    workspace:write("main.c", "long f(void); int main(void) { return (f() | f()) % 4096 != 0; }")
    workspace:succeeds("heddle k.ispc --force-alignment=4096 -o k.o && cc main.c k.o && ./a.out")
    workspace:fails(2, "a power of two", "heddle k.ispc --force-alignment=48")
  end)

  it("guards a header without a pragma", function()
    workspace:succeeds("heddle k.ispc --no-pragma-once -h k-1.h")
    assert.not_matches("pragma", workspace:read("k-1.h"))
    workspace:write("main.c", '#include "k-1.h"\n#include "k-1.h"\n')
    assert.equal("1\n", workspace:succeeds("cc -E main.c | grep -c grows"))
  end)

  it("predefines nothing under --nocpp", function()
    workspace:write("k.ispc", "uniform int PI, N;")
    workspace:succeeds("heddle k.ispc --nocpp -DN=1 -o k.o")
    workspace:fails(1, "k.ispc:1:", "heddle k.ispc -o k.o")
  end)

  it("limits, colours or hides diagnostics", function()
    workspace:write("k.ispc", "void f() { a = 1; }\nvoid g() { b = 1; }\nvoid h() { c = 1; }")
    local _, errors = workspace:run("heddle k.ispc --error-limit=2").errors:gsub("error:", "")
    assert.equal(2, errors)
    workspace:fails(1, "\27[1;31mk.ispc:1:12: error:\27[0m ", "heddle k.ispc --colored-output")
    assert.same({ status = 1, output = "", errors = "" }, workspace:run("heddle k.ispc --quiet"))
  end)

  it("reads response files, and then ISPC_ARGS", function()
    workspace:write("k.ispc", "A B C D")
    workspace:write("outer", '\u{FEFF}-DA=1\t"-DB=x y"\r\n@inner -DD=0')
    workspace:write("inner", [[-DC=\"a\tb\"]])
    local text = workspace:succeeds("ISPC_ARGS=' -DD=4  -E' heddle @outer k.ispc")
    assert.equal('1 x y "a\\tb" 4\n', text)
    workspace:write("inner", "@outer")
    workspace:fails(2, "names itself", "heddle @outer k.ispc")
    workspace:write("inner", "'open")
    workspace:fails(2, "never closed", "heddle @outer k.ispc")
  end)

  it("gives the same bytes from any folder", function()
    workspace:write("one/k.ispc", KERNEL)
    workspace:write("t w o/deep/k.ispc", KERNEL)
    local flags = " --woff --target=sse2,avx2"
    workspace:succeeds("cd one && heddle k.ispc -o k.o -h k.h" .. flags)
    workspace:succeeds([[d="$PWD/t w o/deep"; heddle "$d/k.ispc" -o "$d/k.o" -h "$d/k.h"]] .. flags)
    workspace:succeeds("diff -r one 't w o/deep'")
  end)

  describe("lists dependencies", function()
    before_each(function()
      workspace:write("a b/$x #1.isph", "#pragma once\n")
      workspace:write("old.isph", "")
      workspace:write(
        "k.ispc",
        "#include <$x #1.isph>\n#include <$x #1.isph>\n"
          .. '#ifdef ISPC_TARGET_SSE2\n#include "old.isph"\n#endif\n'
      )
    end)
    local command = "heddle k.ispc -I 'a b' --target=avx2 "

    it("as a rule", function()
      local rest = ": k.ispc \\\n a\\ b/$$x\\ \\#1.isph\n"
      assert.equal("k.o" .. rest, workspace:succeeds(command .. "-M"))
      assert.equal("my\\ $$k.o" .. rest, workspace:succeeds(command .. "-M -o 'my $k.o'"))
      assert.equal("x\\ y" .. rest, workspace:succeeds(command .. "-M -MT 'x y'"))
      workspace:succeeds(command .. "-M -MT 'k.o k.d' -MF k.d -o k.o")
      assert.equal("k.o k.d" .. rest, workspace:read("k.d"))
      workspace:fails(0, "does nothing without", command .. "-MT x -o k.o")
    end)

    it("one on each line, for all targets", function()
      workspace:succeeds(command .. "--target=sse2,avx2 -MMM k.d -o k.o")
      assert.equal("k.ispc\na b/$x #1.isph\nold.isph\n", workspace:read("k.d"))
    end)

    it("with the scripts that scripts read, in any target's process", function()
      workspace:write("policy.lua", 'return { extends = "base.lua" }')
      workspace:write("base.lua", "return {}")
      workspace:write("steps.lua", 'return function(...) return dofile("late.lua")(...) end')
      workspace:write("late.lua", 'return require "heddle.pipelines.debug"')
      local flags = "--target=sse4,avx2 --policy=policy.lua --pipeline=steps.lua -MMM k.d -o k.o"
      workspace:succeeds(command .. flags)
      local scripts = "base.lua\nlate.lua\npolicy.lua\nsteps.lua\n"
      assert.equal("k.ispc\na b/$x #1.isph\n" .. scripts, workspace:read("k.d"))
    end)

    it("that Make follows", function()
      workspace:succeeds(command .. "-M -MF k.d -o k.o && printf 'k.o:\\n\\ttrue\\n' >> k.d")
      local question = "touch -d tomorrow 'a b'/*; make -qf k.d 2> /dev/null"
      assert.same(
        { 0, 1 },
        { workspace:run("make -qf k.d").status, workspace:run(question).status }
      )
    end)
  end)
end)
