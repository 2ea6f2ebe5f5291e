/* Rows are paired by their value of the dimension, and only values that both engines have are
 * compared. So a load, a build, a stale segment or a corrupt index cannot make a family differ. */
#include "router/verify/family_runner.h"

#include "parser/wire/result.h"

#include <math.h>
#include <string.h>

#define DOUBLE_SHARE 1e-12

enum {
    MAX_MODELS = 20,     /* the smallest ones, for each type of dimension */
    MAX_SLICES_READ = 2, /* in search of values: this many segments, and as many whole models */
};

/* The types of dimension that are looked for, best first for computing operands from. */
static const enum sql_type_id key_types[] = {SQL_TYPE_INTEGER,  SQL_TYPE_DATE,    SQL_TYPE_STRING,
                                             SQL_TYPE_DATETIME, SQL_TYPE_DECIMAL, SQL_TYPE_BOOLEAN,
                                             SQL_TYPE_DOUBLE};

struct key {
    struct family_finding search; /* passed, once there is a slice with a value */
    bool unanswered;              /* it failed because an engine did */
    struct family_key key;
    char *value;
};

struct run {
    const struct family_runner *runner;
    struct session_state session;
    family_set barred;
    struct key keys[COUNT_OF(key_types)];
};

/* One query, with StarRocks' answer. */
struct question {
    const struct family_key *key;
    struct plan *plan;
    struct result_set *reference;
};

/* What a family's checks showed. Of several that differ, it has the one that needs least. */
struct outcome {
    struct family_finding finding;
    family_set needs;
    size_t position; /* of that check in its query */
    size_t passed;
};

const char *family_state_code(enum family_state state)
{
#define FAMILY_STATE_CODE(name, code) code,
    static const char *const codes[] = {FAMILY_STATES(FAMILY_STATE_CODE)};
#undef FAMILY_STATE_CODE
    return codes[state];
}

static void clear_question(struct question *q)
{
    result_set_free(q->reference);
    plan_free(q->plan);
}

static bool ask_starrocks(const struct run *run, struct question *q, const char *sql,
                          struct error *why)
{
    const struct family_runner *runner = run->runner;
    g_autofree char *marked = g_strconcat(runner->comment, sql, NULL);
    struct starrocks_request request = {marked, &run->session, FAMILY_CHECK_ROWS, runner->timeout,
                                        .keep_connection = true};
    rows_auto_t *rows = engine_client_ask_starrocks(runner->client, &request, why);

    /* Its message may quote the statement, and so a value. */
    if (runner->client->refusal && !runner->quotes_data)
        error_set(why, "it refused the query with error %u; `turnout doctor` shows the message",
                  runner->client->refusal);
    q->reference = rows ? result_set_for_plan(q->plan, rows) : NULL;
    if (!q->reference) {
        error_set(why, "StarRocks gives no usable answer: %s",
                  rows ? "it has other columns" : why->text);
        engine_client_disconnect(runner->client);
    }
    return q->reference != NULL;
}

/* The caller calls result_set_free(). */
static struct result_set *ask_kylin(const struct run *run, const struct question *q,
                                    const struct plan *plan, const char *node, struct error *why)
{
    struct verdict verdict;
    struct result_set *answer = engine_client_ask_plan(run->runner->client, plan, q->reference,
                                                       &run->session, node, &verdict);

    /* Kylin's message may quote the statement, and so a value. */
    if (!answer)
        error_set(why, "Kylin at %s gives no usable answer (%s): %s", node,
                  reason_code(verdict.reason),
                  run->runner->quotes_data ? verdict.detail.text : reason_summary(verdict.reason));
    return answer;
}

/* The row with the same value of the dimension, or NULL. */
static const char *const *partner_in(const struct result_set *set, const char *const *row)
{
    for (size_t i = 0; i < set->height; i++)
        if (g_strcmp0(result_set_row(set, i)[0], row[0]) == 0)
            return result_set_row(set, i);
    return NULL;
}

/* The middle one of the values that both have, or NULL. */
static const char *shared_value(const struct result_set *a, const struct result_set *b)
{
    g_autoptr(GPtrArray) shared = g_ptr_array_new();

    for (size_t i = 0; i < a->height; i++)
        if (result_set_row(a, i)[0] && partner_in(b, result_set_row(a, i)))
            g_ptr_array_add(shared, (void *)result_set_row(a, i)[0]);
    return shared->len ? shared->pdata[shared->len / 2] : NULL;
}

static void describe_no_shared_value(const struct family_key *key, struct error *why)
{
    const struct catalog_model *model = key->slice.source->model;

    error_set(why, "the engines have no value of %s in common in model %s",
              model->columns[key->slice.column].name, model->name);
}

/* Sets key->search by what the engines have in the slice. False if no other slice is worth a try.
 */
static bool read_slice(const struct run *run, struct key *key, struct question *q, const char *sql)
{
    struct family_finding *search = &key->search;
    struct error why;

    if (!ask_starrocks(run, q, sql, &why)) {
        *search = (struct family_finding){FAMILY_STATE_FAILED, why};
        key->unanswered = true;
        return false;
    }
    if (!shared_value(q->reference, q->reference)) {
        search->state = FAMILY_STATE_UNTRIED;
        error_set(&search->detail, "StarRocks has no values in the models' dimensions");
        return true;
    }
    struct result_set *answer =
        ask_kylin(run, q, q->plan, run->runner->nodes[0].url, &search->detail);
    key->value = answer ? g_strdup(shared_value(answer, q->reference)) : NULL;
    key->key.value = key->value;
    search->state = key->value ? FAMILY_STATE_PASSED : FAMILY_STATE_FAILED;
    key->unanswered = !answer;
    if (answer)
        describe_no_shared_value(&key->key, &search->detail);
    result_set_free(answer);
    return !key->unanswered && !key->value;
}

static int by_first_slice(const void *left, const void *right)
{
    const GArray *a = *(GArray *const *)left, *b = *(GArray *const *)right;
    int64_t x = index_slice_rows((void *)a->data), y = index_slice_rows((void *)b->data);

    return (x > y) - (x < y);
}

/* The slices with such a dimension, the models that are cheapest to read first. */
static GArray *list_slices(struct sources *sources, enum sql_type_id type)
{
    g_autoptr(GPtrArray) models = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    GArray *all = g_array_new(false, false, sizeof(struct index_slice));

    for (size_t i = 0; i < sources_model_count(sources); i++) {
        g_autoptr(GArray) slices = g_array_new(false, false, sizeof(struct index_slice));
        if (model_is_queryable(sources_model_at(sources, i)))
            index_slices_add(slices, sources_model_at(sources, i), type);
        if (!slices->len)
            continue;
        g_ptr_array_add(models, g_steal_pointer(&slices));
        g_ptr_array_sort(models, by_first_slice);
        g_ptr_array_set_size(models, (int)MIN(models->len, MAX_MODELS));
    }
    for (unsigned i = 0; i < models->len; i++) {
        const GArray *slices = models->pdata[i];
        g_array_append_vals(all, slices->data, slices->len);
    }
    return all;
}

static void search_key(const struct run *run, struct key *key, enum sql_type_id type)
{
    g_autoptr(GArray) slices = list_slices(run->runner->sources, type);
    const struct index_slice *last = NULL;
    size_t segments_read = 0, models_read = 0;
    struct error why;
    bool more = true;

    key->search =
        (struct family_finding){FAMILY_STATE_UNTRIED, {"no aggregate index has a plain dimension"}};
    for (unsigned i = 0; more && i < slices->len && models_read < MAX_SLICES_READ; i++) {
        const struct index_slice *slice = &g_array_index(slices, struct index_slice, i);
        if ((last && slice->source == last->source && slice->segment == last->segment) ||
            (slice->segment >= 0 && segments_read == MAX_SLICES_READ))
            continue;
        key->key =
            (struct family_key){*slice, run->runner->sources, &run->session, run->barred, NULL};
        g_autofree char *sql = index_slice_query(slice, "", NULL, FAMILY_CHECK_ROWS);
        struct question q = {.key = &key->key, .plan = family_key_plan(&key->key, sql, &why)};
        if (q.plan) {
            more = read_slice(run, key, &q, sql);
            last = slice;
            *(slice->segment < 0 ? &models_read : &segments_read) += 1;
        } else if (!last) {
            key->search.state = FAMILY_STATE_FAILED;
            error_set(&key->search.detail, "no query would go to Kylin: %s", why.text);
        }
        clear_question(&q);
    }
}

static const struct key *key_at(struct run *run, size_t position)
{
    struct key *key = &run->keys[position];

    if (key->search.state == FAMILY_STATE_PENDING)
        search_key(run, key, key_types[position]);
    key->key.barred = run->barred;
    return key;
}

static void forget_keys(struct run *run)
{
    for (size_t i = 0; i < COUNT_OF(run->keys); i++)
        g_free(run->keys[i].value);
    memset(run->keys, 0, sizeof run->keys);
}

static bool cells_agree(const struct kylin_column *column, const char *a, const char *b)
{
    if (!a || !b || column->type != WIRE_TYPE_DOUBLE)
        return g_strcmp0(a, b) == 0;

    double x = g_ascii_strtod(a, NULL), y = g_ascii_strtod(b, NULL);
    return fabs(x - y) <= DOUBLE_SHARE * fabs(y);
}

static bool needs_less(family_set a, family_set b)
{
    return __builtin_popcount(a) < __builtin_popcount(b);
}

static bool is_news(const struct outcome *outcome, const struct family_check *check)
{
    return outcome->finding.state != FAMILY_STATE_DIFFERS ||
           needs_less(check->needs, outcome->needs);
}

static void note_difference(struct outcome *outcome, const struct family_check *check,
                            size_t position)
{
    outcome->finding.state = FAMILY_STATE_DIFFERS;
    outcome->needs = check->needs;
    outcome->position = position;
}

static const char *spelled(const char *cell)
{
    return cell ? cell : "NULL";
}

static void compare_column(const struct run *run, const struct question *q, const char *node,
                           const struct result_set *answer, const GArray *checks, size_t position,
                           struct outcome *outcome)
{
    const struct family_check *check = &g_array_index(checks, struct family_check, position);
    size_t column = INDEX_SLICE_FIRST_ITEM + position;

    for (size_t i = 0; i < answer->height && is_news(outcome, check); i++) {
        const char *const *ours = result_set_row(answer, i);
        const char *const *theirs = partner_in(q->reference, ours);
        if (!theirs || cells_agree(&answer->columns[column], ours[column], theirs[column]))
            continue;
        note_difference(outcome, check, position);
        if (check->stored && !run->runner->quotes_data)
            error_set(&outcome->finding.detail,
                      "Kylin at %s and StarRocks give different results for %s in model %s", node,
                      check->label, q->plan->model);
        else
            error_set(&outcome->finding.detail,
                      "Kylin at %s gives %.80s for %s%s%.80s, and StarRocks %.80s", node,
                      spelled(ours[column]), check->label, check->stored ? " of " : "",
                      check->stored ? spelled(ours[0]) : "", spelled(theirs[column]));
    }
}

/* In WHERE, Kylin also prunes segments and files by a condition. It must keep those of its own
 * values for which StarRocks finds the condition true. */
static bool compare_filter(const struct run *run, const struct question *q, const char *node,
                           const struct result_set *answer, const GArray *checks, size_t position,
                           struct outcome *outcome, struct error *why)
{
    const struct family_check *check = &g_array_index(checks, struct family_check, position);
    g_autofree char *sql = index_slice_query(&q->key->slice, "", check->sql, FAMILY_CHECK_ROWS);
    struct plan *plan = family_key_plan(q->key, sql, why);
    struct result_set *kept = plan ? ask_kylin(run, q, plan, node, why) : NULL;
    bool ok = kept || !plan;

    for (size_t i = 0; kept && i < answer->height && is_news(outcome, check); i++) {
        const char *const *theirs = partner_in(q->reference, result_set_row(answer, i));
        if (!theirs || (g_strcmp0(theirs[INDEX_SLICE_FIRST_ITEM + position], "1") == 0) ==
                           !!partner_in(kept, theirs))
            continue;
        note_difference(outcome, check, position);
        error_set(&outcome->finding.detail,
                  "Kylin at %s and StarRocks keep different rows for WHERE %s in model %s", node,
                  check->label, q->plan->model);
    }
    result_set_free(kept);
    plan_free(plan);
    return ok;
}

static bool compare_node(const struct run *run, const struct question *q, const char *node,
                         const GArray *checks, struct outcome *outcome, struct error *why)
{
    struct result_set *answer = ask_kylin(run, q, q->plan, node, why);
    bool ok = answer && shared_value(answer, q->reference);

    if (answer && !ok)
        describe_no_shared_value(q->key, why);
    for (size_t i = 0; ok && i < checks->len; i++) {
        const struct family_check *check = &g_array_index(checks, struct family_check, i);
        compare_column(run, q, node, answer, checks, i, outcome);
        if (check->filters && is_news(outcome, check))
            ok = compare_filter(run, q, node, answer, checks, i, outcome, why);
    }
    result_set_free(answer);
    return ok;
}

static struct outcome compare_engines(const struct run *run, const struct family_key *key,
                                      const GArray *checks)
{
    struct outcome outcome = {.finding.state = FAMILY_STATE_PASSED, .passed = checks->len};
    g_autoptr(GString) items = g_string_new(NULL);
    struct error why;

    for (size_t i = 0; i < checks->len; i++)
        g_string_append_printf(items, ", %s", g_array_index(checks, struct family_check, i).sql);
    g_autofree char *sql = index_slice_query(&key->slice, items->str, NULL, FAMILY_CHECK_ROWS);
    struct question q = {.key = key, .plan = family_key_plan(key, sql, &why)};
    bool ok = q.plan && ask_starrocks(run, &q, sql, &why);

    for (size_t i = 0; ok && i < run->runner->node_count; i++)
        ok = compare_node(run, &q, run->runner->nodes[i].url, checks, &outcome, &why);
    if (!ok && outcome.finding.state != FAMILY_STATE_DIFFERS)
        outcome.finding = (struct family_finding){FAMILY_STATE_FAILED, why};
    clear_question(&q);
    return outcome;
}

/* A build between two of Kylin's answers can make a filter seem wrong, but not twice. */
static struct outcome compare_and_confirm(const struct run *run, const struct family_key *key,
                                          const GArray *checks)
{
    struct outcome first = compare_engines(run, key, checks);

    if (first.finding.state != FAMILY_STATE_DIFFERS)
        return first;
    struct outcome again = compare_engines(run, key, checks);
    if (again.finding.state == FAMILY_STATE_PASSED ||
        (again.finding.state == FAMILY_STATE_DIFFERS && again.position != first.position))
        again.finding =
            (struct family_finding){FAMILY_STATE_FAILED, {"a difference did not repeat"}};
    return again;
}

/* A difference counts before a failure, and that before a pass. */
static void merge(struct outcome *all, const struct outcome *one)
{
    enum family_state before = all->finding.state, state = one->finding.state;
    size_t passed = all->passed + one->passed;

    if (state == FAMILY_STATE_DIFFERS
            ? before != state || needs_less(one->needs, all->needs)
            : before != FAMILY_STATE_DIFFERS && before != FAMILY_STATE_FAILED)
        *all = *one;
    all->passed = passed;
}

/* False if there is no such key, and another must serve. */
static bool try_key(struct run *run, enum family family, const struct key *key, bool derived,
                    struct outcome *all)
{
    if (key->unanswered)
        merge(all, &(struct outcome){.finding = key->search});
    if (key->search.state != FAMILY_STATE_PASSED)
        return key->unanswered;

    g_autoptr(GArray) checks = family_checks_for(family, &key->key, derived);
    if (checks->len) {
        struct outcome one = compare_and_confirm(run, &key->key, checks);
        merge(all, &one);
    }
    return true;
}

/* Why no dimension was of use: a failure, or else that StarRocks has no values, or else none. */
static struct family_finding why_no_key(struct run *run)
{
    struct family_finding why = key_at(run, 0)->search;

    for (size_t i = 1; i < COUNT_OF(key_types) && why.state != FAMILY_STATE_FAILED; i++)
        if (key_at(run, i)->key.sources)
            why = key_at(run, i)->search;
    return why;
}

/* Operands are computed from a dimension that the family reads anyway, which saves a query. */
static struct outcome try_family(struct run *run, enum family family)
{
    struct outcome all = {0};
    bool derived = false;

    for (size_t i = 0; i < COUNT_OF(key_types); i++) {
        bool derives = !derived && key_types[i] != SQL_TYPE_DECIMAL;
        if (family_checks_read(family, key_types[i]))
            derived |= try_key(run, family, key_at(run, i), derives, &all) && derives;
    }
    for (size_t i = 0; !derived && i < COUNT_OF(key_types); i++)
        derived = try_key(run, family, key_at(run, i), true, &all);

    if (!derived && all.finding.state != FAMILY_STATE_DIFFERS)
        all.finding = why_no_key(run);
    else if (all.finding.state == FAMILY_STATE_PASSED)
        error_set(&all.finding.detail, "%zu expressions agree", all.passed);
    else if (all.finding.state == FAMILY_STATE_PENDING && !run->barred)
        all.finding.state = FAMILY_STATE_UNUSED;
    else if (all.finding.state == FAMILY_STATE_PENDING)
        all.finding = (struct family_finding){
            FAMILY_STATE_FAILED, {"its operands cannot be made without operations that differ"}};
    return all;
}

/* Of the families that differ and are not barred yet, the one whose check leans least on others.
 * FAMILY_COUNT if there is none. */
static enum family find_cause(const struct run *run, const struct outcome *outcomes)
{
    enum family cause = FAMILY_COUNT;

    for (size_t i = 0; i < FAMILY_COUNT; i++) {
        enum family family = family_checks_order(i);
        if (outcomes[family].finding.state == FAMILY_STATE_DIFFERS &&
            !(run->barred & family_bit(family)) &&
            (cause == FAMILY_COUNT || needs_less(outcomes[family].needs, outcomes[cause].needs)))
            cause = family;
    }
    return cause;
}

/* A check that needed the cause says nothing about its own family, which is tried again without
 * it. So is one that failed, since the cause may have picked its rows. */
static family_set bar(struct run *run, enum family cause, struct outcome *outcomes)
{
    family_set again = 0;

    run->barred |= family_bit(cause);
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        enum family_state state = outcomes[family].finding.state;
        if ((run->barred & family_bit(family)) ||
            !(state == FAMILY_STATE_FAILED ||
              (state == FAMILY_STATE_DIFFERS && (outcomes[family].needs & family_bit(cause)))))
            continue;
        outcomes[family] = (struct outcome){0};
        again |= family_bit(family);
    }
    if (cause == FAMILY_COMPARISONS)
        forget_keys(run); /* no segment can be picked now */
    return again;
}

void family_runner_run(const struct family_runner *runner,
                       struct family_finding found[FAMILY_COUNT])
{
    struct run run = {.runner = runner,
                      .session = family_checks_session(runner->starrocks),
                      .barred = runner->barred & ~runner->wanted};
    struct outcome outcomes[FAMILY_COUNT] = {0};

    for (family_set due = runner->wanted;;) {
        for (size_t i = 0; i < FAMILY_COUNT; i++) {
            enum family family = family_checks_order(i);
            if (!(due & family_bit(family)) ||
                (runner->may_go_on && !runner->may_go_on(runner->arg)))
                continue;
            outcomes[family] = try_family(&run, family);
            if (runner->passed && outcomes[family].finding.state == FAMILY_STATE_PASSED)
                runner->passed(runner->arg, family, &outcomes[family].finding);
        }
        enum family cause = find_cause(&run, outcomes);
        if (cause == FAMILY_COUNT)
            break;
        due = bar(&run, cause, outcomes);
    }
    for (enum family family = 0; family < FAMILY_COUNT; family++)
        found[family] = outcomes[family].finding;
    forget_keys(&run);
    engine_client_disconnect(runner->client);
}

char *family_findings_alike(const struct family_finding found[FAMILY_COUNT], enum family family)
{
    g_autoptr(GString) codes = g_string_new(NULL);

    for (enum family other = 0; other < FAMILY_COUNT; other++) {
        if (found[other].state != found[family].state ||
            strcmp(found[other].detail.text, found[family].detail.text) != 0)
            continue;
        if (other < family)
            return NULL;
        g_string_append_printf(codes, "%s%s", codes->len ? ", " : "", family_code(other));
    }
    return g_strdup(codes->str);
}
