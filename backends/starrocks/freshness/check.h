/* Compares one model with its tables, from their readings and from scans. It never waits: what
 * has no answer yet is a fault for now, and the next round goes further. */
#pragma once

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
};

/* What is remembered of a model from round to round, and from catalog to catalog. */
struct check_memory;

struct check_memory *check_memory_new(void);
void check_memory_free(struct check_memory *memory);

/* state comes with its mode, and gets the findings, which live in memory until its next use.
 * Returns false while some of them wait for an answer. */
bool check_model(const struct check_input *input, struct check_memory *memory,
                 struct freshness_state *state);
