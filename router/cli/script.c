#include "router/cli/script.h"

#include "common/input.h"

#include <glib.h>
#include <string.h>

static size_t count_lines_to(struct script *script, const char *place)
{
    for (const char *at = script->counted; at < place; at++) {
        bool lone_return = *at == '\r' && (at + 1 == script->lexer.end || at[1] != '\n');
        script->line += *at == '\n' || lone_return;
    }
    script->counted = place;
    return script->line;
}

bool script_start(struct script *script, char *text, size_t len, struct error *err)
{
    const char *bad;

    *script = (struct script){text, lexer_start(text, len), text, 1};
    if (g_utf8_validate_len(text, len, &bad))
        return true;
    count_lines_to(script, bad);
    error_set(err, "the text is not UTF-8; save the file as UTF-8");
    return false;
}

/* The next token, after any `#` comments and byte order marks, which become spaces. Files that
 * were joined with cat have a mark at the start of each part. */
static struct token next_token(struct script *script)
{
    for (;;) {
        struct token t = lexer_next(&script->lexer);
        size_t blank = input_mark_length(t.text, t.len);

        if (t.kind == TOKEN_INVALID && t.text[0] == '#') {
            while (t.text + blank < script->lexer.end && !strchr("\r\n", t.text[blank]))
                blank++;
        }
        if (blank == 0)
            return t;
        memset(script->text + (t.text - script->text), ' ', blank);
        script->lexer.at = t.text + blank;
    }
}

static bool is_unclosed(struct token t)
{
    return t.kind == TOKEN_INVALID && (t.len > 1 || strchr("'\"`", t.text[0]));
}

enum script_step script_next(struct script *script, struct script_statement *out)
{
    *out = (struct script_statement){0};
    for (;;) {
        struct token t = next_token(script);

        if (is_unclosed(t)) {
            count_lines_to(script, t.text);
            return SCRIPT_UNCLOSED;
        }
        if (t.kind == TOKEN_END || token_is(t, ";")) {
            if (out->code)
                return SCRIPT_STATEMENT;
            if (t.kind == TOKEN_END)
                return SCRIPT_END;
            out->text = NULL;
            continue;
        }
        if (!out->text)
            out->text = t.text;
        bool is_code = t.kind != TOKEN_COMMENT && t.kind != TOKEN_HINT && t.kind != TOKEN_VERSIONED;
        if (is_code && !out->code) {
            out->code = t.text;
            out->line = count_lines_to(script, t.text);
        }
        /* A block comment at the end may be an override too. */
        if (is_code || t.text[0] == '/')
            out->len = (size_t)(t.text + t.len - out->text);
    }
}
