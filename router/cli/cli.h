/* The command line: what the commands share, and the commands. */
#pragma once

#include "router/config/settings_load.h"

#include <jansson.h>

#define CLI_DEFAULT_CONFIG "turnout.yaml"
#define CLI_PASSWORD_VARIABLE "TURNOUT_PASSWORD"

enum cli_status {
    CLI_OK = 0,
    CLI_FAILED = 1,
    CLI_USAGE = 2,
    CLI_UNEXPECTED_ROUTE = 3,
    CLI_FINDINGS = 4,   /* a check ran, and found something wrong */
    CLI_INCOMPLETE = 5, /* some of the work could not be done */
};

struct cli_option {
    const char *name;  /* without dashes; NULL ends a list of options */
    const char *value; /* what the help calls its value; NULL for a switch */
    const char *help;
    const char **given; /* gets the value; for a switch, some string */
};

struct cli_command {
    const char *name;
    const char *summary; /* one line, for the list of commands */
    const char *usage;   /* the start of its help */
    /* argv[0] is the command's name. */
    enum cli_status (*run)(const struct cli_command *command, int argc, char **argv);
};

extern const struct cli_command cli_serve, cli_check, cli_explain, cli_history;
extern const struct cli_command cli_doctor, cli_verify, cli_quarantine, cli_advise;

/* Reads the options, and one operand unless operand is NULL. False if the command should end with
 * *status, because the help was asked for or the arguments are wrong. */
bool cli_parse(const struct cli_command *command, const struct cli_option *options, int argc,
               char **argv, const char **operand, enum cli_status *status);

/* These write a line to standard error, and return CLI_FAILED and CLI_USAGE. command may be NULL.
 */
enum cli_status cli_fail(const char *format, ...) PRINTF_LIKE(1, 2);
enum cli_status cli_usage(const struct cli_command *command, const char *format, ...)
    PRINTF_LIKE(2, 3);

/* Like settings_load(), but writes the problems to standard error. A NULL path is the default. */
struct settings *cli_load_settings(const char *path, enum settings_use use);

/* For a command that can do without settings: the given path, or else the default if that file
 * exists, or else NULL. */
const char *cli_find_config(const char *given);

/* Sets *password to the file's line, which is kept in room, or with no file to the value of
 * CLI_PASSWORD_VARIABLE, which may be NULL. */
bool cli_read_password(const char *file, struct buf *room, const char **password,
                       struct error *err);

/* Writes text to standard output and empties it. False if that, or making the text, has failed;
 * cli_finish() then says so. */
bool cli_print(struct buf *text);
bool cli_flush(void); /* in place of fflush(), whose failure cli_finish() would not see */

/* Writes one line at once, made safe for a terminal. The result is as that of cli_print(). */
bool cli_print_line(const char *format, ...) PRINTF_LIKE(1, 2);
bool cli_print_json(json_t *value); /* likewise; takes the value */

/* Returns the exit status: the one given, unless some output was lost. */
enum cli_status cli_finish(enum cli_status status);
