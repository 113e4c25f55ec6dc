/* Tells the checker the types of the intrinsics that a program calls as @llvm.name. */
#ifndef HD_EMIT_INTRINSICS_H
#define HD_EMIT_INTRINSICS_H

#include "sema/sema.h"

HdFindIntrinsic hd_find_intrinsic;

#endif
