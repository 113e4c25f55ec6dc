-- What keeps a very long function's compile time in line: promote-brief, parts, nested switches.
local kernel = require "spec.support.kernel"

local STEP = [[
  if (y > $) { y -= 3; trail[programIndex] += $; } else y += 7;
  if (y == $ && x > 0 ? round == 1 : false) break;
]]
local LOOP, STEPS_TO_A_LOOP = "for (uniform int k = 0; k < n; k++) y = (y * 5 + first) & 1023;", 10

--- Several values live through all the steps, and lanes leave the loop round them at any one.
local function source_of(steps)
  local lines = {}
  for i = 1, steps do
    lines[i] = (i % STEPS_TO_A_LOOP == 1 and LOOP or "") .. STEP:gsub("%$", i)
  end
  return ([[
    export void f(uniform int a[], uniform int trail[], uniform int on[], uniform int n) {
      unmasked {
        int x = a[programIndex], y = x, first = x * 3;
        if (on[programIndex]) for (int round = 0; round < n; round++) { %s }
        a[programIndex] = y + x;
      }
    }]]):format(table.concat(lines))
end

local function model(steps, x, n)
  local y, trail = x, 0
  for round = 0, n - 1 do
    for i = 1, steps do
      for _ = 1, i % STEPS_TO_A_LOOP == 1 and n or 0 do
        y = (y * 5 + x * 3) & 1023
      end
      trail, y = trail + (y > i and i or 0), y + (y > i and -3 or 7)
      if y == i and x > 0 and round == 1 then
        return y + x, trail
      end
    end
  end
  return y + x, trail
end

local function check(gang, steps, options)
  local program <close> = gang:compile(source_of(steps), options)
  for _, mask in ipairs(gang:masks()) do
    local values, trails = {}, {}
    local a = kernel.buffer(
      "int",
      gang:lanes(function(lane)
        local value, trail = model(steps, lane, mask.on[lane] and 3 or 0)
        values[lane + 1], trails[lane + 1] = value, trail
        return lane
      end)
    )
    local trail = kernel.buffer("int", gang.width)
    program.exports.f(a, trail, mask.buffer, 3)
    assert.same({ values, trails }, { a:totable(), trail:totable() })
  end
end

describe("promote-brief", function()
  it("leaves SROA only the variables that live long", function()
    local function variables(blocks)
      local pipeline = ("promote-brief<blocks=%d>"):format(blocks)
      local text = kernel.translate(source_of(20), "ir", { target = "avx2", pipeline = pipeline })
      return select(2, text:gsub(" = alloca ", ""))
    end
    assert.is_true(variables(1000) > 40)
    assert.is_true(variables(0) < 15)
  end)

  kernel.each_gang(function(gang)
    if gang.pipeline ~= "debug" then
      it("keeps the results", function()
        check(gang, 3, { policy = { passes = { ["promote-brief"] = { blocks = 0 } } } })
      end)
    end
  end)
end)

describe("a very long function", function()
  local STEPS = 700

  it("is compiled in parts, unless it is short or has debug info", function()
    local function has_parts(steps, debug_info)
      local target = { extends = "avx2", codegen_level = 0 }
      local options = { target = target, pipeline = "debug", debug_info = debug_info }
      return kernel.translate(source_of(steps), "assembly", options):find("f.part", 1, true) ~= nil
    end
    assert.same({ true, false, false }, { has_parts(220), has_parts(20), has_parts(220, true) })
  end)

  kernel.each_cpu_gang(function(gang)
    if gang.pipeline == "release" and gang.width == 8 then
      it("keeps the results", function()
        check(gang, STEPS)
      end)

      it("keeps its arrays apart, and may recurse, launch and return a struct", function()
        -- Each call of `pick` brings an array whose life starts and ends outside the parts.
        local source = ([[
          struct Pair { int sum, depth; };
          task void count(uniform int n[]) { atomic_add_global(n, 1); }
          static inline int pick(uniform int t[], int x) {
            int own[20];
            for (uniform int k = 0; k < t[1]; k++) own[k] = x + k;
            %s
            return own[x & 15];
          }
          static Pair f(uniform int t[], int x, uniform int depth) {
            int kept[20];
            for (uniform int k = 0; k < t[1]; k++) kept[k] = x * k;
            launch[2] count(t);
            Pair pair = { pick(t, x), 0 };
            if (depth > 0 && x %% 3 != 0) {
              Pair inner = f(t, x + 1, depth - 1);
              pair.sum += inner.sum;
              pair.depth = inner.depth + 1;
            }
            pair.sum += kept[x & 15];
            return pair;
          }
          export void g(uniform int t[], uniform int out[]) {
            Pair pair = f(t, programIndex, t[1]);
            out[programIndex] = 10 * pair.sum + pair.depth;
          }]]):format(("memory_barrier(); t[2]++;"):rep(2000))
        assert.matches(".part", kernel.translate(source, "assembly", gang:options()), 1, true)
        local program <close> = gang:compile(source)
        local function expected(x)
          local own = 10 * (x + (x & 15) + x * (x & 15))
          return x % 3 == 0 and own or own + 1 + expected(x + 1)
        end
        local t, out = kernel.buffer("int", { 0, 20, 0 }), kernel.buffer("int", gang.width)
        program.exports.g(t, out)
        assert.same({ gang:lanes(expected), { 6, 20, 6000 } }, { out:totable(), t:totable() })
      end)
    end
  end)
end)

describe("a switch of very many cases", function()
  it("reaches each case, and what follows it for any other value", function()
    local cases = {}
    for i = -600, 600 do
      -- Every fifth has no code, and so goes straight to the phi after the switch.
      local effect = i % 5 == 0 and "" or ("y = a[%d] + %d;"):format(i & 1, i)
      cases[#cases + 1] = ("case %d: %s break;"):format(i, effect)
    end
    local program <close> = kernel.compile(([[
      export uniform int f(uniform int a[], uniform int x) {
        uniform int y = 7;
        switch (x) { %s default: y = 9; }
        return y;
      }]]):format(table.concat(cases)))
    local a = kernel.buffer("int", { 1000, 2000 })
    for x = -800, 800 do
      local expected = math.abs(x) > 600 and 9 or x % 5 == 0 and 7 or 1000 + 1000 * (x & 1) + x
      assert.equal(expected, program.exports.f(a, x))
    end
  end)
end)
