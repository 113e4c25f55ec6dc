-- Turns a graph into a build function for `heddle.compile`. The kernel is
--   export void render(uniform int pixels[], uniform int width, uniform int height)
-- A pixel is 0xBBGGRR. The origin is the image's middle, and its height is 1.
local order = require "order"
local T = require("heddle").types

local float, size = T.float, T.uniform(T.int)
local POSITION = { { "x", float }, { "y", float } }
local IMAGE = { { "pixels", T.array(size) }, { "width", size }, { "height", size } }

local function constant(input)
  if input.type == "vector" then
    return T.vector(float, 3)(table.unpack(input.constant))
  end
  return input.type == "number" and float(input.constant) or input.constant
end

--- Builds a node's value at one position. What several of its inputs share is built once.
---@param fields table<graph.Step, any> the nodes that are functions of the kernel so far
---@param root graph.Step
local function build_at(k, fields, root, x, y)
  local values = {}
  local function value_of(step)
    if values[step] == nil and fields[step] then
      values[step] = fields[step](x, y)
    elseif values[step] == nil then
      local inputs = {}
      for _, input in ipairs(step.inputs) do
        if input.type == "field" then
          inputs[input.name] = fields[input.link]
        else
          inputs[input.name] = input.link and value_of(input.link) or constant(input)
        end
      end
      values[step] = step.kind.build(k, inputs, x, y)
    end
    return values[step]
  end
  return value_of(root)
end

--- From linear light to a byte, with a gamma of 2.
local function encode(k, level)
  return T.int(k.sqrt(k.clamp(level, 0.0, 1.0)) * 255 + 0.5)
end

--- Raises if the graph is at fault.
---@param graph table
---@return fun(k: any) build
return function(graph)
  local steps = order(graph)
  return function(k)
    -- A node that is read at several positions becomes a function, and is not built for each.
    local fields = {}
    for number, step in ipairs(steps) do
      if step.is_field then
        fields[step] = k.func("field" .. number, POSITION, float, function(x, y)
          return build_at(k, fields, step, x, y)
        end)
      end
    end
    k.export("render", IMAGE, function(pixels, width, height)
      k.foreach(0, height, 0, width, function(row, column)
        local x, y = (column + 0.5 - width * 0.5) / height, (row + 0.5) / height - 0.5
        k.discard(x, y) -- a graph of constants needs neither
        local colour = build_at(k, fields, steps[#steps], x, y)
        local red, green, blue = encode(k, colour.x), encode(k, colour.y), encode(k, colour.z)
        pixels[row * width + column] = red | green << 8 | blue << 16
      end)
    end)
  end
end
