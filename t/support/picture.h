/* A canvas as text, to compare with what a test expects to see. */
#ifndef STOKER_TEST_PICTURE_H
#define STOKER_TEST_PICTURE_H

#include "ui/base/canvas.h"

/* Returns a line for each row, without trailing spaces. The text is valid until the next call. */
const char *picture_of(const Canvas *canvas);
/* Fails the test, and prints both pictures, if the canvas differs from the expected text. */
#define LOOKS_LIKE(canvas, wanted) assert_true(picture_is(canvas, wanted))
bool picture_is(const Canvas *canvas, const char *wanted);

#endif
