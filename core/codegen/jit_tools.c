/* LLVM's listener for GDB cannot serve: beside a JIT in the executable, GDB does not see its code,
 * and a static destructor ends it while a host may still release programs. Its listener for perf
 * writes a dump that needs `perf inject`, and not a map. */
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

/* A debugger looks for these two names in each library, and in a stripped one it sees only what is
 * exported. Our copy of LLVM defines them, and makes no use of them. Another JIT has the same
 * names and its own lock, so they are protected: nothing loaded earlier can stand in for ours. */
// NOLINTBEGIN(*-reserved-identifier,cert-dcl*,*-naming)
__attribute__((visibility("protected"))) extern HdDebuggerList __jit_debug_descriptor;
__attribute__((visibility("protected"))) void __jit_debug_register_code(void);
// NOLINTEND(*-reserved-identifier,cert-dcl*,*-naming)

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;

/* If the executable has a list too, GDB takes that for a relocated copy of ours, and reads the news
 * there. Only a debugger reads those two fields; the links, which need its lock, are left alone. */
static void announce(Action action, HdDebuggerEntry *entry)
{
    HdDebuggerList *lists[] = {&__jit_debug_descriptor, entry->process_list};
    for (size_t i = 0; i < HD_COUNT(lists); i++) {
        lists[i]->subject = entry;
        lists[i]->action = action;
    }
    __jit_debug_register_code();
}

void hd_debugger_add(HdDebuggerEntry *entry, const HdElf *object)
{
    HdDebuggerList *found = hd_os_find_symbol("__jit_debug_descriptor");
    *entry = (HdDebuggerEntry){.file = object->file,
                               .file_size = object->file_size,
                               .process_list = found ? found : &__jit_debug_descriptor};
    pthread_mutex_lock(&list_lock);
    entry->next = __jit_debug_descriptor.first;
    if (entry->next)
        entry->next->previous = entry;
    __jit_debug_descriptor.first = entry;
    announce(ADDED, entry);
    pthread_mutex_unlock(&list_lock);
}

void hd_debugger_remove(HdDebuggerEntry *entry)
{
    if (!entry->file)
        return;
    pthread_mutex_lock(&list_lock);
    *(entry->previous ? &entry->previous->next : &__jit_debug_descriptor.first) = entry->next;
    if (entry->next)
        entry->next->previous = entry->previous;
    announce(REMOVED, entry);
    pthread_mutex_unlock(&list_lock);
}

/* One that is has put its breakpoint there. */
bool hd_debugger_is_watching(void)
{
    enum { BREAKPOINT = 0xcc };
    return *(const volatile unsigned char *)__jit_debug_register_code == BREAKPOINT;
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

bool hd_perf_map_add(const HdElf *object, HdDiagnostics *diagnostics)
{
    const char *setting = secure_getenv("HEDDLE_PERF_MAP");
    if (!setting || !*setting || !strcmp(setting, "0"))
        return false;
    HdArena scratch = {0};
    HdText lines = {.arena = &scratch};
    for (size_t i = 1; i < object->symbol_count; i++) {
        const Elf64_Sym *symbol = &object->symbols[i];
        const char *name = object->names + symbol->st_name;
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx >= object->section_count)
            continue;
        uintptr_t section = object->sections[symbol->st_shndx].sh_addr;
        if (section)
            hd_text_printf(&lines, "%" PRIxPTR " %" PRIx64 " %.*s\n", section + symbol->st_value,
                           symbol->st_size, (int)strcspn(name, "\n"), name);
    }
    const char *path = hd_format(&scratch, "/tmp/perf-%d.map", getpid());
    bool is_listed = append_to_own_file(path, lines);
    if (!is_listed)
        hd_warning(diagnostics, (HdLoc){0},
                   "cannot write '%s' for perf: it must be a plain file of this user's", path);
    hd_arena_release(&scratch);
    return is_listed;
}
