/* Compares one model with its tables, from their readings and from scans. It never waits: what
 * has no answer yet is a fault for now, and the next round goes further.
 *
 * Where it finds no fault, the segments and snapshots equal the tables at the versions of the
 * readings that it was given. So a scan, and a build, count only once a reading that began after
 * them shows the versions from before them. */
#pragma once

#include "backends/starrocks/freshness/check_memory.h"
#include "backends/starrocks/freshness/scans.h"
#include "backends/starrocks/metadata/table_info.h"
#include "policy/catalog/freshness_state.h"
#include "policy/freshness/writes.h"

struct check_table {
    const struct source_table *source;
    const struct table_info *table_info;
    bool view;
    bool *read_again; /* set when the check needs a newer reading */
};

struct check_input {
    const struct catalog_model *model;
    const struct check_table *tables; /* for each of model->tables */
    struct scans *scans;
    struct writes *writes;
    int64_t margin; /* taken from Kylin's times to be sure that they are not late on our clock */
    int64_t max_checksum_values;
    int64_t snapshot_time;         /* the longest that Kylin takes for a snapshot */
    const struct catalog *catalog; /* that has the model */
};

/* state comes with its mode, and gets the findings, which live in memory until its next use.
 * Returns false while some of them wait for an answer. */
bool check_model(const struct check_input *input, struct check_memory *memory,
                 struct freshness_state *state);

/* The part of check_model() that compares nothing. Follow it with check_doubt_all(). */
void check_begin(const struct check_input *input, struct check_memory *memory,
                 struct freshness_state *state);

/* After either: adds that nothing is known of any range, for this cause. */
void check_doubt_all(struct check_memory *memory, struct freshness_state *state, const char *cause);
