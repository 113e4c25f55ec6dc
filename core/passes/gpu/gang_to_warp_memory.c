/* gang-to-warp: each thread loads and stores its own lane's element, under a branch on its bit of
 * the mask. Accesses under one mask share the branch, so that their loads are in flight together.
 */
#include "ir/edit.h"
#include "ir/metadata.h"
#include "passes/gpu/gang_to_warp.h"

enum { WIDEST_COPY = 8 };

/* ---- Guards ---- */

/* Keeps the builder's source location, which LLVM would take from the instruction. */
static void move_before(LLVMBuilderRef builder, LLVMValueRef instruction)
{
    LLVMMetadataRef place = LLVMGetCurrentDebugLocation2(builder);
    LLVMPositionBuilderBefore(builder, instruction);
    LLVMSetCurrentDebugLocation2(builder, place);
}

void hd_warp_close_guard(HdWarpThread *thread)
{
    if (thread->guard.condition)
        LLVMPositionBuilderAtEnd(thread->builder, LLVMGetSuccessor(thread->guard.end, 0));
    thread->guard = (HdWarpGuard){0};
}

void hd_warp_enter_guard(HdWarpThread *thread, LLVMValueRef condition)
{
    HdWarpGuard *guard = &thread->guard;
    if (guard->condition != condition) {
        hd_warp_close_guard(thread);
        LLVMBasicBlockRef after = hd_ir_next_block(thread->builder, "");
        LLVMBasicBlockRef inside = hd_ir_next_block(thread->builder, "active");
        guard->condition = condition;
        guard->branch = LLVMBuildCondBr(thread->builder, condition, inside, after);
        LLVMPositionBuilderAtEnd(thread->builder, inside);
        guard->end = LLVMBuildBr(thread->builder, after);
    }
    move_before(thread->builder, guard->end);
}

LLVMValueRef hd_warp_merge(HdWarpThread *thread, LLVMValueRef inside, LLVMValueRef otherwise)
{
    const HdWarpGuard *guard = &thread->guard;
    LLVMPositionBuilderAtEnd(thread->builder, LLVMGetSuccessor(guard->end, 0));
    LLVMValueRef phi = LLVMBuildPhi(thread->builder, LLVMTypeOf(inside), "");
    hd_ir_add_incoming(phi, inside, LLVMGetInstructionParent(guard->end));
    hd_ir_add_incoming(phi, otherwise, LLVMGetInstructionParent(guard->branch));
    return phi;
}

static bool can_go_before_guard(HdWarpThread *thread, LLVMValueRef instruction)
{
    if (hd_ir_has_effects(instruction))
        return false;
    if (LLVMIsALoadInst(instruction))
        return !thread->guard.has_store ||
               hd_warp_is_read_only(hd_warp_object(thread->source, LLVMGetOperand(instruction, 0)));
    return !LLVMIsACallInst(instruction) ||
           (!hd_warp_callee(thread->module, instruction) && !hd_warp_call_may_read(instruction));
}

static bool can_join_guard(HdWarpThread *thread, LLVMValueRef instruction)
{
    HdAccess access;
    if (hd_warp_read_access(thread->module, instruction, &access))
        return hd_warp_value(thread, access.mask) == thread->guard.condition;
    return LLVMIsAStoreInst(instruction) && thread->guard.condition == thread->is_first_lane &&
           hd_warp_home(thread->source, LLVMGetOperand(instruction, 1)) == HD_HOME_COMMON;
}

void hd_warp_prepare_for(HdWarpThread *thread, LLVMValueRef instruction)
{
    if (!thread->guard.condition)
        return;
    bool stays_open = !hd_map_get(&thread->source->barriers, instruction);
    for (int i = 0; stays_open && i < LLVMGetNumOperands(instruction); i++)
        stays_open = !hd_map_get(&thread->guard.loaded, LLVMGetOperand(instruction, i));
    if (stays_open &&
        (can_join_guard(thread, instruction) || can_go_before_guard(thread, instruction)))
        move_before(thread->builder, thread->guard.branch);
    else
        hd_warp_close_guard(thread);
}

/* ---- Accesses of lanes ---- */

static LLVMValueRef element_at(HdWarpThread *thread, LLVMTypeRef type, LLVMValueRef pointer,
                               LLVMValueRef index)
{
    return LLVMBuildGEP2(thread->builder, type, pointer, &index, 1, "");
}

static LLVMValueRef own_address(HdWarpThread *thread, const HdAccess *access)
{
    LLVMBuilderRef builder = thread->builder;
    LLVMValueRef address = hd_warp_value(thread, access->address);
    if (access->form == HD_ACCESS_SCATTERED)
        return address;
    if (access->form == HD_ACCESS_CONTIGUOUS)
        return element_at(thread, access->element, address, thread->lane);
    LLVMValueRef below =
        LLVMBuildNot(builder, LLVMBuildShl(builder, hd_warp_int(thread, -1), thread->lane, ""), "");
    below = LLVMBuildAnd(builder, hd_warp_ballot(thread, hd_warp_value(thread, access->mask)),
                         below, "");
    return element_at(thread, access->element, address,
                      hd_ir_simple_intrinsic(builder, "llvm.ctpop", &below, 1));
}

/* Nothing writes it while the kernel runs, so it can come through the read-only cache. */
static void note_if_read_only(HdWarpThread *thread, LLVMValueRef load, LLVMValueRef gang_pointer)
{
    if (thread->workspace && !LLVMGetVolatile(load) &&
        hd_warp_is_read_only(hd_warp_object(thread->source, gang_pointer)))
        hd_ir_attach(load, "invariant.load", NULL, 0);
}

static LLVMValueRef access_lane(HdWarpThread *thread, const HdAccess *access)
{
    LLVMBuilderRef builder = thread->builder;
    const HdWarpColumn *column = hd_map_get(&thread->source->columns, access->call);
    LLVMValueRef address =
        column ? hd_warp_value(thread, column->address) : own_address(thread, access);
    LLVMValueRef value = hd_warp_value(thread, access->value);
    LLVMValueRef condition = hd_warp_value(thread, access->mask);
    bool is_guarded = !hd_ir_is_all_ones(condition);
    if (is_guarded)
        hd_warp_enter_guard(thread, condition);

    LLVMValueRef made = access->is_store ? LLVMBuildStore(builder, value, address)
                                         : LLVMBuildLoad2(builder, access->element, address, "");
    LLVMSetAlignment(made, HD_MIN(column ? column->alignment : access->alignment, access->size));
    if (!LLVMIsACallInst(access->call))
        LLVMSetVolatile(made, LLVMGetVolatile(access->call));
    if (access->is_store) {
        thread->guard.has_store = is_guarded;
        return NULL;
    }
    note_if_read_only(thread, made, access->address);
    if (!is_guarded)
        return made;
    hd_map_put(thread->arena, &thread->guard.loaded, access->call, made);
    return hd_warp_merge(thread, made, value);
}

/* ---- Copies ---- */

static LLVMValueRef aligned(LLVMValueRef access, unsigned alignment)
{
    LLVMSetAlignment(access, alignment);
    return access;
}

void hd_warp_copy(HdWarpThread *thread, LLVMValueRef to, LLVMValueRef from, LLVMValueRef length,
                  unsigned alignment, bool may_overlap)
{
    LLVMBuilderRef builder = thread->builder;
    LLVMTypeRef int64 = thread->module->int64;
    bool is_fill = LLVMTypeOf(from) == thread->module->byte;
    length = LLVMBuildIntCast2(builder, length, int64, false, "");
    uint64_t multiples = (LLVMIsAConstantInt(length) ? LLVMConstIntGetZExtValue(length) : 1) |
                         alignment | WIDEST_COPY;
    unsigned size = (unsigned)(multiples & -multiples);
    LLVMTypeRef unit = LLVMIntTypeInContext(thread->module->run->context, 8 * size);
    LLVMValueRef count = LLVMBuildUDiv(builder, length, hd_ir_int(int64, size), "");
    LLVMValueRef value = from;
    if (is_fill)
        value = LLVMBuildMul(builder, LLVMBuildZExt(builder, from, unit, ""),
                             hd_ir_int(unit, 0x0101010101010101), "");

    LLVMBasicBlockRef before = LLVMGetInsertBlock(builder);
    LLVMBasicBlockRef after = hd_ir_next_block(thread->builder, "");
    LLVMBasicBlockRef loop = hd_ir_next_block(thread->builder, "copy");
    LLVMBuildBr(builder, loop);
    LLVMPositionBuilderAtEnd(builder, loop);
    LLVMValueRef done = LLVMBuildPhi(builder, int64, "");
    LLVMValueRef index =
        LLVMBuildAdd(builder, done, LLVMBuildZExt(builder, thread->lane, int64, ""), "");
    LLVMValueRef is_on = LLVMBuildICmp(builder, LLVMIntULT, index, count, "");
    if (may_overlap) {
        LLVMValueRef is_upward =
            LLVMBuildICmp(builder, LLVMIntULT, LLVMBuildPtrToInt(builder, from, int64, ""),
                          LLVMBuildPtrToInt(builder, to, int64, ""), "");
        LLVMValueRef mirrored = LLVMBuildAdd(builder, count, LLVMBuildNot(builder, index, ""), "");
        index = LLVMBuildSelect(builder, is_upward, mirrored, index, "");
    }
    hd_warp_enter_guard(thread, is_on);
    if (!is_fill)
        value =
            aligned(LLVMBuildLoad2(builder, unit, element_at(thread, unit, from, index), ""), size);
    if (may_overlap) { /* no thread may overwrite what another has yet to read */
        value = hd_warp_merge(thread, value, LLVMGetUndef(unit));
        hd_warp_close_guard(thread);
        hd_warp_meet(thread);
        hd_warp_enter_guard(thread, is_on);
    }
    aligned(LLVMBuildStore(builder, value, element_at(thread, unit, to, index)), size);
    hd_warp_close_guard(thread);

    LLVMValueRef next = LLVMBuildAdd(builder, done, hd_ir_int(int64, HD_WARP_WIDTH), "");
    hd_ir_add_incoming(done, LLVMConstNull(int64), before);
    hd_ir_add_incoming(done, next, LLVMGetInsertBlock(builder));
    LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntULT, next, count, ""), loop, after);
    LLVMPositionBuilderAtEnd(builder, after);
}

static void copy_or_fill(HdWarpThread *thread, LLVMValueRef call)
{
    LLVMValueRef to = LLVMGetOperand(call, 0), source = LLVMGetOperand(call, 1);
    LLVMValueRef from = hd_warp_value(thread, source);
    LLVMValueRef length = hd_warp_value(thread, LLVMGetOperand(call, 2));
    const HdWarpColumn *column = hd_map_get(&thread->source->columns, call);
    if (column) {
        length = LLVMBuildUDiv(thread->builder, length,
                               hd_ir_int(LLVMTypeOf(length), HD_WARP_WIDTH), "");
        LLVMBuildMemSet(thread->builder, hd_warp_value(thread, column->address), from, length,
                        column->alignment);
    } else if (hd_warp_home(thread->source, to) == HD_HOME_COPIES) {
        hd_warp_repeat(thread, call);
    } else {
        unsigned alignment = hd_ir_argument_alignment(call, 0);
        if (!LLVMIsAMemSetInst(call))
            alignment = HD_MIN(alignment, hd_ir_argument_alignment(call, 1));
        hd_warp_copy(thread, hd_warp_value(thread, to), from, length, alignment,
                     LLVMIsAMemMoveInst(call) &&
                         hd_warp_home(thread->source, source) == HD_HOME_COMMON);
    }
}

/* ---- Whole values ---- */

static LLVMValueRef access_register(HdWarpThread *thread, LLVMValueRef instruction,
                                    LLVMValueRef variable)
{
    LLVMValueRef own = hd_warp_value(thread, variable);
    if (LLVMIsALoadInst(instruction))
        return LLVMBuildLoad2(thread->builder, LLVMGetAllocatedType(own), own, "");
    LLVMBuildStore(thread->builder, hd_warp_value(thread, LLVMGetOperand(instruction, 0)), own);
    return NULL;
}

static LLVMValueRef access_whole(HdWarpThread *thread, LLVMValueRef instruction,
                                 LLVMValueRef pointer)
{
    /* Threads that each did a volatile or atomic load could disagree about a uniform value. */
    if (hd_ir_has_effects(instruction) && hd_warp_home(thread->source, pointer) == HD_HOME_COMMON)
        return hd_warp_once(thread, instruction);
    LLVMValueRef result = hd_warp_repeat(thread, instruction);
    if (LLVMIsALoadInst(result))
        note_if_read_only(thread, result, pointer);
    return result;
}

bool hd_warp_access_memory(HdWarpThread *thread, LLVMValueRef instruction, LLVMValueRef *result)
{
    bool is_store = LLVMIsAStoreInst(instruction) != NULL;
    LLVMValueRef pointer =
        is_store || LLVMIsALoadInst(instruction) ? LLVMGetOperand(instruction, is_store) : NULL;
    HdAccess access;
    if (pointer && hd_warp_home(thread->source, pointer) == HD_HOME_REGISTER)
        *result = access_register(thread, instruction, pointer);
    else if (hd_warp_read_access(thread->module, instruction, &access))
        *result = access_lane(thread, &access);
    else if (pointer)
        *result = access_whole(thread, instruction, pointer);
    else if (LLVMIsAFenceInst(instruction))
        hd_warp_repeat(thread, instruction);
    else if (LLVMIsAtomic(instruction))
        *result = hd_warp_once(thread, instruction);
    else if (LLVMIsAMemIntrinsic(instruction))
        copy_or_fill(thread, instruction);
    else
        return false;
    return true;
}
