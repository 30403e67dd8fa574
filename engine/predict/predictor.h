/* A run's model, loaded to score or to predict. It needs no lock and changes nothing. */
#ifndef STOKER_PREDICT_PREDICTOR_H
#define STOKER_PREDICT_PREDICTOR_H

#include "engine/eval/evaluator.h"

typedef struct PredictorRequest {
    const char *run;
    int64_t from;     /* a step, FROM_BEST, or FROM_NEWEST for the run's final weights */
    const char *data; /* NULL for the run's own validation data */
    bool labelled, without_data;
    TextList overrides; /* NAME=VALUE, for settings under eval */
    const char *device;
    int threads;
    Supplied supplied;
} PredictorRequest;

typedef struct Predictor {
    Recipe recipe;
    Learner learner;
    Split read;
    const Split *split; /* the examples asked for */
    int64_t step;       /* of the weights */
    Metrics validation; /* the validation of those weights, or the latest before them */
    Buffer warnings;    /* one per line */
} Predictor;

/* Close the predictor even on failure. */
bool predictor_open(Predictor *predictor, const PredictorRequest *request, Error *error);
void predictor_close(Predictor *predictor);

/* Sets up an evaluator like the run's, with the threshold that its validation chose. */
bool predictor_evaluator(const Predictor *predictor, Evaluator *evaluator, Error *error);
bool predictor_score(Predictor *predictor, Metrics *metrics, Error *error);

/* export.c */

/* Every model can be exported with {0}: merged, in fp32. */
typedef struct ExportChoice {
    ExportFormat format;
    DType dtype;
} ExportChoice;

bool predictor_can_export(const Predictor *predictor, ExportChoice choice, Error *error);
/*
 * Fills the folder at `path`, or for GGUF writes the file `path` unless that is a folder. A failure
 * leaves partial files, so `path` should be a Staging's. The model cannot be used afterwards.
 */
bool predictor_export(Predictor *predictor, const char *run, const char *path, ExportChoice choice,
                      Error *error);

/* export_onnx.c: writes one file. */
bool predictor_export_onnx(Predictor *predictor, const char *path, Error *error);

#endif
