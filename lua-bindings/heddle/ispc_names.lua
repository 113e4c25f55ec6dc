-- ISPC's names for targets and CPUs.
local check = require "heddle.check"
local policies = require "heddle.policy"
local scripts = require "heddle.scripts"

local names = {}

---@class heddle.NamedTarget
---@field target string a stock policy or a file
---@field width? integer
---@field element_bytes? integer what TARGET_ELEMENT_WIDTH gives, if the name says
---@field suffix? string of its files and symbols among several targets

--- For each instruction set: its stock policy, and its suffix.
local FAMILIES = {
  sse2 = { "sse2", "sse2" },
  ["sse4.1"] = { "sse4.1", "sse4" },
  ["sse4.2"] = { "sse4", "sse4" },
  sse4 = { "sse4", "sse4" },
  avx = { "avx", "avx" },
  avx1 = { "avx", "avx" },
  avx2 = { "avx2", "avx2" },
  avx2vnni = { "avx2vnni", "avx2vnni" },
  avx512 = { "avx512", "avx512" },
  avx512knl = { "avx512knl", "avx512knl" },
  avx512skx = { "avx512", "avx512skx" },
  avx512icl = { "avx512icl", "avx512icl" },
  avx512spr = { "avx512spr", "avx512spr" },
  avx512gnr = { "avx512gnr", "avx512gnr" },
}
local DOUBLED =
  { ["sse2-x2"] = 8, ["sse4-x2"] = 8, ["avx-x2"] = 16, ["avx1-x2"] = 16, ["avx2-x2"] = 16 }
local ELEMENT_BYTES = { i8 = 1, i16 = 2, i32 = 4, i64 = 8 }
local WIDTHS = { ["4"] = 4, ["8"] = 8, ["16"] = 16, ["32"] = 32, ["64"] = 64 }
local REGISTER_BYTES = 64
local UNSUPPORTED = {
  { "^neon", "ARM" },
  { "^xe", "Intel Xe" },
  { "^gen9", "Intel Xe" },
  { "^avx10", "AVX10" },
  { "^wasm", "WebAssembly" },
  { "^rvv", "RISC-V" },
  { "^generic", "a generic target" },
}
local CPUS = {
  adl = "alderlake",
  arl = "arrowlake",
  gnr = "graniterapids",
  icl = "icelake-client",
  icx = "icelake-server",
  lnl = "lunarlake",
  mtl = "meteorlake",
  ps4 = "btver2",
  ps5 = "znver2",
  spr = "sapphirerapids",
  tgl = "tigerlake",
}

---@param name string
---@return heddle.NamedTarget
local function read_target(name)
  local family, element, lanes = name:match("^([%w.]+)%-(i?%d*)x(%d+)$")
  local width, bytes = DOUBLED[name] or WIDTHS[lanes], ELEMENT_BYTES[element]
  if width and element == "" then
    bytes = math.min(4, REGISTER_BYTES // width)
  end
  local row = FAMILIES[bytes and width and family or name]
  if row then
    return { target = row[1], suffix = row[2], width = width, element_bytes = bytes }
  end
  for _, entry in ipairs(UNSUPPORTED) do
    if name:find(entry[1]) then
      check.fail("'--target=%s' is not supported: Heddle makes no code for %s", name, entry[2])
    end
  end
  return { target = name }
end

--- Reads what follows --target, and returns the targets with the best first.
---@param list string
---@return heddle.NamedTarget[]
function names.targets(list)
  if scripts.is_path(list) then
    return { { target = list } }
  elseif not list:find(",", 1, true) then
    return { read_target(list) }
  end
  local by_policy, by_suffix, targets = {}, {}, {}
  for name in (list .. ","):gmatch("(.-),") do
    local named = read_target(name)
    local rival = by_policy[named.target] or by_suffix[named.suffix]
    if not named.suffix then
      check.fail("'%s' cannot be one of several targets, which are named as in avx2-i32x8", name)
    elseif rival then
      check.fail(
        "targets '%s' and '%s' cannot be combined: they are of one family",
        rival.name,
        name
      )
    end
    by_policy[named.target] = { name = name, named = named }
    by_suffix[named.suffix] = by_policy[named.target]
  end
  for _, policy in ipairs(policies.BEST_FIRST) do
    targets[#targets + 1] = by_policy[policy] and by_policy[policy].named
  end
  return targets
end

--- LLVM's name for a CPU.
---@param name string
---@return string
function names.cpu(name)
  return CPUS[name] or name
end

return names
