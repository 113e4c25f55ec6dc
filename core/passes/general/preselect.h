/* What the files of the preselect pass share. */
#ifndef HD_PASSES_GENERAL_PRESELECT_H
#define HD_PASSES_GENERAL_PRESELECT_H

#include "ir/cfg.h"
#include "passes/pass.h"

enum {
    HD_PRESELECT_EXPRESSIONS,
    HD_PRESELECT_GLOBALS,
    HD_PRESELECT_SPLIT,
    HD_PRESELECT_HOIST,
    HD_PRESELECT_INTEGER_BITS,
    HD_PRESELECT_POOL,
    HD_PRESELECT_POOL_VECTORS,
    HD_PRESELECT_FLOAT_BITS,
    HD_PRESELECT_POOL_SPACE,
    HD_PRESELECT_POOL_BYTES,
};

/* The module's constants in memory. A zeroed pool is ready. */
typedef struct HdPool {
    bool is_indexed;
    HdNames keys;
    HdMap globals; /* a constant and an address space -> the global that holds it there */
    HdMap sizes;   /* an address space -> the bytes of all its globals */
} HdPool;

/* Whether a type, such as i1 or i24, takes less room as a lane than alone. */
bool hd_is_padded(const HdPassRun *run, LLVMTypeRef scalar);
/* Whether the settings say that a number, or a vector of them, is loaded from memory. */
bool hd_pool_wants(const HdPassRun *run, LLVMValueRef constant);
/* A global that holds the constant; NULL if there is none and the pool is full. */
LLVMValueRef hd_pool_entry(HdPassRun *run, HdPool *pool, LLVMValueRef constant);
/* Loads an entry at the builder. */
LLVMValueRef hd_pool_load(HdPassRun *run, LLVMValueRef entry);
/* Whether an instruction is such a load. */
bool hd_pool_is_load(LLVMValueRef instruction);

/* What may become of a constant operand. */
typedef enum HdOperandRole {
    HD_OPERAND_FIXED,   /* nothing: the IR or the back end needs it as it is */
    HD_OPERAND_LITERAL, /* a number stays, since it selects better instructions */
    HD_OPERAND_FREE,
} HdOperandRole;

HdOperandRole hd_operand_role(LLVMValueRef instruction, unsigned index);

/* Builds values for one function. Users must come in preorder of the dominator tree, and from the
 * top of each block down. */
typedef struct HdExposer {
    HdPassRun *run;
    HdPool *pool;
    HdArena *arena;
    const HdCfg *cfg;
    /* By a block's index: itself, or a dominator if it is a catchswitch and can hold no more. */
    HdBlock **hosts;
    HdBlock **landings; /* by the index of a loop's header: where its invariants go */
    HdMap contents;     /* an expression or aggregate -> what it holds */
    HdNames steps;
    HdMap values; /* a constant or an interned step -> the value last built for it */
    HdBlock *block;
    LLVMValueRef user;
} HdExposer;

HdExposer hd_exposer_create(HdPassRun *run, HdPool *pool, HdArena *arena, LLVMValueRef function);
/* The values that follow are for this instruction of `block`; or, if that is its terminator, for
 * the edges that leave it too. */
void hd_exposer_move(HdExposer *exposer, const HdBlock *block, LLVMValueRef user);

/* Whether the settings would change a value, were it a free operand. */
bool hd_is_exposable(HdExposer *exposer, LLVMValueRef value);
/* What takes an operand's place: perhaps itself. */
LLVMValueRef hd_expose(HdExposer *exposer, LLVMValueRef value, HdOperandRole role);
/* The result of a GEP instruction, by steps of one index each; NULL if it must stay whole. */
LLVMValueRef hd_expose_steps(HdExposer *exposer, LLVMValueRef gep);

#endif
