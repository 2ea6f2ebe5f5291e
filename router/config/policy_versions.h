/* The folder of earlier policies: one JSON file for each version. One thread at a time. */
#pragma once

#include "router/config/policy_store.h"

#include <glib.h>

/* Replaces the file in one step, and returns once that is on the disk. */
bool policy_file_write(const char *path, const char *text, size_t len, struct error *err);

/* The numbers that the folder has, as int64_t, ascending. */
GArray *policy_versions_numbers(const char *folder);

/* Also deletes the versions that are too old to keep. */
bool policy_versions_write(const char *folder, const struct policy_version *version,
                           struct error *err);
void policy_versions_remove(const char *folder, int64_t number);

/* Leaves an empty file, for which a full disk still has room, so that no earlier version is taken
 * for the last. */
void policy_versions_mark_lost(const char *folder, int64_t number);

/* False if it is missing, damaged or of a later format. */
bool policy_versions_read(const char *folder, int64_t number, struct policy_version *out);
