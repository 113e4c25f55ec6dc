/* What happens when the system refuses an arena memory. Work that owns all its frames is abandoned.
 * Any other goes on to its next look at hd_is_interrupted, in the room that giving up a reserve
 * makes. Those looks also stop it before a refusal, once the room that is left is small. */
#ifndef HD_BASE_SCARCITY_H
#define HD_BASE_SCARCITY_H

#include <stdbool.h>
#include <stddef.h>

#define HD_NO_MEMORY "not enough memory for a compile"

/* Whether the reserve is held, and the system would give as much again. That is for LLVM, which
 * cannot survive a refusal. There must also be room for this thread's largest list to double. */
bool hd_memory_is_ample(void);
/* Makes that true from now on, and gives up the reserve. It is for a child process, whose death is
 * only an error, so that it can use all that it is allowed and no more. */
void hd_assume_ample_memory(void);
/* Says that this thread starts on other work, whose lists are not those of the last. */
void hd_forget_largest_block(void);

/* Runs `work`, or jumps out of it and returns false if an arena cannot grow. Lists, maps and texts
 * stay whole. So `work` must hold nothing but its caller's arenas, and must go through hd_insist to
 * call LLVM or the host. */
bool hd_attempt(void (*work)(void *data), void *data);
/* Runs `work` to its end, even inside an attempt. */
void hd_insist(void (*work)(void *data), void *data);

/* calloc, for arenas. It ends the process if even the reserve does not make enough room. */
__attribute__((returns_nonnull)) void *hd_obtain_zeroed(size_t size);

#endif
