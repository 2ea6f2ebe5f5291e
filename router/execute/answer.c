#include "router/execute/answer.h"

#include "backends/kylin/loader.h"
#include "parser/wire/result.h"
#include "router/connection/client.h"
#include "router/connection/engine_choice.h"
#include "router/connection/route.h"
#include "router/connection/waiting.h"
#include "router/execute/answer_validity.h"
#include "router/execute/combine.h"
#include "router/execute/flight.h"
#include "router/execute/sample.h"

#include <event2/buffer.h>
#include <stdlib.h>
#include <string.h>

static bool out_of_memory(struct command *cmd)
{
    return verdict_miss(&cmd->verdict, REASON_KYLIN_REPLY_TOO_LARGE,
                        "there is not enough memory for Kylin's answer");
}

/* Whoever asked Kylin, the indexes that it read must be proved for this client's own plan. */
static bool is_proved(struct client *c, struct verdict *verdict)
{
    struct asking *asking = &c->command.asking;
    struct plan *plan = c->command.plan;
    const struct kylin_result *result = answer_result(asking->answer);

    if (result->verdict.reason != REASON_COVERED) {
        *verdict = result->verdict;
        if (verdict->reason == REASON_KYLIN_NO_INDEX ||
            verdict->reason == REASON_KYLIN_UNSAFE_INDEX)
            kylin_loader_refresh(c->shared->parts.loader);
        return false;
    }
    const struct source_model *planned = plan->reads[0].source;
    int64_t index = plan->reads[0].index;
    if (!plan_accept(plan, result->realizations, result->realization_count, verdict)) {
        kylin_loader_refresh(c->shared->parts.loader);
        return false;
    }
    bool as_planned =
        plan->read_count == 1 && plan->reads[0].source == planned && plan->reads[0].index == index;
    return !asking->shared || as_planned ||
           answer_asked_at(asking->answer) >=
               answer_valid_since(c->shared, plan, asking->found_at) ||
           verdict_miss(verdict, REASON_SEGMENTS_CHANGED,
                        "model %s changed after another client had asked Kylin the same",
                        plan->model);
}

static bool compose(struct client *c)
{
    struct command *cmd = &c->command;
    const struct buf *head = &cmd->asking.head;
    const struct kylin_result *result = answer_result(cmd->asking.answer);
    struct wire_writer w = client_writer(c);

    w.seq = result->sequence;
    wire_write_rows_end(&w, c->session.status);
    cmd->answer = evbuffer_new();
    bool ok = cmd->answer && !w.out.failed &&
              evbuffer_add(cmd->answer, head->data, head->len) == 0 &&
              answer_add_rows(cmd->asking.answer, cmd->answer) &&
              evbuffer_add(cmd->answer, w.out.data, w.out.len) == 0;
    buf_free(&w.out);
    return ok || out_of_memory(cmd);
}

static void conclude(struct client *c, bool proved)
{
    struct command *cmd = &c->command;
    const struct kylin_result *result = answer_result(cmd->asking.answer);

    cmd->tried_kylin = true;
    memcpy(cmd->kylin_query_id, result->query_id, sizeof cmd->kylin_query_id);
    if (proved && engine_choice_accepts(c) && compose(c)) {
        sample_offer_answer(c, cmd->asking.answer);
        cmd->engine = HISTORY_ENGINE_KYLIN;
        cmd->rows = result->row_count;
        cmd->cached = cmd->asking.shared;
        c->state = CLIENT_ANSWERING;
        engine_choice_answered(c);
    } else {
        cmd->engine = HISTORY_ENGINE_NONE;
        if (!proved)
            answer_discard(cmd->asking.answer);
        route_miss(c);
    }
}

/* The mail may be for an earlier command. */
static void deliver(struct worker *worker, struct client *c, struct worker_mail *mail)
{
    (void)worker, (void)mail;

    if (!c || !c->command.asking.waiting || !answer_result(c->command.asking.answer))
        return;
    answer_cancel(c); /* an earlier command's mail can come while the waiter is still queued */
    c->command.asking.reports = c->command.asking.waiter.first;
    c->command.kylin_us = clock_steady_us() - c->command.phase_start;
    conclude(c, is_proved(c, &c->command.verdict));
    client_run(c);
}

static void wake(void *arg)
{
    const struct client *c = arg;
    struct worker_mail *mail = g_new(struct worker_mail, 1);

    *mail = (struct worker_mail){c->id, deliver};
    worker_post(c->worker, mail);
}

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
                            request->sequence};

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

/* May be repeated. On failure, fills the verdict. */
static bool prepare(struct client *c)
{
    struct command *cmd = &c->command;
    struct asking *asking = &cmd->asking;
    const struct session_reading *reading = c->session.reading;
    struct wire_writer w = client_writer(c);

    if (asking->key.len)
        return !asking->key.failed || out_of_memory(cmd);
    struct kylin_column *columns =
        g_renew(struct kylin_column, (void *)asking->request.columns, cmd->plan->column_count);
    asking->request.columns = columns;
    if (!answer_read_columns(cmd->plan, wire_span_of(&cmd->definitions), columns))
        return verdict_miss(&cmd->verdict, REASON_PROBE_FAILED,
                            "the probe's column definitions are malformed");
    wire_write_columns(&w, wire_span_of(&cmd->definitions), cmd->plan->column_count,
                       c->session.status);
    asking->head = w.out;
    asking->request = (struct kylin_request){
        .project = cmd->plan->project,
        .sql = cmd->plan->kylin_sql,
        .columns = columns,
        .column_count = cmd->plan->column_count,
        .spelling = {.starrocks = reading->state.starrocks,
                     .binary = cmd->execution != NULL,
                     .ascii_only = reading->ascii_only},
        .sequence = w.seq,
    };
    write_key(&asking->key, &asking->request);
    asking->key.failed |= asking->head.failed;
    return !asking->key.failed || out_of_memory(cmd);
}

static void await(struct client *c, enum answers_want found)
{
    struct command *cmd = &c->command;
    struct asking *asking = &cmd->asking;

    cmd->tried_kylin = true;
    cmd->engine = HISTORY_ENGINE_KYLIN;
    cmd->phase_start = asking->found_at;
    if (found == ANSWERS_NEW)
        flight_start(c->worker, asking->answer, &asking->request);
    else
        waiting_leave(c, QUEUE_KYLIN);
    asking->waiting = found != ANSWERS_NEW || !answer_result(asking->answer);
    if (!asking->waiting) /* the request could not start */
        conclude(c, is_proved(c, &cmd->verdict));
}

/* False if there is no answer of these kinds, and the command is as it was. */
static bool take(struct client *c, unsigned want)
{
    const struct settings_cache *settings = &c->shared->parts.settings->cache;
    struct asking *asking = &c->command.asking;
    enum answers_want found;
    struct verdict why;

    want &= ANSWERS_NEW | (settings->max_size ? ANSWERS_KEPT : 0) |
            (settings->coalesce ? ANSWERS_COMING : 0);
    if (!want)
        return false;
    if (!prepare(c)) {
        route_miss(c);
        return true;
    }
    asking->found_at = clock_steady_us();
    asking->waiter = (struct answer_waiter){.wake = wake, .arg = c};
    struct answers_search search = {
        .key = wire_span_of(&asking->key),
        .not_before = answer_valid_since(c->shared, c->command.plan, asking->found_at),
        .now = asking->found_at,
        .want = want,
        .waiter = &asking->waiter,
        .asker = c->worker,
    };
    asking->answer = answers_find(c->shared->answers, &search, &found);
    if (!asking->answer)
        return false;
    asking->shared = found != ANSWERS_NEW;
    if (found != ANSWERS_KEPT) {
        await(c, found);
    } else if (is_proved(c, &why)) {
        conclude(c, true);
    } else {
        answer_discard(asking->answer);
        g_clear_pointer(&asking->answer, answer_unref);
        asking->shared = false;
        return take(c, want & ~(unsigned)ANSWERS_KEPT);
    }
    return true;
}

bool answer_recall(struct client *c)
{
    return !c->command.plan->split && take(c, ANSWERS_KEPT);
}

bool answer_share(struct client *c)
{
    return !c->command.plan->split && take(c, ANSWERS_KEPT | ANSWERS_COMING);
}

void answer_start(struct client *c)
{
    if (c->command.plan->split)
        combine_start(c);
    else
        take(c, ANSWERS_KEPT | ANSWERS_COMING | ANSWERS_NEW);
}

bool answer_cancel(struct client *c)
{
    struct asking *asking = &c->command.asking;

    if (!asking->waiting)
        return false;
    asking->waiting = false;
    flight_leave(c->shared->answers, asking->answer, &asking->waiter);
    return true;
}

void answer_finish(struct client *c)
{
    struct command *cmd = &c->command;
    struct asking *asking = &cmd->asking;

    if (!asking->request.columns)
        return;
    answer_cancel(c);
    g_clear_pointer(&cmd->answer, evbuffer_free);
    answer_unref(asking->answer);
    g_free((void *)asking->request.columns);
    buf_free(&asking->head);
    buf_free(&asking->key);
}

bool answer_send(struct client *c)
{
    struct command *cmd = &c->command;
    size_t len = MIN(evbuffer_get_length(cmd->answer), STREAM_BLOCK);

    if (!len) {
        command_finish(c);
        return true;
    }
    if (stream_unsent(&c->stream))
        return false;
    const uint8_t *data = evbuffer_pullup(cmd->answer, (ssize_t)len);
    if (!data)
        stream_fail(&c->stream, "out of memory");
    stream_write(&c->stream, data, len);
    evbuffer_drain(cmd->answer, len);
    cmd->bytes += len;
    return true;
}
