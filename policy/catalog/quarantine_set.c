#include "policy/catalog/quarantine_set.h"

#include "common/clock.h"

#include <glib.h>
#include <stdatomic.h>

struct quarantine_set {
    atomic_bool all, any;
    _Atomic int64_t released_at;
    GMutex lock;
    GHashTable *keys;
};

static char *key_of(const char *model_uuid, int64_t index)
{
    return g_strdup_printf("%lld %s", (long long)index, model_uuid);
}

struct quarantine_set *quarantine_set_new(void)
{
    struct quarantine_set *set = g_new0(struct quarantine_set, 1);

    g_mutex_init(&set->lock);
    set->keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return set;
}

void quarantine_set_free(struct quarantine_set *set)
{
    if (!set)
        return;
    g_hash_table_unref(set->keys);
    g_mutex_clear(&set->lock);
    g_free(set);
}

void quarantine_set_add(struct quarantine_set *set, const char *model_uuid, int64_t index)
{
    g_mutex_lock(&set->lock);
    g_hash_table_add(set->keys, key_of(model_uuid, index));
    set->any = true;
    g_mutex_unlock(&set->lock);
}

void quarantine_set_remove(struct quarantine_set *set, const char *model_uuid, int64_t index)
{
    g_autofree char *key = key_of(model_uuid, index);

    g_mutex_lock(&set->lock);
    if (g_hash_table_contains(set->keys, key))
        set->released_at = clock_steady_us();
    g_hash_table_remove(set->keys, key);
    set->any = g_hash_table_size(set->keys) > 0;
    g_mutex_unlock(&set->lock);
}

void quarantine_set_hold_all(struct quarantine_set *set, bool hold)
{
    if (set->all && !hold)
        set->released_at = clock_steady_us();
    set->all = hold;
}

int64_t quarantine_set_released_at(const struct quarantine_set *set)
{
    return set ? set->released_at : 0;
}

bool quarantine_set_admits(struct quarantine_set *set, const struct catalog_model *model,
                           int64_t index, struct verdict *verdict)
{
    if (set && set->all)
        return verdict_miss(verdict, REASON_QUARANTINED,
                            "the list of quarantined indexes cannot be read, so no index is used; "
                            "turnout's log has the cause");
    if (!set || !set->any)
        return true;

    g_autofree char *key = key_of(model->uuid, index);
    g_mutex_lock(&set->lock);
    bool held = g_hash_table_contains(set->keys, key);
    g_mutex_unlock(&set->lock);
    return !held || verdict_miss(verdict, REASON_QUARANTINED,
                                 "index %lld of model %s is quarantined, since it gave a wrong "
                                 "answer; refresh its segments",
                                 (long long)index, model->name);
}
