/* Makes a `struct sources`. Nothing may be added once another thread can see it. Every function
 * copies its arguments, and what it returns lives as long as the snapshot. */
#pragma once

#include "policy/catalog/freshness_state.h"
#include "policy/catalog/source.h"

/* Takes a reference to the catalog, which may be NULL. The caller calls sources_unref(). */
struct sources *sources_new(struct catalog *catalog);

/* Ignores table->models. Returns the earlier table if there is one of that name. */
const struct source_table *sources_add_table(struct sources *sources,
                                             const struct source_table *table);

/* model->tables come from sources_add_table(). With model->problem set, only tables[0] is read,
 * and it may be NULL; so may model->freshness. */
const struct source_model *sources_add_model(struct sources *sources,
                                             const struct source_model *model);

/* A table that a model reads, as its fact table or not, and that cannot be found or read. Its name
 * is Kylin's, so it matches in any case. */
void sources_add_unread(struct sources *sources, const char *catalog, const char *database,
                        const char *name, bool fact, const char *why);

/* How far StarRocks' clock was ahead of clock_calm_us() at a steady time. The latest counts. */
void sources_note_clock(struct sources *sources, int64_t ahead, int64_t read_at);
