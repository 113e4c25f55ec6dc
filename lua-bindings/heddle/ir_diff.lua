-- Compares two texts of LLVM IR for a person to read. Source positions are left out, and a value
-- that was only renumbered is no difference.
local CONTEXT = 2
--- The search takes the square of this in time and memory. Past it, all lines count as changed.
local MOST_EDITS = 1000
local NUMBERED = "%%(%d+)"

--- Each function's lines, and under "" all the others.
---@param ir string
---@param order string[] gains the names that it lacks
---@param earlier table<string, string[]> those that it has
---@return table<string, string[]>
local function sections_of(ir, order, earlier)
  local sections = { [""] = {} }
  local lines = sections[""]
  for line in ir:gsub(",? !dbg !%d+", ""):gsub(" *; preds = [^\n]*", ""):gmatch("[^\n]+") do
    local name = line:match("^define [^@]*(@[^(]*)")
    if name then
      order[#order + 1] = not earlier[name] and name or nil
      lines = {}
      sections[name] = lines
    end
    if not line:find("^[!;]") then
      lines[#lines + 1] = line
    end
    lines = line == "}" and sections[""] or lines
  end
  return sections
end

---@param lines string[]
---@return string[]
local function without_numbers(lines)
  local keys = {}
  for i, line in ipairs(lines) do
    keys[i] = line:gsub(NUMBERED, "%%"):gsub("^%d+:", ":")
  end
  return keys
end

--- Myers's algorithm: maps indices of `old` to those of equal lines in `new`.
---@param old string[]
---@param new string[]
---@return table<integer, integer>
local function align(old, new)
  -- By number of edits and diagonal: the furthest index of `old`, and the path that reached it.
  local paths = { [1] = { last = 0 } }
  for edits = 0, MOST_EDITS do
    for diagonal = -edits, edits, 2 do
      local below, above = paths[diagonal - 1], paths[diagonal + 1]
      local from = (not below or above and above.last > below.last) and above or below
      local first = from == above and from.last or from.last + 1
      local last = first
      while last < #old and old[last + 1] == new[last + 1 - diagonal] do
        last = last + 1
      end
      local path = { first = first, last = last, diagonal = diagonal, from = from }
      paths[diagonal] = path
      if last >= #old and last - diagonal >= #new then
        local partners = {}
        while path.from do
          for i = path.first + 1, path.last do
            partners[i] = i - path.diagonal
          end
          path = path.from
        end
        return partners
      end
    end
  end
  return {}
end

---@param line string
---@return string?
local function defined_by(line)
  return line:match("^%s*%%(%d+) =") or line:match("^(%d+):")
end

--- Pairs the lines that are the same once the old values have their new numbers.
---@param old string[]
---@param new string[]
---@return table<integer, integer>
local function pair_lines(old, new)
  local partners, numbers = align(without_numbers(old), without_numbers(new)), {}
  for i, j in pairs(partners) do
    if defined_by(old[i]) then
      numbers[defined_by(old[i])] = "%" .. defined_by(new[j])
    end
  end
  for i, j in pairs(partners) do
    if not old[i]:find("^%d+:") and old[i]:gsub(NUMBERED, numbers) ~= new[j] then
      partners[i] = nil
    end
  end
  return partners
end

--- Every line of both, marked "-", "+" or " ".
---@param old string[]
---@param new string[]
---@return string[]
local function merge(old, new)
  local partners, marked, j = pair_lines(old, new), {}, 1
  partners[#old + 1] = #new + 1
  for i = 1, #old + 1 do
    if partners[i] then
      for added = j, partners[i] - 1 do
        marked[#marked + 1] = "+" .. new[added]
      end
      j = partners[i] + 1
      marked[#marked + 1] = old[i] and " " .. new[partners[i]]
    else
      marked[#marked + 1] = "-" .. old[i]
    end
  end
  return marked
end

---@param old_ir string
---@param new_ir string
---@return string "" if there is no difference
return function(old_ir, new_ir)
  local order, output = { "" }, {}
  local old = sections_of(old_ir, order, {})
  local new = sections_of(new_ir, order, old)
  for _, name in ipairs(order) do
    local marked, shown = merge(old[name] or {}, new[name] or {}), nil
    for i, line in ipairs(marked) do
      if line:find("^[-+]") then
        if not shown or i - CONTEXT > shown + 1 then
          output[#output + 1] = ("@@ %s\n"):format(name == "" and "module" or name)
        end
        local last = math.min(i + CONTEXT, #marked)
        for near = math.max(i - CONTEXT, (shown or 0) + 1), last do
          output[#output + 1] = marked[near] .. "\n"
        end
        shown = last
      end
    end
  end
  return table.concat(output)
end
