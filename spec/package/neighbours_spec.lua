-- libheddle in a process that has another LLVM or another Lua.
local Set = require "pl.Set"
local Workspace = require "spec.support.workspace"
local dir = require "pl.dir"
local path = require "pl.path"
local utils = require "pl.utils"

local quote = utils.quote_arg

describe("the shared library", function()
  local workspace = Workspace.new()
  local library = quote(workspace.build .. "/lib/libheddle.so")

  local function exports_of(file)
    local names = {}
    for name in workspace:succeeds("nm -D --defined-only -j " .. file):gmatch("%S+") do
      names[#names + 1] = not name:find("^HEDDLE_") and name:match("^[^@]*") or nil
    end
    return names
  end

  it("exports what its headers declare, and no more", function()
    local declared = { "__jit_debug_descriptor", "__jit_debug_register_code" } -- for gdb
    for _, header in ipairs(dir.getallfiles("core/include/heddle")) do
      local code = utils.readfile(header):gsub("/%*.-%*/", ""):gsub("static inline.-\n}", "")
      for name in code:gmatch("%f[%w_](hd_[%w_]+)%(") do
        declared[#declared + 1] = name
      end
    end
    local exported = Set(exports_of(library))
    assert.same({}, Set.values(exported - Set(declared)), "exported, but not declared")
    assert.same({}, Set.values(Set(declared) - exported), "declared, but not exported")
  end)

  it("leaves the module one name to export", function()
    assert.same({ "luaopen_heddle" }, exports_of(quote(workspace.build .. "/lib/heddle.so")))
  end)

  it("has a versioned name, and asks the process for nothing of LLVM or Lua", function()
    local needs = workspace:succeeds(("readelf -d %s; nm -D -u %s"):format(library, library))
    local minor = require("heddle").version:match("^%d+%.%d+")
    assert.matches(("soname: [libheddle.so.%s]"):format(minor), needs, 1, true)
    local symbols = workspace:succeeds("nm -D " .. library)
    assert.matches((" hd_compile@@HEDDLE_%s\n"):format(minor), symbols, 1, true)
    assert.is_nil(needs:lower():match("[^\n]*llvm[^\n]*") or needs:match("[^\n]*lua[L_5][^\n]*"))
  end)

  for neighbour, greeting in pairs {
    ["libLLVM-14.so.1"] = "llvm with 2 targets\n",
    ["libLLVM-15.so.1"] = "llvm with 2 targets\n",
    ["libLLVM.so.22.1"] = "llvm with 2 targets\n",
    ["libluajit-5.1.so.2"] = "LuaJIT\n",
    ["liblua5.1.so.0"] = "Lua 5.1\n",
    ["liblua5.4.so.0"] = "Lua 5.4\n",
  } do
    it("works beside " .. neighbour .. ", whichever is loaded first", function()
      -- Debian's LLVM keeps its tables to the end.
      local host = "ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 neighbour-host %s %s"
      local ours = "heddle 42\n"
      assert.equal(
        greeting .. greeting .. ours,
        workspace:succeeds(host:format(neighbour, library))
      )
      assert.equal(ours .. ours .. greeting, workspace:succeeds(host:format(library, neighbour)))
    end)
  end

  it("opens its module in the Lua that a host links", function()
    local folder = quote(path.abspath("spec/package/consumer"))
    local command = ("cd %s && LUA_CPATH_5_4= lua-host scale.lua"):format(folder)
    assert.equal("11 21 31\n", workspace:succeeds(command))
  end)
end)
