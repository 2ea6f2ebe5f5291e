#include "router/connection/holdings.h"

#include "router/execute/footprint.h"

#define LONGEST_INTERVAL US_PER_SECOND

enum {
    CHECKS_PER_TIMEOUT = 4,
    ORDINARY_KEPT = 1 << 20, /* a pooled connection has this much prepared, and is rightly idle */
};

void holdings_open(struct client *c)
{
    struct channel *ch = &c->channel;

    if (ch->memory.account)
        return;
    ch->memory = memory_charge_for(ch->shared->parts.memory, ch->user, MEMORY_STATEMENTS);
    c->holdings.kept = memory_charge_on(ch->memory.account, MEMORY_PREPARED);
}

void holdings_close(struct client *c)
{
    memory_charge_close(&c->channel.memory);
    memory_charge_close(&c->holdings.kept);
    if (c->holdings.timer)
        event_free(c->holdings.timer);
    c->holdings = (struct holdings){0};
}

static size_t kept_bytes(const struct client *c)
{
    return c->prepared.bytes + c->prepared.overhead + c->scope.prepared_bytes +
           c->last.kylin_sql_len;
}

bool holdings_may_keep(struct client *c, size_t bytes, struct error *err)
{
    return memory_charge_try(&c->holdings.kept, kept_bytes(c) + bytes, MEMORY_REQUIRED, err);
}

static bool holds_more_than(const struct client *c, size_t bytes)
{
    return c->channel.memory.bytes + c->channel.command.reader.size > bytes ||
           c->holdings.kept.bytes > ORDINARY_KEPT;
}

static int64_t interval_of(const struct client *c)
{
    int64_t timeout = c->channel.shared->parts.settings->memory.hold_timeout;
    return MIN(timeout / CHECKS_PER_TIMEOUT, LONGEST_INTERVAL);
}

void holdings_update(struct client *c, event_callback_fn check)
{
    struct holdings *h = &c->holdings;

    if (c->state < CLIENT_IDLE || !h->kept.account) { /* the next user may be another */
        holdings_close(c);
        return;
    }
    footprint_update(&c->channel);
    memory_charge_set(&h->kept, kept_bytes(c));
    if (!holds_more_than(c, STREAM_BLOCK)) {
        h->waited = 0;
        return;
    }
    if (!h->timer)
        h->timer = evtimer_new(c->channel.worker->loop.base, check, c);
    if (evtimer_pending(h->timer, NULL))
        return;
    int64_t interval = interval_of(c);
    evtimer_add(h->timer, &((struct timeval){interval / US_PER_SECOND, interval % US_PER_SECOND}));
}

static bool waits_for_client(const struct client *c)
{
    const struct stream *stream = &c->channel.stream;

    return stream_unsent(stream) > stream->held || c->state == CLIENT_SKIPPING ||
           (c->state == CLIENT_IDLE && !c->deferred);
}

/* The setting by which the client has had its time, or NULL. It loses its work early only if that
 * gains much, and spares another client an error. */
static const char *limit_passed(const struct client *c)
{
    const struct settings *settings = c->channel.shared->parts.settings;
    struct memory_account *account = c->channel.memory.account;
    int64_t timeout = settings->memory.hold_timeout, since = clock_steady_us() - timeout;

    if (c->holdings.waited <= timeout)
        return NULL;
    bool required = memory_account_owes(account, MEMORY_REQUIRED, since);
    if (required && holds_more_than(c, MEMORY_SMALL))
        return "memory.hold_timeout";
    if (c->holdings.waited <= settings->clients.stall_timeout)
        return NULL;
    return required || memory_account_owes(account, MEMORY_OPTIONAL, since)
               ? "clients.stall_timeout"
               : NULL;
}

/* The wait is sampled, which costs a fast client nothing. */
bool holdings_are_forfeit(struct client *c, struct error *err)
{
    if (!holds_more_than(c, STREAM_BLOCK) || !waits_for_client(c))
        return false;
    c->holdings.waited += interval_of(c);
    const char *setting = limit_passed(c);
    if (!setting)
        return false;
    memory_budget_count_disconnect(c->channel.shared->parts.memory);
    error_set(err, "memory.max_size is used up, and the client has held its part for too long (%s)",
              setting);
    return true;
}
