/* Where a client's unqualified names are looked up, and what it has prepared and where.
 *
 * The place is StarRocks' own word, read back when a statement first needs it and again after any
 * that may have changed it. */
#pragma once

#include "backends/starrocks/metadata/table_cache.h"

struct client;

/* Scans the command's text, or scans it anew. */
void name_scope_scan(struct client *c);

/* Whether the session should be read, and the text scanned again, before anything is decided. */
bool name_scope_needs_reading(const struct client *c, bool guarding);

/* For a use whose names are all known. */
struct table_name name_scope_table_name(const struct client *c, const struct statement_use *use);

void name_scope_finish(struct client *c); /* when any command ends */
void name_scope_close(struct client *c);
