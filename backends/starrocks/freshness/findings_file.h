/* The file in which findings are kept: one JSON object on each line. The first has the format's
 * version, and the last a checksum of all before it. */
#pragma once

#include "common/buf.h"
#include "common/error.h"

#include <jansson.h>

#define FINDINGS_FILE_NAME "findings.jsonl"

enum {
    FINDINGS_FILE_LIMIT = 128 << 20,
};

/* Passes each record to take(), once the whole file is known to be intact. take() returns false for
 * one that it does not understand. A file that is not there has no records. */
bool findings_file_read(const char *path, bool (*take)(json_t *record, void *context),
                        void *context, struct error *err);

/* Starts the text of a file, for buf_free(). */
struct buf findings_file_begin(void);
void findings_file_add(struct buf *text, json_t *record); /* takes over the record */

/* Ends the text, and replaces the file with it in one step. */
bool findings_file_write(const char *path, struct buf *text, struct error *err);
