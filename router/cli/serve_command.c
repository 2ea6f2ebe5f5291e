#include "router/cli/cli.h"
#include "router/server/serve.h"

#include <glib.h>
#include <stdio.h>

static struct settings *read_flags(const struct settings_flags *flags)
{
    buf_auto_t problems = {.limit = 64 << 10};
    struct settings *settings = settings_from_flags(flags, &problems);

    if (problems.data)
        fputs(problems.data, stderr);
    return settings;
}

/* By the name that this one was started with, which may lead to a newer program by then. */
static char **successor_command(int argc, char **argv, bool takes_over)
{
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();

    g_strv_builder_add(command, program_invocation_name);
    for (int i = 0; i < argc; i++) {
        g_strv_builder_add(command, argv[i]);
        if (i == 0 && !takes_over)
            g_strv_builder_add(command, "--take-over");
    }
    return g_strv_builder_end(command);
}

static enum cli_status run(const struct cli_command *command, int argc, char **argv)
{
    struct settings_flags flags = {0};
    const char *config = NULL, *take_over = NULL;
    const struct cli_option options[] = {
        {"config", "FILE", "the settings (default " CLI_DEFAULT_CONFIG ")", &config},
        {"starrocks", "HOST:PORT", "the query port of a StarRocks frontend", &flags.starrocks},
        {"listen", "HOST:PORT", "where clients connect (default 127.0.0.1:9033)", &flags.listen},
        {"admin", "HOST:PORT", "HTTP for health checks and metrics (default none)", &flags.admin},
        {"data-dir", "DIR", "where the history is kept (default " SETTINGS_DATA_DIR ")",
         &flags.data_dir},
        {"take-over", NULL, "replace the turnout that runs in the same data folder", &take_over},
        {0},
    };
    enum cli_status status;
    struct error err;

    if (!cli_parse(command, options, argc, argv, NULL, &status))
        return status;
    bool from_flags = flags.starrocks || flags.listen || flags.admin || flags.data_dir;
    if (from_flags && config)
        return cli_usage(command, "give either --config or the other options, not both");
    if (!from_flags && !config)
        config = CLI_DEFAULT_CONFIG;

    settings_auto_t *settings =
        from_flags ? read_flags(&flags) : cli_load_settings(config, SETTINGS_FOR_SERVER);
    if (!settings)
        return from_flags ? CLI_USAGE : CLI_FAILED;
    g_auto(GStrv) successor = successor_command(argc, argv, take_over);
    struct serve_options serving = {.path = config, .take_over = take_over, .successor = successor};
    return serve(settings, &serving, &err) ? CLI_OK : cli_fail("%s", err.text);
}

const struct cli_command cli_serve = {
    .name = "serve",
    .summary = "run the router",
    .usage = "Usage: turnout serve [--config FILE] [--take-over]\n"
             "       turnout serve --starrocks HOST:PORT [--listen HOST:PORT] [--admin HOST:PORT]\n"
             "                     [--data-dir DIR] [--take-over]\n"
             "\n"
             "Runs in the foreground. The second form has no Kylin: it relays every statement to\n"
             "StarRocks and records it. SIGTERM and SIGINT stop it. SIGHUP reopens the log and\n"
             "reloads settings, certificates and the policy. SIGUSR2 starts a new process that\n"
             "takes over the ports.\n",
    .run = run,
};
