#include "engine/run/read/transcript.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <utf8proc.h>

#include "engine/base/text.h"

enum { ESCAPE = 0x1B, TAB_COLUMNS = 8, LONGEST_SEQUENCE = 256, READ_BYTES = 2 << 20 };
enum { REPLACEMENT = 0xFFFD };

/* The length of the control sequence at `text`, or 0 if it is still incomplete at `end`. */
static size_t sequence_length(const char *text, const char *end)
{
    const char *at = text + 2;
    if (at > end)
        return 0;
    bool is_string = text[1] && strchr("]P_^", text[1]); /* a title, a link and the like */
    if (!is_string && text[1] != '[')
        return text[1] == '(' ? (at < end ? 3 : 0) : text[1] > ' ' ? 2 : 1;
    for (; at < end && at - text < LONGEST_SEQUENCE && *at != '\n'; at++)
        if (is_string ? *at == '\a' || (*at == '\\' && at[-1] == ESCAPE) : *at >= '@' && *at <= '~')
            return (size_t)(at + 1 - text);
    return at == end ? 0 : 2;
}

void transcript_strip(char *out, size_t size, const char *line)
{
    const char *end = line + strlen(line);
    size_t length = 0;
    while (line < end && length + 1 < size) {
        size_t skipped = *line == ESCAPE ? sequence_length(line, end) : 0;
        if (*line != ESCAPE)
            out[length++] = *line;
        line += MAX(skipped, 1);
    }
    out[length] = '\0';
}

static TranscriptLine *line_at(const Transcript *transcript, size_t index)
{
    return &transcript->lines[(transcript->first + index) % TRANSCRIPT_LINES];
}

const TranscriptLine *transcript_line(const Transcript *transcript, size_t index)
{
    return line_at(transcript, index);
}

size_t transcript_length(const Transcript *transcript)
{
    size_t count = transcript->count;
    while (count && !line_at(transcript, count - 1)->count)
        count--;
    return count;
}

static void feed_line(Transcript *transcript)
{
    transcript->column = 0;
    if (++transcript->row < transcript->count)
        return;
    if (transcript->count == TRANSCRIPT_LINES) {
        transcript->first = (transcript->first + 1) % TRANSCRIPT_LINES;
        transcript->row--;
        transcript->dropped++;
    } else {
        transcript->count++;
    }
    line_at(transcript, transcript->row)->count = 0;
}

static void put(Transcript *transcript, int32_t character)
{
    if (transcript->column >= TRANSCRIPT_COLUMNS)
        feed_line(transcript);
    TranscriptLine *line = line_at(transcript, transcript->row);
    if (!RESERVE(line->letters, line->capacity, transcript->column + 1))
        return;
    while (line->count <= transcript->column)
        line->letters[line->count++] = (Letter){.character = ' '};
    line->letters[transcript->column] = transcript->pen;
    line->letters[transcript->column++].character = (uint32_t)character & 0xFFFFFF;
}

static void set_pen(Letter *pen, const char *numbers)
{
    for (char *rest = (char *)numbers;; rest++) {
        long code = strtol(rest, &rest, 10);
        if (code == 0 || code == 39)
            pen->colour = COLOUR_NONE;
        if (code == 0 || code == 1 || code == 22)
            pen->bold = code == 1;
        if ((code >= 30 && code <= 37) || (code >= 90 && code <= 97))
            pen->colour = (uint32_t)(COLOUR_BLACK + code % 10) & 0x7F;
        /* The numbers after 38 and 48 select from a larger palette, which is ignored. */
        if (*rest != ';' || code == 38 || code == 48)
            return;
    }
}

static void obey(Transcript *transcript, const char *sequence, size_t length)
{
    if (length < 3 || sequence[1] != '[')
        return;
    long number = strtol(sequence + 2, NULL, 10);
    size_t times = (size_t)CLAMP(number, 1, TRANSCRIPT_COLUMNS);
    TranscriptLine *line = line_at(transcript, transcript->row);
    char action = sequence[length - 1];
    if (action == 'm')
        set_pen(&transcript->pen, sequence + 2);
    else if (action == 'K')
        line->count = number == 2 ? 0 : number ? line->count : MIN(line->count, transcript->column);
    else if (action == 'A' || action == 'F')
        transcript->row -= MIN(transcript->row, times);
    else if (action == 'B')
        transcript->row = MIN(transcript->row + times, transcript->count - 1);
    if (action == 'G' || action == 'F')
        transcript->column = action == 'G' ? times - 1 : 0;
}

/* Returns the character's length in bytes, or 0 if it is incomplete. */
static size_t take_character(Transcript *transcript, const char *text, size_t left)
{
    int32_t character;
    utf8proc_ssize_t length =
        utf8proc_iterate((const uint8_t *)text, (utf8proc_ssize_t)left, &character);
    if (length < 0 && left < (size_t)utf8proc_utf8class[(uint8_t)*text])
        return 0;
    if (length < 0)
        put(transcript, REPLACEMENT);
    else if (character == '\n')
        feed_line(transcript);
    else if (character == '\r')
        transcript->column = 0;
    else if (character == '\b')
        transcript->column -= transcript->column > 0;
    else if (character == '\t')
        transcript->column += TAB_COLUMNS - transcript->column % TAB_COLUMNS;
    else if (!text_is_control(character))
        put(transcript, character);
    return (size_t)MAX(length, 1);
}

size_t transcript_add(Transcript *transcript, const char *text, size_t length)
{
    if (!transcript->lines &&
        !(transcript->lines = calloc(TRANSCRIPT_LINES, sizeof *transcript->lines)))
        return 0;
    transcript->count = MAX(transcript->count, 1);
    size_t done = 0;
    for (size_t taken = 1; taken && done < length; done += taken) {
        if (text[done] != ESCAPE)
            taken = take_character(transcript, text + done, length - done);
        else if ((taken = sequence_length(text + done, text + length)))
            obey(transcript, text + done, taken);
    }
    transcript->revision += done > 0;
    return done;
}

void transcript_follow(Transcript *transcript, const char *path)
{
    struct stat about;
    if (stat(path, &about) != 0 || !S_ISREG(about.st_mode))
        return;
    uint64_t size = (uint64_t)about.st_size;
    if (transcript->file != about.st_ino || size < transcript->offset)
        transcript->offset = 0;
    transcript->file = about.st_ino;
    bool skips = size - transcript->offset > READ_BYTES;
    transcript->offset = skips ? size - READ_BYTES : transcript->offset;
    Buffer text = {0};
    if (size > transcript->offset &&
        file_read_from(path, transcript->offset, READ_BYTES, &text, &(Error){0})) {
        static const char GAP[] = "\033[m\n[output.log has more here]\n";
        const char *line_end = skips ? memchr(text.data, '\n', text.length) : NULL;
        size_t start = line_end ? (size_t)(line_end + 1 - text.data) : 0;
        if (skips)
            transcript_add(transcript, GAP, strlen(GAP));
        transcript->offset +=
            start + transcript_add(transcript, text.data + start, text.length - start);
    }
    buffer_free(&text);
}

void transcript_free(Transcript *transcript)
{
    for (size_t i = 0; transcript->lines && i < TRANSCRIPT_LINES; i++)
        free(transcript->lines[i].letters);
    free(transcript->lines);
    *transcript = (Transcript){0};
}

void transcript_text(const Letter *letters, size_t count, Buffer *text)
{
    buffer_add(text, "");
    for (size_t i = 0; i < count; i++) {
        uint8_t bytes[4];
        buffer_append(text, bytes,
                      (size_t)utf8proc_encode_char((int32_t)letters[i].character, bytes));
    }
}
