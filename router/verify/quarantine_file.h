/* The quarantine's files in data_dir: the list, which only the server writes, and the requests for
 * a release that the command line leaves for it. */
#pragma once

#include "common/error.h"

#include <jansson.h>
#include <stdbool.h>
#include <sys/types.h>

#define QUARANTINE_FILE_NAME "quarantine.json"

enum {
    QUARANTINE_ID_LENGTH = 8, /* hexadecimal digits */
};

/* Borrows from the entry. */
struct quarantine_entry {
    const char *id, *time, *project, *model, *model_uuid, *detail;
    json_int_t index;
    json_t *segments, *evidence;
};

bool quarantine_entry_read(json_t *json, struct quarantine_entry *entry);

/* The position of the entry with this id, or -1. */
ssize_t quarantine_entry_find(const json_t *entries, const char *id);

/* The array of entries, empty if there is no file. On failure, returns NULL and fills err. */
json_t *quarantine_file_read(const char *data_dir, struct error *err);

/* Replaces the file whole, with mode 0600. */
bool quarantine_file_write(const char *data_dir, json_t *entries, struct error *err);

bool quarantine_file_exists(const char *data_dir);

/* note may be NULL. */
bool quarantine_request_write(const char *data_dir, const char *id, const char *operator_name,
                              const char *note, struct error *err);
bool quarantine_request_is_waiting(const char *data_dir, const char *id);

/* Calls handle() with each request, and deletes those for which it returns true. */
void quarantine_requests_take(const char *data_dir,
                              bool (*handle)(void *arg, const char *id, const char *operator_name,
                                             const char *note),
                              void *arg);
