#include "backends/kylin/version.h"

#include <glib.h>

char *kylin_version_read(struct kylin_fetcher *fetcher, struct kylin_cluster *cluster,
                         const char *node, const char *project, struct error *err)
{
    struct kylin_lease lease;

    if (!kylin_lease_take(cluster, node, false, &lease, err))
        return NULL;

    g_autofree char *path = kylin_path("/projects/%s/project_config", project, "");
    const struct kylin_answer *answer =
        kylin_fetch(fetcher, &lease, (struct kylin_get){.path = path});
    const char *release = json_string_value(json_object_get(answer->data, "package_version"));
    const char *commit = json_string_value(json_object_get(answer->data, "git_commit"));

    kylin_lease_release(&lease);
    if (answer->outcome != KYLIN_FETCHED)
        *err = answer->trouble;
    else if (!release)
        error_set(err, "Kylin at %s names no version in the settings of project %s", node, project);
    else if (commit && !g_str_equal(commit, "-"))
        return g_strdup_printf("%.40s (%.60s)", release, commit);
    else
        return g_strdup_printf("%.40s", release);
    return NULL;
}
