#include "router/connection/login.h"

#include "backends/starrocks/relay/account.h"
#include "common/log.h"
#include "common/tls.h"
#include "router/connection/disconnect.h"
#include "router/connection/host_check.h"
#include "router/connection/prepared.h"
#include "router/connection/record.h"
#include "router/connection/sha2.h"

#include <stdio.h>
#include <string.h>

enum {
    MAX_MESSAGE = STREAM_BLOCK, /* of a login, with its header */
    MAX_NAME = 256,             /* that is kept of an application's */
    /* Where no frontend's ids are: they count up from zero, under a small number in the top byte.
     */
    OWN_ID_BASE = 0x70000000,
    OWN_ID_MASK = 0x0fffffff,
    /* From the client's proof to a refusal: longer than the questions of the host check take. */
    REFUSAL_DELAY_MS = 250,
    SHA2_FAST_PATH = 3,
    SHA2_FULL_PATH = 4,
    /* These change the form of replies, so a new link must have what the client negotiated. */
    BINDING_CAPABILITIES = WIRE_CAP_DEPRECATE_EOF | WIRE_CAP_SESSION_TRACK,
};

struct login {
    uint32_t offered; /* by the frontend */
    uint8_t nonce[WIRE_NONCE_SIZE];
    uint8_t backend_seq;
    bool sha2; /* the plugin is caching_sha2_password */

    struct buf change;   /* the argument of COM_CHANGE_USER, if that began this login */
    bool password_next;  /* the client is about to send it, and only one leg has TLS */
    struct buf password; /* while StarRocks is asked for its public key */

    bool has_proof;  /* the client's last one was not empty */
    int64_t sent_at; /* when StarRocks was last given a part of the login */
    struct buf ok;   /* StarRocks' consent, which the client gets once the host has been checked */
    struct host_check host_check;
};

static void forget_password(struct login *login)
{
    if (login->password.data)
        explicit_bzero(login->password.data, login->password.len);
    buf_free(&login->password);
}

void login_free(struct login *login)
{
    if (!login)
        return;
    forget_password(login);
    buf_free(&login->change);
    buf_free(&login->ok);
    g_free(login->host_check.database);
    g_free(login);
}

static const struct settings_clients *limits(const struct client *c)
{
    return &c->channel.shared->parts.settings->clients;
}

static void name_client(struct client *c)
{
    char host[INET6_ADDRSTRLEN];
    unsigned port = wire_address_text(&c->endpoints.source, host);

    snprintf(c->address, sizeof c->address, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
}

static void connect_link(struct client *c)
{
    client_advance(c, EVENT_CONNECT);
    c->login = g_new0(struct login, 1);
    c->login->change.limit = c->login->password.limit = c->login->ok.limit = MAX_MESSAGE;
    link_connect(&c->channel.link, c->channel.shared->frontends, &c->channel.worker->loop,
                 &c->endpoints, c->channel.worker->handler->run, c);
}

void login_start(struct client *c)
{
    name_client(c);
    for (size_t i = 0; i < limits(c)->proxy_protocol_from_count; i++)
        if (network_contains(&limits(c)->proxy_protocol_from[i], &c->endpoints.source.any))
            return;
    connect_link(c);
}

bool login_read_proxy_header(struct client *c)
{
    struct wire_span in = {stream_input(&c->channel.stream), stream_input_len(&c->channel.stream)};
    size_t size;
    enum wire_read read = wire_parse_proxy(in, &c->endpoints, &size);

    if (read == WIRE_READ_BAD) {
        disconnect_because(c, ERROR_BAD_HANDSHAKE, "this address must start with a PROXY header");
    } else if (read == WIRE_READ_OK) {
        stream_consume(&c->channel.stream, size);
        name_client(c);
        connect_link(c);
    }
    return read != WIRE_READ_MORE;
}

static void pass_greeting(struct client *c, struct wire_greeting greeting)
{
    struct wire_writer w = channel_writer(&c->channel);

    /* The ids of different frontends can collide, and a driver cancels by this one. */
    if (frontends_count(c->channel.shared->frontends) > 1 ||
        limits(c)->connection_ids == SETTINGS_IDS_OWN)
        greeting.connection_id =
            OWN_ID_BASE |
            (((uint32_t)c->channel.id + c->channel.shared->greeting_id_offset) & OWN_ID_MASK);
    c->entry.greeting_id = greeting.connection_id;
    greeting.capabilities &= WIRE_CAP_RELAYED;
    if (limits(c)->tls.mode != SETTINGS_TLS_OFF)
        greeting.capabilities |= WIRE_CAP_TLS;
    wire_write_greeting(&w, &greeting);
    channel_send(&c->channel, &w);
    c->greeted = true;
    client_advance(c, EVENT_GREET);
}

/* The caller consumes the message. Nothing past it is read, since TLS may start there. */
static enum wire_read read_message(struct stream *from, uint8_t *seq, struct wire_span *payload)
{
    struct wire_span in = {stream_input(from), stream_input_len(from)};
    struct wire_frame frame;
    enum wire_read read = wire_measure(in, *seq, &frame);

    if (frame.size > MAX_MESSAGE)
        return WIRE_READ_BAD;
    if (read == WIRE_READ_MORE)
        stream_want(from, frame.size);
    if (read == WIRE_READ_OK) {
        *payload = (struct wire_span){in.data + WIRE_HEADER, frame.payload_len};
        *seq = frame.next_seq;
    }
    return read;
}

static enum wire_read read_from_client(struct client *c, struct wire_span *payload)
{
    enum wire_read read = read_message(&c->channel.stream, &c->channel.seq, payload);

    if (read == WIRE_READ_BAD) {
        c->channel.seq++;
        disconnect_because(c, ERROR_BAD_HANDSHAKE,
                           "a packet of the login is too large or out of order");
    } else if (read == WIRE_READ_MORE && c->channel.link.stream.ended) {
        disconnect_lost_link(c);
        return WIRE_READ_BAD;
    }
    return read;
}

static struct wire_writer backend_writer(const struct client *c)
{
    return (struct wire_writer){.out.limit = 2 * (size_t)MAX_MESSAGE, .seq = c->login->backend_seq};
}

static void send_to_backend(struct client *c, struct wire_writer *w)
{
    if (w->out.failed)
        stream_fail(&c->channel.link.stream, "the login cannot be encoded");
    stream_write(&c->channel.link.stream, w->out.data, w->out.len);
    c->login->backend_seq = w->seq;
    c->login->sent_at = clock_steady_us();
    client_advance(c, EVENT_AWAIT_BACKEND);
    buf_free(&w->out);
}

static void pass_to_backend(struct client *c, struct wire_span payload)
{
    struct wire_writer w = backend_writer(c);

    wire_write(&w, payload);
    send_to_backend(c, &w);
}

static void pass_to_client(struct client *c, struct wire_span payload, enum client_event event)
{
    struct wire_writer w = channel_writer(&c->channel);

    wire_write(&w, payload);
    channel_send(&c->channel, &w);
    client_advance(c, event);
}

static bool is_clear_text(struct wire_span plugin)
{
    return wire_span_is(plugin, "mysql_clear_password") || wire_span_is(plugin, "dialog") ||
           wire_span_is(plugin, "authentication_openid_connect_client");
}

/* False if the client has been refused. */
static bool check_plugin(struct client *c, struct wire_span name)
{
    c->login->sha2 = wire_span_is(name, "caching_sha2_password");
    if (!is_clear_text(name) || c->channel.stream.ssl || limits(c)->allow_cleartext_login)
        return true;
    disconnect_because(c, ERROR_ACCESS_DENIED,
                       "this login sends a password in clear text, so it needs TLS "
                       "(or clients.allow_cleartext_login)");
    return false;
}

static char *copy_text(struct wire_span text, size_t limit)
{
    return g_strndup(text.len ? (const char *)text.data : "", MIN(text.len, limit));
}

static void name_user(struct client *c, const struct wire_login *request)
{
    struct wire_span program = wire_login_attribute(request, "program_name");

    g_free(c->channel.user);
    c->channel.user = copy_text(request->user, SIZE_MAX);
    if (!program.len)
        program = wire_login_attribute(request, "_client_name");
    if (program.len) {
        g_free(c->application);
        c->application = copy_text(program, MAX_NAME);
    }
}

static void send_login(struct client *c, struct wire_login request)
{
    SSL_CTX *tls = frontends_tls(c->channel.shared->frontends);
    struct wire_writer w = backend_writer(c);

    request.capabilities &=
        WIRE_CAP_RELAYED & (c->login->offered | ~(uint32_t)BINDING_CAPABILITIES);
    c->negotiated = (struct wire_login){.capabilities = request.capabilities,
                                        .max_packet = request.max_packet,
                                        .charset = request.charset};
    c->channel.link.deprecate_eof = request.capabilities & WIRE_CAP_DEPRECATE_EOF;
    c->login->has_proof = request.auth.len;
    session_use(&c->channel, request.database);
    host_check_begin(c, &c->login->host_check, &request.database);
    if (tls) {
        request.capabilities |= WIRE_CAP_TLS;
        wire_write_tls_request(&w, &request);
        send_to_backend(c, &w);
        stream_start_tls(&c->channel.link.stream,
                         tls_connect(tls, frontend_host(c->channel.link.frontend)));
    }
    wire_write_login(&w, &request);
    send_to_backend(c, &w);
}

/* The client's proof was made for the old link's nonce. Naming a plugin that no account has makes
 * the server ask for another, in the one switch that every client allows. */
static void send_change(struct client *c)
{
    struct wire_login request = c->negotiated;

    wire_parse_change_user(wire_span_of(&c->login->change), &request);
    if (!is_clear_text(request.plugin)) {
        request.plugin = wire_span_text("turnout_change_user");
        request.auth.len = 0;
    }
    if (check_plugin(c, request.plugin))
        send_login(c, request);
}

bool login_greet(struct client *c)
{
    struct wire_greeting greeting;
    size_t size;
    bool changing = c->login->change.len;
    enum link_progress progress = link_greeted(&c->channel.link, &greeting, &size);

    if (progress == LINK_FAILED)
        disconnect_with(c, c->channel.link.reply.error);
    if (progress != LINK_DONE)
        return progress == LINK_FAILED;

    c->login->offered = greeting.capabilities;
    c->login->backend_seq = 1;
    memcpy(c->login->nonce, greeting.nonce, WIRE_NONCE_SIZE);
    if (frontends_tls(c->channel.shared->frontends) && !(greeting.capabilities & WIRE_CAP_TLS)) {
        frontend_report_login(c->channel.link.frontend, FRONTEND_LOGIN_REFUSED,
                              "it does not offer TLS");
        disconnect_because(c, ERROR_TLS_REQUIRED, "the StarRocks frontend %s does not offer TLS",
                           frontend_name(c->channel.link.frontend));
        return true;
    }
    if (changing && c->negotiated.capabilities & BINDING_CAPABILITIES & ~greeting.capabilities) {
        disconnect_because(c, ERROR_BAD_HANDSHAKE,
                           "the frontends differ too much for a change of user");
        return true;
    }
    session_open(&c->channel, greeting.capabilities);
    if (!changing)
        pass_greeting(c, greeting);
    stream_consume(&c->channel.link.stream, size);
    if (changing)
        send_change(c);
    return true;
}

static void start_tls(struct client *c)
{
    g_mutex_lock(&c->channel.shared->tls_lock);
    SSL *ssl = tls_accept(c->channel.shared->tls);
    g_mutex_unlock(&c->channel.shared->tls_lock);
    stream_start_tls(&c->channel.stream, ssl);
}

bool login_read_request(struct client *c)
{
    enum settings_tls_mode mode = limits(c)->tls.mode;
    struct wire_login request;
    struct wire_span payload;
    enum wire_read read = read_from_client(c, &payload);

    if (read != WIRE_READ_OK)
        return read == WIRE_READ_BAD;
    if (!c->channel.stream.ssl && mode != SETTINGS_TLS_OFF && wire_wants_tls(payload)) {
        stream_consume(&c->channel.stream, WIRE_HEADER + payload.len);
        start_tls(c);
        return true;
    }
    if (!wire_parse_login(payload, &request)) {
        disconnect_because(c, ERROR_BAD_HANDSHAKE, "%s",
                           !c->channel.stream.ssl && wire_wants_tls(payload)
                               ? "TLS is off (clients.tls.mode)"
                               : "the login is malformed, or older than protocol 4.1");
        return true;
    }
    name_user(c, &request);
    if (!c->channel.stream.ssl && mode == SETTINGS_TLS_REQUIRED) {
        disconnect_because(c, ERROR_TLS_REQUIRED, "connections must use TLS (clients.tls.mode)");
    } else if (check_plugin(c, request.plugin)) {
        send_login(c, request);
        stream_consume(&c->channel.stream, WIRE_HEADER + payload.len);
    }
    return true;
}

/* A server that has TLS gives out no key, so the client gets turnout's. */
static void take_encrypted_password(struct client *c, struct wire_span payload)
{
    const struct sha2_key *key = c->channel.shared->sha2_key;
    struct login *login = c->login;

    if (wire_span_is(payload, SHA2_KEY_REQUEST)) {
        pass_to_client(c, sha2_key_offer(key), EVENT_AWAIT_CLIENT);
    } else if (sha2_decrypt_password(payload, login->nonce, key, &login->password)) {
        login->password_next = false;
        pass_to_backend(c, wire_span_of(&login->password));
        forget_password(login);
    } else {
        disconnect_because(
            c, ERROR_ACCESS_DENIED,
            "cannot decrypt the password: use TLS, or let the client ask for the key");
    }
}

bool login_read_client(struct client *c)
{
    struct login *login = c->login;
    struct wire_span payload;
    enum wire_read read = read_from_client(c, &payload);

    if (read != WIRE_READ_OK)
        return read == WIRE_READ_BAD;
    login->has_proof = payload.len;
    if (login->password_next && !c->channel.stream.ssl) {
        take_encrypted_password(c, payload);
    } else if (login->password_next) {
        login->password_next = false;
        buf_add(&login->password, payload.data, payload.len);
        pass_to_backend(c, wire_span_text(SHA2_KEY_REQUEST));
    } else {
        pass_to_backend(c, payload);
    }
    stream_consume(&c->channel.stream, WIRE_HEADER + payload.len);
    return true;
}

static void end_login(struct client *c)
{
    login_free(c->login);
    c->login = NULL;
    c->host_check = NULL;
}

static void succeed(struct client *c)
{
    struct wire_span ok = wire_span_of(&c->login->ok);
    struct wire_reader r = wire_reader_of(ok);

    wire_get_int(&r, 1);
    wire_get_lenenc(&r);
    wire_get_lenenc(&r);
    c->channel.session.status = (uint16_t)wire_get_int(&r, 2) & WIRE_STATUS_LASTING;
    c->channel.link.reply = (struct wire_reply){0};
    buf_free(&c->channel.link.collected);

    c->entry.worker = c->channel.worker;
    c->entry.client_id = c->channel.id;
    c->entry.backend_id = c->channel.link.connection_id;
    c->entry.hides_backend_id = limits(c)->connection_ids == SETTINGS_IDS_OWN;
    c->entry.frontend = c->channel.link.frontend;
    c->entry.user = c->channel.user;
    c->entry.asked_id = false;
    registry_add(&c->channel.shared->registry, &c->entry);
    pass_to_client(c, ok, EVENT_LOG_IN);
    end_login(c);
}

/* A client that may be at the wrong address hears the same, after the same time, whether or not its
 * password was right: what StarRocks says to a wrong one. The history gets the cause. */
static void refuse(struct client *c, const struct wire_error *cause)
{
    struct wire_error *error = &c->channel.command.error;
    char host[INET6_ADDRSTRLEN];
    bool mysql = c->channel.session.mysql;

    record_failed_login(c, cause);
    wire_address_text(&c->endpoints.source, host);
    *error = (struct wire_error){.code = ERROR_ACCESS_DENIED, .state = "28000"};
    snprintf(error->message, sizeof error->message,
             "Access denied for user '%s%s%s' (using password: %s)", c->channel.user,
             mysql ? "'@'" : "", mysql ? host : "", c->login->has_proof ? "YES" : "NO");
    c->refuse_at = c->login->sent_at + REFUSAL_DELAY_MS * US_PER_MS;
    end_login(c);
    disconnect_link(c);
    client_advance(c, EVENT_REFUSE);
}

static void refuse_host(struct client *c)
{
    const char *cause = c->host_check->cause.text;
    struct wire_error error;

    log_event(LOG_LEVEL_INFO, "login refused", LOG_NUMBER("connection", c->channel.id),
              LOG_TEXT("client", c->address), LOG_TEXT("cause", cause));
    channel_set_error(&error, ERROR_ACCESS_DENIED, "%s", cause);
    refuse(c, &error);
}

static void refuse_database(struct client *c)
{
    const struct wire_reply *reply = &c->channel.link.reply;

    if (!wire_reply_done(reply)) {
        disconnect_lost_link(c);
    } else if (error_code_is_no_privilege(reply->error.code)) {
        /* To a login that names such a database, StarRocks only hangs up. */
        disconnect_because(c, ERROR_CONNECTION_LOST, "StarRocks has ended the login: %s",
                           reply->error.message);
    } else {
        disconnect_with(c, reply->error);
    }
}

bool login_check_host(struct client *c)
{
    if (!host_check_step(c))
        return false;
    if (c->host_check->stage == HOST_CHECK_PASSED)
        succeed(c);
    else if (c->host_check->stage == HOST_CHECK_NOT_ENTERED)
        refuse_database(c);
    else
        refuse_host(c);
    return true;
}

bool login_refuse(struct client *c)
{
    if (clock_steady_us() < c->refuse_at)
        return false;
    disconnect_with(c, c->channel.command.error);
    return true;
}

static void take_error(struct client *c, struct wire_span payload)
{
    struct wire_error error;

    wire_parse_error(payload, &error);
    if (c->login->host_check.stage == HOST_CHECK_NEEDLESS ||
        !account_error_tells_password(error.code)) {
        disconnect_with(c, error);
        return;
    }
    frontend_report_login(c->channel.link.frontend, FRONTEND_LOGIN_FAILED, error.message);
    refuse(c, &error);
}

static void switch_plugin(struct client *c, struct wire_span payload)
{
    struct wire_reader r = wire_reader_of(payload);

    wire_get_int(&r, 1);
    if (!check_plugin(c, wire_get_terminated(&r)))
        return;
    if (wire_left(&r) >= WIRE_NONCE_SIZE)
        memcpy(c->login->nonce, r.at, WIRE_NONCE_SIZE);
    pass_to_client(c, payload, EVENT_AWAIT_CLIENT);
}

static void send_encrypted_password(struct client *c, struct wire_span key)
{
    struct login *login = c->login;
    struct buf encrypted = {.limit = MAX_MESSAGE};

    if (sha2_encrypt_password(wire_span_of(&login->password), login->nonce, key, &encrypted))
        pass_to_backend(c, wire_span_of(&encrypted));
    else
        disconnect_because(c, ERROR_ACCESS_DENIED,
                           "cannot encrypt the password with the server's key");
    buf_free(&encrypted);
    forget_password(login);
}

/* In caching_sha2_password, each end decides by its own leg how the password travels. */
static void continue_sha2(struct client *c, struct wire_span payload)
{
    int step = payload.len == 2 ? payload.data[1] : 0;

    if (c->login->password.len) {
        send_encrypted_password(c, (struct wire_span){payload.data + 1, payload.len - 1});
    } else {
        c->login->password_next =
            step == SHA2_FULL_PATH && !c->channel.stream.ssl != !c->channel.link.stream.ssl;
        pass_to_client(c, payload,
                       step == SHA2_FAST_PATH ? EVENT_AWAIT_BACKEND : EVENT_AWAIT_CLIENT);
    }
}

bool login_read_backend(struct client *c)
{
    struct wire_span payload = {0};
    enum wire_read read = read_message(&c->channel.link.stream, &c->login->backend_seq, &payload);

    if (read == WIRE_READ_MORE && !c->channel.link.stream.ended)
        return false;
    if (read == WIRE_READ_MORE) {
        disconnect_lost_link(c);
    } else if (!payload.len) {
        disconnect_because(c, ERROR_CONNECTION_LOST,
                           "StarRocks' reply to the login breaks the protocol");
    } else if (payload.data[0] == WIRE_ERR) {
        take_error(c, payload);
    } else if (payload.data[0] == WIRE_OK) {
        frontend_report_login(c->channel.link.frontend, FRONTEND_LOGIN_ACCEPTED, NULL);
        buf_add(&c->login->ok, payload.data, payload.len);
        c->host_check = &c->login->host_check;
        client_advance(c, EVENT_CHECK_HOST);
    } else if (payload.data[0] == WIRE_EOF) {
        switch_plugin(c, payload);
    } else if (payload.data[0] == WIRE_MORE_AUTH && c->login->sha2) {
        continue_sha2(c, payload);
    } else {
        pass_to_client(c, payload, EVENT_AWAIT_CLIENT);
    }
    if (c->channel.link.frontend)
        stream_consume(&c->channel.link.stream, WIRE_HEADER + payload.len);
    return true;
}

void login_change_user(struct client *c, struct wire_span argument)
{
    struct wire_login request = c->negotiated;

    if (!(request.capabilities & WIRE_CAP_PLUGIN_AUTH) || argument.len > MAX_MESSAGE ||
        !wire_parse_change_user(argument, &request)) {
        disconnect_because(
            c, ERROR_BAD_HANDSHAKE,
            "the change of user is malformed, or the client lacks CLIENT_PLUGIN_AUTH");
        return;
    }
    disconnect_link(c);
    prepared_clear(c);
    record_forget_last(c);
    name_user(c, &request);
    connect_link(c);
    buf_add(&c->login->change, argument.data, argument.len);
}
