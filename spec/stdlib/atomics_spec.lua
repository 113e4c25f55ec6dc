-- Atomics under partial masks. Lanes may go in any order, so each result is checked against some.
local count = require "spec.support.count"
local kernel = require "spec.support.kernel"

local INTEGERS = { "int32", "uint32", "int64", "uint64" }
local NUMBERS = { "int32", "uint32", "int64", "uint64", "float", "double" }
local UNTOUCHED, START, CELLS = 99, 1000, 3

-- stylua: ignore start
local OPERATIONS = {
  { "add", NUMBERS, function(old, x) return old + x end },
  { "subtract", NUMBERS, function(old, x) return old - x end },
  { "min", NUMBERS, math.min },
  { "max", NUMBERS, math.max },
  { "and", INTEGERS, function(old, x) return old & x end },
  { "or", INTEGERS, function(old, x) return old | x end },
  { "xor", INTEGERS, function(old, x) return old ~ x end },
  { "swap", NUMBERS, function(_, x) return x end },
  { "compare_exchange", NUMBERS, function(old, x) return old == START and x or old end },
}
-- stylua: ignore end

local function operand(name, lane)
  local is_amount = name == "add" or name == "subtract"
  return is_amount and lane % 7 + 1 or START - 20 + lane * 13 % 41
end

-- Whether the lanes, each a step from what it found to what it left, form one path from START to
-- `final`: every value is entered as often as it is left, and every step can be reached.
local function is_one_sequence(steps, final)
  local balance, reached = { [START] = 1 }, { [START] = true }
  balance[final] = (balance[final] or 0) - 1
  for _, step in ipairs(steps) do
    balance[step.found] = (balance[step.found] or 0) - 1
    balance[step.left] = (balance[step.left] or 0) + 1
    for _, other in ipairs(steps) do
      reached[other.left] = reached[other.left] or reached[other.found]
    end
  end
  for value, surplus in pairs(balance) do
    if surplus ~= 0 or not reached[value] then
      return false
    end
  end
  return true
end

local FORMS = { "cells, (uniform T)x[0]", "cells, (T)x[programIndex]", "cell, (T)x[programIndex]" }

local function source(scope, type_of)
  local functions = {}
  for index, operation in ipairs(OPERATIONS) do
    local name, cases = operation[1], {}
    for form, arguments in ipairs(FORMS) do
      if name == "compare_exchange" then
        arguments = arguments:gsub(",", (", (uniform T)%d,"):format(START))
      end
      cases[form] = ("if (form == %d) out[programIndex] = atomic_%s_%s(%s);"):format(
        form,
        name,
        scope,
        arguments
      )
    end
    functions[index] = ([[
      export void do_%s(uniform int form, uniform T cells[], uniform int x[], uniform T out[],
                        uniform int on[]) {
        uniform T *cell = cells + programIndex %% %d;
        if (on[programIndex]) { %s }
      }]]):format(name, CELLS, table.concat(cases, "\n")):gsub("%f[%w]T%f[%W]", type_of(index))
  end
  return table.concat(functions, "\n")
end

local function check(gang, run, operation, type, form, mask)
  local name, _, apply = table.unpack(operation)
  local x = gang:lanes(function(lane)
    return operand(name, lane)
  end)
  local cells = kernel.buffer(type, { START, START, START })
  local out = kernel.buffer(
    type,
    gang:lanes(function()
      return UNTOUCHED
    end)
  )
  run(form, cells, kernel.buffer("int", x), out, mask.buffer)

  local where = ("%s of %s, form %d, %s"):format(name, type, form, mask.name)
  local steps = { {}, {}, {} }
  for lane = 0, gang.width - 1 do
    local found = out[lane + 1]
    if not mask.on[lane] then
      assert(found == UNTOUCHED, where)
    elseif form == 1 then
      assert(found == START, where)
      steps[1][1] = { found = found, left = apply(found, x[1]) }
    else
      local list = steps[form == 2 and 1 or lane % CELLS + 1]
      list[#list + 1] = { found = found, left = apply(found, x[lane + 1]) }
    end
  end
  for cell = 1, CELLS do
    assert(is_one_sequence(steps[cell], cells[cell]), where)
  end
end

describe("atomics", function()
  local turn = 0
  kernel.each_gang(function(gang)
    turn = turn + 1
    local offset = turn
    -- Six gangs in a row take each operation through all its types.
    local function type_of(index)
      local types = OPERATIONS[index][2]
      return types[(index + offset) % #types + 1]
    end

    for _, scope in ipairs { "global", "local" } do
      describe(scope, function()
        local exports = gang:load(source(scope, type_of))
        for index, operation in ipairs(OPERATIONS) do
          it(operation[1] .. " lets the running lanes take turns", function()
            for form = 1, #FORMS do
              for _, mask in ipairs(gang:masks()) do
                check(gang, exports["do_" .. operation[1]], operation, type_of(index), form, mask)
              end
            end
          end)
        end
      end)
    end

    local exports = gang:load [[
      export void extremes(uniform int s[], uniform uint32 u[], uniform float f[]) {
        int x = programIndex - 1;
        atomic_min_global(s, x);
        atomic_max_global(u, (uint32)x);
        atomic_min_global(s + 1 + (programIndex & 1), x);
        atomic_max_local(u + 1 + (programIndex & 1), (uint32)x);
        float y = programIndex == 0 ? floatbits(0x7fc00000) : -(float)programIndex;
        atomic_max_global(f, y);
        atomic_max_global(f + 1 + (programIndex & 1), y);
      }

      export uniform int pointers(uniform int a[], uniform int64 room[]) {
        void *uniform *uniform slots = (void *uniform *uniform)room;
        slots[0] = NULL;
        void *uniform first = atomic_swap_global(slots, (void *uniform)a);
        void *uniform second = atomic_compare_exchange_local(slots, (void *uniform)a, a + 1);
        void *expected = a + 1;
        void *others = atomic_compare_exchange_global(slots, expected, (void *varying)(a + 2));
        void *last = atomic_swap_local(slots, (void *varying)a);
        return (first == NULL && second == a) * 100 + popcnt(others == a + 1) * 10
               + popcnt(last == a + 2);
      }

      export void histogram(uniform int keys[], uniform int n, uniform int out[]) {
        uniform int counts[5] = { 0, 0, 0, 0, 0 };
        uniform int total = 0;
        foreach (i = 0 ... n) {
          atomic_add_local(&counts[keys[i] % 5], 1);
          atomic_add_global(&total, keys[i]);
        }
        for (uniform int i = 0; i < 5; i++)
          out[i] = counts[i];
        out[5] = total;
      }

      export void tally(uniform int keys[], uniform int n, uniform int out[]) {
        foreach (i = 0 ... n)
          atomic_add_global(&out[keys[i] % 5], 1);
      }

      export void tally_locally(uniform int keys[], uniform int n, uniform int out[]) {
        foreach (i = 0 ... n)
          atomic_add_local(&out[keys[i] % 5], 1);
      }]]

    local tasks = gang:load [[
      task void count(uniform int totals[], uniform float sum[]) {
        for (uniform int i = 0; i < 20; i++) {
          atomic_add_global(totals, 1);
          atomic_add_global(totals + 1, (varying int)1);
          memory_barrier();
          atomic_subtract_global(totals + 2 + (programIndex & 1), 1);
          atomic_add_global(sum, (varying float)1);
        }
      }
      export void contend(uniform int totals[], uniform float sum[]) {
        launch[16] count(totals, sum);
      }]]

    it("compares by the type's sign, and skips NaN", function()
      local s, u = kernel.buffer("int", { 9, 9, 9 }), kernel.buffer("uint32", { 0, 0, 0 })
      local f = kernel.buffer("float", { -9, -9, -9 })
      exports.extremes(s, u, f)
      assert.same({ -1, -1, 0 }, s:totable())
      assert.same({ 0xffffffff, 0xffffffff, gang.width - 2 }, u:totable())
      assert.same({ -1, -2, -1 }, f:totable())
    end)

    it("exchanges pointers", function()
      assert.equal(111, exports.pointers(kernel.buffer("int", 3), kernel.buffer("int64", 1)))
    end)

    it("counts keys that collide, in local variables and in memory", function()
      local random, keys, expected, total = kernel.random(5), {}, { 0, 0, 0, 0, 0, 0 }, 0
      for i = 1, 203 do
        keys[i] = random(0, 99)
        expected[keys[i] % 5 + 1], total = expected[keys[i] % 5 + 1] + 1, total + keys[i]
      end
      for _, name in ipairs { "tally", "tally_locally", "histogram" } do
        local out = kernel.buffer("int", 6)
        exports[name](kernel.buffer("int", keys), #keys, out)
        expected[6] = name == "histogram" and total or 0
        assert.same(expected, out:totable(), name)
      end
    end)

    it("loses no update between tasks", function()
      local totals, sum = kernel.buffer("int", 4), kernel.buffer("float", 1)
      tasks.contend(totals, sum)
      local lanes = 320 * gang.width
      assert.same({ 320, lanes, -lanes // 2, -lanes // 2 }, totals:totable())
      assert.equal(lanes, sum[1])
    end)
  end)

  it("makes one locked instruction for lanes that share a pointer", function()
    local assembly = kernel.translate(
      [[export void f(uniform int n[], uniform int x[]) {
          x[programIndex] = atomic_add_global(n, x[programIndex]);
        }]],
      "assembly",
      { target = "avx2" }
    )
    assert.equal(1, count(assembly:match("\nf:.-retq"), "lock"))
  end)

  local function ptx_of(body)
    local source_text = ("export void f(uniform int a[], uniform int n) { %s }"):format(body)
    return (kernel.translate(source_text, "assembly", { target = "nvptx" }))
  end

  it("gives each thread of a GPU one instruction, without a fence", function()
    local ptx = ptx_of "if (programIndex < n) atomic_add_global(a + programIndex % n, 1);"
    assert.equal(1, count(ptx, "atom%.global%.add"))
    assert.not_matches("shfl", ptx)
    assert.not_matches("fence", ptx .. ptx_of "atomic_add_global(a, n);")
  end)

  it("keeps an exchange a barrier on a GPU", function()
    assert.matches("fence.*atom.*exch.*fence", ptx_of "atomic_swap_global(a, n);")
    assert.matches("fence.*atom.*cas", ptx_of "atomic_compare_exchange_global(a, 0, n);")
  end)
end)
