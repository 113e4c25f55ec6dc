/* What the files of the lower-packed pass share. */
#ifndef HD_PASSES_GENERAL_LOWER_PACKED_H
#define HD_PASSES_GENERAL_LOWER_PACKED_H

#include "ir/access.h"
#include "ir/elementwise.h"
#include "passes/pass.h"

/* Longer vectors are left whole, which bounds what one instruction can become. */
enum { HD_PACKED_MAX_LANES = 1024 };

/* A value as pieces of `width` lanes, and one more for a remainder. A piece of one lane is a
 * scalar. A scalar, or a vector that is narrow enough, is its own only piece. */
typedef struct HdPieces {
    unsigned lanes, count;
    bool is_lowered; /* they stand for an instruction that will be erased */
    LLVMValueRef items[];
} HdPieces;

/* For one function. */
typedef struct HdPacking {
    HdPassRun *run;
    HdArena *arena;
    LLVMBuilderRef builder;
    unsigned width;
    LLVMValueRef current;            /* the builder stands before it */
    HdMap pieces;                    /* a wide value -> its HdPieces */
    HD_LIST(LLVMValueRef) extracted; /* pieces taken out of values that stay whole */
} HdPacking;

/* A NULL `of` is a poison lane. */
typedef struct HdLaneRef {
    const HdPieces *of;
    unsigned lane;
} HdLaneRef;

/* ---- lower_packed_pieces.c */

/* Whether a type is a fixed vector that is not a piece as it stands. */
bool hd_packed_is_wide(const HdPacking *packing, LLVMTypeRef type);
/* The items are left to the caller. */
HdPieces *hd_packed_new(HdPacking *packing, unsigned lanes);
unsigned hd_packed_piece_lanes(const HdPacking *packing, const HdPieces *pieces, unsigned index);
/* A wide value that has no pieces yet is taken apart once, just after its definition. */
HdPieces *hd_packed_pieces(HdPacking *packing, LLVMValueRef value);
/* One piece made of these lanes, which have type `element`. */
LLVMValueRef hd_packed_pick(HdPacking *packing, LLVMTypeRef element, const HdLaneRef *lanes,
                            unsigned count);
/* Puts a vector, or a struct of vectors, together again. */
LLVMValueRef hd_packed_join(HdPacking *packing, const HdPieces *pieces, LLVMTypeRef type);
LLVMValueRef hd_packed_index(const HdPacking *packing, unsigned index);

/* Those below lower `packing->current`. They return the pieces of its result; NULL for a store. */

/* ---- lower_packed_lanes.c */

HdPieces *hd_packed_extract(HdPacking *packing);
HdPieces *hd_packed_insert(HdPacking *packing);
HdPieces *hd_packed_shuffle(HdPacking *packing);
/* Whether the bits of this type can be moved as integers. */
bool hd_packed_can_bitcast(const HdPacking *packing, LLVMTypeRef type);
/* The same bits as pieces of another type. */
HdPieces *hd_packed_bitcast(HdPacking *packing, const HdPieces *source, LLVMTypeRef type);

/* ---- lower_packed_reduce.c */

bool hd_packed_is_reduction(LLVMValueRef call);
HdPieces *hd_packed_reduce(HdPacking *packing);

/* ---- lower_packed_memory.c */

/* Why a load, a store or a masked access cannot be split; NULL if it can. */
const char *hd_packed_access_obstacle(const HdPacking *packing, LLVMValueRef load_or_store);
const char *hd_packed_masked_obstacle(const HdPacking *packing, const HdAccess *access);
HdPieces *hd_packed_load(HdPacking *packing);
HdPieces *hd_packed_store(HdPacking *packing);
HdPieces *hd_packed_masked(HdPacking *packing);

#endif
