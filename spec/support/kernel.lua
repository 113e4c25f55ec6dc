-- The one way in which specs compile and run kernels.
--
--   kernel.each_gang(function(gang)
--     local exports = gang:load [[export void f(uniform int x[]) { x[programIndex] = 1; }]]
--     it("fills a lane each", function()
--       local x = kernel.buffer("int", gang.width)
--       exports.f(x)
--       assert.same(gang:lanes(function() return 1 end), x:totable())
--     end)
--   end)
--
-- A spec works for any `gang.width`. `options` are always those of heddle.compile.
local assert = require "luassert"
local busted = require "busted"
local heddle = require "heddle"
local merge = require("heddle.tables").merge
local ptxas = require "spec.support.ptxas"

local kernel = { buffer = heddle.buffer }

local SOURCE_NAME = "spec.ispc"

local function request(source, options)
  return merge(source and { source = source, name = SOURCE_NAME }, options)
end

local function succeed(result, diagnostics)
  if not result then
    error("the kernel did not compile:\n" .. tostring(diagnostics), 0)
  end
  return result, diagnostics
end

--- Returns the program and its warnings, or fails the spec with the diagnostics' text.
--- `source` is nil when `options.file` names a file.
function kernel.compile(source, options)
  return succeed(heddle.compile(request(source, options)))
end

--- Likewise for text: `emit` is "ir", "assembly", "object", "header" or "preprocessed".
function kernel.translate(source, emit, options)
  return succeed(heddle.translate(request(source, merge(options, { emit = emit }))))
end

--- Returns the diagnostics of a source, then whether it compiled. `options.emit` defaults to "ir".
function kernel.diagnose(source, options)
  local text, diagnostics = heddle.translate(request(source, merge({ emit = "ir" }, options)))
  return diagnostics, text ~= nil
end

local function marked_diagnostics(source)
  local marks, line = {}, 0
  for text in (source .. "\n"):gmatch("(.-)\n") do
    line = line + 1
    for comment in text:gmatch("// ([^/]*)") do
      local severity, part = comment:match("^(%a+): (.-)%s*$")
      if ({ error = 1, warning = 1, performance = 1, note = 1 })[severity] then
        marks[#marks + 1] = { line = line, severity = severity, part = part }
      end
    end
  end
  return marks
end

--- Checks a source whose offending lines end in comments such as `// error: part of the message`,
--- with "warning", "performance" or "note" for the other severities; a line may have several.
--- Every mark must be met, and every error and warning must be marked. Notes and performance
--- warnings need marks only in a source that marks at least one of that severity.
function kernel.check_diagnostics(source, options)
  local diagnostics, compiled = kernel.diagnose(source, options)
  local marks, checked, problems = marked_diagnostics(source), { error = true, warning = true }, {}
  local has_error = false
  for _, mark in ipairs(marks) do
    checked[mark.severity] = true
    has_error = has_error or mark.severity == "error"
  end

  local function take_mark(diagnostic)
    for i, mark in ipairs(marks) do
      local same_place = mark.line == diagnostic.line and mark.severity == diagnostic.severity
      if same_place and diagnostic.message:find(mark.part, 1, true) then
        return table.remove(marks, i)
      end
    end
  end
  for _, diagnostic in ipairs(diagnostics) do
    if checked[diagnostic.severity] and not take_mark(diagnostic) then
      problems[#problems + 1] = "unexpected: " .. diagnostic.text
    end
  end
  for _, mark in ipairs(marks) do
    problems[#problems + 1] = ("missing: line %d: %s: %s"):format(
      mark.line,
      mark.severity,
      mark.part
    )
  end
  assert(#problems == 0, table.concat(problems, "\n"))
  assert.equal(not has_error, compiled)
  return diagnostics
end

--- A gang is one configuration: a width, a target and a pipeline.
local Gang = {}
Gang.__index = Gang

function Gang:options(options)
  return merge({ width = self.width, target = self.target, pipeline = self.pipeline }, options)
end

--- As kernel.compile, for this gang. What is simulated must also pass NVIDIA's assembler.
function Gang:compile(source, options)
  if self.target == "nvptx-sim" and ptxas.is_installed then
    ptxas.check((kernel.translate(source, "assembly", self:options(options))))
  end
  return kernel.compile(source, self:options(options))
end

--- For the body of a `describe`: returns a source's exports. The source is compiled when a spec
--- first names one, and closed when the block ends.
function Gang:load(source, options)
  local program
  busted.teardown(function()
    if program then
      program:close()
    end
  end)
  return setmetatable({}, {
    __index = function(_, name)
      program = program or self:compile(source, options)
      return program.exports[name]
    end,
  })
end

--- Returns { value_of(0), ..., value_of(width - 1) }.
function Gang:lanes(value_of)
  local values = {}
  for lane = 0, self.width - 1 do
    values[lane + 1] = value_of(lane)
  end
  return values
end

--- Returns a function that gives integers from `low` to `high`, the same ones for the same seed.
function kernel.random(seed)
  local state = seed
  return function(low, high)
    state = state * 6364136223846793005 + 1442695040888963407
    return low + ((state ~ (state >> 29)) * 0x2545f4914f6cdd1d >> 16) % (high - low + 1)
  end
end

--- Returns the masks to run under, each as { name, on, buffer }: `on[lane]` is a boolean, with
--- lanes from 0, and `buffer` holds an int for each, for `if (on[programIndex])` in the kernel.
function Gang:masks()
  local random, masks = kernel.random(self.width), {}
  local function add(name, is_on)
    local on = {}
    local ints = self:lanes(function(lane)
      on[lane] = is_on(lane)
      return on[lane] and 1 or 0
    end)
    masks[#masks + 1] = { name = name, on = on, buffer = kernel.buffer("int", ints) }
  end
  -- stylua: ignore start
  add("no lanes", function() return false end)
  add("the first lane", function(lane) return lane == 0 end)
  add("the last lane", function(lane) return lane == self.width - 1 end)
  add("even lanes", function(lane) return lane % 2 == 0 end)
  add("odd lanes", function(lane) return lane % 2 == 1 end)
  add("all lanes", function() return true end)
  add("a few random lanes", function() return random(1, 3) == 1 end)
  add("most random lanes", function() return random(1, 4) > 1 end)
  -- stylua: ignore end
  return masks
end

local function add_gang(gangs, target, width, pipeline)
  local gang = { width = width, target = target, pipeline = pipeline }
  gang.name = ("at %d lanes on #%s #%s"):format(width, target, pipeline)
  gang.is_gpu = gangs == kernel.gpu_gangs
  table.insert(gangs, setmetatable(gang, Gang))
end

--- Every configuration for the CPU, and for a GPU. A width whose target this CPU cannot run uses
--- the host's instructions. HEDDLE_GANGS chooses other targets and widths.
kernel.gangs, kernel.gpu_gangs = {}, {}
local GANGS = os.getenv("HEDDLE_GANGS") or "sse4:4 avx2:8 avx512:16 nvptx-sim:32 nvptx:32"
for name, lanes in GANGS:gmatch("([%w-]+):(%d+)") do
  local is_gpu = name:find("^nvptx")
  local target = (is_gpu or heddle.supports(name)) and name or "host"
  for _, pipeline in ipairs { "debug", is_gpu and "nvptx" or "release" } do
    add_gang(is_gpu and kernel.gpu_gangs or kernel.gangs, target, tonumber(lanes), pipeline)
  end
end

local function describe_each(gangs, body)
  for _, gang in ipairs(gangs) do
    busted.describe(gang.name, function()
      if heddle.supports(gang.target) then
        body(gang)
      elseif gang.pipeline ~= "debug" then
        busted.pending("needs a GPU")
      end
    end)
  end
end

--- Runs `body(gang)` as the body of a `describe` for each configuration. Each is tagged with its
--- target and pipeline, as in `busted --tags=avx2`.
function kernel.each_gang(body)
  describe_each(kernel.gangs, body)
  describe_each(kernel.gpu_gangs, body)
end

function kernel.each_cpu_gang(body)
  describe_each(kernel.gangs, body)
end

function kernel.each_gpu_gang(body)
  describe_each(kernel.gpu_gangs, body)
end

return kernel
