/* The state of the data source for click logs. vocabulary.c learns it from the training file, and
 * fields.c reads files with it. */
#ifndef STOKER_DATA_FIELDS_FIELDS_H
#define STOKER_DATA_FIELDS_FIELDS_H

#include "engine/data/fields/log.h"

/* A column of the training file. */
typedef struct Field {
    const char *name; /* in Fields.names */
    SlotKind kind;
    const char *left_out; /* why the column is left out, or NULL */
    bool is_ignored;      /* data.ignore is that reason */
    size_t missing;
    /* A word's id is first_id + 1 + its number. Rare, unseen and missing words all get first_id. */
    Dictionary words;
    size_t first_id;
    double mean, deviation; /* for a numeric column */
} Field;

/* An encoded log, with the tables that map it to the model's inputs. */
typedef struct Reading {
    Log log;
    size_t *columns; /* [slots]: each slot's index in Fields.items */
    int32_t *ids;    /* [words]: each word's id; for a label, its class or -1 */
    /* The slots of the model's fields, then those of its numbers. */
    uint32_t *inputs;
} Reading;

/* The record that a Split keeps for each example: where its row is. */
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

/* Opens a new file's lines, for a source that has been opened or restored. Close them even on
 * failure. */
bool fields_open_lines(const Source *source, Lines *lines, const char *path, Error *error);
/* Makes a split of the next rows, with no targets, in bounded memory. At the end, the split has no
 * rows. Each call invalidates the split before it. Free every split, even on failure. */
bool fields_read_piece(Source *source, Lines *lines, Split *split, Error *error);

/* pieces.c */
bool fields_read_pieces(Source *source, const char *path, const Pieces *pieces, Error *error);
/* fields_onnx.c */
OnnxBatch fields_to_onnx(const Source *source, Onnx *onnx);

/* Finds the two labels in the training log. */
bool vocabulary_find_labels(Source *source, const Reading *reading, const char *path, Error *error);
/* Sets the class of each label in reading->ids. */
bool vocabulary_read_labels(Source *source, Reading *reading, const char *path, Error *error);
/* Learns words and statistics from source->train, and sets the shape. */
bool vocabulary_learn(Source *source, const Reading *reading, Error *error);
/* Sets the ids of the other words in reading->ids, and sets reading->inputs. */
void vocabulary_apply(const Source *source, Reading *reading);

/* With `whole`, this gives all that vocabulary_restore needs. Otherwise it gives a summary. */
json_t *vocabulary_to_json(const Fields *fields, bool whole);
bool vocabulary_restore(Source *source, const json_t *columns, Error *error);

#endif
