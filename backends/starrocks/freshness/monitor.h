/* Compares Kylin's catalog with the tables in StarRocks, in the background, and publishes what it
 * finds as a `struct sources`. Every function is safe from any thread, and only monitor_stop()
 * and monitor_store_findings() wait for anything. */
#pragma once

#include "backends/starrocks/freshness/versions.h"
#include "policy/freshness/freshness.h"
#include "policy/freshness/writes.h"

/* The tables of a Kylin project's database are those of a StarRocks database. Several projects may
 * name the same StarRocks database. A model with a table that no mapping covers is not used. */
struct monitor_mapping {
    const char *catalog; /* NULL for default_catalog, which a MySQL server's databases are in too */
    const char *database;
    const char *kylin_project;  /* in any case */
    const char *kylin_database; /* in any case; NULL if it is named as in StarRocks */
};

struct monitor_model {
    const char *project; /* NULL for any; the first entry that matches counts */
    const char *name;    /* in any case; NULL for any */
    enum freshness_mode freshness;
    bool allow_approximate;
    int64_t max_staleness;
};

/* A table for which the operator vouches: whoever passes the probe may read all of it. */
struct monitor_vouched {
    const char *catalog; /* NULL for default_catalog */
    const char *database;
    const char *table; /* "*" for every table of the database */
};

struct monitor_config {
    struct connection_config connection;
    const struct monitor_mapping *mappings;
    size_t mapping_count;
    const struct monitor_model *models; /* the others are strict, and give no estimates */
    size_t model_count;
    const struct monitor_vouched *vouched;
    size_t vouched_count;

    int64_t interval;      /* between checks */
    int64_t lifetime;      /* of a check, and of the catalog's last confirmation; over interval */
    int64_t max_staleness; /* for the models that are not listed */
    int64_t scan_timeout;  /* for one statement that reads rows */
    int64_t clock_skew;    /* a build must begin this long after a change to count as holding it */
    int64_t snapshot_time; /* the longest that Kylin takes for a snapshot */
    const char *data_dir;  /* where findings are kept; NULL for nowhere */
    int64_t max_checksum_values; /* rows times columns of a table that get checksums; 0 for none */
};

struct monitor;

/* Borrows config, with all that it points to, and writes until monitor_stop(). Succeeds while
 * StarRocks is down. On failure, returns NULL and fills err. */
struct monitor *monitor_start(const struct monitor_config *config, struct writes *writes,
                              struct error *err);
void monitor_stop(struct monitor *monitor); /* prompt; frees it; accepts NULL */

/* The monitor starts from the findings in data_dir, and writes its own there only while this is on.
 * Turning it on or off stores them at once. False if some could not be stored. */
bool monitor_store_findings(struct monitor *monitor, bool on);

/* True, with its cause, while the findings cannot be read or written. */
bool monitor_findings_problem(struct monitor *monitor, struct error *cause);

/* Later statements go to these frontends, with this account. Keeps nothing of config. */
void monitor_reconnect(struct monitor *monitor, const struct connection_config *config);

/* Call after every successful load of Kylin's metadata, changed or not. Takes its own reference.
 * confirmed_at is the steady time at which that load began. kylin_ahead is how far Kylin's clock
 * is known to be ahead of ours (negative: behind), or 0. */
void monitor_set_catalog(struct monitor *monitor, struct catalog *catalog, int64_t confirmed_at,
                         int64_t kylin_ahead);

/* The current snapshot, or NULL until there is one. The caller calls sources_unref(). */
struct sources *monitor_sources(struct monitor *monitor);

/* For confirming answers. It lives as long as the monitor. */
struct versions *monitor_versions(struct monitor *monitor);

/* Has the table read again soon, because it was found to differ from the snapshot. */
void monitor_recheck(struct monitor *monitor, const struct source_table *table);

/* Whether a snapshot has been published in which no check was still waiting for its first answer.
 * A check that failed has its answer. */
bool monitor_is_ready(struct monitor *monitor);
