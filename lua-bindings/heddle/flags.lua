-- The flags of a compile, in ISPC's spelling. They fill in a heddle.Settings.
local Observer = require "heddle.pipeline_observer"
local check = require "heddle.check"
local pass_list = require "heddle.pass_list"
local scripts = require "heddle.scripts"

---@class heddle.Settings: heddle.Request
---@field output? string
---@field header? string
---@field emit? heddle.Output
---@field is_unoptimized? boolean
---@field passes? string
---@field libraries? string[]
---@field wants_ptx? boolean
---@field show? "help"|"version"

--- ISPC's name for an instruction set, and the stock policy for it.
local ISPC_FAMILIES = { sse4 = "sse4", ["sse4.2"] = "sse4", avx2 = "avx2", avx512skx = "avx512" }
local MASK_BITS = { [""] = true, i8 = true, i16 = true, i32 = true, i64 = true }
local WIDTHS = { ["4"] = 4, ["8"] = 8, ["16"] = 16, ["32"] = 32, ["64"] = 64 }

--- The size of a mask's elements in an ISPC name is only a hint, so it chooses nothing here.
---@param settings heddle.Settings
---@param name string
local function set_target(settings, name)
  local family, mask, width = name:match("^([%w.]+)%-(i?%d*)x(%d+)$")
  if ISPC_FAMILIES[family] and MASK_BITS[mask] and WIDTHS[width] then
    settings.target, settings.width = ISPC_FAMILIES[family], WIDTHS[width]
    return
  elseif name:find(",", 1, true) and not scripts.is_path(name) then
    check.fail("'--target=%s' is not supported: give one target", name)
  end
  settings.target, settings.width = ISPC_FAMILIES[name] or name, nil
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

---@param name string
local function check_architecture(_, name)
  if name ~= "x86-64" and name ~= "x86_64" then
    check.fail("'--arch=%s' is not supported; the only architecture is x86-64", name)
  end
end

---@param settings heddle.Settings
---@param name string
local function set_optimization(settings, name)
  if name ~= "disable-assertions" then
    check.fail("'--opt=%s' is not supported; the only one is disable-assertions", name)
  end
  settings.disable_assertions = true
end

---@param settings heddle.Settings
---@param digit string
local function set_dwarf_version(settings, digit)
  if not digit:find("^[2-5]$") then
    check.fail("'--dwarf-version' takes 2, 3, 4 or 5, got '%s'", digit)
  end
  settings.dwarf_version = math.tointeger(tonumber(digit))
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
  { "--target", value = "TARGET", apply = set_target,
    help = "sse4, avx2, avx512, host (the default), nvptx, or as in avx2-i32x16" },
  { "--cpu", "--device", value = "CPU", field = "cpu",
    help = "Use this CPU's instructions and costs" },
  { "--arch", value = "x86-64", apply = check_architecture, help = "The only architecture" },
  { "--pic", "--PIC", help = "Make position-independent code, as is always done" },
  { "-O0", field = "is_unoptimized", help = "Do not optimize: use the debug pipeline" },
  { "-O1", "-O2", "-O3", apply = optimize, help = "Use the policy's pipeline (the default)" },
  { "--opt", value = "disable-assertions", apply = set_optimization,
    help = "Leave out every assert" },
  { "-g", field = "debug_info", help = "Add debug info" },
  { "--dwarf-version", value = "N", apply = set_dwarf_version,
    help = "Add debug info in this version of DWARF, from 2 to 5 (the default)" },
  { "--instrument", field = "instrument",
    help = "Call ISPCInstrument at functions, varying control flow, gathers and scatters" },
  { "--pipeline", value = "PIPELINE", field = "pipeline",
    help = "debug, release, nvptx or a Lua file" },
  { "--passes", value = "PASS,...", field = "passes",
    help = "Run just these, Heddle's or LLVM's, in place of a pipeline" },
  { "--link-needed", value = "FILE", apply = append_to("libraries"),
    help = "Link what the inputs refer to from this .ll or .bc file" },
  { "--policy", value = "POLICY", field = "policy", help = "A stock target's name or a Lua file" },
  { "--reflect", value = "KEY=N,...", apply = add_reflect,
    help = 'Answer __nvvm_reflect("KEY") with N' },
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
  { "--woff", field = "hide_warnings", help = "Hide all warnings" },
  { "--wno-perf", field = "hide_performance_warnings", help = "Hide performance warnings" },
  { "--werror", field = "warnings_are_errors", help = "Treat warnings as errors" },
  { "--version", field = "show", constant = "version", help = "Print the version" },
  { "--help", field = "show", constant = "help", help = "Print this help" },
}
