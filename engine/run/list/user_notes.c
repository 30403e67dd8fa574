#include "engine/run/list/user_notes.h"

#include <time.h>

#include "engine/base/secrets.h"
#include "engine/base/text.h"
#include "engine/formats/run_files.h"

enum { LONGEST_NOTE = 2000, MOST_BYTES = 1 << 20 };

bool user_notes_add(const char *run, const char *text, Error *error)
{
    Path given = path_format("%s", text), shown;
    for (char *at = given.text; (at = strpbrk(at, "\t\r\n"));)
        *at = ' ';
    if (!*text_trim(given.text) || strlen(text) > LONGEST_NOTE)
        return error_input(error, "a note is some text, of up to %d bytes", LONGEST_NOTE);
    text_printable(shown.text, sizeof shown.text, text_trim(given.text));
    secrets_mask_line(shown.text, sizeof shown.text);
    Label now;
    strftime(now.text, sizeof now.text, "%F %R",
             localtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    return file_append(path_join(run, RUN_NOTES).text,
                       path_format("%s\t%s\n", now.text, shown.text).text, error);
}

json_t *user_notes_read(const char *run)
{
    Buffer text = {0};
    json_t *notes = json_array();
    Path path = path_join(run, RUN_NOTES);
    if (path_exists(path.text))
        file_read_from(path.text, 0, MOST_BYTES, &text, &(Error){0});
    int length;
    for (const char *rest = text.data, *line; (line = text_line(&rest, &length));) {
        Path copy = path_format("%.*s", length, line);
        char *note = copy.text;
        const char *when = strchr(note, '\t') ? strsep(&note, "\t") : "";
        if (*text_trim(note))
            json_array_append_new(notes, json_pack("{so so}", "time", json_from_text(when), "text",
                                                   json_from_text(text_trim(note))));
    }
    buffer_free(&text);
    return notes;
}

void user_notes_copy_latest(const char *run, char *out, size_t size)
{
    json_t *notes = user_notes_read(run);
    if (json_array_size(notes))
        text_printable(out, size,
                       json_text_at(json_array_get(notes, json_array_size(notes) - 1), "text"));
    json_decref(notes);
}
