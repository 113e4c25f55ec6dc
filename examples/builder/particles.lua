-- bench/kernels/particles.ispc, built in Lua: structs, and a Lua loop that unrolls.
local T = require("heddle").types
local float, uniform = T.float, T.uniform

local Vec3 = T.struct("Vec3", { { "x", float }, { "y", float }, { "z", float } })
local Particle = T.struct(
  "Particle",
  { { "position", Vec3 }, { "age", float }, { "velocity", Vec3 }, { "drag", float } }
)
local parameters = {
  { "before", T.array(T.const(uniform(Particle))) },
  { "after", T.array(uniform(Particle)) },
  { "count", uniform(T.int) },
  { "dt", uniform(float) },
}

return function(k)
  k.export("particles", parameters, function(before, after, count, dt)
    k.foreach(0, count, function(i)
      local p = k.var(Particle, before[i])
      local keep = k.var(float, 1.0 - k.abs(p.drag) * dt)
      p.velocity.x:set("*=", keep)
      p.velocity.y = p.velocity.y * keep - 9.81 * dt
      p.velocity.z:set("*=", keep)
      for _, axis in ipairs { "x", "y", "z" } do
        p.position[axis]:set("+=", p.velocity[axis] * dt)
      end
      k.if_(p.position.y:lt(-0.5), function()
        p.position.y = -1.0 - p.position.y
        p.velocity.y:set("*=", -0.6)
      end)
      p.age:set("+=", dt)
      after[i] = p
    end)
  end)
end
