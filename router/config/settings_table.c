#include "router/config/settings_table.h"

#include "backends/kylin/cluster.h"
#include "router/config/settings.h"

/* Each of these describes the member of the struct PARENT that is named as the setting is. */
#define ROW(member, kind, ...)                                                                     \
    {                                                                                              \
        .name = #member, .type = SETTING_##kind, .offset = offsetof(PARENT, member), __VA_ARGS__   \
    }
#define NUMBER(member, kind, usual, least, most)                                                   \
    ROW(member, kind, .fallback = (usual), .min = (least), .max = (most))
#define LIST(member, count, most, is_required, ...)                                                \
    ROW(member, LIST, .count_offset = offsetof(PARENT, count), .max_items = (most),                \
        .item_size = sizeof *((PARENT *)0)->member, .required = (is_required),                     \
        .rows = &(const struct setting){__VA_ARGS__})
#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})
#define OPTIONAL .required = false
#define REQUIRED .required = true

enum {
    MAX_ITEMS = 4096,
};

#define PARENT struct settings_peer_tls
static const struct setting peer_tls[] = {
    ROW(enabled, BOOL, .fallback = "false"),
    ROW(verify, BOOL, .fallback = "true"),
    ROW(ca_file, FILE, OPTIONAL),
    {0},
};
#undef PARENT

#define PARENT struct settings_frontend
static const struct setting frontend[] = {
    ROW(address, ADDRESS, REQUIRED, .port = SETTINGS_STARROCKS_PORT),
    ROW(drain, BOOL, .fallback = "false"),
    {0},
};
#undef PARENT

#define PARENT struct settings_starrocks
static const struct setting starrocks[] = {
    LIST(frontends, frontend_count, SETTINGS_MAX_FRONTENDS, true, .rows = frontend,
         .shorthand = true),
    ROW(user, TEXT, OPTIONAL),
    ROW(password, SECRET, OPTIONAL),
    ROW(tls, GROUP, .rows = peer_tls),
    ROW(send_proxy_protocol, BOOL, .fallback = "false"),
    NUMBER(connect_timeout, DURATION, "5s", "10ms", "5m"),
    NUMBER(health_interval, DURATION, "2s", "10ms", "1h"),
    NUMBER(probe_lifetime, DURATION, "0s", "0s", "1d"),
    {0},
};
#undef PARENT

#define PARENT struct settings_node
static const struct setting node[] = {
    ROW(url, URL, REQUIRED),
    ROW(drain, BOOL, .fallback = "false"),
    {0},
};
#undef PARENT

#define PARENT struct settings_kylin
static const struct setting kylin[] = {
    LIST(nodes, node_count, KYLIN_MAX_NODES, true, .rows = node, .shorthand = true),
    ROW(user, TEXT, REQUIRED),
    ROW(password, SECRET, REQUIRED),
    ROW(tls, GROUP, .rows = &peer_tls[1]),
    ROW(time_zone, ZONE, OPTIONAL),
    NUMBER(connect_timeout, DURATION, "2s", "10ms", "5m"),
    NUMBER(timeout, DURATION, "30s", "10ms", "1d"),
    NUMBER(max_reply_size, SIZE, "64MB", "1KB", "2GB"),
    NUMBER(max_queries, COUNT, "256", "1", "100000"),
    NUMBER(health_interval, DURATION, "2s", "10ms", "1h"),
    NUMBER(catalog_refresh, DURATION, "10s", "10ms", "1d"),
    NUMBER(catalog_timeout, DURATION, "30s", "10ms", "1h"),
    NUMBER(max_models, COUNT, "2000", "1", "1000000"),
    NUMBER(max_indexes, COUNT, "20000", "1", "1000000"),
    NUMBER(max_segments, COUNT, "10000", "1", "1000000"),
    {0},
};
#undef PARENT

#define PARENT struct monitor_mapping
static const struct setting database[] = {
    ROW(catalog, TEXT, .fallback = "default_catalog"),
    ROW(database, TEXT, REQUIRED),
    ROW(kylin_project, TEXT, REQUIRED),
    ROW(kylin_database, TEXT, OPTIONAL),
    {0},
};
#undef PARENT

#define PARENT struct settings_split
static const struct setting split[] = {
    NUMBER(max_rows, COUNT, "20000", "0", "250000"),
    NUMBER(max_size, SIZE, "4MB", "1KB", "15MB"),
    NUMBER(retry_after, DURATION, "5m", "0s", "1d"),
    {0},
};
#undef PARENT

#define PARENT struct settings_memory
static const struct setting memory[] = {
    NUMBER(max_size, SIZE, "1GB", "4MB", "1TB"),
    NUMBER(hold_timeout, DURATION, "30s", "100ms", "24h"),
    {0},
};
#undef PARENT

#define PARENT struct settings_cache
static const struct setting cache[] = {
    NUMBER(max_size, SIZE, "256MB", "0B", "1TB"),
    NUMBER(max_answer_size, SIZE, "8MB", "1KB", "2GB"),
    NUMBER(max_age, DURATION, "1h", "10ms", "30d"),
    NUMBER(settle_time, DURATION, "10s", "0s", "1h"),
    ROW(coalesce, BOOL, .fallback = "true"),
    NUMBER(shapes_size, SIZE, "32MB", "0B", "4GB"),
    {0},
};
#undef PARENT

#define PARENT struct settings_freshness
static const struct setting freshness[] = {
    NUMBER(interval, DURATION, "10s", "10ms", "1d"),
    NUMBER(max_staleness, DURATION, "0s", "0s", "30d"),
    NUMBER(scan_timeout, DURATION, "5m", "1s", "1d"),
    NUMBER(clock_skew, DURATION, "0s", "0s", "1d"),
    NUMBER(snapshot_time, DURATION, "1h", "0s", "1d"),
    NUMBER(max_checksum_values, COUNT, "40000000", "0", "1000000000000"),
    {0},
};
#undef PARENT

#define PARENT struct settings_shadow
static const struct setting shadow[] = {
    NUMBER(one_in, COUNT, "100", "0", "1000000000"),
    NUMBER(max_waiting, COUNT, "16", "1", "10000"),
    NUMBER(max_rows, COUNT, "10000", "1", "1000000"),
    NUMBER(max_size, SIZE, "4MB", "1KB", "15MB"),
    NUMBER(timeout, DURATION, "60s", "1s", "1d"),
    NUMBER(time_per_hour, DURATION, "2m", "1ms", "1h"),
    ROW(self_check, BOOL, .fallback = "true"),
    {0},
};
#undef PARENT

_Static_assert(FRESHNESS_STRICT == 0 && FRESHNESS_TOLERATE == 1 && FRESHNESS_TRUST == 2,
               "the choices below are in the order of the enum");

#define PARENT struct monitor_model
static const struct setting model[] = {
    ROW(project, TEXT, REQUIRED),
    ROW(name, TEXT, REQUIRED),
    ROW(freshness, CHOICE, .fallback = "strict", CHOICES("strict", "tolerate", "trust")),
    ROW(allow_approximate, BOOL, .fallback = "false"),
    NUMBER(max_staleness, DURATION, NULL, "0s", "30d"),
    {0},
};
#undef PARENT

#define PARENT struct settings_listener_tls
static const struct setting listener_tls[] = {
    ROW(mode, CHOICE, .fallback = "off", CHOICES("off", "optional", "required")),
    ROW(certificate_file, FILE, OPTIONAL),
    ROW(key_file, FILE, OPTIONAL),
    {0},
};
#undef PARENT

#define PARENT struct settings_clients
static const struct setting clients[] = {
    ROW(tls, GROUP, .rows = listener_tls),
    ROW(allow_cleartext_login, BOOL, .fallback = "false"),
    LIST(proxy_protocol_from, proxy_protocol_from_count, 256, false, .type = SETTING_NETWORK),
    ROW(connection_ids, CHOICE, .fallback = "auto", CHOICES("auto", "own")),
    NUMBER(max_connections, COUNT, "4096", "1", "1000000"),
    NUMBER(max_packet_size, SIZE, "64MB", "1KB", "1GB"),
    NUMBER(login_timeout, DURATION, "10s", "100ms", "1h"),
    NUMBER(stall_timeout, DURATION, "10m", "100ms", "24h"),
    {0},
};
#undef PARENT

#define PARENT struct settings_token
static const struct setting token[] = {
    ROW(name, TEXT, REQUIRED),
    ROW(token, SECRET, REQUIRED),
    ROW(role, CHOICE, .fallback = "viewer", CHOICES("viewer", "admin")),
    {0},
};
#undef PARENT

#define PARENT struct settings_admin
static const struct setting admin[] = {
    ROW(listen, LISTENER, .port = SETTINGS_ADMIN_PORT),
    LIST(tokens, token_count, SETTINGS_MAX_TOKENS, false, .rows = token),
    LIST(admins, admin_count, MAX_ITEMS, false, .type = SETTING_TEXT),
    LIST(viewers, viewer_count, MAX_ITEMS, false, .type = SETTING_TEXT),
    LIST(hosts, host_count, 256, false, .type = SETTING_TEXT),
    ROW(tls, GROUP, .rows = &listener_tls[1]),
    NUMBER(session_lifetime, DURATION, "12h", "1s", "30d"),
    NUMBER(session_idle, DURATION, "1h", "1s", "30d"),
    NUMBER(max_connections, COUNT, "128", "1", "4096"),
    {0},
};
#undef PARENT

#define PARENT struct log_config
static const struct setting logging[] = {
    ROW(level, CHOICE, .fallback = "info", CHOICES("debug", "info", "warning", "error")),
    ROW(format, CHOICE, .fallback = "text", CHOICES("text", "json")),
    ROW(file, PATH, OPTIONAL),
    ROW(statements, BOOL, .fallback = "true"),
    {0},
};
#undef PARENT

#define PARENT struct ship_tls
static const struct setting ship_tls[] = {
    ROW(verify, BOOL, .fallback = "true"),
    ROW(ca_file, FILE, OPTIONAL),
    {0},
};
#undef PARENT

#define PARENT struct ship_config
static const struct setting ship[] = {
    LIST(urls, url_count, SETTINGS_MAX_FRONTENDS, true, .type = SETTING_URL),
    LIST(backends, backend_count, MAX_ITEMS, false, .type = SETTING_TEXT),
    ROW(database, TEXT, REQUIRED),
    ROW(table, TEXT, .fallback = SHIP_DEFAULT_TABLE),
    ROW(user, TEXT, REQUIRED),
    ROW(password, SECRET, REQUIRED),
    ROW(tls, GROUP, .rows = ship_tls),
    ROW(router, TEXT, OPTIONAL),
    NUMBER(interval, DURATION, "10s", "10ms", "1h"),
    NUMBER(timeout, DURATION, "60s", "1s", "1h"),
    NUMBER(batch_size, SIZE, "16MB", "1KB", "64MB"),
    {0},
};
#undef PARENT

#define PARENT struct history_config
static const struct setting history[] = {
    NUMBER(max_age, DURATION, "30d", "1s", "36500d"),
    NUMBER(max_size, SIZE, "1GB", "1MB", "100TB"),
    NUMBER(queue_size, SIZE, "16MB", "1KB", "4GB"),
    ROW(durability, CHOICE, .fallback = "relaxed", CHOICES("relaxed", "strict")),
    ROW(when_full, CHOICE, .fallback = "continue", CHOICES("continue", "refuse")),
    ROW(mask, CHOICE, .fallback = "secrets", CHOICES("secrets", "literals")),
    ROW(ship, GROUP, .rows = ship),
    {0},
};
#undef PARENT

#define PARENT struct settings
static const struct setting root[] = {
    NUMBER(version, COUNT, "1", "1", "1"),
    ROW(listen, LISTENER, .fallback = "127.0.0.1", .port = SETTINGS_PORT),
    ROW(data_dir, PATH, .fallback = SETTINGS_DATA_DIR),
    ROW(policy_file, PATH, OPTIONAL),
    NUMBER(workers, COUNT, NULL, "1", "256"),
    NUMBER(shutdown_delay, DURATION, "0s", "0s", "1h"),
    NUMBER(shutdown_timeout, DURATION, "10s", "0s", "1d"),
    ROW(starrocks, GROUP, REQUIRED, .rows = starrocks),
    ROW(kylin, GROUP, .rows = kylin),
    LIST(databases, database_count, MAX_ITEMS, false, .rows = database),
    ROW(freshness, GROUP, .rows = freshness),
    ROW(shadow, GROUP, .rows = shadow),
    ROW(split, GROUP, .rows = split),
    ROW(cache, GROUP, .rows = cache),
    ROW(memory, GROUP, .rows = memory),
    LIST(models, model_count, MAX_ITEMS, false, .rows = model),
    LIST(vouched_tables, vouched_table_count, MAX_ITEMS, false, .type = SETTING_TABLE),
    ROW(clients, GROUP, .rows = clients),
    ROW(admin, GROUP, .rows = admin),
    ROW(log, GROUP, .rows = logging),
    ROW(history, GROUP, .rows = history),
    {0},
};
#undef PARENT

const struct setting settings_root = {.type = SETTING_GROUP, .rows = root};
