/* Passes of the host's own, and the checked view of LLVM IR that they work on.
 *
 *     static HdHandle drop_freeze(HdEditor *editor, HdHandle freeze, void *user)
 *     {
 *         return hd_editor_operand(editor, freeze, 0);
 *     }
 *     HdCustomPass pass = {.name = "drop-freeze", .opcode = "freeze", .rewrite = drop_freeze};
 *     hd_module_run_custom_pass(module, &pass, &(HdPassRequest){0}, NULL);
 *
 * Handles. A handle names a value, a block, a type or the module, for one run of one pass. Every
 * call checks its handles, kinds, types and indices before LLVM sees them.
 *
 * Misuse. A call that is refused changes nothing, returns zero, false or no handle, and leaves a
 * complaint. The first complaint is kept, so calls can be nested and checked once. One that is
 * still there when a callback returns fails the pass.
 *
 * What single calls cannot check, such as dominance, is verified when the pass ends. Invalid IR
 * fails the pass, by its name.
 */
#ifndef HEDDLE_IR_H
#define HEDDLE_IR_H

#include "heddle/steps.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* A pass that is running. It may be used until the callback that it was given to returns. */
typedef struct HdEditor HdEditor;

/* A zeroed handle is "no handle". In one run, handles of the same thing have the same slot, and
 * slots count up from 1. */
typedef struct HdHandle {
    const HdModule *module;
    uint32_t generation, slot;
} HdHandle;

/* ---- Passes ---------------------------------------------------------------------------------- */

/* Gives one of `rewrite`, `run_function` and `run`. They are called on this thread and must return:
 * no jump or exception may leave them. Meanwhile, any other step on the module fails, and neither
 * it nor its context may be destroyed. Functions that get their bodies from the pass are not
 * visited. */
typedef struct HdCustomPass {
    const char *name;
    const HdPassOption *options;
    size_t option_count;
    const char *opcode; /* of the instructions that `rewrite` sees, such as "call"; NULL for all */
    /* The builder stands before the instruction. Returns no handle or the instruction to keep it,
     * or else what replaces it. What it builds in that function, or erases, is not visited. */
    HdHandle (*rewrite)(HdEditor *editor, HdHandle instruction, void *user);
    void (*run_function)(HdEditor *editor, HdHandle function, void *user);
    void (*run)(HdEditor *editor, HdHandle module, void *user);
    void *user;
} HdCustomPass;

/* As hd_module_run_pass; the request's name is not read. No callback follows the first error. */
bool hd_module_run_custom_pass(HdModule *module, const HdCustomPass *pass,
                               const HdPassRequest *request, bool *changed);

/* Returns the complaint, or NULL, and clears it. The text lasts until the next complaint. */
const char *hd_editor_take_complaint(HdEditor *editor);
/* Reports at the line of an instruction, a block or a function; other handles, and no handle, have
 * no place. An error fails the pass. */
void hd_editor_report(HdEditor *editor, HdSeverity severity, HdHandle place, const char *message);
/* Adds a remark at an instruction, if the module keeps remarks. Its place, pass and path are filled
 * in. */
void hd_editor_remark(HdEditor *editor, HdHandle instruction, const HdRemark *remark);

HdHandle hd_editor_module(HdEditor *editor);
/* The value of one of the pass's options, for the function that is being visited. */
int64_t hd_editor_setting(HdEditor *editor, const char *name);
/* The request's answer for a reflect key. */
int64_t hd_editor_reflect(HdEditor *editor, const char *key);

/* ---- Walking --------------------------------------------------------------------------------- */

/* Whether a handle may be used: it is of this run, and what it names has not been erased. */
bool hd_editor_exists(const HdEditor *editor, HdHandle handle);

typedef enum HdRelation {
    HD_RELATION_TYPE,        /* of a value */
    HD_RELATION_BLOCK,       /* that holds an instruction */
    HD_RELATION_FUNCTION,    /* that holds an instruction, a block or an argument */
    HD_RELATION_NEXT,        /* instruction in the block */
    HD_RELATION_PREVIOUS,    /* likewise */
    HD_RELATION_TERMINATOR,  /* of a block */
    HD_RELATION_CALLEE,      /* of a call or an invoke; other values have none */
    HD_RELATION_INITIALIZER, /* of a global */
    /* What a global or an alloca holds or a getelementptr steps over; a function's or call's
     * signature. */
    HD_RELATION_VALUE_TYPE,
    HD_RELATION_ELEMENT, /* of a vector or array type */
    HD_RELATION_RESULT,  /* of a function type */
    HD_RELATION_ZERO,    /* these three are constants of a type */
    HD_RELATION_POISON,
    HD_RELATION_UNDEF
} HdRelation;

/* Returns no handle if there is nothing there. */
HdHandle hd_editor_follow(HdEditor *editor, HdHandle from, HdRelation relation);

typedef enum HdListing {
    HD_LIST_FUNCTIONS,    /* of the module, declarations too */
    HD_LIST_GLOBALS,      /* its variables */
    HD_LIST_BLOCKS,       /* of a function */
    HD_LIST_INSTRUCTIONS, /* of a function or a block */
    HD_LIST_ARGUMENTS,    /* of a function or a call */
    HD_LIST_OPERANDS,     /* of an instruction or a constant, in LLVM's order */
    /* The instructions and globals that use something other than a constant, directly or through
     * constants; each once. */
    HD_LIST_USERS,
    HD_LIST_SUCCESSORS,   /* of a block, one for each edge */
    HD_LIST_PREDECESSORS, /* likewise */
    HD_LIST_INCOMING,     /* the block of each operand of a phi */
    HD_LIST_CASES,        /* the value of each successor of a switch, after the default */
    HD_LIST_ELEMENTS,     /* of a constant vector, array or struct, or a shuffle's mask */
    HD_LIST_MEMBERS       /* of a struct type; a function type's parameters */
} HdListing;

/* The array is overwritten by the next listing. */
const HdHandle *hd_editor_list(HdEditor *editor, HdHandle of, HdListing listing, size_t *count);
/* From 0. */
HdHandle hd_editor_operand(HdEditor *editor, HdHandle user, size_t index);
/* The function or global of that name, if there is one. */
HdHandle hd_editor_find(HdEditor *editor, const char *name);

/* ---- Matching -------------------------------------------------------------------------------- */

typedef enum HdWord {
    /* "module", "function", "global", "block", "instruction", "argument", "constant", "type", or
     * "other" for metadata and inline assembly. */
    HD_WORD_KIND,
    /* Of a type: "void", "integer", "float", "pointer", "vector", "array", "struct", "function" or
     * "other". */
    HD_WORD_CLASS,
    HD_WORD_NAME,
    HD_WORD_OPCODE,    /* of an instruction or a constant expression, as in LLVM's text */
    HD_WORD_PREDICATE, /* of a compare; the operation of an atomicrmw */
    HD_WORD_STRING,    /* the constant C string that a value points at */
    HD_WORD_TEXT       /* anything, as LLVM prints it */
} HdWord;

/* `data` is NULL if a value has none. The bytes last until the next call on the editor. */
HdBytes hd_editor_word(HdEditor *editor, HdHandle of, HdWord word);

typedef enum HdMeasure {
    HD_MEASURE_BITS,     /* of a type's values; of one lane for a vector */
    HD_MEASURE_LENGTH,   /* of a vector or array type; 0 for other types */
    HD_MEASURE_SIZE,     /* of a type in memory, in bytes */
    HD_MEASURE_ALIGNMENT /* of a type, a global, an alloca, a load or a store */
} HdMeasure;

uint64_t hd_editor_measure(HdEditor *editor, HdHandle of, HdMeasure measure);

/* Whether a value is a constant of that sort, or a vector with the same one in every lane. An
 * integer has at most 64 bits, and is sign-extended unless it has only one. */
bool hd_editor_get_integer(HdEditor *editor, HdHandle value, int64_t *integer);
bool hd_editor_get_real(HdEditor *editor, HdHandle value, double *real);
/* Whether a value is a call of that function. An intrinsic's name may leave out its types. */
bool hd_editor_calls(HdEditor *editor, HdHandle value, const char *name);
/* False for a flag that does not apply to the value. docs/lua-passes.md lists them. */
bool hd_editor_has_flag(HdEditor *editor, HdHandle value, const char *flag);

typedef struct HdPlace {
    const char *file; /* NULL if there is no place; lasts as long as the run */
    uint32_t line, column;
} HdPlace;

HdPlace hd_editor_place(HdEditor *editor, HdHandle of);

/* ---- Types, constants and globals ------------------------------------------------------------ */

/* "void", "ptr", "half", "float", "double", or "i1" to "i128". */
HdHandle hd_editor_type(HdEditor *editor, const char *name);
HdHandle hd_editor_vector_type(HdEditor *editor, HdHandle element, uint64_t lanes);
HdHandle hd_editor_array_type(HdEditor *editor, HdHandle element, uint64_t length);
HdHandle hd_editor_struct_type(HdEditor *editor, const HdHandle *members, size_t count);
HdHandle hd_editor_function_type(HdEditor *editor, HdHandle result, const HdHandle *parameters,
                                 size_t count, bool is_variadic);

/* A vector type gets the number in every lane. An integer must fit, as signed or as unsigned, and
 * is converted for a floating-point type. */
HdHandle hd_editor_integer(HdEditor *editor, HdHandle type, int64_t integer);
HdHandle hd_editor_real(HdEditor *editor, HdHandle type, double real);
/* A vector, an array or a struct of constants. */
HdHandle hd_editor_aggregate(HdEditor *editor, HdHandle type, const HdHandle *elements,
                             size_t count);
/* A private constant global that holds the bytes and a NUL. */
HdHandle hd_editor_string(HdEditor *editor, HdBytes bytes);

/* The function of that name, which must have that type; it is declared if the module lacks it. */
HdHandle hd_editor_declare(HdEditor *editor, const char *name, HdHandle type);
/* A new variable that other modules can see. Given a type for a constant, it is only declared. */
HdHandle hd_editor_add_global(HdEditor *editor, const char *name, HdHandle initializer);
/* Appends an empty block. A declaration's first block makes it a definition. */
HdHandle hd_editor_add_block(HdEditor *editor, HdHandle function, const char *name);

/* ---- Building -------------------------------------------------------------------------------- */

/* Puts the builder before an instruction and at its line, or at the end of a block. */
void hd_editor_position(HdEditor *editor, HdHandle place);

typedef struct HdOpcodeInfo {
    const char *name;
    bool is_instruction; /* or else it is a short form, only for building */
    bool can_build;
    bool needs_detail;
    bool takes_indices; /* its integer operands are places, not data */
} HdOpcodeInfo;

/* Describes the opcodes, from index 0, in static data. Returns false past the last. */
bool hd_opcode_describe(size_t index, HdOpcodeInfo *info);

/* Builds an instruction, or a constant if it folds. docs/lua-passes.md lists the operands of each
 * opcode. `detail` is a compare's predicate, an atomicrmw's operation or an intrinsic's name, and
 * otherwise NULL. A terminator needs the end of a block that has none; a phi goes to the top. */
HdHandle hd_editor_build(HdEditor *editor, const char *opcode, const char *detail,
                         const HdHandle *operands, size_t count);

/* ---- Editing --------------------------------------------------------------------------------- */

void hd_editor_set_name(HdEditor *editor, HdHandle of, const char *name);
void hd_editor_set_flag(HdEditor *editor, HdHandle value, const char *flag, bool is_on);
void hd_editor_set_alignment(HdEditor *editor, HdHandle of, uint64_t bytes);
/* The new operand must have the type of the old. */
void hd_editor_set_operand(HdEditor *editor, HdHandle instruction, size_t index, HdHandle value);
void hd_editor_add_incoming(HdEditor *editor, HdHandle phi, HdHandle value, HdHandle block);
/* Removes one entry for that block. */
void hd_editor_remove_incoming(HdEditor *editor, HdHandle phi, HdHandle block);
/* Moves what precedes an instruction to a new block, and returns that. It takes over the
 * predecessors, and jumps to the old block, which must have a terminator. */
HdHandle hd_editor_split(HdEditor *editor, HdHandle instruction);

/* Makes every user of `old` use `value`, except `value` itself. */
void hd_editor_replace_uses(HdEditor *editor, HdHandle old, HdHandle value);
/* Gives an instruction's uses to `value`, and erases it. */
void hd_editor_replace(HdEditor *editor, HdHandle instruction, HdHandle value);
/* Erases an instruction, a block, a function or a global, with all that is in it. It is refused
 * while something else uses it. A block also leaves the phis of its successors, and other uses of
 * its values become poison. */
void hd_editor_erase(HdEditor *editor, HdHandle handle);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
