#include "policy/rules/admission.h"

#include <string.h>

/* A user who has a ticket in a queue. */
struct queue_user {
    struct queue *queue;
    int64_t running;
    GQueue waiting;
    GList turn; /* in queue->turns, while any ticket waits */
    char name[];
};

struct queue {
    struct queue_status status;
    char key[QUEUE_KEY_SIZE];
    bool listed;       /* in the policy in force */
    GHashTable *users; /* by name */
    GQueue turns;      /* the one who has gone longest without a place comes first */
};

struct admission {
    GMutex lock;
    GHashTable *queues; /* by key */
};

static void queue_free(void *arg)
{
    struct queue *queue = arg;

    g_hash_table_destroy(queue->users);
    g_free(queue);
}

struct admission *admission_new(void)
{
    struct admission *admission = g_new0(struct admission, 1);

    g_mutex_init(&admission->lock);
    admission->queues = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, queue_free);
    return admission;
}

void admission_free(struct admission *admission)
{
    if (!admission)
        return;
    g_hash_table_destroy(admission->queues);
    g_mutex_clear(&admission->lock);
    g_free(admission);
}

static bool has_room(const struct queue_user *user)
{
    const struct queue_status *s = &user->queue->status;

    return (!s->max_running || s->running < s->max_running) &&
           (!s->max_running_per_user || user->running < s->max_running_per_user);
}

static void stop_waiting(struct ticket *ticket)
{
    struct queue_user *user = ticket->user;

    g_queue_unlink(&user->waiting, &ticket->node);
    user->queue->status.waiting--;
    if (!user->waiting.length)
        g_queue_unlink(&user->queue->turns, &user->turn);
}

static void start_running(struct ticket *ticket)
{
    ticket->user->running++;
    ticket->user->queue->status.running++;
    ticket->user->queue->status.admitted++;
    ticket->state = TICKET_RUNNING;
}

static void fill(struct queue *queue)
{
    for (;;) {
        struct queue_user *next = NULL;
        for (GList *node = queue->turns.head; node; node = node->next) {
            struct queue_user *user = node->data;
            if (has_room(user) && (!next || user->running < next->running))
                next = user;
        }
        if (!next)
            return;
        struct ticket *ticket = next->waiting.head->data;
        g_queue_unlink(&queue->turns, &next->turn);
        g_queue_push_tail_link(&queue->turns, &next->turn);
        stop_waiting(ticket);
        start_running(ticket);
        ticket->wake(ticket->arg);
    }
}

static void release_user(struct ticket *ticket)
{
    struct queue_user *user = ticket->user;

    ticket->user = NULL;
    if (!user->running && !user->waiting.length)
        g_hash_table_remove(user->queue->users, user->name);
}

static gboolean is_finished(void *name, void *value, void *unused)
{
    const struct queue *queue = value;
    (void)name, (void)unused;

    return !queue->listed && !g_hash_table_size(queue->users);
}

static struct queue *define(struct admission *admission, const struct queue_limits *limits)
{
    struct queue *queue = g_hash_table_lookup(admission->queues, limits->key);

    if (!queue) {
        queue = g_new0(struct queue, 1);
        queue->users = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
        g_strlcpy(queue->key, limits->key, sizeof queue->key);
        g_hash_table_insert(admission->queues, queue->key, queue);
    }
    g_strlcpy(queue->status.name, limits->name, sizeof queue->status.name);
    queue->status.max_running = limits->max_running;
    queue->status.max_running_per_user = limits->max_running_per_user;
    queue->status.max_waiting = limits->max_waiting;
    queue->status.max_wait = limits->max_wait;
    return queue;
}

void admission_configure(struct admission *admission, const struct queue_limits *queues,
                         size_t count)
{
    GHashTableIter iter;
    struct queue *queue;

    g_mutex_lock(&admission->lock);
    g_hash_table_iter_init(&iter, admission->queues);
    while (g_hash_table_iter_next(&iter, NULL, (void **)&queue))
        queue->listed = false;
    for (size_t i = 0; i < count; i++)
        define(admission, &queues[i])->listed = true;
    g_hash_table_iter_init(&iter, admission->queues);
    while (g_hash_table_iter_next(&iter, NULL, (void **)&queue))
        fill(queue);
    g_hash_table_foreach_remove(admission->queues, is_finished, NULL);
    g_mutex_unlock(&admission->lock);
}

static struct queue_user *user_in(struct queue *queue, const char *name)
{
    struct queue_user *user = g_hash_table_lookup(queue->users, name);

    if (!user) {
        size_t size = strlen(name) + 1;
        user = g_malloc0(sizeof *user + size);
        user->queue = queue;
        user->turn.data = user;
        memcpy(user->name, name, size);
        g_hash_table_insert(queue->users, user->name, user);
    }
    return user;
}

/* One user must not keep the others from even waiting. */
static bool make_room_to_wait(struct queue_user *user)
{
    struct queue *queue = user->queue;
    struct queue_user *longest = user;

    if (queue->status.waiting < queue->status.max_waiting)
        return true;
    for (GList *node = queue->turns.head; node; node = node->next)
        if (((struct queue_user *)node->data)->waiting.length > longest->waiting.length)
            longest = node->data;
    queue->status.refused++;
    if (longest->waiting.length <= user->waiting.length + 1)
        return false;

    struct ticket *last = longest->waiting.tail->data;
    stop_waiting(last);
    last->user = NULL;
    last->state = TICKET_REFUSED;
    last->wake(last->arg);
    return true;
}

static void enter(struct queue *queue, const char *name, struct ticket *ticket)
{
    struct queue_user *user = ticket->user = user_in(queue, name);

    if (has_room(user)) {
        start_running(ticket);
    } else if (make_room_to_wait(user)) {
        if (!user->waiting.length)
            g_queue_push_tail_link(&queue->turns, &user->turn);
        ticket->node = (GList){.data = ticket};
        g_queue_push_tail_link(&user->waiting, &ticket->node);
        queue->status.waiting++;
        ticket->state = TICKET_WAITING;
    } else {
        release_user(ticket);
        ticket->state = TICKET_REFUSED;
    }
}

enum ticket_state admission_enter(struct admission *admission, const struct queue_limits *queue,
                                  const char *user, struct ticket *ticket)
{
    g_mutex_lock(&admission->lock);
    struct queue *found = g_hash_table_lookup(admission->queues, queue->key);
    enter(found ? found : define(admission, queue), user, ticket);
    enum ticket_state state = ticket->state;
    g_mutex_unlock(&admission->lock);
    return state;
}

void admission_leave(struct admission *admission, struct ticket *ticket, bool timed_out)
{
    if (ticket->state == TICKET_UNUSED)
        return;
    g_mutex_lock(&admission->lock);
    if (ticket->user) {
        struct queue *queue = ticket->user->queue;
        if (ticket->state == TICKET_WAITING) {
            stop_waiting(ticket);
        } else {
            ticket->user->running--;
            queue->status.running--;
        }
        queue->status.timed_out += timed_out;
        release_user(ticket);
        fill(queue);
    }
    ticket->state = TICKET_UNUSED;
    g_mutex_unlock(&admission->lock);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct queue_status *)a)->name, ((const struct queue_status *)b)->name);
}

size_t admission_status(struct admission *admission, struct queue_status out[QUEUE_MAX])
{
    GHashTableIter iter;
    struct queue *queue;
    size_t count = 0;

    g_mutex_lock(&admission->lock);
    g_hash_table_iter_init(&iter, admission->queues);
    while (g_hash_table_iter_next(&iter, NULL, (void **)&queue))
        if (queue->listed && (queue->status.max_running || queue->status.max_running_per_user))
            out[count++] = queue->status;
    g_mutex_unlock(&admission->lock);
    qsort(out, count, sizeof *out, by_name);
    return count;
}
