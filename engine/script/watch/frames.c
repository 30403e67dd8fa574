#include "engine/script/watch/frames.h"

#include <glob.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "engine/base/file.h"
#include "engine/script/process/traceback.h"

#define FRAME_START "  File \""
#define LIBRARY_FILES "^<|/(site|dist)-packages/|/lib(64)?/python3|/torchinductor_"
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

/* `pip install --target` puts packages in any folder, each beside its .dist-info. */
static bool is_librarys(const char *file)
{
    if (output_matches(file, LIBRARY_FILES, NULL))
        return !text_equal(file, "<string>");
    bool is_installed = false;
    for (const char *end = strchr(file, '/'); end && !is_installed; end = strchr(end + 1, '/')) {
        glob_t found;
        const char *next = strchr(end + 1, '/');
        is_installed = next && glob(path_format("%.*s-*.dist-info", (int)(next - file), file).text,
                                    0, NULL, &found) == 0;
        if (is_installed)
            globfree(&found);
    }
    return is_installed;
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
    frame->owner = strstr(frame->file, "/stoker_agent/") ? FRAME_OF_AGENT
                   : is_librarys(frame->file)            ? FRAME_OF_LIBRARY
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

/* Returns the start of the frame's line within the file's contents, or NULL. */
static const char *find_line(const Frame *frame, Buffer *contents)
{
    int length;
    if (*frame->file == '/')
        file_read_from(frame->file, 0, LONGEST_SOURCE, contents, &(Error){0});
    const char *rest = contents->data, *line = NULL;
    for (int64_t number = 0; number < frame->line && (line = text_line(&rest, &length));)
        number++;
    return line;
}

static Path copy_line(const char *line)
{
    return path_format("%.*s", line ? (int)strcspn(line, "\r\n") : 0, line ? line : "");
}

Path frames_source(const Frame *frame)
{
    Buffer contents = {0};
    Path source = copy_line(find_line(frame, &contents));
    buffer_free(&contents);
    return source;
}

bool frames_is_within(const Frame *frame, const char *pattern, int most_levels)
{
    Buffer contents = {0};
    const char *line = find_line(frame, &contents);
    bool is_within = line && output_matches(copy_line(line).text, pattern, NULL);
    for (size_t indent = line ? strspn(line, " \t") : 0;
         indent && most_levels && !is_within && line > contents.data;) {
        for (line--; line > contents.data && line[-1] != '\n';)
            line--;
        size_t own = strspn(line, " \t");
        if (own >= indent || strchr("#\r\n", line[own]))
            continue;
        indent = own;
        most_levels--;
        is_within = output_matches(copy_line(line).text, pattern, NULL);
    }
    buffer_free(&contents);
    return is_within;
}
