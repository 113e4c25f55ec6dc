/* The plan for an export's serial code. spread_serial.c cuts it into steps and says who runs each,
 * spread_barriers.c orders them, and spread_guards.c keeps the other warps out of warp 0's. */
#ifndef HD_PASSES_GPU_SPREAD_SERIAL_H
#define HD_PASSES_GPU_SPREAD_SERIAL_H

#include "passes/gpu/spread.h"

/* Bit 0 is for all that has escaped, which is all that a task can reach. Other classes may share a
 * bit. */
typedef uint64_t HdClasses;

typedef enum HdSerialKind {
    HD_SERIAL_EVERY_WARP,
    HD_SERIAL_FIRST_WARP,
    HD_SERIAL_NEST,
    HD_SERIAL_LAUNCH,
    HD_SERIAL_SYNC,
    HD_SERIAL_TAIL,
} HdSerialKind;

typedef struct HdSerialStep {
    HdSerialKind kind;
    LLVMValueRef at; /* the instruction, or the jump to the loop or the tail */
    const HdLoop *loop;
    HD_LIST(const HdBlock *) blocks; /* of that loop */
    HdNest *nest;
    HdTouches touches;
    HdClasses reads, writes;
    HdClasses slots; /* of the workspace, if it hands on results; that takes a barrier */
    bool needs_barrier;
} HdSerialStep;

/* What may have happened since the last barrier. */
typedef struct HdPending {
    HdClasses any_reads, any_writes, first_reads, first_writes;
    HdClasses launched; /* by tasks that no sync has waited for */
} HdPending;

typedef struct HdSerialPlace {
    HD_LIST(HdSerialStep *) steps;
    HdPending pending;
    HdNest *nest;
    bool is_head;            /* it is spread, or leads to what is */
    bool holds_spread;       /* for a loop's header */
    HdSerialStep *loop_step; /* that it is part of */
    HdClasses reads, writes; /* in the tail, from here on */
} HdSerialPlace;

struct HdSerial {
    HdSpread *spread;
    HdArena *arena;
    const HdCfg *cfg;
    HdMap places; /* by LLVM's block */
    HD_LIST(HdSerialStep *) steps;
    HdMap is_shared, only_step; /* by local */
    HdMap by_instruction;
    HdMap bits;
    unsigned bit_count;
};

typedef struct HdSerialExit {
    const HdBlock *from;
    LLVMBasicBlockRef to;
} HdSerialExit;

typedef HD_LIST(HdSerialExit) HdSerialExits;

HdSerialPlace *hd_serial_place(HdSerial *serial, LLVMBasicBlockRef block);
/* Whether all the warps use one copy of the memory that `root` leads to. */
bool hd_serial_is_shared(const HdSerial *serial, LLVMValueRef root);
HdClasses hd_serial_new_bit(HdSerial *serial);

/* The values that a step hands on, where they are used, and the edges that leave its loop. */
HdValues hd_serial_results(HdSerial *serial, const HdSerialStep *step);
HdOperandUses hd_serial_uses_outside(HdSerial *serial, const HdSerialStep *step,
                                     LLVMValueRef value);
HdSerialExits hd_serial_exits(HdSerial *serial, const HdSerialStep *step);

void hd_serial_place_barriers(HdSerial *serial);

#endif
