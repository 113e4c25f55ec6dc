/* Gang IR: what the front end emits and the passes lower.
 *
 * It is ordinary LLVM IR. A varying T is <W x T>, a mask is <W x i1>, and branches are the same for
 * the whole gang. Memory that lanes address on their own is reached by llvm.masked.gather and
 * scatter, whose mask may be all off. Idle lanes may hold poison, but a mask never does.
 *
 * What LLVM has no target-neutral form for is a call of a pure function "heddle.<name>.<type>".
 * Each dimension of a foreach is a loop of this shape, and only the innermost has a mask:
 *
 *     header: %i = phi i32 [ %start, %before ], [ %next, %latch ]
 *             br (icmp slt %i, %end), %body, %exit
 *     body:   %mask = heddle.foreach.mask(%i, %end)
 *     latch:  %next = heddle.foreach.next(%i, %end, step)
 *
 * The grid operations are made by `spread`, in an export's own body. The barrier is not pure, and
 * nor are the atomics, print and assert.
 */
#ifndef HD_IR_GANG_H
#define HD_IR_GANG_H

#include "ir/build.h"

typedef enum HdGangOp {
    HD_GANG_NONE,
    HD_GANG_FOREACH_MASK, /* (i32 i, i32 end), i < end: the lanes with i + lane < end */
    HD_GANG_FOREACH_NEXT, /* (i32 i, i32 end, i32 step), i < end: min(i + step, end), never wrapping
                           */
    HD_GANG_SHUFFLE,      /* (<W x T> v, <W x i32> from): v[from[lane] mod W] */
    HD_GANG_RCP,          /* (float, double or a vector): 1 / x, to at least 11 bits */
    HD_GANG_RSQRT,        /* likewise: 1 / sqrt(x) */
    HD_GANG_SCALE,        /* (<W x float> x, k): x 2^k, for a whole k; k is NaN only if x is */
    HD_GANG_DOT,          /* (<W x i32> a, b, sum): see hd_gang_dot */
    HD_GANG_GRID_WARP,    /* () -> i32: this gang's index among those that run the export */
    HD_GANG_GRID_WARPS,   /* () -> i32: how many do */
    HD_GANG_GRID_BARRIER, /* () -> void: they all meet, and their earlier stores become visible */
    HD_GANG_GRID_WORKSPACE, /* () -> ptr: scratch that they share, not initialised */
    HD_GANG_ATOMIC,         /* an update of memory by each running lane: see ir/atomic.h */
    HD_GANG_PRINT,  /* (ptr format, ...) -> void: C's printf of 8-byte scalars, once for the gang */
    HD_GANG_ASSERT, /* (see HdAssertOperand) -> void: reports and ends the program if it fails */
    HD_GANG_OPS
} HdGangOp;

typedef enum HdAssertOperand {
    HD_ASSERT_FAILS, /* i1 */
    HD_ASSERT_TEXT,  /* ptr, to a C string */
    HD_ASSERT_FILE,  /* likewise */
    HD_ASSERT_LINE,  /* i32 */
    HD_ASSERT_OPERANDS
} HdAssertOperand;

LLVMValueRef hd_gang_call(LLVMBuilderRef builder, HdGangOp op, LLVMTypeRef result,
                          LLVMValueRef *arguments, unsigned count);
/* The same, with `variant` before the type in the function's name. */
LLVMValueRef hd_gang_call_variant(LLVMBuilderRef builder, HdGangOp op, const char *variant,
                                  LLVMTypeRef result, LLVMValueRef *arguments, unsigned count);
/* In each lane, the sum plus the products of the parts of a and b. Every target has the forms
 * "u8i8", "i8i8" and "u8u8"; x86 has "i16i16"; and VNNI has "u8i8.sat" and "i16i16.sat". */
LLVMValueRef hd_gang_dot(LLVMBuilderRef builder, const char *form, LLVMValueRef operands[3]);
typedef struct HdDotForm {
    bool is_signed[2], has_bytes, saturates;
} HdDotForm;
HdDotForm hd_gang_dot_form(LLVMValueRef call);
/* Adds a branch before an assert, and puts the builder on the side where it has failed. */
void hd_gang_enter_failure(LLVMBuilderRef builder, LLVMValueRef assertion);
/* The operation that a function declares or a call performs; HD_GANG_NONE for any other value. */
HdGangOp hd_gang_op(LLVMValueRef value);

/* What the front end knows about an instruction. LLVM may drop a mark, but never adds one. */
typedef enum HdGangMark {
    /* On a foreach's `next`: the body gives the same results if it enters code that it guards with
     * `any`, or repeats such a loop, with no lane on. */
    HD_MARK_UNOBSERVED,
    HD_MARK_REMAINDER, /* on the same: a loop before it leaves it fewer gangs than that takes at
                          once */
    HD_MARK_PARAMETER, /* on a load: it is a task's parameter, which aliases no other */
    HD_MARK_UNSET,     /* on an alloca: it is too large to be zeroed, and has no initializer */
} HdGangMark;

void hd_gang_mark(LLVMValueRef instruction, HdGangMark mark);
bool hd_gang_has_mark(LLVMValueRef value, HdGangMark mark);

/* Gives `pointer`, and says that it leads to the bytes of the constant `table`. That is LLVM's
 * annotation of a pointer, so the code is right whether or not `bake-tables` runs. */
LLVMValueRef hd_gang_bake(LLVMBuilderRef builder, LLVMValueRef pointer, LLVMValueRef table);
/* The table, if a value is such a pointer; or else NULL. */
LLVMValueRef hd_gang_baked_table(LLVMValueRef value);

/* String attributes. The first marks the form of an export that C calls; the rest say how to launch
 * its kernel, and give sizes in decimal bytes. */
#define HD_EXPORT_KEY "heddle-export"
#define HD_GRID_KEY "heddle-grid"
#define HD_WORKSPACE_KEY "heddle-workspace"
#define HD_WARP_WORKSPACE_KEY "heddle-workspace-per-warp"
#define HD_THREAD_STACK_KEY "heddle-thread-stack"

/* Whether a function has that first one, and a body. */
bool hd_gang_is_export(LLVMValueRef function);

/* A launch's workspace holds the barrier's state, the export's result, and then the scratch. */
enum { HD_GRID_BARRIER_BYTES = 64, HD_GRID_SCRATCH_ALIGNMENT = 64 };
uint64_t hd_gang_scratch_offset(LLVMValueRef export);

/* Lanes of `mask` where `condition` holds; idle lanes of the condition may be poison. */
LLVMValueRef hd_gang_narrow(LLVMBuilderRef builder, LLVMValueRef mask, LLVMValueRef condition);
/* `value` in the lanes of `mask`, and elsewhere what `load` read. LLVM would drop a blend with
 * memory that was never set, and so leave there what idle lanes computed. */
LLVMValueRef hd_gang_blend(LLVMBuilderRef builder, LLVMValueRef mask, LLVMValueRef value,
                           LLVMValueRef load);
LLVMValueRef hd_gang_any(LLVMBuilderRef builder, LLVMValueRef mask);
LLVMValueRef hd_gang_all(LLVMBuilderRef builder, LLVMValueRef mask);
/* A guard is a branch round code that has no lane, where the source asked for none. */
void hd_gang_mark_guard(LLVMValueRef branch);
bool hd_gang_is_guard(LLVMValueRef branch);
/* An integer of W bits, with lane 0 in the lowest. */
LLVMValueRef hd_gang_bits(LLVMBuilderRef builder, LLVMValueRef mask);
/* The lowest lane that is on, as an i32; the mask must have one. */
LLVMValueRef hd_gang_first_lane(LLVMBuilderRef builder, LLVMValueRef mask);

/* A function's last parameter, if that is a mask; or else NULL. */
LLVMValueRef hd_gang_mask_parameter(LLVMValueRef function);

#endif
