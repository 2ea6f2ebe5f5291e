#include "router/verify/budget.h"

#include "common/clock.h"

#include <glib.h>

struct budget {
    GMutex lock;
    int64_t per_hour, credited_at, spent;
    double credit;
    bool reserved;
};

struct budget *budget_new(int64_t per_hour, int64_t now)
{
    struct budget *budget = g_new(struct budget, 1);

    *budget = (struct budget){.per_hour = per_hour, .credited_at = now, .credit = (double)per_hour};
    g_mutex_init(&budget->lock);
    return budget;
}

void budget_free(struct budget *budget)
{
    if (!budget)
        return;
    g_mutex_clear(&budget->lock);
    g_free(budget);
}

void budget_set_rate(struct budget *budget, int64_t per_hour)
{
    g_mutex_lock(&budget->lock);
    budget->per_hour = per_hour;
    g_mutex_unlock(&budget->lock);
}

/* With the lock held. */
static bool has_credit(struct budget *budget, int64_t now)
{
    double most = (double)budget->per_hour;

    now = MAX(now, budget->credited_at);
    budget->credit += most * (double)(now - budget->credited_at) / US_PER_HOUR;
    budget->credit = MIN(budget->credit, most);
    budget->credited_at = now;
    return budget->credit > 0;
}

bool budget_allows(struct budget *budget, int64_t now)
{
    g_mutex_lock(&budget->lock);
    bool allowed = has_credit(budget, now) && !budget->reserved;
    g_mutex_unlock(&budget->lock);
    return allowed;
}

bool budget_claim(struct budget *budget, int64_t now)
{
    g_mutex_lock(&budget->lock);
    bool allowed = has_credit(budget, now);
    budget->reserved = !allowed;
    g_mutex_unlock(&budget->lock);
    return allowed;
}

void budget_release(struct budget *budget)
{
    g_mutex_lock(&budget->lock);
    budget->reserved = false;
    g_mutex_unlock(&budget->lock);
}

void budget_spend(struct budget *budget, int64_t time)
{
    g_mutex_lock(&budget->lock);
    budget->credit -= (double)time;
    budget->spent += time;
    g_mutex_unlock(&budget->lock);
}

int64_t budget_spent(struct budget *budget)
{
    g_mutex_lock(&budget->lock);
    int64_t spent = budget->spent;
    g_mutex_unlock(&budget->lock);
    return spent;
}
