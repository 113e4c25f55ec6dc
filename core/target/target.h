/* A target, as plain data. Policies in targets/ fill it in. */
#ifndef HD_TARGET_TARGET_H
#define HD_TARGET_TARGET_H

#include "base/diagnostics.h"
#include "heddle/heddle.h" /* declares hd_target_has */

struct HdTarget {
    const char *name;
    const char *triple;
    const char *cpu;      /* the architecture's baseline, so that it adds nothing to `features` */
    const char *tune_cpu; /* whose costs LLVM uses */
    const char *features; /* "+a,+b": every feature that the code may use */
    unsigned width;       /* lanes in a gang */
    unsigned codegen_level;
};

/* Checks a policy's choices and works out the features. Returns NULL after reporting an error. */
const HdTarget *hd_target_resolve(HdArena *arena, HdDiagnostics *diagnostics,
                                  const HdTargetOptions *options);

/* Bits in the widest vector register that holds floats. */
unsigned hd_target_vector_bits(const HdTarget *target);
/* A feature of the target that this machine lacks, or NULL. */
const char *hd_target_missing_feature(const HdTarget *target);

#endif
