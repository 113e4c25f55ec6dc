#include "ir/metadata.h"

#include <llvm-c/DebugInfo.h>
#include <string.h>

unsigned hd_ir_metadata_kind(LLVMContextRef context, const char *kind)
{
    return LLVMGetMDKindIDInContext(context, kind, strlen(kind));
}

LLVMValueRef hd_ir_metadata(LLVMValueRef instruction, const char *kind)
{
    return LLVMGetMetadata(instruction,
                           hd_ir_metadata_kind(LLVMGetValueContext(instruction), kind));
}

void hd_ir_set_metadata(LLVMValueRef instruction, const char *kind, LLVMValueRef node)
{
    LLVMSetMetadata(instruction, hd_ir_metadata_kind(LLVMGetValueContext(instruction), kind), node);
}

void hd_ir_attach(LLVMValueRef instruction, const char *kind, LLVMMetadataRef *items, size_t count)
{
    LLVMContextRef context = LLVMGetValueContext(instruction);
    hd_ir_set_metadata(instruction, kind,
                       LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, items, count)));
}

static LLVMMetadataRef string_node(LLVMContextRef context, const char *text)
{
    return LLVMMDStringInContext2(context, text, strlen(text));
}

void hd_ir_set_likely(LLVMValueRef branch, bool condition)
{
    enum { LIKELY_WEIGHT = 2000 }; /* as __builtin_expect gives */
    LLVMContextRef context = LLVMGetValueContext(branch);
    LLVMTypeRef type = LLVMInt32TypeInContext(context);
    LLVMMetadataRef items[] = {
        string_node(context, "branch_weights"),
        LLVMValueAsMetadata(hd_ir_int(type, condition ? LIKELY_WEIGHT : 1)),
        LLVMValueAsMetadata(hd_ir_int(type, condition ? 1 : LIKELY_WEIGHT)),
    };
    hd_ir_attach(branch, "prof", items, HD_COUNT(items));
}

bool hd_ir_likely_condition(LLVMValueRef branch)
{
    LLVMValueRef weights = hd_ir_metadata(branch, "prof");
    int count = weights ? LLVMGetNumOperands(weights) : 0;
    if (count < 3)
        return true;
    LLVMValueRef taken = LLVMIsAConstantInt(LLVMGetOperand(weights, count - 2));
    LLVMValueRef other = LLVMIsAConstantInt(LLVMGetOperand(weights, count - 1));
    return !taken || !other || LLVMConstIntGetZExtValue(taken) >= LLVMConstIntGetZExtValue(other);
}

static const char no_unrolling[] = "llvm.loop.unroll.disable";

/* The fields of a loop's node. The last is in one that hd_ir_keep_rolled made, and no other. */
enum { LOOP_SELF, LOOP_REQUEST, LOOP_UNSETTLED, LOOP_FIELDS };

static LLVMMetadataRef unsettled(LLVMContextRef context)
{
    return LLVMMDNodeInContext2(context, (LLVMMetadataRef[]){string_node(context, "heddle.rolled")},
                                1);
}

static void describe_loop(LLVMValueRef back_edge, LLVMMetadataRef request, bool is_settled)
{
    LLVMContextRef context = LLVMGetValueContext(back_edge);
    LLVMMetadataRef self = LLVMTemporaryMDNode(context, NULL, 0);
    LLVMMetadataRef fields[] = {self, request, unsettled(context)};
    LLVMMetadataRef node = LLVMMDNodeInContext2(context, fields, LOOP_FIELDS - is_settled);
    LLVMMetadataReplaceAllUsesWith(self, node);
    hd_ir_set_metadata(back_edge, "llvm.loop", LLVMMetadataAsValue(context, node));
}

void hd_ir_request_unrolling(LLVMValueRef back_edge, int unroll)
{
    LLVMContextRef context = LLVMGetValueContext(back_edge);
    LLVMMetadataRef request[] = {
        string_node(context, unroll == 1  ? no_unrolling
                             : unroll < 0 ? "llvm.loop.unroll.enable"
                                          : "llvm.loop.unroll.count"),
        LLVMValueAsMetadata(hd_ir_int(LLVMInt32TypeInContext(context), unroll)),
    };
    describe_loop(back_edge, LLVMMDNodeInContext2(context, request, unroll > 1 ? 2 : 1), true);
}

void hd_ir_keep_rolled(LLVMValueRef back_edge)
{
    LLVMContextRef context = LLVMGetValueContext(back_edge);
    LLVMMetadataRef request = string_node(context, no_unrolling);
    describe_loop(back_edge, LLVMMDNodeInContext2(context, &request, 1), false);
}

bool hd_ir_is_unrolling_settled(LLVMValueRef back_edge)
{
    LLVMValueRef node = hd_ir_metadata(back_edge, "llvm.loop");
    if (!node || LLVMGetMDNodeNumOperands(node) != LOOP_FIELDS)
        return node != NULL;
    LLVMValueRef fields[LOOP_FIELDS];
    LLVMGetMDNodeOperands(node, fields);
    LLVMContextRef context = LLVMGetValueContext(back_edge);
    return fields[LOOP_UNSETTLED] != LLVMMetadataAsValue(context, unsettled(context));
}

void hd_ir_mark_unpredictable(LLVMValueRef select)
{
    if (LLVMIsASelectInst(select))
        hd_ir_attach(select, "unpredictable", NULL, 0);
}
