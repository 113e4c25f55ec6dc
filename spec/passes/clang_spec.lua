-- Programs from clang print the same before and after each pass, and as after LLVM's counterparts.
local Workspace = require "spec.support.workspace"
local differential = require "spec.support.differential"

local PROGRAMS = {}

PROGRAMS["program.c"] = [[
int printf(const char *, ...);
int __nvvm_reflect(const char *);
#define APART __attribute__((noinline))

typedef float float3 __attribute__((ext_vector_type(3)));
typedef float float4 __attribute__((ext_vector_type(4)));
typedef int int4 __attribute__((ext_vector_type(4)));
typedef unsigned char byte16 __attribute__((vector_size(16)));
typedef _Bool bool8 __attribute__((ext_vector_type(8)));
typedef short short8 __attribute__((ext_vector_type(8)));

volatile int rounds = 9;
_Thread_local long visits[4] = {1, 2, 3, 4};
struct Cell { char tag; double weights[3]; float3 normal; } grid[3][5];
double *const corner = &grid[2][4].weights[1];

APART static float3 cross(float3 a, float3 b) { return a.yzx * b.zxy - a.zxy * b.yzx; }

static void vectors(void) {
  float4 x = {1, -2, 3.5f, 0.25f};
  float3 n = {1, 2, 3};
  int4 total = 0;
  byte16 bytes = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3};
  bool8 flags = {1, 0, 0, 1, 1, 0, 1, 0};
  for (int i = 0; i < rounds; i++) {
    x = __builtin_elementwise_abs(x.wxyz) * 0.5f - (float4){0.5f, 1, 2, -3};
    x[i & 3] += (float)i;
    n = cross(n, x.xyz) / 4 + 1;
    total += (x > 1) & __builtin_convertvector(x * 100, int4);
    bytes = __builtin_shufflevector(bytes, (byte16)total, 1, 2, 3, 16, 5, 6, 7, 20, 9, 10, 11, 24,
                                    13, 14, 15, 0) ^ (bytes >> 1);
    flags ^= __builtin_convertvector((short8)bytes > 2000, bool8);
    total[i & 3] += flags[i & 7];
    grid[i % 3][i % 5].normal += n;
  }
  printf("%a %a %d %d %d\n", x.x, grid[2][3].normal.z, __builtin_reduce_add(total),
         __builtin_reduce_max(bytes), __builtin_bit_cast(unsigned char, flags));
}

typedef struct { double value; long steps; } Pair;
APART Pair halve(Pair p) { return (Pair){p.value / 2, p.steps + 1}; }
APART Pair triple(Pair p) { return (Pair){p.value * 3 + 1, p.steps + 0x123456789}; }
APART Pair advance(Pair p) { return p.steps & 1 ? halve(p) : triple(p); }

static void structs(void) {
  Pair a = {7, 0}, b = {0.1, 1};
  for (int i = 0; i < rounds; i++) {
    Pair next = advance(a);
    a = b;
    b = next;
    grid[i % 3][4].weights[i % 2] += b.value;
  }
  printf("%a %ld %a\n", a.value, b.steps, *corner);
}

APART static const char *name(int i) {
  switch (i) {
  case 0: return "zero";
  case 1: case 5: case 6: return "some";
  case 2: return "two";
  case 3: return "three";
  default: return "many";
  }
}

APART static long interpret(const char *code) {
  static void *const labels[] = {&&add, &&mix, &&stop};
  long sum = 0;
  goto *labels[*code++ - '0'];
add:
  sum += ++visits[sum & 3];
  goto *labels[*code++ - '0'];
mix:
  sum ^= 0x7EDCBA9876543;
  goto *labels[*code++ - '0'];
stop:
  return sum;
}

int samples[67];

static void loops(void) {
  int sum = 0, count = rounds * 7;
  for (int i = 0; i < count; i++)
    samples[i] = i * i ^ 0x55;
  for (int i = 0; i < count; i++)
    sum += samples[i] > 300 ? samples[i] : -1;
  printf("%d\n", sum);
}

static void queries(void) {
  if (__nvvm_reflect("ABSENT"))
    printf("absent\n");
  switch (__nvvm_reflect("SEVEN")) {
  case 1: printf("one\n");
  case 7: printf("seven\n");
  case 8: printf("eight\n"); break;
  default: printf("other\n");
  }
  for (int i = __nvvm_reflect("NEG_FOUR"); i < __nvvm_reflect("ONE"); i++)
    printf("%s\n", name(i + rounds - 5));
}

int main(void) {
  vectors();
  structs();
  loops();
  queries();
  printf("%ld\n", interpret(rounds ? "0010010002" : "2"));
}
]]

PROGRAMS["program.cpp"] = [[
extern "C" int printf(const char *, ...);
extern "C" int __nvvm_reflect(const char *);
#define APART __attribute__((noinline))

typedef float float4 __attribute__((vector_size(16)));
volatile int rounds = 12;

struct Guard {
  static thread_local int alive;
  int id;
  Guard(int id) : id(id) { alive++; }
  ~Guard() { printf("leave %d of %d\n", id, alive--); }
};
thread_local int Guard::alive;

struct Fault { int code; };
struct Worse : Fault {};
struct Span { double low; long count; };

struct Shape {
  virtual float4 scale(float4 x) const = 0;
};
struct Stretch : Shape {
  float4 scale(float4 x) const override { return x * float4{1, 2, 0.5f, -1.1f}; }
};
struct Picky : Shape {
  float4 scale(float4 x) const override {
    if (x[1] > 8)
      throw Fault{int(x[1])};
    return x > 1 ? x - 1 : x + 3;
  }
};
Stretch stretch;
Picky picky;
const Shape *shapes[] = {&stretch, &picky, &stretch};

APART Span widen(Span s, int i) {
  if (i % 5 == 3)
    throw Worse{{i}};
  if (i == 10)
    throw 2.5;
  return {s.low - 0.3, s.count + i};
}

APART Span narrow(Span s) { return {s.low / 3, s.count - 0x100000001}; }

APART Span step(Span s, int i) {
  Guard outer(i);
  if (i & 1)
    return widen(s, i);
  Guard inner(-i);
  return __nvvm_reflect("ONE") ? narrow(widen(s, i)) : widen(s, 3);
}

int main() {
  Span span = {1, 0};
  float4 x = {1, 2, 3, 4};
  for (int i = 0; i < rounds; i++) {
    try {
      Guard guard(100 + __nvvm_reflect("FOUR"));
      x = shapes[i % 3]->scale(x);
      span = step(span, i);
    } catch (const Worse &worse) {
      span.count += worse.code;
    } catch (const Fault &fault) {
      x[1] = 1.0f / fault.code;
    } catch (...) {
      x = -x;
    }
    printf("%a %ld %a %a\n", span.low, span.count, x[1], x[3]);
  }
}
]]

describe("clang's output", function()
  local workspace = Workspace.new()

  --- Leaves in.ll, and returns what it prints.
  local function compile(name, flags)
    workspace:write(name, PROGRAMS[name])
    local clang = "clang-22 -S -emit-llvm -ffp-contract=off %s %s -o in.ll"
    differential.check(workspace, clang:format(flags, name))
    local output = differential.output(workspace, "in.ll")
    assert.is_true(#output > 100)
    return output
  end

  local function output_after(passes)
    differential.check(workspace, differential.opt(passes, "in.ll", "out.ll"))
    return differential.output(workspace, "out.ll")
  end

  for _, name in ipairs { "program.c", "program.cpp" } do
    for seed, flags in ipairs { "-O0", "-O0 -g", "-O2", "-O2 -g" } do
      it(("for %s at %s prints the same after each pass"):format(name, flags), function()
        local expected = compile(name, flags)
        for _, variants in ipairs(differential.PASSES) do
          assert.equal(expected, output_after(variants[1]), variants[1])
        end
        local all = differential.shuffled(seed)
        assert.equal(expected, output_after(all), all)
      end)
    end
  end

  it("keeps no more vector arithmetic than LLVM's scalarizer does, and prints the same", function()
    compile("program.c", "-O2")
    differential.check(workspace, "opt-22 -S '-passes=scalarizer<load-store>' in.ll -o llvm.ll")
    assert.equal(differential.output(workspace, "llvm.ll"), output_after("lower-packed"))
    local function vector_operations(file)
      local count = 0
      for opcode in workspace:read(file):gmatch("= (%l+)[%l ]* <%d+ x ") do
        count = count + (opcode:find("element$") and 0 or 1)
      end
      return count
    end
    assert.is_true(vector_operations("llvm.ll") < vector_operations("in.ll"))
    assert.is_true(vector_operations("out.ll") <= vector_operations("llvm.ll"))
  end)

  it("keeps the same calls as after LLVM's nvvm-reflect", function()
    workspace:write(
      "device.c",
      [[
        int ask(const char *) __asm__("__nvvm_reflect");
        void old(void), recent(void), exact(void), flushed(void), always(void);
        void choose(void) {
          if (ask("SEVEN") < 5) old(); else recent();
          switch (ask("ONE")) { case 0: exact(); break; case 1: flushed(); }
          if (!ask("ABSENT")) always();
        }
      ]]
    )
    differential.check(
      workspace,
      "clang-22 --target=nvptx64 -O1 -Xclang -disable-llvm-passes -S -emit-llvm device.c"
    )
    differential.check(workspace, differential.opt("reflect", "device.ll", "out.ll"))
    local theirs = differential.check(
      workspace,
      "opt-22 -S -passes=nvvm-reflect,simplifycfg device.ll"
        .. " -nvvm-reflect-add=SEVEN=7 -nvvm-reflect-add=ONE=1"
    )
    local function calls(text)
      local names = {}
      for name in text:gmatch("call %w+ @([%w_]+)") do
        table.insert(names, name)
      end
      return names
    end
    assert.same({ "recent", "flushed", "always" }, calls(theirs))
    assert.same(calls(theirs), calls(workspace:read("out.ll")))
  end)
end)
