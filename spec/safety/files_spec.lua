-- Files as editors and systems save them, awkward paths, and outputs that cannot be written.
local Workspace = require "spec.support.workspace"
local utils = require "pl.utils"

local COMPILE = "heddle k.ispc @flags --target=sse4 -o k.o"

--- One of each kind of file that a compile reads. `$` marks a comment's text.
local FILES = {
  ["k.ispc"] = [[
#include "k.h"
extern "C" uniform int other(uniform int);
// $
export uniform int f(uniform int x) { /* $ */
  return other(TWICE(x)) + __LINE__ + FLAG + __nvvm_reflect("P") + __nvvm_reflect("V");
}
]],
  ["k.h"] = "// $\n#define TWICE(x) \\\n  (2 * (x))\n",
  ["other.ll"] = "; $\ndefine i32 @other(i32 %x) {\n  ret i32 %x ; $\n}\n",
  ["flags"] = "-DFLAG=3 other.ll\n--policy=policy.lua --variants=maps.lua\n",
  ["policy.lua"] = "#!/usr/bin/env lua\n-- $\nreturn { reflect = { P = 5 } }\n",
  ["maps.lua"] = "-- $\nreturn { V = { 1, 2 } }\n",
}

local function replacing(pattern, replacement)
  return function(text)
    return (text:gsub(pattern, replacement))
  end
end

local FORMS = {
  ["a BOM"] = replacing("^", "\u{FEFF}"),
  ["CRLF"] = replacing("\n", "\r\n"),
  ["lone CRs"] = replacing("\n", "\r"),
  ["no final newline"] = replacing("\n$", ""),
  ["tabs"] = replacing(" ", "\t"),
  ["form feeds"] = replacing("([^\\])\n", "%1\n\f"),
  ["Ctrl-Z at the end"] = replacing("\n$", "\26"),
  ["Ctrl-Z on the last line"] = replacing("$", "\26\r\n"),
  ["any bytes in comments"] = replacing("%$", "\xe9\xff\xfe \x83\x5c \26 \0 \"' \u{2028}."),
}

describe("files", function()
  local space = Workspace.new()

  local function write_all(change)
    for name, text in pairs(FILES) do
      space:write(name, change(text))
    end
  end

  it("give the same object however they were saved", function()
    write_all(tostring)
    space:succeeds(COMPILE)
    local clean = space:read("k.o")
    for name, change in pairs(FORMS) do
      write_all(change)
      assert.same({ status = 0, output = "", errors = "" }, space:run(COMPILE), name)
      assert.is_true(clean == space:read("k.o"), name)
      space:write("run.lua", change("-- $\nio.write(debug.getinfo(1).currentline)\n"))
      assert.equal("2", space:succeeds("heddle run run.lua"), name)
    end
  end)

  it("show the line at fault, with lone CRs too", function()
    space:write("k.ispc", "// one\r// two\rint x = ;\r// four\r")
    space:fails(1, "k.ispc:3:9: error", "heddle k.ispc -o k.o")
    space:fails(1, "\nint x = ;\n        ^", "heddle k.ispc -o k.o")
    space:write("k.ll", "; one\r; two\rbogus\r")
    space:fails(1, "k.ll:3:1: error", "heddle k.ll -o k.o")
  end)

  for encoding, size in pairs { ["UTF-16"] = 2, ["UTF-32"] = 4 } do
    it("are refused by name in " .. encoding, function()
      for _, form in ipairs { "<", ">", "< marked", "> marked" } do
        local format = form:sub(1, 1) .. "I" .. size
        local function widen(text)
          local mark = form:find("marked") and format:pack(0xfeff) or ""
          return mark
            .. text:gsub(".", function(byte)
              return format:pack(byte:byte())
            end)
        end
        for name, text in pairs(FILES) do
          write_all(tostring)
          space:write(name, widen(text))
          local result = space:run(COMPILE)
          assert.matches(name .. ".* is in " .. utils.escape(encoding), result.errors)
          assert.is_true(result.status == 1 or result.status == 2)
        end
        space:write("run.lua", widen("return"))
        space:fails(1, "run.lua: this file is in " .. encoding, "heddle run run.lua")
      end
    end)
  end
end)

describe("a path with spaces, accents, #, $ and :", function()
  local space = Workspace.new()
  local FOLDER = "é #1 $x c:d"
  local COMMAND = 'heddle "$(cat folder)/k.ispc" -o k.o -M -MF k.d && echo built'

  for tool, build in pairs {
    ["make -s"] = { "Makefile", "k.o:\n\tsh compile\n-include k.d\n" },
    ["ninja"] = { "build.ninja", "rule r\n command = sh compile\n depfile = k.d\nbuild k.o: r\n" },
  } do
    it("is followed by " .. tool, function()
      space:write("folder", FOLDER)
      space:write("compile", COMMAND)
      space:write(FOLDER .. "/k.ispc", '#include "ü #$:.h"\nexport void f() {}')
      local header = utils.quote_arg(space:write(FOLDER .. "/ü #$:.h", ""))
      space:write(build[1], build[2])
      assert.matches("built", space:succeeds(tool))
      assert.not_matches("built", space:succeeds(tool))
      space:succeeds("touch -d tomorrow " .. header)
      assert.matches("built", space:run(tool).output)
    end)
  end
end)

describe("a command that cannot finish", function()
  local space = Workspace.new()
  local COMMANDS = {
    "heddle k.ispc --target=sse4,avx2 -o out/a -h out/b -M -MF out/c",
    "heddle k.ispc --axis=K=1,2 -h out/b -o out/a",
    "heddle opt k.ispc -o out/link",
    "heddle explain k.ispc -o out/a",
  }

  before_each(function()
    space:write(
      "k.ispc",
      'export void f(uniform float x[]) { x[programIndex] *= 1 + __nvvm_reflect("K"); }'
    )
    for _, name in ipairs { "a", "b", "c" } do
      space:write("out/" .. name, "old " .. name)
    end
    space:succeeds("ln -s a out/link")
  end)

  local function snapshot()
    return space:succeeds("ls -AF out && cat out/a out/b out/c")
  end

  -- A limit on the size of files fails a write halfway, as a full disk does, or kills the writer.
  for name, setting in pairs { ["a full disk"] = "trap '' XFSZ;", ["death in a write"] = "" } do
    it("keeps the old files and adds none, after " .. name, function()
      local before = snapshot()
      for _, command in ipairs(COMMANDS) do
        local limited = "(%s prlimit --core=0 --fsize=100 %s; echo status $?) 2>&1 | cat"
        local said = space:run(limited:format(setting, command)).output
        assert.matches(setting == "" and "status 153" or "cannot write 'out/.*status 1", said)
        assert.equal(before, snapshot(), command)
      end
    end)
  end

  it("keeps the first output if a later one cannot be written", function()
    local before = snapshot()
    for _, header in ipairs { "missing/k.h", "out", "/dev/full", "- >/dev/full" } do
      space:fails(1, "cannot write", "heddle k.ispc -o out/a -h " .. header)
      assert.equal(before, snapshot(), header)
    end
  end)

  it("leaves each file old or new, whenever it is killed", function()
    local command = "heddle k.ispc -o out/a -h out/b"
    space:succeeds(command)
    local new = { a = space:read("out/a"), b = space:read("out/b") }
    math.randomseed(9)
    for _ = 1, 15 do
      space:write("out/a", "old")
      space:write("out/b", "old")
      space:run(("timeout -s KILL 0.%03d %s"):format(math.random(30), command))
      for name, bytes in pairs(new) do
        assert.is_true(space:read("out/" .. name) == bytes or space:read("out/" .. name) == "old")
      end
    end
  end)

  it("otherwise replaces what a link leads to, and writes through /dev/stdout", function()
    space:succeeds("heddle k.ispc -h out/link && test -L out/link")
    assert.matches("void f(", space:read("out/a"), 1, true)
    assert.equal(space:read("out/a"), space:succeeds("heddle k.ispc -h /dev/stdout"))
  end)
end)

describe("a source in a named pipe", function()
  local workspace = Workspace.new()
  local SOURCE = 'extern "C" uniform int f();\nexport uniform int answer() { return f(); }\n'

  --- Asserts that it gives what a plain file of the same name does.
  local function reads_once(command)
    workspace:write("text", SOURCE)
    local plain = workspace:succeeds("rm -f k.ispc && cp text k.ispc && timeout 20 " .. command)
    workspace:succeeds("rm -f k.ispc *.o && mkfifo k.ispc")
    assert.equal(plain, workspace:succeeds("cat text > k.ispc & timeout 20 " .. command))
    assert.matches("answer", plain)
  end

  it("serves several targets", function()
    reads_once("heddle k.ispc --target=sse4,avx2 -o k.o && nm k_sse4.o k_avx2.o")
  end)

  it("serves a child that tries IR which the pipeline links", function()
    workspace:write("f.ll", "define i32 @f() { ret i32 42 }")
    workspace:write("p.lua", "return function(p) p:link_needed('f', 'f.ll') end")
    reads_once("heddle k.ispc --pipeline=p.lua -o k.o && nm k.o")
  end)

  it("is explained", function()
    reads_once("heddle explain k.ispc")
  end)

  it("is not read again by a live program", function()
    workspace:write(
      "live.lua",
      [[
      local link = { { ir = "define i32 @f() { ret i32 42 }" } }
      local live <close> = require("heddle").live { file = "k.ispc", link = link }
      assert(live:wait())
      os.execute("sleep 0.3")
      print("the answer is in")]]
    )
    reads_once("heddle run live.lua")
  end)
end)
