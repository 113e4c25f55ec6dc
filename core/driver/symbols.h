/* Names that a context has been given addresses for, and the programs that those lie in. */
#ifndef HD_DRIVER_SYMBOLS_H
#define HD_DRIVER_SYMBOLS_H

#include "codegen/jit.h"
#include "heddle/steps.h"

/* Links a program's code, with the context's symbols ahead of its host's. The program retains those
 * whose symbols it uses. The request's diagnostics and host are filled in here. */
void hd_program_link(HdProgram *program, HdContext *context, HdJitRequest request);

#endif
