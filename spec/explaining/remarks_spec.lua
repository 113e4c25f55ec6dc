-- Remarks: what became of each access, branch and loop, and why.
local heddle = require "heddle"

local TARGETS = { "avx512", "avx2", "sse4" }

local function ok(result, diagnostics)
  return assert(result, tostring(diagnostics))
end

local function compile(options)
  options.hide_warnings = true
  local module = ok(heddle.module(options))
  ok(module:run())
  return module
end

it("only a module takes the option for remarks", function()
  assert.error_matches(function()
    heddle.compile { source = "", remarks = true }
  end, "options.remarks is for heddle.module")
end)

local function remarks_of(source, target, options)
  options = options or {}
  options.source, options.target, options.remarks = source, target, true
  local module <close> = compile(options)
  return (ok(module:remarks()))
end

local function describe_line(remarks, line)
  local words = {}
  for _, remark in ipairs(remarks) do
    if remark.line == line then
      words[#words + 1] = ("<%s %s: %s (%s)"):format(
        remark.path,
        remark.kind,
        remark.outcome,
        remark.reason
      )
    end
  end
  return table.concat(words, "\n")
end

--- A comment holds claims, parted by ";". Each is "[targets] !path kind: outcome ~ part of reason",
--- where only the kind and the outcome are needed, and "!" denies it. A comment on a line of its
--- own is about the code above it.
local function check_claims(source, target, options)
  local remarks, number, checked = remarks_of(source, target, options), 0, 0
  local code_line
  for line in source:gmatch "(.-)\n" do
    number = number + 1
    code_line = line:find "^%s*//" and code_line or number
    for claim in (line:match "// (.*)" or ""):gmatch "%s*([^;]+)" do
      local targets, rest = claim:match "^%[(.-)%] (.*)"
      if not targets or targets:find(target, 1, true) then
        local pattern = "^(!?)(.-): ([^~]*[^~ ]) ?~? ?(.*)"
        local denial, subject, outcome, reason = (rest or claim):match(pattern)
        local start = ("<%s%s: %s ("):format(subject:find " " and "" or "main ", subject, outcome)
        local said, found = describe_line(remarks, code_line), false
        for remark in said:gmatch "[^\n]+" do
          found = found or (remark:sub(1, #start) == start and remark:find(reason, 1, true) ~= nil)
        end
        assert(
          found == (denial == ""),
          ("line %d on %s: %s\n%s"):format(number, target, claim, said)
        )
        checked = checked + 1
      end
    end
  end
  assert.is_true(checked > 0)
end

local CASES = {
  ["plain accesses"] = [=[
export void f(uniform float a[], uniform float b[], uniform float out[], uniform int n) {
  b[0] = 1; // store: scalar store
  foreach (i = 0 ... n) { // loop: main loop and tail
    float x = a[i]; // load: vector load
      // [avx512 avx2] tail load: masked vector load
      // !load: masked vector load
    x *= b[n]; // load: broadcast
    x += a[i]; // load: no access
    out[i] = x; // store: vector store
      // [sse4] tail store: lane by lane ~ no masked instruction
      // !store: lane by lane
  }
}
]=],
  ["scattered accesses"] = [=[
export void f(uniform float a[], uniform int at[], uniform float out[], uniform int s) {
  int k = at[programIndex];
  float x = a[k]; // [avx512 avx2] load: gather ~ loaded from memory
    // [sse4] load: lane by lane ~ no gather
  x += a[programIndex * s]; // load: lane by lane ~ specialize
  x += a[programIndex * 1000]; // load: lane by lane ~ 4000 bytes apart
  out[k] = x; // [avx512] store: scatter; [avx2 sse4] store: lane by lane ~ no scatter
}
]=],
  ["groups and tables"] = [=[
static const uniform float small[4] = { 1, 5, 2, 7 };
uniform float large[512];
export void f(uniform float a[], uniform int at[], uniform float out[], uniform int n) {
  foreach (i = 0 ... n) {
    int k = at[i];
    float x = a[3 * i] + a[3 * i + 1]; // load: strided group ~ stride is 12 bytes
    x += a[4 * k] * a[4 * k + 1] + a[4 * k + 2] * a[4 * k + 3]; // load: record transpose
    x += small[k & 3]; // load: table in registers
    x += large[k]; // [sse4] load: lane by lane ~ 512 entries is too large
      // !load: table in registers
    out[i] = x;
  }
}
]=],
  ["a store that may alias"] = [=[
export void f(uniform float a[], uniform float out[], uniform int n) {
  foreach (i = 0 ... n) {
    a[i + n] = a[2 * i];
    out[i + n] = a[2 * i + 1]; // load: strided group ~ may alias
  }
}
]=],
  ["local arrays"] = [=[
export void f(uniform float a[], uniform int at[]) {
  float t[3];
  for (uniform int j = 0; j < 3; j++) // loop: no loop
    t[j] = a[j * programCount + programIndex]; // store: kept in registers
  a[programIndex] = t[at[programIndex]]; // load: selects
}
]=],
  ["an index that may wrap"] = [=[
export void f(uniform float a[], uniform float out[], uniform unsigned int start) {
  out[programIndex] = a[start + programIndex]; // load: tested vector load
    // !load: gather
    // [sse4] fallback load: lane by lane
}
]=],
  ["branches and loops"] = [=[
export void f(uniform float a[], uniform int at[], uniform int n) {
  float x = a[programIndex];
  if (n > 3) // branch: uniform branch
    at[0] = 1;
  int m = n;
  if (m > 7) // branch: proved uniform
    at[2] = 3;
  if (x > 0) // branch: masked, no branch
    x += 1;
  if (x > 9) // branch: masked, skipped when idle
    at[1] = 2;
  while (x > 2) // loop: varying loop
    x *= 0.5;
  for (int j = 0; j < n; j++) { // loop: varying loop ~ break
    if (x > j) break;
    x *= 3;
  }
  for (uniform int j = 0; j < n; j++) // loop: uniform loop
    x = x * x + 1;
  while (true) { // loop: uniform loop
    x = x * x + 2;
    if (at[n++] == 0) break;
  }
  a[programIndex] = x;
}
]=],
  ["gangs in flight, and divisions"] = [=[
export void f(uniform float a[], uniform int b[], uniform int64 c[], uniform int n) {
  foreach (i = 0 ... n) { // loop: gangs in flight
    float x = a[i];
    for (uniform int j = 0; j < n; j++)
      x = x * x + 1;
    a[i] = x;
  }
  foreach (i = 0 ... n) { // loop: one gang in flight
    int k = b[i] / n; // other: division by multiplying
    b[i] = n / k; // other: division as floats
  }
  c[programIndex] = c[64] / c[programIndex]; // other: division lane by lane
}
]=],
  ["the library and inlined functions"] = [=[
static inline float get(uniform float a[], int k) {
  return a[k]; // load: vector load; [avx2 avx512] load: gather; [sse4] load: lane by lane
}
export void f(uniform float a[], uniform int at[]) {
  float x = get(a, programIndex) + get(a, at[programIndex]);
  atomic_add_global(at, 1); // store: atomic
  a[programIndex] = x;
}
]=],
}

describe("remarks", function()
  for name, source in pairs(CASES) do
    it("describe " .. name, function()
      for _, target in ipairs(TARGETS) do
        check_claims(source, target)
      end
    end)
  end

  it("say what a GPU spreads and coalesces", function()
    check_claims(
      [=[
export void f(uniform float a[], uniform int at[], uniform float out[], uniform int n) {
  foreach (i = 0 ... n) // loop: spread over the grid
    out[i] = a[at[i]]; // store: coalesced store; load: uncoalesced load ~ loaded from memory
}
export void g(uniform float a[], uniform int n) {
  foreach (i = 0 ... n) // loop: not spread ~ because
    a[i + 64] = a[i];
}
]=],
      "nvptx"
    )
  end)

  it("cover the operators that branch", function()
    check_claims(
      [=[
float costly(float x);
export void f(uniform float a[], uniform int b[], uniform int n) {
    float x = a[programIndex];
    x = x > 0 ? costly(x) : 1; // branch: masked, skipped when idle
    x = x > 2 ? x + 1 : x * 3; // branch: masked, no branch
    bool y = x > 1 && costly(x) > 2; // branch: masked, skipped when idle
    b[programIndex] = y;
    b[99] = n > 0 || b[n] > 0; // branch: uniform branch
}
]=],
      "avx2"
    )
  end)

  it("name what the policy switches off", function()
    local policy = {
      extends = "avx2",
      passes = { tables = { enabled = false }, ["lower-memory"] = { gather = false } },
    }
    local module <close> = compile {
      policy = policy,
      remarks = true,
      source = [=[
uniform float t[4];
export void f(uniform int a[]) { a[programIndex] = t[a[programIndex]]; }]=],
    }
    local said = describe_line(ok(module:remarks()), 2)
    assert.matches(
      "lane by lane[^\n]*switches off gather[^\n]*switches off the pass 'tables'",
      said
    )
  end)

  it("list an outcome once for a place, in order, and the same for a clone", function()
    local module <close> =
      compile { file = "bench/kernels/skinning.ispc", target = "avx2", remarks = true }
    local remarks, seen, line = ok(module:remarks()), {}, 0
    for _, remark in ipairs(remarks) do
      local key = table.concat({ remark.line, remark.column, remark.kind, remark.outcome }, ":")
      assert(not seen[key] and remark.line >= line and remark.reason ~= "", key)
      seen[key], line = true, remark.line
    end
    local clone <close> = ok(module:clone())
    assert.same(remarks, (clone:remarks()))
  end)

  it("keep their places when a pipeline drops locations", function()
    check_claims(
      "export void f(uniform int a[]) {\n  a[0] = 1; // store: scalar store\n}\n",
      "avx2",
      {
        pipeline = function(p)
          p:run("drop-locations")
          p:include("release")
        end,
      }
    )
  end)

  it("take those of a pass in Lua", function()
    local pass = heddle.pass {
      name = "mine",
      opcode = "fmul",
      rewrite = function(run, product)
        run:remark(product, "product", "it multiplies", "fair")
      end,
    }
    local function pipeline(p)
      p:run(pass)
    end
    local source = "export void f(uniform float a[]) {\n  a[0] *= 3;\n}"
    local said = describe_line(remarks_of(source, "avx2", { pipeline = pipeline }), 2)
    assert.matches("<main other: product (it multiplies)", said, 1, true)
    compile({ source = source, pipeline = pipeline }):close()
  end)

  it("are refused unless they were asked for", function()
    local module <close> = compile { source = "export void f() {}" }
    local remarks, diagnostics = module:remarks()
    assert.is_nil(remarks)
    assert.matches("has no remarks", diagnostics[1].message)
    ok(module:emit("ir"))
  end)

  local function scattered_lines(ir)
    local lines = {}
    for id in ir:gmatch "call [^\n]*@llvm%.masked%.[gs][ac][ta][ht][et][^\n]*!dbg (!%d+)" do
      lines[tonumber(ir:match("\n" .. id .. " = [%a ]*!DILocation%(line: (%d+)"))] = true
    end
    return lines
  end

  -- Skinning and tonemap have gathers on their targets.
  local kernels = {
    blend = "sse4",
    block_encode = "avx512",
    blur = "avx2",
    cull = "avx512",
    lighting = "sse4",
    mandelbrot = "avx2",
    particles = "sse4",
    raymarch = "avx2",
    skinning = "avx2",
    terrain = "sse4",
    tonemap = "avx512",
    wave = "avx512",
  }
  for name, target in pairs(kernels) do
    it("leave the code of " .. name .. " alone, and agree with it", function()
      local file = "bench/kernels/" .. name .. ".ispc"
      local plain <close> = compile { file = file, target = target }
      local remarked <close> = compile { file = file, target = target, remarks = true }
      assert.is_true(ok(plain:emit("object")) == ok(remarked:emit("object")))
      local lines = {}
      for _, remark in ipairs(ok(remarked:remarks())) do
        lines[remark.line] = lines[remark.line]
          or remark.outcome == "gather"
          or remark.outcome == "scatter"
          or nil
      end
      assert.same(scattered_lines(ok(plain:emit("ir"))), lines)
    end)
  end
end)
