/* The notes that the `note-records` pass leaves on gathers. */
#ifndef HD_PASSES_MEMORY_NOTE_RECORDS_H
#define HD_PASSES_MEMORY_NOTE_RECORDS_H

#include "ir/access.h"

/* Whether a gather's active lanes are known to be able to read `size` bytes at a distance. */
bool hd_record_is_readable(const HdAccess *gather, int64_t distance, int64_t size);
/* Hands the note on to an access of the same addresses in the same lanes, and returns that. */
LLVMValueRef hd_record_copy_note(const HdAccess *from, LLVMValueRef to);

#endif
