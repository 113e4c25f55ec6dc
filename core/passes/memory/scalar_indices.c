/* Where lanes are accessed one by one, at indices that came from memory as in `p[3 * tri[t]]`,
 * loads each index as a scalar. That is one instruction, while taking it out of a vector is two or
 * three, after whatever shuffles put it there.
 *
 * Run it after `lower-memory`. */
#include "ir/access.h"
#include "ir/edit.h"
#include "passes/pass.h"
#include "passes/remarks/remarks.h"

/* The most shuffles between the load and the index. */
enum { DEEPEST = 12 };
/* The lanes whose addresses fit in general registers, and the accesses that hardly hold one. */
enum { MOST_HELD = 8, BRIEF_ACCESSES = 2 };

typedef struct Lane {
    LLVMValueRef vector;
    unsigned index;
} Lane;

static bool is_extension(LLVMValueRef value)
{
    return LLVMIsASExtInst(value) || LLVMIsAZExtInst(value);
}

/* One that an address can absorb, or nearly. */
static bool is_scaling(LLVMValueRef value)
{
    int64_t number;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    return (opcode == LLVMMul || opcode == LLVMShl) &&
           hd_ir_read_int(LLVMGetOperand(value, 1), &number);
}

/* The lane of a plain load that a lane is a copy of; without a vector if there is none. */
static Lane find_loaded(Lane lane)
{
    for (int depth = 0; depth < DEEPEST; depth++) {
        LLVMValueRef value = lane.vector;
        if (LLVMIsALoadInst(value))
            return LLVMGetVolatile(value) ? (Lane){0} : lane;
        if (!LLVMIsAShuffleVectorInst(value) && !LLVMIsABitCastInst(value))
            break;
        unsigned count = hd_ir_lanes(LLVMTypeOf(LLVMGetOperand(value, 0)));
        int from =
            LLVMIsABitCastInst(value) ? (int)lane.index : LLVMGetMaskValue(value, lane.index);
        if (from < 0 || (LLVMIsABitCastInst(value) && count != hd_ir_lanes(LLVMTypeOf(value))))
            break;
        lane = (Lane){LLVMGetOperand(value, (unsigned)from / count), (unsigned)from % count};
    }
    return (Lane){0};
}

/* Whether an index leads to an address that many accesses share, as in a long record. */
static bool is_held_long(LLVMValueRef value)
{
    for (int depth = 0; depth < DEEPEST && !LLVMIsALoadInst(value); depth++) {
        int uses = 0;
        HD_EACH_USE (use, value)
            if (++uses > BRIEF_ACCESSES)
                return true;
        if (uses != 1)
            break;
        value = LLVMGetUser(LLVMGetFirstUse(value));
    }
    return false;
}

/* `fresh` holds the loads since the last effect. */
static LLVMValueRef load_index(HdPassRun *run, const HdMap *fresh, LLVMValueRef extract)
{
    int64_t index;
    LLVMValueRef vector = LLVMGetOperand(extract, 0);
    LLVMUseRef use = LLVMGetFirstUse(extract);
    if (!use || !is_extension(LLVMGetUser(use)) ||
        !hd_ir_read_int(LLVMGetOperand(extract, 1), &index) ||
        (uint64_t)index >= hd_ir_lanes(LLVMTypeOf(vector)))
        return NULL;
    /* The registers are full of addresses then, and it is the record's shuffles that take time. */
    if (hd_ir_lanes(LLVMTypeOf(vector)) > MOST_HELD && is_held_long(extract))
        return NULL;
    LLVMValueRef scaling = is_scaling(vector) ? vector : NULL;
    vector = scaling ? LLVMGetOperand(scaling, 0) : vector;
    LLVMValueRef extension = is_extension(vector) ? vector : NULL;
    vector = extension ? LLVMGetOperand(extension, 0) : vector;
    LLVMTypeRef type = LLVMGetElementType(LLVMTypeOf(vector));
    unsigned bits = LLVMGetIntTypeWidth(type);
    Lane loaded = find_loaded((Lane){vector, (unsigned)index});
    if (!loaded.vector || bits % 8 || !hd_map_get(fresh, loaded.vector))
        return NULL;

    LLVMBuilderRef builder = run->builder;
    hd_remark(
        run, loaded.vector, HD_AS_INDICES,
        "the values are indices for code that goes lane by lane, so each is loaded on its own");
    hd_pass_position(run, extract);
    LLVMValueRef offset = hd_ir_int(LLVMInt64TypeInContext(run->context), loaded.index * bits / 8);
    LLVMValueRef value = LLVMBuildLoad2(
        builder, type, hd_access_offset(builder, LLVMGetOperand(loaded.vector, 0), offset), "");
    LLVMSetAlignment(value, 1);
    if (extension)
        value = LLVMBuildCast(builder, LLVMGetInstructionOpcode(extension), value,
                              LLVMTypeOf(extract), "");
    if (scaling) {
        hd_ir_read_int(LLVMGetOperand(scaling, 1), &index);
        value = LLVMBuildBinOp(builder, LLVMGetInstructionOpcode(scaling), value,
                               hd_ir_int(LLVMTypeOf(value), index), "");
        LLVMSetNSW(value, LLVMGetNSW(scaling));
    }
    return value;
}

static bool load_indices(HdPassRun *run, LLVMValueRef function)
{
    bool changed = false;
    HD_EACH_BLOCK (block, function) {
        HdMap fresh = {0};
        HD_EACH_INSTRUCTION (instruction, block) {
            if (hd_ir_has_effects(instruction)) {
                fresh = (HdMap){0};
            } else if (LLVMIsALoadInst(instruction) && hd_ir_lanes(LLVMTypeOf(instruction))) {
                hd_map_put(run->arena, &fresh, instruction, instruction);
            } else if (LLVMIsAExtractElementInst(instruction)) {
                LLVMValueRef scalar = load_index(run, &fresh, instruction);
                if (scalar)
                    LLVMReplaceAllUsesWith(instruction, scalar);
                changed |= scalar != NULL;
            }
        }
    }
    if (changed)
        hd_ir_erase_dead(run->arena, function);
    return changed;
}

const HdPass hd_pass_scalar_indices = {
    .name = "scalar-indices",
    .summary = "loads an index as a scalar, where it would be taken out of a loaded vector",
    .run_function = load_indices,
};
