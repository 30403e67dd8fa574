/* Loading the model that a command line names. */
#ifndef STOKER_SRC_LOADING_H
#define STOKER_SRC_LOADING_H

#include "engine/predict/predictor.h"
#include "src/options.h"

/* The argument after the run, with "-" as standard input; or `otherwise`. */
const char *loading_data(const Options *options, const char *otherwise);
/* Takes the request's data from the caller, and the rest from the options. Prints the warnings.
 * Close the predictor even on failure. */
bool loading_open(Predictor *predictor, Path *run, const Options *options, PredictorRequest request,
                  Error *error);

#endif
