-- examples/node_graph, against a plain Lua evaluation of the same graphs.
local Workspace = require "spec.support.workspace"
local evaluate = require "spec.support.node_graph"
local heddle = require "heddle"
local path = require "pl.path"
local ptxas = require "spec.support.ptxas"
local utils = require "pl.utils"

local FOLDER = path.abspath("examples/node_graph")
local WIDTH, HEIGHT = 19, 12

local search_path = package.path
package.path = FOLDER .. "/?.lua"
local compile_graph = require "compiler"
package.path = search_path

local function island()
  return dofile(FOLDER .. "/island.lua")
end

local function check_picture(graph, target, expected)
  local program <close>, diagnostics =
    heddle.compile { build = compile_graph(graph), target = target }
  assert.equal("", tostring(diagnostics))
  local pixels = heddle.buffer("int", WIDTH * HEIGHT)
  program.exports.render(pixels, WIDTH, HEIGHT)
  for i, level in ipairs(expected) do
    assert.near(level, pixels[(i + 2) // 3] >> (i - 1) % 3 * 8 & 255, 1)
  end
end

describe("the node graph example", function()
  local workspace = Workspace.new()
  local expected
  lazy_setup(function()
    expected = evaluate(island(), WIDTH, HEIGHT)
  end)

  for _, target in ipairs { "host", "nvptx-sim", "nvptx" } do
    local check = heddle.supports(target) and it or pending
    check("renders the island on " .. target, function()
      check_picture(island(), target, expected)
    end)
  end

  local with_ptxas = ptxas.is_installed and it or pending
  with_ptxas("gives PTX that assembles", function()
    local build = compile_graph(island())
    ptxas.check(assert(heddle.translate { build = build, target = "nvptx", emit = "assembly" }))
  end)

  it("builds a shared node once", function()
    local stops = { { 0, 0, 0, 1 }, { 1, 1, 0.5, 0 } }
    local nodes = { n0 = { kind = "distance", x_scale = 1, y_scale = 1 } }
    for i = 1, 40 do -- there are 2^40 paths to the first
      local last = "n" .. i - 1
      nodes["n" .. i] = { kind = "multiply_add", value = last, times = 0.01, plus = last }
    end
    nodes.out = { kind = "ramp", value = "n40", stops = stops }
    local graph = { output = "out", nodes = nodes }
    check_picture(graph, "host", evaluate(graph, WIDTH, HEIGHT))
  end)

  for _, case in ipairs {
    { "dome", "value", "lowland", "node 'lowland': it is in a cycle: lowland -> dome -> lowland" },
    { "hills", "gain", nil, "node 'hills': input 'gain' is missing" },
    { "hills", "kind", "fmb", "node 'hills': unknown kind 'fmb'" },
    { "hills", "gian", 1, "node 'hills': kind 'fbm' has no input 'gian'" },
    { "hills", "source", "x", "node 'hills': input 'source' links to 'x', which does not exist" },
    { "hills", "source", 1, "node 'hills': input 'source' takes a node that gives a number" },
    { "steep", "value", "normal", "node 'steep': input 'value' takes a number" },
    { "land", "over", { 1, 1 }, "node 'land': input 'over' takes a vector" },
  } do
    it("says " .. case[4], function()
      local graph = island()
      graph.nodes[case[1]][case[2]] = case[3]
      assert.same({ false, case[4] }, { pcall(compile_graph, graph) })
    end)
  end

  it("writes a PNG, or says what is wrong with the graph", function()
    local render = ("LUA_CPATH_5_4=%s heddle run %s "):format(
      utils.quote_arg(workspace.build .. "/lib/?.so"),
      utils.quote_arg(FOLDER .. "/render.lua")
    )
    local flat = 'return { output = "a", nodes = { a = { kind = "%s", towards = { 1, 2, 2 } } } }'
    workspace:write("flat.lua", flat:format("direction"))
    assert.matches("Wrote out.png", workspace:succeeds(render .. "flat.lua out.png 5 3"))
    local header = { string.unpack(">xc3xxxxxxxxc4I4I4", workspace:read("out.png")) }
    assert.same({ "PNG", "IHDR", 5, 3 }, { table.unpack(header, 1, 4) })

    workspace:write("bad.lua", flat:format("flat"))
    workspace:fails(1, "bad.lua: node 'a': unknown kind 'flat'", render .. "bad.lua out.png")
  end)
end)
