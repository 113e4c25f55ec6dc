/* print and assert. A print becomes a format for C's printf, with scalars to go with it. */
#include "emit/emitter.h"

enum { ASSERT_COST = 3 };

typedef struct Printer {
    HdSpmd *spmd;
    HdUnitEmitter *unit;
    HdText format;
    HD_LIST(LLVMValueRef) arguments; /* the first is the format's */
} Printer;

static LLVMValueRef string(Printer *printer, const char *text)
{
    return hd_spmd_string(&printer->unit->module, text);
}

static void add_text(Printer *printer, const char *text)
{
    for (; *text; text++)
        hd_text_append(&printer->format, *text == '%' ? "%%" : text, *text == '%' ? 2 : 1);
}

static void add_argument(Printer *printer, const char *conversion, LLVMValueRef value)
{
    hd_text_printf(&printer->format, "%s", conversion);
    hd_push(printer->spmd->module->arena, &printer->arguments, value);
}

static LLVMValueRef choose_text(Printer *printer, LLVMValueRef condition, const char *if_true,
                                const char *if_false)
{
    LLVMValueRef first = string(printer, if_true), second = string(printer, if_false);
    return LLVMBuildSelect(printer->spmd->builder, condition, first, second, "");
}

/* Any scalar but a bool. */
static void add_number(Printer *printer, const HdType *type, LLVMValueRef value)
{
    HdSpmdModule *module = printer->spmd->module;
    LLVMBuilderRef builder = printer->spmd->builder;
    bool is_signed = hd_type_is_signed(type);
    if (hd_type_is_float(type))
        add_argument(printer, "%f",
                     LLVMBuildFPCast(builder, value, LLVMDoubleTypeInContext(module->context), ""));
    else if (type->kind == HD_TYPE_POINTER)
        add_argument(printer, "%p", value);
    else
        add_argument(printer, is_signed ? "%lld" : "%llu",
                     LLVMBuildIntCast2(builder, value, module->int64, is_signed, ""));
}

static LLVMValueRef lane_of(Printer *printer, LLVMValueRef vector, unsigned lane)
{
    HdSpmd *spmd = printer->spmd;
    return LLVMBuildExtractElement(spmd->builder, vector, hd_ir_int(spmd->module->int32, lane), "");
}

static void add_bools(Printer *printer, LLVMValueRef values)
{
    HdSpmd *spmd = printer->spmd;
    for (unsigned lane = 0; lane < spmd->module->width; lane++) {
        LLVMValueRef word = choose_text(printer, lane_of(printer, values, lane), "true", "false");
        LLVMValueRef is_on = lane_of(printer, spmd->mask, lane);
        add_argument(printer, lane ? ",%s" : "[%s",
                     LLVMBuildSelect(spmd->builder, is_on, word, string(printer, "_________"), ""));
    }
    add_text(printer, "]");
}

/* Idle lanes go in double parentheses. All that lies between two values is one argument. */
static void add_numbers(Printer *printer, const HdType *type, LLVMValueRef values)
{
    HdSpmd *spmd = printer->spmd;
    bool is_masked = !hd_ir_is_all_ones(spmd->mask);
    LLVMValueRef was_on = NULL;
    for (unsigned lane = 0; lane < spmd->module->width; lane++) {
        LLVMValueRef is_on = lane_of(printer, spmd->mask, lane);
        if (!is_masked) {
            add_text(printer, lane ? "," : "[");
        } else if (!was_on) {
            add_argument(printer, "%s", choose_text(printer, is_on, "[", "[(("));
        } else {
            LLVMValueRef after_on = choose_text(printer, is_on, ",", ",((");
            LLVMValueRef after_idle = choose_text(printer, is_on, ")),", ")),((");
            add_argument(printer, "%s",
                         LLVMBuildSelect(spmd->builder, was_on, after_on, after_idle, ""));
        }
        add_number(printer, type, lane_of(printer, values, lane));
        was_on = is_on;
    }
    if (is_masked)
        add_argument(printer, "%s", choose_text(printer, was_on, "", "))"));
    add_text(printer, "]");
}

static void add_value(Printer *printer, const HdType *type, LLVMValueRef value)
{
    if (type->rate == HD_VARYING)
        value = LLVMBuildFreeze(printer->spmd->builder, value, "");
    if (type->rate == HD_VARYING && type->kind == HD_TYPE_BOOL)
        add_bools(printer, value);
    else if (type->rate == HD_VARYING)
        add_numbers(printer, type, value);
    else if (type->kind == HD_TYPE_BOOL)
        add_argument(printer, "%s", choose_text(printer, value, "true", "false"));
    else
        add_number(printer, type, value);
}

void hd_emit_print(HdEmitter *emitter, const HdExpr *print)
{
    HdSpmd *spmd = &emitter->spmd;
    HdArena *arena = spmd->module->arena;
    Printer printer = {.spmd = spmd, .unit = emitter->unit, .format = {.arena = arena}};
    add_argument(&printer, "", NULL);
    HD_EACH (i, print->list) {
        LLVMValueRef value = hd_emit_scalar(emitter, print->list.items[i]);
        add_text(&printer, print->texts[i]);
        add_value(&printer, print->list.items[i]->type, value);
    }
    add_text(&printer, print->texts[print->list.count]);
    printer.arguments.items[0] = string(&printer, printer.format.bytes);
    hd_spmd_locate(spmd, print->loc);
    hd_spmd_need_lanes(spmd);
    hd_gang_call(spmd->builder, HD_GANG_PRINT, LLVMVoidTypeInContext(spmd->module->context),
                 printer.arguments.items, (unsigned)printer.arguments.count);
}

void hd_emit_assert(HdEmitter *emitter, const HdExpr *assertion)
{
    HdSpmd *spmd = &emitter->spmd;
    if (emitter->unit->options->disables_assertions)
        return;
    LLVMValueRef holds = hd_emit_scalar(emitter, assertion->operands[0]);
    hd_spmd_locate(spmd, assertion->loc);
    hd_spmd_spend(spmd, ASSERT_COST);
    LLVMValueRef failing = hd_spmd_except(spmd, spmd->mask, hd_spmd_broadcast(spmd, holds));
    LLVMValueRef arguments[HD_ASSERT_OPERANDS];
    arguments[HD_ASSERT_FAILS] = hd_gang_any(spmd->builder, failing);
    arguments[HD_ASSERT_TEXT] = hd_spmd_string(&emitter->unit->module, assertion->text);
    arguments[HD_ASSERT_FILE] = hd_spmd_string(&emitter->unit->module, assertion->loc.file);
    arguments[HD_ASSERT_LINE] = hd_ir_int(spmd->module->int32, assertion->loc.line);
    hd_gang_call(spmd->builder, HD_GANG_ASSERT, LLVMVoidTypeInContext(spmd->module->context),
                 arguments, HD_ASSERT_OPERANDS);
}
