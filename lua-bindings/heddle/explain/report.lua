-- Puts remarks, instructions and counts on the lines of the source, and ranks the lines.
local native = require "heddle.native"
local tables = require "heddle.tables"

---@class heddle.ExplainedLine
---@field file string
---@field number integer
---@field text string
---@field owner? string the function that it is in
---@field remarks heddle.Remark[]
---@field assembly heddle.Instruction[]
---@field instructions table<heddle.Path, integer> without strays
---@field executions? integer
---@field active? number the share of lanes that were on, from 0 to 1
---@field points heddle.Point[]
---@field score number

---@class heddle.ExplainedFunction
---@field name string
---@field file string
---@field first integer
---@field last integer

---@class heddle.Explanation
---@field name string
---@field target string
---@field cpu string
---@field width integer
---@field is_measured boolean
---@field is_same_code boolean the instructions are those of a plain compile
---@field notes string[]
---@field files { name: string, lines: heddle.ExplainedLine[] }[]
---@field functions heddle.ExplainedFunction[]
---@field instructions table<heddle.Path, integer>
---@field library heddle.Instruction[] those of functions that have no lines
---@field strays integer how many instructions lost their lines
---@field worst heddle.ExplainedLine[]

local report = {}

local WEIGHTS = { poor = 4, fair = 1, idle = 4 }
-- A loop's tail alone leaves a few lanes idle, which is no fault of the line's.
local NEARLY_ALL = 0.95
-- Few lanes take these at a time, and they only change a mask.
local JUMPS = { ["break"] = true, continue = true, ["return"] = true }
local LAST_LINE = 1 << 20 -- #line can name any

--- Spellings of a path that differ only in their slashes name one file.
---@param name string
---@return string
local function key_of(name)
  return (name:gsub("/+", "/"))
end

---@param file table
---@param text string
local function add_line(file, text)
  file.lines[#file.lines + 1] = {
    file = file.name,
    number = #file.lines + 1,
    text = text,
    remarks = {},
    assembly = {},
    instructions = { main = 0, tail = 0, fallback = 0 },
    points = {},
    score = 0,
  }
end

--- Returns a function that finds a line, and reads its file if that is new to the explanation.
---@param explanation heddle.Explanation
---@param read? fun(name: string): string?
---@return fun(name: string?, number: integer?): heddle.ExplainedLine?
local function line_finder(explanation, read)
  local files, by_name = {}, {}
  for _, file in ipairs(explanation.files) do
    files[key_of(file.name)] = file
  end
  return function(name, number)
    if not name or not number or number < 1 or number > LAST_LINE then
      return nil
    end
    local file = by_name[name] or files[key_of(name)]
    if not file then
      file = { name = name, lines = {} }
      files[key_of(name)], explanation.files[#explanation.files + 1] = file, file
      local text = native.find_text(read and read(name) or ""):gsub("\r\n?", "\n")
      for line in (text:find("[^\n]$") and text .. "\n" or text):gmatch("([^\n]*)\n") do
        add_line(file, line)
      end
    end
    by_name[name] = file
    while #file.lines < number do
      add_line(file, "")
    end
    return file.lines[number]
  end
end

--- Copies of an access that met the same end give one remark.
---@param line heddle.ExplainedLine
---@return table[] remarks those of the main path first, and the worst first
function report.distinct_remarks(line)
  local distinct, seen = {}, {}
  for _, is_main in ipairs { true, false } do
    for _, cost in ipairs { "poor", "fair", "good" } do
      for _, remark in ipairs(line.remarks) do
        if remark.cost == cost and (remark.path == "main") == is_main then
          local key =
            table.concat({ remark.path, remark.kind, remark.outcome, remark.reason }, "\0")
          if not seen[key] then
            seen[key] = tables.merge(remark, { count = 0 })
            distinct[#distinct + 1] = seen[key]
          end
          seen[key].count = seen[key].count + 1
        end
      end
    end
  end
  return distinct
end

---@param line heddle.ExplainedLine
---@return number
local function score_of(line)
  local trouble = 0
  for _, remark in ipairs(line.remarks) do
    trouble = trouble + (remark.path == "main" and WEIGHTS[remark.cost] or 0)
  end
  if
    line.active
    and line.active < NEARLY_ALL
    and not JUMPS[line.text:match("^%s*(%a+)%s*;") or ""]
  then
    trouble = trouble + WEIGHTS.idle * (1 - line.active)
  end
  return trouble * (line.executions or 1)
end

---@param explanation heddle.Explanation
local function rank(explanation)
  local worst, order = {}, {}
  for _, file in ipairs(explanation.files) do
    for _, line in ipairs(file.lines) do
      line.score = score_of(line)
      if line.score > 0 then
        worst[#worst + 1], order[line] = line, #worst
      end
    end
  end
  table.sort(worst, function(a, b)
    if a.score ~= b.score then
      return a.score > b.score
    elseif a.instructions.main ~= b.instructions.main then
      return a.instructions.main > b.instructions.main
    end
    return order[a] < order[b]
  end)
  explanation.worst = worst
end

---@param explanation heddle.Explanation with its functions
---@param instructions heddle.Instruction[]
---@param remarks heddle.Remark[]
---@param read fun(name: string): string?
function report.fill(explanation, instructions, remarks, read)
  explanation.files, explanation.library, explanation.strays = {}, {}, 0
  explanation.instructions = { main = 0, tail = 0, fallback = 0 }
  local find = line_finder(explanation, read)
  for _, owner in ipairs(explanation.functions) do
    for number = owner.first, math.min(owner.last, LAST_LINE) do
      find(owner.file, number).owner = owner.name
    end
  end
  for _, remark in ipairs(remarks) do
    local line = find(remark.file, remark.line)
    if line then
      table.insert(line.remarks, remark)
    end
  end
  for _, instruction in ipairs(instructions) do
    local line, path = find(instruction.file, instruction.line), instruction.path
    table.insert(line and line.assembly or explanation.library, instruction)
    explanation.instructions[path] = explanation.instructions[path] + 1
    if instruction.is_stray then
      explanation.strays = explanation.strays + 1
    elseif line then
      line.instructions[path] = line.instructions[path] + 1
    end
  end
  rank(explanation)
end

--- The points that stand for the line itself, not for a side of its `if` or for one access.
---@param point heddle.Point
---@return boolean
local function counts_line(point)
  return not (point.note:find("^if:") or point.note == "gather" or point.note == "scatter")
end

--- A line takes the counts of its busiest statement, and of equals, that with the most lanes.
---@param line heddle.ExplainedLine
---@param width integer
local function count_line(line, width)
  table.sort(line.points, function(a, b)
    return a.note > b.note
  end)
  for _, point in ipairs(line.points) do
    local executions = point.runs + point.empty_runs
    if counts_line(point) and executions > 0 and executions >= (line.executions or 0) then
      local active = point.lanes / executions / width
      line.active = executions == line.executions and math.max(active, line.active) or active
      line.executions = executions
    end
  end
end

---@param explanation heddle.Explanation
---@param places { file: string, line: integer }[] of every point, reached or not
---@param points heddle.Point[]
function report.add_counts(explanation, places, points)
  local find, merged = line_finder(explanation), {}
  for _, place in ipairs(places) do
    (find(place.file, place.line) or {}).executions = 0
  end
  for _, point in ipairs(points) do
    local line = find(point.file, point.line)
    local key = ("%p %s"):format(line, point.note)
    for _, field in ipairs(merged[key] and { "runs", "empty_runs", "lanes" } or {}) do
      merged[key][field] = merged[key][field] + point[field]
    end
    if line and not merged[key] then
      merged[key], line.points[#line.points + 1] = point, point
    end
  end
  for _, file in ipairs(explanation.files) do
    local statement = {}
    for _, line in ipairs(file.lines) do
      count_line(line, explanation.width)
      if line.executions then
        statement = line
      elseif line.owner == statement.owner and (line.remarks[1] or line.assembly[1]) then
        line.executions, line.active = statement.executions, statement.active -- it goes on here
      end
    end
  end
  explanation.is_measured = true
  rank(explanation)
end

return report
