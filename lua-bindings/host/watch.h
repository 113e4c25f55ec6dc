/* Notices when the files of a compile have changed, and their writer has finished. */
#ifndef HD_HOST_WATCH_H
#define HD_HOST_WATCH_H

#include "heddle/heddle.h"

/* A zeroed one watches nothing. */
typedef struct HdWatch {
    struct HdWatchedFile *files;
    size_t count;
    HdHost host;
    int64_t changed_at; /* when the unfinished change last moved on; 0 if there is none */
} HdWatch;

typedef enum HdWatchState {
    HD_WATCH_UNCHANGED,
    HD_WATCH_SETTLING, /* look again in HD_WATCH_SETTLE_MILLISECONDS */
    HD_WATCH_CHANGED
} HdWatchState;

enum { HD_WATCH_SETTLE_MILLISECONDS = 30 };

/* Watches a copy of the report's files, in place of the ones before. Fails for lack of memory. */
bool hd_watch_follow(HdWatch *watch, const HdReport *report, const HdHost *host);
HdWatchState hd_watch_look(HdWatch *watch);
void hd_watch_clear(HdWatch *watch);

/* Of CLOCK_MONOTONIC. */
int64_t hd_watch_milliseconds(void);

#endif
