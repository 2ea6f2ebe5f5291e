#include "common/clock.h"
#include "common/escape.h"
#include "common/json_member.h"
#include "router/cli/cli.h"
#include "router/history/time_parse.h"
#include "router/upkeep/advisor.h"
#include "router/verify/standalone.h"

#include <glib.h>
#include <stdio.h>
#include <string.h>

#define CHECK_WAIT (5 * US_PER_MINUTE)

enum {
    SQL_WIDTH = 100,
    SHOWN_SHAPES = 3,
    SHOWN_UNUSED = 20,
};

static char *describe_load(const json_t *object, const char *count_key, const char *time_key)
{
    long long count = member_integer(object, count_key);
    double ms = (double)member_integer(object, time_key) / US_PER_MS;

    return g_strdup_printf("%lld %s, %.1f %s", count, count == 1 ? "query" : "queries",
                           ms < 1000 ? ms : ms / 1000, ms < 1000 ? "ms" : "s");
}

static void print_shape(const json_t *shape)
{
    g_autofree char *load = describe_load(shape, "queries", "starrocks_us");
    g_autofree char *sql =
        g_strstrip(g_strdelimit(g_strdup(member_text(shape, "sql")), "\t\r\n", ' '));
    size_t len = escape_cut(sql, strlen(sql), SQL_WIDTH);

    cli_print_line("   %s: %.*s%s", load, (int)len, sql, sql[len] ? "…" : "");
}

static void print_request(const json_t *request)
{
    const json_t *body = json_object_get(request, "body");
    g_autofree char *text = json_object_size(body) ? json_dumps(body, JSON_COMPACT) : NULL;

    cli_print_line("   %s %s", member_text(request, "method"), member_text(request, "path"));
    if (text)
        cli_print_line("     %s", text);
}

static void print_proposal(size_t rank, const json_t *proposal)
{
    g_autofree char *load = describe_load(proposal, "queries", "starrocks_us");
    const json_t *shapes = json_object_get(proposal, "fingerprints"), *item;
    size_t i;

    cli_print_line("%zu. Model %s.%s: %s", rank, member_text(proposal, "project"),
                   member_text(proposal, "model"), member_text(proposal, "summary"));
    cli_print_line("   Would take over %s, such as", load);
    for (i = 0; i < MIN(json_array_size(shapes), SHOWN_SHAPES); i++)
        print_shape(json_array_get(shapes, i));
    json_array_foreach (json_object_get(proposal, "requests"), i, item)
        print_request(item);
    putchar('\n');
}

static void print_unused(const json_t *unused)
{
    size_t count = json_array_size(unused);

    if (count)
        printf("\nIndexes that no query through turnout read:\n");
    for (size_t i = 0; i < MIN(count, SHOWN_UNUSED); i++) {
        const json_t *item = json_array_get(unused, i);
        g_autofree char *size = g_format_size((guint64)member_integer(item, "bytes"));
        cli_print_line("   %s.%s, index %lld, %s", member_text(item, "project"),
                       member_text(item, "model"), member_integer(item, "index"), size);
    }
    if (count > SHOWN_UNUSED)
        printf("   and %zu more; --json lists them\n", count - SHOWN_UNUSED);
}

static void print_advice(const json_t *advice)
{
    g_autofree char *load = describe_load(advice, "missed_queries", "missed_us");
    const json_t *proposals = json_object_get(advice, "proposals"), *item;
    size_t i;

    printf("Missed since %.16s UTC: %s on StarRocks.%s\n\n", member_text(advice, "since"), load,
           json_is_true(json_object_get(advice, "complete")) ? ""
                                                             : " Only the heaviest were examined.");
    json_array_foreach (proposals, i, item)
        print_proposal(i + 1, item);
    if (json_array_size(proposals))
        cli_print_line(
            "Send each request with 'Accept: %s', or apply a proposal in the dashboard.",
            member_text(
                json_array_get(json_object_get(json_array_get(proposals, 0), "requests"), 0),
                "accept"));
    else
        printf("No build would move a query to Kylin.\n");
    json_array_foreach (json_object_get(advice, "obstacles"), i, item) {
        if (i == 0)
            printf("\nMisses that no build would move:\n");
        print_shape(item);
        cli_print_line("     %s: %s", member_text(item, "reason"), member_text(item, "detail"));
    }
    print_unused(json_object_get(advice, "unused"));
}

static json_t *advise(struct standalone *engines, struct advisor_request request, struct error *err)
{
    if (!standalone_await_catalog(engines)) {
        error_set(err, "cannot load Kylin's models: %s", engines->loader.trouble.text);
        return NULL;
    }
    if (!standalone_await_sources(engines, CHECK_WAIT)) {
        error_set(err, "cannot read the models' tables in StarRocks; try 'turnout doctor'");
        return NULL;
    }
    request.sources = engines->sources;
    request.time_zone = engines->loader.time_zone;
    return advisor_run(&request, err);
}

static enum cli_status advise_and_print(const struct settings *settings,
                                        struct advisor_request request, bool as_json)
{
    struct standalone engines;
    struct error err;

    request.history_path = settings->history.path;
    if (!settings->kylin.node_count)
        return cli_fail("the settings name no Kylin, so there is nothing to advise on");
    if (!g_file_test(request.history_path, G_FILE_TEST_EXISTS))
        return cli_fail("there is no history at %s yet, or this user cannot see it",
                        request.history_path);
    json_auto_t *advice =
        standalone_start(&engines, settings, true, &err) ? advise(&engines, request, &err) : NULL;
    standalone_stop(&engines);
    if (!advice)
        return cli_fail("%s", err.text);
    if (as_json) {
        g_autofree char *text = json_dumps(advice, JSON_INDENT(2) | JSON_ENSURE_ASCII);
        g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
        for (char **line = lines; *line; line++)
            cli_print_line("%s", *line);
    } else {
        print_advice(advice);
    }
    return CLI_OK;
}

static enum cli_status run(const struct cli_command *command, int argc, char **argv)
{
    const char *config = NULL, *since = NULL, *limit = NULL, *json = NULL;
    const struct cli_option options[] = {
        {"config", "FILE", "the settings (default " CLI_DEFAULT_CONFIG ")", &config},
        {"since", "TIME", "a time, or an age such as 24h (default " ADVISOR_DEFAULT_SINCE ")",
         &since},
        {"limit", "N", "the most proposals (default 10)", &limit},
        {"json", NULL, "the answer of GET /api/advisor", &json},
        {0},
    };
    struct advisor_request request = {.limit = ADVISOR_DEFAULT_PROPOSALS};
    enum cli_status status;
    struct period period;
    struct error err;

    if (!cli_parse(command, options, argc, argv, NULL, &status))
        return status;
    if (!time_parse("--since", since ? since : ADVISOR_DEFAULT_SINCE, clock_unix_us(), &period,
                    &err))
        return cli_usage(command, "%s", err.text);
    if (limit &&
        !g_ascii_string_to_signed(limit, 10, 1, ADVISOR_MAX_PROPOSALS, &request.limit, NULL))
        return cli_usage(command, "--limit takes a number from 1 to %d", ADVISOR_MAX_PROPOSALS);
    request.since = MAX(period.from, 1);

    settings_auto_t *settings = cli_load_settings(config, SETTINGS_FOR_SERVER);
    return settings ? advise_and_print(settings, request, json) : CLI_FAILED;
}

const struct cli_command cli_advise = {
    .name = "advise",
    .summary = "propose the builds that would move the most time to Kylin",
    .usage =
        "Usage: turnout advise [--config FILE] [--since TIME] [--limit N] [--json]\n"
        "\n"
        "Reads the history, Kylin's models and their tables in StarRocks, and prints the\n"
        "indexes and segments worth building, with the request for each. Changes nothing, and\n"
        "needs no running server.\n",
    .run = run,
};
