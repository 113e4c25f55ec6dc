-- Times passes written in Lua, for each instruction of a module of 100,000.
-- usage: heddle run bench/lua_passes.lua
local heddle = require "heddle"

local FUNCTIONS, EACH, REPEATS = 100, 1000, 5

local PASSES = {
  { name = "other opcode", opcode = "call", rewrite = function() end },
  { name = "empty callback", rewrite = function() end },
  {
    name = "read an operand",
    opcode = "mul",
    rewrite = function(_, product)
      product:operand(2):const_int()
    end,
  },
  {
    name = "build and replace",
    opcode = "mul",
    rewrite = function(run, product)
      return run:shl(product:operand(1), 3)
    end,
  },
}

local lines = {}
for f = 1, FUNCTIONS do
  lines[#lines + 1] = ("define i32 @f%d(i32 %%0) {\nentry:"):format(f)
  for i = 1, EACH - 1 do
    lines[#lines + 1] = ("%%%d = mul i32 %%%d, 8"):format(i, i - 1)
  end
  lines[#lines + 1] = ("ret i32 %%%d\n}"):format(EACH - 1)
end
local original <close> = assert(heddle.module { ir = table.concat(lines, "\n"), isolate = false })

for _, definition in ipairs(PASSES) do
  local best = math.huge
  for _ = 1, REPEATS do
    local module <close> = assert(original:clone())
    collectgarbage()
    local start = os.clock()
    assert(module:run(heddle.pass(definition)))
    best = math.min(best, os.clock() - start)
  end
  print(("%-18s %5.0f ns"):format(definition.name, best * 1e9 / (FUNCTIONS * EACH)))
end
