-- Random kernels with dependences between rows, loops, tasks and serial code give the results of
-- x86 on a grid, with no race. HEDDLE_SEEDS=1-500 tries others.
local grid = require "spec.support.grid"
local kernel = require "spec.support.kernel"

local TASK = [[
task void mix(uniform int to[], uniform int from[], uniform int k) {
  to[taskIndex] = (to[taskIndex] + from[taskCount - taskIndex] + k) & 255;
}
---
uniform int k = 1, local[1200], small[8];
int v = programIndex;
foreach (i = 0 ... 1200) local[i] = i;
for (uniform int i = 0; i < 8; i++) small[i] = i;
]]

-- Each is below 1200, and differs from lane to lane.
-- stylua: ignore
local PLACES = {
  "y * w + x", "y * w + x", "y * w + x", "(y + 1) * w + x", "y * w + x + 1", "y * h + x", "x",
  "x * h + y", "(h - y) * w + x", "w * h + y * w + x", "2 * (y * w + x)", "2 * (y * w + x) + 1",
  "y * 64 + x", "y * w + 64 - x", "y * w + x + k % 3",
}

local function generate(seed)
  local random = kernel.random(seed)
  local function pick(list)
    return list[random(1, #list)]
  end
  local function fill(template)
    local arrays = { "a", "b", "c", "local" }
    local place = pick(PLACES)
    local parts = {
      TO = table.remove(arrays, random(1, 4)),
      FROM = pick(arrays),
      PLACE = place,
      NEAR = random(1, 2) == 1 and place or pick(PLACES),
      N = random(0, 70),
    }
    parts.ANY = random(1, 2) == 1 and parts.TO or parts.FROM
    return (template:gsub("%f[%w]%u+%f[%W]", parts))
  end

  -- stylua: ignore start
  local rows = {
    "for (uniform int y = 0; y < h; y++) foreach (x = 0 ... w) { %s }",
    "for (uniform int y = 0; y < h; y++) foreach (x = y ... w) { %s }",
    "for (uniform int y = 0; y < h; y++) { FROM[y] += 1; foreach (x = 0 ... w) { %s } }",
    "for (uniform int y = 0; y < h; y += 2) for (uniform int i = 0; i < w; i += programCount) "
      .. "{ int x = i + programIndex; if (x < w) { %s } }",
    "for (uniform int y = 0; y < h; y++) for (uniform int i = 0; i < w; i += programCount) "
      .. "{ int x = i + programIndex; %s }",
    "{ uniform int y = k %% 3; foreach (x = 0 ... w) { %s } }",
  }
  local updates = {
    "TO[PLACE] = (ANY[NEAR] + k + y) & 255;",
    "TO[PLACE] = (TO[PLACE] * 3 + ANY[NEAR]) & 255;",
    "if (ANY[NEAR] & 1) TO[PLACE] = small[x & 7];",
    "v += FROM[NEAR];",
    "v = max(v, ANY[NEAR] + y); TO[PLACE] = x;",
    "k += reduce_add(FROM[NEAR] & 1);",
  }
  local serial = {
    "TO[N] = (ANY[k % 50] + k) & 255;",
    "k = (k + TO[N]) & 255;",
    "k = reduce_add(v) & 255;",
    "small[k & 7] = TO[N];",
    "k = atomic_add_global(&a[N], 1) & 255;",
    "for (uniform int i = 0; i < N; i++) { TO[i + 1] = (TO[i] + small[i & 7]) & 255; "
      .. "small[k & 7] = i; if (ANY[i] == 3) break; k++; }",
    "if (TO[N] == 5) return k;",
    "launch[w] mix(TO, FROM, k); sync;",
  }
  -- stylua: ignore end

  local function statement(depth)
    local kind = random(1, depth > 0 and 10 or 8)
    if kind <= 4 then
      return fill(pick(rows):format(pick(updates)))
    elseif kind <= 8 then
      return fill(pick(serial))
    end
    local head = kind == 9 and "for (uniform int t = 0; t < 2; t++)" or fill("if (TO[N] & 1)")
    return ("%s {\n%s\n%s\n}"):format(head, statement(depth - 1), statement(depth - 1))
  end

  local lines = {}
  for i = 1, random(2, 5) do
    lines[i] = statement(1)
  end
  local last = "\nforeach (i = 0 ... 1200) c[2000 + i] = local[i] + small[i & 7] + v;\nreturn k;"
  return grid.source(TASK .. table.concat(lines, "\n") .. last)
end

describe("a random kernel on a grid", function()
  local first, last = (os.getenv("HEDDLE_SEEDS") or "1-12"):match("^(%d+)-(%d+)$")
  for seed = tonumber(first), tonumber(last) do
    it("matches x86 with seed " .. seed, function()
      grid.compare(generate(seed), { 1 + seed % 3 }, { { 45, 7 }, { 8, 9 }, { 64, 4 } })
    end)
  end
end)
