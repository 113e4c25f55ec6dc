/* gang-to-warp: finds the object that each pointer points into, and gives each local variable a
 * home. One that no thread needs to see in another's memory stays with the thread. */
#include "ir/fold.h"
#include "passes/gpu/gang_to_warp.h"

enum {
    /* The driver sets aside this much for every thread that the GPU can hold. */
    LARGEST_COPY = 1024,
    LARGEST_COLUMN = 4096,
    LARGEST_FRAME = 1 << 26,
    /* Columns of different widths are compared in pairs. */
    MOST_MIXED_ACCESSES = 512,
};

/* What a pointer maps to when it is known that nothing is known. */
static const char anywhere;

typedef struct Finder {
    HdWarpModule *module;
    HdWarpFunction *function;
    HdArena *arena;
} Finder;

bool hd_warp_read_access(HdWarpModule *module, LLVMValueRef instruction, HdAccess *access)
{
    bool is_store = LLVMIsAStoreInst(instruction) != NULL;
    if (is_store || LLVMIsALoadInst(instruction)) {
        LLVMValueRef moved = is_store ? LLVMGetOperand(instruction, 0) : instruction;
        if (!hd_warp_is_varying(moved) || LLVMIsAtomic(instruction))
            return false;
        *access = (HdAccess){
            .call = instruction,
            .form = HD_ACCESS_CONTIGUOUS,
            .is_store = is_store,
            .address = LLVMGetOperand(instruction, is_store),
            .mask = LLVMConstAllOnes(LLVMVectorType(module->bit, HD_WARP_WIDTH)),
            .value = is_store ? moved : LLVMGetPoison(LLVMTypeOf(moved)),
            .element = LLVMGetElementType(LLVMTypeOf(moved)),
            .lanes = HD_WARP_WIDTH,
            .alignment = LLVMGetAlignment(instruction),
        };
    } else if (!hd_access_read_any(instruction, access) || access->lanes != HD_WARP_WIDTH) {
        return false;
    }
    LLVMTargetDataRef layout = module->run->layout;
    access->size = (unsigned)LLVMABISizeOfType(layout, access->element);
    return LLVMSizeOfTypeInBits(layout, access->element) == 8ULL * access->size;
}

HdShape hd_warp_access_shape(HdWarpModule *module, HdWarpFunction *function, const HdAccess *access)
{
    HdShape shape = hd_shape(function->shapes, access->address);
    if (access->form == HD_ACCESS_CONTIGUOUS) {
        int64_t *offsets = hd_new_array(module->run->arena, int64_t, HD_WARP_WIDTH);
        for (int64_t lane = 0; lane < HD_WARP_WIDTH; lane++)
            offsets[lane] = lane * access->size;
        shape.offsets = offsets;
    }
    return shape;
}

/* ---- What pointers point into ---- */

static HdWarpObject *add_object(Finder *finder, LLVMValueRef value)
{
    HdWarpObject *object = hd_new(finder->arena, HdWarpObject);
    object->value = value;
    hd_map_put(finder->arena, &finder->function->objects, value, object);
    return object;
}

static void add_local(Finder *finder, LLVMValueRef value, LLVMTypeRef type, uint64_t count)
{
    HdWarpObject *local = add_object(finder, value);
    local->is_local = true;
    local->size = HD_MIN(LLVMABISizeOfType(finder->module->run->layout, type), UINT32_MAX) *
                  HD_MIN(count, UINT32_MAX);
    hd_push(finder->arena, &finder->function->locals, local);
}

static LLVMValueRef global_behind(LLVMValueRef constant)
{
    while (constant && !LLVMIsAGlobalVariable(constant)) {
        if (LLVMIsAConstantExpr(constant) && LLVMGetConstOpcode(constant) == LLVMGetElementPtr)
            constant = LLVMGetOperand(constant, 0);
        else if (hd_warp_is_varying(constant))
            constant = hd_warp_splat_value(constant);
        else
            return NULL;
    }
    return constant;
}

/* An object, `anywhere`, or NULL while nothing has reached it. */
static const void *target_of(Finder *finder, LLVMValueRef pointer)
{
    HdMap *objects = &finder->function->objects;
    const void *target = hd_map_get(objects, pointer);
    if (target || LLVMIsAInstruction(pointer) || LLVMIsUndef(pointer))
        return target;
    LLVMValueRef global = LLVMIsAConstant(pointer) ? global_behind(pointer) : NULL;
    target = global ? hd_map_get(objects, global) : &anywhere;
    if (!target) {
        HdWarpObject *object = add_object(finder, global);
        object->escapes = !LLVMIsGlobalConstant(global);
        target = object;
    }
    hd_map_put(finder->arena, objects, pointer, target);
    return target;
}

static bool passes_pointers_on(LLVMValueRef instruction)
{
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMGetElementPtr:
    case LLVMPHI:
    case LLVMSelect:
    case LLVMFreeze:
    case LLVMInsertElement:
    case LLVMExtractElement:
    case LLVMShuffleVector:
        return true;
    default:
        return false;
    }
}

/* Returns whether that changed what it points into. */
static bool follow(Finder *finder, LLVMValueRef instruction)
{
    const void *old = hd_map_get(&finder->function->objects, instruction);
    const void *target = passes_pointers_on(instruction) ? old : &anywhere;
    for (int i = 0; target != &anywhere && i < LLVMGetNumOperands(instruction); i++) {
        LLVMValueRef operand = LLVMGetOperand(instruction, i);
        const void *other = hd_ir_is_pointer(operand) ? target_of(finder, operand) : NULL;
        if (other)
            target = target && target != other ? &anywhere : other;
    }
    if (target != old)
        hd_map_put(finder->arena, &finder->function->objects, instruction, target);
    return target != old;
}

static void follow_all(Finder *finder)
{
    HD_LIST(LLVMValueRef) stale = {0};
    HD_EACH (i, finder->function->cfg->blocks)
        HD_EACH_INSTRUCTION (instruction, finder->function->cfg->blocks.items[i]->ref)
            if (hd_ir_is_pointer(instruction))
                hd_push(finder->arena, &stale, instruction);
    HD_EACH (i, stale) {
        if (LLVMIsAAllocaInst(stale.items[i]) || !follow(finder, stale.items[i]))
            continue;
        HD_EACH_USE (use, stale.items[i])
            if (hd_ir_is_pointer(LLVMGetUser(use)))
                hd_push(finder->arena, &stale, LLVMGetUser(use));
    }
}

HdWarpObject *hd_warp_object(const HdWarpFunction *function, LLVMValueRef pointer)
{
    void *target = hd_map_get(&function->objects, pointer);
    return target == &anywhere ? NULL : target;
}

HdWarpHome hd_warp_home(const HdWarpFunction *function, LLVMValueRef pointer)
{
    const HdWarpObject *object = hd_warp_object(function, pointer);
    return object ? object->home : HD_HOME_COMMON;
}

bool hd_warp_is_read_only(const HdWarpObject *object)
{
    return object && !object->is_local && !object->escapes && !object->is_written;
}

typedef enum Use { USE_OTHER, USE_READ, USE_WRITE } Use;

static Use use_of(Finder *finder, LLVMValueRef instruction, int operand)
{
    HdAccess access;
    if (LLVMIsALoadInst(instruction))
        return USE_READ;
    if (LLVMIsAStoreInst(instruction))
        return operand == 1 ? USE_WRITE : USE_OTHER;
    if (LLVMIsAMemIntrinsic(instruction))
        return operand == 0 ? USE_WRITE : USE_READ;
    if (hd_warp_read_access(finder->module, instruction, &access) && operand == access.is_store)
        return access.is_store ? USE_WRITE : USE_READ;
    return USE_OTHER;
}

static void note_uses(Finder *finder, LLVMValueRef instruction)
{
    for (int i = 0; i < LLVMGetNumOperands(instruction); i++) {
        LLVMValueRef operand = LLVMGetOperand(instruction, i);
        if (!hd_ir_is_pointer(operand))
            continue;
        target_of(finder, operand);
        HdWarpObject *object = hd_warp_object(finder->function, operand);
        if (!object || hd_warp_object(finder->function, instruction) == object)
            continue;
        Use use = use_of(finder, instruction, i);
        object->is_written |= use == USE_WRITE;
        if (use != USE_OTHER && object->is_local)
            hd_push(finder->arena, &object->users, instruction);
        /* A local's address means something else in each thread, unless they share it. */
        if (use == USE_OTHER && (object->is_local || !LLVMIsAICmpInst(instruction)))
            object->escapes |= !LLVMIsAGlobalVariable(object->value);
    }
}

/* ---- Homes ---- */

static bool can_be_copied(Finder *finder, const HdWarpObject *local)
{
    HdAccess access;
    HD_EACH (i, local->users)
        if (hd_warp_read_access(finder->module, local->users.items[i], &access) && access.is_store)
            return false;
    return local->size <= LARGEST_COPY || (LLVMIsAArgument(local->value) && !local->is_written);
}

/* Rows of 32 elements, at `first` plus multiples of `period` bytes. */
typedef struct Rows {
    LLVMValueRef instruction;
    HdShape shape; /* of the row that each lane is in */
    int64_t first, period, bytes;
    unsigned size; /* of an element; 0 for a memset */
} Rows;

static bool read_fill(Finder *finder, LLVMValueRef fill, Rows *rows)
{
    LLVMValueRef length = LLVMIsAConstantInt(LLVMGetOperand(fill, 2));
    rows->shape = hd_shape(finder->function->shapes, LLVMGetOperand(fill, 0));
    rows->first = rows->shape.constant;
    rows->bytes = length ? LLVMConstIntGetSExtValue(length) : 0;
    return rows->bytes > 0 && rows->bytes < LARGEST_FRAME && rows->bytes % HD_WARP_WIDTH == 0 &&
           !rows->shape.base;
}

static bool read_lanes(Finder *finder, LLVMValueRef instruction, Rows *rows)
{
    HdAccess access;
    if (!hd_warp_read_access(finder->module, instruction, &access) ||
        access.form == HD_ACCESS_PACKED)
        return false;
    HdShape *shape = &rows->shape;
    *shape = hd_warp_access_shape(finder->module, finder->function, &access);
    if (!shape->offsets || shape->stride)
        return false;
    rows->size = access.size;
    rows->bytes = (int64_t)HD_WARP_WIDTH * access.size;
    rows->first = shape->constant;
    rows->period = hd_shape_period(shape);
    int64_t *offsets = hd_new_array(finder->arena, int64_t, HD_WARP_WIDTH);
    bool is_one_row = true;
    for (int64_t lane = 0; lane < HD_WARP_WIDTH; lane++) {
        offsets[lane] = shape->offsets[lane] % LARGEST_FRAME - lane * access.size;
        if (shape->offsets[lane] / LARGEST_FRAME)
            return false;
        rows->period = hd_common_divisor(rows->period, offsets[lane]);
        is_one_row &= !offsets[lane];
    }
    shape->offsets = is_one_row ? NULL : offsets;
    return true;
}

static bool read_rows(Finder *finder, const HdWarpObject *local, LLVMValueRef user, Rows *rows)
{
    *rows = (Rows){.instruction = user};
    return (LLVMIsAMemSetInst(user) ? read_fill(finder, user, rows)
                                    : read_lanes(finder, user, rows)) &&
           hd_shape_root(&rows->shape) == local->value && hd_shape_holds_in_32_bits(&rows->shape) &&
           !(rows->first / LARGEST_FRAME) && rows->first % HD_WARP_WIDTH == 0 &&
           rows->period % HD_WARP_WIDTH == 0;
}

/* Whether no byte belongs to one lane in `a` and another in `b`. */
static bool agree(const Rows *a, const Rows *b)
{
    if (!a->size)
        return true; /* the pair comes up the other way round too */
    int64_t period = hd_common_divisor(a->period, b->period);
    int64_t distance = b->first - a->first;
    bool is_whole_rows = a->size == b->size || (!b->size && b->bytes % a->bytes == 0);
    if (is_whole_rows && period % a->bytes == 0 && distance % a->bytes == 0)
        return true;
    if (!b->size && !period && distance <= 0 && distance + b->bytes >= a->bytes)
        return true;
    if (is_whole_rows && b->size && period >= a->bytes && distance % period == 0)
        return true;
    return !hd_spans_meet(distance, period, a->bytes, b->bytes) ||
           (is_whole_rows && b->size && !distance && !period);
}

static bool all_agree(const Rows *rows, size_t count)
{
    bool is_regular = true;
    for (size_t i = 0; i < count; i++)
        is_regular &= rows[i].size == rows[0].size && rows[i].first % rows[i].bytes == 0 &&
                      rows[i].period % rows[i].bytes == 0;
    if (is_regular || count > MOST_MIXED_ACCESSES)
        return is_regular;
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < count; k++)
            if (!agree(&rows[i], &rows[k]))
                return false;
    return true;
}

/* A row at byte n of the gang's variable is at byte n / 32 of each thread's. */
static void build_column(Finder *finder, const HdWarpObject *local, const Rows *rows)
{
    HdWarpModule *module = finder->module;
    LLVMBuilderRef builder = module->run->builder;
    LLVMTypeRef varying = LLVMVectorType(module->int32, HD_WARP_WIDTH);
    HdShape shape = rows->shape;
    shape.root = NULL;
    LLVMValueRef offset =
        hd_shape_build_base(finder->function->shapes, builder, &shape, rows->instruction);
    offset = LLVMBuildTrunc(builder, offset, module->int32, "");
    offset = LLVMBuildExactSDiv(builder, offset, hd_ir_int(module->int32, HD_WARP_WIDTH), "");
    if (shape.offsets || shape.index)
        offset = LLVMBuildAdd(builder, hd_ir_splat(builder, offset, HD_WARP_WIDTH),
                              hd_shape_offsets_over(&shape, HD_WARP_WIDTH, varying), "");
    if (shape.index) {
        LLVMValueRef index =
            LLVMBuildIntCast2(builder, shape.index, varying, !shape.index_is_unsigned, "");
        index = LLVMBuildMul(builder, index, hd_ir_int(varying, shape.scale / HD_WARP_WIDTH), "");
        offset = LLVMBuildAdd(builder, offset, index, "");
    }
    HdWarpColumn *column = hd_new(finder->arena, HdWarpColumn);
    int64_t multiples = ((rows->first | rows->period) / HD_WARP_WIDTH) | 8;
    *column = (HdWarpColumn){hd_access_offset(builder, local->value, offset),
                             (unsigned)(multiples & -multiples)};
    hd_map_put(finder->arena, &finder->function->columns, rows->instruction, column);
}

static bool split_into_columns(Finder *finder, const HdWarpObject *local)
{
    size_t count = local->users.count;
    if (LLVMIsAArgument(local->value) || local->size > (uint64_t)HD_WARP_WIDTH * LARGEST_COLUMN)
        return false;
    Rows *rows = hd_new_array(finder->arena, Rows, count);
    for (size_t i = 0; i < count; i++)
        if (!read_rows(finder, local, local->users.items[i], &rows[i]))
            return false;
    if (!all_agree(rows, count))
        return false;
    for (size_t i = 0; i < count; i++)
        build_column(finder, local, &rows[i]);
    return true;
}

static HdWarpHome choose_home(Finder *finder, const HdWarpObject *local)
{
    if (local->escapes)
        return HD_HOME_COMMON;
    if (LLVMIsAAllocaInst(local->value)) {
        LLVMTypeRef type = LLVMGetAllocatedType(local->value);
        if (!hd_ir_is_aggregate(type) && hd_ir_is_simple_variable(local->value, type))
            return HD_HOME_REGISTER;
    }
    if (can_be_copied(finder, local))
        return HD_HOME_COPIES;
    return split_into_columns(finder, local) ? HD_HOME_COLUMNS : HD_HOME_COMMON;
}

static void lay_out_frame(Finder *finder)
{
    HdWarpFunction *function = finder->function;
    uint64_t size = 0;
    HD_EACH (i, function->locals) {
        HdWarpObject *local = function->locals.items[i];
        local->home = choose_home(finder, local);
        if (local->home != HD_HOME_COMMON) {
            finder->module->own_bytes +=
                local->size / (local->home == HD_HOME_COPIES ? 1 : HD_WARP_WIDTH);
            continue;
        }
        unsigned alignment = LLVMIsAAllocaInst(local->value) ? LLVMGetAlignment(local->value)
                                                             : HD_WARP_FRAME_ALIGNMENT;
        if (alignment > HD_WARP_FRAME_ALIGNMENT && local->escapes)
            hd_pass_report(finder->module->run, HD_SEVERITY_ERROR, local->value,
                           "the GPU cannot align a local variable to more than %d bytes",
                           HD_WARP_FRAME_ALIGNMENT);
        local->frame_offset = hd_round_up(size, HD_MIN(alignment, HD_WARP_FRAME_ALIGNMENT));
        size = local->frame_offset + HD_MIN(HD_MAX(local->size, 1), LARGEST_FRAME + 1);
    }
    function->frame_size = hd_round_up(size, HD_WARP_FRAME_ALIGNMENT);
    if (size > LARGEST_FRAME)
        hd_pass_report(finder->module->run, HD_SEVERITY_ERROR, function->gang,
                       "this function's local variables take more than the %d MiB that a gang can "
                       "have on the GPU",
                       LARGEST_FRAME >> 20);
}

void hd_warp_find_objects(HdWarpModule *module, HdWarpFunction *function)
{
    Finder finder = {module, function, module->run->arena};
    for (unsigned i = 0; i < LLVMCountParams(function->gang); i++) {
        LLVMValueRef parameter = LLVMGetParam(function->gang, i);
        LLVMAttributeRef by_value = hd_ir_attribute(function->gang, i + 1, "byval");
        if (by_value)
            add_local(&finder, parameter, LLVMGetTypeAttributeValue(by_value), 1);
        else if (hd_ir_attribute(function->gang, i + 1, "noalias"))
            add_object(&finder, parameter);
    }
    HD_EACH_INSTRUCTION (instruction, LLVMGetEntryBasicBlock(function->gang))
        if (LLVMIsAAllocaInst(instruction))
            add_local(&finder, instruction, LLVMGetAllocatedType(instruction),
                      LLVMConstIntGetZExtValue(LLVMGetOperand(instruction, 0)));
    follow_all(&finder);
    HD_EACH (i, function->cfg->blocks)
        HD_EACH_INSTRUCTION (instruction, function->cfg->blocks.items[i]->ref)
            note_uses(&finder, instruction);
    lay_out_frame(&finder);
}
