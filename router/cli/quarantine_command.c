#include "router/cli/cli.h"

#include "common/clock.h"
#include "common/escape.h"
#include "router/verify/quarantine_file.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RELEASE_WAIT (3 * US_PER_SECOND)
#define RELEASE_POLL (50 * US_PER_MS)

enum {
    OUTPUT_LIMIT = 256 << 20,
    SEGMENTS_SHOWN = 8,
};

struct arguments {
    const char *config, *data_dir, *json, *verbose, *release, *operator_name, *note;
};

static void add_plain(struct buf *out, const char *before, const char *text)
{
    buf_adds(out, before);
    escape_plain(out, text, strlen(text));
}

static void add_segments(struct buf *out, const json_t *segments)
{
    size_t left = 0, i;
    json_t *segment;

    buf_adds(out, "  to rebuild     ");
    json_array_foreach (segments, i, segment)
        if (!json_is_true(json_object_get(segment, "rebuilt")) && left++ < SEGMENTS_SHOWN)
            add_plain(out, left > 1 ? ", " : "",
                      json_string_value(json_object_get(segment, "name")));
    if (left > SEGMENTS_SHOWN)
        buf_addf(out, " and %zu more", left - SEGMENTS_SHOWN);
    buf_addc(out, '\n');
}

static void add_value(struct buf *out, const char *name, const json_t *value)
{
    char *text = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);

    buf_addf(out, "  %-14s", name);
    add_plain(out, " ", text ? text : json_is_string(value) ? json_string_value(value) : "");
    buf_addc(out, '\n');
    g_free(text);
}

static void add_evidence(struct buf *out, const json_t *evidence, bool verbose)
{
    static const char *const brief[] = {"query_id", "user", NULL};
    const char *key;
    json_t *value, *row;
    size_t i;

    json_object_foreach ((json_t *)evidence, key, value) {
        if (json_is_null(value) || json_is_false(value) ||
            !(verbose || g_strv_contains(brief, key)))
            continue;
        if (!g_str_has_suffix(key, "_rows"))
            add_value(out, key, value);
        else
            json_array_foreach (value, i, row)
                add_value(out, i ? "" : key, row);
    }
}

static void add_entry(struct buf *out, json_t *json, const struct arguments *args)
{
    struct quarantine_entry e;

    quarantine_entry_read(json, &e);
    if (args->json) {
        char *text = json_dumps(json, JSON_COMPACT | JSON_ENSURE_ASCII);
        buf_addf(out, "%s\n", text);
        g_free(text);
        return;
    }
    buf_addf(out, "%s  index %lld", e.id, (long long)e.index);
    add_plain(out, " of model ", e.model);
    add_plain(out, " in project ", e.project);
    add_plain(out, "\n  since          ", e.time);
    add_plain(out, "\n  cause          ", e.detail);
    buf_addc(out, '\n');
    add_segments(out, e.segments);
    add_evidence(out, e.evidence, args->verbose != NULL);
    if (quarantine_request_is_waiting(args->data_dir, e.id))
        buf_adds(out, "  release        asked for; it takes effect when the server runs\n");
}

static enum cli_status list(json_t *entries, const struct arguments *args)
{
    struct buf out = {.limit = OUTPUT_LIMIT};
    json_t *entry;
    size_t i;

    json_array_foreach (entries, i, entry) {
        buf_adds(&out, i && !args->json ? "\n" : "");
        add_entry(&out, entry, args);
        cli_print(&out);
    }
    if (!json_array_size(entries) && !args->json)
        buf_adds(&out, "No index is quarantined.\n");
    cli_print(&out);
    buf_free(&out);
    return CLI_OK;
}

static bool has_entry(json_t *entries, const char *id)
{
    struct quarantine_entry e;

    for (size_t i = 0; i < json_array_size(entries); i++)
        if (quarantine_entry_read(json_array_get(entries, i), &e) && strcmp(e.id, id) == 0)
            return true;
    return false;
}

/* Only the server writes the list and the history, so it is asked to. */
static enum cli_status release(json_t *entries, const struct arguments *args)
{
    const char *who = args->operator_name   ? args->operator_name
                      : getenv("SUDO_USER") ? getenv("SUDO_USER")
                                            : g_get_user_name();
    struct buf out = {.limit = OUTPUT_LIMIT};
    struct error err;

    if (!has_entry(entries, args->release))
        return cli_fail("there is no quarantine %s; 'turnout quarantine' lists the ids",
                        args->release);
    if (!quarantine_request_write(args->data_dir, args->release, who, args->note, &err))
        return cli_fail("%s", err.text);
    for (int64_t waited = 0; quarantine_request_is_waiting(args->data_dir, args->release);
         waited += RELEASE_POLL) {
        if (waited >= RELEASE_WAIT) {
            cli_fail(
                "no server has carried out the release yet; it will as soon as it runs and can "
                "write " QUARANTINE_FILE_NAME);
            return CLI_INCOMPLETE;
        }
        g_usleep(RELEASE_POLL);
    }

    json_t *after = quarantine_file_read(args->data_dir, &err);
    bool released = after && !has_entry(after, args->release);
    json_decref(after);
    if (!released)
        return cli_fail("the server did not release %s; its log says why", args->release);
    buf_addf(&out, "Released %s.\n", args->release);
    cli_print(&out);
    buf_free(&out);
    return CLI_OK;
}

static enum cli_status open_and_run(const struct arguments *args)
{
    struct error err;

    if (!g_file_test(args->data_dir, G_FILE_TEST_IS_DIR))
        return cli_fail("there is no data folder %s; give --config or --data-dir", args->data_dir);
    json_t *entries = quarantine_file_read(args->data_dir, &err);
    if (!entries)
        return cli_fail("%s", err.text);
    enum cli_status status = args->release ? release(entries, args) : list(entries, args);
    json_decref(entries);
    return status;
}

static enum cli_status run(const struct cli_command *command, int argc, char **argv)
{
    struct arguments args = {0};
    const struct cli_option options[] = {
        {"config", "FILE", "find the data folder in the settings (default " CLI_DEFAULT_CONFIG ")",
         &args.config},
        {"data-dir", "DIR", "the data folder, instead of --config", &args.data_dir},
        {"verbose", NULL, "show the evidence", &args.verbose},
        {"json", NULL, "every field, one JSON object a line", &args.json},
        {"release", "ID", "let queries use this quarantine's index again", &args.release},
        {"operator", "NAME", "who releases it, for the history (default: you)",
         &args.operator_name},
        {"note", "TEXT", "why, for the history", &args.note},
        {0},
    };
    struct settings *settings = NULL;
    enum cli_status status;

    if (!cli_parse(command, options, argc, argv, NULL, &status))
        return status;
    if (args.config && args.data_dir)
        return cli_usage(command, "give either --config or --data-dir, not both");
    if (args.release ? args.json || args.verbose : args.operator_name || args.note)
        return cli_usage(command, "--operator and --note go with --release; --json and --verbose "
                                  "go without it");
    if (args.operator_name && !*args.operator_name)
        return cli_usage(command, "--operator needs a name");
    if (!args.data_dir && (args.config || access(CLI_DEFAULT_CONFIG, F_OK) == 0)) {
        settings =
            cli_load_settings(args.config ? args.config : CLI_DEFAULT_CONFIG, SETTINGS_FOR_CLIENT);
        if (!settings)
            return CLI_FAILED;
    }
    if (!args.data_dir)
        args.data_dir = settings ? settings->data_dir : SETTINGS_DATA_DIR;
    status = open_and_run(&args);
    settings_free(settings);
    return status;
}

const struct cli_command cli_quarantine = {
    .name = "quarantine",
    .summary = "list or release the indexes that gave wrong answers",
    .usage = "Usage: turnout quarantine [--verbose | --json]\n"
             "       turnout quarantine --release ID [--operator NAME] [--note TEXT]\n"
             "\n"
             "Works on the server's data folder, whether the server runs or not.\n",
    .run = run,
};
