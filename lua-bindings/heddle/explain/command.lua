-- `heddle explain`.
local arguments = require "heddle.arguments"
local check = require "heddle.check"
local compile_flags = require "heddle.flags"
local explain = require "heddle.explain"
local intercept = require "heddle.intercept"
local messages = require "heddle.messages"
local native = require "heddle.native"
local outputs = require "heddle.outputs"
local processes = require "heddle.processes"
local response_files = require "heddle.response_files"
local tables = require "heddle.tables"
local views = require "heddle.explain.view"

local USAGE = [[
usage: heddle explain KERNEL [FLAG...]                     what became of each line
       heddle explain [KERNEL] SCRIPT.lua [FLAG...] [-- ARG...]  and its lanes, as the script runs

It takes the flags of a compile that shape the code, and these:

]]
--- The flags of a compile that are about outputs, of which there are none.
local REFUSED = [[ -h --emit-obj --emit-asm --emit-llvm --emit-llvm-text -E -M -MF -MT -MMM
  --no-pragma-once --pragma-once --cache --cache-size --cache-version --cache-report -v
  --variants --axis --family-name ]]

---@param settings table
---@param list string
local function add_lines(settings, list)
  settings.view.lines = settings.view.lines or {}
  for entry in (list .. ","):gmatch("(.-),") do
    local first, last = (entry:find("-", 1, true) and entry or entry .. "-" .. entry):match(
      "^(%d+)%-(%d+)$"
    )
    first, last = math.tointeger(tonumber(first)), math.tointeger(tonumber(last))
    if not (first and last and first >= 1 and first <= last) then
      check.fail("'--lines' takes N or FIRST-LAST, got '%s'", entry)
    end
    table.insert(settings.view.lines, { first, last })
  end
end

---@param settings table
---@param list string
local function add_functions(settings, list)
  settings.view.functions = settings.view.functions or {}
  for name in (list .. ","):gmatch("(.-),") do
    table.insert(settings.view.functions, name)
  end
end

---@param settings table
---@param amount string
local function set_assembly(settings, amount)
  settings.view.assembly = check.one_of("none", "brief", "main", "all")(amount, "'--asm'")
end

-- stylua: ignore
---@type heddle.Flag[]
local OWN_FLAGS = {
  { "-o", "--outfile", value = "FILE", field = "output",
    help = "Write it here; a name that ends in .html gets a page" },
  { "--function", value = "NAME,...", apply = add_functions, help = "Show only these functions" },
  { "--lines", value = "N-M,...", apply = add_lines, help = "Show only these lines" },
  { "--asm", value = "AMOUNT", apply = set_assembly, help = "none, brief, main or all" },
}

---@return heddle.Flag[]
local function all_flags()
  local flags = { table.unpack(OWN_FLAGS) }
  for _, flag in ipairs(compile_flags) do
    local function refuse()
      check.fail("'%s' is not supported by 'explain'", flag[1])
    end
    local is_refused = REFUSED:find(" " .. flag[1]:gsub("%-", "%%-") .. "%s")
    flags[#flags + 1] = is_refused and tables.merge(flag, { field = false, apply = refuse }) or flag
  end
  return flags
end

---@param input string
---@param output? string
local function check_spared(input, output)
  if outputs.overwrites(output, input) then
    check.fail("the output would overwrite the source '%s'", input)
  end
end

---@class heddle.ExplainJob
---@field settings heddle.Settings
---@field view heddle.View
---@field output? string
---@field is_page? boolean
---@field script? table<integer, string> with its arguments

---@param words string[]
---@param settle fun(settings: heddle.Settings, files: string[]): heddle.Settings
---@return heddle.ExplainJob
local function prepare(words, settle)
  local stop = 2
  while words[stop] and words[stop] ~= "--" do
    stop = stop + 1
  end
  local settings, files = { view = {} }, {} ---@type table, string[]
  local script = table.move(words, stop + 1, #words, 1, { [-2] = words[0], [-1] = words[1] })
  local own_words = response_files.expand(table.move(words, 2, stop - 1, 1, {}))
  for _, operand in ipairs(arguments.parse(all_flags(), own_words, settings)) do
    if not operand:find("%.lua$") then
      files[#files + 1] = operand
    else
      files[#files + 1], script[0] = script[0], operand -- an earlier one is a kernel
    end
  end
  local output = settings.output ~= "-" and settings.output or nil
  local job = { settings = settings, view = settings.view, output = output }
  job.script, job.is_page = script[0] and script, output and output:lower():find("%.html?$") ~= nil
  settings.view, settings.output = nil, nil
  if settings.show then
    return job
  elseif not (files[1] or script[0]) then
    check.fail("'explain' needs a kernel or a script")
  elseif words[stop] and not script[0] then
    check.fail("what follows '--' is for a script, and none was given")
  elseif settings.targets and settings.targets[2] then
    check.fail("'explain' takes one target")
  elseif job.is_page and job.view.assembly then
    check.fail("'--asm' is for text; a page has all the assembly")
  elseif files[1] == "-" then
    check.fail("'explain' needs a file, not standard input")
  elseif script[0] and (files[2] or settings.libraries or settings.observe) then
    check.fail("with a script, 'explain' takes one kernel's file, and cannot link or watch steps")
  end
  for _, input in ipairs { script[0] or "", table.unpack(files) } do
    check_spared(input, output)
  end
  job.settings = settle(settings, files[1] and files or { script[0] })
  job.settings.file = files[1]
  return job
end

--- A script's request with the command's flags laid over it.
---@param request heddle.Request
---@param settings heddle.Settings
---@return heddle.Request
local function overlay(request, settings)
  local merged = tables.merge(request)
  if settings.target or settings.cpu or settings.policy then
    merged.target, merged.cpu, merged.policy, merged.width = nil, nil, nil, nil
  end
  merged = tables.merge(merged, settings) --[[@as heddle.Request]]
  merged.file, merged.is_ir, merged.link = request.file, request.is_ir, request.link
  for _, field in ipairs { "defines", "include_paths" } do
    local own, more = request[field] or {}, settings[field] or {}
    merged[field] = table.move(more, 1, #more, #own + 1, { table.unpack(own) })
  end
  merged.reflect = require("heddle.reflect_map").overlay(request.reflect, settings.reflect)
  return merged
end

--- A script may spell the kernel's path in another way, or read it itself, so texts are compared.
---@param job heddle.ExplainJob
---@param context heddle.native.Context
---@return heddle.Explanation[]? explanations nil if the script is itself a kernel
local function measure(job, context)
  local file, script = job.settings.file, job.script --[[@as table]]
  local wanted = file and (context:find_file(file) or check.fail("cannot read '%s'", file))
  local result
  local explanations = explain.measure(function(hook)
    result = intercept.run(script, hook)
  end, function(request)
    local is_wanted = not file
      or wanted == (request.file and context:find_file(request.file) or request.source)
    return is_wanted and overlay(request, job.settings) or nil
  end)
  local is_kernel = type(result) == "function" or type(result) == "table" and result.build
  if not explanations[1] and not file and is_kernel then
    return nil
  elseif not explanations[1] then
    check.fail(
      "'%s' compiled %s with heddle.compile",
      script[0],
      file and ("nothing of '%s'"):format(file) or "no kernel"
    )
  end
  return explanations
end

---@param text string
---@return string
local function printable_lines(text)
  return (text:gsub("[^\n]+", views.printable))
end

---@param settings heddle.Settings
---@param diagnostics heddle.Diagnostic[]
local function show(settings, diagnostics)
  local shown = {}
  for _, diagnostic in ipairs(diagnostics) do
    -- The explanation says all that a performance warning does.
    if diagnostic.severity ~= "performance" then
      shown[#shown + 1] = tables.merge(diagnostic, { text = printable_lines(diagnostic.text) })
    end
  end
  messages.show(settings, shown)
end

---@param job heddle.ExplainJob
---@return boolean succeeded
local function explain_and_write(job)
  local settings = job.settings
  local context <close> = native.context {}
  local explanations = job.script and measure(job, context)
  if not explanations then
    settings.file = settings.file or job.script[0]
    local explanation, diagnostics = explain.request(settings)
    show(settings, diagnostics)
    explanations = { explanation }
  end
  if not explanations[1] then
    return false
  end
  for _, explanation in ipairs(explanations) do
    for _, file in ipairs(explanation.files) do
      check_spared(file.name, job.output)
    end
  end
  job.view.colour = settings.is_coloured
    or not job.output
      and (os.getenv("NO_COLOR") or "") == ""
      and os.getenv("TERM") ~= "dumb"
      and processes.is_terminal(1)
  local text =
    require(job.is_page and "heddle.explain.page" or "heddle.explain.text")(explanations, job.view)
  if not job.output then
    outputs.print(text)
  elseif not context:write_files { job.output, text } then
    show(settings, context:diagnostics())
    return false
  end
  return true
end

---@param job heddle.ExplainJob
---@return boolean succeeded
local function execute(job)
  if job.settings.show then
    outputs.print(USAGE .. arguments.help(OWN_FLAGS))
    return true
  end
  local returned, result = pcall(explain_and_write, job)
  if not returned then
    error(printable_lines(tostring(result)), 0)
  end
  return result
end

return { prepare = prepare, execute = execute }
