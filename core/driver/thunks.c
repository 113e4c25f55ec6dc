/* Builds thunks, which take HdValue arguments and call an export by the C convention. */
#include "driver/thunks.h"

#include <stdlib.h>
#include <string.h>

#include "ir/gang.h"
#include "ir/globals.h"

typedef struct Thunk {
    HdArena *arena;
    LLVMBuilderRef builder;
    LLVMValueRef callee;
    /* What is left of its HD_EXPORT_KEY: "first:pieces:size:alignment" for each split struct. */
    const char *splits;
    HD_LIST(LLVMValueRef) arguments;
} Thunk;

enum { PIECE_SIZE = 8 };

static bool is_real(HdDataKind kind)
{
    return kind == HD_DATA_FLOAT16 || kind == HD_DATA_FLOAT || kind == HD_DATA_DOUBLE;
}

static LLVMValueRef load_argument(LLVMBuilderRef builder, LLVMValueRef values, size_t index,
                                  HdDataKind kind, LLVMTypeRef type)
{
    LLVMContextRef context = LLVMGetTypeContext(type);
    LLVMTypeRef integer = LLVMInt64TypeInContext(context);
    LLVMValueRef offset = hd_ir_int(integer, index);
    LLVMValueRef address = LLVMBuildGEP2(builder, integer, values, &offset, 1, "");
    if (hd_data_is_address(kind))
        return LLVMBuildLoad2(builder, type, address, "");
    if (is_real(kind))
        return LLVMBuildFPCast(
            builder, LLVMBuildLoad2(builder, LLVMDoubleTypeInContext(context), address, ""), type,
            "");
    LLVMValueRef value = LLVMBuildLoad2(builder, integer, address, "");
    if (kind == HD_DATA_BOOL)
        value = LLVMBuildIsNotNull(builder, value, "");
    return LLVMBuildIntCast2(builder, value, type, false, "");
}

static LLVMValueRef widen_result(LLVMBuilderRef builder, LLVMValueRef value, HdDataKind kind)
{
    LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(value));
    if (hd_data_is_address(kind))
        return value;
    if (is_real(kind))
        return LLVMBuildFPCast(builder, value, LLVMDoubleTypeInContext(context), "");
    bool is_signed = kind == HD_DATA_INT8 || kind == HD_DATA_INT16 || kind == HD_DATA_INT32;
    return LLVMBuildIntCast2(builder, value, LLVMInt64TypeInContext(context), is_signed, "");
}

static LLVMValueRef load_pointer(const Thunk *thunk, LLVMValueRef values, size_t index)
{
    return load_argument(thunk->builder, values, index, HD_DATA_POINTER, LLVMTypeOf(values));
}

/* Room for a value, and for the whole of its last piece. */
static LLVMValueRef make_room(const Thunk *thunk, const HdDataType *type)
{
    LLVMTypeRef piece = LLVMInt64TypeInContext(LLVMGetTypeContext(LLVMTypeOf(thunk->callee)));
    LLVMValueRef room =
        LLVMBuildAlloca(thunk->builder, LLVMArrayType2(piece, type->size / PIECE_SIZE + 1), "");
    LLVMSetAlignment(room, (unsigned)HD_MAX(type->alignment, PIECE_SIZE));
    return room;
}

static void copy(const Thunk *thunk, LLVMValueRef to, LLVMValueRef from, const HdDataType *type)
{
    LLVMTypeRef integer = LLVMInt64TypeInContext(LLVMGetTypeContext(LLVMTypeOf(to)));
    LLVMBuildMemCpy(thunk->builder, to, 1, from, 1, hd_ir_int(integer, type->size));
}

/* Whether the next argument goes in registers, and in how many. */
static bool take_split(Thunk *thunk, unsigned long *pieces)
{
    char *end;
    if (strtoul(thunk->splits, &end, 10) != thunk->arguments.count || *end != ':')
        return false;
    *pieces = strtoul(end + 1, &end, 10);
    thunk->splits = end + strcspn(end, " ");
    return true;
}

static LLVMTypeRef next_type(const Thunk *thunk)
{
    return LLVMTypeOf(LLVMGetParam(thunk->callee, (unsigned)thunk->arguments.count));
}

static void pass_aggregate(Thunk *thunk, LLVMValueRef address, const HdDataType *type)
{
    unsigned long pieces;
    if (!take_split(thunk, &pieces)) { /* the call itself makes the copy */
        hd_push(thunk->arena, &thunk->arguments, address);
        return;
    }
    LLVMValueRef room = make_room(thunk, type);
    copy(thunk, room, address, type);
    for (unsigned i = 0; i < pieces; i++) {
        LLVMTypeRef piece = next_type(thunk);
        HdDataKind kind =
            LLVMGetTypeKind(piece) == LLVMDoubleTypeKind ? HD_DATA_DOUBLE : HD_DATA_INT64;
        hd_push(thunk->arena, &thunk->arguments,
                load_argument(thunk->builder, room, i, kind, piece));
    }
}

static void build_body(Thunk *thunk, const HdExport *export, LLVMValueRef values,
                       LLVMValueRef result)
{
    LLVMBuilderRef builder = thunk->builder;
    LLVMTypeRef type = LLVMGlobalGetValueType(thunk->callee);
    bool has_value = LLVMGetTypeKind(LLVMGetReturnType(type)) != LLVMVoidTypeKind;
    bool returns_aggregate = hd_data_is_aggregate(export->result->kind);
    if (returns_aggregate && !has_value)
        hd_push(thunk->arena, &thunk->arguments, load_pointer(thunk, result, 0));
    for (size_t i = 0; i < export->parameter_count; i++) {
        const HdDataType *parameter = export->parameters[i].type;
        if (hd_data_is_aggregate(parameter->kind))
            pass_aggregate(thunk, load_pointer(thunk, values, i), parameter);
        else
            hd_push(thunk->arena, &thunk->arguments,
                    load_argument(builder, values, i, parameter->kind, next_type(thunk)));
    }
    LLVMValueRef call = LLVMBuildCall2(builder, type, thunk->callee, thunk->arguments.items,
                                       (unsigned)thunk->arguments.count, "");
    LLVMSetInstructionCallConv(call, LLVMGetFunctionCallConv(thunk->callee));
    hd_ir_align_by_value(call);
    if (has_value && returns_aggregate) {
        LLVMValueRef room = make_room(thunk, export->result);
        LLVMBuildStore(builder, call, room);
        copy(thunk, load_pointer(thunk, result, 0), room, export->result);
    } else if (has_value) {
        LLVMBuildStore(builder, widen_result(builder, call, export->result->kind), result);
    }
    LLVMBuildRetVoid(builder);
}

bool hd_passes_aggregate(const HdExport *export)
{
    for (size_t i = 0; i < export->parameter_count; i++)
        if (hd_data_is_aggregate(export->parameters[i].type->kind))
            return true;
    return hd_data_is_aggregate(export->result->kind);
}

const char *hd_add_thunk(HdArena *arena, LLVMModuleRef module, const HdExport *export,
                         bool is_from_source)
{
    LLVMValueRef callee = LLVMGetNamedFunction(module, export->name);
    if (!callee || LLVMIsFunctionVarArg(LLVMGlobalGetValueType(callee)))
        return "";
    const char *splits = hd_ir_string_attribute(arena, callee, HD_EXPORT_KEY);
    if (hd_passes_aggregate(export) && !(is_from_source && splits))
        return "";

    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMTypeRef pointer = LLVMPointerTypeInContext(context, 0);
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(context),
                                        (LLVMTypeRef[]){pointer, pointer}, 2, false);
    const char *name = hd_format(arena, "heddle.thunk.%s", export->name);
    LLVMValueRef function = LLVMAddFunction(module, name, type);
    /* There is nothing to optimise, and the back end is quicker when told so. */
    hd_ir_add_attribute(function, LLVMAttributeFunctionIndex, "optnone", 0);
    hd_ir_add_attribute(function, LLVMAttributeFunctionIndex, "noinline", 0);

    Thunk thunk = {arena, LLVMCreateBuilderInContext(context), callee, splits ? splits : "", {0}};
    LLVMPositionBuilderAtEnd(thunk.builder, LLVMAppendBasicBlockInContext(context, function, ""));
    build_body(&thunk, export, LLVMGetParam(function, 0), LLVMGetParam(function, 1));
    LLVMDisposeBuilder(thunk.builder);
    return name;
}
