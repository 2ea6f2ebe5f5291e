#include "router/cli/cli.h"

#include "common/clock.h"
#include "router/verify/quarantine_file.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>

#define RELEASE_WAIT (3 * US_PER_SECOND)
#define RELEASE_POLL (50 * US_PER_MS)

enum {
    SEGMENTS_SHOWN = 8,
};

struct arguments {
    const char *config, *data_dir, *json, *verbose, *release, *operator_name, *note;
};

static void print_field(const char *name, const char *text)
{
    cli_print_line("  %-14s %s", name, text);
}

static void print_segments(const json_t *segments)
{
    g_autoptr(GString) names = g_string_new(NULL);
    size_t left = 0, i;
    json_t *segment;

    json_array_foreach (segments, i, segment)
        if (!json_is_true(json_object_get(segment, "rebuilt")) && left++ < SEGMENTS_SHOWN)
            g_string_append_printf(names, "%s%s", left > 1 ? ", " : "",
                                   json_string_value(json_object_get(segment, "name")));
    if (left > SEGMENTS_SHOWN)
        g_string_append_printf(names, " and %zu more", left - SEGMENTS_SHOWN);
    print_field("to rebuild", names->str);
}

static void print_value(const char *name, const json_t *value)
{
    g_autofree char *text = json_dumps(value, JSON_ENCODE_ANY);

    print_field(name, json_is_string(value) ? json_string_value(value) : text);
}

static void print_evidence(const json_t *evidence, bool verbose)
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
            print_value(key, value);
        else
            json_array_foreach (value, i, row)
                print_value(i ? "" : key, row);
    }
}

static void print_entry(json_t *json, const struct arguments *args)
{
    struct quarantine_entry e;

    quarantine_entry_read(json, &e);
    cli_print_line("%s  index %lld of model %s in project %s", e.id, (long long)e.index, e.model,
                   e.project);
    print_field("since", e.time);
    print_field("cause", e.detail);
    print_segments(e.segments);
    print_evidence(e.evidence, args->verbose != NULL);
    if (quarantine_request_is_waiting(args->data_dir, e.id))
        print_field("release", "asked for; it takes effect when the server runs");
}

static enum cli_status list(json_t *entries, const struct arguments *args)
{
    json_t *entry;
    size_t i;

    json_array_foreach (entries, i, entry) {
        fputs(i && !args->json ? "\n" : "", stdout);
        if (args->json)
            cli_print_json(json_incref(entry));
        else
            print_entry(entry, args);
    }
    if (!json_array_size(entries) && !args->json)
        cli_print_line("No index is quarantined.");
    return CLI_OK;
}

/* Only the server writes the list and the history, so it is asked to. */
static enum cli_status release(json_t *entries, const struct arguments *args)
{
    const char *who = args->operator_name   ? args->operator_name
                      : getenv("SUDO_USER") ? getenv("SUDO_USER")
                                            : g_get_user_name();
    struct error err;

    if (quarantine_entry_find(entries, args->release) < 0)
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

    json_auto_t *after = quarantine_file_read(args->data_dir, &err);
    if (!after || quarantine_entry_find(after, args->release) >= 0)
        return cli_fail("the server did not release %s; its log says why", args->release);
    cli_print_line("Released %s.", args->release);
    return CLI_OK;
}

static enum cli_status open_and_run(const struct arguments *args)
{
    struct error err;

    if (!g_file_test(args->data_dir, G_FILE_TEST_IS_DIR))
        return cli_fail("there is no data folder %s; give --config or --data-dir", args->data_dir);
    json_auto_t *entries = quarantine_file_read(args->data_dir, &err);
    if (!entries)
        return cli_fail("%s", err.text);
    return args->release ? release(entries, args) : list(entries, args);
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
    settings_auto_t *settings = NULL;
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
    const char *config = args.data_dir ? NULL : cli_find_config(args.config);
    if (config && !(settings = cli_load_settings(config, SETTINGS_FOR_CLIENT)))
        return CLI_FAILED;
    if (!args.data_dir)
        args.data_dir = settings ? settings->data_dir : SETTINGS_DATA_DIR;
    return open_and_run(&args);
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
