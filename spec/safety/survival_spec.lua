-- Every case of cases.lua, through the command, one Lua state and one C host.
local Workspace = require "spec.support.workspace"
local cases = require "spec.safety.cases"
local path = require "pl.path"
local utils = require "pl.utils"

local LUA_HOST = path.abspath("spec/safety/lua_host.lua")
local KERNEL = "export uniform int f(uniform int x) { return x; }"

describe("bad input", function()
  local space = Workspace.new()

  --- Writes a case's files. Returns the main one's name, and the other options.
  local function lay_out(number, case)
    local function file(text, suffix)
      local name = ("./%d%s"):format(number, suffix)
      return text and space:write(name, text) and name
    end
    local main = file(case.ir, ".ll") or file(case.build, ".lua")
    return main or file(case.source or KERNEL, ".ispc"),
      {
        link = file(case.link, "-other.ll"),
        target = case.target,
        cpu = case.cpu,
        policy = file(case.policy, "-policy.lua"),
        pipeline = file(case.script, "-pipeline.lua") or case.pipeline,
        script_seconds = case.script_seconds,
        script_bytes = case.script_bytes,
      }
  end

  --- Adds to `faults` unless the outcome is what the case expects.
  local function judge(faults, case, succeeded, text)
    local is_placed = not case.line or text:find(".lua:" .. case.line .. ":", 1, true)
    if
      succeeded ~= (case.succeeds or false) or not (text:find(case.says, 1, true) and is_placed)
    then
      faults[#faults + 1] = ("%s: %s: %s"):format(case.name, succeeded and "ok" or "failed", text)
    end
  end

  local function survives(host)
    local words = {}
    for number, case in ipairs(cases) do
      local main, options = lay_out(number, case)
      local fields = {}
      for name, value in pairs(options) do
        fields[#fields + 1] = (name == "link" and "%s = { %q }" or "%s = %q"):format(name, value)
      end
      table.move(
        { main, case.emit or "object", table.concat(fields, ", ") },
        1,
        3,
        #words + 1,
        words
      )
    end
    local result = space:run(("%s reports %s"):format(host, utils.quote_arg(words)))
    local faults, count = {}, 0
    for outcome, text in space:read("reports"):gmatch("(%a+)\n([^\0]*)\0") do
      count = count + 1
      judge(faults, cases[count], outcome == "ok", text)
    end
    assert.is_nil(cases[count + 1] and cases[count + 1].name, result.errors)
    assert.equal("", table.concat(faults, "\n"))
    assert.same({ status = 0, output = "", errors = "" }, result)
  end

  for _, isolation in ipairs { "never", "default" } do
    it("leaves a C host silent and working, with isolation " .. isolation, function()
      survives("safety-host " .. isolation)
    end)
  end

  it("leaves a Lua state silent and working", function()
    survives("heddle run " .. utils.quote_arg(LUA_HOST))
  end)

  it("makes the command say why, and write nothing", function()
    local faults = {}
    for number, case in ipairs(cases) do
      local main, options = lay_out(number, case)
      local words = { "heddle", "--no-isolate", main, options.link }
      options.link = nil
      for name, value in pairs(options) do
        local flag = name == "pipeline" and not case.script and "passes" or name:gsub("_", "-")
        words[#words + 1] = ("--%s=%s"):format(flag, value)
      end
      local command = utils.quote_arg(words) .. (case.emit == "assembly" and " --emit-asm" or "")
      -- Only `heddle run` loads code, as the Lua state above shows.
      if case.emit ~= "load" then
        local result = space:run(("%s -o %d.out"):format(command, number))
        judge(faults, case, result.status == 0, result.errors)
        if result.status > 2 or result.output ~= "" then
          faults[#faults + 1] = ("%s: status %d: %s"):format(
            case.name,
            result.status,
            result.output
          )
        end
        assert.equal(result.status == 0, space:read(number .. ".out") ~= nil, case.name)
      end
    end
    assert.equal("", table.concat(faults, "\n"))
  end)
end)
