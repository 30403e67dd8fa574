#include "engine/models/bert/documents.h"

#include <stdlib.h>

typedef enum LineKind { LINE_TEXT, LINE_BLANK, LINE_TITLE, LINE_SUBTITLE } LineKind;

static LineKind line_kind(const char *line)
{
    line += strspn(line, " \t");
    size_t length = strcspn(line, "\n");
    while (length > 0 && strchr(" \t", line[length - 1]))
        length--;
    if (!length)
        return LINE_BLANK;
    if (length < 5 || line[0] != '=' || line[length - 1] != '=')
        return LINE_TEXT;
    return line[1 + strspn(line + 1, " ")] == '=' ? LINE_SUBTITLE : LINE_TITLE;
}

/* Finds the kind of line that separates this text's documents. Titles count only if they do so at
 * least twice. */
static LineKind find_divider(const char *text)
{
    size_t gaps[LINE_SUBTITLE + 1] = {0};
    bool pending[LINE_SUBTITLE + 1] = {0}, begun = false;
    for (const char *line = text; *line; line = strchrnul(line, '\n'), line += *line != '\0') {
        LineKind kind = line_kind(line);
        pending[kind] = begun;
        for (LineKind i = LINE_BLANK; kind == LINE_TEXT && i <= LINE_TITLE; i++) {
            gaps[i] += pending[i];
            pending[i] = false;
        }
        begun |= kind == LINE_TEXT;
    }
    return gaps[LINE_TITLE] > 1 ? LINE_TITLE : gaps[LINE_BLANK] ? LINE_BLANK : LINE_TEXT;
}

static void push(Documents *documents, size_t **items, size_t *count, size_t *capacity,
                 size_t value)
{
    if (memory_reserve(items, capacity, *count + 1, sizeof value))
        (*items)[(*count)++] = value;
    else
        documents->failed = true;
}

static void add_sentences(Documents *d, const TokenizedText *tokenized, size_t first,
                          size_t longest)
{
    bool ended = true;
    for (size_t at = first, start = first; at < tokenized_length(tokenized); at++) {
        bool mark = text_among(pipeline_token(tokenized->pipeline, *tokenized_ids(tokenized, at)),
                               ".|!|?|。|！|？");
        if (at == first || (ended && !mark) || at - start == longest)
            push(d, &d->sentences, &d->sentence_count, &d->sentence_capacity, start = at);
        ended = mark;
    }
}

const char *documents_add(Documents *documents, TokenizedText *tokenized, char *text,
                          size_t longest, Error *error)
{
    LineKind divider = find_divider(text);
    bool fresh = true;
    for (char *line; (line = strsep(&text, "\n"));) {
        LineKind kind = line_kind(line);
        size_t first = tokenized_length(tokenized);
        fresh |= kind == divider;
        if (kind == LINE_TEXT && !tokenized_add(tokenized, line, error))
            return NULL;
        if (tokenized_length(tokenized) == first)
            continue;
        if (fresh)
            push(documents, &documents->starts, &documents->count, &documents->capacity,
                 documents->sentence_count);
        fresh = false;
        add_sentences(documents, tokenized, first, longest);
    }
    if (documents->failed && !error_memory(error))
        return NULL;
    return divider == LINE_TITLE   ? "under titles"
           : divider == LINE_BLANK ? "between blank lines"
                                   : "a line each";
}

void documents_free(Documents *documents)
{
    free(documents->sentences);
    free(documents->starts);
    *documents = (Documents){0};
}
