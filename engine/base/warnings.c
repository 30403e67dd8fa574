#include "engine/base/warnings.h"

void warnings_add(Warnings *warnings, const char *id, const char *text)
{
    buffer_printf(&warnings->lines, "%s\n", text);
    buffer_printf(&warnings->ids, "%s\n", id);
}

Warnings warnings_copy(const Warnings *warnings)
{
    Warnings copy = {0};
    buffer_append(&copy.lines, warnings->lines.data, warnings->lines.length);
    buffer_append(&copy.ids, warnings->ids.data, warnings->ids.length);
    return copy;
}

void warnings_free(Warnings *warnings)
{
    buffer_free(&warnings->lines);
    buffer_free(&warnings->ids);
}
