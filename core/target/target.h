/* A target, as plain data. Policies in targets/ fill it in. */
#ifndef HD_TARGET_TARGET_H
#define HD_TARGET_TARGET_H

#include "base/diagnostics.h"
#include "heddle/internal/scripts.h" /* declares hd_target_has */

/* Heddle has no back end for HD_ARCH_OTHER, which only an implied target can be. */
typedef enum HdArchitecture { HD_ARCH_X86, HD_ARCH_NVPTX, HD_ARCH_OTHER } HdArchitecture;

enum { HD_WARP_WIDTH = 32 };

struct HdTarget {
    HdArchitecture architecture;
    bool is_implied; /* by a module's own triple; its functions then keep their attributes */
    const char *name;
    const char *triple;
    const char *cpu;      /* a GPU, or the baseline of x86-64, which adds nothing to `features` */
    const char *tune_cpu; /* whose costs LLVM uses */
    const char *features; /* "+a,+b": every feature that the code may use */
    unsigned width;       /* lanes in a gang */
    unsigned codegen_level;
    const char *isa; /* this and the next four are as in HdTargetOptions */
    bool avoids_zmm, keeps_frame_pointer, has_function_sections;
    HdStackProtector stack_protector;
    unsigned sm, ptx; /* of NVPTX, as in target/nvptx.h; `ptx` is the least that is written */
};

/* Checks a policy's choices and works out the features. Returns NULL after reporting an error. */
const HdTarget *hd_target_resolve(HdArena *arena, HdDiagnostics *diagnostics,
                                  const HdTargetOptions *options);
/* Returns false after reporting an error. */
bool hd_check_codegen_level(HdDiagnostics *diagnostics, unsigned level);

/* An x86 target with a known CPU's features, changed by those in the list that Heddle knows. */
HdTarget *hd_target_vary(HdArena *arena, const HdTarget *target, const char *cpu,
                         const char *features);

/* Bits in the widest vector register that holds floats. */
unsigned hd_target_vector_bits(const HdTarget *target);
/* The same for bytes and shorts. */
unsigned hd_target_integer_bits(const HdTarget *target);
/* All that the CPU "host" stands for on this machine: its name and its features. */
const char *hd_target_describe_host(HdArena *arena);
/* A feature of the target that this machine lacks, or NULL. */
const char *hd_target_missing_feature(const HdTarget *target);

#endif
