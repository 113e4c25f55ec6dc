-- The lexer and the preprocessor, seen through their text output and their diagnostics.
local kernel = require "spec.support.kernel"
local Workspace = require "spec.support.workspace"

local function squeeze(text)
  return (text:gsub("%s+", " "):match "^ ?(.-) ?$")
end

local function gives(source, expected, options)
  assert.equal(expected, squeeze(kernel.translate(source, "preprocessed", options)))
end

local function reports(source)
  return kernel.check_diagnostics(source, { emit = "preprocessed" })
end

local function refuses(source, part, options)
  options = options or {}
  options.emit = "preprocessed"
  local diagnostics, succeeded = kernel.diagnose(source, options)
  assert.is_false(succeeded)
  assert.equal(1, #diagnostics, tostring(diagnostics))
  assert.matches(part, diagnostics[1].message, 1, true)
  return diagnostics[1]
end

describe("the lexer", function()
  it("keeps each form of number whole", function()
    local numbers = "1.f 2.0d 1.0f16 0x1p+3 0x1.8p-2d 2k 0b101 1.e5 .5e-3f 1.2d+3 6GuLL"
    local macros = { f = "x", d = "x", f16 = "x", k = "x", e5 = "x", p = "x", b101 = "x" }
    gives(numbers, numbers, { defines = macros })
    gives("#define CAT(a, b) a ## b\nCAT(0x1p+3, f) CAT(x, 1) CAT(1.2d+3, 0)", "0x1p+3f x1 1.2d+30")
  end)

  it("ends a number before ... and before a sign that is no exponent's", function()
    gives("#define n 9\n0...n 0xe+n 2.0d+n", "0 ...9 0xe +9 2.0d +9")
  end)

  it("joins spliced lines, inside tokens too, and still counts them", function()
    gives(
      "#def\\\nine A 1\\\r\n2 +\\  \n+\nA __LI\\\nNE__ __LINE__ // a\\\nb\n__LINE__",
      "12 ++ 5 6 8"
    )
  end)

  it("takes a BOM, CRLF, no final newline and any bytes in comments", function()
    gives(
      "\xef\xbb\xbf#define A 1\r\n/* \xff\0\xe9 */ A // \x80\0 '\r\n#if A\r\n__LINE__\r\n#endif",
      "1 4"
    )
  end)

  it("leaves comments and macros in quotes alone", function()
    gives('#define A 1\n"A // \\" /* A" \'"\' A/**/A', '"A // \\" /* A" \'"\' 1 1')
  end)

  it("names a wide encoding", function()
    refuses("\xff\xfei\0n\0t\0", "UTF-16")
    refuses("\0i\0n\0t", "UTF-16")
    refuses("\xff\xfe\0\0i\0\0\0", "UTF-32")
  end)

  it("points at a comment that never ends", function()
    local found = refuses("a \\\n  b /* c\nd", "no closing '*/'")
    assert.same({ 2, 5 }, { found.line, found.column })
  end)
end)

describe("a macro", function()
  it("is rescanned, but never expands inside itself", function()
    gives("#define a a b\n#define b a c\na b", "a a c a b c")
    gives("#define f(x) x f\nf(f(1))(2)", "1 f f(2)")
    gives("#define f(a) a*g\n#define g(a) f(a)\nf(2)(9)", "2*9*g")
    gives("#define id(x) x\n#define open id(open\nopen)", "open")
  end)

  it("is called only where a parenthesis follows", function()
    gives("#define f(x) [x]\n#define g (x)\nf + f\n/**/ (1) g f", "f + [1] (x) f")
    gives("#define E\n#define f() 1\n#define id(x) x\nf E () id(f E ())", "f () 1")
  end)

  it("takes empty and nested arguments, with directives among them", function()
    gives("#define f(a, b) <a|b>\nf(,) f((1,2), f(3,4))", "<|> <(1,2)|<3|4> >")
    gives("#define f(a) a\nf(1\n#if 0\n)\n#else\n2\n#endif\n)", "1 2")
  end)

  it("makes strings", function()
    local define = "#define S(x) #x\n#define X(x) S(x)\n#define N 4\n#define E\n"
    gives(define .. "S(N) X(N) S() S( a  +\n b ) X(a E-E b)", '"N" "4" "" "a + b" "a - b"')
    gives(define .. [[S("a\n" '"' \n)]], [["\"a\\n\" '\"' \n"]])
  end)

  it("pastes, before expanding and with empty operands", function()
    local define = "#define P(a, b, c) a ## b ## c\n#define N 4\n#define N1 5\n"
    gives(define .. "P(N,1,) P(,,) P(,N,) P(<,<,=) P(a b,c,d e) P(1,.,f)", "5 4 <<= a bcd e 1.f")
    gives("#define H # ## #\n#define S(x) #x\n#define X(x) S(x)\nX(a H b)", '"a ## b"')
  end)

  it("takes any number of arguments", function()
    gives("#define f(a, ...) a:__VA_ARGS__:#__VA_ARGS__\nf(1) f(1,2, 3)", '1::"" 1:2, 3:"2, 3"')
    gives("#define f(a, rest...) g(a,##rest)\nf(1) f(1,) f(1,2,3)", "g(1) g(1,) g(1,2,3)")
    gives("#define f(...) g(0,##__VA_ARGS__)\nf() f(1)", "g(0) g(0,1)")
  end)

  it("has __VA_OPT__", function()
    gives("#define E\n#define f(...) (0 __VA_OPT__(,(1)))\nf() f(E) f(a)", "(0 ) (0 ) (0 ,(1))")
    gives(
      "#define f(x, ...) a##__VA_OPT__(x x##x)##b #__VA_OPT__(x)\nf(1) f(1,2) f(,2)",
      'ab "" a1 11b "1" a b ""'
    )
  end)

  it("never joins tokens by accident", function()
    gives(
      "#define M -\n#define id(x) x\n-M id(a)id(1) id(/)id(*) id(1e)+2 id(<)=",
      "- - a 1 / * 1e +2 < ="
    )
  end)

  it("is undefined, saved and restored", function()
    gives('#define A 1\n#pragma push_macro("A")\n#undef A\nA\n#pragma pop_macro("A")\nA', "A 1")
  end)

  it("comes from the options", function()
    gives("N f(2)", "4 2 + 2", { defines = { N = 4, ["f(a)"] = "a + a" } })
  end)

  it("is built in", function()
    gives(
      "#define L __LINE__\n\nL __FILE__ __COUNTER__ __COUNTER__",
      '3 "a\\\\b" 0 1',
      { name = "a\\b" }
    )
    gives("#define twice(x) x x\ntwice(__COUNTER__) __COUNTER__", "0 0 1")
    local text = kernel.translate("__DATE__ __TIME__", "preprocessed")
    assert.matches('^"%u%l%l [ %d]%d %d%d%d%d" "%d%d:%d%d:%d%d"', text)
  end)

  describe("for the date", function()
    local workspace = Workspace.new()

    it("obeys SOURCE_DATE_EPOCH", function()
      workspace:write("a.ispc", "__DATE__ __TIME__")
      local result = workspace:run "SOURCE_DATE_EPOCH=1738588473 heddle -E a.ispc"
      assert.equal('"Feb  3 2025" "13:14:33"\n', result.output)
      assert.matches(
        "SOURCE_DATE_EPOCH is not",
        workspace:run("SOURCE_DATE_EPOCH=soon heddle -E a.ispc").errors
      )
    end)
  end)

  it("warns when it is redefined as something else", function()
    reports [[
      #define A(x) x+1
      #define A(y) y + 1 // note: earlier definition
      #define A(x) x+2 // warning: 'A' is redefined
    ]]
  end)

  it("has its errors reported where it is used", function()
    kernel.check_diagnostics [[
      #define ADD(x) (missing + x)
      export uniform int f() {
        return ADD(1); // error: missing
      }]]
  end)

  for source, message in pairs {
    ["#define"] = "expected a macro's name",
    ["#define defined"] = "cannot be a macro's name",
    ["#define f(a, a)"] = "two parameters named 'a'",
    ["#define f(a,)"] = "expected a parameter's name",
    ["#define f(..., a)"] = "expected ')'",
    ["#define f(a) #b"] = "'#' must come before a parameter",
    ["#define f(a) a ##"] = "'##' needs a token on each side",
    ["#define f ## a"] = "'##' needs a token on each side",
    ["#define f(...) __VA_OPT__(a"] = "')' to close __VA_OPT__",
    ["#define f(...) __VA_OPT__(__VA_OPT__())"] = "inside another",
    ["#define f(a) a\nf(1, 2)"] = "takes 1 argument, not 2",
    ["#define f() a\nf(1)"] = "takes 0 arguments, not 1",
    ["#define f(a, b, ...) a\nf(1)"] = "takes at least 2 arguments, not 1",
    ["#define f(a) a\nf((1)"] = "no closing ')'",
    ["#define f(a) a ## +\nf(x)"] = "pasting 'x' and '+'",
    ["#define f(a) #a\nf(\\)"] = "not a valid string",
  } do
    it("is refused in " .. source:gsub("\n", " / "), function()
      refuses(source, message)
    end)
  end
end)

describe("a conditional", function()
  for _, condition in ipairs {
    "1 + 2 * 3 == 7 && (1 | 2 ^ 3 & 4) == 3 && 1 << 2 + 1 == 8 && 8 - 2 - 1 == 5",
    "-7 / 2 == -3 && -7 % 2 == -1 && -8 >> 1 == -4 && ~0 == -1 && !5 == 0",
    "-1 < 0 && -1 > 0u && (1 ? -1 : 0u) > 0 && -1 >> 1u < 0 && -1 / 2u == 0x7fffffffffffffff",
    "0xffffffffffffffff > 0 && 4294967296 * 2 == 8589934592ll && 1ull << 63 > 0 && 1 << 64 == 0",
    "(-9223372036854775807 - 1) / -1 < 0",
    "010 == 8 && 0b101 == 5 && 0XaLU == 10",
    [['a' == 97 && '\n' == 10 && '\x41' == 65 && '\101' == 65 && '\'' == 39 && L'\0' == 0]],
    "(1 || 1 / 0) && !(0 && 1 % 0) && (1 ? 2 : 1 / 0) == 2 && (0 ? 1 : 0 ? 2 : 3) == 3",
    "defined A && defined(F) && !defined B && !unknown && F(A) == 3 && HAS_A",
    "defined __has_include && defined __LINE__",
  } do
    it("finds that " .. condition, function()
      local source = "#define A 2\n#define F(x) x + 1\n#define HAS_A defined(A)\n"
        .. "#if %s\nyes\n#endif\n#if !(%s)\nno\n#endif"
      gives(source:format(condition, condition), "yes")
    end)
  end

  it("takes the first true group only, and evaluates no later test", function()
    gives("#if 0\na\n#elif 1\nb\n#elif 1 / 0\nc\n#else\nd\n#endif", "b")
    gives("#define A\n#ifndef A\na\n#elifdef B\nb\n#elifndef B\nc\n#endif", "c")
  end)

  it("skips junk, nested groups and commented directives", function()
    gives(
      "#if 0\ndon't @ \"\n#bad\n#if (\n#else\n#endif\n/*\n#endif\n"
        .. '*/ x #endif\n"/*"\n # /**/ else\nb\n#\n#endif',
      "b"
    )
  end)

  for source, message in pairs {
    ["#if\n#endif"] = "expected a value",
    ["#if 1 2\n#endif"] = "expected an operator, found '2'",
    ["#if (1\n#endif"] = "expected ')'",
    ["#if 1 / 0\n#endif"] = "division by zero",
    ["#if 1.5\n#endif"] = "not an integer",
    ["#if 18446744073709551616\n#endif"] = "does not fit",
    ["#if f(1)\n#endif"] = "'f' is not a macro",
    ["#if defined\n#endif"] = "a macro's name",
    ["#if 1"] = "no #endif",
    ["#if 0"] = "no #endif",
    ["#endif"] = "#endif has no #if",
    ["#if 0\n#else\n#elif 1\n#endif"] = "#elif comes after #else",
  } do
    it("is refused in " .. source:gsub("\n", " / "), function()
      refuses(source, message)
    end)
  end
end)

describe("#include", function()
  local workspace = Workspace.new()

  -- Writes files, and returns the options that compile "main.ispc" among them.
  local function project(texts)
    for name, text in pairs(texts) do
      workspace:write(name, text)
    end
    return {
      file = workspace:path "main.ispc",
      include_paths = { workspace:path "é 1", workspace:path "2/" },
    }
  end

  it("looks beside the including file, then along the paths in order", function()
    local options = project {
      ["main.ispc"] = '#include "a.h"\n#include <a.h>\n#include "sub//b.h"\n#include "c.h"',
      ["a.h"] = "beside",
      ["c.h/is a folder"] = "",
      ["é 1/a.h"] = "first",
      ["2/a.h"] = "second",
      ["2/c.h"] = "c",
      ["2/sub/b.h"] = '#include "a.h"',
      ["2/sub/a.h"] = "nested",
    }
    gives(nil, "beside first nested c", options)
  end)

  it("takes its name from a macro, as __has_include does", function()
    local options = project {
      ["main.ispc"] = [[
        #define QUOTE(x) #x
        #define ANGLE <a.h>
        #include QUOTE(a.h)
        #include ANGLE
        #if __has_include(ANGLE) && __has_include("a.h") && !__has_include(<b.h>)
        found
        #endif]],
      ["2/a.h"] = "a",
    }
    gives(nil, "a a found", options)
  end)

  it("obeys #pragma once by any path to the file", function()
    local options = project {
      ["main.ispc"] = '#include "2/a.h"\n#include <../2/a.h>\n#include "link.h"\n#include "a.h"',
      ["2/a.h"] = "#pragma once\na",
      ["a.h"] = "#pragma once\na",
    }
    assert.equal(0, workspace:run("ln -s 2/a.h link.h").status)
    gives(nil, "a a", options)
  end)

  it("skips a guarded file only when nothing of it would be left", function()
    local options = project {
      ["main.ispc"] = ('#include "a"\n#include "b"\n#include "c"\n#include "d"\n'):rep(2)
        .. '#undef A\n#include "a"',
      a = "#ifndef A\n#define A\na\n#endif",
      b = "#ifndef B\n#define B\n#endif\nb",
      c = "#ifndef C\n#define C\n#else\nc\n#endif",
      d = "#if 1\n#ifndef D\n#define D\n#endif\nd\n#endif",
    }
    gives(nil, "a b d b c d a", options)
  end)

  it("reports an error in the file that has it", function()
    local options = project { ["main.ispc"] = '#include "a.h"\n#endif', ["a.h"] = "\n#if 1" }
    local found = refuses(nil, "no #endif", options)
    assert.same({ workspace:path "a.h", 2 }, { found.file, found.line })
    refuses('#include "no such file"', 'cannot find the included file "no such file"')
    refuses("#include name", 'expected "file" or <file>')
    refuses("#include", 'expected "file" or <file>')
  end)

  it("is limited in depth and in count", function()
    local texts = { ["main.ispc"] = '#include "main.ispc"', ["40"] = "" }
    for i = 1, 39 do
      texts[tostring(i)] = ('#include "%d"\n'):format(i + 1):rep(2)
    end
    local options = project(texts)
    refuses(nil, "nested more than 200 deep", options)
    refuses(nil, "more than 100000 files", { file = workspace:path "1" })
  end)
end)

describe("the other directives", function()
  it("renumber lines", function()
    gives('#define N 50\n#line N\n__LINE__\n# 7 "x.c" 1 3\n\n__LINE__ __FILE__', '50 8 "x.c"')
    local found = refuses('#line 20 "other.ispc"\n#error', "#error")
    assert.same({ "other.ispc", 20 }, { found.file, found.line })
    assert.equal(1, refuses("#line 0\n#error", "#error").line)
    gives("#line 0\n\n\n__LINE__", "2")
    refuses("#line 0x10", "expected a line number")
  end)

  it("warn and fail", function()
    reports [[
      #warning take care // warning: take care
      #undef A B // warning: ignoring the rest
      #error "no" good // error: "no" good
    ]]
    refuses("#error can't", "can't")
    refuses("#defin A", "unknown directive '#defin'")
  end)

  it("pass on unroll pragmas with their macros expanded, and drop unknown ones", function()
    local source = '#define N 4\n#define U _Pragma("unroll (N)") b\n#pragma unroll N\n'
      .. "a U\n#pragma other '\n#pragma nounroll"
    assert.equal(
      "#pragma unroll 4\na\n#pragma unroll (4)\nb\n#pragma nounroll\n",
      (kernel.translate(source, "preprocessed"))
    )
    refuses("_Pragma(1)", "expected a string")
  end)

  it("silence warnings on the next line of code, and in the whole of a macro call", function()
    kernel.check_diagnostics(
      [[
      #define ADD(a, b) a + b
      export void f(uniform float a[], uniform int index[]) {
        int i = index[programIndex];
        #pragma ignore warning(perf)

        float sum = a[i];
        sum += a[i * i]; // performance: gather
        #pragma ignore warning
        sum += ADD(a[i ^ 77],
                   a[i >> 3]);
        _Pragma("ignore warning(all)") a[i] = sum;
        #pragma ignore warning(some) // warning: takes (all), (perf) or nothing
      }]],
      { pipeline = "release" }
    )
  end)
end)

describe("the preprocessor's limits", function()
  local function doubling(first)
    local lines = { "#define A0 " .. first }
    for i = 1, 60 do
      lines[i + 1] = ("#define A%d A%d A%d"):format(i, i - 1, i - 1)
    end
    return table.concat(lines, "\n") .. "\nA60"
  end

  it("stop an expansion that grows without measure", function()
    refuses(doubling(('"%s"'):format(("x"):rep(9999))), "more than 20000000 steps")
    local calls = ("D("):rep(60) .. "a" .. (")"):rep(60)
    refuses("#define P(x) x ## x\n#define D(x) P(x)\n" .. calls, "more than 20000000 steps")
  end)

  it("stop deep nesting", function()
    refuses("#define f(x) x\n" .. ("f("):rep(300) .. "1" .. (")"):rep(300), "more than 256 deep")
    refuses("#if " .. ("(-"):rep(100000), "more than 256 deep")
  end)

  it("leave room for long chains", function()
    local lines = { "#define A0 end" }
    for i = 1, 5000 do
      lines[i + 1] = ("#define A%d A%d"):format(i, i - 1)
    end
    gives(table.concat(lines, "\n") .. "\nA5000", "end")
    gives(
      ("#if 1\n"):rep(5000) .. "#if 0" .. (" + 1"):rep(5000) .. "\na" .. ("\n#endif"):rep(5001),
      "a"
    )
  end)
end)
