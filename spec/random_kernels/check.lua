-- Checks the programs of a range of seeds against their references, and reduces those that fail.
local Program = require "spec.random_kernels.program"
local guarded = require "guarded"
local heddle = require "heddle"

local check = {}

--- So many seeds in a row share a target and a compile.
local BATCH = 10
local TARGETS = { "sse4", "avx2", "avx512" }
local OTHER_WIDTHS = { sse4 = { 8, 16 }, avx2 = { 4, 16 }, avx512 = { 8, 32 } }
local RACING_CALLS = 20

local function options_for(seed)
  local batch = (seed - 1) // BATCH
  local target = TARGETS[batch % #TARGETS + 1]
  return {
    target = heddle.supports(target) and target or "host",
    width = OTHER_WIDTHS[target][batch % 7 - 4],
    disable_fma = batch % 2 == 1,
    policy = batch % 5 == 4 and { large_module = 0 } or nil,
  }
end

local function generate(seed, dropped)
  return Program.new(seed, not options_for(seed).disable_fma, dropped)
end

local function compare(image, bytes, name)
  for i = 1, bytes == image.expected and 0 or #bytes do
    local got, expected = bytes:byte(i), image.expected:byte(i)
    if got ~= expected then
      error(("byte %d of %s is %d, not %d"):format(image.low + i - 1, name, got, expected), 0)
    end
  end
end

local function check_run(program, export, run, at_end, racing_calls)
  local function call(...)
    return export(run[1], run[2], run[3], run[4], ...)
  end
  local result, contents, strayed = guarded.run(call, run.images, at_end, racing_calls)
  for number, image in ipairs(run.images) do
    compare(image, contents[number], program.arrays[number].name)
  end
  assert(result == run.result, ("it returns %d, not %d"):format(result, run.result))
  assert(not strayed, "it writes bytes that the source does not")
end

local function check_programs(programs, note)
  local sources, runs, baked, run_count = {}, {}, {}, 0
  for i, program in ipairs(programs) do
    note("the reference of seed " .. program.seed)
    sources[i], runs[i] = program.source, program:runs()
    run_count = run_count + #runs[i]
    local run = program.seed % 4 == 0 and runs[i][program.seed % 5 + 1]
    baked[program.name] = run and { w = run[1], s = run[3], u = run[4] } or nil
  end
  for _, pipeline in ipairs { "release", "debug" } do
    local options, is_release = options_for(programs[1].seed), pipeline == "release"
    local label = ("%s on %s%s%s%s"):format(
      pipeline,
      options.target,
      options.width and "-x" .. options.width or "",
      options.disable_fma and " without FMA" or "",
      options.policy and " as a large module" or ""
    )
    options.source, options.pipeline = table.concat(sources), pipeline
    options.codegen_level, options.hide_warnings = not is_release and 0 or nil, true
    options.specialize = is_release and baked or nil
    note(label .. ", compiling")
    local compiled, diagnostics = heddle.compile(options)
    assert(compiled, tostring(diagnostics))
    for i, program in ipairs(programs) do
      local export = compiled.exports[program.name]
      for number, run in ipairs(runs[i]) do
        note(("%s, seed %d, w, h, s, u = %s"):format(label, program.seed, table.concat(run, ", ")))
        check_run(
          program,
          export,
          run,
          true,
          is_release and number == #runs[i] and RACING_CALLS or 0
        )
        if is_release then
          check_run(program, export, run, false, 0)
        end
      end
    end
  end
  note(tostring(run_count))
end

local function isolated(programs)
  return guarded.isolate(function(note)
    check_programs(programs, note)
  end)
end

--- Calls `each(from, to)` for the batches of a range such as "1-1000".
function check.each_batch(range, each)
  local first, last = range:match("^(%d+)-(%d+)$")
  first, last = assert(tonumber(first), "seeds must look like 1-1000"), tonumber(last)
  while first <= last do
    local to = math.min(last, first + -first % BATCH)
    each(first, to)
    first = to + 1
  end
end

--- Returns a list of failures, each with its `seed` and `cause`, then the processor's seconds, and
--- how many runs were checked if none failed.
function check.batch(from, to)
  local programs, failures = {}, {}
  for seed = from, to do
    programs[#programs + 1] = generate(seed)
  end
  local passed, note, seconds = isolated(programs)
  if passed then
    return failures, seconds, tonumber(note)
  end
  for _, program in ipairs(programs) do
    local passed_alone, cause = isolated { program }
    failures[#failures + 1] = not passed_alone and { seed = program.seed, cause = cause } or nil
  end
  failures[1] = failures[1] or { seed = from, cause = "only with its batch: " .. note }
  return failures, seconds, 0
end

--- Drops the parts of a seed's program that its failure does not need. Returns source and cause.
function check.reduce(seed)
  local dropped, program = {}, generate(seed)
  local passed, cause = isolated { program }
  for part = passed and 0 or program.parts, 1, -1 do
    dropped[part] = true
    local smaller = generate(seed, dropped)
    if #smaller.source < #program.source then
      local is_cured, smaller_cause = isolated { smaller }
      if not is_cured and smaller_cause:match("^[^,]*") == cause:match("^[^,]*") then
        program, cause = smaller, smaller_cause
      end
    end
    dropped[part] = program == smaller or nil
  end
  return program.source, passed and "it passes" or cause
end

return check
