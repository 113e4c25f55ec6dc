/* An entry is a file named by its key: a hash of the value under that key, then the value. Writers
 * take turns by locking the ledger, which holds the entries' total size. A writer may die anywhere:
 * the ledger then overstates until the next count, and the next writer removes the one temporary
 * file. Nothing is synced, as the hash also catches what a power cut leaves. */
#define _GNU_SOURCE
#include "driver/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <llvm-c/blake3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/os.h"
#include "base/text.h"

enum {
    HASH_SIZE = LLVM_BLAKE3_OUT_LEN,
    KEY_DIGITS = 2 * sizeof(HdStoreKey),
    BLOCK_SIZE = 4096,
    LARGEST_ENTRY = 256 << 20,
    LOCK_MILLISECONDS = 2000,
    OPEN_FLAGS = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK,
};

static const char digits[] = "0123456789abcdef";
static const char entry_suffix[] = ".heddle";
static const char ledger_name[] = "heddle-cache.size";
static const char temporary_name[] = "heddle-cache.tmp";

typedef struct Name {
    char text[KEY_DIGITS + sizeof entry_suffix];
} Name;

static Name name_of(const HdStoreKey *key)
{
    Name name;
    for (size_t i = 0; i < sizeof key->bytes; i++) {
        name.text[2 * i] = digits[key->bytes[i] >> 4];
        name.text[(2 * i) + 1] = digits[key->bytes[i] & 15];
    }
    memcpy(name.text + KEY_DIGITS, entry_suffix, sizeof entry_suffix);
    return name;
}

static void hash_value(const HdStoreKey *key, const char *bytes, size_t size, char *hash)
{
    llvm_blake3_hasher hasher;
    llvm_blake3_hasher_init_keyed(&hasher, key->bytes);
    llvm_blake3_hasher_update(&hasher, bytes, size);
    llvm_blake3_hasher_finalize(&hasher, (uint8_t *)hash, HASH_SIZE);
}

static bool is_private(const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_uid == geteuid() &&
           !(status->st_mode & (S_IWGRP | S_IWOTH));
}

/* The kernel's own stamps are too coarse to order the uses of one burst. */
static void mark_used(int file)
{
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}};
    clock_gettime(CLOCK_REALTIME, &times[1]);
    futimens(file, times);
}

static const char *read_entry(HdArena *arena, int file, const HdStoreKey *key, size_t *size)
{
    struct stat status;
    if (fstat(file, &status) || !is_private(&status) || status.st_size < HASH_SIZE ||
        status.st_size > LARGEST_ENTRY)
        return NULL;
    char *bytes = hd_arena_alloc(arena, status.st_size + 1), hash[HASH_SIZE];
    if (TEMP_FAILURE_RETRY(read(file, bytes, status.st_size)) != status.st_size)
        return NULL;
    *size = status.st_size - HASH_SIZE;
    hash_value(key, bytes + HASH_SIZE, *size, hash);
    if (memcmp(hash, bytes, HASH_SIZE) != 0)
        return NULL;
    mark_used(file);
    return bytes + HASH_SIZE;
}

const char *hd_store_read(HdArena *arena, const char *folder, const HdStoreKey *key, size_t *size)
{
    Name name = name_of(key);
    int file = open(hd_format(arena, "%s/%s", folder, name.text), O_RDONLY | OPEN_FLAGS);
    if (file < 0)
        return NULL;
    const char *value = read_entry(arena, file, key, size);
    close(file);
    return value;
}

/* ---- Writing ---- */

typedef struct Writer {
    HdArena *arena;
    int folder, ledger;
    uint64_t total;
} Writer;

typedef struct Entry {
    Name name;
    uint64_t room;
    struct timespec used;
} Entry;

static uint64_t room_for(uint64_t size)
{
    return (HD_MAX(size, 1) + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
}

/* False unless the name is one of our entries. */
static bool describe(const Writer *writer, const char *name, Entry *entry)
{
    struct stat status;
    if (strspn(name, digits) != KEY_DIGITS || strcmp(name + KEY_DIGITS, entry_suffix) != 0 ||
        fstatat(writer->folder, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode) ||
        status.st_uid != geteuid())
        return false;
    *entry = (Entry){.room = room_for(status.st_size), .used = status.st_mtim};
    memcpy(entry->name.text, name, sizeof entry->name.text);
    return true;
}

static int compare_uses(const void *left, const void *right)
{
    struct timespec a = ((const Entry *)left)->used, b = ((const Entry *)right)->used;
    if (a.tv_sec != b.tv_sec)
        return a.tv_sec < b.tv_sec ? -1 : 1;
    return (a.tv_nsec > b.tv_nsec) - (a.tv_nsec < b.tv_nsec);
}

/* Counts the entries afresh, and drops the oldest until the rest take at most `goal` bytes. */
static bool trim(Writer *writer, uint64_t goal)
{
    int folder = openat(writer->folder, ".", O_RDONLY | O_CLOEXEC);
    DIR *listing = folder < 0 ? NULL : fdopendir(folder);
    if (!listing)
        return false;
    HD_LIST(Entry) entries = {0};
    writer->total = 0;
    for (const struct dirent *file; (file = readdir(listing));) {
        Entry entry;
        if (describe(writer, file->d_name, &entry)) {
            hd_push(writer->arena, &entries, entry);
            writer->total += entry.room;
        }
    }
    closedir(listing);
    if (entries.count)
        qsort(entries.items, entries.count, sizeof(Entry), compare_uses);
    for (size_t i = 0; i < entries.count && writer->total > goal; i++)
        if (unlinkat(writer->folder, entries.items[i].name.text, 0) == 0)
            writer->total -= entries.items[i].room;
    return true;
}

/* The ledger is the total and its complement. */
static bool read_ledger(Writer *writer)
{
    uint64_t words[2] = {0};
    bool is_whole = pread(writer->ledger, words, sizeof words, 0) == sizeof words;
    writer->total = words[0];
    return is_whole && words[0] == ~words[1];
}

static bool write_ledger(const Writer *writer)
{
    const uint64_t words[2] = {writer->total, ~writer->total};
    return pwrite(writer->ledger, words, sizeof words, 0) == sizeof words;
}

/* A writer that has been suspended must not hang the others. */
static bool lock_ledger(const Writer *writer)
{
    struct stat status;
    if (fstat(writer->ledger, &status) || !is_private(&status)) {
        errno = EACCES;
        return false;
    }
    for (int waited = 0; flock(writer->ledger, LOCK_EX | LOCK_NB); waited++) {
        if (errno != EWOULDBLOCK || waited == LOCK_MILLISECONDS)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    return true;
}

static bool write_temporary(const Writer *writer, const HdStoreKey *key, const char *bytes,
                            size_t size)
{
    unlinkat(writer->folder, temporary_name, 0);
    int file = openat(writer->folder, temporary_name, O_WRONLY | O_CREAT | O_EXCL | OPEN_FLAGS,
                      S_IRUSR | S_IWUSR);
    if (file < 0)
        return false;
    char hash[HASH_SIZE];
    hash_value(key, bytes, size, hash);
    bool is_written = hd_os_write_all(file, hash, HASH_SIZE) && hd_os_write_all(file, bytes, size);
    mark_used(file);
    return close(file) == 0 && is_written;
}

static bool write_entry(Writer *writer, uint64_t limit, const HdStoreKey *key, const char *bytes,
                        size_t size)
{
    /* A quarter is freed at a time, so the cost of a count is spread over many writes. */
    uint64_t room = room_for(HASH_SIZE + size);
    if ((!read_ledger(writer) || writer->total > limit - room) &&
        !trim(writer, HD_MIN(limit - room, limit - (limit / 4))))
        return false;
    writer->total += room;
    Name name = name_of(key);
    Entry old = {0};
    describe(writer, name.text, &old);
    if (!write_ledger(writer) || !write_temporary(writer, key, bytes, size) ||
        renameat(writer->folder, temporary_name, writer->folder, name.text)) {
        int error = errno;
        unlinkat(writer->folder, temporary_name, 0);
        errno = error;
        return false;
    }
    writer->total -= HD_MIN(old.room, writer->total - room);
    return !old.room || write_ledger(writer);
}

static int open_folder(HdArena *arena, const char *folder)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    int file = open(folder, flags);
    if (file >= 0 || errno != ENOENT)
        return file;
    char *path = hd_format(arena, "%s/", folder);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        if (mkdir(path, S_IRWXU) && errno != EEXIST)
            return -1;
    }
    return open(folder, flags);
}

int hd_store_write(HdArena *arena, const char *folder, uint64_t limit, const HdStoreKey *key,
                   const char *bytes, size_t size)
{
    if (room_for(HASH_SIZE + size) > HD_MIN(limit, LARGEST_ENTRY))
        return EFBIG;
    Writer writer = {.arena = arena, .folder = open_folder(arena, folder)};
    if (writer.folder < 0)
        return errno;
    writer.ledger =
        openat(writer.folder, ledger_name, O_RDWR | O_CREAT | OPEN_FLAGS, S_IRUSR | S_IWUSR);
    bool succeeded =
        writer.ledger >= 0 && lock_ledger(&writer) && write_entry(&writer, limit, key, bytes, size);
    int error = succeeded ? 0 : errno;
    if (writer.ledger >= 0) {
        flock(writer.ledger, LOCK_UN); /* a child that was forked meanwhile would hold it */
        close(writer.ledger);
    }
    close(writer.folder);
    return error;
}
