-- bench/kernels/mandelbrot.ispc, built in Lua: loops, variables and a varying break.
return function(k)
  local float, int, size = k.float, k.int, k.uniform(k.int)
  local parameters =
    { { "counts", k.array(size) }, { "width", size }, { "height", size }, { "limit", size } }

  k.export("mandelbrot", parameters, function(counts, width, height, limit)
    k.for_(0, height, function(y)
      k.foreach(0, width, function(x)
        local cx = k.var(float, -2.0 + 3.0 * x / width)
        local cy = k.var(float, -1.0 + 2.0 * y / height)
        local zx, zy, steps = k.var(float, 0), k.var(float, 0), k.var(int, 0)
        k.while_(function()
          return steps:lt(limit)
        end, function()
          local xx, yy = k.var(float, zx * zx), k.var(float, zy * zy)
          k.if_((xx + yy):gt(4.0), k.break_)
          zy:set(2.0 * zx * zy + cy)
          zx:set(xx - yy + cx)
          steps:set("+=", 1)
        end)
        counts[y * width + x] = steps
      end)
    end)
  end)
end
