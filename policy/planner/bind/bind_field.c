/* Finding the column that a name means, and its value. */
#include "policy/planner/bind/binder.h"

#include "common/utf8.h"

#include <glib.h>
#include <string.h>

/* Column names and their aliases ignore case, as Java's equalsIgnoreCase does. */
static bool same_column_name(const char *a, const char *b)
{
    for (; *a && *b && !((*a | *b) & 0x80); a++, b++)
        if (*a != *b && ((*a ^ *b) != ' ' || !g_ascii_isalpha(*a)))
            return false;
    for (; *a && *b; a = g_utf8_next_char(a), b = g_utf8_next_char(b)) {
        gunichar x = g_utf8_get_char_validated(a, -1), y = g_utf8_get_char_validated(b, -1);
        if (x > 0x10ffff || y > 0x10ffff)
            return false;
        if (x != y &&
            g_unichar_tolower(g_unichar_toupper(x)) != g_unichar_tolower(g_unichar_toupper(y)))
            return false;
    }
    return *a == *b;
}

bool field_is_in(const struct field *field, const struct syntax_name *name, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (i == COUNT_OF(field->qualifiers) ||
            g_strcmp0(field->qualifiers[i], name->parts[count - 1 - i]) != 0)
            return false;
    return true;
}

struct field *field_find(struct binder *b, field_list fields, const struct syntax_name *name)
{
    const char *column = name->parts[name->count - 1];
    uint32_t key = utf8_name_key(column), keyed = key ? UINT32_MAX : 0;
    struct field *found = NULL;

    analysis_spend(b->an, fields.count);
    for (size_t i = 0; i < fields.count; i++) {
        struct field *field = fields.at[i];
        if (__builtin_expect(field->name_key != key && field->name_key & keyed, true))
            continue;
        if (!field->name || (field->needs_qualifier && name->count == 1) ||
            !same_column_name(field->name, column) || !field_is_in(field, name, name->count - 1))
            continue;
        /* A select list may repeat an item. */
        if (found && !(found->select && expr_equal(field_ungrouped(found), field_ungrouped(field))))
            analysis_fail(b->an, FAULT_NAME, "the name %.128s is ambiguous", column);
        found = field;
    }
    return found;
}

struct field *field_over(struct analysis *an, struct field *inner, const struct relation *relation)
{
    struct field *field = NEW(an, struct field);
    *field = (struct field){.name = inner->name, .inner = inner, .relation = relation};
    return field;
}

const struct expr *field_ungrouped(struct field *item)
{
    struct select *s = item->select;
    struct scope scope = {s, s->source, ALIASES_UNSEEN, s->groups ? s->groups : s->rows};

    if (!item->ungrouped)
        item->ungrouped =
            item->item ? bind_expression(&scope, item->item) : field_value(s->binder, item->inner);
    return item->ungrouped;
}

const struct expr *field_value(struct binder *b, struct field *field)
{
    const struct expr *value = field->value;

    if (value)
        return value;
    if (field->select) {
        value = field_ungrouped(field);
        if (field->select->groups)
            value = block_lift(b->an, field->select->groups, value);
    } else if (!field->inner) {
        value = relation_column(b->an, field->relation, field->column);
    } else {
        value = field_value(b, field->inner);
        if (field->relation)
            value = relation_export(b->an, field->relation, value);
    }
    if (field->null_extended && !expr_is_strict(value))
        analysis_fail(b->an, FAULT_SYNTAX,
                      "a derived table on the right of a LEFT JOIN computes a value from NULL");
    field->value = value;
    return value;
}
