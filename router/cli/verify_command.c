#include "router/cli/cli.h"

#include "common/civil.h"
#include "common/escape.h"
#include "policy/catalog/partition_format.h"
#include "router/runtime/json_values.h"
#include "router/verify/standalone.h"
#include "router/verify/verify_steps.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    HEADING_LIMIT = 64 << 10,
};

static const char *const status_codes[VERIFY_STATUS_COUNT] = {"same", "skipped", "failed",
                                                              "different"};
static const char *const outcome_codes[] = {[TOTALS_SAME] = "same",
                                            [TOTALS_DIFFERENT] = "different",
                                            [TOTALS_UNREACHED] = "unreached",
                                            [TOTALS_FAILED] = "failed"};

static json_t *finding_json(const struct totals_finding *finding)
{
    json_t *differences = json_array();

    for (size_t i = 0; i < finding->difference_count; i++) {
        const struct totals_difference *d = &finding->differences[i];
        json_array_append_new(
            differences, json_pack("{so so so}", "measure", value_text(d->measure), "kylin",
                                   value_text(d->kylin), "starrocks", value_text(d->starrocks)));
    }
    return json_pack("{sI ss sI so so}", "index", (json_int_t)finding->index, "status",
                     outcome_codes[finding->outcome], "measures", (json_int_t)finding->compared,
                     "detail", value_text(finding->detail.text), "differences", differences);
}

static json_t *step_json(unsigned number, unsigned count, const struct verify_step *step,
                         const struct verify_result *result)
{
    static const struct catalog_segment none = {.range = {INT64_MIN, INT64_MAX}};
    const struct catalog_segment *segment = step->segment ? step->segment : &none;
    const struct index_totals *totals = result->totals;
    json_t *indexes = json_array();

    for (size_t i = 0; totals && i < totals->finding_count; i++)
        json_array_append_new(indexes, finding_json(&totals->findings[i]));
    return json_pack(
        "{si si so so so so so so ss so so so so}", "step", number, "steps", count, "project",
        value_text(step->source->model->project->name), "model",
        value_text(step->source->model->name), "segment", value_text(segment->name), "segment_id",
        value_text(segment->id), "start", value_bound(segment->range.start), "end",
        value_bound(segment->range.end), "status", status_codes[result->status], "detail",
        value_text(result->detail.text), "source_rows",
        totals ? json_integer(totals->source_rows) : json_null(), "built_rows",
        value_integer_if(result->built_rows >= 0, result->built_rows), "indexes", indexes);
}

/* The caller calls g_free(). */
static char *heading_of(unsigned number, unsigned count, const struct verify_step *step)
{
    const struct catalog_model *model = step->source->model;
    char text[PARTITION_TEXT_SIZE];
    const char *rows = step->segment ? "full build" : "all segments together";

    if (step->segment && step->segment->range.start != INT64_MIN)
        rows = partition_format_describe(step->segment->range, text);
    else if (index_totals_obstacle(step->source))
        rows = "";
    return g_strdup_printf("[%u/%u] %s/%s%s%s", number, count, model->project->name, model->name,
                           *rows ? " " : "", rows);
}

static void print_finding(const struct totals_finding *finding)
{
    long long index = finding->index;

    if (finding->outcome == TOTALS_FAILED || finding->outcome == TOTALS_UNREACHED)
        cli_print_line("    index %lld is not compared: %s", index, finding->detail.text);
    for (size_t i = 0; i < finding->difference_count; i++) {
        const struct totals_difference *d = &finding->differences[i];
        cli_print_line("    index %lld: %s is %s in Kylin and %s in the source", index, d->measure,
                       d->kylin ? d->kylin : "NULL", d->starrocks ? d->starrocks : "NULL");
    }
}

static bool print_step(const char *heading, const struct verify_result *result)
{
    const struct index_totals *totals = result->totals;
    size_t count = totals ? totals->finding_count : 0, compared = 0;

    for (size_t i = 0; i < count; i++)
        compared += totals->findings[i].compared > 0;
    bool printed = totals ? cli_print_line("%s: %s (%lld rows, %zu of %zu indexes compared)",
                                           heading, status_codes[result->status],
                                           (long long)totals->source_rows, compared, count)
                          : cli_print_line("%s: %s", heading, status_codes[result->status]);
    if (result->detail.text[0])
        cli_print_line("    %s", result->detail.text);
    for (size_t i = 0; i < count; i++)
        print_finding(&totals->findings[i]);
    return printed;
}

/* A scan can take minutes, so a person is shown the one that is running. */
static void show_progress(const char *heading)
{
    buf_auto_t plain = {.limit = HEADING_LIMIT};

    escape_plain(&plain, heading, strlen(heading));
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "\r\033[K%s%s", plain.len ? plain.data : "", plain.len ? " ..." : "");
}

static enum cli_status run_steps(struct standalone *engines, const struct verify_filter *filter,
                                 bool json)
{
    int64_t timeout = engines->settings.freshness.scan_timeout;
    g_autoptr(GArray) steps = standalone_await_sources(engines, timeout)
                                  ? verify_steps_list(engines->sources, filter)
                                  : NULL;
    unsigned done = 0, counts[VERIFY_STATUS_COUNT] = {0};

    if (!steps || !steps->len)
        return cli_fail(
            "no segment of the mapped projects matches; 'turnout doctor' lists the models");
    for (bool go_on = true; go_on && done < steps->len;) {
        const struct verify_step *step = &g_array_index(steps, struct verify_step, done++);
        g_autofree char *heading = heading_of(done, steps->len, step);
        show_progress(heading);
        struct verify_result result = verify_step_run(engines->client, step, filter, timeout);
        show_progress("");
        counts[result.status]++;
        go_on = json ? cli_print_json(step_json(done, steps->len, step, &result))
                     : print_step(heading, &result);
        index_totals_free(result.totals);
    }
    if (!json)
        printf("\n%u same, %u different, %u failed, %u skipped\n", counts[VERIFY_SAME],
               counts[VERIFY_DIFFERENT], counts[VERIFY_FAILED], counts[VERIFY_SKIPPED]);
    if (counts[VERIFY_DIFFERENT])
        return CLI_FINDINGS;
    return counts[VERIFY_FAILED] || !counts[VERIFY_SAME] || done < steps->len ? CLI_INCOMPLETE
                                                                              : CLI_OK;
}

static enum cli_status verify(struct standalone *engines, const struct verify_filter *filter,
                              bool json)
{
    struct starrocks_request trial = {.sql = "SELECT 1", .max_rows = 1, .timeout = US_PER_MINUTE};
    const char *warning = engines->loader.warning.text;
    struct error err;
    rows_auto_t *rows = engine_client_ask_starrocks(engines->client, &trial, &err);

    if (!rows)
        return cli_fail("%s", err.text);
    if (!standalone_await_catalog(engines))
        return cli_fail("cannot load Kylin's catalog: %s", engines->loader.trouble.text);
    if (*warning)
        cli_fail("warning: %s", warning);
    enum cli_status status = run_steps(engines, filter, json);
    return status == CLI_OK && *warning && !filter->project && !filter->model ? CLI_INCOMPLETE
                                                                              : status;
}

static enum cli_status start_and_verify(const struct settings *settings,
                                        const struct verify_filter *filter, bool json)
{
    struct standalone engines;
    struct error err;

    if (!settings->kylin.node_count)
        return cli_fail("the settings name no Kylin server");
    enum cli_status status = standalone_start(&engines, settings, false, &err)
                                 ? verify(&engines, filter, json)
                                 : cli_fail("%s", err.text);
    standalone_stop(&engines);
    return status;
}

static bool read_date(const char *text, int64_t *time)
{
    g_autofree char *spaced = text ? g_strdelimit(g_strdup(text), "T", ' ') : NULL;
    return !spaced || civil_parse(spaced, strlen(spaced), time, NULL);
}

static enum cli_status run(const struct cli_command *command, int argc, char **argv)
{
    struct verify_filter filter = {.range = {INT64_MIN, INT64_MAX}, .index = -1};
    const char *config = NULL, *from = NULL, *to = NULL, *index = NULL, *json = NULL;
    const struct cli_option options[] = {
        {"config", "FILE", "the settings (default " CLI_DEFAULT_CONFIG ")", &config},
        {"project", "NAME", "only this Kylin project", &filter.project},
        {"model", "NAME", "only this model", &filter.model},
        {"index", "ID", "only this index", &index},
        {"segment", "NAME", "only the segment with this name or id", &filter.segment},
        {"from", "DATE", "only segments that end after this, such as 2026-01-31", &from},
        {"to", "DATE", "only segments that start before this", &to},
        {"json", NULL, "one JSON object a line", &json},
        {0},
    };
    enum cli_status status;

    if (!cli_parse(command, options, argc, argv, NULL, &status))
        return status;
    if (!read_date(from, &filter.range.start) || !read_date(to, &filter.range.end))
        return cli_usage(command, "--from and --to take YYYY-MM-DD or 'YYYY-MM-DD hh:mm:ss'");
    if (filter.range.start >= filter.range.end)
        return cli_usage(command, "--from must be earlier than --to");
    if (index && !g_ascii_string_to_signed(index, 10, 0, INT64_MAX, &filter.index, NULL))
        return cli_usage(command, "--index takes the number of an index");

    settings_auto_t *settings = cli_load_settings(config, SETTINGS_FOR_SERVER);
    return settings ? start_and_verify(settings, &filter, json) : CLI_FAILED;
}

const struct cli_command cli_verify = {
    .name = "verify",
    .summary = "compare Kylin's segments with their source",
    .usage =
        "Usage: turnout verify [OPTION]...\n"
        "\n"
        "Scans each segment's rows in StarRocks, and compares their count and totals with those\n"
        "of each index. It changes nothing, and needs no running server.\n"
        "\n"
        "Exit status: 0 all same, 1 could not start, 4 a difference, 5 not all was compared.\n",
    .run = run,
};
