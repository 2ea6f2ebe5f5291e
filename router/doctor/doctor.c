#include "router/doctor/diagnosis.h"

#include <signal.h>
#include <string.h>

static const char *keep(struct diagnosis *e, const char *format, va_list args)
{
    g_autofree char *text = g_strdup_vprintf(format, args);

    return g_string_chunk_insert_const(e->text, text);
}

const char *diagnosis_text(struct diagnosis *e, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    const char *text = keep(e, format, args);
    va_end(args);
    return text;
}

static void report(struct diagnosis *e, enum doctor_status status, const char *check,
                   const char *remedy, const char *format, va_list args)
{
    struct doctor_finding finding = {status, check, e->subject, keep(e, format, args), remedy};

    e->options->report(e->options->arg, &finding);
}

void diagnosis_ok(struct diagnosis *e, const char *check, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    report(e, DOCTOR_OK, check, NULL, format, args);
    va_end(args);
}

void diagnosis_skip(struct diagnosis *e, const char *check, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    report(e, DOCTOR_SKIPPED, check, NULL, format, args);
    va_end(args);
}

void diagnosis_warn(struct diagnosis *e, const char *check, const char *remedy, const char *format,
                    ...)
{
    va_list args;

    va_start(args, format);
    report(e, DOCTOR_WARNING, check, remedy, format, args);
    va_end(args);
}

void diagnosis_fail(struct diagnosis *e, const char *check, const char *remedy, const char *format,
                    ...)
{
    va_list args;

    va_start(args, format);
    report(e, DOCTOR_FAILED, check, remedy, format, args);
    va_end(args);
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

bool diagnosis_ask_kylin(struct diagnosis *e, const struct kylin_request *request,
                         struct sync_reply *reply, const char **node)
{
    struct kylin_node_status before[KYLIN_MAX_NODES], after[KYLIN_MAX_NODES];
    size_t count = kylin_cluster_nodes(e->engines.accelerator.cluster, before);
    bool answered = sync_client_query(e->engines.sync_client, request, reply);

    kylin_cluster_nodes(e->engines.accelerator.cluster, after);
    *node = "Kylin";
    for (size_t i = 0; count > 1 && i < count; i++)
        if (after[i].queries != before[i].queries)
            *node = diagnosis_text(e, "Kylin at %s", after[i].url);
    return answered;
}

static void examine_together(struct diagnosis *e)
{
    struct sources *sources =
        e->frontend && e->has_session ? engines_await_sources(&e->engines, e->options->wait) : NULL;

    if (!sources) {
        e->subject = "all models";
        diagnosis_skip(e, "model", "models and answers cannot be checked without StarRocks");
        return;
    }
    diagnose_models(e, sources);
    diagnose_hidden_settings(e, sources);
    diagnose_queries(e);
    diagnose_functions(e, sources);
    diagnose_user(e, sources);
    sources_unref(sources);
}

static bool examine_kylin(struct diagnosis *e, struct error *err)
{
    e->subject = "Kylin";
    if (!e->settings->kylin.node_count) {
        diagnosis_skip(e, "kylin_login",
                       "the settings name no Kylin server, so turnout is a relay");
        return true;
    }

    bool started = engines_start(&e->engines, e->settings, true, err);
    if (started && diagnose_nodes(e))
        examine_together(e);
    engines_stop(&e->engines);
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
