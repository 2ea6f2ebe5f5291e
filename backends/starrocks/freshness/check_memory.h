/* What is remembered of a model from round to round, from catalog to catalog, and across restarts.
 * Times are Unix times on our clock, unless they are called steady. findings_records.c lists the
 * members that are stored. */
#pragma once

#include "policy/catalog/catalog.h"

#include <glib.h>

struct tally {
    uint64_t rows, checksum;
};

/* See check_segments.c. */
struct segment_memory {
    struct range range;
    int64_t begun_at;  /* it holds every change to the fact table from before this */
    int64_t joined_at; /* likewise for the other tables */
    /* No change from before these is missing, as last checked: to its fact rows, and to the rest.
     */
    int64_t cleared_at, joins_cleared_at;
    int64_t known_at;       /* steady time at which we learnt of it */
    int64_t built_at;       /* Kylin's time of the last build of any of its indexes */
    int64_t build_known_at; /* steady time at which we learnt of that */
    uint64_t parts;         /* stands for the sub-partitions that are built */
    int64_t source_rows;    /* Kylin's count, as first seen with those */
    bool recounted;         /* that may not be the count of the rows in its indexes */
    bool built_late;        /* its last build ended so late that it may have been a second one */
    bool may_be_merged;     /* as first seen, like the count */
    bool unseen_merge;      /* it may have been merged from segments that we never saw */
    bool current;           /* it is in the catalog */
    bool changed;

    bool proved, checksummed;
    struct tally tally;
    uint64_t columns;   /* stands for those that the checksum covers */
    uint64_t stamp;     /* of all that the last good comparison rested on */
    int64_t matched_at; /* when a table without versions last matched the tally */

    /* For each of the model's tables, the contents that every build of it is known to have read;
     * 0 if they are unknown. */
    uint64_t joined[CATALOG_MAX_MODEL_TABLES];
};

/* See check_lookups.c. */
struct lookup_memory {
    bool current;          /* the model joins it */
    int64_t first_read_at; /* that of the table's readings */
    int64_t changed_at;    /* besides what those readings tell */
    bool sized, checksummed;

    /* Of a table without versions. */
    bool seen;
    int64_t seen_at; /* steady */
    uint64_t columns, contents;

    int64_t snapshot_at;        /* Kylin's time of the end of its snapshot */
    int64_t snapshot_begun_at;  /* that holds every change from before this */
    int64_t snapshot_seen_at;   /* it had ended by then, whatever Kylin's clock says */
    int64_t snapshot_known_at;  /* steady time at which we learnt of it */
    uint64_t snapshot_contents; /* 0 if they are unknown */
};

struct check_memory {
    GHashTable *segments; /* by id */
    GHashTable *lookups;  /* by table and alias */
    int64_t listed_until; /* a segment that we have not seen began after this; 0 at first */
    int64_t followed_at;  /* no segment that we have not seen was built by then; 0 at first */
    int64_t confirmed_at; /* when Kylin last confirmed the definition that was checked */

    /* For each of the columns of the model that was loaded at this time: do its indexes rest on it?
     */
    bool *stored;
    int64_t loaded_at;

    GArray *faults; /* of the last round */
    GStringChunk *text;
};

struct check_memory *check_memory_new(void);
void check_memory_free(struct check_memory *memory);
