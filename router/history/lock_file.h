/* The small file beside the history. Its lock says that a server is writing. Its text tells of
 * records that could not be written: it is overwritten in place, which a full disk still allows. */
#pragma once

#include "router/history/entry.h"

struct gap {
    int64_t records; /* 0 if there is no gap */
    int64_t from, to;
    struct error cause;
};

enum {
    LOCK_FILE_FAILED = -1,
    LOCK_FILE_HELD = -2, /* by another server */
};

/* Returns a descriptor to close at the end, and the gap that the last server left; or one of the
 * above, after filling err. */
int lock_file_take(const char *history_path, struct gap *left, struct error *err);

void lock_file_note(int lock_file, const struct gap *gap);

bool lock_file_is_held(const char *history_path);

/* Widens a gap to hold more. The first cause stays. */
void gap_add(struct gap *gap, int64_t records, int64_t from, int64_t to, const char *cause);

/* The record that stands for a gap. It borrows the cause. */
struct history_entry gap_entry(const struct gap *gap);
