/* A data source, and the table of functions that each kind of source provides. */
#ifndef STOKER_DATA_SOURCE_H
#define STOKER_DATA_SOURCE_H

#include "engine/base/phase.h"
#include "engine/base/text_file.h"
#include "engine/base/warnings.h"
#include "engine/data/batch.h"
#include "engine/data/dropped.h"
#include "engine/data/split.h"
#include "engine/data/task.h"
#include "engine/formats/onnx.h"
#include "engine/recipe/kind.h"

enum { MOST_STOPS = 8 };

typedef struct Source Source;

/* The consumer of a file that is read a piece at a time. */
typedef struct Pieces {
    TextList kept; /* columns whose cells it also wants as text */
    /* Takes one piece. `cells` has the kept cells, row by row, each followed by a NUL. */
    bool (*take)(void *context, const Split *split, const char *cells, Error *error);
    void *context;
} Pieces;

/* A batch in an ONNX graph. `features` or `ids` is NULL if the batch has none. */
typedef struct OnnxBatch {
    BatchShape shape;
    OnnxValue features, ids;
} OnnxBatch;

typedef struct SourceKind {
    Kind kind;                 /* its name is the value of data.kind */
    bool reports_lines;        /* reports give an example's line in the file, not its index */
    bool opens_without_target; /* for `inspect`, to list the columns */
    bool takes_other_data;     /* `read` gives rows that can be trained on: see borrowed.h */
    size_t state_bytes;
    /* Reads the recipe's files; fills the shape, task, splits and report. */
    bool (*open)(Source *source, Error *error);
    /* `save` returns what was learnt from the training rows. `restore` reads that, and fills the
     * shape. */
    json_t *(*save)(const Source *source);
    bool (*restore)(Source *source, const json_t *saved, Error *error);
    /* Reads one more file in the same way. Without `labelled`, every row stays and has no target.
     */
    bool (*read)(Source *source, const char *path, bool labelled, Split *split, Error *error);
    /* Reads an unlabelled file a piece at a time, for predicting. If NULL, `read` is used. */
    bool (*read_pieces)(Source *source, const char *path, const Pieces *pieces, Error *error);
    const struct SheetReader *sheets; /* for a kind whose `read` is sheet_source_read; else NULL */
    /* Writes one example into row `row` of the batch. Called from several threads at once. */
    void (*fill)(const Source *source, const Split *split, uint64_t example, Batch *batch,
                 size_t row);
    /* Replaces `fill` in a source that can fail, or that cannot be shared among threads. */
    bool (*fill_batch)(const Source *source, const Split *split, Batch *batch, Error *error);
    /* The remaining functions may be NULL. `show` returns the text of an example, for people. */
    const char *(*show)(const Source *source, const Split *split, uint64_t example);
    /* Hashes an example's inputs, to find its copies. If NULL, the example's text is hashed. With
     * `mixed`, each input comes from a different row, which shows how often rows agree by
     * chance. */
    uint64_t (*hash)(const Source *source, const Split *split, uint64_t example, bool mixed);
    /* For translation: an example's reference translation. For any text: token ids turned back into
     * it. */
    const char *(*reference)(const Source *source, const Split *split, uint64_t example);
    void (*decode)(const Source *source, const int32_t *ids, size_t count, Buffer *text);
    /* For a language model: appends the prompt's int32_t token ids. `messages` is an array of
     * objects with a "role" and a "content". A model of prose continues the last one's content.
     * `dropped`, which may be NULL, describes what was cut from the conversation to make it fit. */
    bool (*prompt)(const Source *source, const json_t *messages, Buffer *ids, Label *dropped,
                   Error *error);
    /* Writes what other programs need to encode data in the same way. */
    bool (*export)(const Source *source, const char *folder, Error *error);
    /* Adds the columns to a graph as its inputs, with nodes that do what `read` and `fill` do. */
    OnnxBatch (*to_onnx)(const Source *source, Onnx *onnx);
    void (*close)(Source *source);
    void *context; /* set only in a kind that a program has supplied */
} SourceKind;

/* Signs that the scores will be too good. */
typedef struct Suspicions {
    char leak[256];    /* columns that give the target away, with commas between; or "" */
    double leak_error; /* of predicting from those alone, relative to the baseline */
    double overlap; /* the share of validation rows that are also in training, if it is suspect */
} Suspicions;

/* Where a column of the user's file lies in a batch's row. */
typedef struct Input {
    const char *name; /* borrowed */
    bool is_field;
    size_t first, count; /* a range of the ids for a field, else of the features */
} Input;

/* If an example's features are an image: its size, with the channels innermost. Otherwise all 0. */
typedef struct ImageShape {
    size_t height, width, channels;
} ImageShape;

struct Source {
    const SourceKind *kind;
    const Recipe *recipe; /* borrowed */
    void *state;          /* the kind's own, zeroed at first */
    PhaseListener listener;
    const json_t *earlier; /* while a stored run opens: its source_save; else NULL */

    json_t *borrowed; /* what was learnt from another run's data, or NULL: see borrowed.h */
    bool is_lent;     /* a SourceCache owns all but the notes and warnings */
    Label guessed;    /* see decoding.h */
    bool restored;    /* opened by source_restore, so it has no training data */

    BatchShape shape;
    ImageShape image;
    size_t *field_starts; /* [fields + 1]: each field's first id; only click logs have it */
    Input *inputs;        /* empty unless examples are rows of named columns */
    size_t input_count, input_capacity;
    Task task;
    Split train, valid, test;
    Split fold;   /* the cross-validation fold, scored at the end: see hold_out.h */
    Buffer notes; /* what was decided about the data, a line each */
    Warnings warnings;
    Dropped dropped;
    Suspicions suspicions;
    bool *in_long_tail; /* [train.rows]: the target is a genuine outlier; or NULL */
    json_t *schema;     /* the training file's own column types, or NULL: see sheet/schema.h */
    json_t *config;     /* of a model whose shape comes with its tokenizer, or NULL */
    json_t *base;       /* the revision and hash of frozen weights, once they are known; or NULL */
    int32_t stops[MOST_STOPS]; /* the tokens that end a language model's reply */
    size_t stop_count;
    size_t positions; /* the most tokens that a language model reads at once */
    json_t *report;   /* for `inspect`: at least "rows" and "columns" */
};

/* The kinds of source in engine/data. A model family may define others in its own folder. */
extern const SourceKind table_source, idx_source, reflectivity_source, fields_source,
    parallel_source;
/* The row for data.kind = "program". It has no functions: a program supplies those. */
extern const SourceKind program_source;

static inline const SourceKind *source_kind(const Recipe *recipe)
{
    return (const SourceKind *)recipe_kind(recipe, SECTION_DATA);
}

/* Opens the data for training. `supplied` is a program's own kind, or NULL. Close the source even
 * if this fails. */
bool source_open(Source *source, const Recipe *recipe, const SourceKind *supplied,
                 const json_t *earlier, PhaseListener listener, Error *error);
/* Restores a source from what source_save gave, to read new files without the training data. Close
 * the source even if this fails. */
bool source_restore(Source *source, const Recipe *recipe, const json_t *saved, Error *error);
void source_close(Source *source);

/* Reads one more file with a source that is open or restored. */
bool source_read(Source *source, const char *path, bool labelled, Split *split, Error *error);

/* Reads an unlabelled file, in bounded memory if the kind of source can. */
bool source_read_pieces(Source *source, const char *path, const Pieces *pieces, Error *error);

json_t *source_save(const Source *source);
/* Fails, naming the file, unless the data is what it was when `saved` was made. */
bool source_check_unchanged(const Source *source, const json_t *saved, Error *error);

/* Fills the batch's rows with the examples that batch->examples names. */
bool source_fill(const Source *source, const Split *split, Batch *batch, Error *error);

/* The rest is for the kinds of source to call. */
/* The kind's name. source_save stores what the kind has learnt under this key. */
static inline const char *source_name(const Source *source)
{
    return source->kind->kind.names;
}

/* Returns the part `key` of what a run has stored about its data. Call it while the source opens,
 * after the training file is signed. The stored decisions replace inference, so that the run keeps
 * its meaning when the rules of inference change. Returns NULL for a new run, or if the file is not
 * the run's own. */
const json_t *source_stored(const Source *source, const char *key);

/* Appends a column to the source's inputs, and counts it in the shape. */
bool source_add_input(Source *source, const char *name, bool is_field, size_t count, Error *error);

/* The first says how to decode a data file. The second gives the warnings about a decoded file. */
TextDecoding source_decoding(const Source *source);
void source_warn_of_decoding(Source *source, const char *path, const TextDecoding *decoding);
/* Reads data.valid and data.test, where the recipe has them. */
bool source_read_others(Source *source, Error *error);
/* Which rows the recipe holds out. This and the next two functions are in hold_out.c. */
HoldOutPlan source_hold_out_plan(const Source *source);
/* Moves the marked training rows to validation, and adds a note about it. */
bool source_hold_out(Source *source, const bool *held, const char *manner, Error *error);
/* Holds out data.valid_share of the training rows, by the method that data.hold_out names. */
bool source_hold_out_at_random(Source *source, Error *error);
void source_note(Source *source, const char *format, ...) PRINTF_LIKE(2, 3);
/* `id` names the kind of warning: see engine/base/warnings.h. */
void source_warn(Source *source, const char *id, const char *format, ...) PRINTF_LIKE(3, 4);
/* Warns of the first value that also occurs with a full stop after it, such as "yes" and "yes.". */
void source_warn_of_similar_values(Source *source, const char *column, const Dictionary *values);
void source_drop(Source *source, const char *path, size_t line, const char *reason);
void source_set_phase(const Source *source, const char *phase);
void source_reading(const Source *source, const char *path);

/* Shows how far a file has been read. `share` is 0 if it is not known. */
void source_progress(const Source *source, const char *path, double share, uint64_t rows);

#endif
