#include "backends/kylin/fetch.h"

#include "common/buf.h"
#include "common/clock.h"

#include <glib.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_PAGE_BYTES = 16 << 20,
    MAX_LIST_BYTES = 128 << 20, /* over all pages of one reading */
    MAX_PAGES_WITHOUT_NEW = 4,  /* in a row, with no new entry */
    MAX_READINGS = 4,           /* of a list whose pages shift */
    HTTP_OK = 200,
    HTTP_SERVER_ERROR = 500,
};

struct kylin_fetcher {
    CURLM *multi; /* holds the connections, and can be woken */
    CURL *easy;
    atomic_bool stopped;
    struct buf text;
    size_t last_size;
    char failure[CURL_ERROR_SIZE];
    struct kylin_answer answer;
};

struct kylin_fetcher *kylin_fetcher_new(void)
{
    struct kylin_fetcher *f = g_new0(struct kylin_fetcher, 1);

    f->multi = curl_multi_init();
    f->easy = curl_easy_init();
    f->text.limit = MAX_PAGE_BYTES;
    curl_multi_setopt(f->multi, CURLMOPT_MAXCONNECTS, (long)KYLIN_MAX_NODES);
    return f;
}

void kylin_fetcher_free(struct kylin_fetcher *f)
{
    if (!f)
        return;
    curl_easy_cleanup(f->easy);
    curl_multi_cleanup(f->multi);
    json_decref(f->answer.body);
    g_free(f);
}

void kylin_fetcher_stop(struct kylin_fetcher *f)
{
    atomic_store(&f->stopped, true);
    curl_multi_wakeup(f->multi);
}

bool kylin_fetcher_is_stopped(struct kylin_fetcher *f)
{
    return atomic_load(&f->stopped);
}

static size_t collect(char *bytes, size_t size, size_t count, void *arg)
{
    struct buf *text = arg;
    buf_add(text, bytes, size * count);
    return text->failed ? 0 : size * count;
}

static CURLcode transfer(struct kylin_fetcher *f)
{
    CURLcode code = CURLE_ABORTED_BY_CALLBACK;
    int running, left;

    if (curl_multi_add_handle(f->multi, f->easy) != CURLM_OK)
        return CURLE_FAILED_INIT;
    while (!atomic_load(&f->stopped) && curl_multi_perform(f->multi, &running) == CURLM_OK) {
        const CURLMsg *message = curl_multi_info_read(f->multi, &left);
        if (message) {
            code = message->data.result;
            break;
        }
        curl_multi_poll(f->multi, NULL, 0, 1000, NULL);
    }
    curl_multi_remove_handle(f->multi, f->easy);
    return code;
}

/* All of them, as a balancer in front of Kylin may add its own. */
static void read_cookies(struct kylin_fetcher *f)
{
    struct buf cookies = {.limit = KYLIN_COOKIE_SIZE - 1};
    struct curl_header *header;

    for (size_t i = 0; !curl_easy_header(f->easy, "Set-Cookie", i, CURLH_HEADER, -1, &header); i++)
        buf_addf(&cookies, "%s%.*s", i ? "; " : "", (int)strcspn(header->value, ";\r\n"),
                 header->value);
    if (cookies.data && !cookies.failed)
        g_strlcpy(f->answer.cookie, cookies.data, sizeof f->answer.cookie);
    buf_free(&cookies);
}

static void read_clock(struct kylin_fetcher *f, int64_t sent)
{
    struct curl_header *header;
    if (curl_easy_header(f->easy, "Date", 0, CURLH_HEADER, -1, &header) != CURLHE_OK)
        return;
    time_t seconds = curl_getdate(header->value, NULL);
    if (seconds < 0 || seconds > INT64_MAX / US_PER_SECOND / 2)
        return;

    /* Servers reuse a Date for up to a second, so it may be two seconds behind their clock. */
    int64_t date = seconds * US_PER_SECOND;
    if (date > clock_calm_us() || date + 2 * US_PER_SECOND <= sent)
        f->answer.clock_ahead = date + 2 * US_PER_SECOND - sent;
}

bool kylin_error_is(const struct kylin_answer *answer, const char *code)
{
    const char *message = json_string_value(json_object_get(answer->body, "msg"));
    return message && g_str_has_prefix(message, code);
}

static enum kylin_fetched read_envelope(struct kylin_answer *a, const struct kylin_lease *lease,
                                        const struct kylin_get *get)
{
    const char *code = json_string_value(json_object_get(a->body, "code"));
    const char *message = json_string_value(json_object_get(a->body, "msg"));
    int route = (int)strcspn(get->path, "?");

    if (!get->anonymous &&
        kylin_http_rejected(lease, a->status, message ? message : "", &a->trouble))
        return KYLIN_FETCH_LOST;
    if (a->status == HTTP_OK && code && strcmp(code, "000") == 0) {
        a->data = json_object_get(a->body, "data");
        return KYLIN_FETCHED;
    }
    if (code && message) {
        error_set(&a->trouble, "Kylin answered %.*s with: %s", route, get->path, message);
        return KYLIN_FETCH_FAILED;
    }
    if (a->status >= HTTP_SERVER_ERROR) {
        error_set(&a->trouble, "Kylin at %s answered %.*s with HTTP %ld", lease->url, route,
                  get->path, a->status);
        return KYLIN_FETCH_LOST;
    }
    error_set(&a->trouble, "%s answered %.*s with HTTP %ld and a body that is not Kylin 5's",
              lease->url, route, get->path, a->status);
    return KYLIN_FETCH_FOREIGN;
}

static enum kylin_fetched exchange(struct kylin_fetcher *f, const struct kylin_lease *lease,
                                   const struct kylin_get *get)
{
    int64_t sent = clock_calm_us();
    struct kylin_answer *a = &f->answer;
    CURLcode code = CURLE_FAILED_INIT;

    if (!get->anonymous && !kylin_lease_may_log_in(lease)) {
        error_set(&a->trouble, "the Kylin password was refused or replaced");
        return KYLIN_FETCH_LOST;
    }
    if (kylin_http_prepare(f->easy, lease, get, f->failure)) {
        /* libcurl would repeat a change that dies on a connection that it has reused. */
        curl_easy_setopt(f->easy, CURLOPT_FRESH_CONNECT, get->body ? 1L : 0L);
        curl_easy_setopt(f->easy, CURLOPT_ACCEPT_ENCODING, "gzip");
        curl_easy_setopt(f->easy, CURLOPT_WRITEFUNCTION, collect);
        curl_easy_setopt(f->easy, CURLOPT_WRITEDATA, &f->text);
        code = transfer(f);
        curl_easy_getinfo(f->easy, CURLINFO_RESPONSE_CODE, &a->status);
    }
    bool too_large = f->text.failed;
    if (code == CURLE_OK && f->text.data)
        a->body = json_loadb(f->text.data, f->text.len, 0, NULL);
    f->last_size = f->text.len;
    buf_free(&f->text);

    if (code == CURLE_OK) {
        read_cookies(f);
        read_clock(f, sent);
        return read_envelope(a, lease, get);
    }
    /* A refusal counts even if its body broke off. */
    if (!get->anonymous && kylin_http_rejected(lease, a->status, "", &a->trouble))
        return KYLIN_FETCH_LOST;
    if (too_large) {
        error_set(&a->trouble, "a page of %.*s is larger than %d MB", (int)strcspn(get->path, "?"),
                  get->path, MAX_PAGE_BYTES >> 20);
        return KYLIN_FETCH_TOO_LARGE;
    }
    kylin_http_describe(lease, code, f->failure, &a->trouble);
    return code == CURLE_OPERATION_TIMEDOUT ? KYLIN_FETCH_TIMED_OUT : KYLIN_FETCH_LOST;
}

const struct kylin_answer *kylin_fetch(struct kylin_fetcher *f, const struct kylin_lease *lease,
                                       struct kylin_get get)
{
    json_decref(f->answer.body);
    f->answer = (struct kylin_answer){0};
    f->answer.outcome = exchange(f, lease, &get);
    return &f->answer;
}

/* One pass over the pages of a list. */
struct reading {
    const struct kylin_list *list;
    json_t *entries; /* by identity, in the order of arrival */
    size_t seen, bytes;
    json_int_t total;
    bool suspect; /* entries may have moved between pages */
};

static bool add_entry(struct reading *r, json_t *entry)
{
    const struct kylin_list *list = r->list;
    json_auto_t *key =
        json_pack("[OO?]", json_object_get(entry, list->key),
                  list->second_key ? json_object_get(entry, list->second_key) : NULL);
    g_autofree char *identity = json_dumps(key, JSON_COMPACT);
    json_t *kept = list->keep ? json_object() : json_incref(entry);

    for (const char *const *field = list->keep; field && *field; field++)
        json_object_set(kept, *field, json_object_get(entry, *field));
    return json_object_set_new(r->entries, identity, kept) == 0;
}

static enum kylin_fetched add_page(struct reading *r, const json_t *data, struct error *trouble)
{
    const json_t *page = json_object_get(data, "value");
    const json_t *total = json_object_get(data, "total_size");
    const struct kylin_list *list = r->list;
    json_t *entry;
    size_t i;

    error_set(trouble, "Kylin's list of %s is malformed", list->what);
    if (!json_is_integer(total) || (!json_is_array(page) && json_integer_value(total) != 0))
        return KYLIN_FETCH_FAILED;
    r->suspect |= r->seen > 0 && r->total != json_integer_value(total);
    r->total = json_integer_value(total);
    json_array_foreach (page, i, entry)
        if (!add_entry(r, entry))
            return KYLIN_FETCH_FAILED;
    r->seen += json_array_size(page);

    if (json_object_size(r->entries) > list->limit) {
        error_set(trouble, "Kylin lists more %s than the limit of %zu", list->what, list->limit);
        return KYLIN_FETCH_TOO_LARGE;
    }
    if (r->bytes > MAX_LIST_BYTES) {
        error_set(trouble, "Kylin's list of %s is larger than %d MB", list->what,
                  MAX_LIST_BYTES >> 20);
        return KYLIN_FETCH_TOO_LARGE;
    }
    return KYLIN_FETCHED;
}

static enum kylin_fetched read_pages(struct kylin_fetcher *f, const struct kylin_lease *lease,
                                     struct reading *r, struct error *trouble)
{
    for (size_t page = 0, without_new = 0; without_new < MAX_PAGES_WITHOUT_NEW; page++) {
        g_autofree char *path = g_strdup_printf("%s&page_offset=%zu&page_size=%zu", r->list->path,
                                                page, r->list->page_size);
        const struct kylin_answer *answer =
            kylin_fetch(f, lease, (struct kylin_get){.path = path, .api = r->list->api});
        enum kylin_fetched outcome = answer->outcome;
        size_t known = json_object_size(r->entries), seen = r->seen;

        *trouble = answer->trouble;
        r->bytes += f->last_size;
        if (outcome == KYLIN_FETCHED)
            outcome = add_page(r, answer->data, trouble);
        if (outcome != KYLIN_FETCHED)
            return outcome;
        if ((json_int_t)r->seen >= r->total || r->seen == seen) {
            r->suspect |= (json_int_t)r->seen < r->total;
            r->suspect |= page > 0 && r->seen != json_object_size(r->entries);
            return KYLIN_FETCHED;
        }
        without_new = json_object_size(r->entries) == known ? without_new + 1 : 0;
    }
    error_set(trouble, "Kylin's list of %s repeats itself without end", r->list->what);
    return KYLIN_FETCH_FAILED;
}

static bool same_keys(json_t *a, const json_t *b)
{
    const char *key;
    json_t *value;
    json_object_foreach (a, key, value)
        if (!json_object_get(b, key))
            return false;
    return json_object_size(a) == json_object_size(b);
}

/* An entry that moves to an earlier page between two requests is missed, and another then shows
 * twice or the total changes. So after either sign the list is read again, until it comes out clean
 * or the same twice running. */
enum kylin_fetched kylin_fetch_list(struct kylin_fetcher *f, const struct kylin_lease *lease,
                                    const struct kylin_list *list, json_t **entries,
                                    struct error *trouble)
{
    enum kylin_fetched outcome = KYLIN_FETCHED;
    json_t *last = NULL, *entry;
    bool settled = false;
    const char *key;

    for (int i = 0; i < MAX_READINGS && outcome == KYLIN_FETCHED && !settled; i++) {
        struct reading reading = {.list = list, .entries = json_object()};
        outcome = read_pages(f, lease, &reading, trouble);
        settled = !reading.suspect || (last && same_keys(last, reading.entries));
        json_decref(last);
        last = reading.entries;
    }
    if (outcome == KYLIN_FETCHED && !settled) {
        error_set(trouble, "Kylin's list of %s changed each time that it was read", list->what);
        outcome = KYLIN_FETCH_FAILED;
    }
    *entries = outcome == KYLIN_FETCHED || outcome == KYLIN_FETCH_TOO_LARGE ? json_array() : NULL;
    json_object_foreach (last, key, entry) {
        if (*entries && json_array_size(*entries) < list->limit)
            json_array_append(*entries, entry);
    }
    json_decref(last);
    return outcome;
}
