#include "router/cli/cli.h"

#include "common/clock.h"
#include "common/escape.h"
#include "common/input.h"
#include "router/doctor/doctor.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PASSWORD_VARIABLE "TURNOUT_PASSWORD"

enum {
    OUTPUT_LIMIT = 64 << 20,
    PASSWORD_LIMIT = 64 << 10,
    DEFAULT_WAIT = 120, /* seconds */
    MAX_WAIT = 86400,
};

static const char *const status_codes[DOCTOR_STATUS_COUNT] = {"ok", "skipped", "warning", "failed"};

struct report {
    bool json;
    struct buf out;
    char *subject; /* of the last finding */
    unsigned counts[DOCTOR_STATUS_COUNT];
};

static void add_json(struct buf *out, const char *before, const char *text)
{
    buf_adds(out, before);
    if (text)
        escape_json(out, text, strlen(text));
    else
        buf_adds(out, "null");
}

static void add_line(struct buf *out, const char *text)
{
    escape_plain(out, text, strlen(text));
    buf_addc(out, '\n');
}

static void add_text(struct report *r, const struct doctor_finding *f)
{
    if (g_strcmp0(r->subject, f->subject) != 0) {
        buf_adds(&r->out, r->subject ? "\n" : "");
        add_line(&r->out, f->subject);
        g_free(r->subject);
        r->subject = g_strdup(f->subject);
    }
    buf_addf(&r->out, "  %-8s %-20s ",
             f->status == DOCTOR_FAILED ? "FAILED" : status_codes[f->status], f->check);
    add_line(&r->out, f->detail);
    if (f->remedy) {
        buf_addf(&r->out, "  %-29s ", "");
        add_line(&r->out, f->remedy);
    }
}

static void print_finding(void *arg, const struct doctor_finding *f)
{
    struct report *r = arg;

    r->counts[f->status]++;
    if (r->json) {
        add_json(&r->out, "{\"status\":", status_codes[f->status]);
        add_json(&r->out, ",\"check\":", f->check);
        add_json(&r->out, ",\"subject\":", f->subject);
        add_json(&r->out, ",\"detail\":", f->detail);
        add_json(&r->out, ",\"remedy\":", f->remedy);
        buf_adds(&r->out, "}\n");
    } else {
        add_text(r, f);
    }
    cli_print(&r->out);
    fflush(stdout);
}

static enum cli_status examine(const char *config, struct doctor_options options, bool json)
{
    struct settings *settings = cli_load_settings(config, SETTINGS_FOR_SERVER);
    struct report r = {.json = json, .out.limit = OUTPUT_LIMIT};
    struct error err;

    if (!settings)
        return CLI_FAILED;
    options.report = print_finding;
    options.arg = &r;
    bool ran = doctor_run(settings, &options, &err);
    if (ran && !json)
        buf_addf(&r.out, "\n%u ok, %u failed, %u warnings, %u skipped\n", r.counts[DOCTOR_OK],
                 r.counts[DOCTOR_FAILED], r.counts[DOCTOR_WARNING], r.counts[DOCTOR_SKIPPED]);
    cli_print(&r.out);
    buf_free(&r.out);
    g_free(r.subject);
    settings_free(settings);
    return !ran ? cli_fail("%s", err.text) : r.counts[DOCTOR_FAILED] ? CLI_FINDINGS : CLI_OK;
}

static enum cli_status run(const struct cli_command *command, int argc, char **argv)
{
    const char *config = NULL, *password_file = NULL, *wait = NULL, *json = NULL;
    struct doctor_options doctor = {.wait = DEFAULT_WAIT};
    const struct cli_option options[] = {
        {"config", "FILE", "the settings (default " CLI_DEFAULT_CONFIG ")", &config},
        {"user", "NAME", "also try the probe as this account, with $" PASSWORD_VARIABLE,
         &doctor.user},
        {"password-file", "FILE", "read its password from this file instead", &password_file},
        {"wait", "SECONDS", "for the first freshness check (default 120)", &wait},
        {"json", NULL, "one JSON object a line", &json},
        {0},
    };
    struct buf password = {.limit = PASSWORD_LIMIT};
    enum cli_status status;
    struct error err;

    if (!cli_parse(command, options, argc, argv, NULL, &status))
        return status;
    if (wait && !g_ascii_string_to_signed(wait, 10, 1, MAX_WAIT, &doctor.wait, NULL))
        return cli_usage(command, "--wait takes a number of seconds from 1 to %d", MAX_WAIT);
    if (password_file && !doctor.user)
        return cli_usage(command, "--password-file goes with --user");
    doctor.wait *= US_PER_SECOND;
    if (!password_file || input_read_secret(password_file, &password, &err)) {
        doctor.password = password_file ? password.data : getenv(PASSWORD_VARIABLE);
        status = examine(config ? config : CLI_DEFAULT_CONFIG, doctor, json != NULL);
    } else {
        status = cli_fail("%s", err.text);
    }
    buf_free(&password);
    return status;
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
