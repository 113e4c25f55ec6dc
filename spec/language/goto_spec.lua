-- goto, and case labels inside other statements.
local Workspace = require "spec.support.workspace"
local kernel = require "spec.support.kernel"
local masked = require "spec.support.masked"

local PROGRAMS = tonumber(os.getenv("HEDDLE_RANDOM_PROGRAMS")) or 10
local FIRST_SEED = tonumber(os.getenv("HEDDLE_RANDOM_SEED")) or 1

-- Each of these is the body of a function of `int x` and `uniform int u`, which is 3.
local function called(name, description, body, reference)
  return {
    description,
    ("r = %s(x, u, m);"):format(name),
    reference,
    declare = ("static int %s(int x, uniform int u, uniform int m[]) { %s }"):format(name, body),
  }
end

-- stylua: ignore
masked.describe("a jump", {
  called("back", "goes back", "again: x += u; if (--u) goto again; return x;",
    function(x) return x + 6 end),
  called("over", "passes over a declaration", "goto on; int y = 5; on: y = x + 1; return y;",
    function(x) return x + 1 end),
  called("inward", "enters a loop", [[
    uniform int i = 1;
    goto middle;
    for (i = 0; i < u; i++) { x *= 2; middle: x++; }
    return x;]],
    function(x) return 2 * (x + 1) + 1 end),
  called("outward", "leaves two loops", [[
    for (uniform int i = 0; ; i++)
      for (uniform int j = 0; j < 2; j++) { if (i == u) goto done; x++; }
    done: return x;]],
    function(x) return x + 6 end),
  called("drain", "ends its loop once every lane has returned", [[
    int steps = 0;
    again: if (x-- <= 0) return steps;
    steps++;
    goto again;]],
    function(x) return x end),
  called("escape", "leaves an unmasked block with the lanes that entered it", [[
    unmasked { inner: if (--u) goto inner; if (x > 9) return 100; goto out; }
    x = 0;
    out: return x + u;]],
    function(x) return x > 9 and 100 or x end),
  called("duff", "of a uniform switch enters a loop", [[
    uniform int n = 2;
    switch (u) { case 0: do { x *= 2; case 3: if (u) { default: x++; } } while (--n); }
    return x;]],
    function(x) return 2 * (x + 1) + 1 end),
  { "of a varying switch enters a block", [[
    r = 0;
    switch (x % 4) {
      case 0: { r += 1; break; { case 1: r += 10; } default: r += 100; }
      case 2: r += 1000;
    }]],
    function(x) return ({ 1, 1110, 1000, 1100 })[x % 4 + 1] end },
  called("old", "may have ISPC's old coherent spelling", [[
    int n = 0;
    for (int i = 0; ; i++) { if (i == x) cbreak; if (i % 2) ccontinue; n++; }
    creturn n;]],
    function(x) return (x + 1) // 2 end),
  { "is not needed for a label under varying control flow", "if (x > 3) unused: r = 1;",
    function(x) return x > 3 and 1 or nil end },
})

-- Writes a function's body that is also C. `t` is uniform and changes only where lanes agree, so a
-- lane must get what C gets. Each goto spends fuel.
local function random_body(seed)
  local random, labels, gotos = kernel.random(seed), 0, {}
  local function statements(depth)
    local parts = {}
    for i = 1, random(2, 4) do
      local k = random(2, 9)
      local kind = random(1, depth < 3 and 12 or 8)
      local text
      if kind <= 2 then
        labels = labels + 1
        text = ("label%d: x = (x * 3 + t) %% 1009;"):format(labels)
      elseif kind <= 4 then
        gotos[#gotos + 1] = random(0, 99)
        text = ("if (t++ %% %d && fuel-- > 0) goto @%d;"):format(k, #gotos)
      elseif kind == 5 then
        text = ("if (x %% %d == 0) return x + t;"):format(k + 9)
      elseif kind == 6 then
        text = ("for (int i = x %% 3; i > 0; i--) x += %d;"):format(k)
      elseif kind == 7 then
        text = ("m[(x + t) %% 4] += x; x += m[%d] %% 7;"):format(k % 4)
      elseif kind == 8 then
        text = ("t += %d;"):format(k)
      elseif kind == 9 then
        text = ("if (t %% 2) %s else %s"):format(statements(depth + 1), statements(depth + 1))
      elseif kind == 10 then
        text = ("while (++t %% 3 && fuel-- > 0) %s"):format(statements(depth + 1))
      elseif kind == 11 then
        text = ("if (t %% %d == 0) { return x; %s }"):format(k, statements(depth + 1))
      else
        text = ("switch (t %% 3) { case 0: %s break; default: %s }"):format(
          statements(depth + 1),
          statements(depth + 1)
        )
      end
      parts[i] = text
    end
    return "{\n" .. table.concat(parts, "\n") .. "}"
  end
  local body = statements(0) .. statements(0)
  body = body:gsub("@(%d+)", function(index)
    return "label" .. gotos[tonumber(index)] % (labels + 1)
  end)
  return "uniform int t = 1, fuel = 30; int m[4] = {0};" .. body .. "label0: return x + t;"
end

describe("random gotos", function()
  local workspace = Workspace.new()
  local LANES = 64
  local functions, exports, calls, expected = {}, {}, {}, nil
  local EXPORT = "export void g$(uniform int r[]) { foreach (x = 0...N) if (x % 5) r[x] = f$(x); }"
  local CALL = 'for (int x = 0; x < N; x++) printf("%d ", x % 5 ? f$(x) : 0); puts("");'
  for i = 1, PROGRAMS do
    functions[i] = ("static int f%d(int x) { %s }\n"):format(i, random_body(FIRST_SEED + i - 1))
    local words = { ["$"] = i, N = LANES }
    exports[i] = EXPORT:gsub("[$N]", words)
    calls[i] = CALL:gsub("[$N]", words)
  end

  local function results_in_c()
    workspace:write(
      "main.c",
      table.concat(functions) .. "int main(void) {" .. table.concat(calls) .. "}"
    )
    local result = workspace:run("cc -w -include stdio.h -Duniform= main.c && ./a.out")
    assert.equal(0, result.status, result.errors)
    return require("pl.stringx").splitlines(result.output)
  end

  kernel.each_gang(function(gang)
    local compiled = gang:load(table.concat(functions) .. table.concat(exports))
    it("do as in C", function()
      expected = expected or results_in_c()
      for i = 1, PROGRAMS do
        local r = kernel.buffer("int", LANES)
        compiled["g" .. i](r)
        assert.equal(expected[i], table.concat(r:totable(), " ") .. " ", functions[i])
      end
    end)
  end)
end)

describe("a cycle with two entries, round loops that share an array,", function()
  kernel.each_gang(function(gang)
    local exports = gang:load [[
      export void f(uniform int a[], uniform int b[], uniform int n, uniform int turns) {
        if (turns % 2) goto second;
        first: foreach (i = 0 ... n) b[i] = a[n - 1 - i] + 1;
        second: foreach (i = 0 ... n) a[i] = b[(i + 40) % n] + i;
        if (--turns) goto first;
      }]]
    it("runs them in order", function()
      local N, a, b = 500, {}, {}
      for turn = 1, 3 do
        for i = 0, N - 1 do
          b[i] = turn > 1 and a[N - i] + 1 or 0
        end
        for i = 0, N - 1 do
          a[i + 1] = b[(i + 40) % N] + i
        end
      end
      local result = kernel.buffer("int", N)
      exports.f(result, kernel.buffer("int", N), N, 3)
      masked.assert_elements(a, result, "a")
    end)
  end)
end)

describe("the checker", function()
  it("refuses a jump that would part the gang", function()
    kernel.check_diagnostics [[
      void f(int v, uniform int u) {
        if (v) goto end;                          // error: cannot stand under varying
        while (v) { if (u) goto end; }            // error: cannot stand under varying
        foreach (i = 0 ... u) { goto end; }       // error: cannot stand under varying
        while (u) { if (u) goto end; if (v) break; }    // error: cannot stand under varying
        while (u) { if (u) goto end; if (v) continue; } // error: cannot stand under varying
        while (u) { if (u) goto end; if (v) return; }
        goto arm;                                 // error: cannot jump into varying
        goto block;                               // error: into an unmasked block
        if (v) { arm: ; }
        unmasked { block: ; }
        switch (u) { case 0: if (v) { case 1: ; } }     // error: cannot jump into varying
        switch (v) { case 0: if (u) { case 1: ; } }     // error: not into other control flow
        end: ;
      }]]
  end)

  it("keeps each function's labels to itself", function()
    kernel.check_diagnostics [[
      void f() { again: ; again: ; }    // error: already has a label 'again'
      void g() { goto again; agian: ; } // error: no label 'again'; did you mean 'agian'?]]
  end)

  it("follows a goto when it looks for a missing return", function()
    kernel.check_diagnostics [[
      int f(uniform int u) { top: if (u--) return 1; goto top; }
      int g(uniform int u) { if (u) goto end; return 1; end: ; } // warning: can reach its end]]
  end)
end)
