/* Keeps the notes from which remarks are made. */
#include <llvm-c/DebugInfo.h>

#include "ir/metadata.h"
#include "passes/remarks/remarks_parts.h"

HdRemarks *hd_remarks_create(HdArena *arena, HdNames *names)
{
    HdRemarks *remarks = hd_new(arena, HdRemarks);
    *remarks = (HdRemarks){.arena = arena, .names = names};
    return remarks;
}

void hd_remarks_append(HdRemarks *remarks, const HdRemarks *other)
{
    if (remarks == other)
        return;
    HD_EACH (i, other->source)
        hd_push(remarks->arena, &remarks->source, other->source.items[i]);
    HD_EACH (i, other->notes)
        hd_push(remarks->arena, &remarks->notes, other->notes.items[i]);
}

static const char *keep(HdRemarks *remarks, const char *text)
{
    return hd_intern_string(remarks->arena, remarks->names, text);
}

bool hd_remarks_read_touch(LLVMValueRef instruction, HdTouch *touch)
{
    HdAccess access;
    if (LLVMIsALoadInst(instruction) || LLVMIsAStoreInst(instruction)) {
        bool is_store = LLVMIsAStoreInst(instruction);
        LLVMTypeRef type = LLVMTypeOf(is_store ? LLVMGetOperand(instruction, 0) : instruction);
        *touch = (HdTouch){hd_ir_lanes(type) > 1 ? HD_AS_VECTOR : HD_AS_SCALAR, is_store,
                           LLVMGetOperand(instruction, is_store)};
    } else if (hd_access_read_any(instruction, &access)) {
        *touch = (HdTouch){access.form == HD_ACCESS_SCATTERED ? HD_AS_GATHER
                           : access.form == HD_ACCESS_PACKED  ? HD_AS_PACKED
                                                              : HD_AS_MASKED_VECTOR,
                           access.is_store, access.address};
    } else if (LLVMIsAMemIntrinsic(instruction)) {
        *touch = (HdTouch){HD_AS_BLOCK, true, LLVMGetOperand(instruction, 0)};
    } else if (LLVMIsAAtomicRMWInst(instruction) || LLVMIsAAtomicCmpXchgInst(instruction)) {
        *touch = (HdTouch){HD_AS_ATOMIC, true, LLVMGetOperand(instruction, 0)};
    } else {
        return false;
    }
    return true;
}

bool hd_remarks_is_local(LLVMValueRef address)
{
    while (LLVMIsAGetElementPtrInst(address) || LLVMIsAAddrSpaceCastInst(address))
        address = LLVMGetOperand(address, 0);
    return LLVMIsAAllocaInst(address);
}

static HdRemarkKind kind_of(HdOutcome outcome, bool is_store)
{
    if (outcome < HD_BRANCH_UNIFORM)
        return is_store ? HD_REMARK_STORE : HD_REMARK_LOAD;
    if (outcome < HD_LOOP_UNIFORM)
        return HD_REMARK_BRANCH;
    if (outcome < HD_DIVISION_MULTIPLIED)
        return HD_REMARK_LOOP;
    return outcome == HD_CALL_KEPT ? HD_REMARK_CALL : HD_REMARK_OTHER;
}

static HdNote new_note(HdRemarks *remarks, HdLoc loc, HdOutcome outcome, bool is_store)
{
    HdNote note = {.remark = {.file = keep(remarks, loc.file ? loc.file : ""),
                              .line = loc.line,
                              .column = loc.column,
                              .kind = kind_of(outcome, is_store),
                              .pass = "front end"}};
    hd_note_set_outcome(&note, outcome);
    return note;
}

HdNote hd_note_at(HdRemarks *remarks, LLVMValueRef instruction, HdOutcome outcome)
{
    enum { ODD = 1000003 };
    HdArena scratch = {0};
    HdTouch touch;
    HdNote note = new_note(remarks, hd_ir_location(&scratch, instruction), outcome,
                           hd_remarks_read_touch(instruction, &touch) && touch.is_store);
    hd_arena_release(&scratch);
    note.path = hd_remarks_path_of(remarks, instruction);
    LLVMMetadataRef at = LLVMInstructionGetDebugLoc(instruction);
    for (at = at ? LLVMDILocationGetInlinedAt(at) : NULL; at; at = LLVMDILocationGetInlinedAt(at))
        note.calls =
            (note.calls * ODD + LLVMDILocationGetLine(at)) * ODD + LLVMDILocationGetColumn(at);
    return note;
}

void hd_remark_now(const HdPassRun *run, LLVMValueRef instruction, HdOutcome outcome,
                   const char *format, ...)
{
    HdRemarks *remarks = run->input->remarks;
    HdText reason = {.arena = run->arena};
    va_list arguments;
    va_start(arguments, format);
    hd_text_vprintf(&reason, format, arguments);
    va_end(arguments);
    HdNote note = hd_note_at(remarks, instruction, outcome);
    note.remark.reason = keep(remarks, reason.bytes);
    note.remark.pass = remarks->pass;
    hd_push(remarks->arena, &remarks->notes, note);
}

void hd_remark_freely(const HdPassRun *run, LLVMValueRef instruction, const HdRemark *remark)
{
    HdRemarks *remarks = run->input->remarks;
    if (!remarks)
        return;
    HdNote note = hd_note_at(remarks, instruction, HD_SAID_BY_HOST);
    note.remark.kind = remark->kind;
    note.remark.cost = remark->cost;
    note.remark.outcome = keep(remarks, remark->outcome);
    note.remark.reason = keep(remarks, remark->reason);
    note.remark.pass = remarks->pass;
    hd_push(remarks->arena, &remarks->notes, note);
}

LLVMValueRef hd_remark_loop_test(const HdCfg *cfg, const HdLoop *loop)
{
    /* LLVM moves the test from the header to the latch. */
    HD_EACH (i, loop->header->predecessors) {
        const HdBlock *latch = loop->header->predecessors.items[i];
        LLVMValueRef branch = LLVMGetBasicBlockTerminator(latch->ref);
        if (hd_loop_contains(loop, latch) && hd_loop_is_left_by(cfg, loop, branch))
            return branch;
    }
    return LLVMGetBasicBlockTerminator(loop->header->ref);
}

void hd_remarks_add_statement(HdRemarks *remarks, HdLoc loc, HdOutcome outcome)
{
    hd_push(remarks->arena, &remarks->source, new_note(remarks, loc, outcome, false));
}

/* A fixed part of a local is a variable, and its uses are not thought of as accesses. */
static void add_access(HdRemarks *remarks, LLVMValueRef instruction, HdTouch touch)
{
    bool is_indexed = false;
    LLVMValueRef root = touch.address;
    for (; LLVMIsAGetElementPtrInst(root); root = LLVMGetOperand(root, 0))
        is_indexed |= !LLVMIsConstant(LLVMGetOperand(root, 1));
    if (LLVMIsAAllocaInst(root) && !is_indexed)
        return;
    HdOutcome outcome = LLVMIsAAllocaInst(root) ? HD_AS_REGISTERS : HD_AS_NO_ACCESS;
    HdNote note = hd_note_at(remarks, instruction, outcome);
    note.remark.pass = "llvm";
    hd_push(remarks->arena, &remarks->source, note);
}

void hd_remarks_add_accesses(HdRemarks *remarks, LLVMModuleRef module)
{
    HdTouch touch;
    HD_EACH_FUNCTION (function, module)
        HD_EACH_BLOCK (block, function)
            HD_EACH_INSTRUCTION (instruction, block)
                if (LLVMInstructionGetDebugLoc(instruction) &&
                    hd_remarks_read_touch(instruction, &touch))
                    add_access(remarks, instruction, touch);
}

void hd_remarks_begin_pass(HdRemarks *remarks, const char *name, LLVMModuleRef module)
{
    remarks->pass = keep(remarks, name);
    hd_remarks_find_paths(remarks, module);
}

static unsigned pin_kind(LLVMModuleRef module)
{
    return hd_ir_metadata_kind(LLVMGetModuleContext(module), "heddle.place");
}

static bool has_line(LLVMValueRef instruction)
{
    LLVMMetadataRef location = LLVMInstructionGetDebugLoc(instruction);
    return location && LLVMDILocationGetLine(location);
}

void hd_remarks_pin_places(HdRemarks *remarks, LLVMModuleRef module)
{
    LLVMContextRef context = LLVMGetModuleContext(module);
    unsigned kind = pin_kind(module);
    HdTouch touch;
    remarks->pins.count = 0;
    HD_EACH_FUNCTION (function, module) {
        HD_EACH_BLOCK (block, function) {
            HD_EACH_INSTRUCTION (instruction, block) {
                if (!has_line(instruction) || !hd_remarks_read_touch(instruction, &touch))
                    continue;
                LLVMMetadataRef index = LLVMValueAsMetadata(
                    hd_ir_int(LLVMInt64TypeInContext(context), (int64_t)remarks->pins.count));
                LLVMSetMetadata(
                    instruction, kind,
                    LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, &index, 1)));
                hd_push(
                    remarks->arena, &remarks->pins,
                    (HdPin){LLVMGetSubprogram(function), LLVMInstructionGetDebugLoc(instruction)});
            }
        }
    }
}

void hd_remarks_restore_places(HdRemarks *remarks, LLVMModuleRef module)
{
    unsigned kind = pin_kind(module);
    HD_EACH_FUNCTION (function, module) {
        HD_EACH_BLOCK (block, function) {
            HD_EACH_INSTRUCTION (instruction, block) {
                LLVMValueRef node = LLVMGetMetadata(instruction, kind), operand = NULL;
                int64_t index;
                if (!node)
                    continue;
                LLVMSetMetadata(instruction, kind, NULL);
                if (has_line(instruction) || LLVMGetMDNodeNumOperands(node) != 1)
                    continue;
                LLVMGetMDNodeOperands(node, &operand);
                if (operand && hd_ir_read_int(operand, &index) &&
                    (uint64_t)index < remarks->pins.count &&
                    remarks->pins.items[index].subprogram == LLVMGetSubprogram(function))
                    LLVMInstructionSetDebugLoc(instruction, remarks->pins.items[index].location);
            }
        }
    }
}
