/* What a child process and its parent share. child.c is the parent's side; seclusion.c, the
 * child's. */
#ifndef HD_DRIVER_CHILD_H
#define HD_DRIVER_CHILD_H

#include <sys/types.h>

#include "driver/context.h"
#include "heddle/internal/child.h"

/* Memory that both can see. The host may reap the child, so its exit status cannot be relied on. */
typedef struct HdChildPage {
    int signal, looks_at_lock;
    bool lacks_memory, is_blocked;
    char step[512];
} HdChildPage;

typedef enum HdMessageKind { HD_MESSAGE_PATH, HD_MESSAGE_RESULT } HdMessageKind;

/* The bytes follow it. In the answer to a path, `code` is 0 or a value of errno. */
typedef struct HdMessage {
    int64_t code;
    uint64_t size;
} HdMessage;

typedef struct HdChildSetup {
    pid_t parent;
    int socket, standard_output, standard_error;
    size_t most_bytes; /* 0 for no limit */
    HdChildPage *page;
    HdChildWork *work;
    void *data;
} HdChildSetup;

/* Cuts a process that has just been forked off from the host, does the work and ends. Every signal
 * must be blocked. */
_Noreturn void hd_child_main(HdContext *context, const HdChildSetup *setup);
/* In a child: has the parent read a file. Sets errno if it gives no bytes. */
HdBytes hd_child_fetch(HdArena *arena, const char *path);
/* Names what the context does next, for the message if this is a child and it dies. */
HD_PRINTF(2, 3) void hd_child_note_step(HdContext *context, const char *format, ...);

/* Kills and reaps it, and frees what the system lent. Doing so twice does no harm. */
void hd_child_dismiss(HdChild *child);

#endif
