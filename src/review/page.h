/* All that is known of a run, as one JSON object. `show` prints it, `diff` compares two, and
 * `report` embeds it. stoker(1) lists its keys. */
#ifndef STOKER_SRC_REVIEW_PAGE_H
#define STOKER_SRC_REVIEW_PAGE_H

#include "engine/run/read/history.h"

typedef enum PageStart { LATEST_START, FIRST_START } PageStart;

/* Finds the run called `name`, and returns its page, or NULL. `start` picks the code and packages
 * of a run that was resumed. Free `history` in either case. */
json_t *page_read(const char *name, PageStart start, History *history, Error *error);
/* A setting, a version or a score as text; "" for NULL. */
Path page_text(const json_t *value);

#endif
