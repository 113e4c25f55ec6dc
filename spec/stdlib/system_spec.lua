-- Random numbers, streaming accesses, prefetches, and what the machine tells of itself.
local kernel = require "spec.support.kernel"

local SOURCE = [[
  export void draw(uniform uint32 out[], uniform float fractions[], uniform int on[]) {
    RNGState state;
    seed_rng(&state, programIndex & 1 ? 0x12345678 : 1);
    if (on[programIndex])
      random(&state);
    RNGState copy = state;
    out[programIndex] = random(&state);
    fractions[programIndex] = frandom(&copy);
  }
  export uniform uint32 draw_third(uniform int seed) {
    uniform struct RNGState state;
    seed_rng(&state, seed);
    random(&state);
    frandom(&state);
    return random(&state);
  }
  export void entropy(uniform int64 out[], uniform int done[], uniform int on[]) {
    int64 own = 0;
    uniform int64 *slot = out + programCount + programIndex;
    if (on[programIndex]) {
      bool has_own = false, has_slot = false;
      for (uniform int attempt = 0; attempt < 10; attempt++) {
        has_own |= rdrand(&own);
        has_slot |= rdrand(slot);
      }
      done[programIndex] = has_own && has_slot;
    }
    out[programIndex] = own;
  }
  export void stream(uniform float from[], uniform float to[], uniform int at, uniform int on[]) {
    prefetch_l1(from + 1000000);
    prefetchw_l2(to + programIndex);
    if (on[programIndex]) {
      prefetch_nt(from + 1000000 * programIndex, 4);
      streaming_store(to + at, streaming_load(from + at));
    }
    streaming_store(to + at + programCount, streaming_load_uniform(from));
  }
  export uniform int64 ticks() {
    uniform int64 start = clock();
    return clock() - start;
  }
  export uniform int cores() { return num_cores(); }]]

-- What a program that ISPC built draws from each seed.
local DRAWS = {
  [1] = { 0xfb3f5128, 0xbcff80e6, 0xbbb4200a },
  [0x12345678] = { 0x1008d415, 0x58c11c4d, 0x8ebb09ea },
}

describe("the library", function()
  kernel.each_gang(function(gang)
    local exports = gang:load(SOURCE)

    it("draws ISPC's random numbers, in the running lanes", function()
      for seed, draws in pairs(DRAWS) do
        assert.equal(draws[3], exports.draw_third(seed))
      end
      for _, mask in ipairs(gang:masks()) do
        local out, fractions =
          kernel.buffer("uint32", gang.width), kernel.buffer("float", gang.width)
        exports.draw(out, fractions, mask.buffer)
        for lane = 0, gang.width - 1 do
          local expected = DRAWS[lane & 1 == 1 and 0x12345678 or 1][mask.on[lane] and 2 or 1]
          assert.equal(expected, out[lane + 1])
          assert.equal(expected % 2 ^ 23 / 2 ^ 23, fractions[lane + 1])
        end
      end
    end)

    it("streams each size of number into arithmetic", function()
      for _, type in ipairs { "int8", "int16", "float16", "int", "double" } do
        local program <close> = gang:compile("typedef " .. type .. [[ T;
          export void add(uniform T from[], uniform T k, uniform T to[]) {
            to[programIndex] = streaming_load(from) + k;
            to[programCount] = streaming_load_uniform(from + 1) + k;
          }]])
        local from, wanted = {}, {}
        for i = 1, gang.width do
          from[i], wanted[i] = i, i + 5
        end
        wanted[gang.width + 1] = 7
        local to = kernel.buffer(type, gang.width + 1)
        program.exports.add(kernel.buffer(type, from), 5, to)
        assert.same(wanted, to:totable(), type)
      end
    end)

    it("gives each running lane its own entropy, or fails and stores nothing", function()
      for _, mask in ipairs(gang:masks()) do
        local out, done = kernel.buffer("int64", 2 * gang.width), kernel.buffer("int", gang.width)
        exports.entropy(out, done, mask.buffer)
        local seen = { [0] = true }
        for i, value in ipairs(out:totable()) do
          local lane = (i - 1) % gang.width
          if gang.target:find "^avx[25]" then
            assert.equal(mask.on[lane] and 1 or 0, done[lane + 1])
          end
          assert.is_true(
            done[lane + 1] == 1 and not seen[value] or done[lane + 1] == 0 and value == 0
          )
          seen[value] = true
        end
      end
    end)

    it("streams the running lanes, at any alignment", function()
      local values = {}
      for i = 1, gang.width + 20 do
        values[i] = i
      end
      local from = kernel.buffer("float", values)
      for _, mask in ipairs(gang:masks()) do
        for _, at in ipairs { 0, 1, 4, 8, 12 } do
          local to, expected = kernel.buffer("float", #values), {}
          exports.stream(from, to, at, mask.buffer)
          for i = 1, #values do
            expected[i] = mask.on[i - 1 - at] and i or i - 1 == at + gang.width and 1 or 0
          end
          assert.same(expected, to:totable(), mask.name)
        end
      end
    end)

    it("has a clock that runs, and some cores", function()
      assert.is_true(exports.ticks() > 0)
      assert.is_true(exports.cores() >= 1)
    end)
  end)

  it("uses x86's instructions for streams and prefetches", function()
    local assembly = kernel.translate(SOURCE, "assembly", { target = "avx2" })
    for name in ("vmovntps vmovntdqa prefetcht0 prefetchnta rdrand rdtsc"):gmatch "%w+" do
      assert.matches(name, assembly)
    end
  end)

  it("lets a program have its own RNGState", function()
    kernel.check_diagnostics [[
      struct RNGState { float seed; };
      float random(varying RNGState *uniform state) { return state->seed; }
      float f() { RNGState state = { 1 }; return random(&state); }]]
  end)

  it("takes a varying null pointer for a varying argument", function()
    kernel.check_diagnostics [[
      void *f(void *uniform *uniform at) { return atomic_swap_global(at, (void *varying)NULL); }]]
  end)

  it("refuses AMX by name", function()
    kernel.check_diagnostics "#include <amx.isph> // error: AMX is not supported"
  end)
end)
