/* Lowers the lanes' atomics to one at a time, and print and assert to calls of the C library. */
#include "passes/x86/lower_gang_effects.h"

#include "ir/access.h"
#include "ir/atomic.h"
#include "ir/edit.h"
#include "ir/gang.h"

enum { LOCAL_ALIGNMENT = 16, STANDARD_ERROR = 2 };

static LLVMValueRef update_every_lane(HdPassRun *run, const HdAtomic *lanes)
{
    LLVMBuilderRef builder = run->builder;
    LLVMValueRef found = LLVMGetPoison(LLVMTypeOf(lanes->value));
    for (unsigned i = 0; i < hd_ir_lanes(LLVMTypeOf(found)); i++) {
        LLVMValueRef lane = hd_ir_int(LLVMInt32TypeInContext(run->context), i);
        HdAtomic one = {lanes->operation, lanes->is_local,
                        .pointer = LLVMBuildExtractElement(builder, lanes->pointer, lane, "")};
        one.value = LLVMBuildExtractElement(builder, lanes->value, lane, "");
        if (lanes->expected)
            one.expected = LLVMBuildExtractElement(builder, lanes->expected, lane, "");
        found = LLVMBuildInsertElement(builder, found, hd_atomic_build(builder, &one), lane, "");
    }
    return found;
}

/* A vector in a local variable, where a loop can index it. */
typedef struct Spilled {
    LLVMValueRef local;
    LLVMTypeRef element;
} Spilled;

static Spilled spill(LLVMBuilderRef builder, LLVMValueRef vector)
{
    LLVMValueRef local = hd_access_new_local(builder, LLVMTypeOf(vector), LOCAL_ALIGNMENT);
    LLVMSetAlignment(LLVMBuildStore(builder, vector, local), LOCAL_ALIGNMENT);
    return (Spilled){local, LLVMGetElementType(LLVMTypeOf(vector))};
}

static LLVMValueRef lane_address(LLVMBuilderRef builder, Spilled spilled, LLVMValueRef lane)
{
    return LLVMBuildGEP2(builder, spilled.element, spilled.local, &lane, 1, "");
}

static LLVMValueRef load_lane(LLVMBuilderRef builder, Spilled spilled, LLVMValueRef lane)
{
    return LLVMBuildLoad2(builder, spilled.element, lane_address(builder, spilled, lane), "");
}

static LLVMValueRef update_running_lanes(HdPassRun *run, LLVMValueRef call, const HdAtomic *lanes)
{
    LLVMBuilderRef builder = run->builder;
    LLVMTypeRef type = LLVMTypeOf(call);
    Spilled pointers = spill(builder, lanes->pointer), values = spill(builder, lanes->value);
    Spilled expected = lanes->expected ? spill(builder, lanes->expected) : (Spilled){0};
    LLVMTypeRef bits_type = LLVMIntTypeInContext(run->context, HD_MAX(hd_ir_lanes(type), 32));
    LLVMValueRef bits = LLVMBuildZExt(builder, hd_gang_bits(builder, lanes->mask), bits_type, "");

    HdBitLoop loop =
        hd_ir_begin_bit_loop(builder, call, bits, LLVMBuildIsNotNull(builder, bits, ""));
    LLVMValueRef lane = hd_ir_lowest_bit(builder, loop.left);
    HdAtomic one = {lanes->operation, lanes->is_local,
                    .pointer = load_lane(builder, pointers, lane)};
    one.value = load_lane(builder, values, lane);
    if (lanes->expected)
        one.expected = load_lane(builder, expected, lane);
    LLVMValueRef old = hd_atomic_build(builder, &one);
    /* x86 has one instruction for more operations if nothing wants the old value. */
    if (LLVMGetFirstUse(call))
        LLVMBuildStore(builder, old, lane_address(builder, values, lane));
    hd_ir_end_bit_loop(builder, &loop);

    LLVMValueRef found = LLVMBuildLoad2(builder, type, values.local, "");
    LLVMSetAlignment(found, LOCAL_ALIGNMENT);
    return found;
}

static LLVMValueRef flush_output(HdPassRun *run)
{
    LLVMTypeRef pointer = LLVMPointerTypeInContext(run->context, 0);
    LLVMModuleRef module = run->input->module;
    LLVMValueRef variable = LLVMGetNamedGlobal(module, "stdout");
    if (!variable)
        variable = LLVMAddGlobal(module, pointer, "stdout");
    /* If the program has taken the name, every stream is flushed. */
    LLVMValueRef stream = LLVMIsDeclaration(variable)
                              ? LLVMBuildLoad2(run->builder, pointer, variable, "")
                              : LLVMConstNull(pointer);
    return hd_ir_call_named(run->builder, "fflush", LLVMInt32TypeInContext(run->context), &stream,
                            1);
}

/* One printf holds the stream's lock throughout, so threads do not cut into each other's text. */
static LLVMValueRef lower_print(HdPassRun *run, LLVMValueRef call)
{
    unsigned count = LLVMGetNumArgOperands(call);
    LLVMValueRef *arguments = hd_new_array(run->arena, LLVMValueRef, count);
    for (unsigned i = 0; i < count; i++)
        arguments[i] = LLVMGetOperand(call, i);
    hd_ir_call_variadic(run->builder, "printf", LLVMInt32TypeInContext(run->context), 1, arguments,
                        count);
    return flush_output(run);
}

static LLVMValueRef lower_assert(HdPassRun *run, LLVMValueRef call)
{
    LLVMBuilderRef builder = run->builder;
    LLVMTypeRef int32 = LLVMInt32TypeInContext(run->context);
    hd_gang_enter_failure(builder, call);
    LLVMValueRef arguments[] = {
        hd_ir_int(int32, STANDARD_ERROR),
        LLVMBuildGlobalString(builder, "%s:%u: Assertion failed: %s\n", ".format"),
        LLVMGetOperand(call, HD_ASSERT_FILE),
        LLVMGetOperand(call, HD_ASSERT_LINE),
        LLVMGetOperand(call, HD_ASSERT_TEXT),
    };
    hd_ir_call_variadic(builder, "dprintf", int32, 2, arguments, HD_COUNT(arguments));
    LLVMValueRef stop = hd_ir_call_named(builder, "abort", LLVMTypeOf(call), NULL, 0);
    hd_ir_add_attribute(stop, LLVMAttributeFunctionIndex, "noreturn", 0);
    return stop;
}

LLVMValueRef hd_lower_gang_effect(HdPassRun *run, LLVMValueRef call)
{
    HdAtomic atomic;
    if (hd_atomic_read(call, &atomic))
        return hd_ir_is_all_ones(atomic.mask) ? update_every_lane(run, &atomic)
                                              : update_running_lanes(run, call, &atomic);
    HdGangOp op = hd_gang_op(call);
    if (op == HD_GANG_PRINT)
        return lower_print(run, call);
    if (op == HD_GANG_ASSERT)
        return lower_assert(run, call);
    return NULL;
}
