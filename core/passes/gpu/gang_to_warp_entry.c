/* gang-to-warp: how a thread's function starts and ends. An export becomes a kernel that takes its
 * C parameters and the launch's workspace.
 *
 * Locals that a warp has in common are on a stack of its own. A function that needs it takes its
 * free end and its limit as two first parameters. */
#include <inttypes.h>
#include <llvm-c/DebugInfo.h>
#include <stdlib.h>
#include <string.h>

#include "ir/gang.h"
#include "ir/globals.h"
#include "passes/gpu/gang_to_warp.h"

enum { SHARED_SPACE = 3, PIECE_BYTES = 8, MOST_PIECES = 2 };

/* ---- Signatures ---- */

LLVMTypeRef hd_warp_function_type(HdWarpModule *module, LLVMTypeRef type, bool uses_stack)
{
    unsigned count = LLVMCountParamTypes(type);
    LLVMTypeRef *types = hd_new_array(module->run->arena, LLVMTypeRef, count + 2);
    unsigned first = uses_stack ? 2 : 0;
    types[0] = types[1] = module->pointer;
    LLVMGetParamTypes(type, types + first);
    for (unsigned i = first; i < first + count; i++)
        types[i] = hd_warp_type(module, types[i]);
    return LLVMFunctionType(hd_warp_type(module, LLVMGetReturnType(type)), types, first + count,
                            LLVMIsFunctionVarArg(type));
}

void hd_warp_copy_passing(LLVMValueRef from, unsigned from_index, LLVMValueRef to,
                          unsigned to_index)
{
    static const char *const names[] = {"byval", "align", "signext", "zeroext"};
    bool is_function = LLVMIsAFunction(from) != NULL;
    for (size_t i = 0; i < HD_COUNT(names); i++) {
        LLVMAttributeRef attribute =
            (is_function ? LLVMGetEnumAttributeAtIndex : LLVMGetCallSiteEnumAttribute)(
                from, from_index, hd_ir_attribute_kind(names[i]));
        if (attribute)
            (is_function ? LLVMAddAttributeAtIndex : LLVMAddCallSiteAttribute)(to, to_index,
                                                                               attribute);
    }
}

/* LLVM moves accesses through a noalias pointer across barriers. So the promise is kept only if
 * nothing is written there, or no thread ever looks at what another wrote. */
static void describe_parameter(const HdWarpFunction *source, unsigned from, LLVMValueRef function,
                               unsigned to)
{
    hd_warp_copy_passing(source->gang, from + 1, function, to + 1);
    const HdWarpObject *object = hd_warp_object(source, LLVMGetParam(source->gang, from));
    if (hd_warp_is_read_only(object))
        hd_ir_add_attribute(function, to + 1, "readonly", 0);
    if (hd_warp_is_read_only(object) ||
        (object && !object->is_local && !object->escapes && !source->meets))
        hd_ir_add_attribute(function, to + 1, "noalias", 0);
}

static LLVMValueRef add_function(HdWarpModule *module, LLVMValueRef gang, LLVMTypeRef type)
{
    static const char *const no_longer_true[] = {"memory", "nosync", "speculatable", "willreturn"};
    LLVMValueRef function = LLVMAddFunction(module->run->input->module, "", type);
    unsigned count = LLVMGetAttributeCountAtIndex(gang, LLVMAttributeFunctionIndex);
    LLVMAttributeRef *attributes = hd_new_array(module->run->arena, LLVMAttributeRef, count);
    LLVMGetAttributesAtIndex(gang, LLVMAttributeFunctionIndex, attributes);
    for (unsigned i = 0; i < count; i++)
        LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, attributes[i]);
    for (size_t i = 0; i < HD_COUNT(no_longer_true); i++)
        hd_ir_remove_attribute(function, no_longer_true[i]);
    hd_ir_add_attribute(function, LLVMAttributeFunctionIndex, "convergent", 0);
    hd_ir_set_string_attribute(function, HD_EXPORT_KEY, NULL);
    return function;
}

void hd_warp_declare(HdWarpModule *module, HdWarpFunction *function)
{
    LLVMValueRef gang = function->gang;
    LLVMValueRef thread = add_function(
        module, gang,
        hd_warp_function_type(module, LLVMGlobalGetValueType(gang), function->uses_stack));
    LLVMSetLinkage(thread, hd_gang_is_export(gang) ? LLVMInternalLinkage : LLVMGetLinkage(gang));
    if (hd_gang_is_export(gang)) {
        const char *name = hd_format(module->run->arena, "%s.called", hd_ir_name(gang));
        LLVMSetValueName2(thread, name, strlen(name));
    }
    hd_warp_copy_passing(gang, LLVMAttributeReturnIndex, thread, LLVMAttributeReturnIndex);
    for (unsigned i = 0; i < LLVMCountParams(gang); i++)
        describe_parameter(function, i, thread, i + (function->uses_stack ? 2 : 0));
    function->thread = thread;
}

/* ---- What all functions do ---- */

LLVMValueRef hd_warp_register(LLVMBuilderRef builder, const char *name)
{
    return hd_warp_nvvm(builder, name, NULL, 0);
}

static void begin(HdWarpThread *thread, HdWarpModule *module, HdWarpFunction *source,
                  LLVMValueRef function, bool takes_debug_info)
{
    HdPassRun *run = module->run;
    *thread = (HdWarpThread){
        .module = module,
        .source = source,
        .arena = run->arena,
        .function = function,
        .builder = run->builder,
        .prologue = LLVMCreateBuilderInContext(run->context),
    };
    LLVMPositionBuilderAtEnd(thread->prologue,
                             LLVMAppendBasicBlockInContext(run->context, function, "entry"));
    LLVMPositionBuilderAtEnd(thread->builder, hd_ir_new_block(thread->prologue, "start"));
    LLVMMetadataRef scope = takes_debug_info ? LLVMGetSubprogram(source->gang) : NULL;
    LLVMSetSubprogram(function, scope);
    LLVMSetCurrentDebugLocation2(
        thread->builder,
        scope ? LLVMDIBuilderCreateDebugLocation(run->context, 0, 0, scope, NULL) : NULL);
    thread->lane =
        LLVMBuildAnd(thread->prologue, hd_warp_register(thread->prologue, "read.ptx.sreg.tid.x"),
                     hd_warp_int(thread, HD_WARP_WIDTH - 1), "lane");
    thread->is_first_lane = LLVMBuildIsNull(thread->prologue, thread->lane, "");
}

/* Ends the builder's block. It goes on in a new one if the condition is false. */
static void branch_off(HdWarpThread *thread, LLVMValueRef condition, bool traps)
{
    LLVMBuilderRef builder = thread->builder;
    LLVMBasicBlockRef rest = hd_ir_next_block(thread->builder, "");
    LLVMBasicBlockRef exit = hd_ir_next_block(thread->builder, traps ? "overflow" : "spare");
    LLVMBuildCondBr(builder, condition, exit, rest);
    LLVMPositionBuilderAtEnd(builder, exit);
    if (traps) {
        hd_ir_intrinsic(builder, "llvm.trap", NULL, 0, NULL, 0);
        LLVMBuildUnreachable(builder);
    } else {
        LLVMBuildRetVoid(builder);
    }
    LLVMPositionBuilderAtEnd(builder, rest);
}

static LLVMValueRef own_variable(HdWarpThread *thread, const HdWarpObject *local)
{
    HdWarpModule *module = thread->module;
    LLVMTypeRef type = LLVMGetAllocatedType(local->value);
    if (local->home == HD_HOME_REGISTER)
        return LLVMBuildAlloca(thread->prologue, hd_warp_type(module, type), "");
    bool is_column = local->home == HD_HOME_COLUMNS;
    uint64_t size =
        is_column ? hd_round_up(local->size, HD_WARP_WIDTH) / HD_WARP_WIDTH : local->size;
    LLVMValueRef own = LLVMBuildAlloca(thread->prologue, LLVMArrayType2(module->byte, size), "");
    LLVMSetAlignment(own, is_column ? 16 : LLVMGetAlignment(local->value));
    return own;
}

static void place_locals(HdWarpThread *thread)
{
    const HdWarpFunction *source = thread->source;
    LLVMValueRef frame = thread->stack;
    if (source->frame_size) {
        thread->stack = hd_access_offset_by(thread->builder, frame, source->frame_size);
        if (thread->module->checks_stack)
            branch_off(
                thread,
                LLVMBuildICmp(thread->builder, LLVMIntUGT, thread->stack, thread->stack_end, ""),
                true);
    }
    HD_EACH (i, source->locals) {
        const HdWarpObject *local = source->locals.items[i];
        bool is_common = local->home == HD_HOME_COMMON;
        if (!is_common && LLVMIsAArgument(local->value))
            continue; /* each thread is passed a copy */
        LLVMValueRef place = is_common
                                 ? hd_access_offset_by(thread->builder, frame, local->frame_offset)
                                 : own_variable(thread, local);
        if (LLVMIsAArgument(local->value)) {
            hd_warp_copy(thread, place, hd_warp_value(thread, local->value),
                         hd_ir_int(thread->module->int64, (int64_t)local->size), 1, false);
            hd_warp_meet(thread);
        }
        hd_map_put(thread->arena, &thread->values, local->value, place);
    }
}

static void finish(HdWarpThread *thread)
{
    place_locals(thread);
    hd_warp_build_body(thread);
    LLVMBuildBr(thread->prologue, LLVMGetNextBasicBlock(LLVMGetInsertBlock(thread->prologue)));
    LLVMDisposeBuilder(thread->prologue);
}

static void define_function(HdWarpModule *module, HdWarpFunction *source)
{
    HdWarpThread thread;
    begin(&thread, module, source, source->thread, !source->kernel);
    unsigned first = source->uses_stack ? 2 : 0;
    if (source->uses_stack) {
        thread.stack = LLVMGetParam(thread.function, 0);
        thread.stack_end = LLVMGetParam(thread.function, 1);
    }
    for (unsigned i = 0; i < LLVMCountParams(source->gang); i++)
        hd_map_put(thread.arena, &thread.values, LLVMGetParam(source->gang, i),
                   LLVMGetParam(thread.function, first + i));
    finish(&thread);
}

/* ---- Kernels ---- */

/* One of the export's C parameters. A small struct is several in gang IR. */
typedef struct Parameter {
    unsigned first, pieces;
    unsigned size, alignment; /* 0 unless it is such a struct */
} Parameter;

typedef HD_LIST(Parameter) Parameters;

static LLVMTypeRef returned_through_pointer(LLVMValueRef gang)
{
    LLVMAttributeRef result = hd_ir_attribute(gang, 1, "sret");
    return result ? LLVMGetTypeAttributeValue(result) : NULL;
}

static unsigned next_number(const char **text)
{
    char *end;
    unsigned long number = strtoul(*text, &end, 10);
    *text = end + (*end != '\0');
    return (unsigned)HD_MIN(number, UINT16_MAX);
}

/* The attribute lists the structs as "first:pieces:size:alignment". An empty one has no pieces, but
 * a launch passes it like any other. */
static Parameters read_parameters(HdArena *arena, LLVMValueRef gang)
{
    Parameters parameters = {0};
    const char *text = hd_ir_string_attribute(arena, gang, HD_EXPORT_KEY);
    unsigned count = LLVMCountParams(gang);
    for (unsigned i = returned_through_pointer(gang) != NULL;;) {
        const char *rest = text;
        Parameter next = {.first = next_number(&rest)};
        next.pieces = next_number(&rest);
        next.size = next_number(&rest);
        next.alignment = next_number(&rest);
        if (next.first == i && next.pieces <= HD_MIN(count - i, MOST_PIECES) && next.size &&
            next.size <= MOST_PIECES * PIECE_BYTES && __builtin_popcount(next.alignment) == 1)
            text = rest;
        else if (i >= count)
            return parameters;
        else
            next = (Parameter){.first = i, .pieces = 1};
        hd_push(arena, &parameters, next);
        i += next.pieces;
    }
}

/* Each quarter of a multiprocessor has 512 registers for each lane, and hands them out by eights.
 */
static int64_t registers_that_fit(int64_t block_size)
{
    int64_t warps_per_quarter = (block_size / HD_WARP_WIDTH + 3) / 4;
    return 512 / warps_per_quarter / 8 * 8;
}

static LLVMValueRef declare_kernel(HdWarpModule *module, const HdWarpFunction *source,
                                   Parameters parameters)
{
    HdPassRun *run = module->run;
    LLVMTypeRef *types = hd_new_array(run->arena, LLVMTypeRef, parameters.count + 1);
    HD_EACH (i, parameters) {
        LLVMTypeRef type = LLVMTypeOf(LLVMGetParam(source->gang, parameters.items[i].first));
        types[i] = parameters.items[i].size ? module->pointer
                   : type == module->bit    ? module->byte
                                            : type;
    }
    types[parameters.count] = module->pointer;
    LLVMValueRef kernel = add_function(module, source->gang,
                                       LLVMFunctionType(LLVMVoidTypeInContext(run->context), types,
                                                        (unsigned)parameters.count + 1, false));
    LLVMSetFunctionCallConv(kernel, LLVMPTXKernelCallConv);
    hd_ir_add_attribute(kernel, (unsigned)parameters.count + 1, "align", HD_GRID_SCRATCH_ALIGNMENT);
    if (!hd_ir_string_attribute(run->arena, kernel, HD_GRID_KEY))
        hd_ir_set_string_attribute(kernel, HD_GRID_KEY, "one"); /* it marks an export's kernel */
    hd_ir_set_string_attribute(
        kernel, "nvvm.maxntid",
        hd_format(run->arena, "%" PRId64, source->options[HD_WARP_BLOCK_SIZE]));
    /* A whole block must still fit, or the launch would fail. */
    int64_t registers = source->options[HD_WARP_REGISTERS];
    if (registers < HD_WARP_MOST_REGISTERS)
        hd_ir_set_string_attribute(
            kernel, "nvvm.maxnreg",
            hd_format(run->arena, "%" PRId64,
                      HD_MIN(registers, registers_that_fit(source->options[HD_WARP_BLOCK_SIZE]))));
    HD_EACH (i, parameters) {
        Parameter parameter = parameters.items[i];
        if (!parameter.size) {
            describe_parameter(source, parameter.first, kernel, (unsigned)i);
            continue;
        }
        LLVMAddAttributeAtIndex(
            kernel, (unsigned)i + 1,
            LLVMCreateTypeAttribute(run->context, hd_ir_attribute_kind("byval"),
                                    LLVMArrayType2(module->byte, parameter.size)));
        hd_ir_add_attribute(kernel, (unsigned)i + 1, "align", parameter.alignment);
    }
    return kernel;
}

static void receive(HdWarpThread *thread, Parameter parameter, LLVMValueRef given)
{
    HdWarpModule *module = thread->module;
    LLVMBuilderRef builder = thread->builder;
    if (!parameter.pieces)
        return;
    LLVMValueRef gang = LLVMGetParam(thread->source->gang, parameter.first);
    if (!parameter.size) {
        hd_map_put(thread->arena, &thread->values, gang,
                   LLVMTypeOf(gang) == module->bit ? LLVMBuildIsNotNull(builder, given, "")
                                                   : hd_warp_own_part(thread, given));
        return;
    }
    /* The last piece may be longer than what is left of the struct. */
    LLVMTypeRef pieces = LLVMArrayType2(module->int64, MOST_PIECES);
    LLVMValueRef room = LLVMBuildAlloca(thread->prologue, pieces, "");
    LLVMBuildStore(builder, LLVMConstNull(pieces), room);
    LLVMBuildMemCpy(builder, room, PIECE_BYTES, given, parameter.alignment,
                    hd_ir_int(module->int64, parameter.size));
    for (uint64_t i = 0; i < parameter.pieces; i++, gang = LLVMGetNextParam(gang))
        hd_map_put(thread->arena, &thread->values, gang,
                   LLVMBuildLoad2(builder, hd_warp_type(module, LLVMTypeOf(gang)),
                                  hd_access_offset_by(thread->builder, room, i * PIECE_BYTES), ""));
}

static LLVMValueRef warps_in(HdWarpThread *thread, const char *threads)
{
    return LLVMBuildLShr(thread->builder, hd_warp_register(thread->builder, threads),
                         hd_warp_int(thread, __builtin_ctz(HD_WARP_WIDTH)), "");
}

static void find_place_in_grid(HdWarpThread *thread)
{
    LLVMBuilderRef builder = thread->builder;
    LLVMValueRef per_block = warps_in(thread, "read.ptx.sreg.ntid.x");
    LLVMValueRef first =
        LLVMBuildNSWMul(builder, hd_warp_register(builder, "read.ptx.sreg.ctaid.x"), per_block, "");
    thread->warp = LLVMBuildNSWAdd(builder, first, warps_in(thread, "read.ptx.sreg.tid.x"), "warp");
    thread->warps = LLVMBuildNSWMul(builder, hd_warp_register(builder, "read.ptx.sreg.nctaid.x"),
                                    per_block, "warps");
    if (!thread->is_alone)
        return;
    branch_off(thread, LLVMBuildIsNotNull(builder, thread->warp, ""), false);
    thread->warp = hd_warp_int(thread, 0);
    thread->warps = hd_warp_int(thread, 1);
}

/* The bytes of the workspace before its scratch. */
static uint64_t scratch_offset(const HdWarpThread *thread)
{
    return hd_gang_scratch_offset(thread->source->gang);
}

static void write_size(HdWarpThread *thread, const char *key, uint64_t size)
{
    hd_ir_set_string_attribute(thread->function, key,
                               size ? hd_format(thread->arena, "%" PRIu64, size) : NULL);
}

void hd_warp_need_workspace(HdWarpThread *thread, uint64_t size)
{
    uint64_t asked = hd_ir_number_attribute(thread->arena, thread->function, HD_WORKSPACE_KEY);
    write_size(thread, HD_WORKSPACE_KEY, HD_MAX(asked, size));
}

static LLVMValueRef advance(HdWarpThread *thread, LLVMValueRef pointer, LLVMValueRef count,
                            uint64_t size)
{
    count = LLVMBuildZExt(thread->builder, count, thread->module->int64, "");
    return LLVMBuildGEP2(thread->builder, LLVMArrayType2(thread->module->byte, size), pointer,
                         &count, 1, "");
}

/* NULL if the stacks of a block's warps do not fit. */
static LLVMValueRef stack_in_shared_memory(HdWarpThread *thread, uint64_t size)
{
    HdWarpModule *module = thread->module;
    const int64_t *options = thread->source->options;
    uint64_t warps = thread->is_alone ? 1 : (uint64_t)options[HD_WARP_BLOCK_SIZE] / HD_WARP_WIDTH;
    if (size * warps > (uint64_t)options[HD_WARP_SHARED_BYTES])
        return NULL;
    LLVMTypeRef type = LLVMArrayType2(module->byte, size * warps);
    LLVMValueRef stacks =
        LLVMAddGlobalInAddressSpace(module->run->input->module, type, ".stacks", SHARED_SPACE);
    LLVMSetInitializer(stacks, LLVMGetUndef(type));
    LLVMSetLinkage(stacks, LLVMInternalLinkage);
    LLVMSetAlignment(stacks, HD_WARP_FRAME_ALIGNMENT);
    stacks = LLVMConstAddrSpaceCast(stacks, module->pointer);
    return thread->is_alone
               ? stacks
               : advance(thread, stacks, warps_in(thread, "read.ptx.sreg.tid.x"), size);
}

/* They follow all that the workspace holds already. */
static LLVMValueRef stack_in_workspace(HdWarpThread *thread, uint64_t size)
{
    LLVMBuilderRef builder = thread->builder;
    LLVMTypeRef int64 = thread->module->int64;
    uint64_t fixed =
        HD_MAX(hd_ir_number_attribute(thread->arena, thread->function, HD_WORKSPACE_KEY),
               scratch_offset(thread));
    uint64_t per_warp =
        hd_ir_number_attribute(thread->arena, thread->function, HD_WARP_WORKSPACE_KEY);
    write_size(thread, HD_WORKSPACE_KEY, fixed + HD_WARP_FRAME_ALIGNMENT);
    write_size(thread, HD_WARP_WORKSPACE_KEY, per_warp + size);
    LLVMValueRef end =
        advance(thread, hd_access_offset_by(thread->builder, thread->workspace, fixed),
                thread->warps, per_warp);
    LLVMValueRef padding =
        LLVMBuildAnd(builder, LLVMBuildNeg(builder, LLVMBuildPtrToInt(builder, end, int64, ""), ""),
                     hd_ir_int(int64, HD_WARP_FRAME_ALIGNMENT - 1), "");
    return advance(thread, hd_access_offset(builder, end, padding), thread->warp, size);
}

static void define_kernel(HdWarpModule *module, HdWarpFunction *source)
{
    Parameters parameters = read_parameters(module->run->arena, source->gang);
    source->kernel = declare_kernel(module, source, parameters);
    HdWarpThread thread;
    begin(&thread, module, source, source->kernel, true);
    const char *grid = hd_ir_string_attribute(thread.arena, source->kernel, HD_GRID_KEY);
    thread.is_alone = !grid || !strcmp(grid, "one");
    thread.workspace = LLVMGetLastParam(source->kernel);
    if (scratch_offset(&thread) > HD_GRID_BARRIER_BYTES)
        hd_warp_need_workspace(&thread, scratch_offset(&thread));
    if (source->unbounded_calls)
        write_size(&thread, HD_THREAD_STACK_KEY,
                   module->own_bytes + (uint64_t)module->run->options[HD_WARP_THREAD_STACK_BYTES]);
    find_place_in_grid(&thread);
    HD_EACH (i, parameters)
        receive(&thread, parameters.items[i], LLVMGetParam(source->kernel, (unsigned)i));
    if (returned_through_pointer(source->gang))
        hd_map_put(thread.arena, &thread.values, LLVMGetFirstParam(source->gang),
                   hd_access_offset_by(thread.builder, thread.workspace, HD_GRID_BARRIER_BYTES));
    if (source->stack_size) {
        thread.stack = stack_in_shared_memory(&thread, source->stack_size);
        thread.stack =
            thread.stack ? thread.stack : stack_in_workspace(&thread, source->stack_size);
        thread.stack_end = hd_access_offset_by(thread.builder, thread.stack, source->stack_size);
    } else {
        thread.stack = thread.stack_end = LLVMConstNull(module->pointer);
    }
    finish(&thread);
}

void hd_warp_define(HdWarpModule *module, HdWarpFunction *function)
{
    if (hd_gang_is_export(function->gang))
        define_kernel(module, function);
    if (function->thread)
        define_function(module, function);
}

void hd_warp_return(HdWarpThread *thread, LLVMValueRef instruction)
{
    LLVMBuilderRef builder = thread->builder;
    LLVMValueRef gang = LLVMGetNumOperands(instruction) ? LLVMGetOperand(instruction, 0) : NULL;
    LLVMValueRef result = gang ? hd_warp_value(thread, gang) : NULL;
    if (result && !thread->workspace) {
        LLVMBuildRet(builder, result);
        return;
    }
    if (result) {
        result = hd_warp_collect(thread, result, LLVMTypeOf(gang));
        if (LLVMTypeOf(result) == thread->module->bit)
            result = LLVMBuildZExt(builder, result, thread->module->byte, "");
        hd_warp_enter_guard(
            thread,
            LLVMBuildIsNull(builder, LLVMBuildOr(builder, thread->warp, thread->lane, ""), ""));
        LLVMBuildStore(
            builder, result,
            hd_access_offset_by(thread->builder, thread->workspace, HD_GRID_BARRIER_BYTES));
        hd_warp_close_guard(thread);
    }
    LLVMBuildRetVoid(builder);
}
