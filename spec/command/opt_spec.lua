-- `heddle opt`, and IR on the command line of a compile.
local Workspace = require "spec.support.workspace"
local count = require "spec.support.count"

local X86 = 'target triple = "x86_64-pc-linux-gnu"\n'
local QUERY = [[
@key = private constant [3 x i8] c"HQ\00"
declare i32 @__nvvm_reflect(ptr)
define i32 @quality() {
  %q = call i32 @__nvvm_reflect(ptr @key)
  %r = add i32 %q, 40
  ret i32 %r
}
]]
local MAIN = [[
declare i32 @quality()
define i32 @main() {
  %r = call i32 @quality()
  ret i32 %r
}
]]

describe("heddle opt", function()
  local workspace = Workspace.new()
  before_each(function()
    workspace:write("query.ll", QUERY)
    workspace:write("main.ll", MAIN)
  end)

  local function fails(status, command, message)
    local result = workspace:run(command)
    assert.matches(message, result.errors, 1, true)
    assert.equal(status, result.status)
  end

  it("links text and bitcode, and makes an object that runs", function()
    workspace:succeeds("heddle opt query.ll -o query.bc")
    assert.matches("^BC", workspace:read("query.bc"))
    workspace:succeeds(
      "heddle opt main.ll query.bc --passes=reflect,inline --reflect=HQ=2 -o all.o"
    )
    assert.equal(42, workspace:run("cc all.o -o all && ./all").status)
  end)

  it("refuses the preprocessor's flags unless an input is a kernel", function()
    fails(2, "heddle opt query.ll -DN=1", "'-D' needs a kernel source, but every input is IR")
    fails(2, "heddle main.ll query.ll -I. -o all.o", "'-I' needs a kernel source")
    workspace:write("k.ispc", "export uniform int quality() { return N; }")
    assert.matches("i32 4321", workspace:succeeds("heddle opt main.ll k.ispc -DN=4321 -O2"))
  end)

  it("refuses a key at an offset into an array of scalable vectors", function()
    local step = "%%p = getelementptr [2 x <vscale x 4 x i32>], ptr @key, i64 1  %%q ="
    workspace:write("odd.ll", (QUERY:gsub("%(ptr @key", "(ptr %%p"):gsub("%%q =", step)))
    fails(1, "heddle opt odd.ll --passes=reflect", "must be a constant string")
  end)

  it("runs no pass unless asked, and writes text to standard output", function()
    assert.matches("call i32 @__nvvm_reflect", workspace:succeeds("heddle opt query.ll"))
    assert.matches("ret i32 40", workspace:succeeds("heddle opt - -O2 < query.ll"))
    assert.matches("ret i32 40", workspace:succeeds("heddle opt query.ll -O0"))
    assert.matches(
      "quality:",
      workspace:succeeds("heddle opt query.ll --pipeline=debug --emit-asm")
    )
  end)

  it("mixes its own passes and their settings with LLVM's of every level", function()
    workspace:write(
      "v.ll",
      "define <8 x i32> @f(<8 x i32> %a) { %r = mul <8 x i32> %a, %a  ret <8 x i32> %r }"
    )
    local passes = "instcombine,globaldce,licm, lower-packed<width=4>,function(dce,sroa)"
    local text = workspace:succeeds(("heddle opt v.ll '--passes=%s'"):format(passes))
    assert.equal(2, count(text, "mul <4 x i32>"))
  end)

  it("refuses a bad list of passes", function()
    fails(2, "heddle opt query.ll '--passes=lower-packed<wdith=4>'", "'wdith'")
    fails(2, "heddle opt query.ll '--passes=function(dce'", "do not match")
    fails(2, "heddle opt query.ll --passes=dce,,dce", "empty entry")
    fails(2, "heddle opt query.ll --passes=dce --pipeline=debug", "cannot be combined")
    fails(2, "heddle opt query.ll --passes=trigger-crash-module", "'trigger-crash-module'")
  end)

  it("keeps the triple and layout of any module, and adds none", function()
    local header = 'target datalayout = "E-p:32:32"\ntarget triple = "mips-unknown-linux-gnu"\n'
    workspace:write("mips.ll", header .. QUERY)
    local text = workspace:succeeds("heddle opt mips.ll '--passes=reflect,default<O2>'")
    assert.matches(header, text, 1, true)
    assert.matches("ret i32 40", text)
    assert.not_matches("target", workspace:succeeds("heddle opt query.ll -O2"))
    fails(1, "heddle opt mips.ll --passes=reflect -o x.o", "cannot generate code for 'mips")
  end)

  it("refuses a module whose triple or layout conflicts", function()
    workspace:write("x86.ll", X86 .. MAIN)
    workspace:write("gpu.ll", 'target triple = "nvptx64-nvidia-cuda"\n' .. QUERY)
    workspace:write("small.ll", 'target datalayout = "e-p:32:32"\n' .. MAIN)
    fails(1, "heddle opt x86.ll --target=nvptx", "x86.ll: error: the IR is for 'x86_64-pc-linux")
    fails(1, "heddle opt gpu.ll --target=avx2", "but target 'avx2' is for 'x86_64")
    fails(1, "heddle opt x86.ll gpu.ll", "gpu.ll: error: the IR is for 'nvptx64")
    fails(1, "heddle opt small.ll -o x.o", "data layout 'e-p:32:32'")
    fails(1, "heddle opt x86.ll -o x.ptx", "'--target=nvptx'")
    fails(1, "heddle opt gpu.ll -O2 -o x.o", "NVPTX has no object files")
    assert.matches("%.target sm_75", workspace:succeeds("heddle opt main.ll gpu.ll -O2 --emit-asm"))
  end)

  it("shows a fault in text with a caret, whatever its line endings", function()
    local bad = "define void @f() {\n  %x = frob i32 1\n}\n"
    local expected = "bad.ll:2:8: error: expected instruction opcode\n  %x = frob i32 1\n       ^\n"
    for _, text in ipairs { bad, "\xef\xbb\xbf" .. bad:gsub("\n", "\r\n") } do
      workspace:write("bad.ll", text)
      assert.same(
        { status = 1, output = "", errors = expected },
        workspace:run("heddle opt bad.ll")
      )
    end
    local clean = workspace:succeeds("heddle opt query.ll")
    workspace:write("query.ll", "\xef\xbb\xbf" .. QUERY:gsub("\n", "\r\n"))
    assert.equal(clean, workspace:succeeds("heddle opt query.ll"))
  end)

  it("names a file that it cannot read, and never overwrites an input", function()
    fails(1, "heddle opt absent.ll", "cannot read 'absent.ll'")
    fails(2, "heddle opt main.ll query.ll -o query.ll", "would overwrite")
    fails(2, "heddle opt", "no source file")
  end)

  it("keeps clang's debug info and attributes, unless a target replaces its CPU", function()
    workspace:write("add.c", "void add(float *restrict a, float *b) {\n*a += *b * *b; }")
    workspace:succeeds(
      "clang-22 -g -O1 -march=x86-64-v3 -fno-omit-frame-pointer -S -emit-llvm add.c"
    )
    local own = workspace:succeeds("heddle opt add.ll -O2 --emit-asm")
    assert.matches("%.loc%s+%d+ 2 ", own)
    assert.matches("vfmadd", own)
    local older = workspace:succeeds("heddle opt add.ll --target=sse4 --emit-asm")
    assert.not_matches("vfmadd", older)
    assert.matches("pushq%s+%%rbp", older)
  end)

  it("links IR into a kernel", function()
    workspace:write(
      "k.ispc",
      'extern "C" uniform int quality(); export uniform int main() { return quality() + 1; }'
    )
    workspace:succeeds("heddle k.ispc query.ll --reflect=HQ=1 -o k.o -h k.h")
    assert.equal(42, workspace:run("cc k.o -o k && ./k").status)
    assert.not_matches("quality", workspace:read("k.h"))
    local text = workspace:succeeds("heddle k.ispc --link-needed=query.ll --emit-llvm-text -o -")
    assert.matches("ret i32 41", text)
    assert.not_matches("@quality", text)
  end)
end)
