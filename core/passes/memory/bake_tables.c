/* Makes the reads of a specialized export's table read the constant copy. The caller's array starts
 * with the same bytes but may be longer, so a read that can fall outside chooses between the two.
 * That choice folds once its index is a constant.
 *
 * Run it after inlining and `uniformity`, and before unrolling. */
#include "ir/access.h"
#include "ir/edit.h"
#include "ir/gang.h"
#include "ir/shape.h"
#include "passes/pass.h"

enum { LARGEST_NUMBER = 1 << 16 };

typedef struct Table {
    LLVMValueRef pointer, copy;
    int64_t size;
    HdValues loads;
    HdAccesses gathers;
} Table;

static bool only_reads(LLVMValueRef call, LLVMValueRef pointer)
{
    LLVMValueRef callee = LLVMIsAFunction(LLVMGetCalledValue(call));
    for (unsigned i = 0; callee && i < LLVMGetNumArgOperands(call); i++)
        if (LLVMGetOperand(call, i) == pointer && !hd_ir_attribute(callee, i + 1, "readonly"))
            return false;
    return callee != NULL;
}

/* A function that only reads an array may still return a pointer into it. */
static bool may_hold_pointer(LLVMTypeRef type)
{
    LLVMTypeKind kind = LLVMGetTypeKind(hd_ir_scalar_type(type));
    return kind == LLVMPointerTypeKind || kind == LLVMStructTypeKind || kind == LLVMArrayTypeKind;
}

static bool passes_pointers_on(LLVMValueRef user)
{
    return LLVMIsAGetElementPtrInst(user) || LLVMIsAPHINode(user) || LLVMIsASelectInst(user) ||
           LLVMIsAFreezeInst(user) || LLVMIsAInsertElementInst(user) ||
           LLVMIsAShuffleVectorInst(user);
}

/* False if the table may be written, which a cast allows. */
static bool find_reads(HdArena *arena, Table *table)
{
    HdMap seen = {0};
    HdValues pointers = {0};
    hd_push(arena, &pointers, table->pointer);
    HD_EACH (i, pointers) {
        LLVMValueRef pointer = pointers.items[i];
        HD_EACH_USE (use, pointer) {
            LLVMValueRef user = LLVMGetUser(use);
            HdAccess access;
            bool follows = false;
            if (LLVMIsALoadInst(user) && hd_ir_is_plain_access(user)) {
                hd_push(arena, &table->loads, user);
            } else if (hd_access_read(user, &access) && !access.is_store &&
                       access.value != pointer) {
                if (access.form == HD_ACCESS_SCATTERED)
                    hd_push(arena, &table->gathers, access);
            } else if (LLVMIsACallInst(user) && only_reads(user, pointer)) {
                follows = may_hold_pointer(LLVMTypeOf(user));
            } else if (passes_pointers_on(user)) {
                follows = true;
            } else if (!LLVMIsAICmpInst(user)) {
                return false;
            }
            if (follows && !hd_map_get(&seen, user)) {
                hd_push(arena, &pointers, user);
                hd_map_put(arena, &seen, user, user);
            }
        }
    }
    return true;
}

static void redirect_load(HdPassRun *run, const Table *table, LLVMValueRef load)
{
    int64_t last = table->size - (int64_t)LLVMStoreSizeOfType(run->layout, LLVMTypeOf(load));
    if (last < 0 || LLVMGetAlignment(load) > LLVMGetAlignment(table->copy))
        return;
    LLVMBuilderRef builder = run->builder;
    LLVMValueRef address = LLVMGetOperand(load, 0);
    hd_pass_position(run, load);
    LLVMValueRef offset = LLVMBuildPtrDiff2(builder, LLVMInt8TypeInContext(run->context), address,
                                            table->pointer, "");
    LLVMValueRef is_inside =
        LLVMBuildICmp(builder, LLVMIntULE, offset, hd_ir_int(LLVMTypeOf(offset), last), "");
    LLVMValueRef baked = hd_access_offset(builder, table->copy, offset);
    LLVMSetOperand(load, 0, LLVMBuildSelect(builder, is_inside, baked, address, ""));
}

static bool is_small(int64_t number)
{
    return number >= -LARGEST_NUMBER && number <= LARGEST_NUMBER;
}

/* NULL unless every lane is sure to read inside the table. */
static LLVMValueRef redirect_gather(HdPassRun *run, HdShapes *shapes, const Table *table,
                                    const HdAccess *access)
{
    HdShape shape = hd_shape(shapes, access->address);
    if (hd_shape_root(&shape) != table->pointer || !shape.index || shape.base || shape.stride ||
        shape.offsets || shape.scale <= 0 || !is_small(shape.scale) || !is_small(shape.constant))
        return NULL;
    HdRange range = hd_shape_index_range(shapes, &shape);
    if (!is_small(range.least) || !is_small(range.most) ||
        shape.constant + range.least * shape.scale < 0 ||
        shape.constant + range.most * shape.scale + access->size > table->size)
        return NULL;
    LLVMBuilderRef builder = run->builder;
    hd_pass_position(run, access->call);
    LLVMValueRef start = hd_access_offset_by(builder, table->copy, shape.constant);
    return hd_access_build(builder, access, hd_shape_build_indexed(builder, &shape, start));
}

static void bake(HdPassRun *run, LLVMValueRef function, LLVMValueRef pointer)
{
    Table table = {.pointer = pointer, .copy = hd_gang_baked_table(pointer)};
    table.size = (int64_t)LLVMABISizeOfType(run->layout, LLVMGlobalGetValueType(table.copy));
    if (!find_reads(run->arena, &table))
        return;
    HdShapes *shapes =
        table.gathers.count
            ? hd_shapes_of_addresses(run->arena, hd_cfg_build(run->arena, function), false)
            : NULL;
    HD_EACH (i, table.gathers)
        table.gathers.items[i].replacement =
            redirect_gather(run, shapes, &table, &table.gathers.items[i]);
    HD_EACH (i, table.loads)
        redirect_load(run, &table, table.loads.items[i]);
    hd_access_replace_all(run->arena, table.gathers, function);
}

static bool bake_tables(HdPassRun *run, LLVMValueRef function)
{
    HdValues pointers = {0};
    HD_EACH_BLOCK (block, function)
        HD_EACH_INSTRUCTION (instruction, block)
            if (hd_gang_baked_table(instruction))
                hd_push(run->arena, &pointers, instruction);
    HD_EACH (i, pointers) {
        bake(run, function, pointers.items[i]);
        hd_ir_replace(pointers.items[i], LLVMGetOperand(pointers.items[i], 0));
    }
    return pointers.count > 0;
}

const HdPass hd_pass_bake_tables = {
    .name = "bake-tables",
    .summary = "reads the constants of a specialized export's tables",
    .run_function = bake_tables,
};
