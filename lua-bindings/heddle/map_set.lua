-- The reflect maps of a family of variants, and which of them share a compile.
local check = require "heddle.check"
local tables = require "heddle.tables"

local map_set = {}

local MOST_MAPS, MOST_KEYS = 1 << 16, 256

--- A value for each key, or false for one that the map lacks and so leaves to the policy.
---@alias heddle.Row (integer|false)[]

--- Plain data. No two rows are equal.
---@class heddle.MapSet
---@field keys string[] sorted
---@field rows heddle.Row[]

local check_value = check.range(-1 << 31, (1 << 31) - 1)

--- The table at the end of a path through nested tables, which are made as needed.
---@param tree table
---@param path any[]
---@return table
function map_set.leaf(tree, path)
  for _, step in ipairs(path) do
    tree[step] = tree[step] or {}
    tree = tree[step]
  end
  return tree
end

---@param named table
---@param what string
---@return string[]
local function keys_of(named, what)
  local keys = tables.sorted_keys(named)
  for _, key in ipairs(keys) do
    check.string(key, "a key of " .. what)
  end
  if #keys == 0 or #keys > MOST_KEYS then
    check.fail("%s must have from 1 to %d keys, got %d", what, MOST_KEYS, #keys)
  end
  return keys
end

---@param axes table
---@param what string
---@return heddle.MapSet
local function of_axes(axes, what)
  local keys, rows = keys_of(axes, what), { {} }
  for i, key in ipairs(keys) do
    local values, longer = check.list(check_value)(axes[key], what .. "." .. key), {}
    if #values == 0 then
      check.fail("%s.%s has no values", what, key)
    elseif #rows * #values > MOST_MAPS then
      check.fail("%s has more than %d combinations", what, MOST_MAPS)
    end
    for _, row in ipairs(rows) do
      for _, value in ipairs(values) do
        longer[#longer + 1] = table.move(row, 1, i - 1, 1, { [i] = value })
      end
    end
    rows = longer
  end
  return { keys = keys, rows = rows }
end

---@param list table
---@param what string
---@return heddle.MapSet
local function of_maps(list, what)
  if #list > MOST_MAPS then
    check.fail("%s has more than %d maps", what, MOST_MAPS)
  end
  local maps, named, rows = check.list(check.table)(list, what), {}, {}
  for _, map in ipairs(maps) do
    for key in pairs(map) do
      named[key] = true
    end
  end
  local keys = keys_of(named, what)
  for i, map in ipairs(maps) do
    rows[i] = {}
    for j, key in ipairs(keys) do
      rows[i][j] = map[key] ~= nil and check_value(map[key], ("%s[%d].%s"):format(what, i, key))
    end
  end
  return { keys = keys, rows = rows }
end

--- Takes a list of maps, or a list of values for each key.
---@type heddle.Checker
function map_set.check(value, what)
  local set = (check.table(value, what)[1] == nil and of_axes or of_maps)(value, what)
  local rows, seen = {}, {}
  for _, row in ipairs(set.rows) do
    local leaf = map_set.leaf(seen, row)
    rows[#rows + 1] = not leaf.row and row or nil
    leaf.row = row
  end
  return { keys = set.keys, rows = rows }
end

---@param set heddle.MapSet
---@param row heddle.Row
---@return heddle.Integers
function map_set.map(set, row)
  local map = {}
  for i, key in ipairs(set.keys) do
    map[key] = row[i] or nil
  end
  return map
end

--- What a map is looked up by: its row, with 0 for each key that it lacks.
---@param row heddle.Row
---@return integer[]
function map_set.filled(row)
  local values = {}
  for i, value in ipairs(row) do
    values[i] = value or 0
  end
  return values
end

--- As in "FOG=1, no LIGHTS".
---@param set heddle.MapSet
---@param row heddle.Row
---@return string
function map_set.describe(set, row)
  local parts = {}
  for i, key in ipairs(set.keys) do
    parts[i] = row[i] and key .. "=" .. row[i] or "no " .. key
  end
  return table.concat(parts, ", ")
end

return map_set
