-- Families of variants in this process.
local Workspace = require "spec.support.workspace"
local heddle = require "heddle"

local SOURCE = [[
static noinline float fog(float x) { return x + 100 * __nvvm_reflect("STEPS"); }
export void shade(uniform float x[], uniform int n) {
  foreach (i = 0 ... n) {
    if (__nvvm_reflect("FOG")) x[i] = fog(x[i]);
    if (__nvvm_reflect("FLIP")) x[i] = -x[i];
  }
}
]]
local AXES = { FOG = { false, true }, STEPS = { 1, 2, 3 }, FLIP = { 0, 1 } }

local function check_shading(family)
  for _, map in ipairs(family:maps()) do
    local x = heddle.buffer("float", { 1, 2, 3 })
    assert(family:pick(map)).exports.shade(x, 2)
    local function expected(value)
      return (value + map.FOG * map.STEPS * 100) * (1 - 2 * map.FLIP)
    end
    assert.same({ expected(1), expected(2), 3 }, { x[1], x[2], x[3] })
  end
end

local function returning(body)
  return ("export uniform int f() { %s }"):format(body:gsub("%$(%u+)", '__nvvm_reflect("%1")'))
end

--- The result of each map in turn, and the count of compiles.
local function results(options)
  local family <close> = heddle.family(options)
  local list = {}
  for i, map in ipairs(family:maps()) do
    list[i] = assert(family:pick(map)).exports.f()
  end
  return table.concat(list, " ") .. " in " .. family.compiles
end

describe("a family", function()
  local workspace = Workspace.new()
  local BOTH = { A = { 0, 1 }, B = { 0, 1, 2 } }

  it("compiles on first use, once for the maps that agree on live keys", function()
    local reads = 0
    local family <close> = heddle.family {
      file = "k.ispc",
      variants = AXES,
      read_file = function()
        reads = reads + 1
        return SOURCE
      end,
    }
    assert.equal(0, family.compiles)
    assert.equal(family:pick { STEPS = 1 }, (family:pick { STEPS = 3, FOG = false, FLIP = 0 }))
    assert.same({ 1, 12 }, { family.compiles, #family:maps() })
    assert.same({ "FLIP", "FOG" }, family:pick({ STEPS = 2 }):reflection().reflect_keys)
    local reads_for_one = reads
    assert(family:compile_all())
    check_shading(family)
    assert.same({ 8, reads_for_one }, { family.compiles, reads })
  end)

  it("sees a dead side in each way of writing one", function()
    for body, expected in pairs {
      ["return $A ? $B : 7;"] = "7 7 7 0 1 2 in 4",
      ["return $A && $B;"] = "0 0 0 0 1 1 in 4",
      ["uniform int a = $A, b = $B; if (a) return b; return 7;"] = "7 7 7 0 1 2 in 4",
      ["switch ($B) { case 1: return $A; default: return 7; }"] = "7 0 7 7 1 7 in 4",
      ["return $A + $B;"] = "0 1 2 1 2 3 in 6",
    } do
      assert.equal(expected, results { source = returning(body), variants = BOTH }, body)
    end
  end)

  it("takes an absent key for 0, and IR for a kernel", function()
    local ir = [[
      @a = private constant [2 x i8] c"A\00"
      @b = private constant [2 x i8] c"B\00"
      declare i32 @__nvvm_reflect(ptr)
      define i32 @f() {
        %a = call i32 @__nvvm_reflect(ptr @a)
        %on = icmp ne i32 %a, 0
        %key = select i1 %on, ptr @b, ptr @a
        %value = call i32 @__nvvm_reflect(ptr %key)
        ret i32 %value
      }]]
    local maps = { {}, { A = 0 }, { A = 1 }, { A = 1, B = -4 }, { B = 5 } }
    assert.equal("0 0 0 -4 0 in 3", results { ir = ir, variants = maps })
  end)

  it("leaves an absent key to the policy and the pipeline, as a plain compile does", function()
    local function with(edit)
      return function(p)
        edit(p)
        p:include("debug")
      end
    end
    local override = { name = "f", reflect = { A = 5 } }
    for _, case in ipairs {
      { "0 5 5 in 2", policy = { extends = "host", reflect = { A = 5 } } },
      { "0 5 5 in 3", policy = { extends = "host", functions = { override } } },
      {
        "0 5 5 in 3",
        reflect = function(key)
          return key == "A" and 5 or nil
        end,
      },
      { "0 5 5 in 2", pipeline = with(function(p)
        p.reflect.A = 5
      end) },
      {
        "10 0 15 in 3",
        pipeline = with(function(p)
          p.reflect.B = p.reflect.A and 10
        end),
      },
    } do
      local expected = table.remove(case)
      case.source, case.variants = returning("return $A + $B;"), { { A = 0 }, {}, { A = 5 } }
      assert.equal(expected, results(case))
    end
  end)

  it("is seen by explain and tune", function()
    workspace:write("k.ispc", SOURCE)
    workspace:write(
      "run.lua",
      [[
      local heddle = require "heddle"
      local family <close> = heddle.family { file = "k.ispc", variants = { FOG = { 0, 1 } } }
      assert(family:compile_all())
      family:pick({ FOG = 1 }).exports.shade(heddle.buffer("float", 99), 99)
    ]]
    )
    assert.matches("%d%%", workspace:succeeds("heddle explain run.lua"))
    assert.matches(
      "Replayed 1 of 1",
      workspace:succeeds("heddle tune run.lua --budget=0.2 -o tuned.lua 2>&1")
    )
  end)

  it("counts the keys that the pipeline reads, if only for some maps", function()
    local function pipeline(p)
      p.reflect.K = p.reflect.A == 1 and p.reflect.B or 9
      p:include("debug")
    end
    local options = { source = returning("return $K;"), variants = BOTH, pipeline = pipeline }
    assert.equal("9 9 9 0 1 2 in 4", results(options))
  end)

  it("counts a key that is live only under a policy's override", function()
    local source = returning("if ($ON) return $B; return 7;")
    local policy = { extends = "host", functions = { { name = "f", reflect = { ON = 1 } } } }
    local variants = { B = { 0, 1 } }
    assert.equal("7 7 in 1", results { source = source, variants = variants })
    assert.equal("0 1 in 2", results { source = source, variants = variants, policy = policy })
  end)

  it("is served by the disk cache in any order, until a file changes", function()
    workspace:write("k.isph", SOURCE)
    local file = workspace:write("k.ispc", '#include "k.isph"')
    local function compiles(first)
      local family <close> =
        heddle.family { file = file, variants = AXES, cache = workspace:path("cache") }
      assert(family:pick(first))
      assert.equal("", tostring(select(2, assert(family:compile_all()))))
      check_shading(family)
      return family.compiles
    end
    assert.equal(8, compiles { STEPS = 1, FOG = 0, FLIP = 0 })
    assert.equal(0, compiles { STEPS = 3, FOG = 0, FLIP = 1 })
    workspace:write("k.isph", SOURCE .. "\n")
    assert.equal(8, compiles { STEPS = 1 })
  end)

  it("catches a misspelt key, and a map that it lacks", function()
    local wrong <close> = heddle.family { source = SOURCE, variants = { FLPI = { 0, 1 } } }
    local program, diagnostics = wrong:pick {}
    assert.is_nil(program)
    assert.matches("'FLPI', which nothing asks for; did you mean 'FLIP'", tostring(diagnostics))
    local family <close> = heddle.family { source = SOURCE, variants = AXES }
    for message, map in pairs {
      ["has no key 'FOGG'; did you mean 'FOG'"] = { FOGG = 1 },
      ["has no variant for no FLIP, no FOG, no STEPS"] = {},
      ["map.STEPS must be an integer"] = { STEPS = "1" },
    } do
      assert.error_matches(function()
        family:pick(map)
      end, message)
    end
  end)

  it("refuses bad maps and axes", function()
    local many = {}
    for i = 1, 17 do
      many["K" .. i] = { 0, 1 }
    end
    for message, variants in pairs {
      ["more than 65536 combinations"] = many,
      ["from 1 to 256 keys"] = { {} },
      ["variants.A has no values"] = { A = {} },
      ["variants.A must be a table"] = { A = 1 },
      ["variants%[2%].A must be from"] = { {}, { A = 1 << 31 } },
      ["'FIXED' is given both"] = { FIXED = { 1 } },
    } do
      assert.error_matches(function()
        heddle.family { source = SOURCE, variants = variants, reflect = { FIXED = 0 } }
      end, message)
    end
  end)

  it("reports a bad source, and names the variant that fails", function()
    local bad <close> = heddle.family { source = "int f() { oops; }", variants = BOTH }
    assert.matches("oops", tostring(select(2, bad:compile_all())))
    local family <close> = heddle.family {
      source = returning("return $A;"),
      variants = { A = { 0, 1 } },
      pipeline = function(p)
        return p.reflect.A == 0 and p:include("debug")
      end,
    }
    local succeeded, diagnostics = family:compile_all()
    assert.is_nil(succeeded)
    assert.matches("in the variant for A=1", tostring(diagnostics))
    assert.equal(0, family:pick({ A = 0 }).exports.f())
  end)

  it("closes its programs, and compiles again one that was closed", function()
    local family = heddle.family { source = returning("return $A ? $B : 7;"), variants = BOTH }
    family:pick({}):close()
    local f = family:pick({ B = 2 }).exports.f
    assert.same({ 7, 7, 2 }, { f(), family:pick({}).exports.f(), family.compiles })
    family:close()
    family:close()
    assert.error_matches(f, "closed")
    assert.error_matches(function()
      family:pick {}
    end, "the family is closed")
  end)

  it("lets a C host share compiles, with the cache too", function()
    for _, cache in ipairs { "", "cache", "cache" } do
      assert.equal("1 1 1 10 11 12 in 4", workspace:succeeds("variants-host " .. cache))
    end
  end)
end)

require("spec.support.docs").describe("docs/variants.md")
