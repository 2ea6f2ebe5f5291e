/* Single values of settings, to and from the text that people write. */
#pragma once

#include "common/arena.h"
#include "common/buf.h"
#include "common/error.h"
#include "router/config/settings_table.h"

#define SETTINGS_TOO_LARGE "the settings are too large"

enum {
    SETTINGS_SECRET_LIMIT = 4096,
};

struct settings_context {
    struct arena *arena; /* holds the strings that are parsed */
    const char *folder;  /* where relative paths start; absolute */
    bool open_files;
};

/* For every type but groups, lists and secrets. out points to the C type that the row names. */
bool settings_value_parse(const struct settings_context *context, const struct setting *row,
                          const char *text, void *out, struct error *err);

/* A duration from 0 to 30 days, for the policy and for clients. */
bool settings_value_parse_duration(const char *text, int64_t *out, struct error *err);
void settings_value_print_duration(int64_t value, struct buf *out);

/* Reads the secret in the file, or the environment variable, of this name. */
bool settings_value_secret(const struct settings_context *context, bool is_file, const char *name,
                           const char **out, struct error *err);

/* For every type but groups and lists. Adds nothing if the value is not set. */
void settings_value_print(const struct setting *row, const void *value, struct buf *out);
