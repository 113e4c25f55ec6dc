-- bench/kernels/raymarch.ispc, built in Lua: short vectors, calls and early returns.
local T = require("heddle").types
local float, size = T.float, T.uniform(T.int)
local vec3, floats = T.vector(float, 3), T.array(T.uniform(float))
local SHAPES, BLOBS = { "shapes", T.array(T.const(T.uniform(float))) }, { "blobs", size }

return function(k)
  local norm = k.inline("norm", { { "v", vec3 } }, float, function(v)
    return k.sqrt(v.x * v.x + v.y * v.y + v.z * v.z)
  end)

  local field = k.func("field", { { "p", vec3 }, SHAPES, BLOBS }, float, function(p, shapes, blobs)
    local nearest = k.var(float, p.y + 1.2 + 0.1 * k.sin(2.0 * p.x))
    k.for_(0, blobs, function(i)
      local centre = k.var(vec3, { shapes[4 * i], shapes[4 * i + 1], shapes[4 * i + 2] })
      nearest:set(k.min(nearest, norm(p - centre) - 0.2 - 0.2 * k.abs(shapes[4 * i + 3])))
    end)
    return nearest
  end)

  local ray = { { "origin", vec3 }, { "direction", vec3 }, SHAPES, BLOBS }
  local trace = k.func("trace", ray, float, function(origin, direction, shapes, blobs)
    local t = k.var(float, 0)
    k.for_(k.varying(k.int)(0), 64, function()
      local d = k.var(float, field(origin + direction * t, shapes, blobs))
      k.if_(d:lt(1e-3), function()
        k.return_(t)
      end)
      t:set("+=", d)
      k.if_(t:gt(20.0), k.break_)
    end)
    return 20.0
  end)

  local image = { SHAPES, { "depth", floats }, { "width", size }, { "height", size }, BLOBS }
  k.export("raymarch", image, function(shapes, depth, width, height, blobs)
    k.foreach(0, height, 0, width, function(y, x)
      local origin = k.var(vec3, { 0, 0, -4 })
      local direction = k.var(vec3, { (x - 0.5 * width) / height, (0.5 * height - y) / height, 1 })
      depth[y * width + x] = trace(origin, direction / norm(direction), shapes, blobs)
    end)
  end)
end
