/* gang-to-warp: the lanes' atomics, print and assert. Each thread does its own lane's atomic, and
 * the first thread speaks for the warp. */
#include "ir/atomic.h"
#include "ir/edit.h"
#include "ir/gang.h"
#include "ir/globals.h"
#include "ir/metadata.h"
#include "passes/general/reflect_queries.h"
#include "passes/gpu/gang_to_warp.h"

enum { MOST_VPRINTF_ARGUMENTS = 32, ARGUMENT_BYTES = 8 };

static LLVMValueRef update(HdWarpThread *thread, LLVMValueRef call, HdAtomic atomic)
{
    LLVMValueRef is_on = hd_warp_value(thread, atomic.mask);
    atomic.pointer = hd_warp_value(thread, atomic.pointer);
    atomic.value = hd_warp_value(thread, atomic.value);
    if (atomic.expected)
        atomic.expected = hd_warp_value(thread, atomic.expected);
    bool is_guarded = !hd_ir_is_all_ones(is_on);
    if (is_guarded)
        hd_warp_enter_guard(thread, is_on);
    LLVMAtomicOrdering ordering = hd_atomic_is_barrier(&atomic)
                                      ? LLVMAtomicOrderingSequentiallyConsistent
                                      : LLVMAtomicOrderingMonotonic;
    LLVMValueRef old = hd_atomic_build_scoped(thread->builder, &atomic, ordering,
                                              atomic.is_local ? "block" : "device");
    if (is_guarded && LLVMGetFirstUse(call))
        old = hd_warp_merge(thread, old, LLVMGetUndef(LLVMTypeOf(old)));
    hd_warp_close_guard(thread);
    return old;
}

/* Puts the builder inside an `if` that may hold blocks of its own. Returns the block after it. */
static LLVMBasicBlockRef begin_if(HdWarpThread *thread, LLVMValueRef condition)
{
    LLVMBasicBlockRef after = hd_ir_next_block(thread->builder, "");
    LLVMBasicBlockRef inside = hd_ir_next_block(thread->builder, "");
    hd_ir_set_likely(LLVMBuildCondBr(thread->builder, condition, inside, after), false);
    LLVMPositionBuilderAtEnd(thread->builder, inside);
    return after;
}

static void go_on_at(HdWarpThread *thread, LLVMBasicBlockRef block)
{
    LLVMBuildBr(thread->builder, block);
    LLVMPositionBuilderAtEnd(thread->builder, block);
}

static void check_assertion(HdWarpThread *thread, LLVMValueRef call)
{
    LLVMBuilderRef builder = thread->builder;
    LLVMBasicBlockRef after =
        begin_if(thread, hd_warp_value(thread, LLVMGetOperand(call, HD_ASSERT_FAILS)));
    hd_warp_enter_guard(thread, thread->is_first_lane);
    LLVMValueRef arguments[] = {
        hd_warp_value(thread, LLVMGetOperand(call, HD_ASSERT_TEXT)),
        hd_warp_value(thread, LLVMGetOperand(call, HD_ASSERT_FILE)),
        hd_warp_value(thread, LLVMGetOperand(call, HD_ASSERT_LINE)),
        LLVMBuildGlobalString(builder, hd_ir_name(thread->source->gang), ".function"),
        hd_ir_int(thread->module->int64, sizeof(char)),
    };
    hd_ir_call_named(builder, "__assertfail", LLVMTypeOf(call), arguments, HD_COUNT(arguments));
    hd_warp_close_guard(thread);
    /* The others must not run on into what the assertion protects. */
    hd_warp_meet(thread);
    go_on_at(thread, after);
}

/* The length of the longest start of a format that vprintf can take. */
static size_t first_piece(const char *format)
{
    const char *at = format;
    for (unsigned conversions = 0; *at; at++) {
        if (*at == '%' && at[1] == '%')
            at++;
        else if (*at == '%' && ++conversions > MOST_VPRINTF_ARGUMENTS)
            break;
    }
    return (size_t)(at - format);
}

/* Keeps other warps' text from between the pieces of a print. */
static LLVMValueRef output_lock(HdWarpModule *module)
{
    if (!module->output_lock) {
        module->output_lock = LLVMAddGlobal(module->run->input->module, module->int32, ".printing");
        LLVMSetInitializer(module->output_lock, LLVMConstNull(module->int32));
        LLVMSetLinkage(module->output_lock, LLVMPrivateLinkage);
    }
    return module->output_lock;
}

/* Gives what it was before. */
static LLVMValueRef set_lock(HdWarpThread *thread, bool is_held)
{
    HdAtomic swap = {hd_atomic_operation("xchg"), .pointer = output_lock(thread->module),
                     .value = hd_warp_int(thread, is_held)};
    return hd_atomic_build_scoped(thread->builder, &swap, LLVMAtomicOrderingSequentiallyConsistent,
                                  "device");
}

static void take_lock(HdWarpThread *thread)
{
    LLVMBasicBlockRef held = hd_ir_next_block(thread->builder, "");
    LLVMBasicBlockRef wait = hd_ir_next_block(thread->builder, "wait");
    go_on_at(thread, wait);
    LLVMBuildCondBr(thread->builder, LLVMBuildIsNull(thread->builder, set_lock(thread, true), ""),
                    held, wait);
    LLVMPositionBuilderAtEnd(thread->builder, held);
}

static void print_pieces(HdWarpThread *thread, LLVMValueRef call, const char *format)
{
    LLVMBuilderRef builder = thread->builder;
    LLVMTypeRef slot = thread->module->int64;
    if (!thread->print_buffer)
        thread->print_buffer =
            LLVMBuildAlloca(thread->prologue, LLVMArrayType2(slot, MOST_VPRINTF_ARGUMENTS), "");
    for (unsigned next = 1; *format;) {
        for (unsigned i = 0; i < MOST_VPRINTF_ARGUMENTS && next < LLVMGetNumArgOperands(call);
             i++) {
            LLVMValueRef index = hd_warp_int(thread, i);
            LLVMValueRef address =
                LLVMBuildGEP2(builder, slot, thread->print_buffer, &index, 1, "");
            LLVMValueRef value = hd_warp_value(thread, LLVMGetOperand(call, next++));
            LLVMSetAlignment(LLVMBuildStore(builder, value, address), ARGUMENT_BYTES);
        }
        size_t size = first_piece(format);
        const char *piece = hd_format(thread->arena, "%.*s", (int)size, format);
        LLVMValueRef arguments[] = {LLVMBuildGlobalString(builder, piece, ".format"),
                                    thread->print_buffer};
        hd_ir_call_named(builder, "vprintf", thread->module->int32, arguments, HD_COUNT(arguments));
        format += size;
    }
}

static void print(HdWarpThread *thread, LLVMValueRef call)
{
    HdPassRun *run = thread->module->run;
    const char *format = hd_reflect_string(run->layout, LLVMGetOperand(call, 0));
    if (!format) {
        hd_pass_report(run, HD_SEVERITY_ERROR, call, "the format of a print must be a constant");
        return;
    }
    bool has_pieces = format[first_piece(format)] != '\0';
    LLVMBasicBlockRef after = begin_if(thread, thread->is_first_lane);
    if (has_pieces)
        take_lock(thread);
    print_pieces(thread, call, format);
    if (has_pieces)
        set_lock(thread, false);
    go_on_at(thread, after);
}

bool hd_warp_effect(HdWarpThread *thread, LLVMValueRef call, LLVMValueRef *result)
{
    HdAtomic atomic;
    if (hd_atomic_read(call, &atomic) && hd_warp_is_varying(call))
        *result = update(thread, call, atomic);
    else if (hd_gang_op(call) == HD_GANG_ASSERT)
        check_assertion(thread, call);
    else if (hd_gang_op(call) == HD_GANG_PRINT)
        print(thread, call);
    else
        return false;
    return true;
}

void hd_warp_fence_atomics(HdWarpThread *thread)
{
    HD_EACH_BLOCK (block, thread->function) {
        HD_EACH_INSTRUCTION (instruction, block) {
            if (!LLVMIsAAtomicRMWInst(instruction) ||
                LLVMGetOrdering(instruction) == LLVMAtomicOrderingMonotonic)
                continue;
            LLVMAtomicOrdering ordering = LLVMGetOrdering(instruction);
            unsigned scope = LLVMGetAtomicSyncScopeID(instruction);
            hd_ir_position_before(thread->builder, instruction);
            LLVMBuildFenceSyncScope(thread->builder, ordering, scope, "");
            hd_ir_position_after(thread->builder, instruction);
            LLVMBuildFenceSyncScope(thread->builder, ordering, scope, "");
        }
    }
}
