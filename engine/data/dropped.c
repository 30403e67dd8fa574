#include "engine/data/dropped.h"

#include <stdlib.h>

enum { MOST_KEPT = 1000000, MOST_SHOWN = 20 };

void dropped_add(Dropped *dropped, const char *path, size_t line, const char *reason)
{
    Label file;
    text_printable(file.text, sizeof file.text, path_name(path).text);
    size_t i = 0;
    while (i < dropped->count && !(text_equal(dropped->items[i].reason, reason) &&
                                   text_equal(dropped->items[i].file.text, file.text)))
        i++;
    if (!RESERVE(dropped->items, dropped->capacity, i + 1))
        return;
    if (i == dropped->count)
        dropped->items[dropped->count++] = (Drops){file, .reason = reason};
    if (dropped->items[i].count++ < MOST_KEPT)
        buffer_append(&dropped->items[i].lines, &line, sizeof line);
}

void dropped_describe(const Dropped *dropped, Warnings *warnings)
{
    for (size_t d = 0; d < dropped->count; d++) {
        const Drops *drops = &dropped->items[d];
        const size_t *lines = (const size_t *)drops->lines.data;
        char text[1024];
        text_format(text, sizeof text, "%s: leaving out %zu row%s (%s): line%s", drops->file.text,
                    drops->count, text_plural(drops->count), drops->reason,
                    text_plural(drops->count));
        for (size_t i = 0; i < MIN(drops->lines.length / sizeof *lines, MOST_SHOWN); i++)
            text_append(text, sizeof text, "%s %zu", i ? "," : "", lines[i]);
        if (drops->count > MOST_SHOWN)
            text_append(text, sizeof text, ", ...; `stoker inspect --json` lists them");
        warnings_add(warnings, "rows-dropped", text);
    }
}

json_t *dropped_to_json(const Dropped *dropped)
{
    json_t *all = json_array();
    for (size_t d = 0; d < dropped->count; d++) {
        const Drops *drops = &dropped->items[d];
        json_t *lines = json_array();
        for (size_t i = 0; i < drops->lines.length / sizeof(size_t); i++)
            json_array_append_new(lines,
                                  json_integer((json_int_t)((const size_t *)drops->lines.data)[i]));
        json_array_append_new(all, json_pack("{ss ss sI so}", "file", drops->file.text, "reason",
                                             drops->reason, "rows", (json_int_t)drops->count,
                                             "lines", lines));
    }
    return all;
}

void dropped_free(Dropped *dropped)
{
    for (size_t i = 0; i < dropped->count; i++)
        buffer_free(&dropped->items[i].lines);
    free(dropped->items);
}
