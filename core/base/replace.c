/* Each new file is written with no name, so the system removes it if the process dies. All are
 * whole before the first takes its place. */
#define _GNU_SOURCE
#include "base/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os.h"
#include "base/text.h"
#include "heddle/internal/posix.h"

typedef struct Draft {
    HdArena *arena;
    HdBytes bytes;
    const char *path, *folder; /* the folder ends in a slash */
    const char *temporary;     /* NULL while it has no name */
    int file;
    bool is_stream; /* such as a device or a pipe, which cannot be replaced */
} Draft;

/* Follows links, so that they stay links. Those in /proc, as from /dev/stdout, are open files. */
static void find_place(Draft *draft)
{
    enum { MOST_LINKS = 40, LONGEST_PATH = 4096 };
    char *link = hd_arena_alloc(draft->arena, LONGEST_PATH);
    for (int i = 0; i < MOST_LINKS; i++) {
        const char *slash = strrchr(draft->path, '/');
        draft->folder =
            slash ? hd_arena_copy(draft->arena, draft->path, slash + 1 - draft->path) : "./";
        struct stat status;
        if (lstat(draft->path, &status) != 0 ? errno == ENOENT : S_ISREG(status.st_mode))
            return;
        const char *real = hd_os_real_path(draft->arena, draft->folder);
        ssize_t size = readlink(draft->path, link, LONGEST_PATH);
        if (size <= 0 || !real || hd_starts_with(real, "/proc/"))
            break;
        draft->path =
            hd_format(draft->arena, "%s%.*s", *link == '/' ? "" : draft->folder, (int)size, link);
    }
    draft->is_stream = true;
}

/* Links the file, or creates it if it is not open. mkstemp would ignore the umask. */
static bool take_name(Draft *draft, const char *name)
{
    if (draft->file < 0) {
        draft->file = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        return draft->file >= 0;
    }
    const char *open_file = hd_format(draft->arena, "/proc/self/fd/%d", draft->file);
    return linkat(AT_FDCWD, open_file, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
}

static bool take_temporary_name(Draft *draft)
{
    for (int attempt = 0; !draft->temporary; attempt++) {
        const char *name =
            hd_format(draft->arena, "%s.heddle-%d-%d", draft->folder, gettid(), attempt);
        if (take_name(draft, name))
            draft->temporary = name;
        else if (errno != EEXIST)
            return false;
    }
    return true;
}

/* Some file systems, such as NFS, have no files without names. */
static bool write_draft(Draft *draft)
{
    find_place(draft);
    if (draft->is_stream) {
        draft->file = open(draft->path, O_WRONLY | O_TRUNC | O_CLOEXEC);
        return draft->file >= 0;
    }
    if (access("/proc/self/fd", X_OK) == 0)
        draft->file = open(draft->folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    return (draft->file >= 0 || take_temporary_name(draft)) &&
           hd_os_write_all(draft->file, draft->bytes.data, draft->bytes.size);
}

/* A network's file system may report a full disk only as the file is closed. */
static bool finish_writing(Draft *draft)
{
    if (draft->is_stream && !hd_os_write_all(draft->file, draft->bytes.data, draft->bytes.size))
        return false;
    if (!draft->is_stream && !draft->temporary)
        return true;
    int file = draft->file;
    draft->file = -1;
    return close(file) == 0;
}

static bool put_in_place(Draft *draft)
{
    if (draft->is_stream || (!draft->temporary && take_name(draft, draft->path)))
        return true;
    if (!take_temporary_name(draft) || rename(draft->temporary, draft->path) != 0)
        return false;
    draft->temporary = NULL;
    return true;
}

/* Returns how many drafts got through, from the first on. */
static size_t take_stage(bool (*stage)(Draft *), Draft *drafts, size_t count)
{
    size_t done = 0;
    while (done < count && stage(&drafts[done]))
        done++;
    return done;
}

const HdNewFile *hd_replace_files(HdArena *arena, const HdNewFile *files, size_t count)
{
    Draft *drafts = hd_new_array(arena, Draft, count);
    for (size_t i = 0; i < count; i++)
        drafts[i] = (Draft){arena, files[i].bytes, files[i].path, .file = -1};
    size_t done = take_stage(write_draft, drafts, count);
    if (done == count)
        done = take_stage(finish_writing, drafts, count);
    /* Those stages may wait for a pipe, but this one is brief, and a Ctrl-C can wait for it. */
    sigset_t signals = hd_block_signals();
    if (done == count)
        done = take_stage(put_in_place, drafts, count);
    int error = errno;
    for (size_t i = 0; i < count; i++) {
        if (drafts[i].temporary)
            unlink(drafts[i].temporary);
        if (drafts[i].file >= 0)
            close(drafts[i].file);
    }
    hd_restore_signals(&signals);
    errno = error;
    return done < count ? &files[done] : NULL;
}
