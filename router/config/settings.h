/* The contents of turnout.yaml, as an immutable snapshot; docs/settings.md describes each setting.
 *
 * Durations are in microseconds and sizes in bytes. Paths are absolute, and secrets are already
 * read. A string that is not set is NULL. Only the atomic members ever change, at a reload. */
#pragma once

#include "backends/starrocks/freshness/monitor.h"
#include "common/address.h"
#include "common/buf.h"
#include "common/log.h"
#include "router/history/history.h"

#define SETTINGS_DATA_DIR "turnout-data"

/* The ports of addresses that name none. */
enum {
    SETTINGS_PORT = 9033,
    SETTINGS_ADMIN_PORT = 8033,
    SETTINGS_STARROCKS_PORT = 9030,
};

enum {
    SETTINGS_MAX_TOKENS = 256,
    SETTINGS_MAX_FRONTENDS = 32,
};

enum settings_tls_mode {
    SETTINGS_TLS_OFF,
    SETTINGS_TLS_OPTIONAL,
    SETTINGS_TLS_REQUIRED,
};

struct settings_listener_tls {
    enum settings_tls_mode mode;
    const char *certificate_file, *key_file;
};

/* TLS towards an engine. */
struct settings_peer_tls {
    bool enabled;        /* StarRocks only; for Kylin, the URL decides */
    bool verify;         /* check the certificate and the host name */
    const char *ca_file; /* NULL for the system's authorities */
};

enum settings_role {
    SETTINGS_ROLE_VIEWER,
    SETTINGS_ROLE_ADMIN,
};

struct settings_admin {
    struct address listen;            /* the host is empty if there is no admin listener */
    struct settings_listener_tls tls; /* has both files or neither, and no mode */
    const char *const *admins, *const *viewers; /* StarRocks accounts */
    const char *const *hosts;                   /* the names that browsers know it by */
    size_t admin_count, viewer_count, host_count;
    const struct settings_token {
        const char *name, *token;
        enum settings_role role;
    } * tokens;
    size_t token_count;
    int64_t session_lifetime, session_idle, max_connections;
};

enum settings_connection_ids {
    SETTINGS_IDS_AUTO,
    SETTINGS_IDS_OWN, /* clients are never told a frontend's, and KILL takes no other */
};

struct settings_clients {
    struct settings_listener_tls tls;          /* has both files unless the mode is off */
    _Atomic bool allow_cleartext_login;        /* without TLS too */
    const struct network *proxy_protocol_from; /* these peers must send a PROXY header */
    size_t proxy_protocol_from_count;
    enum settings_connection_ids connection_ids;
    _Atomic int64_t max_connections, max_packet_size, login_timeout, stall_timeout;
};

struct settings_starrocks {
    const struct settings_frontend {
        struct address address;
        bool drain; /* gets no new connections */
    } * frontends;  /* at least one */
    size_t frontend_count;
    const char *user, *password; /* turnout's own account; user is set whenever Kylin is */
    struct settings_peer_tls tls;
    bool send_proxy_protocol;
    int64_t connect_timeout, health_interval, probe_lifetime;
};

struct settings_kylin {
    const struct settings_node {
        const char *url; /* scheme, host and port, and any path before /kylin; no final slash */
        bool drain;
    } * nodes;
    size_t node_count; /* 0 if no Kylin is configured */
    const char *user, *password;
    struct settings_peer_tls tls;
    const char *time_zone; /* NULL to ask Kylin */
    int64_t connect_timeout, timeout, max_reply_size, max_queries, health_interval;
    int64_t catalog_refresh, catalog_timeout, max_models, max_indexes, max_segments;
};

struct settings_shadow {
    int64_t one_in; /* 0 if no answer is sampled */
    int64_t max_waiting, max_rows, max_size, timeout, time_per_hour;
    bool self_check;
};

struct settings {
    int64_t version;
    struct address listen;
    const char *data_dir;
    const char *policy_file; /* NULL for policy.json in data_dir, which need not exist */
    int64_t workers;         /* at least 1 */
    _Atomic int64_t shutdown_delay, shutdown_timeout;
    struct log_config log;
    struct history_config history;
    struct settings_admin admin;
    struct settings_clients clients;
    struct settings_starrocks starrocks;
    struct settings_kylin kylin;
    const struct monitor_mapping *databases; /* every member is set */
    size_t database_count;
    struct settings_freshness {
        int64_t interval, max_staleness, scan_timeout, clock_skew, snapshot_time;
        int64_t max_checksum_values;
    } freshness;
    struct settings_shadow shadow;
    struct settings_split {
        _Atomic int64_t max_rows, max_size, retry_after;
    } split;
    struct settings_memory {
        _Atomic int64_t max_size, hold_timeout;
    } memory;
    struct settings_cache {
        int64_t max_size, max_answer_size, max_age, settle_time, shapes_size;
        bool coalesce;
    } cache;
    const struct monitor_model *models;
    size_t model_count;
    const struct monitor_vouched *vouched_tables;
    size_t vouched_table_count;

    struct arena *arena; /* owns all of the above */
};
