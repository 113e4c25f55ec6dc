-- The `heddle` command, run as a user would.
local Workspace = require "spec.support.workspace"
local heddle = require "heddle"

local KERNEL = [[
export uniform int width() { return programCount; }
export uniform int keys() { return __nvvm_reflect("A") * 10 + __nvvm_reflect("B"); }
export void twice(uniform float x[], uniform int n) { foreach (i = 0 ... n) x[i] *= 2; }
]]
local DRIVER = [[
#include <stdio.h>
#include "k.h"
int main(void) {
  float x[] = {1, 2, 3, 4, 5};
  twice(x, 5);
  printf("%d %g %g", keys(), x[0], x[4]);
}
]]

describe("the command", function()
  local workspace = Workspace.new()
  before_each(function()
    workspace:write("k.ispc", KERNEL)
  end)

  local function run_driver(flags)
    workspace:write("main.c", DRIVER)
    return workspace:succeeds(
      "heddle k.ispc -o k.o -h k.h " .. flags .. " && cc main.c k.o && ./a.out"
    )
  end

  local function assembly(flags)
    return workspace:succeeds("heddle k.ispc --emit-asm -o - " .. flags)
  end

  it("makes an object and a header that C can use", function()
    assert.equal("0 2 10", run_driver("-O2 --pic --arch=x86-64"))
    assert.equal("0 2 10", run_driver("-O0 --PIC --target=sse4"))
  end)

  it("takes reflect keys from the policy, the pipeline and then the user", function()
    assert.equal("-7 2 10", run_driver("--reflect=A=5,B=3 --reflect A=-1"))
    workspace:write("policy.lua", "return { reflect = { A = 1, B = 1 } }")
    workspace:write(
      "my pipeline.lua",
      [[return function(p) p.reflect.B = 2; require("heddle.pipelines.release")(p) end]]
    )
    local scripts = "--target=sse4 --policy=policy.lua '--pipeline=my pipeline.lua'"
    assert.equal("12 2 10", run_driver(scripts))
    assert.equal("13 2 10", run_driver(scripts .. " --reflect=B=3"))
  end)

  it("knows targets by its own names and by ISPC's", function()
    for flags, expected in pairs {
      ["--target=sse4"] = { 4, "xmm" },
      ["--target=sse4-i32x4"] = { 4, "xmm" },
      ["--target=sse4.2-i32x8"] = { 8, "xmm" },
      ["--target avx2"] = { 8, "ymm" },
      ["--target=avx2-i32x16"] = { 16, "ymm" },
      ["--target=avx2-i32x16 --target=avx2"] = { 8, "ymm" },
      ["--target=avx512"] = { 16, "zmm" },
      ["--target=avx512skx-x16"] = { 16, "zmm" },
      ["--target=avx512skx-i32x8"] = { 8, "ymm" },
      ["--cpu=haswell"] = { 8, "ymm" },
    } do
      local text = assembly(flags)
      local width = tonumber(text:match("\nwidth:.-movl%s+%$(%d+)"))
      local widest = text:match("zmm") or text:match("ymm") or text:match("xmm")
      assert.same(expected, { width, widest }, flags)
    end
  end)

  it("uses the debug pipeline for -O0 alone, and the last level wins", function()
    local function ir(flags)
      return workspace:succeeds("heddle k.ispc --emit-llvm-text -o - " .. flags)
    end
    local debug, release = ir("--pipeline=debug"), ir("")
    assert.not_equal(debug, release)
    assert.equal(debug, ir("-O2 -O0"))
    assert.equal(release, ir("-O0 -O3"))
    assert.equal(release, ir("-O1"))
  end)

  it("writes each kind of output", function()
    assert.matches("^\127ELF", workspace:succeeds("heddle k.ispc --emit-asm --emit-obj -o -"))
    assert.matches(
      "^BC",
      workspace:succeeds("heddle k.ispc --emit-llvm --outfile=k.bc && cat k.bc")
    )
    assert.matches("void twice(", workspace:succeeds("heddle k.ispc --header-outfile=-"), 1, true)
  end)

  it("gives the same bytes every time", function()
    assert.equal(workspace:succeeds("heddle k.ispc -o -"), workspace:succeeds("heddle k.ispc -o -"))
  end)

  it("preprocesses with -D and -I, joined or apart", function()
    workspace:write("one/a.h", "first")
    workspace:write("t w o/b.h", "second")
    workspace:write("k.ispc", "#include <a.h>\n#include <b.h>\nX Y Z\n")
    local text = workspace:succeeds("heddle -E k.ispc -Ione -I 't w o' -DX -D Y=a=b -DZ=3")
    assert.matches("first.*second.*1 a ?= ?b 3", text)
  end)

  it("reads standard input", function()
    assert.matches("\ntwice:", workspace:succeeds("heddle - --emit-asm -o - < k.ispc"))
    workspace:fails(1, "<stdin>:1:", "echo '#error no' | heddle - -o k.o")
  end)

  it("only checks a source when no output is named", function()
    workspace:fails(0, "nothing was written", "heddle k.ispc")
    assert.equal("k.ispc\n", workspace:succeeds("heddle k.ispc --woff && ls"))
  end)

  it("shows, hides or fails on warnings", function()
    workspace:write(
      "k.ispc",
      [=[#warning careful
        export void f(uniform float x[], uniform float y[], uniform int i[]) {
          x[programIndex] = y[i[programIndex]];
        }]=]
    )
    local errors = workspace:run("heddle k.ispc -o k.o").errors
    assert.matches("k%.ispc:1:%d+: warning: .*k%.ispc:3:%d+: performance warning: ", errors)
    errors = workspace:run("heddle k.ispc -o k.o --wno-perf").errors
    assert.matches("careful", errors)
    assert.not_matches("performance", errors)
    workspace:succeeds("heddle k.ispc -o k.o --woff")
    workspace:fails(1, "error: ", "heddle k.ispc -o new.o --werror")
    assert.is_nil(workspace:read("new.o"))
  end)

  it("reports bad source with a caret, and leaves earlier outputs whole", function()
    workspace:succeeds("heddle k.ispc -o k.o -h k.h")
    local object, header = workspace:read("k.o"), workspace:read("k.h")
    workspace:write("bad.ispc", "export void f() {\n  nope = 1;\n}\n")
    local result = workspace:run("heddle bad.ispc -o k.o -h k.h")
    assert.equal(1, result.status)
    assert.matches("^bad%.ispc:2:3: error: [^\n]*\n  nope = 1;\n  %^\n$", result.errors)
    workspace:write("late.lua", [[return function(p) p:llvm("no-such-pass") end]])
    workspace:write("other.ispc", "export void other() {}")
    workspace:fails(1, "no-such-pass", "heddle other.ispc -o k.o -h k.h --pipeline=late.lua")
    assert.same({ object, header }, { workspace:read("k.o"), workspace:read("k.h") })
  end)

  it("exits with 1 for bad input", function()
    workspace:write("typo.lua", "return { lanes = 8 }")
    workspace:write("raises.lua", "return function(p)\n  p:run('nope')\nend")
    workspace:fails(1, "missing.ispc", "heddle missing.ispc -o k.o")
    workspace:fails(1, "missing/k.o", "heddle k.ispc -o missing/k.o")
    workspace:fails(1, "cannot write to standard output", "heddle k.ispc -o - > /dev/full")
    workspace:fails(1, "cannot open missing.lua", "heddle k.ispc -o k.o --pipeline=missing.lua")
    workspace:fails(
      1,
      "typo.lua: policy has no field 'lanes'",
      "heddle k.ispc -o k.o --policy=typo.lua"
    )
    workspace:fails(
      1,
      "raises.lua:2: unknown pass 'nope'",
      "heddle k.ispc -o k.o --pipeline=raises.lua"
    )
  end)

  it("exits with 2 for a bad command line, and names the cause", function()
    workspace:fails(2, "no source file", "heddle")
    workspace:fails(2, "did you mean 'explain'?", "heddle explian k.ispc")
    for flags, part in pairs {
      ["other.ispc"] = "not both 'k.ispc' and 'other.ispc'",
      ["--frobnicate"] = "'--frobnicate' is not supported",
      ["--traget=avx2"] = "'--traget=avx2' is not supported; did you mean '--target'?",
      ["--target-os=windows"] = "'--target-os=windows' is not supported",
      ["-O4"] = "'-O4' is not supported",
      ["--arch=aarch64"] = "'--arch=aarch64' is not supported",
      ["--target=neon-i32x4"] = "makes no code for ARM",
      ["--target=avx2-i32x7"] = "unknown target 'avx2-i32x7'",
      ["--target=avx2,xelp-x8"] = "makes no code for Intel Xe",
      ["--arch=x86"] = "'--arch=x86' is not supported",
      ["--addressing=16"] = "'--addressing=16' is not supported",
      ["--opt=faster"] = "'--opt=faster' is not supported",
      ["--opt=fast-math:wild"] = "'--opt=fast-math:wild' is not supported",
      ["--math-lib=svml"] = "'--math-lib=svml' is not supported",
      ["--stack-protector=some"] = "'--stack-protector'",
      ["--error-limit=few"] = "takes a count",
      ["--target=sse4.1,sse4.2"] = "of one family",
      ["--target=avx2,host"] = "'host' cannot be one of several",
      ["--target=avx2,sse2 --cpu=skx"] = "cannot be combined with several",
      ["--target=avx2,sse2 -o -"] = "not standard output",
      ["--target=avx2,sse2 -o k.o -h k_sse2.o"] = "both name 'k_sse2.o'",
      ["-M -MF k.ispc"] = "would overwrite the source",
      ["@missing"] = "cannot read response file 'missing'",
      ["--pipeline=fast"] = "unknown pipeline 'fast'",
      ["--cpu=pentium9"] = "pentium9",
      ["--cpu=nehalem --target=avx2"] = "requires avx2",
      ["--reflect=A"] = "KEY=INTEGER, got 'A'",
      ["--reflect=A=1,"] = "KEY=INTEGER, got ''",
      ["--reflect=A=99999999999999999999"] = "KEY=INTEGER",
      ["--woff=1"] = "'--woff' takes no value",
      ["--target="] = "'--target' needs a value",
      ["-o"] = "'-o' needs a value",
      ["-o --pic"] = "'-o' needs a value",
      ["-o k.ispc"] = "would overwrite the source",
      ["-o ./k.ispc"] = "would overwrite the source",
      ["-o k.o -h k.o"] = "both name 'k.o'",
      ["-E -h k.h"] = "cannot be combined",
    } do
      workspace:fails(2, part, "heddle k.ispc " .. flags)
    end
    assert.equal(KERNEL, workspace:read("k.ispc"))
  end)

  it("prints its version, and help that the manual matches", function()
    assert.matches("Heddle " .. heddle.version, workspace:succeeds("heddle --version"), 1, true)
    assert.equal(workspace:succeeds("heddle --version"), workspace:succeeds("heddle -v"))
    local file <close> = assert(io.open("docs/command.md"))
    local manual, count = file:read("a"), 0
    for flag in workspace:succeeds("heddle --help"):gmatch("\n  (%-[%w-]+)") do
      assert.matches("`" .. flag, manual, 1, true)
      count = count + 1
    end
    assert.is_true(count > 20)
  end)

  describe("run", function()
    it("gives a script the module and its arguments, flags included", function()
      workspace:write(
        "s.lua",
        [[local program = require("heddle").compile { file = arg[1], width = 32 }
          print(program.exports.width(), arg[0], #arg, ...)]]
      )
      local output = workspace:succeeds("heddle run s.lua k.ispc --help 'a b'")
      assert.equal("32\ts.lua\t3\tk.ispc\t--help\ta b\n", output)
    end)

    it("lets a script load C modules", function()
      workspace:write("s.lua", [[io.write(require("lfs").attributes("s.lua", "mode"))]])
      assert.equal("file", workspace:succeeds("heddle run s.lua"))
    end)

    it("reports errors with a traceback, and passes on an exit status", function()
      workspace:write("s.lua", "local function inner() error('oops') end\ninner()")
      workspace:fails(1, "s.lua:1: oops\nstack traceback:", "heddle run s.lua")
      workspace:write("s.lua", "os.exit(7, true)")
      workspace:fails(7, "", "heddle run s.lua")
      workspace:fails(1, "cannot open missing.lua", "heddle run missing.lua")
      workspace:fails(2, "needs a script", "heddle run")
    end)
  end)
end)
