-- A pass that counts memory operations by source line, and prints them as a table.
local heddle = require "heddle"

local COLUMNS = { "load", "store", "gather", "scatter" }
local INTRINSICS = {
  ["llvm.masked.load"] = "load",
  ["llvm.masked.expandload"] = "load",
  ["llvm.masked.store"] = "store",
  ["llvm.masked.compressstore"] = "store",
  ["llvm.masked.gather"] = "gather",
  ["llvm.masked.scatter"] = "scatter",
}

---@param instruction heddle.Handle
---@return string? column
local function classify(instruction)
  local opcode = instruction:opcode()
  if opcode == "load" or opcode == "store" then
    return opcode
  end
  local callee = instruction:callee()
  return callee and INTRINSICS[callee:name():match("^llvm%.masked%.%a+")]
end

---@param run heddle.PassRun
---@return table[] rows one for each line that touches memory, in order
local function count(run)
  local rows, by_place = {}, {}
  for _, func in ipairs(run:functions()) do
    for _, instruction in ipairs(func:instructions()) do
      local column = classify(instruction)
      if column then
        local file, line = instruction:location()
        local place = file and ("%s:%d"):format(file, line) or func:name()
        if not by_place[place] then
          by_place[place] = { place = place, file = file or place, line = line or 0 }
          rows[#rows + 1] = by_place[place]
        end
        by_place[place][column] = (by_place[place][column] or 0) + 1
      end
    end
  end
  table.sort(rows, function(a, b)
    return a.file < b.file or (a.file == b.file and a.line < b.line)
  end)
  return rows
end

return heddle.pass {
  name = "count-memory",
  run = function(run)
    print(("%7s %7s %7s %7s  line"):format(table.unpack(COLUMNS)))
    for _, row in ipairs(count(run)) do
      local cells = {}
      for i, column in ipairs(COLUMNS) do
        cells[i] = ("%7s"):format(row[column] or "-")
      end
      print(table.concat(cells, " ") .. "  " .. row.place)
    end
  end,
}
