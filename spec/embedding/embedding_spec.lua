-- hd_compile and hd_translate, through the host beside this file.
local Workspace = require "spec.support.workspace"
local built = require "spec.support.built"
local count = require "spec.support.count"
local dir = require "pl.dir"
local heddle = require "heddle"
local path = require "pl.path"
local utils = require "pl.utils"

describe("a C host", function()
  local space = Workspace.new()

  local function passes(case, setting)
    return function()
      local result = space:run((setting or "") .. " embedding-host " .. case)
      assert.same({ status = 0, output = "", errors = "" }, result)
    end
  end

  local function report(options)
    local words = { "embedding-host", "report" }
    for name, value in pairs(options) do
      table.move({ name, value }, 1, 2, #words + 1, words)
    end
    return space:succeeds(utils.quote_arg(words))
  end

  it("has each of its options obeyed", passes("options"))
  it("has options that make no sense refused", passes("misuse"))
  it("gets each kind of output, or diagnostics as data", passes("translation"))
  it("supplies every file, and learns when one has changed or appeared", passes("files"))
  it("adds a pass that has settings and sees the reflect map", passes("passes"))
  it("compiles on two threads at once", passes("overlap"))
  it("finishes a compile on a thread that is cancelled", passes("cancel"))
  it("compiles while the process exits", passes("exit"))
  it(
    "compiles for its GPU",
    passes("gpu", "LD_LIBRARY_PATH=" .. utils.quote_arg(space.build .. "/lib/mock"))
  )

  it("compiles on 32 KB stacks, with traps on and a decimal comma", function()
    space:write(
      "numbers",
      'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
    )
    space:run("localedef --force -i numbers ./comma")
    passes("hard-conditions", 'LOCPATH="$PWD"')()
  end)

  for _, case in ipairs {
    {
      "a syntax error",
      { pipeline_text = "\nreturn )" },
      "<pipeline>:2:1: error: unexpected symbol near ')'",
    },
    {
      "an error",
      { pipeline = "mine", pipeline_text = "return function(p)\nerror 'no' end" },
      "mine:2:1: error: no",
    },
    { "an error with no place", { target_text = "\n\nerror('no', 0)" }, "<target>:3:1: error: no" },
    {
      "an error that is no string",
      { target_text = "\nerror {}" },
      "<target>:2:1: error: a script raised a table",
    },
    {
      "an error that cannot be shown",
      { target_text = "error(setmetatable({}, { __tostring = error }))" },
      "<target>:1:1: error: a script raised a table",
    },
    {
      "an unknown pass",
      { pipeline_text = "return function(p)\np:run 'memroy'\nend" },
      "<pipeline>:2:1: error: unknown pass 'memroy'; did you mean 'memory'?",
    },
    {
      "an error in a pass",
      {
        pipeline_text = "return require('heddle').pass { name = 'x',"
          .. " run = function()\nerror 'no' end }",
      },
      "<pipeline>:2:1: error: no",
    },
    {
      "a bad policy",
      { target_text = "return { width = 3 }" },
      "<target>: error: policy.width must be one of 4, 8, 16, 32, 64, got 3",
    },
    {
      "a policy that returns nothing",
      { target_text = "" },
      "<target>: error: policy must be a table, got nil",
    },
    {
      "a bad reflect map",
      { reflect_text = "return 4" },
      "<reflect>: error: a reflect map must be a table or a function, got 4",
    },
    {
      "an unknown option",
      { more = "widht = 8" },
      "error: options has no field 'widht'; did you mean 'width'?",
    },
    {
      "a flag in place of an option",
      { more = "--target=avx2" },
      [[error: options.more takes Lua's fields, as in "width = 16", and no flags]],
    },
    {
      "an option given twice",
      { target = "sse2", more = "target = 'avx'" },
      "<more>: error: options.target is already given by another field of the options",
    },
    {
      "a script that is not there",
      { pipeline = "gone.lua" },
      "error: cannot open gone.lua: No such file or directory\nmissing gone.lua",
    },
    {
      "os.exit",
      { pipeline_text = "os.exit(3)" },
      "<pipeline>:1:1: error: os.exit is not for a script that runs inside a host",
    },
    {
      "os.setlocale",
      { pipeline_text = "os.setlocale ''" },
      "<pipeline>:1:1: error: os.setlocale is not for a script that runs inside a host",
    },
    {
      "io.read",
      { pipeline_text = "local x = io.read()" },
      "<pipeline>:1:1: error: reading the standard input "
        .. "is not for a script that runs inside a host",
    },
    {
      "endless recursion",
      { pipeline_text = "local function f() return 1 + f() end\nf()" },
      "<pipeline>:1:1: error: stack overflow",
    },
    {
      "a yield",
      { pipeline_text = "coroutine.yield()" },
      "<pipeline>:1:1: error: attempt to yield from outside a coroutine",
    },
  } do
    it("gets one diagnostic for " .. case[1], function()
      assert.equal(case[3] .. "\n", report(case[2]))
    end)
  end

  it("gets one error for an unknown CPU", function()
    assert.matches(
      "^[^\n]*error: [^\n]*'z80'[^\n]*\n$",
      report { more = "cpu = 'z80', target = 'sse2'" }
    )
  end)

  it("gets an error when Lua runs out of memory", function()
    local result =
      space:run [[ASAN_OPTIONS=$ASAN_OPTIONS:allocator_may_return_null=1 embedding-host report \
      more 'script_bytes = 1 << 60' pipeline_text 'io.open("/dev/null"):read(1 << 50)']]
    assert.same({ 0, "error: not enough memory\n" }, { result.status, result.output })
  end)

  it("is told the whole of a long path", function()
    local name = ("folder with a long name/"):rep(5) .. "p.lua"
    space:write(name, "\nerror 'no'")
    assert.equal(("%s:2:1: error: no\nread %s\n"):format(name, name), report { pipeline = name })
  end)

  it("gets what scripts and observers write as notes", function()
    local text = "print('a', nil, 1)\nio.write('b', 2) io.stderr:write 'c\\n'\n"
      .. "warn '@on' warn 'd'\nreturn 'release'"
    assert.equal(
      "<pipeline>:1:1: note: a\tnil\t1\n<pipeline>:2:1: note: b2c\n"
        .. "<pipeline>:3:1: note: d\ngives 1\n",
      report { pipeline_text = text, more = "hide_warnings = true" }
    )
    assert.matches(
      "^note: step +ms +share +name\n +1 .* in all\ngives 1\n$",
      report { more = "observe = { time = true }" }
    )
  end)

  it("lets a script write a file of its own", function()
    report { pipeline_text = "io.output 'log' io.write 'x' io.close() return 'release'" }
    assert.equal("x", space:read("log"))
  end)

  it("reads scripts with a BOM or CRLF, and what they load beside themselves", function()
    space:write(
      "s/map.lua",
      "\239\187\191#!/bin/lua\r\nreturn { K = require 'a.b' + dofile 'c.lua' }\r\n"
    )
    space:write("s/a/b.lua", "\239\187\191return require 'a.d' + #require('table').pack()")
    space:write("s/a/d.lua", "return 40")
    space:write("c.lua", "return 2")
    local options =
      { reflect = "s/map.lua", source = 'export uniform int f() { return __nvvm_reflect("K"); }' }
    assert.equal(
      "read s/map.lua\nread s/a/b.lua\nread s/a/d.lua\nmissing s/c.lua\nread c.lua\ngives 42\n",
      report(options)
    )
    space:write("s/c.lua", "\239\187\191-- one\r\n-- two\r\nerror 'three'\r\n")
    assert.matches("^s/c.lua:3:1: error: three\n", report(options))
  end)

  local include = "-I" .. utils.quote_arg(path.abspath("core/include"))
  local STRICT = " -pedantic-errors -Wall -Wextra -Werror " .. include
  for _, compiler in ipairs { "cc -x c -std=c99", "c++ -x c++ -std=c++11" } do
    it("builds every header and the manual's first example with " .. compiler, function()
      local headers = dir.getfiles(path.abspath("core/include/heddle"), "*.h")
      space:succeeds(compiler .. STRICT .. " -fsyntax-only " .. utils.quote_arg(headers))
      local example, output =
        utils.readfile("docs/embedding.md"):match("```c\n(.-)```.-```\n+```text\n(.-)```")
      assert.is_true(count(example, "\n") < 20)
      space:write("first.c", example)
      local library = utils.quote_arg(space.build .. "/lib")
      local sanitizers = " " .. built.link_flags
      space:succeeds(
        ("%s%s%s first.c -o first -L%s -Wl,-rpath,%s -lheddle"):format(
          compiler,
          STRICT,
          sanitizers,
          library,
          library
        )
      )
      assert.equal(output, space:succeeds("./first"))
    end)
  end
end)

describe("the option read_file", function()
  local SOURCE = '#include "a.h"\nexport uniform int f() { return A + programCount; }'

  it("takes a table of files, which hides the real ones", function()
    local files = {
      ["k/f.ispc"] = SOURCE,
      ["k/a.h"] = "#define A 100",
      ["p.lua"] = "return { extends = 'sse2', width = require 'w' }",
      ["w.lua"] = "return 8",
    }
    local options = { file = "k/f.ispc", target = "p.lua", read_file = files }
    assert.equal(108, heddle.compile(options).exports.f())
    files["w.lua"] = "return 16"
    assert.equal(116, heddle.compile(options).exports.f())
    local program, diagnostics =
      heddle.compile { file = "bench/kernels/blend.ispc", read_file = files }
    assert.is_nil(program)
    assert.matches("cannot read", diagnostics[1].message)
  end)

  it("takes a function, which may itself compile", function()
    local program = heddle.compile {
      source = SOURCE,
      target = "sse2",
      read_file = function(name)
        collectgarbage()
        local inner = heddle.compile { source = "export uniform int f() { return 30; }" }
        return name == "a.h" and "#define A " .. inner.exports.f()
      end,
    }
    assert.equal(34, program.exports.f())
  end)

  for cause, read_file in pairs {
    ["disk on fire"] = function()
      error("disk on fire")
    end,
    ["must return a string or nil, got number"] = function()
      return 4
    end,
    ["attempt to yield"] = coroutine.yield,
  } do
    it("fails the compile with: " .. cause, function()
      local program, diagnostics = heddle.compile { source = SOURCE, read_file = read_file }
      assert.is_nil(program)
      assert.same({ 1, "a.h" }, { #diagnostics, diagnostics[1].file })
      assert.matches(cause, diagnostics[1].message, 1, true)
    end)
  end
end)
