/* Bakes values into an export. The export tests its arguments, and runs either a body that has the
 * values as constants or the general one. */
#include <string.h>

#include "emit/emitter.h"
#include "ir/access.h"

enum { MOST_NUMBERS = 1 << 16, LARGEST_TABLE = 4096 };

/* The numbers of one specialization, as they are used up. */
typedef struct Reader {
    HdUnitEmitter *unit;
    const HdSpecialization *source;
    size_t used;
    const char *problem;
} Reader;

static bool fits(const HdType *type, int64_t value)
{
    unsigned bits = type->kind == HD_TYPE_BOOL ? 1 : 8 * hd_type_scalar_size(type);
    if (bits == 64)
        return true;
    if (hd_type_is_signed(type))
        return value >> (bits - 1) == 0 || value >> (bits - 1) == -1;
    return value >> bits == 0;
}

static void read_number(Reader *reader, HdExpr *constant)
{
    const HdType *type = constant->type;
    if (!hd_type_is_number(type) || type->rate != HD_UNIFORM) {
        reader->problem = "only uniform numbers can be baked in";
        return;
    }
    if (reader->used == reader->source->count) {
        reader->problem = "the numbers end in the middle of a value";
        return;
    }
    HdNumber number = reader->source->numbers[reader->used++];
    if (hd_type_is_float(type))
        constant->constant.value.real = number.is_real ? number.real : (double)number.integer;
    else if (number.is_real || !fits(type, number.integer))
        reader->problem = hd_format(reader->unit->module.arena, "number %zu is not a %s",
                                    reader->used, hd_type_name(reader->unit->module.types, type));
    else
        constant->constant.value.bits = (uint64_t)number.integer;
}

static HdExpr *read_value(Reader *reader, const HdType *type)
{
    HdSpmdModule *module = &reader->unit->module;
    HdExpr *value = hd_new(module->arena, HdExpr);
    value->type = hd_type_with_const(module->types, type, false);
    value->kind = hd_type_is_aggregate(type) ? HD_EXPR_AGGREGATE : HD_EXPR_CONSTANT;
    if (hd_type_soa_width(type))
        reader->problem = "soa data cannot be baked in";
    else if (value->kind == HD_EXPR_CONSTANT)
        read_number(reader, value);
    else
        for (uint64_t i = 0; i < hd_spmd_part_count(type) && !reader->problem; i++)
            hd_push(module->arena, &value->list,
                    read_value(reader, hd_spmd_part_type(module, type, i)));
    return value;
}

/* What a pointer parameter points at: as many elements as there are numbers for. */
static HdExpr *read_table(Reader *reader, const HdType *element)
{
    HdSpmdModule *module = &reader->unit->module;
    HdExpr *table = hd_new(module->arena, HdExpr);
    table->kind = HD_EXPR_AGGREGATE;
    if (!element->is_const)
        reader->problem = "only what is const can be baked in";
    while (!reader->problem && reader->used < reader->source->count) {
        size_t before = reader->used;
        hd_push(module->arena, &table->list, read_value(reader, element));
        if (!reader->problem && reader->used == before)
            reader->problem = "its elements hold no numbers";
    }
    table->type = hd_type_sequence(module->types, HD_TYPE_ARRAY, element, table->list.count);
    if (!reader->problem && hd_spmd_size(module, table->type) > LARGEST_TABLE)
        reader->problem = hd_format(module->arena, "a table has at most %d bytes", LARGEST_TABLE);
    return table;
}

/* Returns a constant in memory, or a place without an address after reporting an error. */
static HdPlace read_argument(HdUnitEmitter *unit, const HdSpecialization *source,
                             const HdVariable *parameter)
{
    Reader reader = {.unit = unit, .source = source};
    const HdType *type = parameter->type;
    const HdExpr *value = NULL;
    if (!source->count || source->count > MOST_NUMBERS)
        reader.problem =
            hd_format(unit->module.arena, "it takes from 1 to %d numbers", MOST_NUMBERS);
    else if (type->kind == HD_TYPE_POINTER || type->kind == HD_TYPE_REFERENCE)
        value = read_table(&reader, type->element);
    else
        value = read_value(&reader, type);
    if (!reader.problem && reader.used < source->count)
        reader.problem = "there are too many numbers";
    if (reader.problem || !value) {
        hd_error(unit->diagnostics, parameter->loc, "cannot specialize '%s': %s", parameter->name,
                 reader.problem);
        return (HdPlace){0};
    }
    LLVMValueRef global =
        hd_spmd_private_constant(&unit->module, hd_emit_constant(unit, value), parameter->name);
    LLVMSetAlignment(global, hd_spmd_alignment(&unit->module, value->type));
    return (HdPlace){value->type, global, .reach = HD_REACH_WHOLE};
}

HdPlace *hd_emit_baked_arguments(HdUnitEmitter *unit, const HdFunction *function)
{
    HdPlace *baked = NULL;
    for (size_t i = 0; i < unit->options->specialization_count; i++) {
        const HdSpecialization *source = &unit->options->specializations[i];
        if (strcmp(source->function, function->name) != 0)
            continue;
        size_t at = 0;
        while (at < function->parameters.count &&
               strcmp(function->parameters.items[at]->name, source->parameter) != 0)
            at++;
        if (at == function->parameters.count) {
            hd_error(unit->diagnostics, function->loc,
                     "cannot specialize '%s': '%s' has no such parameter", source->parameter,
                     function->name);
            continue;
        }
        if (!baked)
            baked = hd_new_array(unit->module.arena, HdPlace, function->parameters.count);
        baked[at] = read_argument(unit, source, function->parameters.items[at]);
    }
    return baked;
}

void hd_emit_check_specialized(HdUnitEmitter *emitter, const HdUnit *unit)
{
    for (size_t i = 0; i < emitter->options->specialization_count; i++) {
        const char *name = emitter->options->specializations[i].function;
        bool is_known = false;
        HD_EACH (f, unit->functions) {
            const HdFunction *function = unit->functions.items[f];
            is_known |= function->body && function->linkage == HD_LINKAGE_EXPORT &&
                        strcmp(function->name, name) == 0;
        }
        if (!is_known)
            hd_error(emitter->diagnostics, (HdLoc){.file = emitter->options->file},
                     "cannot specialize '%s': there is no such export", name);
    }
}

static bool is_pointed_at(const HdPassing *parameter)
{
    return parameter->type->kind == HD_TYPE_POINTER;
}

HdOperand hd_emit_baked_value(HdSpmd *spmd, const HdPassing *parameter, HdOperand given,
                              HdPlace baked)
{
    if (is_pointed_at(parameter))
        return (HdOperand){.scalar = hd_gang_bake(spmd->builder, given.scalar, baked.address)};
    if (hd_type_is_aggregate(baked.type))
        return (HdOperand){.object =
                               hd_spmd_spill(spmd, parameter->type, hd_spmd_read(spmd, baked))};
    /* A constant from the start, so that the emit context can use it. */
    return (HdOperand){
        .scalar = LLVMBuildTruncOrBitCast(spmd->builder, LLVMGetInitializer(baked.address),
                                          hd_spmd_value_type(spmd->module, baked.type), "")};
}

/* By their bits, so that -0 is not 0 and a NaN is itself. */
static void require_equal(HdSpmd *spmd, HdOperand given, HdPlace baked, HdJoin *otherwise)
{
    if (!given.scalar) {
        for (HdParts parts = {.type = baked.type}; hd_spmd_next_part(spmd, &parts);) {
            HdOperand part = hd_spmd_read(spmd, hd_spmd_current_part(spmd, &parts, given.object));
            require_equal(spmd, part, hd_spmd_current_part(spmd, &parts, baked), otherwise);
        }
        return;
    }
    LLVMValueRef values[] = {given.scalar, hd_spmd_load(spmd, baked)};
    LLVMTypeRef bits =
        LLVMIntTypeInContext(spmd->module->context, 8 * hd_type_scalar_size(baked.type));
    for (size_t i = 0; i < HD_COUNT(values) && hd_type_is_float(baked.type); i++)
        values[i] = LLVMBuildBitCast(spmd->builder, values[i], bits, "");
    hd_spmd_goto_unless(spmd, LLVMBuildICmp(spmd->builder, LLVMIntEQ, values[0], values[1], ""),
                        otherwise, spmd->mask);
}

void hd_emit_require_baked(HdEmitter *emitter, const HdPlace *baked, HdJoin *otherwise)
{
    HdSpmd *spmd = &emitter->spmd;
    const HdFrame *frame = &emitter->frame;
    /* Sizes come first, and a table is read no further than its first difference. */
    for (size_t i = 0; i < frame->abi.count; i++)
        if (baked[i].address && !is_pointed_at(&frame->abi.parameters[i]))
            require_equal(spmd, frame->arguments[i], baked[i], otherwise);
    for (size_t i = 0; i < frame->abi.count; i++) {
        if (!baked[i].address || !is_pointed_at(&frame->abi.parameters[i]))
            continue;
        LLVMValueRef pointer = frame->arguments[i].scalar;
        hd_spmd_goto_unless(spmd, LLVMBuildIsNotNull(spmd->builder, pointer, ""), otherwise,
                            spmd->mask);
        /* The caller's array may be shorter, so only the page on which it starts can be read. */
        LLVMValueRef crosses = hd_access_crosses_page(
            spmd->builder, pointer, (unsigned)hd_spmd_size(spmd->module, baked[i].type));
        hd_spmd_goto_unless(spmd, LLVMBuildNot(spmd->builder, crosses, ""), otherwise, spmd->mask);
        require_equal(spmd, hd_spmd_read(spmd, hd_spmd_pointee(spmd, pointer, baked[i].type)),
                      baked[i], otherwise);
    }
}
