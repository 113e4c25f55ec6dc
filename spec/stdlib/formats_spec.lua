-- Conversions of layouts, halves and sRGB.
local kernel = require "spec.support.kernel"

local function sequence(count, value_of)
  local values = {}
  for i = 1, count do
    values[i] = value_of(i - 1)
  end
  return values
end

local LAYOUTS = [[
  export void layouts(uniform T from[], uniform T fields[], uniform T to[], uniform int on[]) {
    T v[9];
    if (on[programIndex]) {
      aos_to_soa2(from + 1, &v[0], &v[1]);
      aos_to_soa3(from + 1, &v[2], &v[3], &v[4]);
      aos_to_soa4(from + 1, &v[5], &v[6], &v[7], &v[8]);
    }
    for (uniform int i = 0; i < 9; i++)
      fields[i * programCount + programIndex] = v[i];
    if (on[programIndex]) {
      soa_to_aos2(v[0], v[1], to + 1);
      soa_to_aos3(v[2], v[3], v[4], to + 1 + 2 * programCount);
      soa_to_aos4(v[5], v[6], v[7], v[8], to + 1 + 5 * programCount);
    }
  }]]

local CONVERSIONS = {
  half_to_float = "uint16 float",
  half_to_float_fast = "uint16 float",
  float_to_half = "float uint16",
  float_to_half_fast = "float uint16",
  float_to_srgb8 = "float int",
  srgb8_to_float = "int float",
}

local function conversions_source()
  local parts = {}
  for name, types in pairs(CONVERSIONS) do
    parts[#parts + 1] = ([[
      export void run_NAME(uniform %s x[], uniform %s y[], uniform int count) {
        foreach (i = 0 ... count) y[i] = NAME(x[i]);
        for (uniform int i = 0; i < count; i++) y[count + i] = NAME(x[i]);
      }]]):format(types:match "(%w+) (%w+)"):gsub("NAME", name)
  end
  return table.concat(parts, "\n")
end

local function half_value(bits)
  local exponent, fraction = bits >> 10 & 31, bits & 1023
  local magnitude = exponent == 31 and math.huge
    or exponent == 0 and fraction * 2.0 ^ -24
    or (1024 + fraction) * 2.0 ^ (exponent - 25)
  return bits & 0x8000 == 0 and magnitude or -magnitude
end

describe("conversions", function()
  kernel.each_gang(function(gang)
    for _, type in ipairs { "int32", "float", "int64", "double" } do
      it("transpose records of " .. type .. ", whatever the mask", function()
        local program <close> = gang:compile(LAYOUTS, { defines = { T = type } })
        local width, expected_fields, expected_records = gang.width, {}, { 0 }
        for fields = 2, 4 do
          for i = 0, fields * width - 1 do
            table.insert(expected_fields, 1 + i % width * fields + i // width)
            table.insert(expected_records, 1 + i)
          end
        end
        table.insert(expected_records, 0)
        local from = kernel.buffer(type, sequence(4 * width + 1, math.abs))
        local fields, to = kernel.buffer(type, 9 * width), kernel.buffer(type, 9 * width + 2)
        program.exports.layouts(from, fields, to, gang:masks()[3].buffer)
        assert.same(expected_fields, fields:totable())
        assert.same(expected_records, to:totable())
      end)
    end

    local exports = gang:load(conversions_source())

    -- Both rates must agree.
    local function convert(name, values)
      local from, to = CONVERSIONS[name]:match "(%w+) (%w+)"
      local out = kernel.buffer(to, 2 * #values)
      exports["run_" .. name](kernel.buffer(from, values), out, #values)
      local both = out:totable()
      local varying = table.move(both, 1, #values, 1, {})
      assert.same(varying, table.move(both, #values + 1, #both, 1, {}))
      return varying
    end

    for _, suffix in ipairs { "", "_fast" } do
      it("round halves to even" .. suffix, function()
        local halves, floats, between, nearest = {}, {}, {}, {}
        for magnitude = suffix == "" and 0 or 1024, 0x7bfe, 257 do
          local bits = magnitude | (magnitude & 2) << 14
          table.insert(halves, bits)
          table.insert(floats, half_value(bits))
          for part, rounded in pairs { [0] = 0, [0.25] = 0, [0.5] = bits & 1, [0.75] = 1 } do
            table.insert(between, half_value(bits) * (1 - part) + half_value(bits + 1) * part)
            table.insert(nearest, bits + rounded)
          end
        end
        assert.same(floats, convert("half_to_float" .. suffix, halves))
        assert.same(nearest, convert("float_to_half" .. suffix, between))
        assert.same({ 0 }, convert("half_to_float" .. suffix, { 0 }))
        assert.same({ 0, 0xfc00 }, convert("float_to_half" .. suffix, { 0, -1e9 }))
      end)
    end

    it("keep infinite halves and NaN", function()
      assert.same({ math.huge, -math.huge }, convert("half_to_float", { 0x7c00, 0xfc00 }))
      assert.is_true(convert("float_to_half", { 0 / 0 })[1] & 0x7fff > 0x7c00)
    end)

    it("follow the sRGB curve", function()
      local linear = convert("srgb8_to_float", sequence(256, math.abs))
      for i, value in ipairs(linear) do
        local x = (i - 1) / 255
        local exact = x <= 0.04045 and x / 12.92 or ((x + 0.055) / 1.055) ^ 2.4
        assert.near(exact, value, exact * 3e-6)
      end
      assert.same(sequence(256, math.abs), convert("float_to_srgb8", linear))
      local values = sequence(500, function(i)
        return (i / 499) ^ 2
      end)
      for i, code in ipairs(convert("float_to_srgb8", values)) do
        local x = values[i]
        assert.near(
          255 * (x <= 0.0031308 and 12.92 * x or 1.055 * x ^ (1 / 2.4) - 0.055),
          code,
          0.52
        )
      end
      assert.same({ 0, 1, 1 }, convert("srgb8_to_float", { -30, 255, 300 }))
      assert.same({ 0, 0, 255 }, convert("float_to_srgb8", { -1, 0 / 0, math.huge }))
    end)
  end)
end)
