#include "engine/run/list/tags.h"

#include "engine/base/dictionary.h"
#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/formats/run_files.h"

enum { LONGEST_TAG = 40, MOST_BYTES = 1 << 16 };

void tags_read(const char *run, Buffer *tags)
{
    Buffer text = {0};
    Path path = path_join(run, RUN_TAGS);
    if (path_exists(path.text))
        file_read_from(path.text, 0, MOST_BYTES, &text, &(Error){0});
    size_t length;
    for (const char *rest = text.data ? text.data : "", *word;
         (word = text_word(&rest, &length));) {
        Label shown;
        text_printable(shown.text, sizeof shown.text, text_label("%.*s", (int)length, word).text);
        buffer_printf(tags, "%s%s", tags->length ? " " : "", shown.text);
    }
    buffer_free(&text);
}

bool tags_contain(const char *tags, const char *tag)
{
    size_t length;
    for (const char *word; (word = text_word(&tags, &length));)
        if (length == strlen(tag) && !memcmp(word, tag, length))
            return true;
    return false;
}

bool tags_check(TextList tags, Error *error)
{
    for (size_t i = 0; i < tags.count; i++) {
        Label shown;
        text_printable(shown.text, sizeof shown.text, tags.items[i]);
        if (!tags_contain(shown.text, tags.items[i]) || strlen(shown.text) > LONGEST_TAG)
            return error_input(error, "\"%s\": a tag is one word of up to %d bytes",
                               text_excerpt(tags.items[i]).text, LONGEST_TAG);
    }
    return true;
}

bool tags_change(const char *run, TextList tags, bool removing, Error *error)
{
    if (!tags.count || !tags_check(tags, error))
        return !tags.count;
    Buffer before = {0}, after = {0};
    Dictionary done = {0};
    tags_read(run, &before);
    for (size_t i = 0; i < tags.count; i++)
        if (removing)
            dictionary_add(&done, tags.items[i]);
        else
            buffer_printf(&before, " %s", tags.items[i]);
    for (char *rest = before.data, *tag; (tag = strsep(&rest, " "));)
        if (*tag && dictionary_find(&done, tag) == DICTIONARY_ABSENT &&
            dictionary_add(&done, tag) != DICTIONARY_ABSENT)
            buffer_printf(&after, "%s\n", tag);
    bool ok = (!(before.failed || after.failed) || error_memory(error)) &&
              file_replace(path_join(run, RUN_TAGS).text, after.data ? after.data : "",
                           after.length, FILE_DURABLE, error);
    dictionary_free(&done);
    buffer_free(&before);
    buffer_free(&after);
    return ok;
}
