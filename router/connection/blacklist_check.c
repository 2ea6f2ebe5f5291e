#include "router/connection/blacklist_check.h"

#include "router/connection/client.h"
#include "router/connection/route.h"
#include "router/runtime/problems.h"

/* Mail to the client, from its frontend's thread. */
struct receipt {
    struct worker_mail mail;
    struct worker *worker;
    uint64_t serial; /* of the command */
    int64_t asked_at;
    void (*passed)(struct client *);
};

static void miss(struct client *c, const char *why)
{
    verdict_miss(&c->command.verdict, REASON_BLACKLIST, "%s", why);
    route_miss(c);
}

static void note_problem(struct client *c, const char *failure)
{
    problems_note(c->shared->parts.problems, PROBLEM_BLACKLIST, frontend_name(c->link.frontend),
                  failure);
}

static void apply(struct client *c, struct blacklist *list, void (*passed)(struct client *))
{
    const struct command *cmd = &c->command;
    struct error gave_up;
    const char *objection =
        blacklist_objection(list, cmd->query, cmd->query_len, cmd->execution != NULL, &gave_up);

    if (gave_up.text[0])
        note_problem(c, gave_up.text);
    if (objection)
        miss(c, objection);
    else
        passed(c);
}

static void deliver(struct worker *worker, struct client *c, struct worker_mail *mail)
{
    const struct receipt *receipt = (const struct receipt *)mail;
    (void)worker;

    if (!c || c->state != CLIENT_WAITING || c->entry.serial != receipt->serial)
        return;
    struct blacklist *list = frontend_blacklist(c->link.frontend, receipt->asked_at);
    enum blacklist_state state = blacklist_state(list);

    note_problem(c, state == BLACKLIST_OFF || state == BLACKLIST_KNOWN ? NULL
                                                                       : blacklist_trouble(list));
    if (c->command.cancelled)
        route_miss(c);
    else
        apply(c, list, receipt->passed);
    blacklist_unref(list);
    client_run(c);
}

static void on_read(void *arg)
{
    struct receipt *receipt = arg;

    worker_post(receipt->worker, &receipt->mail);
}

static void await_reading(struct client *c, void (*passed)(struct client *))
{
    struct receipt *receipt = g_new(struct receipt, 1);

    *receipt =
        (struct receipt){{c->id, deliver}, c->worker, c->entry.serial, clock_steady_us(), passed};
    if (frontend_read_blacklist(c->link.frontend, on_read, receipt))
        return;
    g_free(receipt);
    miss(c, "too many statements wait for StarRocks' SQL blacklist to be read");
}

void blacklist_check(struct client *c, void (*passed)(struct client *))
{
    if (!c->session.reading->state.starrocks) {
        passed(c);
        return;
    }
    int64_t since = probe_cache_current_since(c->shared->probes, clock_steady_us());
    struct blacklist *list = frontend_blacklist(c->link.frontend, since);

    if (list && blacklist_state(list) != BLACKLIST_FAILED)
        apply(c, list, passed);
    else
        await_reading(c, passed);
    blacklist_unref(list);
}
