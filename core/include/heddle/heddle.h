/* Heddle compiles SPMD kernels inside your process. This header is C99, and also C++.
 *
 *     const char *source = "export void scale(uniform float x[], uniform int n, uniform float k) {"
 *                          "    foreach (i = 0 ... n) x[i] *= k; }";
 *     HdReport *report;
 *     HdProgram *program = hd_compile(&(HdOptions){.source = source}, &report);
 *     fputs(hd_report_text(report), stderr);
 *     hd_report_destroy(report);
 *     if (program) {
 *         typedef void Scale(float *x, int n, float k);
 *         ((Scale *)hd_program_function(program, "scale"))(values, count, 0.5f);
 *         hd_program_release(program);
 *     }
 *
 * Failure. Nothing here prints, exits or jumps on bad input. A compile that fails returns NULL, and
 * its report says where and why. A kernel is native code: like C, it can write out of bounds.
 *
 * Ownership. Arguments are copied if they are needed after the call, but for what a `user` pointer
 * points at. What a program or a report gives out lasts as long as it does. A zeroed struct holds
 * the defaults, and a pointer may be NULL only where a comment says so.
 *
 * Versions. Later releases add fields, whose zero means what leaving them out does now, and values
 * of enums. Compile again for each minor version. See docs/compatibility.md.
 *
 * Threads. There is nothing to set up, and no global lock. Any number of threads may compile, and
 * may use one program, at once. The work is done on a stack of Heddle's own, in the default
 * floating-point environment and in the "C" locale, so small stacks and enabled traps do no harm. A
 * callback must return: no jump or exception may leave it. pthread_cancel waits for the compile.
 */
#ifndef HEDDLE_HEDDLE_H
#define HEDDLE_HEDDLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "heddle/diagnostic.h"
#include "heddle/gpu.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define HD_VERSION "0.1.0"
/* The version of the ISPC language that Heddle accepts. */
#define HD_LANGUAGE_MAJOR 1
#define HD_LANGUAGE_MINOR 32

typedef struct HdProgram HdProgram;
typedef struct HdReport HdReport;
typedef struct HdLive HdLive;

/* When Heddle made them, a NUL follows the bytes. */
typedef struct HdBytes {
    const char *data;
    size_t size;
} HdBytes;

/* Cast it to the function's own type before you call it. */
typedef void (*HdFunctionPointer)(void);

/* ---- What the host supplies ------------------------------------------------------------------ */

/* One of the tasks of a `launch`. No two jobs may run at once with the same `thread_index`. */
typedef void HdJob(void *data, int index, int thread_index);

/* Each callback may be NULL. */
typedef struct HdHost {
    /* Stands in for the file system, for sources, includes and scripts. Returns false if there is
     * no such file. A path has no "." or "folder/.." in it. Heddle copies the bytes, and then
     * passes them to `release_file`. */
    bool (*read_file)(void *user, const char *path, HdBytes *bytes);
    void (*release_file)(void *user, HdBytes bytes);
    /* The address of a function or variable that a kernel declares `extern`. After NULL, the
     * process's own symbols are searched. */
    void *(*find_symbol)(void *user, const char *name);
    /* Stands in for Heddle's thread pool. Calls `job` once for each index below `count`, on any
     * threads, and returns when all have. A job that launches calls this again. */
    void (*run_jobs)(void *user, HdJob *job, void *data, int count);
    int thread_count; /* with `run_jobs`: more than any `thread_index` */
    void *user;       /* it must outlast the programs */
} HdHost;

/* ---- Compiling ------------------------------------------------------------------------------- */

/* Lua code: a file, or else text. With both, `name` is what messages call the text. */
typedef struct HdScript {
    const char *name; /* a path, or a stock name such as "avx2" or "debug" */
    const char *text;
} HdScript;

/* The answer to __nvvm_reflect("key"). */
typedef struct HdReflectValue {
    const char *key;
    int64_t value;
} HdReflectValue;

typedef struct HdNumber {
    bool is_real; /* which of the two it is */
    int64_t integer;
    double real;
} HdNumber;

/* A value to bake into an export. The export keeps its signature: it tests its arguments, and runs
 * the general code if any differs. */
typedef struct HdSpecialization {
    const char *function, *parameter;
    /* One number for a scalar, or a struct's in order. For a pointer to const, those that the
     * array starts with, up to 4,096 bytes of them. */
    const HdNumber *numbers;
    size_t count;
} HdSpecialization;

/* Adds functions, types and variables to a kernel by calls. See heddle/builder.h. */
typedef struct HdBuilder HdBuilder;
typedef void HdBuild(HdBuilder *builder, void *user);

/* Which compiles run in a child process, where a crash, a hang or a lack of memory is only an
 * error. See docs/safety.md. */
typedef enum HdIsolation {
    HD_ISOLATE_IR, /* those that read or link a .ll or a .bc, or allow LLVM's intrinsics */
    HD_ISOLATE_ALWAYS,
    HD_ISOLATE_NEVER
} HdIsolation;

/* What ends a compile early, with an error. Each may be 0, for its default. */
typedef struct HdLimits {
    /* Polled on the compiling thread. To cancel from another, set an atomic flag that this reads.
     */
    bool (*is_cancelled)(void *user);
    void *user;
    double seconds;        /* for the whole compile; by default none, but 60 for a child */
    size_t child_bytes;    /* that a child may add to what the host has; by default 4 GiB */
    double script_seconds; /* of CPU time for Lua scripts; by default 5 */
    size_t script_bytes;   /* for their heap; by default 256 MiB */
} HdLimits;

typedef struct HdOptions {
    /* The kernel: the file `name`, or else `source`, which then goes by that name, if it has one.
     * A name that ends in .ll or .bc means LLVM IR. */
    const char *name;
    const char *source;
    size_t source_size;         /* 0 if a NUL ends it */
    const char *const *defines; /* "NAME", "NAME=body" or "NAME(a)=body", as after -D */
    size_t define_count;
    const char *const *include_paths;
    size_t include_path_count;
    /* NULL, or what adds to the kernel, which then needs no name or source. It is cached only
     * under a cache version. */
    HdBuild *build;
    void *build_user;

    HdScript target;   /* returns a policy; by default "host". See docs/policies.md */
    HdScript pipeline; /* returns a pipeline; by default the policy's. See docs/pipelines.md */
    HdScript reflect;  /* returns a reflect map */
    const HdReflectValue *reflect_values; /* these win over that map */
    size_t reflect_value_count;
    const HdSpecialization *specializations;
    size_t specialization_count;
    /* Passes in C, which a pipeline runs by their names. See heddle/ir.h. */
    const struct HdCustomPass *passes;
    size_t pass_count;
    /* NULL, or any other options of docs/lua.md, as in "math_lib = 'fast', width = 16". */
    const char *more;

    bool is_variant;          /* find which of `reflect_values` matter, for hd_program_serves */
    bool has_debug_info;      /* so that a debugger shows the kernel's lines and variables */
    const char *cache_folder; /* NULL, or where to keep results between runs. See docs/cache.md */
    HdGpuContext *gpu;        /* NULL, or the GPU to compile for and load on */
    HdHost host;
    HdIsolation isolation;
    HdLimits limits;
} HdOptions;

/* Compiles a kernel and loads it into this process. Unless `report` is NULL, it receives a report
 * for the caller to destroy, whether or not there is a program. */
HdProgram *hd_compile(const HdOptions *options, HdReport **report);

typedef enum HdOutput {
    HD_OUTPUT_OBJECT,   /* ELF; position-independent, so it links into any program or library */
    HD_OUTPUT_ASSEMBLY, /* the same code as text; for NVPTX it is PTX, and there is no object */
    HD_OUTPUT_IR,       /* LLVM's text form of the module as it stands */
    HD_OUTPUT_BITCODE,  /* its binary form */
    /* The exports and their types, for C and C++; for NVPTX, a function that launches each. It
     * needs no pass to have run. */
    HD_OUTPUT_HEADER
} HdOutput;

/* Compiles ahead of time. Returns a report, which holds the output if there is no error. */
HdReport *hd_translate(const HdOptions *options, HdOutput kind);

/* ---- Reports --------------------------------------------------------------------------------- */

/* A file that a compile read, or looked for: one that appears could hide another. */
typedef struct HdFile {
    const char *path;
    bool is_missing;
    uint8_t digest[32]; /* of the bytes that were read */
} HdFile;

/* Whether a compile would now find something else there. `host` may be NULL. */
bool hd_file_has_changed(const HdFile *file, const HdHost *host);

bool hd_report_succeeded(const HdReport *report);
/* Whether the cache had the result, with its warnings, so that nothing was compiled. */
bool hd_report_is_from_cache(const HdReport *report);
/* The errors and warnings, oldest first. */
const HdDiagnostic *hd_report_diagnostics(const HdReport *report, size_t *count);
/* All their texts, as the command would print them; "" if there are none. */
const char *hd_report_text(const HdReport *report);
/* The sources, includes and scripts, as far as the compile got. */
const HdFile *hd_report_files(const HdReport *report, size_t *count);
/* Of hd_translate. Its `data` is NULL after an error. */
HdBytes hd_report_output(const HdReport *report);
/* Accepts NULL. */
void hd_report_destroy(HdReport *report);

/* ---- Programs -------------------------------------------------------------------------------- */

/* An export, to be cast to the type that its C header declares. NULL if there is none of that name,
 * or if it runs on a GPU. */
HdFunctionPointer hd_program_function(const HdProgram *program, const char *name);

/* Adds an owner, and returns the program. */
HdProgram *hd_program_retain(HdProgram *program);
/* The last owner to let go frees the code, in which no call may then be running. Accepts NULL. */
void hd_program_release(HdProgram *program);

/* ---- Reflection ------------------------------------------------------------------------------ */

typedef enum HdDataKind {
    HD_DATA_VOID,
    HD_DATA_BOOL,
    HD_DATA_INT8,
    HD_DATA_UINT8,
    HD_DATA_INT16,
    HD_DATA_UINT16,
    HD_DATA_INT32,
    HD_DATA_UINT32, /* enums too */
    HD_DATA_INT64,
    HD_DATA_UINT64,
    HD_DATA_FLOAT16,
    HD_DATA_FLOAT,
    HD_DATA_DOUBLE,
    HD_DATA_POINTER,   /* array parameters too */
    HD_DATA_REFERENCE, /* passed as a pointer, which must not be NULL */
    HD_DATA_ARRAY,
    HD_DATA_VECTOR, /* a short vector, such as float<3> */
    HD_DATA_STRUCT,
    HD_DATA_FUNCTION
} HdDataKind;

typedef struct HdDataMember {
    const char *name;
    const struct HdDataType *type;
    uint64_t offset; /* as offsetof gives it for the struct that the C header declares */
} HdDataMember;

/* A type in an export's signature. A struct may refer to itself through a pointer. */
typedef struct HdDataType {
    HdDataKind kind;
    const char *name; /* as a programmer writes it, such as "const uniform float * uniform" */
    bool is_const;
    bool is_varying; /* it has a value for each lane, side by side in memory */
    /* In bytes; 0 for void, a function or an incomplete type. */
    uint64_t size, alignment;
    /* What is pointed at, referred to or repeated; otherwise NULL. */
    const struct HdDataType *element;
    uint64_t count;              /* of an array's or a vector's elements, or a struct's members */
    const HdDataMember *members; /* of a struct; otherwise NULL */
} HdDataType;

typedef struct HdParameter {
    const char *name; /* "" if it has none */
    const HdDataType *type;
} HdParameter;

/* An argument or a result, in the widest form of its kind. */
typedef union HdValue {
    int64_t integer; /* a bool or any integer: cut to size going in, extended coming out */
    double real;     /* any floating-point type */
    /* A pointer or a reference; or where a struct or a short vector lies, aligned as its type asks.
     * For such a result, the caller sets this to the place that receives it. */
    void *pointer;
} HdValue;

typedef struct HdExport {
    const char *name;
    const char *file; /* where it is declared; NULL for a function of IR */
    uint32_t line, column;
    const HdDataType *result;
    const HdParameter *parameters;
    size_t parameter_count;
    /* The function itself: cast this to the type that the header declares. On a GPU, this and
     * `call` are NULL; see hd_export_launch. */
    HdFunctionPointer address;
    /* Calls it with one value for each parameter, unchecked, and stores any result. This is how a
     * binding calls any export alike. NULL for a function of IR whose types no kernel could have.
     */
    void (*call)(const HdValue *arguments, HdValue *result);
} HdExport;

/* In the order of their first declarations. The functions that linked or read IR makes visible are
 * among them; their integers are signed unless marked zeroext, and their pointers are to void. */
const HdExport *hd_program_exports(const HdProgram *program, size_t *count);
/* NULL if there is none of that name. */
const HdExport *hd_program_export(const HdProgram *program, const char *name);
/* The keys that the reflect map was asked for, sorted, each once. */
const char *const *hd_program_reflect_keys(const HdProgram *program, size_t *count);
/* Whether a program that was compiled with `is_variant` and the reflect values `own` would do for
 * `other`, which has values for the same keys. Its reflect keys are then those that its scripts and
 * its live code ask for. See docs/variants.md. */
bool hd_program_serves(const HdProgram *program, const HdReflectValue *own,
                       const HdReflectValue *other, size_t count);
/* The sources, includes and scripts that it depends on. */
const HdFile *hd_program_files(const HdProgram *program, size_t *count);

/* What an HdGpuLaunch names to launch the program's exports. NULL if it runs on the CPU. */
HdGpuModule *hd_program_gpu_module(const HdProgram *program);
/* An export's `call` for a GPU: hd_gpu_launch with a value for each parameter. Pointers are the
 * device's. */
bool hd_export_launch(const HdExport *exported, const HdGpuLaunch *launch, const HdValue *arguments,
                      HdValue *result);

/* ---- Hot reload ------------------------------------------------------------------------------ */

/* A live program is compiled on a worker thread, and replaced while other threads call it:
 *
 *     HdProgram *program = hd_live_acquire(live);
 *     if (program)
 *         ((Step *)hd_program_function(program, "step"))(particles, count);
 *     hd_program_release(program);
 *
 * A compile that fails leaves the old code running. The host's callbacks run on the worker. Each
 * version has its own global variables. See docs/reloading.md. */

typedef struct HdLiveOptions {
    /* How often to look at the last compile's files, and reload if any has changed; 0 never. */
    unsigned watch_milliseconds;
    /* Otherwise a reload fails if it drops an export or changes its types, which the host's casts
     * and structs rely on. */
    bool allows_new_signatures;
} HdLiveOptions;

/* Starts the first compile. `live_options` may be NULL. NULL if the system refuses a thread. */
HdLive *hd_live_create(const HdOptions *options, const HdLiveOptions *live_options);
/* Starts another, with new options or, given NULL, the same. It cancels the one that runs. */
void hd_live_reload(HdLive *live, const HdOptions *options);
/* The report of the latest compile to end, if nobody has taken it; otherwise NULL. */
HdReport *hd_live_poll(HdLive *live);
/* The same, once no compile is running or waiting. */
HdReport *hd_live_wait(HdLive *live);
/* The newest code, for the caller to release, or NULL until a compile has succeeded. It never waits
 * for a compile. */
HdProgram *hd_live_acquire(HdLive *live);
/* Cancels any compile, and waits for the worker. Acquired programs live on. Accepts NULL. */
void hd_live_destroy(HdLive *live);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
