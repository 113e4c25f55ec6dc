-- One run of a build function: its place in the user's Lua, its open blocks and its types.
local check = require "heddle.check"
local types = require "heddle.builder.types"

---@class heddle.BuildFile
---@field name string
---@field text? string

---@class heddle.BuildPlace
---@field file? heddle.BuildFile
---@field line integer

---@class heddle.BuildBlock: heddle.BuildPlace
---@field thread thread that which runs its body
---@field has_ended? boolean

---@class heddle.Build: heddle.BuildPlace
---@field native any
---@field outer? heddle.Build that which is compiling this one
---@field kit table what the build function is given
---@field log? string[] every call, for the cache
---@field block? heddle.BuildBlock the innermost
---@field files table<function|string, heddle.BuildFile|false> by function, and by its source
---@field type_slots table<heddle.KernelType|string, integer> a struct is under its definition too
---@field slot_types table<integer, heddle.KernelType>
---@field watched heddle.NodeState[] the nodes that ought to have a use
---@field clock integer counts assignments and made-up names
---@field result? heddle.KernelType of the open function
local Build = {}
Build.__index = Build

--- No yield can leave a build, so those that are running form one stack.
---@type heddle.Build?
local current

---@param handle any
---@param log? string[]
---@return heddle.Build
function Build.start(handle, log)
  current = setmetatable({
    native = handle,
    log = log,
    outer = current,
    line = 0,
    files = {},
    type_slots = {},
    slot_types = {},
    watched = {},
    clock = 0,
  }, Build)
  return current
end

function Build:__close()
  current, self.native, self.watched = self.outer, nil, nil
end

---@param value any
---@return string
local function spell(value)
  if type(value) ~= "table" then
    return ("%q"):format(value)
  end
  local items = {}
  for i = 1, value.n or #value do
    items[i] = spell(value[i])
  end
  return "{" .. table.concat(items, ",") .. "}"
end

--- A failure is in the diagnostics already, so its error only serves to leave the function.
---@param self heddle.Build
---@param result any
---@param ... any
---@return any ...
local function unless_failed(self, result, ...)
  return result or error(self.native:failure(), 0), ...
end

--- Makes a call of heddle/builder.h.
---@param name string
---@param ... any
---@return any ...
function Build:call(name, ...)
  if self.log then
    self.log[#self.log + 1] = name .. spell(table.pack(...))
  end
  return unless_failed(self, self.native[name](self.native, ...))
end

---@param info debuginfo
---@return heddle.BuildFile
local function read_file(info)
  local mark, rest = info.source:sub(1, 1), info.source:sub(2)
  if mark ~= "@" then
    return { name = info.short_src, text = mark ~= "=" and info.source:match("^[^\0]*") or nil }
  end
  local file <close> = io and io.open(rest, "rb")
  local text = file and file:read("a")
  return { name = rest, text = text and text:gsub("^\239\187\191", ""):match("^[^\0]*") }
end

--- False for a function that is not the user's.
---@param func function
---@return heddle.BuildFile|false
function Build:file_of(func)
  if self.files[func] == nil then
    local info = debug.getinfo(func, "S")
    local is_ours = info.what == "C" or info.source:find("^=heddle/")
    if not is_ours and not self.files[info.source] then
      local file = read_file(info)
      self.files[info.source] = file
      if file.text then
        self:call("quote", file.name, file.text)
      end
    end
    self.files[func] = not is_ours and self.files[info.source]
  end
  return self.files[func]
end

---@param place heddle.BuildPlace
function Build:move_to(place)
  if place.file and (place.file ~= self.file or place.line ~= self.line) then
    self.file, self.line = place.file, place.line
    self:call("locate", place.file.name, place.line)
  end
end

--- Raises for a misuse at the current place, and shows its line.
---@param format string
---@param ... any
function Build:misuse(format, ...)
  local message, file = format:format(...), self.file
  local number, shown = 0, ""
  for line in (file and file.text or ""):gmatch("([^\n]*)\n?") do
    number = number + 1
    shown = number == self.line
        and "\n" .. line:sub(1, 200):gsub("\r$", ""):gsub("[\1-\8\10-\31]", "?")
      or shown
  end
  error(file and ("%s:%d: %s%s"):format(file.name, self.line, message, shown) or message, 0)
end

--- The running build, moved to the line of the nearest caller that is the user's.
---@param owner? heddle.Build the one that it must be
---@return heddle.Build
function Build.here(owner)
  local self = current
  if not self then
    local problem = owner and "this build has ended" or "a cast needs a running build"
    check.fail(problem) ---@cast self -nil
  end
  for level = 3, math.maxinteger do
    local frame = debug.getinfo(level, "fl")
    local file = frame and frame.currentline > 0 and self:file_of(frame.func)
    if file or not frame then
      self:move_to { file = file or nil, line = frame and frame.currentline }
      break
    end
  end
  if owner and owner ~= self then
    self:misuse("this belongs to another build")
  end
  local block = self.block
  if
    block
    and block.thread ~= coroutine.running()
    and coroutine.status(block.thread) ~= "normal"
  then
    self:expect_block(nil)
  end
  return self
end

--- An error that was caught, or a yield, may have left a block half made.
---@param block heddle.BuildBlock?
function Build:expect_block(block)
  if self.block ~= block then
    self:move_to(self.block or self)
    self:call("fail", "an error or a yield left this block unfinished")
  end
end

--- A name that nothing else has.
---@param stem string
---@return string
function Build:new_name(stem)
  self.clock = self.clock + 1
  return ("__%s%d"):format(stem, self.clock)
end

---@param fields heddle.KernelField[]
---@return (string|integer)[] names and slots in turn
function Build:field_slots(fields)
  local list = {}
  for i, field in ipairs(fields) do
    list[2 * i - 1], list[2 * i] = field[1], self:type_slot(field[2])
  end
  return list
end

---@param kind heddle.KernelType
---@return integer
function Build:type_slot(kind)
  local slot = self.type_slots[kind]
  if slot then
    return slot
  elseif kind.made_by == "struct" then
    local members = self:field_slots(kind.members)
    local definition = kind.name .. " " .. table.concat(members, " ")
    slot = self.type_slots[definition] or self:call("struct", kind.name, members)
    self.type_slots[definition] = slot
  elseif kind.base then
    slot = self:call(kind.made_by, self:type_slot(kind.base), kind.count)
  else
    slot = self:call("type", kind.name)
  end
  self.type_slots[kind] = slot
  return slot
end

--- The type as the checker has it.
---@param slot integer
---@return heddle.KernelType
function Build:type_at(slot)
  if not self.slot_types[slot] then
    local fields = unless_failed(self, self.native:describe(slot))
    fields.made_by = "type"
    fields.element = fields.element_slot ~= 0 and self:type_at(fields.element_slot) or nil
    fields.bare_name = fields.kind ~= "pointer"
        and fields.name:gsub("^const ", ""):gsub("^uniform ", ""):gsub("^varying ", "")
      or nil
    self.slot_types[slot] = types.new(fields)
    self.type_slots[fields] = slot
  end
  return self.slot_types[slot]
end

return Build
