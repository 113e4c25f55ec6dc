/* The steps that take an SPMD kernel from source text to machine code. Most hosts need only
 * heddle/heddle.h.
 *
 * This layer offers the steps and leaves their order to the caller, usually a pipeline in Lua:
 *
 *     HdContext *context = hd_context_create(NULL);
 *     const HdTarget *target = hd_target_create(context, &policy);
 *     HdModule *module = hd_module_create(context, target, &source);
 *     hd_module_run_pass(module, &pass, NULL);           as often as the pipeline likes
 *     hd_module_run_llvm(module, "default<O2>", NULL);   likewise
 *     hd_module_emit(module, HD_OUTPUT_OBJECT, &bytes);  ahead of time, or
 *     HdProgram *program = hd_program_load(module);      into this process
 *     hd_context_destroy(context);
 *
 * Failure. A call that fails returns false or NULL, and adds at least one error to its context's
 * diagnostics. Nothing here prints, exits or jumps. Once memory is too short to start a step, all
 * of that context's fail. A fault in LLVM or in a running kernel, or a step that outgrows the room
 * it began with, still ends the process, unless that is a child: see docs/safety.md.
 *
 * Ownership. The caller owns contexts and programs. Everything else belongs to the one that it came
 * from, and lasts as long. Arguments are copied if they are needed after the call. A pointer may be
 * NULL only where a comment says so.
 *
 * Threads. One thread uses a context at a time, and contexts are independent. Any number of threads
 * may call a program. The work runs on the calling thread, but on a stack of the context's and in
 * the default floating-point environment, so small stacks and enabled traps do no harm.
 */
#ifndef HEDDLE_STEPS_H
#define HEDDLE_STEPS_H

#include "heddle/heddle.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct HdContext HdContext;
typedef struct HdTarget HdTarget;
typedef struct HdModule HdModule;

/* ---- Contexts -------------------------------------------------------------------------------- */

typedef struct HdContextOptions {
    bool hide_warnings; /* performance warnings too */
    bool hide_performance_warnings;
    bool warnings_are_errors; /* those that are not hidden */
    HdHost host;
} HdContextOptions;

/* A context is cheap, and frees nothing until it is destroyed: make one for each compile. `options`
 * may be NULL. Returns NULL only if the system is short of memory. */
HdContext *hd_context_create(const HdContextOptions *options);
/* Starts the clock anew, and forgets a cancel. The limits on scripts are for whoever runs those. */
void hd_context_set_limits(HdContext *context, const HdLimits *limits);
/* Whether the compile has been cancelled or is out of time. If so, that has been reported, and
 * every later step fails. */
bool hd_context_should_stop(HdContext *context);
/* Runs work of your own as the steps run theirs: on the context's stack, in the default
 * floating-point environment and in the "C" locale. Returns whether it reported no error. */
bool hd_context_run(HdContext *context, void (*work)(void *data), void *data);
/* Frees the context with its targets, modules, outputs and diagnostics. Accepts NULL. */
void hd_context_destroy(HdContext *context);

/* Gives a name an address in the programs that the context loads, ahead of the host's find_symbol.
 * `owner` is NULL, or a program that the address lies in, which those that use the name retain. */
void hd_context_define_symbol(HdContext *context, const char *name, void *address,
                              HdProgram *owner);

/* All that has been reported, oldest first. The array moves when more is reported. */
const HdDiagnostic *hd_context_diagnostics(const HdContext *context, size_t *count);
/* Empties that list, so that the same fault is reported again. Not for use in a callback. */
void hd_context_clear_diagnostics(HdContext *context);
/* Adds a diagnostic of the caller's own. `file` may be NULL and `line` 0. */
void hd_context_report(HdContext *context, HdSeverity severity, const char *file, uint32_t line,
                       const char *message);

/* Every file that has been read or looked for, each once. */
const HdFile *hd_context_files(const HdContext *context, size_t *count);

/* ---- Targets --------------------------------------------------------------------------------- */

/* Which functions check for an overrun of the stack, as under GCC's -fstack-protector flags. */
typedef enum HdStackProtector {
    HD_PROTECT_NONE,
    HD_PROTECT_SOME,
    HD_PROTECT_STRONG,
    HD_PROTECT_ALL
} HdStackProtector;

/* The part of a policy that describes the machine. */
typedef struct HdTargetOptions {
    /* Shown in messages, and part of mangled names. Letters, digits and "_.-". */
    const char *name;
    /* Gives the instruction set: LLVM's name for an x86-64 CPU, such as "x86-64-v3", "haswell" or
     * "znver4", or "host" for whatever this machine's feature bits allow. A name such as "sm_80"
     * is an NVIDIA GPU's, and makes the target NVPTX. */
    const char *cpu;
    /* NULL, or changes to the CPU's features, such as "+fma,-avx512f". Adding one adds those that
     * it needs, and removing one removes those that need it. For a GPU, one such as "+ptx80"
     * asks for at least that version of PTX. */
    const char *features;
    /* Whose costs guide code generation: a name as for `cpu`, or NULL for `cpu` itself. */
    const char *tune_cpu;
    unsigned width;         /* lanes in a gang: 4, 8, 16, 32 or 64 */
    unsigned codegen_level; /* the effort of LLVM's code generator, from 0 to 3 */
    /* What follows ISPC_TARGET_ in the predefined macro, such as "AVX2". If NULL, the features
     * choose. */
    const char *isa;
    /* A GPU has no use for the rest. */
    bool avoids_zmm; /* AVX-512 code keeps to registers of 256 bits */
    bool keeps_frame_pointer;
    bool has_function_sections; /* so that a linker can drop each function that is not used */
    HdStackProtector stack_protector;
} HdTargetOptions;

/* Fails on a name or number that is not known or is out of range. */
const HdTarget *hd_target_create(HdContext *context, const HdTargetOptions *options);
/* Whether code for the target may use a feature. `feature` is LLVM's name, such as "avx512f".
 * A GPU has "nvptx", and "sm_N" for each N up to its own. */
bool hd_target_has(const HdTarget *target, const char *feature);
/* The CPU or GPU whose costs it uses. "" for IR of an architecture that Heddle has no back end for.
 */
const char *hd_target_cpu(const HdTarget *target);
/* Whether this machine has every feature that code for the target may use. For NVPTX, the GPU that
 * counts is device 0. */
bool hd_target_runs_here(const HdTarget *target);
/* The `cpu` that suits an HdGpuDevice's `sm`: the newest that it can run, or else the oldest. */
const char *hd_target_best_gpu(unsigned sm);

/* ---- Modules --------------------------------------------------------------------------------- */

typedef enum HdMathLibrary { HD_MATH_DEFAULT, HD_MATH_FAST, HD_MATH_SYSTEM } HdMathLibrary;

typedef enum HdFastMath {
    HD_FAST_MATH_OFF,
    HD_FAST_MATH_LEGACY,
    HD_FAST_MATH_BALANCED,
    HD_FAST_MATH_AGGRESSIVE,
} HdFastMath;

/* How floating-point code is compiled; see docs/maths.md. All zeros are the defaults. */
typedef struct HdMathOptions {
    HdMathLibrary library;
    HdFastMath fast_math;
    bool disables_fma;
    bool is_deterministic; /* an error with HD_MATH_SYSTEM or fast math */
} HdMathOptions;

typedef struct HdSource {
    /* The file name: for diagnostics, and as the place where #include "..." looks first. */
    const char *name;
    /* If `text.data` is NULL, the file `name` is read. */
    HdBytes text;
    const char *const *defines; /* "NAME", "NAME=body" or "NAME(a)=body", as after -D */
    size_t define_count;
    const char *const *include_paths;
    size_t include_path_count;
    /* No other kernel file will be linked with this one, so only exports and variables need to stay
     * visible. That compiles sooner; set it for a module that will be loaded. */
    bool is_whole_program;
    bool disables_assertions; /* they are checked for errors, but never evaluated */
    /* From 2 to 5 for debug info in that version of DWARF, or 0 for none. Not for a GPU. */
    unsigned dwarf_version;
    /* Calls void ISPCInstrument(const char *file, const char *note, int line, uint64_t mask) at
     * function entries, varying control flow, gathers and scatters. Not for a GPU. */
    bool is_instrumented;
    bool instruments_statements; /* with that, it is also called before each statement */
    /* Keeps each instruction's line, on any target, and comments the assembly. In place of a
     * column, the tables have 1 more than the HdRemarkPath, which needs `has_remarks`. */
    bool has_line_tables;
    bool wraps_signed_integers; /* overflow of int32 and int64 is otherwise undefined */
    bool is_preprocessed;       /* no macro is predefined, and `defines` have been used already */
    HdMathOptions math;
    const HdSpecialization *specializations;
    size_t specialization_count;
    HdBuild *build; /* NULL, or what adds to the text, which may be empty. See heddle/builder.h */
    void *build_user;
    bool has_remarks; /* for hd_module_remarks. It never changes the code */
    /* The text may call @llvm.name. As with IR, a bad call can end the process inside LLVM. */
    bool allows_intrinsics;
} HdSource;

/* Runs the preprocessor alone. The target, which gives the predefined macros, must be of the same
 * context, here and below. */
bool hd_source_preprocess(HdContext *context, const HdTarget *target, const HdSource *source,
                          HdBytes *output);

/* Checks the source and turns it into gang IR, which passes must lower before it can become
 * machine code. Once a pass has failed on a module, every later step on it fails. */
HdModule *hd_module_create(HdContext *context, const HdTarget *target, const HdSource *source);

/* Reads and verifies LLVM IR, as text or bitcode. If `bytes.data` is NULL, the file `name` is read.
 * Its triple, layout and function attributes imply its target. IR of any triple can go through
 * passes, and IR with none becomes x86-64 code. Damaged bitcode can crash LLVM's reader. */
HdModule *hd_module_read(HdContext *context, const char *name, HdBytes bytes);
const HdTarget *hd_module_target(const HdModule *module);
/* Makes every function of a module that was read use the target's instructions. Fails if the
 * module's triple or layout is for another kind of machine. */
bool hd_module_set_target(HdModule *module, const HdTarget *target);

typedef enum HdLinkMode {
    HD_LINK_ALL,   /* every definition; a name that both modules define is an error */
    HD_LINK_NEEDED /* only what the module lacks and refers to, which becomes private to it */
} HdLinkMode;

/* Adds a copy of another module of the same context. If the two disagree on a name's type or on the
 * triple, it fails and changes nothing. */
bool hd_module_link(HdModule *module, HdModule *other, HdLinkMode mode);
/* The same for IR, given as to hd_module_read. Of bitcode, only what is needed is decoded. */
bool hd_module_link_ir(HdModule *module, const char *name, HdBytes bytes, HdLinkMode mode);

typedef struct HdDispatchPart {
    HdModule *module;
    const char *suffix; /* of its functions' names: letters, digits and '_' */
} HdDispatchPart;

/* Joins from 1 to 16 modules, made from one source for different x86 targets, best first, on which
 * no pass has run. It changes them: a function that C can call gains "_" and the suffix, and each
 * global variable stays defined in only one. The result is a module for `target` that needs no
 * pass. It has those functions under their plain names, and each jumps to the first part that
 * the CPU can run. Its header covers them all. */
HdModule *hd_dispatcher_create(HdContext *context, const HdTarget *target,
                               const HdDispatchPart *parts, size_t count);

/* An independent copy, in the same context. */
HdModule *hd_module_clone(HdModule *module);
/* Frees a module's IR before its context does. Accepts NULL. */
void hd_module_destroy(HdModule *module);

/* ---- Passes ---------------------------------------------------------------------------------- */

/* A choice that a policy can make for a pass. Booleans are 0 and 1. */
typedef struct HdPassOption {
    const char *name;
    int64_t initial, least, most;
    const char *summary;
} HdPassOption;

typedef struct HdPassInfo {
    const char *name;
    const char *summary;
    const HdPassOption *options;
    size_t option_count;
} HdPassInfo;

/* Describes Heddle's own passes, from index 0, in static data. Returns false past the last. */
bool hd_pass_describe(size_t index, HdPassInfo *info);

typedef struct HdPassSetting {
    const char *name;
    int64_t value;
} HdPassSetting;

/* What a pass does in some functions, in place of the request's own fields of these names. */
typedef struct HdPassOverride {
    const char *function; /* a name from hd_module_function_names */
    const HdPassSetting *settings;
    size_t setting_count;
    bool is_skipped; /* "reflect" skips no function */
    void *user;      /* what `reflect` is given for the queries there */
} HdPassOverride;

typedef struct HdPassRequest {
    const char *name;
    /* Options that are left out keep their initial values. An unknown one is an error. */
    const HdPassSetting *settings;
    size_t setting_count;
    /* Answers __nvvm_reflect(key); if NULL, every key is 0. It runs on the calling thread and must
     * return: no jump or exception may leave it. Of this context, it may use only the diagnostics.
     * To fail the pass, it reports why with hd_context_report and returns false. */
    bool (*reflect)(void *user, const char *key, int64_t *value);
    void *user;
    bool is_skipped; /* leave alone the functions that have no override */
    const HdPassOverride *overrides;
    size_t override_count;
} HdPassRequest;

/* Runs one of Heddle's passes. `changed` may be NULL. */
bool hd_module_run_pass(HdModule *module, const HdPassRequest *request, bool *changed);
/* Runs LLVM's passes, written as for `opt -passes=`. Those that print, write files or can end
 * the process are refused. `changed` may be NULL, which saves printing the module twice. */
bool hd_module_run_llvm(HdModule *module, const char *pipeline, bool *changed);
/* Checks the IR now, which is otherwise done only before LLVM is given it. A fault is blamed on
 * `maker`, and ends the module's use. */
bool hd_module_check(HdModule *module, const char *maker);
/* The functions that have a body, by their names in the source if debug info gives those, and
 * otherwise in the IR. Overloads share a name, which is listed once. */
const char *const *hd_module_function_names(HdModule *module, size_t *count);
/* The keys that the module's reflect queries ask for, each once. Fails, as the pass would, on a
 * query that cannot be answered; the module stays usable. */
const char *const *hd_module_reflect_keys(HdModule *module, size_t *count);

/* ---- Remarks --------------------------------------------------------------------------------- */

typedef enum HdRemarkKind {
    HD_REMARK_LOAD,
    HD_REMARK_STORE,
    HD_REMARK_BRANCH,
    HD_REMARK_LOOP,
    HD_REMARK_CALL,
    HD_REMARK_OTHER
} HdRemarkKind;

typedef enum HdRemarkCost { HD_COST_GOOD, HD_COST_FAIR, HD_COST_POOR } HdRemarkCost;

/* A tail does a loop's last, partial gang. A fallback runs when a test at run time fails. */
typedef enum HdRemarkPath { HD_PATH_MAIN, HD_PATH_TAIL, HD_PATH_FALLBACK } HdRemarkPath;

/* What became of something in the source; see docs/remarks.md. */
typedef struct HdRemark {
    const char *file;
    uint32_t line, column;
    HdRemarkKind kind;
    const char *outcome; /* a few words, such as "vector load" */
    const char *reason;
    const char *pass; /* that decided it, or else "front end" or "llvm" */
    HdRemarkCost cost;
    HdRemarkPath path;
} HdRemark;

/* Describes the module's code as it now stands, sorted by place. Fails unless its source had
 * `has_remarks`; the module stays usable. */
const HdRemark *hd_module_remarks(HdModule *module, size_t *count);

/* ---- Output ---------------------------------------------------------------------------------- */

/* Leaves the module as it was. The same input and steps give the same bytes. */
bool hd_module_emit(HdModule *module, HdOutput kind, HdBytes *output);

/* ---- Programs -------------------------------------------------------------------------------- */

/* Generates code and loads it into this process; the module stays as it was. Fails if this machine
 * cannot run the target, or if the code needs a symbol that the process lacks. It takes symbols and
 * runs tasks as the context's host says. Code for NVPTX goes onto device 0. The program outlives
 * the context. */
HdProgram *hd_program_load(HdModule *module);
/* 64 hexadecimal digits that change with Heddle's code, its scripts and its LLVM. The command and
 * the library of one build agree on them. */
const char *hd_build_identity(void);
/* An image is a program as bytes: its code, its exports, and the context's files and the module's
 * reflect keys so far. hd_program_load does both steps. An image is for a cache, and is no format
 * for storage: only this build of Heddle can load it, so keep the source. */
bool hd_module_emit_image(HdModule *module, HdBytes *image);
/* Refuses an image that is damaged, of another build, or that this machine cannot run. The checksum
 * is no signature: an image is native code. Code for NVPTX goes into `gpu`, which the program
 * retains; with NULL, it opens device 0 for itself. */
HdProgram *hd_program_load_image(HdContext *context, HdBytes image, HdGpuContext *gpu);

/* ---- The simulation of a GPU ----------------------------------------------------------------- */

typedef struct HdSimulationOptions {
    unsigned blocks;    /* in the grid of a kernel that can use more than a warp: 1 to 1024 */
    uint64_t seed;      /* of the order in which threads run, and of junk */
    uint64_t max_steps; /* the accesses, calls and iterations after which a launch is stopped */
    bool allows_races;  /* a read that nothing orders after another thread's write is no fault */
} HdSimulationOptions;

/* Loads a module for NVPTX as a program for this CPU, which takes the host's pointers. Calling an
 * export simulates a launch, and a program takes one call at a time. An export that passes a struct
 * or a short vector by value has no `address`. Of IR, the exports are its kernels. */
HdProgram *hd_program_simulate(HdModule *module, const HdSimulationOptions *options);
/* Why the latest call of a simulated program was stopped, or else NULL. It lasts until the next. */
const char *hd_program_fault(const HdProgram *program);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
