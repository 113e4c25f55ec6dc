/* task, launch and sync, on the ISPCAlloc, ISPCLaunch and ISPCSync ABI. A launch puts the task's
 * arguments, and then the mask, in a block of memory that the task system hands to each task. */
#ifndef HD_SPMD_TASKS_H
#define HD_SPMD_TASKS_H

#include "spmd/calls.h"

LLVMTypeRef hd_spmd_task_type(HdSpmdModule *module);
/* As hd_spmd_enter_function, in a function of the type above. */
HdFrame hd_spmd_enter_task(HdSpmd *spmd, HdAbi abi);
LLVMValueRef hd_spmd_task_value(HdSpmd *spmd, HdTaskValue which);

void hd_spmd_launch(HdSpmd *spmd, const HdAbi *abi, LLVMValueRef task, const HdOperand *arguments,
                    LLVMValueRef counts[3]);
void hd_spmd_sync(HdSpmd *spmd);

#endif
