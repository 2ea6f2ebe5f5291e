#include "router/cli/cli.h"

#include "router/cli/listing.h"
#include "router/history/filter.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum {
    OUTPUT_LIMIT = 8 << 20,
    FOLLOW_MS = 200,
};

/* An option that is a filter, and the filter's name. */
static const struct {
    const char *option, *filter, *value, *help;
} filters[] = {
    {"search", "search", "TEXT", "SQL that contains TEXT, or the query with this id"},
    {"from", "from", "TIME", "arrived at TIME or later"},
    {"to", "to", "TIME", "arrived before TIME"},
    {"running-at", "running_at", "TIME", "under way at TIME, finished or not"},
    {"user", "user", "NAME", "logged in as NAME, or acting as NAME"},
    {"engine", "engine", "NAME", "answered by kylin, starrocks, split or none"},
    {"reason", "reason", "CODE", "with this reason"},
    {"kind", "kind", "KIND", "query, execute, prepare, command, login, cancel, policy or gap"},
    {"outcome", "outcome", "NAME", "ok, error, running or unfinished"},
    {"table", "table", "NAME", "naming this table, with its database or without"},
    {"database", "database", "NAME", "in this current database"},
    {"application", "application", "NAME", "from this application"},
    {"connection", "connection_id", "ID", "on this connection"},
    {"fingerprint", "fingerprint", "HEX", "of this shape"},
    {"rule", "rule", "NAME", "decided by this rule"},
    {"model", "model", "NAME", "answered from this model"},
    {"index", "index", "ID", "answered from this index"},
    {"min-ms", "min_duration_ms", "N", "that took N milliseconds or more"},
};

struct arguments {
    const char *config, *data_dir, *limit, *order, *follow, *verbose, *json, *csv;
    const char *ddl, *ddl_from;
    const char *filters[COUNT_OF(filters)];
};

static bool print_record(const struct record_row *row, void *arg)
{
    struct listing *listing = arg;

    listing_add(listing, row);
    return cli_print(&listing->out);
}

/* Ends when the output does, even if there is nothing to write. */
static bool follow(const char *path, struct search *search, struct listing *listing,
                   struct error *err)
{
    struct pollfd output = {.fd = STDOUT_FILENO};

    search->limit = 0;
    search->only_recorded = true;
    while (cli_print(&listing->out) && cli_flush() && poll(&output, 1, FOLLOW_MS) <= 0) {
        search->after = search->end->last_id;
        if (!search_run(path, search, err))
            return false;
    }
    return true;
}

static enum cli_status list(const char *path, struct search search, const struct arguments *given)
{
    struct listing listing = {.style = given->json      ? LISTING_JSON
                                       : given->csv     ? LISTING_CSV
                                       : given->verbose ? LISTING_VERBOSE
                                                        : LISTING_TABLE,
                              .out.limit = OUTPUT_LIMIT};
    struct search_end end = {0};
    struct error err;

    search.arg = &listing;
    search.end = &end;
    search.only_recorded = given->follow;
    listing_start(&listing);
    bool ok = search_run(path, &search, &err) &&
              (!given->follow || follow(path, &search, &listing, &err));
    if (ok)
        cli_print(&listing.out);
    if (ok && listing.count == 0 && !given->json && !given->csv && !given->follow)
        fputs("No statements found.\n", stderr);
    else if (ok && !given->limit && !given->follow && end.next)
        fprintf(stderr, "These are the newest %zu; --limit 0 gives all.\n", listing.count);
    buf_free(&listing.out);
    return ok ? CLI_OK : cli_fail("%s", err.text);
}

static enum cli_status print_ddl(const struct settings *settings, int from_format)
{
    const struct ship_config *ship = settings ? &settings->history.ship : NULL;
    bool named = ship && ship->url_count > 0;
    const char *database = named ? ship->database : NULL;
    const char *table = named ? ship->table : SHIP_DEFAULT_TABLE;
    buf_auto_t out = {.limit = OUTPUT_LIMIT};

    if (from_format)
        ship_write_upgrade(database, table, from_format, &out);
    else
        ship_write_ddl(database, table, &out);
    cli_print(&out);
    return CLI_OK;
}

static enum cli_status read_search(const struct cli_command *command, const struct arguments *given,
                                   struct search *search)
{
    struct error err;

    /* An export, or the answer to what was running, must not silently end at 50. */
    search->limit = given->csv || given->json ? 0 : 50;
    if (given->config && given->data_dir)
        return cli_usage(command, "give either --config or --data-dir, not both");
    if (!!given->json + !!given->csv + !!given->verbose > 1)
        return cli_usage(command, "give only one of --verbose, --json and --csv");
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        g_autofree char *label = g_strconcat("--", filters[i].option, NULL);
        if (!filter_set(search, filters[i].filter, label, given->filters[i], &err))
            return cli_usage(command, "%s", err.text);
    }
    if (search->running_from)
        search->limit = 0;
    if (given->follow)
        search->limit = 10;
    if (given->limit &&
        !g_ascii_string_to_signed(given->limit, 10, 0, INT64_MAX, &search->limit, NULL))
        return cli_usage(command, "--limit takes a whole number, not '%s'", given->limit);
    if (!filter_set_order(search, "--order", given->order, &err))
        return cli_usage(command, "%s", err.text);
    if (given->follow &&
        (search->order != SEARCH_NEWEST || g_strcmp0(search->outcome, "running") == 0))
        return cli_usage(command, "--follow lists statements as they end, and in that order");
    return CLI_OK;
}

static enum cli_status run(const struct cli_command *command, int argc, char **argv)
{
    enum {
        PLAIN_OPTIONS = 10
    };
    struct arguments given = {0};
    struct cli_option options[PLAIN_OPTIONS + COUNT_OF(filters) + 1] = {
        {"config", "FILE", "the server's settings (default " CLI_DEFAULT_CONFIG ")", &given.config},
        {"data-dir", "DIR", "the server's data folder, instead of --config", &given.data_dir},
        {"limit", "N", "at most N; 0 for all (default 50, or all for an export)", &given.limit},
        {"order", "NAME", "newest, or the greatest by duration, rows or bytes", &given.order},
        {"follow", NULL, "go on listing statements as they end", &given.follow},
        {"verbose", NULL, "show every field", &given.verbose},
        {"json", NULL, "export JSON Lines", &given.json},
        {"csv", NULL, "export CSV that is safe to open in a spreadsheet", &given.csv},
        {"ddl", NULL, "print the CREATE TABLE for history.ship, and nothing else", &given.ddl},
        {"ddl-from", "FORMAT", "print what upgrades such a table from FORMAT", &given.ddl_from},
    };
    struct search search = {.oldest_first = true, .found = print_record};
    settings_auto_t *settings = NULL;
    enum cli_status status;
    gint64 format = 0;

    for (size_t i = 0; i < COUNT_OF(filters); i++)
        options[PLAIN_OPTIONS + i] = (struct cli_option){filters[i].option, filters[i].value,
                                                         filters[i].help, &given.filters[i]};
    if (!cli_parse(command, options, argc, argv, NULL, &status) ||
        (status = read_search(command, &given, &search)) != CLI_OK)
        return status;
    if (given.ddl_from &&
        !g_ascii_string_to_signed(given.ddl_from, 10, 1, SHIP_FORMAT, &format, NULL))
        return cli_usage(command, "--ddl-from takes a format from 1 to %d, not '%s'", SHIP_FORMAT,
                         given.ddl_from);

    /* With neither, look where `turnout serve` would have put it, in either of its forms. */
    const char *config = given.data_dir ? NULL : cli_find_config(given.config);
    if (config && !(settings = cli_load_settings(config, SETTINGS_FOR_CLIENT)))
        return CLI_FAILED;
    g_autofree char *path =
        settings ? g_strdup(settings->history.path)
                 : g_build_filename(given.data_dir ? given.data_dir : SETTINGS_DATA_DIR,
                                    HISTORY_FILE_NAME, NULL);
    return given.ddl || format ? print_ddl(settings, (int)format) : list(path, search, &given);
}

const struct cli_command cli_history = {
    .name = "history",
    .summary = "list past statements, with the engine that answered and why",
    .usage = "Usage: turnout history [--config FILE | --data-dir DIR] [OPTION]...\n"
             "\n"
             "Lists the newest statements, oldest first. The server may be running or not.\n"
             "A TIME is 2026-01-31T10:42 or 10:42, in UTC unless +08:00 or the like follows,\n"
             "or an age such as 15m, 2h or 7d.\n",
    .run = run,
};
