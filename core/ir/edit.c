#include "ir/edit.h"

#include <llvm-c/DebugInfo.h>
#include <string.h>

#include "ir/globals.h"

void hd_ir_position_before(LLVMBuilderRef builder, LLVMValueRef instruction)
{
    /* Before its debug records too, which a phi may not follow. */
    LLVMPositionBuilderBeforeInstrAndDbgRecords(builder, instruction);
    LLVMSetCurrentDebugLocation2(builder, LLVMInstructionGetDebugLoc(instruction));
}

void hd_ir_position_after(LLVMBuilderRef builder, LLVMValueRef instruction)
{
    LLVMPositionBuilderBefore(builder,
                              LLVMIsAPHINode(instruction)
                                  ? hd_ir_first_non_phi(LLVMGetInstructionParent(instruction))
                                  : LLVMGetNextInstruction(instruction));
    LLVMSetCurrentDebugLocation2(builder, LLVMInstructionGetDebugLoc(instruction));
}

LLVMValueRef hd_ir_first_non_phi(LLVMBasicBlockRef block)
{
    LLVMValueRef instruction = LLVMGetFirstInstruction(block);
    while (LLVMIsAPHINode(instruction))
        instruction = LLVMGetNextInstruction(instruction);
    return instruction;
}

LLVMValueRef hd_ir_first_place(LLVMBasicBlockRef block)
{
    LLVMValueRef first = hd_ir_first_non_phi(block);
    bool is_pad = LLVMIsALandingPadInst(first) || LLVMIsAFuncletPadInst(first) ||
                  LLVMIsACatchSwitchInst(first);
    return is_pad ? LLVMGetNextInstruction(first) : first;
}

LLVMValueRef hd_ir_first_non_alloca(LLVMValueRef function)
{
    LLVMValueRef instruction = LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function));
    while (LLVMIsAAllocaInst(instruction))
        instruction = LLVMGetNextInstruction(instruction);
    return instruction;
}

void hd_ir_add_incoming(LLVMValueRef phi, LLVMValueRef value, LLVMBasicBlockRef from)
{
    LLVMAddIncoming(phi, &value, &from, 1);
}

LLVMValueRef hd_ir_incoming(LLVMValueRef phi, LLVMBasicBlockRef from)
{
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++)
        if (LLVMGetIncomingBlock(phi, i) == from)
            return LLVMGetIncomingValue(phi, i);
    return NULL;
}

void hd_ir_redirect(LLVMBasicBlockRef block, LLVMBasicBlockRef old, LLVMBasicBlockRef fresh)
{
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(block);
    for (unsigned i = 0; i < LLVMGetNumSuccessors(branch); i++)
        if (LLVMGetSuccessor(branch, i) == old)
            LLVMSetSuccessor(branch, i, fresh);
}

void hd_ir_reopen(LLVMBuilderRef builder, LLVMBasicBlockRef block)
{
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(block);
    LLVMSetCurrentDebugLocation2(builder, LLVMInstructionGetDebugLoc(branch));
    LLVMInstructionEraseFromParent(branch);
    LLVMPositionBuilderAtEnd(builder, block);
}

/* Inserts an instruction that is in no block, under the name and location of `model`. */
static void insert_as(LLVMBuilderRef builder, LLVMValueRef instruction, LLVMValueRef model)
{
    LLVMSetCurrentDebugLocation2(builder, LLVMInstructionGetDebugLoc(model));
    LLVMInsertIntoBuilderWithName(builder, instruction, hd_ir_name(model));
}

static LLVMValueRef empty_phi_like(LLVMBuilderRef builder, LLVMValueRef model)
{
    LLVMSetCurrentDebugLocation2(builder, LLVMInstructionGetDebugLoc(model));
    return LLVMBuildPhi(builder, LLVMTypeOf(model), hd_ir_name(model));
}

LLVMBasicBlockRef hd_ir_split_before(LLVMBuilderRef builder, LLVMValueRef instruction)
{
    LLVMBasicBlockRef tail = LLVMGetInstructionParent(instruction);
    LLVMBasicBlockRef head =
        LLVMInsertBasicBlockInContext(LLVMGetBuilderContext(builder), tail, "");
    /* Without its terminator, the block has no successors whose phis this would rewrite. */
    LLVMValueRef last = LLVMGetBasicBlockTerminator(tail);
    LLVMInstructionRemoveFromParent(last);
    LLVMReplaceAllUsesWith(LLVMBasicBlockAsValue(tail), LLVMBasicBlockAsValue(head));
    LLVMPositionBuilderAtEnd(builder, tail);
    insert_as(builder, last, last);

    LLVMPositionBuilderAtEnd(builder, head);
    for (LLVMValueRef first; (first = LLVMGetFirstInstruction(tail)) != instruction;) {
        LLVMInstructionRemoveFromParent(first);
        insert_as(builder, first, first);
    }
    LLVMSetCurrentDebugLocation2(builder, LLVMInstructionGetDebugLoc(instruction));
    LLVMBuildBr(builder, tail);
    return head;
}

/* `edges` maps a former predecessor to the block that now stands for it. */
static void reroute_phis(LLVMBuilderRef builder, LLVMBasicBlockRef block, const HdMap *edges)
{
    for (LLVMValueRef phi = LLVMGetFirstInstruction(block), next; LLVMIsAPHINode(phi); phi = next) {
        next = LLVMGetNextInstruction(phi);
        LLVMPositionBuilderBefore(builder, phi);
        LLVMValueRef fresh = empty_phi_like(builder, phi);
        if (LLVMCanValueUseFastMathFlags(phi))
            LLVMSetFastMathFlags(fresh, LLVMGetFastMathFlags(phi));
        for (unsigned i = 0; i < LLVMCountIncoming(phi); i++)
            hd_ir_add_incoming(fresh, LLVMGetIncomingValue(phi, i),
                               hd_ir_copy_of_block(edges, LLVMGetIncomingBlock(phi, i)));
        hd_ir_replace(phi, fresh);
    }
}

LLVMBasicBlockRef hd_ir_split_edge(HdArena *arena, LLVMBuilderRef builder, LLVMBasicBlockRef from,
                                   LLVMBasicBlockRef to)
{
    LLVMBasicBlockRef edge = LLVMInsertBasicBlockInContext(LLVMGetBuilderContext(builder), to, "");
    hd_ir_redirect(from, to, edge);
    LLVMPositionBuilderAtEnd(builder, edge);
    LLVMSetCurrentDebugLocation2(builder,
                                 LLVMInstructionGetDebugLoc(LLVMGetBasicBlockTerminator(from)));
    LLVMBuildBr(builder, to);
    HdMap edges = {0};
    hd_map_put(arena, &edges, LLVMBasicBlockAsValue(from), LLVMBasicBlockAsValue(edge));
    reroute_phis(builder, to, &edges);
    return edge;
}

void hd_ir_isolate_invoke_results(HdArena *arena, LLVMBuilderRef builder, LLVMValueRef function)
{
    HdMap edges = {0};
    HdMap is_listed = {0};
    HD_LIST(LLVMBasicBlockRef) destinations = {0};
    HD_EACH_BLOCK (block, function) {
        LLVMValueRef invoke = LLVMIsAInvokeInst(LLVMGetBasicBlockTerminator(block));
        if (!invoke ||
            (!hd_ir_lanes(LLVMTypeOf(invoke)) && !hd_ir_is_aggregate(LLVMTypeOf(invoke))))
            continue;
        LLVMBasicBlockRef destination = LLVMGetNormalDest(invoke);
        LLVMBasicBlockRef edge =
            LLVMInsertBasicBlockInContext(LLVMGetBuilderContext(builder), destination, "");
        LLVMSetNormalDest(invoke, edge);
        LLVMPositionBuilderAtEnd(builder, edge);
        LLVMSetCurrentDebugLocation2(builder, LLVMInstructionGetDebugLoc(invoke));
        LLVMBuildBr(builder, destination);
        hd_map_put(arena, &edges, LLVMBasicBlockAsValue(block), LLVMBasicBlockAsValue(edge));
        if (!hd_map_get(&is_listed, destination))
            hd_push(arena, &destinations, destination);
        hd_map_put(arena, &is_listed, destination, destination);
    }
    HD_EACH (i, destinations)
        reroute_phis(builder, destinations.items[i], &edges);
}

static LLVMValueRef new_side(LLVMBuilderRef builder, LLVMBasicBlockRef join, const char *name)
{
    LLVMPositionBuilderAtEnd(
        builder, LLVMInsertBasicBlockInContext(LLVMGetBuilderContext(builder), join, name));
    return LLVMBuildBr(builder, join);
}

HdIfElse hd_ir_if_else(LLVMBuilderRef builder, LLVMValueRef instruction, LLVMValueRef condition)
{
    LLVMBasicBlockRef head = hd_ir_split_before(builder, instruction);
    HdIfElse sides;
    sides.then_end = new_side(builder, LLVMGetInstructionParent(instruction), "then");
    sides.else_end = new_side(builder, LLVMGetInstructionParent(instruction), "else");
    hd_ir_reopen(builder, head);
    LLVMBuildCondBr(builder, condition, LLVMGetInstructionParent(sides.then_end),
                    LLVMGetInstructionParent(sides.else_end));
    return sides;
}

LLVMValueRef hd_ir_join(LLVMBuilderRef builder, HdIfElse sides, LLVMValueRef then_value,
                        LLVMValueRef else_value)
{
    hd_ir_position_before(builder, hd_ir_first_non_phi(LLVMGetSuccessor(sides.then_end, 0)));
    LLVMValueRef phi = LLVMBuildPhi(builder, LLVMTypeOf(then_value), "");
    hd_ir_add_incoming(phi, then_value, LLVMGetInstructionParent(sides.then_end));
    hd_ir_add_incoming(phi, else_value, LLVMGetInstructionParent(sides.else_end));
    return phi;
}

HdBitLoop hd_ir_begin_bit_loop(LLVMBuilderRef builder, LLVMValueRef instruction, LLVMValueRef bits,
                               LLVMValueRef enters)
{
    HdBitLoop loop = {.before = hd_ir_split_before(builder, instruction)};
    loop.after = LLVMGetInstructionParent(instruction);
    loop.body = LLVMInsertBasicBlockInContext(LLVMGetBuilderContext(builder), loop.after, "lane");
    hd_ir_reopen(builder, loop.before);
    LLVMBuildCondBr(builder, enters, loop.body, loop.after);
    LLVMPositionBuilderAtEnd(builder, loop.body);
    loop.left = LLVMBuildPhi(builder, LLVMTypeOf(bits), "");
    hd_ir_add_incoming(loop.left, bits, loop.before);
    return loop;
}

void hd_ir_end_bit_loop(LLVMBuilderRef builder, const HdBitLoop *loop)
{
    LLVMValueRef next = hd_ir_clear_lowest_bit(builder, loop->left);
    hd_ir_add_incoming(loop->left, next, loop->body);
    LLVMBuildCondBr(builder, LLVMBuildIsNotNull(builder, next, ""), loop->body, loop->after);
    hd_ir_position_before(builder, LLVMGetFirstInstruction(loop->after));
}

LLVMValueRef hd_ir_copy_of(const HdMap *copies, LLVMValueRef value)
{
    LLVMValueRef copy = hd_map_get(copies, value);
    return copy ? copy : value;
}

LLVMBasicBlockRef hd_ir_copy_of_block(const HdMap *copies, LLVMBasicBlockRef block)
{
    return LLVMValueAsBasicBlock(hd_ir_copy_of(copies, LLVMBasicBlockAsValue(block)));
}

static void connect_copy(const HdMap *copies, LLVMValueRef original)
{
    LLVMValueRef copy = hd_map_get(copies, original);
    for (int i = 0; i < LLVMGetNumOperands(original); i++) {
        LLVMValueRef operand = hd_ir_copy_of(copies, LLVMGetOperand(original, i));
        if (LLVMIsAPHINode(original))
            hd_ir_add_incoming(copy, operand,
                               hd_ir_copy_of_block(copies, LLVMGetIncomingBlock(original, i)));
        else
            LLVMSetOperand(copy, i, operand);
    }
}

/* Tells a debugger of the copies' values as of the originals'. LLVM-C can neither clone a record
 * nor count its operands, so one that has a list of them is left out. */
static void copy_debug_values(LLVMDIBuilderRef debug, const HdMap *copies, LLVMValueRef original)
{
    for (LLVMDbgRecordRef record = LLVMGetFirstDbgRecord(original); record;
         record = LLVMGetNextDbgRecord(record)) {
        if (LLVMDbgRecordGetKind(record) != LLVMDbgRecordValue)
            continue;
        LLVMMetadataRef expression = LLVMDbgVariableRecordGetExpression(record);
        char *text =
            LLVMPrintValueToString(LLVMMetadataAsValue(LLVMGetValueContext(original), expression));
        LLVMValueRef value =
            strstr(text, "DW_OP_LLVM_arg") ? NULL : LLVMDbgVariableRecordGetValue(record, 0);
        LLVMDisposeMessage(text);
        if (value)
            LLVMDIBuilderInsertDbgValueRecordBefore(
                debug, hd_ir_copy_of(copies, value), LLVMDbgVariableRecordGetVariable(record),
                expression, LLVMDbgRecordGetDebugLoc(record), hd_map_get(copies, original));
    }
}

void hd_ir_clone_blocks(HdArena *arena, LLVMBuilderRef builder, HdMap *copies,
                        const LLVMBasicBlockRef *blocks, size_t count, LLVMBasicBlockRef before)
{
    HdValues originals = {0};
    for (size_t i = 0; i < count; i++) {
        LLVMValueRef label = LLVMBasicBlockAsValue(blocks[i]);
        LLVMBasicBlockRef block = LLVMInsertBasicBlockInContext(LLVMGetBuilderContext(builder),
                                                                before, hd_ir_name(label));
        hd_map_put(arena, copies, label, LLVMBasicBlockAsValue(block));
        LLVMPositionBuilderAtEnd(builder, block);
        HD_EACH_INSTRUCTION (original, blocks[i]) {
            if (hd_map_get(copies, original))
                continue;
            LLVMValueRef copy;
            if (LLVMIsAPHINode(original)) {
                copy = empty_phi_like(builder, original);
            } else {
                copy = LLVMInstructionClone(original);
                insert_as(builder, copy, original);
            }
            hd_map_put(arena, copies, original, copy);
            hd_push(arena, &originals, original);
        }
    }
    LLVMDIBuilderRef debug = LLVMCreateDIBuilder(hd_ir_builder_module(builder));
    HD_EACH (i, originals) {
        connect_copy(copies, originals.items[i]);
        copy_debug_values(debug, copies, originals.items[i]);
    }
    LLVMDisposeDIBuilder(debug);
}

/* The block that a use of a block's label branches from; NULL if it only takes the address. */
static LLVMBasicBlockRef edge_source(LLVMUseRef use)
{
    LLVMValueRef branch = LLVMIsAInstruction(LLVMGetUser(use));
    return branch ? LLVMGetInstructionParent(branch) : NULL;
}

/* What is left of a phi when its block keeps one edge, from `source`. NULL for a constant, which
 * stays in a phi so that a folder can still find its users. */
static LLVMValueRef sole_entry(LLVMValueRef phi, LLVMBasicBlockRef source)
{
    LLVMValueRef value = hd_ir_incoming(phi, source);
    return LLVMIsConstant(value) ? NULL : value;
}

static unsigned *edge_count(HdArena *arena, HdMap *counts, LLVMBasicBlockRef source)
{
    if (!hd_map_get(counts, source))
        hd_map_put(arena, counts, source, hd_new(arena, unsigned));
    return hd_map_get(counts, source);
}

/* Builds a phi with one entry for each edge that its block has. The counts start and end at 0. */
static LLVMValueRef rebuild_phi(HdArena *arena, LLVMBuilderRef builder, HdMap *counts,
                                LLVMValueRef phi)
{
    HD_EACH_USE (use, LLVMBasicBlockAsValue(LLVMGetInstructionParent(phi)))
        if (edge_source(use))
            ++*edge_count(arena, counts, edge_source(use));
    LLVMPositionBuilderBefore(builder, phi);
    LLVMValueRef fresh = empty_phi_like(builder, phi);
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
        LLVMBasicBlockRef source = LLVMGetIncomingBlock(phi, i);
        unsigned *count = hd_map_get(counts, source);
        if (count && *count) {
            --*count;
            hd_ir_add_incoming(fresh, LLVMGetIncomingValue(phi, i), source);
        }
    }
    return fresh;
}

static bool has_one_constant(LLVMValueRef phi)
{
    LLVMValueRef only = NULL;
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
        LLVMValueRef value = LLVMGetIncomingValue(phi, i);
        if (value == phi)
            continue;
        if (!LLVMIsConstant(value) || (only && only != value))
            return false;
        only = value;
    }
    return true;
}

/* Returns whether that leaves a phi with one constant. `counts` is scratch. */
static bool drop_stale_entries(HdArena *arena, LLVMBuilderRef builder, HdMap *counts,
                               LLVMBasicBlockRef block)
{
    LLVMValueRef next = LLVMGetFirstInstruction(block);
    if (!LLVMIsAPHINode(next))
        return false;
    unsigned edges = 0;
    LLVMBasicBlockRef source = NULL;
    HD_EACH_USE (use, LLVMBasicBlockAsValue(block))
        if (edge_source(use)) {
            source = edge_source(use);
            edges++;
        }
    bool is_constant = false;
    while (LLVMIsAPHINode(next) && LLVMCountIncoming(next) != edges) {
        LLVMValueRef phi = next;
        next = LLVMGetNextInstruction(phi);
        LLVMValueRef sole = edges == 1 ? sole_entry(phi, source) : NULL;
        LLVMValueRef value = sole ? sole : rebuild_phi(arena, builder, counts, phi);
        hd_ir_replace(phi, value);
        is_constant |= !sole && has_one_constant(value);
    }
    return is_constant;
}

static void discard(LLVMValueRef instruction)
{
    if (LLVMGetFirstUse(instruction))
        LLVMReplaceAllUsesWith(instruction, LLVMGetPoison(LLVMTypeOf(instruction)));
    LLVMInstructionEraseFromParent(instruction);
}

HdReach hd_ir_find_reach(HdArena *arena, LLVMValueRef function)
{
    HdReach reach = {0};
    HdMap is_reached = {0};
    hd_push(arena, &reach.live, LLVMGetEntryBasicBlock(function));
    hd_map_put(arena, &is_reached, reach.live.items[0], function);
    HD_EACH (i, reach.live) {
        LLVMValueRef branch = LLVMGetBasicBlockTerminator(reach.live.items[i]);
        for (unsigned s = LLVMGetNumSuccessors(branch); s-- > 0;) {
            LLVMBasicBlockRef successor = LLVMGetSuccessor(branch, s);
            size_t known = is_reached.count;
            hd_map_put(arena, &is_reached, successor, function);
            if (is_reached.count > known)
                hd_push(arena, &reach.live, successor);
        }
    }
    HD_EACH_BLOCK (block, function)
        if (!hd_map_get(&is_reached, block))
            hd_push(arena, &reach.dead, block);
    return reach;
}

bool hd_ir_erase_unreached(HdArena *arena, LLVMBuilderRef builder, const HdReach *reach)
{
    /* Then every branch to a block is a live edge. Each keeps an end to hold its debug records:
     * LLVM would hand those of an empty block to the next block that has its address. */
    HD_EACH (i, reach->dead) {
        discard(LLVMGetBasicBlockTerminator(reach->dead.items[i]));
        LLVMPositionBuilderAtEnd(builder, reach->dead.items[i]);
        LLVMBuildUnreachable(builder);
    }
    HdMap counts = {0};
    bool has_constant_phi = false;
    HD_EACH (i, reach->live)
        has_constant_phi |= drop_stale_entries(arena, builder, &counts, reach->live.items[i]);
    HD_EACH (i, reach->dead) {
        LLVMValueRef end = LLVMGetLastInstruction(reach->dead.items[i]);
        for (LLVMValueRef last; (last = LLVMGetPreviousInstruction(end));)
            discard(last);
        LLVMDeleteBasicBlock(reach->dead.items[i]);
    }
    return has_constant_phi;
}

void hd_ir_remove_unreachable(HdArena *arena, LLVMBuilderRef builder, LLVMValueRef function)
{
    HdReach reach = hd_ir_find_reach(arena, function);
    hd_ir_erase_unreached(arena, builder, &reach);
}

static LLVMAttributeRef function_attribute(LLVMValueRef function, const char *name)
{
    return hd_ir_attribute(function, LLVMAttributeFunctionIndex, name);
}

static bool call_has_effects(LLVMValueRef call)
{
    /* The attribute has two bits for each kind of memory, and the upper one means "writes". */
    const uint64_t writes = UINT64_C(0xAAAAAAAAAAAAAAAA);
    LLVMValueRef callee = LLVMIsAFunction(LLVMGetCalledValue(call));
    LLVMAttributeRef memory = callee ? function_attribute(callee, "memory") : NULL;
    return !memory || (LLVMGetEnumAttributeValue(memory) & writes) ||
           !function_attribute(callee, "willreturn") || !function_attribute(callee, "nounwind");
}

bool hd_ir_call_uses_memory(LLVMValueRef instruction)
{
    if (!LLVMIsACallInst(instruction))
        return false;
    LLVMValueRef callee = LLVMIsAFunction(LLVMGetCalledValue(instruction));
    LLVMAttributeRef memory = callee ? function_attribute(callee, "memory") : NULL;
    return !memory || LLVMGetEnumAttributeValue(memory) != 0;
}

bool hd_ir_is_plain_access(LLVMValueRef instruction)
{
    return (LLVMIsALoadInst(instruction) || LLVMIsAStoreInst(instruction)) &&
           !LLVMGetVolatile(instruction) &&
           LLVMGetOrdering(instruction) == LLVMAtomicOrderingNotAtomic;
}

bool hd_ir_has_effects(LLVMValueRef instruction)
{
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMCall:
        return call_has_effects(instruction);
    case LLVMLoad:
        return LLVMGetVolatile(instruction) ||
               LLVMGetOrdering(instruction) != LLVMAtomicOrderingNotAtomic;
    case LLVMStore:
    case LLVMFence:
    case LLVMAtomicRMW:
    case LLVMAtomicCmpXchg:
    case LLVMVAArg:
    case LLVMLandingPad:
    case LLVMCatchPad:
    case LLVMCleanupPad:
        return true;
    default:
        return LLVMIsATerminatorInst(instruction) != NULL;
    }
}

void hd_ir_replace(LLVMValueRef instruction, LLVMValueRef value)
{
    if (LLVMGetFirstUse(instruction))
        LLVMReplaceAllUsesWith(instruction, value);
    LLVMInstructionEraseFromParent(instruction);
}

static void keep(HdArena *arena, HdMap *is_live, HdValues *live, LLVMValueRef value)
{
    if (!LLVMIsAInstruction(value) || hd_map_get(is_live, value))
        return;
    hd_map_put(arena, is_live, value, value);
    hd_push(arena, live, value);
}

void hd_ir_erase_dead(HdArena *arena, LLVMValueRef function)
{
    HdMap is_live = {0};
    HdValues live = {0};
    HdValues candidates = {0};
    HD_EACH_BLOCK (block, function) {
        HD_EACH_INSTRUCTION (instruction, block) {
            if (hd_ir_has_effects(instruction))
                keep(arena, &is_live, &live, instruction);
            else
                hd_push(arena, &candidates, instruction);
        }
    }
    HD_EACH (i, live)
        for (int operand = 0; operand < LLVMGetNumOperands(live.items[i]); operand++)
            keep(arena, &is_live, &live, LLVMGetOperand(live.items[i], operand));
    for (size_t i = candidates.count; i-- > 0;)
        if (!hd_map_get(&is_live, candidates.items[i]))
            discard(candidates.items[i]);
}
