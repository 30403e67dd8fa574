/* A canvas as text, to compare with what a test expects to see. */
#ifndef STOKER_TEST_PICTURE_H
#define STOKER_TEST_PICTURE_H

#include "ui/base/canvas.h"

/* A line per row, without the spaces that end it. Valid until the next call. */
const char *picture_of(const Canvas *canvas);
/* Prints both if they differ. */
#define LOOKS_LIKE(canvas, wanted) assert_true(picture_is(canvas, wanted))
bool picture_is(const Canvas *canvas, const char *wanted);

#endif
