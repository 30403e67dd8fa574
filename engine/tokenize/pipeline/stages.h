/* The inside of a Pipeline. A text goes through its stages in this order:
 *
 *   added.c        picks out the added tokens that are matched as they are written
 *   normalize.c    rewrites what lies between them
 *   added.c        picks out the added tokens that are matched after that
 *   words.c        cuts the rest into words (the "pre_tokenizer")
 *   bpe.c or unigram.c   turns each word into ids
 *
 * Each stage has a `_read` that takes its part of the tokenizer.json. */
#ifndef STOKER_TOKENIZE_PIPELINE_STAGES_H
#define STOKER_TOKENIZE_PIPELINE_STAGES_H

#include "engine/base/text.h"
#include "engine/tokenize/pipeline/lexicon.h"
#include "engine/tokenize/pipeline/pattern.h"
#include "engine/tokenize/trie.h"

#define GENERAL_CLASS "PreTrainedTokenizerFast"
#define SPACE_MARK "\xE2\x96\x81" /* SentencePiece's, U+2581 */

enum { MOST_STEPS = 8, LONGEST_INSERT = 64 };

/* Normalizers, pre-tokenizers and decoders are each a list of steps. */
typedef struct Step {
    const struct StepKind *kind;
    json_t *json;     /* its settings */
    Pattern *pattern; /* these three: for the kinds that have them */
    const char *text;
    Buffer table;
    int mode; /* which variety of its kind it is */
    bool inverted, splits;
} Step;

typedef struct Steps {
    Step at[MOST_STEPS];
    size_t count;
} Steps;

/* One call of pipeline_encode. */
typedef struct Encoding {
    const Pipeline *pipeline;
    Buffer *ids, *spans;
    bool traced; /* whether rewritten text must remember its source */
    Matcher *matcher;
    Draft normal[2], words[MOST_STEPS];
    Buffer symbols, queue, scratch;
    Error *error;
} Encoding;

/* A row of a stage's table. Which of the three functions it has follows from the stage. */
typedef struct StepKind {
    const char *type;
    bool (*read)(Step *step, Error *error); /* may be NULL */
    bool (*normalize)(const Step *step, Encoding *encoding, Passage text, Draft *out);
    bool (*cut)(const Step *step, Encoding *encoding, Passage text);
    void (*decode)(const Step *step, Passage token, size_t index, Buffer *out);
    int mode;
} StepKind;

typedef struct AddedToken {
    int32_t id;
    bool special, single_word, lstrip, rstrip, normalized;
} AddedToken;

typedef struct Bpe Bpe;
typedef struct Unigram Unigram;

struct Pipeline {
    char *source; /* the tokenizer.json */
    json_t *config;
    Lexicon lexicon; /* the model's own tokens */
    Lexicon added_texts;
    Lexicon normal_texts; /* of the added tokens that normalizing changes; these are decoded */
    AddedToken *added;    /* by id */
    size_t added_count;
    Trie raw_added, normal_added; /* these give places in `added` */
    bool splits_special;          /* special tokens in a text are taken for plain text */
    Steps normalizers, cutters, decoders;
    bool byte_level;  /* the model sees bytes, not characters */
    bool marks_first; /* a step treats the text's first word differently */
    Bpe *bpe;         /* one of these two */
    Unigram *unigram;
    Wrapping wrapping;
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
    const char *key, *list; /* in the tokenizer.json, and in a Sequence */
    const StepKind *kinds;
    size_t kind_count;
} Stage;

bool steps_read(Steps *steps, const Stage *stage, const json_t *root, Error *error);
/* Sets step->text from a key of its settings. */
bool step_read_text(Step *step, const char *key, Error *error);
/* `model_type` is that of the model's config.json, or "". */
Pipeline *pipeline_build(const char *text, const json_t *config, const char *model_type,
                         Error *error);
/* The tokenizer.json as Transformers uses it, or NULL. `config` gains the defaults of its class. */
json_t *pipeline_describe(const char *text, json_t *config, const char *model_type, Error *error);

/* classes.c: changes a tokenizer.json and its config as the config's tokenizer_class would. */
bool class_apply(json_t *root, json_t *config, const char *model_type, Error *error);
extern const char qwen2_pattern[];

/* encode.c: adds a token made from those bytes of `word`. */
void encoding_add(Encoding *encoding, int32_t id, Passage word, size_t start, size_t end);
bool encoding_begin(Encoding *encoding, const Pipeline *pipeline, size_t length, Error *error);
void encoding_end(Encoding *encoding);

/* added.c */
bool added_read(Pipeline *pipeline, const json_t *root, Error *error);
const AddedToken *added_by_id(const Pipeline *pipeline, int32_t id);
/* Adds the tokens of `trie` that are in the text, and hands what lies between them to `rest`. */
bool added_pick_out(Encoding *encoding, const Trie *trie, Passage text,
                    bool (*rest)(Encoding *encoding, Passage text));

/* normalize.c, forms.c and precompiled.c */
bool normalizers_read(Pipeline *pipeline, const json_t *root, Error *error);
bool normalize(Encoding *encoding, Passage *text);
/* The step's mode holds utf8proc's options. */
bool forms_normalize(const Step *step, Encoding *encoding, Passage text, Draft *out);
bool precompiled_read(Step *step, Error *error);
bool precompiled_normalize(const Step *step, Encoding *encoding, Passage text, Draft *out);

/* words.c */
typedef enum PrependScheme { PREPEND_ALWAYS, PREPEND_FIRST, PREPEND_NEVER } PrependScheme;

bool words_read(Pipeline *pipeline, const json_t *root, Error *error);
bool words_encode(Encoding *encoding, Passage text);
/* For the pre-tokenizer and the decoder alike. The mode is a PrependScheme. */
bool metaspace_read(Step *step, Error *error);

/* bpe.c and unigram.c */
bool bpe_read(Pipeline *pipeline, const json_t *model, Error *error);
bool bpe_encode(Encoding *encoding, Passage word);
void bpe_free(Bpe *bpe);
/* The ids of the two tokens that a merge joins, and of their sum; -1 for any that is unknown. */
void bpe_read_merge(const Lexicon *lexicon, const json_t *merge, int32_t ids[3]);
/* A merge's place in the list, from 1; or 0. */
uint32_t bpe_rank(const Bpe *bpe, int32_t left, int32_t right);
bool unigram_read(Pipeline *pipeline, const json_t *model, Error *error);
bool unigram_encode(Encoding *encoding, Passage word);
void unigram_free(Unigram *unigram);

/* wrapping.c and decode.c */
bool wrapping_read(Pipeline *pipeline, const json_t *root, Error *error);
bool decoders_read(Pipeline *pipeline, const json_t *root, Error *error);

#endif
