#include "backends/kylin/segment_proof.h"

#include "common/clock.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

struct proved_model {
    const struct catalog_model *model;
    uint64_t signature; /* of the reply; 0 if that has none that can be learnt */
    bool listed;        /* no list of it is lacking for now */
};

struct segment_proof {
    const struct kylin_lease *lease;
    struct catalog *catalog;
    const char *project;
    GArray *models; /* as planned, then as the last reply had them */
    guint listing;  /* the one that is being listed */
    uint64_t planned;
    int64_t sent_at;
    bool holds;
};

static struct proved_model *model_at(const struct segment_proof *proof, guint i)
{
    return &g_array_index(proof->models, struct proved_model, i);
}

static void add_model(struct segment_proof *proof, const struct catalog_model *model,
                      uint64_t signature)
{
    struct proved_model added = {model, signature, false};

    for (guint i = 0; i < proof->models->len; i++) {
        struct proved_model *known = model_at(proof, i);
        if (known->model == model) {
            known->signature = known->signature == signature ? signature : 0;
            return;
        }
    }
    g_array_append_val(proof->models, added);
}

uint64_t kylin_segments_of(const struct plan *plan)
{
    uint64_t segments = 0;

    for (size_t i = 0; i < plan->read_count; i++)
        segments += catalog_model_stamp(plan->reads[i].source->model);
    return segments;
}

struct segment_proof *segment_proof_new(const struct kylin_request *request,
                                        const struct kylin_lease *lease)
{
    struct segment_proof *proof = g_new(struct segment_proof, 1);
    const struct plan *plan = request->plan;

    *proof = (struct segment_proof){
        .lease = lease,
        .catalog = catalog_ref(request->catalog),
        .project = plan->reads[0].source->model->project->name,
        .models = g_array_new(false, false, sizeof(struct proved_model)),
        .planned = kylin_segments_of(plan),
    };
    for (size_t i = 0; i < plan->read_count; i++)
        add_model(proof, plan->reads[i].source->model, 0);
    return proof;
}

void segment_proof_free(struct segment_proof *proof)
{
    if (!proof)
        return;
    g_array_unref(proof->models);
    catalog_unref(proof->catalog);
    g_free(proof);
}

static struct kylin_shown shown_by_node(const struct segment_proof *proof,
                                        const struct proved_model *m)
{
    return kylin_node_recall(proof->lease, catalog_model_stamp(m->model));
}

void segment_proof_restart(struct segment_proof *proof)
{
    for (guint i = 0; i < proof->models->len; i++) {
        struct proved_model *m = model_at(proof, i);
        m->listed = shown_by_node(proof, m).listed_at != 0;
    }
}

const struct catalog_model *segment_proof_next(struct segment_proof *proof)
{
    for (proof->listing = 0; proof->listing < proof->models->len; proof->listing++) {
        const struct proved_model *m = model_at(proof, proof->listing);
        if (!m->listed)
            return m->model;
    }
    return NULL;
}

void segment_proof_listed(struct segment_proof *proof, bool equal)
{
    struct proved_model *m = model_at(proof, proof->listing);
    struct kylin_shown shown = shown_by_node(proof, m);
    int64_t now = clock_steady_us();

    m->listed = true;
    if (!equal) { /* later queries then list first, and spare Kylin their work */
        shown = (struct kylin_shown){.model = shown.model};
    } else if (!shown.listed_at) {
        shown.listed_at = now;
    } else if (m->signature && m->signature != shown.signature) {
        shown.signature = m->signature;
        shown.signed_at = now;
    }
    kylin_node_remember(proof->lease, shown);
}

void segment_proof_sending(struct segment_proof *proof)
{
    proof->sent_at = clock_steady_us();
}

static const struct catalog_model *find_model(const struct segment_proof *proof, GArray *likely,
                                              const char *uuid)
{
    for (guint i = 0; i < likely->len; i++)
        if (g_str_equal(g_array_index(likely, struct proved_model, i).model->uuid, uuid))
            return g_array_index(likely, struct proved_model, i).model;
    for (size_t i = 0; i < catalog_model_count(proof->catalog); i++) {
        const struct catalog_model *model = catalog_model_at(proof->catalog, i);
        if (g_str_equal(model->uuid, uuid) && g_str_equal(model->project->name, proof->project))
            return model;
    }
    return NULL;
}

/* An index's part is `2;layouts;tables;segments`, each a list of times joined by `_`. The last two
 * are the same for all of a model's indexes. 0 for any other form. */
static uint64_t read_signature(const char *part, const struct catalog_model *model)
{
    const char *tables = g_str_has_prefix(part, "2;") ? strchr(part + 2, ';') : NULL;
    const char *segments = tables ? strchr(tables + 1, ';') : NULL;
    size_t count = segments && segments[1];

    for (const char *at = segments; at && *at; at++)
        count += *at == '_';
    return count && count == model->segment_count ? XXH3_64bits(tables, strlen(tables)) | 1 : 0;
}

/* A snapshot's part is `0;` and the time at which Kylin's record of the table last changed. */
static bool is_known_snapshot(const char *part, const char *name, const struct catalog_model *model)
{
    for (size_t i = 0; i < model->table_count; i++) {
        const struct catalog_table *table = &model->tables[i];
        g_autofree char *own_name = g_strjoin(".", table->database, table->name, NULL);
        g_autofree char *own = g_strdup_printf("0;%" PRId64, table->modified_at / US_PER_MS);
        if (table->has_snapshot && g_ascii_strcasecmp(own_name, name) == 0)
            return g_str_equal(part, own);
    }
    return true;
}

/* Returns whether the reply read a snapshot. plan_accept() refuses models that are not known. */
static bool take_realizations(struct segment_proof *proof, struct kylin_result *result)
{
    g_auto(GStrv) parts = g_strsplit(result->signature, ",", -1);
    g_autoptr(GArray) before = proof->models;
    size_t count = result->realization_count, part_count = g_strv_length(parts);
    const struct catalog_model *model = NULL;
    bool snapshots = false;

    proof->models = g_array_new(false, false, sizeof(struct proved_model));
    for (size_t i = 0; i < count; i++) {
        const struct plan_realization *used = &result->realizations[i];
        /* The first part is about access control, and may have commas of its own. */
        const char *part = part_count > count ? parts[part_count - count + i] : "";
        if (used->index == PLAN_SNAPSHOT) {
            snapshots = true;
            if (model && !is_known_snapshot(part, used->model_uuid, model))
                verdict_miss(&result->verdict, REASON_SEGMENTS_CHANGED,
                             "a snapshot that model %s reads was just refreshed", model->name);
        } else if ((model = find_model(proof, before, used->model_uuid))) {
            add_model(proof, model, read_signature(part, model));
            result->segments += catalog_model_stamp(model);
        }
    }
    return snapshots;
}

void segment_proof_replied(struct segment_proof *proof, struct kylin_result *result)
{
    bool snapshots = result->realization_count && take_realizations(proof, result);
    /* A list says nothing of snapshots, and only the node that gave the catalog cannot lag it. */
    bool needs_signature = snapshots && proof->lease->settings->config.url_count > 1;

    if (!result->realization_count)
        result->segments = proof->planned;
    proof->holds = true;
    for (guint i = 0; i < proof->models->len; i++) {
        struct proved_model *m = model_at(proof, i);
        struct kylin_shown shown = shown_by_node(proof, m);
        bool shown_before = shown.listed_at && shown.listed_at <= proof->sent_at;
        if (!shown_before || !result->realization_count)
            m->signature = 0;
        m->listed = m->signature && m->signature == shown.signature;
        proof->holds &=
            shown_before && (!needs_signature || (m->listed && shown.signed_at <= proof->sent_at));
    }
}

bool segment_proof_holds(const struct segment_proof *proof)
{
    return proof->holds;
}
