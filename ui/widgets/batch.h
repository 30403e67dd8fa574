/* A stored batch (engine/run/batches.h): its tensors, and then its rows as images or as text. */
#ifndef STOKER_UI_WIDGETS_BATCH_H
#define STOKER_UI_WIDGETS_BATCH_H

#include "engine/base/json.h"
#include "ui/base/canvas.h"

typedef struct BatchLayout {
    size_t first_row;
    int zoom;      /* images are made larger by half for each, or smaller */
    bool is_whole; /* no tensor is left out, and no text is cut short */
    /* batch_draw sets these: the rows that stand side by side, and those that it has drawn. */
    size_t across, shown;
} BatchLayout;

/* "the batch of update 31, a spike: 32 rows, loss 9.1" */
Label batch_title(const json_t *batch);
/* Cuts the lines that it has used off the area. */
void batch_draw(Area *area, const json_t *batch, BatchLayout *layout);

#endif
