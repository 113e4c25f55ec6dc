-- The memory passes: results under every mask and across wrapping indices, and the code chosen.
local count = require "spec.support.count"
local kernel = require "spec.support.kernel"

local UNTOUCHED = 99

local function filled(length, value_of)
  local values = {}
  for i = 0, length - 1 do
    values[i + 1] = value_of(i)
  end
  return values
end

local function untouched(length)
  return filled(length, function()
    return UNTOUCHED
  end)
end

local function pattern(i)
  return (i * 7 + i // 89) % 89
end

-- For each, the index in the kernel and the same in Lua. `picks` holds random small numbers.
local INDICES = {
  -- stylua: ignore start
  { "(varying int)k", function(_, k) return k end },
  { "k + programIndex", function(lane, k) return k + lane end },
  { "k + 3 * programIndex", function(lane, k) return k + 3 * lane end },
  { "k + 20 - programIndex", function(lane, k) return k + 20 - lane end },
  { "k * programIndex + 1", function(lane, k) return k * lane + 1 end },
  { "(2 * k + programIndex) >> 1", function(lane, k) return k + lane // 2 end },
  { "picks[programIndex] + k", function(_, k, pick) return pick + k end },
  { "(uint32)picks[programIndex]", function(_, _, pick) return pick end },
  { "(uint32)k + (uint32)programIndex", function(lane, k) return k + lane end },
  { "(uint8)(250 + k + programIndex)", function(lane, k) return (250 + k + lane) % 256 end },
  { "(int8)(126 + k + programIndex) + 128", function(lane, k) return (254 + k + lane) % 256 end },
  { "(120 + k + programIndex) & 127", function(lane, k) return (120 + k + lane) % 128 end },
  -- stylua: ignore end
}

local function access_source(type)
  local functions = {}
  for i, index in ipairs(INDICES) do
    functions[i] = ([[
      export void load$N(uniform $T data[], uniform $T lanes[], uniform int on[],
                         uniform int picks[], uniform int k) {
        if (on[programIndex]) lanes[programIndex] = data[$INDEX];
      }
      export void store$N(uniform $T data[], uniform $T lanes[], uniform int on[],
                          uniform int picks[], uniform int k) {
        if (on[programIndex]) data[$INDEX] = lanes[programIndex];
      }
      export void copy$N(uniform $T data[], uniform $T other[],
                         uniform int picks[], uniform int k) {
        other[$INDEX] = data[$INDEX];
      }
    ]]):gsub("%$(%u+)", { N = i, T = type, INDEX = index[1] })
  end
  return table.concat(functions)
end

local function check_accesses(gang, type, options)
  local SIZE = 256
  local exports = gang:load(access_source(type), options)
  local random = kernel.random(1)
  local picks = gang:lanes(function()
    return random(0, 9)
  end)
  local data = filled(SIZE, pattern)

  for i, index in ipairs(INDICES) do
    it(("reaches %s data[%s]"):format(type, index[1]), function()
      for _, k in ipairs { 0, 5 } do
        local at = gang:lanes(function(lane)
          return index[2](lane, k, picks[lane + 1]) + 1
        end)
        for _, mask in ipairs(gang:masks()) do
          -- An idle lane's index points far outside any mapping.
          local wild = kernel.buffer(
            "int",
            gang:lanes(function(lane)
              return mask.on[lane] and picks[lane + 1] or 0x7000000 * (lane + 1)
            end)
          )
          local loaded, stored = untouched(gang.width), untouched(SIZE)
          for lane = 0, gang.width - 1 do
            if mask.on[lane] then
              loaded[lane + 1] = data[at[lane + 1]]
              stored[at[lane + 1]] = data[lane + 1]
            end
          end
          local lanes = kernel.buffer(type, untouched(gang.width))
          exports["load" .. i](kernel.buffer(type, data), lanes, mask.buffer, wild, k)
          assert.same(loaded, lanes:totable(), mask.name)
          local target = kernel.buffer(type, untouched(SIZE))
          exports["store" .. i](target, kernel.buffer(type, data), mask.buffer, wild, k)
          assert.same(stored, target:totable(), mask.name)
        end

        local copied, other = untouched(SIZE), kernel.buffer(type, untouched(SIZE))
        for _, place in ipairs(at) do
          copied[place] = data[place]
        end
        exports["copy" .. i](kernel.buffer(type, data), other, kernel.buffer("int", picks), k)
        assert.same(copied, other:totable())
      end
    end)
  end
end

local function check_packing(gang, options)
  local exports = gang:load(
    [[
    export uniform int pack(uniform int out[], uniform int on[]) {
      uniform int count = 0;
      if (on[programIndex]) count = packed_store_active(out, 10 + programIndex);
      return count;
    }
    export void unpack(uniform int data[], uniform int lanes[], uniform int on[]) {
      int value = -1;
      if (on[programIndex]) packed_load_active(data, &value);
      lanes[programIndex] = value;
    }]],
    options
  )
  it("packs and unpacks the active lanes", function()
    for _, mask in ipairs(gang:masks()) do
      local packed, stored = untouched(gang.width), 0
      local unpacked = gang:lanes(function(lane)
        if not mask.on[lane] then
          return -1
        end
        stored = stored + 1
        packed[stored] = 10 + lane
        return 10 + lane
      end)
      local out, lanes =
        kernel.buffer("int", untouched(gang.width)), kernel.buffer("int", gang.width)
      assert.equal(stored, exports.pack(out, mask.buffer))
      assert.same(packed, out:totable(), mask.name)
      exports.unpack(out, lanes, mask.buffer)
      assert.same(unpacked, lanes:totable(), mask.name)
    end
  end)
end

describe("memory", function()
  kernel.each_cpu_gang(function(gang)
    check_accesses(gang, "int8")
    check_accesses(gang, "int")
    if gang.pipeline == "release" then
      check_accesses(gang, "int16")
      check_accesses(gang, "int64")
    end
    check_packing(gang)

    -- These move a pointer far from its buffer, so that only a huge index leads back.
    local exports = gang:load [=[
      struct Record { int key; int padding[5]; };
      export void far_records(uniform int data[], uniform int lanes[], uniform int picks[],
                              uniform int first) {
        uniform Record *uniform far = (uniform Record *uniform)data - (uniform int64)first;
        lanes[programIndex] = far[first + programIndex].key + far[first + picks[programIndex]].key;
      }
      export void far_unsigned(uniform int data[], uniform int lanes[], uniform int picks[],
                               uniform uint32 first) {
        uniform int *uniform far = data - (uniform int64)first;
        lanes[programIndex] = far[first + (uint32)picks[programIndex]];
      }
      export void wrap_unsigned(uniform int data[], uniform int lanes[], uniform uint32 first,
                                uniform int64 origin, uniform int from, uniform int to) {
        uniform int *uniform far = data - origin;
        if (programIndex >= from && programIndex < to)
          lanes[programIndex] = far[first + (uint32)programIndex];
      }
      export void wrap_signed(uniform int data[], uniform int lanes[], uniform int first,
                              uniform int64 origin, uniform int from, uniform int to) {
        uniform int *uniform far = data - origin;
        if (programIndex >= from && programIndex < to)
          lanes[programIndex] = far[first + (programIndex - from)];
      }
      export void wrap_cast(uniform int data[], uniform int lanes[], uniform uint32 first,
                            uniform int64 origin, uniform int from, uniform int to) {
        uniform int *uniform far = data - origin;
        if (programIndex >= from && programIndex < to)
          lanes[programIndex] = far[(int)(first + (uint32)programIndex)];
      }
      export void nowhere(uniform int on[], uniform int lanes[], uniform int64 address) {
        uniform int *uniform wild = (uniform int *uniform)address;
        int zero = 0;
        if (on[programIndex]) {
          lanes[programIndex] = wild[zero] + wild[programIndex];
          wild[zero] = 1;
          wild[programIndex] = 2;
        }
      }
      export uniform int sum_windows(uniform int8 data[], uniform int on[], uniform int count) {
        int sum = 0;
        for (uniform int i = 0; i < count; i++)
          if (on[programIndex]) sum += data[i + programIndex];
        return reduce_add(sum);
      }
      static const uniform int squares[8] = {0, 1, 4, 9, 16, 25, 36, 49};
      export void look_up(uniform int data[], uniform int lanes[], uniform int on[]) {
        int own[8];
        for (uniform int i = 0; i < 8; i++) own[i] = data[i] + programIndex;
        int pick = on[programIndex] ? programIndex % 7 : 0x7000000 * (programIndex + 1);
        if (on[programIndex]) {
          own[pick + 1] = 1000;
          lanes[programIndex] = squares[pick + 1] + own[pick] + own[pick + 1];
        }
      }
      export void walk(uniform int data[], uniform int lanes[], uniform int steps,
                       uniform bool spreads) {
        int steady = programIndex, doubling = programIndex, sum = 0;
        uniform int *varying pointer = data + programIndex;
        for (uniform int i = 0; i < steps; i++) {
          sum += data[steady] + data[doubling] + *pointer + data[spreads ? 2 * steady : steady + 1];
          steady += i;
          doubling *= 2;
          pointer += 3;
        }
        lanes[programIndex] = sum;
      }]=]
    local data = filled(5000, pattern)

    local function lanes_of(name, ...)
      local lanes = kernel.buffer("int", untouched(gang.width))
      exports[name](kernel.buffer("int", data), lanes, ...)
      return lanes:totable()
    end

    it("reaches past 4 GiB with a 32-bit index", function()
      local picks = gang:lanes(function(lane)
        return lane * 5 % 7
      end)
      assert.same(
        gang:lanes(function(lane)
          return data[6 * lane + 1] + data[6 * picks[lane + 1] + 1]
        end),
        lanes_of("far_records", kernel.buffer("int", picks), 2000000000)
      )
      assert.same(
        gang:lanes(function(lane)
          return data[picks[lane + 1] + 1]
        end),
        lanes_of("far_unsigned", kernel.buffer("int", picks), 4000000000)
      )
    end)

    it("is exact when only idle lanes' indices wrap", function()
      local function window(from, to)
        return gang:lanes(function(lane)
          return lane >= from and lane < to and data[lane - from + 1] or UNTOUCHED
        end)
      end
      local width, half, whole = gang.width, 1 << 31, 1 << 32
      assert.same(window(2, width), lanes_of("wrap_unsigned", whole - 2, 0, 2, width))
      assert.same(window(0, 2), lanes_of("wrap_unsigned", whole - 2, whole - 2, 0, 2))
      assert.same(window(0, width), lanes_of("wrap_unsigned", half - 2, half - 2, 0, width))
      assert.same(window(0, 2), lanes_of("wrap_signed", half - 2, half - 2, 0, 2))
      assert.same(window(2, width), lanes_of("wrap_signed", -half, -half, 2, width))
      assert.same(window(0, 2), lanes_of("wrap_cast", half - 2, half - 2, 0, 2))
      assert.same(window(2, width), lanes_of("wrap_cast", half - 2, -half, 2, width))
    end)

    it("touches nothing when no lane is on", function()
      local lanes = kernel.buffer("int", untouched(gang.width))
      for _, address in ipairs { 0, 4092 } do
        exports.nowhere(kernel.buffer("int", gang.width), lanes, address)
      end
      assert.same(untouched(gang.width), lanes:totable())
    end)

    it("loads masked vectors that straddle a page", function()
      local COUNT = 4200
      for _, mask in ipairs(gang:masks()) do
        local sum = 0
        for lane = 0, gang.width - 1 do
          for i = 1, mask.on[lane] and COUNT or 0 do
            sum = sum + data[i + lane]
          end
        end
        assert.equal(sum, exports.sum_windows(kernel.buffer("int8", data), mask.buffer, COUNT))
      end
    end)

    it("indexes tables and private arrays", function()
      for _, mask in ipairs(gang:masks()) do
        local expected = gang:lanes(function(lane)
          local pick = lane % 7
          return mask.on[lane] and (pick + 1) * (pick + 1) + data[pick + 1] + lane + 1000
            or UNTOUCHED
        end)
        assert.same(expected, lanes_of("look_up", mask.buffer), mask.name)
      end
    end)

    it("follows indices and pointers round a loop", function()
      for _, spreads in ipairs { false, true } do
        local expected = gang:lanes(function(lane)
          local steady, sum = lane, 0
          for i = 0, 4 do
            local chosen = spreads and 2 * steady or steady + 1
            for _, at in ipairs { steady, lane << i, lane + 3 * i, chosen } do
              sum = sum + data[at + 1]
            end
            steady = steady + i
          end
          return sum
        end)
        assert.same(expected, lanes_of("walk", 5, spreads))
      end
    end)
  end)

  local SETTINGS = {
    unrolled = { gather = false, scatter = false, masked_unroll = 64, unroll_budget = 100000 },
    looped = { gather = false, scatter = false, unroll_budget = 0, read_idle = false },
  }
  for _, gang in ipairs(kernel.gangs) do
    for _, name in
      ipairs(gang.pipeline == "release" and gang.width == 8 and { "looped", "unrolled" } or {})
    do
      describe(name .. " " .. gang.name, function()
        local target = { extends = gang.target, passes = { ["lower-memory"] = SETTINGS[name] } }
        check_accesses(gang, "int16", { target = target })
        check_accesses(gang, "int", { target = target })
        check_packing(gang, { target = target })
      end)
    end
  end

  it("warns of the gathers and scatters that remain, and of nothing else", function()
    for _, target in ipairs { "sse4", "avx512" } do
      kernel.check_diagnostics(
        [=[
        static inline float at(uniform float x[], int i) { return x[i]; }
        export void f(uniform float x[], uniform float y[], uniform int picks[], uniform int n,
                      uniform uint32 u, uniform int64 big) {
          foreach (row = 0 ... n, i = 0 ... n) {
            int same = n;
            float sum = x[i] + x[row * n + i - 1] + at(x, i + n) + x[same] + x[picks[same] + i];
            sum += x[u + i] + x[u * row + (uint32)i] + x[(uint8)i] + x[(int16)(i + n)] + x[big + i];
            for (int k = 0; k < n; k++)
              sum += x[i + k];
            sum += x[2 * i];
            sum += x[100 * i];         // performance: gather
            sum += x[picks[i]];        // performance: gather
            y[i] = sum;
            y[picks[i]] = sum;         // performance: scatter
            y[i * n] = sum;            // performance: scatter
          }
          float own[8];
          int at = programIndex;
          for (uniform int k = 0; k < n; k++, at += programCount)
            own[k & 7] = x[at];
          int first = 0;
          y[at] = own[first];
        }]=],
        { target = target }
      )
    end
  end)

  describe("code", function()
    local function assembly(target, parameters, statement)
      local source = "export void f(%s, uniform int n) { foreach (i = 0 ... n) %s }"
      return (
        kernel.translate(source:format(parameters, statement), "assembly", { target = target })
      )
    end

    it("gathers with 32-bit indices, signed or not", function()
      for _, type in ipairs { "int", "uint32" } do
        local parameters = ("uniform float x[], uniform %s picks[]"):format(type)
        for _, target in ipairs { "avx2", "avx512" } do
          local text = assembly(target, parameters, "x[i] = x[picks[i]];")
          assert.matches("gatherd", text)
          assert.not_matches("gatherq", text)
        end
      end
    end)

    it("uses no gather instruction when the policy says so", function()
      local target = { extends = "avx512", passes = { ["lower-memory"] = { gather = false } } }
      local parameters = "uniform float x[], uniform int picks[]"
      assert.not_matches("gather", assembly(target, parameters, "x[i] = x[picks[i]];"))
    end)

    it("has no branch for each lane of a tail", function()
      local function branches(width)
        local source = [[
          export void f(uniform int8 x[], uniform int8 y[], uniform int n) {
            foreach (i = 0 ... n) y[i] = x[i] + x[3 * i];
          }]]
        local text = kernel.translate(source, "ir", { target = "avx2", width = width })
        assert.not_matches("call[^\n]*llvm%.masked", text)
        return count(text, " br ")
      end
      assert.is_true(branches(32) <= branches(8))
    end)
  end)
end)

describe("a narrowing store in a tail of one lane", function()
  kernel.each_cpu_gang(function(gang)
    it("writes one element", function()
      local program <close> = gang:compile [[
        export void f(uniform uint16 to[], uniform float from[]) {
          foreach (i = 0 ... programCount + 1) to[i] = (int)from[i];
        }]]
      local to = kernel.buffer("uint16", gang.width + 2)
      local from = kernel.buffer("float", gang.width + 1)
      to[#to], from[#from] = 7, 3
      program.exports.f(to, from)
      assert.same({ 3, 7 }, { to[#to - 1], to[#to] })
    end)

    it("does so when the mask becomes a constant after lower-memory", function()
      local function pipeline(p)
        p:include("inline-gang")
        p:run("lower-memory")
        p:llvm("function(loop(loop-rotate), loop-unroll<O3>, instsimplify, simplifycfg)")
      end
      local source = [[
        export void f(uniform uint16 to[], uniform int from[]) {
          for (uniform int k = 0; k < 2; k++) {
            int i = k * programCount + programIndex, value = from[i];
            if (i <= programCount) to[i] = value;
          }
        }]]
      local program <close> = gang:compile(source, { pipeline = pipeline })
      local to = kernel.buffer("uint16", gang.width + 2)
      local from = kernel.buffer("int", 2 * gang.width)
      to[#to], from[gang.width + 1] = 7, 3
      program.exports.f(to, from)
      assert.same({ 3, 7 }, { to[#to - 1], to[#to] })
    end)
  end)
end)
