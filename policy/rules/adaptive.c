#include "policy/rules/adaptive.h"

#include "common/clock.h"
#include "common/lru.h"

#include <glib.h>

enum {
    WINDOW = 5,
    ENOUGH = 3,        /* samples, for a median to count */
    MAX_RECHECKS = 60, /* the longest wait between tries, in units of `recheck` */
};

/* A difference below this is noise, whatever the ratio. */
static const int64_t least_gain = 2 * US_PER_MS;

struct samples {
    int64_t at[WINDOW];
    unsigned count, next;
};

struct shape {
    uint64_t key;
    enum adaptive_side home;
    struct samples samples[2];
    double query_credit, time_credit; /* earned at home, spent on the other side */
    int64_t tried_at;
    bool trying, promising;
};

struct adaptive {
    GMutex lock;
    struct lru *shapes;
};

struct adaptive *adaptive_new(void)
{
    struct adaptive *adaptive = g_new0(struct adaptive, 1);

    g_mutex_init(&adaptive->lock);
    adaptive->shapes = lru_new(ADAPTIVE_SHAPES, g_free);
    return adaptive;
}

void adaptive_free(struct adaptive *adaptive)
{
    if (!adaptive)
        return;
    lru_free(adaptive->shapes);
    g_mutex_clear(&adaptive->lock);
    g_free(adaptive);
}

static int64_t median(const struct samples *samples)
{
    int64_t sorted[WINDOW] = {0};

    for (unsigned i = 0; i < samples->count; i++) {
        unsigned j = i;
        for (; j > 0 && sorted[j - 1] > samples->at[i]; j--)
            sorted[j] = sorted[j - 1];
        sorted[j] = samples->at[i];
    }
    return sorted[samples->count / 2];
}

static bool beats(int64_t latency, int64_t other, const struct routing_config *config)
{
    return (double)latency * config->margin < (double)other && other - latency >= least_gain;
}

static bool may_explore(const struct shape *shape, const struct routing_config *config, int64_t now)
{
    const struct samples *home = &shape->samples[shape->home];

    if (shape->trying || home->count < ENOUGH || median(home) < least_gain)
        return false;
    double cost = (double)median(&shape->samples[!shape->home]), recheck = (double)config->recheck;
    /* A query that takes minutes on the other side must not be sent there every minute. */
    bool due = (double)(now - shape->tried_at) >=
               CLAMP(cost / config->explore, recheck, MAX_RECHECKS * recheck);
    return shape->promising || (shape->query_credit >= 1 && (shape->time_credit >= cost || due));
}

struct adaptive_choice adaptive_choose(struct adaptive *adaptive,
                                       const struct routing_config *config, uint64_t key,
                                       int64_t now)
{
    g_mutex_lock(&adaptive->lock);
    struct shape *shape = lru_get(adaptive->shapes, &key, sizeof key);
    if (!shape) {
        shape = g_new(struct shape, 1);
        *shape = (struct shape){.key = key, .home = ADAPTIVE_ACCELERATED};
        lru_put(adaptive->shapes, &shape->key, sizeof key, shape, 1);
    }
    shape->query_credit = MIN(shape->query_credit + config->explore, 1);

    struct adaptive_choice choice = {
        .exploring = may_explore(shape, config, now),
        .medians = {median(&shape->samples[0]), median(&shape->samples[1])},
    };
    choice.side = choice.exploring ? !shape->home : shape->home;
    if (choice.exploring) {
        shape->trying = true;
        shape->promising = false;
        shape->tried_at = now;
        shape->query_credit = shape->time_credit = 0;
    }
    g_mutex_unlock(&adaptive->lock);
    return choice;
}

static void learn(struct shape *shape, const struct routing_config *config, enum adaptive_side side,
                  int64_t latency)
{
    struct samples *samples = &shape->samples[side];
    const struct samples *home = &shape->samples[shape->home],
                         *away = &shape->samples[!shape->home];

    samples->at[samples->next] = latency;
    samples->next = (samples->next + 1) % WINDOW;
    samples->count = MIN(samples->count + 1, WINDOW);

    bool ahead = away->count && beats(median(away), median(home), config);
    if (side == shape->home) {
        shape->time_credit += config->explore * (double)latency;
        /* What is known of the other side may be old, so it must prove itself first. */
        shape->promising |= ahead && !shape->trying;
        return;
    }
    shape->promising = beats(latency, median(home), config);
    if (shape->promising && ahead && away->count >= ENOUGH) {
        shape->home = side;
        shape->promising = false;
    }
}

void adaptive_report(struct adaptive *adaptive, const struct routing_config *config, uint64_t key,
                     struct adaptive_choice choice, int64_t latency)
{
    g_mutex_lock(&adaptive->lock);
    struct shape *shape = lru_peek(adaptive->shapes, &key, sizeof key);
    if (shape) {
        shape->trying &= !choice.exploring;
        if (latency >= 0)
            learn(shape, config, choice.side, latency);
    }
    g_mutex_unlock(&adaptive->lock);
}
