#include "router/cli/cli.h"

#include "common/civil.h"
#include "common/escape.h"
#include "policy/catalog/partition_format.h"
#include "router/verify/audit.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    OUTPUT_LIMIT = 64 << 20,
};

static const char *const status_codes[AUDIT_STATUS_COUNT] = {"same", "skipped", "failed",
                                                             "different"};
static const char *const outcome_codes[] = {[TOTALS_SAME] = "same",
                                            [TOTALS_DIFFERENT] = "different",
                                            [TOTALS_UNREACHED] = "unreached",
                                            [TOTALS_FAILED] = "failed"};

struct report {
    bool json;
    struct buf out;
    unsigned done, total, counts[AUDIT_STATUS_COUNT];
};

static void add_plain(struct buf *out, const char *before, const char *text)
{
    buf_adds(out, before);
    escape_plain(out, text, strlen(text));
}

static void add_json(struct buf *out, const char *before, const char *text)
{
    buf_adds(out, before);
    if (text && *text)
        escape_json(out, text, strlen(text));
    else
        buf_adds(out, "null");
}

static void add_json_count(struct buf *out, const char *before, int64_t count)
{
    buf_adds(out, before);
    buf_addf(out, count < 0 ? "null" : "%lld", (long long)count);
}

static const char *bound_text(const struct catalog_segment *segment, bool end,
                              char text[CIVIL_TEXT_SIZE])
{
    if (!segment || segment->range.start == INT64_MIN)
        return NULL;
    int64_t bound = end ? segment->range.end : segment->range.start;
    return civil_format(bound, bound % US_PER_DAY != 0, text);
}

static void add_index_json(struct buf *out, const struct audit_index *index)
{
    const struct totals_finding *finding = &index->finding;

    buf_addf(out, "{\"index\":%lld,\"status\":\"%s\",\"measures\":%zu", (long long)index->id,
             outcome_codes[finding->outcome], finding->compared);
    add_json(out, ",\"detail\":", finding->detail.text);
    buf_adds(out, ",\"differences\":[");
    for (unsigned i = 0; i < finding->differences->len; i++) {
        const struct totals_difference *d =
            &g_array_index(finding->differences, struct totals_difference, i);
        add_json(out, i ? ",{\"measure\":" : "{\"measure\":", d->measure);
        add_json(out, ",\"kylin\":", d->kylin);
        add_json(out, ",\"starrocks\":", d->starrocks);
        buf_addc(out, '}');
    }
    buf_adds(out, "]}");
}

static void add_step_json(struct report *r, const struct audit_step *step,
                          const struct audit_result *result)
{
    struct buf *out = &r->out;
    char text[CIVIL_TEXT_SIZE];

    buf_addf(out, "{\"step\":%u,\"steps\":%u", r->done, r->total);
    add_json(out, ",\"project\":", step->source->model->project->name);
    add_json(out, ",\"model\":", step->source->model->name);
    add_json(out, ",\"segment\":", step->segment ? step->segment->name : NULL);
    add_json(out, ",\"segment_id\":", step->segment ? step->segment->id : NULL);
    add_json(out, ",\"start\":", bound_text(step->segment, false, text));
    add_json(out, ",\"end\":", bound_text(step->segment, true, text));
    add_json(out, ",\"status\":", status_codes[result->status]);
    add_json(out, ",\"detail\":", result->detail.text);
    add_json_count(out, ",\"source_rows\":", result->source_rows);
    add_json_count(out, ",\"built_rows\":", result->built_rows);
    buf_adds(out, ",\"indexes\":[");
    for (unsigned i = 0; i < result->indexes->len; i++) {
        buf_adds(out, i ? "," : "");
        add_index_json(out, &g_array_index(result->indexes, struct audit_index, i));
    }
    buf_adds(out, "]}\n");
}

static void add_heading(struct report *r, const struct audit_step *step)
{
    char text[PARTITION_TEXT_SIZE];

    buf_addf(&r->out, "[%u/%u] ", r->done, r->total);
    add_plain(&r->out, "", step->source->model->project->name);
    add_plain(&r->out, "/", step->source->model->name);
    if (step->segment && step->segment->range.start != INT64_MIN)
        buf_addf(&r->out, " %s", partition_format_describe(step->segment->range, text));
    else if (!totals_obstacle(step->source))
        buf_adds(&r->out, step->segment ? " full build" : " all segments together");
}

static void add_index_text(struct buf *out, const struct audit_index *index)
{
    const struct totals_finding *finding = &index->finding;

    if (finding->outcome == TOTALS_FAILED || finding->outcome == TOTALS_UNREACHED) {
        buf_addf(out, "    index %lld is not compared", (long long)index->id);
        add_plain(out, ": ", finding->detail.text);
        buf_addc(out, '\n');
    }
    for (unsigned i = 0; i < finding->differences->len; i++) {
        const struct totals_difference *d =
            &g_array_index(finding->differences, struct totals_difference, i);
        buf_addf(out, "    index %lld", (long long)index->id);
        add_plain(out, ": ", d->measure);
        add_plain(out, " is ", d->kylin ? d->kylin : "NULL");
        add_plain(out, " in Kylin and ", d->starrocks ? d->starrocks : "NULL");
        buf_adds(out, " in the source\n");
    }
}

static void add_step_text(struct report *r, const struct audit_step *step,
                          const struct audit_result *result)
{
    unsigned compared = 0;

    for (unsigned i = 0; i < result->indexes->len; i++)
        compared += g_array_index(result->indexes, struct audit_index, i).finding.compared > 0;
    add_heading(r, step);
    buf_addf(&r->out, ": %s", status_codes[result->status]);
    if (result->source_rows >= 0)
        buf_addf(&r->out, " (%lld rows, %u of %u indexes compared)", (long long)result->source_rows,
                 compared, result->indexes->len);
    if (result->detail.text[0])
        add_plain(&r->out, "\n    ", result->detail.text);
    buf_addc(&r->out, '\n');
    for (unsigned i = 0; i < result->indexes->len; i++)
        add_index_text(&r->out, &g_array_index(result->indexes, struct audit_index, i));
}

/* A scan can take minutes, so a person is shown the one that is running. */
static void show_progress(struct report *r, const struct audit_step *step)
{
    if (!isatty(STDERR_FILENO))
        return;
    if (step)
        add_heading(r, step);
    fprintf(stderr, "\r\033[K%s%s", step && r->out.data ? r->out.data : "", step ? " ..." : "");
    buf_clear(&r->out);
}

static enum cli_status audit_all(struct engines *engines, const GArray *steps,
                                 const struct audit_filter *filter, bool json)
{
    struct report r = {.json = json, .out.limit = OUTPUT_LIMIT, .total = steps->len};

    for (bool go_on = true; go_on && r.done < r.total;) {
        const struct audit_step *step = &g_array_index(steps, struct audit_step, r.done++);
        show_progress(&r, step);
        struct audit_result result =
            audit_run(engines, step, filter, engines->settings.freshness.scan_timeout);
        show_progress(&r, NULL);
        r.counts[result.status]++;
        (json ? add_step_json : add_step_text)(&r, step, &result);
        audit_result_clear(&result);
        go_on = cli_print(&r.out) && fflush(stdout) == 0;
    }
    if (!json)
        buf_addf(&r.out, "\n%u same, %u different, %u failed, %u skipped\n", r.counts[AUDIT_SAME],
                 r.counts[AUDIT_DIFFERENT], r.counts[AUDIT_FAILED], r.counts[AUDIT_SKIPPED]);
    cli_print(&r.out);
    buf_free(&r.out);
    if (r.counts[AUDIT_DIFFERENT])
        return CLI_FINDINGS;
    return r.counts[AUDIT_FAILED] || !r.counts[AUDIT_SAME] || r.done < r.total ? CLI_INCOMPLETE
                                                                               : CLI_OK;
}

static enum cli_status audit_sources(struct engines *engines, const struct audit_filter *filter,
                                     bool json)
{
    struct sources *sources =
        engines_await_sources(engines, engines->settings.freshness.scan_timeout);
    g_autoptr(GArray) steps = sources ? audit_steps(sources, filter) : NULL;
    enum cli_status status =
        steps && steps->len
            ? audit_all(engines, steps, filter, json)
            : cli_fail(
                  "no segment of the mapped projects matches; 'turnout doctor' lists the models");

    sources_unref(sources);
    return status;
}

static enum cli_status verify(const struct settings *settings, const struct audit_filter *filter,
                              bool json)
{
    struct kylin_loader_status loaded;
    struct catalog *catalog = NULL;
    struct connection *conn = NULL;
    enum cli_status status;
    struct engines engines;
    struct error err;

    if (!engines_start(&engines, settings, false, &err) ||
        !(conn = engines_connect(&engines, NULL, 1, US_PER_MINUTE, &err))) {
        status = cli_fail("%s", err.text);
    } else if (!(catalog = engines_await_catalog(&engines, &loaded))) {
        status = cli_fail("cannot load Kylin's catalog: %s", loaded.trouble.text);
    } else {
        g_clear_pointer(&conn, connection_free);
        if (loaded.warning.text[0])
            cli_fail("warning: %s", loaded.warning.text);
        status = audit_sources(&engines, filter, json);
        if (status == CLI_OK && loaded.warning.text[0] && !filter->project && !filter->model)
            status = CLI_INCOMPLETE;
    }
    catalog_unref(catalog);
    connection_free(conn);
    engines_stop(&engines);
    return status;
}

static bool read_date(const char *text, int64_t *time)
{
    g_autofree char *spaced = text ? g_strdelimit(g_strdup(text), "T", ' ') : NULL;
    return !spaced || civil_parse(spaced, strlen(spaced), time, NULL);
}

static enum cli_status run(const struct cli_command *command, int argc, char **argv)
{
    struct audit_filter filter = {.range = {INT64_MIN, INT64_MAX}, .index = -1};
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

    struct settings *settings =
        cli_load_settings(config ? config : CLI_DEFAULT_CONFIG, SETTINGS_FOR_SERVER);
    if (!settings)
        return CLI_FAILED;
    status = settings->kylin.node_count ? verify(settings, &filter, json != NULL)
                                        : cli_fail("the settings name no Kylin server");
    settings_free(settings);
    return status;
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
