#include "engine/script/watch/frames.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "engine/base/file.h"

#define FRAME_START "  File \""
#define AFTER_FILE "\", line "

enum { LONGEST_SOURCE = 16 << 20 };

/* faulthandler writes a character outside ASCII as \xe9, \u4e2d or \U0001f600. */
static void unescape(char *out, size_t size, const char *text, const char *end)
{
    size_t length = 0;
    while (text < end && length + 5 < size) {
        int digits = *text != '\\'    ? 0
                     : text[1] == 'x' ? 2
                     : text[1] == 'u' ? 4
                     : text[1] == 'U' ? 8
                                      : 0;
        if (!digits || text + 2 + digits > end) {
            out[length++] = *text++;
            continue;
        }
        long code = strtol(text_label("%.*s", digits, text + 2).text, NULL, 16);
        length += (size_t)utf8proc_encode_char((int32_t)code, (uint8_t *)out + length);
        text += 2 + digits;
    }
    out[length] = '\0';
}

static bool read_frame(Frame *frame, const char *line, const char *end)
{
    const char *file = line + strlen(FRAME_START);
    const char *number = text_starts_with(line, FRAME_START)
                             ? memmem(file, (size_t)(end - file), AFTER_FILE, strlen(AFTER_FILE))
                             : NULL;
    const char *function = number ? memmem(number, (size_t)(end - number), " in ", 4) : NULL;
    if (!function)
        return false;
    unescape(frame->file, sizeof frame->file, file, number);
    unescape(frame->function.text, sizeof frame->function.text, function + strlen(" in "), end);
    frame->line = strtoll(number + strlen(AFTER_FILE), NULL, 10);
    const char *path = frame->file;
    frame->owner = strstr(path, "/stoker_agent/") ? FRAME_OF_AGENT
                   : (*path == '<' && !text_equal(path, "<string>")) ||
                           strstr(path, "/site-packages/") || strstr(path, "/dist-packages/") ||
                           strstr(path, "/lib/python3") || strstr(path, "/lib64/python3") ||
                           strstr(path, "/torchinductor_")
                       ? FRAME_OF_LIBRARY
                       : FRAME_OF_USER;
    return true;
}

bool frames_read_thread(Thread *thread, const char **text)
{
    bool has_begun = false, is_forked = false;
    thread->count = 0;
    thread->users = NULL;
    int length;
    for (const char *line; (line = text_line(text, &length)) && (length || !has_begun);) {
        Frame *frame = &thread->frames[thread->count];
        has_begun |= length > 0;
        if (is_forked || thread->count == MOST_FRAMES || !read_frame(frame, line, line + length))
            continue;
        is_forked = text_equal(frame->function.text, "_bootstrap") && frame->owner != FRAME_OF_USER;
        thread->count += !is_forked;
        if (!thread->users && frame->owner == FRAME_OF_USER)
            thread->users = frame;
    }
    return has_begun;
}

Path frames_source(const Frame *frame, int offset)
{
    Buffer contents = {0};
    int length = 0;
    if (*frame->file == '/')
        file_read_from(frame->file, 0, LONGEST_SOURCE, &contents, &(Error){0});
    const char *rest = contents.data, *line = "";
    for (int64_t number = 0; line && number < frame->line + offset; number++)
        line = text_line(&rest, &length);
    Path source = path_format("%.*s", line ? length : 0, line ? line : "");
    source.text[strcspn(source.text, "\r")] = '\0';
    buffer_free(&contents);
    return source;
}
