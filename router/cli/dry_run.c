#include "router/cli/dry_run.h"

#include "parser/sql/statement.h"

#include <errmsg.h>
#include <glib.h>
#include <mysql.h>
#include <string.h>

#define PREFIX "EXPLAIN ROUTE "

enum {
    CONNECT_SECONDS = 10,
    READ_SECONDS = 300,
};

const char *const dry_run_columns[DRY_RUN_COLUMNS] = {"engine", "reason", "detail",
                                                      "model",  "index",  "kylin_sql"};

struct dry_run {
    MYSQL *mysql;
    MYSQL_RES *result;
};

static bool is_route(MYSQL_RES *result)
{
    if (!result || mysql_num_rows(result) != 1 || mysql_num_fields(result) < DRY_RUN_COLUMNS)
        return false;
    for (unsigned i = 0; i < DRY_RUN_COLUMNS; i++) {
        if (strcmp(mysql_fetch_field_direct(result, i)->name, dry_run_columns[i]) != 0)
            return false;
    }
    return true;
}

static const char *const *ask(struct dry_run *run, const char *sql, size_t len, struct error *err)
{
    GString *text = g_string_append_len(g_string_new(PREFIX), sql, (gssize)len);

    mysql_free_result(run->result);
    run->result = mysql_real_query(run->mysql, text->str, text->len) == 0
                      ? mysql_store_result(run->mysql)
                      : NULL;
    g_string_free(text, TRUE);
    if (is_route(run->result))
        return (const char *const *)mysql_fetch_row(run->result);
    error_set(err, "%s",
              mysql_errno(run->mysql) ? mysql_error(run->mysql) : "the answer is not a route");
    return NULL;
}

static bool set_options(MYSQL *mysql, const struct dry_run_login *login)
{
    const unsigned tcp = MYSQL_PROTOCOL_TCP, connect = CONNECT_SECONDS, read = READ_SECONDS, no = 0;
    const my_bool yes = 1;

    if (login->tls && (mysql_options(mysql, MYSQL_OPT_SSL_ENFORCE, &yes) ||
                       mysql_options(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &yes) ||
                       (login->ca_file && mysql_options(mysql, MYSQL_OPT_SSL_CA, login->ca_file))))
        return false;
    return !mysql_options(mysql, MYSQL_OPT_PROTOCOL, &tcp) &&
           !mysql_options(mysql, MYSQL_OPT_CONNECT_TIMEOUT, &connect) &&
           !mysql_options(mysql, MYSQL_OPT_READ_TIMEOUT, &read) &&
           !mysql_options(mysql, MYSQL_OPT_LOCAL_INFILE, &no) &&
           !mysql_options(mysql, MYSQL_SET_CHARSET_NAME, "utf8mb4") &&
           !mysql_options4(mysql, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "turnout explain");
}

struct dry_run *dry_run_open(const struct dry_run_login *login, struct error *err)
{
    static const char harmless[] = "SELECT 1";
    struct dry_run *run = g_new0(struct dry_run, 1);
    char address[ADDRESS_TEXT_SIZE];

    address_format(&login->address, address);
    run->mysql = mysql_init(NULL);
    if (!run->mysql || !set_options(run->mysql, login))
        error_set(err, "cannot set up the MySQL client library");
    else if (!mysql_real_connect(run->mysql, login->address.host, login->user, login->password,
                                 login->database, (unsigned)login->address.port, NULL, 0))
        error_set(err, "cannot connect to turnout at %s: %s", address, mysql_error(run->mysql));
    else if (!ask(run, harmless, strlen(harmless), err))
        error_set(err, "%s does not answer as turnout does, so no statement was sent: %s", address,
                  err->text);
    else
        return run;
    dry_run_close(run);
    return NULL;
}

void dry_run_close(struct dry_run *run)
{
    if (!run)
        return;
    mysql_free_result(run->result);
    mysql_close(run->mysql);
    mysql_library_end();
    g_free(run);
}

const char *const *dry_run_explain(struct dry_run *run, const struct script_statement *statement,
                                   struct error *err)
{
    return ask(run, statement->text, statement->len, err);
}

bool dry_run_follow_use(struct dry_run *run, const struct script_statement *statement,
                        struct error *err)
{
    struct statement scanned = {0};

    statement_scan(&scanned,
                   &(struct statement_request){.sql = statement->text, .len = statement->len});
    struct statement_place to = scanned.entered;
    g_autofree char *name =
        to.catalog ? g_strjoin(".", to.catalog, to.database, NULL) : g_strdup(to.database);
    bool refused = to.database && *to.database && mysql_select_db(run->mysql, name) != 0;

    statement_clear(&scanned);
    if (refused)
        error_set(err, "%s", mysql_error(run->mysql));
    return !refused;
}

bool dry_run_is_lost(struct dry_run *run)
{
    unsigned code = mysql_errno(run->mysql);
    return code >= CR_MIN_ERROR && code <= CR_MAX_ERROR;
}
