-- Uniformity, dead blends, dropped guards and merged accesses: the lanes, then the code's shape.
-- HEDDLE_SEEDS=FIRST-LAST chooses the seeds of the random programs.
local heddle = require "heddle"
local kernel = require "spec.support.kernel"
local masked = require "spec.support.masked"

masked.describe("what lanes share", {
  {
    "leaves each lane the count at which it left a loop",
    "int k = 0; while (k < 4 * u) { if (k > x) break; k++; } r = k;",
    function(x)
      return math.min(x + 1, 12)
    end,
  },
  {
    "is loaded and divided by only while a lane runs",
    "int k = u - 3; r = 0; if (x > 30) r = m[k - 100000000] + 7 / k; if (x > 9) r = 7 / (k + 2);",
    function(x)
      return x > 9 and 3 or 0
    end,
  },
  {
    "keeps a blend that another lane reads",
    "int v = 1; unmasked { v = 1; } if (x > 9) { v = 2; r = reduce_add(rotate(v, 1)); }",
    function(x, c)
      local runs = {}
      for _, lane in ipairs(c.running) do
        runs[lane] = c.x[lane] > 9
      end
      local sum = 0
      for lane = 0, c.width - 1 do
        sum = sum + (runs[lane] and (runs[(lane + 1) % c.width] and 2 or 1) or 0)
      end
      return x > 9 and sum or nil
    end,
  },
  {
    "gives an else the value from before its if",
    [[int v = x; if (x > 12) v = 3 * v; else if (x > 5) v = v + 100; else v = v * v;
      if (x & 1) v += 1; r = v;]],
    function(x)
      return (x > 12 and 3 * x or x > 5 and x + 100 or x * x) + x % 2
    end,
  },
  {
    "lets a later trip's else see an earlier trip's if",
    [[int v = x; r = 0;
      for (uniform int k = 0; k < u; k++) { if ((x + k) & 1) v += 7; else r += v; }]],
    function(x)
      return x % 2 == 0 and 2 * x + 7 or x + 7
    end,
  },
  {
    "reads through no wild pointer in a block that always runs",
    [[uniform int *uniform wild = m + 100000000 * u;
      if (x > 30) m[programIndex] = *wild; else m[programIndex] = x;]],
    function(x, c)
      c.m[c.lane] = x
    end,
  },
  {
    "keeps the order of stores that overlap",
    [[if (x > 9) m[programIndex] = 1; r = m[programIndex]; if (x > 4) m[programIndex] = 2;]],
    function(x, c)
      local seen = x > 9 and 1 or c.m[c.lane]
      c.m[c.lane] = x > 4 and 2 or c.m[c.lane]
      return seen
    end,
  },
})

describe("the code for", function()
  local function translate(body, passes)
    local source = ([[export unmasked void f(uniform float a[], uniform float b[], uniform int n) {
      int i = programIndex; %s }]]):format(body)
    return (kernel.translate(source, "ir", { target = "avx2", policy = { passes = passes } }))
  end

  local function check(pass, pattern, body)
    assert.matches(pattern, translate(body, { [pass] = false }))
    assert.not_matches(pattern, translate(body, {}))
  end

  it("a varying counter that all lanes share has no mask", function()
    check(
      "uniformity",
      "icmp %a+ <%d+ x i32>",
      "float s = 0; for (int k = 0; k < n; k++) s += a[i + k]; b[i] = s;"
    )
  end)

  it("a loop's working variable has no blend", function()
    check(
      "dead-blends",
      "select <%d+ x i1> %S+, <%d+ x float>",
      "float z = a[i]; int k = 0; while (z < 9) { z = z * z + 1; k++; } b[i] = k;"
    )
  end)

  it("an else does not wait for its if", function()
    check(
      "dead-blends",
      "(%%%d+) = select [^\n]*\n.*@llvm.sqrt[^<]*%b<> %1%)",
      "float v = a[i]; if (v < 3) v *= v; else v = sqrt(v); b[i] = v;"
    )
  end)

  it("stores in both arms of an if has one plain store", function()
    local body = "if (a[i] > 0) b[i] = a[i] * a[n]; else b[i] = 1;"
    check("drop-guards", "call void @llvm.masked", body)
    check("merge-masked", "call [^@]*@llvm.masked", body)
  end)

  it("cif keeps its branch", function()
    assert.matches(
      "call void @llvm.masked",
      translate("cif (a[i] > 0) b[i] = 2; else b[i] = 1;", {})
    )
  end)
end)

-- Every variable is declared varying, but most start the same in all lanes.
local function random_function(seed)
  local random, loops = kernel.random(seed), 0
  local function pick(list)
    return list[random(1, #list)]
  end
  local function expression(names)
    local a, b = pick(names), pick(names)
    return pick {
      a,
      tostring(random(0, 5)),
      ("(%s + %d) & 15"):format(a, random(1, 3)),
      ("(%s * 3 + %s) & 15"):format(a, b),
      ("12 / ((%s & 3) + 1)"):format(a),
      ("(%s != 0 ? 12 / %s : 1)"):format(a, a),
      ("table[%s & 15]"):format(a),
    }
  end
  local function condition(names)
    local test = ("%s %s %d"):format(pick(names), pick { "<", ">", "==", "!=" }, random(0, 7))
    return random(1, 4) == 1 and test .. pick { " && ", " || " } .. condition(names) or test
  end
  local function block(names, depth, in_loop)
    local lines = {}
    for i = 1, random(1, 3) do
      local kind = random(1, depth < 3 and 9 or 4)
      if kind <= 2 then
        lines[i] = ("%s = %s;"):format(pick { "a", "b", "c", "d" }, expression(names))
      elseif kind == 3 then
        local store = pick { "sum = (sum * 5 + (%s)) & 4095;", "out[programIndex] = %s;" }
        lines[i] = store:format(expression(names))
      elseif kind == 4 then
        local jump = in_loop and pick { "break", "continue", "break", "return sum" } or "return a"
        lines[i] = ("if (%s) %s;"):format(condition(names), jump)
      elseif kind <= 7 then
        lines[i] = ("if (%s) %s"):format(condition(names), block(names, depth + 1, in_loop))
          .. (kind == 7 and " else " .. block(names, depth + 1, in_loop) or "")
      else
        loops = loops + 1
        local k = "k" .. loops
        local body = block({ k, k, table.unpack(names) }, depth + 1, true)
        local loop = pick {
          "for (int K = 0; K < LIMIT; K++) BODY",
          "{ int K = 0; while (K++ < LIMIT) BODY d = K; }",
          "{ int K = 0; do BODY while (++K < LIMIT); }",
        }
        local limit = pick { "3", "u", "(" .. pick(names) .. " & 3)" }
        lines[i] = loop:gsub("%u+", { K = k, LIMIT = limit, BODY = body })
      end
    end
    return "{ " .. table.concat(lines, "\n") .. " }"
  end
  local names = { "a", "b", "c", "d", "x", "p" }
  local parameters = "uniform int u, uniform int table[], uniform int out[]"
  return ([[
    static %s int body%d(int x, int p, %s) {
      int a = 1, b = u, c = 0, d = 2, sum = 0;
      %s %s
      return sum + %s;
    }
    export void f%d(uniform int xs[], uniform int n, %s) {
      foreach (i = 0 ... n) xs[i] = body%d(xs[i], u + 1, u, table, out);
    }]]):format(
    pick { "inline", "inline", "noinline" },
    seed,
    parameters,
    block(names, 0),
    block(names, 0),
    pick { "0", "a", "a + 16 * b + 256 * c + 4096 * d" },
    seed,
    parameters,
    seed
  )
end

describe("random programs on shared values", function()
  local first, last = (os.getenv("HEDDLE_SEEDS") or "1-16"):match("^(%d+)-(%d+)$")
  for seed = tonumber(first), tonumber(last) do
    it("match the debug pipeline for seed " .. seed, function()
      local source, results = random_function(seed), {}
      local width = 4 << seed % 3
      local target = seed % 2 == 0 and heddle.supports("avx2") and "avx2" or "host"
      for _, pipeline in ipairs { "debug", "release" } do
        local program <close> =
          kernel.compile(source, { pipeline = pipeline, width = width, target = target })
        local random, values = kernel.random(seed), {}
        for i = 1, 37 do
          values[i] = random(0, 9)
        end
        results[pipeline] = {}
        for u = 0, 3 do
          local xs, out = kernel.buffer("int", values), kernel.buffer("int", width)
          program.exports["f" .. seed](xs, #values - u, u, kernel.buffer("int", values), out)
          results[pipeline][u + 1] = { xs:totable(), out:totable() }
        end
      end
      assert.same(results.debug, results.release, source)
    end)
  end
end)
