#include "router/admin/offline_route.h"

#include "backends/starrocks/metadata/table_cache.h"
#include "common/clock.h"
#include "router/runtime/policy_runtime.h"
#include "router/verify/quarantine.h"
#include "router/verify/self_check.h"

#include <event2/util.h>

static void wake(void *queue)
{
    g_async_queue_push(queue, queue);
}

static void look_up_table(const struct simulation *s, const struct statement_use *use,
                          struct table_facts *facts)
{
    struct table_cache *tables = s->arg;
    g_autoptr(GAsyncQueue) woken = g_async_queue_new();
    struct table_waiter waiter = {.wake = wake, .arg = woken};

    while (!table_cache_get(tables, NULL, use, facts, &waiter))
        g_async_queue_timeout_pop(woken, TABLE_CACHE_PATIENCE_MS * US_PER_MS / 4);
    table_cache_stop_waiting(tables, &waiter);
}

void offline_route_start(struct simulation *s, const struct admin_parts *parts, const char *client,
                         struct sockaddr_storage *address, int64_t since)
{
    if (s->request.sources) {
        s->request.writes = parts->accelerator->writes;
        s->request.quarantined = quarantine_indexes(parts->quarantine);
        s->request.barred_families = self_check_barred(parts->self_check);
        s->request.split_rows = parts->settings->split.max_rows;
        s->request.now_steady = clock_steady_us();
        s->request.now_unix = sources_now(s->request.sources);
    }
    s->lacks_kylin = !parts->accelerator->monitor;
    if (client && evutil_parse_sockaddr_port(client, (struct sockaddr *)address,
                                             &(int){sizeof *address}) == 0)
        s->caller.client = (struct sockaddr *)address;
    s->arg = parts->policy_runtime->tables;
    s->look_up_table = s->arg ? look_up_table : NULL;
    simulate_start(s);
    if (s->arg)
        table_cache_expand((struct table_pass){.cache = s->arg, .since = since, .exact = true},
                           &s->statement, clock_steady_us() + TABLE_CACHE_PATIENCE_MS * US_PER_MS,
                           &s->views);
}
