#include "router/runtime/json_values.h"

#include "common/civil.h"
#include "common/log.h"

#include <glib.h>

json_t *value_text(const char *text)
{
    g_autofree char *valid = text && *text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? json_string(valid) : json_null();
}

json_t *value_time(int64_t unix_us)
{
    char text[LOG_TIME_SIZE];
    return unix_us ? json_string(log_format_time(unix_us, text)) : json_null();
}

json_t *value_integer_if(bool known, int64_t number)
{
    return known ? json_integer(number) : json_null();
}

json_t *value_bound(int64_t civil)
{
    char text[CIVIL_TEXT_SIZE];

    if (civil <= CIVIL_MIN || civil > CIVIL_MAX)
        return json_null();
    return json_string(civil_format(civil, civil % US_PER_DAY != 0, text));
}

json_t *value_dimensions(const struct catalog_model *model, const struct catalog_index *index)
{
    json_t *names = json_array();

    for (size_t i = 0; i < index->dimension_count; i++) {
        const struct catalog_column *column = &model->columns[index->dimensions[i]];
        json_array_append_new(
            names, json_sprintf("%s.%s", model->tables[column->table].alias, column->name));
    }
    return names;
}

json_t *value_measures(const struct catalog_model *model, const struct catalog_index *index)
{
    json_t *names = json_array();

    for (size_t i = 0; i < index->measure_count; i++)
        json_array_append_new(names, value_text(model->measures[index->measures[i]].name));
    return names;
}
