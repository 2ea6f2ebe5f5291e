#include "router/connection/sample.h"

#include "router/connection/record.h"
#include "router/verify/self_check.h"
#include "router/verify/shadow.h"

#include <event2/buffer.h>
#include <xxhash.h>

/* The same text is another query in another database, with literals that need other operations,
 * when it is split, and after an upgrade. */
static uint64_t shape_of(struct client *c)
{
    struct command *cmd = &c->channel.command;
    const struct session_state *session = cmd->route.facts.session;
    const uint64_t traits[] = {statement_fingerprint(&cmd->statement),
                               g_str_hash(session->catalog),
                               g_str_hash(session->database),
                               cmd->route.facts.plan->families,
                               cmd->route.facts.plan->split != NULL,
                               (uint64_t)self_check_lifted_at(c->channel.shared->parts.self_check)};

    return XXH3_64bits(traits, sizeof traits);
}

/* Either the answer or the rows of a split are given. */
static void offer(struct client *c, struct answer *answer, struct evbuffer *rows,
                  uint64_t row_count)
{
    const struct command *cmd = &c->channel.command;
    struct shadow *shadow = c->channel.shared->parts.shadow;
    uint64_t shape = shadow_is_on(shadow) ? shape_of(c) : 0;

    if (!shadow_is_on(shadow) || !shadow_wants(shadow, shape))
        return;
    if (answer) {
        rows = evbuffer_new();
        answer_add_rows(answer, rows);
    }
    struct shadow_sample sample = {
        .sql = cmd->statement.sql,
        .sql_len = cmd->statement.len,
        .session = cmd->route.facts.session,
        .shape = shape,
        .user = c->channel.user,
        .query_id = record_query_id(c),
        .plan = cmd->route.facts.plan,
        .split = !answer,
        .doubted = answer ? answer_doubt(answer) : NULL,
        .definitions = wire_span_of(&cmd->probe.definitions),
        .rows = rows,
        .row_count = row_count,
        .binary = cmd->execution != NULL,
        .account = c->channel.memory.account,
    };
    sample.parameters = command_parameters(cmd, &sample.parameter_count);
    shadow_submit(shadow, &sample);
    if (answer)
        evbuffer_free(rows);
}

void sample_offer_answer(struct client *c, struct answer *answer)
{
    offer(c, answer, NULL, answer_result(answer)->row_count);
}

void sample_offer_split(struct channel *ch, struct evbuffer *rows, uint64_t row_count)
{
    offer(client_of(ch), NULL, rows, row_count);
}
