/* The settings in which runs differ, from their recipes as Stoker writes them: a setting a line. */
#include <stdlib.h>

#include "ui/views/panes.h"

typedef struct RecipeCursor {
    const char *at;
    Label section, key, value;
} RecipeCursor;

static bool next_setting(RecipeCursor *cursor)
{
    while (*cursor->at) {
        const char *line = cursor->at + strspn(cursor->at, " "), *end = strchrnul(line, '\n');
        const char *equals = memmem(line, (size_t)(end - line), " = ", 3);
        cursor->at = end + (*end != '\0');
        if (!equals || *line == '#')
            continue;
        if (end[-1] == '{') {
            cursor->section = text_label("%.*s.", (int)(equals - line), line);
            continue;
        }
        cursor->key = text_label("%s%.*s", cursor->section.text, (int)(equals - line), line);
        const char *value = equals + 3;
        int length = (int)MAX(end - 1 - value, 0);
        /* Of a long path, the end tells more. */
        int skipped = *value == '"' && value[1] == '/' ? MAX(0, length - 60) : 0;
        cursor->value = text_label("%.*s", length - skipped, value + skipped);
        return true;
    }
    return false;
}

static Label value_of(const Watched *run, const char *key)
{
    RecipeCursor cursor = {.at = run->recipe.data ? run->recipe.data : ""};
    while (next_setting(&cursor))
        if (text_equal(cursor.key.text, key))
            return cursor.value;
    return (Label){"-"};
}

Differences differences_find(const Watchlist *watchlist)
{
    Differences differences = {.watchlist = watchlist};
    for (size_t i = 0; i < watchlist->count && differences.count < COUNT_OF(differences.runs); i++)
        if (*watched_recipe(watchlist->runs[i]))
            differences.runs[differences.count++] = i;
    Dictionary pairs = {0};
    size_t *uses = NULL, capacity = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < differences.count; i++) {
            for (RecipeCursor cursor = {.at = watchlist->runs[differences.runs[i]]->recipe.data};
                 next_setting(&cursor);) {
                if (!RESERVE(uses, capacity, pairs.count + 1))
                    break;
                uses[pairs.count] = 0;
                size_t pair = dictionary_add(
                    &pairs, path_format("%s=%s", cursor.key.text, cursor.value.text).text);
                if (pair != DICTIONARY_ABSENT && !pass)
                    uses[pair]++;
                else if (pair != DICTIONARY_ABSENT && uses[pair] < differences.count)
                    dictionary_add(&differences.keys, cursor.key.text);
            }
        }
    }
    free(uses);
    dictionary_free(&pairs);
    return differences;
}

static TableCell difference_cell(const void *context, size_t row, size_t column)
{
    const Differences *differences = context;
    size_t index = column ? differences->runs[column - 1] : 0;
    const Watched *run = column ? differences->watchlist->runs[index] : NULL;
    if (row == TABLE_HEADING)
        return (TableCell){run ? run->name : (Label){""},
                           run ? style_of_series(index) : STYLE_PLAIN, true};
    const char *key = differences->keys.words[row];
    return (TableCell){run ? value_of(run, key) : text_label("%s", key), STYLE_PLAIN, true};
}

Table differences_table(const Differences *differences)
{
    return (Table){.rows = differences->keys.count,
                   .columns = 1 + differences->count,
                   .cell = difference_cell,
                   .context = differences,
                   .widest = 32};
}
