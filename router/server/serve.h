/* Runs the whole program: starts it, acts on signals and on a successor, and stops it. */
#pragma once

#include "router/config/settings.h"

struct serve_options {
    const char *path; /* the file that SIGHUP reads again; NULL if the settings came from flags */
    bool take_over;   /* from the turnout that runs in data_dir */
    char **successor; /* the command line that SIGUSR2 runs */
};

/* Returns true after SIGTERM, SIGINT or a takeover by another process, and false if some part could
 * not start. No other thread may be running. */
bool serve(struct settings *settings, const struct serve_options *options, struct error *err);
