#include "router/execute/confirm.h"

#include "backends/starrocks/freshness/monitor.h"
#include "policy/freshness/changes.h"
#include "router/execute/blacklist_check.h"
#include "router/execute/probe.h"

static struct versions *versions_of(const struct channel *ch)
{
    return monitor_versions(ch->shared->parts.monitor);
}

/* For a trusted model, all that is known is that the segments held the source when they were built.
 */
static int64_t oldest_build(const struct plan_read *read, int64_t now_unix)
{
    const struct catalog_model *model = read->source->model;
    int64_t oldest = now_unix;

    for (size_t i = 0; i < model->segment_count; i++)
        if (range_set_overlaps(&read->need.range, model->segments[i].range))
            oldest = MIN(oldest, model->segments[i].created_at);
    return oldest;
}

/* Readings of several tables show one state only if all began after the last of the checks ended.
 */
static int64_t latest_check(const struct plan *plan)
{
    int64_t latest = 0;

    for (size_t i = 0; i < plan->read_count; i++)
        latest = MAX(latest, plan->reads[i].source->freshness->judged_at);
    return latest;
}

static void judge(struct channel *ch, const struct plan_read *read, size_t table,
                  const struct versions_reading *reading)
{
    struct command *cmd = &ch->command;
    const char *trouble = reading->version ? reading->version->refusal : reading->err.text;

    command_note_evidence(cmd, reading->began_at);
    if (trouble)
        command_fail(cmd, REASON_FRESHNESS_UNKNOWN,
                     "the tables of model %s cannot be confirmed: %s", read->source->model->name,
                     freshness_may_name(&read->need, table) ? trouble : "a reading has failed");
    else if (changes_spare(read->source, &read->need, table, &reading->version->source,
                           &cmd->route.facts.failure))
        return;
    monitor_recheck(ch->shared->parts.monitor, read->source->tables[table]);
}

/* False if a reading is on its way. Without `judging`, it only asks for that. */
static bool confirm_table(struct channel *ch, const struct plan_read *read, size_t table,
                          int64_t from, bool judging)
{
    struct command *cmd = &ch->command;
    const struct freshness_state *state = read->source->freshness;
    int64_t since =
        freshness_evidence_since(read->source, &read->need, ch->shared->parts.writes, table, from);
    struct versions_question question = {read->source->tables[table], since, from,
                                         judging ? &cmd->confirm.waiter : NULL};
    struct versions_reading reading;

    if (state->unversioned >> table & 1 ||
        (read->need.max_staleness && state->checked_at[table] >= since)) {
        command_note_evidence(cmd, state->checked_at[table]);
        return true;
    }
    if (!versions_get(versions_of(ch), question, &reading))
        return false;
    if (judging)
        judge(ch, read, table, &reading);
    table_version_unref(reading.version);
    return true;
}

/* Whether every table is confirmed, or one has failed, for a statement that began at `from`. */
static bool confirm_tables(struct channel *ch, int64_t from, bool judging)
{
    struct command *cmd = &ch->command;
    const struct plan *plan = cmd->route.facts.plan;
    bool known = true;

    from = MAX(from, latest_check(plan));
    for (const struct plan_read *read = plan->reads; read < plan->reads + plan->read_count;
         read++) {
        uint64_t tables = freshness_tables(&read->need);
        if (read->need.mode == FRESHNESS_TRUST) {
            command_note_evidence(cmd, cmd->arrived - cmd->arrived_unix +
                                           oldest_build(read, cmd->arrived_unix));
            continue;
        }
        for (size_t i = 0; i < read->source->model->table_count; i++) {
            if (tables >> i & 1)
                known &= confirm_table(ch, read, i, from, judging);
            if (cmd->route.facts.failure.reason != REASON_COVERED)
                return true;
        }
    }
    return known;
}

static void start(struct channel *ch)
{
    struct command *cmd = &ch->command;

    if (cmd->confirm.started)
        return;
    cmd->confirm.started = true;
    if (!cmd->route.facts.plan->split)
        confirm_tables(ch, cmd->arrived, false);
    blacklist_check_start(ch);
}

bool confirm_meanwhile(struct channel *ch)
{
    start(ch);
    return !probe_has_passed(ch);
}

bool confirm_fetch_permission(struct channel *ch)
{
    start(ch);
    return !probe_has_passed(ch) || blacklist_check_confirm(ch);
}

static bool await_versions(struct channel *ch, int64_t from)
{
    struct command *cmd = &ch->command;
    int64_t now = clock_steady_us();

    if (!cmd->confirm.waiter.wake) {
        cmd->confirm.waiter = (struct versions_waiter){.wake = channel_wake, .arg = ch};
        cmd->confirm.deadline = now + VERSIONS_PATIENCE;
    }
    if (confirm_tables(ch, from, true)) {
        route_learn(&cmd->route, FACT_VERSIONS);
        return true;
    }
    if (now >= cmd->confirm.deadline)
        return !command_fail(cmd, REASON_FRESHNESS_UNKNOWN,
                             "StarRocks did not give the tables' versions within %d s",
                             (int)(VERSIONS_PATIENCE / US_PER_SECOND));
    channel_run_after(ch, cmd->confirm.deadline - now);
    return false;
}

bool confirm_fetch_versions(struct channel *ch)
{
    return await_versions(ch, ch->command.arrived);
}

bool confirm_split(struct channel *ch)
{
    struct command *cmd = &ch->command;

    if (!cmd->confirm.split_at)
        cmd->confirm.split_at = clock_steady_us();
    return await_versions(ch, cmd->confirm.split_at);
}

void confirm_finish(struct channel *ch)
{
    if (ch->command.confirm.waiter.wake)
        versions_stop_waiting(versions_of(ch), &ch->command.confirm.waiter);
}
