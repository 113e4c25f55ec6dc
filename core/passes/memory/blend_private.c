/* Turns masked loads and stores of local variables into plain loads and load-select-store, which
 * SROA can promote and every target does cheaply. That touches idle lanes, so it needs the whole
 * access to lie inside the variable and, for a store, no other thread to know its address.
 *
 * Run it after inlining and SROA, when references to locals have become their allocas. */
#include "ir/edit.h"
#include "ir/gang.h"
#include "ir/gep.h"
#include "ir/shape.h"
#include "passes/pass.h"

enum { OPTION_INDEXED };

static const HdPassOption options[] = {
    [OPTION_INDEXED] = {"indexed", 0, 0, 1, "also blend at indices that are not constants"},
};

/* Far more than any stack, and small enough that sums and products of two stay in range. */
static const int64_t LARGEST_OFFSET = INT32_MAX;

/* A pointer into a local, at `offset` plus some multiple of `stride` bytes. */
typedef struct Place {
    LLVMValueRef pointer;
    int64_t offset, stride;
} Place;

typedef struct Access {
    LLVMValueRef call;
    Place place;
    bool is_store;
} Access;

typedef struct Local {
    LLVMValueRef alloca;
    int64_t size;
    bool escapes;
    HD_LIST(Place) places;
    HD_LIST(Access) accesses;
} Local;

static bool is_small(int64_t value)
{
    return value >= -LARGEST_OFFSET && value <= LARGEST_OFFSET;
}

static Place follow_gep(LLVMTargetDataRef layout, Place place, LLVMValueRef gep)
{
    const Place anywhere = {.pointer = gep, .stride = 1};
    for (HdGepStep step = {.gep = gep}; hd_ir_next_gep_step(layout, &step);) {
        if (step.is_scalable || hd_ir_lanes(LLVMTypeOf(LLVMGetOperand(gep, step.operand))))
            return anywhere;
        bool is_variable = step.index && !LLVMIsAConstantInt(step.index);
        int64_t count = !step.index ? 1 : is_variable ? 0 : LLVMConstIntGetSExtValue(step.index);
        if (!is_small(step.bytes) || !is_small(count) ||
            !is_small(place.offset + count * step.bytes))
            return anywhere;
        place.offset += count * step.bytes;
        if (is_variable)
            place.stride = hd_common_divisor(place.stride, step.bytes);
    }
    place.pointer = gep;
    return place;
}

static void note_call(HdArena *arena, Local *local, Place place, LLVMValueRef call)
{
    bool is_store = hd_ir_calls_intrinsic(call, "llvm.masked.store");
    if (is_store || hd_ir_calls_intrinsic(call, "llvm.masked.load")) {
        if (LLVMGetOperand(call, is_store) == place.pointer)
            hd_push(arena, &local->accesses, (Access){call, place, is_store});
        else
            local->escapes = true;
        return;
    }
    if (hd_ir_calls_intrinsic(call, "llvm.masked.gather") ||
        hd_ir_calls_intrinsic(call, "llvm.masked.scatter")) {
        local->escapes |= hd_ir_calls_intrinsic(call, "llvm.masked.scatter") &&
                          LLVMGetOperand(call, 0) == place.pointer;
        return;
    }
    LLVMValueRef callee = LLVMIsAFunction(LLVMGetCalledValue(call));
    for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++) {
        if (LLVMGetOperand(call, i) != place.pointer)
            continue;
        LLVMAttributeRef captures = callee ? hd_ir_attribute(callee, i + 1, "captures") : NULL;
        local->escapes |= !captures || LLVMGetEnumAttributeValue(captures) != 0;
    }
}

static void find_accesses(HdPassRun *run, Local *local)
{
    hd_push(run->arena, &local->places, (Place){.pointer = local->alloca});
    HD_EACH (i, local->places) {
        Place place = local->places.items[i];
        HD_EACH_USE (use, place.pointer) {
            LLVMValueRef user = LLVMGetUser(use);
            if (LLVMIsAGetElementPtrInst(user) && user != place.pointer)
                hd_push(run->arena, &local->places, follow_gep(run->layout, place, user));
            else if (LLVMIsACallInst(user))
                note_call(run->arena, local, place, user);
            else if (LLVMIsAStoreInst(user))
                local->escapes |= LLVMGetOperand(user, 0) == place.pointer;
            else
                local->escapes |= !LLVMIsALoadInst(user);
        }
    }
}

/* An address at which `size` bytes lie inside the local, and which is the place's own whenever a
 * lane is on. NULL if there is none, as when a gang may straddle the end of a uniform array. */
static LLVMValueRef safe_address(HdPassRun *run, const Local *local, Place place, int64_t size)
{
    int64_t last = local->size - size;
    if (!place.stride)
        return place.offset >= 0 && place.offset <= last ? place.pointer : NULL;
    int64_t first = (place.offset % place.stride + place.stride) % place.stride;
    if (!run->options[OPTION_INDEXED] || first + size > place.stride || first > last ||
        (local->size - 1 - first) % place.stride < size - 1)
        return NULL;

    /* Each possible access is wholly inside or wholly outside; with no lane on, it may be out. */
    LLVMBuilderRef builder = run->builder;
    LLVMTypeRef byte = LLVMInt8TypeInContext(run->context);
    LLVMValueRef offset = LLVMBuildPtrDiff2(builder, byte, place.pointer, local->alloca, "");
    LLVMValueRef bounds[] = {LLVMBuildFreeze(builder, offset, ""),
                             hd_ir_int(LLVMTypeOf(offset), last - (last - first) % place.stride)};
    offset = hd_ir_simple_intrinsic(builder, "llvm.umin", bounds, 2);
    return LLVMBuildInBoundsGEP2(builder, byte, local->alloca, &offset, 1, "");
}

static bool blend(HdPassRun *run, const Local *local, Access access)
{
    LLVMBuilderRef builder = run->builder;
    LLVMValueRef call = access.call;
    LLVMValueRef mask = LLVMGetOperand(call, access.is_store ? 2 : 1);
    LLVMValueRef other = LLVMGetOperand(call, access.is_store ? 0 : 2);
    LLVMTypeRef type = LLVMTypeOf(other);
    if (access.is_store && local->escapes)
        return false;
    hd_pass_position(run, call);
    LLVMValueRef address =
        safe_address(run, local, access.place, (int64_t)LLVMStoreSizeOfType(run->layout, type));
    if (!address)
        return false;

    int64_t multiples = LLVMGetAlignment(local->alloca) | access.place.offset | access.place.stride;
    unsigned alignment = (unsigned)(multiples & -multiples);
    LLVMValueRef all = LLVMConstAllOnes(LLVMTypeOf(mask));
    LLVMValueRef result = hd_ir_masked_load(builder, type, address, all, alignment);
    if (access.is_store)
        result = hd_ir_masked_store(builder, hd_gang_blend(builder, mask, other, result), address,
                                    all, alignment);
    else if (!LLVMIsUndef(other))
        result = LLVMBuildSelect(builder, mask, result, other, "");
    hd_ir_replace(call, result);
    return true;
}

static bool blend_private(HdPassRun *run, LLVMValueRef function)
{
    bool changed = false;
    HD_EACH_INSTRUCTION (instruction, LLVMGetEntryBasicBlock(function)) {
        if (!LLVMIsAAllocaInst(instruction))
            continue;
        LLVMValueRef count = LLVMGetOperand(instruction, 0);
        Local local = {
            .alloca = instruction,
            .size = (int64_t)LLVMABISizeOfType(run->layout, LLVMGetAllocatedType(instruction)),
        };
        if (count != hd_ir_int(LLVMTypeOf(count), 1) || !is_small(local.size))
            continue;
        find_accesses(run, &local);
        HD_EACH (i, local.accesses)
            changed |= blend(run, &local, local.accesses.items[i]);
    }
    return changed;
}

const HdPass hd_pass_blend_private = {
    .name = "blend-private",
    .summary = "turns masked accesses of local variables into plain ones and blends",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = blend_private,
};
