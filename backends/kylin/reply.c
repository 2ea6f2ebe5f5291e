#include "backends/kylin/reply.h"

#include "backends/kylin/rows.h"
#include "common/memory.h"

#include <glib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

enum {
    MAX_DEPTH = 32,
    MAX_REALIZATIONS = 256,
    MAX_COLUMNS = 65535,
    ENVELOPE_BYTES = 16 << 20, /* allowed for all that is not rows: Kylin echoes SQL and plans */
    JSON_GROWTH = 6,           /* a byte of a cell takes at most this many, as \u0001 */
    WORD_SIZE = 64,
};

/* The containers and values that matter. Everything else is IGNORED, with all that is in it. */
enum place {
    IGNORED,
    OUTSIDE,
    ENVELOPE,
    DATA,
    METAS,
    META,
    RESULTS,
    ROW,
    REALIZATIONS,
    REALIZATION,

    CELL,
    CODE,
    MESSAGE,
    EXCEPTION_MESSAGE,
    ENGINE,
    QUERY_ID,
    SIGNATURE,
    ROW_COUNT,
    COLUMN_TYPE,
    MODEL_ID,
    MODEL_NAME,
    LAYOUT_ID,
    INDEX_TYPE,

    /* Booleans. */
    EXCEPTION,
    PUSHED_DOWN,
    PARTIAL,
    VACANT,
    TIMED_OUT,
    REFUSED,
    STOPPED,
    VALID,
    LAYOUT_EXISTS,
    PARTIAL_MATCH,
    STREAMING,
};

#define BIT(place) (UINT64_C(1) << (place))

static const struct {
    const char *key;
    enum place parent, place;
} keys[] = {
    {"code", ENVELOPE, CODE},
    {"msg", ENVELOPE, MESSAGE},
    {"data", ENVELOPE, DATA},
    {"columnMetas", DATA, METAS},
    {"results", DATA, RESULTS},
    {"realizations", DATA, REALIZATIONS},
    {"exceptionMessage", DATA, EXCEPTION_MESSAGE},
    {"engineType", DATA, ENGINE},
    {"queryId", DATA, QUERY_ID},
    {"signature", DATA, SIGNATURE},
    {"resultRowCount", DATA, ROW_COUNT},
    {"isException", DATA, EXCEPTION},
    {"exception", DATA, EXCEPTION},
    {"pushDown", DATA, PUSHED_DOWN},
    {"partial", DATA, PARTIAL},
    {"vacant", DATA, VACANT},
    {"timeout", DATA, TIMED_OUT},
    {"is_timeout", DATA, TIMED_OUT},
    {"refused", DATA, REFUSED},
    {"is_refused", DATA, REFUSED},
    {"stopByUser", DATA, STOPPED},
    {"is_stop_by_user", DATA, STOPPED},
    {"columnType", META, COLUMN_TYPE},
    {"modelId", REALIZATION, MODEL_ID},
    {"modelAlias", REALIZATION, MODEL_NAME},
    {"layoutId", REALIZATION, LAYOUT_ID},
    {"type", REALIZATION, INDEX_TYPE},
    {"indexType", REALIZATION, INDEX_TYPE},
    {"valid", REALIZATION, VALID},
    {"layoutExist", REALIZATION, LAYOUT_EXISTS},
    {"partialMatchModel", REALIZATION, PARTIAL_MATCH},
    {"streamingLayout", REALIZATION, STREAMING},
};

/* Sets of places: those that had a value, and the booleans that were ever true or false. */
struct marks {
    uint64_t seen, yes, no;
};

struct surrogates {
    int length;     /* of the escape being read; 0 outside one */
    unsigned code;  /* its value so far */
    bool needs_low; /* a high surrogate has just ended */
};

struct kylin_reply {
    yajl_handle parser;
    enum place open[MAX_DEPTH], keyed; /* the containers we are in; what the last key names */
    size_t depth;

    size_t received;
    size_t token_bytes; /* about how much of an unfinished token the parser holds */
    size_t longest_token;
    struct buf waiting;
    struct surrogates surrogates;

    struct kylin_rows rows;
    struct memory_charge memory;
    struct marks marks;
    char code[WORD_SIZE], engine[WORD_SIZE], query_id[KYLIN_QUERY_ID_SIZE];
    struct error message, cause;
    int64_t row_count;
    size_t meta_count;

    struct source {
        struct marks marks;
        char uuid[WORD_SIZE], name[5 * WORD_SIZE], type[WORD_SIZE];
        int64_t layout;
    } source; /* the realization being read */
    struct plan_realization realizations[MAX_REALIZATIONS];
    size_t realization_count;
    const char *signature;
    GStringChunk *names; /* that those point to */

    /* The first of each kind; REASON_COVERED while there is none. Only the first kind ends the
     * reading: the others may yet be explained by a flag. */
    struct verdict broken, unsafe, mismatch;
};

static bool note(struct verdict *verdict, enum reason reason, const char *format, ...)
    PRINTF_LIKE(3, 4);

static bool note(struct verdict *verdict, enum reason reason, const char *format, ...)
{
    if (verdict->reason == REASON_COVERED) {
        va_list args;
        va_start(args, format);
        verdict->reason = reason;
        error_vset(&verdict->detail, format, args);
        va_end(args);
    }
    return false;
}

static bool malformed(struct kylin_reply *r, const char *how)
{
    return note(&r->broken, REASON_KYLIN_BAD_REPLY, "Kylin's reply %s", how);
}

static bool too_large(struct kylin_reply *r)
{
    return note(&r->broken, REASON_KYLIN_REPLY_TOO_LARGE,
                "Kylin's reply is past the limit of %zu bytes", r->rows.row.limit);
}

/* The place of the value that begins now. */
static enum place enter(struct kylin_reply *r)
{
    r->token_bytes = 0;
    switch (r->open[r->depth]) {
    case OUTSIDE:
        return ENVELOPE;
    case METAS:
        return META;
    case RESULTS:
        return ROW;
    case ROW:
        return CELL;
    case REALIZATIONS:
        return REALIZATION;
    case IGNORED:
        return IGNORED;
    default:
        return r->keyed;
    }
}

static struct marks *marks_of(struct kylin_reply *r)
{
    return r->open[r->depth] == REALIZATION ? &r->source.marks : &r->marks;
}

static int on_key(void *arg, const unsigned char *key, size_t len)
{
    struct kylin_reply *r = arg;

    r->token_bytes = 0;
    r->keyed = IGNORED;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i].parent == r->open[r->depth] && strlen(keys[i].key) == len &&
            memcmp(keys[i].key, key, len) == 0)
            r->keyed = keys[i].place;
    return true;
}

static bool wrong_type(struct kylin_reply *r)
{
    return malformed(r, "has a value of the wrong JSON type");
}

static bool add_cell(struct kylin_reply *r, const char *text, size_t len)
{
    if (r->rows.cell == r->rows.column_count)
        return malformed(r, "has a row with too many values");
    /* The value stays out of the sentence, which is logged. */
    if (!kylin_rows_add(&r->rows, text, len))
        note(&r->mismatch, REASON_CELL_MISMATCH,
             "the value in row %llu, column %zu does not fit that column's type, %s",
             (unsigned long long)r->rows.count + 1, r->rows.cell,
             sql_type_name(r->rows.targets[r->rows.cell - 1].planned.id));
    return true;
}

static int on_null(void *arg)
{
    struct kylin_reply *r = arg;
    enum place place = enter(r);

    if (place == CELL)
        return add_cell(r, NULL, 0);
    return (place != ROW && place != META && place != REALIZATION) || wrong_type(r);
}

static int on_boolean(void *arg, int value)
{
    struct kylin_reply *r = arg;
    enum place place = enter(r);

    if (place < EXCEPTION)
        return place == IGNORED || wrong_type(r);
    *(value ? &marks_of(r)->yes : &marks_of(r)->no) |= BIT(place);
    return true;
}

static bool copy_word(char *out, size_t size, const char *text, size_t len)
{
    len = MIN(len, size - 1);
    memcpy(out, text, len);
    out[len] = '\0';
    return true;
}

static void check_column(struct kylin_reply *r, int64_t type)
{
    size_t i = r->meta_count;
    if (i < r->rows.column_count && !kylin_cell_accepts(&r->rows.targets[i], (int)type))
        note(&r->mismatch, REASON_CELL_MISMATCH,
             "Kylin gives column %zu the JDBC type %d, which cannot stand for %s", i + 1, (int)type,
             sql_type_name(r->rows.targets[i].planned.id));
}

static int on_number(void *arg, const char *text, size_t len)
{
    struct kylin_reply *r = arg;
    enum place place = enter(r);
    char word[WORD_SIZE];
    gint64 value;

    if (place == IGNORED)
        return true;
    copy_word(word, sizeof word, text, len);
    if (!g_ascii_string_to_signed(word, 10, INT64_MIN, INT64_MAX, &value, NULL))
        return wrong_type(r);
    marks_of(r)->seen |= BIT(place);
    if (place == ROW_COUNT)
        r->row_count = value;
    else if (place == LAYOUT_ID)
        r->source.layout = value;
    else if (place == COLUMN_TYPE)
        check_column(r, CLAMP(value, INT16_MIN, INT16_MAX));
    else
        return wrong_type(r);
    return true;
}

/* Kylin puts the SQL before the cause or after it. Users' literals must not be taken for the cause,
 * nor be repeated. */
static void keep_cause(struct kylin_reply *r, const char *text, size_t len)
{
    static const char before[] = "Error while executing SQL \"", after[] = "while executing SQL: ";
    g_autofree char *copy = g_strndup(text, len);
    char *cause = copy;

    if (g_str_has_prefix(copy, before)) {
        char *end = g_strrstr(copy, "\": ");
        cause = end ? end + strlen("\": ") : strchr(copy, '\0');
    } else if (strstr(copy, after)) {
        *strstr(copy, after) = '\0';
    }
    cause[strcspn(cause, "\n")] = '\0';
    error_set(&r->cause, "%s", cause);
}

static int on_string(void *arg, const unsigned char *bytes, size_t len)
{
    struct kylin_reply *r = arg;
    const char *text = (const char *)bytes;

    switch (enter(r)) {
    case CELL:
        return add_cell(r, text, len);
    case CODE:
        return copy_word(r->code, sizeof r->code, text, len);
    case ENGINE:
        return copy_word(r->engine, sizeof r->engine, text, len);
    case QUERY_ID:
        return copy_word(r->query_id, sizeof r->query_id, text, len);
    case SIGNATURE:
        r->signature = g_string_chunk_insert_len(r->names, text, (gssize)len);
        return true;
    case MODEL_ID:
        return copy_word(r->source.uuid, sizeof r->source.uuid, text, len);
    case MODEL_NAME:
        return copy_word(r->source.name, sizeof r->source.name, text, len);
    case INDEX_TYPE:
        return copy_word(r->source.type, sizeof r->source.type, text, len);
    case MESSAGE:
        error_set(&r->message, "%.*s", (int)MIN(len, 2 * sizeof r->message), text);
        return true;
    case EXCEPTION_MESSAGE:
        keep_cause(r, text, len);
        return true;
    case IGNORED:
        return true;
    default:
        return wrong_type(r);
    }
}

static bool open_container(struct kylin_reply *r, uint64_t allowed)
{
    static const uint64_t single = BIT(DATA) | BIT(METAS) | BIT(RESULTS) | BIT(REALIZATIONS);
    enum place place = enter(r);

    if (!((allowed | BIT(IGNORED)) & BIT(place)))
        return wrong_type(r);
    if (r->depth + 1 == MAX_DEPTH)
        return malformed(r, "is nested too deeply");
    if (r->marks.seen & single & BIT(place))
        return malformed(r, "repeats a key");
    r->marks.seen |= BIT(place);
    r->open[++r->depth] = place;
    if (place == ROW)
        kylin_rows_open(&r->rows);
    else if (place == META)
        r->marks.seen &= ~BIT(COLUMN_TYPE);
    else if (place == REALIZATION)
        r->source = (struct source){0};
    return true;
}

static int on_map(void *arg)
{
    return open_container(arg, BIT(ENVELOPE) | BIT(DATA) | BIT(META) | BIT(REALIZATION));
}

static int on_array(void *arg)
{
    return open_container(arg, BIT(METAS) | BIT(RESULTS) | BIT(ROW) | BIT(REALIZATIONS));
}

static const char *fault_of(const struct source *s)
{
    if (!s->type[0])
        return "it read no data, as the filter is outside every segment";
    if (strcmp(s->type, "Agg Index") != 0 && strcmp(s->type, "Table Index") != 0)
        return "that is not an index";
    if (!s->uuid[0] || s->layout <= 0)
        return "it does not say which index";
    if (s->marks.no & (BIT(VALID) | BIT(LAYOUT_EXISTS)))
        return "the index is no longer valid";
    if (s->marks.yes & BIT(PARTIAL_MATCH))
        return "the model has inner joins that the query lacks";
    if (s->marks.yes & BIT(STREAMING))
        return "the index is a streaming one";
    return NULL;
}

static bool close_realization(struct kylin_reply *r)
{
    const struct source *s = &r->source;
    bool snapshot = r->realization_count && strcmp(s->type, "Table Snapshot") == 0;
    const char *fault = snapshot ? NULL : fault_of(s);
    const char *uuid = g_string_chunk_insert(r->names, snapshot ? s->name : s->uuid);

    if (r->realization_count == MAX_REALIZATIONS)
        return malformed(r, "lists too many realizations");
    if (fault)
        note(&r->unsafe, REASON_KYLIN_UNSAFE_INDEX, "Kylin answered from %s%s%s, but %s", s->type,
             s->type[0] ? " of " : "", s->name, fault);
    r->realizations[r->realization_count++] =
        (struct plan_realization){uuid, snapshot ? PLAN_SNAPSHOT : s->layout};
    return true;
}

static int on_close(void *arg)
{
    struct kylin_reply *r = arg;

    r->token_bytes = 0;
    switch (r->open[r->depth--]) {
    case ROW:
        if (r->rows.cell < r->rows.column_count)
            return malformed(r, "has a row with too few values");
        return kylin_rows_close(&r->rows) || too_large(r);
    case META:
        r->meta_count++;
        return (r->marks.seen & BIT(COLUMN_TYPE)) || malformed(r, "has a column with no type");
    case REALIZATION:
        return close_realization(r);
    default:
        return true;
    }
}

struct kylin_reply *kylin_reply_new(const struct kylin_request *request, size_t limit)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_map,
        .yajl_map_key = on_key,
        .yajl_end_map = on_close,
        .yajl_start_array = on_array,
        .yajl_end_array = on_close,
    };
    size_t count = request->column_count;
    if (count == 0 || count > MAX_COLUMNS)
        return NULL;

    struct kylin_reply *r = g_new0(struct kylin_reply, 1);
    r->names = g_string_chunk_new(WORD_SIZE);
    r->parser = yajl_alloc(&callbacks, memory_for_yajl(), r);
    r->open[0] = OUTSIDE;
    r->waiting.limit = SIZE_MAX / 2; /* kylin_reply_feed bounds it */
    kylin_rows_init(&r->rows, request, limit);
    r->memory = memory_charge_on(request->account, MEMORY_REPLIES);
    /* Cells are checked, and more strictly. */
    yajl_config(r->parser, yajl_dont_validate_strings, 1);
    return r;
}

void kylin_reply_free(struct kylin_reply *r)
{
    if (!r)
        return;
    yajl_free(r->parser);
    kylin_rows_clear(&r->rows);
    memory_charge_close(&r->memory);
    buf_free(&r->waiting);
    g_string_chunk_free(r->names);
    g_free(r);
}

static bool parse(struct kylin_reply *r, const char *bytes, size_t len)
{
    r->token_bytes += len;
    return yajl_parse(r->parser, (const unsigned char *)bytes, len) == yajl_status_ok ||
           malformed(r, "is not JSON");
}

static bool parse_waiting(struct kylin_reply *r)
{
    bool ok = r->waiting.len == 0 || parse(r, r->waiting.data, r->waiting.len);
    buf_free(&r->waiting);
    return ok;
}

/* False at an escaped high surrogate with no low one after it. yajl would silently turn it into
 * some other character. */
static bool check_surrogates(struct surrogates *s, const char *bytes, size_t len)
{
    const char *end = bytes + len;

    for (const char *at = bytes; at < end; at++) {
        if (s->length == 0 && !s->needs_low)
            at = memchr(at, '\\', (size_t)(end - at));
        if (!at)
            return true;
        int position = s->length++;
        if (position < 2 && *at != (position == 0 ? '\\' : 'u')) {
            if (s->needs_low)
                return false;
            s->length = 0;
        }
        s->code = (s->code << 4 | (g_ascii_xdigit_value(*at) & 0xf)) & 0xffff;
        if (position == 5) {
            if (s->needs_low && (s->code & 0xfc00) != 0xdc00)
                return false;
            s->needs_low = (s->code & 0xfc00) == 0xd800;
            s->length = 0;
        }
    }
    return true;
}

/* The parser keeps room for its longest token, as it came and unescaped. */
static bool charge(struct kylin_reply *r, size_t coming)
{
    struct error why;

    r->longest_token = MAX(r->longest_token, r->token_bytes + r->waiting.len);
    size_t size = kylin_rows_size(&r->rows) + r->waiting.len + 2 * r->longest_token + coming;
    return memory_charge_try(&r->memory, size, MEMORY_OPTIONAL, &why) ||
           note(&r->broken, REASON_MEMORY_FULL, "there is no memory for Kylin's reply: %s",
                why.text);
}

bool kylin_reply_feed(struct kylin_reply *r, const char *bytes, size_t len)
{
    size_t limit = r->rows.row.limit;

    r->received += len;
    if (r->broken.reason != REASON_COVERED)
        return false;
    if (r->received / JSON_GROWTH > limit + ENVELOPE_BYTES ||
        r->token_bytes + r->waiting.len > limit + ENVELOPE_BYTES)
        return too_large(r);
    if (!charge(r, len))
        return false;
    if (!check_surrogates(&r->surrogates, bytes, len))
        return note(&r->broken, REASON_CELL_MISMATCH, "Kylin's reply has half a character");
    if (r->waiting.len == 0 && len >= r->token_bytes)
        return parse(r, bytes, len);

    /* yajl reads an unfinished token again on every call; doubling keeps a long one linear. */
    buf_add(&r->waiting, bytes, len);
    if (r->waiting.failed)
        return too_large(r);
    return r->waiting.len < r->token_bytes || parse_waiting(r);
}

static bool check_failure(const struct kylin_reply *r, struct verdict *v)
{
    static const char *const no_index[] = {"No realization found", "No model found",
                                           "too many unmatched joins"};
    uint64_t yes = r->marks.yes;

    if (!r->code[0])
        return verdict_miss(v, REASON_KYLIN_BAD_REPLY, "the reply is not in Kylin 5's form");
    if (strcmp(r->code, "000") != 0)
        return verdict_miss(v, REASON_KYLIN_ERROR, "Kylin says: %s", r->message.text);
    if (yes & BIT(TIMED_OUT))
        return verdict_miss(v, REASON_KYLIN_TIMEOUT, "the query passed Kylin's own time limit");
    if (!(yes & (BIT(EXCEPTION) | BIT(REFUSED) | BIT(STOPPED))))
        return true;
    for (size_t i = 0; i < COUNT_OF(no_index); i++)
        if (strstr(r->cause.text, no_index[i]))
            return verdict_miss(v, REASON_KYLIN_NO_INDEX, "Kylin says: %s", r->cause.text);
    return verdict_miss(v, REASON_KYLIN_ERROR, "Kylin says: %s",
                        r->cause.text[0] ? r->cause.text : "the query failed");
}

static bool check_origin(const struct kylin_reply *r, struct verdict *v)
{
    const uint64_t flags = BIT(EXCEPTION) | BIT(PUSHED_DOWN);
    const uint64_t parts = BIT(METAS) | BIT(RESULTS) | BIT(ROW_COUNT);

    if (r->marks.yes & BIT(PUSHED_DOWN))
        return verdict_miss(v, REASON_KYLIN_UNSAFE_INDEX,
                            "Kylin pushed the query down instead of reading an index");
    if ((r->marks.no & flags) != flags || (r->marks.seen & parts) != parts)
        return verdict_miss(v, REASON_KYLIN_BAD_REPLY,
                            "Kylin's reply lacks its rows, its columns or the flags about them");
    if (r->marks.yes & (BIT(PARTIAL) | BIT(VACANT)))
        return verdict_miss(v, REASON_KYLIN_UNSAFE_INDEX,
                            "Kylin says that its answer is partial, or from an unbuilt index");
    if (r->unsafe.reason != REASON_COVERED) {
        *v = r->unsafe;
        return false;
    }
    /* Kylin's planner found that no row can pass. Rows that it makes up are spelled otherwise. */
    if (strcmp(r->engine, "CONSTANTS") == 0 && !r->realization_count && !r->rows.count)
        return true;
    if (strcmp(r->engine, "NATIVE") != 0 || r->realization_count == 0)
        return verdict_miss(v, REASON_KYLIN_UNSAFE_INDEX,
                            "Kylin answered without an index (engine \"%s\")", r->engine);
    return true;
}

static bool check_shape(const struct kylin_reply *r, struct verdict *v)
{
    if (r->meta_count != r->rows.column_count)
        return verdict_miss(v, REASON_KYLIN_BAD_REPLY, "Kylin's reply has %zu columns, not %zu",
                            r->meta_count, r->rows.column_count);
    if (r->row_count != (int64_t)r->rows.count)
        return verdict_miss(v, REASON_KYLIN_BAD_REPLY, "Kylin's reply has %llu of its %lld rows",
                            (unsigned long long)r->rows.count, (long long)r->row_count);
    *v = r->mismatch;
    return v->reason == REASON_COVERED;
}

void kylin_reply_finish(struct kylin_reply *r, struct kylin_result *result)
{
    if (r->broken.reason == REASON_COVERED && parse_waiting(r) &&
        yajl_complete_parse(r->parser) != yajl_status_ok)
        malformed(r, "is cut short");
    kylin_rows_flush(&r->rows);

    *result = (struct kylin_result){.verdict = r->broken};
    memcpy(result->query_id, r->query_id, sizeof r->query_id);
    if (r->broken.reason != REASON_COVERED || !check_failure(r, &result->verdict) ||
        !check_origin(r, &result->verdict) || !check_shape(r, &result->verdict))
        return;
    result->rows = r->rows.packets;
    result->memory = &r->memory;
    result->row_count = r->rows.count;
    result->sequence = r->rows.pending.seq;
    result->realizations = r->realizations;
    result->realization_count = r->realization_count;
    result->signature = r->signature ? r->signature : "";
}

const char *kylin_reply_message(const struct kylin_reply *r)
{
    return r->message.text;
}
