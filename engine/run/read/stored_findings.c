#include "engine/run/read/stored_findings.h"

#include <stdlib.h>

#include "engine/run/events.h"
#include "engine/run/marks.h"

Finding *finding_list_add(FindingList *list, const Finding *finding)
{
    if (!RESERVE(list->items, list->capacity, list->count + 1))
        return NULL;
    list->items[list->count] = *finding;
    return &list->items[list->count++];
}

void finding_list_free(FindingList *list)
{
    free(list->items);
    *list = (FindingList){0};
}

static void drop_lapsed(FindingList *list, Dictionary *seen, const char *id)
{
    size_t kept = 0;
    dictionary_free(seen);
    *seen = (Dictionary){0};
    for (size_t i = 0; i < list->count; i++)
        if (!text_equal(list->items[i].id, id) && finding_is_new(&list->items[i], seen))
            list->items[kept++] = list->items[i];
    list->count = kept;
}

FindingList stored_findings(const History *history)
{
    size_t first = history->note_count;
    while (first > 0 && !note_has(&history->notes[first - 1], MARK_RESTARTED))
        first--;
    FindingList list = {0};
    Dictionary seen = {0};
    for (size_t i = first; i < history->note_count; i++) {
        const Note *note = &history->notes[i];
        Finding finding;
        if (note_has(note, MARK_LAPSED))
            drop_lapsed(&list, &seen, json_text_at(note->marks, MARK_LAPSED));
        if (text_equal(note->tag, TAG_FINDING) && finding_from_json(&finding, note->marks) &&
            finding_is_new(&finding, &seen))
            finding_list_add(&list, &finding);
    }
    dictionary_free(&seen);
    return list;
}
