-- Remembers what decided each compile of a family, so that maps which agree on that share it.
local ReflectMap = require "heddle.reflect_map"
local check = require "heddle.check"
local map_set = require "heddle.map_set"
local tables = require "heddle.tables"

---@class heddle.Sharing
---@field package request heddle.Request
---@field package set heddle.MapSet
---@field package groups { columns: integer[], defaults: heddle.Row, tree: table }[]
---@field package group_of table<string, table>
---@field package asked table<string, true> by any compile so far
local Sharing = {}
Sharing.__index = Sharing

---@param request heddle.Request with `variants`
---@return heddle.Sharing
function Sharing.new(request)
  local set, varied = request.variants, {} ---@cast set -nil
  for _, key in ipairs(set.keys) do
    if type(request.reflect) == "table" and request.reflect[key] then
      check.fail("reflect key '%s' is given both a fixed value and variants", key)
    end
    varied[key] = true
  end
  request = tables.merge(request, { varied = varied, is_in_family = true })
  request.variants = nil
  local self = { request = request, set = set, groups = {}, group_of = {}, asked = {} }
  return setmetatable(self, Sharing)
end

--- The request for one map.
---@param row heddle.Row
---@return heddle.Request
function Sharing:request_for(row)
  local reflect = ReflectMap.overlay(self.request.reflect, map_set.map(self.set, row))
  return tables.merge(self.request, { reflect = reflect })
end

--- What was added for a map that agrees with this one.
---@param row heddle.Row
---@return any
function Sharing:find(row)
  for _, group in ipairs(self.groups) do
    local node = group.tree
    for i, column in ipairs(group.columns) do
      node = node and node[row[column] or group.defaults[i]]
    end
    if node then
      return node.result
    end
  end
end

---@param row heddle.Row
---@param asked heddle.Asked by its compile
---@param defaults heddle.Defaults likewise
---@param result any
function Sharing:add(row, asked, defaults, result)
  local group, values, words = { columns = {}, defaults = {}, tree = {} }, {}, {}
  for column, key in ipairs(self.set.keys) do
    if ReflectMap.decides(asked[key]) then
      -- A script can tell a missing key from any value, and the user's function may give it one.
      local has_default = asked[key] == "code" and type(self.request.reflect) ~= "function"
      local i, default = #values + 1, has_default and defaults[key] or false
      group.columns[i], group.defaults[i], values[i] = column, default, row[column] or default
      words[i] = ("%d=%s"):format(column, default)
    end
  end
  local spelling = table.concat(words, " ")
  if not self.group_of[spelling] then
    self.group_of[spelling] = group
    table.insert(self.groups, group)
  end
  map_set.leaf(self.group_of[spelling].tree, values).result = result
end

--- Reports each key that nothing asks for. A script that reads one key may read another only for
--- some values, so then the verdict waits for the last compile.
---@param context heddle.native.Context
---@param asked heddle.Asked? by the latest compile; nil after the last
---@return boolean succeeded
function Sharing:check_keys(context, asked)
  local is_certain, succeeded = true, true
  for key, asker in pairs(asked or {}) do
    self.asked[key] = true
    is_certain = is_certain and not (asker == "script" and self.request.varied[key])
  end
  for _, key in ipairs(is_certain and self.set.keys or {}) do
    if not self.asked[key] then
      local message = "the variants have reflect key '%s', which nothing asks for%s"
      context:report("error", message:format(key, check.suggestion(key, self.asked)))
      succeeded = false
    end
  end
  return succeeded
end

--- Says which map the errors so far are about.
---@param context heddle.native.Context
---@param row heddle.Row
function Sharing:blame(context, row)
  context:report("note", "in the variant for " .. map_set.describe(self.set, row))
end

return Sharing
