#include "backends/kylin/transfers.h"

#include "common/clock.h"

#include <event2/event.h>
#include <glib.h>

enum {
    MAX_IDLE_CONNECTIONS = 64
};

struct kylin_transfers {
    struct event_base *base;
    CURLM *multi;
    struct event *timer;
    GHashTable *watches; /* a socket to its event */
    kylin_transfers_done *done;
};

static void report(struct kylin_transfers *transfers)
{
    const CURLMsg *message;
    int left;

    while ((message = curl_multi_info_read(transfers->multi, &left))) {
        CURLcode code = message->data.result;
        char *owner;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
        kylin_transfers_remove(transfers, message->easy_handle);
        transfers->done(owner, code);
    }
}

/* The timer comes here too: its socket, -1, is CURL_SOCKET_TIMEOUT. */
static void on_event(evutil_socket_t socket, short events, void *arg)
{
    struct kylin_transfers *transfers = arg;
    int ready =
        (events & EV_READ ? CURL_CSELECT_IN : 0) | (events & EV_WRITE ? CURL_CSELECT_OUT : 0);
    int running;

    curl_multi_socket_action(transfers->multi, socket, ready, &running);
    report(transfers);
}

/* If a socket cannot be watched, its transfer times out; an error would end all the others. */
static int watch(CURL *easy, curl_socket_t socket, int what, void *arg, void *unused)
{
    struct kylin_transfers *transfers = arg;
    int events = (what & CURL_POLL_IN ? EV_READ : 0) | (what & CURL_POLL_OUT ? EV_WRITE : 0);
    (void)easy;
    (void)unused;

    g_hash_table_remove(transfers->watches, &socket);
    if (events) {
        struct event *event =
            event_new(transfers->base, socket, (short)(events | EV_PERSIST), on_event, transfers);
        g_hash_table_insert(transfers->watches, g_memdup2(&socket, sizeof socket), event);
        event_add(event, NULL);
    }
    return 0;
}

static int set_timer(CURLM *multi, long millis, void *arg)
{
    struct kylin_transfers *transfers = arg;
    (void)multi;

    if (millis < 0)
        return event_del(transfers->timer);
    return event_add(transfers->timer, &(struct timeval){millis / 1000, millis % 1000 * 1000});
}

static void free_event(void *event)
{
    event_free(event);
}

struct kylin_transfers *kylin_transfers_new(struct event_base *base, kylin_transfers_done *done)
{
    struct kylin_transfers *transfers = g_new0(struct kylin_transfers, 1);

    transfers->base = base;
    transfers->done = done;
    transfers->watches = g_hash_table_new_full(g_int_hash, g_int_equal, g_free, free_event);
    transfers->timer = evtimer_new(base, on_event, transfers);
    transfers->multi = curl_multi_init();
    curl_multi_setopt(transfers->multi, CURLMOPT_SOCKETFUNCTION, watch);
    curl_multi_setopt(transfers->multi, CURLMOPT_SOCKETDATA, transfers);
    curl_multi_setopt(transfers->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(transfers->multi, CURLMOPT_TIMERDATA, transfers);
    curl_multi_setopt(transfers->multi, CURLMOPT_MAXCONNECTS, (long)MAX_IDLE_CONNECTIONS);
    return transfers;
}

void kylin_transfers_free(struct kylin_transfers *transfers)
{
    if (!transfers)
        return;
    curl_multi_cleanup(transfers->multi);
    g_hash_table_destroy(transfers->watches);
    event_free(transfers->timer);
    g_free(transfers);
}

bool kylin_transfers_add(struct kylin_transfers *transfers, CURL *easy)
{
    return curl_multi_add_handle(transfers->multi, easy) == CURLM_OK;
}

void kylin_transfers_remove(struct kylin_transfers *transfers, CURL *easy)
{
    curl_multi_remove_handle(transfers->multi, easy);
}

void kylin_transfers_drain(struct kylin_transfers *transfers, int64_t timeout)
{
    int64_t deadline = clock_steady_us() + timeout;
    int running;

    while (curl_multi_perform(transfers->multi, &running) == CURLM_OK && running > 0 &&
           clock_steady_us() < deadline)
        curl_multi_poll(transfers->multi, NULL, 0, 50, NULL);
    report(transfers);
}
