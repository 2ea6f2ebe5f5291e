#include "router/execute/sample.h"

#include "parser/sql/fingerprint.h"
#include "router/connection/client.h"
#include "router/connection/prepared.h"
#include "router/verify/self_check.h"
#include "router/verify/shadow.h"

#include <event2/buffer.h>
#include <xxhash.h>

/* The same text is another query in another database, with literals that need other operations,
 * when it is split, and after an upgrade. */
static uint64_t shape_of(const struct client *c)
{
    const struct command *cmd = &c->command;
    const struct session_state *session = &c->session.reading->state;
    const uint64_t traits[] = {fingerprint_of(cmd->query, cmd->query_len),
                               g_str_hash(session->catalog),
                               g_str_hash(session->database),
                               cmd->plan->families,
                               cmd->plan->split != NULL,
                               (uint64_t)self_check_lifted_at(c->shared->parts.self_check)};

    return XXH3_64bits(traits, sizeof traits);
}

static bool is_wanted(const struct client *c, uint64_t *shape)
{
    if (!shadow_is_on(c->shared->parts.shadow))
        return false;
    *shape = shape_of(c);
    return shadow_wants(c->shared->parts.shadow, *shape);
}

/* The answer is NULL for a split query. */
static void submit(struct client *c, uint64_t shape, struct evbuffer *rows, uint64_t row_count,
                   struct answer *answer)
{
    struct command *cmd = &c->command;
    struct shadow_sample sample = {
        .sql = cmd->query,
        .sql_len = cmd->query_len,
        .session = &c->session.reading->state,
        .shape = shape,
        .user = c->user,
        .query_id = record_query_id(c),
        .plan = cmd->plan,
        .split = !answer,
        .doubted = answer ? answer_doubt(answer) : NULL,
        .definitions = wire_span_of(&cmd->definitions),
        .rows = rows,
        .row_count = row_count,
        .binary = cmd->execution != NULL,
    };
    sample.parameters = prepared_parameters(c, &sample.parameter_count);
    shadow_submit(c->shared->parts.shadow, &sample);
}

void sample_offer_answer(struct client *c, struct answer *answer)
{
    uint64_t shape;
    struct evbuffer *rows = is_wanted(c, &shape) ? evbuffer_new() : NULL;

    if (!rows)
        return;
    if (answer_add_rows(answer, rows))
        submit(c, shape, rows, answer_result(answer)->row_count, answer);
    evbuffer_free(rows);
}

void sample_offer_split(struct client *c, struct evbuffer *rows, uint64_t row_count)
{
    uint64_t shape;

    if (is_wanted(c, &shape))
        submit(c, shape, rows, row_count, NULL);
}
