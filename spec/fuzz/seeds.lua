-- Usage: lua5.4 seeds.lua FOLDER SPEC...
-- Writes the kernels of the specs to files in the folder: their long strings, and the short ones
-- that start with a directive.
local count = 0

local function write_seed(text)
  count = count + 1
  local seed <close> = assert(io.open(("%s/%d.ispc"):format(arg[1], count), "w"))
  seed:write(text)
end

for i = 2, #arg do
  local spec <close> = assert(io.open(arg[i]))
  local source = spec:read "a"
  for _, text in source:gmatch "%[(=*)%[(.-)%]%1%]" do
    write_seed(text)
  end
  for _, text in source:gmatch "([\"'])(#%a[^\n]-)%1" do
    write_seed((text:gsub("\\n", "\n")))
  end
end
