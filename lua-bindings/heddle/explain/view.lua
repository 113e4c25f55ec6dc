-- What the terminal's view and the page share: the choice of lines, and the words for things.
local check = require "heddle.check"
local report = require "heddle.explain.report"

local views = {}

---@class heddle.View
---@field functions? string[]
---@field lines? integer[][] each the first and last of a range
---@field assembly? "none"|"brief"|"main"|"all"
---@field colour? boolean

views.MOST_WORST = 8
local TAB = 4

---@type heddle.Checker
local function check_range(value, what)
  local range = check.list(check.range(1, math.maxinteger))(value, what)
  check.expect(#range == 2 and range[1] <= range[2], value, what, "a first and a last line")
  return range
end

views.check = check.fields {
  functions = check.strings,
  lines = check.list(check_range),
  assembly = check.one_of("none", "brief", "main", "all"),
  colour = check.boolean,
}

--- C1 controls, and what changes the direction of text, breaks a line or cannot be seen.
---@param code integer
---@return boolean
local function is_hidden(code)
  return code < 0xa0
    or code == 0x61c
    or (code >= 0x200b and code <= 0x200f)
    or (code >= 0x2028 and code <= 0x202e)
    or (code >= 0x2066 and code <= 0x2069)
    or code == 0xfeff
end

---@param bytes string
---@return string
local function in_hex(bytes)
  return (bytes:gsub(".", function(byte)
    return ("\\x%02x"):format(byte:byte())
  end))
end

--- Valid UTF-8 with no control character: those and stray bytes are spelt out, and tabs expanded.
---@param text string
---@return string
function views.printable(text)
  if not text:find("[^ -~]") then
    return text
  end
  text = text:gsub("[\128-\255][\128-\191]*", function(bytes)
    if not utf8.len(bytes, 1, 1) then
      return in_hex(bytes)
    end
    local code = utf8.codepoint(bytes)
    local character = utf8.char(code)
    return (is_hidden(code) and ("\\u{%x}"):format(code) or character)
      .. in_hex(bytes:sub(#character + 1))
  end)
  local added = 0
  text = text:gsub("[\0-\8\10-\31\127]", in_hex):gsub("()\t", function(at)
    local spaces = TAB - (at + added - 1) % TAB
    added = added + spaces - 1
    return (" "):rep(spaces)
  end)
  return text
end

--- At most five characters.
---@param count integer
---@return string
function views.short(count)
  local scaled, unit = count + 0.0, 0
  while scaled >= 999.5 and count >= 10000 do
    scaled, unit = scaled / 1000, unit + 1
  end
  return unit == 0 and tostring(count) or ("%.3g%s"):format(scaled, ("kMGTPE"):sub(unit, unit))
end

--- It is 100% only if every lane was on.
---@param share number
---@return string
function views.percent(share)
  return ("%.0f%%"):format(share < 1 and math.min(100 * share, 99) or 100)
end

---@param count integer
---@param noun string
---@return string
function views.counted(count, noun)
  return ("%s %s%s"):format(views.short(count), noun, count == 1 and "" or "s")
end

---@param explanation heddle.Explanation
---@return string
function views.facts(explanation)
  local counts, lineless = explanation.instructions, #explanation.library + explanation.strays
  local machine = ("%s (%s), %d lanes."):format(
    explanation.target,
    explanation.cpu,
    explanation.width
  )
  local paths = " Instructions: %d on the main path, %d in tails, %d in fallbacks."
  return machine
    .. paths:format(counts.main, counts.tail, counts.fallback)
    .. (lineless > 0 and (" Of those, %d have no line of their own."):format(lineless) or "")
end

--- As in "load: gather (x2, tail)".
---@param remark table one of report.distinct_remarks
---@return string
function views.headline(remark)
  local extras = { remark.count > 1 and "x" .. remark.count or nil }
  extras[#extras + 1] = remark.path ~= "main" and remark.path or nil
  return ("%s%s%s"):format(
    remark.outcome:find(remark.kind, 1, true) and "" or remark.kind .. ": ",
    remark.outcome,
    extras[1] and (" (%s)"):format(table.concat(extras, ", ")) or ""
  )
end

--- Why a line is among the worst.
---@param line heddle.ExplainedLine
---@return string
function views.complaint(line)
  local parts, seen = {}, {}
  for _, remark in ipairs(report.distinct_remarks(line)) do
    local headline = views.headline(remark)
    if remark.path == "main" and remark.cost ~= "good" and not seen[headline] then
      parts[#parts + 1], seen[headline] = headline, true
    end
  end
  if line.active then
    local runs = views.counted(line.executions, "run")
    parts[#parts + 1] = ("%s of lanes active in %s"):format(views.percent(line.active), runs)
  end
  return table.concat(parts, "; ")
end

--- What the sides of the line's `if` saw.
---@param line heddle.ExplainedLine
---@param width integer
---@return string[]
function views.sides(line, width)
  local sentences = {}
  for _, point in ipairs(line.points) do
    local side, runs = point.note:match("^if: (%a+)"), point.runs + point.empty_runs
    sentences[#sentences + 1] = side
      and ("%s side: %s of lanes active in %s%s"):format(
        side,
        views.percent(point.lanes / runs / width),
        views.counted(runs, "run"),
        point.empty_runs > 0 and (", %s with none"):format(views.short(point.empty_runs)) or ""
      )
  end
  return sentences
end

--- With both functions and ranges, a line may be in either.
---@param view heddle.View
---@param line heddle.ExplainedLine
---@return boolean
function views.shows(view, line)
  for _, name in ipairs(view.functions or {}) do
    if name == line.owner then
      return true
    end
  end
  for _, range in ipairs(view.lines or {}) do
    if line.number >= range[1] and line.number <= range[2] then
      return true
    end
  end
  return not (view.functions or view.lines)
end

---@param explanation heddle.Explanation
---@param view heddle.View
---@return heddle.ExplainedLine[]
function views.worst(explanation, view)
  local worst = {}
  for _, line in ipairs(explanation.worst) do
    worst[#worst + 1] = #worst < views.MOST_WORST and views.shows(view, line) and line or nil
  end
  return worst
end

--- Raises if the view names a function or lines that none of the explanations has.
---@param explanations heddle.Explanation[]
---@param view heddle.View
function views.check_choice(explanations, view)
  local known, longest = {}, 0
  for _, explanation in ipairs(explanations) do
    for _, owner in ipairs(explanation.functions) do
      known[views.printable(owner.name)] = true
    end
    for _, file in ipairs(explanation.files) do
      longest = math.max(longest, #file.lines)
    end
  end
  for _, name in ipairs(view.functions or {}) do
    if not known[name] then
      check.fail_unknown("no code was made for a function", name, known)
    end
  end
  for _, range in ipairs(view.lines or {}) do
    if range[1] > longest then
      check.fail("there is no line %d; the last is %d", range[1], longest)
    end
  end
end

--- The line's instructions on one path, in runs that share a block. A stray starts with ~.
---@param line heddle.ExplainedLine
---@param path heddle.Path
---@return { label: string, [integer]: string }[]
function views.blocks(line, path)
  local blocks, last = {}, nil
  for _, instruction in ipairs(line.assembly) do
    if instruction.path == path then
      if instruction.block ~= last then
        last = instruction.block
        local is_named = last:sub(1, #instruction.symbol) == instruction.symbol
        blocks[#blocks + 1] = { label = is_named and last or instruction.symbol .. " " .. last }
      end
      local note = instruction.note and "  # " .. instruction.note or ""
      table.insert(
        blocks[#blocks],
        (instruction.is_stray and "~ " or "  ") .. instruction.text .. note
      )
    end
  end
  return blocks
end

return views
