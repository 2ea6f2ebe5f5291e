#include "router/connection/host_check.h"

#include "backends/starrocks/relay/account.h"
#include "common/thread_pool.h"

#include <string.h>

struct lookup {
    struct channel_receipt *receipt;
    int64_t deadline;
    char client[INET6_ADDRSTRLEN];
    char account[];
};

static void refuse(struct client *c, const char *why)
{
    struct host_check *check = c->host_check;

    check->stage = HOST_CHECK_REFUSED;
    error_set(&check->cause, "the account %s%s%s", check->account, *check->account ? " " : "", why);
}

static void refuse_address(struct client *c)
{
    refuse(c, "is not for the client's address");
}

static bool resolve(void *job, void *unused)
{
    g_autofree struct lookup *lookup = job;
    (void)unused;

    bool matches = clock_steady_us() < lookup->deadline &&
                   account_resolves_to(lookup->account, lookup->client);
    channel_post_receipt(lookup->receipt,
                         matches ? NULL
                                 : "has a host that does not resolve to the client's address");
    return false;
}

struct thread_pool *host_check_pool_new(void)
{
    return thread_pool_new(HOST_CHECK_THREADS, HOST_CHECK_MAX_LOOKUPS, resolve, NULL);
}

static void on_resolved(void *client, struct worker_mail *mail)
{
    struct client *c = client;
    const char *trouble = ((struct channel_receipt *)mail)->trouble.text;

    if (!c || c->state != CLIENT_AUTH_HOST)
        return;
    if (*trouble)
        refuse(c, trouble);
    else
        c->host_check->stage = HOST_CHECK_PASSED;
}

static void look_up(struct client *c)
{
    const struct shared *shared = c->channel.shared;
    size_t size = strlen(c->host_check->account) + 1;
    struct lookup *lookup = g_malloc(sizeof *lookup + size);

    lookup->receipt = channel_receipt(&c->channel, on_resolved);
    lookup->deadline = clock_steady_us() + shared->parts.settings->clients.login_timeout;
    wire_address_text(&c->endpoints.source, lookup->client);
    memcpy(lookup->account, c->host_check->account, size);
    c->host_check->stage = HOST_CHECK_RESOLVING;
    if (thread_pool_push(shared->lookups, lookup))
        return;
    g_free(lookup->receipt);
    g_free(lookup);
    refuse(c, "cannot be checked, because too many names are waiting to be resolved");
}

static void ask(struct client *c, const char *sql)
{
    link_send(&c->channel.link, WIRE_COM_QUERY, wire_span_text(sql), WIRE_SHAPE_RESULTS, 1);
}

/* If the link starts from the client's own address, StarRocks has already judged that address. */
static bool shares_address(const struct client *c, const char *client)
{
    union wire_address local;
    struct network own;

    return getsockname(c->channel.link.stream.fd, &local.any, &(socklen_t){sizeof local}) == 0 &&
           network_parse(client, &own, &(struct error){0}) && network_contains(&own, &local.any);
}

static bool read_account(struct client *c)
{
    struct host_check *check = c->host_check;
    struct wire_result result;
    struct wire_span cell;

    if (c->channel.link.reply.rows != 1 || !channel_result(&c->channel, &result) ||
        !wire_parse_text_row(result.first_row, &cell, 1) || !cell.len ||
        cell.len >= sizeof check->account || memchr(cell.data, 0, cell.len))
        return false;
    memcpy(check->account, cell.data, cell.len);
    return true;
}

static void judge_account(struct client *c, const char *client)
{
    struct host_check *check = c->host_check;
    const struct wire_reply *reply = &c->channel.link.reply;

    if (!read_account(c)) {
        check->stage = HOST_CHECK_REFUSED;
        error_set(&check->cause, "StarRocks does not tell the account: %s",
                  reply->failed ? reply->error.message
                                : "its reply is not one that turnout understands");
        return;
    }
    enum account_match match = account_match(check->account, client);
    g_autofree char *question = account_existence_question(check->account);

    if (match == ACCOUNT_MATCHES) {
        check->stage = HOST_CHECK_PASSED;
    } else if (match == ACCOUNT_NEEDS_LOOKUP) {
        look_up(c);
    } else if (question) {
        check->stage = HOST_CHECK_ASKING_EXISTENCE;
        ask(c, question);
    } else {
        refuse_address(c);
    }
}

bool host_check_step(struct client *c)
{
    struct host_check *check = c->host_check;
    struct link *link = &c->channel.link;
    char client[INET6_ADDRSTRLEN];

    wire_address_text(&c->endpoints.source, client);
    if (check->stage == HOST_CHECK_NEW && shares_address(c, client)) {
        check->stage = HOST_CHECK_PASSED;
    } else if (check->stage == HOST_CHECK_NEW) {
        check->stage = HOST_CHECK_ASKING_ACCOUNT;
        ask(c, account_question(c->channel.session.mysql));
    }
    while (check->stage == HOST_CHECK_ASKING_ACCOUNT ||
           check->stage == HOST_CHECK_ASKING_EXISTENCE) {
        enum link_progress progress = link_collect(link);
        if (progress == LINK_WAITING)
            return false;
        if (progress == LINK_FAILED) {
            check->stage = HOST_CHECK_REFUSED;
            error_set(&check->cause, "StarRocks does not tell the account: %s", link_trouble(link));
        } else if (check->stage == HOST_CHECK_ASKING_ACCOUNT) {
            judge_account(c, client);
        } else if (link->reply.failed &&
                   account_is_ephemeral(check->account, link->reply.error.message)) {
            check->stage = HOST_CHECK_PASSED;
        } else {
            refuse_address(c);
        }
    }
    return check->stage != HOST_CHECK_RESOLVING;
}
