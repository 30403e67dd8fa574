/* Runs' settings as text that is quick to search, and the settings in which the runs differ. */
#include <stdlib.h>

#include "engine/base/secrets.h"
#include "engine/formats/run_files.h"
#include "engine/run/list/recipe_lines.h"
#include "engine/run/list/run_list.h"

enum { MOST_BYTES = 1 << 16 };

/* "--lr 0.1" and "--lr=0.1" both become lr=0.1. A flag with no value, such as "--amp", becomes
 * amp=true. A flag is left out if `recipe` has the value to which the script resolved it. */
static void add_flags(Buffer *settings, const char *command, const char *recipe)
{
    size_t length, next_length;
    for (const char *word; (word = text_word(&command, &length));) {
        const char *rest = command, *next = text_word(&rest, &next_length);
        if (length <= 2 || !text_starts_with(word, "--") ||
            strstr(recipe, text_label("\n%.*s = ", (int)strcspn(word + 2, "= "), word + 2).text))
            continue;
        buffer_printf(settings, "\n%.*s", (int)length - 2, word + 2);
        if (memchr(word, '=', length))
            continue;
        bool has_value = next && !text_starts_with(next, "--");
        buffer_printf(settings, "=%.*s", has_value ? (int)next_length : 4,
                      has_value ? next : "true");
    }
}

void run_settings_read(const char *run, Buffer *settings)
{
    Buffer text = {0};
    file_read_from(path_join(run, RUN_RECIPE).text, 0, MOST_BYTES, &text, &(Error){0});
    secrets_mask_text(&text);
    const char *recipe = text.data ? text.data : "";
    for (RecipeCursor cursor = {.at = recipe}; recipe_lines_next(&cursor);) {
        bool quoted = *cursor.value == '"' && cursor.length >= 2;
        if (text_equal(cursor.key.text, "command"))
            add_flags(settings,
                      path_format("%.*s", cursor.length - 2 * quoted, cursor.value + quoted).text,
                      recipe);
        buffer_add(settings, "\n");
        buffer_add(settings, cursor.key.text);
        buffer_add(settings, "=");
        buffer_append(settings, cursor.value + quoted, (size_t)(cursor.length - 2 * quoted));
    }
    buffer_add(settings, "\n");
    buffer_free(&text);
}

/* Returns the start of the value of a whole key, or else of a key's last part; or NULL. */
static const char *find_value(const char *settings, const char *key)
{
    Label wanted = text_label("\n%s=", key);
    const char *found = strstr(settings, wanted.text);
    wanted.text[0] = '.';
    found = found ? found : strstr(settings, wanted.text);
    return found ? found + strlen(wanted.text) : NULL;
}

Label run_settings_value(const char *settings, const char *key, bool whole)
{
    Label flag = text_label("%s", key), shown;
    for (char *at = flag.text; (at = strchr(at, '_'));) /* batch_size is also --batch-size */
        *at = '-';
    const char *found = find_value(settings, key);
    found = found ? found : find_value(settings, flag.text);
    const char *value = found ? found : "", *end = strchrnul(value, '\n');
    if (*value == '/' && (!whole || end - value >= (ptrdiff_t)sizeof shown.text))
        value = (const char *)memrchr(value, '/', (size_t)(end - value)) + 1;
    text_printable(shown.text, sizeof shown.text,
                   text_label("%.*s", (int)(end - value), value).text);
    return shown;
}

typedef struct KeyCount {
    const char *key;
    size_t place, values, runs;
} KeyCount;

typedef struct Tally {
    Dictionary keys, pairs;
    KeyCount *counts;
    size_t capacity;
} Tally;

static void count_pair(Tally *tally, const char *line, size_t length)
{
    char pair[2 * sizeof(Label)];
    *(char *)mempcpy(pair, line, MIN(length, sizeof pair - 1)) = '\0';
    size_t pairs = tally->pairs.count, keys = tally->keys.count;
    dictionary_add(&tally->pairs, pair);
    *strchrnul(pair, '=') = '\0';
    size_t key = RESERVE(tally->counts, tally->capacity, keys + 1)
                     ? dictionary_add(&tally->keys, pair)
                     : DICTIONARY_ABSENT;
    if (key == DICTIONARY_ABSENT)
        return;
    if (key == keys)
        tally->counts[key] = (KeyCount){tally->keys.words[key], .place = key};
    tally->counts[key].values += tally->pairs.count > pairs;
    tally->counts[key].runs++;
}

static int most_varied_first(const void *left, const void *right)
{
    const KeyCount *a = left, *b = right;
    return a->values != b->values ? (a->values < b->values) - (a->values > b->values)
                                  : (a->place > b->place) - (a->place < b->place);
}

/* When runs are of different kinds, a setting that some of them lack is not a difference worth
 * showing. */
static bool is_of_one_kind(const Tally *tally, size_t runs)
{
    for (size_t i = 0; i < tally->keys.count; i++)
        if (text_ends_with(tally->counts[i].key, ".kind") &&
            (tally->counts[i].values > 1 || tally->counts[i].runs < runs))
            return false;
    return true;
}

void run_settings_compare(RunList *list)
{
    Tally tally = {0};
    size_t runs = 0;
    for (size_t row = 0; row < list->shown_here; row++) {
        const char *line = run_list_entry(list, row)->settings;
        runs += *line && line[1];
        for (const char *end; *line && *++line && (end = strchr(line, '\n')); line = end)
            count_pair(&tally, line, (size_t)(end - line));
    }
    bool alike = is_of_one_kind(&tally, runs);
    for (size_t i = 0; i < tally.keys.count; i++)
        tally.counts[i].values += alike && tally.counts[i].runs < runs;
    if (tally.keys.count)
        qsort(tally.counts, tally.keys.count, sizeof *tally.counts, most_varied_first);
    dictionary_free(&list->differing);
    for (size_t i = 0; i < tally.keys.count && tally.counts[i].values > 1; i++)
        if (!text_among(tally.counts[i].key, "name|note|command|folder"))
            dictionary_add(&list->differing, tally.counts[i].key);
    free(tally.counts);
    dictionary_free(&tally.keys);
    dictionary_free(&tally.pairs);
}

const char *run_settings_heading(const Dictionary *keys, size_t index)
{
    const char *key = keys->words[index], *dot = strrchr(key, '.');
    for (size_t i = 0; dot && i < keys->count; i++)
        if (i != index && text_ends_with(keys->words[i], dot))
            return key;
    return dot && !text_equal(dot, ".kind") ? dot + 1 : key;
}
