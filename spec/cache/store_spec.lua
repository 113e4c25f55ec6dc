-- The cache's folder under damage, crowding and sudden death.
local Workspace = require "spec.support.workspace"
local dir = require "pl.dir"
local heddle = require "heddle"
local native = require "heddle.native"
local path = require "pl.path"
local utils = require "pl.utils"

local BLOCK = 4096

describe("the cache's folder", function()
  local workspace = Workspace.new()

  local function entries()
    return dir.getfiles(workspace:path("cache"), "*.heddle")
  end

  local function total_size()
    local total = 0
    for _, file in ipairs(entries()) do
      total = total + path.getsize(file)
    end
    return total
  end

  local function write(key, value, limit)
    local context <close> = native.context {}
    return native.cache.write(context, workspace:path("cache"), limit or 1 << 20, key, value)
  end

  local function read(key)
    local context <close> = native.context {}
    return (native.cache.read(context, workspace:path("cache"), key))
  end

  --- Returns whether it was a hit, and the diagnostics as text.
  local function compile(n, options)
    options = options or {}
    options.source = ("export uniform int f() { return %d; }"):format(n)
    options.cache, options.pipeline = options.cache or workspace:path("cache"), "debug"
    local program <close>, diagnostics = assert(heddle.compile(options))
    assert.equal(n, program.exports.f())
    return diagnostics.is_from_cache or false, tostring(diagnostics)
  end

  it("misses after any flipped bit, truncation or addition", function()
    assert.is_nil(write("key", ("value"):rep(20)))
    local file = entries()[1]
    local whole = utils.readfile(file, true)
    for at = 1, #whole do
      local flipped = string.char(whole:byte(at) ~ 1 << at % 8)
      local before = whole:sub(1, at - 1)
      for _, bytes in ipairs { before .. flipped .. whole:sub(at + 1), before, whole .. flipped } do
        utils.writefile(file, bytes, true)
        assert.is_nil(read("key"))
      end
    end
    utils.writefile(file, whole, true)
    assert.equal(("value"):rep(20), read("key"))
  end)

  it("compiles again, and mends the entry, when it is damaged or another key's", function()
    compile(1)
    local own = entries()
    compile(2)
    for _, file in ipairs(own) do
      for _, other in ipairs(entries()) do
        local bytes = utils.readfile(other, true)
        utils.writefile(file, other == file and bytes:sub(1, -2) or bytes, true)
        assert.same({ false, true }, { (compile(1)), (compile(1)) })
      end
    end
  end)

  it("is private, and trusts no entry that another user could write", function()
    compile(1)
    assert.equal("600\n700\n", workspace:succeeds("stat -c %a cache cache/* | sort -u"))
    workspace:succeeds("chmod g+w cache/*.heddle")
    assert.same({ false, true }, { (compile(1)), (compile(1)) })
  end)

  it("only warns if it cannot be written, even where warnings are errors", function()
    local options = { cache = workspace:write("file", "") .. "/cache", warnings_are_errors = true }
    assert.matches(
      "^warning: cannot write to the cache '.*': Not a dir",
      select(2, compile(1, options))
    )
    assert.matches("too large", select(2, compile(1, { cache_size = 100 })))
  end)

  it("stays within its size, drops what was used longest ago, and deletes only its own", function()
    local foreign = { "notes.heddle.txt", ("0"):rep(64), ("0"):rep(64) .. ".heddle/inside" }
    for _, name in ipairs(foreign) do
      workspace:write("cache/" .. name, "mine")
    end
    local limit, value = 16 * BLOCK, ("x"):rep(BLOCK - 100)
    write("favourite", value, limit)
    for i = 1, 100 do
      if i % 30 == 0 then
        workspace:write("cache/heddle-cache.size", i == 30 and "" or ("\0"):rep(16))
      end
      assert.is_nil(write("key" .. i, value, limit))
      assert.equal(value, read("favourite"))
      assert.is_true(total_size() <= limit)
    end
    assert.same({ nil, value }, { read("key80"), read("key91") })
    for _, name in ipairs(foreign) do
      assert.equal("mine", workspace:read("cache/" .. name))
    end
  end)

  it("sweeps away what a dead writer left", function()
    workspace:write("cache/heddle-cache.tmp", "half of an entry")
    compile(1)
    assert.is_nil(workspace:read("cache/heddle-cache.tmp"))
  end)

  -- Its kernels are checked as it goes. Most of its time is spent inside writes of large values.
  local WORKER = [[
    local heddle, native = require "heddle", require "heddle.native"
    math.randomseed(tonumber(arg[1]))
    for round = 1, tonumber(arg[2]) do
      local n = math.random(8)
      local program <close> = assert(heddle.compile {
        source = "#include <n>\nexport uniform int f() { return N; }",
        include_paths = { "." }, read_file = { ["./n"] = "#define N " .. n, n = "#define N " .. n },
        pipeline = "debug", cache = "cache", cache_size = 1 << 20,
      })
      assert(program.exports.f() == n, "a wrong kernel")
      if round == 1 then
        io.stdout:write("started\n"):flush()
      end
      for _ = 1, 4 do
        local context <close> = native.context {}
        local key = tostring(math.random(8))
        local value = key:rep(200000)
        assert((native.cache.read(context, "cache", key) or value) == value, "a wrong value")
        assert(not native.cache.write(context, "cache", 1 << 20, key, value))
      end
    end
  ]]

  it("is shared by processes", function()
    workspace:write("worker.lua", WORKER)
    local line = "for i in 1 2 3 4; do heddle run worker.lua $i 12 & done; wait"
    assert.equal(("started\n"):rep(4), workspace:succeeds(line))
    assert.is_true(total_size() <= 1 << 20)
  end)

  it("gives no wrong kernel after writers are killed", function()
    workspace:write("worker.lua", WORKER)
    workspace:succeeds("mkfifo started")
    math.randomseed(7)
    for seed = 1, 20 do
      local line = "heddle run worker.lua %d 9999 >started 2>>problems & "
        .. "read word <started; sleep %.4f; kill -KILL $!; wait $!"
      local result = workspace:run(line:format(seed, math.random() * 0.01))
      assert.same({ 128 + 9, "" }, { result.status, workspace:read("problems") })
      assert.is_true(total_size() <= 1 << 20)
    end
    assert.equal("started\n", workspace:succeeds("heddle run worker.lua 0 20"))
    assert.is_nil(workspace:read("cache/heddle-cache.tmp"))
  end)

  it("serves a C host on several threads", function()
    workspace:succeeds("cache-host cache")
  end)
end)
