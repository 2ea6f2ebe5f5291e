#include "router/execute/answer.h"

#include "backends/kylin/loader.h"
#include "policy/catalog/freshness_state.h"
#include "router/execute/confirm.h"
#include "router/execute/flight.h"
#include "router/execute/queue.h"
#include "router/verify/self_check.h"

#include <event2/buffer.h>

/* A command's part in an answer. */
struct answer_request {
    struct kylin_request request;
    struct buf key, head; /* the head is all that the client gets before the rows */
    struct answer *answer;
    struct answer_waiter waiter;
    int64_t found_at;
    struct evbuffer *unsent;
    size_t sent;
    struct kylin_column columns[];
};

bool answer_read_columns(const struct plan *plan, struct wire_span definitions,
                         struct kylin_column *columns)
{
    struct wire_reader r = wire_reader_of(definitions);
    bool ok = true;

    for (size_t i = 0; i < plan->column_count; i++) {
        struct wire_column column;
        ok &= wire_parse_column(wire_get_packet(&r), &column);
        columns[i] = (struct kylin_column){.type = column.type,
                                           .decimals = column.decimals,
                                           .flags = column.flags,
                                           .charset = column.charset,
                                           .length = column.length,
                                           .plan = plan->columns[i]};
    }
    return ok && !wire_left(&r);
}

/* All that decides the bytes of the rows. The definitions that precede them are each client's own.
 */
static void write_key(struct buf *key, const struct kylin_request *request)
{
    const struct kylin_spelling *spelling = &request->spelling;
    const uint8_t form[] = {spelling->starrocks, spelling->binary, spelling->ascii_only,
                            request->sequence, request->catalog != NULL};

    key->limit = SIZE_MAX / 2;
    wire_put_string(key, request->project, strlen(request->project));
    wire_put_string(key, request->sql, strlen(request->sql));
    buf_add(key, form, sizeof form);
    for (size_t i = 0; i < request->column_count; i++) {
        const struct kylin_column *column = &request->columns[i];
        const struct sql_type *type = &column->plan.type;
        const uint32_t numbers[] = {
            column->type,         column->decimals,     column->flags, column->charset,
            column->length,       column->plan.rounded, type->id,      (uint32_t)type->precision,
            (uint32_t)type->scale};
        buf_add(key, numbers, sizeof numbers);
    }
}

/* Nothing is checked of a trusted model, and so neither are its segments. */
static bool is_trusted(const struct plan *plan)
{
    for (size_t i = 0; i < plan->read_count; i++)
        if (plan->reads[i].need.mode != FRESHNESS_TRUST)
            return false;
    return true;
}

static bool make_request(struct channel *ch)
{
    struct command *cmd = &ch->command;
    const struct plan *plan = cmd->route.facts.plan;
    struct wire_span definitions = wire_span_of(&cmd->probe.definitions);
    struct answer_request *a = g_malloc0(sizeof *a + plan->column_count * sizeof *a->columns);
    struct wire_writer w = channel_writer(ch);

    cmd->answer = a;
    if (!answer_read_columns(plan, definitions, a->columns))
        return command_fail(cmd, REASON_PROBE_FAILED,
                            "the probe's column definitions are malformed");
    wire_write_columns(&w, definitions, plan->column_count, ch->session.status);
    a->head = w.out;
    a->request = (struct kylin_request){
        .project = plan->project,
        .sql = plan->kylin_sql,
        .columns = a->columns,
        .column_count = plan->column_count,
        .spelling = {.starrocks = cmd->route.facts.session->starrocks,
                     .binary = cmd->execution != NULL,
                     .ascii_only = cmd->route.facts.ascii_only},
        .account = ch->memory.account,
        .sequence = w.seq,
        .catalog = is_trusted(plan) ? NULL : sources_catalog(cmd->route.facts.sources),
        .plan = plan,
    };
    write_key(&a->key, &a->request);
    return true;
}

static int64_t since_trusted(const struct settings *settings, const struct source_model *source,
                             int64_t now)
{
    /* It is used however old the list of its segments is, and a rebuild would then go
     * unseen. */
    if (now - source->freshness->confirmed_at > source->freshness->lifetime)
        return now;
    /* The node that answered may have learnt of the change later than turnout did. */
    int64_t settled_at = source->model->loaded_at + settings->cache.settle_time;
    return now >= settled_at ? settled_at : source->model->loaded_at;
}

/* The earliest steady time at which the answer to plan->reads may have been asked for. */
static int64_t valid_since(const struct shared *shared, const struct plan *plan, int64_t now)
{
    const struct server_parts *parts = &shared->parts;
    int64_t quarantine = quarantine_set_released_at(parts->quarantined);
    int64_t lifted = self_check_lifted_at(parts->self_check);
    int64_t since = MAX(now - parts->settings->cache.max_age, MAX(quarantine, lifted));

    for (const struct plan_read *read = plan->reads; read < plan->reads + plan->read_count;
         read++) {
        int64_t model = is_trusted(plan) ? since_trusted(parts->settings, read->source, now)
                                         : read->source->model->loaded_at;
        since = MAX(since, model);
    }
    return since;
}

/* Whoever asked Kylin, the indexes that it read must be proved for this client's own plan. */
static bool is_proved(struct channel *ch, struct verdict *verdict)
{
    const struct answer_request *a = ch->command.answer;
    struct plan *plan = ch->command.route.facts.plan;
    const struct kylin_result *result = answer_result(a->answer);

    if (result->verdict.reason != REASON_COVERED) {
        *verdict = result->verdict;
        if (verdict->reason == REASON_SEGMENTS_CHANGED ||
            verdict->reason == REASON_KYLIN_NO_INDEX ||
            verdict->reason == REASON_KYLIN_UNSAFE_INDEX)
            kylin_loader_refresh(ch->shared->parts.loader);
        return false;
    }
    const struct source_model *planned = plan->reads[0].source;
    int64_t index = plan->reads[0].index;
    if (!plan_accept(plan, result->realizations, result->realization_count, verdict)) {
        kylin_loader_refresh(ch->shared->parts.loader);
        return false;
    }
    bool as_planned =
        plan->read_count == 1 && plan->reads[0].source == planned && plan->reads[0].index == index;
    bool recent = !ch->command.shared || as_planned ||
                  answer_asked_at(a->answer) >= valid_since(ch->shared, plan, a->found_at);
    return (recent && (is_trusted(plan) || result->segments == kylin_segments_of(plan))) ||
           verdict_miss(verdict, REASON_SEGMENTS_CHANGED,
                        "Kylin's answer is not known to be from the checked segments of model %s",
                        plan->model);
}

static void conclude(struct command *cmd, bool proved)
{
    struct answer *answer = cmd->answer->answer;

    cmd->tried_kylin = true;
    cmd->engine = HISTORY_ENGINE_NONE;
    memcpy(cmd->kylin_query_id, answer_result(answer)->query_id, sizeof cmd->kylin_query_id);
    cmd->route.facts.answered = proved;
    if (!proved)
        answer_discard(answer);
}

static void start_waiting(struct channel *ch, enum answers_want found)
{
    struct command *cmd = &ch->command;
    struct answer_request *a = cmd->answer;

    cmd->tried_kylin = true;
    cmd->engine = HISTORY_ENGINE_KYLIN;
    if (found == ANSWERS_NEW)
        flight_start(ch->worker, a->answer, &a->request);
    else
        queue_leave(ch, QUEUE_KYLIN);
    cmd->on_kylin = found != ANSWERS_NEW || !answer_result(a->answer);
    if (!cmd->on_kylin) /* the request could not start */
        conclude(cmd, is_proved(ch, &cmd->route.facts.failure));
}

static void stop_waiting(struct channel *ch)
{
    struct answer_request *a = ch->command.answer;

    ch->command.on_kylin = false;
    flight_leave(ch->shared->answers, a->answer, &a->waiter);
}

/* Does nothing if there is no answer of these kinds. */
static void find(struct channel *ch, unsigned want)
{
    const struct settings_cache *settings = &ch->shared->parts.settings->cache;
    struct command *cmd = &ch->command;
    enum answers_want found;
    struct verdict why;

    want &= ANSWERS_NEW | (settings->max_size ? ANSWERS_KEPT : 0) |
            (settings->coalesce ? ANSWERS_COMING : 0);
    if (!want || (!cmd->answer && !make_request(ch)))
        return;
    struct answer_request *a = cmd->answer;
    a->found_at = clock_steady_us();
    a->waiter = (struct answer_waiter){.wake = channel_wake, .arg = ch};
    struct answers_search search = {
        .key = wire_span_of(&a->key),
        .not_before = valid_since(ch->shared, cmd->route.facts.plan, a->found_at),
        .now = a->found_at,
        .want = want,
        .waiter = &a->waiter,
        .requester = ch->worker,
    };
    a->answer = answers_find(ch->shared->answers, &search, &found);
    if (!a->answer)
        return;
    cmd->shared = found != ANSWERS_NEW;
    if (found != ANSWERS_KEPT) {
        start_waiting(ch, found);
    } else if (is_proved(ch, &why)) {
        conclude(cmd, true);
    } else {
        answer_discard(a->answer);
        g_clear_pointer(&a->answer, answer_unref);
        cmd->shared = false;
        find(ch, want & ~(unsigned)ANSWERS_KEPT);
    }
}

static bool fetch(struct channel *ch, enum route_fact fact, unsigned want)
{
    struct command *cmd = &ch->command;

    if (!cmd->on_kylin)
        find(ch, want);
    if (cmd->on_kylin) {
        if (!answer_result(cmd->answer->answer))
            return confirm_meanwhile(ch);
        stop_waiting(ch);
        cmd->reports = cmd->answer->waiter.first;
        cmd->kylin_us = clock_steady_us() - cmd->answer->found_at;
        conclude(cmd, is_proved(ch, &cmd->route.facts.failure));
    }
    route_learn(&cmd->route, fact);
    return true;
}

bool answer_fetch_cached(struct channel *ch)
{
    return fetch(ch, FACT_CACHED_ANSWER, ANSWERS_KEPT);
}

bool answer_fetch_shared(struct channel *ch)
{
    return fetch(ch, FACT_SHARED_ANSWER, ANSWERS_KEPT | ANSWERS_COMING);
}

bool answer_fetch(struct channel *ch)
{
    return fetch(ch, FACT_ANSWER, ANSWERS_KEPT | ANSWERS_COMING | ANSWERS_NEW);
}

struct answer *answer_compose(struct channel *ch)
{
    struct command *cmd = &ch->command;
    struct answer_request *a = cmd->answer;
    const struct kylin_result *result = answer_result(a->answer);
    struct wire_writer w = channel_writer(ch);

    w.seq = result->sequence;
    wire_write_rows_end(&w, ch->session.status);
    a->unsent = evbuffer_new();
    evbuffer_add(a->unsent, a->head.data, a->head.len);
    answer_add_rows(a->answer, a->unsent);
    evbuffer_add(a->unsent, w.out.data, w.out.len);
    buf_free(&w.out);
    cmd->engine = HISTORY_ENGINE_KYLIN;
    cmd->rows = result->row_count;
    cmd->cached = cmd->shared;
    return a->answer;
}

/* Sends the rest of the row that has begun, and an error in place of all that follows it. False if
 * the result's last packet has begun. */
static bool cut_short(struct channel *ch)
{
    struct command *cmd = &ch->command;
    struct answer_request *a = cmd->answer;
    struct evbuffer *rows = evbuffer_new();
    uint8_t header[WIRE_HEADER], seq = a->request.sequence;
    size_t end = a->head.len, len = 0;
    uint64_t count = 0;

    answer_add_rows(a->answer, rows);
    while ((end < a->sent || len == WIRE_FULL) &&
           evbuffer_remove(rows, header, sizeof header) == WIRE_HEADER) {
        len = wire_payload_len(header);
        evbuffer_drain(rows, len);
        end += WIRE_HEADER + len;
        count += len < WIRE_FULL;
        seq++;
    }
    evbuffer_free(rows);
    if (end < a->sent)
        return false;

    len = end - a->sent;
    if (len)
        stream_write(&ch->stream, evbuffer_pullup(a->unsent, (ssize_t)len), len);
    cmd->bytes += len;
    cmd->rows = count;
    ch->seq = seq;
    channel_refuse(ch, ERROR_INTERRUPTED, "the query was killed");
    return true;
}

enum link_progress answer_send(struct channel *ch)
{
    struct evbuffer *unsent = ch->command.answer->unsent;

    if (ch->command.route.facts.cancelled && cut_short(ch))
        return LINK_DONE;
    for (size_t len; (len = MIN(evbuffer_get_length(unsent), STREAM_BLOCK));) {
        if (stream_unsent(&ch->stream) || ch->stream.ended)
            return LINK_WAITING;
        stream_write(&ch->stream, evbuffer_pullup(unsent, (ssize_t)len), len);
        evbuffer_drain(unsent, len);
        ch->command.answer->sent += len;
        ch->command.bytes += len;
    }
    return LINK_DONE;
}

void answer_abandon(struct channel *ch)
{
    struct command *cmd = &ch->command;

    if (!cmd->answer)
        return;
    if (cmd->on_kylin)
        stop_waiting(ch);
    cmd->route.facts.answered = false;
    cmd->engine = HISTORY_ENGINE_NONE;
}

void answer_finish(struct channel *ch)
{
    struct answer_request *a = ch->command.answer;

    if (!a)
        return;
    if (ch->command.on_kylin)
        stop_waiting(ch);
    g_clear_pointer(&a->unsent, evbuffer_free);
    answer_unref(a->answer);
    buf_free(&a->head);
    buf_free(&a->key);
    g_free(a);
}
