-- Usage: lua5.4 seeds.lua FOLDER SPEC...
-- Writes each long string of the specs, most of which are kernels, to a file in the folder.
local count = 0
for i = 2, #arg do
  local spec <close> = assert(io.open(arg[i]))
  for _, text in spec:read("a"):gmatch "%[(=*)%[(.-)%]%1%]" do
    count = count + 1
    local seed <close> = assert(io.open(("%s/%d.ispc"):format(arg[1], count), "w"))
    seed:write(text)
  end
end
