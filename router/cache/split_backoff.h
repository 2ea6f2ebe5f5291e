/* The shapes of query whose split has lately failed. Empty when zeroed; safe from any thread. */
#pragma once

#include "common/reason.h"

#include <glib.h>
#include <stdint.h>

enum {
    SPLIT_BACKOFF_MAX = 4096 /* a newer shape may take an older one's place */
};

struct split_backoff {
    GMutex lock;
    struct split_backoff_entry {
        uint64_t shape;
        int64_t until; /* steady time */
        enum reason reason;
    } entries[SPLIT_BACKOFF_MAX];
};

void split_backoff_add(struct split_backoff *split_backoff, uint64_t shape, int64_t until,
                       enum reason reason);
bool split_backoff_find(struct split_backoff *split_backoff, uint64_t shape, int64_t now,
                        enum reason *reason);
