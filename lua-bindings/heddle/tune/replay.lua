-- Makes a recorded call again with another build of its export: to see its results, or to time it.
local native = require "heddle.native"
local now = require("heddle.processes").now
local statistics = require "heddle.tune.statistics"
local tables = require "heddle.tables"

local replay = {}

local MOST_SAMPLES, FEWEST_SAMPLES, LONG_TURN = 150, 3, 0.004
local FLOAT_FORMATS, NUDGED_BYTES, NUDGE = { float = "f", double = "d" }, 1 << 16, 2 ^ -10
local FENCE, ALIGNMENT = ("\xA5"):rep(4096), 64

--- What a call leaves, as plain data.
---@class heddle.Outcome
---@field changed table<integer, string> the bytes of each snapshot that it changed
---@field returned table<string, string> each number in its result, as a Lua literal

---@param snapshot heddle.Snapshot
local function restore(snapshot)
  snapshot.memory:write(snapshot.bytes)
  if snapshot.device then
    snapshot.device:write(snapshot.data)
  end
end

--- Only an address in a buffer means the same to every build.
---@param pointer lightuserdata
---@param call heddle.RecordedCall
---@return string
local function name_address(pointer, call)
  local address = tonumber(("%p"):format(pointer))
  for _, snapshot in ipairs(address and call.snapshots or {}) do
    local start, size = native.extent(snapshot.data)
    if address >= start and address <= start + size then
      return ("byte %d of %s"):format(address - start, snapshot.name)
    end
  end
  return address and "an address" or "null"
end

---@param value any
---@param name string
---@param call heddle.RecordedCall
---@param into table<string, string>
---@return table<string, string>
local function flatten(value, name, call, into)
  if type(value) == "table" then
    for key, field in pairs(value) do
      flatten(field, name .. "." .. key, call, into)
    end
  elseif type(value) == "userdata" then
    into[name] = name_address(value, call)
  else
    into[name] = ("%q"):format(value)
  end
  return into
end

---@param call heddle.RecordedCall
---@param export function
---@return table<string, string> returned
local function run(call, export)
  for _, snapshot in ipairs(call.snapshots) do
    restore(snapshot)
  end
  local result = export(table.unpack(call.arguments, 1, call.arguments.n))
  for _, snapshot in ipairs(call.snapshots) do
    if snapshot.device then
      snapshot.device:read(snapshot.data)
    end
  end
  return flatten(result, "the result", call, {})
end

---@param call heddle.RecordedCall
---@param export function
---@return heddle.Outcome
function replay.outcome(call, export)
  local outcome = { returned = run(call, export), changed = {} }
  for i, snapshot in ipairs(call.snapshots) do
    if native.first_difference(snapshot.memory, snapshot.bytes, 0) then
      outcome.changed[i] = snapshot.memory:tobytes()
    end
  end
  return outcome
end

---@param value any
---@return string
local function show(value)
  return math.type(value) == "float" and ("%.17g"):format(value) or tostring(value)
end

--- Describes the first result that is not as expected.
---@param call heddle.RecordedCall
---@param export function
---@param expected heddle.Outcome
---@param tolerance number
---@return string?
function replay.difference(call, export, expected, tolerance)
  local format, returned = "%s of %s is %s, not %s", run(call, export)
  for _, name in ipairs(tables.sorted_keys(returned)) do
    local text, wanted_text = returned[name], expected.returned[name]
    local got, wanted = tonumber(text), tonumber(wanted_text) ---@type any, any
    local is_near = tolerance > 0
      and math.type(got) == "float"
      and math.type(wanted) == "float"
      and math.abs(got - wanted) / math.max(1, math.abs(wanted)) <= tolerance
    if text ~= wanted_text and not is_near then
      return format:format(name, call.export, show(got or text), show(wanted or wanted_text))
    end
  end
  for i, snapshot in ipairs(call.snapshots) do
    local bytes = expected.changed[i] or snapshot.bytes
    local index, got, wanted = native.first_difference(snapshot.data, bytes, tolerance)
    if index then
      local name = ("%s[%d]"):format(snapshot.name, index)
      return format:format(name, call.export, show(got), show(wanted))
    end
  end
end

--- Calls `visit` for each float or double of a value, with its offset and its format.
---@param type_ heddle.Type
---@param offset integer
---@param visit fun(offset: integer, format: string)
local function each_float(type_, offset, visit)
  local format = FLOAT_FORMATS[type_.kind]
  if offset >= NUDGED_BYTES then
    return
  elseif format then
    local size = string.packsize(format)
    for at = offset, offset + type_.size - size, size do -- A varying one has many.
      visit(at, format)
    end
  elseif type_.kind == "array" or type_.kind == "vector" then
    for i = 0, math.min(type_.count or 0, NUDGED_BYTES) - 1 do
      each_float(type_.element, offset + i * type_.element.size, visit)
    end
  end
  for _, member in ipairs(type_.members or {}) do
    each_float(member.type, offset + member.offset, visit)
  end
end

--- Zeros and whole numbers add up exactly in any order, which hides a sum that has been reordered.
--- This gives the call with the first floats of its buffers made ragged. Each keeps its sign, and
--- all but 0 shrink, so most stay in range.
---@param call heddle.RecordedCall
---@return heddle.RecordedCall
function replay.nudged(call)
  local draw, snapshots = statistics.generator(call.number), {}
  for i, snapshot in ipairs(call.snapshots) do
    local bytes, element, pieces, done = snapshot.bytes, snapshot.element, {}, 0
    local function nudge(offset, format)
      local value, after = string.unpack(format, bytes, offset + 1)
      local share = NUDGE * draw(1 << 30) / (1 << 30)
      pieces[#pieces + 1] = bytes:sub(done + 1, offset)
        .. string.pack(format, value == 0 and share or value * (1 - share))
      done = after - 1
    end
    if element and element.size > 0 then
      for offset = 0, math.min(#bytes - element.size, NUDGED_BYTES), element.size do
        each_float(element, offset, nudge)
      end
    end
    snapshots[i] = pieces[1]
        and tables.merge(snapshot, { bytes = table.concat(pieces) .. bytes:sub(done + 1) })
      or snapshot
  end
  return tables.merge(call, { snapshots = snapshots })
end

--- The stretches of memory that a call's buffers cover, with those that touch joined.
---@param call heddle.RecordedCall
---@return { first: integer, past: integer, name: string }[]
local function stretches_of(call)
  local pieces, stretches = {}, {}
  for i, snapshot in ipairs(call.snapshots) do
    local first, size = native.extent(snapshot.data)
    pieces[i] = { first = first, past = first + size, name = snapshot.name }
  end
  table.sort(pieces, function(a, b)
    return a.first < b.first
  end)
  for _, piece in ipairs(pieces) do
    local last = stretches[#stretches]
    if last and piece.first <= last.past then
      last.past = math.max(last.past, piece.past)
    else
      stretches[#stretches + 1] = piece
    end
  end
  return stretches
end

--- A kernel that assumes its width may get every result right, and write past them too. This calls
--- it on copies that lie between fences, and says if one was touched.
---@param call heddle.RecordedCall
---@param export function
---@param copies heddle.Buffer[] keeps them alive, as the program may remember their addresses
---@return string?
function replay.overrun(call, export, copies)
  for _, snapshot in ipairs(call.snapshots) do
    restore(snapshot)
  end
  local arguments, fences = tables.merge(call.arguments), {}
  for _, stretch in ipairs(call.is_indirect and {} or stretches_of(call)) do
    local size, lead = stretch.past - stretch.first, stretch.first % ALIGNMENT
    local copy = native.buffer("uint8", lead + size + 2 * #FENCE)
    copies[#copies + 1] = copy
    copy:write(native.view("uint8", stretch.first, size), lead + #FENCE + 1)
    for _, first in ipairs { lead + 1, lead + #FENCE + size + 1 } do
      copy:write(FENCE, first)
      fences[#fences + 1] = { bytes = copy:slice(first, #FENCE), name = stretch.name }
    end
    for i = 1, arguments.n do
      local address = native.extent(arguments[i])
      if address and address >= stretch.first and address <= stretch.past then
        arguments[i] = copy:slice(lead + #FENCE + 1 + address - stretch.first).address
      end
    end
  end
  export(table.unpack(arguments, 1, arguments.n))
  for _, fence in ipairs(fences) do
    if fence.bytes:tobytes() ~= FENCE then
      return ("%s writes outside %s"):format(call.export, fence.name)
    end
  end
end

--- Calls for about `seconds`, each time on the recorded data, and returns the time of one call.
---@param call heddle.RecordedCall
---@param export function
---@param expected heddle.Outcome
---@param seconds number
---@return number
function replay.time(call, export, expected, seconds)
  for i, snapshot in ipairs(call.snapshots) do
    if not expected.changed[i] then
      restore(snapshot)
    end
  end
  local samples, arguments, began = {}, call.arguments, now()
  repeat
    for i in pairs(expected.changed) do
      restore(call.snapshots[i])
    end
    local start = now()
    export(table.unpack(arguments, 1, arguments.n))
    local finish = now()
    samples[#samples + 1] = finish - start
    local allowed = #samples < FEWEST_SAMPLES and LONG_TURN or seconds
  until finish - began >= allowed or #samples == MOST_SAMPLES
  return statistics.undisturbed(samples)
end

return replay
