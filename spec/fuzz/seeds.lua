-- Usage: lua5.4 seeds.lua FOLDER SPEC...
-- Writes the kernels of the specs to files in the folder: their long strings, and the short ones
-- that start with a directive or are statements.

--- What the cases of spec/support/masked.lua expect around them.
local FUNCTION = "int f(int x, uniform int u, uniform int m[]) {\nint r = -1;\n%s\nreturn r;\n}\n"
local count = 0

local function is_statements(text)
  return text:find "%f[%w]r %p?= " and not text:find "export"
end

local function write_seed(text)
  count = count + 1
  local seed <close> = assert(io.open(("%s/%d.ispc"):format(arg[1], count), "w"))
  seed:write(is_statements(text) and FUNCTION:format(text) or text)
end

for i = 2, #arg do
  local spec <close> = assert(io.open(arg[i]))
  local source = spec:read "a"
  for _, text in source:gmatch "%[(=*)%[(.-)%]%1%]" do
    write_seed(text)
  end
  for _, text in source:gmatch "([\"'])([^\n]-)%1" do
    if text:find "^#%a" or is_statements(text) then
      write_seed((text:gsub("\\n", "\n")))
    end
  end
end
