-- Damages real kernels by one token each, and compiles them to objects. Each must compile, or be
-- refused with errors that have a place.
local heddle = require "heddle"

local USAGE = [[
usage: heddle run spec/fuzz/damage.lua [--count=N] [--first=SEED] [--show] FOLDER...
Each case has its own seed, so --first=SEED --count=1 repeats one on the same folders.
--show prints each case before it is compiled, and its errors after. Folders are include paths.
]]
local TARGETS = { "avx2", "sse4", "avx512" }
--- The classes of tokens. The first that matches counts.
local TOKENS =
  { "^[%a_][%w_]*", "^%.%.%.", "^%.?%d[%w.]*", '^"[^"\n]*"', "^[-+*/%%&|^<>=!#]+", "^." }
local SKIPPED = { "^%s+", "^//[^\n]*", "^/%*.-%*/" }

---@param patterns string[]
---@param text string
---@param at integer
---@return integer? last, integer? index
local function match_end(patterns, text, at)
  for index, pattern in ipairs(patterns) do
    local _, last = text:find(pattern, at)
    if last then
      return last, index
    end
  end
end

---@param text string
---@return { first: integer, last: integer, class: integer, word: string }[]
local function tokens_of(text)
  local tokens, at = {}, 1
  while at <= #text do
    local last = match_end(SKIPPED, text, at)
    if not last then
      local class
      last, class = match_end(TOKENS, text, at)
      tokens[#tokens + 1] = { first = at, last = last, class = class, word = text:sub(at, last) }
    end
    at = last + 1
  end
  return tokens
end

---@param text string of two tokens or more
---@return string damaged, string description
local function damage(text)
  local tokens = tokens_of(text)
  local index = math.random(#tokens - 1)
  local token = tokens[index]
  local before, word = text:sub(1, token.first - 1), token.word
  local place = ("%d: '%s' "):format(select(2, before:gsub("\n", "")) + 1, word)
  local after, kind = text:sub(token.last + 1), math.random(6)
  if kind == 1 then
    return before .. " " .. after, place .. "deleted"
  elseif kind == 2 then
    return before .. word:sub(1, math.random(#word)), place .. "ends the file"
  elseif kind == 3 then
    return before .. word:sub(1, -2) .. " " .. after, place .. "cut short"
  elseif kind == 4 then
    local next = tokens[index + 1]
    local parts = { before, next.word, text:sub(token.last + 1, next.first - 1), word }
    return table.concat(parts, " ") .. " " .. text:sub(next.last + 1),
      place .. "swapped with the next"
  end
  -- A token of the same class often gets past the checker, and so tries the passes.
  local others = {}
  for _, other in ipairs(tokens) do
    others[#others + 1] = (kind == 5 or other.class == token.class) and other.word or nil
  end
  local other = others[math.random(#others)]
  return before .. " " .. other .. " " .. after, place .. "swapped for " .. other
end

---@param folder string
---@return string[]
local function kernels_in(folder)
  local quoted = "'" .. folder:gsub("'", [['\'']]) .. "'"
  local listing <close> = assert(io.popen("find " .. quoted .. " -name '*.ispc' -size +32c"))
  local paths = {}
  for path in listing:lines() do
    paths[#paths + 1] = path
  end
  table.sort(paths)
  assert(#paths > 0, "no kernel in " .. folder)
  return paths
end

--- Returns the errors, and what is wrong with the outcome, if anything.
---@param options table
---@return string[] errors, string? fault
local function try(options)
  local object, diagnostics = heddle.translate(options)
  local errors, fault = {}, nil
  for _, diagnostic in ipairs(diagnostics) do
    if diagnostic.severity == "error" then
      errors[#errors + 1] = diagnostic.text:match "[^\n]*"
      if not diagnostic.file or diagnostic.line == 0 then
        fault = "an error has no place: " .. diagnostic.text
      end
    end
  end
  if (object == nil) ~= (#errors > 0) then
    fault = "the result and the errors disagree"
  end
  return errors, fault
end

local settings, folders, paths = { count = 200, first = 1 }, {}, {}
for _, argument in ipairs(arg) do
  local name, number = argument:match "^%-%-(%a+)=(%d+)$"
  if settings[name] then
    settings[name] = tonumber(number)
  elseif argument == "--show" then
    settings.show = true
  else
    assert(argument:sub(1, 1) ~= "-", USAGE)
    folders[#folders + 1], paths[#paths + 1] = argument, kernels_in(argument)
  end
end
assert(#folders > 0, USAGE)

io.stdout:setvbuf "line"
local compiled, single, several, faults = 0, 0, 0, 0
for seed = settings.first, settings.first + settings.count - 1 do
  math.randomseed(seed)
  local choices = paths[math.random(#paths)]
  local path = choices[math.random(#choices)]
  local file <close> = assert(io.open(path, "rb"))
  local source, description = damage(file:read "a")
  local target = TARGETS[math.random(#TARGETS)]
  local case = ("seed %d, %s, %s:%s"):format(seed, target, path, description)
  if settings.show then
    print(case)
  end
  local errors, fault =
    try { source = source, name = path, include_paths = folders, target = target, emit = "object" }
  if settings.show and #errors > 0 then
    print("  " .. table.concat(errors, "\n  "))
  end
  if fault then
    faults = faults + 1
    print(("FAULT %s\n  %s"):format(case, fault))
  elseif #errors == 0 then
    compiled = compiled + 1
  elseif #errors == 1 then
    single = single + 1
  else
    several = several + 1
  end
end
local totals = "%d compiled, %d gave one error, %d gave more, %d faults"
print(totals:format(compiled, single, several, faults))
assert(faults == 0, "some kernels were mishandled")
