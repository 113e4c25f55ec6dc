-- Runs a script, and keeps a bounded sample of its calls, each with the memory that it was given.
local heddle = require "heddle"
local native = require "heddle.native"
local statistics = require "heddle.tune.statistics"
local tables = require "heddle.tables"

-- Calls of one export on data of a like size form a group, of which a few are kept.
local KEPT_OF_GROUP = 4
-- Past the first limit, only an export's first call is kept.
local MANY_CALLS, MOST_CALLS, MOST_BYTES = 48, 256, 256 << 20
local DEVICE_BUFFER = "heddle.device_buffer"

--- A buffer as it was before a call. A replay puts it back in place, so aliases and pointers hold.
---@class heddle.Snapshot
---@field name string
---@field data any a buffer or a struct; for a device buffer, a copy on the host
---@field device? heddle.DeviceBuffer
---@field memory heddle.Buffer `data` as bytes
---@field bytes string
---@field element? heddle.Type what the kernel takes it to hold

---@class heddle.RecordedCall
---@field number integer among all the script's calls
---@field request heddle.Request
---@field export string
---@field arguments table as from table.pack
---@field snapshots heddle.Snapshot[]
---@field is_indirect boolean it may reach memory that is no argument
---@field group heddle.CallGroup

---@class heddle.CallGroup
---@field count integer the script's calls
---@field is_closed? boolean there is no room for more
---@field [integer] heddle.RecordedCall

---@class heddle.Recorder
---@field count integer
---@field kept table<heddle.RecordedCall, true>
---@field buffers table<any, true> all that are alive
---@field wrapped table<function, { export: function, around: function }>
---@field patches { [1]: table, [2]: string, [3]: any }[]
---@field draw fun(limit: integer): integer
---@field is_over? boolean
local Recorder = {}
Recorder.__index = Recorder

---@param type_ heddle.Type
---@return boolean
local function holds_pointer(type_)
  for _, member in ipairs(type_.members or {}) do
    if holds_pointer(member.type) then
      return true
    end
  end
  return type_.kind == "pointer"
    or type_.kind == "reference"
    or (type_.kind == "array" and holds_pointer(type_.element))
end

--- The script may go on to change a table that it passed by value.
---@param value any
---@param copies table<table, table>
---@return any
local function copy_of(value, copies)
  if type(value) ~= "table" then
    return native.extent(value) and native.totable(value) or value
  elseif not copies[value] then
    copies[value] = {}
    for key, field in next, value do
      copies[value][key] = copy_of(field, copies)
    end
  end
  return copies[value]
end

--- Calls whose buffers and integers are of the same powers of 8 get the same number.
---@param ... any
---@return integer
local function magnitude(...)
  local arguments, bytes, largest = { ... }, 1, 1
  for i = 1, select("#", ...) do
    local value = arguments[i]
    if type(value) == "userdata" then
      local _, size = native.extent(value)
      bytes = bytes + (size or 0)
    elseif math.type(value) == "integer" and value > largest then
      largest = value
    end
  end
  return math.floor(math.log(bytes, 8)) * 32 + math.floor(math.log(largest, 8))
end

--- Returns how many calls are kept, the bytes that they hold, and a snapshot of each buffer.
---@return integer
---@return integer
---@return table<any, string>
function Recorder:holdings()
  local calls, size, seen, latest = 0, 0, {}, {}
  for call in pairs(self.kept) do
    calls = calls + 1
    for _, snapshot in ipairs(call.snapshots) do
      local identity = ("%p"):format(snapshot.bytes)
      size = size + (seen[identity] and 0 or #snapshot.bytes)
      seen[identity], latest[snapshot.data] = true, snapshot.bytes
    end
  end
  return calls, size, latest
end

--- Returns nothing if there is no room.
---@param signature heddle.Signature
---@param arguments table
---@param is_first boolean of its export
---@return table?
function Recorder:capture(signature, arguments, is_first)
  local calls, held, latest = self:holdings()
  if calls >= (is_first and MOST_CALLS or MANY_CALLS) or (held > MOST_BYTES and not is_first) then
    return nil
  end
  local snapshots, seen, is_indirect = {}, {}, false
  local function add(value, name, element)
    local device = getmetatable(value) == DEVICE_BUFFER and value or nil
    local data = device and device:read() or value
    local address, size = native.extent(data)
    if address and not seen[value] then
      local memory = native.view("uint8", address, size, data)
      local bytes = memory:tobytes()
      bytes = bytes == latest[data] and latest[data] or bytes
      seen[value], self.buffers[value] = true, not device or nil
      snapshots[#snapshots + 1] = {
        name = name,
        data = data,
        device = device,
        memory = memory,
        bytes = bytes,
        element = element,
      }
    end
    return address
  end

  for i, parameter in ipairs(signature.parameters) do
    local value, type_ = arguments[i], parameter.type
    local is_address = type_.kind == "pointer" or type_.kind == "reference"
    local name = parameter.name ~= "" and parameter.name or "argument " .. i
    if not is_address then
      arguments[i] = copy_of(value, {})
    elseif not add(value, name, type_.element) then
      is_indirect = is_indirect or value ~= native.null
    end
    is_indirect = is_indirect or holds_pointer(is_address and type_.element or type_)
  end
  -- With no buffer of its own, it may work on one that an earlier call gave its program.
  is_indirect = is_indirect or #snapshots == 0
  for buffer in pairs(is_indirect and tables.merge(self.buffers) or {}) do
    add(buffer, "a buffer that it points to")
  end
  return { arguments = arguments, snapshots = snapshots, is_indirect = is_indirect }
end

--- Returns a function that makes a call through `invoke`, and may record it.
---@param request heddle.Request
---@param signature heddle.Signature
---@return fun(invoke: function, ...): ...
function Recorder:watch(request, signature)
  local groups = {} ---@type table<integer, heddle.CallGroup>
  return function(invoke, ...)
    if self.is_over then
      return invoke(...)
    end
    local key, is_first = magnitude(...), next(groups) == nil
    local group = groups[key] or { count = 0 }
    groups[key], group.count, self.count = group, group.count + 1, self.count + 1
    -- Reservoir sampling, but the first call stays, as it may set up what the others need.
    local slot = #group < KEPT_OF_GROUP and #group + 1 or 2 + self.draw(group.count - 1)
    if slot > KEPT_OF_GROUP or group.is_closed then
      return invoke(...)
    end
    local call = self:capture(signature, table.pack(...), is_first)
    local results = table.pack(invoke(...))
    if call then
      call.number, call.request, call.export, call.group =
        self.count, request, signature.name, group
      self.kept[group[slot] or call] = nil
      self.kept[call], group[slot] = true, call
    else
      group.is_closed = true
    end
    return table.unpack(results, 1, results.n)
  end
end

---@param owner table
---@param key string
---@param value any
function Recorder:patch(owner, key, value)
  if owner[key] ~= value then
    table.insert(self.patches, { owner, key, owner[key] })
    owner[key] = value
  end
end

function Recorder:__close()
  self.is_over = true
  for _, patch in ipairs(self.patches) do
    patch[1][patch[2]] = patch[3]
  end
end

-- What a replay needs must outlast the script, so only the collector frees it.
local function stay_open() end

---@param request heddle.Request
---@param compile heddle.Compile
---@return heddle.Program?
---@return heddle.Diagnostic[]
function Recorder:compile(request, compile)
  request = tables.merge(request)
  for name, symbol in pairs(request.symbols or {}) do
    request.symbols[name] = self.wrapped[symbol] and self.wrapped[symbol].export or symbol
  end
  local program, diagnostics = compile(request)
  if program then
    self:patch(debug.getmetatable(program.handle), "close", stay_open)
    for _, signature in ipairs(program:reflection().exports) do
      local export, around = program.exports[signature.name], self:watch(request, signature)
      local function wrapper(...)
        return around(export, ...)
      end
      program.exports[signature.name] = wrapper
      self.wrapped[wrapper] = { export = export, around = around }
    end
  end
  return program, diagnostics
end

function Recorder:patch_module()
  for _, name in ipairs { "buffer", "frombytes", "view" } do
    local make = heddle[name] --[[@as fun(...): heddle.Buffer]]
    self:patch(heddle, name, function(...)
      local buffer = make(...)
      self.buffers[buffer] = true
      return buffer
    end)
  end
  local classes = debug.getregistry()
  for _, class in ipairs { "heddle.gpu", DEVICE_BUFFER } do
    self:patch(classes[class], "close", stay_open)
    self:patch(classes[class], "__close", stay_open)
  end
  local launch = classes["heddle.stream"].launch
  self:patch(classes["heddle.stream"], "launch", function(stream, export, ...)
    local wrapped = self.wrapped[export]
    if not wrapped then
      return launch(stream, export, ...)
    end
    stream:wait()
    return wrapped.around(function(...)
      return launch(stream, wrapped.export, ...)
    end, ...)
  end)
end

--- Returns the calls that were kept, in order, and how many were made.
---@param run fun(hook: heddle.CompileHook) runs the script
---@return heddle.RecordedCall[]
---@return integer
return function(run)
  local recorder <close> = setmetatable({
    count = 0,
    kept = {},
    buffers = setmetatable({}, { __mode = "k" }),
    wrapped = setmetatable({}, { __mode = "k" }),
    patches = {},
    draw = statistics.generator(1),
  }, Recorder)
  recorder:patch_module()
  run(function(request, compile)
    return recorder:compile(request, compile)
  end)
  local calls = {}
  for call in pairs(recorder.kept) do
    calls[#calls + 1] = call
  end
  table.sort(calls, function(a, b)
    return a.number < b.number
  end)
  return calls, recorder.count
end
