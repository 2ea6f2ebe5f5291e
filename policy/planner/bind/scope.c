#include "policy/planner/bind/scope.h"

#include "common/utf8.h"

#include <glib.h>

/* Column names and their aliases ignore case, as Java's equalsIgnoreCase does. */
static bool same_column_name(const char *a, const char *b)
{
    if (!a)
        return false;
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

static const char *last_part(const struct syntax_name *name)
{
    return name->parts[name->count - 1];
}

bool scope_table_is(const struct scope_table *table, const struct syntax_name *name, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (i == COUNT_OF(table->qualifiers) ||
            g_strcmp0(table->qualifiers[i], name->parts[count - 1 - i]) != 0)
            return false;
    return true;
}

size_t scope_column_count(const struct scope_table *table)
{
    const struct from *from = table->from;

    return from->table ? from->table->column_count : from->query ? from->query->items.count : 0;
}

const char *scope_column_name(const struct scope_table *table, size_t column)
{
    return table->from->table          ? table->from->table->columns[column].name
           : table->column_names.count ? table->column_names.at[column]
                                       : table->from->query->items.at[column]->name;
}

static struct node *ambiguous(const struct scope *s, const struct syntax_name *name)
{
    return node_unresolved(s->an, FAULT_NAME, "the name %.128s is ambiguous", last_part(name));
}

static struct node *alias_and_column(const struct scope *s, const struct syntax_name *name)
{
    return node_unresolved(s->an, FAULT_NAME,
                           "%.128s is both a column and an alias; rename the alias",
                           last_part(name));
}

static bool is_hidden(const struct scope *s, const struct from *from, size_t column)
{
    analysis_spend(s->an, s->usings.count);
    for (size_t i = 0; i < s->usings.count; i++) {
        const struct node *hidden = s->usings.at[i].hidden;
        if (hidden->kind == NODE_COLUMN && hidden->from == from && hidden->column == column)
            return true;
    }
    return false;
}

/* Among the columns of this scope that are known, or that USING has shown to be there. */
static struct node *find_column(const struct scope *s, const struct syntax_name *name)
{
    uint32_t key = utf8_name_key(last_part(name));
    struct node *found = NULL;

    for (size_t t = 0; t < s->tables.count; t++) {
        const struct scope_table *table = &s->tables.at[t];
        const uint32_t *keys = key && table->from->table ? table->from->table->name_keys : NULL;
        size_t count = scope_table_is(table, name, name->count - 1) ? scope_column_count(table) : 0;

        analysis_spend(s->an, 1 + count);
        for (size_t i = 0; i < count; i++) {
            if ((keys && keys[i] != key && keys[i]) ||
                !same_column_name(scope_column_name(table, i), last_part(name)) ||
                (name->count == 1 && is_hidden(s, table->from, i)))
                continue;
            if (found)
                return ambiguous(s, name);
            found = node_column(s->an, table->from, i);
        }
    }
    for (size_t i = s->usings.count; name->count == 1 && i-- > 0;) {
        struct node *kept = s->usings.at[i].kept;
        if (same_column_name(s->usings.at[i].name, last_part(name)))
            return found && kept->kind != NODE_UNRESOLVED ? found : kept;
    }
    return found;
}

/* A name with two meanings, which Kylin may compute if they lower to the same. */
static struct node *either(struct analysis *an, struct node *a, struct node *b, struct node *doubt)
{
    LIST_ADD(an, doubt->args, a);
    LIST_ADD(an, doubt->args, b);
    return doubt;
}

static struct node *item_at(const struct scope *s, size_t i)
{
    return node_make(s->an,
                     (struct node){.kind = NODE_ITEM, .item = s->query->items.at[i], .column = i});
}

/* In StarRocks a renamed column keeps its table's name, so that after `SELECT b AS a FROM t`, t.a
 * may be taken for b. */
static bool keeps_qualifier(const struct scope *s, const char *name)
{
    analysis_spend(s->an, s->written->items.count);
    for (size_t i = 0; i < s->written->items.count; i++) {
        const struct syntax_item *item = &s->written->items.at[i];
        const struct syntax *value = item->value;
        while (value->args.count == 1 && g_strcmp0(value->notation.symbol, "+") == 0)
            value = value->args.at[0];
        if (value->kind == SYNTAX_NAME && same_column_name(item->alias, name))
            return true;
    }
    return false;
}

/* Whether node reads a column of that name, other than `column` but perhaps of the same table. */
static bool reads_namesake(const struct scope *s, const struct node *node,
                           const struct node *column, const char *name)
{
    const char *own = node->kind == NODE_FOREIGN ? node->text : NULL;

    analysis_spend(s->an, 1 + s->tables.count);
    for (size_t i = 0; i < node->args.count; i++)
        if (reads_namesake(s, node->args.at[i], column, name))
            return true;
    for (size_t i = 0; node->kind == NODE_COLUMN && i < s->tables.count; i++)
        if (s->tables.at[i].from == node->from)
            own = scope_column_name(&s->tables.at[i], node->column);
    return same_column_name(own, name) && !node_equal(s->an, node, column) &&
           (node->from == column->from || !node->from || !column->from);
}

/* For the same reason, StarRocks sorts `SELECT b AS a FROM t ORDER BY a` by t.a, if the query also
 * selects or groups by that. */
static bool may_sort_by_column(const struct scope *s, const struct item *alias)
{
    const struct query *query = s->query;
    bool found = false;

    if (s->aliases != ALIASES_FIRST || !keeps_qualifier(s, alias->name))
        return false;
    for (size_t i = 0; i < query->items.count; i++)
        found |= reads_namesake(s, query->items.at[i]->value, alias->value, alias->name);
    for (size_t i = 0; i < query->group.count; i++)
        found |= reads_namesake(s, query->group.at[i], alias->value, alias->name);
    return found;
}

/* Under enable_groupby_use_output_alias, an item reads another item's alias before any column. */
static bool names_other_item(const struct scope *s, const char *name)
{
    if (!s->item || same_column_name(s->item->alias, name))
        return false;
    analysis_spend(s->an, s->written->items.count);
    for (size_t i = 0; i < s->written->items.count; i++) {
        const struct syntax_item *item = &s->written->items.at[i];
        if (same_column_name(item->alias, name) &&
            !(item->value->kind == SYNTAX_NAME &&
              same_column_name(last_part(&item->value->name), name)))
            return true;
    }
    return false;
}

static struct node *find_alias(const struct scope *s, const struct syntax_name *name)
{
    const struct query *query = s->query;
    struct node *found = NULL;

    if (s->aliases == ALIASES_UNSEEN ||
        (name->count > 1 && (s->aliases == ALIASES_LAST || !keeps_qualifier(s, last_part(name)))))
        return NULL;
    analysis_spend(s->an, query->items.count);
    for (size_t i = 0; i < query->items.count; i++) {
        if (!same_column_name(query->items.at[i]->name, last_part(name)))
            continue;
        /* A select list may repeat an item. */
        if (!found)
            found = item_at(s, i);
        else if (found->kind != NODE_ITEM)
            return ambiguous(s, name);
        else if (query->set || !node_equal(s->an, found->item->value, query->items.at[i]->value))
            found = either(s->an, found, item_at(s, i), ambiguous(s, name));
    }
    return found;
}

/* Inside an expression of ORDER BY, StarRocks takes the alias and MySQL the column. */
static struct node *alias_or_column(const struct scope *s, const struct syntax_name *name,
                                    struct node *alias, struct node *column)
{
    if (!alias || s->aliases == ALIASES_LAST ||
        (alias->item && node_equal(s->an, alias->item->value, column)))
        return column;
    return either(s->an, alias, column, alias_and_column(s, name));
}

/* The column that the name means if one of this scope's open tables has it; NULL if none could. */
static struct node *find_foreign(const struct scope *s, const struct syntax_name *name)
{
    struct node foreign = {.kind = NODE_FOREIGN, .text = last_part(name)};
    size_t count = 0;

    for (size_t i = 0; i < s->tables.count; i++)
        if (s->tables.at[i].open && scope_table_is(&s->tables.at[i], name, name->count - 1))
            foreign.from = count++ ? NULL : s->tables.at[i].from;
    if (count > 1 && name->count > 1)
        return ambiguous(s, name);
    return count ? node_make(s->an, foreign) : NULL;
}

/* For a name that no known column or alias of the scope has.
 *
 * Whether a foreign table has it, only StarRocks knows. Tied to that table, the name means the same
 * as before or is an error. Left bare, it is looked up anew, which is safe only if every column
 * that it could mean is foreign: a split takes the others away. */
static struct node *resolve_further(const struct scope *s, const struct syntax_name *name)
{
    struct node *foreign = find_foreign(s, name), *outer = NULL;

    if (s->outer) {
        struct node *alias = find_alias(s->outer, name);
        outer = find_column(s->outer, name);
        if (alias && (!outer || s->outer->aliases != ALIASES_LAST))
            outer = ambiguous(s, name);
        outer = outer ? outer : resolve_further(s->outer, name);
    }
    if (!foreign || !outer || name->count > 1)
        return foreign ? foreign : outer;
    if (outer->kind == NODE_FOREIGN)
        foreign->from = NULL;
    return foreign->from || outer->kind == NODE_FOREIGN ? foreign : ambiguous(s, name);
}

/* In GROUP BY and HAVING, a column of any query in sight beats an alias. Whether a foreign table
 * has one, StarRocks is left to find out by the alias's own name. */
static struct node *unless_beaten(const struct scope *s, const struct syntax_name *name,
                                  struct node *alias)
{
    const struct node *own = find_foreign(s, name);
    bool is_own = own && alias->item && node_equal(s->an, alias->item->value, own);

    for (const struct scope *at = s; at; at = at->outer) {
        if (at != s && !is_own && find_column(at, name))
            return alias_and_column(s, name);
        if (alias->item && find_foreign(at, name))
            alias->item->keeps_name = true;
    }
    return alias;
}

static bool has_table(const struct scope *s, const struct from *from)
{
    for (size_t i = 0; i < s->tables.count; i++)
        if (s->tables.at[i].from == from)
            return true;
    return false;
}

struct node *scope_resolve(const struct scope *s, const struct syntax_name *name, bool whole_key)
{
    struct node *alias = find_alias(s, name);

    if (name->count == 1 && names_other_item(s, last_part(name)))
        return alias_and_column(s, name);
    if (alias && alias->item && name->count == 1 && may_sort_by_column(s, alias->item))
        return alias_and_column(s, name);
    if (alias && whole_key && name->count == 1)
        return alias;

    struct node *column = find_column(s, name);
    if (column)
        return alias_or_column(s, name, alias, column);
    if (alias && name->count == 1)
        return s->aliases == ALIASES_FIRST ? alias : unless_beaten(s, name, alias);
    if (!(column = resolve_further(s, name)))
        return NULL;
    if (column->from && !has_table(s, column->from))
        column->from->correlated = true;
    return alias_or_column(s, name, alias, column);
}
