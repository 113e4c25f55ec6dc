-- The interleave pass.
local kernel = require "spec.support.kernel"
local sorted_keys = require("heddle.tables").sorted_keys

local INT_MAX, INT_MIN = 0x7fffffff, -0x80000000

--- A policy over the gang's target, with these settings for the pass.
local function with(settings)
  return { policy = { passes = { interleave = settings } } }
end

local function wrap(body)
  return ([[
    export void f(uniform int out[], uniform int data[], uniform int n, uniform int k) {
      %s
    }]]):format(body)
end

local function is_changed(source, settings, target)
  local function translate(options)
    options.target = target or "avx2"
    return (kernel.translate(source, "ir", options))
  end
  return translate(with(settings)) ~= translate(with(false))
end

local COLLATZ = "int x = data[i] + 1, steps = 0; while (x != 1) { x = x & 1 ? 3 * x + 1 : x / 2;"

-- The gang size cannot be seen in these.
local BLIND = {
  ["a varying loop"] = "foreach (i = 0 ... n) { " .. COLLATZ .. " steps++; } out[i] = steps; }",
  ["guards, jumps and a uniform counter"] = [[
    foreach (i = 0 ... n) {
      int sum = data[i];
      if (sum == 3) continue;
      for (uniform int j = 0; j < 6; j++) {
        if (i < 9) sum += data[j] / (i + 1);
        if (sum % 7 == 0) break;
        cif (i > 20) sum += 100 / (i - 20) + data[(sum & 15) + j];
      }
      out[i] = sum;
    }]],
  ["programIndex and programCount"] = [[
    foreach (i = 0 ... n) out[i] = 1000 * programCount + programIndex;]],
  ["a sum that gangs hand on"] = "int sum = 0, last = 0; foreach (i = 0 ... n) { " .. COLLATZ .. [[
    steps++; } sum = 3 * (sum & 1023) + last; last = steps; } out[programIndex] = sum + last;]],
  ["counts at addresses that collide"] = "foreach (i = 0 ... n) { "
    .. COLLATZ
    .. " steps++; } out[steps & 7] += i; }",
  ["a filter down each column"] = [[
    foreach (i = 0 ... n)
      for (int t = 1; t < 3; t++) out[t * n + i] = out[t * n - n + i] + data[i];]],
  ["a uniform counter and an unmasked variable that die with their loop"] = [[
    foreach (i = 0 ... n) {
      int x = data[i], steps = 0;
      uniform int j = 0;
      while (x < 100) { steps++; unmasked { x += 1 + (x >> 2); } steps += data[j++ & 7]; }
      out[i] = steps;
    }]],
  ["a shuffle of what a varying loop left"] = "foreach (i = 0 ... n) { "
    .. COLLATZ
    .. " steps++; } out[i] = rotate(steps, 1) * (i + programCount < n); }",
  ["a lane that picks an address"] = [[
    foreach (i = 0 ... n) {
      int x = data[i];
      for (uniform int j = 0; j < k; j++) x = (x + data[extract(x, 0)]) & 15;
      out[i] = x;
    }]],
  ["temporaries that are declared before it"] = [[
    uniform int t, j;
    int row = 1, x = 2, sum = 3;
    foreach (i = 0 ... n)
      for (t = 0; t < k; t++) {
        row = data[i + t];
        sum = 0;
        for (j = 0; j < k; j++) { x = shuffle(row, j); sum = 3 * sum + x * data[j + i]; }
        out[t * n + i] = sum;
      }
    out[29 * programCount + programIndex] = row + 100 * sum;]],
  ["a packed store in a last if"] = [[
    uniform int found = 0;
    foreach (i = 0 ... n) {
      int x = data[i];
      for (uniform int j = 0; j < k; j++) x = (3 * x + data[j]) & 31;
      if (x < 3) found += packed_store_active(&out[1 + found], i);
    }
    out[0] = found;]],
  ["a packed store with no if"] = [[
    uniform int found = 0;
    foreach (i = 0 ... n) found += packed_store_active(data[i] > 9, &out[found], i);]],
  ["a packed load in a last if"] = [[
    uniform int used = 0;
    foreach (i = 0 ... n) {
      int x = -1;
      if (data[i] < 4) used += packed_load_active(&data[used], &x);
      out[i] = x + 100 * used;
    }]],
  ["a uniform store in a last if"] = "foreach (i = 0 ... n) if (data[i] == 5) out[0] += 1;",
  ["a vote before a last if"] = [[
    foreach (i = 0 ... n) { int x = 0; if (any(i == 5)) x = data[k]; out[i] = x; }]],
  ["a uniform address that is valid only in a last if"] = [[
    foreach (i = 0 ... n) if (data[i] == 7) out[i] = data[(reduce_max(data[i]) - 7) << 24];]],
  ["a slow path of the library"] = [[
    foreach (i = 0 ... n) out[i] = 1000 * sin(data[i] == 5 ? 1e20f * i : (float)i);]],
}

-- It keeps an `if` from being the last branch of a body.
local THEN_LOOP = "for (uniform int j = 0; j < k; j++) x = x * x + 1; out[i] = x; }"

-- Sharing branches or reordering accesses would change these.
local SEEING = {
  ["a vote"] = "foreach (i = 0 ... n) { int x = 0; if (any(i == 5)) x = data[k];" .. THEN_LOOP,
  ["a uniform that only some gangs set"] = [[
    uniform int last = 0;
    foreach (i = 0 ... n) if (data[i] == 5) last = reduce_max(i);
    out[0] = last;]],
  ["a last if that stores what the next gang reads"] = [[
    uniform int found = 0;
    foreach (i = 0 ... n) if (out[i] < 9) found += packed_store_active(&out[20 + found], i);]],
  ["a uniform count of iterations"] = "foreach (i = 0 ... n) { uniform int count = 0; "
    .. COLLATZ
    .. " count++; } out[i] = count; }",
  ["a uniform store"] = "foreach (i = 0 ... n) { int x = 0; if (i == 5) out[n] += 1;" .. THEN_LOOP,
  ["unmasked code"] = "foreach (i = 0 ... n) { int x = 0; if (i == 5) unmasked { x = data[k]; }"
    .. THEN_LOOP,
  ["an unmasked variable that outlives its loop"] = [[
    foreach (i = 0 ... n) { int x = data[i]; while (x < 100) unmasked { x += 7; } out[i] = x; }]],
  ["an unmasked variable whose loop runs again"] = [[
    foreach (i = 0 ... n) {
      int x = data[i], steps = 0;
      for (uniform int j = 1; j < k; j++) while (x < 100 * j) { steps++; unmasked { x += 7; } }
      out[i] = steps;
    }]],
  ["an unmasked division"] = [[
    foreach (i = 0 ... n) {
      int x = data[i], steps = 0;
      while (x > 3) { steps++; unmasked { x -= 1 + k / x; } }
      out[i] = steps;
    }]],
  ["a temporary that a gang may leave to the next"] = [[
    int last = 0;
    foreach (i = 0 ... n) {
      for (uniform int j = 0; j < k; j++) if (data[i + j] == 5) last = i;
      out[i] = last;
    }]],
  ["a uniform that each gang counts on"] = [[
    uniform int count = 0;
    foreach (i = 0 ... n) {
      int x = 0;
      for (uniform int j = 0; j < k; j++) x += data[i + j] * ++count;
      out[i] = x;
    }]],
  ["a read of an earlier gang's store"] = "foreach (i = 0 ... n) { data[i] = out[i] & 31; "
    .. COLLATZ
    .. " steps++; } out[i + programCount] = steps; }",
  ["rows that overlap"] = [[
    foreach (i = 0 ... n)
      for (uniform int t = 0; t < k; t++) out[t * 8 + i] = out[t * 8 + i] * 3 + t;]],
  ["state that a loop reads"] = [[
    int state = 1;
    foreach (i = 0 ... n)
      { while (state < i) state *= 2; out[i] = state; state = state / 3 + 1; }]],
}

describe("interleave", function()
  kernel.each_cpu_gang(function(gang)
    if gang.pipeline ~= "release" then
      return
    end
    local width, most = gang.width, gang.width == 8 and 3 or 4

    local function run(exports, n)
      local random, data = kernel.random(n), {}
      for i = 1, 10 * width + 32 do
        data[i] = random(0, 30)
      end
      local out = kernel.buffer("int", 30 * width)
      exports.f(out, kernel.buffer("int", data), n, 3)
      return out:totable()
    end

    for _, name in ipairs(sorted_keys(BLIND)) do
      local plain = gang:load(wrap(BLIND[name]), with(false))
      local woven = gang:load(wrap(BLIND[name]), with { always = true, most = most })
      it("keeps the results of " .. name, function()
        for _, n in ipairs { 0, 1, most * width - 1, most * width, 9 * width + 3 } do
          assert.same(run(plain, n), run(woven, n), n)
        end
      end)
    end

    local exports = gang:load(
      "export void f(uniform int seen[], uniform int first, uniform int last) {"
        .. "foreach (i = first ... last) seen[i - first] += 1; }",
      with { always = true }
    )
    it("visits each index once, up to the ends of int", function()
      for _, count in ipairs { 0, 3, 4 * width - 1, 4 * width, 9 * width + 1 } do
        for _, first in ipairs { -5, INT_MIN, INT_MAX - count } do
          local seen, expected = kernel.buffer("int", 10 * width), {}
          for i = 1, #seen do
            expected[i] = i <= count and 1 or 0
          end
          exports.f(seen, first, first + count)
          assert.same(expected, seen:totable())
        end
      end
    end)
  end)

  for _, name in ipairs(sorted_keys(BLIND)) do
    it("takes a foreach with " .. name, function()
      assert.is_true(is_changed(wrap(BLIND[name]), { always = true, most = 2 }))
    end)
  end

  for _, name in ipairs(sorted_keys(SEEING)) do
    it("leaves a foreach with " .. name, function()
      assert.is_false(is_changed(wrap(SEEING[name]), { always = true }))
    end)
  end

  it("sees a vote in a function that is called", function()
    local source =
      "static int g(int x, uniform int y[]) { if (any(x == 5)) return y[0]; return 0; }"
    assert.is_false(
      is_changed(
        source .. wrap("foreach (i = 0 ... n) { int x = g(i, data);" .. THEN_LOOP),
        { always = true }
      )
    )
  end)

  it("takes a loop that waits for its results, in a task too, but not a stream", function()
    local body = [[
      foreach (i = 0 ... n) {
        int x = data[i];
        for (uniform int j = 0; j < k; j++) x = x * x + data[j];
        out[i] = x;
      }]]
    assert.is_true(is_changed(wrap(body), {}))
    assert.is_true(is_changed((wrap(body):gsub("export", "task")), {}))
    assert.is_false(is_changed(wrap("foreach (i = 0 ... n) out[i] = data[i] * k + 1;"), {}))
  end)

  it("lets a brief foreach be unrolled, so that its local array stays in registers", function()
    local source = [[
      export void f(uniform float a[], uniform float b[], uniform float out[], uniform int n) {
        uniform float sum[2][32];
        foreach (k = 0 ... 32) { sum[0][k] = 0; sum[1][k] = 0; }
        for (uniform int j = 0; j < n; j++)
          foreach (k = 0 ... 32)
            for (uniform int row = 0; row < 2; row++) sum[row][k] += a[row * n + j] * b[j * 32 + k];
        foreach (k = 0 ... 32) { out[k] = sum[0][k]; out[32 + k] = sum[1][k]; }
      }]]
    local options = with { always = true }
    options.target = "avx2"
    assert.not_matches("alloca", kernel.translate(source, "ir", options), 1, true)
  end)

  it("takes a hash of each lane's row, whose gathers are joined", function()
    local body = [[
      foreach (i = 0 ... n) {
        int x = 1;
        for (uniform int j = 0; j < k; j++) x = (x ^ data[i * k + j]) * 16777619;
        out[i] = x;
      }]]
    assert.is_true(is_changed(wrap(body), {}))
  end)
end)
