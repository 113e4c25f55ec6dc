/* Keeps the x86 back end's time in line with the cases of a switch. */
#ifndef HD_CODEGEN_LONG_SWITCHES_H
#define HD_CODEGEN_LONG_SWITCHES_H

#include "ir/build.h"

/* Gives each switch of very many close cases two levels: the first goes by the high bits. */
void hd_nest_long_switches(LLVMModuleRef module);

#endif
