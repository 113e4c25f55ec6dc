/* The GPU's own arithmetic: NVVM's intrinsics, and the inline PTX that libdevice has. */
#ifndef HD_SIM_ARITHMETIC_H
#define HD_SIM_ARITHMETIC_H

#include "sim/grid.h"

/* How bits are read: by LLVM's type, and for an integer by the operation's name. */
typedef enum HdSimFormat {
    HD_FORMAT_OTHER,
    HD_FORMAT_INT32,
    HD_FORMAT_INT64,
    HD_FORMAT_FLOAT,
    HD_FORMAT_DOUBLE,
} HdSimFormat;

/* Returns the `detail` of a site of hd_sim_calculate, or NULL if that cannot do it. `name` is an
 * intrinsic's without "llvm.nvvm.", or an instruction's; `operand` is the first one's format. */
const void *hd_sim_find_arithmetic(HdArena *arena, const char *name, HdSimFormat operand,
                                   HdSimFormat result);
HdSimService hd_sim_calculate;

/* The service for inline PTX of several instructions, or NULL. Its `operation` is the index of the
 * result that it gives. */
HdSimService *hd_sim_find_idiom(const char *ptx);

#endif
