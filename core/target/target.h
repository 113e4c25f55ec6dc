/* A target, as plain data. Policies in targets/ fill it in. */
#ifndef HD_TARGET_TARGET_H
#define HD_TARGET_TARGET_H

#include <stdbool.h>

typedef struct HdTarget {
    const char *name;
    const char *triple;
    const char *cpu;
    const char *tune_cpu; /* whose costs LLVM uses; NULL for `cpu` */
    const char *features; /* "+a,+b": every feature that the code may use, those of `cpu` too */
    unsigned width;       /* lanes in a gang */
} HdTarget;

/* `feature` is LLVM's name, such as "avx512f". */
bool hd_target_has(const HdTarget *target, const char *feature);
/* Bits in the widest vector register that holds floats. */
unsigned hd_target_vector_bits(const HdTarget *target);

#endif
