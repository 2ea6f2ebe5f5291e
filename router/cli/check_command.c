#include "router/cli/cli.h"

#include "common/input.h"
#include "router/config/policy_store.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

/* Only a warning: the server may run as another user. A missing folder will be created, so its
 * nearest ancestor counts. */
static void warn_about_data_dir(const char *data_dir)
{
    g_autofree char *folder = g_strdup(data_dir);

    while (access(folder, F_OK) != 0 && errno == ENOENT) {
        char *parent = g_path_get_dirname(folder);
        g_free(folder);
        folder = parent;
    }
    int code = !g_file_test(folder, G_FILE_TEST_IS_DIR) ? ENOTDIR
               : access(folder, W_OK | X_OK) != 0       ? errno
                                                        : 0;
    if (code != 0)
        cli_fail("warning: data_dir: this user cannot write in %s: %s", folder, strerror(code));
}

static enum cli_status check_settings(const char *path, bool print)
{
    settings_auto_t *settings = cli_load_settings(path, SETTINGS_FOR_SERVER);
    buf_auto_t out = {.limit = 16 << 20};
    struct error err;

    if (!settings)
        return CLI_FAILED;
    warn_about_data_dir(settings->data_dir);
    struct ruleset *ruleset = policy_store_peek(settings, &err);
    if (!ruleset)
        return cli_fail("%s", err.text);
    const char *caveat = policy_caveat(settings, ruleset);
    ruleset_unref(ruleset);
    if (caveat)
        cli_fail("warning: %s", caveat);
    if (policy_store_overlooks(settings, path, &err))
        cli_fail("warning: %s", err.text);
    if (print) {
        settings_print(settings, &out);
        cli_print(&out);
    } else {
        cli_print_line("%s: ok", path);
    }
    return CLI_OK;
}

static enum cli_status check_draft(const char *path)
{
    buf_auto_t text = {.limit = POLICY_MAX_BYTES};
    struct ruleset *ruleset = NULL;
    struct policy_problem problem;
    struct error err;

    if (input_read(path, &text, &err) && !(ruleset = policy_read(text.data, text.len, &problem)))
        policy_problem_describe(&problem, path, &err);
    if (!ruleset)
        return cli_fail("%s", err.text);
    ruleset_unref(ruleset);
    cli_print_line("%s: ok", path);
    return CLI_OK;
}

static enum cli_status run(const struct cli_command *command, int argc, char **argv)
{
    const char *config = NULL, *operand = NULL, *print = NULL, *policy = NULL;
    const struct cli_option options[] = {
        {"config", "FILE", "the settings (default " CLI_DEFAULT_CONFIG ")", &config},
        {"print", NULL, "list every setting with its value, defaults included", &print},
        {"policy", "FILE", "check this policy alone, and no settings", &policy},
        {0},
    };
    enum cli_status status;

    if (!cli_parse(command, options, argc, argv, &operand, &status))
        return status;
    if (policy && (config || operand || print))
        return cli_usage(command, "--policy takes no other argument");
    if (policy)
        return check_draft(policy);
    if (config && operand)
        return cli_usage(command, "name the file once");
    return check_settings(config ? config : operand ? operand : CLI_DEFAULT_CONFIG, print);
}

const struct cli_command cli_check = {
    .name = "check",
    .summary = "check the settings and the policy",
    .usage = "Usage: turnout check [[--config] FILE] [--print]\n"
             "       turnout check --policy FILE\n"
             "\n"
             "Reads the settings, the secrets and certificates that they name, and the policy, as\n"
             "'serve' would. Contacts neither engine.\n",
    .run = run,
};
