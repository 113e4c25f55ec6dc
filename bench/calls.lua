-- What it costs to call an export from Lua, and to reach a buffer's elements. Each figure is the
-- least of several runs, in CPU time, and includes the Lua loop around the statement.
local heddle = require "heddle"
local statistics = require "bench.statistics"

local program <close> = assert(heddle.compile {
  source = [[
    struct Particle { float<3> position, velocity; float mass; int id; };
    struct Point { float x, y, z; };
    export void nothing() {}
    export uniform int add(uniform int a, uniform int b) { return a + b; }
    export void scale(uniform float x[], uniform int n, uniform float k) {
      foreach (i = 0 ... n) x[i] *= k;
    }
    export void sum(uniform float a[], uniform float b[], uniform float c[], uniform int n) {
      foreach (i = 0 ... n) c[i] = a[i] + b[i];
    }
    export void fall(uniform Particle p[], uniform int n, uniform float dt) {
      for (uniform int i = 0; i < n; i++) p[i].velocity.y -= dt;
    }
    export uniform float length2(uniform Point p) { return p.x * p.x + p.y * p.y + p.z * p.z; }
    export uniform Point diagonal(uniform float t) { uniform Point p = { t, t, t }; return p; }]],
})

local PRELUDE = [[
  local heddle, k, structs, count = ...
  local nothing, add, scale, sum, fall = k.nothing, k.add, k.scale, k.sum, k.fall
  local length2, diagonal = k.length2, k.diagonal
  local a, b, c = heddle.buffer("float", 8), heddle.buffer("float", 8), heddle.buffer("float", 8)
  local particles = heddle.buffer(structs.Particle, 2)
  local particle, point = particles[1], { x = 1, y = 2, z = 3 }
  local _
]]

local CASES = {
  { "A call with no arguments", "nothing()" },
  { "Two integers and a result", "add(i, 2)" },
  { "A buffer and two numbers", "scale(a, 8, 1.0)" },
  { "Three buffers and a number", "sum(a, b, c, 8)" },
  { "A buffer of structs and two numbers", "fall(particles, 2, 0.5)" },
  { "A struct by value, from a table", "length2(point)" },
  { "A struct returned as a table", "diagonal(1.5)" },
  { "Reading an element", "_ = a[3]" },
  { "Writing an element", "a[3] = 0.5" },
  { "Reading a struct's field", "_ = particle.mass" },
  { "Writing a struct's field", "particle.mass = 0.5" },
  { "Finding a struct, and reading a field", "_ = particles[2].mass" },
}

local COUNT, RUNS = 100000, 15

print("| Operation | Statement | ns |\n|---|---|---|")
for _, case in ipairs(CASES) do
  local loop = assert(load(("%s for i = 1, count do %s end"):format(PRELUDE, case[2])))
  local structs = program:reflection().structs
  local least = statistics.least_time(RUNS, function()
    loop(heddle, program.exports, structs, COUNT)
  end)
  print(("| %s | `%s` | %.0f |"):format(case[1], case[2], least / COUNT * 1e9))
end
