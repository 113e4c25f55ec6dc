-- Explanations as one HTML page. Users' text goes only into elements, by way of `escape`: none is
-- in an attribute, the style or the script.
local assembly = require "heddle.explain.assembly"
local assets = require "heddle.explain.assets"
local report = require "heddle.explain.report"
local views = require "heddle.explain.view"

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;" }
local PATH_NAMES = { main = "Main path", tail = "Tail", fallback = "Fallback" }
local LEVELS = 5
local PART_LINES = 100 -- a browser lays out only the parts that are in sight

--- What the heat map can show. `letter` starts the classes of its levels.
local MEASURES = {
  {
    letter = "s",
    name = "Trouble",
    meaning = "poor or fair remarks and idle lanes, times the runs if they were measured",
    of = function(line)
      return line.score
    end,
  },
  {
    letter = "i",
    name = "Instructions",
    meaning = "instructions on the main path",
    of = function(line)
      return line.instructions.main
    end,
  },
  {
    letter = "r",
    name = "Runs",
    meaning = "times that a gang ran the line",
    needs_counts = true,
    of = function(line)
      return line.executions or 0
    end,
  },
  {
    letter = "l",
    name = "Idle lanes",
    meaning = "share of lanes that were off",
    needs_counts = true,
    is_share = true,
    of = function(line)
      return 1 - (line.active or 1)
    end,
  },
}

---@param text string
---@return string
local function escape(text)
  return (views.printable(text):gsub('[&<>"]', ENTITIES))
end

---@class heddle.PageWriter
---@field view heddle.View
---@field ids table<heddle.ExplainedLine, string>
---@field most table<table, number> by measure
---@field [integer] string
local Writer = {}
Writer.__index = Writer

--- Each string after the format is escaped.
---@param format string
---@param ... string|number
function Writer:put(format, ...)
  local values = { ... }
  for i, value in ipairs(values) do
    values[i] = type(value) == "string" and escape(value) or value
  end
  self[#self + 1] = format:format(table.unpack(values))
end

--- Each level of a count is a third of the next, and each of a share is a fifth of the whole.
---@param measure table
---@param level integer
---@return number
function Writer:top_of(measure, level)
  return measure.is_share and level / LEVELS or self.most[measure] / 3 ^ (LEVELS - level)
end

---@param line heddle.ExplainedLine
---@return string
function Writer:classes(line)
  local classes = { "row", line.remarks[1] and "said" }
  for _, measure in ipairs(MEASURES) do
    local value, level = measure.of(line), 1
    while level < LEVELS and value > self:top_of(measure, level) do
      level = level + 1
    end
    classes[#classes + 1] = value > 0 and measure.letter .. level or nil
  end
  return table.concat(classes, " ")
end

---@param is_measured boolean
function Writer:controls(is_measured)
  self:put("<header><fieldset><legend>Heat map</legend>")
  for i, measure in ipairs(MEASURES) do
    if is_measured or not measure.needs_counts then
      self:put(
        '<label><input type="radio" name="heat" value="%s"%s> %s</label>',
        measure.letter,
        i == 1 and " checked" or "",
        measure.name
      )
    end
  end
  self:put('<label><input type="checkbox" id="only"> Only lines with remarks</label></fieldset>')
  for _, measure in ipairs(MEASURES) do
    self:put('<p class="legend of-%s">Up to ', measure.letter)
    for level = 1, LEVELS do
      local top = self:top_of(measure, level)
      local label = measure.is_share and views.percent(top) or views.short(math.floor(top))
      if top >= 1 or measure.is_share then
        self:put('<span class="%s%d">%s</span>', measure.letter, level, label)
      end
    end
    self:put(" %s</p>", self.most[measure] > 0 and measure.meaning or "0: no line has any")
  end
  self:put("</header>\n")
end

---@param line heddle.ExplainedLine
---@param width integer
function Writer:details(line, width)
  self:put('<div class="more"><ul>')
  for _, remark in ipairs(report.distinct_remarks(line)) do
    self:put(
      '<li><b class="%s">%s</b> <b>%s.</b> %s <small>(%s)</small>',
      remark.cost,
      remark.cost,
      views.headline(remark),
      remark.reason,
      remark.pass
    )
  end
  if line.active then
    local runs = views.counted(line.executions, "run")
    self:put("<li>%s of lanes active in %s", views.percent(line.active), runs)
  end
  for _, sentence in ipairs(views.sides(line, width)) do
    self:put("<li>%s", sentence)
  end
  self:put("</ul>")
  for _, path in ipairs(assembly.PATHS) do
    local blocks = views.blocks(line, path)
    if blocks[1] then
      self:put(
        "<details%s><summary>%s: %s</summary><pre>",
        path == "main" and " open" or "",
        PATH_NAMES[path],
        views.counted(line.instructions[path], "instruction")
      )
      for _, block in ipairs(blocks) do
        self:put("<i>%s:</i>\n", block.label)
        for _, text in ipairs(block) do
          self:put("%s\n", text)
        end
      end
      self:put("</pre></details>")
    end
  end
  self:put("</div>")
end

---@param explanation heddle.Explanation
---@param line heddle.ExplainedLine
function Writer:line(explanation, line)
  local opens, main = line.remarks[1] or line.assembly[1] or line.active, line.instructions.main
  local opening = opens and '<details id="%s" class="%s"><summary class="line">'
    or '<div id="%s" class="%s"><div class="line">'
  self:put(opening, self.ids[line], self:classes(line))
  self:put("<span>%d</span><span>%s</span>", line.number, main > 0 and views.short(main) or "")
  if explanation.is_measured then
    local runs = line.executions and views.short(line.executions) or ""
    self:put(
      "<span>%s</span><span>%s</span>",
      runs,
      line.active and views.percent(line.active) or ""
    )
  end
  self:put("<code>%s</code>", line.text)
  local first = report.distinct_remarks(line)[1]
  if first and first.path == "main" then
    self:put('<em class="%s">%s</em>', first.cost, first.outcome)
  end
  if opens then
    self:put("</summary>")
    self:details(line, explanation.width)
  end
  self:put(opens and "</details>\n" or "</div></div>\n")
end

---@param explanation heddle.Explanation
function Writer:explanation(explanation)
  self:put("<section><h1>%s</h1><p>%s</p>", explanation.name, views.facts(explanation))
  for _, note in ipairs(explanation.notes) do
    self:put('<p class="fair">%s</p>', note)
  end
  local worst = views.worst(explanation, self.view)
  self:put("<h2>%s</h2><ol>", worst[1] and "Worst lines" or "No line stands out")
  for _, line in ipairs(worst) do
    self:put(
      '<li><a href="#%s">%s:%d</a> <code>%s</code><br>%s',
      self.ids[line],
      line.file:match("[^/]*$"),
      line.number,
      line.text:match("%S.*") or "",
      views.complaint(line)
    )
  end
  self:put("</ol>\n")
  for _, file in ipairs(explanation.files) do
    self:put('<h2>%s</h2><div class="source"><div class="line head">', file.name)
    self:put("<span>line</span><span>instr</span>")
    self:put(
      explanation.is_measured and "<span>runs</span><span>lanes</span></div>\n" or "</div>\n"
    )
    local shown = 0
    self:put("<div>")
    for _, line in ipairs(file.lines) do
      if views.shows(self.view, line) then
        self:line(explanation, line)
        shown = shown + 1
        self:put(shown % PART_LINES == 0 and '</div><div class="part">' or "")
      end
    end
    self:put("</div></div>")
  end
  self:put("</section>\n")
end

---@param explanations heddle.Explanation[]
---@param view heddle.View
---@return string
return function(explanations, view)
  views.check_choice(explanations, view)
  local writer, files = setmetatable({ view = view, ids = {}, most = {} }, Writer), 0
  local is_measured = false
  for _, measure in ipairs(MEASURES) do
    writer.most[measure] = 0
  end
  for _, explanation in ipairs(explanations) do
    is_measured = is_measured or explanation.is_measured
    for _, file in ipairs(explanation.files) do
      files = files + 1
      for _, line in ipairs(file.lines) do
        writer.ids[line] = ("f%d-%d"):format(files, line.number)
        for _, measure in ipairs(MEASURES) do
          writer.most[measure] = math.max(writer.most[measure], measure.of(line))
        end
      end
    end
  end
  writer[1] = assets.HEAD
  writer:put("<title>%s: heddle explain</title></head>\n", explanations[1].name)
  writer:put('<body data-heat="s">')
  writer:controls(is_measured)
  writer:put("<main>")
  for _, explanation in ipairs(explanations) do
    writer:explanation(explanation)
  end
  return table.concat(writer) .. assets.FOOT
end
