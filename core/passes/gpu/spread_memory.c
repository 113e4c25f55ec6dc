/* Lists the objects that each instruction of a function reads and writes, through calls too. */

#include "base/text.h"
#include "ir/access.h"
#include "ir/atomic.h"
#include "ir/edit.h"
#include "ir/gang.h"
#include "ir/gep.h"
#include "ir/globals.h"
#include "passes/gpu/spread.h"

enum { MOST_CALL_DEPTH = 64, MOST_POINTER_SOURCES = 256 };

typedef struct Effects {
    bool reads, writes, is_atomic, escapes;
} Effects;

typedef struct Summary {
    Effects *parameters, elsewhere;
    bool is_ordered, is_thread_zero, is_done;
} Summary;

typedef struct Scan {
    HdMemory *memory;
    HdArena *arena;
    LLVMValueRef function;
    HdTouches *touches;
    unsigned depth;
    bool is_thread_zero;
} Scan;

static const Effects anything = {.reads = true, .writes = true, .escapes = true};

static unsigned parameter_index(LLVMValueRef parameter)
{
    unsigned index = 0;
    while ((parameter = LLVMGetPreviousParam(parameter)))
        index++;
    return index;
}

bool hd_is_local(LLVMValueRef root)
{
    return root && LLVMIsAAllocaInst(root);
}

uint64_t hd_local_size(LLVMTargetDataRef layout, LLVMValueRef local)
{
    return LLVMABISizeOfType(layout, LLVMGetAllocatedType(local)) *
           LLVMConstIntGetZExtValue(LLVMGetOperand(local, 0));
}

LLVMValueRef hd_see_through(LLVMValueRef value)
{
    if (hd_ir_splat_source(value))
        return LLVMGetOperand(LLVMGetOperand(value, 0), 1);
    if (LLVMIsASelectInst(value) && hd_access_is_spare(LLVMGetOperand(value, 2)))
        return LLVMGetOperand(value, 1);
    if (LLVMIsAConstantVector(value) && hd_ir_is_pointer(value)) {
        LLVMValueRef first = LLVMGetOperand(value, 0);
        for (int lane = 1; lane < LLVMGetNumOperands(value); lane++)
            if (LLVMGetOperand(value, lane) != first)
                return value;
        return first;
    }
    return value;
}

LLVMValueRef hd_base_pointer(LLVMValueRef pointer)
{
    for (;;) {
        LLVMValueRef inner =
            hd_ir_is_gep(pointer) ? LLVMGetOperand(pointer, 0) : hd_see_through(pointer);
        if (inner == pointer)
            return pointer;
        pointer = inner;
    }
}

/* Whether a pointer is always one of its operands, or their lanes. */
static bool only_chooses(LLVMValueRef value)
{
    return LLVMIsAPHINode(value) || LLVMIsASelectInst(value) || LLVMIsAFreezeInst(value) ||
           LLVMIsAInsertElementInst(value) || LLVMIsAExtractElementInst(value) ||
           LLVMIsAShuffleVectorInst(value) || LLVMIsAConstantVector(value) ||
           (LLVMIsACallInst(value) && hd_gang_op(value) == HD_GANG_SHUFFLE);
}

static unsigned operand_count(LLVMValueRef value)
{
    return LLVMIsACallInst(value) ? LLVMGetNumArgOperands(value)
                                  : (unsigned)LLVMGetNumOperands(value);
}

static void add_once(HdArena *arena, HdValues *values, LLVMValueRef value)
{
    HD_EACH (i, *values)
        if (values->items[i] == value)
            return;
    hd_push(arena, values, value);
}

static void escape(HdMemory *memory, LLVMValueRef root)
{
    if (root)
        hd_map_put(memory->callees->run->arena, &memory->escapes, root, root);
}

HdValues hd_memory_roots(HdMemory *memory, LLVMValueRef pointer)
{
    HdArena *arena = memory->callees->run->arena;
    pointer = hd_base_pointer(pointer);
    HdValues *roots = hd_map_get(&memory->roots, pointer);
    if (roots)
        return *roots;
    roots = hd_new(arena, HdValues);
    hd_map_put(arena, &memory->roots, pointer, roots);
    HdValues sources = {0};
    hd_push(arena, &sources, pointer);
    HD_EACH (i, sources) {
        LLVMValueRef source = sources.items[i];
        if (sources.count > MOST_POINTER_SOURCES) {
            memory->is_lost = true;
            add_once(arena, roots, NULL);
            break;
        }
        if (only_chooses(source)) {
            for (unsigned o = 0; o < operand_count(source); o++)
                if (hd_ir_is_pointer(LLVMGetOperand(source, o)))
                    add_once(arena, &sources, hd_base_pointer(LLVMGetOperand(source, o)));
        } else if (LLVMIsAArgument(source) || LLVMIsAAllocaInst(source) ||
                   LLVMIsAGlobalVariable(source)) {
            add_once(arena, roots, source);
        } else if (!LLVMIsUndef(source) && !LLVMIsNull(source)) {
            add_once(arena, roots, NULL);
        }
    }
    return *roots;
}

LLVMValueRef hd_memory_class(const HdMemory *memory, LLVMValueRef root)
{
    if (!root || hd_map_get(&memory->escapes, root))
        return NULL;
    bool is_apart = hd_is_local(root) || hd_ir_parameter_attribute(root, "noalias") ||
                    hd_ir_parameter_attribute(root, "byval");
    return is_apart ? root : NULL;
}

HdTouches hd_memory_touches(const HdMemory *memory, LLVMBasicBlockRef block)
{
    const HdTouches *touches = hd_map_get(&memory->by_block, block);
    return touches ? *touches : (HdTouches){0};
}

static void add_touch(Scan *scan, LLVMValueRef pointer, HdTouch touch)
{
    HdValues roots = hd_memory_roots(scan->memory, pointer);
    HD_EACH (i, roots) {
        touch.root = roots.items[i];
        if (touch.root && LLVMIsAGlobalVariable(touch.root) && LLVMIsGlobalConstant(touch.root))
            continue;
        hd_push(scan->arena, scan->touches, touch);
        if (!hd_is_local(touch.root))
            continue;
        HdValues *users = hd_map_get(&scan->memory->touches_of_local, touch.root);
        if (!users) {
            users = hd_new(scan->arena, HdValues);
            hd_map_put(scan->arena, &scan->memory->touches_of_local, touch.root, users);
        }
        hd_push(scan->arena, users, touch.instruction);
    }
}

static void let_escape(Scan *scan, LLVMValueRef value)
{
    if (!hd_ir_is_pointer(value))
        return;
    HdValues roots = hd_memory_roots(scan->memory, value);
    HD_EACH (i, roots)
        escape(scan->memory, roots.items[i]);
}

static void add_access(Scan *scan, HdTouch touch, LLVMTypeRef type)
{
    touch.size = LLVMStoreSizeOfType(scan->memory->callees->run->layout, type);
    add_touch(scan, touch.address, touch);
    if (touch.stored)
        let_escape(scan, touch.stored);
}

static HdTouch touch_with(LLVMValueRef call, Effects effects)
{
    return (HdTouch){call, .reads = effects.reads, .writes = effects.writes,
                     .is_atomic = effects.is_atomic};
}

static void add_argument(Scan *scan, LLVMValueRef call, unsigned index, Effects effects)
{
    LLVMValueRef argument = LLVMGetOperand(call, index);
    if (!hd_ir_is_pointer(argument))
        return;
    if (effects.reads || effects.writes)
        add_touch(scan, argument, touch_with(call, effects));
    if (effects.escapes)
        let_escape(scan, argument);
}

static void add_arguments(Scan *scan, LLVMValueRef call, Effects effects)
{
    for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++)
        add_argument(scan, call, i, effects);
}

static void add_unseen(Scan *scan, LLVMValueRef call)
{
    hd_push(scan->arena, scan->touches,
            (HdTouch){call, .reads = true, .writes = true, .is_ordered = true});
}

static const Summary *summarise(HdCallees *callees, LLVMValueRef function, unsigned depth);

static void scan_defined_call(Scan *scan, LLVMValueRef call, LLVMValueRef callee)
{
    if (callee == scan->function) { /* its other effects are those being listed */
        for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++)
            if (i >= LLVMCountParams(callee) || !hd_ir_is_pointer(LLVMGetOperand(call, i)) ||
                hd_base_pointer(LLVMGetOperand(call, i)) != LLVMGetParam(callee, i))
                add_argument(scan, call, i, anything);
        return;
    }
    const Summary *summary = summarise(scan->memory->callees, callee, scan->depth + 1);
    if (!summary->is_done || LLVMGetNumArgOperands(call) != LLVMCountParams(callee)) {
        scan->is_thread_zero |= scan->memory->callees->is_thread_zero.count > 0;
        add_unseen(scan, call);
        add_arguments(scan, call, anything);
        return;
    }
    scan->is_thread_zero |= summary->is_thread_zero;
    HdTouch elsewhere = touch_with(call, summary->elsewhere);
    elsewhere.is_ordered = summary->is_ordered;
    if (elsewhere.reads || elsewhere.writes || elsewhere.is_ordered)
        hd_push(scan->arena, scan->touches, elsewhere);
    for (unsigned i = 0; i < LLVMCountParams(callee); i++)
        add_argument(scan, call, i, summary->parameters[i]);
}

static bool scan_masked(Scan *scan, LLVMValueRef call)
{
    HdAccess access;
    HdAtomic atomic;
    if (hd_access_read_any(call, &access)) {
        bool is_packed = access.form == HD_ACCESS_PACKED;
        add_access(scan,
                   (HdTouch){call, .reads = !access.is_store, .writes = access.is_store,
                             .address = access.address, .mask = access.mask,
                             .is_contiguous = access.form == HD_ACCESS_CONTIGUOUS,
                             .stored = access.is_store ? access.value : NULL},
                   is_packed ? LLVMTypeOf(access.value) : access.element);
        if (!access.is_store)
            let_escape(scan, access.value);
        return true;
    }
    if (!hd_atomic_read(call, &atomic))
        return false;
    add_access(scan,
               (HdTouch){call, .reads = true, .writes = true, .is_atomic = !atomic.is_local,
                         .address = atomic.pointer, .mask = atomic.mask, .stored = atomic.value},
               hd_ir_scalar_type(LLVMTypeOf(call)));
    return true;
}

static void scan_block_move(Scan *scan, LLVMValueRef call)
{
    LLVMValueRef size = LLVMIsAConstantInt(LLVMGetOperand(call, 2));
    for (unsigned i = 0; i < (LLVMIsAMemSetInst(call) ? 1U : 2U); i++) {
        LLVMValueRef pointer = LLVMGetOperand(call, i);
        add_touch(scan, pointer,
                  (HdTouch){call, .reads = i == 1, .writes = i == 0,
                            .address = size ? pointer : NULL,
                            .size = size ? LLVMConstIntGetZExtValue(size) : 0});
    }
}

static bool is_hint(LLVMValueRef call)
{
    static const char *const names[] = {
        "llvm.lifetime.start", "llvm.lifetime.end", "llvm.prefetch",
        "llvm.assume",         "llvm.trap",         "llvm.experimental.noalias.scope.decl"};
    return hd_ir_calls_one_of(call, names, HD_COUNT(names)) || hd_gang_op(call) == HD_GANG_ASSERT ||
           hd_is_sync(call);
}

static void scan_call(Scan *scan, LLVMValueRef call)
{
    static const char libdevice[] = "__nv_";
    LLVMValueRef callee = LLVMIsAFunction(LLVMGetCalledValue(call));
    if (callee && !LLVMIsDeclaration(callee)) {
        scan_defined_call(scan, call, callee);
    } else if (scan_masked(scan, call) || is_hint(call)) {
        return;
    } else if (LLVMIsAMemIntrinsic(call)) {
        scan_block_move(scan, call);
    } else if (hd_gang_op(call) == HD_GANG_PRINT) {
        hd_push(scan->arena, scan->touches, (HdTouch){call, .is_ordered = true});
    } else if (hd_is_launch(call)) {
        add_unseen(scan, call);
        add_argument(scan, call, HD_LAUNCH_DATA, (Effects){.reads = true});
    } else if (callee && hd_starts_with(hd_ir_name(callee), libdevice)) {
        add_arguments(scan, call, (Effects){.reads = true, .writes = true});
    } else if (!hd_ir_has_effects(call)) {
        add_arguments(scan, call, (Effects){.reads = true, .escapes = true});
    } else {
        scan->is_thread_zero |= scan->memory->callees->is_thread_zero.count > 0;
        add_unseen(scan, call);
        add_arguments(scan, call, anything);
    }
}

static void scan_instruction(Scan *scan, LLVMValueRef instruction)
{
    HdTouch touch = {.instruction = instruction};
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMLoad:
        touch.reads = true;
        touch.is_atomic = hd_ir_has_effects(instruction);
        touch.address = LLVMGetOperand(instruction, 0);
        add_access(scan, touch, LLVMTypeOf(instruction));
        return;
    case LLVMStore:
        touch.writes = true;
        touch.stored = LLVMGetOperand(instruction, 0);
        touch.address = LLVMGetOperand(instruction, 1);
        add_access(scan, touch, LLVMTypeOf(touch.stored));
        return;
    case LLVMAtomicRMW:
    case LLVMAtomicCmpXchg:
        touch.reads = touch.writes = touch.is_atomic = true;
        touch.address = LLVMGetOperand(instruction, 0);
        touch.stored = LLVMGetOperand(instruction, LLVMGetNumOperands(instruction) - 1);
        add_access(scan, touch, LLVMTypeOf(touch.stored));
        return;
    case LLVMAlloca:
        hd_push(scan->arena, &scan->memory->locals, instruction);
        scan->memory->is_lost |= !LLVMIsAConstantInt(LLVMGetOperand(instruction, 0));
        return;
    case LLVMGetElementPtr:
    case LLVMICmp:
        return;
    default:
        break;
    }
    if (only_chooses(instruction))
        return;
    if (LLVMIsACallInst(instruction))
        scan_call(scan, instruction);
    else
        for (unsigned i = 0; i < operand_count(instruction); i++)
            let_escape(scan, LLVMGetOperand(instruction, i));
}

static Scan scan_function(HdCallees *callees, LLVMValueRef function, unsigned depth)
{
    HdArena *arena = callees->run->arena;
    Scan scan = {hd_new(arena, HdMemory), arena, function, .depth = depth};
    scan.memory->callees = callees;
    scan.is_thread_zero = hd_map_get(&callees->is_thread_zero, function) != NULL;
    /* Unreachable code may hold a pointer that is an offset from itself. */
    HdReach reach = hd_ir_find_reach(arena, function);
    HD_EACH (i, reach.live) {
        scan.touches = hd_new(arena, HdTouches);
        hd_map_put(arena, &scan.memory->by_block, reach.live.items[i], scan.touches);
        HD_EACH_INSTRUCTION (instruction, reach.live.items[i])
            scan_instruction(&scan, instruction);
    }
    return scan;
}

HdMemory *hd_memory_analyse(HdCallees *callees, LLVMValueRef function)
{
    return scan_function(callees, function, 0).memory;
}

static void add_effects(Effects *effects, const HdTouch *touch)
{
    bool is_first = !effects->reads && !effects->writes;
    effects->is_atomic = touch->is_atomic && (is_first || effects->is_atomic);
    effects->reads |= touch->reads;
    effects->writes |= touch->writes;
}

static const Summary *summarise(HdCallees *callees, LLVMValueRef function, unsigned depth)
{
    HdArena *arena = callees->run->arena;
    Summary *summary = hd_map_get(&callees->summaries, function);
    if (summary)
        return summary;
    summary = hd_new(arena, Summary);
    hd_map_put(arena, &callees->summaries, function, summary);
    if (depth > MOST_CALL_DEPTH)
        return summary;

    Scan scan = scan_function(callees, function, depth);
    summary->parameters = hd_new_array(arena, Effects, LLVMCountParams(function));
    HD_EACH_BLOCK (block, function) {
        HdTouches touches = hd_memory_touches(scan.memory, block);
        HD_EACH (i, touches) {
            const HdTouch *touch = &touches.items[i];
            summary->is_ordered |= touch->is_ordered;
            if (touch->root && LLVMIsAArgument(touch->root))
                add_effects(&summary->parameters[parameter_index(touch->root)], touch);
            else if (!hd_is_local(touch->root))
                add_effects(&summary->elsewhere, touch);
        }
    }
    for (unsigned i = 0; i < LLVMCountParams(function); i++) {
        LLVMValueRef parameter = LLVMGetParam(function, i);
        summary->parameters[i].escapes = hd_map_get(&scan.memory->escapes, parameter) != NULL;
        if (hd_ir_parameter_attribute(parameter, "byval"))
            summary->parameters[i] = (Effects){.reads = true};
    }
    summary->is_thread_zero = scan.is_thread_zero;
    summary->is_done = !scan.memory->is_lost;
    return summary;
}

bool hd_reaches_thread_zero(HdCallees *callees, LLVMValueRef function)
{
    if (!callees->is_thread_zero.count)
        return false;
    if (!LLVMIsAFunction(function) || LLVMIsDeclaration(function))
        return true;
    const Summary *summary = summarise(callees, function, 0);
    return summary->is_thread_zero || !summary->is_done;
}
