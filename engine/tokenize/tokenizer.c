#include "engine/tokenize/tokenizer.h"

#include <stdlib.h>

#include "engine/base/text.h"
#include "engine/base/text_file.h"

enum {
    USUAL_PIECES = 8000,
    MOST_WORDS = 1 << 22,
    VOCABULARY_FILE_LIMIT = 1 << 28,
    MOST_SAMPLED = 2000000,
    LONGEST_SENTENCE = 4000
};
enum { UNKNOWN, START, END, SPECIALS };
static const char *const special_names[SPECIALS] = {"<unk>", "<s>", "</s>"};

static void append_to(void *buffer, const void *bytes, size_t length)
{
    if (length)
        buffer_append(buffer, bytes, length);
}

static PiecesSink into(Buffer *buffer)
{
    return (PiecesSink){append_to, buffer};
}

static bool load_module(Tokenizer *t, Error *error)
{
    return (t->module = module_load(
                module_find("stoker-sentencepiece.so").text, sizeof(PiecesModule),
                "with SentencePiece (Debian: libsentencepiece-dev) to have subwords", error));
}

static bool open_pieces(Tokenizer *t, const char *name, Error *error)
{
    if (t->model.failed)
        return error_memory(error);
    if (!(t->pieces = t->module->open(t->model.data, t->model.length, &t->shape)))
        return error_input(error, "%s is not a SentencePiece model", name);
    t->shape.start = t->shape.start < 0 ? t->shape.size++ : t->shape.start;
    t->shape.end = t->shape.end < 0 ? t->shape.size++ : t->shape.end;
    return true;
}

/* Trains on a sample of the sentences with `train`, which fills `learnt`. */
static bool train_on_sample(PiecesTrainer train, int64_t size, const char *const *sentences,
                            size_t count, Buffer *learnt, Error *error)
{
    size_t sampled = MIN(count, MOST_SAMPLED);
    const char **sample = memory_array(sampled, sizeof *sample, error);
    for (size_t i = 0; sample && i < sampled; i++)
        sample[i] = sentences[i * count / sampled];
    Buffer reason = {0};
    bool ok = sample &&
              train(sample, sampled, size ? (int)size : USUAL_PIECES, into(learnt), into(&reason));
    /* The library's message starts with its own failed condition, in brackets. */
    const char *said = reason.data ? reason.data : "out of memory", *bracket = strstr(said, "] ");
    if (!ok)
        error_set(error, ERROR_INPUT,
                  "SentencePiece cannot learn this text; see data.vocab_size: %s",
                  bracket ? bracket + 2 : said);
    buffer_free(&reason);
    free((void *)sample);
    return ok;
}

static bool train_pieces(Tokenizer *t, int64_t size, const char *const *sentences, size_t count,
                         Error *error)
{
    return train_on_sample(t->module->train, size, sentences, count, &t->model, error) &&
           open_pieces(t, "what was learnt", error);
}

/* SentencePiece skips a long sentence, so a long line is given to it in parts. */
bool tokenizer_learn_pieces(const char *text, size_t length, int64_t size, Buffer *pieces,
                            Error *error)
{
    Tokenizer t = {0};
    Arena arena = {0};
    Buffer parts = {0};
    for (const char *at = text; at < text + length && !parts.failed; at += *at == '\n') {
        const char *start = at;
        while (*at && *at != '\n' && at - start < LONGEST_SENTENCE)
            text_next(&at);
        char *part = arena_alloc(&arena, (size_t)(at - start) + 1, 1);
        parts.failed = !part;
        if (part && at > start)
            buffer_append(&parts, &(char *){memcpy(part, start, (size_t)(at - start))},
                          sizeof part);
    }
    bool ok = (!parts.failed || error_memory(error)) && load_module(&t, error) &&
              train_on_sample(t.module->learn_pieces, size, (const char *const *)parts.data,
                              parts.length / sizeof(char *), pieces, error);
    buffer_free(&parts);
    arena_free(&arena);
    return ok && (!pieces->failed || error_memory(error));
}

/* Returns the text's next word; NULL at the end, and when memory is out. */
static const char *next_word(Tokenizer *t, const char **text)
{
    size_t length;
    const char *word = text_word(text, &length);
    buffer_truncate(&t->word, 0);
    if (word)
        buffer_append(&t->word, word, length);
    return word && !t->word.failed ? t->word.data : NULL;
}

static bool add_word(Tokenizer *t, const char *word, Error *error)
{
    if (dictionary_add(&t->words, word) == DICTIONARY_ABSENT)
        return error_memory(error);
    t->shape = (PiecesShape){(int32_t)t->words.count, UNKNOWN, START, END};
    return t->words.count <= MOST_WORDS ||
           error_input(error, "over %d words; set data.vocab_size", MOST_WORDS);
}

typedef struct Counted {
    size_t count, word;
} Counted;

static int commonest_first(const void *a, const void *b)
{
    const Counted *x = a, *y = b;
    return x->count != y->count ? (x->count < y->count ? 1 : -1)
                                : (x->word > y->word) - (x->word < y->word);
}

static bool count_words(Tokenizer *t, const DataSettings *settings, const char *const *sentences,
                        size_t count, Error *error)
{
    Dictionary seen = {0};
    Buffer counts = {0};
    for (size_t i = 0; i < count; i++) {
        for (const char *rest = sentences[i], *word;
             !counts.failed && (word = next_word(t, &rest));) {
            size_t number = dictionary_add(&seen, word);
            counts.failed = number == DICTIONARY_ABSENT;
            if (number == counts.length / sizeof(Counted))
                buffer_append(&counts, &(Counted){0, number}, sizeof(Counted));
            if (counts.data && !counts.failed)
                ((Counted *)counts.data)[number].count++;
        }
    }
    Counted *counted = (Counted *)counts.data;
    bool ok = !(counts.failed || t->word.failed) || error_memory(error);
    if (ok && counted)
        qsort(counted, seen.count, sizeof *counted, commonest_first);
    for (size_t i = 0;
         ok && counted && i < seen.count && counted[i].count >= (size_t)settings->min_count &&
         (!settings->vocab_size || t->shape.size < settings->vocab_size);
         i++)
        ok = add_word(t, seen.words[counted[i].word], error);
    dictionary_free(&seen);
    buffer_free(&counts);
    return ok &&
           (t->words.count > SPECIALS || error_input(error, "no word occurs data.min_count times"));
}

/* Reads the first word of each line, so that a list of words with their counts works too. */
static bool read_words(Tokenizer *t, const char *path, Error *error)
{
    Buffer text = {0};
    bool ok = text_file_read(path, VOCABULARY_FILE_LIMIT, &text, error);
    for (char *rest = text.data, *line; ok && (line = strsep(&rest, "\n"));) {
        const char *word = next_word(t, &(const char *){line});
        ok = !word || add_word(t, word, error);
    }
    buffer_free(&text);
    return ok;
}

bool tokenizer_learn(Tokenizer *t, const DataSettings *settings, const char *const *sentences,
                     size_t count, Error *error)
{
    const char *given = settings->vocab;
    if (text_equal(settings->tokenizer, "sentencepiece"))
        return load_module(t, error) &&
               (*given ? file_read(given, VOCABULARY_FILE_LIMIT, &t->model, error) &&
                             open_pieces(t, given, error)
                       : train_pieces(t, settings->vocab_size, sentences, count, error));
    for (size_t i = 0; i < SPECIALS; i++)
        if (!add_word(t, special_names[i], error))
            return false;
    return *given ? read_words(t, given, error) : count_words(t, settings, sentences, count, error);
}

static const char HEX[] = "0123456789abcdef";

json_t *tokenizer_save(const Tokenizer *t)
{
    if (!t->pieces)
        return json_pack("{so}", "words", json_from_words(&t->words));
    Buffer hex = {0};
    for (const uint8_t *byte = (uint8_t *)t->model.data;
         byte < (uint8_t *)t->model.data + t->model.length; byte++)
        buffer_append(&hex, (char[]){HEX[*byte >> 4], HEX[*byte & 15]}, 2);
    json_t *saved = hex.failed ? NULL : json_pack("{ss}", "sentencepiece", hex.data);
    buffer_free(&hex);
    return saved;
}

bool tokenizer_restore(Tokenizer *t, const json_t *saved, Error *error)
{
    const char *hex = json_text_at(saved, "sentencepiece");
    if (!*hex) {
        bool ok =
            json_to_words(&t->words, json_object_get(saved, "words")) && t->words.count >= SPECIALS;
        t->shape = (PiecesShape){(int32_t)t->words.count, UNKNOWN, START, END};
        return ok || error_input(error, "the vocabulary is damaged");
    }
    for (; hex[0] && hex[1]; hex += 2)
        buffer_append(
            &t->model,
            &(char){(char)((strchrnul(HEX, hex[0]) - HEX) << 4 | (strchrnul(HEX, hex[1]) - HEX))},
            1);
    return load_module(t, error) && open_pieces(t, "the run's vocabulary", error);
}

bool tokenizer_export(const Tokenizer *t, const char *folder, Error *error)
{
    Buffer words = {0};
    for (size_t i = 0; i < t->words.count; i++)
        buffer_printf(&words, "%s\n", t->words.words[i]);
    const Buffer *bytes = t->pieces ? &t->model : &words;
    bool ok = (!words.failed || error_memory(error)) &&
              file_replace(path_join(folder, t->pieces ? "sentencepiece.model" : "vocab.txt").text,
                           bytes->data, bytes->length, FILE_DURABLE, error);
    buffer_free(&words);
    return ok;
}

void tokenizer_free(Tokenizer *t)
{
    if (t->pieces)
        t->module->close(t->pieces);
    dictionary_free(&t->words);
    buffer_free(&t->word);
    buffer_free(&t->model);
}

void tokenizer_encode(Tokenizer *t, const char *text, Buffer *ids)
{
    if (t->pieces && !t->module->encode(t->pieces, text, into(ids)))
        ids->failed = true;
    for (const char *word; !t->pieces && (word = next_word(t, &text));) {
        size_t id = dictionary_find(&t->words, word);
        buffer_append(ids,
                      &(int32_t){id == DICTIONARY_ABSENT || id < SPECIALS ? UNKNOWN : (int32_t)id},
                      sizeof(int32_t));
    }
    ids->failed |= t->word.failed;
}

void tokenizer_decode(const Tokenizer *t, const int32_t *ids, size_t count, Buffer *text)
{
    buffer_extend(text, 0);
    if (t->pieces && !t->module->decode(t->pieces, ids, count, into(text)))
        text->failed = true;
    for (size_t i = 0; !t->pieces && i < count; i++)
        buffer_printf(text, "%s%s", i ? " " : "", t->words.words[ids[i]]);
}
