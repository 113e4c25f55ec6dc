-- The rarer ways to name memory: choices between places, members that are references, and structs
-- with uniform members behind varying pointers.
local kernel = require "spec.support.kernel"
local masked = require "spec.support.masked"

-- stylua: ignore
masked.describe("a place", {
  declare = [[
    struct Pair { int a, b[2]; };
    struct Tagged { uniform int tag; int value; };
    struct View { int &target; uniform int step; };
    static void bump(int &n) { n++; }]],
  { "is chosen by each lane", [[
    int a = 1, b = 2;
    (x % 2 ? a : b) = x;
    (x > 9 ? a : b) += 100;
    r = a * 1000 + b;]],
    function(x)
      local a, b = x % 2 == 1 and x or 1, x % 2 == 0 and x or 2
      return x > 9 and (a + 100) * 1000 + b or a * 1000 + b + 100
    end },
  { "that the gang chose has members and an address", [[
    Pair p = {1, {2, 3}}, q = p;
    (u > 5 ? p : q).b[1] = x;
    bump(u > 2 ? q.b[1] : p.a);
    r = *&(u ? q : p).b[1] + p.b[1];]],
    function(x) return x + 4 end },
  { "is reached through a member that is a reference", [[
    int y = x;
    View view = {y, u}, copy = view;
    copy.target += copy.step;
    r = y + view.target;]],
    function(x) return 2 * (x + 3) end },
  { "is offset by a float's whole part", "r = *(m + (x + 0.75));",
    function(x, c) return c.m[x] end },
  { "takes a struct with a uniform member in each lane", [[
    Tagged t = {u, x};
    ((uniform Tagged *uniform)m)[programIndex] = t;]],
    function(x, c) c.m[2 * c.lane], c.m[2 * c.lane + 1] = 3, x end },
  { "copies such a struct lane by lane", [[
    Tagged *p = (uniform Tagged *uniform)m + 2 * programIndex;
    p[0] = p[1];]],
    function(_, c) table.move(c.m, 4 * c.lane + 2, 4 * c.lane + 3, 4 * c.lane) end },
  { "gives its uniform member from the first running lane", [[
    Tagged *p = (uniform Tagged *uniform)m + x;
    Tagged t = *p;
    r = t.tag * 10000 + t.value;]],
    function(x, c) return c.m[2 * c.x[c.running[1]]] * 10000 + c.m[2 * x + 1] end },
})

describe("the checker", function()
  it("says where lanes' structs cannot be kept apart", function()
    kernel.check_diagnostics [[
      struct Tagged { uniform int tag; int value; };
      void f(Tagged *p, uniform Tagged all[], int i, float g) {
        Tagged a = *p;        // warning: keeps only the first running lane's value
        Tagged b = all[i];    // error: has a member declared uniform
        (i ? i : g) = 1;      // error: not stored anywhere
      }]]
  end)
end)
