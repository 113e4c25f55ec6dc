#include "ir/atomic.h"

#include <stdio.h>
#include <string.h>

#include "ir/gang.h"
#include "ir/metadata.h"

static const HdAtomicOperation operations[] = {
    {"add", LLVMAtomicRMWBinOpAdd, .opcode = LLVMAdd},
    {"sub", LLVMAtomicRMWBinOpSub, .opcode = LLVMSub},
    {"and", LLVMAtomicRMWBinOpAnd, .opcode = LLVMAnd},
    {"or", LLVMAtomicRMWBinOpOr, .opcode = LLVMOr},
    {"xor", LLVMAtomicRMWBinOpXor, .opcode = LLVMXor},
    {"min", LLVMAtomicRMWBinOpMin, .intrinsic = "llvm.smin"},
    {"max", LLVMAtomicRMWBinOpMax, .intrinsic = "llvm.smax"},
    {"umin", LLVMAtomicRMWBinOpUMin, .intrinsic = "llvm.umin"},
    {"umax", LLVMAtomicRMWBinOpUMax, .intrinsic = "llvm.umax"},
    {"fadd", LLVMAtomicRMWBinOpFAdd, .opcode = LLVMFAdd},
    {"fmin", LLVMAtomicRMWBinOpFMin, .intrinsic = "llvm.minnum"},
    {"fmax", LLVMAtomicRMWBinOpFMax, .intrinsic = "llvm.maxnum"},
    {"xchg", LLVMAtomicRMWBinOpXchg, .compares = false},
    {"cmpxchg", LLVMAtomicRMWBinOpXchg, .compares = true},
};

enum { POINTER, VALUE, MASK, EXPECTED };

const HdAtomicOperation *hd_atomic_operation(const char *name)
{
    for (size_t i = 0; i < HD_COUNT(operations); i++)
        if (strcmp(operations[i].name, name) == 0)
            return &operations[i];
    return NULL;
}

LLVMValueRef hd_atomic_build_scoped(LLVMBuilderRef builder, const HdAtomic *atomic,
                                    LLVMAtomicOrdering ordering, const char *scope)
{
    unsigned id = LLVMGetSyncScopeID(LLVMGetBuilderContext(builder), scope, strlen(scope));
    if (!atomic->operation->compares)
        return LLVMBuildAtomicRMWSyncScope(builder, atomic->operation->code, atomic->pointer,
                                           atomic->value, ordering, id);
    LLVMValueRef outcome = LLVMBuildAtomicCmpXchgSyncScope(
        builder, atomic->pointer, atomic->expected, atomic->value, ordering, ordering, id);
    return LLVMBuildExtractValue(builder, outcome, 0, "");
}

bool hd_atomic_is_barrier(const HdAtomic *atomic)
{
    return !atomic->is_local && atomic->operation->code == LLVMAtomicRMWBinOpXchg;
}

static const char relaxable_mark[] = "heddle.relaxable";

/* A barrier costs x86 nothing more, and programs written for it may count on one. */
static LLVMValueRef build_global(LLVMBuilderRef builder, const HdAtomic *atomic)
{
    LLVMValueRef old =
        hd_atomic_build_scoped(builder, atomic, LLVMAtomicOrderingSequentiallyConsistent, "");
    if (!hd_atomic_is_barrier(atomic))
        hd_ir_attach(old, relaxable_mark, NULL, 0);
    return old;
}

void hd_atomic_relax(LLVMValueRef instruction, const char *scope)
{
    LLVMContextRef context = LLVMGetValueContext(instruction);
    if (!LLVMIsAAtomicRMWInst(instruction) || !hd_ir_metadata(instruction, relaxable_mark))
        return;
    LLVMSetOrdering(instruction, LLVMAtomicOrderingMonotonic);
    LLVMSetAtomicSyncScopeID(instruction, LLVMGetSyncScopeID(context, scope, strlen(scope)));
}

static LLVMValueRef updated(LLVMBuilderRef builder, const HdAtomic *atomic, LLVMValueRef old)
{
    const HdAtomicOperation *operation = atomic->operation;
    if (operation->opcode)
        return LLVMBuildBinOp(builder, operation->opcode, old, atomic->value, "");
    if (operation->intrinsic)
        return hd_ir_simple_intrinsic(builder, operation->intrinsic,
                                      (LLVMValueRef[]){old, atomic->value}, 2);
    if (!operation->compares)
        return atomic->value;
    LLVMValueRef matches = LLVMBuildICmp(builder, LLVMIntEQ, old, atomic->expected, "");
    return LLVMBuildSelect(builder, matches, atomic->value, old, "");
}

typedef struct Variant {
    char text[32];
} Variant;

static Variant variant_of(const HdAtomic *atomic)
{
    Variant variant;
    (void)snprintf(variant.text, sizeof variant.text, "%s.%s.",
                   atomic->is_local ? "local" : "global", atomic->operation->name);
    return variant;
}

LLVMValueRef hd_atomic_build(LLVMBuilderRef builder, const HdAtomic *atomic)
{
    LLVMTypeRef type = LLVMTypeOf(atomic->value);
    if (atomic->mask) {
        LLVMValueRef arguments[] = {[POINTER] = atomic->pointer,
                                    [VALUE] = atomic->value,
                                    [MASK] = atomic->mask,
                                    [EXPECTED] = atomic->expected};
        return hd_gang_call_variant(builder, HD_GANG_ATOMIC, variant_of(atomic).text, type,
                                    arguments, EXPECTED + atomic->operation->compares);
    }
    if (!atomic->is_local)
        return build_global(builder, atomic);
    LLVMValueRef old = LLVMBuildLoad2(builder, type, atomic->pointer, "");
    LLVMBuildStore(builder, updated(builder, atomic, old), atomic->pointer);
    return old;
}

static bool read_variant(LLVMValueRef call, HdAtomic *atomic)
{
    size_t size;
    const char *name = LLVMGetValueName2(LLVMGetCalledValue(call), &size);
    atomic->is_local = strstr(name, ".local.") != NULL;
    for (size_t i = 0; i < HD_COUNT(operations); i++) {
        atomic->operation = &operations[i];
        if (strstr(name, variant_of(atomic).text))
            return true;
    }
    return false;
}

bool hd_atomic_read(LLVMValueRef instruction, HdAtomic *atomic)
{
    if (!LLVMIsACallInst(instruction) || hd_gang_op(instruction) != HD_GANG_ATOMIC ||
        !read_variant(instruction, atomic) ||
        LLVMGetNumArgOperands(instruction) != (unsigned)EXPECTED + atomic->operation->compares)
        return false;
    atomic->pointer = LLVMGetOperand(instruction, POINTER);
    atomic->value = LLVMGetOperand(instruction, VALUE);
    atomic->mask = LLVMGetOperand(instruction, MASK);
    atomic->expected = atomic->operation->compares ? LLVMGetOperand(instruction, EXPECTED) : NULL;
    return true;
}
