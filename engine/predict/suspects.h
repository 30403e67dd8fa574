/* The training rows that are most likely mislabelled or broken: over the whole run, or of one
 * update. */
#ifndef STOKER_PREDICT_SUSPECTS_H
#define STOKER_PREDICT_SUSPECTS_H

#include "engine/predict/predictor.h"

typedef struct SuspectsRequest {
    const char *run;
    int64_t step; /* an update, or 0 for the whole run */
    size_t top;
    const char *device;
    int threads;
} SuspectsRequest;

/* An array of objects, the worst first, with "line", "label", "predicted", "score" and then the
 * row's own cells; or NULL. `notes` get a line for each thing that the reader should know. */
json_t *suspects_list(const SuspectsRequest *request, Buffer *notes, Error *error);

/* suspect_cells.c: adds each row's own cells to its object. `examples` are their training rows. */
void suspects_add_cells(json_t *rows, const uint64_t *examples, const Source *source,
                        Buffer *notes);

#endif
