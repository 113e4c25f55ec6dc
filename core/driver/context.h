/* What lies behind the public handles of contexts and modules. */
#ifndef HD_DRIVER_CONTEXT_H
#define HD_DRIVER_CONTEXT_H

#include "base/os.h"
#include "codegen/machine.h"
#include "heddle/internal/scripts.h"
#include "sema/tree.h"

struct HdContext {
    HdArena arena;
    HdNames names;
    HdDiagnostics diagnostics;
    HdStack stack;
    HdHost host;
    HdMap symbols;                  /* by interned name */
    HD_LIST(HdProgram *) providers; /* retained, because symbols lie in them */
    LLVMContextRef llvm;            /* NULL until the first module */
    HD_LIST(HdModule *) modules;
    HD_LIST(const char *) included; /* interned */
    HdMap is_included;
    HD_LIST(HdFile) files;
    HdMap file_indices;   /* by interned path */
    uint32_t custom_runs; /* of hosts' passes: the generation of their handles */
    bool has_read_clock, is_from_cache;
    bool is_starved; /* a step lacked memory; no later one may build on the gap */
    bool is_in_child;
    bool has_stopped_child; /* whoever waited for it has reported `stop_cause` */
    unsigned depth;         /* of calls of hd_context_run, since any fork */
    HD_LIST(struct HdChild *) children;
    HdMap streams; /* by interned path, the HdBytes that a pipe or a device gave */
    HdMap served;  /* by interned path, the HdBytes that a child was given */
    HdLimits limits;
    double start;           /* of the time that `limits` allows */
    const char *stop_cause; /* NULL until the compile must stop */
};

typedef HD_LIST(const HdUnit *) HdUnits;

struct HdModule {
    HdContext *context;
    HdUnits units;                      /* the kernel sources that went into it */
    HD_LIST(const char *) reflect_keys; /* that its passes asked for: interned, with repeats */
    HdMachine machine;
    LLVMModuleRef llvm;
    struct HdRemarks *remarks; /* NULL unless they were asked for */
    HdText unverified_makers;  /* what has changed the IR since it was last verified */
    const HdFamily *family;    /* its name and keys, if hd_family_create made the module */
    bool has_failed;
    bool is_dispatcher;       /* its units are those of its parts */
    bool is_busy;             /* a host's pass is running on it */
    bool has_stand_in_layout; /* which is not written out */
};

/* These copy the path, and list it only once. */
void hd_context_add_file(HdContext *context, HdFile file);
void hd_context_add_included(HdContext *context, const char *path);

/* Reads a file for a child, and lists it even if the child then dies. Sets errno if it gives no
 * bytes. */
HdBytes hd_context_fetch_for_child(HdContext *context, const char *path);

/* NULL, or why the compile must stop, to follow the words "the compile". It reports nothing. */
const char *hd_context_stop_cause(HdContext *context);

LLVMContextRef hd_context_llvm(HdContext *context);
/* The caller gives it its IR. */
HdModule *hd_module_new(HdContext *context, const HdTarget *target);

/* hd_context_run for work on a module, which is refused if a pass is running or has failed on it.
 */
bool hd_module_run(HdModule *module, void (*work)(void *data), void *data);

/* Declares the function that instrumented code calls, if `other` does, for the header. */
void hd_module_declare_hook_of(HdModule *module, const HdModule *other);

/* LLVM trusts its input, so this comes before it is given the module. */
bool hd_module_verify(HdModule *module);
/* Code for a verified module, in the context's arena, or no bytes after reporting an error. */
HdBytes hd_module_generate(HdModule *module, LLVMCodeGenFileType type);

#endif
