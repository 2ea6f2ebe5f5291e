/* The settings of the history. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HISTORY_FILE_NAME "history.db"
#define SHIP_DEFAULT_TABLE "turnout_history"

struct ship_config {
    const char *const *urls; /* of frontends; shipping is off without any */
    size_t url_count;
    const char *database, *table, *user, *password;
    const char *const *backends; /* other hosts that a redirect may name */
    size_t backend_count;
    struct ship_tls {
        bool verify;
        const char *ca_file;
    } tls;
    const char *router; /* NULL for the host's name */
    int64_t interval, timeout, batch_size;
};

enum history_durability {
    HISTORY_RELAXED,
    HISTORY_STRICT, /* a reply ends only once its record is on the disk */
};

enum history_when_full {
    HISTORY_CONTINUE, /* what cannot be written is dropped, and leaves a gap record */
    HISTORY_REFUSE,   /* it is kept in memory, and statements are refused meanwhile */
};

enum history_mask {
    HISTORY_MASK_SECRETS,
    HISTORY_MASK_LITERALS,
};

struct history_config {
    const char *path;
    int64_t max_age;    /* microseconds; older records are deleted */
    int64_t max_size;   /* bytes; past it the oldest records are deleted */
    int64_t queue_size; /* bytes of records that may wait for the disk */
    enum history_durability durability;
    enum history_when_full when_full;
    enum history_mask mask;
    struct ship_config ship;
};
