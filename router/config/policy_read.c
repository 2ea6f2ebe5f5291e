#include "router/config/policy_read.h"

#include "common/arena.h"
#include "common/clock.h"
#include "common/escape.h"
#include "common/input.h"
#include "common/json_member.h"
#include "common/suggest.h"
#include "router/config/policy_schema.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

enum {
    FORMAT = 1,
    ARENA_LIMIT = 64 << 20,
};

const char policy_default_text[] = "{\n  \"version\": 1,\n  \"rules\": []\n}\n";

static const struct queue_limits built_in[QUEUE_BUILT_IN] = {
    [QUEUE_USER] = {"user", 0, 0, 1000, US_PER_MINUTE, "user"},
    [QUEUE_KYLIN] = {"kylin", 64, 0, 256, 5 * US_PER_SECOND, "kylin"},
    [QUEUE_STARROCKS] = {"starrocks", 0, 0, 1000, US_PER_MINUTE, "starrocks"},
    [QUEUE_JNI] = {"jni", 4, 0, 1000, 5 * US_PER_MINUTE, "jni"},
    [QUEUE_WIDE] = {"wide", 2, 0, 1000, 5 * US_PER_MINUTE, "wide"},
};

/* Builds a ruleset from a document that the schema has passed. */
struct builder {
    struct ruleset *ruleset;
    struct policy_problem *problem;
    char where[32]; /* `rules[2]` */
};

static PRINTF_LIKE(3, 4) bool fail(struct builder *b, const char *key, const char *format, ...)
{
    va_list args;

    g_snprintf(b->problem->path, sizeof b->problem->path, "%s%s%s", b->where, *key ? "." : "", key);
    va_start(args, format);
    error_vset(&b->problem->cause, format, args);
    va_end(args);
    return false;
}

static bool fail_at(struct builder *b, const char *list, size_t index, const char *cause)
{
    g_autofree char *key = g_strdup_printf("match.%s[%zu]", list, index);

    return fail(b, key, "%s", cause);
}

/* The limit on the text keeps the arena's out of reach. */
static void *allocate(struct builder *b, size_t count, size_t size)
{
    void *memory = arena_array(b->ruleset->arena, count + 1, size);

    g_assert(memory);
    return memory;
}

static char *keep(struct builder *b, const json_t *text)
{
    size_t len = json_string_length(text);

    return text ? memcpy(allocate(b, len, 1), json_string_value(text), len) : NULL;
}

static int64_t number_of(const json_t *object, const char *key, int64_t fallback)
{
    const json_t *value = json_object_get(object, key);

    return !value                  ? fallback
           : json_is_string(value) ? policy_schema_duration(value)
                                   : (int64_t)json_number_value(value);
}

/* The place of a word among those of a list that spaces separate. */
static unsigned place_of(const char *word, const char *words)
{
    g_auto(GStrv) list = g_strsplit(words, " ", -1);
    unsigned i = 0;

    while (list[i] && g_strcmp0(list[i], word) != 0)
        i++;
    return i;
}

static unsigned bits_of(const json_t *list, const char *words)
{
    unsigned bits = 0;

    for (size_t i = 0; i < json_array_size(list); i++)
        bits |= 1U << place_of(json_string_value(json_array_get(list, i)), words);
    return bits;
}

/* A part may be in backticks, as it would be in SQL. False if one is empty. */
static bool split_name(char *text, size_t most, struct rule_name *name)
{
    for (size_t count = 1;; count++) {
        char *close = *text == '`' ? strchr(text + 1, '`') : NULL;
        char *part = close ? text + 1 : text;
        char *end = close ? close + 1 : text + strcspn(text, ".");
        char after = *end;
        *(close ? close : end) = '\0';
        memmove(name->parts, name->parts + 1, 2 * sizeof *name->parts);
        name->parts[2] = close ? part : g_strstrip(part);
        if (!*part || (after && after != '.') || (after && count == most))
            return false;
        if (!after)
            return true;
        text = end + 1;
    }
}

static bool has_invisible(const char *name)
{
    for (; *name; name = g_utf8_next_char(name)) {
        gunichar c = g_utf8_get_char(name);
        if (c != ' ' && (!g_unichar_isprint(c) || g_unichar_isspace(c)))
            return true;
    }
    return false;
}

/* A name with one of the usual slips would match nothing, and a refusal that matches nothing goes
 * unnoticed. */
static const char *slip_in(const char *name, const char *key)
{
    bool is_application = strcmp(key, "application") == 0;
    g_autofree char *usual = g_utf8_normalize(name, -1, G_NORMALIZE_NFKC);

    if (!*name)
        return "it is empty";
    if (strcmp(key, "user") == 0 && (strpbrk(name, "'\"`") || g_str_has_suffix(name, "@%")))
        return "write the user's name alone, without quotes or a host";
    if (strchr(name, '`'))
        return NULL;
    if (has_invisible(name))
        return "it has an invisible character, such as a no-break space; type it again";
    if (!is_application && strcmp(name, usual) != 0)
        return "it has full-width letters or separate accents; type it again, or if a table is "
               "spelled so, put the name in backticks";
    if (strpbrk(name, is_application ? "%" : "%,;"))
        return "write each name as an entry of its own, and * for any text";
    return !is_application && strpbrk(name, "'\"") ? "write the name bare, or in backticks" : NULL;
}

/* With `form`, which shows the longest, the names have parts. */
static bool read_names(struct builder *b, const json_t *match, const char *key, const char *form,
                       struct rule_names *out)
{
    const json_t *list = json_object_get(match, key);
    struct rule_name *names = allocate(b, json_array_size(list), sizeof *names);
    size_t most = 1;

    for (const char *c = form; c && *c; c++)
        most += *c == '.';
    *out = (struct rule_names){names, json_array_size(list)};
    for (size_t i = 0; i < out->count; i++) {
        char *text = g_strstrip(keep(b, json_array_get(list, i)));
        g_autofree char *cause = g_strdup(slip_in(text, key));
        if (!form)
            names[i].parts[2] = text;
        else if (!cause && !split_name(text, most, &names[i]))
            cause = g_strdup_printf("expected %s%s", most > 1 ? "a name, or at most " : "", form);
        if (cause)
            return fail_at(b, key, i, cause);
    }
    return true;
}

static int minutes_of(const char *text)
{
    char *colon;
    long hours = strtol(text, &colon, 10);

    return (int)(hours * 60 + strtol(colon + 1, NULL, 10));
}

static bool read_window(struct builder *b, const json_t *time, struct rule_window *window)
{
    if (!time)
        return true;
    window->days = bits_of(json_object_get(time, "days"), "sun mon tue wed thu fri sat");
    if (!window->days)
        window->days = 0x7f;
    window->from = minutes_of(member_text_or_null(time, "from"));
    window->to = minutes_of(member_text_or_null(time, "to"));
    if (window->from == 24 * 60)
        return fail(b, "match.time.from", "a day starts at 00:00");
    if (window->from == window->to)
        return fail(b, "match.time.to", "the window closes as it opens");
    window->zone = zone_open(member_text_or_null(time, "zone"));
    return window->zone ||
           fail(b, "match.time.zone", "'%s' is not a time zone", member_text_or_null(time, "zone"));
}

static bool read_match(struct builder *b, const json_t *json, struct rule_match *match)
{
    const json_t *blocks = json_object_get(json, "network");
    const json_t *shapes = json_object_get(json, "fingerprint");
    struct network *networks = allocate(b, json_array_size(blocks), sizeof *networks);
    uint64_t *fingerprints = allocate(b, json_array_size(shapes), sizeof *fingerprints);
    struct error err;

    *match = (struct rule_match){
        .networks = networks,
        .network_count = json_array_size(blocks),
        .fingerprints = fingerprints,
        .fingerprint_count = json_array_size(shapes),
        .kinds = bits_of(json_object_get(json, "statement"),
                         "query insert update delete load ddl access show session transaction"),
    };
    for (size_t i = 0; i < match->network_count; i++)
        if (!network_parse(g_strstrip(keep(b, json_array_get(blocks, i))), &networks[i], &err))
            return fail_at(b, "network", i, err.text);
    for (size_t i = 0; i < match->fingerprint_count; i++)
        fingerprints[i] = g_ascii_strtoull(json_string_value(json_array_get(shapes, i)), NULL, 16);
    return read_names(b, json, "user", NULL, &match->users) &&
           read_names(b, json, "application", NULL, &match->applications) &&
           read_names(b, json, "catalog", "a catalog's name", &match->catalogs) &&
           read_names(b, json, "database", "a database's name alone", &match->databases) &&
           read_names(b, json, "table", "catalog.database.table", &match->tables) &&
           read_names(b, json, "model", "project.model", &match->models) &&
           read_window(b, json_object_get(json, "time"), &match->window);
}

static bool find_queue(struct builder *b, const char *name, struct rule *rule)
{
    const struct ruleset *ruleset = b->ruleset;
    struct suggestion suggestion = {.typed = name};

    if (!name || strcmp(name, "none") == 0)
        return true;
    for (size_t i = 0; i < ruleset->queue_count; i++) {
        if (strcmp(ruleset->queues[i].name, name) == 0 && i < QUEUE_JNI)
            return fail(b, "action.queue", "the queue %s applies by itself; no rule names it",
                        name);
        if (strcmp(ruleset->queues[i].name, name) == 0) {
            rule->queue = &ruleset->queues[i];
            return true;
        }
        if (i >= QUEUE_JNI)
            suggest_consider(&suggestion, ruleset->queues[i].name);
    }
    if (suggestion.best)
        return fail(b, "action.queue", "unknown queue; did you mean \"%s\"?", suggestion.best);
    return fail(b, "action.queue", "unknown queue; define \"%s\" under \"queues\"", name);
}

static bool read_action(struct builder *b, const json_t *json, struct rule *rule)
{
    static const struct {
        const char *key;
        enum rule_action action;
    } keys[] = {
        {"refuse", RULE_REFUSAL},
        {"allow", RULE_REFUSAL},
        {"prefer", RULE_ENGINE},
        {"require", RULE_ENGINE},
        {"queue", RULE_QUEUE},
        {"time_limit", RULE_TIME_LIMIT},
        {"row_limit", RULE_ROW_LIMIT},
        {"freshness", RULE_FRESHNESS},
        {"max_staleness", RULE_MAX_STALENESS},
        {"approximate", RULE_APPROXIMATE},
        {"split", RULE_SPLIT},
    };
    const char *preferred = member_text_or_null(json, "prefer"),
               *required = member_text_or_null(json, "require");

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (!json_object_get(json, keys[i].key))
            continue;
        if (rule->actions >> keys[i].action & 1)
            return fail(b, "action", "choose one of \"%s\" and \"%s\"", keys[i - 1].key,
                        keys[i].key);
        rule->actions |= 1U << keys[i].action;
    }
    if (preferred || required)
        rule->engine = (preferred ? RULE_PREFER_KYLIN : RULE_REQUIRE_KYLIN) +
                       place_of(preferred ? preferred : required, "kylin starrocks");
    if (member_text_or_null(json, "freshness"))
        rule->freshness = place_of(member_text_or_null(json, "freshness"), "strict tolerate trust");
    rule->refusal = keep(b, json_object_get(json, "refuse"));
    rule->time_limit = number_of(json, "time_limit", 0);
    rule->row_limit = number_of(json, "row_limit", 0);
    rule->max_staleness = number_of(json, "max_staleness", 0);
    rule->approximate = json_is_true(json_object_get(json, "approximate"));
    rule->split = json_is_true(json_object_get(json, "split"));
    return find_queue(b, member_text_or_null(json, "queue"), rule);
}

static bool read_rules(struct builder *b, const json_t *list)
{
    struct ruleset *ruleset = b->ruleset;
    struct rule *rules = allocate(b, json_array_size(list), sizeof *rules);

    ruleset->rules = rules;
    ruleset->rule_count = json_array_size(list);
    for (size_t i = 0; i < ruleset->rule_count; i++) {
        const json_t *json = json_array_get(list, i);
        struct rule *rule = &rules[i];
        const struct rule_match *match = &rule->match;

        g_snprintf(b->where, sizeof b->where, "rules[%zu]", i);
        rule->name = keep(b, json_object_get(json, "name"));
        rule->enabled = json_is_true(json_object_get(json, "enabled"));
        for (size_t j = 0; j < i; j++)
            if (strcmp(rules[j].name, rule->name) == 0)
                return fail(b, "name", "rules[%zu] has the same name", j);
        if (!read_match(b, json_object_get(json, "match"), &rule->match) ||
            !read_action(b, json_object_get(json, "action"), rule))
            return false;
        if (!rule->enabled)
            continue;
        ruleset->actions |= rule->actions;
        ruleset->uses_models |= match->models.count > 0;
        ruleset->uses_fingerprints |= match->fingerprint_count > 0;
        ruleset->uses_places |= match->catalogs.count || match->databases.count ||
                                match->tables.count || match->models.count;
    }
    return true;
}

static bool read_queues(struct builder *b, const json_t *list)
{
    struct queue_limits *queues = allocate(b, QUEUE_MAX, sizeof *queues);
    bool given[QUEUE_MAX] = {0};
    size_t count = QUEUE_BUILT_IN;

    memcpy(queues, built_in, sizeof built_in);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *json = json_array_get(list, i);
        const char *name = keep(b, json_object_get(json, "name"));
        size_t at = 0;

        g_snprintf(b->where, sizeof b->where, "queues[%zu]", i);
        while (at < count && strcmp(queues[at].name, name) != 0)
            at++;
        if (given[at] || strcmp(name, "none") == 0)
            return fail(b, "name", "%s",
                        given[at] ? "an earlier queue has the same name" : "none means no queue");
        given[at] = true;
        if (at == count)
            queues[count++] = (struct queue_limits){name, 0, 0, 1000, US_PER_MINUTE, ""};

        struct queue_limits *queue = &queues[at];
        g_strlcpy(queue->key, name, sizeof queue->key);
        queue->max_running = number_of(json, "max_running", queue->max_running);
        queue->max_running_per_user = number_of(json, "max_running_per_user", 0);
        queue->max_waiting = number_of(json, "max_waiting", queue->max_waiting);
        queue->max_wait = number_of(json, "max_wait", queue->max_wait);
        if (at >= QUEUE_BUILT_IN && !json_object_get(json, "max_running") &&
            !queue_is_limited(queue))
            return fail(b, "", "give it \"max_running\" or \"max_running_per_user\"");
    }
    b->ruleset->queues = queues;
    b->ruleset->queue_count = count;
    return true;
}

/* `JNI` or `starrock` would make a new queue that nothing enters, and leave the real one as it is.
 */
static bool check_idle_queues(struct builder *b, const json_t *list)
{
    const struct ruleset *ruleset = b->ruleset;

    for (size_t i = 0; i < json_array_size(list); i++) {
        struct suggestion suggestion = {.typed =
                                            member_text_or_null(json_array_get(list, i), "name")};
        bool named = false;
        for (size_t j = 0; j < QUEUE_BUILT_IN; j++)
            suggest_consider(&suggestion, built_in[j].name);
        for (const struct rule *r = ruleset->rules; r < ruleset->rules + ruleset->rule_count; r++)
            named |= r->queue && strcmp(r->queue->name, suggestion.typed) == 0;
        if (named || !suggestion.best || suggestion.distance > 1 ||
            strcmp(suggestion.best, suggestion.typed) == 0)
            continue;
        g_snprintf(b->where, sizeof b->where, "queues[%zu]", i);
        return fail(b, "name", "no rule names this queue; did you mean the built-in \"%s\"?",
                    suggestion.best);
    }
    return true;
}

static void read_sections(struct ruleset *ruleset, const json_t *document)
{
    static const char actions[] = "off warn queue refuse";
    const json_t *guards = json_object_get(document, "guards");
    const json_t *wide = json_object_get(guards, "wide");
    const json_t *routing = json_object_get(document, "routing");
    const json_t *breaker = json_object_get(document, "breaker");

    ruleset->guards = (struct guard_config){
        .jni = place_of(member_text_or_null(json_object_get(guards, "jni"), "action"), actions),
        .wide = place_of(member_text_or_null(wide, "action"), actions),
        .columns = number_of(wide, "columns", 0),
        .max_limit = number_of(wide, "max_limit", 0),
        .unless = place_of(member_text_or_null(wide, "unless"),
                           "limit_or_filter limit filter limit_and_filter"),
    };
    ruleset->routing = (struct routing_config){
        .adaptive = strcmp(member_text_or_null(routing, "mode"), "adaptive") == 0,
        .split = json_is_true(json_object_get(routing, "split")),
        .explore = json_number_value(json_object_get(routing, "explore")),
        .margin = json_number_value(json_object_get(routing, "margin")),
        .recheck = number_of(routing, "recheck", 0),
    };
    ruleset->breaker = (struct breaker_config){number_of(breaker, "failures", 0),
                                               number_of(breaker, "cooldown", 0)};
}

static struct ruleset *build(const json_t *document, struct policy_problem *problem)
{
    struct arena *arena = arena_new(ARENA_LIMIT);
    struct ruleset *ruleset = arena_alloc(arena, sizeof *ruleset);
    struct builder b = {.ruleset = ruleset, .problem = problem};

    ruleset->arena = arena;
    ruleset->references = 1;
    read_sections(ruleset, document);
    if (read_queues(&b, json_object_get(document, "queues")) &&
        read_rules(&b, json_object_get(document, "rules")) &&
        check_idle_queues(&b, json_object_get(document, "queues")))
        return ruleset;
    ruleset_unref(ruleset);
    return NULL;
}

/* The usual slips of the hand, which jansson reports in the terms of its grammar. */
static const char *advice_for(const char *text, size_t len, const json_error_t *error)
{
    size_t at = MIN((size_t)MAX(error->position, 1), len) - 1, before = at;

    while (before > 0 && g_ascii_isspace(text[before - 1]))
        before--;
    if (memchr(text, '\0', len) || json_error_code(error) == json_error_invalid_utf8)
        return "; save the file as UTF-8";
    if (json_error_code(error) == json_error_null_character)
        return "; remove the \\u0000";
    if (text[at] == '/' || text[at] == '#')
        return "; JSON has no comments, but a rule or a queue may have a \"note\"";
    if (strchr("]}", text[at]) && before > 0 && text[before - 1] == ',')
        return "; JSON allows no comma after the last entry";
    if (text[at] == '\'' || strstr(error->text, "“") || strstr(error->text, "”"))
        return "; JSON takes only straight double quotes";
    return "";
}

/* Before the schema, which would blame the first key that a later format has added. */
static bool check_version(const json_t *document, struct policy_problem *problem)
{
    json_int_t version = member_integer(document, "version");

    if (version <= FORMAT)
        return true;
    g_strlcpy(problem->path, "version", sizeof problem->path);
    error_set(&problem->cause, "the format is version %lld, and this turnout reads version %d",
              version, FORMAT);
    return false;
}

struct ruleset *policy_read(const char *text, size_t len, struct policy_problem *problem)
{
    size_t mark = input_mark_length(text, len);
    json_error_t error;

    *problem = (struct policy_problem){0};
    text += mark;
    len -= mark;
    if (!len || len > POLICY_MAX_BYTES) {
        error_set(&problem->cause, len ? "the policy is larger than 1 MB"
                                       : "the policy is empty; write {} for the defaults");
        return NULL;
    }
    if (!input_check_json(text, len, &problem->cause))
        return NULL;
    json_auto_t *document = json_loadb(text, len, JSON_REJECT_DUPLICATES, &error);
    if (!document) {
        problem->line = MAX(error.line, 1);
        problem->column = MAX(error.column, 1);
        error_set(&problem->cause, "%s%s", error.text, advice_for(text, len, &error));
        return NULL;
    }
    bool valid = check_version(document, problem) && policy_schema_apply(document, problem);
    struct ruleset *ruleset = valid ? build(document, problem) : NULL;
    if (!ruleset)
        policy_schema_locate(text, len, problem);
    return ruleset;
}

void policy_problem_describe(const struct policy_problem *problem, const char *file,
                             struct error *err)
{
    buf_auto_t safe = {.limit = 6 * sizeof err->text};
    char place[32] = "";

    if (problem->line)
        g_snprintf(place, sizeof place, ":%d:%d", problem->line, problem->column);
    error_set(err, "%s%s: %s%s%s", file, place, problem->path, *problem->path ? ": " : "",
              problem->cause.text);
    escape_plain(&safe, err->text, strlen(err->text));
    error_set(err, "%s", safe.data);
}
