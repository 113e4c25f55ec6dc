/* The primitives that reach for what a machine has beyond arithmetic: streaming and interleaved
 * accesses, prefetches, entropy and the like. The library guards those that a target may lack. */
#include <string.h>
#include <unistd.h>

#include "emit/primitives.h"
#include "ir/gang.h"
#include "ir/metadata.h"

typedef const HdPrimitiveCall *Call;

enum { MOST_FIELDS = 4 };

static LLVMValueRef int32(Call call, int64_t value)
{
    return hd_ir_int(LLVMInt32TypeInContext(LLVMGetBuilderContext(call->builder)), value);
}

static unsigned constant_argument(Call call, size_t index)
{
    return (unsigned)LLVMConstIntGetZExtValue(call->arguments[index]);
}

/* "plain.<intrinsic>", for one with no arguments. */
static LLVMValueRef build_plain(Call call)
{
    LLVMValueRef result = hd_ir_intrinsic(call->builder, strchr(call->function->primitive, '.') + 1,
                                          NULL, 0, NULL, 0);
    return LLVMGetTypeKind(LLVMTypeOf(result)) == LLVMVoidTypeKind ? NULL : result;
}

/* "c.<function>", of the C library. */
static LLVMValueRef build_c_call(Call call)
{
    LLVMValueRef result =
        hd_ir_call_named(call->builder, strchr(call->function->primitive, '.') + 1, call->result,
                         call->arguments, (unsigned)call->function->type->count);
    return LLVMGetTypeKind(call->result) == LLVMVoidTypeKind ? NULL : result;
}

static LLVMValueRef build_processors(Call call)
{
    LLVMTypeRef int64 = LLVMInt64TypeInContext(LLVMGetBuilderContext(call->builder));
    LLVMValueRef question = int32(call, _SC_NPROCESSORS_ONLN);
    LLVMValueRef count = hd_ir_call_named(call->builder, "sysconf", int64, &question, 1);
    return LLVMBuildTrunc(call->builder, count, call->result, "");
}

/* x86-64-v3 does not promise the instruction, so LLVM's intrinsic would make every program for AVX2
 * require it. As assembly, only those that call it do. */
static LLVMValueRef build_rdrand(Call call)
{
    LLVMBuilderRef builder = call->builder;
    static const char text[] = "rdrand $0", constraints[] = "=r,={@ccc},~{flags}";
    LLVMContextRef context = LLVMGetBuilderContext(builder);
    LLVMTypeRef results[] = {LLVMInt64TypeInContext(context), LLVMInt8TypeInContext(context)};
    LLVMTypeRef type =
        LLVMFunctionType(LLVMStructTypeInContext(context, results, 2, false), NULL, 0, false);
    LLVMValueRef code = LLVMGetInlineAsm(type, text, strlen(text), constraints, strlen(constraints),
                                         true, false, LLVMInlineAsmDialectATT, false);
    LLVMValueRef both = LLVMBuildCall2(builder, type, code, NULL, 0, "");
    LLVMBuildStore(builder, LLVMBuildExtractValue(builder, both, 0, ""), call->arguments[0]);
    return LLVMBuildIsNotNull(builder, LLVMBuildExtractValue(builder, both, 1, ""), "");
}

static LLVMValueRef build_prefetch(Call call)
{
    enum { DATA_CACHE = 1 };
    LLVMValueRef arguments[] = {call->arguments[0], call->arguments[1], call->arguments[2],
                                int32(call, DATA_CACHE)};
    hd_ir_simple_intrinsic(call->builder, "llvm.prefetch", arguments, HD_COUNT(arguments));
    return NULL;
}

/* (address, alignment) loads, and (address, alignment, value) stores. */
static LLVMValueRef build_stream(Call call)
{
    bool is_store = call->function->type->count == 3;
    LLVMValueRef access =
        is_store ? LLVMBuildStore(call->builder, call->arguments[2], call->arguments[0])
                 : LLVMBuildLoad2(call->builder, call->result, call->arguments[0], "");
    LLVMSetAlignment(access, constant_argument(call, 1));
    /* Or LLVM would merge it with the plain load that serves other addresses. */
    LLVMSetVolatile(access, hd_ir_lanes(call->result) != 0);
    LLVMMetadataRef one = LLVMValueAsMetadata(int32(call, 1));
    hd_ir_attach(access, "nontemporal", &one, 1);
    return is_store ? NULL : access;
}

static LLVMValueRef align_for_element(Call call, LLVMValueRef access)
{
    LLVMSetAlignment(access, hd_type_scalar_size(call->function->type->parameters[0]->element));
    return access;
}

/* Merges the low or the high halves of each four lanes of a and b, `run` lanes at a time. */
static LLVMValueRef unpack(Call call, LLVMValueRef a, LLVMValueRef b, unsigned run, unsigned half)
{
    LLVMValueRef picks[HD_MAX_LANES];
    unsigned width = hd_ir_lanes(call->result);
    for (unsigned lane = 0; lane < width; lane++)
        picks[lane] =
            int32(call, lane / run % 2 * width + (lane & ~3U) + 2 * half + lane / (3 - run) % 2);
    return LLVMBuildShuffleVector(call->builder, a, b, LLVMConstVector(picks, width), "");
}

/* Transposes blocks of four by four, which needs no move across 128 bits after the loads. */
static LLVMValueRef field_of_four(Call call, unsigned field)
{
    LLVMBuilderRef builder = call->builder;
    LLVMTypeRef record = LLVMVectorType(LLVMGetElementType(call->result), 4);
    LLVMValueRef rows[4];
    for (unsigned row = 0; row < HD_COUNT(rows); row++) {
        LLVMValueRef halves[2];
        for (unsigned i = 0; i < HD_COUNT(halves); i++) {
            LLVMValueRef index = int32(call, 4 * i + row);
            LLVMValueRef address =
                LLVMBuildGEP2(builder, record, call->arguments[0], &index, 1, "");
            halves[i] = align_for_element(call, LLVMBuildLoad2(builder, record, address, ""));
        }
        LLVMTypeRef picks = hd_ir_type_like(LLVMTypeOf(int32(call, 0)), call->result);
        rows[row] = LLVMBuildShuffleVector(builder, halves[0], halves[1], hd_ir_ramp(picks, 1), "");
    }
    return unpack(call, unpack(call, rows[0], rows[1], 1, field / 2),
                  unpack(call, rows[2], rows[3], 1, field / 2), 2, field % 2);
}

/* (address, fields, field) */
static LLVMValueRef build_deinterleave(Call call)
{
    unsigned width = hd_ir_lanes(call->result), fields = constant_argument(call, 1);
    /* LLVM takes twice the instructions for this case. */
    if (fields == 4 && width == 8 && hd_type_scalar_size(call->function->type->element) == 4)
        return field_of_four(call, constant_argument(call, 2));
    LLVMTypeRef type = LLVMVectorType(LLVMGetElementType(call->result), fields * width);
    LLVMValueRef records =
        align_for_element(call, LLVMBuildLoad2(call->builder, type, call->arguments[0], ""));
    LLVMValueRef picks[HD_MAX_LANES];
    for (unsigned lane = 0; lane < width; lane++)
        picks[lane] = int32(call, lane * fields + constant_argument(call, 2));
    return LLVMBuildShuffleVector(call->builder, records, LLVMGetPoison(type),
                                  LLVMConstVector(picks, width), "");
}

/* (address, a value for each field) */
static LLVMValueRef build_interleave(Call call)
{
    LLVMBuilderRef builder = call->builder;
    LLVMTypeRef type = LLVMTypeOf(call->arguments[1]);
    unsigned width = hd_ir_lanes(type), fields = (unsigned)call->function->type->count - 1;
    LLVMValueRef values[MOST_FIELDS], picks[MOST_FIELDS * HD_MAX_LANES];
    for (unsigned i = 0; i < MOST_FIELDS; i++) /* idle lanes are stored too */
        values[i] =
            i < fields ? LLVMBuildFreeze(builder, call->arguments[i + 1], "") : LLVMGetPoison(type);
    LLVMValueRef in_order = hd_ir_ramp(LLVMVectorType(LLVMTypeOf(int32(call, 0)), 2 * width), 1);
    LLVMValueRef low = LLVMBuildShuffleVector(builder, values[0], values[1], in_order, "");
    LLVMValueRef high = LLVMBuildShuffleVector(builder, values[2], values[3], in_order, "");
    for (unsigned i = 0; i < fields * width; i++)
        picks[i] = int32(call, i % fields * width + i / fields);
    LLVMValueRef records =
        LLVMBuildShuffleVector(builder, low, high, LLVMConstVector(picks, fields * width), "");
    align_for_element(call, LLVMBuildStore(builder, records, call->arguments[0]));
    return NULL;
}

static LLVMValueRef build_dot(Call call)
{
    return hd_gang_dot(call->builder, strchr(call->function->primitive, '.') + 1, call->arguments);
}

const HdPrimitive hd_machine_primitives[] = {
    {.name = "plain.", .build = build_plain},
    {.name = "c.", .build = build_c_call},
    {.name = "processors", .build = build_processors},
    {.name = "rdrand", .build = build_rdrand},
    {.name = "prefetch", .build = build_prefetch, .is_speculable = true},
    {.name = "stream", .build = build_stream},
    {.name = "deinterleave", .build = build_deinterleave},
    {.name = "interleave", .build = build_interleave},
    {.name = "dot.", .build = build_dot, .is_speculable = true},
    {0},
};
