/* The server's self-check, run once and reported. */
#include "router/doctor/diagnosis.h"

#include "router/verify/family_runner.h"

struct asking {
    struct diagnosis *diagnosis;
    struct session_state session;
};

static struct rows *ask_starrocks(void *arg, const char *sql, struct error *err)
{
    struct asking *a = arg;
    int64_t timeout = a->diagnosis->settings->shadow.timeout;
    struct connection *conn =
        engines_connect(&a->diagnosis->engines, &a->session, FAMILY_CHECK_ROWS, timeout, err);
    struct rows *rows = conn ? connection_query(conn, sql, timeout, err) : NULL;

    connection_free(conn);
    return rows;
}

static void report(struct diagnosis *e, const struct family_finding *found, enum family family)
{
    static const char differs[] =
        "While shadow.self_check is on, StarRocks computes these operations. To have them on "
        "Kylin, look at its version, its time zone, its Spark settings and Gluten.";
    static const struct diagnosis_remedy unanswered[] = {
        {"StarRocks gives", "These operations stay off Kylin until they pass. Grant turnout's "
                            "account SELECT on the models' tables, or raise shadow.timeout."},
        {NULL, "These operations stay off Kylin until they pass. Mend the other failures, and "
               "check that kylin.user may read every table and column."},
    };
    const char *detail = found[family].detail.text;
    g_autofree char *alike = family_findings_alike(found, family);

    if (found[family].state == FAMILY_STATE_PASSED)
        diagnosis_ok(e, "functions", "%s: %s", family_code(family), detail);
    else if (found[family].state == FAMILY_STATE_DIFFERS)
        diagnosis_fail(e, "functions", differs, "%s: %s", family_code(family), detail);
    else if (found[family].state == FAMILY_STATE_FAILED && alike)
        diagnosis_fail(e, "functions", diagnosis_remedy_for(unanswered, detail), "%s: %s", alike,
                       detail);
    else if (found[family].state == FAMILY_STATE_UNTRIED && alike)
        diagnosis_skip(e, "functions", "%s: %s", alike, detail);
}

void diagnose_functions(struct diagnosis *e, struct sources *sources)
{
    struct asking asking = {e, family_checks_session(!e->mysql)};
    struct kylin_node_status nodes[KYLIN_MAX_NODES];
    size_t count = kylin_cluster_nodes(e->engines.accelerator.cluster, nodes), up = 0;
    struct family_finding found[FAMILY_COUNT];

    e->subject = "all models";
    for (size_t i = 0; i < count; i++)
        if (nodes[i].up)
            nodes[up++] = nodes[i];
    if (!up) {
        diagnosis_skip(e, "functions", "no Kylin node is up");
        return;
    }
    family_runner_run(&(struct family_runner){.sources = sources,
                                              .session = &asking.session,
                                              .sync_client = e->engines.sync_client,
                                              .nodes = nodes,
                                              .node_count = up,
                                              .wanted = EVERY_FAMILY,
                                              .quotes_data = true,
                                              .ask_starrocks = ask_starrocks,
                                              .arg = &asking},
                      found);
    for (enum family family = 0; family < FAMILY_COUNT; family++)
        report(e, found, family);
}
