/* The settings in which runs differ. */
#include <stdlib.h>

#include "engine/run/list/recipe_lines.h"
#include "ui/views/panes.h"

/* A long path is cut at its start, because its end says more. */
static Label shown_value(const RecipeCursor *cursor)
{
    int skipped =
        *cursor->value == '"' && cursor->value[1] == '/' ? MAX(0, cursor->length - 60) : 0;
    return text_label("%.*s", cursor->length - skipped, cursor->value + skipped);
}

static Label value_of(const Watched *run, const char *key)
{
    RecipeCursor cursor = {.at = run->recipe.data ? run->recipe.data : ""};
    while (recipe_lines_next(&cursor))
        if (text_equal(cursor.key.text, key))
            return shown_value(&cursor);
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
                 recipe_lines_next(&cursor);) {
                if (!RESERVE(uses, capacity, pairs.count + 1))
                    break;
                uses[pairs.count] = 0;
                size_t pair = dictionary_add(
                    &pairs, path_format("%s=%s", cursor.key.text, shown_value(&cursor).text).text);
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
