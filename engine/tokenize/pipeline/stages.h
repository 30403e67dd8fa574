/* The inside of a Pipeline. A text goes through these stages, in this order:
 *
 *   added_tokens.c            extracts the added tokens that are matched in the raw text
 *   steps/normalizers.c       rewrites the text between those tokens
 *   added_tokens.c            extracts the added tokens that are matched in the normalized text
 *   steps/pre_tokenizers.c    splits the rest into words
 *   steps/models.c            turns each word into ids, by BPE, Unigram or WordPiece
 *
 * Each stage has a `_read` function that takes its part of the tokenizer.json. The code in files/
 * finds that description among a model's files, and writes it out again. */
#ifndef STOKER_TOKENIZE_PIPELINE_STAGES_H
#define STOKER_TOKENIZE_PIPELINE_STAGES_H

#include "engine/base/text.h"
#include "engine/tokenize/pipeline/pattern.h"
#include "engine/tokenize/pipeline/trie.h"
#include "engine/tokenize/pipeline/vocabulary.h"

/* The tokenizer_class under which Transformers follows a tokenizer.json as it is written. */
#define GENERIC_CLASS "PreTrainedTokenizerFast"
#define SPACE_MARK "\xE2\x96\x81" /* U+2581, which SentencePiece writes for a space */
#define WORDPIECE_USUAL_PREFIX "##"

enum { MOST_STEPS = 8, LONGEST_INSERT = 64, WORDPIECE_USUAL_LONGEST_WORD = 100 };

/* One normalizer, pre-tokenizer or decoder. Each kind uses only some of the fields. */
typedef struct Step {
    const struct StepKind *kind;
    json_t *json; /* the step's settings, from the tokenizer.json */
    Pattern *pattern;
    const char *text;
    Buffer table;
    int mode; /* a choice or a set of flags, whose meaning is up to the kind */
    bool inverted, splits;
} Step;

typedef struct Steps {
    Step at[MOST_STEPS];
    size_t count;
} Steps;

/* The state of one call of pipeline_encode. */
typedef struct Encoding {
    const Pipeline *pipeline;
    Buffer *ids, *spans;
    bool keeps_origins; /* rewritten text must remember where each byte came from */
    Matcher matcher;
    Draft normalized[2], words[MOST_STEPS];
    Buffer symbols, queue, scratch;
    Error *error;
} Encoding;

/* A row of a stage's table. A row has `normalize`, `split` or `decode`, according to its stage. */
typedef struct StepKind {
    const char *type;
    bool (*read)(Step *step, Error *error); /* may be NULL */
    bool (*normalize)(const Step *step, Encoding *encoding, AlignedText text, Draft *out);
    bool (*split)(const Step *step, Encoding *encoding, AlignedText text);
    void (*decode)(const Step *step, AlignedText token, size_t index, Buffer *out);
    int mode; /* the first value of Step.mode */
} StepKind;

/* A row of the table of models. */
typedef struct TokenModelKind {
    const char *type;
    /* Fills the pipeline's vocabulary and its `model`. */
    bool (*read)(Pipeline *pipeline, const json_t *json, Error *error);
    bool (*encode)(Encoding *encoding, AlignedText word);
    void (*release)(void *model);
    bool takes_bytes; /* it may follow the ByteLevel pre-tokenizer */
} TokenModelKind;

/* Two added tokens can get one id, as they do in Transformers when a vocab.txt repeats a line. The
 * later token then displaces the earlier, which is not extracted from texts, unless the config has
 * this flag. */
#define KEEPS_DISPLACED "keeps_displaced_tokens"

typedef struct AddedToken {
    int32_t id;
    size_t order;     /* among the added tokens, as the files list them */
    json_t *settings; /* its entry in the config's added_tokens_decoder */
    bool special, single_word, lstrip, rstrip, normalized;
} AddedToken;

struct Pipeline {
    char *source; /* the text of the tokenizer.json */
    json_t *config;
    Vocabulary vocabulary; /* the model's own tokens */
    Vocabulary added_texts;
    Vocabulary normalized_texts; /* the added tokens that normalizing changes, as they decode */
    AddedToken *added;           /* sorted by id, and then by order */
    size_t added_count;
    Trie raw_trie, normalized_trie; /* from an added token's text to its index in `added` */
    bool splits_special;            /* special tokens in a text are taken for plain text */
    Steps normalizers, pre_tokenizers, decoders;
    bool byte_level;  /* the model sees bytes, not characters */
    bool marks_first; /* a step treats the text's first word differently */
    const TokenModelKind *model_kind;
    void *model;
    PostProcessor post_processor;
};

static inline bool json_flag_at(const json_t *object, const char *key, bool otherwise)
{
    const json_t *value = json_object_get(object, key);
    return json_is_boolean(value) ? json_is_true(value) : otherwise;
}

static inline bool json_has(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return value && !json_is_null(value);
}

/* pipeline.c */
typedef struct Stage {
    const char *key;  /* the stage's key in a tokenizer.json */
    const char *list; /* the key of the list of steps in a Sequence */
    const StepKind *kinds;
    size_t kind_count;
} Stage;

bool steps_read(Steps *steps, const Stage *stage, const json_t *root, Error *error);
/* Sets step->text from a key of the step's settings. */
bool step_read_text(Step *step, const char *key, Error *error);
/* Like pipeline_parse. `model_type` comes from the model's config.json, and may be "". */
Pipeline *pipeline_build(const char *text, const json_t *config, const char *model_type,
                         Error *error);
/* Returns the pipeline's tokenizer.json as its tokenizer_class has rewritten it, or NULL. */
json_t *pipeline_description(const Pipeline *pipeline, Error *error);

/* encode.c */
void encoding_begin(Encoding *encoding, const Pipeline *pipeline, size_t length, Error *error);
void encoding_end(Encoding *encoding);

/* Adds a token, which was made from the bytes of `word` between `start` and `end`. This runs for
 * every token, so it writes the id itself while the buffer has room. */
static inline void encoding_add(Encoding *encoding, int32_t id, AlignedText word, size_t start,
                                size_t end)
{
    Buffer *ids = encoding->ids;
    if (ids->length + sizeof id < ids->capacity) {
        char *to = ids->data + ids->length;
        ids->length += sizeof id;
        *(char *)mempcpy(to, &id, sizeof id) = '\0';
    } else {
        buffer_append(ids, &id, sizeof id);
    }
    if (encoding->spans) {
        TokenSpan span = aligned_origin(word, start, end);
        buffer_append(encoding->spans, &span, sizeof span);
    }
}

/* added_tokens.c */
bool added_read(Pipeline *pipeline, const json_t *root, Error *error);
const AddedToken *added_by_id(const Pipeline *pipeline, int32_t id);
/* Adds the tokens of `trie` that are in the text, and hands the text between them to `rest`. */
bool added_extract(Encoding *encoding, const Trie *trie, AlignedText text,
                   bool (*rest)(Encoding *encoding, AlignedText text));

/* steps/normalizers.c */
bool normalizers_read(Pipeline *pipeline, const json_t *root, Error *error);
bool normalize(Encoding *encoding, AlignedText *text);

/* steps/unicode_forms.c: the step's mode holds utf8proc's options. */
bool unicode_forms_normalize(const Step *step, Encoding *encoding, AlignedText text, Draft *out);

/* steps/precompiled.c */
bool precompiled_read(Step *step, Error *error);
bool precompiled_normalize(const Step *step, Encoding *encoding, AlignedText text, Draft *out);

/* steps/bert_normalizer.c */
typedef enum CharacterKind {
    CHARACTER_PLAIN,
    CHARACTER_CONTROL, /* the normalizer drops it */
    CHARACTER_SPACE,
    CHARACTER_PUNCTUATION, /* the pre-tokenizer makes it a word by itself */
    CHARACTER_ACCENT,
    CHARACTER_IDEOGRAPH,
} CharacterKind;

CharacterKind bert_character_kind(int32_t character);
bool bert_normalizer_read(Step *step, Error *error);
bool bert_normalize(const Step *step, Encoding *encoding, AlignedText text, Draft *out);

/* steps/pre_tokenizers.c */
typedef enum PrependScheme { PREPEND_ALWAYS, PREPEND_FIRST, PREPEND_NEVER } PrependScheme;

bool pre_tokenizers_read(Pipeline *pipeline, const json_t *root, Error *error);
/* Splits the text into words, and has the model encode each. */
bool pre_tokenize(Encoding *encoding, AlignedText text);
/* Reads the Metaspace pre-tokenizer or decoder. The step's mode becomes a PrependScheme. */
bool metaspace_read(Step *step, Error *error);

/* steps/models.c */
bool token_model_read(Pipeline *pipeline, const json_t *root, Error *error);
/* The type of a tokenizer.json's model, such as "BPE"; "" if it cannot be told. */
const char *token_model_type(const json_t *model);

extern const TokenModelKind bpe_model, unigram_model, wordpiece_model;

/* steps/bpe.c */
typedef struct Bpe Bpe;
/* Gives the ids of the two tokens that a merge joins, and of the result; -1 for an unknown one. */
void bpe_read_merge(const Vocabulary *vocabulary, const json_t *merge, int32_t ids[3]);
/* A merge's place in the list, from 1; 0 if there is no such merge. */
uint32_t bpe_rank(const Bpe *bpe, int32_t left, int32_t right);

/* steps/post_processors.c and steps/decoders.c */
bool post_processor_read(Pipeline *pipeline, const json_t *root, Error *error);
bool decoders_read(Pipeline *pipeline, const json_t *root, Error *error);

#endif
