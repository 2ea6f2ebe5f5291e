/* What kind of server holds a database, who controls access to it, and which tables it has. */
#pragma once

#include "backends/starrocks/metadata/connection.h"
#include "common/clock.h"

#include <glib.h>

#define DEFAULT_CATALOG "default_catalog"
#define METADATA_TIMEOUT (20 * US_PER_SECOND)

struct table_name {
    const char *catalog; /* NULL on a server that has none */
    const char *database, *table;
};

struct database_table {
    char *name;
    bool view;
    char *twin; /* another table whose name differs only in case, or NULL */
};

struct database_info {
    bool mysql;           /* the server is MySQL or MariaDB */
    char *access_problem; /* why a probe proves nothing here, as a clause; NULL if it does */
    GHashTable *tables;
};

/* NULL, with err, if the tables cannot be listed. */
struct database_info *database_info_read(struct connection *conn, const char *catalog,
                                         const char *database, struct error *err);
void database_info_free(struct database_info *database_info); /* accepts NULL */

/* Whether this error, for SELECT current_version(), shows a server to be MySQL or MariaDB. */
bool is_mysql_version_refusal(unsigned code);

/* Whether this text of SHOW CREATE CATALOG names any access control but StarRocks' own. */
bool is_catalog_under_ranger(const char *definition);

/* Ignores case, as Kylin does. NULL if there is none. */
const struct database_table *database_info_find(const struct database_info *database_info,
                                                const char *name);

/* Adds `db`, or `catalog`.`db` outside the default catalog. */
void add_database_name(struct buf *sql, const char *catalog, const char *database);

/* A name in the one case in which names are compared. The caller calls g_free(). */
char *fold_table_name(const char *name);
