-- bench/kernels/terrain.ispc, built in Lua: integer hashing and constant tables.
local T = require("heddle").types
local float, int, uint, size = T.float, T.int, T.uint, T.uniform(T.int)
local R = 0.7071

return function(k)
  local slope_x = k.constants(float, { 1, R, 0, -R, -1, -R, 0, R }, "slope_x")
  local slope_y = k.constants(float, { 0, R, 1, R, 0, -R, -1, -R }, "slope_y")

  local offset = { { "x", int }, { "y", int }, { "dx", float }, { "dy", float } }
  local corner = k.inline("corner", offset, float, function(x, y, dx, dy)
    local h = k.var(uint, uint(x) * 374761393 + uint(y) * 668265263)
    h:set((h ~ (h >> 13)) * 1274126177)
    local pick = k.var(int, (h >> 16) & 7)
    return slope_x[pick] * dx + slope_y[pick] * dy
  end)

  local ends = { { "a", float }, { "b", float }, { "t", float } }
  local mix = k.inline("mix", ends, float, function(a, b, t)
    return a + (b - a) * t
  end)

  local noise = k.func("noise", { { "x", float }, { "y", float } }, float, function(x, y)
    local ix, iy = k.var(int, int(k.floor(x))), k.var(int, int(k.floor(y)))
    local dx, dy = k.var(float, x - ix), k.var(float, y - iy)
    local u, v = k.var(float, dx * dx * (3 - 2 * dx)), k.var(float, dy * dy * (3 - 2 * dy))
    return mix(
      mix(corner(ix, iy, dx, dy), corner(ix + 1, iy, dx - 1, dy), u),
      mix(corner(ix, iy + 1, dx, dy - 1), corner(ix + 1, iy + 1, dx - 1, dy - 1), u),
      v
    )
  end)

  local map = {
    { "heights", T.array(T.uniform(float)) },
    { "width", size },
    { "height", size },
    { "octaves", size },
  }
  k.export("terrain", map, function(heights, width, height, octaves)
    k.foreach(0, height, 0, width, function(y, x)
      local sum, scale, weight = k.var(float, 0), k.var(float, 0.013), k.var(float, 1)
      k.for_(T.varying(int)(0), octaves, function()
        sum:set("+=", weight * noise(x * scale, y * scale))
        scale:set("*=", 2.03)
        weight:set("*=", 0.5)
      end)
      heights[y * width + x] = sum
    end)
  end)
end
