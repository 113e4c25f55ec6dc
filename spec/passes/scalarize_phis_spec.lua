-- The scalarize-phis pass.
local count = require "spec.support.count"
local heddle = require "heddle"

local function results(module)
  local program <close> = assert(module:load())
  local values = {}
  for n = 0, 5 do
    values[n + 1] = program.exports.f(n)
  end
  return values
end

--- Checks that f gives the same before and after, and returns the IR of f after the pass.
local function split(ir, passes)
  local module <close>, diagnostics = heddle.module { ir = ir }
  assert(module, tostring(diagnostics))
  local before = results(module)
  assert.is_not.equal(before[1], before[2])
  local succeeded, warnings = module:run(passes or "scalarize-phis")
  assert(succeeded, tostring(warnings))
  assert.same(before, results(module))
  return module:emit("ir"):match "define i32 @f.-\n}", warnings
end

local function assert_no_aggregate_phi(ir)
  assert.not_matches("phi [{[%%]", ir)
  assert.not_matches("phi <{", ir)
end

local SWAP = [[
%T = type { i32, [2 x { i8, <2 x i16> }], {} }
define i32 @f(i32 %n) {
entry:
  %seed = insertvalue %T
    { i32 undef, [2 x { i8, <2 x i16> }] zeroinitializer, {} poison }, i32 %n, 0
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %a = phi %T [ %seed, %entry ], [ %b, %loop ]
  %b = phi %T [ { i32 9, [2 x { i8, <2 x i16> }] [
                { i8, <2 x i16> } { i8 1, <2 x i16> <i16 2, i16 3> },
                { i8, <2 x i16> } { i8 4, <2 x i16> <i16 5, i16 6> }], {} undef }, %entry ],
              [ %turned, %loop ]
  %first = extractvalue %T %a, 1, 0
  %second = extractvalue %T %a, 1, 1
  %half = insertvalue %T %a, { i8, <2 x i16> } %first, 1, 1
  %turned = insertvalue %T %half, { i8, <2 x i16> } %second, 1, 0
  %next = add i32 %i, 1
  %more = icmp slt i32 %i, %n
  br i1 %more, label %loop, label %exit
exit:
  %x = extractvalue %T %a, 0
  %v = extractvalue { i8, <2 x i16> } %second, 1
  %y = bitcast <2 x i16> %v to i32
  %r = add i32 %x, %y
  ret i32 %r
}]]

describe("scalarize-phis", function()
  it("splits nested phis that swap, and leaves no aggregate behind", function()
    local ir = split(SWAP)
    assert_no_aggregate_phi(ir)
    assert.not_matches("extractvalue", ir)
    assert.not_matches("insertvalue", ir)
    assert.equal(11, count(ir, "= phi "))
  end)

  it("gives repeated edges one value, and builds a whole for a use that needs it", function()
    assert_no_aggregate_phi(split [[
      define internal [2 x i32] @make(i32 %n) {
        %a = insertvalue [2 x i32] [i32 7, i32 0], i32 %n, 1
        ret [2 x i32] %a
      }
      define internal i32 @sum([2 x i32] %a) {
        %x = extractvalue [2 x i32] %a, 0
        %y = extractvalue [2 x i32] %a, 1
        %r = sub i32 %x, %y
        ret i32 %r
      }
      define i32 @f(i32 %n) {
      entry:
        %made = call [2 x i32] @make(i32 %n)
        switch i32 %n, label %other [ i32 1, label %exit
                                      i32 3, label %exit ]
      other:
        br label %exit
      never:
        %self = insertvalue [2 x i32] %self, i32 1, 0
        br label %exit
      exit:
        %p = phi [2 x i32] [ %made, %entry ], [ %made, %entry ],
                           [ [i32 1, i32 2], %other ], [ %self, %never ]
        %r = call i32 @sum([2 x i32] %p)
        ret i32 %r
      }]])
  end)

  it("splits the results of invokes, and phis in a landing pad", function()
    assert_no_aggregate_phi(split [[
      define internal i32 @personality(...) { ret i32 0 }
      define internal { i32, i32 } @make(i32 %n) {
        %a = insertvalue { i32, i32 } { i32 7, i32 0 }, i32 %n, 1
        ret { i32, i32 } %a
      }
      define i32 @f(i32 %n) personality ptr @personality {
      entry:
        %a = invoke { i32, i32 } @make(i32 %n) to label %again unwind label %pad
      again:
        %p = phi { i32, i32 } [ %a, %entry ], [ %b, %more ]
        %k = extractvalue { i32, i32 } %p, 1
        %small = icmp slt i32 %k, 10
        br i1 %small, label %more, label %exit
      more:
        %next = add i32 %k, 7
        %b = invoke { i32, i32 } @make(i32 %next) to label %again unwind label %pad
      pad:
        %q = phi { i32, i32 } [ zeroinitializer, %entry ], [ %p, %more ]
        %e = landingpad { ptr, i32 } cleanup
        %slot = alloca { i32, i32 }
        store volatile { i32, i32 } %q, ptr %slot
        ret i32 -1
      exit:
        ret i32 %k
      }]])
  end)

  it("leaves and reports a phi with too many leaves", function()
    local ir, warnings = split(SWAP, "scalarize-phis<leaves=4>")
    assert.matches("phi %%T", ir)
    assert.matches("left whole", warnings[1].message)
  end)
end)
