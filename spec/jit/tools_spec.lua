-- Code compiled in process, as gdb and perf see it.
local Workspace = require "spec.support.workspace"

local KERNEL = [[
static noinline int twice(int value) {
  return 2 * value;
}
task void fill(uniform int x[]) {
  int lane = programIndex + 10;
  x[programIndex] = twice(lane + x[programIndex]);
}
noinline void start(uniform int x[]) { x[programIndex] = twice(x[programIndex]); }
export void run(uniform int x[]) {
  start(x);
  launch fill(x);
}
]]

local OTHER = "export void run(uniform int x[]) { x[0] = 1; }"

describe("code compiled in process", function()
  local workspace = Workspace.new()
  local stripped = os.tmpname()

  lazy_setup(function()
    assert(os.execute(("strip -o %s '%s/lib/libheddle.so'"):format(stripped, workspace.build)))
  end)
  lazy_teardown(function()
    assert(os.remove(stripped))
  end)
  before_each(function()
    workspace:write("k.ispc", KERNEL)
    workspace:write("other.ispc", OTHER)
  end)

  local function gdb(host, commands)
    workspace:write("commands", "set breakpoint pending on\n" .. commands)
    local outcome = workspace:run(([[
      ln -s %s "$(objdump -p %s | awk '/SONAME/ { print $2 }')"
      LD_LIBRARY_PATH=. ASAN_OPTIONS=detect_leaks=0 gdb -nx -batch -x commands --args %s
    ]]):format(stripped, stripped, host))
    assert(outcome.status == 0, outcome.errors)
    return outcome.output
  end

  for _, host in ipairs { "watched-host", "watched-host-with-jit" } do
    it("has names in gdb until it is unloaded, with a stripped library in " .. host, function()
      local shown = gdb(
        host .. " k.ispc other.ispc",
        [[
        tbreak -qualified twice
        tbreak -qualified fill
        run
        backtrace
        info sharedlibrary heddle
        continue
        tbreak -qualified run
        continue
        info functions ^twice$
        continue]]
      )
      assert.matches(
        "#0 [^\n]*twice %(%)\n#1 [^\n]*start %(%)\n#2 [^\n]*run %(%)\n#3 [^\n]*main",
        shown
      )
      assert.matches(" %./libheddle", shown)
      assert.matches("in fill %(%)", shown)
      assert.matches('"^twice$":\n[', shown, 1, true)
      assert.matches("exited normally", shown)
    end)
  end

  it("has lines and variables in gdb, with debug info", function()
    local shown = gdb(
      "watched-host -g k.ispc",
      [[
      break k.ispc:6
      run
      print lane
      break twice
      continue
      print value
      backtrace 2]]
    )
    assert.matches("x[programIndex] = twice(lane", shown, 1, true)
    assert.matches("$1 = {10, 11, 12, 13}", shown, 1, true)
    assert.matches("$2 = {10, 11, 12, 13}", shown, 1, true)
    assert.matches("#0 [^\n]*twice[^\n]*k.ispc:2\n#1 [^\n]*fill[^\n]*k.ispc:6", shown)
  end)

  it("leaves an LLVM that is loaded later its own list for gdb", function()
    local bindings = workspace:succeeds(([[
      LD_BIND_NOW=1 LD_DEBUG=bindings LD_TRACE_LOADED_OBJECTS=1 LD_WARN=1 \
        LD_PRELOAD='%s libLLVM.so.22.1' /bin/true 2>&1 | grep __jit_debug_descriptor
    ]]):format(stripped))
    assert.matches("libLLVM%S* %[0%] to %S*libLLVM", bindings)
  end)

  --- The map is named after the process, so a shell prepares it and then becomes the host.
  local function profile(preparation)
    workspace:write(
      "host.sh",
      ("map=/tmp/perf-$$.map; echo $map >name; %s; exec watched-host k.ispc k.ispc"):format(
        preparation
      )
    )
    local outcome = workspace:run [[
      sh host.sh && map=$(cat name) && if [ -f $map ]; then stat -c %a $map; cat $map; fi
      status=$?; rm -f "$(cat name)"; exit $status]]
    assert(outcome.status == 0, outcome.errors)
    return outcome.output, outcome.errors
  end

  it("is listed for perf only when that is asked for, and never twice at one address", function()
    assert.equal("", (profile "unset HEDDLE_PERF_MAP"))
    local map = profile "export HEDDLE_PERF_MAP=1"
    assert.matches("^600\n", map)
    local counts, is_taken = {}, {}
    for address, name in map:gmatch "(%x+) %x+ (%S+)\n" do
      assert.is_nil(is_taken[address])
      is_taken[address], counts[name] = true, (counts[name] or 0) + 1
    end
    assert.equal(2, counts.run)
    assert.is_true(counts.fill >= 2 and counts.twice >= 2)
  end)

  it("does not write perf's map through a link or into a pipe", function()
    workspace:write("precious", "kept")
    for _, plant in ipairs { 'ln -s "$PWD/precious"', "ln precious", "mkfifo" } do
      local _, errors = profile(plant .. " $map; export HEDDLE_PERF_MAP=1")
      assert.matches("warning: cannot write '/tmp/perf-", errors, 1, true)
      assert.equal("kept", workspace:read "precious")
    end
  end)
end)
