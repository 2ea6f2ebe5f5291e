/* The server's self-check, run once and reported. */
#include "router/doctor/diagnosis.h"

#include "router/verify/family_runner.h"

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
    struct family_finding found[FAMILY_COUNT];

    e->subject = "all models";
    family_runner_run(&(struct family_runner){.client = e->engines.client,
                                              .sources = sources,
                                              .starrocks = !e->mysql,
                                              .comment = "",
                                              .timeout = e->settings->shadow.timeout,
                                              .nodes = e->nodes,
                                              .node_count = e->nodes_up,
                                              .wanted = EVERY_FAMILY,
                                              .quotes_data = true},
                      found);
    for (enum family family = 0; family < FAMILY_COUNT; family++)
        report(e, found, family);
}
