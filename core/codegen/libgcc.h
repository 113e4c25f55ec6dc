/* The back end calls libgcc for arithmetic that x86 lacks, and a process that links it statically
 * does not show it. */
#ifndef HD_CODEGEN_LIBGCC_H
#define HD_CODEGEN_LIBGCC_H

#include <stdint.h>

/* The address of the routine, or 0 if the name is not one. */
uintptr_t hd_libgcc_routine(const char *name);

#endif
