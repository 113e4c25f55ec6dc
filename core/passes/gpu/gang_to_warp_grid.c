/* gang-to-warp: the grid operations that `spread` leaves, above all the barrier for a whole GPU. */
#include <string.h>

#include "ir/gang.h"
#include "passes/gpu/gang_to_warp.h"

static void meet_in_block(HdWarpThread *thread)
{
    hd_warp_nvvm(thread->builder, "barrier.cta.sync.all", (LLVMValueRef[]){hd_warp_int(thread, 0)},
                 1);
}

/* A block's barrier orders its threads' accesses with those of its first thread, and that one's
 * fences round a relaxed count make a release and an acquire for the whole GPU. The blocks add up
 * to 2^31 between them, so the last one flips the top bit and leaves the count ready for reuse. */
static void meet_in_grid(HdWarpThread *thread)
{
    LLVMBuilderRef builder = thread->builder;
    unsigned scope = LLVMGetSyncScopeID(thread->module->run->context, "device", strlen("device"));
    hd_warp_need_workspace(thread, HD_GRID_BARRIER_BYTES);
    meet_in_block(thread);
    LLVMBasicBlockRef after = hd_ir_next_block(thread->builder, "");
    LLVMBasicBlockRef leave = hd_ir_next_block(thread->builder, "grid.leave");
    LLVMBasicBlockRef wait = hd_ir_next_block(thread->builder, "grid.wait");
    LLVMBasicBlockRef arrive = hd_ir_next_block(thread->builder, "grid.arrive");
    LLVMBuildCondBr(builder,
                    LLVMBuildIsNull(builder, hd_warp_register(builder, "read.ptx.sreg.tid.x"), ""),
                    arrive, after);

    LLVMPositionBuilderAtEnd(builder, arrive);
    LLVMValueRef is_first =
        LLVMBuildIsNull(builder, hd_warp_register(builder, "read.ptx.sreg.ctaid.x"), "");
    LLVMValueRef rest = LLVMBuildSub(builder, hd_warp_int(thread, INT32_MIN + 1),
                                     hd_warp_register(builder, "read.ptx.sreg.nctaid.x"), "");
    LLVMValueRef share = LLVMBuildSelect(builder, is_first, rest, hd_warp_int(thread, 1), "");
    LLVMBuildFenceSyncScope(builder, LLVMAtomicOrderingAcquireRelease, scope, "");
    LLVMValueRef before =
        LLVMBuildAtomicRMWSyncScope(builder, LLVMAtomicRMWBinOpAdd, thread->workspace, share,
                                    LLVMAtomicOrderingMonotonic, scope);
    LLVMBuildBr(builder, wait);

    LLVMPositionBuilderAtEnd(builder, wait);
    LLVMValueRef now = LLVMBuildLoad2(builder, thread->module->int32, thread->workspace, "");
    LLVMSetOrdering(now, LLVMAtomicOrderingMonotonic);
    LLVMSetAtomicSyncScopeID(now, scope);
    LLVMValueRef has_flipped = LLVMBuildICmp(
        builder, LLVMIntSLT, LLVMBuildXor(builder, before, now, ""), hd_warp_int(thread, 0), "");
    LLVMBuildCondBr(builder, has_flipped, leave, wait);

    LLVMPositionBuilderAtEnd(builder, leave);
    LLVMBuildFenceSyncScope(builder, LLVMAtomicOrderingAcquireRelease, scope, "");
    LLVMBuildBr(builder, after);
    LLVMPositionBuilderAtEnd(builder, after);
    meet_in_block(thread);
}

LLVMValueRef hd_warp_grid_operation(HdWarpThread *thread, LLVMValueRef call)
{
    switch (hd_gang_op(call)) {
    case HD_GANG_GRID_WARP:
        return thread->warp;
    case HD_GANG_GRID_WARPS:
        return thread->warps;
    case HD_GANG_GRID_WORKSPACE:
        return hd_access_offset_by(thread->builder, thread->workspace,
                                   hd_gang_scratch_offset(thread->source->gang));
    default:
        (thread->is_alone ? hd_warp_meet : meet_in_grid)(thread);
        return NULL;
    }
}
