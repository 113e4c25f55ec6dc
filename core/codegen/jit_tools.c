#define _GNU_SOURCE
#include "codegen/jit_tools.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os.h"

typedef enum Action { NO_ACTION, ADDED, REMOVED } Action;

typedef struct HdDebuggerList {
    uint32_t version, action;
    HdDebuggerEntry *subject, *first;
} HdDebuggerList;

static HdDebuggerList own_list = {.version = 1};
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;

__attribute__((noinline)) static void stop_for_debugger(void)
{
    __asm__ volatile("" ::: "memory");
}

/* A debugger looks for these two names in each library, and in a stripped one it sees only what is
 * exported. Another JIT has the same names and its own lock, so they are aliases: nothing that is
 * loaded earlier can stand in for ours. */
// NOLINTBEGIN(*-reserved-identifier,cert-dcl*,*-naming)
#define EXPORTED_ALIAS(name) __attribute__((weak, alias(#name), visibility("default")))
extern HdDebuggerList __jit_debug_descriptor EXPORTED_ALIAS(own_list);
void __jit_debug_register_code(void) EXPORTED_ALIAS(stop_for_debugger);
// NOLINTEND(*-reserved-identifier,cert-dcl*,*-naming)

/* If the executable has a list too, GDB takes that for a relocated copy of ours, and reads the news
 * there. Only a debugger reads those two fields; the links, which need its lock, are left alone. */
static void announce(Action action, HdDebuggerEntry *entry)
{
    HdDebuggerList *lists[] = {&own_list, entry->process_list};
    for (size_t i = 0; i < HD_COUNT(lists); i++) {
        lists[i]->subject = entry;
        lists[i]->action = action;
    }
    stop_for_debugger();
}

void hd_debugger_add(HdDebuggerEntry *entry, const HdJitObject *object)
{
    HdDebuggerList *found = hd_os_find_symbol("__jit_debug_descriptor");
    *entry = (HdDebuggerEntry){.file = object->file,
                               .file_size = object->file_size,
                               .process_list = found ? found : &own_list};
    pthread_mutex_lock(&list_lock);
    entry->next = own_list.first;
    if (entry->next)
        entry->next->previous = entry;
    own_list.first = entry;
    announce(ADDED, entry);
    pthread_mutex_unlock(&list_lock);
}

void hd_debugger_remove(HdDebuggerEntry *entry)
{
    if (!entry->file)
        return;
    pthread_mutex_lock(&list_lock);
    *(entry->previous ? &entry->previous->next : &own_list.first) = entry->next;
    if (entry->next)
        entry->next->previous = entry->previous;
    announce(REMOVED, entry);
    pthread_mutex_unlock(&list_lock);
}

/* One that is has put its breakpoint there. */
bool hd_debugger_is_watching(void)
{
    enum { BREAKPOINT = 0xcc };
    return *(const volatile unsigned char *)stop_for_debugger == BREAKPOINT;
}

/* perf fixes the name, in a folder where anyone can have left a link or a pipe under it. One write
 * appends all the lines, so that threads and other JITs can share the file. */
static bool append_to_own_file(const char *path, HdText lines)
{
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
                    S_IRUSR | S_IWUSR);
    if (file < 0)
        return false;
    struct stat status;
    bool is_written = fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
                      status.st_uid == geteuid() && status.st_nlink == 1 &&
                      write(file, lines.bytes, lines.size) == (ssize_t)lines.size;
    close(file);
    return is_written;
}

bool hd_perf_map_add(const HdJitObject *object, HdDiagnostics *diagnostics)
{
    const char *setting = secure_getenv("HEDDLE_PERF_MAP");
    if (!setting || !*setting || !strcmp(setting, "0"))
        return false;
    HdArena scratch = {0};
    HdText lines = {.arena = &scratch};
    for (size_t i = 1; i < object->symbol_count; i++) {
        const Elf64_Sym *symbol = &object->symbols[i];
        const char *name = object->names + symbol->st_name;
        uintptr_t address = hd_jit_object_address(object, symbol);
        if (address && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
            hd_text_printf(&lines, "%" PRIxPTR " %" PRIx64 " %.*s\n", address, symbol->st_size,
                           (int)strcspn(name, "\n"), name);
    }
    const char *path = hd_format(&scratch, "/tmp/perf-%d.map", getpid());
    bool is_listed = append_to_own_file(path, lines);
    if (!is_listed)
        hd_warning(diagnostics, (HdLoc){0},
                   "cannot write '%s' for perf: it must be a plain file of this user's", path);
    hd_arena_release(&scratch);
    return is_listed;
}
