#include "router/cli/cli.h"

#include "common/escape.h"
#include "common/suggest.h"

#include <assert.h>
#include <errno.h>
#include <getopt.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_OPTIONS = 32,
    FIRST_OPTION = 256, /* beyond the characters that getopt returns */
    MESSAGE_LIMIT = 1 << 20,
};

/* The first reason why standard output is not whole, or 0. */
static int output_errno;

PRINTF_LIKE(1, 0) static void complain(const char *format, va_list args)
{
    struct buf line = {.limit = MESSAGE_LIMIT};
    struct error message;

    error_vset(&message, format, args);
    escape_plain(&line, message.text, strlen(message.text));
    fflush(stdout);
    fprintf(stderr, "turnout: %s\n", line.data ? line.data : "");
    buf_free(&line);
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

static enum cli_status refuse_option(const struct cli_command *command,
                                     const struct cli_option *options, const char *argument)
{
    if (optopt >= FIRST_OPTION) {
        const struct cli_option *option = &options[optopt - FIRST_OPTION];
        return cli_usage(command, "--%s %s", option->name,
                         option->value ? "needs a value" : "takes no value");
    }
    if (optopt != 0)
        return cli_usage(command, "unknown option -%c", optopt);

    /* Without its value, which could be a password. */
    g_autofree char *name = g_strndup(argument + 2, strcspn(argument + 2, "="));
    struct suggestion guess = {.typed = name};
    for (const struct cli_option *option = options; option->name; option++)
        suggest_consider(&guess, option->name);
    if (guess.best)
        return cli_usage(command, "unknown option --%s; did you mean --%s?", name, guess.best);
    return cli_usage(command, "unknown option --%s", name);
}

/* getopt takes any unique prefix, but --password is not meant as --password-env, and an option
 * that is added later must not break a script. */
static bool is_spelled_out(const char *argument, const char *name)
{
    return strcspn(argument + 2, "=") == strlen(name);
}

static enum cli_status read_operand(const struct cli_command *command, int count, char **rest,
                                    const char **operand)
{
    if (count > 0 && !operand)
        return cli_usage(command, "unexpected argument '%s'", rest[0]);
    if (count > 1)
        return cli_usage(command, "expected one argument, not %d; put it in quotes", count);
    if (count == 1)
        *operand = rest[0];
    return CLI_OK;
}

bool cli_parse(const struct cli_command *command, const struct cli_option *options, int argc,
               char **argv, const char **operand, enum cli_status *status)
{
    struct option known[MAX_OPTIONS + 2] = {{"help", no_argument, NULL, 'h'}};

    for (int i = 0; options[i].name; i++) {
        assert(i < MAX_OPTIONS);
        known[i + 1] =
            (struct option){options[i].name, options[i].value ? required_argument : no_argument,
                            NULL, FIRST_OPTION + i};
    }
    opterr = 0;
    *status = CLI_OK;
    for (int code; *status == CLI_OK && (code = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        if (code == 'h') {
            print_help(command, options);
            return false;
        }
        const char *argument = argv[optind - (optarg == argv[optind - 1] ? 2 : 1)];
        const struct cli_option *option = code == '?' ? NULL : &options[code - FIRST_OPTION];
        if (option)
            optopt = 0;
        if (!option || !is_spelled_out(argument, option->name))
            *status = refuse_option(command, options, argument);
        else if (*option->given)
            *status = cli_usage(command, "--%s is given twice", option->name);
        else
            *option->given = option->value ? optarg : "";
    }
    if (*status == CLI_OK)
        *status = read_operand(command, argc - optind, argv + optind, operand);
    return *status == CLI_OK;
}

struct settings *cli_load_settings(const char *path, enum settings_use use)
{
    struct buf problems = {.limit = MESSAGE_LIMIT};
    struct settings *settings = settings_load(path, use, &problems);

    if (problems.data)
        fputs(problems.data, stderr);
    buf_free(&problems);
    return settings;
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

enum cli_status cli_finish(enum cli_status status)
{
    if (output_errno == 0 && fflush(stdout) != 0)
        output_errno = errno;
    if (output_errno == EPIPE) /* `| head`, after a library has ignored SIGPIPE */
        return CLI_FAILED;
    return output_errno ? cli_fail("cannot write the output: %s", strerror(output_errno)) : status;
}
