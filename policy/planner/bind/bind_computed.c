/* The definitions of Kylin's computed columns. */
#include "policy/planner/bind/binder.h"

#include <glib.h>

/* Kylin's names ignore case, and may start with a database. */
static bool to_alias_and_column(const struct syntax *node)
{
    struct syntax_name *name = (struct syntax_name *)&node->name;

    if (node->kind == SYNTAX_NAME && name->count > 1) {
        *name =
            (struct syntax_name){{name->parts[name->count - 2], name->parts[name->count - 1]}, 2};
        for (char *c = (char *)name->parts[0]; *c; c++)
            *c = g_ascii_toupper(*c);
    }
    return false;
}

struct parsing {
    struct analysis an;
    const char *definition;
    const struct syntax *parsed;
};

static void parse(void *arg)
{
    struct parsing *p = arg;

    p->parsed = syntax_parse_computed(&p->an, p->definition);
    syntax_any(p->parsed, to_alias_and_column);
}

const struct syntax *bind_parse_computed(struct arena *arena, const char *definition)
{
    struct parsing p = {.an.arena = arena, .definition = definition};

    return analysis_try(&p.an, parse, &p) ? p.parsed : NULL;
}

const struct expr *bind_computed(struct analysis *an, const struct catalog_model *model,
                                 const struct relation *const *relations,
                                 const struct syntax *written)
{
    static const struct session_state session = {.starrocks = true};
    static const struct bind_context context = {.session = &session, .functions.portable = true};
    struct binder b = {.an = an, .context = &context};
    struct select select = {.binder = &b};

    for (size_t t = 0; t < model->table_count; t++) {
        for (size_t i = 0; relations[t] && i < relations[t]->table->column_count; i++) {
            struct field *field = NEW(an, struct field);
            *field = (struct field){.qualifiers = {model->tables[t].alias},
                                    .name = relations[t]->table->columns[i].name,
                                    .relation = relations[t],
                                    .column = i};
            LIST_ADD(an, select.source, field);
        }
    }
    return bind_expression(&(struct scope){&select, select.source, ALIASES_UNSEEN, NULL}, written);
}
