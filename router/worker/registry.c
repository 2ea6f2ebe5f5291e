#include "router/worker/registry.h"

#include <string.h>

void registry_add(struct registry *registry, struct registry_entry *entry)
{
    g_mutex_lock(&registry->lock);
    entry->node.data = entry;
    g_queue_push_tail_link(&registry->entries, &entry->node);
    g_mutex_unlock(&registry->lock);
}

void registry_remove(struct registry *registry, struct registry_entry *entry)
{
    g_mutex_lock(&registry->lock);
    if (entry->node.data)
        g_queue_unlink(&registry->entries, &entry->node);
    entry->node.data = NULL;
    g_mutex_unlock(&registry->lock);
}

size_t registry_aim(struct registry *registry, uint64_t id, const struct registry_entry *killer,
                    struct registry_target *target)
{
    struct registry_entry *found = NULL;
    int best = 0;
    size_t count = 0;

    g_mutex_lock(&registry->lock);
    for (GList *node = registry->entries.head; node; node = node->next) {
        struct registry_entry *entry = node->data;
        if (entry->greeting_id != id && (entry->backend_id != id || entry->hides_backend_id))
            continue;
        bool told = entry->greeting_id == id || entry->asked_id;
        int rank = strcmp(entry->user, killer->user) == 0 ? 1 + told : 0;
        if (rank < best)
            continue;
        count = rank > best ? 1 : count + 1;
        best = rank;
        found = entry;
    }
    if (count == 1) {
        found->kills++;
        *target = (struct registry_target){
            .worker = found->worker,
            .client_id = found->client_id,
            .serial = found->serial,
            .backend_id = found->backend_id,
            .frontend = found->frontend,
            .same_user = best > 0,
        };
    }
    g_mutex_unlock(&registry->lock);
    return count;
}
