#include "router/doctor/diagnosis.h"

#include <signal.h>
#include <string.h>

const char *diagnosis_text(struct diagnosis *e, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    return g_string_chunk_insert_const(e->text, text);
}

void diagnosis_report(struct diagnosis *e, enum doctor_status status, const char *check,
                      const char *remedy, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *detail = g_strdup_vprintf(format, args);
    va_end(args);
    e->options->report(e->options->arg,
                       &(struct doctor_finding){status, check, e->subject, detail, remedy});
}

const char *diagnosis_remedy_for(const struct diagnosis_remedy *remedies, const char *trouble)
{
    while (remedies->sign && !strcasestr(trouble, remedies->sign))
        remedies++;
    return remedies->remedy;
}

void diagnosis_about_model(struct diagnosis *e, const struct catalog_model *model)
{
    e->subject = diagnosis_text(e, "%s/%s", model->project->name, model->name);
}

struct connection_config diagnosis_way_to(const struct diagnosis *e,
                                          const struct settings_frontend *frontend,
                                          struct connection_frontend *room)
{
    struct settings_starrocks one = e->settings->starrocks;

    one.frontends = frontend;
    one.frontend_count = 1;
    return connection_config_of(&one, room);
}

const char *diagnosis_value(struct diagnosis *e, struct connection *conn, const char *sql,
                            int64_t timeout, struct error *err)
{
    error_set(err, conn ? "it gives no value" : "too many files are open");
    rows_auto_t *rows = conn ? connection_query(conn, sql, timeout, err) : NULL;
    const char *value = rows ? rows_at(rows, 0, 0) : NULL;

    return rows ? diagnosis_text(e, "%s", value ? value : "") : NULL;
}

const char *diagnosis_node_name(struct diagnosis *e, size_t node)
{
    return e->node_count > 1 ? diagnosis_text(e, "Kylin at %s", e->nodes[node].url) : "Kylin";
}

static void examine_together(struct diagnosis *e)
{
    if (!e->frontend || !e->has_session ||
        !standalone_await_sources(&e->engines, e->options->wait)) {
        e->subject = "all models";
        diagnosis_skip(e, "model", "models and answers cannot be checked without StarRocks");
        return;
    }
    diagnose_models(e, e->engines.sources);
    diagnose_hidden_settings(e, e->engines.sources);
    diagnose_queries(e);
    diagnose_functions(e, e->engines.sources);
    diagnose_user(e, e->engines.sources);
}

static bool examine_kylin(struct diagnosis *e, struct error *err)
{
    e->subject = "Kylin";
    if (!e->settings->kylin.node_count) {
        diagnosis_skip(e, "kylin_login",
                       "the settings name no Kylin server, so turnout is a relay");
        return true;
    }

    bool started = standalone_start(&e->engines, e->settings, true, err);
    if (started && diagnose_nodes(e))
        examine_together(e);
    standalone_stop(&e->engines);
    return started;
}

bool doctor_run(const struct settings *settings, const struct doctor_options *options,
                struct error *err)
{
    struct diagnosis e = {.settings = settings,
                          .options = options,
                          .text = g_string_chunk_new(4096),
                          .database_infos =
                              g_new0(struct database_info *, settings->database_count + 1)};

    signal(SIGPIPE, SIG_IGN);
    diagnose_frontends(&e);
    bool ok = examine_kylin(&e, err);
    for (size_t i = 0; i < settings->database_count; i++)
        database_info_free(e.database_infos[i]);
    g_free(e.database_infos);
    g_string_chunk_free(e.text);
    return ok;
}
