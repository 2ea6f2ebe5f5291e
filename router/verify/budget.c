#include "router/verify/budget.h"

#include "common/clock.h"

void budget_set_rate(struct budget *budget, int64_t per_hour, int64_t now)
{
    g_mutex_lock(&budget->lock);
    if (!budget->per_hour) {
        budget->credit = (double)per_hour;
        budget->credited_at = now;
    }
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
