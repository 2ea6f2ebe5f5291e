/* Each StarRocks frontend: the way in, its settings, and the mapped databases. */
#include "router/doctor/diagnosis.h"

#include "backends/starrocks/relay/frontends.h"
#include "backends/starrocks/relay/greeting_check.h"
#include "common/zone.h"
#include "router/execute/session.h"

#include <mysqld_error.h>
#include <stdlib.h>
#include <string.h>

enum {
    OLDEST_RELEASE = 303, /* major * 100 + minor, of the sources that turnout follows */
    NEWEST_RELEASE = 305,
};

static bool is_loopback(const union wire_address *address)
{
    return address->any.sa_family == AF_INET
               ? ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
               : IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

/* NULL if any of the addresses greets. */
static const char *greet(const struct diagnosis *e, const struct frontend_addresses *addresses,
                         bool proxy_header)
{
    const char *trouble = "its name cannot be resolved";

    for (size_t i = 0; trouble && i < addresses->count; i++)
        trouble = greeting_check(&addresses->items[i], proxy_header,
                                 e->settings->starrocks.connect_timeout, -1);
    return trouble;
}

static bool check_greeting(struct diagnosis *e, const struct frontend_addresses *addresses)
{
    static const struct diagnosis_remedy remedies[] = {
        {"refuses new", "The frontend is at its limit of connections, or blocks this host."},
        {NULL, "Check the host and port in starrocks.frontends. The port is the frontend's "
               "query_port, usually 9030, and not its HTTP port."},
    };
    bool proxy_header = e->settings->starrocks.send_proxy_protocol;
    const char *trouble = greet(e, addresses, proxy_header);

    if (!trouble)
        diagnosis_ok(e, "starrocks_greeting", "it speaks the MySQL protocol");
    else if (!proxy_header && !greet(e, addresses, true))
        diagnosis_fail(e, "starrocks_greeting", "Set starrocks.send_proxy_protocol to true.",
                       "it answers only after a PROXY header");
    else
        diagnosis_fail(e, "starrocks_greeting", diagnosis_remedy_for(remedies, trouble),
                       "no greeting: %s", trouble);
    return !trouble;
}

static void check_client_addresses(struct diagnosis *e, const struct frontend_addresses *addresses)
{
    const struct address *listen = &e->settings->listen;
    struct frontend_addresses ours = frontend_resolve(listen->host, (uint16_t)listen->port);

    if (!e->settings->starrocks.send_proxy_protocol && ours.count && !is_loopback(&ours.items[0]) &&
        is_loopback(&addresses->items[0]))
        diagnosis_warn(
            e, "client_addresses",
            "Give a password to each account that is restricted to localhost, root above "
            "all, or run turnout on another machine.",
            "turnout listens on the network, and this frontend sees all of its clients as "
            "local");
}

static bool lets_in(struct diagnosis *e, const struct connection_config *config)
{
    struct connection *conn = connection_new(config);
    bool in = diagnosis_value(e, conn, "SELECT 1", METADATA_TIMEOUT, &(struct error){0});

    connection_free(conn);
    return in;
}

static const char *login_remedy(struct diagnosis *e, const struct connection_config *config,
                                unsigned code, const char *trouble)
{
    static const struct diagnosis_remedy remedies[] = {
        {"plugin", "The account wants its password in clear text, as LDAP does. Set "
                   "starrocks.tls.enabled with verification, or use a native password."},
        {"offer TLS", "Give the frontend a certificate, or set starrocks.tls.enabled to false."},
        {"not support", "Give the frontend a certificate, or set starrocks.tls.enabled to false."},
        {"certificate", "Set starrocks.tls.ca_file to the authority of the frontend's certificate, "
                        "and name the frontend as that certificate does."},
        {NULL, "Check the frontend's log for why it turns this host or account away."},
    };
    enum {
        TLS_REQUIRED = 5205,
        MYSQL_TLS_REQUIRED = 3159
    };
    struct connection_config direct = *config;

    direct.proxy_header = false;
    if (code == ER_ACCESS_DENIED_ERROR)
        return "Correct starrocks.user and starrocks.password, and let the account log in from "
               "this host.";
    if (code == TLS_REQUIRED || code == MYSQL_TLS_REQUIRED)
        return "Set starrocks.tls.enabled to true.";
    if (config->proxy_header && lets_in(e, &direct))
        return "The frontend does not expect a PROXY header: set starrocks.send_proxy_protocol to "
               "false.";
    return diagnosis_remedy_for(remedies, trouble);
}

static bool check_login(struct diagnosis *e, struct connection *conn,
                        const struct connection_config *config)
{
    struct error err;
    bool in = diagnosis_value(e, conn, "SELECT 1", METADATA_TIMEOUT, &err);

    if (!in)
        diagnosis_fail(e, "starrocks_login",
                       login_remedy(e, config, conn ? connection_login_error(conn) : 0, err.text),
                       "%s", err.text);
    else if (config->tls == CONNECTION_TLS_UNVERIFIED)
        diagnosis_warn(e, "starrocks_login", "Set starrocks.tls.verify to true, with a ca_file.",
                       "%s is logged in, but the frontend's certificate is not verified",
                       config->user);
    else
        diagnosis_ok(e, "starrocks_login", "%s is logged in%s", config->user,
                     config->tls == CONNECTION_TLS_OFF ? "" : " over TLS");
    return in;
}

/* NULL, with err, unless the statement gives a value. */
static const char *value_of(struct diagnosis *e, struct connection *conn, const char *sql,
                            struct error *err)
{
    const char *value = diagnosis_value(e, conn, sql, METADATA_TIMEOUT, err);

    return value && *value ? value : NULL;
}

static long release_of(const char *version)
{
    char *rest;
    long major = strtol(version, &rest, 10);

    return *rest == '.' ? MIN(major, 99) * 100 + CLAMP(strtol(rest + 1, NULL, 10), 0, 99) : 0;
}

/* Returns whether the server is MySQL or MariaDB. */
static bool check_version(struct diagnosis *e, struct connection *conn)
{
    struct error err;
    bool starrocks =
        diagnosis_value(e, conn, "SELECT current_version() LIMIT 0", METADATA_TIMEOUT, &err);
    bool mysql = is_mysql_version_refusal(connection_refusal(conn));
    /* Unlike that function, the variable needs no backend. Some releases put words before it. */
    const char *version = starrocks ? value_of(e, conn, "SELECT @@version_comment", &err) : NULL;

    if (version && strpbrk(version, "0123456789"))
        version = strpbrk(version, "0123456789");
    long release = version ? release_of(version) : 0;
    if (mysql && (version = value_of(e, conn, "SELECT version()", &err)))
        diagnosis_ok(e, "starrocks_version", "not StarRocks but MySQL or MariaDB %s", version);
    else if (!version)
        diagnosis_fail(e, "starrocks_version",
                       "Point starrocks.frontends at StarRocks, MySQL or MariaDB.",
                       "the version cannot be read: %s", err.text);
    else if (release < OLDEST_RELEASE)
        diagnosis_warn(e, "starrocks_version", "Upgrade to StarRocks 3.3 or later.",
                       "StarRocks %s is not one of the releases that turnout follows, 3.3 to 3.5",
                       version);
    else
        diagnosis_ok(e, "starrocks_version", "StarRocks %s%s", version,
                     release > NEWEST_RELEASE ? ", which is newer than turnout knows" : "");
    return mysql;
}

static bool read_variables(struct connection *conn, struct session_state *state, struct error *err)
{
    rows_auto_t *rows = connection_query(conn, SESSION_VARIABLES_QUESTION, METADATA_TIMEOUT, err);

    for (size_t i = 0; rows && i < rows_count(rows); i++)
        if (rows_at(rows, i, 0) && rows_at(rows, i, 1))
            session_note_variable(state, rows_at(rows, i, 0), rows_at(rows, i, 1));
    return rows != NULL;
}

static bool read_session(struct diagnosis *e, struct connection *conn, bool mysql,
                         struct session_state *state, struct error *err)
{
    rows_auto_t *rows = connection_query(conn, session_question(mysql), METADATA_TIMEOUT, err);
    struct session_reading reading = {0};

    if (!rows)
        return false;
    g_autofree const char **cells = g_new(const char *, rows_column_count(rows) + 1);
    for (size_t i = 0; i < rows_column_count(rows); i++)
        cells[i] = diagnosis_text(e, "%s", rows_at(rows, 0, i) ? rows_at(rows, 0, i) : "");
    error_set(err, "the reply makes no sense");
    bool ok = session_interpret(&reading, cells, rows_column_count(rows), mysql);
    *state = reading.state;
    return ok && (mysql || read_variables(conn, state, err));
}

static void check_time_zone(struct diagnosis *e, const char *name)
{
    struct zone *zone = zone_open(name);

    if (!zone)
        diagnosis_fail(
            e, "starrocks_time_zone",
            "Install tzdata here, or SET GLOBAL time_zone to a name such as 'UTC' or '+08:00'.",
            "the time zone '%s' is unknown on this machine", name);
    else if (e->has_session && strcmp(name, e->session.time_zone) != 0)
        diagnosis_warn(
            e, "starrocks_time_zone", "SET GLOBAL time_zone, so that the frontends agree.",
            "its time zone is %s, and another frontend's %s", name, e->session.time_zone);
    else
        diagnosis_ok(e, "starrocks_time_zone", "%s", name);
    zone_free(zone);
}

static void check_session(struct diagnosis *e, struct connection *conn, bool mysql)
{
    struct session_state state;
    struct session_modes modes;
    struct verdict verdict;

    if (!read_session(e, conn, mysql, &state, &verdict.detail)) {
        diagnosis_fail(e, "starrocks_session",
                       "No query can go to Kylin through this server. Use StarRocks 3.3 or later.",
                       "a connection's state cannot be read: %s", verdict.detail.text);
        return;
    }
    if (session_is_routable(&state, &modes, &verdict))
        diagnosis_ok(e, "starrocks_session", "a new connection's settings let queries go to Kylin");
    else
        diagnosis_fail(e, "starrocks_session",
                       "Change that with SET GLOBAL, or have clients SET it for their connection.",
                       "a new connection's queries stay off Kylin: %s", verdict.detail.text);
    check_time_zone(e, state.time_zone);
    if (!e->has_session)
        e->session = state;
    e->has_session = true;
}

static void check_clock(struct diagnosis *e, struct connection *conn)
{
    static const char remedy[] = "Keep both machines' clocks with NTP. In Kylin's answers, NOW() "
                                 "is this machine's time.";
    struct error err;
    int64_t before = clock_unix_us();
    const char *seconds = value_of(e, conn, "SELECT UNIX_TIMESTAMP()", &err);
    double theirs = seconds ? g_ascii_strtod(seconds, NULL) * US_PER_SECOND : 0;
    double ahead = theirs - CLAMP(theirs, (double)before, (double)clock_unix_us());

    if (!seconds)
        diagnosis_fail(e, "starrocks_clock", "Let turnout's account run this statement.",
                       "SELECT UNIX_TIMESTAMP() fails: %s", err.text);
    else if (ABS(ahead) > DIAGNOSIS_CLOCK_MARGIN)
        diagnosis_warn(e, "starrocks_clock", remedy, "its clock is %.0f s %s this machine's",
                       ABS(ahead) / US_PER_SECOND, ahead > 0 ? "ahead of" : "behind");
    else
        diagnosis_ok(e, "starrocks_clock", "its clock agrees with this machine's");
}

static void check_sync(struct diagnosis *e, struct connection *conn)
{
    struct error err;

    if (diagnosis_value(e, conn, "SYNC", METADATA_TIMEOUT, &err))
        diagnosis_ok(e, "starrocks_sync", "it catches up with the leader");
    else
        diagnosis_fail(
            e, "starrocks_sync",
            "Freshness checks fail on this frontend. Restore its link to the leader; SHOW "
            "FRONTENDS has its state.",
            "SYNC fails: %s", err.text);
}

static void check_blacklist(struct diagnosis *e, struct connection *conn)
{
    static const char check[] = "starrocks_blacklist";
    struct blacklist *list = blacklist_read(conn, NULL, METADATA_TIMEOUT);
    enum blacklist_state state = blacklist_state(list);

    if (state == BLACKLIST_OFF)
        diagnosis_ok(e, check, "no SQL blacklist is in use");
    else if (state == BLACKLIST_KNOWN)
        diagnosis_ok(e, check, "turnout applies its SQL blacklist");
    else if (state == BLACKLIST_HIDDEN)
        diagnosis_warn(e, check,
                       "Until then, Kylin answers for vouched tables whatever the list says.", "%s",
                       blacklist_trouble(list));
    else
        diagnosis_fail(e, check,
                       "No query goes to Kylin through this frontend until that is mended.", "%s",
                       blacklist_trouble(list));
    blacklist_unref(list);
}

static bool has_same_tables(const struct database_info *a, const struct database_info *b)
{
    bool same = g_hash_table_size(a->tables) == g_hash_table_size(b->tables);
    GHashTableIter each;
    void *name;

    for (g_hash_table_iter_init(&each, a->tables);
         same && g_hash_table_iter_next(&each, &name, NULL);)
        same = g_hash_table_contains(b->tables, name);
    return same;
}

/* A GRANT names a database of the current catalog, and an external one needs USAGE too. */
static const char *grant_remedy(struct diagnosis *e, const struct monitor_mapping *d)
{
    const char *user = e->settings->starrocks.user;
    const char *first =
        strcmp(d->catalog, DEFAULT_CATALOG) == 0
            ? ""
            : diagnosis_text(e, "GRANT USAGE ON CATALOG %s TO USER %s; SET CATALOG %s; ",
                             d->catalog, user, d->catalog);
    const char *grant =
        e->mysql ? diagnosis_text(e, "GRANT SELECT ON %s.* TO %s", d->database, user)
                 : diagnosis_text(e, "%sGRANT SELECT ON ALL TABLES IN DATABASE %s TO USER %s",
                                  first, d->database, user);

    return diagnosis_text(e, "Check the names under `databases`, whose case counts. Then %s.",
                          grant);
}

/* The server reads a database through any one frontend, and takes that for the cluster. */
static void check_database(struct diagnosis *e, struct connection *conn, size_t i)
{
    const struct monitor_mapping *d = &e->settings->databases[i];
    const char *name = diagnosis_text(e, "%s.%s", d->catalog, d->database);
    const struct database_info *first = e->database_infos[i];
    struct error err;
    struct database_info *info = database_info_read(conn, d->catalog, d->database, &err);

    if (!info || !g_hash_table_size(info->tables))
        diagnosis_fail(e, "database", grant_remedy(e, d), "the tables of %s cannot be listed: %s",
                       name, info ? "turnout's account sees none" : err.text);
    else if (first && g_strcmp0(first->access_problem, info->access_problem) != 0)
        diagnosis_fail(
            e, "access_control",
            "Give every frontend the same access_control in fe.conf. Until then, Kylin may "
            "bypass row filters and masks.",
            "frontends disagree about %s; on one, %s", name,
            info->access_problem ? info->access_problem : first->access_problem);
    else if (first && !has_same_tables(first, info))
        diagnosis_fail(e, "database",
                       "List only the frontends of one cluster in starrocks.frontends.",
                       "%s has other tables here than on another frontend", name);
    else
        diagnosis_ok(e, "database", "%s has %u tables that turnout's account can see", name,
                     g_hash_table_size(info->tables));
    if (first)
        database_info_free(info);
    else
        e->database_infos[i] = info;
}

/* `client` has the variables that a client's new connection would have. */
static void check_inside(struct diagnosis *e, const struct settings_frontend *frontend,
                         struct connection *conn, struct connection *client)
{
    bool mysql = check_version(e, conn), first = !e->frontend;

    if (first) {
        e->frontend = frontend;
        e->mysql = mysql;
        diagnose_definitions(e, conn, mysql);
    }
    if (!e->settings->kylin.node_count)
        return;
    check_session(e, client, mysql);
    check_clock(e, conn);
    if (!mysql) {
        check_sync(e, conn);
        check_blacklist(e, conn);
    }
    for (size_t i = 0; i < e->settings->database_count; i++)
        check_database(e, conn, i);
    if (first && !mysql)
        diagnose_dialect(e, client);
}

static void check_frontend(struct diagnosis *e, const struct settings_frontend *frontend)
{
    struct connection_frontend room;
    struct connection_config config = diagnosis_way_to(e, frontend, &room);
    struct frontend_addresses addresses = frontend_resolve(room.host, room.port);

    if (!check_greeting(e, &addresses))
        return;
    check_client_addresses(e, &addresses);
    if (!config.user) {
        diagnosis_skip(e, "starrocks_login", "the settings name no account for turnout itself");
        return;
    }
    struct connection_config as_client = config;
    as_client.as_client = true;
    struct connection *client = connection_new(&as_client);
    struct connection *conn = client ? connection_new(&config) : NULL;
    if (check_login(e, conn, &config))
        check_inside(e, frontend, conn, client);
    connection_free(conn);
    connection_free(client);
}

void diagnose_frontends(struct diagnosis *e)
{
    char text[ADDRESS_TEXT_SIZE];

    for (size_t i = 0; i < e->settings->starrocks.frontend_count; i++) {
        const struct settings_frontend *frontend = &e->settings->starrocks.frontends[i];
        e->subject = diagnosis_text(e, "%s", address_format(&frontend->address, text));
        if (frontend->drain)
            diagnosis_skip(e, "starrocks_greeting", "it is drained");
        else
            check_frontend(e, frontend);
    }
}
