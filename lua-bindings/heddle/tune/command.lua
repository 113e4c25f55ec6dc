-- `heddle tune`: its flags, and its progress on standard error.
local arguments = require "heddle.arguments"
local check = require "heddle.check"
local outputs = require "heddle.outputs"
local processes = require "heddle.processes"
local tune = require "heddle.tune"

local USAGE = [[
usage: heddle tune SCRIPT [FLAG...] [ARG...] [-- ARG...]

Runs the script once, and searches for the policy that makes its calls of kernels fastest.

]]
local BAR_WIDTH, CLEAR_LINE, PLAIN_LINES = 24, "\r\27[K", 5

---@param flag string
---@param field string
---@param scale number
---@return fun(settings: table, value: string)
local function amount(flag, field, scale)
  return function(settings, value)
    settings[field] = scale * tune.check_amount(tonumber(value) or value, "'" .. flag .. "'")
  end
end

-- stylua: ignore
---@type heddle.Flag[]
local FLAGS = {
  { "-o", "--output", value = "FILE", field = "output",
    help = "write the policy there; by default SCRIPT.tuned.lua" },
  { "--budget", value = "SECONDS", apply = amount("--budget", "budget", 1),
    help = "search for at most so long; by default " .. tune.DEFAULTS.budget },
  { "--tolerance", value = "X", apply = amount("--tolerance", "tolerance", 1),
    help = "let floating-point results differ by so much; by default, no bit" },
  { "--min-gain", value = "PERCENT", apply = amount("--min-gain", "min_gain", 0.01),
    help = ("keep no choice that gains less; by default %g"):format(100 * tune.DEFAULTS.min_gain) },
  { "--vary", value = "CHOICE,...", help = "try only these choices, as in width,gangs",
    apply = function(settings, value)
      settings.vary = settings.vary or {}
      for name in value:gmatch("[^,]+") do
        table.insert(settings.vary, name)
      end
    end },
  { "--space", value = "FILE", field = "space", help = "take the choices from a Lua file" },
  { "--export", value = "NAME", field = "export", help = "time only the calls of this export" },
  { "-q", "--quiet", field = "is_quiet", help = "show no progress" },
  { "--help", field = "wants_help", help = "show this" },
}

---@param state heddle.TuneProgress
local function draw_bar(state)
  local filled = math.floor(BAR_WIDTH * math.min(1, state.seconds / state.budget))
  local bar = ("#"):rep(filled) .. ("-"):rep(BAR_WIDTH - filled)
  local format = CLEAR_LINE .. "[%s] %.0f/%g s, %d tried, best %.2fx"
  io.stderr:write(format:format(bar, state.seconds, state.budget, state.tried, state.gain))
end

--- Gives a line for each new best, and a few more as time passes.
---@return fun(state: heddle.TuneProgress)
local function plain_lines()
  local shown = 0
  return function(state)
    local due = PLAIN_LINES * state.seconds // state.budget
    if state.news or due > shown then
      local news = state.news and ": " .. state.news or ""
      local format = "%.1f s, %d tried, best %.2fx%s\n"
      io.stderr:write(format:format(state.seconds, state.tried, state.gain, news))
      shown = due
    end
  end
end

---@param words string[]
---@return table
local function prepare(words)
  local last = 1
  while words[last + 1] and words[last + 1] ~= "--" do
    last = last + 1
  end
  local settings = {}
  local is_parsed, operands =
    pcall(arguments.parse, FLAGS, table.move(words, 2, last, 1, {}), settings)
  if not is_parsed then
    local hint = "%0; the script's own flags follow '--'"
    check.fail("%s", (tostring(operands):gsub("is not supported$", hint)))
  end
  table.move(words, last + 2, #words, #operands + 1, operands)
  settings.script, settings.arguments = table.remove(operands, 1), operands
  if settings.script then
    settings.output = settings.output or settings.script:gsub("%.lua$", "") .. ".tuned.lua"
  elseif not settings.wants_help then
    check.fail("'tune' needs a script")
  end
  if settings.output == "-" then
    check.fail("'tune' writes its policy to a file, not to standard output")
  end
  return settings
end

---@param settings table
---@return boolean succeeded
local function execute(settings)
  if settings.wants_help then
    outputs.print(USAGE .. arguments.help(FLAGS))
    return true
  end
  local has_bar = not settings.is_quiet and processes.is_terminal(2)
  settings.progress = has_bar and draw_bar or not settings.is_quiet and plain_lines() or nil
  settings.is_quiet = nil
  local succeeded, result = pcall(tune.run, settings)
  io.stderr:write(has_bar and CLEAR_LINE or "")
  if not succeeded then
    error(result, 0)
  end
  outputs.print(("%s\nWrote %s\n"):format(result.summary, settings.output))
  return true
end

---@type heddle.Command
return { prepare = prepare, execute = execute }
