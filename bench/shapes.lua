-- Kernels that grow in one way each. `usual` is the size of a large real kernel of that shape.

--- Repeats a text with its number in place of `$`, and the number before in place of `@`.
---@param count integer
---@param text string
---@return string
local function repeated(count, text)
  local lines = {}
  for i = 1, count do
    lines[i] = text:gsub("[$@]", { ["$"] = i, ["@"] = i - 1 })
  end
  return table.concat(lines, "\n") .. "\n"
end

local EXPORT = [[
export void %s(uniform float a[], uniform int b[], uniform int n) {
  foreach (i = 0 ... n) {
    float x = a[i], y = x * x;
    int k = b[i];
    %s
    a[i] = x + y;
  }
}
]]

---@param body string
---@return string
local function kernel(body)
  return EXPORT:format("kernel", body)
end

---@class bench.Shape
---@field name string
---@field usual integer
---@field source fun(n: integer): string

---@type bench.Shape[]
local shapes = {}

--- A shape that repeats a declaration before the kernel, and a statement in it.
---@param name string
---@param usual integer
---@param declaration string
---@param statement string
local function repeating(name, usual, declaration, statement)
  local function source(n)
    return repeated(n, declaration) .. kernel(repeated(n, statement))
  end
  shapes[#shapes + 1] = { name = name, usual = usual, source = source }
end

---@param name string
---@param usual integer
---@param source fun(n: integer): string
local function shape(name, usual, source)
  shapes[#shapes + 1] = { name = name, usual = usual, source = source }
end

repeating("statements", 500, "", "x = x * y + $; y = min(y, x) - 0.5;")
shape("masks", 500, function(n)
  return kernel(repeated(n, "x = clamp((x - 0.$) * 1.1, 0.0, 1.0); y = x * 0.5 + y; x = y * x;"))
end)
repeating("stores", 100, "", "x = x * y + $; a[i + $ * n] = x;")
repeating("functions", 100, "noinline float f$(float x) { return x * x + $; }", "x = f$(x);")
repeating("exports", 20, EXPORT:format("kernel$", "x = x * $ + k;"), "")
shape("locals", 200, function(n)
  return kernel(repeated(n, "float v$ = x * $.5;") .. repeated(n, "y = y * x + v$;"))
end)
repeating("uniform-loops", 30, "", "for (uniform int j = 0; j < n; j++) x = x * y + $;")
repeating("varying-loops", 30, "", "for (int j = 0; j < k; j++) x = x * y + $;")
shape("foreach-loops", 20, function(n)
  local loops = repeated(n, "foreach (i = 0 ... n) a[i] = a[i] * a[i] + $;")
  return ("export void kernel(uniform float a[], uniform int n) {\n%s}\n"):format(loops)
end)
repeating("varying-ifs", 100, "", "if (x > $) { y = y * x; b[i] = $; } else x = x + y;")
repeating("uniform-ifs", 100, "", "if (b[$] > n) { y = y * x; a[i] = y; } else x = x + y;")
shape("nested-ifs", 20, function(n)
  return kernel(repeated(n, "if (x > $) { x = x * y; b[i] = $;") .. ("}"):rep(n))
end)
shape("else-ifs", 50, function(n)
  return kernel(repeated(n, "if (k == $) x = x * y + a[$]; else") .. "x = 0;")
end)
shape("switch-cases", 100, function(n)
  return kernel("switch (k) {" .. repeated(n, "case $: x = x * y + a[$]; break;") .. "}")
end)
shape("state-machine", 100, function(n)
  local cases = repeated(n, "case $: x = x * y + a[$]; y = y - x * $; break;")
  return kernel("for (uniform int pc = 0; pc < n; pc++) switch (b[pc]) {" .. cases .. "}")
end)
repeating("ternaries", 100, "", "x = b[$] > 0 ? x * y : y + a[$]; y = k > $ ? x : y * 2;")
shape("live-across-ifs", 50, function(n)
  return kernel(
    repeated(n, "float v$ = x * $.5;")
      .. repeated(n, "if (b[$] > n) { v$ = v$ * y; a[i] = v$; }")
      .. repeated(n, "y = y * x + v$;")
  )
end)
repeating(
  "local-arrays",
  30,
  "",
  "{ float t[4]; for (uniform int j = 0; j < 4; j++) t[j] = x * j + $; x = t[k & 3]; }"
)
shape("struct-members", 100, function(n)
  return ("struct S { %s };\n"):format(repeated(n, "float m$;"))
    .. kernel("S s;" .. repeated(n, "s.m$ = x + $;") .. "S t = s;" .. repeated(n, "y *= t.m$;"))
end)
repeating(
  "overloads",
  100,
  "struct S$ { float m; }; static inline float f(S$ s) { return s.m * $; }",
  "{ S$ s = { x }; x = f(s) + y; }"
)
repeating("macros", 500, "#define M$(v) ((v) * y + $)", "x = M$(x);")
repeating("includes", 100, '#include "part$.isph"', "x = x * y + PART$;")
shape("templates", 100, function(n)
  return "template <int N> float f(float x) { return x * x + N; }\n"
    .. kernel(repeated(n, "x = f<$>(x);"))
end)
shape("expression", 150, function(n)
  return kernel("x = y" .. repeated(n, "+ x * a[$]") .. ";")
end)
shape("table", 10000, function(n)
  return ("static const uniform float table[] = { %s };\n"):format(repeated(n, "$.5,"))
    .. kernel("x = table[k];")
end)
shape("local-table", 200, function(n)
  return kernel(("float table[] = { %s }; x = table[k];"):format(repeated(n, "y + $,")))
end)
repeating("gathers", 100, "", "x += a[k * $ + b[k + $]];")
repeating("library-calls", 100, "", "x = sin(x) + $;")
shape("pointer-calls", 100, function(n)
  return "static inline void f(float &x, float y) { x = exp(x) + sin(y); }\n"
    .. kernel(repeated(n, "f(x, x + $);"))
end)
shape("call-chain", 50, function(n)
  return "static inline float f0(float x) { return x; }\n"
    .. repeated(n, "static inline float f$(float x) { return f@(x * x + $); }")
    .. kernel(("x = f%d(x);"):format(n))
end)

return shapes
