/* The compiler's calls to the operating system. */
#ifndef HD_BASE_OS_H
#define HD_BASE_OS_H

#include "base/arena.h"

enum { HD_LARGEST_FILE = 256 << 20 };

/* Returns the bytes, followed by a NUL, or NULL with errno set. Past that size it is EFBIG. */
const char *hd_os_read_file(HdArena *arena, const char *path, size_t *size);
/* Whether it is a pipe or a device, whose bytes can be read only once. */
bool hd_os_is_stream(const char *path);
/* Sets errno if it fails. */
bool hd_os_write_all(int file, const char *bytes, size_t size);
/* The one absolute path of a file, with links resolved; NULL if there is no such file. */
const char *hd_os_real_path(HdArena *arena, const char *path);

/* The address of a function or variable that this process has loaded, or NULL. */
void *hd_os_find_symbol(const char *name);

/* Address space in which only the pages that are touched take memory; NULL if it is refused. */
char *hd_os_map_stacks(size_t size);
void hd_os_unmap_stacks(char *memory, size_t size);

/* A stack that is large enough for the deepest input that the compiler accepts. It has memory only
 * while work runs on it. The process keeps one spare for the next work, until that is dropped. */
enum { HD_STACK_MIB = 256 };
typedef struct HdStack {
    char *memory;
} HdStack;

/* Calls `work` on this thread, but on that stack, in the default floating-point environment and in
 * the "C" locale. If the system refuses the memory, it returns false instead. */
bool hd_stack_run(HdStack *stack, void (*work)(void *data), void *data);
void hd_stack_drop_spare(void);

#endif
