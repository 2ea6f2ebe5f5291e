#include "router/cli/cli.h"

#include "common/clock.h"
#include "router/doctor/doctor.h"
#include "router/runtime/json_values.h"

#include <glib.h>
#include <stdio.h>

enum {
    PASSWORD_LIMIT = 64 << 10,
    DEFAULT_WAIT = 120, /* seconds */
    MAX_WAIT = 86400,
};

static const char *const status_codes[DOCTOR_STATUS_COUNT] = {"ok", "skipped", "warning", "failed"};

struct report {
    bool json;
    char *subject; /* of the last finding */
    unsigned counts[DOCTOR_STATUS_COUNT];
};

static void print_finding(void *arg, const struct doctor_finding *f)
{
    struct report *r = arg;

    r->counts[f->status]++;
    if (r->json) {
        cli_print_json(json_pack("{ss ss so so so}", "status", status_codes[f->status], "check",
                                 f->check, "subject", value_text(f->subject), "detail",
                                 value_text(f->detail), "remedy", value_text(f->remedy)));
        return;
    }
    if (g_strcmp0(r->subject, f->subject) != 0) {
        fputs(r->subject ? "\n" : "", stdout);
        cli_print_line("%s", f->subject);
        g_free(r->subject);
        r->subject = g_strdup(f->subject);
    }
    cli_print_line("  %-8s %-20s %s",
                   f->status == DOCTOR_FAILED ? "FAILED" : status_codes[f->status], f->check,
                   f->detail);
    if (f->remedy)
        cli_print_line("  %-29s %s", "", f->remedy);
}

static enum cli_status examine(const char *config, struct doctor_options options, bool json)
{
    settings_auto_t *settings = cli_load_settings(config, SETTINGS_FOR_SERVER);
    struct report r = {.json = json};
    struct error err;

    if (!settings)
        return CLI_FAILED;
    options.report = print_finding;
    options.arg = &r;
    bool ran = doctor_run(settings, &options, &err);
    if (ran && !json)
        printf("\n%u ok, %u failed, %u warnings, %u skipped\n", r.counts[DOCTOR_OK],
               r.counts[DOCTOR_FAILED], r.counts[DOCTOR_WARNING], r.counts[DOCTOR_SKIPPED]);
    g_free(r.subject);
    return !ran ? cli_fail("%s", err.text) : r.counts[DOCTOR_FAILED] ? CLI_FINDINGS : CLI_OK;
}

static enum cli_status run(const struct cli_command *command, int argc, char **argv)
{
    const char *config = NULL, *password_file = NULL, *wait = NULL, *json = NULL;
    struct doctor_options doctor = {.wait = DEFAULT_WAIT};
    const struct cli_option options[] = {
        {"config", "FILE", "the settings (default " CLI_DEFAULT_CONFIG ")", &config},
        {"user", "NAME", "also try the probe as this account, with $" CLI_PASSWORD_VARIABLE,
         &doctor.user},
        {"password-file", "FILE", "read its password from this file instead", &password_file},
        {"wait", "SECONDS", "for the first freshness check (default 120)", &wait},
        {"json", NULL, "one JSON object a line", &json},
        {0},
    };
    buf_auto_t password = {.limit = PASSWORD_LIMIT};
    enum cli_status status;
    struct error err;

    if (!cli_parse(command, options, argc, argv, NULL, &status))
        return status;
    if (wait && !g_ascii_string_to_signed(wait, 10, 1, MAX_WAIT, &doctor.wait, NULL))
        return cli_usage(command, "--wait takes a number of seconds from 1 to %d", MAX_WAIT);
    if (password_file && !doctor.user)
        return cli_usage(command, "--password-file goes with --user");
    doctor.wait *= US_PER_SECOND;
    if (!cli_read_password(password_file, &password, &doctor.password, &err))
        return cli_fail("%s", err.text);
    return examine(config, doctor, json != NULL);
}

const struct cli_command cli_doctor = {
    .name = "doctor",
    .summary = "try what turnout assumes of both engines",
    .usage =
        "Usage: turnout doctor [OPTION]...\n"
        "\n"
        "Checks logins, privileges, settings, time zones and models, and compares a few answers.\n"
        "It says what to change for each failure, changes nothing, and needs no running server.\n"
        "\n"
        "Exit status: 0 nothing failed, 1 could not start, 4 a check failed.\n",
    .run = run,
};
