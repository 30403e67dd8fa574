#include "engine/run/host/notes.h"

#include "engine/run/events.h"

enum { MOST_REPEATED_BYTES = 16 << 10 };

void notes_add(Notes *notes, Buffer *records, int64_t step, const char *tag, const char *text,
               const json_t *marks)
{
    size_t i = 0;
    while (i + 1 < NOTE_TAGS && *notes->latest[i].tag.text &&
           !text_equal(notes->latest[i].tag.text, tag))
        i++;
    Buffer *all = &notes->latest[i].text;
    if (notes->latest[i].step != step || !text_equal(notes->latest[i].tag.text, tag) ||
        all->length > MOST_REPEATED_BYTES)
        buffer_truncate(all, 0);
    notes->latest[i].tag = text_label("%s", tag);
    notes->latest[i].step = step;
    buffer_add(all, all->length ? "\n\n" : "");
    size_t repeated = all->length;
    buffer_add(all, text);
    if (records)
        events_text_after(records, step, tag, all->failed ? text : all->data,
                          all->failed ? 0 : repeated, marks);
}

void notes_free(Notes *notes)
{
    for (size_t i = 0; i < NOTE_TAGS; i++)
        buffer_free(&notes->latest[i].text);
    *notes = (Notes){0};
}
