/* Uses the library's non-blocking calls, so that every wait has a deadline and can be cut short. */
#include "backends/starrocks/metadata/connection.h"

#include "common/clock.h"

#include <errmsg.h>
#include <glib.h>
#include <mysql.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#define SYNC_TIMEOUT (20 * US_PER_SECOND)

/* Set where the server has them, whatever its global values are. */
static const struct {
    const char *name, *value;
} own_variables[] = {
    /* A materialized view may be stale. */
    {"enable_materialized_view_rewrite", "false"},
    {"materialized_view_rewrite_mode", "'disable'"},
    /* These rely on declared keys, which StarRocks does not enforce. */
    {"enable_eliminate_agg", "false"},
    {"enable_ukfk_opt", "false"},
    {"enable_rbo_table_prune", "false"},
    {"enable_cbo_table_prune", "false"},
    {"count_distinct_implementation", "'default'"},
    {"forward_to_leader", "false"}, /* each frontend has settings of its own */
    {"sql_dialect", "'StarRocks'"},
    {"sql_mode", "''"},
};

/* Settings that own their text. */
struct config_copy {
    struct connection_config config;
    GStringChunk *text;
    struct connection_frontend frontends[];
};

struct connection {
    const struct connection_config *config;
    struct config_copy *copy;            /* behind config, after a change of settings */
    struct config_copy *_Atomic pending; /* for the next statement */
    MYSQL *mysql;                        /* NULL while not connected */
    size_t frontend;                     /* the one in use, or the next to try */
    int wake;
    atomic_bool interrupted;
    int64_t deadline;
    const char *abandoned; /* why we gave up on the current call, or NULL */
    unsigned refusal, login_error;
    bool pinned, is_starrocks;
    int64_t synced_at; /* when the last SYNC of connection_query_since() began on this frontend */
};

struct rows {
    GStringChunk *text;
    GPtrArray *cells; /* row after row */
    size_t column_count, row_count;
    struct rows_column *columns;
};

static void start_library(void)
{
    mysql_library_init(0, NULL, NULL);
}

struct connection *connection_new(const struct connection_config *config)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int wake = eventfd(0, EFD_CLOEXEC);

    if (wake < 0)
        return NULL;
    pthread_once(&once, start_library);
    struct connection *conn = g_new0(struct connection, 1);
    conn->config = config;
    conn->wake = wake;
    return conn;
}

static const char *copy_text(struct config_copy *copy, const char *text)
{
    return text ? g_string_chunk_insert(copy->text, text) : NULL;
}

static void free_copy(struct config_copy *copy)
{
    if (copy)
        g_string_chunk_free(copy->text);
    g_free(copy);
}

void connection_reconfigure(struct connection *conn, const struct connection_config *config)
{
    struct config_copy *copy =
        g_malloc(sizeof *copy + config->frontend_count * sizeof *copy->frontends);

    copy->text = g_string_chunk_new(256);
    copy->config = *config;
    copy->config.frontends = copy->frontends;
    copy->config.user = copy_text(copy, config->user);
    copy->config.password = copy_text(copy, config->password);
    copy->config.ca_file = copy_text(copy, config->ca_file);
    for (size_t i = 0; i < config->frontend_count; i++)
        copy->frontends[i] = (struct connection_frontend){
            copy_text(copy, config->frontends[i].host), config->frontends[i].port};
    free_copy(atomic_exchange(&conn->pending, copy));
}

struct connection *connection_new_like(const struct connection *pattern)
{
    struct connection *conn = connection_new(pattern->config);
    const struct config_copy *newer = pattern->pending;

    if (conn && newer)
        connection_reconfigure(conn, &newer->config);
    return conn;
}

static void disconnect(struct connection *conn)
{
    g_clear_pointer(&conn->mysql, mysql_close);
    conn->is_starrocks = false;
    conn->synced_at = 0;
}

void connection_free(struct connection *conn)
{
    if (!conn)
        return;
    disconnect(conn);
    close(conn->wake);
    free_copy(conn->copy);
    free_copy(conn->pending);
    g_free(conn);
}

void connection_pin(struct connection *conn)
{
    conn->pinned = true;
}

void connection_interrupt(struct connection *conn)
{
    conn->interrupted = true;
    eventfd_write(conn->wake, 1);
}

/* With its socket shut, the library's call runs on to a failure and frees what it holds. */
static void abandon(struct connection *conn, const char *why)
{
    conn->abandoned = why;
    shutdown(mysql_get_socket(conn->mysql), SHUT_RDWR);
}

static int await(struct connection *conn, int wanted)
{
    struct pollfd fds[] = {
        {.fd = mysql_get_socket(conn->mysql),
         .events = (short)((wanted & MYSQL_WAIT_READ ? POLLIN : 0) |
                           (wanted & MYSQL_WAIT_WRITE ? POLLOUT : 0))},
        {.fd = conn->wake, .events = POLLIN},
    };

    while (!conn->abandoned) {
        int64_t left = conn->deadline - clock_steady_us();
        if (conn->interrupted)
            abandon(conn, "turnout is stopping");
        else if (left <= 0)
            abandon(conn, "no answer in time");
        else if (poll(fds, COUNT_OF(fds), (int)MIN(left / US_PER_MS + 1, 60000)) > 0 &&
                 fds[0].revents)
            return wanted & (MYSQL_WAIT_READ | MYSQL_WAIT_WRITE);
    }
    return MYSQL_WAIT_TIMEOUT;
}

/* The library's own codes from 5000 up overlap StarRocks', and none arises here. */
static bool is_library_error(unsigned code)
{
    return code >= CR_MIN_ERROR && code <= CR_MAX_ERROR;
}

static void describe_failure(struct connection *conn, struct error *err)
{
    const struct connection_frontend *frontend = &conn->config->frontends[conn->frontend];

    error_set(err, "StarRocks at %s:%u: %s", frontend->host, frontend->port,
              conn->abandoned ? conn->abandoned : mysql_error(conn->mysql));
}

static void set_options(MYSQL *mysql, const struct connection_config *config)
{
    const my_bool yes = 1, verify = (my_bool)(config->tls == CONNECTION_TLS_VERIFIED);
    static const char proxy_header[] = "PROXY UNKNOWN\r\n";
    const unsigned off = 0, tcp = MYSQL_PROTOCOL_TCP;
    const size_t stack = 1 << 20; /* name look-ups and TLS handshakes run on it */

    mysql_options(mysql, MYSQL_OPT_NONBLOCK, &stack);
    mysql_options(mysql, MYSQL_OPT_PROTOCOL, &tcp);
    mysql_options(mysql, MYSQL_OPT_LOCAL_INFILE, &off);
    mysql_options(mysql, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    /* Within a transaction, MySQL would show the same rows for ever. */
    mysql_options(mysql, MYSQL_INIT_COMMAND,
                  config->as_client ? "SET autocommit = 1"
                                    : "SET autocommit = 1, sql_select_limit = 9223372036854775807");
    mysql_options4(mysql, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "turnout");
    if (config->proxy_header)
        mysql_optionsv(mysql, MARIADB_OPT_PROXY_HEADER, proxy_header, sizeof proxy_header - 1);
    mysql_options(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verify);
    if (config->tls != CONNECTION_TLS_OFF)
        mysql_options(mysql, MYSQL_OPT_SSL_ENFORCE, &yes);
    if (verify && config->ca_file)
        mysql_options(mysql, MYSQL_OPT_SSL_CA, config->ca_file);
    /* Only a verified server may ask for the password itself. */
    if (!verify && !config->cleartext)
        mysql_options(mysql, MARIADB_OPT_RESTRICTED_AUTH,
                      "mysql_native_password,caching_sha2_password,client_ed25519");
}

static bool log_in_at(struct connection *conn, const char *host, struct error *err)
{
    const struct connection_config *config = conn->config;
    const struct connection_frontend *frontend = &config->frontends[conn->frontend];
    MYSQL *connected = NULL;

    conn->abandoned = NULL;
    conn->deadline = clock_steady_us() + config->connect_timeout;
    conn->mysql = mysql_init(NULL);
    if (!conn->mysql) {
        error_set(err, "cannot start the MySQL client library");
        return false;
    }
    set_options(conn->mysql, config);
    int wanted = mysql_real_connect_start(&connected, conn->mysql, host, config->user,
                                          config->password ? config->password : "", NULL,
                                          frontend->port, NULL, 0);
    while (wanted)
        wanted = mysql_real_connect_cont(&connected, conn->mysql, await(conn, wanted));
    conn->login_error = mysql_errno(conn->mysql);
    if (connected && config->tls != CONNECTION_TLS_OFF && !mysql_get_ssl_cipher(conn->mysql))
        abandon(conn, "it does not offer TLS");
    if (connected && !conn->abandoned)
        return true;
    describe_failure(conn, err);
    disconnect(conn);
    return false;
}

static bool log_in(struct connection *conn, struct error *err)
{
    const struct connection_config *config = conn->config;
    const struct connection_frontend *frontend = &config->frontends[conn->frontend];

    if (!config->addresses || config->tls == CONNECTION_TLS_VERIFIED)
        return log_in_at(conn, frontend->host, err);
    g_auto(GStrv) addresses = config->addresses(config->addresses_arg);

    error_set(err, "StarRocks at %s:%u: its name does not resolve", frontend->host, frontend->port);
    for (char **address = addresses; *address; address++) {
        if (log_in_at(conn, *address, err))
            return true;
        if (conn->interrupted || !is_library_error(conn->login_error))
            break;
    }
    return false;
}

static void pass_over_frontend(struct connection *conn)
{
    conn->frontend = (conn->frontend + 1) % conn->config->frontend_count;
}

static void read_rows(struct connection *conn, MYSQL_RES *result, struct rows *rows)
{
    size_t bytes = 0;

    rows->column_count = mysql_num_fields(result);
    rows->columns = g_new(struct rows_column, rows->column_count);
    for (unsigned i = 0; i < rows->column_count; i++) {
        const MYSQL_FIELD *field = mysql_fetch_field_direct(result, i);
        rows->columns[i] =
            (struct rows_column){.name = g_string_chunk_insert(rows->text, field->name),
                                 .length = (uint32_t)field->length,
                                 .charset = (uint16_t)field->charsetnr,
                                 .flags = (uint16_t)field->flags,
                                 .type = (uint8_t)field->type,
                                 .decimals = (uint8_t)field->decimals};
    }
    for (;;) {
        MYSQL_ROW row = NULL;
        for (int wanted = mysql_fetch_row_start(&row, result); wanted;)
            wanted = mysql_fetch_row_cont(&row, result, await(conn, wanted));
        if (!row)
            return;
        if (conn->abandoned)
            continue;
        for (size_t i = 0; i < rows->column_count; i++) {
            bytes += sizeof(char *) + (row[i] ? strlen(row[i]) + 1 : 0);
            g_ptr_array_add(rows->cells, row[i] ? g_string_chunk_insert(rows->text, row[i]) : NULL);
        }
        rows->row_count++;
        if (bytes > CONNECTION_MAX_RESULT_BYTES)
            abandon(conn, "the result is larger than 64 MB");
    }
}

static struct rows *run(struct connection *conn, const char *sql, int64_t timeout,
                        struct error *err)
{
    if (!sql) {
        conn->abandoned = NULL;
        error_set(err, "the statement is too long");
        return NULL;
    }
    struct rows *rows = g_new0(struct rows, 1);
    int failed = 0;

    rows->text = g_string_chunk_new(64);
    rows->cells = g_ptr_array_new();
    conn->abandoned = NULL;
    conn->deadline = clock_steady_us() + timeout;
    for (int wanted = mysql_real_query_start(&failed, conn->mysql, sql, strlen(sql)); wanted;)
        wanted = mysql_real_query_cont(&failed, conn->mysql, await(conn, wanted));

    MYSQL_RES *result = failed ? NULL : mysql_use_result(conn->mysql);
    if (result) {
        read_rows(conn, result, rows);
        mysql_free_result(result);
    }
    unsigned code = mysql_errno(conn->mysql);
    if (!failed && !code && !conn->abandoned)
        return rows;

    rows_free(rows);
    describe_failure(conn, err);
    if (!conn->abandoned && code && !is_library_error(code)) {
        conn->refusal = code;
    } else {
        disconnect(conn);
        pass_over_frontend(conn);
    }
    return NULL;
}

/* Frees the result of a statement whose rows do not matter. */
static bool succeeded(struct rows *rows)
{
    bool ran = rows != NULL;

    rows_free(rows);
    return ran;
}

static bool set_own_variables(struct connection *conn, struct error *err)
{
    int64_t timeout = conn->config->connect_timeout;
    struct rows *known = run(conn, "SHOW VARIABLES", timeout, err);
    g_autoptr(GString) sql = g_string_new("SET autocommit = 1");

    if (!known)
        return false;
    for (size_t i = 0; i < rows_count(known); i++)
        for (size_t v = 0; v < COUNT_OF(own_variables); v++)
            if (g_strcmp0(rows_at(known, i, 0), own_variables[v].name) == 0) {
                g_string_append_printf(sql, ", %s = %s", own_variables[v].name,
                                       own_variables[v].value);
                conn->is_starrocks |= strcmp(own_variables[v].name, "forward_to_leader") == 0;
            }
    rows_free(known);
    return succeeded(run(conn, sql->str, timeout, err));
}

static bool connect_any(struct connection *conn, struct error *err)
{
    size_t first = conn->frontend, count = conn->config->frontend_count;

    error_set(err, conn->interrupted ? "turnout is stopping" : "no StarRocks frontend is set");
    for (size_t i = 1; i <= count && !conn->interrupted; i++) {
        if (log_in(conn, err) && (conn->config->as_client || set_own_variables(conn, err)))
            return true;
        conn->refusal = 0; /* that says nothing about the caller's statement */
        disconnect(conn);
        conn->frontend = (first + i) % count;
    }
    return false;
}

static void adopt_pending(struct connection *conn)
{
    struct config_copy *newer = atomic_exchange(&conn->pending, NULL);

    if (!newer)
        return;
    disconnect(conn);
    free_copy(conn->copy);
    conn->copy = newer;
    conn->config = &newer->config;
    conn->frontend = 0;
}

bool connection_open(struct connection *conn, struct error *err)
{
    adopt_pending(conn);
    return conn->mysql || connect_any(conn, err);
}

struct rows *connection_query(struct connection *conn, const char *sql, int64_t timeout,
                              struct error *err)
{
    adopt_pending(conn);
    conn->refusal = 0;
    if (conn->mysql && !conn->interrupted) {
        struct rows *rows = run(conn, sql, timeout, err);
        /* Otherwise the server may only have closed a connection that lay idle. */
        if (rows || !sql || conn->refusal || conn->abandoned || conn->pinned)
            return rows;
    }
    if (conn->pinned) {
        error_set(err, "the connection to StarRocks has ended");
        return NULL;
    }
    return connect_any(conn, err) ? run(conn, sql, timeout, err) : NULL;
}

bool connection_execute(struct connection *conn, const char *sql, int64_t timeout,
                        struct error *err)
{
    return succeeded(connection_query(conn, sql, timeout, err));
}

struct rows *connection_query_synced(struct connection *conn, const char *sql, int64_t timeout,
                                     struct error *err)
{
    if (connection_execute(conn, "SYNC", MIN(timeout, SYNC_TIMEOUT), err))
        return run(conn, sql, timeout, err);
    /* This frontend cannot reach the leader. That says nothing about the statement. */
    if (conn->refusal) {
        conn->refusal = 0;
        disconnect(conn);
        pass_over_frontend(conn);
    }
    return NULL;
}

struct rows *connection_query_since(struct connection *conn, const char *sql, int64_t *since,
                                    int64_t timeout, struct error *err)
{
    conn->refusal = 0;
    if (conn->synced_at && conn->synced_at >= *since) {
        *since = conn->synced_at;
        return run(conn, sql, timeout, err);
    }
    *since = clock_steady_us();
    if (!conn->is_starrocks)
        return connection_query(conn, sql, timeout, err);
    struct rows *rows = connection_query_synced(conn, sql, timeout, err);
    conn->synced_at = conn->mysql ? *since : 0;
    return rows;
}

bool connection_is_starrocks(const struct connection *conn)
{
    return conn->is_starrocks;
}

bool connection_was_refused(const struct connection *conn)
{
    return conn->refusal != 0;
}

unsigned connection_refusal(const struct connection *conn)
{
    return conn->refusal;
}

unsigned connection_login_error(const struct connection *conn)
{
    return conn->login_error;
}

size_t rows_column_count(const struct rows *rows)
{
    return rows->column_count;
}

const struct rows_column *rows_columns(const struct rows *rows)
{
    return rows->columns;
}

size_t rows_count(const struct rows *rows)
{
    return rows->row_count;
}

const char *rows_at(const struct rows *rows, size_t row, size_t column)
{
    if (row >= rows->row_count || column >= rows->column_count)
        return NULL;
    return rows->cells->pdata[row * rows->column_count + column];
}

const char *rows_get(const struct rows *rows, size_t row, const char *column)
{
    for (size_t i = 0; i < rows->column_count; i++)
        if (g_ascii_strcasecmp(rows->columns[i].name, column) == 0)
            return rows_at(rows, row, i);
    return NULL;
}

struct rows *rows_new(const char *const *cells, size_t row_count, size_t column_count)
{
    struct rows *rows = g_new(struct rows, 1);

    *rows = (struct rows){.text = g_string_chunk_new(64),
                          .cells = g_ptr_array_new(),
                          .column_count = column_count,
                          .row_count = row_count,
                          .columns = g_new0(struct rows_column, column_count)};
    for (size_t i = 0; i < column_count; i++)
        rows->columns[i].name = "";
    for (size_t i = 0; i < row_count * column_count; i++)
        g_ptr_array_add(rows->cells, cells[i] ? g_string_chunk_insert(rows->text, cells[i]) : NULL);
    return rows;
}

void rows_free(struct rows *rows)
{
    if (!rows)
        return;
    g_string_chunk_free(rows->text);
    g_ptr_array_unref(rows->cells);
    g_free(rows->columns);
    g_free(rows);
}

void connection_add_name(struct buf *sql, const char *name)
{
    buf_addc(sql, '`');
    for (; *name; name++) {
        if (*name == '`')
            buf_addc(sql, '`');
        buf_addc(sql, *name);
    }
    buf_addc(sql, '`');
}

void connection_add_string(struct buf *sql, const char *text)
{
    buf_addc(sql, '\'');
    for (; *text; text++) {
        if (*text == '\'' || *text == '\\')
            buf_addc(sql, '\\');
        buf_addc(sql, *text);
    }
    buf_addc(sql, '\'');
}
