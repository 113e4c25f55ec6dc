#include "spmd/tasks.h"

#include "ir/access.h"

typedef struct Block {
    LLVMValueRef address;
    uint64_t size;
    unsigned alignment;
} Block;

/* Lays out the next field. While the block has no address, it is only measured. */
static HdPlace next_field(HdSpmd *spmd, Block *block, const HdType *type)
{
    unsigned alignment = hd_spmd_alignment(spmd->module, type);
    uint64_t offset = hd_round_up(block->size, alignment);
    block->size = offset + hd_spmd_size(spmd->module, type);
    block->alignment = HD_MAX(block->alignment, alignment);

    HdPlace field = {.type = type, .reach = HD_REACH_PRIVATE, .depth = spmd->depth};
    LLVMValueRef bytes = hd_ir_int(spmd->module->int64, (int64_t)offset);
    if (block->address)
        field.address = hd_access_offset(spmd->builder, block->address, bytes);
    return field;
}

static HdPlace mask_field(HdSpmd *spmd, Block *block)
{
    return next_field(spmd, block, hd_type_basic(spmd->module->types, HD_TYPE_BOOL, HD_VARYING));
}

LLVMTypeRef hd_spmd_task_type(HdSpmdModule *module)
{
    LLVMTypeRef parameters[1 + HD_TASK_VALUES] = {module->pointer};
    for (size_t i = 1; i < HD_COUNT(parameters); i++)
        parameters[i] = module->int32;
    return LLVMFunctionType(LLVMVoidTypeInContext(module->context), parameters,
                            HD_COUNT(parameters), false);
}

HdFrame hd_spmd_enter_task(HdSpmd *spmd, HdAbi abi)
{
    HdFrame frame = {abi, .arguments = hd_new_array(spmd->module->arena, HdOperand, abi.count)};
    Block block = {.address = LLVMGetFirstParam(spmd->function)};
    for (size_t i = 0; i < abi.count; i++) {
        const HdType *type = abi.parameters[i].type;
        frame.arguments[i] = hd_spmd_read(spmd, next_field(spmd, &block, type));
        if (type->kind == HD_TYPE_POINTER && type->rate == HD_UNIFORM)
            hd_gang_mark(frame.arguments[i].scalar, HD_MARK_PARAMETER);
        if (hd_type_is_aggregate(type)) /* all tasks of a launch share the block */
            frame.arguments[i].object = hd_spmd_spill(spmd, type, frame.arguments[i]);
    }
    if (abi.has_mask)
        spmd->mask = spmd->function_mask = hd_spmd_load(spmd, mask_field(spmd, &block));
    return frame;
}

LLVMValueRef hd_spmd_task_value(HdSpmd *spmd, HdTaskValue which)
{
    return LLVMGetParam(spmd->function, 1 + which);
}

static LLVMValueRef task_group(HdSpmd *spmd)
{
    hd_spmd_need_lanes(spmd);
    if (!spmd->task_group) {
        spmd->task_group = hd_spmd_slot(spmd, spmd->module->pointer);
        LLVMBuildStore(spmd->entry, LLVMConstNull(spmd->module->pointer), spmd->task_group);
    }
    return spmd->task_group;
}

void hd_spmd_launch(HdSpmd *spmd, const HdAbi *abi, LLVMValueRef task, const HdOperand *arguments,
                    LLVMValueRef counts[3])
{
    HdSpmdModule *module = spmd->module;
    Block measured = {0};
    for (size_t i = 0; i < abi->count; i++)
        next_field(spmd, &measured, abi->parameters[i].type);
    mask_field(spmd, &measured);

    LLVMValueRef group = task_group(spmd);
    LLVMValueRef request[] = {group, hd_ir_int(module->int64, (int64_t)measured.size),
                              hd_ir_int(module->int32, measured.alignment)};
    Block block = {.address =
                       hd_ir_call_named(spmd->builder, "ISPCAlloc", module->pointer, request, 3)};
    for (size_t i = 0; i < abi->count; i++)
        hd_spmd_write(spmd, next_field(spmd, &block, abi->parameters[i].type), arguments[i]);
    hd_spmd_store(spmd, mask_field(spmd, &block), spmd->mask);

    LLVMValueRef launch[] = {group, task, block.address, counts[0], counts[1], counts[2]};
    hd_ir_call_named(spmd->builder, "ISPCLaunch", LLVMVoidTypeInContext(module->context), launch,
                     HD_COUNT(launch));
}

void hd_spmd_sync(HdSpmd *spmd)
{
    LLVMTypeRef pointer = spmd->module->pointer;
    LLVMValueRef group = task_group(spmd);
    LLVMValueRef handle = LLVMBuildLoad2(spmd->builder, pointer, group, "");
    HdJoin done = {0};
    hd_spmd_goto_unless(spmd, LLVMBuildIsNotNull(spmd->builder, handle, ""), &done, spmd->mask);
    hd_ir_call_named(spmd->builder, "ISPCSync", LLVMVoidTypeInContext(spmd->module->context),
                     &handle, 1);
    LLVMBuildStore(spmd->builder, LLVMConstNull(pointer), group);
    hd_spmd_land(spmd, &done, NULL);
}
