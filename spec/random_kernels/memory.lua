-- An array as the reference sees it. A cell gets a random value when it is first read, so the array
-- that a kernel is given reaches from the first byte that it touches to the last, and no further.
local values = require "spec.random_kernels.values"

local Memory = {}
Memory.__index = Memory

local FILLER, SHARED = "\xa5", -1

function Memory.new()
  return setmetatable({ cells = {}, offsets = {} }, Memory)
end

-- Iterations have no order, so what one writes no other may touch.
function Memory:touch(offset, type, iteration)
  local cell = self.cells[offset]
  if not cell then
    local value = values.random(type)
    cell = { type = type, initial = value, value = value, owner = iteration }
    self.cells[offset], self.offsets[#self.offsets + 1] = cell, offset
  elseif cell.owner ~= iteration then
    values.defined(not cell.is_written)
    cell.owner = SHARED
  end
  return cell
end

function Memory:store(offset, type, iteration, value)
  local cell = self:touch(offset, type, iteration)
  values.defined(cell.owner ~= SHARED)
  cell.value, cell.is_written, self.is_written = value, true, true
end

--- What guarded.run takes, and the `expected` bytes. The ends are rounded to the `alignment`.
function Memory:image(alignment)
  table.sort(self.offsets)
  local low = (self.offsets[1] or 0) & -alignment
  local initial, expected, gaps, next_byte = {}, {}, {}, low
  for i, offset in ipairs(self.offsets) do
    local cell, gap = self.cells[offset], offset - next_byte
    values.defined(offset - low < 1 << 20)
    local format, filler = cell.type.format, FILLER:rep(gap)
    initial[i] = filler .. format:pack(cell.initial)
    if self.is_written then
      expected[i] = filler .. format:pack(cell.value)
      gaps[i] = ("\1"):rep(gap) .. ("\0"):rep(cell.type.size)
    end
    next_byte = offset + cell.type.size
  end
  local padding, last = -next_byte % alignment, #self.offsets + 1
  initial[last], expected[last] = FILLER:rep(padding), FILLER:rep(padding)
  gaps[last] = ("\1"):rep(padding)
  return {
    low = low,
    initial = table.concat(initial),
    expected = table.concat(self.is_written and expected or initial),
    gaps = self.is_written and table.concat(gaps) or nil,
  }
end

return Memory
