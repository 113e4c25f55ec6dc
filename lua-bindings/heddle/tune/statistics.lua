-- Decides from paired timings whether one build is faster than another.
local statistics = {}

---@param ratios number[]
---@return number
function statistics.median(ratios)
  local sorted = table.move(ratios, 1, #ratios, 1, {})
  table.sort(sorted)
  return math.sqrt(sorted[(#sorted + 1) // 2] * sorted[#sorted // 2 + 1])
end

--- The one-sided sign test: the chance of so many ratios above `least`, were that their median.
--- It assumes nothing of the noise's shape, and a round that was held up counts only once.
---@param ratios number[]
---@param least number
---@return number chance
---@return integer wins
function statistics.sign_test(ratios, least)
  local wins = 0
  for _, ratio in ipairs(ratios) do
    wins = wins + (ratio > least and 1 or 0)
  end
  local chance, term = 0, 0.5 ^ #ratios
  for losses = 0, #ratios - wins do
    chance = chance + term
    term = term * (#ratios - losses) / (losses + 1)
  end
  return chance, wins
end

--- The mean of the shortest third. Disturbances only add time, and a mean is finer than the clock.
---@param seconds number[] is sorted
---@return number
function statistics.undisturbed(seconds)
  table.sort(seconds)
  local count, sum = (#seconds + 2) // 3, 0
  for i = 1, count do
    sum = sum + seconds[i]
  end
  return sum / count
end

--- Draws from 0 to below a limit, and leaves the script's `math.random` as it is.
---@param state integer
---@return fun(limit: integer): integer
function statistics.generator(state)
  return function(limit)
    state = state * 6364136223846793005 + 1442695040888963407
    return (state >> 24) % limit
  end
end

return statistics
