#include "router/cli/cli.h"

#include "common/escape.h"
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
    char *folder = g_strdup(data_dir);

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
    g_free(folder);
}

static bool check_policy(const struct settings *settings, const char *config)
{
    struct error err;
    struct ruleset *ruleset = policy_store_peek(settings, &err);

    if (!ruleset) {
        cli_fail("%s", err.text);
        return false;
    }
    const char *caveat = policy_caveat(settings, ruleset);
    if (caveat)
        cli_fail("warning: %s", caveat);
    if (policy_store_overlooks(settings, config, &err))
        cli_fail("warning: %s", err.text);
    ruleset_unref(ruleset);
    return true;
}

static void print_ok(const char *path)
{
    struct buf out = {.limit = 1 << 20};

    escape_plain(&out, path, strlen(path));
    buf_adds(&out, ": ok\n");
    cli_print(&out);
    buf_free(&out);
}

static enum cli_status check_draft(const char *path)
{
    struct buf text = {.limit = POLICY_MAX_BYTES};
    struct ruleset *ruleset = NULL;
    struct policy_problem problem;
    struct error err;

    if (input_read(path, &text, &err) && !(ruleset = policy_read(text.data, text.len, &problem)))
        policy_problem_describe(&problem, path, &err);
    buf_free(&text);
    if (!ruleset) {
        cli_fail("%s", err.text);
        return CLI_FAILED;
    }
    ruleset_unref(ruleset);
    print_ok(path);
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
    struct buf out = {.limit = 16 << 20};
    enum cli_status status;

    if (!cli_parse(command, options, argc, argv, &operand, &status))
        return status;
    if (policy && (config || operand || print))
        return cli_usage(command, "--policy takes no other argument");
    if (policy)
        return check_draft(policy);
    if (config && operand)
        return cli_usage(command, "name the file once");
    const char *path = config ? config : operand ? operand : CLI_DEFAULT_CONFIG;
    struct settings *settings = cli_load_settings(path, SETTINGS_FOR_SERVER);
    if (!settings)
        return CLI_FAILED;

    warn_about_data_dir(settings->data_dir);
    bool ok = check_policy(settings, path);
    if (ok && print) {
        settings_print(settings, &out);
        cli_print(&out);
    } else if (ok) {
        print_ok(path);
    }
    buf_free(&out);
    settings_free(settings);
    return ok ? CLI_OK : CLI_FAILED;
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
