-- What spreads over a grid, what does not, and that the results are those of x86 either way.
local dir = require "pl.dir"
local grid = require "spec.support.grid"
local kernel = require "spec.support.kernel"

local SHAPES = { { 0, 3 }, { 1, 1 }, { 70, 37 }, { 64, -1 }, { 96, 5 } }

--- `warning` is part of the one that is expected, if any is.
local function case(name, expected, body, warning)
  it(name, function()
    local source = grid.source(body)
    local mode, warnings = grid.mode(source)
    assert.equal(expected, mode, warnings)
    if warning then
      assert.matches(warning, warnings, 1, true)
    else
      assert.equal("", warnings)
    end
    grid.compare(source, { #name % 2 == 0 and 1 or 3 }, SHAPES)
  end)
end

-- stylua: ignore start
describe("a foreach", function()
  case("spreads", "spread", "foreach (i = 3 ... w * h) a[i] = b[i] + i;")
  case("updates in place", "spread", "foreach (y = 0 ... h, x = 0 ... w) a[y * w + x] += y;")
  case("has three dimensions", "spread",
    "foreach (z = -1 ... 2, y = 1 ... h, x = 2 ... w / 2) a[((z + 1) * h + y) * (w / 2) + x] *= z;")
  case("is tiled", "spread", "foreach_tiled (y = 0 ... h, x = 0 ... w) a[y * w + x] += x;")
  case("ends at the largest int", "spread",
    "foreach (i = 2147483647 - w ... 2147483647) a[2147483647 - i] = i;")
  case("scatters", "spread", "foreach (i = 0 ... w * h) a[i * 5 % 4096] = b[i];")
  case("sets a flag in memory", "spread", "foreach (i = 0 ... w * h) if (b[i] == 7) a[0] = 1;")
  case("sits in a callee", "spread", [[
    void fill(uniform int to[], uniform int n) { foreach (i = 0 ... n) to[i] = 2 * i; }
    ---
    fill(a, w * h); fill(b, w);]])
  case("reaches its arrays through a struct", "spread", [[
    struct Job { uniform int *uniform to, *uniform from; uniform int n; };
    noinline uniform Job plan(uniform int a[], uniform int b[], uniform int n) {
      uniform Job job = { a, b, n };
      return job;
    }
    ---
    uniform Job job = plan(a, b, w * h);
    foreach (i = 0 ... job.n) job.to[i] += job.from[i + 1];]])
  case("has an array of its own", "spread", [[
    foreach (i = 0 ... w * h) {
      int few[40];
      for (uniform int k = 0; k < 40; k++) few[k] = b[i] + k;
      a[i] = few[c[i] % 40];
    }]])
  case("calls what is not inlined", "spread", [[
    noinline int climb(uniform int t[], int n) {
      if (n < 9) return t[n];
      return climb(t, n / 2) + 1;
    }
    ---
    foreach (i = 0 ... w * h) a[i] = climb(b, c[i]);]])
  case("assigns a variable from outside", "spread",
    "int t; foreach (i = 0 ... w * h) { t = b[i]; a[i] = t * t; }")
  case("counts with atomics", "spread", "foreach (i = 0 ... w * h) atomic_add_global(&a[b[i]], 1);")
  case("gives a warp to each row that it adds to", "spread",
    "foreach (y = 0 ... h, x = 0 ... w) a[extract(y, 0)] += reduce_add(b[y * w + x]);")

  case("that is not inlined", "one", [[
    noinline void fill(uniform int to[], uniform int n) { foreach (i = 0 ... n) to[i] = i; }
    ---
    fill(a, w * h);]], "not inlined")
  case("that compacts", "one", [[
    uniform int found = 0;
    foreach (i = 0 ... w * h) if (b[i] > 50) found += packed_store_active(&a[found], i);
    return found;]], "carries a value")
  case("that makes a histogram", "one",
    "foreach (i = 0 ... w * h) { int bin = b[i]; foreach_active (lane) a[bin] += 1; }",
    "take turns")
  case("that adds to one address", "one",
    "foreach (i = 0 ... w * h) a[0] += reduce_add(b[i]);", "same address")
  case("that reads ahead of its writes", "one",
    "foreach (i = 0 ... w * h) a[i] = a[i + 1];", "may read what another writes")
  case("that keeps state in a local array", "one", [[
    int seen[4] = { 0, 0, 0, 0 };
    foreach (i = 0 ... w * h) a[i] = seen[w % 4]++;]], "declared outside")
  case("that finds where the maximum is", "one", [[
    int best = -1, at = 0;
    foreach (i = 0 ... w * h) if (b[i] > best) { best = b[i]; at = i; }
    return reduce_add(at);]], "carries a value")
  case("that stores a running sum", "one",
    "int sum = 0; foreach (i = 0 ... w * h) { sum += b[i]; a[i] = sum; }", "carries a value")
end)

describe("loops over rows", function()
  case("join the foreach", "spread",
    "for (uniform int y = 0; y < h; y++) foreach (x = 0 ... w) a[y * w + x] += y;")
  case("may overlap at run time", "spread",
    [[for (uniform int y = 0; y < h; y++)
        foreach (x = 0 ... w) a[y * h + x] = 3 * a[y * h + x] % 101;]])
  case("step a pointer", "spread", [[
    uniform int *uniform row = a;
    for (uniform int y = 1; y <= h; y++, row += w) foreach (x = 0 ... w) row[x] = y;
    return row - a;]])
  case("take a warp each", "spread", [[
    for (uniform int y = 0; y < h; y++) {
      int sum = 0;
      foreach (x = 0 ... w) sum += b[y * w + x];
      a[y] = reduce_add(sum);
    }]])
  case("are written by hand", "spread", [[
    for (uniform int y = 0; y < h; y++)
      for (uniform int x = 0; x < w; x += programCount) a[y * w + x + programIndex] = y;]])
  case("are followed by a remainder", "spread", [[
    uniform int i = 0;
    for (; i < w * h - 31; i += programCount) a[i + programIndex] += 1;
    b[0] = i;]])
  case("run in order if one reads the last", "cooperative",
    [[for (uniform int y = 1; y < h; y++)
        foreach (x = 0 ... w) a[y * w + x] += a[(y - 1) * w + w - 1 - x];]],
    "one after another")
  case("run in order if they share a line buffer", "cooperative", [[
    uniform int line[2000];
    for (uniform int y = 0; y < h; y++)
      foreach (x = 0 ... w) { if (y > 0) a[y * w + x] = line[x]; line[x] = b[y * w + x]; }]],
    "one after another")
  case("swap buffers at each time step", "cooperative", [[
    uniform int *uniform from = a, *uniform to = b;
    for (uniform int t = 0; t < h; t++) {
      foreach (i = 1 ... w) to[i] = (from[i - 1] + from[i + 1]) % 97;
      uniform int *uniform old = from; from = to; to = old;
    }]], "one after another")
end)

describe("serial code", function()
  case("writes once", "spread", "c[0] += 1; foreach (i = 0 ... w * h) a[i] = b[i]; c[1] += c[0];")
  case("feeds and reads a foreach", "cooperative",
    "b[3] = w; foreach (i = 0 ... w * h) a[i] = b[3] + i; return a[w];")
  case("reads what a foreach then writes", "cooperative",
    "uniform int k = a[5]; foreach (i = 0 ... w * h) a[i] = k + 1;")
  case("hands on an atomic's result", "cooperative",
    "uniform int k = atomic_add_global(c, 2); foreach (i = 0 ... w * h) a[i] = k;")
  case("hands on a loop's results and exit", "cooperative", [[
    uniform int k = 0; int last = 0;
    for (; k < w; k++) { c[k + 1] += c[k]; last = c[k] + programIndex; if (c[k] > 4000) return k; }
    foreach (i = 0 ... w * h) a[i] = k + last;]])
  case("jumps about", "cooperative", [[
    uniform int k = 0;
    do {
      c[k] += a[k];
      switch (c[k] % 5) { case 0: case 1: k++; break; case 2: case 3: if (k > 2) return k; }
      foreach (i = 0 ... w * h) a[i] += c[k];
    } while (++k < 5);]], "one after another")
  case("fills a small table on each warp", "spread", [[
    uniform int table[100];
    foreach (i = 0 ... 100) table[i] = i * w;
    foreach (i = 0 ... w * h) a[i] = table[b[i] % 100];]])
  case("shares a large one", "cooperative", [[
    uniform int table[3000];
    foreach (i = 0 ... w * h) table[i] = b[i] * w;
    foreach (i = 0 ... w * h) a[i] = table[w * h - 1 - i];]])
end)

describe("a reduction", function()
  case("of integers", "cooperative", [[
    int sum = 5, low = 90, high = 0; uniform int count = 1, most = -1; uniform bool has = false;
    foreach (y = 0 ... h, x = 0 ... w) {
      sum -= b[y * w + x]; low = min(low, b[y * w + x]);
      if (c[y * w + x] > high) high = c[y * w + x];
      count += reduce_add(x); most = max(most, reduce_max(x * y));
      if (any(x * y == 2000)) has = true;
    }
    a[programIndex] = sum; a[32 + programIndex] = low; a[64 + programIndex] = high;
    return count + most + has;]])
  case("of floats, that a later foreach uses", "cooperative", [[
    float sum = 1, high = -1; uniform double total = 0;
    for (uniform int y = 0; y < h; y++)
      foreach (x = 0 ... w) {
        float v = b[y * w + x];
        if (v > 9) sum += v * 2;
        high = max(high, v); total += reduce_add((double)v);
      }
    uniform int all = reduce_add(sum) + reduce_max(high) + total;
    foreach (i = 0 ... w) a[i] = all;]])
  case("in each time step", "cooperative", [[
    for (uniform int t = 0; t < 3; t++) {
      int sum = 0;
      foreach (i = 0 ... w * h) sum += a[i];
      uniform int all = reduce_add(sum);
      foreach (i = 0 ... w * h) a[i] = (a[i] + all) % 50;
    }]], "one after another")

  it("takes several rounds on a large grid", function()
    local body = "int s = 1; foreach (i = 0 ... w * h) s += b[i]; a[programIndex] = s;"
    grid.compare(grid.source(body), { 11 }, { { 70, 37 } })
  end)
end)

describe("tasks", function()
  case("take a warp each", "spread", [[
    task void row(uniform int a[], uniform int w) {
      foreach (x = 0 ... w) a[taskIndex * w + x] += taskCount;
    }
    ---
    launch[h] row(a, w);]])
  case("have three dimensions", "spread", [[
    task void cell(uniform int a[]) {
      a[taskIndex] = taskIndex0 + 100 * taskIndex1 + 10000 * taskIndex2 + taskCount1;
    }
    ---
    launch[w / 9, h, 2] cell(a);]])
  case("are launched in a loop, before one sync", "spread", [[
    task void put(uniform int a[], uniform int at) { a[at + taskIndex] += at; }
    ---
    for (uniform int y = 0; y < h; y++) launch[5] put(a, 5 * y);]])
  case("wait for a sync", "cooperative", [[
    task void step(uniform int to[], uniform int from[]) {
      to[taskIndex] += from[taskCount - 1 - taskIndex] % 7;
    }
    ---
    for (uniform int t = 0; t < 3; t++) { launch[w] step(a, b); sync; launch[w] step(b, a); sync; }
    return b[0];]])
  case("write a local", "cooperative", [[
    task void part(uniform int sums[], uniform int b[]) { sums[taskIndex] += b[taskIndex]; }
    ---
    uniform int sums[96], total = 0;
    for (uniform int i = 0; i < 96; i++) sums[i] = i;
    launch[w] part(sums, b); sync;
    for (uniform int i = 0; i < w; i++) total += sums[i];
    return total;]])
  case("launch others", "spread", [[
    task void inner(uniform int a[]) { a[taskIndex] += 1; }
    task void outer(uniform int a[], uniform int w) { launch[w] inner(a + taskIndex * w); }
    ---
    launch[h] outer(a, w);]])

  it("have scratch for each thread", function()
    local source = grid.source [[
      task void count(uniform int a[]) { assert(threadIndex < threadCount); a[threadIndex] += 1; }
      ---
      for (uniform int i = 0; i < 65; i++) a[i] = 0;
      launch[w * h] count(a); sync;
      uniform int total = 0;
      for (uniform int i = 0; i < 64; i++) total += a[i];
      return total;]]
    assert.matches("at most 64 warps", select(2, grid.mode(source)))
    local program <close> = grid.simulate(source, 17)
    assert.equal(200, grid.run(program, 20, 10).result)
  end)
end)
-- stylua: ignore end

describe("the run-time test", function()
  -- In order, each 1 is lost beside the first number. Other warps' parts are not.
  local function spreads(loops, statement, w, h)
    local body = "float s = 16777216; %s { s += 1; %s } return extract(s, 0) > 16777216;"
    local program <close> = grid.simulate(grid.source(body:format(loops, statement)), 1)
    return grid.run(program, w, h).result == 1
  end
  local ROWS = "for (uniform int y = 0; y < h; y++) foreach (x = 0 ... w)"
  local BY_HAND = "for (uniform int y = 0; y < h; y++) for (uniform int x = 0; x < w; x += 32)"

  it("passes where rows are apart", function()
    assert.is_true(spreads(ROWS, "a[y * w + x] += 1;", 70, 20))
    assert.is_true(spreads(ROWS, "a[(unsigned int)y * w + x] += 1;", 5, 20))
    assert.is_true(spreads(ROWS, "a[x * h + y] += 1;", 70, 20))
    assert.is_true(
      spreads(ROWS, "a[2 * ((h - y) * w + x) + 1] = a[2 * ((h - y) * w + x)];", 70, 20)
    )
    assert.is_true(spreads(BY_HAND, "a[y * w + x + programIndex] = 1;", 64, 20))
    local guarded = "if (x + programIndex < w) a[y * w + x + programIndex] = 1;"
    assert.is_true(spreads(BY_HAND, guarded, 70, 20))
  end)

  it("fails where they overlap", function()
    assert.is_false(spreads(ROWS, "a[y * h + x] += 1;", 21, 20))
    assert.is_false(spreads(BY_HAND, "a[y * w + x + programIndex] = 1;", 70, 20))
  end)
end)

describe("the benchmark's kernels", function()
  for _, path in ipairs(dir.getfiles("bench/kernels", "*.ispc")) do
    it(path, function()
      assert.equal(path:find("cull") and "one" or "spread", (grid.mode(nil, { file = path })))
    end)
  end
end)

it("a warning is at the loop, and names the line of the cause", function()
  kernel.check_diagnostics(
    [[
    export void f(uniform float x[], uniform int n) {
      foreach (i = 1 ... n) // performance: another writes (line 3)
        x[i] = x[i - 1];
    }]],
    { target = "nvptx" }
  )
end)

it("a struct parameter that a foreach writes moves to the workspace", function()
  local source = [[
    struct Table { int v[1100]; };
    export uniform int f(uniform Table t, uniform int n) {
      foreach (i = 0 ... n) t.v[i] += i;
      return t.v[n - 1];
    }]]
  local ir = kernel.translate(source, "ir", { target = "nvptx" })
  assert.is_true(tonumber(ir:match('"heddle%-workspace"="(%d+)"')) > 4400)
end)

it("the debug pipeline runs tasks on one warp", function()
  local source =
    grid.source "task void t(uniform int a[]) { a[taskIndex] = 1; }\n---\nlaunch[w] t(a);"
  assert.equal("one", (grid.mode(source, { pipeline = "debug" })))
end)
