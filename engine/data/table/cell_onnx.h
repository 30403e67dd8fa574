/* Builds the ONNX nodes that read a cell in the same way as cell.h and column_cells.h. */
#ifndef STOKER_DATA_TABLE_CELL_ONNX_H
#define STOKER_DATA_TABLE_CELL_ONNX_H

#include "engine/data/columns/column_cells.h"
#include "engine/formats/onnx.h"
#include "engine/recipe/recipe.h"

typedef struct OnnxNumber {
    OnnxValue value, missing; /* doubles, with missing ones replaced; and which were missing */
} OnnxNumber;

/* Adds an input of doubles. */
OnnxNumber cell_onnx_number(Onnx *onnx, const char *name, const char *meaning,
                            const DataSettings *data, const Notation *notation, double replacement);

typedef struct OnnxWords {
    const Dictionary *words;
    const Dictionary *spellings; /* other spellings, if the words are case-folded; else NULL */
} OnnxWords;

/* Adds an input of strings. Returns each string's index among the words, or -1. */
OnnxValue cell_onnx_word(Onnx *onnx, const char *name, const DataSettings *data, OnnxWords known);

#endif
