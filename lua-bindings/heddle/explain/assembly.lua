-- Reads x86 assembly or PTX that has line tables, and gives each instruction its place and path.
local assembly = {}

---@alias heddle.Path "main"|"tail"|"fallback"

---@class heddle.Instruction
---@field text string
---@field note? string LLVM's comment, such as "32-byte Spill"
---@field symbol string the function that it is in
---@field block string the label that it follows
---@field path heddle.Path
---@field file? string nil in a function of the library that was not inlined
---@field line? integer
---@field is_stray? boolean it lost its place, and has that of a neighbour

assembly.PATHS = { "main", "tail", "fallback" }
local RANK = { main = 1, tail = 2, fallback = 3 }
local ESCAPES = { b = "\b", f = "\f", n = "\n", r = "\r", t = "\t" }

--- The directory and the name in a `.file` directive, as one path.
---@param operands string
---@return string
local function path_of(operands)
  local parts = {}
  local octal = operands:gsub('\\([\\"])', { ["\\"] = "\\134", ['"'] = "\\042" })
  for quoted in octal:gmatch('"(.-)"') do
    parts[#parts + 1] = quoted:gsub("\\(.)(%d?%d?)", function(first, rest)
      return ESCAPES[first] and ESCAPES[first] .. rest or string.char(tonumber(first .. rest, 8))
    end)
  end
  return table.concat(parts, "/")
end

--- What lost its line when LLVM merged or moved it goes with its neighbours: first those in its
--- block, and then those in its function.
---@param instructions heddle.Instruction[]
local function place_strays(instructions)
  for _, scope in ipairs { "block", "symbol" } do
    for _, step in ipairs { 1, -1 } do
      for i = step > 0 and 2 or #instructions - 1, step > 0 and #instructions or 1, step do
        local stray, other = instructions[i], instructions[i - step]
        if not stray.line and other.line and stray[scope] == other[scope] then
          stray.file, stray.line, stray.path = other.file, other.line, other.path
          stray.is_stray = true
        end
      end
    end
  end
end

--- A function is no more on the main path than the calls that reach it. An export's copy for other
--- kernels, NAME___TYPES, is a fallback unless something here calls it.
---@param instructions heddle.Instruction[]
---@param is_global table<string, boolean>
local function follow_calls(instructions, is_global)
  local calls, is_called, ranks = {}, {}, {}
  for _, instruction in ipairs(instructions) do
    calls[instruction.symbol] = calls[instruction.symbol] or {}
  end
  for _, instruction in ipairs(instructions) do
    for word in instruction.text:gmatch("%s([%a_.][%w_.$]*)") do
      if calls[word] and word ~= instruction.symbol then
        table.insert(calls[instruction.symbol], { word, RANK[instruction.path] })
        is_called[word] = true
      end
    end
  end
  local pending = {}
  for symbol in pairs(calls) do
    if is_global[symbol] or not is_called[symbol] then
      local is_copy = calls[symbol:match("^(.-)___") or false]
      pending[#pending + 1] = { symbol, is_copy and RANK.fallback or RANK.main }
    end
  end
  while pending[1] do
    local symbol, rank = table.unpack(table.remove(pending))
    if rank < (ranks[symbol] or math.huge) then
      ranks[symbol] = rank
      for _, call in ipairs(calls[symbol]) do
        pending[#pending + 1] = { call[1], math.max(rank, call[2]) }
      end
    end
  end
  for _, instruction in ipairs(instructions) do
    local rank = math.max(RANK[instruction.path], ranks[instruction.symbol] or RANK.main)
    instruction.path = assembly.PATHS[rank]
  end
end

--- Calls `visit` with each line that can hold code, without its comment. A PTX statement that takes
--- several lines comes as one.
---@param text string
---@param is_ptx boolean
---@param visit fun(code: string, comment: string)
local function each_line(text, is_ptx, visit)
  local marker, open = is_ptx and "//" or "#", nil
  for line in text:gmatch("[^\n]+") do
    local at = not line:find("^%s*%.file%s") and line:find(marker, 1, true)
    local code = (at and line:sub(1, at - 1) or line):match("^.*%S") or ""
    if is_ptx and (open or code:find("^%s+[%a@]")) and not code:find(";$") then
      open = (open or "") .. code
    else
      visit((open or "") .. code, at and line:sub(at + #marker) or "")
      open = nil
    end
  end
end

--- A column gives the path: see HdSource.has_line_tables. It is 0 where copies were merged.
---@param column string
---@return heddle.Path
local function path_in(column)
  return assembly.PATHS[math.min(tonumber(column) or 0, RANK.fallback)] or "main"
end

--- Gives back the lines that the back end dropped: see hd_ir_label_lines.
---@param text string
---@param labelled table<string, heddle.Instruction>
---@param homes table<string, string> the file of each function
local function restore_lines(text, labelled, homes)
  local line, column
  for code in text:gmatch("[^\n]+") do
    if code:find("^%s*%.section%s") then
      line, column = code:match("heddle%.line%.(%d+)%.(%d+)")
    end
    local instruction = line and labelled[code:match("(%.Lpcsection%d+)%-")]
    if instruction and not instruction.line and homes[instruction.symbol] then
      instruction.file, instruction.line = homes[instruction.symbol], tonumber(line)
      instruction.path = path_in(column)
    end
  end
end

---@param text string
---@param is_ptx boolean
---@return heddle.Instruction[]
function assembly.read(text, is_ptx)
  local instructions, files, is_global, labelled, homes, tag = {}, {}, {}, {}, {}, nil
  local symbol, block, file, line, path = "", "", nil, nil, "main" ---@type any, any, any, any, any
  each_line(text, is_ptx, function(code, comment)
    if code:find("^%s+[%a@]") or code:find("^%s+{%a") then
      local note = comment:match("%d+%-byte .*")
      code = code:gsub("%s+", " "):sub(2)
      instructions[#instructions + 1] = {
        text = code,
        note = note,
        symbol = symbol,
        block = block,
        path = path,
        file = file,
        line = line,
      }
      labelled[tag or false], tag = instructions[#instructions], nil
      return
    end
    local number, at, column = code:match("^%s*%.loc%s+(%d+) (%d+) (%d+)")
    local label = code:match("^(%S+):$") or code == "" and comment:match("^ (%%bb%.%d+):")
    local defined = is_ptx
        and code:find("^%.")
        and (code:match("%.entry ([%w_$]+)") or code:match("%.func .-([%w_$]+)%(?$"))
      or not is_ptx and code:match("^%s*%.type%s+(.*),@function$")
    if number then
      file, line = number, at ~= "0" and tonumber(at) or nil
      path, homes[symbol] = path_in(column), homes[symbol] or number
    elseif defined then
      symbol, block, line, path = defined, defined, nil, "main"
      is_global[symbol] = is_global[symbol] or code:find("^%.visible") ~= nil
    elseif label and label:find("^%.Lpcsection%d") then
      tag = label
    elseif label and label:find("[Bb][Bb]%.?%d") then
      block = label:find("^%%") and symbol .. " " .. label or label
    elseif code:find("^%s*%.globl%s") then
      is_global[code:match("(%S+)$")] = true
    elseif code:find("^%s*%.file%s+%d") then
      files[code:match("%d+")] = path_of(code)
    end
  end)
  restore_lines(text, labelled, homes)
  for _, instruction in ipairs(instructions) do
    instruction.file = instruction.line and files[instruction.file]
  end
  place_strays(instructions)
  follow_calls(instructions, is_global)
  return instructions
end

--- Line tables add labels, which renumbers the others.
---@param instruction heddle.Instruction
---@return string
local function without_labels(instruction)
  return (instruction.text:gsub("([.$]L_*tmp)%d+", "%1"))
end

---@param a heddle.Instruction[]
---@param b heddle.Instruction[]
---@return boolean
function assembly.are_same(a, b)
  for i = 1, #a == #b and #a or 0 do
    if a[i].text ~= b[i].text and without_labels(a[i]) ~= without_labels(b[i]) then
      return false
    end
  end
  return #a == #b
end

return assembly
