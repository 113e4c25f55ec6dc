-- Strided groups: random layouts of records against a model of their bytes, and the code chosen.
local heddle = require "heddle"
local kernel = require "spec.support.kernel"

local SIZE, ORIGIN = 12288, 6144
local TYPES = { [1] = "uint8", [2] = "uint16", [4] = "uint32", [8] = "uint64" }
local LAYOUTS = tonumber(os.getenv("HEDDLE_STRIDED_LAYOUTS")) or 4

-- For each, a lane's record in the kernel and in Lua. Lanes share a record in the last.
local ORDERS = {
  -- stylua: ignore start
  { "programIndex", function(lane) return lane end },
  { "programIndex", function(lane) return lane end },
  { "-programIndex", function(lane) return -lane end },
  { "(programIndex ^ 1)", function(lane) return lane ~ 1 end },
  { "(programIndex >> 1)", function(lane) return lane >> 1 end },
  -- stylua: ignore end
}

local function random_layout(random)
  local layout = { order = ORDERS[random(1, #ORDERS)], fields = {}, stride = 0 }
  local common, has_gaps = 1 << random(0, 3), random(0, 1) == 0
  local is_mixed = random(0, 2) == 0
  for _ = 1, random(1, 8) do
    local size = is_mixed and 1 << random(0, 3) or common
    if layout.stride + size > 32 then
      break
    end
    if #layout.fields == 0 or not has_gaps or random(0, 2) > 0 then
      table.insert(layout.fields, random(1, #layout.fields + 1), { layout.stride, size })
    end
    layout.stride = layout.stride + size
  end
  layout.stride = layout.stride + (random(0, 3) == 0 and 64 or 0)
  return layout
end

local function source_of(layout, number)
  local loads, stores = {}, {}
  for i, field in ipairs(layout.fields) do
    local place = ("*(uniform %s * varying)(data + %d + %d * %s)"):format(
      TYPES[field[2]],
      ORIGIN + field[1],
      layout.stride,
      layout.order[1]
    )
    local value = ("values[%d * programCount + programIndex]"):format(i - 1)
    loads[i], stores[i] = value .. " = " .. place .. ";", place .. " = " .. value .. ";"
  end
  local source = [[
    #define PARAMETERS uniform uint8 data[], uniform int64 values[], uniform int on[]
    export void load$N(PARAMETERS) { $LOADS }
    export void store$N(PARAMETERS) { $STORES }
    export void load_some$N(PARAMETERS) { if (on[programIndex]) { $LOADS } }
    export void store_some$N(PARAMETERS) { if (on[programIndex]) { $STORES } }
  ]]
  local parts = { N = number, LOADS = table.concat(loads), STORES = table.concat(stores) }
  return (source:gsub("%$(%u+)", parts))
end

local function check_layout(exports, layout, name, width, on, random)
  local data, values = {}, {}
  for i = 1, SIZE + 32 do
    data[i] = (i * 37 + i // 251) % 256
  end
  for i = 1, #layout.fields * width do
    values[i] = random(0, 1 << 31) << 32 | random(0, 1 << 32)
  end
  local memory, lanes = kernel.buffer("uint8", data), kernel.buffer("int64", values)
  exports[name](memory, lanes, kernel.buffer("int", on))
  for i, field in ipairs(layout.fields) do
    for lane = 0, width - 1 do
      local at = ORIGIN + field[1] + layout.stride * layout.order[2](lane)
      local slot, loaded = (i - 1) * width + lane + 1, 0
      for byte = 0, on[lane + 1] * field[2] - 1 do
        if name:find("store") then
          data[at + byte + 1] = values[slot] >> 8 * byte & 255
        else
          loaded = loaded | data[at + byte + 1] << 8 * byte
          values[slot] = loaded
        end
      end
    end
  end
  assert(table.concat(values, " ") == table.concat(lanes:totable(), " "), name)
  assert(table.concat(data, " ") == table.concat(memory:totable(), " "), name)
end

local GANGS = {
  sse4 = { 4, 16 },
  avx2 = { 4, 8, 32 },
  avx512 = { 8, 16, 64 },
  avx512icl = { 16 },
}

for _, target in ipairs { "sse4", "avx2", "avx512", "avx512icl" } do
  describe("strided on " .. target, function()
    for _, width in ipairs(heddle.supports(target) and GANGS[target] or {}) do
      it(("moves the bytes of random records in %d lanes"):format(width), function()
        local random = kernel.random(width + #target * 100)
        for number = 1, LAYOUTS do
          local layout = random_layout(random)
          local source = source_of(layout, number)
          local program <close> = kernel.compile(source, { target = target, width = width })
          for _, name in ipairs { "load", "store", "load_some", "store_some" } do
            local on = {}
            for lane = 1, width do
              on[lane] = name:find("some") and random(0, 1) or 1
            end
            local ok, problem =
              pcall(check_layout, program.exports, layout, name .. number, width, on, random)
            assert(ok, tostring(problem) .. "\n" .. source)
          end
        end
      end)
    end
  end)
end

describe("a store to one short of three", function()
  kernel.each_cpu_gang(function(gang)
    it("leaves the others alone in a tail of any length", function()
      local program <close> = gang:compile [[
        export void f(uniform uint16 a[], uniform int n) { foreach (i = 0 ... n) a[3 * i] = 1; }]]
      for n = 1, 2 * gang.width do
        local a, expected = kernel.buffer("uint16", 3 * n), {}
        for i = 1, 3 * n do
          a[i], expected[i] = 7, i % 3 == 1 and 1 or 7
        end
        program.exports.f(a, n)
        assert.same(expected, a:totable())
      end
    end)
  end)
end)

-- Each body runs for i from 0 to n, and must leave what it leaves without optimisation.
local BODIES = {
  -- stylua: ignore start
  ["updates fields in turn"] = "a[3*i] += 1; a[3*i + 1] += a[3*i]; a[3*i + 2] *= a[3*i + 1];",
  ["writes twice"] = "a[2*i] = i; a[2*i + 1] = 1; if (i % 3) a[2*i] = b[i]; b[i] = a[2*i];",
  ["reads another lane's store"] = "a[2*i] = i; b[i] = a[2*(i ^ 1)]; a[2*i + 1] = 5;",
  ["reads a store through an alias"] = [[
    uniform int * uniform c = n > 0 ? a : b;
    int x = a[2*i]; c[2*i + 1] = x + i; b[i] = a[2*i + 1];]],
  ["keeps a waiting store before a load"] = [[
    a[4*i] = i; int x = a[4*i + 2]; a[4*i + 1] = x; b[i] = ((uniform int16 * uniform)a)[8*i];
    a[4*i + 3] = a[4*i] + 1;]],
  ["passes a branch and a loop"] = [[
    int x = b[2*i]; a[3*i] = x;
    while (x > 3) x /= 2;
    a[3*i + 1] = x;
    cif (x == 2) b[2*i + 1] = a[3*i];
    a[3*i + 2] = b[2*i + 1];]],
  ["reads shared fields"] = "if (i % 5) b[i] = a[2*i] + a[2*i + 1] + a[2*i + 2] + a[2*i + 5];",
  ["loops over fields"] = "for (uniform int c = 0; c < 3; c++) a[4*i + c] = b[3*i + 2 - c] / 7;",
  ["is unsigned"] = "uint32 u = i + (uint32)n; a[2*u] = b[2*u + 1]; a[2*u + 1] = b[2*u];",
  ["runs backwards"] = "a[2*(n - i)] = b[i / 2]; a[2*(n - i) + 1] = b[n - i];",
  -- stylua: ignore end
}

local function loop_source(body)
  return (
    "export void f(uniform int a[], uniform int b[], uniform int n) {\n"
    .. "foreach (i = 0 ... n) { %s }\n}"
  ):format(body)
end

local function run_loop(program, n)
  local random, a, b = kernel.random(n), {}, {}
  for i = 1, 4 * n + 8 do
    a[i], b[i] = random(0, 99), random(0, 99)
  end
  a, b = kernel.buffer("int", a), kernel.buffer("int", b)
  program.exports.f(a, b, n)
  return { a:totable(), b:totable() }
end

kernel.each_cpu_gang(function(gang)
  for name, body in pairs(gang.pipeline == "release" and BODIES or {}) do
    it("strided is right in a loop that " .. name, function()
      local fast <close> = gang:compile(loop_source(body))
      local plain <close> = gang:compile(loop_source(body), { pipeline = "debug" })
      for _, n in ipairs { 0, 2, gang.width, 6 * gang.width - 2 } do
        assert.same(run_loop(plain, n), run_loop(fast, n))
      end
    end)
  end
end)

describe("strided", function()
  local function gathers(body, policy)
    local ir = kernel.translate(loop_source(body), "ir", { target = "avx512", policy = policy })
    return ir:find("call [^\n]*masked.gather") or ir:find("call [^\n]*masked.scatter")
  end

  for _, name in ipairs { "updates fields in turn", "loops over fields", "reads shared fields" } do
    it("leaves no gather or scatter in a loop that " .. name, function()
      assert.falsy(gathers(BODIES[name]))
    end)
  end

  it("can be switched off", function()
    assert.truthy(
      gathers(BODIES["loops over fields"], { passes = { strided = false, records = false } })
    )
  end)
end)
