/* The state of the source for click logs: fields.c reads files with it, and vocabulary.c learns it.
 */
#ifndef STOKER_DATA_FIELDS_FIELDS_H
#define STOKER_DATA_FIELDS_FIELDS_H

#include "engine/data/fields/log.h"

/* A column of the training file. */
typedef struct Field {
    const char *name; /* in Fields.names */
    SlotKind kind;
    const char *left_out; /* the reason, or NULL */
    size_t missing;
    /* A word's id is first_id + 1 + its number; first_id itself takes the rare, unseen and missing.
     */
    Dictionary words;
    size_t first_id;
    double mean, deviation; /* of a number */
} Field;

/* A log, as the model sees it. */
typedef struct Reading {
    Log log;
    size_t *columns; /* [slots]: each one's place among the fields */
    int32_t *ids;    /* [words]: an id; for a label its class, or -1 */
    /* The slots of the model's fields, then those of its numbers. */
    uint32_t *inputs;
} Reading;

/* A split's record. */
typedef struct RowPlace {
    uint32_t reading, row;
} RowPlace;

enum { MOST_READINGS = 3 };

typedef struct Fields {
    Dictionary names;
    Field *items; /* [names.count] */
    size_t target;
    bool has_header;
    Reading readings[MOST_READINGS];
    size_t reading_count;
} Fields;

/* A new file's lines, for a source that has been opened or restored. Close them even on failure. */
bool fields_open_lines(const Source *source, Lines *lines, const char *path, Error *error);
/* Makes a split of their next rows, with no targets, in bounded memory. At the end it has no rows.
 * The split before it is then no longer valid; free each, even on failure. */
bool fields_read_piece(Source *source, Lines *lines, Split *split, Error *error);

/* pieces.c */
bool fields_read_pieces(Source *source, const char *path, const Pieces *pieces, Error *error);
/* fields_onnx.c */
OnnxBatch fields_to_onnx(const Source *source, Onnx *onnx);

/* Finds the two labels among the training log's. */
bool vocabulary_find_labels(Source *source, const Reading *reading, const char *path, Error *error);
/* Sets the classes among reading->ids. */
bool vocabulary_read_labels(Source *source, Reading *reading, const char *path, Error *error);
/* Learns words and statistics from source->train, and sets the shape. */
bool vocabulary_learn(Source *source, const Reading *reading, Error *error);
/* Sets the rest of reading->ids, and its inputs. */
void vocabulary_apply(const Source *source, Reading *reading);

/* With `whole`, all that vocabulary_restore needs; otherwise a summary. */
json_t *vocabulary_to_json(const Fields *fields, bool whole);
bool vocabulary_restore(Source *source, const json_t *columns, Error *error);

#endif
