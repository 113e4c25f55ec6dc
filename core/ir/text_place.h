/* Finds places in the text of IR, for modules that have no debug info. */
#ifndef HD_IR_TEXT_PLACE_H
#define HD_IR_TEXT_PLACE_H

#include "base/diagnostics.h"

/* Where `excerpt` first stands in the definition of a global, or else where that starts. It is the
 * file alone if `diagnostics` holds no text of it that has the global. */
HdLoc hd_ir_text_place(HdDiagnostics *diagnostics, const char *file, const char *global,
                       const char *excerpt);

#endif
