/* policy.json. It is either refused with a cause, or can judge statements. */
#include "common/clock.h"
#include "policy/rules/evaluate.h"
#include "router/config/policy_read.h"
#include "tests/fuzz/fuzz.h"

#include <netinet/in.h>

static void judge_with(const struct ruleset *ruleset)
{
    static const char sql[] = "SELECT * FROM hive.web.clicks; USE ssb; DELETE FROM lineorder";
    const struct sockaddr_in client = {.sin_family = AF_INET, .sin_addr = {htonl(0x0a010203)}};
    struct statement statement = {0};
    struct rule_result rule_result;

    statement_scan(&statement, &(struct statement_request){.sql = sql,
                                                           .len = strlen(sql),
                                                           .place = {"default_catalog", ""},
                                                           .fingerprints = true});
    rules_evaluate(ruleset,
                   &(struct rule_facts){.user = "demo",
                                        .application = "Tableau",
                                        .client = (const struct sockaddr *)&client,
                                        .time = 1709249400 * US_PER_SECOND,
                                        .statement = &statement},
                   &rule_result);
    g_assert(!rule_result.by[RULE_REFUSAL] || rule_result_rule(ruleset, &rule_result));
    statement_clear(&statement);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct policy_problem problem;
    struct ruleset *ruleset = policy_read((const char *)data, size, &problem);
    struct error text;

    if (ruleset) {
        judge_with(ruleset);
        ruleset_unref(ruleset);
    } else {
        g_assert(problem.cause.text[0]);
        policy_problem_describe(&problem, "policy.json", &text);
    }
    return 0;
}
