-- The search and its statistics, on a made-up machine with a clock of its own.
require "heddle"
local search = require "heddle.tune.search"
local spaces = require "heddle.tune.space"
local statistics = require "heddle.tune.statistics"

local SPACE = {}
for i, name in ipairs { "a", "b", "c", "d", "e", "f" } do
  SPACE[i] = { name = name, { [name] = 1 }, { [name] = 2 }, { [name] = 3 } }
end

--- `machine.speed` gives a policy's speed, and `machine.code` what its code is.
--- `machine.drag` gives how many times slower a build is at a placement of the stack.
local function tune(seed, machine)
  local draw, clock, builds, races = statistics.generator(seed), 0, {}, {}
  local function time(build, placement)
    local is_held_up = draw(10) == 0
    local noise = (machine.noise or 0.06) * draw(1000) / 1000
    local drag = machine.drag and machine.drag(build, placement) or 1
    return drag * (1 + noise) * (is_held_up and 2 + draw(5) or 1) / build.speed
  end
  local function spend(seconds, deadline)
    clock = math.max(clock, math.min(clock + seconds, deadline))
    return clock < deadline
  end
  local lab = { check = function() end, vet = function() end }
  function lab.build(_, policy, deadline)
    local code = (machine.code or spaces.describe)(policy)
    builds[code] = builds[code] or { code = code, speed = machine.speed(policy) }
    if not spend(0.05, deadline) then
      return nil, {}
    end
    return builds[code]
  end
  function lab.race(_, old, new, placements, deadline)
    local ratios, rounds = {}, #placements
    for round, placement in ipairs(placements) do
      local luck = machine.luck and machine.luck(new, races) or 1
      ratios[round] = time(old, placement) / time(new, placement) * luck
    end
    races[new.code] = (races[new.code] or 0) + rounds
    if not spend(0.004 * rounds, deadline) then
      return nil, {}
    end
    return ratios
  end
  lab.default = lab:build({}, math.huge)
  local result = search {
    lab = lab,
    space = SPACE,
    deadline = machine.budget or 60,
    min_gain = 0.02,
    report = function() end,
    now = function()
      return clock
    end,
    is_interrupted = function()
      return clock > (machine.interrupt or math.huge)
    end,
  }
  return result, clock, races
end

local function level()
  return 1
end

local function likes_b(policy)
  return policy.b == 2 and 1.1 or 1
end

describe("the tuner's search", function()
  it("has an exact sign test", function()
    assert.same({ 1 / 8, 3 }, { statistics.sign_test({ 2, 2, 2 }, 1) })
    assert.same({ 5 / 16, 3 }, { statistics.sign_test({ 2, 1, 2, 2 }, 1) })
    assert.same({ 1, 0 }, { statistics.sign_test({ 1, 1 }, 1) })
  end)

  it("finds no winner in noise, however loud", function()
    for seed = 1, 300 do
      assert.same({}, tune(seed, { speed = level, noise = seed / 200 }).changes)
    end
  end)

  it("finds a real tenth, and keeps nothing else", function()
    local found = 0
    for seed = 1, 100 do
      local result = tune(seed, { speed = likes_b })
      if next(result.changes) then
        found = found + 1
        assert.same({ b = 2 }, result.changes)
        assert.near(1.1, result.gain, 0.03)
      end
    end
    assert.is_true(found >= 95, found)
  end)

  it("passes over a real gain that is below the minimum", function()
    local function speed(policy)
      return policy.a and 1.01 or 1
    end
    assert.same({}, tune(1, { speed = speed, noise = 0.001 }).changes)
  end)

  it("drops a winner that a fresh run does not confirm", function()
    local function luck(build, races)
      return build.code == "a=1" and (races["a=1"] or 0) < 23 and 9 or 1
    end
    local result = tune(1, { speed = level, luck = luck })
    assert.same({ {}, 1 }, { result.changes, result.gain })
    assert.near(1, result.confirmation.gain, 0.03)
  end)

  it("finds no winner over a default that is slow at some places of the stack", function()
    for first = 0, 4095, 64 do
      local function drag(build, placement)
        local is_slow = (placement - first) % 4096 < 256 or placement % 64 == first // 64 % 4 * 16
        return build.code == "" and is_slow and 1.4 or 1
      end
      assert.same({}, tune(first, { speed = level, drag = drag, noise = 0.01 }).changes)
    end
  end)

  it("drops a winner that loses at one alignment of the stack", function()
    for alignment = 0, 48, 16 do
      local function drag(build, placement)
        return build.code ~= "" and placement % 64 == alignment and 1.2 or 1
      end
      local result = tune(1, { speed = likes_b, drag = drag, noise = 0.01 })
      assert.same({ {}, 1 }, { result.changes, result.gain })
      assert.near(1.1, result.confirmation.gain, 0.02)
      assert.near(1.1 / 1.2, result.confirmation.least, 0.02)
    end
  end)

  it("combines winners, and drops one that a later one makes idle", function()
    local function speed(policy)
      return (policy.c == 1 and 1.6 or policy.a == 1 and 1.2 or 1) * (policy.e == 3 and 1.3 or 1)
    end
    local result = tune(1, { speed = speed })
    assert.same({ c = 1, e = 3 }, result.changes)
    assert.near(1.6, result.choices[1].gain, 0.05)
    assert.near(1.3, result.choices[2].gain, 0.05)
  end)

  it("finds two options that only win together", function()
    local function speed(policy)
      local count = (policy.a == 1 and 1 or 0) + (policy.d == 2 and 1 or 0)
      return count == 2 and 1.5 or count == 1 and 0.95 or next(policy) and 0.5 or 1
    end
    assert.same({ a = 1, d = 2 }, tune(1, { speed = speed }).changes)
  end)

  it("times no code twice, and a slow candidate only briefly", function()
    local result, _, races = tune(2, {
      code = function(policy)
        return policy.a and "slow" or ""
      end,
      speed = function(policy)
        return policy.a and 0.3 or 1
      end,
    })
    assert.same({ 18, 17, 3 }, { result.tried, result.identical, races.slow })
  end)

  it("keeps to any budget", function()
    for tenths = 1, 20 do
      local result, seconds = tune(tenths, { speed = likes_b, budget = tenths / 10 })
      assert.is_true(seconds <= tenths / 10)
      assert.equal("budget", result.ending)
    end
  end)

  it("confirms with the rounds that fit in the budget", function()
    local result = tune(1, { speed = likes_b, noise = 0.01, budget = 0.9 })
    assert.same({ b = 2 }, result.changes)
    assert.is_true(result.confirmation.rounds < 60)
  end)

  it("keeps the best so far when it is interrupted", function()
    local result, seconds = tune(1, { speed = likes_b, noise = 0.01, interrupt = 1 })
    assert.same({ { b = 2 }, "interrupt" }, { result.changes, result.ending })
    assert.is_true(seconds < 3.2)
  end)
end)

describe("a call with a lowered stack", function()
  local call_lower = require("heddle.processes").call_lower

  it("moves a kernel's locals by so many bytes", function()
    local program <close> = assert(require("heddle").compile {
      source = [[
        export uniform int64 place() {
          uniform int8 local;
          return (uniform int64)&local;
        }]],
    })
    local top = call_lower(0, program.exports.place)
    for _, bytes in ipairs { 16, 48, 4080 } do
      assert.equal(bytes, top - call_lower(bytes, program.exports.place))
    end
  end)

  it("is refused beyond a page", function()
    assert.error_matches(function()
      call_lower(4096, level)
    end, "not within a page")
  end)
end)
