/* Encodes a log's text into its cache. A cell is looked up by a 64-bit hash of its slot and its raw
 * text, so a value is trimmed and normalized only when it first occurs. With 40 million distinct
 * values, one log in 20,000 has two values that share a hash, and so an id. */
#include <math.h>
#include <stdlib.h>

#include "engine/base/crc32c.h"
#include "engine/base/machine.h"
#include "engine/base/random.h"
#include "engine/data/columns/column_cells.h"
#include "engine/data/fields/log.h"
#include "engine/data/values/cell.h"

enum { FIRST_ENTRIES = 1 << 12, WRITTEN_AT_ONCE = 1 << 20, LONGEST_REMEMBERED_COUNT = 5 };
#define PROGRESS_SECONDS 0.25
#define LARGEST_FLOAT 1e38

typedef struct __attribute__((packed, aligned(4))) Entry {
    uint64_t key; /* 0: empty */
    uint32_t word;
} Entry;

typedef struct Encoder {
    Lines *lines;
    const Slot *slots;
    const DataSettings *settings;
    Entry *entries;
    size_t entry_count, used;
    uint64_t *keys; /* the hashes of the current row's cells */
    Buffer rows, words, spelt;
    LogTrailer about;
} Encoder;

/* Hashes a text, and may read up to seven bytes past it. A bucket's raw text and its word have
 * different salts. */
static uint64_t key_of(uint64_t salt, const char *text, size_t length)
{
    uint64_t key = salt * 0xD1B54A32D192ED03U + length, piece;
    for (; length > sizeof piece; text += sizeof piece, length -= sizeof piece) {
        memcpy(&piece, text, sizeof piece);
        key = random_bits(key, piece);
    }
    memcpy(&piece, text, sizeof piece);
    key = random_bits(key, length ? piece << (64 - 8 * length) >> (64 - 8 * length) : 0);
    return key ? key : 1;
}

static Entry *entry_for(const Encoder *e, uint64_t key)
{
    size_t at = key & (e->entry_count - 1);
    while (e->entries[at].key != key && e->entries[at].key)
        at = (at + 1) & (e->entry_count - 1);
    return &e->entries[at];
}

static bool make_room(Encoder *e, size_t more, Error *error)
{
    Entry *old = e->entries;
    size_t old_count = e->entry_count;
    if (3 * (e->used + more) < 2 * old_count)
        return true;
    if (e->used > INT32_MAX)
        return error_input(error,
                           "%s has too many distinct values; list the largest columns in data.hash",
                           e->lines->sample.path);
    size_t count = MAX(FIRST_ENTRIES, 2 * old_count);
    while (3 * (e->used + more) >= 2 * count)
        count *= 2;
    Entry *entries = memory_array(count, sizeof(Entry), error);
    if (!entries)
        return false;
    memory_prefer_huge_pages(entries, count * sizeof(Entry));
    e->entries = entries;
    e->entry_count = count;
    for (size_t i = 0; i < old_count; i++)
        if (old[i].key)
            *entry_for(e, old[i].key) = old[i];
    free(old);
    return true;
}

/* Returns the cell's trimmed text, which lies in e->spelt, or "" if it is missing. In libsvm, a
 * category `id:1` gives its id, and a number `id:value` gives its value. */
static char *decode(Encoder *e, const Cell *cell, SlotKind kind)
{
    bool numeric = kind == SLOT_NUMBER || kind == SLOT_BUCKET;
    buffer_truncate(&e->spelt, 0);
    buffer_append(&e->spelt, cell->text, cell->length);
    if (e->spelt.failed)
        return "";
    text_plain_spaces(e->spelt.data);
    char *text = text_trim(e->spelt.data), *colon = e->lines->libsvm ? strrchr(text, ':') : NULL;
    double value;
    if (colon && numeric)
        text = colon + 1;
    else if (colon && cell_number(colon + 1, '.', &value) && value == 1)
        *colon = '\0';
    const Sheet *sample = &e->lines->sample;
    if (missing_lists_text(&e->settings->missing, text, sample->decimal))
        return "";
    return (numeric ? cell_is_missing_number : cell_is_missing)(text) ? "" : text;
}

static bool read_number(Encoder *e, size_t slot, double *value, Error *error)
{
    const Sheet *sample = &e->lines->sample;
    const Cell *cell = &e->lines->row.cells[e->slots[slot].column];
    size_t digits = 0;
    for (*value = 0; digits < MIN(cell->length, 15) && (unsigned)(cell->text[digits] - '0') <= 9;
         digits++)
        *value = *value * 10 + (cell->text[digits] - '0');
    if (digits && digits == cell->length && !e->settings->missing.count)
        return true;
    const char *text = cell->length ? decode(e, cell, SLOT_NUMBER) : "";
    *value = NAN;
    bool ok = !*text ||
              (quantity_parse_plain(text, sheet_decimal(sample, e->slots[slot].column), value) &&
               fabs(*value) < LARGEST_FLOAT);
    if (ok && missing_lists_number(&e->settings->missing, *value))
        *value = NAN;
    return ok ||
           error_input(error,
                       "%s:%zu: column \"%s\" holds \"%s\", which is not a number; fix it, or list "
                       "it in data.missing",
                       sample->path, e->lines->line,
                       text_excerpt(sample->names.words[e->slots[slot].column]).text,
                       text_excerpt(text).text);
}

/* Returns the word that a slot's cell stands for, or NULL on failure. */
static const char *word_for(Encoder *e, size_t slot, Label *spare, Error *error)
{
    SlotKind kind = e->slots[slot].kind;
    double value;
    if (kind == SLOT_BUCKET) {
        if (!read_number(e, slot, &value, error))
            return NULL;
        *spare = text_label("%.9g", (value > 2 ? floor(log(value) * log(value)) : value) + 0.0);
        return isnan(value) ? "" : spare->text;
    }
    const char *word = cell_category(decode(e, &e->lines->row.cells[e->slots[slot].column], kind),
                                     e->lines->sample.decimal, spare);
    if (kind != SLOT_HASH || !*word)
        return word;
    uint64_t bucket =
        random_bits(crc32c(0, word, strlen(word)), 0) % (uint64_t)e->settings->hash_size;
    char *digit = spare->text + sizeof spare->text - 1;
    for (*digit = '\0'; bucket || !*digit; bucket /= 10)
        *--digit = (char)('0' + bucket % 10);
    return digit;
}

static bool add_word(Encoder *e, size_t slot, uint32_t *number, Error *error)
{
    Label spare;
    const char *word = word_for(e, slot, &spare, error);
    if (!word)
        return false;
    SlotKind kind = e->slots[slot].kind;
    size_t start = e->words.length, length = strlen(word);
    buffer_append(&e->words, &(uint16_t){(uint16_t)slot}, sizeof(uint16_t));
    buffer_append(&e->words, word, length);
    buffer_append(&e->words, &(uint64_t){0}, sizeof(uint64_t));
    if (e->words.failed || e->spelt.failed)
        return error_memory(error);
    bool derived = kind == SLOT_BUCKET || kind == SLOT_HASH;
    uint64_t key = key_of(slot + (derived ? LOG_MOST_SLOTS : 0),
                          e->words.data + start + sizeof(uint16_t), length);
    Entry *entry = entry_for(e, key);
    buffer_truncate(&e->words, entry->key ? start : start + sizeof(uint16_t) + length + 1);
    if (!entry->key) {
        *entry = (Entry){key, (uint32_t)e->about.words++};
        e->used++;
    }
    *number = entry->word;
    /* Buckets and hashes exist to bound memory, so only their short raw values are remembered. */
    if (key != e->keys[slot] && (!derived || e->lines->row.cells[e->slots[slot].column].length <=
                                                 LONGEST_REMEMBERED_COUNT - (kind == SLOT_HASH))) {
        *entry_for(e, e->keys[slot]) = (Entry){e->keys[slot], *number};
        e->used++;
    }
    return true;
}

static bool encode_row(Encoder *e, size_t count, Error *error)
{
    uint32_t *row = (uint32_t *)buffer_extend(&e->rows, (count + 1) * sizeof *row);
    if (!row)
        return error_memory(error);
    if (e->lines->line > UINT32_MAX)
        return error_input(error, "%s has over %u lines", e->lines->sample.path, UINT32_MAX);
    if (!make_room(e, 2 * count, error))
        return false;
    *row++ = (uint32_t)e->lines->line;
    for (size_t slot = 0; slot < count; slot++) {
        const Cell *cell = &e->lines->row.cells[e->slots[slot].column];
        e->keys[slot] = key_of(slot, cell->text, cell->length);
        __builtin_prefetch(&e->entries[e->keys[slot] & (e->entry_count - 1)]);
    }
    for (size_t slot = 0; slot < count; slot++) {
        double value;
        if (e->slots[slot].kind == SLOT_NUMBER) {
            if (!read_number(e, slot, &value, error))
                return false;
            memcpy(&row[slot], &(float){(float)value}, sizeof(float));
            continue;
        }
        const Entry *entry = entry_for(e, e->keys[slot]);
        row[slot] = entry->word;
        if (!entry->key && !add_word(e, slot, &row[slot], error))
            return false;
    }
    e->about.rows++;
    return true;
}

static bool write_out(File *file, Encoder *e, Buffer *bytes, Error *error)
{
    e->about.crc = crc32c(e->about.crc, bytes->data, bytes->length);
    bool ok = file_write(file, bytes->data, bytes->length, error) || log_blame_cache(error);
    buffer_truncate(bytes, 0);
    return ok;
}

static bool encode_rows(File *file, Encoder *e, size_t count, const Source *source, Error *error)
{
    double told = machine_clock();
    while (lines_next(e->lines, error)) {
        if (!encode_row(e, count, error))
            return false;
        if (e->rows.length < WRITTEN_AT_ONCE)
            continue;
        if (!write_out(file, e, &e->rows, error))
            return false;
        if (machine_clock() - told >= PROGRESS_SECONDS) {
            told = machine_clock();
            source_progress(source, e->lines->sample.path, lines_share(e->lines), e->about.rows);
        }
    }
    return error->kind == ERROR_NONE && write_out(file, e, &e->rows, error);
}

bool log_encode(File *file, Lines *lines, const Slot *slots, size_t count, const Source *source,
                uint64_t stamp, Error *error)
{
    Encoder e = {lines, slots, &source->recipe->data, .about.stamp = stamp};
    bool ok = (e.keys = memory_array(count, sizeof *e.keys, error)) &&
              encode_rows(file, &e, count, source, error);
    e.about.word_bytes = e.words.length;
    e.about.text_length = lines->stream.length;
    e.about.text_crc = lines->stream.crc;
    e.about.return_line = lines->stream.decoding.return_line;
    e.about.odd_bytes = lines->odd_lines.length;
    ok =
        ok && write_out(file, &e, &e.words, error) && write_out(file, &e, &lines->odd_lines, error);
    e.about.crc = crc32c(e.about.crc, &e.about, sizeof e.about - sizeof e.about.crc);
    ok = ok && (file_write(file, &e.about, sizeof e.about, error) || log_blame_cache(error));
    free(e.entries);
    free(e.keys);
    buffer_free(&e.rows);
    buffer_free(&e.words);
    buffer_free(&e.spelt);
    return ok;
}
