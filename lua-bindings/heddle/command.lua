-- The `heddle` command: a function from its arguments to its exit status.
local Trace = require "heddle.trace"
local Unit = require "heddle.unit"
local arguments = require "heddle.arguments"
local check = require "heddle.check"
local flags = require "heddle.flags"
local messages = require "heddle.messages"
local native = require "heddle.native"
local outputs = require "heddle.outputs"
local pipelines = require "heddle.pipeline"
local response_files = require "heddle.response_files"
local scripts = require "heddle.scripts"
local several_targets = require "heddle.several_targets"

local SUCCESS, BAD_INPUT, BAD_COMMAND_LINE = 0, 1, 2
local STANDARD_STREAM = "-"
local OUTPUT_KINDS = { ll = "ir", bc = "bitcode", o = "object", s = "assembly", ptx = "assembly" }
local SUBCOMMAND_NAMES = { opt = true, run = true, tune = true, explain = true }
local USAGE = [[
usage: heddle FILE [IR...] [FLAG...]  compile ISPC, or a Lua builder; - is standard input
       heddle opt IR... [FLAG...]     link .ll and .bc files, and run the passes that are named
       heddle run SCRIPT [ARG...]     run a Lua script, which can require "heddle"
       heddle tune SCRIPT [ARG...]    find the fastest policy for its calls; see heddle tune --help
       heddle explain FILE [FLAG...]  say what became of each line; see heddle explain --help

@FILE stands for the arguments in that file. Those in ISPC_ARGS follow a compile's own.

]]
-- Builds take the first version in this for ISPC's, and CMake finds it by the text before it.
local VERSION = "Heddle (a compiler for the language of ISPC), %s.0 (Heddle %s)\n"

--- `prepare` raises for a bad command line, and `execute` for bad input.
---@class heddle.Command
---@field prepare fun(words: string[]): any
---@field execute fun(prepared: any): succeeded: boolean

---@param kind heddle.ScriptKind
---@param reference any
local function check_stock_name(kind, reference)
  if reference and not scripts.is_path(reference) then
    scripts.stock_module(kind, reference)
  end
end

--- Finds what is wrong with the choice of machine before any of the user's scripts is read.
---@param settings heddle.Settings
local function check_machine(settings)
  local target = settings.target --[[@as string?]]
  check_stock_name("target", target)
  check_stock_name("target", settings.policy)
  check_stock_name("pipeline", settings.pipeline)
  if settings.cpu and not settings.policy and not (target and scripts.is_path(target)) then
    local context <close> = native.context {}
    Unit.new(context, { target = target, cpu = settings.cpu })
  end
end

--- The first file becomes the module, and the others are linked into it.
---@param settings heddle.Settings
---@param files string[]
---@param is_opt boolean
local function set_inputs(settings, files, is_opt)
  local inputs = {}
  for i, file in ipairs(files) do
    inputs[i] = { file = file, is_ir = is_opt and file:sub(-5) ~= ".ispc" }
    if i > 1 and file == STANDARD_STREAM then
      check.fail("only the first input can be standard input")
    elseif i > 1 and not is_opt and not Unit.is_ir(inputs[i]) then
      local hint = check.suggestion(files[1], SUBCOMMAND_NAMES)
      check.fail("give one source file, not both '%s' and '%s'%s", files[1], file, hint)
    end
  end
  for _, file in ipairs(settings.libraries or {}) do
    inputs[#inputs + 1] = { file = file, is_ir = true, only_needed = true }
  end
  settings.file, settings.is_ir = files[1], table.remove(inputs, 1).is_ir
  settings.link = inputs[1] and inputs
  if settings.emit == "preprocessed" and Unit.is_lua(settings) then
    check.fail("'-E' can preprocess only ISPC source")
  end
  local source_flag = settings.defines and "-D"
    or settings.include_paths and "-I"
    or (settings.debug_info or settings.dwarf_version) and "-g"
    or settings.wrap_signed_int and "--wrap-signed-int"
    or settings.llvm_intrinsics and "--enable-llvm-intrinsics"
    or settings.instrument and "--instrument"
    or settings.specialize and "--specialize"
    or (settings.disable_assertions or settings.disable_fma or settings.fast_math) and "--opt"
    or settings.math_lib and "--math-lib"
    or settings.deterministic and "--deterministic"
  if source_flag and Unit.is_all_ir(settings) then
    check.fail("'%s' needs a kernel source, but every input is IR", source_flag)
  end
end

---@param settings heddle.Settings
---@param is_opt boolean
local function choose_pipeline(settings, is_opt)
  local has_level = settings.is_unoptimized ~= nil
  if settings.passes and (settings.pipeline or settings.is_unoptimized == false) then
    check.fail("'--passes' cannot be combined with '--pipeline' or a level of optimization")
  elseif settings.passes or (is_opt and not settings.pipeline and not has_level) then
    settings.pipeline = pipelines.parse(settings.passes or "")
    Trace.stand_ins[settings.pipeline] = { passes = settings.passes }
  end
  if settings.is_unoptimized then
    settings.pipeline, settings.codegen_level = settings.pipeline or "debug", 0
  end
end

---@param settings heddle.Settings
local function choose_variants(settings)
  if not (settings.axes or settings.variants_file) then
    return settings.family_name and check.fail("'--family-name' needs '--variants' or '--axis'")
  elseif settings.axes and settings.variants_file then
    check.fail("'--variants' cannot be combined with '--axis'")
  elseif settings.family_name then
    check.identifier(settings.family_name, "'--family-name'")
  end
  settings.variants = settings.axes and require("heddle.map_set").check(settings.axes, "--axis")
end

--- Leaves `targets` only if there are several.
---@param settings heddle.Settings
---@return heddle.Settings
local function choose_targets(settings)
  local targets = settings.targets or { {} }
  if #targets == 1 then
    settings.targets = nil
    return several_targets.narrow(settings, targets[1])
  elseif settings.cpu then
    check.fail("'--cpu' cannot be combined with several targets")
  elseif settings.link or Unit.is_ir(settings) then
    check.fail("several targets need one kernel source, and no IR")
  end
  return settings
end

--- Completes what the flags say about the inputs and the code.
---@param settings heddle.Settings
---@param files string[]
---@param is_opt? boolean
---@return heddle.Settings
local function settle(settings, files, is_opt)
  if settings.memory_limit and settings.isolate == false then
    check.fail("'--memory-limit' cannot be combined with '--no-isolate'")
  end
  set_inputs(settings, files, is_opt or false)
  settings = choose_targets(settings)
  check_machine(settings)
  choose_pipeline(settings, is_opt or false)
  return settings
end

---@param words string[]
---@param is_opt? boolean
---@return heddle.Settings
local function prepare_compile(words, is_opt)
  local settings = {} ---@type heddle.Settings
  local appended = response_files.split(not is_opt and os.getenv("ISPC_ARGS") or "", "ISPC_ARGS")
  table.move(appended, 1, #appended, #words + 1, words)
  local files = arguments.parse(flags, response_files.expand(words), settings)
  if settings.show then
    return settings
  elseif #files == 0 then
    check.fail("no source file was given")
  elseif
    (settings.cache_size or settings.cache_version or settings.reports_cache) and not settings.cache
  then
    check.fail("'--cache-size', '--cache-version' and '--cache-report' need '--cache'")
  end
  settings = settle(settings, files, is_opt)
  choose_variants(settings)
  if is_opt and not settings.header then
    settings.output = settings.output or STANDARD_STREAM
  end
  local suffix = settings.output and settings.output:match("%.(%w+)$")
  settings.ptx_file = suffix == "ptx" and not settings.emit and settings.output or nil
  if is_opt or settings.ptx_file then
    settings.emit = settings.emit or OUTPUT_KINDS[suffix] or "ir"
  end
  settings.files = outputs.plan(settings)
  return settings
end

---@param words string[]
---@return heddle.Settings
local function prepare_opt(words)
  return prepare_compile(table.move(words, 2, #words, 1, {}), true)
end

---@param settings heddle.Settings
---@param diagnostics heddle.Diagnostic[]
local function warn_of_idle_flags(settings, diagnostics)
  local message = #settings.files == 0 and "nothing was written, as neither -o nor -h was given"
    or settings.rule_target
      and not (settings.wants_rule or settings.rule_file)
      and "'-MT' does nothing without '-M'"
  if message then
    table.insert(
      diagnostics,
      { severity = "warning", message = message, text = "warning: " .. message }
    )
  end
end

---@param settings heddle.Settings
---@return boolean succeeded
local function execute_compile(settings)
  if settings.show == "help" then
    outputs.print(USAGE .. arguments.help(flags))
    return true
  elseif settings.show == "version" then
    outputs.print(VERSION:format(native.language_version, native.version))
    return true
  elseif settings.file == STANDARD_STREAM then
    local source, problem = io.stdin:read("a")
    if not source then
      check.fail("cannot read standard input: %s", problem)
    end
    settings.file, settings.name = nil, "<stdin>"
    settings[settings.is_ir and "ir" or "source"] = source
  end
  local context <close> = native.context(settings)
  local later = {}
  local succeeded = outputs.write(context, settings, later)
  if succeeded and not settings.hide_warnings then
    warn_of_idle_flags(settings, later)
  end
  local diagnostics = context:diagnostics() ---@type table
  messages.show(settings, table.move(later, 1, #later, #diagnostics + 1, diagnostics))
  if settings.reports_cache then
    local outcome = diagnostics.is_from_cache and "hit" or "miss"
    io.stderr:write(("heddle: cache %s\n"):format(outcome))
  end
  return succeeded
end

--- Returns the script's `arg`, laid out as the `lua` command does it.
---@param words string[]
---@return table<integer, string>
local function prepare_run(words)
  if not words[2] then
    check.fail("'run' needs a script")
  elseif words[2]:find("^%-") then
    check.fail("'%s' is not supported by 'run'", words[2])
  end
  return table.move(words, 0, #words, -2, {})
end

---@param script_arguments table<integer, string>
---@return boolean succeeded
local function execute_run(script_arguments)
  require("heddle.intercept").run(script_arguments)
  return true
end

---@type heddle.Command
local compile = { prepare = prepare_compile, execute = execute_compile }

---@type table<string, heddle.Command>
local subcommands = {
  opt = { prepare = prepare_opt, execute = execute_compile },
  run = { prepare = prepare_run, execute = execute_run },
  tune = require("heddle.lazy")("heddle.tune.command"),
  explain = {
    prepare = function(words)
      return require("heddle.explain.command").prepare(words, settle)
    end,
    execute = function(job)
      return require("heddle.explain.command").execute(job)
    end,
  },
}

---@param words string[] with the command's own name at index 0
---@return integer status
return function(words)
  local command = subcommands[words[1]] or compile
  local is_prepared, prepared = pcall(command.prepare, words)
  if not is_prepared then
    io.stderr:write(("heddle: error: %s\nTry 'heddle --help'.\n"):format(prepared))
    return BAD_COMMAND_LINE
  end
  local returned, result = pcall(command.execute, prepared)
  if not returned then
    io.stderr:write(("heddle: error: %s\n"):format(result))
  end
  return returned and result and SUCCESS or BAD_INPUT
end
