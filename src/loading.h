/* Loading the model that a command line names. */
#ifndef STOKER_SRC_LOADING_H
#define STOKER_SRC_LOADING_H

#include "engine/predict/predictor.h"
#include "src/options.h"

/* Returns the argument after the run, where "-" means standard input. Returns `otherwise` if there
 * is none. */
const char *loading_data(const Options *options, const char *otherwise);
/* The caller sets the request's data, and the options give the rest. Prints any warnings. Close the
 * predictor even on failure. */
bool loading_open(Predictor *predictor, Path *run, const Options *options, PredictorRequest request,
                  Error *error);

#endif
