#include "parser/sql/probe.h"

#include "parser/sql/canonical.h"

#include <string.h>

enum {
    KEY_HEAD = 1 + sizeof(uint32_t),
};

/* Where a token stands, at one depth of parentheses. */
struct place {
    bool in_filter, in_select_list;
    bool in_outer_list; /* so its text may become part of a column's name */
};

/* The length goes first, so that no two sequences of tokens give the same key. */
static char *add_to_key(char *key, int kind, const char *text, size_t len)
{
    *key = (char)kind;
    memcpy(key + 1, &(uint32_t){(uint32_t)len}, sizeof(uint32_t));
    return len ? mempcpy(key + KEY_HEAD, text, len) : key + KEY_HEAD;
}

/* What to write between two tokens. The server must check the very tokens that were planned, and
 * it may read a comment or a wide space otherwise: as a name, or as hiding the FROM clause. */
static struct token plain_gap(const char *from, const char *to)
{
    for (const char *at = from; at < to; at++)
        if (*at != ' ' && *at != '\n' && *at != '\t' && *at != '\r')
            return (struct token){TOKEN_COMMENT, " ", 1};
    return (struct token){TOKEN_COMMENT, from, (size_t)(to - from)};
}

static void note_keyword(struct place *place, struct token t)
{
    if (token_is(t, "WHERE") || token_is(t, "ON") || token_is(t, "HAVING") || token_is(t, "LIMIT"))
        place->in_filter = true;
    else if (token_is(t, "SELECT") || token_is(t, "BY") || token_is(t, "JOIN"))
        place->in_filter = false;
    if (token_is(t, "SELECT") || token_is(t, "FROM"))
        place->in_select_list = token_is(t, "SELECT");
}

struct probe_text probe_text_make(struct analysis *an, const struct syntax_query *query,
                                  const struct sql_parameter *parameters, size_t parameter_count)
{
    static const char limit[] = " LIMIT 0";
    const struct token *tokens = query->canonical->tokens;
    size_t count = query->canonical->token_count, parameter = 0;
    size_t len = (size_t)(tokens[count - 1].text - tokens[0].text),
           room = len + 2 * count * KEY_HEAD;
    struct place places[SYNTAX_MAX_DEPTH + 1], *place = places;
    bool after_dot = false;
    const char *end = tokens[0].text;

    *place = (struct place){0};
    for (size_t i = 0; i < parameter_count; i++)
        room += KEY_HEAD + parameters[i].len;
    char *text = NEW_ARRAY(an, char, len + sizeof limit), *text_end = text;
    char *key = NEW_ARRAY(an, char, room), *key_end = key;
    for (struct token t; (t = *tokens++).kind != TOKEN_END && !token_is(t, ";");) {
        struct token gap = plain_gap(end, t.text);
        bool named = place->in_select_list || place->in_outer_list;

        if (t.kind == TOKEN_WORD && !after_dot) {
            if (place == places && token_is(t, "LIMIT"))
                break;
            note_keyword(place, t);
        } else if (token_is(t, "(") && place < places + SYNTAX_MAX_DEPTH) {
            place[1] = (struct place){.in_filter = place->in_filter, .in_outer_list = named};
            place++;
        } else if (token_is(t, ")") && place > places) {
            place--;
        }
        after_dot = token_is(t, ".");
        end = t.text + t.len;
        text_end = mempcpy(mempcpy(text_end, gap.text, gap.len), t.text, t.len);

        bool any_value = place->in_filter && !named;
        bool value = t.kind == TOKEN_STRING || t.kind == TOKEN_NUMBER;
        if (named) /* MySQL names a column as it was typed */
            key_end = add_to_key(key_end, (int)gap.kind, gap.text, gap.len);
        key_end = add_to_key(key_end, (int)t.kind, t.text, value && any_value ? 0 : t.len);
        if (t.kind == TOKEN_PARAMETER && parameter < parameter_count) {
            const struct sql_parameter *bound = &parameters[parameter++];
            key_end =
                add_to_key(key_end, (int)bound->type, bound->text, any_value ? 0 : bound->len);
        }
    }
    memcpy(text_end, limit, sizeof limit);
    return (struct probe_text){text, (size_t)(text_end - text) + sizeof limit - 1, key,
                               (size_t)(key_end - key)};
}
