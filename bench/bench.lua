-- Builds kernels with ISPC and with Heddle, checks that they agree, and times both in one run.
-- docs/performance.md gives the method.
local Workload = require("bench.workload")
local argparse = require("argparse")
local dir = require("pl.dir")
local heddle = require("heddle")
local native = require("bench_native")
local statistics = require("bench.statistics")
local utils = require("pl.utils")

local geometric_mean, quantile = statistics.geometric_mean, statistics.quantile
local speed_up = statistics.speed_up

local ISAS = { "sse4", "avx2", "avx512" }
-- The first of each list is the native width.
local ISPC_TARGETS = {
  sse4 = { "sse4-i32x4", "sse4-i32x8" },
  avx2 = { "avx2-i32x8", "avx2-i32x16" },
  avx512 = { "avx512skx-i32x16", "avx512skx-i32x8", "avx512skx-i16x32" },
}
local SECONDS_PER_TURN = 0.004
local COMPILES = 3

local parser = argparse("./dev bench", "Measures Heddle against ISPC. Above 1, Heddle is faster.")
parser:argument("kernels", "Names in bench/kernels, .ispc files, or folders/ of them."):args("*")
parser:option("--isa", "Repeatable (default: all that this CPU has)."):choices(ISAS):count("*")
parser:option("--flags", "More flags for Heddle, as in --flags='-O1 -DN=2'.", "")
parser:flag("--specialize", "Bake the scalars marked `fixed` into Heddle's build.")
parser
  :option("--without", "Repeatable: measure against Heddle with these passes off, as in a,b.")
  :count("*")
parser:option("--rounds", "Turns that each build gets.", "15"):convert(function(text)
  return text:match("^[1-9]%d*$") and tonumber(text)
end)
parser:option("--ispc", "The ISPC command.", "ispc")
parser:option("--heddle", "The Heddle command.", "build/bin/heddle")
local options = parser:parse()

---@class Build
---@field name string
---@field command string that compiles it
---@field object string
---@field kernel lightuserdata
---@field compile_seconds number
---@field turns number[] the shortest call in each

---@param command string
---@return string output
---@return number cpu_seconds
local function shell(command)
  local before = native.child_seconds()
  local process = assert(io.popen("exec " .. command .. " 2>&1"))
  local output = process:read("a")
  if not process:close() then
    error(output .. "failed: " .. command, 0)
  end
  return output, native.child_seconds() - before
end

local scratch = shell("mktemp -d"):match("[^\n]*")
local build_count = 0

---@param workload Workload
---@param name string
---@param compiler string a command with its own flags
---@return Build
local function build(workload, name, compiler)
  build_count = build_count + 1
  local stem = scratch .. "/" .. build_count
  local object, library = stem .. ".o", stem .. ".so"
  local command = compiler .. " " .. utils.quote_arg({ workload.path, "--pic", "-o", object })
  local _, seconds = shell(command)
  shell(utils.quote_arg({ "cc", "-shared", "-o", library, object, "-lm" }))
  local kernel = native.load(library, workload.name)
  return {
    name = name,
    command = command,
    object = assert(utils.readfile(object, true)),
    kernel = kernel,
    compile_seconds = seconds,
    turns = {},
  }
end

---@param workload Workload
---@param isa string
---@param flags string
---@return Build
local function build_ours(workload, isa, flags)
  local words = { options.heddle, "-O2", "--target=" .. isa }
  for _, fixed in ipairs(options.specialize and workload.fixed or {}) do
    words[#words + 1] = ("--specialize=%s.%s"):format(workload.name, fixed)
  end
  return build(workload, "Heddle", utils.quote_arg(words) .. " " .. flags)
end

--- Returns ISPC's builds, the native one first, and then Heddle's.
---@param workload Workload
---@param isa string
---@return Build[]
local function build_all(workload, isa)
  local builds = {}
  for i, target in ipairs(ISPC_TARGETS[isa]) do
    local compiler = utils.quote_arg({ options.ispc, "-O2", "--woff", "--target=" .. target })
    builds[i] = build(workload, target, compiler)
  end
  table.insert(builds, build_ours(workload, isa, options.flags))
  return builds
end

---@param workload Workload
---@param builds Build[]
local function check_agreement(workload, builds)
  local expected = workload:results(builds[1].kernel)
  for i = 2, #builds do
    local share = Workload.share_differing(expected, workload:results(builds[i].kernel))
    if share > workload.outliers then
      local message = "%s: %s differs from %s in %.3g%% of its results"
      error(message:format(workload.name, builds[i].name, builds[1].name, 100 * share), 0)
    end
  end
end

--- Builds take short turns in rotating order, so a slow spell of the machine falls on them all.
---@param workload Workload
---@param builds Build[]
local function take_turns(workload, builds)
  for round = 1, options.rounds do
    for i = 1, #builds do
      local one = builds[(round + i) % #builds + 1]
      local arguments = workload.arguments
      one.turns[round] = native.fastest(SECONDS_PER_TURN, one.kernel, table.unpack(arguments))
    end
  end
end

---@param builds Build[]
local function time_compiles(builds)
  for _ = 2, COMPILES do
    for _, one in ipairs({ builds[1], builds[#builds] }) do
      one.compile_seconds = math.min(one.compile_seconds, (select(2, shell(one.command))))
    end
  end
end

local HEADING = "%-14s%10s%10s%8s%8s %-7s%7s%10s%10s%9s"
local ROW = "%-14s%10.1f%10.1f%7.2fx%7.2fx %-7s%6.0f%%%10.1f%10.1f%8.1fx"

--- Prints one row.
---@param workload Workload
---@param isa string
---@return number native
---@return number best
---@return number compile
local function measure(workload, isa)
  local builds = build_all(workload, isa)
  check_agreement(workload, builds)
  take_turns(workload, builds)
  time_compiles(builds)
  local ours, ispc = table.remove(builds), builds[1]
  table.sort(builds, function(a, b)
    return speed_up(ours.turns, a.turns) < speed_up(ours.turns, b.turns)
  end)
  local over_native = speed_up(ours.turns, ispc.turns)
  local over_best, spread = speed_up(ours.turns, builds[1].turns)
  local compile = ispc.compile_seconds / ours.compile_seconds
  -- stylua: ignore
  print(ROW:format(
    workload.name, 1e6 * quantile(ispc.turns, 0.5), 1e6 * quantile(ours.turns, 0.5),
    over_native, over_best, builds[1].name:match("[^-]*$"), 100 * spread,
    1e3 * ispc.compile_seconds, 1e3 * ours.compile_seconds, compile
  ))
  return over_native, over_best, compile
end

---@param workloads Workload[]
---@param isa string
local function measure_isa(workloads, isa)
  -- stylua: ignore
  print("\n" .. HEADING:format(
    isa, "ISPC us", "Heddle us", "native", "best", "at", "spread", "ISPC ms", "Heddle ms", "compile"
  ))
  local natives, bests, compiles = {}, {}, {}
  for i, workload in ipairs(workloads) do
    natives[i], bests[i], compiles[i] = measure(workload, isa)
  end
  -- stylua: ignore
  print(("%s geomean: native=%.2f best=%.2f compile=%.2f; worst=%.2f"):format(
    isa, geometric_mean(natives), geometric_mean(bests), geometric_mean(compiles),
    math.min(table.unpack(bests))
  ))
end

--- Prints what a group of passes is worth: the geometric mean, and the kernel that gains most.
---@param workloads Workload[]
---@param isa string
---@param passes string
local function measure_worth(workloads, isa, passes)
  local policy = scratch .. "/without.lua"
  local switches = passes:gsub("[^,]+", '["%0"] = false')
  assert(utils.writefile(policy, ("return { passes = { %s } }"):format(switches)))
  local gains, most = {}, 1
  for i, workload in ipairs(workloads) do
    local with = build_ours(workload, isa, options.flags)
    local without =
      build_ours(workload, isa, options.flags .. " --policy=" .. utils.quote_arg(policy))
    gains[i] = 1
    if with.object ~= without.object then
      take_turns(workload, { with, without })
      gains[i] = speed_up(with.turns, without.turns)
    end
    most = gains[i] > gains[most] and i or most
  end
  -- stylua: ignore
  print(("%s %s: geomean=%.2f least=%.2f most=%.2f (%s)"):format(
    isa, passes, geometric_mean(gains), math.min(table.unpack(gains)), gains[most],
    workloads[most].name
  ))
end

local function main()
  local workloads = Workload.read_all(options.kernels)
  print((utils.readfile("/proc/cpuinfo"):match("model name%s*: ([^\n]*)")))
  print((shell(utils.quote_arg({ options.ispc, "--version" })):match("[^\n]*")))
  for _, isa in ipairs(#options.isa > 0 and options.isa or ISAS) do
    if heddle.supports(isa) and #options.without > 0 then
      for _, passes in ipairs(options.without) do
        measure_worth(workloads, isa, passes)
      end
    elseif heddle.supports(isa) then
      measure_isa(workloads, isa)
    elseif #options.isa > 0 then
      error("this CPU cannot run " .. isa, 0)
    end
  end
end

io.stdout:setvbuf("line")
local ok, message = pcall(main)
dir.rmtree(scratch)
if not ok then
  io.stderr:write(message, "\n")
end
os.exit(ok)
