-- The passes that choose at run time between a likely case and the general one.
local kernel = require "spec.support.kernel"

local PRELUDE = [[
  #define ARGUMENTS uniform int s[], uniform int o[], uniform int w, uniform int h, uniform int r
  #define PIXELS foreach (y = 0 ... h, x = 0 ... w)
  #define TAPS for (uniform int k = -r; k <= r; k++)
  #define O o[y * w + x]
  static inline int mirror(int i, uniform int n) {
    if (i < 0) i = -i;
    if (i >= n) i = 2 * n - 2 - i;
    return i;
  }
]]

-- `s` has room before and after it, so a wrong guess gives a wrong answer rather than a fault.
local INDICES = {
  clamped = "PIXELS TAPS O = O * 3 + s[y * w + clamp(x + k, 0, w - 1)];",
  inverted = "PIXELS TAPS O = O * 3 + s[max(min(x + k, r), 2)] + s[min(max(x - k, 9), w - 9)];",
  sparse = "PIXELS if (s[x] > 0) O = s[clamp(x - r, 0, w - 9)] + s[min(x + 9, 2 * r)];",
  flat = [[foreach (i = 0 ... w * h)
    o[i] = s[max(i / w - 1, 0) * w + min(i % w + r, w - 1)] + s[(i - r >> 6) * 9 + (i & 63)];]],
  varying_taps = "PIXELS for (int k = -r; k <= r; k++) if (x + k >= 0) O = O * 3 + s[x + k];",
  dilated = "PIXELS TAPS O = O * 3 + s[clamp(x + k * (r - 2), 0, w - 1)];",
  reversed = "PIXELS for (uniform int k = r; k > -r; k -= 2) O += s[clamp(w - x + k, 0, w - 1)];",
  bytes = "PIXELS O = ((uniform int8 *uniform)s)[3 * min(x + r, w - 1) + 1];",
  halved = "PIXELS O = s[min((x + r) / 2, w / 2 - 1)] + s[max((x - r) >> 1, 0)];",
  mirrored = "PIXELS TAPS O = O * 3 + s[mirror(y + k, h) * w + mirror(x + k, w)] + s[abs(x - r)];",
  chosen = "PIXELS O = s[x ? x - 1 : x] - s[x + r < w ? x + r : 0] + s[x == w - 1 ? 0 : x + 1];",
  remainder = "PIXELS TAPS O = O * 3 + s[(x + k + r * w) % w] + s[(x - r) % (r * 9 + 1)];",
  masked = "PIXELS TAPS O = O * 3 + s[(x - k) & 63] + s[(x + k) & (w - 1)];",
  unsigned_ = [[PIXELS for (uniform uint k = 0; k < r; k++)
    O += s[min((uint)x - k, (uint)w - 1)] + s[((uint)x - k) % (uint)w];]],
  guarded = [[PIXELS TAPS {
    if (x + k < 0 || x + k >= w || y + k < 0 || y + k >= h) continue;
    O = O * 3 + s[(y + k) * w + x + k]; }]],
  border = "PIXELS if (x < r || x >= w - r) O = -1; else O = s[x - r] + s[x + r];",
  loaded = "PIXELS TAPS O = O * 3 + s[clamp(x + s[k] % 7, 0, w - 1)];",
  stopped = [[PIXELS {
    uniform int k;
    for (k = 0; k < r; k++) { O += s[min(x + k, w - 1)]; if (s[k] > 900) break; }
    O += s[k < r ? x : w - x]; }]],
  stopped_mask = [[PIXELS {
    int sum = 0; uniform bool goes_on;
    for (uniform int k = 0; goes_on = k < r; k++) {
      sum += s[min(x + k, w - 1)];
      if (s[k] > 900) break;
    }
    if (goes_on & (x + 1 < w)) O = sum; }]],
  stored = "PIXELS o[min(x + r, w - 1)] = x + y;",
  far = "PIXELS O = s[((uint)x + 0x7ffffff0u) % (uint)w] + s[clamp((int8)(x * r), 0, w)];",
}

local STRIDES = {
  channels = "PIXELS for (uniform int c = 0; c < r; c++) o[x * r + c] += s[(x + y) * r + c] * c;",
  fields = "PIXELS O = s[x * r] - s[x * r + 1] + s[min(x + 1, w - 1) * r + 2];",
  summed = "int sum = 0; foreach (x = 0 ... w) sum += s[2 * x * r]; o[0] = reduce_add(sum);",
}

local LANES = "for (int i = programIndex; i < w; i += programCount)"
local MASKS = {
  plain = LANES .. " o[i] = s[i] + s[max(i - r, 0)];",
  carried = "int sum = 0; " .. LANES .. " sum += s[i]; o[0] = reduce_add(sum);",
  skipping = LANES .. " { if (s[i] > 0) continue; o[i] = i; }",
  nested = "foreach (x = 0 ... w) if (x % 7 != r) for (int j = x; j <= w; j++) o[x] += s[j];",
  unsigned_ = "for (uint i = programIndex + r; i < w; i += programCount) o[i] = s[i];",
  downwards = "for (int i = w - programIndex; i > r; i -= programCount) o[i] = s[i];",
  rows = "foreach_tiled (y = 0 ... 2 * h + r, x = 0 ... w) O = s[max(y - r, 0) * w + x - r];",
  tiled = "foreach_tiled (y = 0 ... 2 * h + r, x = 0 ... w) O = s[y * w + max(x - r, 0)] + y;",
}

local function source_of(bodies)
  local parts = { PRELUDE }
  for name, body in pairs(bodies) do
    parts[#parts + 1] = ("export void %s(ARGUMENTS) { s += 512; %s }"):format(name, body)
  end
  return table.concat(parts, "\n")
end

local SIZE = 2400
local input, random = {}, kernel.random(1)
for i = 1, SIZE do
  input[i] = random(-1000, 1000)
end

local function check_against_debug(bodies)
  local source = source_of(bodies)
  local reference
  local function results(export, w, r)
    local output = kernel.buffer("int", 3 * w * 5 + 1)
    export(kernel.buffer("int", input), output, w, 3, r)
    return table.concat(output:totable(), " ")
  end

  for _, options in ipairs {
    { target = "sse4" },
    { target = "host" },
    { target = "host", width = 8 },
  } do
    it(
      ("agrees with the debug pipeline on %s at %s"):format(
        options.target,
        options.width or "its width"
      ),
      function()
        reference = reference or kernel.compile(source, { pipeline = "debug" })
        local program <close> = kernel.compile(source, options)
        for name in pairs(bodies) do
          for _, w in ipairs { 1, 37, 64, 130 } do
            for r = 0, 4 do
              local expected = results(reference.exports[name], w, r)
              local place = ("%s, w = %d, r = %d"):format(name, w, r)
              assert.equal(expected, results(program.exports[name], w, r), place)
            end
          end
        end
      end
    )
  end
end

local function ir_of(body)
  return (kernel.translate(source_of { f = body }, "ir", { target = "avx512" }))
end

describe("version-strides", function()
  check_against_debug(STRIDES)

  it("gives a stride of one a vector load", function()
    assert.matches("= load <%d+ x i32>", ir_of "foreach (x = 0 ... w) o[x] = s[x * r];")
  end)
end)

describe("version-full", function()
  check_against_debug(MASKS)

  it("stores without a mask", function()
    assert.matches("store <%d+ x i32>", ir_of(LANES .. " o[i] = s[i];"))
  end)
end)

describe("version-all-on", function()
  local source = [[
    task void fill(uniform int o[]) {
      for (uniform int i = 0; i < o[0]; i++) o[(i + 1) * programCount + programIndex] = i + 1;
    }
    export void start(uniform int o[], uniform int lanes) {
      if (programIndex < lanes) launch fill(o);
    }]]

  it("gives a task a body without a mask", function()
    local ir = kernel.translate(source, "ir", { target = "avx512" })
    assert.matches("store <%d+ x i32>", ir)
  end)

  it("spends no further copy on a task's masked body", function()
    local ir = kernel.translate(
      [[
      task void blur(uniform int o[], uniform int s[], uniform int w) {
        for (uniform int i = 0; i < w; i += programCount)
          o[i + programIndex] = s[max(i + programIndex - 1, 0)];
      }
      export void go(uniform int o[], uniform int s[], uniform int w) { launch blur(o, s, w); }]],
      "ir",
      { target = "avx2", observe = { stop_after = "version-indices" } }
    )
    assert.equal(1, select(2, ir:gsub("br i1[^\n]*!prof", "")))
  end)

  it("keeps the mask of a launch from some lanes", function()
    local program <close> = kernel.compile(source, { width = 4 })
    for lanes, row in pairs { [3] = { 1, 1, 1, 0 }, [4] = { 1, 1, 1, 1 } } do
      local o = kernel.buffer("int", { 1, 0, 0, 0, 0, 0, 0, 0 })
      program.exports.start(o, lanes)
      assert.same({ 1, 0, 0, 0, table.unpack(row) }, o:totable())
    end
  end)
end)

describe("version-indices", function()
  check_against_debug(INDICES)

  it("does not guess that lanes far apart have one quotient", function()
    local body = "PIXELS O = s[x * r / w];"
    assert.not_matches("branch_weights", ir_of(body))
  end)

  local indices = { "clamp(x + k, 0, w - 1)", "mirror(x + k, w)", "(x + k) % w", "x + k & w" }
  for _, index in ipairs(indices) do
    it("gives a vector load to " .. index, function()
      local body = "PIXELS { int sum = 0; TAPS sum += s[%s]; O = sum; }"
      assert.matches("= load <%d+ x i32>", ir_of(body:format(index)))
    end)
  end
end)
