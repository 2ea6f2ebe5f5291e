#include "common/background.h"

#include "common/clock.h"

bool background_start(struct background *bg, const char *name, GThreadFunc run, void *arg,
                      struct error *err)
{
    g_autoptr(GError) failure = NULL;

    bg->thread = g_thread_try_new(name, run, arg, &failure);
    if (failure)
        error_set(err, "cannot start the %s thread: %s", name, failure->message);
    return !failure;
}

static void set_flag(struct background *bg, bool *flag)
{
    g_mutex_lock(&bg->lock);
    *flag = true;
    g_cond_signal(&bg->changed);
    g_mutex_unlock(&bg->lock);
}

void background_wake(struct background *bg)
{
    set_flag(bg, &bg->woken);
}

void background_stop(struct background *bg)
{
    set_flag(bg, &bg->stopping);
}

void background_join(struct background *bg)
{
    background_stop(bg);
    if (bg->thread)
        g_thread_join(g_steal_pointer(&bg->thread));
}

static bool sleep_for(struct background *bg, int64_t timeout, bool wakeable)
{
    int64_t began = clock_steady_us(), left = timeout;

    g_mutex_lock(&bg->lock);
    while (!bg->stopping && !(wakeable && bg->woken) && left > 0) {
        /* In steps, since GLib's clock stands still while the machine sleeps. */
        g_cond_wait_until(&bg->changed, &bg->lock,
                          g_get_monotonic_time() + MIN(left, US_PER_MINUTE));
        left = timeout - (clock_steady_us() - began);
    }
    if (wakeable)
        bg->woken = false;
    bool go_on = !bg->stopping;
    g_mutex_unlock(&bg->lock);
    return go_on;
}

bool background_wait(struct background *bg, int64_t timeout)
{
    return sleep_for(bg, timeout, true);
}

bool background_rest(struct background *bg, int64_t timeout)
{
    return sleep_for(bg, timeout, false);
}

bool background_is_stopping(struct background *bg)
{
    return !background_rest(bg, 0);
}
