#include "common/memory.h"
#include "common/suggest.h"
#include "router/cli/cli.h"

#include <stdio.h>
#include <string.h>

static const struct cli_command *const commands[] = {&cli_serve,      &cli_check,   &cli_doctor,
                                                     &cli_explain,    &cli_history, &cli_verify,
                                                     &cli_quarantine, &cli_advise};

static void print_help(FILE *out)
{
    fputs(
        "turnout is one MySQL endpoint in front of Apache Kylin and StarRocks. Kylin answers what\n"
        "its indexes cover, and StarRocks everything else.\n"
        "\n"
        "Usage: turnout COMMAND [OPTION]...\n"
        "       turnout --help | --version\n"
        "\n"
        "Commands:\n",
        out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-11s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'turnout COMMAND --help' lists a command's options.\n", out);
}

static enum cli_status run(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return CLI_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
        strcmp(argv[1], "help") == 0) {
        print_help(stdout);
        return CLI_OK;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("turnout " TURNOUT_VERSION);
        return CLI_OK;
    }

    struct suggestion guess = {.typed = argv[1]};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(argv[1], commands[i]->name) == 0)
            return commands[i]->run(commands[i], argc - 1, argv + 1);
        suggest_consider(&guess, commands[i]->name);
    }
    suggest_consider(&guess, "--version");
    if (guess.best)
        return cli_usage(NULL, "unknown command '%s'; did you mean '%s'?", argv[1], guess.best);
    if (argv[1][0] == '-')
        return cli_usage(NULL, "the command comes first, then its options");
    return cli_usage(NULL, "unknown command '%s'", argv[1]);
}

int main(int argc, char **argv)
{
    memory_init();
    return (int)cli_finish(run(argc, argv));
}
