-- Explanations as text for a terminal of 80 columns.
local assembly = require "heddle.explain.assembly"
local report = require "heddle.explain.report"
local views = require "heddle.explain.view"

local COLUMNS, MOST_MNEMONICS = 80, 4
local STYLES = { heading = 1, quiet = 2, poor = 31, good = 32, fair = 33 }
local SIGNS = { poor = "!! ", fair = "!  ", good = "ok " }
local PATH_NAMES = { main = "main path", tail = "tail", fallback = "fallback" }

---@class heddle.TextWriter
---@field view heddle.View
---@field [integer] string
local Writer = {}
Writer.__index = Writer

--- All output passes through here. It wraps, at spaces if it can, under the end of `prefix`.
---@param prefix string ASCII
---@param text string
---@param style? string
function Writer:put(prefix, text, style)
  text = views.printable(text)
  local room, at = COLUMNS - #prefix, 1
  repeat
    local stop = utf8.offset(text, room + 1, at) or #text + 1
    local part = text:sub(at, stop - 1)
    if stop <= #text then
      local words = text:sub(at, stop):match("^(.*%S) ")
      part = words and #words > room // 3 and words or part
    end
    at = text:find("%S", at + #part) or #text + 1
    local row = (prefix .. part):match("^.*%S") or ""
    local code = self.view.colour and STYLES[style]
    self[#self + 1] = code and ("\27[%dm%s\27[0m"):format(code, row) or row
    prefix = (" "):rep(#prefix)
  until at > #text
end

---@param explanation heddle.Explanation
function Writer:summary(explanation)
  self:put("", explanation.name, "heading")
  self:put("", views.facts(explanation))
  for _, note in ipairs(explanation.notes) do
    self:put("", note, "fair")
  end
  self:put("", "")
  local worst = views.worst(explanation, self.view)
  self:put("", worst[1] and "Worst lines" or "No line stands out.", "heading")
  for i, line in ipairs(worst) do
    local place = ("%s:%d"):format(line.file:match("[^/]*$"), line.number)
    self:put(("%2d. "):format(i), place .. "  " .. (line.text:match("%S.*") or ""))
    self:put("      ", views.complaint(line), "fair")
  end
end

--- The commonest operations on the main path, as in "4 vmulps, 2 vaddps".
---@param line heddle.ExplainedLine
---@return string
local function digest(line)
  local counts, names = {}, {}
  for _, instruction in ipairs(line.assembly) do
    local name = instruction.path == "main"
      and not instruction.is_stray
      and (" " .. instruction.text):match(" (%a[^ ;]*)")
    if name then
      names[#names + 1] = not counts[name] and name or nil
      counts[name] = (counts[name] or 0) + 1
    end
  end
  table.sort(names, function(a, b)
    return counts[a] > counts[b] or counts[a] == counts[b] and a < b
  end)
  local parts = {}
  for i = 1, math.min(#names, MOST_MNEMONICS) do
    parts[i] = counts[names[i]] .. " " .. names[i]
  end
  return table.concat(parts, ", ") .. (#names > MOST_MNEMONICS and ", ..." or "")
end

---@param line heddle.ExplainedLine
---@param margin string
---@param amount string
function Writer:assembly(line, margin, amount)
  if amount == "brief" and line.remarks[1] and line.instructions.main > 0 then
    self:put(margin .. "   ", digest(line), "quiet")
  end
  for _, path in ipairs(assembly.PATHS) do
    local is_shown = amount == "all" or amount == "main" and path == "main"
    for _, block in ipairs(is_shown and views.blocks(line, path) or {}) do
      self:put(margin .. "   ", ("%s, %s:"):format(PATH_NAMES[path], block.label), "quiet")
      for _, text in ipairs(block) do
        self:put(margin .. "   " .. text:sub(1, 2), text:sub(3), "quiet")
      end
    end
  end
end

---@param explanation heddle.Explanation
---@param line heddle.ExplainedLine
---@param indent integer the spaces that its function's lines all start with
function Writer:line(explanation, line, indent)
  local is_narrowed = self.view.functions or self.view.lines
  local main = line.instructions.main
  local gutter = ("%5d %5s"):format(line.number, main > 0 and views.short(main) or "")
  if explanation.is_measured then
    local runs = line.executions and views.short(line.executions) or ""
    gutter = ("%s %5s %5s"):format(gutter, runs, line.active and views.percent(line.active) or "")
  end
  self:put(gutter .. " | ", views.printable(line.text):sub(indent + 1))
  local margin, amount = (" "):rep(8), self.view.assembly or is_narrowed and "main" or "brief"
  for _, remark in ipairs(report.distinct_remarks(line)) do
    if remark.path == "main" or is_narrowed or amount == "all" then
      local text = ("%s. %s"):format(views.headline(remark), remark.reason)
      self:put(margin .. SIGNS[remark.cost], text, remark.cost)
    end
  end
  for _, sentence in ipairs(views.sides(line, explanation.width)) do
    self:put(margin .. "   ", sentence)
  end
  self:assembly(line, margin, amount)
end

--- The lines to show, in groups by function. Unless narrowed, it leaves out those with nothing.
---@param file table
---@param view heddle.View
---@return table[]
local function groups_of(file, view)
  local groups = {}
  for _, line in ipairs(file.lines) do
    local has_facts = line.remarks[1] or line.assembly[1] or line.executions
    if views.shows(view, line) and (has_facts or view.functions or view.lines) then
      if not groups[1] or groups[#groups].owner ~= line.owner then
        groups[#groups + 1] = { owner = line.owner, indent = COLUMNS }
      end
      local group = groups[#groups]
      group[#group + 1] = line
      group.indent = math.min(group.indent, (views.printable(line.text):find("%S") or COLUMNS) - 1)
    end
  end
  return groups
end

---@param explanation heddle.Explanation
function Writer:listing(explanation)
  local columns = explanation.is_measured and " line instr  runs lanes | " or " line instr | "
  for _, file in ipairs(explanation.files) do
    for _, group in ipairs(groups_of(file, self.view)) do
      self:put("", "")
      self:put(
        columns,
        file.name:match("[^/]*$") .. (group.owner and ", " .. group.owner or ""),
        "heading"
      )
      for _, line in ipairs(group) do
        self:line(explanation, line, group.indent)
      end
    end
  end
end

---@param explanations heddle.Explanation[]
---@param view heddle.View
---@return string
return function(explanations, view)
  views.check_choice(explanations, view)
  local writer = setmetatable({ view = view }, Writer)
  for i, explanation in ipairs(explanations) do
    if i > 1 then
      writer:put("", "")
    end
    writer:summary(explanation)
    writer:listing(explanation)
  end
  return table.concat(writer, "\n") .. "\n"
end
