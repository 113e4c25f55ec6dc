-- Builds, checks and times candidates on the recorded calls, each step in a process of its own.
local Unit = require "heddle.unit"
local child = require "heddle.child"
local native = require "heddle.native"
local processes = require "heddle.processes"
local replay = require "heddle.tune.replay"
local statistics = require "heddle.tune.statistics"
local tables = require "heddle.tables"

-- A step has hung once it takes this many times what the default's took, and this much more.
local PATIENCE, GRACE = 20, 1
local SECONDS_PER_TURN, SELF_CHECKS, PICOSECONDS = 0.001, 3, 1e12

--- Candidates with the same code are the same table.
---@class heddle.Build
---@field loadables heddle.Loadable[] one for each program

--- A step that fails returns nil and one of these. With no `kind`, time ran out first.
---@class heddle.Failure
---@field kind? "differs"|"compile"|"crash"|"hang"
---@field detail? string

---@class heddle.Lab
---@field calls heddle.RecordedCall[]
---@field weights number[] how many of the script's calls each stands for
---@field requests heddle.Request[]
---@field is_on_gpu boolean
---@field tolerance number
---@field default heddle.Build
---@field builds table<string, heddle.Build> by their code
---@field expected heddle.Outcome[]
---@field usual table<string, number> the seconds that each kind of step took for the default
---@field has_fences? boolean the default stays inside its buffers
---@field nudged? { calls: heddle.RecordedCall[], expected: heddle.Outcome[] } other data
---@field seed integer
local Lab = {}
Lab.__index = Lab

---@param step string
---@param count integer how many of those `work` does
---@param deadline number
---@param work fun(): table with `kind` if it is a failure
---@return table?
---@return heddle.Failure?
function Lab:isolate(step, count, deadline, work)
  local function guarded()
    local succeeded, result = pcall(work)
    local kind = step == "build" and "compile" or "crash"
    return succeeded and result or { kind = kind, detail = tostring(result) }
  end
  local start = processes.now()
  local limit = GRACE + PATIENCE * count * (self.usual[step] or math.huge)
  local result, ending, is_cut_short
  if start >= deadline then
    return nil, {}
  elseif self.is_on_gpu then -- The driver cannot be used after a fork.
    result = guarded()
  else
    local context <close> = native.context {
      time_limit = math.min(limit, deadline - start),
      cancel = processes.is_interrupted,
    }
    local outcome = child.start(context, false, guarded)()
    result, is_cut_short = outcome.value, outcome.ending == "stopped"
    ending = outcome.problem or not result and child.describe(outcome)
  end
  local seconds = processes.now() - start
  if is_cut_short and seconds < limit then
    return nil, {}
  elseif is_cut_short then
    return nil, { kind = "hang", detail = ("stopped after %.1f s"):format(seconds) }
  elseif not result then
    return nil, { kind = step == "build" and "compile" or "crash", detail = ending }
  end
  self.usual[step] = self.usual[step] or seconds / count
  if result.kind then
    return nil, result
  end
  return result
end

---@param context heddle.native.Context
local function raise_first_error(context)
  for _, diagnostic in ipairs(context:diagnostics()) do
    if diagnostic.severity == "error" then
      error(diagnostic.text:match("[^\n]*"), 0)
    end
  end
  error("it did not compile", 0)
end

---@param changes heddle.Policy over the script's own
---@param deadline number
---@return heddle.Build?
---@return heddle.Failure?
function Lab:build(changes, deadline)
  local loadables, failure = self:isolate("build", 1, deadline, function()
    local made = {}
    for i, recorded in ipairs(self.requests) do
      local request = tables.merge(recorded, { changes = changes })
      request.observe = nil
      local context <close> = native.context(request)
      made[i] = Unit.make_loadable(context, request) or raise_first_error(context)
    end
    return made
  end)
  if not loadables then
    return nil, failure
  end
  local images = {}
  for i, loadable in ipairs(loadables) do
    images[i] = loadable.image
  end
  local code = table.concat(images)
  self.builds[code] = self.builds[code] or { loadables = loadables }
  return self.builds[code]
end

--- Loads the programs afresh, and returns the export for each call.
---@param build heddle.Build
---@return function[]
function Lab:load(build)
  local by_request, exports = {}, {}
  for i, request in ipairs(self.requests) do
    local context <close> = native.context(request)
    local _, functions = Unit.load_prepared(context, build.loadables[i], request.gpu)
    by_request[request] = functions or raise_first_error(context)
  end
  for i, call in ipairs(self.calls) do
    exports[i] = by_request[call.request][call.export]
  end
  return exports
end

---@param step string
---@param build heddle.Build
---@param deadline number
---@param find fun(call: heddle.RecordedCall, export: function, index: integer): string?
---@return heddle.Failure?
function Lab:find_fault(step, build, deadline, find)
  local _, failure = self:isolate(step, 1, deadline, function()
    for i, export in ipairs(self:load(build)) do
      local detail = find(self.calls[i], export, i)
      if detail then
        return { kind = "differs", detail = detail }
      end
    end
    return {}
  end)
  return failure
end

--- Returns nothing if the results are the default's.
---@param build heddle.Build
---@param deadline number
---@return heddle.Failure?
function Lab:check(build, deadline)
  return self:find_fault("check", build, deadline, function(call, export, i)
    return replay.difference(call, export, self.expected[i], self.tolerance)
  end)
end

--- Returns nothing if the results on the nudged data are the default's.
---@param build heddle.Build
---@param deadline number
---@return heddle.Failure?
function Lab:check_nudged(build, deadline)
  local calls, expected = self.nudged.calls, self.nudged.expected
  return self:find_fault("nudged", build, deadline, function(_, export, i)
    local detail = replay.difference(calls[i], export, expected[i], self.tolerance)
    return detail and detail .. ", on nudged data"
  end)
end

--- For a build that is about to be taken: checks it again, on other data too, and for writes
--- outside its buffers.
---@param build heddle.Build
---@param deadline number
---@return heddle.Failure?
function Lab:vet(build, deadline)
  local copies = {}
  return self:check(build, deadline)
    or self.nudged and self:check_nudged(build, deadline)
    or self.has_fences and self:find_fault("fence", build, deadline, function(call, export)
      return replay.overrun(call, export, copies)
    end)
    or nil
end

--- Times two builds in turns. Returns, for each round, how many times faster the second was.
---@param old heddle.Build
---@param new heddle.Build
---@param placements integer[] for each round, by how many bytes the stack is lowered
---@param deadline number
---@return number[]?
---@return heddle.Failure?
function Lab:race(old, new, placements, deadline)
  self.seed = self.seed + 1
  local totals, failure = self:isolate("race", #placements, deadline, function()
    local draw, sides, times = statistics.generator(self.seed), {}, {}
    local first = draw(2)
    sides[1 + first] = self:load(first == 0 and old or new)
    sides[2 - first] = self:load(first == 0 and new or old)
    for round, placement in ipairs(placements) do
      times[round] = { 1, 1 }
      for i, call in ipairs(self.calls) do
        first = draw(2)
        for _, side in ipairs { 1 + first, 2 - first } do
          local turn = self.weights[i] > 0 and SECONDS_PER_TURN / math.sqrt(#self.calls) or 0
          local export, expected = sides[side][i], self.expected[i]
          local seconds = processes.call_lower(placement, replay.time, call, export, expected, turn)
          times[round][side] = times[round][side]
            + math.floor(seconds * self.weights[i] * PICOSECONDS)
        end
      end
    end
    return times
  end)
  local ratios = totals and {}
  for round, pair in ipairs(totals or {}) do
    ratios[round] = pair[1] / pair[2]
  end
  return ratios, failure
end

---@param calls heddle.RecordedCall[]
---@param deadline number
---@return heddle.Outcome[]? outcomes of the default
---@return heddle.Failure?
function Lab:outcomes(calls, deadline)
  return self:isolate("check", 1, deadline, function()
    local outcomes = {}
    for i, export in ipairs(self:load(self.default)) do
      outcomes[i] = replay.outcome(calls[i], export)
    end
    return outcomes
  end)
end

--- Nudged data may be no valid input, so it counts only if the default copes with it.
---@param deadline number
function Lab:prepare_nudged(deadline)
  local calls = {}
  for i, call in ipairs(self.calls) do
    calls[i] = replay.nudged(call)
  end
  local expected = self:outcomes(calls, deadline)
  self.nudged = expected and { calls = calls, expected = expected }
  if expected and self:check_nudged(self.default, deadline) then
    self.nudged = nil
  end
end

--- Learns what the default does, and raises if that cannot be repeated.
---@param deadline number
---@return boolean is_ready false if time ran out
function Lab:calibrate(deadline)
  local function passes(failure)
    if failure and failure.kind == "differs" then
      local advice = "; give a tolerance, or tune a kernel whose results repeat"
      error("the kernel differs from itself between runs: " .. failure.detail .. advice, 0)
    elseif failure and failure.kind then
      error("the script's calls cannot be replayed: " .. failure.detail, 0)
    end
    return not failure
  end
  local default, failure = self:build({}, deadline)
  if not default then
    return passes(failure)
  end
  local expected
  self.default = default
  expected, failure = self:outcomes(self.calls, deadline)
  if not expected then
    return passes(failure)
  end
  self.expected = expected
  for _ = 1, SELF_CHECKS do
    if not passes(self:check(default, deadline)) then
      return false
    end
  end
  -- A kernel may be meant to reach beyond a slice.
  self.has_fences = not self.is_on_gpu
  self.has_fences = self.has_fences and not self:vet(default, deadline)
  if not self.is_on_gpu then -- There, a fault would be the end of the search.
    self:prepare_nudged(deadline)
  end
  return passes(select(2, self:race(default, default, { 0 }, deadline)))
end

---@param calls heddle.RecordedCall[]
---@param options { is_on_gpu: boolean, tolerance: number, export: string? }
---@return heddle.Lab
function Lab.new(calls, options)
  local requests, seen, weights = {}, {}, {}
  for i, call in ipairs(calls) do
    requests[#requests + 1] = not seen[call.request] and call.request or nil
    seen[call.request] = true
    local counts = call.export == (options.export or call.export)
    weights[i] = counts and call.group.count / #call.group or 0
  end
  return setmetatable({
    calls = calls,
    weights = weights,
    requests = requests,
    is_on_gpu = options.is_on_gpu,
    tolerance = options.tolerance,
    builds = {},
    usual = {},
    seed = 0,
  }, Lab)
end

return Lab
