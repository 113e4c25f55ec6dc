-- Operations across lanes, under partial masks.
local kernel = require "spec.support.kernel"

local TYPES = "int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float double"

-- Idle lanes keep this in `out`.
local UNTOUCHED = 99

local function fold(start, combine)
  return function(lane, gang, exclusive)
    local total = start
    for other = 0, (exclusive and lane or gang.width) - 1 do
      if gang.on[other] then
        total = total and combine(total, gang.x[other]) or gang.x[other]
      end
    end
    return total
  end
end

local function scan(start, combine)
  return function(lane, gang)
    return fold(start, combine)(lane, gang, true)
  end
end

-- stylua: ignore start
local function add(a, b) return (a + b) & 127 end
local function count(test) return fold(0, function(n, x) return n + (test(x) and 1 or 0) end) end
local running, large = count(function() return true end), count(function(x) return x > 4 end)
local function truth(test) return function(...) return test(...) and 1 or 0 end end
local function constant(value) return function() return value end end

-- An expression of x, and its value in a running lane. `two` is 2, but not a constant.
local for_numbers = {
  { "extract(x, two)", function(_, g) return g.x[2] end },
  { "extract(x, programCount + 1)", function(_, g) return g.x[1] end },
  { "broadcast(x, two)", function(_, g) return g.x[2] end },
  { "insert(x, two, (uniform T)50)", function(lane, g) return lane == 2 and 50 or g.x[lane] end },
  { "rotate(x, -1)", function(lane, g) return g.x[(lane - 1) % g.width] end },
  { "rotate(x, two + programCount)", function(lane, g) return g.x[(lane + 2) % g.width] end },
  { "shift(x, 1)", function(lane, g) return g.x[lane + 1] or 0 end },
  { "shift(x, -two)", function(lane, g) return g.x[lane - 2] or 0 end },
  { "shift(x, programCount)", constant(0) },
  { "shuffle(x, programIndex ^ two)", function(lane, g) return g.x[lane ~ 2] end },
  { "shuffle(x, (T)(x + 10), programIndex * two)",
    function(lane, g) return g.x[2 * lane] or g.x[2 * lane - g.width] + 10 end },
  { "(int)reduce_add(x) & 127", fold(0, add) },
  { "reduce_min(x)", fold(nil, math.min) },
  { "reduce_max(x)", fold(nil, math.max) },
  { "reduce_equal(x)",
    truth(function(...) return fold(nil, math.min)(...) == fold(nil, math.max)(...) end) },
  { "reduce_equal((T)(x * 0 + 3), &same) ? same : (uniform T)0", constant(3) },
  { "(int)exclusive_scan_add(x) & 127", scan(0, add) },
}
local for_integers = {
  { "exclusive_scan_or(x)", scan(0, function(a, b) return a | b end) },
  { "exclusive_scan_and(x) & 15", scan(15, function(a, b) return a & b end) },
}
local for_signed = {
  { "-reduce_max((T)-x)", fold(nil, math.min) },
}
local for_unsigned = {
  { "(T)~reduce_min((T)~x)", fold(nil, math.max) },
}
local for_floats = {
  { "reduce_max(programIndex == 0 ? sqrt(-x) : (T)1) <= 1", constant(1) },
}
local for_bools = {
  { "any(x > 4)", truth(function(...) return large(...) > 0 end) },
  { "all(x > 4)", truth(function(...) return large(...) == running(...) end) },
  { "none(x > 4)", truth(function(...) return large(...) == 0 end) },
  { "popcnt(x > 4)", large },
  { "lanemask() >> (programIndex ^ 1) & 1", truth(function(lane, g) return g.on[lane ~ 1] end) },
  { "packmask(x > 4) >> (programIndex & 3) & 1",
    truth(function(lane, g) return g.on[lane & 3] and g.x[lane & 3] > 4 end) },
  { "extract(insert(x > 9, two, true), two)", constant(1) },
}
-- stylua: ignore end

local function cases_for(type)
  local is_integer, cases = type:find "int", {}
  for _, group in ipairs {
    for_numbers,
    is_integer and for_integers or for_floats,
    type:find "^u" and for_unsigned or for_signed,
    type == "int32" and for_bools or {},
  } do
    table.move(group, 1, #group, #cases + 1, cases)
  end
  return cases
end

local function source_for(cases)
  local statements = {}
  for i, case in ipairs(cases) do
    statements[i] = ("out[%d * programCount + programIndex] = %s;"):format(i - 1, case[1])
  end
  return ([[
    export void run(uniform Value xs[], uniform int on[], uniform int two, uniform Value out[]) {
      T x = xs[programIndex];
      uniform T same;
      if (on[programIndex]) { %s }
    }
    export uniform int pack(uniform Bits from[], uniform int on[], uniform Bits to[]) {
      uniform T *uniform xs = (uniform T *uniform)from, *uniform out = (uniform T *uniform)to;
      uniform int count = 0;
      if (on[programIndex]) count = packed_store_active(out, xs[programIndex]);
      return count;
    }
    export uniform int pack_if(uniform Bits from[], uniform int on[], uniform Bits to[]) {
      return packed_store_active(on[programIndex] != 0, to, from[programIndex]);
    }
    export uniform int unpack(uniform Bits from[], uniform int on[], uniform Bits to[]) {
      uniform T *uniform xs = (uniform T *uniform)from, *uniform out = (uniform T *uniform)to;
      uniform int count = 0;
      T x = out[programIndex];
      if (on[programIndex]) count = packed_load_active(xs, &x);
      out[programIndex] = x;
      return count;
    }
  ]]):format(table.concat(statements, "\n"))
end

local function untouched(length)
  local values = {}
  for i = 1, length do
    values[i] = UNTOUCHED
  end
  return values
end

describe("cross-lane functions", function()
  kernel.each_gang(function(gang)
    local random, x = kernel.random(3), {}
    local values = gang:lanes(function(lane)
      x[lane] = random(1, 7)
      return x[lane]
    end)

    for type in TYPES:gmatch "%w+" do
      local cases = cases_for(type)
      local defines = type == "float16" and { T = type, Value = "float", Bits = "uint16" }
        or { T = type, Value = type, Bits = type }
      local exports = gang:load(source_for(cases), { defines = defines })

      it("combine and move " .. type, function()
        for _, mask in ipairs(gang:masks()) do
          local out = kernel.buffer(defines.Value, untouched(#cases * gang.width))
          exports.run(kernel.buffer(defines.Value, values), mask.buffer, 2, out)
          local results, state = out:totable(), { width = gang.width, on = mask.on, x = x }
          for i, case in ipairs(cases) do
            local expected = gang:lanes(function(lane)
              return mask.on[lane] and case[2](lane, state) or UNTOUCHED
            end)
            local got = table.move(results, (i - 1) * gang.width + 1, i * gang.width, 1, {})
            assert.same(expected, got, case[1] .. " with " .. mask.name)
          end
        end
      end)

      it("pack and unpack " .. type, function()
        for _, mask in ipairs(gang:masks()) do
          local expected, found =
            { pack = untouched(gang.width), unpack = untouched(gang.width) }, 0
          for lane = 0, gang.width - 1 do
            if mask.on[lane] then
              found = found + 1
              expected.pack[found], expected.unpack[lane + 1] = x[lane], values[found]
            end
          end
          expected.pack_if = expected.pack
          for name, lanes in pairs(expected) do
            local out = kernel.buffer(defines.Bits, untouched(gang.width))
            assert.equal(
              found,
              exports[name](kernel.buffer(defines.Bits, values), mask.buffer, out)
            )
            assert.same(lanes, out:totable(), name .. " with " .. mask.name)
          end
        end
      end)
    end
  end)
end)

describe("packing float16 for a CPU that computes in it", function()
  it("compiles without optimization", function()
    local source = [[
      export uniform int pack(uniform float16 from[], uniform float16 to[]) {
        uniform int count = 0;
        if (programIndex & 1) count = packed_store_active2(to, from[programIndex]);
        return count;
      }]]
    local options = { target = "avx512spr", width = 32, pipeline = "debug" }
    assert.matches("vpcompressw", kernel.translate(source, "assembly", options), 1, true)
  end)
end)
