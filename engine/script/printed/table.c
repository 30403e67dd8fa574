#include "engine/script/printed/table.h"

#define BORDERS "|,;"

/* Columns are divided by borders or wide gaps. In a header that has neither, every space divides
 * them. */
static bool has_dividers(const Tokens *tokens)
{
    for (size_t i = 1; i < tokens->count; i++)
        if (tokens->items[i].gap > 1 || token_is(&tokens->items[i], BORDERS))
            return true;
    return false;
}

static Column column_of(const Phrase *phrase)
{
    Column column = {0};
    if (phrase->count == 1)
        column.kinds = phrase->whole & WORD_COUNTER;
    if (column.kinds || !name_from_phrase(&column.name, phrase))
        column.name = (Name){0};
    return column;
}

/* A quick test, which saves most lines from the full check. */
static bool may_be_header(const Tokens *tokens)
{
    unsigned whole = 0, any = 0;
    for (const Token *token = tokens->items; token->kind != TOKEN_END; token++) {
        if (token->kind != TOKEN_WORD && !token_is(token, BORDERS "%"))
            return false;
        whole |= token->meaning.whole;
        any |= token->meaning.any;
    }
    return whole & WORD_COUNTER && any & WORD_DIRECTED;
}

bool table_read_header(Table *table, const Tokens *tokens)
{
    if (!may_be_header(tokens))
        return false;
    Table found = {0};
    bool by_phrases = has_dividers(tokens), has_counter = false;
    for (const Token *at = tokens->items; at->kind != TOKEN_END;) {
        Phrase phrase = {0};
        while (at->kind == TOKEN_WORD && (!phrase.count || (by_phrases && at->gap <= 1)))
            phrase_add(&phrase, at++);
        /* Where each word would be a column, a sentence must not pass for a header. */
        if (found.count == MOST_PRINTED || (!by_phrases && phrase.whole & WORD_PREPOSITION))
            return false;
        if (!phrase.count) {
            at++;
            continue;
        }
        found.columns[found.count] = column_of(&phrase);
        has_counter |= found.columns[found.count++].kinds;
    }
    if (has_counter)
        *table = found;
    return has_counter;
}

/* Finds one token for each column, up to any progress bar. Returns the token after them, or NULL if
 * the line is not a row of this table. */
static const Token *find_cells(const Table *table, const Tokens *tokens, const Token **cells)
{
    size_t count = 0;
    const Token *at = tokens->items;
    for (; at->kind != TOKEN_END && !(token_is(at, ":") && at[1].kind == TOKEN_BAR); at++) {
        if (token_is(at, BORDERS))
            continue;
        if (count == table->count || (at->kind == TOKEN_MARK && !token_is(at, "-")))
            return NULL;
        /* A word can fill a cell, but "epoch 3 loss 0.5" is not a row. */
        if (at->meaning.any & (WORD_COUNTER | WORD_DIRECTED) ||
            (table->columns[count].kinds && at->kind != TOKEN_NUMBER))
            return NULL;
        cells[count++] = at;
    }
    return count && count == table->count ? at : NULL;
}

bool table_read_row(const Table *table, PrintedLine *line, const Tokens *tokens)
{
    const Token *cells[MOST_PRINTED], *end = find_cells(table, tokens, cells);
    if (!end)
        return false;
    for (size_t i = 0; i < table->count; i++) {
        const Column *column = &table->columns[i];
        Count *counter = column->kinds & WORD_EPOCH ? &line->counters.epoch : &line->counters.step;
        if (column->kinds && !counter->found)
            *counter = count_of(cells[i]);
        else if (cells[i]->kind == TOKEN_NUMBER)
            line_add(line, &column->name, cells[i]);
    }
    if (end->kind != TOKEN_END && end[2].total)
        line->counters.bar = count_of(end + 2);
    return true;
}
