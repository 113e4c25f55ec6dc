-- The flags of a compile, in ISPC's spelling. They fill in a heddle.Settings.
local Observer = require "heddle.pipeline_observer"
local check = require "heddle.check"
local ispc_names = require "heddle.ispc_names"
local pass_list = require "heddle.pass_list"
local policies = require "heddle.policy"
local tables = require "heddle.tables"

---@class heddle.Settings: heddle.Request
---@field output? string
---@field header? string
---@field wants_guard? boolean in place of #pragma once
---@field wants_rule? boolean
---@field rule_file? string
---@field rule_target? string
---@field list_file? string
---@field files? heddle.OutputFile[]
---@field targets? heddle.NamedTarget[]
---@field is_quiet? boolean
---@field is_coloured? boolean
---@field error_limit? number
---@field emit? heddle.Output
---@field is_unoptimized? boolean
---@field passes? string
---@field libraries? string[]
---@field ptx_file? string the output, if only its name asks for PTX
---@field variants_file? string
---@field axes? table<string, integer[]>
---@field reports_cache? boolean
---@field show? "help"|"version"

---@param settings heddle.Settings
---@param list string
local function set_targets(settings, list)
  settings.targets = ispc_names.targets(list)
end

---@param settings heddle.Settings
---@param name string
local function set_cpu(settings, name)
  settings.cpu = ispc_names.cpu(name)
end

--- For a flag whose every value leaves the output as it is.
---@param flag string
---@param ... string
---@return fun(settings: table, value: string)
local function only(flag, ...)
  local accepted = { ... }
  return function(_, value)
    for _, other in ipairs(accepted) do
      if value == other then
        return
      end
    end
    check.fail(
      "'%s=%s' is not supported; it must be %s",
      flag,
      value,
      table.concat(accepted, " or ")
    )
  end
end

--- Sets a field of the policy, by default to the flag's value.
---@param field string
---@param constant? any
---@return fun(settings: heddle.Settings, value: string)
local function change(field, constant)
  return function(settings, value)
    local what = ("'--%s'"):format(field:gsub("_", "-"))
    settings.changes = settings.changes or {}
    settings.changes[field] = policies.fields[field](constant == nil and value or constant, what)
  end
end

---@param instruction "gather"|"scatter"
---@return fun(settings: heddle.Settings)
local function avoid(instruction)
  return function(settings)
    settings.changes = settings.changes or {}
    settings.changes.passes = settings.changes.passes or { ["lower-memory"] = {} }
    settings.changes.passes["lower-memory"][instruction] = false
  end
end

---@param settings heddle.Settings
---@param digits string
local function set_error_limit(settings, digits)
  if digits ~= "-1" and not digits:find("^%d+$") then
    check.fail("'--error-limit' takes a count, or -1 for none, got '%s'", digits)
  end
  settings.error_limit = digits ~= "-1" and math.max(tonumber(digits) or 1, 1) or nil
end

---@param settings heddle.Settings
---@param list string
local function add_reflect(settings, list)
  settings.reflect = settings.reflect or {}
  for entry in (list .. ","):gmatch("(.-),") do
    local key, digits = entry:match("^([^=%s]+)=(%-?%d+)$")
    local value = digits and tonumber(digits)
    if math.type(value) ~= "integer" then
      check.fail("'--reflect' takes KEY=INTEGER, got '%s'", entry)
    end
    settings.reflect[key] = value
  end
end

---@param settings heddle.Settings
---@param text string
local function add_axis(settings, text)
  local key, list = text:match("^(.+)=(.*)$")
  local values = {}
  for word in ((list or "") .. ","):gmatch("(.-),") do
    values[#values + 1] = word:find("^%-?%d+$") and math.tointeger(tonumber(word))
      or check.fail("'--axis' takes KEY=INTEGER,..., got '%s'", text)
  end
  settings.axes = settings.axes or {}
  if settings.axes[key] then
    check.fail("'--axis' is given twice for '%s'", key)
  end
  settings.axes[key] = values
end

---@param settings heddle.Settings
---@param digits string
local function set_alignment(settings, digits)
  local bytes = digits:find("^%d+$") and math.tointeger(tonumber(digits)) or 0
  if bytes < 1 or bytes > 1 << 30 or bytes & (bytes - 1) ~= 0 then
    check.fail("'--force-alignment' takes a power of two up to 2^30, got '%s'", digits)
  end
  settings.changes = settings.changes or {}
  settings.changes.reflect = { __HEDDLE_NEW_ALIGNMENT = bytes }
end

---@param field string
---@return fun(settings: table, value: string)
local function append_to(field)
  return function(settings, value)
    settings[field] = settings[field] or {}
    table.insert(settings[field], value)
  end
end

---@param settings heddle.Settings
local function optimize(settings)
  settings.is_unoptimized = false
end

---@param settings heddle.Settings
---@param choice string
local function allow_fast_math(settings, choice)
  settings.fast_math = choice:match(":(.*)") or "legacy"
end

--- What --opt takes. One that is `true` allows or forbids something that Heddle never does.
---@type table<string, true|fun(settings: heddle.Settings, value: string)>
local OPTIMIZATIONS = {
  ["disable-assertions"] = function(settings)
    settings.disable_assertions = true
  end,
  ["disable-fma"] = function(settings)
    settings.disable_fma = true
  end,
  ["fast-math"] = allow_fast_math,
  ["fast-math:legacy"] = allow_fast_math,
  ["fast-math:balanced"] = allow_fast_math,
  ["fast-math:aggressive"] = allow_fast_math,
  ["disable-gathers"] = avoid("gather"),
  ["disable-scatters"] = avoid("scatter"),
  ["disable-loop-unroll"] = change("unroll", false),
  ["disable-zmm"] = change("vector_bits", 256),
  ["disable-apx"] = true,
  ["fast-masked-vload"] = true,
  ["force-aligned-memory"] = true,
}

---@param settings heddle.Settings
---@param name string
local function set_optimization(settings, name)
  local apply = OPTIMIZATIONS[name:match("^(disable%-apx)=") or name]
  if not apply then
    local known = table.concat(tables.sorted_keys(OPTIMIZATIONS), ", ")
    check.fail("'--opt=%s' is not supported; the choices are %s", name, known)
  elseif apply ~= true then
    apply(settings, name)
  end
end

---@param settings heddle.Settings
---@param name string
local function set_math_library(settings, name)
  if name ~= "default" and name ~= "fast" and name ~= "system" then
    check.fail("'--math-lib=%s' is not supported; the choices are default, fast, system", name)
  end
  settings.math_lib = name
end

---@param settings heddle.Settings
---@param text string
local function add_specialization(settings, text)
  settings.specialize = settings.specialize or {}
  require("heddle.specialize").parse(settings.specialize, text)
end

---@param settings heddle.Settings
---@param digit string
local function set_dwarf_version(settings, digit)
  if not digit:find("^[2-5]$") then
    check.fail("'--dwarf-version' takes 2, 3, 4 or 5, got '%s'", digit)
  end
  settings.dwarf_version = math.tointeger(tonumber(digit))
end

---@param flag string
---@param field string
---@return fun(settings: heddle.Settings, text: string)
local function size_of(flag, field)
  return function(settings, text)
    local digits, unit = text:match("^(%d+)([KMG]?)$")
    local count = digits and #digits <= 9 and math.tointeger(tonumber(digits)) or 0
    if count == 0 then
      check.fail("'%s' takes a size such as 500M, in bytes, K, M or G, got '%s'", flag, text)
    end
    settings[field] = count << ({ [""] = 0, K = 10, M = 20, G = 30 })[unit]
  end
end

---@param flag string
---@param field string
---@return fun(settings: heddle.Settings, text: string)
local function seconds_of(flag, field)
  return function(settings, text)
    local seconds = tonumber(text) or 0
    if seconds <= 0 then
      check.fail("'%s' takes a number of seconds above 0, got '%s'", flag, text)
    end
    settings[field] = seconds
  end
end

---@param settings heddle.Settings
local function trust(settings)
  settings.isolate = false
end

---@param word string
---@return heddle.StepChoice
local function step_choice(word)
  return word:find("^%-?%d+$") and math.tointeger(tonumber(word)) or word
end

---@param field string one of heddle.Observation
---@param read fun(value: string, earlier: any): any
---@return fun(settings: heddle.Settings, value: string)
local function observe(field, read)
  return function(settings, value)
    local observation = settings.observe or {}
    local what = ("'--%s'"):format(field:gsub("_", "-"))
    observation[field] = Observer.fields[field](read(value, observation[field]), what)
    settings.observe = observation
  end
end

local function switch_on()
  return true
end

---@param list string
---@param choices heddle.StepChoice[]?
---@return heddle.StepChoice[]
local function add_choices(list, choices)
  choices = choices or {}
  for _, word in ipairs(pass_list.split(list)) do
    choices[#choices + 1] = step_choice(word)
  end
  return choices
end

-- stylua: ignore
---@type heddle.Flag[]
return {
  { "-o", "--outfile", value = "FILE", field = "output",
    help = "Write the output here; - is standard output" },
  { "-h", "--header-outfile", value = "FILE", field = "header",
    help = "Write a header for C and C++" },
  { "--emit-obj", field = "emit", constant = "object", help = "Output an object (the default)" },
  { "--emit-asm", field = "emit", constant = "assembly", help = "Output assembly" },
  { "--emit-llvm", field = "emit", constant = "bitcode", help = "Output LLVM bitcode" },
  { "--emit-llvm-text", field = "emit", constant = "ir", help = "Output LLVM IR as text" },
  { "-E", field = "emit", constant = "preprocessed", help = "Output the preprocessed source" },
  { "-D", value = "NAME[=BODY]", joined = true, apply = append_to("defines"),
    help = "Define a macro" },
  { "-I", value = "FOLDER", joined = true, apply = append_to("include_paths"),
    help = "Search here for #include" },
  { "--nocpp", field = "is_preprocessed", help = "The source has been preprocessed" },
  { "-M", field = "wants_rule", help = "Write a rule for Make that lists the files read" },
  { "-MF", value = "FILE", field = "rule_file", help = "Write that rule here" },
  { "-MT", value = "TARGET", field = "rule_target", help = "Make this the target of that rule" },
  { "-MMM", value = "FILE", field = "list_file", help = "List the files read, one on each line" },
  { "--no-pragma-once", field = "wants_guard", help = "Guard the header with #ifndef" },
  { "--pragma-once", field = "wants_guard", constant = false,
    help = "Guard it with #pragma once (the default)" },
  { "--target", value = "TARGET,...", apply = set_targets,
    help = "host (the default), nvptx, or " .. table.concat(policies.BEST_FIRST, ", ")
      .. ", as in avx2-i32x16" },
  { "--cpu", "--device", value = "CPU", apply = set_cpu,
    help = "Use this CPU's instructions and costs" },
  -- Builds read the list in braces from the help.
  { "--arch", value = "{x86-64}", apply = only("--arch", "x86-64", "x86_64"),
    help = "The only architecture" },
  { "--target-os", value = "linux", apply = only("--target-os", "linux", "custom_linux"),
    help = "The only operating system" },
  { "--addressing", value = "32|64", apply = only("--addressing", "32", "64"),
    help = "With either, an address never wraps" },
  { "--x86-asm-syntax", value = "att", apply = only("--x86-asm-syntax", "att"),
    help = "The only syntax of assembly" },
  { "--enable-llvm-intrinsics", field = "llvm_intrinsics",
    help = "Allow calls of @llvm.name, and compile in a child process" },
  { "--wrap-signed-int", field = "wrap_signed_int", help = "Signed overflow wraps" },
  { "--no-wrap-signed-int", field = "wrap_signed_int", constant = false,
    help = "Signed overflow is undefined (the default)" },
  { "--force-alignment", value = "BYTES", apply = set_alignment,
    help = "Align what `new` returns to at least this" },
  { "-ffunction-sections", apply = change("function_sections", true),
    help = "Give each function a section" },
  { "-fno-function-sections", apply = change("function_sections", false),
    help = "Do not (the default)" },
  { "--no-omit-frame-pointer", apply = change("frame_pointer", true),
    help = "Keep a frame pointer in every function" },
  { "--stack-protector", value = "LEVEL", default = "on", apply = change("stack_protector"),
    help = "Check for overruns of the stack: none, on, strong or all" },
  { "--internal-export-functions", "--no-internal-export-functions",
    help = "With either, kernels can call an export" },
  { "--dllexport", "--vectorcall", "--no-vectorcall", help = "These affect only Windows" },
  { "--pic", "--PIC", help = "Make position-independent code, as is always done" },
  { "-O0", field = "is_unoptimized", help = "Do not optimize: use the debug pipeline" },
  { "-O1", "-O2", "-O3", apply = optimize, help = "Use the policy's pipeline (the default)" },
  { "-g", field = "debug_info", help = "Add debug info" },
  { "--dwarf-version", value = "N", apply = set_dwarf_version,
    help = "Add debug info in this version of DWARF, from 2 to 5 (the default)" },
  { "--instrument", field = "instrument",
    help = "Call ISPCInstrument at functions, varying control flow, gathers and scatters" },
  { "--opt", value = "CHOICE", apply = set_optimization,
    help = table.concat(tables.sorted_keys(OPTIMIZATIONS), ", ") },
  { "--math-lib", value = "LIBRARY", apply = set_math_library,
    help = "default, fast (about 16 bits) or system (libm)" },
  { "--deterministic", field = "deterministic",
    help = "Give the same bits on every target, at every level of optimization" },
  { "--specialize", value = "EXPORT.PARAMETER=N,...", apply = add_specialization,
    help = "Bake in a value; other values take the general code" },
  { "--pipeline", value = "PIPELINE", field = "pipeline",
    help = "debug, release, nvptx or a Lua file" },
  { "--passes", value = "PASS,...", field = "passes",
    help = "Run just these, Heddle's or LLVM's, in place of a pipeline" },
  { "--link-needed", value = "FILE", apply = append_to("libraries"),
    help = "Link what the inputs refer to from this .ll or .bc file" },
  { "--policy", value = "POLICY", field = "policy", help = "A stock target's name or a Lua file" },
  { "--reflect", value = "KEY=N,...", apply = add_reflect,
    help = 'Answer __nvvm_reflect("KEY") with N' },
  { "--variants", value = "FILE", field = "variants_file",
    help = "Build a variant for each reflect map that this Lua file returns" },
  { "--axis", value = "KEY=N,...", apply = add_axis,
    help = "Build a variant for each combination of the axes' values" },
  { "--family-name", value = "NAME", field = "family_name",
    help = "Call the function that picks a variant NAME_pick; by default after the source" },
  { "--script-seconds", value = "N", apply = seconds_of("--script-seconds", "script_seconds"),
    help = "Stop a policy, a pipeline or another script that runs for longer" },
  { "--script-bytes", value = "SIZE", apply = size_of("--script-bytes", "script_bytes"),
    help = "Stop one that takes more memory, such as 100M" },
  { "--cache", value = "FOLDER", field = "cache", help = "Keep outputs here, and use them again" },
  { "--cache-size", value = "SIZE", apply = size_of("--cache-size", "cache_size"),
    help = "The most that the cache holds, such as 500M; by default 1G" },
  { "--cache-version", value = "TEXT", field = "cache_version",
    help = "Vouch for what scripts read and the cache cannot see" },
  { "--cache-report", field = "reports_cache", help = "Print whether the cache had the outputs" },
  { "--isolate", field = "isolate", help = "Compile in a child process, as IR is by default" },
  { "--no-isolate", apply = trust, help = "Trust the IR, and compile it in this process" },
  { "--time-limit", value = "SECONDS", apply = seconds_of("--time-limit", "time_limit"),
    help = "Stop a compile that takes longer; by default 60 in a child process" },
  { "--memory-limit", value = "SIZE", apply = size_of("--memory-limit", "memory_limit"),
    help = "Compile in a child process with this much memory; by default 4G" },
  { "--time-steps", apply = observe("time", switch_on), help = "Print the time of each step" },
  { "--dump-after", value = "STEP,...", apply = observe("dump_after", add_choices),
    help = "Print the IR after these steps: names, numbers or all" },
  { "--diff-after", value = "STEP,...", apply = observe("diff_after", add_choices),
    help = "Print what these steps change" },
  { "--verify-each", apply = observe("verify", switch_on), help = "Check the IR after each step" },
  { "--stop-after", value = "STEP", apply = observe("stop_after", step_choice),
    help = "Run no step after this one" },
  { "--bisect", value = "N", apply = observe("bisect", step_choice),
    help = "Run N steps, then only what machine code needs" },
  { "--include-float16-conversions", help = "Convert float16 in line, as is always done" },
  { "--woff", field = "hide_warnings", help = "Hide all warnings" },
  { "--wno-perf", field = "hide_performance_warnings", help = "Hide performance warnings" },
  { "--werror", field = "warnings_are_errors", help = "Treat warnings as errors" },
  { "--quiet", field = "is_quiet", help = "Show no diagnostics" },
  { "--colored-output", field = "is_coloured", help = "Show diagnostics in colour" },
  { "--error-limit", value = "N", apply = set_error_limit, help = "Show at most N errors" },
  { "-v", "--version", field = "show", constant = "version", help = "Print the version" },
  { "--help", field = "show", constant = "help", help = "Print this help" },
}
