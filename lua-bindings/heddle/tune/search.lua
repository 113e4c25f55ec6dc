-- Searches a space of choices for a faster policy. It knows a lab's steps and a clock, and no more.
local spaces = require "heddle.tune.space"
local statistics = require "heddle.tune.statistics"
local tables = require "heddle.tables"

local SCREEN_ROUNDS, TEST_ROUNDS, FEWEST_TEST_ROUNDS, TEST_CHANCE = 3, 20, 7, 0.01
local CONFIRM_ROUNDS, FEWEST_CONFIRM_ROUNDS, CONFIRM_CHANCE = 60, 10, 0.001
-- Where the code and the data land in one process can favour a build by several per cent, in all
-- its rounds. The search shares processes to save time; the confirmation's rounds do not.
local ROUNDS_PER_PROCESS = 5
-- A fork keeps its parent's stack, where a spill that straddles a cache line or a page can slow one
-- build by 40%. So each round moves the stack. An odd number of steps visits every place in a page,
-- and each alignment to a line in turn; this one, the golden section, spreads any few rounds well.
local PAGE, STACK_STEP, STEPS_PER_ROUND, ALIGNMENTS = 4096, 16, 159, 4
-- Where a round takes so many seconds, one is enough to drop a build that is this slow.
local LONG_ROUND, HOPELESS = 0.1, 0.85
local RESERVED_SHARE, SECONDS_AFTER_INTERRUPT, RUNNERS_UP = 0.2, 2, 6

--- The option that is taken of each choice, by their places in the space.
---@alias heddle.Picks table<integer, integer>

---@class heddle.Verdict
---@field gain number the median of the rounds; 1.1 is a tenth faster
---@field least number the median at the alignment of the stack where that is lowest
---@field chance number
---@field wins integer
---@field rounds integer

---@class heddle.Tuning
---@field changes heddle.Policy the winner's choices alone; empty if nothing won
---@field choices { name: string, policy: heddle.Policy, gain: number }[]
---@field gain number over the default
---@field confirmation? heddle.Verdict of the fresh run, whether or not it was passed
---@field was_hurried? boolean a winner was dropped for want of time to confirm it
---@field tried integer
---@field identical integer those whose code had been seen
---@field rejected { candidate: string, kind: string, detail: string }[]
---@field ending "finished"|"budget"|"interrupt"

---@class heddle.SearchOptions
---@field lab heddle.Lab
---@field space heddle.Choice[]
---@field now fun(): number
---@field deadline number
---@field min_gain number 0.02 asks for 2%
---@field is_interrupted fun(): boolean
---@field report fun(tried: integer, gain: number, news: string?)

---@class heddle.Search: heddle.SearchOptions
---@field stop number the deadline of the present stage
---@field round_seconds number
---@field rounds_per_process integer
---@field placement integer of the stack in the last round
---@field picks heddle.Picks
---@field best heddle.Build
---@field gains table<integer, number> of each pick
---@field built table<string, heddle.Build|false> by their descriptions
---@field is_sound table<heddle.Build, boolean>
---@field raced table<heddle.Build, number> the gain of each over `best`
---@field result heddle.Tuning
local Search = {}
Search.__index = Search

---@param picks heddle.Picks
---@return heddle.Policy
function Search:policy_of(picks)
  local policy = {}
  for i, choice in ipairs(self.space) do
    policy = picks[i] and spaces.overlay(policy, choice[picks[i]]) or policy
  end
  return policy
end

---@return boolean
function Search:must_stop()
  if self.is_interrupted() then
    self.result.ending = "interrupt"
  elseif self.result.ending == "finished" and self.now() >= self.stop then
    self.result.ending = "budget"
  end
  return self.result.ending ~= "finished"
end

---@param picks heddle.Picks
---@param build heddle.Build?
---@param failure heddle.Failure?
function Search:reject(picks, build, failure)
  if failure and failure.kind then
    local candidate = spaces.describe(self:policy_of(picks))
    table.insert(self.result.rejected, tables.merge(failure, { candidate = candidate }))
    if build then
      self.is_sound[build] = false
    end
  end
end

--- Returns a build whose results are right, or nil.
---@param picks heddle.Picks
---@return heddle.Build?
function Search:build(picks)
  local policy, result = self:policy_of(picks), self.result
  local key = spaces.describe(policy)
  if self.built[key] == nil then
    local build, failure = self.lab:build(policy, self.stop)
    local is_seen = build and self.is_sound[build] ~= nil
    if build and not is_seen then
      failure = self.lab:check(build, self.stop)
    end
    if failure and not failure.kind then
      return nil
    elseif build and not is_seen then
      self.is_sound[build] = true
    end
    self:reject(picks, build, failure)
    self.built[key] = build or false
    result.tried, result.identical = result.tried + 1, result.identical + (is_seen and 1 or 0)
  end
  local build = self.built[key]
  return build and self.is_sound[build] and build or nil
end

---@param rounds integer
---@return integer[]
function Search:next_placements(rounds)
  local placements = {}
  for round = 1, rounds do
    self.placement = (self.placement + STEPS_PER_ROUND * STACK_STEP) % PAGE
    placements[round] = self.placement
  end
  return placements
end

---@param ratios number[] of successive rounds
---@return number
local function least_by_alignment(ratios)
  local least = math.huge
  for first = 1, math.min(ALIGNMENTS, #ratios) do
    local alike = {}
    for round = first, #ratios, ALIGNMENTS do
      alike[#alike + 1] = ratios[round]
    end
    least = math.min(least, statistics.median(alike))
  end
  return least
end

--- If time runs out, the rounds so far give the verdict, provided that they are enough for one.
---@param old heddle.Build
---@param new heddle.Build
---@param rounds integer
---@return heddle.Verdict?
---@return heddle.Failure?
function Search:measure(old, new, rounds)
  local ratios = {}
  while #ratios < rounds do
    local count = math.min(rounds - #ratios, self.rounds_per_process)
    local more, failure = self.lab:race(old, new, self:next_placements(count), self.stop)
    if failure and not failure.kind and #ratios >= FEWEST_CONFIRM_ROUNDS then
      break
    elseif not more then
      return nil, failure
    end
    table.move(more, 1, count, #ratios + 1, ratios)
  end
  local chance, wins = statistics.sign_test(ratios, 1 + self.min_gain)
  local gain, least = statistics.median(ratios), least_by_alignment(ratios)
  return { gain = gain, least = least, chance = chance, wins = wins, rounds = #ratios }
end

--- As many rounds as fit in a share of the time that is left.
---@param share number
---@param fewest integer
---@param most integer
---@return integer
function Search:rounds_in(share, fewest, most)
  local fitting = share * (self.stop - self.now()) / self.round_seconds
  return math.floor(math.max(fewest, math.min(most, fitting)))
end

--- A short race drops a slow build. Its rounds are not used again, as they were picked for luck.
---@param build heddle.Build
---@return heddle.Verdict?
---@return heddle.Failure?
function Search:challenge(build)
  if self.round_seconds > LONG_ROUND then
    local glance, failure = self:measure(self.best, build, 1)
    if not glance or glance.gain < HOPELESS then
      return glance, failure
    end
  end
  local start = self.now()
  local verdict, failure = self:measure(self.best, build, SCREEN_ROUNDS)
  if not verdict or verdict.gain <= 1 + self.min_gain then
    return verdict, failure
  end
  self.round_seconds = (self.now() - start) / SCREEN_ROUNDS
  local rounds = self:rounds_in(0.2, FEWEST_TEST_ROUNDS, TEST_ROUNDS)
  verdict, failure = self:measure(self.best, build, rounds)
  -- Noise may have hidden a real gain.
  if verdict and verdict.chance > TEST_CHANCE and verdict.gain > 1 + 2 * self.min_gain then
    return self:measure(self.best, build, self:rounds_in(0.2, rounds, CONFIRM_ROUNDS))
  end
  return verdict, failure
end

--- Takes these options in place of the best's own, if that is faster.
---@param changes heddle.Picks
---@return boolean is_taken
---@return heddle.Build? build
function Search:try(changes)
  local picks, result = tables.merge(self.picks, changes), self.result
  local build = self:build(picks)
  self.report(result.tried, result.gain)
  if not build or self.raced[build] then
    return false, build
  end
  local verdict, failure = self:challenge(build)
  local wins = verdict and verdict.chance <= TEST_CHANCE
  if wins then
    failure = self.lab:vet(build, self.stop)
  end
  if failure or not verdict then
    self:reject(picks, build, failure)
    return false
  elseif not wins then
    self.raced[build] = verdict.gain
    return false, build
  end
  for choice in pairs(changes) do
    self.gains[choice] = (self.gains[choice] or 1) * verdict.gain
  end
  self.picks, self.best, self.raced = picks, build, { [build] = 1 }
  result.gain = result.gain * verdict.gain
  self.report(result.tried, result.gain, spaces.describe(self:policy_of(picks)))
  return true
end

--- Tries each option on top of the best so far.
---@return boolean has_gained
---@return { choice: integer, option: integer, gain: number }[] losers with code of their own
function Search:sweep()
  local has_gained, losers, seen = false, {}, { [self.best] = true }
  for choice, options in ipairs(self.space) do
    for option = 1, #options do
      if self:must_stop() then
        return false, {}
      end
      local is_taken, build = self:try { [choice] = option }
      has_gained = has_gained or is_taken
      if build and not seen[build] then
        seen[build] = true
        losers[#losers + 1] = { choice = choice, option = option, gain = self.raced[build] }
      end
    end
  end
  return has_gained, losers
end

--- Two options may win together where neither does alone, as a narrower gang with more in flight.
---@param losers { choice: integer, option: integer, gain: number }[]
---@return boolean has_gained
function Search:pair_up(losers)
  table.sort(losers, function(a, b)
    return a.gain > b.gain
  end)
  for i = 2, math.min(#losers, RUNNERS_UP) do
    for j = 1, i - 1 do
      local a, b = losers[i], losers[j]
      if self:must_stop() then
        return false
      elseif a.choice ~= b.choice and self:try { [a.choice] = a.option, [b.choice] = b.option } then
        return true
      end
    end
  end
  return false
end

--- Drops each pick that the winner does as well without, and measures what the others are worth.
function Search:prune()
  local choices = tables.sorted_keys(self.picks)
  for _, choice in ipairs(choices) do
    local others = tables.merge(self.picks)
    others[choice] = nil
    local without = next(others) and self:build(others)
    if without then
      local rounds = self:rounds_in(0.5 / #choices, FEWEST_TEST_ROUNDS, CONFIRM_ROUNDS)
      local verdict = without ~= self.best and self:measure(without, self.best, rounds)
      local is_idle = without == self.best or (verdict and verdict.chance > TEST_CHANCE)
      if is_idle and not self.lab:vet(without, self.stop) then
        self.picks, self.best = others, without
        return self:prune()
      elseif verdict then
        self.gains[choice] = verdict.gain
      end
    end
  end
end

--- The search picked its winner from many, so only new rounds against the default can judge it.
--- A caller has one alignment of the stack for good, so the winner may lose at none.
function Search:confirm()
  local result = self.result
  self.rounds_per_process = 1
  local verdict, failure = self:measure(self.lab.default, self.best, CONFIRM_ROUNDS)
  self:reject(self.picks, self.best, failure)
  result.confirmation = verdict
  if verdict and verdict.chance <= CONFIRM_CHANCE and verdict.least >= 1 then
    result.gain = verdict.gain
    return
  elseif failure and not failure.kind then
    result.ending = self.is_interrupted() and "interrupt" or "budget"
    if result.ending == "interrupt" then
      return
    end
    result.was_hurried = true
  end
  self.picks, result.gain = {}, 1
end

function Search:run()
  local start, result = self.now(), self.result
  self:measure(self.best, self.best, 1)
  self.round_seconds = math.max(self.now() - start, 1e-6)
  local needed = 2 * FEWEST_CONFIRM_ROUNDS * self.round_seconds
  local reserve = math.max(RESERVED_SHARE * (self.deadline - start), needed)
  self.stop = self.deadline - math.min(reserve, (self.deadline - start) / 2)
  repeat
    local has_gained, losers = self:sweep()
  until not (has_gained or self:pair_up(losers))
  self:must_stop()

  if next(self.picks) then
    local finish = self.deadline
    if result.ending == "interrupt" then
      finish = math.min(finish, self.now() + SECONDS_AFTER_INTERRUPT)
    end
    self.stop = (self.now() + finish) / 2
    self:prune()
    self.stop = finish
    self:confirm()
  end
  result.changes = self:policy_of(self.picks)
  for i, choice in ipairs(self.space) do
    local option = choice[self.picks[i]]
    result.choices[#result.choices + 1] = option
      and { name = choice.name, policy = option, gain = self.gains[i] }
  end
  if #result.choices == 1 then
    result.choices[1].gain = result.gain
  end
end

--- The lab must be calibrated, unless time has run out.
---@param options heddle.SearchOptions
---@return heddle.Tuning
return function(options)
  local default = options.lab.default
  local result = { changes = {}, choices = {}, gain = 1, tried = 0, identical = 0, rejected = {} }
  result.ending = "finished"
  local search = tables.merge(options, {
    stop = options.deadline,
    rounds_per_process = ROUNDS_PER_PROCESS,
    placement = 0,
    picks = {},
    best = default,
    gains = {},
    built = { [""] = default },
    result = result,
  })
  if not setmetatable(search, Search):must_stop() then
    search.is_sound, search.raced = { [default] = true }, { [default] = 1 }
    search:run()
  end
  return result
end
