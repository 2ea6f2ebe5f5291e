#include "common/suggest.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum {
    MAX_LENGTH = 48
};

/* The fewest insertions, deletions, changes and swaps of neighbours that turn a into b. */
static size_t edit_distance(const char *a, size_t a_len, const char *b, size_t b_len)
{
    size_t d[MAX_LENGTH + 1][MAX_LENGTH + 1] = {{0}};

    for (size_t i = 0; i <= a_len; i++) {
        for (size_t j = 0; j <= b_len; j++) {
            if (i == 0 || j == 0) {
                d[i][j] = i + j;
                continue;
            }
            bool differ = g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]);
            d[i][j] = MIN(d[i - 1][j - 1] + differ, MIN(d[i - 1][j], d[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                d[i][j] = MIN(d[i][j], d[i - 2][j - 2] + 1);
        }
    }
    return d[a_len][b_len];
}

void suggest_consider(struct suggestion *s, const char *candidate)
{
    size_t typed_len = strlen(s->typed), len = strlen(candidate);

    if (typed_len > MAX_LENGTH || len > MAX_LENGTH)
        return;
    size_t distance = edit_distance(s->typed, typed_len, candidate, len);
    bool part = MIN(typed_len, len) >= 3 &&
                (strcasestr(candidate, s->typed) || strcasestr(s->typed, candidate));
    if ((part || distance <= (len + 2) / 3) && (!s->best || distance < s->distance)) {
        s->best = candidate;
        s->distance = distance;
    }
}
