-- Memory that the system refuses gives an error, leaks nothing and leaves the host able to go on.
-- HEDDLE_STRESS_SAMPLES is how many allocations of each scenario to refuse; 0 is all of them.
local Workspace = require "spec.support.workspace"
local built = require "spec.support.built"
local drivers = require "spec.cuda.drivers"
local path = require "pl.path"
local quote = require("pl.utils").quote_arg

local SAMPLES = os.getenv("HEDDLE_STRESS_SAMPLES") or "4"
local SCENARIOS = {
  lua = "require c_api compile diagnostics data pass builder family cache live child gpu",
  heddle = "c_api compile diagnostics pass builder family cache live child gpu simulation",
}

describe("a refused allocation", function()
  local workspace = Workspace.new()
  local scenarios = quote(path.abspath("spec/stress/scenarios.lua"))

  for _, pool in ipairs { "lua", "heddle" } do
    for name in SCENARIOS[pool]:gmatch("%S+") do
      it(("of %s's is an error in the scenario '%s'"):format(pool, name), function()
        local command = ("starved-host %s %s %s %s ."):format(scenarios, name, pool, SAMPLES)
        assert.matches(" [1-9]%d* failed\n$", workspace:succeeds(drivers.mock() .. command))
      end)
    end
  end
end)

describe("a limit on address space", function()
  local workspace = Workspace.new()

  -- AddressSanitizer cannot start under a limit on address space.
  if not built.is_sanitized then
    it("fails a source that outgrows it, and then lets a small one compile", function()
      workspace:write(
        "script.lua",
        [[
        local heddle = require "heddle"
        local function compile(source)
          return heddle.compile { source = source, name = "a.ispc", target = "sse2" }
        end
        print(select(2, compile((";"):rep(3000000))))
        print(compile("export uniform int f() { return 7; }").exports.f())]]
      )
      assert.matches(
        "^[^\n]*error: not enough memory for a compile\n7\n$",
        workspace:succeeds("ulimit -v 500000 && heddle run script.lua")
      )
    end)

    it("leaves the command room for one stack, or is named as the cause", function()
      workspace:write("k.ispc", "export uniform int f() { return 7; }")
      workspace:succeeds("ulimit -v 450000 && heddle k.ispc -o k.o")
      assert.equal(
        "heddle: error: not enough memory for a compile: the system refused 256 MiB of address"
          .. " space for its stack; see ulimit -v\n",
        workspace:run("ulimit -v 300000 && heddle k.ispc -o k.o").errors
      )
    end)

    it("leaves room for any number of open modules, which hold no stack", function()
      workspace:write(
        "script.lua",
        [[
        local heddle, modules = require "heddle", {}
        for i = 1, 50 do
          modules[i] = assert(heddle.module { source = "export uniform int f() { return 7; }" })
        end
        assert(modules[1]:run())
        print(modules[1]:load().exports.f())]]
      )
      assert.equal("7\n", workspace:succeeds("ulimit -v 500000 && heddle run script.lua"))
    end)

    it("is a fault of a simulated grid whose workspace does not fit", function()
      workspace:write(
        "script.lua",
        [[
        local heddle = require "heddle"
        local program = assert(heddle.compile { target = "nvptx-sim", source = [=[
          export void f(uniform float x[], uniform int n) {
            uniform float all[200000000];
            foreach (i = 0 ... n) all[i] = i;
            foreach (i = 0 ... n) x[i] = all[n - 1 - i];
          }]=] })
        print(select(2, pcall(program.exports.f, heddle.buffer("float", 4), 4)))]]
      )
      assert.matches(
        "the grid needs too much memory to simulate",
        workspace:succeeds("ulimit -v 600000 && heddle run script.lua")
      )
    end)

    local growing = {
      ["the emitter"] = [[source = "export void f(uniform float x[]) { float y = x[0];"
        .. ("{ float z = y; if (z > 1) { float w[40] = {z}; } }"):rep(30000) .. "}"]],
      ["the builder"] = [[build = function(k)
        k.export("f", {}, function() while true do k.var("int", 1) end end)
      end]],
      ["a pass"] = [[source = "export void f(uniform int x[]) { x[0] = x[1]; }",
        pipeline = heddle.pass { name = "grow", opcode = "load", rewrite = function(run, load)
          while true do run:load(load:type(), load:operand(1)) end
        end }]],
    }
    for stage, options in pairs(growing) do
      it(("stops %s before memory is refused"):format(stage), function()
        local script = [[
          local heddle = require "heddle"
          print(select(2, heddle.compile { target = "sse2", %s }))
          print(heddle.compile { source = "export uniform int f() { return 7; }" }.exports.f())]]
        workspace:write("script.lua", script:format(options))
        assert.equal(
          "error: not enough memory for a compile\n7\n",
          workspace:succeeds("ulimit -v 550000 && heddle run script.lua")
        )
      end)
    end
  end
end)
