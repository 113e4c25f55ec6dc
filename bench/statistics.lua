-- Summaries of timings.
local statistics = {}

---@param values number[]
---@param share number 0.5 gives the median
---@return number
function statistics.quantile(values, share)
  local sorted = { table.unpack(values) }
  table.sort(sorted)
  return sorted[math.ceil(#sorted * share)]
end

--- The least time that one of several runs takes.
---@param runs integer
---@param work function
---@param clock? fun(): number by default, CPU seconds
---@return number
function statistics.least_time(runs, work, clock)
  clock = clock or os.clock
  local least = math.huge
  for _ = 1, runs do
    local start = clock()
    work()
    least = math.min(least, clock() - start)
  end
  return least
end

---@param values number[]
---@return number
function statistics.geometric_mean(values)
  local logs = 0
  for _, value in ipairs(values) do
    logs = logs + math.log(value)
  end
  return math.exp(logs / #values)
end

--- The median over rounds of how much faster `ours` ran, and the relative spread of that.
---@param ours number[] a time for each round
---@param theirs number[]
---@return number ratio
---@return number spread
function statistics.speed_up(ours, theirs)
  local ratios, quantile = {}, statistics.quantile
  for round, seconds in ipairs(ours) do
    ratios[round] = theirs[round] / seconds
  end
  local median = quantile(ratios, 0.5)
  return median, (quantile(ratios, 0.75) - quantile(ratios, 0.25)) / median
end

return statistics
