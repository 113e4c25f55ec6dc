-- The files that the command writes. None is written until every one has been made.
local Unit = require "heddle.unit"
local bounds = require "heddle.bounds"
local check = require "heddle.check"
local dependencies = require "heddle.dependencies"
local processes = require "heddle.processes"
local replay = require "heddle.replay"
local script_files = require "heddle.script_files"
local several_targets = require "heddle.several_targets"
local tables = require "heddle.tables"

local outputs = {}

local STANDARD_STREAM, NOWHERE = "-", "/dev/null"
--- The settings that change no output's bytes before `outputs.write` has them. So they are no part
--- of the cache's key; every other is.
local UNKEYED = [[output header wants_guard wants_rule rule_file rule_target list_file files
  ptx_file is_quiet is_coloured error_limit reports_cache]]

---@class heddle.OutputFile
---@field flag string
---@field path string
---@field kind heddle.Output|"rule"|"list"
---@field suffix string that of its target; "" for the dispatcher, or with one target

---@param text string
function outputs.print(text)
  local written, problem = io.stdout:write(text)
  if written then
    written, problem = io.stdout:flush()
  end
  if not written then
    check.fail("cannot write to standard output: %s", problem)
  end
end

--- k.o becomes k_avx2.o.
---@param path string
---@param suffix string
---@return string
local function with_suffix(path, suffix)
  local extension = path:match("%.[^./]*$") or ""
  return path:sub(1, #path - #extension) .. "_" .. suffix .. extension
end

--- The dispatcher's files come after its targets', so a killed build does not look finished.
---@param settings heddle.Settings
---@return heddle.OutputFile[]
local function list_files(settings)
  local files = {}
  local function add(flag, path, kind, targets)
    if path == STANDARD_STREAM and targets then
      check.fail("several targets need a file for '%s', not standard output", flag)
    end
    for _, named in ipairs(path and path ~= NOWHERE and targets or {}) do
      local suffix = named.suffix
      files[#files + 1] =
        { flag = flag, path = with_suffix(path, suffix), kind = kind, suffix = suffix }
    end
    files[#files + 1] = path and { flag = flag, path = path, kind = kind, suffix = "" }
  end
  add("-o", settings.output, settings.emit or "object", settings.targets)
  add("-h", settings.header, "header", settings.targets)
  add("-M", settings.rule_file or settings.wants_rule and STANDARD_STREAM or nil, "rule")
  add("-MMM", settings.list_file, "list")
  return files
end

--- Whether the output is the input, under any name. A stream or a terminal can be both.
---@param output string?
---@param input string?
---@return boolean
function outputs.overwrites(output, input)
  if not (output and input) or output == STANDARD_STREAM or input == STANDARD_STREAM then
    return false
  end
  return input ~= NOWHERE
    and input ~= "/dev/stdin"
    and (processes.real_path(input) or input) == (processes.real_path(output) or output)
end

--- Returns the files that the flags ask for. Raises if they clash.
---@param settings heddle.Settings
---@return heddle.OutputFile[]
function outputs.plan(settings)
  if settings.emit == "preprocessed" then
    local is_replaced = settings.wants_rule and not settings.rule_file
    settings.output = settings.output or not is_replaced and STANDARD_STREAM or nil
    if settings.header or settings.targets then
      check.fail("'-E' cannot be combined with %s", settings.header and "'-h'" or "several targets")
    end
  end
  local files, flag_of = list_files(settings), {}
  for _, file in ipairs(files) do
    if flag_of[file.path] and file.path ~= NOWHERE then
      check.fail("'%s' and '%s' both name '%s'", flag_of[file.path], file.flag, file.path)
    end
    flag_of[file.path] = file.flag
  end
  for _, file in ipairs(files) do
    for _, input in ipairs { settings, table.unpack(settings.link or {}) } do
      if outputs.overwrites(file.path, input.file) then
        check.fail("the output would overwrite the source '%s'", input.file)
      end
    end
    if outputs.overwrites(file.path, settings.variants_file) then
      check.fail("the output would overwrite the maps '%s'", settings.variants_file)
    end
  end
  return files
end

---@param context heddle.native.Context
---@param settings heddle.Settings
---@param kinds heddle.Output[]
---@return table<heddle.Output, string>?
local function translate(context, settings, kinds)
  if not settings.ptx_file then
    return Unit.make_outputs(context, settings, kinds)
  end
  local unit, module = Unit.open(context, settings)
  if unit and not unit.target:has("nvptx") then
    check.fail("'%s' names PTX, which needs IR for NVPTX or '--target=nvptx'", settings.ptx_file)
  end
  return unit and module and unit:finish(module, kinds)
end

--- Dependencies alone need only the preprocessor.
---@param context heddle.native.Context
---@param settings heddle.Settings
---@return table?
local function preprocess_each(context, settings)
  for _, named in ipairs(settings.targets or { {} }) do
    if not Unit.translate(context, several_targets.narrow(settings, named), { "preprocessed" }) then
      return nil
    end
  end
  return { [""] = {} }
end

--- Returns the bytes of each kind by suffix, and the diagnostics that the context does not have.
---@param context heddle.native.Context
---@param settings heddle.Settings
---@param kinds heddle.Output[]
---@return { made: table<string, table<string, string>>, diagnostics: heddle.Diagnostic[] }?
local function translate_all(context, settings, kinds)
  local diagnostics = {}
  local made
  if settings.targets then
    made = several_targets.translate(context, settings, kinds, diagnostics)
  else
    made = translate(context, settings, kinds)
    made = made and { [""] = made }
  end
  if not made then
    replay(context, diagnostics)
  end
  return made and { made = made, diagnostics = diagnostics }
end

--- Returns the bytes of each kind, by suffix.
---@param context heddle.native.Context
---@param settings heddle.Settings
---@param diagnostics heddle.Diagnostic[] empty
---@return table<string, table<string, string>>?
local function make(context, settings, diagnostics)
  local kinds = { settings.output and (settings.emit or "object") }
  kinds[#kinds + 1] = settings.header and "header"
  local request = tables.merge(settings)
  for field in UNKEYED:gmatch("%S+") do
    request[field] = nil
  end
  if request.variants_file then
    local _ <close> = script_files.through(context)
    local maps = bounds.call(context, request, script_files.run, request.variants_file)
    request.variants = require("heddle.map_set").check(maps, request.variants_file .. ": variants")
  end
  if #kinds == 0 and #settings.files > 0 and not settings.link and not Unit.is_ir(settings) then
    return preprocess_each(context, request)
  end
  local product = (settings.ptx_file and "PTX " or "files ") .. table.concat(kinds, " ")
  local result = Unit.through_cache(context, request, product, function(inner)
    local named = tables.merge(inner, { ptx_file = settings.ptx_file })
    return translate_all(context, named, kinds)
  end)
  if result then
    table.move(result.diagnostics, 1, #result.diagnostics, 1, diagnostics)
  end
  return result and result.made
end

---@param header string
---@param path string
---@return string
local function with_guard(header, path)
  local guard = "ISPC_" .. path:match("[^/]*$"):upper():gsub("%W", "_")
  local opening = ("#ifndef %s\n#define %s\n"):format(guard, guard)
  return header:gsub("#pragma once\n", opening, 1) .. "\n#endif\n"
end

---@param context heddle.native.Context
---@param settings heddle.Settings
---@param diagnostics heddle.Diagnostic[] gains those that the context will not have
---@return boolean succeeded
function outputs.write(context, settings, diagnostics)
  local made = make(context, settings, diagnostics)
  if not made then
    return false
  end
  local paths, contents = dependencies.paths(settings, context), {}
  for i, file in ipairs(settings.files) do
    local bytes = made[file.suffix][file.kind]
    contents[i] = file.kind == "rule" and dependencies.rule(settings, paths)
      or file.kind == "list" and dependencies.list(paths)
      or file.kind == "header" and settings.wants_guard and with_guard(bytes, file.path)
      or bytes
  end
  local files = {}
  for i, file in ipairs(settings.files) do
    if file.path == STANDARD_STREAM then
      outputs.print(contents[i])
    else
      table.move({ file.path, contents[i] }, 1, 2, #files + 1, files)
    end
  end
  return context:write_files(files)
end

return outputs
