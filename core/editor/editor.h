/* What lies behind heddle/ir.h.
 *
 * Nothing is freed while a pass runs. What it erases is cut loose, marked and hidden from it, so no
 * address is used twice, and neither a slot nor the driver ever holds a dangling pointer. */
#ifndef HD_EDITOR_EDITOR_H
#define HD_EDITOR_EDITOR_H

#include "heddle/ir.h"
#include "passes/pass.h"

typedef enum HdKind {
    HD_KIND_MODULE = 1 << 0,
    HD_KIND_FUNCTION = 1 << 1,
    HD_KIND_GLOBAL = 1 << 2,
    HD_KIND_BLOCK = 1 << 3,
    HD_KIND_INSTRUCTION = 1 << 4,
    HD_KIND_ARGUMENT = 1 << 5,
    HD_KIND_CONSTANT = 1 << 6,
    HD_KIND_TYPE = 1 << 7,
    HD_KIND_OTHER = 1 << 8,

    HD_KINDS_SYMBOL = HD_KIND_FUNCTION | HD_KIND_GLOBAL,
    HD_KINDS_CONSTANT = HD_KINDS_SYMBOL | HD_KIND_CONSTANT,
    HD_KINDS_DATA = HD_KINDS_CONSTANT | HD_KIND_INSTRUCTION | HD_KIND_ARGUMENT,
    HD_KINDS_VALUE = HD_KINDS_DATA | HD_KIND_BLOCK | HD_KIND_OTHER,
    HD_KINDS_ALL = HD_KINDS_VALUE | HD_KIND_TYPE | HD_KIND_MODULE
} HdKind;

typedef struct HdSlot {
    void *ref; /* an LLVMTypeRef, the LLVMModuleRef, or else an LLVMValueRef */
    uint32_t number;
    uint32_t listed_at; /* the last listing that must not have it twice */
    HdKind kind;
    bool is_erased;
    bool is_new; /* a function that got its body from this pass */
} HdSlot;

struct HdEditor {
    const HdCustomPass *pass;
    const HdPassInput *input;
    HdPassRun *run; /* the driver's, which is gone before the editor is */
    HdArena arena;
    size_t errors; /* that were there before the pass */
    bool changed, has_new_functions;

    HdHandle origin; /* the module and generation of every handle */
    HD_LIST(HdSlot *) slots;
    HdMap slot_by_ref;
    HD_LIST(LLVMValueRef) erased; /* each follows what it held */

    /* The builder stands before `before`, or if that is NULL at the end of `block`, if any. */
    LLVMValueRef before;
    LLVMBasicBlockRef block;
    LLVMMetadataRef location;

    HdText complaint, word;
    HD_LIST(HdHandle) listing;
    uint32_t listings;
    HD_LIST(void *) refs;
};

/* run.c */

/* Runs the pass under the driver. `origin` must differ from that of any earlier run. The IR may be
 * left invalid. Returns false after reporting an error. */
bool hd_editor_run(const HdCustomPass *pass, const HdPassInput *input, HdHandle origin,
                   bool *changed);

/* handles.c */

/* Leaves a complaint unless `holds`, which it returns. */
#define hd_require(editor, holds, ...) ((holds) || (hd_complain((editor), __VA_ARGS__), false))
HD_PRINTF(2, 3) void hd_complain(HdEditor *editor, const char *format, ...);
/* As hd_require, for "expected <type>, got <type>". */
bool hd_require_type(HdEditor *editor, LLVMTypeRef type, LLVMTypeRef expected);
/* As hd_require, for "expected <expected>, got <type>". */
bool hd_require_sort(HdEditor *editor, bool holds, LLVMTypeRef type, const char *expected);

const char *hd_kind_name(HdKind kind);
HdSlot *hd_slot_of(HdEditor *editor, LLVMValueRef value);
bool hd_is_erased(const HdEditor *editor, LLVMValueRef value);
/* These give no handle for NULL. */
HdHandle hd_value_handle(HdEditor *editor, LLVMValueRef value);
HdHandle hd_block_handle(HdEditor *editor, LLVMBasicBlockRef block);
HdHandle hd_type_handle(HdEditor *editor, LLVMTypeRef type);

/* These two complain and give NULL unless the handle may be used and is of one of the kinds. */
HdSlot *hd_open_slot(HdEditor *editor, HdHandle handle, unsigned kinds);
void *hd_open(HdEditor *editor, HdHandle handle, unsigned kinds);
/* Likewise for many. The array lasts until the next such call. */
void **hd_open_all(HdEditor *editor, const HdHandle *handles, size_t count, unsigned kinds);
/* Likewise for a phi. */
LLVMValueRef hd_open_phi(HdEditor *editor, HdHandle handle);

/* The function that holds an instruction, a block or an argument; NULL for other values. */
LLVMValueRef hd_holder(LLVMValueRef value);
/* As hd_require: whether code in `function` may have the value or block as an operand. */
bool hd_require_usable(HdEditor *editor, LLVMValueRef value, LLVMValueRef function);

/* walk.c */

/* Sets `editor->listing` as HD_LIST_USERS does. Returns whether all of the uses are direct. */
bool hd_list_users(HdEditor *editor, LLVMValueRef value);

/* constants.c */

/* As hd_require: whether a type has a fixed size, and its size and nesting are within bounds. */
bool hd_require_data(HdEditor *editor, LLVMTypeRef type);
/* A handle of a new constant, unless it is nested so that LLVM would take too long over it. */
HdHandle hd_constant_handle(HdEditor *editor, LLVMValueRef constant);
/* The word of HD_WORD_CLASS. */
const char *hd_type_class(LLVMTypeRef type);
/* Whether a type, or a vector's element, is of that sort. */
bool hd_holds_integers(LLVMTypeRef type);
bool hd_holds_reals(LLVMTypeRef type);
bool hd_holds_pointers(LLVMTypeRef type);
/* As hd_editor_declare. NULL after a complaint. */
LLVMValueRef hd_declare(HdEditor *editor, const char *name, LLVMTypeRef type);
/* As hd_require: whether a function or a global may be given the name. */
bool hd_require_free_name(HdEditor *editor, const char *name);

/* opcodes.c */

/* A row of the table of opcodes, with the operands that a pass gave it. */
typedef struct HdBuilding {
    HdEditor *editor;
    LLVMBuilderRef builder;
    LLVMOpcode opcode;
    const char *detail;
    LLVMValueRef *values; /* blocks too */
    LLVMTypeRef *types;
    unsigned value_count, type_count;
} HdBuilding;

typedef struct HdOpcode {
    const char *name;
    LLVMOpcode llvm; /* 0 for a short form of other instructions */
    /* A letter for each operand: value, index, type, result type or block, or '?' for a value or a
     * type. Those after a '*' repeat. A first 'd' asks for a detail; a last '.' ends the block. */
    const char *signature;
    /* Checks the operands' types and builds. NULL after a complaint. */
    LLVMValueRef (*build)(const HdBuilding *building);
} HdOpcode;

/* NULL if there is none. */
const HdOpcode *hd_opcode_find(const char *name);
const char *hd_opcode_name(LLVMOpcode opcode);
/* The word of HD_WORD_PREDICATE, or NULL. */
const char *hd_predicate_name(LLVMValueRef instruction);

/* edit.c */

/* Frees what the pass has erased. Returns NULL, or how the erasing has left the IR invalid. */
const char *hd_free_erased(HdEditor *editor);

#endif
