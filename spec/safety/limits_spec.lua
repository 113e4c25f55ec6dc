-- Each row of the table in docs/limits.md, at its limit and past it.
local Workspace = require "spec.support.workspace"
local heddle = require "heddle"
local kernel = require "spec.support.kernel"

--- Repeats a text with its number in place of `$`, and the number before in place of `@`.
local function repeated(count, text, separator)
  local parts = {}
  for i = 1, count do
    parts[i] = text:gsub("[$@]", { ["$"] = i, ["@"] = i - 1 })
  end
  return table.concat(parts, separator or "\n")
end

local function nested(count, open, inside, close)
  return open:rep(count) .. inside .. close:rep(count)
end

local function in_function(body)
  return ("export void f(uniform int a[], uniform int n) {\n%s\n}"):format(body)
end

--- The sum of the given powers of two, as uses of `name0`, `name1` and so on.
local function in_binary(count, use)
  local uses = {}
  for bit = 0, 30 do
    uses[#uses + 1] = count >> bit & 1 == 1 and use:format(bit) or nil
  end
  return table.concat(uses, " ")
end

-- A case gives the source for a count. `share` is the part of the limit that must be accepted,
-- where the surroundings use some up, or all of it would be slow. With `counts`, the limit is on
-- diagnostics.
local CASES = {
  ["Depth of `#include`"] = {
    function(n, workspace)
      for i = 1, n do
        workspace:write(i .. ".h", i < n and ('#include "%d.h"'):format(i + 1) or "")
      end
      return '#include "1.h"'
    end,
    share = 0.995,
  },
  ["Uses of `#include`"] = {
    function(n, workspace)
      workspace:write("once.h", "#pragma once")
      return ('#include "once.h"\n'):rep(n)
    end,
  },
  ["Text read"] = {
    function(n, workspace)
      workspace:write("comment.h", "//" .. ("x"):rep((1 << 20) - 2))
      return ('#include "comment.h"\n'):rep(n >> 20)
    end,
    share = 0.99,
  },
  ["Tokens"] = {
    function(n)
      return "#define A" .. (" ;"):rep(1000) .. "\n" .. ("A "):rep(n // 1000) .. (";"):rep(n % 1000)
    end,
    share = 0.1,
  },
  ["Parameters of a macro"] = {
    function(n)
      return "#define M(" .. repeated(n, "p$", ",") .. ")"
    end,
  },
  ["Depth of macro calls in arguments"] = {
    function(n)
      return "#define M(x) x\n" .. nested(n, "M(", ";", ")")
    end,
  },
  ["Depth of operators in `#if`"] = {
    function(n)
      return "#if " .. ("!"):rep(n) .. "1\n#endif"
    end,
    share = 0.99,
  },
  ["Steps of macro expansion"] = {
    function(n)
      return "#define S(x) #x\n#define A S("
        .. ("x"):rep(10000)
        .. ")\n#define DROP(x)\n#define USE(x) DROP(x)\n"
        .. ("USE(A)\n"):rep(n // 10000)
    end,
    share = 0.8,
  },
  ["Nesting of statements"] = {
    function(n)
      return in_function(nested(n, "{", "", "}"))
    end,
    share = 0.99,
  },
  ["Nesting of expressions"] = {
    function(n)
      return in_function(("- "):rep(n) .. "n;")
    end,
    share = 0.99,
  },
  ["Terms in a chain of operators"] = {
    function(n)
      return in_function(("n"):rep(n, "+") .. ";")
    end,
    share = 0.99,
  },
  ["Parts of a type"] = {
    function(n)
      return "uniform int a" .. ("[1]"):rep(n) .. ";"
    end,
    share = 0.99,
  },
  ["Nesting of structs"] = {
    function(n)
      return "struct S0 { int a; };\n" .. repeated(n - 1, "struct S$ { S@ a; };")
    end,
  },
  ["Members of a struct"] = {
    function(n)
      return "struct S0 { int a, b, c; };\nstruct S { S0 "
        .. repeated(n // 4, "m$", ",")
        .. ";"
        .. repeated(n % 4, "int i$;")
        .. "};"
    end,
  },
  ["Elements of a short vector"] = {
    function(n)
      return ("uniform int<%d> v;"):format(n)
    end,
  },
  ["Ranges of a `foreach`"] = {
    function(n)
      return in_function("foreach (" .. repeated(n, "i$ = 0 ... n", ",") .. ") {}")
    end,
  },
  ["Values in one `print`"] = {
    function(n)
      return in_function(('print("%s"%s);'):format(("%"):rep(n), (", n"):rep(n)))
    end,
  },
  ["Overloads of a name"] = {
    function(n)
      return repeated(n - 1, "struct S$; void g(uniform S$ *uniform s);")
        .. "template <int N> void g() {}"
    end,
  },
  ["Parameters of a template"] = {
    function(n)
      return "template <" .. repeated(n, "int N$", ",") .. "> void f() {}"
    end,
  },
  ["Depth of template instances"] = {
    function(n)
      return ("template <int N> void g() { g<N - 1>(); }\ntemplate <> void g<0>() {}\n%s"):format(
        in_function(("g<%d>();"):format(n))
      )
    end,
  },
  ["Template instances in a file"] = {
    function(n)
      return "template <int N> static void g() {}\nstatic void f() {"
        .. repeated(n, "g<$>();")
        .. "}"
    end,
  },
  ["Tokens of all template instances"] = {
    function(n)
      return ("template <int N> static void g() { %s }\nstatic void f() { %s }"):format(
        (";"):rep(10000),
        repeated(n // 10000, "g<$>();")
      )
    end,
    share = 0.1,
  },
  ["Copies by `#pragma unroll`"] = {
    function(n)
      return in_function(
        ("#pragma unroll 2\nwhile (n--)\n#pragma unroll %d\nwhile (a[0]--);"):format((n + 1) // 2)
      )
    end,
  },
  ["Instructions after inlining"] = {
    function(n)
      return "static inline void g0() {}\n"
        .. repeated(20, "static inline void g$() { g@(); g@(); }")
        .. in_function(in_binary(n // 2, "g%d();"))
    end,
    share = 0.25,
    warns = true,
  },
  ["Nesting of `inline` functions"] = {
    function(n)
      return "static inline void g0() {}\n"
        .. repeated(n - 1, "static inline void g$() { g@(); }")
        .. in_function(("g%d();"):format(n - 1))
    end,
    warns = true,
  },
  ["Size of a type"] = {
    function(n)
      return ("typedef uniform int8 T[%dll];"):format(n)
    end,
  },
  ["Size of a variable"] = {
    function(n)
      return ("uniform int8 a[%d];"):format(n)
    end,
  },
  ["Local variables of a function"] = {
    function(n)
      return ("void f() { uniform int8 a[%d], b[%d]; }"):format(n // 2, n - n // 2)
    end,
  },
  ["Global and static variables"] = {
    function(n)
      return ("uniform int8 a[%d], b[%d] = { 0 };"):format(n // 2, n - n // 2)
    end,
  },
  ["Constant and initialized data"] = {
    function(n)
      return ("uniform int8 a[%d][1024] = { { 1 } };\nconst uniform int8 b[%d] = { 0 };"):format(
        n >> 11,
        n - n // 2
      )
    end,
  },
  ["Errors reported"] = {
    function(n)
      return repeated(n, "int a$ = missing$;")
    end,
    counts = true,
  },
  ["Warnings reported"] = {
    function(n)
      return repeated(n, "#warning $")
    end,
    counts = true,
    warns = true,
  },
  ["Nesting of brackets in LLVM IR"] = {
    function(n)
      return "@a = external global " .. nested(n, "[1 x ", "i8", "]")
    end,
    file = "k.ll",
  },
}

local UNITS = { [""] = 1, MiB = 1 << 20, GiB = 1 << 30, TiB = 1 << 40 }

describe("docs/limits.md", function()
  local workspace = Workspace.new()
  local rows = 0

  local function diagnose(case, count)
    local file = workspace:write(case.file or "k.ispc", case[1](math.floor(count), workspace))
    local module <close>, diagnostics = heddle.module { file = file, target = "avx2" }
    return diagnostics, module ~= nil
  end

  for line in io.lines("docs/limits.md") do
    local what, digits, unit = line:match("^| (%u.-) | ([%d,]+) ?(%a*) |")
    if what then
      rows = rows + 1
      it("is right about: " .. what, function()
        local case, number = assert(CASES[what]), digits:gsub(",", "")
        local limit = math.tointeger(number) * UNITS[unit]
        local within = diagnose(case, limit * (case.share or 1))
        assert.equal(case.counts and limit or 0, #within, tostring(within))

        local past, compiled = diagnose(case, limit + (case.counts and 9 or 1))
        assert.equal(case.warns or false, compiled)
        if case.counts then
          assert.equal(case.warns and limit + 1 or limit, #past)
        end
        if case.warns or not case.counts then
          local refusal = past[case.counts and #past or 1]
          assert.matches(unit == "" and number or number .. " " .. unit, refusal.message, 1, true)
          assert.is_true(refusal.line > 0)
        end
      end)
    end
  end

  it("has a row for each case", function()
    assert.equal(require("pl.tablex").size(CASES), rows)
  end)
end)

describe("a huge kernel", function()
  it("compiles though each inline function calls the last twice", function()
    local source = "static inline int g0(int x) { return x * x + 1; }\n"
      .. repeated(40, "static inline int g$(int x) { return g@(g@(x)); }")
      .. in_function("a[programIndex] = g40(programIndex);")
    local _, warnings = kernel.compile(source)
    assert.matches("may stay a call", warnings[1].message)
  end)

  for _, target in ipairs { "avx2", "avx512" } do
    local it_if_supported = heddle.supports(target) and it or pending
    it_if_supported("keeps values and masks across the pieces of a block on #" .. target, function()
      local STEPS, COUNT = 550, 21
      local source = in_function(([[foreach (i = 0 ... n) {
        int x = i;
        bool is_odd = (i & 1) != 0;
        %s
      }]]):format(repeated(STEPS, "x = select(is_odd, x + i, x ^ $); a[@ * n + i] = x;")))
      local a, expected = kernel.buffer("int", STEPS * COUNT), {}
      kernel.compile(source, { target = target }).exports.f(a, COUNT)
      for i = 0, COUNT - 1 do
        local x = i
        for step = 1, STEPS do
          x = i & 1 == 1 and x + i or x ~ step
          expected[(step - 1) * COUNT + i + 1] = x
        end
      end
      assert.same(expected, a:totable())
    end)
  end
end)
