-- Programs that a worker thread compiles and replaces. It has a Lua state of its own, so the
-- options go to it as text.
local Unit = require "heddle.unit"
local check = require "heddle.check"
local diagnostics_of = require "heddle.diagnostics"
local native = require "heddle.native"
local new_program = require "heddle.program"
local requests = require "heddle.request"
local tables = require "heddle.tables"

---@class heddle.LiveOptions: heddle.Request
---@field watch_milliseconds? integer
---@field allow_new_signatures? boolean

local live_fields =
  { watch_milliseconds = check.range(0, 0xffffffff), allow_new_signatures = check.boolean }

local DEEPEST_TABLE = 50

---@type fun(value: any, what: string, depth: integer): string
local spell

--- What goes between the braces of a table's constructor.
---@param value table
---@param what string
---@param depth integer
---@return string
local function spell_fields(value, what, depth)
  if depth > DEEPEST_TABLE then
    check.fail("the options hold tables that nest more than %d deep", DEEPEST_TABLE)
  end
  local fields = {}
  for i, key in ipairs(tables.sorted_keys(value)) do
    local field = (type(key) == "string" and "%s.%s" or "%s[%s]"):format(what, key)
    fields[i] = ("[%s] = %s"):format(spell(key, field, depth), spell(value[key], field, depth))
  end
  return table.concat(fields, ", ")
end

function spell(value, what, depth)
  local kind = type(value)
  if kind == "table" and not getmetatable(value) then
    return "{" .. spell_fields(value, what, depth + 1) .. "}"
  elseif kind ~= "string" and kind ~= "number" and kind ~= "boolean" then
    check.fail(
      "%s cannot go to another thread, as it is a %s; give plain data, or a script's path",
      what,
      kind == "table" and "table with a metatable" or kind
    )
  end
  return ("%q"):format(value)
end

---@param options any
---@param more_fields? table<string, heddle.Checker>
---@return string text
---@return heddle.Gpu?
local function pack(options, more_fields)
  local request = Unit.check_whole(requests.check(options, more_fields))
  local plain = tables.merge(options)
  for field in pairs(tables.merge(more_fields, { gpu = true })) do
    plain[field] = nil
  end
  return spell_fields(plain, "options", 1), request.gpu
end

---@class heddle.Live
---@field exports table<string, function> each calls the newest code
---@field package handle heddle.native.Live
---@field package program heddle.Program? the newest that has been seen
local Live = { __name = "heddle.live" }
Live.__index = Live

---@param self heddle.Live
---@param method string
---@return heddle.native.Live
local function handle_of(self, method)
  check.expect(getmetatable(self) == Live, self, "the receiver of " .. method, "a live program")
  return self.handle
end

--- Moves on to the newest code, and lets go of the old.
---@param self heddle.Live
---@return heddle.Program?
local function catch_up(self)
  local old = self.program
  if self.handle:is_newest(old and old.handle) then
    return old
  end
  self.program = new_program(self.handle:acquire())
  if old then
    old:close()
  end
  return self.program
end

--- Finds an export when it is first asked for.
---@param self heddle.Live
---@return table<string, function>
local function exports_of(self)
  local function newest(name)
    local program = catch_up(self)
    return program and program.exports[name]
  end
  local function find(exports, name)
    exports[name] = newest(name) and self.handle:follow(name, newest)
    return rawget(exports, name)
  end
  return setmetatable({}, { __index = find })
end

---@param self heddle.Live
---@param succeeded boolean?
---@return boolean?
---@return heddle.Diagnostic[]?
local function outcome(self, succeeded)
  if succeeded == nil then
    return nil
  end
  catch_up(self)
  return succeeded, diagnostics_of(self.handle)
end

--- Whether the latest compile to end succeeded, and its diagnostics; nil if that has been taken.
---@return boolean?
---@return heddle.Diagnostic[]?
function Live:poll()
  return outcome(self, handle_of(self, "poll"):take_report(false))
end

--- The same, once no compile is running or waiting.
---@return boolean?
---@return heddle.Diagnostic[]?
function Live:wait()
  return outcome(self, handle_of(self, "wait"):take_report(true))
end

--- Starts another compile, with new options or the same.
---@param options? heddle.Request
function Live:reload(options)
  local handle = handle_of(self, "reload")
  if options == nil then
    handle:reload()
  else
    handle:reload(pack(options))
  end
end

--- The newest code, which later reloads leave alone; nil until a compile has succeeded.
---@return heddle.Program?
function Live:acquire()
  return new_program(handle_of(self, "acquire"):acquire())
end

--- Waits for the worker; after this, the exports raise. Closing twice does no harm.
function Live:close()
  handle_of(self, "close"):close()
  if self.program then
    self.program:close()
  end
end
Live.__close = Live.close

---@param options heddle.LiveOptions
---@return heddle.Live
return function(options)
  local text, gpu = pack(options, live_fields)
  local handle =
    native.live(options.watch_milliseconds or 0, options.allow_new_signatures, text, gpu)
  local live = setmetatable({ handle = handle }, Live)
  live.exports = exports_of(live)
  return live
end
