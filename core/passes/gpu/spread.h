/* The parts of the `spread` pass, which spread.c describes. */
#ifndef HD_PASSES_GPU_SPREAD_H
#define HD_PASSES_GPU_SPREAD_H

#include "ir/cfg.h"
#include "ir/range.h"
#include "passes/pass.h"

enum { HD_MOST_LEVELS = 6 };

/* spread_memory.c: what instructions do to memory */

/* One instruction's use of one object. */
typedef struct HdTouch {
    LLVMValueRef instruction;
    LLVMValueRef root; /* a parameter, local or global; NULL if it is not known */
    bool reads, writes;
    bool is_atomic;
    bool is_ordered; /* it prints, launches or calls what cannot be seen */

    LLVMValueRef address; /* NULL if it may be anywhere in the object */
    uint64_t size;        /* at each address */
    bool is_contiguous;   /* each lane follows the one before */
    LLVMValueRef mask, stored;
} HdTouch;

typedef HD_LIST(HdTouch) HdTouches;

/* What is known of a module's functions. */
typedef struct HdCallees {
    HdPassRun *run;
    HdMap summaries;
    HdMap is_thread_zero; /* functions that give their tasks thread 0, whichever warp runs them */
} HdCallees;

typedef struct HdMemory {
    HdCallees *callees;
    HdMap by_block; /* HdTouches */
    HdMap escapes;  /* roots that an unknown pointer may point into */
    HdMap roots;
    HdValues locals;
    HdMap touches_of_local; /* the instructions, as HdValues */
    bool is_lost;           /* a pointer had too many sources, so none of this is sure */
} HdMemory;

HdMemory *hd_memory_analyse(HdCallees *callees, LLVMValueRef function);
HdTouches hd_memory_touches(const HdMemory *memory, LLVMBasicBlockRef block);
/* What a pointer may point into, with NULL for anything that has escaped. */
HdValues hd_memory_roots(HdMemory *memory, LLVMValueRef pointer);
/* Roots of different classes never overlap. NULL is the class of all that others can reach. */
LLVMValueRef hd_memory_class(const HdMemory *memory, LLVMValueRef root);
/* Whether each warp has its own copy of a root. */
bool hd_is_local(LLVMValueRef root);
uint64_t hd_local_size(LLVMTargetDataRef layout, LLVMValueRef local);
/* The scalar in a splat, or the real address where idle gangs get a spare; else the value. */
LLVMValueRef hd_see_through(LLVMValueRef value);
/* A pointer without its offsets. */
LLVMValueRef hd_base_pointer(LLVMValueRef pointer);
bool hd_reaches_thread_zero(HdCallees *callees, LLVMValueRef function);

/* spread_loops.c: counted loops and nests of them */

/* for (counter = start; counter < end; counter += step), left by its header alone */
typedef struct HdCounted {
    const HdBlock *header, *body;
    LLVMBasicBlockRef before, latch;
    LLVMValueRef counter, test;
    unsigned end_operand; /* of the test */
    int64_t step;
    bool is_unsigned, includes_end, is_foreach;
} HdCounted;

typedef enum HdCombine {
    HD_COMBINE_NONE, /* only idle lanes keep the value */
    HD_COMBINE_FLAG, /* set to one constant, or left alone */
    HD_COMBINE_ADD,
    HD_COMBINE_XOR,
    HD_COMBINE_AND,
    HD_COMBINE_OR,
    HD_COMBINE_MIN,
    HD_COMBINE_MAX,
    HD_COMBINE_UMIN,
    HD_COMBINE_UMAX,
} HdCombine;

/* A value that a nest carries from one gang to the next. */
typedef struct HdCarried {
    LLVMValueRef phis[HD_MOST_LEVELS];
    HdCombine combine;
    HdValues chain;                /* what is computed from it */
    LLVMValueRef initial, partial; /* set as the nest is rewritten */
} HdCarried;

typedef struct HdSpread HdSpread;

/* Loops with nothing but pure code between them, whose iterations make one space. */
typedef struct HdNest {
    HdSpread *spread;
    const HdCounted *levels[HD_MOST_LEVELS];
    size_t depth;
    bool is_unordered; /* every level is a foreach's */
    HdTouches touches;
    HdMap is_written; /* by class; the nest itself stands for NULL */
    HdMap invariance, ownership;
    HD_LIST(HdCarried) carried;
    struct HdProof *proof; /* what to test at run time; may be NULL */
    bool is_last;          /* only warp 0 goes on after it */
} HdNest;

struct HdSpread {
    HdPassRun *run;
    LLVMValueRef function;
    const HdCfg *cfg;
    HdMemory *memory;
    HdRanges *ranges;
    HdMap counted;           /* by header */
    HD_LIST(HdNest *) nests; /* those to spread, each after all that dominate it */
    HdValues launches;

    LLVMValueRef warp, warps, is_first, workspace, per_warp;
    uint64_t workspace_size, per_warp_size;
    bool has_barrier;
};

/* The one block outside a loop that jumps to it, and nowhere else; NULL if there is none. */
LLVMBasicBlockRef hd_loop_preheader(const HdLoop *loop);
/* NULL for any other loop. */
HdCounted *hd_counted_loop(HdArena *arena, const HdCfg *cfg, const HdLoop *loop);
LLVMValueRef hd_counted_start(const HdCounted *loop);
LLVMValueRef hd_counted_end(const HdCounted *loop);
/* Computes values that grow by a fixed amount in each iteration from the counter instead. */
void hd_counted_rewrite_inductions(HdPassRun *run, const HdCfg *cfg, const HdCounted *loop);
/* The loop that is all that this one does; NULL if there is none. */
const HdCounted *hd_counted_only_child(const HdSpread *spread, const HdCounted *loop);

HdNest *hd_nest_new(HdSpread *spread, const HdCounted *const *levels, size_t depth);
bool hd_nest_defines(const HdNest *nest, LLVMValueRef value);
bool hd_nest_writes(const HdNest *nest, LLVMValueRef class);
/* Whether a value is the same in all iterations, and can be computed once there is one. */
bool hd_nest_is_invariant(HdNest *nest, LLVMValueRef value);
/* Moves the computation of such a value to the builder, and returns the value. */
LLVMValueRef hd_nest_hoist(const HdNest *nest, LLVMValueRef value);
/* Whether a local is declared and used only in the nest's body. */
bool hd_nest_owns(HdNest *nest, LLVMValueRef local);

/* Why a nest cannot be spread. `reason` is NULL if it can. */
typedef struct HdObstacle {
    const char *reason;
    LLVMValueRef where; /* may be NULL */
} HdObstacle;

/* spread_dependence.c: fills in `proof` */
HdObstacle hd_nest_check_memory(HdNest *nest);

/* spread_reduce.c */

/* Fills in `carried`. */
HdObstacle hd_nest_check_carried(HdNest *nest);
bool hd_nest_reduces(const HdNest *nest);
/* What this warp starts from. */
LLVMValueRef hd_carried_begin(HdSpread *spread, HdCarried *carried);
/* Turns each `partial` into the result of the whole grid. It adds blocks. */
void hd_nest_combine(HdNest *nest);

/* spread_nest.c: deals the iterations out to the warps */
void hd_nest_spread(HdNest *nest);

/* spread_tasks.c */

enum { HD_LAUNCH_TASK = 1, HD_LAUNCH_DATA = 2, HD_LAUNCH_COUNTS = 3, HD_LAUNCH_OPERANDS = 6 };

bool hd_is_launch(LLVMValueRef instruction);
bool hd_is_sync(LLVMValueRef instruction);
/* Makes each block of arguments a local, and returns the launches. */
HdValues hd_tasks_prepare(HdPassRun *run, LLVMValueRef function);
/* Makes loops of the launches in every function but those in `kept`. */
void hd_tasks_run_in_place(HdCallees *callees, const HdMap *kept);
/* Deals out the tasks of each launch. At most `threads` warps run those that ask for a thread. */
void hd_tasks_spread(HdSpread *spread, unsigned threads);
void hd_tasks_erase_runtime(HdPassRun *run);

/* spread_serial.c: the code round the nests and launches */

typedef struct HdSerial HdSerial;

/* Places the barriers, and sends every warp but the first home once it has nothing left to do. */
HdSerial *hd_serial_plan(HdSpread *spread);
/* Leaves effects to warp 0. Call it once the nests are spread. */
void hd_serial_finish(HdSerial *serial);

/* spread_grid.c: the grid operations and the workspace */

void hd_grid_begin(HdSpread *spread);
/* Gives the function the attributes that tell a launcher what it needs. */
void hd_grid_finish(HdSpread *spread);
void hd_grid_barrier(HdSpread *spread);
/* The bytes that hd_grid_store writes. */
uint64_t hd_grid_size(const HdSpread *spread, LLVMTypeRef type);
void hd_grid_store(HdSpread *spread, LLVMValueRef value, LLVMValueRef address);
LLVMValueRef hd_grid_load(HdSpread *spread, LLVMTypeRef type, LLVMValueRef address);
/* Gives all warps what warp 0 holds, before an instruction. The values are replaced in the list. */
void hd_grid_broadcast(HdSpread *spread, HdValues values, LLVMValueRef before);
/* Moves a local to the workspace. */
void hd_grid_share(HdSpread *spread, LLVMValueRef local);

typedef struct HdOperandUse {
    LLVMValueRef user;
    unsigned operand;
} HdOperandUse;

typedef HD_LIST(HdOperandUse) HdOperandUses;

HdOperandUses hd_operand_uses(HdArena *arena, LLVMValueRef value);

#endif
