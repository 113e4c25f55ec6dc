-- Lists the files that a compile read, for a build tool.
local check = require "heddle.check"
local script_files = require "heddle.script_files"
local scripts = require "heddle.scripts"
local tables = require "heddle.tables"

local dependencies = {}

--- The source comes first. Standard input is no file.
---@param settings heddle.Settings
---@param context heddle.native.Context
---@return string[]
function dependencies.paths(settings, context)
  local paths, included = { settings.file }, context:included_files()
  table.move(included, 1, #included, #paths + 1, paths)
  for _, input in ipairs(settings.link or {}) do
    paths[#paths + 1] = input.file
  end

  local read = {}
  for _, path in ipairs(script_files.paths(context)) do
    read[path] = true
  end
  -- If the source was only preprocessed, these may not have been read.
  for _, field in ipairs { "target", "policy", "pipeline" } do
    local script = settings[field]
    if type(script) == "string" and scripts.is_path(script) then
      read[script] = true
    end
  end
  for _, path in ipairs(tables.sorted_keys(read)) do
    paths[#paths + 1] = path
  end
  return paths
end

---@param path string
---@return string
local function on_one_line(path)
  if path:find("[\r\n]") then
    check.fail("a list of dependencies cannot hold a path with a line break: %q", path)
  end
  return path
end

--- As Make and Ninja read it.
---@param path string
---@return string
local function escape(path)
  return (on_one_line(path):gsub("(\\*)([ \t#:])", "%1%1\\%2"):gsub("%$", "$$"))
end

--- -MT gives one path, unless it lists outputs, as in `-MT "k.o k.d"`.
---@param settings heddle.Settings
---@return string
local function rule_target(settings)
  local given = settings.rule_target
  if not given then
    local stem = (settings.file or "a"):match("[^/]*$"):gsub("%.[^.]*$", "")
    return escape(settings.output ~= "-" and settings.output or stem .. ".o")
  end
  for word in given:gmatch("%S+") do
    if word == settings.output or word == settings.header or word == settings.rule_file then
      return (on_one_line(given):gsub("%S+", escape))
    end
  end
  return escape(given)
end

--- What -M writes.
---@param settings heddle.Settings
---@param paths string[]
---@return string
function dependencies.rule(settings, paths)
  local escaped = {}
  for i, path in ipairs(paths) do
    escaped[i] = escape(path)
  end
  return ("%s: %s\n"):format(rule_target(settings), table.concat(escaped, " \\\n "))
end

--- What -MMM writes.
---@param paths string[]
---@return string
function dependencies.list(paths)
  local lines = {}
  for i, path in ipairs(paths) do
    lines[i] = on_one_line(path) .. "\n"
  end
  return table.concat(lines)
end

return dependencies
