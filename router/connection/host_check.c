#include "router/connection/host_check.h"

#include "backends/starrocks/relay/account.h"
#include "common/thread_pool.h"

#include <mysqld_error.h>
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
        c->host_check->stage = HOST_CHECK_MATCHED;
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

/* If the link starts from the client's own address, StarRocks judges that address itself. */
static bool shares_address(const struct client *c)
{
    char client[INET6_ADDRSTRLEN];
    union wire_address local;
    struct network own;

    wire_address_text(&c->endpoints.source, client);
    return getsockname(c->channel.link.stream.fd, &local.any, &(socklen_t){sizeof local}) == 0 &&
           network_parse(client, &own, &(struct error){0}) && network_contains(&own, &local.any);
}

void host_check_begin(const struct client *c, struct host_check *check, struct wire_span *database)
{
    *check = (struct host_check){.stage = shares_address(c) ? HOST_CHECK_NEEDLESS : HOST_CHECK_NEW};
    if (check->stage == HOST_CHECK_NEEDLESS || !database->len)
        return;
    check->database = g_strndup((const char *)database->data, database->len);
    database->len = 0;
}

static bool keep_account(struct host_check *check, struct wire_span account)
{
    if (!account.len || account.len >= sizeof check->account ||
        memchr(account.data, 0, account.len))
        return false;
    memcpy(check->account, account.data, account.len);
    return true;
}

static bool read_account(struct client *c)
{
    const struct wire_reply *reply = &c->channel.link.reply;
    struct wire_result result;
    struct wire_span cell;

    if (c->host_check->stage == HOST_CHECK_ASKING_EXPIRED) {
        g_autofree char *account = reply->failed && reply->error.code == ER_WRONG_VALUE_FOR_VAR
                                       ? account_in_error(reply->error.message)
                                       : NULL;
        return account && keep_account(c->host_check, wire_span_text(account));
    }
    return reply->rows == 1 && channel_result(&c->channel, &result) &&
           wire_parse_text_row(result.first_row, &cell, 1) && keep_account(c->host_check, cell);
}

static void refuse_unanswered(struct host_check *check, const char *why)
{
    check->stage = HOST_CHECK_REFUSED;
    error_set(&check->cause, "StarRocks does not tell the account: %s", why);
}

static void judge_account(struct client *c)
{
    struct host_check *check = c->host_check;
    const struct wire_reply *reply = &c->channel.link.reply;
    char client[INET6_ADDRSTRLEN];

    if (!read_account(c)) {
        refuse_unanswered(check, reply->failed ? reply->error.message
                                               : "its reply is not one that turnout understands");
        return;
    }
    wire_address_text(&c->endpoints.source, client);
    enum account_match match = account_match(check->account, client);
    g_autofree char *question = account_existence_question(check->account);

    if (match == ACCOUNT_MATCHES) {
        check->stage = HOST_CHECK_MATCHED;
    } else if (match == ACCOUNT_NEEDS_LOOKUP) {
        look_up(c);
    } else if (question) {
        check->stage = HOST_CHECK_ASKING_EXISTENCE;
        ask(c, question);
    } else {
        refuse_address(c);
    }
}

/* StarRocks takes two words in a COM_INIT_DB for a command, such as `catalog hive`. */
static void enter_database(struct client *c)
{
    const char *database = c->host_check->database;

    c->host_check->stage = HOST_CHECK_ENTERING;
    if (c->channel.session.mysql || !strpbrk(database, " \t\n\v\f\r")) {
        link_send(&c->channel.link, WIRE_COM_INIT_DB, wire_span_text(database), WIRE_SHAPE_RESULTS,
                  1);
        return;
    }
    g_autoptr(GString) name = g_string_new(database);
    g_string_replace(name, "`", "``", 0);
    g_string_replace(name, ".", "`.`", 1);
    ask(c, g_string_append_c(g_string_prepend(name, "USE `"), '`')->str);
}

static void take_reply(struct client *c)
{
    struct host_check *check = c->host_check;
    const struct wire_reply *reply = &c->channel.link.reply;
    bool expired =
        c->channel.session.mysql && reply->failed && reply->error.code == ER_MUST_CHANGE_PASSWORD;

    if (check->stage == HOST_CHECK_ENTERING) {
        if (expired) /* it can still be reset, with no database */
            session_use(&c->channel, (struct wire_span){0});
        check->stage = reply->failed && !expired ? HOST_CHECK_NOT_ENTERED : HOST_CHECK_PASSED;
    } else if (check->stage == HOST_CHECK_ASKING_ACCOUNT && expired) {
        check->stage = HOST_CHECK_ASKING_EXPIRED;
        ask(c, ACCOUNT_EXPIRED_QUESTION);
    } else if (check->stage != HOST_CHECK_ASKING_EXISTENCE) {
        judge_account(c);
    } else if (reply->failed && account_is_ephemeral(check->account, reply->error.message)) {
        check->stage = HOST_CHECK_MATCHED;
    } else {
        refuse_address(c);
    }
}

static bool await_reply(struct client *c)
{
    enum link_progress progress = link_collect(&c->channel.link);

    if (progress == LINK_DONE)
        take_reply(c);
    else if (progress == LINK_FAILED && c->host_check->stage == HOST_CHECK_ENTERING)
        c->host_check->stage = HOST_CHECK_NOT_ENTERED;
    else if (progress == LINK_FAILED)
        refuse_unanswered(c->host_check, link_trouble(&c->channel.link));
    return progress != LINK_WAITING;
}

bool host_check_step(struct client *c)
{
    struct host_check *check = c->host_check;

    for (;;) {
        switch (check->stage) {
        case HOST_CHECK_NEW:
            check->stage = HOST_CHECK_ASKING_ACCOUNT;
            ask(c, account_question(c->channel.session.mysql));
            break;
        case HOST_CHECK_RESOLVING:
            return false;
        case HOST_CHECK_MATCHED:
        case HOST_CHECK_NEEDLESS:
            if (check->database)
                enter_database(c);
            else
                check->stage = HOST_CHECK_PASSED;
            break;
        case HOST_CHECK_PASSED:
        case HOST_CHECK_REFUSED:
        case HOST_CHECK_NOT_ENTERED:
            return true;
        default:
            if (!await_reply(c))
                return false;
        }
    }
}
