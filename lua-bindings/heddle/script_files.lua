-- Runs scripts. They are read through the context of the compile, so that a host can supply them
-- and they count among its files. So is what they `require` or `dofile` beside themselves.
local check = require "heddle.check"
local native = require "heddle.native"
local tables = require "heddle.tables"

local script_files = {}

---@class heddle.ScriptReader
---@field context heddle.native.Context
---@field texts table<string, string> scripts that are not files
---@field modules table<string, any> what this compile has required, by path
---@field paths string[] of the scripts that it has read

---@type table<heddle.native.Context, heddle.ScriptReader>
local readers = setmetatable({}, { __mode = "k" })
--- A pipeline may yield, and let another compile run meanwhile.
---@type table<thread, heddle.ScriptReader?>
local running = setmetatable({}, { __mode = "k" })
---@type heddle.ScriptReader?
local default

---@param context heddle.native.Context
---@return heddle.ScriptReader
local function reader_of(context)
  readers[context] = readers[context] or { context = context, texts = {}, modules = {}, paths = {} }
  return readers[context]
end

---@return heddle.ScriptReader?
local function current()
  return running[coroutine.running()] or default
end

local Scope = {}

function Scope:__close()
  running[self.thread] = self.outer
end

--- Until the result is closed, this coroutine reads scripts through that context.
---@param context heddle.native.Context
---@return table
function script_files.through(context)
  local thread = coroutine.running()
  local scope = setmetatable({ thread = thread, outer = running[thread] }, Scope)
  running[thread] = reader_of(context)
  return scope
end

--- For a state that serves one compile alone.
---@param context heddle.native.Context
---@param texts table<string, string>
function script_files.set_default(context, texts)
  default = reader_of(context)
  default.texts = texts
end

--- Returns a function that makes the compile forget the scripts that it reads from now on.
---@param context heddle.native.Context
---@return fun()
function script_files.checkpoint(context)
  local reader = reader_of(context)
  local modules, paths = tables.merge(reader.modules), tables.merge(reader.paths)
  return function()
    reader.modules, reader.paths = tables.merge(modules), tables.merge(paths)
  end
end

--- The scripts that the compile has read, the latest first.
---@param context heddle.native.Context? by default, that of the running compile
---@return string[]
function script_files.paths(context)
  return (context and reader_of(context) or current() or {}).paths or {}
end

---@param path string
---@return string? text nil if there is no such file
local function find(path)
  local reader = current()
  local spare <close> = not reader and native.context {} or nil
  local context = reader and reader.context or spare ---@cast context -nil
  local text, succeeded = reader and reader.texts[path], true
  if not text then
    text, succeeded = context:find_file(path)
  end
  if not succeeded then
    local diagnostics = context:diagnostics()
    error(diagnostics[#diagnostics].message, 0)
  elseif text and reader then
    table.insert(reader.paths, 1, path)
  end
  return text
end

local environment_of

--- Like `loadfile`, it skips a byte order mark and a first line that starts with #.
---@param path string
---@param text string?
---@param environment table?
---@return function?
---@return string? problem
local function compile(path, text, environment)
  if not text then
    return nil, ("cannot open %s: No such file or directory"):format(path)
  end
  local code, encoding = native.find_text(text)
  if encoding then
    return nil, ("%s: this file is in %s; save it as UTF-8"):format(path, encoding)
  elseif code:find("^\27") then
    return nil, path .. ": attempt to load a binary chunk"
  end
  return load(code:gsub("^#[^\r\n]*", ""), "@" .. path, "t", environment or environment_of(path))
end

---@param chunk function?
---@param problem string?
---@return function
local function must(chunk, problem)
  return chunk or error(problem, 0)
end

---@param folder string
---@param name string
---@return any value
---@return any origin
local function require_beside(folder, name)
  if type(name) ~= "string" or name == "heddle" or package.preload[name] then
    return require(name)
  end
  local modules, path = (current() or {}).modules or {}, folder .. name:gsub("%.", "/") .. ".lua"
  local is_library = package.loaded[name] ~= nil and package.loaded[name] == rawget(_G, name)
  if modules[path] == nil then
    local text = not is_library and find(path)
    if not text then
      return require(name)
    end
    local value = must(compile(path, text, environment_of(path, folder)))(name, path)
    modules[path] = value == nil or value
  end
  return modules[path], path
end

--- The globals, but for the functions that read files.
---@param path string
---@param root string? the folder from which modules are named, if not the script's own
---@return table
function environment_of(path, root)
  local folder = path:match("^.*/") or ""
  local function load_beside(file, _, environment)
    local near = check.string(file, "the file to load"):find("^/") and file or folder .. file
    local text = find(near)
    if text or near == file then
      return compile(near, text, environment)
    end
    return compile(file, find(file), environment)
  end
  return setmetatable({
    loadfile = load_beside,
    dofile = function(file)
      local chunk, problem = load_beside(file)
      return (chunk or error(problem, problem and problem:find("^cannot open") and 2 or 0))()
    end,
    require = function(name)
      return require_beside(root or folder, name)
    end,
  }, { __index = _G, __newindex = _G })
end

--- Raises if the script cannot be read.
---@param path string
---@return any value
function script_files.run(path)
  return (must(compile(path, find(path)))())
end

--- Loads a script that is no part of a compile, with the plain globals.
---@param path string
---@return function?
---@return string? problem
function script_files.load(path)
  local file <close>, problem = io.open(path, "rb")
  local text
  if file then
    text, problem = file:read("a")
  end
  if not text then
    return nil, file and ("cannot read %s: %s"):format(path, problem) or "cannot open " .. problem
  end
  return compile(path, text, _G)
end

--- One of `package.searchers`, which follows `package.path`.
---@param name string
---@return function|string
---@return string? path
function script_files.search(name)
  for template in package.path:gmatch("[^;]+") do
    local path = template:gsub("%?", { ["?"] = name:gsub("%.", "/") })
    local text = find(path)
    if text then
      return must(compile(path, text)), path
    end
  end
  return "no such file beside the script, or on package.path"
end

return script_files
