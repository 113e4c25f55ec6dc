-- Checks a graph, and lists the nodes that its output needs, each after its inputs.
local kinds = require "kinds"

local function fail(id, problem, ...)
  error(("node '%s': " .. problem):format(id, ...), 0)
end

local function is_numbers(value, count)
  local is_right = type(value) == "table" and #value == count
  for i = 1, count do
    is_right = is_right and type(value[i]) == "number"
  end
  return is_right
end

local function is_stops(stops)
  local is_right = type(stops) == "table" and #stops > 1
  for i, stop in ipairs(is_right and stops or {}) do
    is_right = is_right and is_numbers(stop, 4) and (i == 1 or stop[1] > stops[i - 1][1])
  end
  return is_right
end

-- For each type of input: what a linked node must give, and the constants that it takes.
local TYPES = {
  number = { link = "number", fits = math.type, wanted = "a number" },
  field = { link = "number", wanted = "a node that gives a number" },
  stops = { fits = is_stops, wanted = "two or more rising { at, red, green, blue }" },
  vector = {
    link = "vector",
    fits = function(value)
      return is_numbers(value, 3)
    end,
    wanted = "a vector",
  },
  count = {
    fits = function(value)
      return math.type(value) == "integer" and value >= 0 and value < 1 << 15
    end,
    wanted = "a whole number from 0 to 32767",
  },
}

--- Sorted, so that a graph always gives the same kernel and the same message.
---@param map table
---@return string[]
local function names_in(map)
  local names = {}
  for name in pairs(map) do
    names[#names + 1] = tostring(name)
  end
  table.sort(names)
  return names
end

---@class graph.Step
---@field id string
---@field kind graph.Kind
---@field inputs { name: string, type: graph.Type, constant: any, link: graph.Step? }[]
---@field is_field boolean? whether some node reads it at other positions

--- Raises a message that names the node at fault.
---@param graph { output: string, nodes: table<string, table> }
---@return graph.Step[] steps the output is the last
return function(graph)
  local steps, done, path, depth_of = {}, {}, {}, {}

  local function visit(id)
    if done[id] then
      return done[id]
    elseif depth_of[id] then
      fail(id, "it is in a cycle: %s -> %s", table.concat(path, " -> ", depth_of[id]), id)
    end
    local node = graph.nodes[id]
    if type(node) ~= "table" then
      fail(id, "not a table")
    end
    local kind = kinds[node.kind] or fail(id, "unknown kind '%s'", node.kind)
    for _, name in ipairs(names_in(node)) do
      if name ~= "kind" and not kind.takes[name] then
        fail(id, "kind '%s' has no input '%s'", node.kind, name)
      end
    end

    path[#path + 1] = id
    depth_of[id] = #path
    local step = { id = id, kind = kind, inputs = {} }
    for i, name in ipairs(names_in(kind.takes)) do
      local value, rule = node[name], TYPES[kind.takes[name]]
      local input, is_right = { name = name, type = kind.takes[name] }, nil
      if value == nil then
        fail(id, "input '%s' is missing", name)
      elseif type(value) ~= "string" then
        input.constant, is_right = value, rule.fits and rule.fits(value)
      elseif graph.nodes[value] then
        input.link = visit(value)
        input.link.is_field = input.link.is_field or input.type == "field"
        is_right = input.link.kind.gives == rule.link
      else
        fail(id, "input '%s' links to '%s', which does not exist", name, value)
      end
      step.inputs[i] = is_right and input or fail(id, "input '%s' takes %s", name, rule.wanted)
    end
    path[#path] = nil
    steps[#steps + 1], done[id] = step, step
    return step
  end

  if not graph.nodes[graph.output] then
    fail(graph.output, "it is the output, but does not exist")
  elseif visit(graph.output).kind.gives ~= "vector" then
    fail(graph.output, "it is the output, so it must give a colour")
  end
  return steps
end
