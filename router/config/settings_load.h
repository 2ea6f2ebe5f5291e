/* Makes, prints and compares snapshots of the settings. */
#pragma once

#include "router/config/settings.h"

enum settings_use {
    SETTINGS_FOR_SERVER,
    SETTINGS_FOR_CLIENT, /* opens no file that the settings name, and leaves secrets empty */
};

/* The caller calls settings_free(). On failure, returns NULL and adds to problems one line for
 * each: `file:line:column: cause`, safe for a terminal. */
struct settings *settings_load(const char *path, enum settings_use use, struct buf *problems);

/* The flags of `turnout serve`. Only starrocks is required; the others may be NULL. */
struct settings_flags {
    const char *listen, *starrocks, *admin, *data_dir;
};

struct settings *settings_from_flags(const struct settings_flags *flags, struct buf *problems);

/* Adds a line `name: value` for every setting, defaults included. Secrets are hidden. */
void settings_print(const struct settings *settings, struct buf *out);

/* Calls changed() with the name of each setting that differs. A list counts as one setting. */
void settings_compare(const struct settings *a, const struct settings *b,
                      void (*changed)(const char *name, void *arg), void *arg);

void settings_free(struct settings *settings); /* accepts NULL */

static inline void settings_cleanup(struct settings **settings)
{
    settings_free(*settings);
}

/* Declares a local that is freed at the end of its scope. */
#define settings_auto_t __attribute__((cleanup(settings_cleanup))) struct settings
