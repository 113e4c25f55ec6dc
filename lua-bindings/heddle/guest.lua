-- Keeps the scripts of a C host from disturbing it by accident: what they print becomes a note, and
-- what they raise becomes an error at their line. This is no barrier against a hostile script.
local bounds = require "heddle.bounds"
local native = require "heddle.native"
local script_files = require "heddle.script_files"
local tables = require "heddle.tables"

--- `notes` holds what scripts have printed.
local guest = { notes = {} }

local MOST_PRINTED_BYTES, MOST_NOTES = 1 << 20, 1000

--- What a host calls the scripts that it gave as text.
---@type table<string, string>
local given_names = {}

---@param reference string
---@param name string?
function guest.call_by_name(reference, name)
  given_names[reference] = name
end

--- The innermost line of a script that is running.
---@return string? file
---@return integer? line
local function running_line()
  for level = 2, 200 do
    local frame = debug.getinfo(level, "Sl")
    if not frame then
      return nil
    elseif frame.source:find("^@") then
      return frame.source:sub(2), frame.currentline
    end
  end
end

---@class heddle.ScriptProblem
---@field message string
---@field file string?
---@field line integer?

---@param problem any
---@return string
local function text_of(problem)
  local is_shown, text = pcall(tostring, problem)
  local is_address = not is_shown or text:find("^[%w.]+: 0x%x+$")
  return is_address and "a script raised a " .. type(problem) or text
end

--- Lua puts the place into the message, and shortens a long path there.
---@param problem any
---@return heddle.ScriptProblem
local function locate(problem)
  local message =
    text_of(problem):gsub("\nstack traceback:.*", ""):gsub("^heddle/[%w_/]+%.lua:%d+: ", "")
  for _, path in ipairs(script_files.paths()) do
    local short = debug.getinfo(assert(load("", "@" .. path)), "S").short_src
    local line, cause = message:match("^:(%d+): (.*)", #short + 1)
    if line and message:sub(1, #short) == short then
      return { message = cause, file = path, line = tonumber(line) }
    elseif message:sub(1, #path + 2) == path .. ": " then
      return { message = message:sub(#path + 3), file = path }
    end
  end
  local file, line = running_line()
  return { message = message, file = file, line = line }
end

---@param name string
---@return function
local function refused(name)
  return function()
    error(name .. " is not for a script that runs inside a host", 2)
  end
end

---@param notes table[] receives, for each place that writes, its `file`, its `line` and the pieces
local function confine(notes)
  local stream = { read = refused("reading the standard input") }
  stream.lines = stream.read
  local is_in_line, room = false, MOST_PRINTED_BYTES
  function stream:write(...)
    if room < 0 then
      return self
    end
    local last, text = notes[#notes], table.concat { ... }
    local file, line = running_line()
    room = #notes < MOST_NOTES and room - #text or -1
    if room < 0 then
      notes[#notes + 1] = { "the rest of what scripts print is left out", file = file, line = line }
    elseif last and (is_in_line or (last.file == file and last.line == line)) then
      last[#last + 1] = text
    else
      notes[#notes + 1] = { text, file = file, line = line }
    end
    is_in_line = text:sub(-1) ~= "\n"
    return self
  end
  function stream:flush()
    return self
  end
  stream.setvbuf, stream.close = stream.flush, stream.flush

  local real_io, input, output = tables.merge(io), stream, stream
  local function open(file, mode)
    return type(file) == "string" and assert(real_io.open(file, mode)) or file
  end
  local replacements = {
    [io] = {
      stdin = stream,
      stdout = stream,
      stderr = stream,
      input = function(file)
        input = open(file, "r") or input
        return input
      end,
      output = function(file)
        output = open(file, "w") or output
        return output
      end,
      read = function(...)
        return input:read(...)
      end,
      lines = function(path, ...)
        if path then
          return real_io.lines(path, ...)
        end
        return input:lines(...)
      end,
      write = function(...)
        return output:write(...)
      end,
      flush = function()
        return output:flush()
      end,
      close = function(file)
        return (file or output):close()
      end,
    },
    [os] = { exit = refused("os.exit"), setlocale = refused("os.setlocale") },
    [debug] = { debug = refused("debug.debug"), sethook = refused("debug.sethook") },
    -- A module in C would bind to the host's Lua, if it has one, and not to this one.
    [package] = {
      loadlib = refused("package.loadlib"),
      searchers = { package.searchers[1], script_files.search },
      path = "",
      cpath = "",
    },
    [_G] = {
      setmetatable = native.without_finalizers(setmetatable),
      print = function(...)
        local words = table.pack(...)
        for i = 1, words.n do
          words[i] = tostring(words[i])
        end
        stream:write(table.concat(words, "\t"), "\n")
      end,
      warn = function(first, ...)
        if not first:find("^@") then
          stream:write(first, ...):write("\n")
        end
      end,
    },
  }
  for library, fields in pairs(replacements) do
    for name, value in pairs(fields) do
      library[name] = value
    end
  end
end

---@param context heddle.native.Context
---@param message string
---@return boolean
local function has_reported(context, message)
  for _, diagnostic in ipairs(context:diagnostics()) do
    if diagnostic.severity == "error" and diagnostic.message == message then
      return true
    end
  end
  return false
end

--- Calls a function, and reports what it raises and prints. This takes over the state for good.
---@param context heddle.native.Context
---@param work function
---@param ... any
---@return any result nil if it raised
function guest.run(context, work, ...)
  local notes = guest.notes
  confine(notes)
  local raised, located
  function bounds.on_error(problem)
    if not (located and rawequal(problem, raised)) then
      raised, located = problem, locate(problem)
    end
    return located
  end
  local succeeded, result = xpcall(work, bounds.on_error, ...)
  local function report(severity, remark)
    local message = remark.message:gsub("\n$", "")
    context:report(severity, message, given_names[remark.file] or remark.file, remark.line)
  end
  if not succeeded then
    -- Lua calls no handler when it is out of memory.
    local problem = type(result) == "table" and result or { message = result }
    result = nil
    if not has_reported(context, problem.message) then
      report("error", problem)
    end
  end
  for _, note in ipairs(notes) do
    note.message = table.concat(note)
    report("note", note)
  end
  return result
end

return guest
