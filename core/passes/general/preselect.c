/* Exposes constants, global addresses and address arithmetic as instructions, each built once and
 * outside loops. It changes no branch, and passes over unreachable blocks. Most of LLVM's passes
 * fold these instructions back, so it runs last. */
#include "passes/general/preselect.h"

#include "ir/edit.h"

enum { LAST_ADDRESS_SPACE = (1 << 24) - 1 };

static const HdPassOption options[] = {
    [HD_PRESELECT_EXPRESSIONS] = {"expressions", 1, 0, 1,
                                  "turn constant expressions into instructions"},
    [HD_PRESELECT_GLOBALS] = {"globals", 1, 0, 1, "put the addresses of globals into values"},
    [HD_PRESELECT_SPLIT] = {"split", 1, 0, 1, "break GEPs into steps of one index"},
    [HD_PRESELECT_HOIST] = {"hoist", 1, 0, 1, "build values outside the loops that use them"},
    [HD_PRESELECT_INTEGER_BITS] = {"integer_bits", 0, 0, 64,
                                   "the bits of a signed immediate; 0 for no limit"},
    [HD_PRESELECT_POOL] = {"pool", 0, 0, 1, "load floats from a pool"},
    [HD_PRESELECT_POOL_VECTORS] = {"pool_vectors", 1, 0, 1, "pool vectors too"},
    [HD_PRESELECT_FLOAT_BITS] = {"float_bits", 0, 0, 64,
                                 "the leading bits of a float that an immediate holds"},
    [HD_PRESELECT_POOL_SPACE] = {"pool_space", 0, 0, LAST_ADDRESS_SPACE,
                                 "the address space of the pool"},
    [HD_PRESELECT_POOL_BYTES] = {"pool_bytes", INT64_MAX, 0, INT64_MAX,
                                 "the size of that address space, other globals included"},
};

typedef struct Operand {
    LLVMValueRef user;
    unsigned index;
} Operand;

typedef HD_LIST(Operand) Operands;

static bool expose_operand(HdExposer *exposer, LLVMValueRef user, unsigned index)
{
    LLVMValueRef operand = LLVMGetOperand(user, index);
    if (!hd_is_exposable(exposer, operand))
        return false;
    LLVMValueRef value = hd_expose(exposer, operand, hd_operand_role(user, index));
    LLVMSetOperand(user, index, value);
    return value != operand;
}

static bool expose_instruction(HdExposer *exposer, LLVMValueRef instruction)
{
    unsigned count = LLVMGetNumOperands(instruction);
    bool has_steps = count > 2 && LLVMIsAGetElementPtrInst(instruction);
    LLVMValueRef address = has_steps ? hd_expose_steps(exposer, instruction) : NULL;
    if (address) {
        hd_ir_replace(instruction, address);
        return true;
    }
    bool changed = false;
    for (unsigned i = 0; i < count; i++)
        changed |= expose_operand(exposer, instruction, i);
    return changed;
}

/* For each block's index, the constants that phis take from it. */
static Operands *find_outgoing(HdArena *arena, const HdCfg *cfg)
{
    Operands *outgoing = hd_new_array(arena, Operands, cfg->blocks.count);
    HD_EACH (b, cfg->blocks) {
        HD_EACH_PHI (phi, cfg->blocks.items[b]->ref) {
            for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
                const HdBlock *from = hd_cfg_block(cfg, LLVMGetIncomingBlock(phi, i));
                if (from && LLVMIsConstant(LLVMGetIncomingValue(phi, i)))
                    hd_push(arena, &outgoing[from->index], (Operand){phi, i});
            }
        }
    }
    return outgoing;
}

static bool expose_block(HdExposer *exposer, const HdBlock *block, const Operands *outgoing)
{
    bool changed = false;
    for (LLVMValueRef next = hd_ir_first_non_phi(block->ref); next;) {
        LLVMValueRef instruction = next;
        next = LLVMGetNextInstruction(instruction);
        hd_exposer_move(exposer, block, instruction);
        changed |= expose_instruction(exposer, instruction);
    }
    /* The exposer is now at the terminator. Sharing gives repeated edges the one value that a phi
     * must have for them. */
    HD_EACH (i, *outgoing)
        changed |= expose_operand(exposer, outgoing->items[i].user, outgoing->items[i].index);
    return changed;
}

static bool preselect(HdPassRun *run, LLVMValueRef function)
{
    if (!run->state)
        run->state = hd_new(run->arena, HdPool);
    HdArena arena = {0};
    HdExposer exposer = hd_exposer_create(run, run->state, &arena, function);
    const Operands *outgoing = find_outgoing(&arena, exposer.cfg);
    bool changed = false;
    HD_EACH (i, exposer.cfg->blocks) {
        HdBlock *block = exposer.cfg->tree[i];
        changed |= expose_block(&exposer, block, &outgoing[block->index]);
    }
    hd_arena_release(&arena);
    return changed;
}

const HdPass hd_pass_preselect = {
    .name = "preselect",
    .summary = "exposes constants, global addresses and address arithmetic as instructions",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = preselect,
};
