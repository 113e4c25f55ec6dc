/* Gives a GPU kernel a second body for when its arrays start at multiples of 16 bytes, as the
 * driver's allocations do. The language promises only an element's alignment, and a GPU faults on a
 * wide access that is not aligned. In that body the back end merges a thread's neighbouring loads
 * and stores, such as those of a struct's fields.
 *
 * Run it last on the scalar code, as it doubles what later passes see. */
#include "ir/edit.h"
#include "ir/gep.h"
#include "ir/metadata.h"
#include "ir/range.h"
#include "passes/pass.h"

enum { OPTION_LARGEST };
enum { WIDEST_ACCESS = 16, DEEPEST_INDEX = 6, LONGEST_CHAIN = 16 };

static const HdPassOption options[] = {
    [OPTION_LARGEST] = {"largest", 2000, 0, INT32_MAX,
                        "the most instructions in a kernel that is copied"},
};

/* A number that is `rest` more than a multiple of `period`, a power of two. */
typedef struct Residue {
    uint64_t period, rest;
} Residue;

static const Residue unknown = {1, 0};

typedef struct Access {
    LLVMValueRef instruction;
    unsigned alignment; /* if the array is aligned */
} Access;

/* The accesses through one parameter that may have a neighbour. */
typedef struct Array {
    HD_LIST(Access) accesses;
    unsigned loads, stores;
} Array;

static uint64_t lowest_bit(uint64_t bits)
{
    bits |= WIDEST_ACCESS;
    return bits & -bits;
}

static Residue exactly(uint64_t number)
{
    return (Residue){WIDEST_ACCESS, number};
}

static Residue sum(Residue a, Residue b)
{
    return (Residue){HD_MIN(a.period, b.period), a.rest + b.rest};
}

static Residue product(Residue a, Residue b)
{
    return (Residue){lowest_bit(a.period * b.period | a.period * b.rest | b.period * a.rest),
                     a.rest * b.rest};
}

/* Wrapping, extension and truncation all keep the low bits of an integer of a byte or more. */
static Residue residue_of(const HdRanges *ranges, LLVMValueRef value, unsigned depth)
{
    if (hd_range_bits(LLVMTypeOf(value)) < 8)
        return unknown;
    if (LLVMIsAConstantInt(value))
        return exactly(LLVMConstIntGetZExtValue(value));
    if (!LLVMIsAInstruction(value) || depth == DEEPEST_INDEX)
        return unknown;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    if (opcode == LLVMSExt || opcode == LLVMZExt || opcode == LLVMTrunc)
        return residue_of(ranges, LLVMGetOperand(value, 0), depth + 1);
    if (opcode == LLVMAdd || opcode == LLVMMul || (opcode == LLVMOr && LLVMGetIsDisjoint(value)))
        return (opcode == LLVMMul ? product
                                  : sum)(residue_of(ranges, LLVMGetOperand(value, 0), depth + 1),
                                         residue_of(ranges, LLVMGetOperand(value, 1), depth + 1));
    return (Residue){lowest_bit(1ULL << HD_MIN(hd_range(ranges, value).zeros, 63)), 0};
}

static void note_access(HdPassRun *run, const HdRanges *ranges, HdMap *arrays, LLVMValueRef access)
{
    bool is_store = LLVMIsAStoreInst(access) != NULL;
    LLVMValueRef pointer = LLVMGetOperand(access, is_store);
    Residue offset = exactly(0);
    for (unsigned i = 0; i < LONGEST_CHAIN && LLVMIsAGetElementPtrInst(pointer); i++) {
        for (HdGepStep step = {.gep = pointer}; hd_ir_next_gep_step(run->layout, &step);) {
            Residue count = step.index ? residue_of(ranges, step.index, 0) : exactly(1);
            offset = sum(offset, step.is_scalable ? unknown : product(count, exactly(step.bytes)));
        }
        pointer = LLVMGetOperand(pointer, 0);
    }
    Array *array = hd_map_get(arrays, pointer);
    if (!array || offset.period <= LLVMGetAlignment(access))
        return;
    hd_push(run->arena, &array->accesses,
            (Access){access, (unsigned)lowest_bit(offset.period | offset.rest)});
    ++*(is_store ? &array->stores : &array->loads);
}

/* Maps each parameter that points to the caller's memory to its Array. */
static HdMap find_arrays(HdPassRun *run, LLVMValueRef kernel, const HdCfg *cfg)
{
    HdMap arrays = {0};
    for (unsigned i = 0; i < LLVMCountParams(kernel); i++) {
        LLVMValueRef parameter = LLVMGetParam(kernel, i);
        if (LLVMGetTypeKind(LLVMTypeOf(parameter)) == LLVMPointerTypeKind &&
            !hd_ir_attribute(kernel, i + 1, "byval"))
            hd_map_put(run->arena, &arrays, parameter, hd_new(run->arena, Array));
    }
    const HdRanges *ranges = hd_ranges_analyse(run->arena, cfg);
    HD_EACH (i, cfg->blocks)
        HD_EACH_INSTRUCTION (instruction, cfg->blocks.items[i]->ref)
            if (LLVMIsALoadInst(instruction) || LLVMIsAStoreInst(instruction))
                note_access(run, ranges, &arrays, instruction);
    return arrays;
}

static bool gains(const Array *array)
{
    bool is_better_aligned = false;
    for (size_t i = 0; array && i < array->accesses.count; i++) {
        Access access = array->accesses.items[i];
        is_better_aligned |= access.alignment > LLVMGetAlignment(access.instruction);
    }
    return is_better_aligned && (array->loads > 1 || array->stores > 1);
}

/* The registers of a kernel are the most that either body needs, so the rare one is kept lean. */
static void forbid_unrolling(const HdCfg *cfg, const HdMap *copies)
{
    HD_EACH (i, cfg->loops) {
        const HdLoop *loop = cfg->loops.items[i];
        HD_EACH (p, loop->header->predecessors) {
            const HdBlock *source = loop->header->predecessors.items[p];
            if (hd_loop_contains(loop, source))
                hd_ir_request_unrolling(
                    hd_ir_copy_of(copies, LLVMGetBasicBlockTerminator(source->ref)), 1);
        }
    }
}

/* Returns the copy's first block, and leaves the builder in a new entry that has the allocas. */
static LLVMBasicBlockRef copy_body(HdPassRun *run, LLVMValueRef kernel, const HdCfg *cfg)
{
    LLVMBasicBlockRef body = LLVMGetEntryBasicBlock(kernel);
    unsigned count = LLVMCountBasicBlocks(kernel);
    LLVMBasicBlockRef *blocks = hd_new_array(run->arena, LLVMBasicBlockRef, count);
    LLVMGetBasicBlocks(kernel, blocks);
    LLVMBasicBlockRef entry = LLVMInsertBasicBlockInContext(run->context, body, "");
    LLVMPositionBuilderAtEnd(run->builder, entry);
    LLVMSetCurrentDebugLocation2(run->builder, NULL);
    for (LLVMValueRef at = LLVMGetFirstInstruction(body), next; at; at = next) {
        next = LLVMGetNextInstruction(at);
        if (LLVMIsAAllocaInst(at) && LLVMIsConstant(LLVMGetOperand(at, 0))) {
            LLVMInstructionRemoveFromParent(at);
            LLVMInsertIntoBuilder(run->builder, at);
        }
    }
    HdMap copies = {0};
    LLVMBasicBlockRef end = LLVMAppendBasicBlockInContext(run->context, kernel, "");
    hd_ir_clone_blocks(run->arena, run->builder, &copies, blocks, count, end);
    LLVMDeleteBasicBlock(end);
    forbid_unrolling(cfg, &copies);
    LLVMPositionBuilderAtEnd(run->builder, entry);
    return hd_ir_copy_of_block(&copies, body);
}

static bool version_aligned(HdPassRun *run, LLVMValueRef kernel)
{
    if (LLVMGetFunctionCallConv(kernel) != LLVMPTXKernelCallConv ||
        hd_ir_instruction_count(kernel) > run->options[OPTION_LARGEST])
        return false;
    LLVMBuilderRef builder = run->builder;
    LLVMTypeRef int32 = LLVMInt32TypeInContext(run->context);
    LLVMBasicBlockRef aligned = LLVMGetEntryBasicBlock(kernel), general = NULL;
    LLVMValueRef bits = NULL;
    const HdCfg *cfg = hd_cfg_build(run->arena, kernel);
    HdMap arrays = find_arrays(run, kernel, cfg);
    for (LLVMValueRef at = LLVMGetFirstParam(kernel); at; at = LLVMGetNextParam(at)) {
        const Array *array = hd_map_get(&arrays, at);
        if (!gains(array))
            continue;
        general = general ? general : copy_body(run, kernel, cfg);
        LLVMValueRef address = LLVMBuildPtrToInt(builder, at, int32, "");
        bits = bits ? LLVMBuildOr(builder, bits, address, "") : address;
        HD_EACH (i, array->accesses) {
            Access access = array->accesses.items[i];
            LLVMSetAlignment(access.instruction,
                             HD_MAX(access.alignment, LLVMGetAlignment(access.instruction)));
        }
    }
    if (!general)
        return false;
    bits = LLVMBuildAnd(builder, bits, hd_ir_int(int32, WIDEST_ACCESS - 1), "");
    LLVMValueRef is_aligned = LLVMBuildIsNull(builder, bits, "");
    hd_ir_set_likely(LLVMBuildCondBr(builder, is_aligned, aligned, general), true);
    return true;
}

const HdPass hd_pass_version_aligned = {
    .name = "version-aligned",
    .summary = "copies a GPU kernel's body for arrays that are aligned, to widen its accesses",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = version_aligned,
};
