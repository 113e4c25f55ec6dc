/* What the files of gang-to-warp share. Each function of gang IR is analysed as it is, and then a
 * new one is built from it: what one thread of the warp runs.
 *
 *     gang_to_warp.c            the call graph, the checks and the order of work
 *     gang_to_warp_objects.c    what pointers point into, and where each local variable goes
 *     gang_to_warp_order.c      where the threads must meet, so that they see each other's stores
 *     gang_to_warp_diverge.c    what an idle thread may skip
 *     gang_to_warp_skip.c       the branches by which it does
 *     gang_to_warp_body.c       types, values and instructions
 *     gang_to_warp_constants.c  constant vectors as functions of the lane
 *     gang_to_warp_lanes.c      votes, shuffles and reductions
 *     gang_to_warp_memory.c     loads, stores and copies
 *     gang_to_warp_effects.c    the lanes' atomics, print and assert
 *     gang_to_warp_entry.c      signatures, kernels and the warp's stack
 *     gang_to_warp_grid.c       the grid's operations */
#ifndef HD_PASSES_GPU_GANG_TO_WARP_H
#define HD_PASSES_GPU_GANG_TO_WARP_H

#include "ir/access.h"
#include "ir/elementwise.h"
#include "ir/shape.h"
#include "passes/pass.h"

/* The options. */
enum {
    HD_WARP_BLOCK_SIZE,
    HD_WARP_REGISTERS,
    HD_WARP_SHARED_BYTES,
    HD_WARP_RECURSION_BYTES,
    HD_WARP_THREAD_STACK_BYTES,
    HD_WARP_DIVERGE
};
enum { HD_WARP_FRAME_ALIGNMENT = 128, HD_WARP_MOST_REGISTERS = 255 };

typedef enum HdWarpHome {
    HD_HOME_COMMON,   /* in gang layout, where all the threads reach it */
    HD_HOME_REGISTER, /* only loaded and stored whole: each thread has its own part */
    HD_HOME_COLUMNS,  /* varying data: each thread has a 32nd of it */
    HD_HOME_COPIES,   /* uniform data: each thread has all of it */
} HdWarpHome;

/* Memory that is known to be distinct from any other object. */
typedef struct HdWarpObject {
    LLVMValueRef value; /* an alloca, a global, or a noalias or byval parameter */
    HdWarpHome home;
    bool is_local, escapes, is_written;
    uint64_t size, frame_offset; /* of a local */
    HD_LIST(LLVMValueRef) users; /* what loads or stores a local, each after its dominators */
} HdWarpObject;

/* Where a thread finds its own part of an access to columns. */
typedef struct HdWarpColumn {
    LLVMValueRef address; /* in gang IR, uniform or varying */
    unsigned alignment;
} HdWarpColumn;

typedef struct HdWarpFunction HdWarpFunction;
typedef HD_LIST(HdWarpFunction *) HdWarpFunctions;

struct HdWarpFunction {
    LLVMValueRef gang;
    LLVMValueRef thread, kernel; /* either may be absent */
    HdCfg *cfg;                  /* NULL for a declaration */
    HdShapes *shapes;
    const int64_t *options;

    HdMap objects; /* a pointer, or a vector of them -> HdWarpObject */
    HD_LIST(HdWarpObject *) locals;
    HdMap columns;  /* an access -> HdWarpColumn */
    HdMap barriers; /* the instructions that the threads must meet before */
    HdMap own_bits; /* extractelements that stand for the thread's own bit of a mask */
    bool meets;     /* there is a barrier, or a call that may hold one */

    HdWarpFunctions callers; /* one for each call */
    size_t open_calls;       /* those of its own whose stack is not yet measured */
    size_t unbounded_calls;  /* those that lead to recursion or to a function pointer */
    uint64_t frame_size;     /* on the warp's stack */
    uint64_t stack_size;     /* with that of its callees */
    bool reads, writes;      /* common memory, itself or in a callee */
    bool uses_stack;
};

typedef struct HdWarpModule {
    HdPassRun *run;
    HdIntrinsicCache intrinsics;
    LLVMTypeRef bit, byte, int32, int64, pointer;
    HdMap types;  /* a gang's -> a thread's */
    HdMap tables; /* a constant vector -> a variable that holds it */
    HdWarpFunctions functions;
    HdMap by_gang;
    HdWarpFunction indirect;  /* stands for whatever a function pointer may call */
    bool checks_stack;        /* recursion leaves its depth unknown */
    uint64_t own_bytes;       /* of the locals that a thread keeps, in all the functions */
    LLVMValueRef output_lock; /* made when a print first needs it */
} HdWarpModule;

/* An `if` round accesses under one mask. While it is open, other code goes before its branch. */
typedef struct HdWarpGuard {
    LLVMValueRef condition; /* NULL while none is open */
    LLVMValueRef branch, end;
    HdMap loaded; /* the gang's values that exist only after it */
    bool has_store;
} HdWarpGuard;

/* One function while it is built. */
typedef struct HdWarpThread {
    HdWarpModule *module;
    HdWarpFunction *source;
    HdArena *arena;
    LLVMValueRef function;
    LLVMBuilderRef builder;
    LLVMBuilderRef prologue; /* for allocas, and what depends on the lane alone */
    HdMap values;            /* the gang's values and blocks -> the thread's */
    HdMap alike;             /* the gang's vectors that are the same in all threads */
    HdWarpGuard guard;
    LLVMValueRef lane, is_first_lane;
    LLVMValueRef stack, stack_end;       /* what callees may use */
    LLVMValueRef workspace, warp, warps; /* in a kernel */
    bool is_alone;                       /* it is the only warp that runs the kernel */
    LLVMValueRef print_buffer;           /* made when a print first needs it */
} HdWarpThread;

/* ---- gang_to_warp.c ---- */

/* What a call runs in all threads: `indirect` for a pointer, and NULL for what is no gang code. */
HdWarpFunction *hd_warp_callee(HdWarpModule *module, LLVMValueRef call);
/* Whether a call that is no gang code acts on memory or the outside world. */
bool hd_warp_call_has_effects(LLVMValueRef call);
bool hd_warp_call_may_read(LLVMValueRef call);

/* ---- gang_to_warp_objects.c ---- */

/* Reads a plain or masked access in which each lane has an element of its own. */
bool hd_warp_read_access(HdWarpModule *module, LLVMValueRef instruction, HdAccess *access);
/* The addresses of its lanes, if it is not packed. */
HdShape hd_warp_access_shape(HdWarpModule *module, HdWarpFunction *function,
                             const HdAccess *access);
/* Gives each local a home, and sets `frame_size`. */
void hd_warp_find_objects(HdWarpModule *module, HdWarpFunction *function);
/* NULL if the pointer may point into any object that escapes. */
HdWarpObject *hd_warp_object(const HdWarpFunction *function, LLVMValueRef pointer);
HdWarpHome hd_warp_home(const HdWarpFunction *function, LLVMValueRef pointer);
bool hd_warp_is_read_only(const HdWarpObject *object);

/* ---- gang_to_warp_order.c ---- */

/* Sets `reads` and `writes` by the function's own instructions. */
void hd_warp_find_effects(HdWarpModule *module, HdWarpFunction *function);
/* Needs the effects of its callees. */
void hd_warp_place_barriers(HdWarpModule *module, HdWarpFunction *function);

/* ---- gang_to_warp_diverge.c ---- */

/* Needs the barriers. It edits the gang's branches, and builds `cfg` again. */
void hd_warp_diverge(HdWarpModule *module, HdWarpFunction *function);
/* The mask of an `icmp` that asks whether any lane is on; NULL for any other value. */
LLVMValueRef hd_warp_tested_mask(LLVMValueRef test);

/* ---- gang_to_warp_skip.c ---- */

/* A region that does nothing for a lane that `mask` has off. */
typedef struct HdWarpSkip {
    LLVMValueRef mask;
    LLVMValueRef branch;     /* on any(mask); NULL for the rest of an iteration */
    unsigned busy_side;      /* its successor for when a lane is on */
    LLVMValueRef first, end; /* of the rest of an iteration; `end` is not in it */
    const HdMap *idle;       /* an instruction of it -> what it gives in such a lane */
} HdWarpSkip;

/* The edits of one function. Start it with `originals` empty. */
typedef struct HdWarpSkips {
    HdWarpModule *module;
    HdWarpFunction *function;
    HdMap originals; /* a new phi -> the value that it brings out of a region */
} HdWarpSkips;

void hd_warp_skip(HdWarpSkips *skips, const HdWarpSkip *region);

/* ---- gang_to_warp_body.c ---- */

bool hd_warp_is_varying(LLVMValueRef value);
LLVMTypeRef hd_warp_type(HdWarpModule *module, LLVMTypeRef type);
LLVMValueRef hd_warp_value(HdWarpThread *thread, LLVMValueRef value);
/* Whether all the threads hold the same for a value of the gang. */
bool hd_warp_is_alike(HdWarpThread *thread, LLVMValueRef value);
/* Runs an instruction as it is, on whole vectors, in each thread. */
LLVMValueRef hd_warp_repeat(HdWarpThread *thread, LLVMValueRef instruction);
/* The same in the first thread alone, which hands the others its result. */
LLVMValueRef hd_warp_once(HdWarpThread *thread, LLVMValueRef instruction);
/* Builds the blocks, and ends the builder's own with a jump to them. */
void hd_warp_build_body(HdWarpThread *thread);

/* ---- gang_to_warp_constants.c ---- */

/* The thread's part of a constant that holds vectors. */
LLVMValueRef hd_warp_constant(HdWarpThread *thread, LLVMValueRef constant);
/* The one value of a vector's defined lanes, or NULL. */
LLVMValueRef hd_warp_splat_value(LLVMValueRef constant);
/* Whether the lane's bit of an i32 is set. */
LLVMValueRef hd_warp_own_bit(const HdWarpThread *thread, LLVMBuilderRef builder, LLVMValueRef bits);

/* ---- gang_to_warp_lanes.c ---- */

LLVMValueRef hd_warp_int(const HdWarpThread *thread, int64_t number);
/* Calls "llvm.nvvm.<name>". */
LLVMValueRef hd_warp_nvvm(LLVMBuilderRef builder, const char *name, LLVMValueRef *arguments,
                          unsigned count);
void hd_warp_meet(HdWarpThread *thread);
LLVMValueRef hd_warp_ballot(HdWarpThread *thread, LLVMValueRef condition);
/* What another lane holds, of any type. */
LLVMValueRef hd_warp_read_lane(HdWarpThread *thread, LLVMValueRef value, LLVMValueRef lane);
/* From a thread's part to the whole of a value of the gang's `type`, and back. */
LLVMValueRef hd_warp_collect(HdWarpThread *thread, LLVMValueRef part, LLVMTypeRef type);
LLVMValueRef hd_warp_own_part(HdWarpThread *thread, LLVMValueRef whole);
/* NULL if the instruction is no operation across lanes that has a form of its own. */
LLVMValueRef hd_warp_cross_lanes(HdWarpThread *thread, LLVMValueRef instruction);

/* ---- gang_to_warp_memory.c ---- */

/* Puts the builder inside an `if`, which is the open one if that has this condition. */
void hd_warp_enter_guard(HdWarpThread *thread, LLVMValueRef condition);
/* Closes the open `if`, if there is one, and puts the builder after it. */
void hd_warp_close_guard(HdWarpThread *thread);
/* What a value from inside the open `if` is after it. */
LLVMValueRef hd_warp_merge(HdWarpThread *thread, LLVMValueRef inside, LLVMValueRef otherwise);
/* Closes the open `if` unless the instruction can go before it or into it. */
void hd_warp_prepare_for(HdWarpThread *thread, LLVMValueRef instruction);
/* Returns false if the instruction is no load, store, copy or fence. */
bool hd_warp_access_memory(HdWarpThread *thread, LLVMValueRef instruction, LLVMValueRef *result);
/* `length` bytes, shared out among the threads. `from` is a pointer, or the byte to fill with. */
void hd_warp_copy(HdWarpThread *thread, LLVMValueRef to, LLVMValueRef from, LLVMValueRef length,
                  unsigned alignment, bool may_overlap);

/* ---- gang_to_warp_effects.c ---- */

/* Returns false if the call is none of these. */
bool hd_warp_effect(HdWarpThread *thread, LLVMValueRef call, LLVMValueRef *result);
/* Puts fences round the function's atomicrmw that order other accesses: LLVM 22 writes them all as
 * relaxed. It moves the builder. */
void hd_warp_fence_atomics(HdWarpThread *thread);

/* ---- gang_to_warp_entry.c ---- */

LLVMTypeRef hd_warp_function_type(HdWarpModule *module, LLVMTypeRef type, bool uses_stack);
/* Those of a function's or a call's parameters that say how they are passed. */
void hd_warp_copy_passing(LLVMValueRef from, unsigned from_index, LLVMValueRef to,
                          unsigned to_index);
void hd_warp_declare(HdWarpModule *module, HdWarpFunction *function);
/* Builds its kernel, its ordinary form, or both. */
void hd_warp_define(HdWarpModule *module, HdWarpFunction *function);
void hd_warp_return(HdWarpThread *thread, LLVMValueRef instruction);
/* Reads a special register, by the name of its intrinsic after "llvm.nvvm.". */
LLVMValueRef hd_warp_register(LLVMBuilderRef builder, const char *name);
/* Makes a kernel ask its launch for at least this many bytes. */
void hd_warp_need_workspace(HdWarpThread *thread, uint64_t size);

/* ---- gang_to_warp_grid.c ---- */

LLVMValueRef hd_warp_grid_operation(HdWarpThread *thread, LLVMValueRef call);

#endif
