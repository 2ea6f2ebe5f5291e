/* What a handler of the admin listener sees: one call, and the functions that answer it.
 *
 * A handler runs on a bounded pool of threads and may block. By then the caller's role, the method
 * and the names of the query's parameters have been checked. Each route is described in
 * openapi.json, and a test keeps the two equal. */
#pragma once

#include "common/buf.h"
#include "router/admin/access.h"
#include "router/admin/parts.h"

#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <jansson.h>

#define API_JSON "application/json"

enum {
    API_TIME_LIMIT_SECONDS = 30,
    API_REPLY_LIMIT = 64 << 20,
};

enum api_status {
    API_OK = 200,
    API_ACCEPTED = 202,
    API_NOT_MODIFIED = 304,
    API_BAD_REQUEST = 400,
    API_UNAUTHORIZED = 401,
    API_FORBIDDEN = 403,
    API_NOT_FOUND = 404,
    API_BAD_METHOD = 405,
    API_CONFLICT = 409,
    API_PRECONDITION_FAILED = 412,
    API_MISDIRECTED = 421,
    API_PRECONDITION_REQUIRED = 428,
    API_TOO_MANY = 429,
    API_INTERNAL = 500,
    API_BAD_GATEWAY = 502,
    API_UNAVAILABLE = 503,
};

/* One request. Everything that it hands out lasts until its handler returns. The pools' threads
 * never touch libevent's request: they read what was copied here, and leave the reply here. */
struct api_call {
    const struct admin_parts *parts;
    struct access *access;
    struct identity who;             /* empty on a route for API_ANYONE */
    bool by_token;                   /* as a Bearer header, not through a session */
    char client[ADDRESS_TEXT_SIZE];  /* host:port */
    char host[ADDRESS_HOST_SIZE];    /* its IP address alone */
    char network[ADDRESS_TEXT_SIZE]; /* what one guesser controls: an IPv4 address, or a /64 */
    bool secure;                     /* the connection has TLS */
    const char *method;              /* GET for HEAD */
    char *body;                      /* never NULL, and followed by a NUL */
    size_t body_len;
    struct buf reply; /* the body, for api_send() */

    /* Private to api.c and dispatch.c. */
    struct evhttp_request *request; /* libevent keeps it until it is answered, whatever happens */
    const struct api_route *route;
    GHashTable *headers; /* by lower-case name */
    GHashTable *query, *path_values;
    json_t *json;
    const atomic_bool *stopping;
    int socket;
    int64_t deadline, next_poll;
    bool client_left;
    enum api_status status; /* 0 until there is an answer */
    struct evkeyvalq reply_headers;
};

enum api_lane {
    API_POOL,    /* may block */
    API_LOOP,    /* runs on the listener's thread, so it answers even when the pool is busy */
    API_LOGINS,  /* waits for StarRocks on behalf of a stranger, apart from the pool */
    API_STUDIES, /* computes for seconds, so few run at once, and none delays a cancel */
    API_LANE_COUNT,
};

/* A table of routes ends in an empty row, and is listed in dispatch.c. The first match wins. */
struct api_route {
    const char *method; /* GET answers HEAD too */
    const char *path;   /* a segment such as {id} matches any one segment */
    enum api_role role;
    void (*handle)(struct api_call *call); /* answers exactly once, before it returns */
    const char *parameters; /* the query's names, separated by spaces; others get status 400 */
    enum api_lane lane;
};

/* On the listener's thread. api_call_finish() sends the reply, and frees the call. */
struct api_call *api_call_new(struct evhttp_request *request);
void api_call_finish(struct api_call *call);

/* Whether the path fits a route's. If so, the call keeps the path's values. */
bool api_match_path(struct api_call *call, const char *pattern, const char *path);

/* Allows only the parameters of the call's route. Answers 400 on failure. */
bool api_read_query(struct api_call *call);

/* Values are decoded, valid UTF-8 and free of NULs. */
const char *api_path_value(const struct api_call *call, const char *name);
const char *api_query(const struct api_call *call, const char *name);  /* NULL if absent or empty */
const char *api_header(const struct api_call *call, const char *name); /* raw; NULL if absent */

/* From 1 to max. Leaves *out alone if the parameter is absent. On a bad value, answers 400 and
 * returns false. */
bool api_query_number(struct api_call *call, const char *name, int64_t max, int64_t *out);

/* `since`, a time or an age, as Unix time. On a bad value, answers 400 and returns false. */
bool api_query_since(struct api_call *call, const char *fallback, int64_t *out);

/* Reads a body that is a JSON object, as json_unpack() would; an empty body counts as `{}`. On a
 * mismatch, answers 400 and returns false. */
bool api_unpack(struct api_call *call, const char *format, ...);

/* True once the client has left, turnout is stopping, or the time limit has passed. The argument is
 * the call, so that this can serve as a callback. */
bool api_should_stop(void *call);

/* The history's path, once it has the statement that the client has just run. A busy worker or a
 * slow disk is given a second each. Not for API_LOOP. */
const char *api_synced_history(struct api_call *call);

void api_add_header(struct api_call *call, const char *name, const char *value);

/* Answers with call->reply, or with status 500 if that is past its limit. The other two fill it
 * first; api_send_json() takes the body over. */
void api_send(struct api_call *call, enum api_status status, const char *type);
void api_send_text(struct api_call *call, const char *type, const char *text);
void api_send_json(struct api_call *call, enum api_status status, json_t *body);

/* Answers {"error": "..."} and returns false. */
bool api_fail(struct api_call *call, enum api_status status, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Answers 503, for work that api_should_stop() has ended. */
void api_fail_stopped(struct api_call *call);

/* For work that has failed: likewise if api_should_stop(), and otherwise 500 with the error. */
void api_fail_work(struct api_call *call, const struct error *err);
