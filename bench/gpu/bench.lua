-- Builds kernels with Heddle and their CUDA twins with nvcc, compares the machine code, checks that
-- they agree, and times both in one run. It needs no Lua package, so it runs from a packed kit.
local arguments = require("heddle.arguments")
local count_sass = require("bench.gpu.sass")
local describe = require("bench.description")
local heddle = require("heddle")
local statistics = require("bench.statistics")

local TWINS, FOLDER = "bench/gpu/twins/", "build/gpu-bench/"
local C_TYPES = { f32 = "float", i32 = "int", u8 = "int" }
local SANITIZERS = { "memcheck", "racecheck", "synccheck" }
local USAGE = "usage: ./dev bench --gpu [FLAG...] [KERNEL...]\n\n"

-- stylua: ignore
---@type heddle.Flag[]
local FLAGS = {
  { "--gpu", help = "Measure against CUDA. Above 1, Heddle is faster" },
  { "--static", field = "is_static", help = "Only compare the machine code, which needs no GPU" },
  { "--sanitize", field = "sanitizes", help = "Run under compute-sanitizer, and time nothing" },
  { "--cpu", value = "GPU", field = "cpu", help = "Compile for this GPU (default: sm_90)" },
  { "--policy", value = "FILE", field = "policy", help = "A policy for Heddle" },
  { "--rounds", value = "N", field = "rounds", help = "Turns that each build gets (default: 15)" },
  { "--help", field = "shows_help", help = "Print this help" },
}

local options = { cpu = "sm_90", rounds = "15" }

---@class GpuKernel: Description
---@field name string
---@field stem string of its files
---@field compile_seconds number
---@field spreads boolean

---@param word string|number
---@return string
local function quote(word)
  return "'" .. tostring(word):gsub("'", [['\'']]) .. "'"
end

--- Starts a command, and returns a function that waits for its output.
---@param words (string|number)[]
---@return fun(): string
local function start(words)
  local quoted = {}
  for i, word in ipairs(words) do
    quoted[i] = quote(word)
  end
  local process = assert(io.popen("exec " .. table.concat(quoted, " ") .. " 2>&1"))
  return function()
    local output = process:read("a")
    return process:close() and output or error(output .. "failed: " .. table.concat(words, " "), 0)
  end
end

---@param words (string|number)[]
---@return string output
local function run(words)
  return start(words)()
end

---@param path string
---@param text string
local function write_file(path, text)
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(text))
end

---@param name string
---@return GpuKernel
local function compile(name)
  local kernel = describe(TWINS .. name .. ".cu") --[[@as GpuKernel]]
  local before = os.clock()
  local ptx, diagnostics = heddle.translate {
    file = "bench/kernels/" .. name .. ".ispc",
    target = "nvptx",
    cpu = options.cpu,
    policy = options.policy,
    emit = "assembly",
  }
  kernel.name, kernel.stem, kernel.compile_seconds = name, FOLDER .. name, os.clock() - before
  ptx = ptx or error(tostring(diagnostics), 0)
  write_file(kernel.stem .. ".ptx", ptx)
  kernel.spreads = not ptx:find("// heddle%-launch[^\n]* grid=0 ")
  return kernel
end

---@param kernels GpuKernel[]
local function build_twins(kernels)
  local running, cores = {}, tonumber(run { "nproc" })
  for i, kernel in ipairs(kernels) do
    local source, object = TWINS .. kernel.name .. ".cu", kernel.stem .. ".o"
    running[#running + 1] =
      start { "nvcc", "-O3", "-arch", options.cpu, "-c", source, "-o", object }
    while #running >= (i == #kernels and 1 or cores) do
      table.remove(running, 1)()
    end
  end
end

-- stylua: ignore
local COLUMNS = {
  "instructions", "inner", "registers", "stack", "loads", "cached", "stores", "wide", "syncs",
}

---@param kernels GpuKernel[]
local function compare_code(kernels)
  local function row(name, cell_of, last)
    local cells = { ("%-13s"):format(name) }
    for _, column in ipairs(COLUMNS) do
      cells[#cells + 1] = ("%" .. math.max(#column, 7) .. "s"):format(cell_of(column))
    end
    print(table.concat(cells, "  ") .. ("%8s"):format(last))
  end
  print(("Machine code for %s, as Heddle/nvcc"):format(options.cpu))
  row("", tostring, "PTX ms")
  for _, kernel in ipairs(kernels) do
    run { "ptxas", "-arch", options.cpu, kernel.stem .. ".ptx", "-o", kernel.stem .. ".cubin" }
    local ours = count_sass(run { "cuobjdump", "-sass", "-res-usage", kernel.stem .. ".cubin" })
    local twin = count_sass(run { "cuobjdump", "-sass", "-res-usage", kernel.stem .. ".o" })
    row(kernel.name, function(column)
      return ours[column] .. "/" .. twin[column]
    end, ("%.0f"):format(1e3 * kernel.compile_seconds))
  end
end

---@param kernels GpuKernel[]
local function build_harness(kernels)
  local lines = { "#include <string.h>", "void call_twin(const char *name, void **at) {" }
  local command = { "nvcc", "-O2", "-arch", options.cpu, "-Icore/include", "-o" }
  table.insert(command, FOLDER .. "harness")
  for _, kernel in ipairs(kernels) do
    local types, values = {}, {}
    for i, argument in ipairs(kernel.arguments) do
      types[i] = argument.role == "scalar" and C_TYPES[argument.element] or "void *"
      values[i] = ("*(%s *)at[%d]"):format(types[i], i - 1)
    end
    local name = kernel.name
    lines[#lines + 1] = ("void twin_%s(%s);"):format(name, table.concat(types, ", "))
    lines[#lines + 1] = ("if (!strcmp(name, %q))"):format(name)
    lines[#lines + 1] = ("twin_%s(%s);"):format(name, table.concat(values, ", "))
    command[#command + 1] = kernel.stem .. ".o"
  end
  write_file(FOLDER .. "twins.c", table.concat(lines, "\n") .. "\n}\n")
  local rest = { "bench/gpu/harness.cu", FOLDER .. "twins.c", "build/lib/libheddle-runtime.a" }
  run(table.move(rest, 1, #rest, #command + 1, command))
end

--- Raises unless the results agree. Returns the milliseconds of each round.
---@param kernel GpuKernel
---@param rounds string
---@param command string[] what runs the harness, if anything
---@return number[] ours
---@return number[] twins
local function run_harness(kernel, rounds, command)
  local order = kernel.is_unordered and "unordered" or "ordered"
  local words = { FOLDER .. "harness", kernel.name, kernel.stem .. ".ptx", rounds, order }
  for _, it in ipairs(kernel.arguments) do
    local parts = { it.role, it.element, it.count or it.value, it.low or 0, it.high or 0 }
    words[#words + 1] = table.concat(parts, ":")
  end
  local output = "\n" .. run(table.move(words, 1, #words, #command + 1, command))
  local share = tonumber(output:match("\n([%d.e-]+)\n")) or error(output, 0)
  if share > kernel.outliers then
    error(("%s differs from its twin in %.3g%% of its results"):format(kernel.name, 100 * share), 0)
  end
  local ours, twins = {}, {}
  for twin, our in output:gmatch("\n([%d.e+-]+) ([%d.e+-]+)") do
    twins[#twins + 1], ours[#ours + 1] = tonumber(twin), tonumber(our)
  end
  return ours, twins
end

--- A failure is printed, and the other kernels still run.
---@param kernels GpuKernel[]
---@param work fun(kernel: GpuKernel)
---@return boolean succeeded
local function try_each(kernels, work)
  local succeeded = true
  for _, kernel in ipairs(kernels) do
    local returned, problem = pcall(work, kernel)
    if not returned then
      succeeded = false
      print(("%-13s FAILED: %s"):format(kernel.name, problem))
    end
  end
  return succeeded
end

---@param kernel GpuKernel
local function sanitize(kernel)
  for _, tool in ipairs(SANITIZERS) do
    run_harness(kernel, "0", { "compute-sanitizer", "--tool", tool, "--error-exitcode", "1" })
  end
  print(("%-13s clean under %s"):format(kernel.name, table.concat(SANITIZERS, ", ")))
end

---@param kernels GpuKernel[]
---@return boolean succeeded
local function time(kernels)
  local ratios = {}
  print(("%-13s%11s%11s%8s%8s"):format("", "nvcc us", "Heddle us", "speed", "spread"))
  local succeeded = try_each(kernels, function(kernel)
    local ours, twins = run_harness(kernel, options.rounds, {})
    local ratio, spread = statistics.speed_up(ours, twins)
    ratios[#ratios + 1] = kernel.spreads and ratio or nil
    -- stylua: ignore
    print(("%-13s%11.1f%11.1f%7.3fx%7.0f%%%s"):format(
      kernel.name, 1e3 * statistics.quantile(twins, 0.5), 1e3 * statistics.quantile(ours, 0.5),
      ratio, 100 * spread, kernel.spreads and "" or "  on one warp, and not in the mean"
    ))
  end)
  if #ratios > 0 then
    local mean, worst = statistics.geometric_mean(ratios), math.min(table.unpack(ratios))
    print(("geomean of %d: %.2f; worst=%.2f"):format(#ratios, mean, worst))
  end
  return succeeded
end

---@return boolean succeeded
local function main()
  local names, kernels = arguments.parse(FLAGS, { table.unpack(arg) }, options), {}
  if options.shows_help then
    io.write(USAGE, arguments.help(FLAGS))
    return true
  elseif not options.rounds:find("^[1-9]%d*$") then
    error("'--rounds' takes a positive integer", 0)
  elseif options.is_static and options.sanitizes then
    error("'--static' cannot be combined with '--sanitize'", 0)
  end
  for name in (#names == 0 and run { "ls", TWINS } or ""):gmatch("([%w_]+)%.cu\n") do
    names[#names + 1] = name
  end
  run { "mkdir", "-p", FOLDER }
  for i, name in ipairs(names) do
    kernels[i] = compile(name)
  end
  build_twins(kernels)
  compare_code(kernels)
  if options.is_static then
    return true
  end
  build_harness(kernels)
  local has_gpu, device = pcall(run, { FOLDER .. "harness" })
  if not has_gpu then
    error("\nAll was built, but nothing can be timed: " .. device:match("[^\n]*"), 0)
  end
  io.write("\n", device)
  if options.sanitizes then
    return try_each(kernels, sanitize)
  end
  return time(kernels)
end

io.stdout:setvbuf("line")
local returned, result = pcall(main)
if not returned then
  io.stderr:write(tostring(result), "\n")
end
os.exit(returned and result)
