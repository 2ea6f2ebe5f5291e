#include "backends/kylin/version.h"

#include <glib.h>

char *kylin_version_read(struct kylin_fetcher *fetcher, struct kylin_cluster *cluster,
                         const char *node, const char *project, struct error *err)
{
    const struct kylin_answer *answer;
    struct kylin_lease lease;

    if (!kylin_lease_named(cluster, node, false, &lease, err))
        return NULL;

    g_autofree char *escaped = g_uri_escape_string(project, NULL, false);
    g_autofree char *path = g_strdup_printf("/projects/%s/project_config", escaped);
    enum kylin_fetched fetched =
        kylin_fetch(fetcher, &lease, &(struct kylin_get){.path = path}, &answer);
    const char *release = json_string_value(json_object_get(answer->data, "package_version"));
    const char *commit = json_string_value(json_object_get(answer->data, "git_commit"));

    kylin_lease_release(&lease);
    if (fetched != KYLIN_FETCHED)
        *err = answer->trouble;
    else if (!release)
        error_set(err, "Kylin at %s names no version in the settings of project %s", node, project);
    else if (commit && !g_str_equal(commit, "-"))
        return g_strdup_printf("%.40s (%.60s)", release, commit);
    else
        return g_strdup_printf("%.40s", release);
    return NULL;
}
