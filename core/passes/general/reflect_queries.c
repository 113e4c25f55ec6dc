#include "passes/general/reflect_queries.h"

#include <string.h>

#include "base/text.h"
#include "ir/fold.h"
#include "ir/gep.h"
#include "ir/location.h"

/* These end the cycles that a loop can make of a moving pointer, or unreachable code of a cast. */
enum { MOST_OFFSETS = 16, MOST_CONVERSIONS = 1000 };

static const char *const function_names[] = {"__nvvm_reflect", "__nvvm_reflect_ocl",
                                             "llvm.nvvm.reflect"};

typedef HD_LIST(HdKey *) Keys;

typedef struct Tracer {
    HdArena *arena;
    HdDiagnostics *diagnostics;
    LLVMTargetDataRef layout;
    HdQueries *queries;
    HdNames names;
    HdMap by_text;
    HdMap by_source; /* a list of Keys, one for each offset */
} Tracer;

static void fail(Tracer *tracer, LLVMValueRef instruction, const char *problem, const char *name)
{
    HdLoc loc = instruction ? hd_ir_location(tracer->arena, instruction) : (HdLoc){0};
    size_t size;
    const char *caller =
        instruction && !loc.line
            ? LLVMGetValueName2(LLVMGetBasicBlockParent(LLVMGetInstructionParent(instruction)),
                                &size)
            : NULL;
    hd_error(tracer->diagnostics, loc, "%s %s%s", name, problem,
             caller ? hd_format(tracer->arena, " (in function '%s')", caller) : "");
}

static LLVMOpcode opcode_of(LLVMValueRef value)
{
    if (LLVMIsAConstantExpr(value))
        return LLVMGetConstOpcode(value);
    return LLVMIsAInstruction(value) ? LLVMGetInstructionOpcode(value) : LLVMUnreachable;
}

static LLVMValueRef cast_operand(LLVMValueRef value)
{
    LLVMOpcode opcode = opcode_of(value);
    bool is_cast = opcode == LLVMBitCast || opcode == LLVMAddrSpaceCast || opcode == LLVMFreeze ||
                   opcode == LLVMPtrToInt || opcode == LLVMIntToPtr;
    return is_cast ? LLVMGetOperand(value, 0) : NULL;
}

/* Whether a function is one of LLVM's that change only how a pointer is held, or is nothing but
 * casts of its parameter. */
static bool only_converts(LLVMValueRef function)
{
    static const char *const prefixes[] = {"llvm.nvvm.ptr.", "llvm.launder.invariant.group",
                                           "llvm.strip.invariant.group", "__nv_cvta_"};
    size_t size;
    const char *name = LLVMGetValueName2(function, &size);
    for (size_t i = 0; i < HD_COUNT(prefixes); i++)
        if (size && hd_starts_with(name, prefixes[i]))
            return true;
    if (LLVMIsDeclaration(function) || LLVMGetLinkage(function) == LLVMWeakAnyLinkage)
        return false;
    LLVMValueRef value = LLVMGetFirstParam(function);
    LLVMValueRef next = LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function));
    for (; value && cast_operand(next) == value; next = LLVMGetNextInstruction(next))
        value = next;
    return LLVMIsAReturnInst(next) && LLVMGetNumOperands(next) && LLVMGetOperand(next, 0) == value;
}

LLVMValueRef hd_reflect_converted(LLVMValueRef value)
{
    if (!LLVMIsACallInst(value))
        return cast_operand(value);
    LLVMValueRef callee = LLVMIsAFunction(LLVMGetCalledValue(value));
    bool converts = callee && LLVMGetNumArgOperands(value) == 1 && only_converts(callee);
    return converts ? LLVMGetOperand(value, 0) : NULL;
}

static bool add_constant_offset(LLVMTargetDataRef layout, LLVMValueRef gep, int64_t *offset)
{
    uint64_t sum = (uint64_t)*offset;
    for (HdGepStep step = {.gep = gep}; hd_ir_next_gep_step(layout, &step);) {
        if (step.is_scalable || (step.index && !LLVMIsAConstantInt(step.index)))
            return false;
        uint64_t count = step.index ? (uint64_t)LLVMConstIntGetSExtValue(step.index) : 1;
        sum += count * (uint64_t)step.bytes;
    }
    *offset = (int64_t)sum;
    return true;
}

static LLVMValueRef strip(LLVMTargetDataRef layout, LLVMValueRef value, int64_t *offset)
{
    for (int i = 0; i < MOST_CONVERSIONS; i++) {
        LLVMValueRef inner = hd_reflect_converted(value);
        if (LLVMIsAGlobalAlias(value))
            inner = LLVMAliasGetAliasee(value);
        else if (opcode_of(value) == LLVMGetElementPtr &&
                 add_constant_offset(layout, value, offset))
            inner = LLVMGetOperand(value, 0);
        if (!inner)
            break;
        value = inner;
    }
    return value;
}

/* The NUL-terminated text at an offset into a constant, or NULL. */
static const char *text_at(LLVMTargetDataRef layout, LLVMValueRef constant, uint64_t offset)
{
    while (constant && offset < LLVMABISizeOfType(layout, LLVMTypeOf(constant))) {
        LLVMTypeRef type = LLVMTypeOf(constant);
        if (LLVMIsNull(constant))
            return "";
        if (LLVMIsAConstantDataArray(constant) && LLVMIsConstantString(constant)) {
            size_t size;
            const char *bytes = LLVMGetAsString(constant, &size);
            return memchr(bytes + offset, 0, size - offset) ? bytes + offset : NULL;
        }
        unsigned part;
        if (LLVMIsAConstantStruct(constant)) {
            part = LLVMElementAtOffset(layout, type, offset);
            offset -= LLVMOffsetOfElement(layout, type, part);
        } else if (LLVMIsAConstantArray(constant)) {
            uint64_t size = LLVMABISizeOfType(layout, LLVMGetElementType(type));
            part = (unsigned)(offset / size);
            offset %= size;
        } else {
            break;
        }
        constant = LLVMGetAggregateElement(constant, part);
    }
    return NULL;
}

static const char *text_in(LLVMTargetDataRef layout, LLVMValueRef global, int64_t offset)
{
    bool is_fixed = LLVMIsGlobalConstant(global) && !LLVMIsExternallyInitialized(global);
    return is_fixed ? text_at(layout, LLVMGetInitializer(global), (uint64_t)offset) : NULL;
}

const char *hd_reflect_string(LLVMTargetDataRef layout, LLVMValueRef pointer)
{
    int64_t offset = 0;
    LLVMValueRef global = LLVMIsAGlobalVariable(strip(layout, pointer, &offset));
    return global ? text_in(layout, global, offset) : NULL;
}

static HdKey *new_key(Tracer *tracer, HdKey fields)
{
    HdKey *key = hd_new(tracer->arena, HdKey);
    *key = fields;
    key->index = tracer->queries->keys.count;
    hd_push(tracer->arena, &tracer->queries->keys, key);
    return key;
}

static HdKey *string_key(Tracer *tracer, LLVMValueRef global, int64_t offset, LLVMValueRef query)
{
    const char *text = text_in(tracer->layout, global, offset);
    if (!text)
        return NULL;
    text = hd_intern_string(tracer->arena, &tracer->names, text);
    HdKey *key = hd_map_get(&tracer->by_text, text);
    if (!key) {
        key = new_key(tracer, (HdKey){.text = text, .query = query});
        hd_map_put(tracer->arena, &tracer->by_text, text, key);
    }
    return key;
}

/* Its choices are traced later, so that nothing recurses. */
static HdKey *choice_key(Tracer *tracer, LLVMValueRef source, int64_t offset, LLVMValueRef query)
{
    Keys *known = hd_map_get(&tracer->by_source, source);
    if (!known) {
        known = hd_new(tracer->arena, Keys);
        hd_map_put(tracer->arena, &tracer->by_source, source, known);
    }
    HD_EACH (i, *known)
        if (known->items[i]->offset == offset)
            return known->items[i];
    if (known->count == MOST_OFFSETS)
        return NULL;
    HdKey *key = new_key(tracer, (HdKey){.source = source, .query = query, .offset = offset});
    hd_push(tracer->arena, known, key);
    return key;
}

static HdKey *not_constant(Tracer *tracer, LLVMValueRef query)
{
    fail(tracer, query, "must be a constant string", "a reflect key");
    return NULL;
}

static HdKey *trace(Tracer *tracer, LLVMValueRef value, int64_t offset, LLVMValueRef query)
{
    HdKey *key = NULL;
    value = strip(tracer->layout, value, &offset);
    if (LLVMIsAGlobalVariable(value))
        key = string_key(tracer, value, offset, query);
    else if (LLVMIsASelectInst(value) || LLVMIsAPHINode(value) || LLVMIsALoadInst(value))
        key = hd_ir_lanes(LLVMTypeOf(value)) ? NULL : choice_key(tracer, value, offset, query);
    return key ? key : not_constant(tracer, query);
}

static void add_choice(Tracer *tracer, HdKey *key, LLVMValueRef value)
{
    HdKey *choice = LLVMIsUndef(value) ? NULL : trace(tracer, value, key->offset, key->query);
    hd_push(tracer->arena, &key->choices, choice);
}

/* Unoptimised code keeps a key in a variable, local or constant. */
static void trace_load(Tracer *tracer, HdKey *key)
{
    LLVMValueRef address = LLVMGetOperand(key->source, 0);
    LLVMValueRef initial = LLVMIsAGlobalVariable(address) && LLVMIsGlobalConstant(address)
                               ? LLVMGetInitializer(address)
                               : NULL;
    if (initial && LLVMTypeOf(initial) == LLVMTypeOf(key->source)) {
        add_choice(tracer, key, initial);
        return;
    }
    bool is_variable = hd_map_get(&tracer->by_source, address)
                           ? LLVMIsAAllocaInst(address) != NULL
                           : hd_ir_is_simple_variable(address, LLVMTypeOf(key->source));
    HdKey *variable = is_variable ? choice_key(tracer, address, key->offset, key->query) : NULL;
    hd_push(tracer->arena, &key->choices, variable ? variable : not_constant(tracer, key->query));
}

static void trace_choices(Tracer *tracer, HdKey *key)
{
    LLVMValueRef source = key->source;
    if (LLVMIsALoadInst(source)) {
        trace_load(tracer, key);
    } else if (LLVMIsAAllocaInst(source)) {
        HD_EACH_USE (use, source) {
            LLVMValueRef store = LLVMIsAStoreInst(LLVMGetUser(use));
            if (store) {
                hd_push(tracer->arena, &key->stores, store);
                add_choice(tracer, key, LLVMGetOperand(store, 0));
            }
        }
    } else {
        for (int i = LLVMIsASelectInst(source) ? 1 : 0; i < LLVMGetNumOperands(source); i++)
            add_choice(tracer, key, LLVMGetOperand(source, i));
    }
}

static void add_query(Tracer *tracer, LLVMUseRef use, const char *name)
{
    LLVMValueRef call = LLVMIsAInstruction(LLVMGetUser(use));
    if (!(LLVMIsACallInst(call) || LLVMIsAInvokeInst(call)) ||
        use != LLVMGetOperandUse(call, (unsigned)LLVMGetNumOperands(call) - 1))
        fail(tracer, call, "can only be called directly", name);
    else if (LLVMGetTypeKind(LLVMTypeOf(call)) != LLVMIntegerTypeKind)
        fail(tracer, call, "must return an integer", name);
    else if (LLVMGetNumArgOperands(call) != 1)
        fail(tracer, call, "takes one argument", name);
    else
        hd_push(tracer->arena, &tracer->queries->list,
                (HdQuery){call, trace(tracer, LLVMGetOperand(call, 0), 0, call)});
}

static void add_queries(Tracer *tracer, LLVMValueRef function, const char *name)
{
    if (!LLVMIsDeclaration(function)) {
        fail(tracer, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function)),
             "must not have a body", name);
        return;
    }
    hd_push(tracer->arena, &tracer->queries->functions, function);
    /* Uses are listed from the newest. */
    HD_LIST(LLVMUseRef) uses = {0};
    HD_EACH_USE (use, function)
        hd_push(tracer->arena, &uses, use);
    for (size_t i = uses.count; i-- > 0;)
        add_query(tracer, uses.items[i], name);
}

bool hd_reflect_queries(HdArena *arena, HdDiagnostics *diagnostics, LLVMModuleRef module,
                        HdQueries *queries)
{
    size_t errors = diagnostics->errors;
    Tracer tracer = {arena, diagnostics, LLVMGetModuleDataLayout(module), .queries = queries};
    *queries = (HdQueries){0};
    for (size_t i = 0; i < HD_COUNT(function_names); i++) {
        LLVMValueRef function = LLVMGetNamedFunction(module, function_names[i]);
        if (function)
            add_queries(&tracer, function, function_names[i]);
    }
    HD_EACH (i, queries->keys)
        if (queries->keys.items[i]->source)
            trace_choices(&tracer, queries->keys.items[i]);
    return diagnostics->errors == errors;
}
