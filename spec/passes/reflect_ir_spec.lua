-- The reflect pass on IR that other front ends make.
local count = require "spec.support.count"
local heddle = require "heddle"
local toolkit = require "spec.support.toolkit"

local PRELUDE = [=[
@a = private constant [2 x i8] c"A\00"
@b = private addrspace(4) constant [2 x i8] c"B\00"
@both = private constant [6 x i8] c"xxA\00B\00"
@nested = private constant { i32, [2 x [2 x i8]] }
  { i32 1, [2 x [2 x i8]] [[2 x i8] c"A\00", [2 x i8] c"B\00"] }
@pointer = private constant ptr @a
@alias = private alias i8, ptr @a
@mutable = global [2 x i8] c"A\00"
@elsewhere = external constant [2 x i8]
@unterminated = private constant [1 x i8] c"A"
declare i32 @__nvvm_reflect(ptr)
declare i32 @llvm.nvvm.reflect(ptr)
declare i32 @__nvvm_reflect_ocl(ptr addrspace(4))
declare void @dead()
declare i32 @personality(...)
define internal ptr @generic(ptr addrspace(4) %p) {
  %q = addrspacecast ptr addrspace(4) %p to ptr
  ret ptr %q
}
]=]
local B = "ptr addrspacecast (ptr addrspace(4) @b to ptr)"
local MAP = { A = 3, B = 5 }

local function load(body, attributes)
  local ir = ("%sdefine i32 @f(i32 %%n, ptr %%p) noinline optnone %s {\nentry:\n%s\n}"):format(
    PRELUDE,
    attributes or "",
    body
  )
  local module, diagnostics = heddle.module { ir = ir, reflect = MAP, hide_warnings = true }
  return assert(module, tostring(diagnostics))
end

--- Returns the IR after the pass, then what f gives for 0, 1 and 2.
local function reflected(body, attributes)
  local module <close> = load(body, attributes)
  local succeeded, diagnostics = module:run "reflect"
  assert(succeeded, tostring(diagnostics))
  local ir = module:emit "ir"
  assert.not_matches("nvvm.reflect", ir)
  assert.not_matches("call void @dead", ir)
  if attributes then
    return ir
  end
  local program <close> = assert(module:load())
  local f = program.exports.f
  return ir, { f(0, heddle.null), f(1, heddle.null), f(2, heddle.null) }
end

local function ask(key)
  return ("%%r = call i32 @__nvvm_reflect(%s)\nret i32 %%r"):format(key)
end

describe("reflect on foreign IR", function()
  for name, case in pairs {
    ["the intrinsic"] = { 3, "%r = call i32 @llvm.nvvm.reflect(ptr @a)\nret i32 %r" },
    ["OpenCL's form"] = { 5, "%r = call i32 @__nvvm_reflect_ocl(ptr addrspace(4) @b)\nret i32 %r" },
    ["a constant cast"] = { 5, ask(B) },
    ["a cast instruction"] = {
      5,
      "%k = addrspacecast ptr addrspace(4) @b to ptr\n" .. ask "ptr %k",
    },
    ["a conversion call"] = { 5, "%k = call ptr @generic(ptr addrspace(4) @b)\n" .. ask "ptr %k" },
    ["an alias"] = { 3, ask "ptr @alias" },
    ["a constant GEP"] = { 3, ask "ptr getelementptr (i8, ptr @both, i64 2)" },
    ["a chain of GEPs"] = {
      5,
      "%j = getelementptr i16, ptr @both, i64 3\n%k = getelementptr i8, ptr %j, i8 -2\n"
        .. ask "ptr %k",
    },
    ["a table of strings"] = {
      5,
      "%k = getelementptr { i32, [2 x [2 x i8]] }, ptr @nested, i32 0, i32 1, i32 1\n"
        .. ask "ptr %k",
    },
    ["a constant pointer"] = { 3, "%k = load ptr, ptr @pointer\n" .. ask "ptr %k" },
    ["an absent key"] = { 0, ask "ptr @both" },
  } do
    it("sees a key through " .. name, function()
      assert.same({ case[1], case[1], case[1] }, select(2, reflected(case[2])))
    end)
  end

  it("turns a select of keys into a select of answers", function()
    local body = "%c = icmp eq i32 %n, 1\n%k = select i1 %c, ptr @a, " .. B .. "\n" .. ask "ptr %k"
    assert.same({ 5, 3, 5 }, select(2, reflected(body)))
  end)

  it("follows phis of keys that swap in a loop", function()
    local _, results = reflected([[
      br label %loop
    loop:
      %i = phi i32 [ 0, %entry ], [ %next, %loop ]
      %k = phi ptr [ @a, %entry ], [ %other, %loop ]
      %other = phi ptr [ getelementptr (i8, ptr @both, i64 4), %entry ], [ %k, %loop ]
      %next = add i32 %i, 1
      %more = icmp slt i32 %i, %n
      br i1 %more, label %loop, label %exit
    exit:
      ]] .. ask "ptr %k")
    assert.same({ 3, 5, 3 }, results)
  end)

  it("follows a key through a local variable", function()
    local _, results = reflected([[
      %slot = alloca ptr
      store ptr @a, ptr %slot
      %c = icmp eq i32 %n, 2
      br i1 %c, label %set, label %exit
    set:
      store ]] .. B .. [[, ptr %slot
      br label %exit
    exit:
      %k = load ptr, ptr %slot
      ]] .. ask "ptr %k")
    assert.same({ 3, 3, 5 }, results)
  end)

  local SIDES = [[

      br i1 %c, label %live, label %gone
    gone:
      call void @dead()
      br i1 %c, label %gone, label %live
    live:
      ret i32 7]]
  for name, condition in pairs {
    ["arithmetic"] = [[
      %r = call i32 @__nvvm_reflect(ptr @a)
      %w = zext i32 %r to i64
      %d = udiv i64 %w, 2
      %c = icmp eq i64 %d, 1]],
    ["an `or` that the answer decides"] = [[
      %r = call i32 @__nvvm_reflect(ptr @a)
      %x = icmp eq i32 %r, 3
      %y = icmp eq i32 %n, 0
      %c = or i1 %x, %y]],
    ["a local variable"] = [[
      %slot = alloca i32
      %r = call i32 @__nvvm_reflect(ptr @a)
      store i32 %r, ptr %slot
      %v = load i32, ptr %slot
      %c = icmp ne i32 %v, 0]],
    ["a key in a local variable"] = [[
      %slot = alloca ptr
      store ptr @a, ptr %slot
      %k = load ptr, ptr %slot
      %r = call i32 @__nvvm_reflect(ptr %k)
      %c = icmp eq i32 %r, 3]],
    ["a variable that only a dead side changes"] = [[
      %slot = alloca i1
      store i1 true, ptr %slot
      %r = call i32 @__nvvm_reflect(ptr @a)
      switch i32 %r, label %set [ i32 3, label %test
                                  i32 4, label %test ]
    set:
      store i1 false, ptr %slot
      br label %test
    test:
      %c = load i1, ptr %slot]],
    ["a key that another answer chooses"] = [[
      %r = call i32 @__nvvm_reflect(ptr @a)
      %x = icmp eq i32 %r, 0
      %k = select i1 %x, ptr @a, ptr getelementptr (i8, ptr @both, i64 4)
      %s = call i32 @__nvvm_reflect(ptr %k)
      %c = icmp eq i32 %s, 5]],
  } do
    it("removes the dead side behind " .. name, function()
      assert.same({ 7, 7, 7 }, select(2, reflected(condition .. SIDES)))
    end)
  end

  it("answers an invoke", function()
    local ir = reflected(
      [[
      %r = invoke i32 @__nvvm_reflect(ptr @a) to label %done unwind label %pad
    pad:
      %e = landingpad { ptr, i32 } cleanup
      call void @dead()
      br label %done
    done:
      %v = phi i32 [ %r, %entry ], [ 0, %pad ]
      ret i32 %v]],
      "personality ptr @personality"
    )
    assert.matches("ret i32 3", ir)
  end)

  local function refusal(module)
    local succeeded, diagnostics = module:run "reflect"
    module:close()
    assert.is_nil(succeeded)
    assert.equal(1, #diagnostics)
    return diagnostics[1].message
  end

  for name, body in pairs {
    ["a parameter"] = ask "ptr %p",
    ["null"] = ask "ptr null",
    ["a mutable string"] = ask "ptr @mutable",
    ["an external string"] = ask "ptr @elsewhere",
    ["an unterminated string"] = ask "ptr @unterminated",
    ["an address outside its string"] = ask "ptr getelementptr (i8, ptr @a, i64 -1)",
    ["a variable offset"] = "%k = getelementptr i8, ptr @both, i32 %n\n" .. ask "ptr %k",
    ["one side of a select"] = "%c = icmp eq i32 %n, 1\n%k = select i1 %c, ptr @a, ptr %p\n"
      .. ask "ptr %k",
    ["a pointer that a loop moves"] = [[
      br label %loop
    loop:
      %k = phi ptr [ @both, %entry ], [ %next, %loop ]
      %next = getelementptr i8, ptr %k, i64 1
      %r = call i32 @__nvvm_reflect(ptr %k)
      br label %loop]],
  } do
    it("refuses as a key " .. name, function()
      assert.matches("must be a constant string.*'f'", refusal(load(body)))
    end)
  end

  it("refuses a function whose address is taken", function()
    assert.matches("directly", refusal(load "store ptr @__nvvm_reflect, ptr %p\nret i32 0"))
  end)

  it("refuses a function with a body", function()
    local module = heddle.module { ir = "define i32 @__nvvm_reflect(ptr %k) { ret i32 1 }" }
    assert.matches("must not have a body", refusal(module))
  end)

  it("refuses a result that is no integer", function()
    local module = heddle.module {
      ir = [[
        @a = private constant [2 x i8] c"A\00"
        declare float @__nvvm_reflect(ptr)
        define float @f() {
          %r = call float @__nvvm_reflect(ptr @a)
          ret float %r
        }]],
    }
    assert.matches("must return an integer", refusal(module))
  end)

  it("lists each key once, those behind a choice too", function()
    local module <close> = load([[
      %x = call i32 @__nvvm_reflect(ptr getelementptr (i8, ptr @both, i64 2))
      %c = icmp eq i32 %n, 1
      %k = select i1 %c, ptr @a, ]] .. B .. "\n" .. ask "ptr %k")
    assert.same({ "A", "B" }, (module:reflect_keys()))
  end)
end)

describe("reflect on libdevice", function()
  local path = toolkit.libdevice
  local file <close> = io.open(path)
  local when_installed = file and it or pending

  when_installed("leaves no query, for each value of its keys", function()
    local library <close> = assert(heddle.module { file = path })
    assert.same({ "__CUDA_ARCH", "__CUDA_FTZ", "__CUDA_PREC_SQRT" }, (library:reflect_keys()))
    for bits = 0, 7 do
      local module <close> = library:clone()
      local ftz, precise = bits & 1, bits >> 1 & 1
      local map =
        { __CUDA_FTZ = ftz, __CUDA_PREC_SQRT = precise, __CUDA_ARCH = bits < 4 and 750 or 900 }
      assert(module:run("reflect", { reflect = map }))
      local ir = module:emit "ir"
      assert.is_nil(ir:find("nvvm_reflect", 1, true))
      local sqrt = ir:match "\ndefine [^\n]*@__nv_sqrtf%(.-\n}"
      local wanted = (precise == 1 and "rn" or "approx") .. (ftz == 1 and ".ftz" or "") .. ".f"
      assert.same({ wanted }, { sqrt:match "llvm%.nvvm%.sqrt%.([%w.]+)" })
      assert.equal(1, count(sqrt, "llvm%.nvvm%.sqrt"))
    end
  end)
end)
