#include "router/config/settings_check.h"

#include "backends/kylin/cluster.h"
#include "router/history/stream_load.h"

#include <glib.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <string.h>

struct path {
    char text[64];
};

static struct path item(const char *list, size_t i)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s[%zu]", list, i);
    return path;
}

/* Kylin's names ignore case. */
static bool same_name(const char *a, const char *b)
{
    return g_ascii_strcasecmp(a, b) == 0;
}

static bool same_address(const struct address *a, const struct address *b)
{
    return a->port == b->port && same_name(a->host, b->host);
}

static void fail_openssl(struct settings_reader *r, const char *path, const char *what)
{
    const char *cause = ERR_reason_error_string(ERR_peek_error());

    settings_reader_fail(r, path, "%s (%s)", what, cause ? cause : "OpenSSL gives no cause");
    ERR_clear_error();
}

static void check_authorities(struct settings_reader *r, const char *path, const char *file)
{
    if (!file || !r->context.open_files)
        return;
    X509_STORE *store = X509_STORE_new();
    if (!store || !X509_STORE_load_file(store, file))
        fail_openssl(r, path, "the file holds no certificate in PEM format");
    X509_STORE_free(store);
}

static void check_key_pair(struct settings_reader *r, const char *group,
                           const struct settings_listener_tls *tls)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    g_autofree char *certificate = g_strconcat(group, ".certificate_file", NULL);
    g_autofree char *key = g_strconcat(group, ".key_file", NULL);

    if (context) /* an empty pass phrase, or OpenSSL would ask for one at the terminal */
        SSL_CTX_set_default_passwd_cb_userdata(context, "");
    if (!context || SSL_CTX_use_certificate_chain_file(context, tls->certificate_file) != 1)
        fail_openssl(r, certificate, "not a usable certificate in PEM format");
    else if (SSL_CTX_use_PrivateKey_file(context, tls->key_file, SSL_FILETYPE_PEM) != 1 ||
             SSL_CTX_check_private_key(context) != 1)
        fail_openssl(r, key, "not the certificate's key, unencrypted, in PEM");
    SSL_CTX_free(context);
}

static void check_client_tls(struct settings_reader *r, const struct settings_listener_tls *tls)
{
    if (tls->mode == SETTINGS_TLS_OFF) {
        if ((tls->certificate_file || tls->key_file) && !settings_reader_has(r, "clients.tls.mode"))
            settings_reader_fail(r, "clients.tls", "set 'mode' to optional, required or off");
    } else if (!tls->certificate_file || !tls->key_file) {
        settings_reader_fail(r, "clients.tls.mode", "TLS needs 'certificate_file' and 'key_file'");
    } else if (r->context.open_files) {
        check_key_pair(r, "clients.tls", tls);
    }
}

static void check_starrocks(struct settings_reader *r, const struct settings *s)
{
    const struct settings_starrocks *starrocks = &s->starrocks;
    size_t serving = 0;

    for (size_t i = 0; i < starrocks->frontend_count; i++) {
        const struct address *address = &starrocks->frontends[i].address;
        struct path path = item("starrocks.frontends", i);

        serving += !starrocks->frontends[i].drain;
        if (same_address(address, &s->listen))
            settings_reader_fail(r, path.text, "this is turnout's own address, from 'listen'");
        for (size_t j = 0; j < i; j++) {
            if (same_address(address, &starrocks->frontends[j].address))
                settings_reader_fail(r, path.text, "this frontend is listed twice");
        }
    }
    if (serving == 0)
        settings_reader_fail(r, "starrocks.frontends", "every frontend is draining");
    if (!starrocks->user && (starrocks->password || s->kylin.node_count > 0))
        settings_reader_fail(r, "starrocks", "'user' is missing; %s",
                             starrocks->password
                                 ? "there is only a password"
                                 : "with Kylin, turnout needs an account of its own");
    if (starrocks->tls.ca_file && !settings_reader_has(r, "starrocks.tls.enabled"))
        settings_reader_fail(r, "starrocks.tls", "'ca_file' has no effect without 'enabled: true'");
    check_authorities(r, "starrocks.tls.ca_file", starrocks->tls.ca_file);
}

static void check_kylin(struct settings_reader *r, const struct settings *s)
{
    const struct settings_kylin *kylin = &s->kylin;
    size_t serving = 0;

    for (size_t i = 0; i < kylin->node_count; i++) {
        serving += !kylin->nodes[i].drain;
        for (size_t j = 0; j < i; j++) {
            if (same_name(kylin->nodes[i].url, kylin->nodes[j].url))
                settings_reader_fail(r, item("kylin.nodes", i).text, "this node is listed twice");
        }
    }
    if (serving == 0)
        settings_reader_fail(r, "kylin.nodes", "every node is draining");
    if (s->database_count == 0)
        settings_reader_fail(r, "kylin", "'databases' must map a database to a Kylin project");
    check_authorities(r, "kylin.tls.ca_file", kylin->tls.ca_file);
}

static bool has_project(const struct settings *s, size_t count, const char *project)
{
    for (size_t i = 0; i < count; i++) {
        if (same_name(s->databases[i].kylin_project, project))
            return true;
    }
    return false;
}

static void check_databases(struct settings_reader *r, const struct settings *s)
{
    size_t projects = 0;

    if (s->database_count > 0 && s->kylin.node_count == 0)
        settings_reader_fail(r, "databases", "there is no 'kylin' section to go with these");
    for (size_t i = 0; i < s->database_count; i++) {
        const struct monitor_mapping *a = &s->databases[i];

        projects += !has_project(s, i, a->kylin_project);
        for (const struct monitor_mapping *b = s->databases; b < a; b++) {
            if (same_name(a->kylin_project, b->kylin_project) &&
                same_name(a->kylin_database, b->kylin_database)) {
                settings_reader_fail(r, item("databases", i).text,
                                     "database %s of Kylin project %s is mapped twice",
                                     a->kylin_database, a->kylin_project);
                break;
            }
        }
    }
    if (projects > KYLIN_MAX_PROJECTS)
        settings_reader_fail(r, "databases", "%zu projects are more than the limit of %d", projects,
                             KYLIN_MAX_PROJECTS);
}

static void check_models(struct settings_reader *r, const struct settings *s)
{
    for (size_t i = 0; i < s->model_count; i++) {
        const struct monitor_model *a = &s->models[i];

        if (!has_project(s, s->database_count, a->project))
            settings_reader_fail(r, item("models", i).text,
                                 "project %s is not a kylin_project of 'databases'", a->project);
        for (const struct monitor_model *b = s->models; b < a; b++) {
            if (same_name(a->project, b->project) && same_name(a->name, b->name)) {
                settings_reader_fail(r, item("models", i).text, "%s is listed twice", a->name);
                break;
            }
        }
    }
}

static bool fits_in_header(const char *token)
{
    for (const char *c = token; *c; c++) {
        if (!g_ascii_isgraph(*c))
            return false;
    }
    return *token != '\0';
}

static void check_admin(struct settings_reader *r, const struct settings *s)
{
    const struct settings_admin *admin = &s->admin;

    if (admin->listen.port != 0 && same_address(&admin->listen, &s->listen))
        settings_reader_fail(r, "admin.listen", "'listen' has this address already");
    if (admin->token_count > 0 && !admin->listen.host[0])
        settings_reader_fail(r, "admin", "there are tokens, but 'listen' is missing");
    else if (admin->admin_count + admin->viewer_count > 0 && !admin->listen.host[0])
        settings_reader_fail(r, "admin", "there are accounts, but 'listen' is missing");
    if (!admin->tls.certificate_file != !admin->tls.key_file)
        settings_reader_fail(r, "admin.tls", "TLS needs 'certificate_file' and 'key_file'");
    else if (admin->tls.key_file && r->context.open_files)
        check_key_pair(r, "admin.tls", &admin->tls);
    for (size_t i = 0; i < admin->host_count; i++) {
        if (strpbrk(admin->hosts[i], ":/* "))
            settings_reader_fail(r, item("admin.hosts", i).text,
                                 "give a whole host name, without a scheme or a port");
    }
    for (size_t i = 0; i < admin->token_count; i++) {
        struct path path = item("admin.tokens", i);

        if (r->context.open_files && !fits_in_header(admin->tokens[i].token))
            settings_reader_fail(r, path.text, "the token must be ASCII, not empty, with no space");
        for (size_t j = 0; j < i; j++) {
            if (strcmp(admin->tokens[i].name, admin->tokens[j].name) == 0)
                settings_reader_fail(r, path.text, "another token has this name");
        }
    }
}

static void check_shipping(struct settings_reader *r, const struct ship_config *ship)
{
    struct error err;

    for (size_t i = 0; i < ship->backend_count; i++) {
        if (!stream_load_check_backend(ship->backends[i], &err))
            settings_reader_fail(r, item("history.ship.backends", i).text, "%s", err.text);
    }
    check_authorities(r, "history.ship.tls.ca_file", ship->tls.ca_file);
}

void settings_check(struct settings_reader *r, const struct settings *s)
{
    check_starrocks(r, s);
    if (s->kylin.node_count > 0)
        check_kylin(r, s);
    check_databases(r, s);
    check_models(r, s);
    check_client_tls(r, &s->clients.tls);
    check_admin(r, s);
    check_shipping(r, &s->history.ship);
}
