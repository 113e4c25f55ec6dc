/* LLVM's live intervals cost a function's values times its blocks, and its hoisting and its pool of
 * constants cost the square of their number. So a very long function is compiled in parts.
 *
 * A part has one way in, and returns the number of the way out that it took. Values pass between
 * parts through a frame on the first function's stack. */
#include "codegen/long_functions.h"

#include <assert.h>
#include <llvm-c/DebugInfo.h>
#include <llvm-c/Target.h>

#include "base/text.h"
#include "ir/cfg.h"
#include "ir/edit.h"

/* A store, a call or a branch weighs more, because the rest is ordered against it. */
enum { EFFECT_WEIGHT = 8, LOOP_WEIGHT = 40 };
/* By weight. Only a loop that is longer than LONGEST_WHOLE_LOOP gets a call in it. */
enum {
    LONGEST_WHOLE = 32000,
    LONGEST_WHOLE_LOOP = 12000,
    LONGEST_PART = 4000,
    SHORTEST_PART = 400
};

typedef struct Part {
    int64_t weight;
    LLVMValueRef function, frame;
    LLVMValueRef exits; /* the switch that follows its call */
    HdMap returns;      /* the block that returns, for each one that it leaves for */
} Part;

typedef struct Split {
    HdArena arena;
    LLVMBuilderRef builder;
    LLVMContextRef context;
    LLVMTargetDataRef layout;
    const HdCfg *cfg;
    Part rest;   /* what stays in the function */
    HdMap parts; /* by block */
    HdMap doors; /* for a block, the one in the rest by which other parts come to it */
    HdMap slots; /* for a value that another part uses, its offset in the frame */
    HdMap loads; /* for a block, a map from such values to their loads at its top */
    uint64_t frame_size;
    unsigned frame_alignment;
} Split;

/* A run of blocks that goes into a part whole: a loop, or a block that is in no short loop. */
typedef struct Unit {
    const HdBlock *first;
    int64_t weight;
    bool must_stay;
} Unit;

static Part *part_of(const Split *split, LLVMBasicBlockRef block)
{
    return hd_map_get(&split->parts, block);
}

int64_t hd_instruction_weight(LLVMValueRef instruction)
{
    return hd_ir_has_effects(instruction) ? EFFECT_WEIGHT : 1;
}

int64_t hd_block_weight(LLVMBasicBlockRef block)
{
    int64_t weight = 0;
    HD_EACH_INSTRUCTION (instruction, block)
        weight += hd_instruction_weight(instruction);
    return weight;
}

static bool must_stay(LLVMBasicBlockRef block)
{
    /* Most of a wide switch's cases would be outside its part, and each would cost a return. */
    enum { MOST_SUCCESSORS = 16 };
    if (LLVMGetNumSuccessors(LLVMGetBasicBlockTerminator(block)) > MOST_SUCCESSORS)
        return true;
    HD_EACH_INSTRUCTION (instruction, block)
        if (LLVMIsAReturnInst(instruction) || LLVMIsAAllocaInst(instruction) ||
            hd_ir_calls_intrinsic(instruction, "llvm.lifetime.start") ||
            hd_ir_calls_intrinsic(instruction, "llvm.lifetime.end") ||
            hd_ir_calls_intrinsic(instruction, "llvm.stacksave") ||
            hd_ir_calls_intrinsic(instruction, "llvm.stackrestore"))
            return true;
    return false;
}

static void add_to_unit(Unit *whole, const Unit *unit)
{
    whole->weight += unit->weight;
    whole->must_stay |= unit->must_stay;
}

/* The unit of each block, by its index. */
static const Unit **find_units(Split *split)
{
    const HdCfg *cfg = split->cfg;
    Unit *blocks = hd_new_array(&split->arena, Unit, cfg->blocks.count);
    Unit *loops = hd_new_array(&split->arena, Unit, cfg->blocks.count); /* by header */
    HD_EACH (i, cfg->blocks) {
        const HdBlock *block = cfg->blocks.items[i];
        blocks[i] = (Unit){block, hd_block_weight(block->ref), i == 0 || must_stay(block->ref)};
        loops[i].first = block;
        if (block->loop)
            add_to_unit(&loops[block->loop->header->index], &blocks[i]);
    }
    HD_EACH (i, cfg->loops) {
        const HdLoop *loop = cfg->loops.items[i];
        loops[loop->header->index].weight += LOOP_WEIGHT;
        if (loop->parent)
            add_to_unit(&loops[loop->parent->header->index], &loops[loop->header->index]);
    }
    const Unit **units = hd_new_array(&split->arena, const Unit *, cfg->blocks.count);
    HD_EACH (i, cfg->blocks) {
        const HdLoop *loop = cfg->blocks.items[i]->loop;
        bool is_header = loop && loop->header->index == i;
        const HdLoop *outer = is_header ? loop->parent : loop;
        if (outer && loops[outer->header->index].weight <= LONGEST_WHOLE_LOOP)
            units[i] = units[outer->header->index];
        else
            units[i] = is_header && loops[i].weight <= LONGEST_WHOLE_LOOP ? &loops[i] : &blocks[i];
    }
    return units;
}

/* The part that every way into a unit comes from; NULL if there is no such part yet. */
static Part *sole_source(const Split *split, const Unit **units, const Unit *unit)
{
    Part *source = NULL;
    HD_EACH (i, unit->first->predecessors) {
        const HdBlock *from = unit->first->predecessors.items[i];
        if (units[from->index] == unit)
            continue;
        Part *part = part_of(split, from->ref);
        if (!part || part == &split->rest || (source && part != source))
            return NULL;
        source = part;
    }
    return source;
}

static Part *choose_part(Split *split, const Unit **units, const Unit *unit)
{
    if (unit->must_stay)
        return &split->rest;
    Part *part = sole_source(split, units, unit);
    if (!part || part->weight >= LONGEST_PART)
        part = hd_new(&split->arena, Part);
    part->weight += unit->weight;
    return part;
}

static void choose_parts(Split *split)
{
    const Unit **units = find_units(split);
    HD_EACH (i, split->cfg->blocks) {
        const Unit *unit = units[i];
        hd_map_put(&split->arena, &split->parts, split->cfg->blocks.items[i]->ref,
                   unit->first->index == i ? choose_part(split, units, unit)
                                           : part_of(split, unit->first->ref));
    }
    HD_EACH (i, split->cfg->blocks) {
        LLVMBasicBlockRef block = split->cfg->blocks.items[i]->ref;
        if (part_of(split, block)->weight < SHORTEST_PART)
            hd_map_put(&split->arena, &split->parts, block, &split->rest);
    }
}

/* Appends a block, and puts the builder in it. */
static LLVMBasicBlockRef begin_block(Split *split, Part *part)
{
    LLVMBasicBlockRef block = LLVMAppendBasicBlockInContext(split->context, part->function, "");
    hd_map_put(&split->arena, &split->parts, block, part);
    LLVMPositionBuilderAtEnd(split->builder, block);
    return block;
}

static void copy_attributes(Split *split, LLVMValueRef from, LLVMValueRef to)
{
    LLVMAttributeIndex index = LLVMAttributeFunctionIndex;
    unsigned count = LLVMGetAttributeCountAtIndex(from, index);
    LLVMAttributeRef *attributes = hd_new_array(&split->arena, LLVMAttributeRef, count);
    LLVMGetAttributesAtIndex(from, index, attributes);
    for (unsigned i = 0; i < count; i++)
        if (attributes[i] != hd_ir_attribute(from, index, "memory") &&
            attributes[i] != hd_ir_attribute(from, index, "noreturn"))
            LLVMAddAttributeAtIndex(to, index, attributes[i]);
}

/* Makes a part's function, without a body, and the block that calls it. */
static void declare_part(Split *split, Part *part)
{
    LLVMValueRef whole = split->rest.function;
    LLVMTypeRef pointer = LLVMTypeOf(split->rest.frame);
    LLVMTypeRef type = LLVMFunctionType(LLVMInt32TypeInContext(split->context), &pointer, 1, false);
    const char *name = hd_format(&split->arena, "%s.part", LLVMGetValueName2(whole, &(size_t){0}));
    part->function = LLVMAddFunction(LLVMGetGlobalParent(whole), name, type);
    part->frame = LLVMGetParam(part->function, 0);
    LLVMSetLinkage(part->function, LLVMInternalLinkage);
    copy_attributes(split, whole, part->function);
    hd_ir_add_attribute(part->function, 1, "noalias", 0);

    LLVMBasicBlockRef nowhere = begin_block(split, &split->rest);
    LLVMBuildUnreachable(split->builder);
    begin_block(split, &split->rest);
    LLVMValueRef exit =
        LLVMBuildCall2(split->builder, type, part->function, &split->rest.frame, 1, "");
    part->exits = LLVMBuildSwitch(split->builder, exit, nowhere, 0);
}

/* Returns its offset. */
static LLVMValueRef new_slot(Split *split, LLVMTypeRef type)
{
    unsigned alignment = LLVMABIAlignmentOfType(split->layout, type);
    uint64_t offset = (split->frame_size + alignment - 1) / alignment * alignment;
    split->frame_size = offset + LLVMABISizeOfType(split->layout, type);
    split->frame_alignment = HD_MAX(split->frame_alignment, alignment);
    return LLVMConstInt(LLVMInt64TypeInContext(split->context), offset, false);
}

/* Its address, for the part that the builder is in. */
static LLVMValueRef reach_slot(Split *split, LLVMValueRef slot)
{
    return LLVMBuildInBoundsGEP2(split->builder, LLVMInt8TypeInContext(split->context),
                                 part_of(split, LLVMGetInsertBlock(split->builder))->frame, &slot,
                                 1, "");
}

/* Replaces a phi with one that takes from `landing` what came from other parts. */
static void land_phi(Split *split, LLVMValueRef phi, LLVMBasicBlockRef landing)
{
    LLVMBuilderRef builder = split->builder;
    LLVMValueRef slot = new_slot(split, LLVMTypeOf(phi));
    LLVMPositionBuilderBefore(builder, phi);
    LLVMValueRef fresh = LLVMBuildPhi(builder, LLVMTypeOf(phi), "");
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
        LLVMBasicBlockRef from = LLVMGetIncomingBlock(phi, i);
        if (part_of(split, from) == part_of(split, landing)) {
            hd_ir_add_incoming(fresh, LLVMGetIncomingValue(phi, i), from);
        } else {
            LLVMPositionBuilderBefore(builder, LLVMGetBasicBlockTerminator(from));
            LLVMBuildStore(builder, LLVMGetIncomingValue(phi, i), reach_slot(split, slot));
        }
    }
    LLVMPositionBuilderAtEnd(builder, landing);
    hd_ir_add_incoming(fresh, LLVMBuildLoad2(builder, LLVMTypeOf(phi), reach_slot(split, slot), ""),
                       landing);
    hd_ir_replace(phi, fresh);
}

static bool is_entered_from_outside(const Split *split, const HdBlock *block)
{
    HD_EACH (i, block->predecessors)
        if (part_of(split, block->predecessors.items[i]->ref) != part_of(split, block->ref))
            return true;
    return false;
}

static void make_door(Split *split, LLVMBasicBlockRef block)
{
    Part *part = part_of(split, block);
    LLVMBasicBlockRef landing = begin_block(split, part);
    hd_map_put(&split->arena, &split->doors, block,
               part->exits ? LLVMGetInstructionParent(part->exits) : landing);
    if (!part->exits)
        LLVMMoveBasicBlockBefore(landing, block);
    for (LLVMValueRef phi = LLVMGetFirstInstruction(block), next; LLVMIsAPHINode(phi); phi = next) {
        next = LLVMGetNextInstruction(phi);
        land_phi(split, phi, landing);
    }
    LLVMPositionBuilderAtEnd(split->builder, landing);
    LLVMBuildBr(split->builder, block);
}

/* Where a part must jump to reach a door. */
static LLVMBasicBlockRef way_to(Split *split, Part *part, LLVMBasicBlockRef door)
{
    if (part == &split->rest)
        return door;
    LLVMBasicBlockRef way = hd_map_get(&part->returns, door);
    if (!way) {
        LLVMValueRef number = LLVMConstInt(LLVMInt32TypeInContext(split->context),
                                           LLVMGetNumSuccessors(part->exits), false);
        LLVMAddCase(part->exits, number, door);
        way = begin_block(split, part);
        LLVMBuildRet(split->builder, number);
        hd_map_put(&split->arena, &part->returns, door, way);
    }
    return way;
}

static void move_block(Split *split, LLVMBasicBlockRef block)
{
    Part *part = part_of(split, block);
    if (part != &split->rest) {
        LLVMRemoveBasicBlockFromParent(block);
        LLVMAppendExistingBasicBlock(part->function, block);
    }
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(block);
    for (unsigned i = 0; i < LLVMGetNumSuccessors(branch); i++) {
        LLVMBasicBlockRef to = LLVMGetSuccessor(branch, i);
        if (part_of(split, to) != part)
            LLVMSetSuccessor(branch, i, way_to(split, part, hd_map_get(&split->doors, to)));
    }
}

static LLVMValueRef slot_of(Split *split, LLVMValueRef value)
{
    LLVMValueRef slot = hd_map_get(&split->slots, value);
    if (!slot) {
        slot = new_slot(split, LLVMTypeOf(value));
        hd_map_put(&split->arena, &split->slots, value, slot);
        hd_ir_position_after(split->builder, LLVMIsAArgument(value) ? split->rest.frame : value);
        LLVMBuildStore(split->builder, value, reach_slot(split, slot));
    }
    return slot;
}

/* Whether a value is an address at a constant offset from another. Those are hoisted by the
 * thousand, and each use can compute its own for nothing. */
static bool is_offset(LLVMValueRef value)
{
    if (!LLVMIsAGetElementPtrInst(value) || LLVMIsAConstant(LLVMGetOperand(value, 0)))
        return false;
    for (int i = 1; i < LLVMGetNumOperands(value); i++)
        if (!LLVMIsAConstant(LLVMGetOperand(value, i)))
            return false;
    return true;
}

static LLVMValueRef load_at_top(Split *split, LLVMBasicBlockRef block, LLVMValueRef value)
{
    HdMap *loads = hd_map_get(&split->loads, block);
    if (!loads) {
        loads = hd_new(&split->arena, HdMap);
        hd_map_put(&split->arena, &split->loads, block, loads);
    }
    LLVMValueRef load = hd_map_get(loads, value);
    if (!load) {
        LLVMValueRef slot = slot_of(split, value);
        LLVMPositionBuilderBefore(split->builder, hd_ir_first_non_phi(block));
        load = LLVMBuildLoad2(split->builder, LLVMTypeOf(value), reach_slot(split, slot), "");
        hd_map_put(&split->arena, loads, value, load);
    }
    return load;
}

/* NULL for a constant, and for what else belongs to no part. */
static const Part *home_of(const Split *split, LLVMValueRef value)
{
    if (LLVMIsAInstruction(value))
        return part_of(split, LLVMGetInstructionParent(value));
    return LLVMIsAArgument(value) && LLVMGetParamParent(value) == split->rest.function
               ? &split->rest
               : NULL;
}

/* A part loads a value once, on entry, so that its loops find it in a register. */
static void import_operands(Split *split, LLVMValueRef instruction)
{
    LLVMBasicBlockRef block = LLVMGetInstructionParent(instruction);
    const Part *part = part_of(split, block);
    assert(part);
    for (int i = 0; i < LLVMGetNumOperands(instruction); i++) {
        LLVMValueRef value = LLVMGetOperand(instruction, i);
        const Part *home = home_of(split, value);
        if (!home || home == part)
            continue;
        LLVMBasicBlockRef top = block;
        if (part != &split->rest)
            top = LLVMGetEntryBasicBlock(part->function);
        else if (LLVMIsAPHINode(instruction))
            top = LLVMGetIncomingBlock(instruction, i);
        if (is_offset(value) && !LLVMIsAPHINode(instruction)) {
            LLVMValueRef base = LLVMGetOperand(value, 0), copy = LLVMInstructionClone(value);
            if (home_of(split, base) != part)
                LLVMSetOperand(copy, 0, load_at_top(split, top, base));
            LLVMPositionBuilderBefore(split->builder, instruction);
            LLVMInsertIntoBuilder(split->builder, copy);
            LLVMSetOperand(instruction, i, copy);
        } else {
            LLVMSetOperand(instruction, i, load_at_top(split, top, value));
        }
    }
}

bool hd_is_long_function(LLVMValueRef function)
{
    int64_t weight = 0;
    HD_EACH_BLOCK (block, function)
        weight += hd_block_weight(block);
    return weight > LONGEST_WHOLE && !LLVMGetSubprogram(function);
}

void hd_split_long_function(LLVMBuilderRef builder, LLVMValueRef function)
{
    LLVMModuleRef module = LLVMGetGlobalParent(function);
    Split split = {.builder = builder,
                   .context = LLVMGetModuleContext(module),
                   .layout = LLVMGetModuleDataLayout(module),
                   .rest.function = function,
                   .frame_alignment = 1};
    split.cfg = hd_cfg_build(&split.arena, function);
    choose_parts(&split);
    HD_LIST(LLVMBasicBlockRef) blocks = {0};
    HD_EACH_BLOCK (block, function)
        hd_push(&split.arena, &blocks, block);

    hd_ir_position_before(builder, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function)));
    split.rest.frame = LLVMBuildAlloca(builder, LLVMInt8TypeInContext(split.context), "frame");
    HD_EACH (i, blocks)
        if (!part_of(&split, blocks.items[i])->function)
            declare_part(&split, part_of(&split, blocks.items[i]));
    HD_EACH (i, split.cfg->blocks)
        if (is_entered_from_outside(&split, split.cfg->blocks.items[i]))
            make_door(&split, split.cfg->blocks.items[i]->ref);
    HD_EACH (i, blocks)
        move_block(&split, blocks.items[i]);
    HD_EACH (i, blocks)
        HD_EACH_INSTRUCTION (instruction, blocks.items[i])
            import_operands(&split, instruction);
    LLVMSetOperand(split.rest.frame, 0,
                   LLVMConstInt(LLVMInt64TypeInContext(split.context), split.frame_size, false));
    LLVMSetAlignment(split.rest.frame, split.frame_alignment);
    hd_arena_release(&split.arena);
}
