#include "engine/script/process/traceback.h"

#include <ctype.h>
#include <regex.h>
#include <stdlib.h>

#include "engine/base/memory.h"
#include "engine/base/path.h"

#define HEADING "Traceback (most recent call last)"
/* From faulthandler, which lists the innermost frame first. */
#define FAULT_HEADING "Fatal Python error: "
#define RICH_BORDER "\xe2\x94\x82 "
#define PYTHON_FRAME "^ +File \"([^\"]+)\", line ([0-9]+)"
#define RICH_FRAME "^" RICH_BORDER "([^ ]+\\.py):([0-9]+) in"
#define LIBRARY_FILE "/(site|dist)-packages/|/lib(64)?/python[0-9]|/stoker_agent/|/sitecustomize"
#define LOSS_OF_A_RANK "by (remote )?peer|remote process exited|broken pipe"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.<>"

enum { MOST_RANKS = 64 };

/* Reads the lines of one rank, in order. */
typedef struct Reader {
    Exception found;  /* the latest complete exception */
    Exception coming; /* the exception whose traceback is being read */
    enum { BETWEEN, IN_FRAMES, IN_MESSAGE, IN_FAULT } state;
    bool is_reported_only; /* the program goes on after this traceback */
    bool is_wrapped;       /* the rich library breaks a long message after a space */
    const char *previous;  /* the latest line that was not empty */
} Reader;

bool output_matches(const char *text, const char *pattern, Capture *captures)
{
    regex_t compiled;
    regmatch_t groups[1 + MOST_CAPTURES];
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_ICASE) != 0)
        return false;
    bool matches = regexec(&compiled, text, COUNT_OF(groups), groups, 0) == 0;
    for (size_t i = 0; matches && captures && i < MOST_CAPTURES; i++)
        text_format(captures[i].text, sizeof captures[i].text, "%.*s",
                    (int)(groups[i + 1].rm_eo - groups[i + 1].rm_so),
                    text + MAX(groups[i + 1].rm_so, 0));
    regfree(&compiled);
    return matches;
}

/* Whether the line names a frame. If that is in the user's own code, it becomes the `place`. */
static bool read_frame(const char *line, Label *place)
{
    Capture parts[MOST_CAPTURES];
    if (!(strstr(line, "File \"") && output_matches(line, PYTHON_FRAME, parts)) &&
        !(strstr(line, ".py:") && output_matches(line, RICH_FRAME, parts)))
        return false;
    if (text_ends_with(parts[0].text, ".py") && !output_matches(parts[0].text, LIBRARY_FILE, NULL))
        *place = text_label("%s, line %s", path_name(parts[0].text).text, parts[1].text);
    return true;
}

/* Whether the line names an exception: "KeyError: 'a'", "AssertionError", "socket.timeout: timed
 * out". */
static bool names_exception(const char *line)
{
    size_t length = strspn(line, NAME_LETTERS);
    return length && (!line[length] || line[length] == ':') &&
           (isupper((unsigned char)*line) || memchr(line, '.', length));
}

static void begin(Reader *reader, const char *line, size_t index)
{
    const char *before = reader->previous;
    const Exception *last = &reader->found;
    bool is_chained = text_starts_with(before, "The above exception was the direct cause") ||
                      text_starts_with(before, "During handling of the above exception");
    reader->coming = (Exception){.first = index};
    if (is_chained)
        TEXT_COPY(reader->coming.cause, *last->cause ? last->cause : last->text);
    else
        reader->is_reported_only = text_starts_with(before, "Exception ignored") ||
                                   text_starts_with(before, "Exception in thread") ||
                                   text_starts_with(before, "--- Logging error");
    /* A DataLoader prints its worker's traceback inside the message of its own exception. */
    if (text_starts_with(line, "Original " HEADING))
        reader->coming.place = last->place;
    reader->is_wrapped = (unsigned char)*line > 0x7F;
    reader->state = IN_FRAMES;
}

static void complete(Reader *reader, const char *line, size_t index)
{
    Exception *coming = &reader->coming;
    reader->state = reader->is_reported_only ? BETWEEN : IN_MESSAGE;
    if (reader->is_reported_only) {
        /* A traceback that directly follows the real one does not count as further output from the
         * script. */
        if (coming->first <= reader->found.end + 1)
            reader->found.end = index + 1;
        return;
    }
    TEXT_COPY(coming->text, line);
    coming->end = index + 1;
    /* A pool of processes raises its worker's exception again. The worker's traceback is the one
     * that has the place. */
    if (*coming->cause && text_starts_with(line, coming->cause)) {
        coming->cause[0] = '\0';
        coming->place = *reader->found.place.text ? reader->found.place : coming->place;
    }
    reader->found = *coming;
}

/* The later lines of a message look like any other output. So a line is taken only if it is
 * indented, or follows an unfinished line. */
static void extend_message(Reader *reader, const char *line, size_t index)
{
    Exception *found = &reader->found;
    const char *words = line + strspn(line, " \t");
    bool is_unfinished = text_ends_with(text_trim(found->text), ":") ||
                         (reader->is_wrapped && text_ends_with(reader->previous, " "));
    if (!is_unfinished && (words == line || !*words || text_starts_with(words, "+-"))) {
        reader->state = BETWEEN;
    } else if (*words) {
        text_append(found->text, sizeof found->text, " %s", words);
        found->end = index + 1;
    }
}

static void read_line(Reader *reader, const char *line, size_t index)
{
    Label place = {""};
    if (strstr(line, HEADING)) {
        begin(reader, line, index);
    } else if (text_starts_with(line, FAULT_HEADING)) {
        reader->found = (Exception){.first = index, .end = index + 1};
        TEXT_COPY(reader->found.text, line);
        reader->state = IN_FAULT;
    } else if (reader->state == IN_FAULT) {
        if (read_frame(line, &place) && !*reader->found.place.text)
            reader->found.place = place;
        reader->found.end = index + 1;
    } else if (read_frame(line, &place)) {
        if (reader->state != IN_FRAMES) /* a syntax error has no heading */
            begin(reader, line, index);
        reader->coming.place = *place.text ? place : reader->coming.place;
    } else if (reader->state == IN_FRAMES && names_exception(line)) {
        complete(reader, line, index);
    } else if (reader->state == IN_MESSAGE) {
        extend_message(reader, line, index);
    }
    reader->previous = *line ? line : reader->previous;
}

/* An exception group's lines have a margin, which is wider for its members. */
static const char *after_margin(const char *line)
{
    size_t spaces = strspn(line, " ");
    return spaces >= 2 && text_starts_with(line + spaces, "| ") ? line + spaces + 2 : line;
}

static Exception find_of_rank(const OutputLine *lines, size_t count, int rank)
{
    Reader reader = {.previous = ""};
    for (size_t i = 0; i < count; i++)
        if (lines[i].rank == rank)
            read_line(&reader, after_margin(lines[i].text), i);
    reader.found.rank = rank;
    return reader.found;
}

Exception traceback_find(const OutputLine *lines, size_t count)
{
    Exception best = find_of_rank(lines, count, NOT_OF_A_RANK);
    int seen[MOST_RANKS];
    size_t ranks = 0;
    for (size_t i = 0; i < count && ranks < MOST_RANKS; i++) {
        size_t known = 0;
        while (known < ranks && seen[known] != lines[i].rank)
            known++;
        if (known < ranks || lines[i].rank == NOT_OF_A_RANK)
            continue;
        Exception own = find_of_rank(lines, count, seen[ranks++] = lines[i].rank);
        if (*own.text && own.end > best.end && best.rank == NOT_OF_A_RANK &&
            !output_matches(own.text, LOSS_OF_A_RANK, NULL))
            best = own;
    }
    return best;
}
