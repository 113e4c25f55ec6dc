-- Loops in which each lane walks along a row whose length is known only at run time.
local guarded = require "guarded"
local kernel = require "spec.support.kernel"

-- Each loop reads the `n` elements of lane `i`'s row, which starts at `at`, in some order.
-- `at` is wild in idle lanes.
local LOOPS = {
  -- stylua: ignore start
  { "a stride", "for (uniform int k = 0; k < n; k++) r = 3 * r + data[i * n + k];" },
  { "a start for each lane", "for (int k = 0; k < n; k++) r = 3 * r + data[at + k];" },
  { "a pointer", [[
    uniform $T * p = data + at; for (uniform int k = 0; k < n; k++) r = 3 * r + *p++; ]] },
  { "two counters", [[
    for (uniform int y = 0; y < 1 + (n >> 8); y++)
      for (uniform int k = 0; k < n; k++) r = 3 * r + data[at + 256 * y + k]; ]] },
  { "steps back", falls = true, [[
    for (uniform int k = 1; k <= n; k++) r = 3 * r + data[at + n - k]; ]] },
  -- stylua: ignore end
}
local FORMATS = { uint8 = "I1", int16 = "i2", int = "i4" }

-- The result weighs every lane differently.
local function source_of(loop, type, on, name)
  local source = [[
    export uniform int $NAME(uniform $T data[], uniform int length[]) {
      uniform int n = length[0];
      int i = programIndex, r = 0;
      int at = $ON ? shuffle(i * n, i ^ (n >> 8)) : 0x7000000;
      if ($ON) { $LOOP }
      return reduce_add(r % 1009 * (i + 1));
    }]]
  source = source:gsub("%$LOOP", { ["$LOOP"] = loop[2] })
  return (source:gsub("%$(%u+)", { T = type, ON = on, NAME = name }))
end

local function element(index)
  return index * 37 % 101
end

local function expected(gang, loop, n, is_on)
  local total = 0
  for lane = 0, gang.width - 1 do
    local r = 0
    for k = 0, is_on(lane) and n - 1 or -1 do
      r = 3 * r + element(lane * n + (loop.falls and n - 1 - k or k))
    end
    total = total + r % 1009 * (lane + 1)
  end
  return total
end

-- The array holds only the rows from the first active lane's to the last's.
local function check(gang, type, on, is_on)
  it(("reads only rows of %s where %s"):format(type, on), function()
    local parts = {}
    for i, loop in ipairs(LOOPS) do
      parts[i] = source_of(loop, type, on, "run" .. i)
    end
    local program <close> = gang:compile(table.concat(parts))
    local first = is_on(0) and 0 or 1
    assert(guarded.isolate(function()
      for _, n in ipairs { 1, 3, 4, 7, 8, 13 } do
        local elements = {}
        for index = first * n, (gang.width - first) * n - 1 do
          elements[#elements + 1] = string.pack(FORMATS[type], element(index))
        end
        local array = { initial = table.concat(elements), low = first * n * #elements[1] }
        local length = { initial = string.pack("i4", n), low = 0 }
        for i, loop in ipairs(LOOPS) do
          for _, at_end in ipairs { false, true } do
            local total = guarded.run(program.exports["run" .. i], { array, length }, at_end, 0)
            assert.equal(expected(gang, loop, n, is_on), total, loop[1])
          end
        end
      end
    end))
  end)
end

describe("rows", function()
  kernel.each_cpu_gang(function(gang)
    if gang.pipeline == "debug" or gang.width < 4 then
      return
    end
    for _, type in ipairs { "uint8", "int16", "int" } do
      check(gang, type, "true", function()
        return true
      end)
      check(gang, type, "i > 0 && i < programCount - 1", function(lane)
        return lane > 0 and lane < gang.width - 1
      end)
    end
  end)

  for _, loop in ipairs(LOOPS) do
    it("are loaded four elements at a time with " .. loop[1], function()
      local source = source_of(loop, "int", "true", "run")
      local text = kernel.translate(source, "ir", { target = "avx2" })
      assert.truthy(text:find("load <4 x float>", 1, true))
    end)
  end
end)
