/* Says in the user's terms why the lanes' addresses are not consecutive. */
#ifndef HD_PASSES_REMARKS_REMARKS_ADDRESS_H
#define HD_PASSES_REMARKS_REMARKS_ADDRESS_H

#include "ir/shape.h"
#include "passes/remarks/remarks.h"

/* Of a gather or a scatter. The text is in the run's arena. */
const char *hd_why_scattered(const HdPassRun *run, HdShapes *shapes, const HdAccess *access);
/* Notes what a pass that the policy switches off in a function might have done there. */
void hd_remark_skipped(const HdPassRun *run, const char *pass, LLVMValueRef function);
/* Notes how a warp will do each access of a function. */
void hd_remark_warp_accesses(const HdPassRun *run, LLVMValueRef function);

#endif
