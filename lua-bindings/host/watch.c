/* The bytes decide whether a file has changed; its stamp only saves reading them. Polling by path,
 * unlike inotify, follows renames and links, and works for files that do not exist yet. */
#include "lua-bindings/host/watch.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "heddle/internal/posix.h"

enum {
    /* The coarsest clock of a file system. A second write within it can leave the same stamp. */
    STAMP_SECONDS = 2,
    /* A file that is gone or empty is most likely half way through a save. */
    HOLLOW_MILLISECONDS = 500
};

/* All zeros if the file is missing. */
typedef struct Stamp {
    int64_t device, inode, size;
    struct timespec modified, changed;
} Stamp;

typedef struct HdWatchedFile {
    HdFile file;
    Stamp stamp;
    bool is_trusted; /* while the stamp stays the same, so do the bytes */
    bool has_changed;
} HdWatchedFile;

int64_t hd_watch_milliseconds(void)
{
    return (int64_t)(hd_seconds_now() * 1000);
}

static Stamp stamp_of(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return (Stamp){0};
    return (Stamp){(int64_t)status.st_dev, (int64_t)status.st_ino, status.st_size, status.st_mtim,
                   status.st_ctim};
}

/* Returns whether it has been written since the last look. */
static bool look_on_disk(HdWatchedFile *watched)
{
    /* In this order, a write that the read misses leaves a stamp that is new or not trusted. */
    time_t now = time(NULL);
    Stamp stamp = stamp_of(watched->file.path);
    bool has_moved = memcmp(&stamp, &watched->stamp, sizeof stamp) != 0;
    if (has_moved || !watched->is_trusted) {
        watched->has_changed = hd_file_has_changed(&watched->file, NULL);
        watched->is_trusted = now - stamp.changed.tv_sec > STAMP_SECONDS;
        watched->stamp = stamp;
    }
    return has_moved;
}

HdWatchState hd_watch_look(HdWatch *watch)
{
    bool has_changed = false, has_moved = false;
    int64_t patience = HD_WATCH_SETTLE_MILLISECONDS;
    for (size_t i = 0; i < watch->count; i++) {
        HdWatchedFile *watched = &watch->files[i];
        if (watch->host.read_file) {
            watched->has_changed = hd_file_has_changed(&watched->file, &watch->host);
        } else {
            has_moved |= look_on_disk(watched);
            if (watched->has_changed && watched->stamp.size == 0)
                patience = HOLLOW_MILLISECONDS;
        }
        has_changed |= watched->has_changed;
    }
    if (!has_changed) {
        watch->changed_at = 0;
        return HD_WATCH_UNCHANGED;
    }
    int64_t now = hd_watch_milliseconds();
    if (has_moved || !watch->changed_at)
        watch->changed_at = now;
    return now - watch->changed_at < patience ? HD_WATCH_SETTLING : HD_WATCH_CHANGED;
}

bool hd_watch_follow(HdWatch *watch, const HdReport *report, const HdHost *host)
{
    hd_watch_clear(watch);
    size_t count;
    const HdFile *files = hd_report_files(report, &count);
    if (!count)
        return true;
    watch->host = *host;
    watch->files = calloc(count, sizeof *watch->files);
    for (; watch->files && watch->count < count; watch->count++) {
        HdFile *file = &watch->files[watch->count].file;
        *file = files[watch->count];
        file->path = strdup(file->path);
        if (!file->path)
            break;
    }
    return watch->count == count;
}

void hd_watch_clear(HdWatch *watch)
{
    for (size_t i = 0; i < watch->count; i++)
        free((char *)watch->files[i].file.path);
    free(watch->files);
    *watch = (HdWatch){0};
}
