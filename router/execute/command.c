#include "router/execute/command.h"

struct buf *command_rewrite(struct command *cmd)
{
    cmd->rewritten = true;
    cmd->rewrite.limit = SIZE_MAX / 2;
    return &cmd->rewrite;
}

const struct sql_parameter *command_parameters(const struct command *cmd, size_t *count)
{
    const struct execution *e = cmd->execution;

    *count = e && e->parameters ? e->wire.count : 0;
    return *count ? e->parameters : NULL;
}

void command_put_execute(const struct command *cmd, uint32_t statement_id, struct buf *out)
{
    struct wire_execute execute = cmd->execution->wire;

    execute.statement_id = statement_id;
    execute.flags = 0;
    wire_put_execute(out, &execute);
}

void command_put_picked(const struct command *cmd, uint32_t statement_id, const size_t *picks,
                        size_t count, struct buf *out)
{
    const struct wire_execute *bound = &cmd->execution->wire;
    g_autofree struct wire_value *values = g_new(struct wire_value, count);
    g_autofree uint8_t *types = g_new(uint8_t, 2 * count);

    for (size_t i = 0; i < count; i++) {
        values[i] = bound->values[picks[i]];
        memcpy(types + 2 * i, bound->types.data + 2 * picks[i], 2);
    }
    wire_put_execute(out, &(struct wire_execute){.statement_id = statement_id,
                                                 .types = {types, 2 * count},
                                                 .values = values,
                                                 .count = count});
}

/* The same text can mean other tables in another database. */
uint64_t command_shape(struct command *cmd)
{
    return statement_fingerprint(&cmd->statement) ^
           (uint64_t)g_str_hash(cmd->route.facts.session->database) << 32;
}
