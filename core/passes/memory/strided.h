/* What the files of the `strided` pass share. strided_groups.c finds the accesses that can be done
 * together, strided_words.c plans a group, and strided_load.c and strided_store.c build it.
 *
 * The fields of a lane's record are packed into words, so narrow ones cost only shifts. Words move
 * between memory and lanes through a network of two-source shuffles, each of one register. Where
 * the target cannot permute a whole register cheaply, the register's 16-byte pieces work apart. */
#ifndef HD_PASSES_MEMORY_STRIDED_H
#define HD_PASSES_MEMORY_STRIDED_H

#include "ir/access.h"
#include "ir/shape.h"
#include "passes/pass.h"

enum { HD_MAX_REGISTER = 64, HD_ANY_BYTE = -1 };

typedef struct HdField {
    HdAccess *access;
    HdShape address;
} HdField;

/* Gathers or scatters with one mask, at constant distances, in program order. Loads can all be done
 * at the first, and stores, which never overlap, at the last. */
typedef HD_LIST(HdField) HdFields;
typedef HD_LIST(HdFields *) HdFieldGroups;

/* No lane is further than `reach` bytes from the next, nor a field from the first. A load that only
 * reads back a store gets its replacement here. */
HdFieldGroups hd_strided_groups(HdPassRun *run, const HdCfg *cfg, HdShapes *shapes,
                                HdAccesses accesses, int64_t reach);
/* The same for lanes at any addresses. It gives no replacements. */
HdFieldGroups hd_record_groups(HdPassRun *run, const HdCfg *cfg, HdShapes *shapes,
                               HdAccesses accesses, int64_t reach);

typedef struct HdWord {
    int64_t offset;     /* in the record */
    unsigned length;    /* up to the last byte that is used */
    unsigned used;      /* a bit for each byte */
    LLVMValueRef value; /* in all lanes */
} HdWord;

typedef struct HdByteSpan {
    int64_t start, end;
} HdByteSpan;

typedef struct HdStrided {
    HdPassRun *run;
    HdFields fields;
    HD_LIST(HdWord) words; /* by offset */
    unsigned lanes;
    const int64_t *offsets; /* of each lane's record */
    int64_t start, extent;  /* the constant of a record's first byte, and the bytes to its last */
    int64_t step;           /* the least distance between two different records */
    int64_t least, end;     /* the offsets of the first byte of all, and past the last */
    LLVMValueRef mask;      /* NULL if every lane is on */
    HdByteSpan reached;     /* offsets that a load may read whatever the mask; often empty */

    bool has_masks;  /* accesses are masked byte by byte */
    bool is_by_lane; /* an access serves one lane, and goes to a spare if that is idle */
    bool is_plain;   /* the one word of each lane follows that of the last */
    unsigned word_size, register_size, piece_size;
    unsigned window_size; /* the bytes in a load */
    unsigned register_lanes, piece_lanes;

    LLVMValueRef pointer;  /* to lane 0's record */
    LLVMValueRef *records; /* with `is_by_lane`, each lane's record or the spare */
} HdStrided;

/* Returns false if the group is better left as it is. `reached` is from the first field of lane 0.
 */
bool hd_strided_plan(HdPassRun *run, HdFields fields, HdByteSpan reached, HdStrided *group);
static inline bool hd_strided_is_reached(const HdStrided *group, int64_t offset, int64_t size)
{
    return group->reached.start <= offset && offset + size <= group->reached.end;
}

/* These build at the builder, for lane 0's record at `pointer`. The second returns a store. */
void hd_strided_load(HdStrided *group, LLVMValueRef pointer);
LLVMValueRef hd_strided_store(HdStrided *group, LLVMValueRef pointer);
/* A field's value, from the loaded words. */
LLVMValueRef hd_strided_unpack(const HdStrided *group, const HdField *field);
/* Gives the words their values, from the fields that are stored. */
void hd_strided_pack(HdStrided *group);

/* Where one lane's word is, on its way through the network. */
typedef struct HdPlace {
    LLVMValueRef vector;
    int byte;
} HdPlace;

/* The places of a word in the lanes of one register. */
typedef HdPlace HdPlaces[HD_MAX_REGISTER];

void hd_strided_set_pointer(HdStrided *group, LLVMValueRef pointer);
/* The address of a byte, by its offset from lane 0's record. `lane` is the one that it serves. */
LLVMValueRef hd_strided_address(const HdStrided *group, unsigned lane, int64_t offset);
/* Moves `word_count` words into one register, lane by lane: in each piece, those of `lane_count`
 * lanes from its `first`. They must be in two registers at most. */
void hd_strided_collect(const HdStrided *group, const HdWord *words, HdPlaces *places,
                        size_t word_count, unsigned first, unsigned lane_count);
/* Each byte of the result is the one that `from` names among those of a and b, or HD_ANY_BYTE. */
LLVMValueRef hd_strided_shuffle(const HdStrided *group, LLVMValueRef a, LLVMValueRef b,
                                const int *from);
/* The mask of an access whose bytes belong to these lanes, or to none if negative. Its elements are
 * as wide as they can be, and `type` is a vector of such. */
LLVMValueRef hd_strided_mask(const HdStrided *group, const int *owners, unsigned size,
                             LLVMTypeRef *type);
/* `size` bytes as a vector of integers. */
LLVMTypeRef hd_strided_type(const HdStrided *group, unsigned size, unsigned element_size);

#endif
