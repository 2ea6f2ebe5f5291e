/* Which release of Kylin a node runs. */
#pragma once

#include "backends/kylin/fetch.h"

/* The release and its commit, for the caller to g_free(). Kylin tells them only among the settings
 * of a project, which any of its readers may see. Blocks. On failure, returns NULL and fills err.
 */
char *kylin_version_read(struct kylin_fetcher *fetcher, struct kylin_cluster *cluster,
                         const char *node, const char *project, struct error *err);
