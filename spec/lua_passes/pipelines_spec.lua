-- Passes written in Lua as steps: under policies, edits and observers.
local heddle = require "heddle"

local SOURCE = "export uniform int f(uniform int a) { return a * 1000; }"

local scale = heddle.pass {
  name = "scale",
  opcode = "mul",
  settings = { by = 2 },
  rewrite = function(run, product)
    product:set_operand(2, product:type():const(product:operand(2):const_int() * run.settings.by))
  end,
}
local SCALED = heddle.edit("release", { { after = "reflect", run = scale } })

--- Returns f(1), and the diagnostics as text.
local function result_of(options)
  options.source = SOURCE
  local program <close>, diagnostics = heddle.compile(options)
  return assert(program, tostring(diagnostics)).exports.f(1), tostring(diagnostics)
end

describe("a Lua pass under a policy", function()
  local base = { pipeline = SCALED, lua_passes = { scale = { by = 3 } } }

  it("takes the policy's settings over its own, and the pipeline's over those", function()
    assert.equal(2000, (result_of { pipeline = SCALED }))
    assert.same({ 3000, "" }, { result_of { policy = base } })
    local function by_five(p)
      p:run(scale, { by = 5 })
    end
    assert.equal(5000, (result_of { policy = base, pipeline = { by_five, "release" } }))
  end)

  it("is switched off and on again, and keeps its place for edits", function()
    local off = { extends = base, lua_passes = { scale = false } }
    assert.same({ 1000, "" }, { result_of { policy = off } })
    assert.equal(3000, (result_of { policy = { extends = off, lua_passes = { scale = true } } }))
    local is_reached = false
    local function reach()
      is_reached = true
    end
    result_of { policy = off, pipeline = heddle.edit(SCALED, { { after = "scale", run = reach } }) }
    assert.is_true(is_reached)
  end)

  it("has its name and settings checked", function()
    local function under(lua_passes, pipeline)
      local policy = { pipeline = SCALED, lua_passes = lua_passes }
      return select(2, result_of { policy = policy, pipeline = pipeline })
    end
    assert.matches("no Lua pass 'scael'.*did you mean 'scale'", under({ scael = false }, SCALED))
    assert.matches("no Lua pass 'other'", under { other = false })
    assert.equal("", under({ scale = false }, "debug"))
    assert.error_matches(function()
      under { scale = { bye = 1 } }
    end, "policy.lua_passes.scale has no field 'bye'")
    assert.error_matches(function()
      under { scale = { by = "two" } }
    end, "policy.lua_passes.scale.by must be a number")
  end)
end)

describe("a Lua pass as a step", function()
  it("is removed, replaced and repeated by edits", function()
    local function edited(edit)
      return (result_of { pipeline = heddle.edit(SCALED, { edit }) })
    end
    assert.equal(1000, edited { remove = "scale" })
    assert.equal(4000, edited { before = "scale", run = scale })
    assert.equal(8000, edited { replace = "scale", run = { scale, scale, scale } })
  end)

  it("raises for a mistyped field of a pattern or of the pipeline", function()
    local typo = heddle.pass {
      name = "typo",
      rewrite = function(_, instruction)
        instruction:match { "icmp", predicat = "eq" }
      end,
    }
    assert.error_matches(function()
      result_of { pipeline = typo }
    end, "a pattern has no field 'predicat'; did you mean 'predicate'")
    assert.error_matches(function()
      result_of {
        pipeline = function(p)
          p.reflct = { A = 1 }
        end,
      }
    end, "p.reflct cannot be set; did you mean 'reflect'")
  end)

  it("is timed, dumped, diffed and verified", function()
    local written, steps = {}, {}
    result_of {
      pipeline = SCALED,
      observe = {
        time = true,
        verify = true,
        dump_after = "scale",
        diff_after = "scale",
        each = function(step)
          steps[step.name] = step
        end,
        write = function(text)
          written[#written + 1] = text
        end,
      },
    }
    local text = table.concat(written)
    assert.same({ 2, true }, { steps.scale.number, steps.scale.changed })
    assert.matches("\n  [^\n]*mul[^\n]*2000", text)
    assert.matches("\n%-[^\n]*mul[^\n]*1000", text)
    assert.matches("\n%+[^\n]*mul[^\n]*2000", text)
    assert.matches("\n +2 [^\n]* scale\n", text)
  end)

  it("is found by bisecting, unless it is required", function()
    local function bisected(pipeline, count)
      local observe = { bisect = count, write = function() end }
      return (result_of { pipeline = pipeline, observe = observe })
    end
    local function insist(p)
      p:required(scale)
    end
    assert.same({ 1000, 2000 }, { bisected(SCALED, 1), bisected(SCALED, 2) })
    assert.equal(2000, bisected({ insist, "release" }, 0))
  end)
end)
