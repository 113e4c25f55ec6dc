/* What the command and the stock scripts need of the core, beyond heddle/steps.h. */
#ifndef HEDDLE_INTERNAL_SCRIPTS_H
#define HEDDLE_INTERNAL_SCRIPTS_H

#include "heddle/steps.h"

#pragma GCC visibility push(default)

/* ---- Contexts -------------------------------------------------------------------------------- */

/* Replaces the options, for the steps that follow. */
void hd_context_configure(HdContext *context, const HdContextOptions *options);
/* Removes the last diagnostic if it is an error, for a caller that will say it in its own way. Not
 * for use in a callback. */
void hd_context_withdraw_error(HdContext *context);

/* ---- Files ----------------------------------------------------------------------------------- */

/* The files that #include and __has_include have found, each once, as the search spelled them. */
const char *const *hd_context_included_files(const HdContext *context, size_t *count);

/* Reads a file as the compiler does, through the host if it has a callback, and adds it to the
 * context's files. Reports why if it cannot. */
bool hd_context_read_file(HdContext *context, const char *path, HdBytes *bytes);
/* The same, but a file that is not there is no error: it gives no `data`. */
bool hd_context_find_file(HdContext *context, const char *path, HdBytes *bytes);

/* Narrows a file's bytes to its text, with no byte order mark before it or Ctrl-Z after. Returns
 * NULL, or the name of the encoding if it is UTF-16 or UTF-32, which Heddle does not read. */
const char *hd_find_text(HdBytes *bytes);

typedef struct HdNewFile {
    const char *path;
    HdBytes bytes;
} HdNewFile;

/* Replaces files, in order, once all have been written. A reader sees all of a file's old bytes or
 * all of its new, even if the writer is killed. A device or a pipe is written to directly. */
bool hd_write_files(HdContext *context, const HdNewFile *files, size_t count);

/* ---- Targets, modules and passes ------------------------------------------------------------- */

/* The x86 features that Heddle knows, from index 0. NULL past the last. */
const char *hd_feature_name(size_t index);
/* Changes that one option of the module's target, and nothing else. */
bool hd_module_set_codegen_level(HdModule *module, unsigned level);
/* The names that hd_module_run_llvm takes, with spaces between them. */
const char *hd_llvm_pass_names(void);
/* The functions that are used but have no body, bar LLVM's intrinsics, by their names in the IR. */
const char *const *hd_module_undefined_functions(HdModule *module, size_t *count);
/* Whether it was made from kernel source, or is the gang IR of an export that was read back. */
bool hd_module_has_gang_code(HdModule *module);
int64_t hd_module_instruction_count(HdModule *module);
/* The most blocks in any one function. */
unsigned hd_module_most_blocks(HdModule *module);

/* ---- Variants -------------------------------------------------------------------------------- */

/* The keys on which the module would still depend if these were answered: those whose queries have
 * an effect in code that can still run. It changes nothing. NULL after an error. */
const char *const *hd_module_open_keys(HdModule *module, const HdReflectValue *answers,
                                       size_t answer_count, size_t *count);
/* Replaces the keys that hd_program_reflect_keys will give for the module's programs. */
void hd_module_set_deciding_keys(HdModule *module, const char *const *keys, size_t count);
/* Hides all but the exports of an x86 module of one kernel source, as a family needs. */
bool hd_module_keep_only_exports(HdModule *module);

typedef struct HdFamily {
    const char *name;   /* a C identifier */
    const char *suffix; /* NULL, or that of a dispatcher's part, for NAME_pick_SUFFIX */
    const char *const *keys;
    size_t key_count;
    const int32_t *values;   /* for each map in turn, one for each key */
    const uint32_t *choices; /* for each map, the index of its variant */
    size_t map_count;
    HdModule *const *variants; /* clones of the kernel that have been through their passes */
    size_t variant_count;
} HdFamily;

/* A module that needs no pass. It has a private copy of each variant, and one public function,
 * NAME_pick. Its header does not depend on the maps, so families with none can stand as the parts
 * of a dispatcher for those that have suffixes. See docs/variants.md. */
HdModule *hd_family_create(HdModule *kernel, const HdFamily *family);

#pragma GCC visibility pop

#endif
