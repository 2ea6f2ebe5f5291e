/* A history in a scratch folder, and ways to look into its file. */
#pragma once

#include "common/clock.h"
#include "router/history/history.h"
#include "router/history/schema.h"
#include "router/history/search.h"

#include <jansson.h>

#define PATIENCE (60 * US_PER_SECOND)

/* What the functions below use. A test changes it after configure_history(). */
extern struct history_config history_settings;

void configure_history(void **state);
struct history *open_history(void);
uint64_t add_record(struct history *history, const char *sql, struct history_entry entry);

/* The caller calls sqlite3_close(). */
sqlite3 *connect_and_run(const char *sql);
int64_t file_number(const char *sql);
void wait_until_true(const char *sql);

/* A JSON array of the records. */
json_t *find_records(struct search search);

/* Compares the members that `want` has, in which ' stands for ". */
void assert_members(const json_t *got, const char *want);
