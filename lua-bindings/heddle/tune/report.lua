-- Puts a tuning into words: a summary, and a policy file with comments.
local check = require "heddle.check"
local processes = require "heddle.processes"
local scripts = require "heddle.scripts"
local spaces = require "heddle.tune.space"
local tables = require "heddle.tables"

local report = {}

local KINDS = {
  differs = "gave other results",
  compile = "did not compile",
  crash = "crashed",
  hang = "hung",
}
local ENDINGS = {
  budget = "The budget ran out before the search did.",
  interrupt = "The search was interrupted.",
}
local OPENING = "Written by heddle tune for "
local PATH_FIELDS = { extends = true, pipeline = true, libdevice = true }

---@param text string
---@return string
local function one_line(text)
  return (text:gsub("%c", " "))
end

---@param tuning heddle.TuningResult
---@return string
local function headline(tuning)
  local verdict, least = tuning.confirmation, ("%g%%"):format(100 * tuning.min_gain)
  if #tuning.choices > 0 and verdict then
    local format =
      "%.2fx as fast as the default: over %s faster in %d of %d fresh rounds (p = %.1g)."
    return format:format(tuning.gain, least, verdict.wins, verdict.rounds, verdict.chance)
  elseif #tuning.choices > 0 then
    return ("About %.2fx as fast as the default, but not confirmed."):format(tuning.gain)
  end
  local format = "Nothing was shown to beat the default by %s, so the policy changes nothing."
  local doubt = verdict
    and verdict.least < 1
    and verdict.gain > 1 + tuning.min_gain
    and ("but %.2fx at one alignment of the stack"):format(verdict.least)
  local best = " The best made %.2fx, %s."
  return format:format(least)
    .. (verdict and best:format(verdict.gain, doubt or "which may be noise") or "")
    .. (tuning.was_hurried and " There was no time left to confirm the best." or "")
end

---@param tuning heddle.TuningResult
---@return string[]
function report.summary(tuning)
  local lines = { headline(tuning) }
  local function add(format, ...)
    lines[#lines + 1] = one_line(format:format(...))
  end
  for _, choice in ipairs(tuning.choices) do
    add("  %.2fx  %s: %s", choice.gain, choice.name, spaces.describe(choice.policy))
  end
  add("Replayed %d of %d calls, on %s.", tuning.replayed, tuning.calls, tuning.machine)
  local format = "Tried %d candidates in %.1f s: %d had code already seen, and %d were rejected."
  add(format, tuning.tried, tuning.seconds, tuning.identical, #tuning.rejected)
  for _, kind in ipairs(tables.sorted_keys(KINDS)) do
    local count, first = 0, nil
    for _, rejection in ipairs(tuning.rejected) do
      if rejection.kind == kind then
        count, first = count + 1, first or rejection
      end
    end
    if first then
      add("  %d %s, as with %s: %s", count, KINDS[kind], first.candidate, first.detail)
    end
  end
  if tuning.tolerance > 0 then
    add("Floating-point results may differ by %g.", tuning.tolerance)
  end
  lines[#lines + 1] = ENDINGS[tuning.ending]
  return table.move(tuning.notes, 1, #tuning.notes, #lines + 1, lines)
end

---@param key any
---@return string
local function spell_key(key)
  local is_name = type(key) == "string" and key:find("^[%a_][%w_]*$") and load(key .. " = 1")
  return is_name and key or ("[%q]"):format(key)
end

--- Lua source for plain data. A table is on one line if that is short and has no notes.
---@param value any
---@param notes any a comment for the value, or a table of them for its fields
---@param indent string
---@return string
local function spell(value, notes, indent)
  if type(value) ~= "table" then
    return ("%q"):format(value)
  end
  local fields, lines = {}, {}
  notes = type(notes) == "table" and notes or {}
  for i, key in ipairs(tables.sorted_keys(value)) do
    local note = notes[key]
    fields[i] = (key == i and "" or spell_key(key) .. " = ")
      .. spell(value[key], note, indent .. "  ")
    note = type(note) == "string" and " -- " .. one_line(note) or ""
    lines[i] = ("%s  %s,%s\n"):format(indent, fields[i], note)
  end
  local short = table.concat(fields, ", ")
  if not next(notes) and #indent + #short <= 70 then
    return short == "" and "{}" or "{ " .. short .. " }"
  end
  return "{\n" .. table.concat(lines) .. indent .. "}"
end

--- Puts a note at each of an option's settings.
---@param notes table
---@param option table
---@param note string
local function annotate(notes, option, note)
  for key, value in pairs(option) do
    if type(value) == "table" then
      notes[key] = type(notes[key]) == "table" and notes[key] or {}
      annotate(notes[key], value, note)
    else
      notes[key] = note
    end
  end
end

--- A copy of a policy whose paths start from `folder`, as a file's do.
---@param value any
---@param folder string a real path
---@param is_path? boolean
---@return any
local function rebase(value, folder, is_path)
  if type(value) == "table" then
    local copy = {}
    for key, field in pairs(value) do
      copy[key] = rebase(field, folder, PATH_FIELDS[key] or (is_path and math.type(key) ~= nil))
    end
    return copy
  end
  local is_file = is_path and type(value) == "string" and scripts.is_path(value)
  local path = is_file and processes.real_path(value)
  if path and path:sub(1, #folder + 1) == folder .. "/" then
    return "." .. path:sub(#folder + 1)
  end
  return path or value
end

--- Whether a policy is that file, or extends it.
---@param reference any a name, a table or nil
---@param path string a real one
---@return boolean
local function reaches(reference, path)
  if type(reference) == "table" then
    return reaches(reference.extends, path)
  end
  local file = reference and scripts.is_path(reference) and processes.real_path(reference)
  if not file or file == path then
    return file == path
  end
  return reaches(scripts.beside(scripts.load("target", reference).extends, reference), path)
end

--- Whether a file is empty or an earlier result, and so holds nobody's work.
---@param path string
---@return boolean
function report.may_replace(path)
  local file <close> = io.open(path, "rb")
  if not file or (file:seek("end") or 0) == 0 then
    return file ~= nil
  end
  file:seek("set")
  return file:read(64):find("-- " .. OPENING, 1, true) ~= nil
end

--- The script's own policy, as the start of the file; nil if a file cannot hold it.
---@param requests heddle.Request[]
---@param output? string
---@return table?
function report.base(requests, output)
  local folder = processes.real_path(output and output:match("^.*/") or ".")
  local replaced = output and processes.real_path(output)
  local base, text, is_lost, is_read
  for _, request in ipairs(requests) do
    local own = request.policy or {}
    if type(own) == "string" and replaced and processes.real_path(own) == replaced then
      own, is_read = dofile(own), true -- A file cannot extend itself, so it hands on what it held.
    elseif replaced and (reaches(own, replaced) or reaches(request.target, replaced)) then
      check.fail("the script's policy builds on '%s', so the output must go elsewhere", output)
    elseif spaces.is_plain(own) then
      own = rebase(type(own) == "string" and { extends = own } or own, folder or "")
    end
    is_lost = is_lost or not spaces.is_plain(own) or (text and spell(own, nil, "") ~= text)
    base, text = own, not is_lost and spell(own, nil, "")
  end
  if is_lost and is_read then
    check.fail("the settings in '%s' would be lost, so the output must go elsewhere", output)
  end
  return not is_lost and base or nil
end

---@param tuning heddle.TuningResult
---@param subject string what was tuned
---@param base table?
---@return string
function report.policy_file(tuning, subject, base)
  local lines, notes = { OPENING .. subject .. "." }, {}
  local summary = report.summary(tuning)
  table.move(summary, 1, #summary, 2, lines)
  for i, line in ipairs(lines) do
    lines[i] = "-- " .. one_line(line) .. "\n"
  end
  for _, choice in ipairs(tuning.choices) do
    annotate(notes, choice.policy, ("%s: %.2fx"):format(choice.name, choice.gain))
  end
  local policy = spaces.overlay(base or {}, tuning.changes)
  return table.concat(lines) .. "return " .. spell(policy, notes, "") .. "\n"
end

return report
