/* Whether the permission probe tells the truth about an ordinary account: if it passes for a table
 * that goes to Kylin, the account must be able to read all of that table. */
#include "router/doctor/diagnosis.h"

#include <string.h>

enum {
    MAX_NAME = 4096
};

struct visit {
    struct connection *user, *service;
    size_t open, closed, unsound, unjudged;
};

static const char *run(struct diagnosis *e, struct connection *conn, const char *sql,
                       struct error *err)
{
    return diagnosis_value(e, conn, sql, e->settings->freshness.scan_timeout, err);
}

static const char *name_of(struct diagnosis *e, const struct source_table *table)
{
    buf_auto_t name = {.limit = MAX_NAME};

    add_database_name(&name, table->catalog, table->database);
    buf_addc(&name, '.');
    connection_add_name(&name, table->name);
    return name.failed ? "" : diagnosis_text(e, "%s", name.data);
}

static bool is_between(const char *count, const char *a, const char *b)
{
    uint64_t n = g_ascii_strtoull(count, NULL, 10), x = g_ascii_strtoull(a, NULL, 10),
             y = g_ascii_strtoull(b, NULL, 10);

    return MIN(x, y) <= n && n <= MAX(x, y);
}

static void report_restriction(struct diagnosis *e, struct visit *v, const char *name,
                               const char *how)
{
    diagnosis_fail(
        e, "user",
        "Kylin would show this account every row. Take the table out of vouched_tables, or "
        "take its models offline.",
        "the probe passes for %s, but %s", name, how);
    v->unsound++;
}

static void report_trouble(struct diagnosis *e, struct visit *v, const char *name,
                           const struct error *err)
{
    diagnosis_warn(
        e, "user",
        "Run the doctor again. If a count ran out of time, raise freshness.scan_timeout.",
        "%s could not be tried: %s", name, err->text);
    v->unjudged++;
}

/* Only the server's refusal of this account says anything about its privileges. */
static void check_table(struct diagnosis *e, struct visit *v, const struct source_table *table)
{
    const char *name = name_of(e, table);
    const char *count = diagnosis_text(e, "SELECT COUNT(*) FROM %s LIMIT 1", name);
    struct error err;

    if (!run(e, v->user, diagnosis_text(e, "SELECT * FROM %s LIMIT 0", name), &err)) {
        if (connection_was_refused(v->user))
            v->closed++;
        else
            report_trouble(e, v, name, &err);
        return;
    }
    const char *before = run(e, v->service, count, &err);
    if (!before) {
        report_trouble(e, v, name, &err);
        return;
    }
    /* Unlike LIMIT 0, these plan a scan, for which Ranger checks every column. */
    const char *explain = diagnosis_text(e, "EXPLAIN SELECT * FROM %s LIMIT 1", name);
    const char *theirs = run(e, v->user, explain, &err) ? run(e, v->user, count, &err) : NULL;
    if (!theirs) {
        if (connection_was_refused(v->user))
            report_restriction(e, v, name, diagnosis_text(e, "a real query fails: %s", err.text));
        else
            report_trouble(e, v, name, &err);
        return;
    }
    const char *after = strcmp(before, theirs) == 0 ? before : run(e, v->service, count, &err);
    if (!after) {
        report_trouble(e, v, name, &err);
    } else if (is_between(theirs, before, after)) { /* a load may go on meanwhile */
        v->open++;
    } else if (strcmp(before, after) != 0) {
        report_trouble(e, v, name, &(struct error){"its rows changed between the counts"});
    } else {
        report_restriction(
            e, v, name,
            diagnosis_text(e, "it sees %s rows, and turnout's account %s", theirs, before));
    }
}

static void check_tables(struct diagnosis *e, struct visit *v, const struct sources *sources)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

    for (size_t i = 0; i < sources_model_count(sources); i++) {
        const struct source_model *source = sources_model_at(sources, i);
        for (size_t t = 0; model_is_queryable(source) && t < source->model->table_count; t++)
            if (!source->tables[t]->access_problem &&
                g_hash_table_add(seen, (void *)source->tables[t]))
                check_table(e, v, source->tables[t]);
    }
    if (!v->unsound && !v->unjudged)
        diagnosis_ok(e, "user",
                     "the probe passes for %zu tables, which it sees whole, and fails for %zu",
                     v->open, v->closed);
}

void diagnose_user(struct diagnosis *e, const struct sources *sources)
{
    e->subject = e->options->user ? diagnosis_text(e, "user %s", e->options->user) : "users";
    if (!e->options->user) {
        diagnosis_skip(e, "user", "--user NAME tries the permission probe as an ordinary account");
        return;
    }

    struct connection_frontend room;
    struct connection_config service = diagnosis_way_to(e, e->frontend, &room), user = service;
    struct error err = {"too many files are open"};

    user.user = e->options->user;
    user.password = e->options->password;
    struct visit v = {.user = connection_new(&user), .service = connection_new(&service)};
    if (v.user && v.service && run(e, v.user, "SELECT 1", &err))
        check_tables(e, &v, sources);
    else
        diagnosis_fail(e, "user",
                       "Put the account's password in TURNOUT_PASSWORD, or give --password-file.",
                       "%s", err.text);
    connection_free(v.user);
    connection_free(v.service);
}
