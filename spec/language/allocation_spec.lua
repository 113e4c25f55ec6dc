-- new, delete and alloca.
local Workspace = require "spec.support.workspace"
local kernel = require "spec.support.kernel"
local masked = require "spec.support.masked"

-- stylua: ignore
masked.describe("new", {
  declare = [[
    struct Point { int x; float y[2]; int z; };
    struct Page { int8 first; } __attribute__((aligned(256)));]],
  { "gives each running lane an array of its own size", [[
    int *p = new int[x + 1];
    for (int i = 0; i <= x; i++) p[i] = i * x;
    r = p[x] + p[0];
    delete[] p;]],
    function(x) return x * x end },
  { "gives the gang one array, if uniform", [[
    uniform int *uniform p = uniform new int[programCount * u];
    p[programIndex * u] = x;
    r = p[programIndex * u];
    delete p;]],
    function(x) return x end },
  { "makes varying objects", [[
    varying int *uniform p = uniform new varying int(x);
    varying int *q = varying new varying int[2];
    q[1] = *p + 1;
    r = q[1];
    delete p; delete q;]],
    function(x) return x + 1 end },
  { "initializes members in order, and the rest with zero", [[
    Point *p = new Point(x, {u, 2 * x});
    Point *copy = new Point(*p);
    r = copy->x + copy->y[0] + copy->y[1] + copy->z;
    delete p; delete copy;]],
    function(x) return 3 * x + 3 end },
  { "aligns as the type asks", [[
    Page *p = new Page[x];
    uniform int64 address = (uniform int64)(uniform new varying double);
    r = (int64)p % 256 + address % sizeof(varying double);
    delete p; delete (void *uniform)address;]],
    function() return 0 end },
  { "gives NULL for a size that would wrap", [[
    Point *p = new Point[x % 2 ? -1 : 1ll << 60];
    r = p == NULL;
    delete p;]],
    function() return 1 end },
})

describe("room from new, round and inside loops that a GPU spreads,", function()
  kernel.each_gang(function(gang)
    local exports = gang:load [[
      export void reverse(uniform int a[], uniform int n) {
        uniform int *uniform copy = uniform new int[n];
        foreach (i = 0 ... n) copy[i] = i;
        foreach (i = 0 ... n) a[i] = copy[n - 1 - i];
        delete[] copy;
        foreach (i = 0 ... n) {
          int *own = new int(a[i]);
          a[i] += *own;
          delete own;
        }
      }]]
    it("is one object for all that use it", function()
      local N, expected = 700, {}
      for i = 1, N do
        expected[i] = 2 * (N - i)
      end
      local a = kernel.buffer("int", N)
      exports.reverse(a, N)
      masked.assert_elements(expected, a, "a")
    end)
  end)
end)

describe("the heap", function()
  local workspace = Workspace.new()

  it("is asked once for each running lane, through the C library", function()
    workspace:write(
      "k.ispc",
      [[
      export void churn(uniform int lanes) {
        int *p = (int *)8;
        if (programIndex < lanes) p = new int[3];
        if (programIndex < lanes - 1) delete p;
      }
      extern "C" void free(uniform int64 address);
      export void release(uniform int64 address) { free(address); }]]
    )
    workspace:write(
      "main.c",
      [[
      #include <stdio.h>
      #include "k.h"
      static int made, freed;
      void *__wrap_aligned_alloc(size_t alignment, size_t size) { return (char *)0 + 64 * ++made; }
      void __wrap_free(void *block) { freed += block != (void *)8; }
      int main(void) {
        churn(0);
        churn(3);
        printf("%d %d ", made, freed);
        release(64);
        printf("%d", freed);
      }]]
    )
    local result = workspace:run [[
      heddle k.ispc -O0 --pic --target=sse4 -o k.o -h k.h &&
      cc main.c k.o -Wl,--wrap=aligned_alloc,--wrap=free && ./a.out]]
    assert.equal("3 2 3", result.output, result.errors)
  end)
end)

describe("alloca", function()
  local LIST = [[
    export uniform int list(uniform int n) {
      void *uniform *uniform head = NULL;
      for (uniform int i = 0; i < n; i++) {
        void *uniform *uniform node = (void *uniform *uniform)alloca(16); // error: the GPU cannot
        *node = head;
        head = node;
      }
      uniform int length = 0;
      for (; head && length <= n; head = (void *uniform *uniform)*head)
        length += (uniform int64)head % 16 == 0;
      return length;
    }]]

  kernel.each_cpu_gang(function(gang)
    local exports = gang:load(LIST .. [[
      export uniform int sum(uniform int n) {
        uniform int *uniform room = (uniform int *uniform)alloca(n * sizeof(uniform int));
        foreach (i = 0 ... n) room[i] = i;
        int total = 0;
        foreach (i = 0 ... n) total += room[n - 1 - i];
        return reduce_add(total);
      }]])
    it("gives new room each time, until the function returns", function()
      assert.equal(50, exports.list(50))
      assert.equal(4950, exports.sum(100))
    end)
  end)

  kernel.each_gang(function(gang)
    local exports = gang:load [[
      export uniform int last() {
        uniform int *uniform room = (uniform int *uniform)alloca(sizeof(varying int));
        room[programIndex] = programIndex;
        return room[programCount - 1];
      }]]
    it("of a constant size, outside loops, works everywhere", function()
      assert.equal(gang.width - 1, exports.last())
    end)
  end)

  it("in a loop is an error at its line on a GPU", function()
    kernel.check_diagnostics(LIST, { target = "nvptx" })
  end)
end)

describe("the checker", function()
  it("refuses what cannot be allocated or deleted", function()
    kernel.check_diagnostics [[
      struct Later;
      void f(int v) {
        uniform int a[2];
        uniform new int[v];            // error: in the count of 'new'
        uniform new int(v);            // error: cannot become uniform
        new void;                      // error: cannot have type 'void'
        new Later;                     // error: not defined yet
        int *uniform p = new int;      // error: cannot become uniform
        delete v;                      // error: needs a pointer to data
        delete a;                      // error: cannot delete an array
        alloca(v);                     // error: in the size of 'alloca'
        alloca(-1);                    // error: the limit of 1 GiB
        int alloca = 1;
        v = alloca;
      }]]
  end)
end)
