-- The ways to watch a kernel as it runs.
local Workspace = require "spec.support.workspace"
local dir = require "pl.dir"
local path = require "pl.path"
local quote = require("pl.utils").quote_arg

local KERNEL = [[
enum Kind { ROCK, WATER };
struct Node { float weight; uniform Kind kind; uniform Node *uniform next; };
static uniform int calls = 41;
static int twice(int value, Node node, int &out) {
  out = 2 * value;
  return out + node.weight;
}
export void run(uniform int result[], uniform int n) {
  calls++;
  foreach (i = 0 ... n) {
    int x = 10 + i;
    bool is_odd = (i & 1) != 0;
    if (is_odd) {
      float<2> x = { 0.5, i };
      Node node = { x.y, WATER, NULL };
      int out = -1;
      result[i] = twice(i, node, out);
    }
    for (int k = 0; k < i; k++)
      result[x - 10] += result[4 + (k & 1)];
  }
}
]]

local HOST = [[
#include <stdio.h>
#include "k.h"
#ifdef ISPC_INSTRUMENTATION
void ISPCInstrument(const char *file, const char *note, int line, uint64_t mask)
{
    printf("%s:%d %s %x\n", file, line, note, (unsigned)mask);
}
#endif
int main(void)
{
    int result[6] = {0, 0, 0, 0, 100, 1000};
    run(result, 3);
    printf("%d %d %d\n", result[0], result[1], result[2]);
}
]]

local RESULT = "0 103 1100\n"

describe("watching a kernel", function()
  local workspace = Workspace.new()

  local function succeed(command)
    local outcome = workspace:run(command)
    assert(outcome.status == 0, outcome.errors)
    return outcome.output
  end

  local function build(flags)
    workspace:write("k.ispc", KERNEL)
    workspace:write("host.c", HOST)
    succeed(("heddle k.ispc --woff --target=sse4 %s -o k.o -h k.h && cc host.c k.o"):format(flags))
  end

  local function gdb(commands)
    workspace:write("commands", commands)
    return succeed "gdb -nx -batch -x commands a.out"
  end

  it("shows scopes, variables and the mask in gdb", function()
    build "-g -O0"
    local shown = gdb [[
      break k.ispc:17
      break twice
      break k.ispc:19
      run
      print __mask
      print programIndex
      print programCount
      print is_odd
      print x[1]
      print node.kind
      print calls
      print n
      continue
      print value
      print node.weight
      print out
      backtrace
      continue
      print x
      print __mask]]
    local values = {}
    for value in shown:gmatch "%$%d+ = ([^\n]*)" do
      values[#values + 1] = value:gsub("^.*@0x%x+: ", "")
    end
    assert.same({
      "{false, true, false, false}",
      "{0, 1, 2, 3}",
      "4",
      "{false, true, false, true}",
      "{0, 1, 2, 3}",
      "WATER",
      "42",
      "3",
      "{0, 1, 2, 3}",
      "{0, 1, 2, 3}",
      "{-1, -1, -1, -1}",
      "{10, 11, 12, 13}",
      "{true, true, true, false}",
    }, values)
    assert.matches("#1 .* run .* at k.ispc:17", shown)
  end)

  for version = 2, 5 do
    it(("writes valid DWARF %d for optimized code"):format(version), function()
      build("-O2 --dwarf-version=" .. version)
      assert.equal(RESULT, succeed "./a.out")
      assert.matches("version = 0x000" .. version, succeed "llvm-dwarfdump-22 k.o")
      succeed "llvm-dwarfdump-22 --verify k.o"
    end)
  end

  for _, target in ipairs { "sse4", "avx512" } do
    it("optimizes the benchmark's kernels as well under -g on " .. target, function()
      local function code_size(file, flags)
        succeed(("heddle %s --woff --target=%s %s -o k.o"):format(quote(file), target, flags))
        return tonumber(succeed("size -A k.o"):match "%.text%s+(%d+)")
      end
      for _, file in ipairs(dir.getfiles(path.abspath "bench/kernels", "*.ispc")) do
        assert.is_true(code_size(file, "-g") < 1.2 * code_size(file, ""), file)
      end
    end)
  end

  it("writes no debug info unasked", function()
    build ""
    assert.not_matches("DW_TAG", succeed "llvm-dwarfdump-22 k.o")
  end)

  for _, level in ipairs { "-O0", "-O2" } do
    it("reports each point with its lanes at " .. level, function()
      build("--instrument " .. level)
      assert.equal([[
k.ispc:8 function entry f
k.ispc:10 foreach loop body 7
k.ispc:13 if: true statements 2
k.ispc:4 function entry 2
k.ispc:17 scatter 2
k.ispc:19 loop body 6
k.ispc:20 gather 6
k.ispc:20 gather 6
k.ispc:20 scatter 6
k.ispc:19 loop body 4
k.ispc:20 gather 4
k.ispc:20 gather 4
k.ispc:20 scatter 4
]] .. RESULT, succeed "./a.out")
    end)
  end

  it("refuses both on a GPU", function()
    workspace:write("k.ispc", KERNEL)
    for _, flag in ipairs { "-g", "--instrument" } do
      local outcome = workspace:run("heddle k.ispc --target=nvptx -o k.ptx " .. flag)
      assert.equal(1, outcome.status)
      assert.matches("not supported on a GPU", outcome.errors)
    end
  end)
end)
