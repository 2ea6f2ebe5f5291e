#include "router/cache/split_backoff.h"

void split_backoff_add(struct split_backoff *split_backoff, uint64_t shape, int64_t until,
                       enum reason reason)
{
    g_mutex_lock(&split_backoff->lock);
    split_backoff->entries[shape % SPLIT_BACKOFF_MAX] =
        (struct split_backoff_entry){shape, until, reason};
    g_mutex_unlock(&split_backoff->lock);
}

bool split_backoff_find(struct split_backoff *split_backoff, uint64_t shape, int64_t now,
                        enum reason *reason)
{
    g_mutex_lock(&split_backoff->lock);
    struct split_backoff_entry entry = split_backoff->entries[shape % SPLIT_BACKOFF_MAX];
    g_mutex_unlock(&split_backoff->lock);

    *reason = entry.reason;
    return entry.shape == shape && now < entry.until;
}
