/* Holds what the check remembers of each model, and keeps that in a file, with the last reading of
 * each table and the answers of scans. To a later process, the time since the file was written is
 * only a long pause between two rounds. For one thread at a time, but for findings_problem(). */
#pragma once

#include "backends/starrocks/freshness/check.h"
#include "backends/starrocks/freshness/tables.h"

struct findings;

/* Borrows tables and scans. Without a folder there is no file. It is never written before
 * findings_set_writing(). A failure is tried again after `interval`. */
struct findings *findings_new(const char *folder, int64_t interval, struct tables *tables,
                              struct scans *scans);
void findings_free(struct findings *findings); /* accepts NULL */

/* Reads the file, if that is still to do. kylin_ahead is as for monitor_set_catalog(). */
void findings_begin_round(struct findings *findings, int64_t kylin_ahead);

/* Call in each round for each model of the catalog, checked or not. */
void findings_keep(struct findings *findings, const struct catalog_model *model);

/* check_model(), with the model's memory. A strict model is unknown as a whole while the file
 * cannot be read, or cannot take something new about it. */
bool findings_check_model(struct findings *findings, const struct check_input *input,
                          struct freshness_state *state);

/* Stores what is new. `settled` says that no check is waiting. False if the round's states rest on
 * what could not be stored: publish none of them, and run another. */
bool findings_end_round(struct findings *findings, bool settled);

/* Stores all that there is, whether writing starts or ends with this. */
void findings_set_writing(struct findings *findings, bool writing);

/* From any thread. True, with its cause, while the file cannot be read or written. */
bool findings_problem(struct findings *findings, struct error *cause);
bool findings_are_unsaved(const struct findings *findings);
