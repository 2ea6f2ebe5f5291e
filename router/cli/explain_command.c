#include "router/cli/cli.h"

#include "common/escape.h"
#include "common/input.h"
#include "router/cli/dry_run.h"

#include <glib.h>
#include <string.h>
#include <unistd.h>

enum {
    INPUT_LIMIT = 64 << 20,
    PASSWORD_LIMIT = 4096,
    HEADING_LIMIT = 90,
};

struct arguments {
    const char *sql, *file, *config, *connect, *user, *password_file, *database, *tls, *ca_file;
    const char *json, *expect;
};

struct report {
    const struct arguments *args;
    struct buf out;
    size_t total, kylin, split, failed, unexpected;
};

static size_t code_length(const struct script_statement *statement)
{
    return statement->len - (size_t)(statement->code - statement->text);
}

/* The statement's start, on one line. */
static void add_heading(struct buf *out, const struct script_statement *statement)
{
    struct lexer lexer = lexer_start(statement->code, code_length(statement));
    const char *previous_end = statement->code;
    size_t room = HEADING_LIMIT;

    buf_addf(out, "line %zu: ", statement->line);
    for (struct token t; (t = lexer_next_code(&lexer)).kind != TOKEN_END;) {
        size_t len = escape_cut(t.text, t.len, room);
        buf_adds(out, t.text > previous_end ? " " : "");
        escape_plain(out, t.text, len);
        if (len < t.len) {
            buf_adds(out, "…");
            break;
        }
        room -= MIN(room, len + (t.text > previous_end));
        previous_end = t.text + t.len;
    }
    buf_addc(out, '\n');
}

static void add_value(struct report *report, const char *name, const char *value)
{
    struct buf *out = &report->out;
    bool present = value && *value;

    if (report->args->json) {
        buf_addf(out, ",\"%s\":", name);
        if (!present)
            buf_adds(out, "null");
        else if (strcmp(name, "index") == 0 && value[strspn(value, "0123456789")] == '\0')
            buf_adds(out, value);
        else
            escape_json(out, value, strlen(value));
    } else if (present) {
        buf_addf(out, "  %-10s ", name);
        escape_plain(out, value, strlen(value));
        buf_addc(out, '\n');
    }
}

/* route is NULL if there is an error. */
static bool print_route(struct report *report, const struct script_statement *statement,
                        const char *const *route, const struct error *err)
{
    struct buf *out = &report->out;

    if (report->args->json) {
        buf_addf(out, "{\"line\":%zu,\"sql\":", statement->line);
        escape_json(out, statement->code, code_length(statement));
    } else {
        buf_adds(out, report->total > 0 ? "\n" : "");
        add_heading(out, statement);
    }
    for (size_t i = 0; i < DRY_RUN_COLUMNS; i++)
        add_value(report, dry_run_columns[i], route ? route[i] : NULL);
    add_value(report, "error", route ? NULL : err->text);
    buf_adds(out, report->args->json ? "}\n" : "");

    report->total++;
    report->failed += !route;
    report->kylin += route && g_strcmp0(route[0], "kylin") == 0;
    report->split += route && g_strcmp0(route[0], "split") == 0;
    report->unexpected += route && report->args->expect &&
                          g_strcmp0(route[0], report->args->expect) != 0 &&
                          g_strcmp0(route[1], reason_code(REASON_NOT_A_QUERY)) != 0;
    return cli_print(out);
}

static enum cli_status conclude(struct report *report)
{
    if (report->total > 1 && !report->args->json) {
        buf_addf(&report->out,
                 "\n%zu statements: %zu to Kylin, %zu split, %zu elsewhere, %zu failed\n",
                 report->total, report->kylin, report->split,
                 report->total - report->kylin - report->split - report->failed, report->failed);
        cli_print(&report->out);
    }
    if (report->failed > 0)
        return CLI_FAILED;
    if (report->unexpected == 0)
        return CLI_OK;
    cli_fail("%zu of the queries would not go to %s", report->unexpected, report->args->expect);
    return CLI_UNEXPECTED_ROUTE;
}

static enum cli_status explain_all(struct dry_run *run, struct script *script,
                                   const struct arguments *args)
{
    struct report report = {.args = args, .out = {.limit = 8 * (size_t)INPUT_LIMIT}};
    struct script_statement statement;
    bool go_on = true;
    struct error err;

    while (go_on && script_next(script, &statement) == SCRIPT_STATEMENT) {
        /* After a USE that failed, names would be looked up in the wrong database. */
        bool in_step = dry_run_follow_use(run, &statement, &err);
        const char *const *route = in_step ? dry_run_explain(run, &statement, &err) : NULL;
        go_on = print_route(&report, &statement, route, &err);
        if (!in_step || (!route && dry_run_is_lost(run))) {
            cli_fail("stopped at line %zu", statement.line);
            go_on = false;
        }
    }
    enum cli_status status = conclude(&report);
    buf_free(&report.out);
    return status;
}

/* Reads the whole text, and makes sure that it splits, before anything is sent. */
static bool read_script(const struct arguments *args, struct buf *text, struct script *script,
                        struct error *err)
{
    const char *file = g_strcmp0(args->file, "-") == 0 ? NULL : args->file;
    const char *name = args->sql ? "the argument" : file ? file : "standard input";
    struct script_statement statement;
    enum script_step step;
    size_t count = 0;

    error_set(err, "the argument is larger than the limit of %zu bytes", text->limit);
    if (args->sql)
        buf_adds(text, args->sql);
    if (args->sql ? text->failed : !input_read(file, text, err))
        return false;
    if (!script_start(script, text->data, text->len, err)) {
        error_set(err, "%s, line %zu: %s", name, script->line, err->text);
        return false;
    }
    struct script ahead = *script;
    while ((step = script_next(&ahead, &statement)) == SCRIPT_STATEMENT)
        count++;
    if (step == SCRIPT_UNCLOSED)
        error_set(err, "%s, line %zu: a quote or comment is never closed", name, ahead.line);
    else if (count == 0)
        error_set(err, "%s holds no statement", name);
    return step == SCRIPT_END && count > 0;
}

/* Takes the address, and whether TLS is required, from the server's own settings. */
static bool read_config(const char *path, struct dry_run_login *login)
{
    settings_auto_t *settings = cli_load_settings(path, SETTINGS_FOR_CLIENT);
    char *host = login->address.host;

    if (!settings)
        return false;
    login->address = settings->listen;
    login->tls |= settings->clients.tls.mode == SETTINGS_TLS_REQUIRED;
    if (strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0)
        g_strlcpy(host, host[0] == ':' ? "::1" : "127.0.0.1", ADDRESS_HOST_SIZE);
    if (login->address.port == 0)
        cli_fail("%s lets the server pick its port; give it with --connect", path);
    return login->address.port != 0;
}

static enum cli_status connect_and_explain(const struct arguments *args, struct dry_run_login login)
{
    buf_auto_t text = {.limit = INPUT_LIMIT}, password = {.limit = PASSWORD_LIMIT};
    struct script script;
    struct error err;

    if (!read_script(args, &text, &script, &err) ||
        !cli_read_password(args->password_file, &password, &login.password, &err))
        return cli_fail("%s", err.text);
    struct dry_run *run = dry_run_open(&login, &err);
    enum cli_status status = run ? explain_all(run, &script, args) : cli_fail("%s", err.text);
    dry_run_close(run);
    return status;
}

/* What is wrong with the arguments, or NULL. */
static const char *misuse(const struct arguments *args)
{
    if (args->sql && args->file)
        return "give either a statement or --file, not both";
    if (!args->sql && !args->file && isatty(STDIN_FILENO))
        return "give a statement, or a file of them with --file";
    if (args->config && args->connect)
        return "give either --config or --connect, not both";
    if (args->expect && strcmp(args->expect, "kylin") != 0 &&
        strcmp(args->expect, "starrocks") != 0 && strcmp(args->expect, "split") != 0)
        return "--expect takes kylin, split or starrocks";
    return args->user ? NULL : "--user is required: routes depend on a user's permissions";
}

static enum cli_status run(const struct cli_command *command, int argc, char **argv)
{
    struct arguments args = {0};
    const struct cli_option options[] = {
        {"file", "FILE", "statements separated by semicolons; - is standard input", &args.file},
        {"user", "NAME", "a StarRocks account; its password is in $" CLI_PASSWORD_VARIABLE,
         &args.user},
        {"password-file", "FILE", "read the password from this file instead", &args.password_file},
        {"database", "NAME", "the current database", &args.database},
        {"config", "FILE", "find the server in its settings (default " CLI_DEFAULT_CONFIG ")",
         &args.config},
        {"connect", "HOST:PORT", "the server, instead of --config (default 127.0.0.1:9033)",
         &args.connect},
        {"tls", NULL, "require TLS, and verify the server's certificate", &args.tls},
        {"ca-file", "FILE", "the authority to trust; implies --tls", &args.ca_file},
        {"expect", "ENGINE", "exit with status 3 if a query would go elsewhere", &args.expect},
        {"json", NULL, "one JSON object a line", &args.json},
        {0},
    };
    enum cli_status status;
    struct error err;

    if (!cli_parse(command, options, argc, argv, &args.sql, &status))
        return status;
    /* No statement is also the name of a file, and a name explained as SQL would help nobody. */
    if (args.sql && !args.file &&
        (strcmp(args.sql, "-") == 0 || access(args.sql, F_OK) == 0 ||
         (g_str_has_suffix(args.sql, ".sql") && !strpbrk(args.sql, " \t\n")))) {
        args.file = args.sql;
        args.sql = NULL;
    }
    if (misuse(&args))
        return cli_usage(command, "%s", misuse(&args));

    struct dry_run_login login = {
        .address = {"127.0.0.1", SETTINGS_PORT},
        .user = args.user,
        .database = args.database,
        .tls = args.tls || args.ca_file,
        .ca_file = args.ca_file,
    };
    if (args.connect && !address_parse(args.connect, false, SETTINGS_PORT, &login.address, &err))
        return cli_usage(command, "--connect: %s", err.text);
    if (!args.connect)
        args.config = cli_find_config(args.config);
    if (args.config && !read_config(args.config, &login))
        return CLI_FAILED;
    return connect_and_explain(&args, login);
}

const struct cli_command cli_explain = {
    .name = "explain",
    .summary = "say where statements would go, without running them",
    .usage = "Usage: turnout explain --user NAME [OPTION]... [SQL | [--file] FILE]\n"
             "\n"
             "Asks a running turnout for the route of each statement, and runs none of them. With\n"
             "neither SQL nor a file, reads standard input.\n",
    .run = run,
};
