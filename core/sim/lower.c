/* Turns a GPU's module into one for x86, whose back end treats NVPTX's address spaces as one. A
 * service is called before each access to memory, in each loop, and for all that would end the
 * process. */
#include <llvm-c/DebugInfo.h>

#include "codegen/attributes.h"
#include "ir/cfg.h"
#include "ir/edit.h"
#include "ir/gang.h"
#include "ir/globals.h"
#include "ir/location.h"
#include "sim/lowering.h"

enum { LOCAL_JUNK = 0xcb };

/* ---- Calls of services ---- */

static LLVMValueRef constant_pointer(HdSimLowering *lowering, uintptr_t address, LLVMTypeRef type)
{
    return LLVMConstIntToPtr(LLVMConstInt(lowering->int64, address, false), type);
}

/* Makes the builder's function the current one, and leaves the builder at its start. */
static void enter_function(HdSimLowering *lowering, LLVMValueRef function)
{
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(function);
    LLVMPositionBuilder(lowering->builder, entry, LLVMGetFirstInstruction(entry));
    LLVMSetCurrentDebugLocation2(lowering->builder, NULL);
    lowering->operands =
        LLVMBuildAlloca(lowering->builder, LLVMArrayType2(lowering->int64, HD_SIM_OPERANDS), "");
}

HdSimSite *hd_sim_new_site(HdSimLowering *lowering, LLVMValueRef at, const char *name,
                           unsigned operation)
{
    HdArena *arena = &lowering->simulation->arena;
    HdLoc loc = hd_ir_location(&lowering->arena, at);
    const char *file = loc.file ? loc.file : hd_ir_module_name(lowering->module);
    loc.file = hd_intern_string(arena, &lowering->files, file);
    HdSimSite *site = hd_new(arena, HdSimSite);
    *site = (HdSimSite){lowering->simulation, loc, name, operation, .alignment = 1};
    return site;
}

static LLVMValueRef bits_of(HdSimLowering *lowering, LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    if (LLVMGetTypeKind(type) == LLVMPointerTypeKind)
        return LLVMBuildPtrToInt(lowering->builder, value, lowering->int64, "");
    type = LLVMIntTypeInContext(LLVMGetTypeContext(type),
                                LLVMSizeOfTypeInBits(lowering->layout, type));
    value = LLVMBuildBitCast(lowering->builder, value, type, "");
    return LLVMBuildIntCast2(lowering->builder, value, lowering->int64, false, "");
}

LLVMValueRef hd_sim_build_service(HdSimLowering *lowering, HdSimService *service,
                                  const HdSimSite *site, const LLVMValueRef *operands,
                                  unsigned count)
{
    LLVMBuilderRef builder = lowering->builder;
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef index = hd_ir_int(lowering->int64, i);
        LLVMBuildStore(builder, bits_of(lowering, operands[i]),
                       LLVMBuildGEP2(builder, lowering->int64, lowering->operands, &index, 1, ""));
    }
    LLVMTypeRef pointer = lowering->pointer;
    LLVMValueRef arguments[] = {constant_pointer(lowering, (uintptr_t)site, pointer),
                                lowering->operands};
    return LLVMBuildCall2(
        builder, LLVMFunctionType(lowering->int64, (LLVMTypeRef[]){pointer, pointer}, 2, false),
        constant_pointer(lowering, (uintptr_t)service, pointer), arguments, 2, "");
}

void hd_sim_build_access(HdSimLowering *lowering, LLVMValueRef instruction, unsigned operation,
                         LLVMValueRef address, LLVMValueRef size, unsigned alignment)
{
    HdSimSite *site = hd_sim_new_site(lowering, instruction, "", operation);
    site->alignment = alignment;
    site->space = LLVMGetPointerAddressSpace(LLVMTypeOf(address));
    hd_sim_build_service(lowering, hd_sim_access, site, (LLVMValueRef[]){address, size}, 2);
}

void hd_sim_build_trap(HdSimLowering *lowering, LLVMValueRef instruction, const char *reason,
                       LLVMValueRef condition)
{
    condition = condition ? condition : hd_ir_int(lowering->int64, true);
    hd_sim_build_service(lowering, hd_sim_trap, hd_sim_new_site(lowering, instruction, reason, 0),
                         &condition, 1);
}

/* ---- Instructions ---- */

static unsigned ordering_flags(LLVMAtomicOrdering ordering)
{
    switch (ordering) {
    case LLVMAtomicOrderingNotAtomic:
        return 0;
    case LLVMAtomicOrderingUnordered:
    case LLVMAtomicOrderingMonotonic:
        return HD_SIM_ATOMIC;
    case LLVMAtomicOrderingAcquire:
        return HD_SIM_ATOMIC | HD_SIM_ACQUIRES;
    case LLVMAtomicOrderingRelease:
        return HD_SIM_ATOMIC | HD_SIM_RELEASES;
    default:
        return HD_SIM_ATOMIC | HD_SIM_ACQUIRES | HD_SIM_RELEASES;
    }
}

static void check_access(HdSimLowering *lowering, LLVMValueRef access, unsigned flags,
                         unsigned address_index, LLVMValueRef value)
{
    flags |= ordering_flags(LLVMIsAAtomicCmpXchgInst(access) ? LLVMGetCmpXchgSuccessOrdering(access)
                                                             : LLVMGetOrdering(access));
    flags |= LLVMGetVolatile(access) ? HD_SIM_VOLATILE : 0;
    if (LLVMIsALoadInst(access) && flags != HD_SIM_READS)
        flags |= HD_SIM_POLLS;
    uint64_t size = LLVMStoreSizeOfType(lowering->layout, LLVMTypeOf(value));
    /* The back end may use all of the alignment that is claimed, by joining neighbours. */
    hd_sim_build_access(lowering, access, flags, LLVMGetOperand(access, address_index),
                        hd_ir_int(lowering->int64, size), LLVMGetAlignment(access));
}

/* A GPU gives some value, where x86 would raise a signal. LLVM defines neither. */
static void check_division(HdSimLowering *lowering, LLVMValueRef division, bool is_signed)
{
    LLVMBuilderRef builder = lowering->builder;
    LLVMValueRef dividend = LLVMGetOperand(division, 0), divisor = LLVMGetOperand(division, 1);
    LLVMValueRef is_bad = LLVMBuildIsNull(builder, divisor, "");
    if (is_signed) {
        LLVMTypeRef type = LLVMTypeOf(divisor);
        LLVMValueRef least =
            LLVMBuildShl(builder, hd_ir_int(type, 1),
                         hd_ir_int(type, LLVMGetIntTypeWidth(hd_ir_scalar_type(type)) - 1), "");
        LLVMValueRef overflows =
            LLVMBuildAnd(builder, LLVMBuildICmp(builder, LLVMIntEQ, dividend, least, ""),
                         LLVMBuildICmp(builder, LLVMIntEQ, divisor, hd_ir_int(type, -1), ""), "");
        is_bad = LLVMBuildOr(builder, is_bad, overflows, "");
    }
    if (hd_ir_lanes(LLVMTypeOf(is_bad)))
        is_bad = hd_ir_simple_intrinsic(builder, "llvm.vector.reduce.or", &is_bad, 1);
    if (!LLVMIsNull(is_bad))
        hd_sim_build_trap(lowering, division, "an integer division by zero, or one that overflows",
                          is_bad);
}

/* Returns the bytes of a variable in the function's frame, or 0 for one that is made later. */
static uint64_t lower_local(HdSimLowering *lowering, LLVMValueRef local)
{
    LLVMBuilderRef builder = lowering->builder;
    uint64_t each = LLVMABISizeOfType(lowering->layout, LLVMGetAllocatedType(local));
    LLVMValueRef count =
        LLVMBuildIntCast2(builder, LLVMGetOperand(local, 0), lowering->int64, false, "");
    LLVMValueRef size = LLVMBuildMul(builder, count, hd_ir_int(lowering->int64, each), "");
    LLVMBasicBlockRef block = LLVMGetInstructionParent(local);
    bool is_static =
        LLVMIsAConstantInt(size) && block == LLVMGetEntryBasicBlock(LLVMGetBasicBlockParent(block));
    if (!is_static)
        hd_sim_build_service(lowering, hd_sim_grow_stack, hd_sim_new_site(lowering, local, "", 0),
                             &size, 1);
    hd_ir_position_after(builder, local);
    LLVMTypeRef byte = LLVMInt8TypeInContext(LLVMGetTypeContext(lowering->int64));
    LLVMBuildMemSet(builder, local, LLVMConstInt(byte, LOCAL_JUNK, false), size, 1);
    return is_static ? HD_MIN(LLVMConstIntGetZExtValue(size), UINT32_MAX) : 0;
}

static void lower_instruction(HdSimLowering *lowering, LLVMValueRef instruction)
{
    const unsigned changes = HD_SIM_READS | HD_SIM_WRITES;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    switch (opcode) {
    case LLVMLoad:
        check_access(lowering, instruction, HD_SIM_READS, 0, instruction);
        break;
    case LLVMStore:
        check_access(lowering, instruction, HD_SIM_WRITES, 1, LLVMGetOperand(instruction, 0));
        break;
    case LLVMAtomicRMW: {
        bool swaps = LLVMGetAtomicRMWBinOp(instruction) == LLVMAtomicRMWBinOpXchg;
        check_access(lowering, instruction, changes | (swaps ? HD_SIM_POLLS : 0), 0, instruction);
        break;
    }
    case LLVMAtomicCmpXchg:
        check_access(lowering, instruction, changes | HD_SIM_POLLS, 0,
                     LLVMGetOperand(instruction, 1));
        break;
    case LLVMFence: {
        unsigned flags = ordering_flags(LLVMGetOrdering(instruction));
        hd_sim_build_service(lowering, hd_sim_fence,
                             hd_sim_new_site(lowering, instruction, "", flags), NULL, 0);
        break;
    }
    case LLVMSDiv:
    case LLVMSRem:
    case LLVMUDiv:
    case LLVMURem:
        check_division(lowering, instruction, opcode == LLVMSDiv || opcode == LLVMSRem);
        break;
    case LLVMUnreachable:
        hd_sim_build_trap(lowering, instruction, "it reached code that is unreachable", NULL);
        break;
    case LLVMCall:
        hd_sim_lower_call(lowering, instruction);
        break;
    default:
        break;
    }
}

/* Every cycle has an edge that goes back in reverse postorder. */
static void count_steps_in_loops(HdSimLowering *lowering, LLVMValueRef function)
{
    const HdCfg *cfg = hd_cfg_build(&lowering->arena, function);
    HD_EACH (i, cfg->blocks) {
        const HdBlock *block = cfg->blocks.items[i];
        bool is_reentered = false;
        HD_EACH (j, block->predecessors)
            is_reentered |= block->predecessors.items[j]->index >= i;
        if (!is_reentered)
            continue;
        LLVMValueRef end = LLVMGetBasicBlockTerminator(block->ref);
        hd_ir_position_before(lowering->builder, end);
        hd_sim_build_service(lowering, hd_sim_step, hd_sim_new_site(lowering, end, "", 0), NULL, 0);
    }
}

static void lower_function(HdSimLowering *lowering, LLVMValueRef function)
{
    HD_LIST(LLVMValueRef) instructions = {0};
    HD_EACH_BLOCK (block, function)
        HD_EACH_INSTRUCTION (instruction, block)
            hd_push(&lowering->arena, &instructions, instruction);
    enter_function(lowering, function);
    HdSimSite *start = hd_sim_new_site(lowering, function, "", 0);
    hd_sim_build_service(lowering, hd_sim_grow_stack, start,
                         (LLVMValueRef[]){hd_ir_int(lowering->int64, 0)}, 1);
    uint64_t frame = 0;
    HD_EACH (i, instructions) {
        hd_ir_position_before(lowering->builder, instructions.items[i]);
        if (LLVMIsAAllocaInst(instructions.items[i]))
            frame += lower_local(lowering, instructions.items[i]);
        else
            lower_instruction(lowering, instructions.items[i]);
    }
    count_steps_in_loops(lowering, function);
    if (frame > HD_SIM_LOCAL_BYTES)
        hd_error(lowering->diagnostics, start->loc,
                 "'%s' needs more than the %d KiB of local memory that a thread has",
                 hd_ir_name(function), HD_SIM_LOCAL_BYTES >> 10);
}

/* ---- Variables ---- */

static void lower_variables(HdSimLowering *lowering)
{
    LLVMValueRef next;
    for (LLVMValueRef global = LLVMGetFirstGlobal(lowering->module); global; global = next) {
        next = LLVMGetNextGlobal(global);
        LLVMTypeRef type = LLVMTypeOf(global);
        if (LLVMGetPointerAddressSpace(type) != HD_SPACE_SHARED) {
            LLVMSetGlobalConstant(global, false); /* a stray store must not end the process */
            continue;
        }
        uint64_t size = LLVMABISizeOfType(lowering->layout, LLVMGlobalGetValueType(global));
        uint64_t address = hd_sim_add_shared(
            lowering->simulation, size, LLVMPreferredAlignmentOfGlobal(lowering->layout, global));
        if (!address)
            hd_error(lowering->diagnostics, (HdLoc){hd_ir_module_name(lowering->module), 0, 0},
                     "'%s' does not fit in a block's %d KiB of shared memory", hd_ir_name(global),
                     HD_SIM_SHARED_BYTES >> 10);
        LLVMReplaceAllUsesWith(global, constant_pointer(lowering, address, type));
        LLVMDeleteGlobal(global);
    }
}

/* ---- Kernels ---- */

/* void for a struct or a short vector, which is returned through a first parameter. */
static LLVMTypeRef result_type(HdSimLowering *lowering, const HdExport *export)
{
    LLVMContextRef context = LLVMGetModuleContext(lowering->module);
    switch (export ? export->result->kind : HD_DATA_VOID) {
    case HD_DATA_VOID:
    case HD_DATA_STRUCT:
    case HD_DATA_VECTOR:
        return LLVMVoidTypeInContext(context);
    case HD_DATA_FLOAT16:
        return LLVMHalfTypeInContext(context);
    case HD_DATA_FLOAT:
        return LLVMFloatTypeInContext(context);
    case HD_DATA_DOUBLE:
        return LLVMDoubleTypeInContext(context);
    case HD_DATA_POINTER:
    case HD_DATA_REFERENCE:
        return lowering->pointer;
    default:
        return LLVMIntTypeInContext(context, 8 * export->result->size);
    }
}

static LLVMValueRef begin_function(HdSimLowering *lowering, const char *name, LLVMTypeRef type)
{
    LLVMValueRef function = LLVMAddFunction(lowering->module, name, type);
    LLVMAppendBasicBlockInContext(LLVMGetTypeContext(type), function, "");
    enter_function(lowering, function);
    return function;
}

/* What each thread runs. `record` is the type of the arguments, without the workspace. */
static LLVMValueRef add_entry(HdSimLowering *lowering, LLVMValueRef kernel, LLVMTypeRef record)
{
    LLVMBuilderRef builder = lowering->builder;
    LLVMTypeRef type =
        LLVMFunctionType(result_type(lowering, NULL),
                         (LLVMTypeRef[]){lowering->pointer, lowering->pointer}, 2, false);
    LLVMValueRef entry = begin_function(lowering, "heddle.sim.entry", type);
    LLVMSetLinkage(entry, LLVMInternalLinkage);
    unsigned count = LLVMCountParams(kernel), given = LLVMCountStructElementTypes(record);
    LLVMValueRef *arguments = hd_new_array(&lowering->arena, LLVMValueRef, count);
    for (unsigned i = 0; i < count; i++) {
        LLVMTypeRef wanted = LLVMTypeOf(LLVMGetParam(kernel, i));
        arguments[i] =
            i < given ? LLVMBuildLoad2(
                            builder, wanted,
                            LLVMBuildStructGEP2(builder, record, LLVMGetParam(entry, 0), i, ""), "")
                      : LLVMBuildPointerCast(builder, LLVMGetParam(entry, 1), wanted, "");
    }
    hd_ir_align_by_value(
        LLVMBuildCall2(builder, LLVMGlobalGetValueType(kernel), kernel, arguments, count, ""));
    LLVMBuildRetVoid(builder);
    return entry;
}

/* `address` is null after a fault, and the result is then zero. */
static void return_result(HdSimLowering *lowering, LLVMValueRef launcher, LLVMValueRef address,
                          uint64_t size)
{
    LLVMBuilderRef builder = lowering->builder;
    LLVMTypeRef type = LLVMGetReturnType(LLVMGlobalGetValueType(launcher));
    LLVMTypeRef byte = LLVMInt8TypeInContext(LLVMGetTypeContext(type));
    bool is_void = LLVMGetTypeKind(type) == LLVMVoidTypeKind;
    LLVMValueRef room = NULL;
    if (size) {
        room = is_void ? LLVMGetParam(launcher, 0) : LLVMBuildAlloca(builder, type, "");
        LLVMValueRef bytes = hd_ir_int(lowering->int64, size);
        LLVMBuildMemSet(builder, room, LLVMConstNull(byte), bytes, 1);
        address =
            LLVMBuildSelect(builder, LLVMBuildIsNull(builder, address, ""), room, address, "");
        LLVMBuildMemCpy(builder, room, 1, address, 1, bytes);
    }
    if (is_void)
        LLVMBuildRetVoid(builder);
    else
        LLVMBuildRet(builder, LLVMBuildLoad2(builder, type, room, ""));
}

static void add_launcher(HdSimLowering *lowering, LLVMValueRef kernel, const HdExport *export)
{
    LLVMBuilderRef builder = lowering->builder;
    HdKernelInfo *info = hd_new(&lowering->simulation->arena, HdKernelInfo);
    *info = hd_kernel_info(kernel);
    HdSimSite *site = hd_sim_new_site(lowering, kernel, "", 0);
    site->detail = info;

    unsigned count = LLVMCountParams(kernel);
    if (count && (export || info->workspace || info->workspace_per_warp) &&
        LLVMGetTypeKind(LLVMTypeOf(LLVMGetLastParam(kernel))) == LLVMPointerTypeKind)
        count--;
    LLVMTypeRef *types = hd_new_array(&lowering->arena, LLVMTypeRef, count);
    for (unsigned i = 0; i < count; i++) {
        types[i] = LLVMTypeOf(LLVMGetParam(kernel, i));
        types[i] = LLVMGetTypeKind(types[i]) == LLVMPointerTypeKind ? lowering->pointer : types[i];
    }
    LLVMTypeRef record =
        LLVMStructTypeInContext(LLVMGetModuleContext(lowering->module), types, count, false);
    LLVMValueRef entry = add_entry(lowering, kernel, record);

    const char *name = hd_format(&lowering->arena, "%s", hd_ir_name(kernel));
    LLVMSetValueName2(kernel, "", 0);
    LLVMTypeRef result = result_type(lowering, export);
    unsigned hidden = export && export->result->size && result == result_type(lowering, NULL);
    LLVMTypeRef *taken = hd_new_array(&lowering->arena, LLVMTypeRef, count + 1);
    taken[0] = lowering->pointer;
    for (unsigned i = 0; i < count; i++)
        taken[hidden + i] = types[i];
    LLVMValueRef launcher =
        begin_function(lowering, name, LLVMFunctionType(result, taken, hidden + count, false));
    if (export) /* no struct is passed in pieces */
        hd_ir_set_string_attribute(launcher, HD_EXPORT_KEY, "");
    LLVMValueRef arguments = LLVMBuildAlloca(builder, record, "");
    for (unsigned i = 0; i < count; i++) {
        size_t size;
        const char *parameter = LLVMGetValueName2(LLVMGetParam(kernel, i), &size);
        LLVMSetValueName2(LLVMGetParam(launcher, hidden + i), parameter, size);
        LLVMBuildStore(builder, LLVMGetParam(launcher, hidden + i),
                       LLVMBuildStructGEP2(builder, record, arguments, i, ""));
    }
    LLVMValueRef address =
        hd_sim_build_service(lowering, hd_sim_launch, site, (LLVMValueRef[]){entry, arguments}, 2);
    return_result(lowering, launcher, LLVMBuildIntToPtr(builder, address, lowering->pointer, ""),
                  export ? export->result->size : 0);
}

static void lower_functions(HdSimLowering *lowering, const HdExport *exports, size_t export_count)
{
    HD_LIST(LLVMValueRef) kernels = {0};
    HD_EACH_FUNCTION (function, lowering->module) {
        if (LLVMIsDeclaration(function))
            continue;
        if (LLVMGetFunctionCallConv(function) == LLVMPTXKernelCallConv)
            hd_push(&lowering->arena, &kernels, function);
        LLVMSetFunctionCallConv(function, LLVMCCallConv);
        LLVMSetLinkage(function, LLVMInternalLinkage);
        lower_function(lowering, function);
    }
    HdMap export_of = {0};
    for (size_t i = 0; i < export_count; i++) {
        LLVMValueRef kernel = LLVMGetNamedFunction(lowering->module, exports[i].name);
        if (kernel)
            hd_map_put(&lowering->arena, &export_of, kernel, (void *)&exports[i]);
    }
    HD_EACH (i, kernels)
        add_launcher(lowering, kernels.items[i], hd_map_get(&export_of, kernels.items[i]));
}

bool hd_simulation_lower(HdSimulation *simulation, HdDiagnostics *diagnostics, LLVMModuleRef module,
                         const HdExport *exports, size_t export_count)
{
    LLVMContextRef context = LLVMGetModuleContext(module);
    HdSimLowering lowering = {
        .simulation = simulation,
        .diagnostics = diagnostics,
        .module = module,
        .layout = LLVMGetModuleDataLayout(module),
        .builder = LLVMCreateBuilderInContext(context),
        .int64 = LLVMInt64TypeInContext(context),
        .pointer = LLVMPointerTypeInContext(context, 0),
    };
    size_t errors = diagnostics->errors;
    lower_variables(&lowering);
    lower_functions(&lowering, exports, export_count);
    LLVMDisposeBuilder(lowering.builder);
    hd_arena_release(&lowering.arena);

    LLVMStripModuleDebugInfo(module);
    hd_forget_cpus(module);
    LLVMSetModuleInlineAsm2(module, "", 0);
    LLVMSetTarget(module, "");
    LLVMSetDataLayout(module, "");
    return diagnostics->errors == errors;
}
