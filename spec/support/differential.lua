-- Runs LLVM programs before and after passes. LLVM's own JIT runs them, so that Heddle is not its
-- own judge.
local assert = require "luassert"
local path = require "pl.path"
local utils = require "pl.utils"

local differential = {}

--- What the programs call. No pass sees it, so it answers the queries that are left at run time.
local RUNTIME = [[
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MEMORY_BYTES = 512 };

static uint64_t checksum;

int reflect(const char *key) __asm__("__nvvm_reflect");

int reflect(const char *key)
{
    static const struct {
        const char *key;
        int value;
    } map[] = {{"ONE", 1}, {"SEVEN", 7}, {"FOUR", 4}, {"NEG_FOUR", -4}};
    for (size_t i = 0; i < sizeof map / sizeof *map; i++)
        if (strcmp(key, map[i].key) == 0)
            return map[i].value;
    return 0;
}

/* Random programs have landing pads, but never throw. */
int personality(void)
{
    abort();
}

void mix(uint64_t value)
{
    checksum = (checksum ^ value ^ (checksum >> 29)) * 0x9E3779B97F4A7C15U + 1;
}

void begin(unsigned char *memory, uint64_t seed)
{
    checksum = seed;
    for (int i = 0; i < MEMORY_BYTES; i++) {
        mix(i);
        memory[i] = checksum >> 56;
    }
}

void report(const unsigned char *memory, uint64_t seed)
{
    for (int i = 0; i < MEMORY_BYTES; i++)
        mix(memory[i]);
    printf("%" PRIu64 " %016" PRIx64 "\n", seed, checksum);
}
]]

--- The same answers as the runtime gives.
differential.REFLECT = { ONE = 1, SEVEN = 7, FOUR = 4, NEG_FOUR = -4 }

--- Each pass, with the settings that change what it does.
differential.PASSES = {
  { "reflect" },
  { "scalarize-phis" },
  { "lower-packed", "lower-packed<width=2>", "lower-packed<width=4>" },
  { "preselect", "preselect<pool=1;integer_bits=12>", "preselect<hoist=0;split=0;pool=1>" },
}

--- All four, in a random order and with random settings.
function differential.shuffled(seed)
  math.randomseed(seed)
  local order = {}
  for i, variants in ipairs(differential.PASSES) do
    table.insert(order, math.random(i), variants[math.random(#variants)])
  end
  return table.concat(order, ",")
end

--- Returns the output of a command that must succeed.
function differential.check(workspace, command)
  local result = workspace:run(command)
  assert.equal(0, result.status, command .. "\n" .. result.errors)
  return result.output
end

--- The command that runs `passes` on the file `from`.
function differential.opt(passes, from, to)
  local words = { "heddle", "opt", from, "--passes=" .. passes, "-o", to }
  for key, value in pairs(differential.REFLECT) do
    table.insert(words, ("--reflect=%s=%d"):format(key, value))
  end
  return utils.quote_arg(words)
end

--- What the program in `file` prints.
function differential.output(workspace, file)
  if not path.exists(workspace:path("runtime.o")) then
    workspace:write("runtime.c", RUNTIME)
    differential.check(workspace, "cc -fPIC -c runtime.c")
  end
  return differential.check(workspace, "lli-22 -O0 -extra-object=runtime.o " .. file)
end

return differential
