#include "router/doctor/exam.h"

#include <signal.h>
#include <string.h>

static const char *keep(struct exam *e, const char *format, va_list args)
{
    g_autofree char *text = g_strdup_vprintf(format, args);

    return g_string_chunk_insert_const(e->text, text);
}

const char *exam_text(struct exam *e, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    const char *text = keep(e, format, args);
    va_end(args);
    return text;
}

static void report(struct exam *e, enum doctor_status status, const char *check, const char *remedy,
                   const char *format, va_list args)
{
    struct doctor_finding finding = {status, check, e->subject, keep(e, format, args), remedy};

    e->options->report(e->options->arg, &finding);
}

void exam_ok(struct exam *e, const char *check, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    report(e, DOCTOR_OK, check, NULL, format, args);
    va_end(args);
}

void exam_skip(struct exam *e, const char *check, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    report(e, DOCTOR_SKIPPED, check, NULL, format, args);
    va_end(args);
}

void exam_warn(struct exam *e, const char *check, const char *remedy, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    report(e, DOCTOR_WARNING, check, remedy, format, args);
    va_end(args);
}

void exam_fail(struct exam *e, const char *check, const char *remedy, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    report(e, DOCTOR_FAILED, check, remedy, format, args);
    va_end(args);
}

const char *exam_remedy_for(const struct exam_remedy *remedies, const char *trouble)
{
    while (remedies->sign && !strcasestr(trouble, remedies->sign))
        remedies++;
    return remedies->remedy;
}

void exam_about_model(struct exam *e, const struct catalog_model *model)
{
    e->subject = exam_text(e, "%s/%s", model->project->name, model->name);
}

struct connection_config exam_way_to(const struct exam *e, const struct settings_frontend *frontend,
                                     struct connection_frontend *room)
{
    struct settings_starrocks one = e->settings->starrocks;

    one.frontends = frontend;
    one.frontend_count = 1;
    return connection_config_of(&one, room);
}

bool exam_ask_kylin(struct exam *e, const struct kylin_request *request, struct asker_reply *reply,
                    const char **node)
{
    struct kylin_node_status before[KYLIN_MAX_NODES], after[KYLIN_MAX_NODES];
    size_t count = kylin_cluster_nodes(e->engines.accelerator.cluster, before);
    bool answered = asker_ask(e->engines.asker, request, reply);

    kylin_cluster_nodes(e->engines.accelerator.cluster, after);
    *node = "Kylin";
    for (size_t i = 0; count > 1 && i < count; i++)
        if (after[i].queries != before[i].queries)
            *node = exam_text(e, "Kylin at %s", after[i].url);
    return answered;
}

static void examine_together(struct exam *e)
{
    struct sources *sources =
        e->frontend && e->has_session ? engines_await_sources(&e->engines, e->options->wait) : NULL;

    if (!sources) {
        e->subject = "all models";
        exam_skip(e, "model", "models and answers cannot be checked without StarRocks");
        return;
    }
    exam_models(e, sources);
    exam_hidden_settings(e, sources);
    exam_queries(e);
    exam_functions(e, sources);
    exam_user(e, sources);
    sources_unref(sources);
}

static bool examine_kylin(struct exam *e, struct error *err)
{
    e->subject = "Kylin";
    if (!e->settings->kylin.node_count) {
        exam_skip(e, "kylin_login", "the settings name no Kylin server, so turnout is a relay");
        return true;
    }

    bool started = engines_start(&e->engines, e->settings, true, err);
    if (started && exam_nodes(e))
        examine_together(e);
    engines_stop(&e->engines);
    return started;
}

bool doctor_run(const struct settings *settings, const struct doctor_options *options,
                struct error *err)
{
    struct exam e = {.settings = settings,
                     .options = options,
                     .text = g_string_chunk_new(4096),
                     .surveys = g_new0(struct survey *, settings->database_count + 1)};

    signal(SIGPIPE, SIG_IGN);
    exam_frontends(&e);
    bool ok = examine_kylin(&e, err);
    for (size_t i = 0; i < settings->database_count; i++)
        survey_free(e.surveys[i]);
    g_free(e.surveys);
    g_string_chunk_free(e.text);
    return ok;
}
