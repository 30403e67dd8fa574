/* A small image: in half blocks of 256 colours or, where the terminal has none, in ASCII. */
#ifndef STOKER_UI_WIDGETS_IMAGE_H
#define STOKER_UI_WIDGETS_IMAGE_H

#include "engine/base/json.h"
#include "ui/base/canvas.h"

/* `image` is as engine/run/batches.h describes. It fills the area, whose cells are two pixels high.
 */
void image_draw(Area area, const json_t *image);

#endif
