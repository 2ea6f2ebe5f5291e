/* Reads a member of a JSON object. The object may be NULL, or no object at all. A member of
 * another type counts as absent. Text lives as long as the object. */
#pragma once

#include <jansson.h>

static inline const char *member_text_or_null(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* Empty if absent. */
static inline const char *member_text(const json_t *object, const char *key)
{
    const char *text = member_text_or_null(object, key);
    return text ? text : "";
}

/* 0 if absent. */
static inline json_int_t member_integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}
