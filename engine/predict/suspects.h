/*
 * Lists the training rows that are most likely mislabelled or broken, over a whole run or in one
 * update.
 */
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

/*
 * Returns an array of objects, worst first, or NULL. Each has "line", "label", "predicted", "score"
 * and then the row's own cells. Caveats are appended to `notes`, one per line.
 */
json_t *suspects_list(const SuspectsRequest *request, Buffer *notes, Error *error);

/*
 * suspect_cells.c: adds each row's own cells to its object. `examples` are the rows' indices in the
 * training split.
 */
void suspects_add_cells(json_t *rows, const uint64_t *examples, const Source *source,
                        Buffer *notes);

#endif
