#include "router/cli/cli.h"

#include "common/escape.h"
#include "common/input.h"
#include "common/suggest.h"

#include <errno.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MESSAGE_LIMIT = 1 << 20,
    LINE_LIMIT = 256 << 20,
};

/* The first reason why standard output is not whole, or 0. */
static int output_errno;

PRINTF_LIKE(1, 0) static void complain(const char *format, va_list args)
{
    buf_auto_t line = {.limit = MESSAGE_LIMIT};
    struct error message;

    error_vset(&message, format, args);
    escape_plain(&line, message.text, strlen(message.text));
    cli_flush();
    fprintf(stderr, "turnout: %s\n", line.data ? line.data : "");
}

enum cli_status cli_fail(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    complain(format, args);
    va_end(args);
    return CLI_FAILED;
}

enum cli_status cli_usage(const struct cli_command *command, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    complain(format, args);
    va_end(args);
    fprintf(stderr, "Try 'turnout %s%s--help'.\n", command ? command->name : "",
            command ? " " : "");
    return CLI_USAGE;
}

static void print_help(const struct cli_command *command, const struct cli_option *options)
{
    char left[64];

    printf("%s\nOptions:\n", command->usage);
    for (const struct cli_option *option = options; option->name; option++) {
        snprintf(left, sizeof left, "--%s %s", option->name, option->value ? option->value : "");
        printf("  %-22s %s\n", left, option->help);
    }
    printf("  %-22s %s\n", "--help", "show this help");
}

/* Reads the option at argv[*at], and moves past its value. Unlike getopt_long(), it takes no prefix
 * of a name: --password is not meant as --password-file, and an option that is added later must not
 * break a script. */
static enum cli_status read_option(const struct cli_command *command,
                                   const struct cli_option *option, char **argv, int *at)
{
    const char *argument = argv[*at], *equals = strchr(argument, '=');

    if (argument[1] != '-')
        return cli_usage(command, "unknown option -%c", argument[1]);

    /* Without its value, which could be a password. */
    g_autofree char *name = g_strndup(argument + 2, strcspn(argument + 2, "="));
    struct suggestion guess = {.typed = name};
    for (; option->name && strcmp(option->name, name) != 0; option++)
        suggest_consider(&guess, option->name);
    if (!option->name && guess.best)
        return cli_usage(command, "unknown option --%s; did you mean --%s?", name, guess.best);
    if (!option->name)
        return cli_usage(command, "unknown option --%s", name);
    if (equals && !option->value)
        return cli_usage(command, "--%s takes no value", name);

    const char *value = equals ? equals + 1 : option->value ? argv[++*at] : "";
    if (!value)
        return cli_usage(command, "--%s needs a value", name);
    if (*option->given)
        return cli_usage(command, "--%s is given twice", name);
    *option->given = value;
    return CLI_OK;
}

bool cli_parse(const struct cli_command *command, const struct cli_option *options, int argc,
               char **argv, const char **operand, enum cli_status *status)
{
    const char *first = NULL;
    int operands = 0;
    bool options_ended = false;

    *status = CLI_OK;
    for (int at = 1; at < argc; at++) {
        if (options_ended || argv[at][0] != '-' || !argv[at][1]) {
            first = operands++ ? first : argv[at];
        } else if (strcmp(argv[at], "--") == 0) {
            options_ended = true;
        } else if (strcmp(argv[at], "--help") == 0 || strcmp(argv[at], "-h") == 0) {
            print_help(command, options);
            return false;
        } else if ((*status = read_option(command, options, argv, &at)) != CLI_OK) {
            return false;
        }
    }
    if (first && !operand)
        *status = cli_usage(command, "unexpected argument '%s'", first);
    else if (operands > 1)
        *status = cli_usage(command, "expected one argument, not %d; put it in quotes", operands);
    else if (first)
        *operand = first;
    return *status == CLI_OK;
}

struct settings *cli_load_settings(const char *path, enum settings_use use)
{
    buf_auto_t problems = {.limit = MESSAGE_LIMIT};
    struct settings *settings = settings_load(path ? path : CLI_DEFAULT_CONFIG, use, &problems);

    if (problems.data)
        fputs(problems.data, stderr);
    return settings;
}

const char *cli_find_config(const char *given)
{
    return !given && access(CLI_DEFAULT_CONFIG, F_OK) == 0 ? CLI_DEFAULT_CONFIG : given;
}

bool cli_read_password(const char *file, struct buf *room, const char **password, struct error *err)
{
    if (file && !input_read_secret(file, room, err))
        return false;
    *password = file ? room->data : getenv(CLI_PASSWORD_VARIABLE);
    return true;
}

bool cli_print(struct buf *text)
{
    if (output_errno == 0 && text->failed)
        output_errno = EFBIG;
    if (output_errno == 0 && text->len > 0 && fwrite(text->data, text->len, 1, stdout) != 1)
        output_errno = errno;
    buf_clear(text);
    return output_errno == 0;
}

bool cli_flush(void)
{
    if (output_errno == 0 && fflush(stdout) != 0)
        output_errno = errno;
    return output_errno == 0;
}

bool cli_print_line(const char *format, ...)
{
    buf_auto_t line = {.limit = LINE_LIMIT};
    va_list args;

    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    escape_plain(&line, text, strlen(text));
    buf_addc(&line, '\n');
    cli_print(&line);
    return cli_flush();
}

/* The escapes that make a line safe are JSON's too. */
bool cli_print_json(json_t *value)
{
    g_autofree char *text = json_dumps(value, JSON_COMPACT);

    json_decref(value);
    return cli_print_line("%s", text);
}

enum cli_status cli_finish(enum cli_status status)
{
    cli_flush();
    if (output_errno == EPIPE) /* `| head`, after a library has ignored SIGPIPE */
        return CLI_FAILED;
    return output_errno ? cli_fail("cannot write the output: %s", strerror(output_errno)) : status;
}
