/* Marks: what an event means, in a form that code can read. An event's text is only for people.
 *
 * An event's marks are a JSON object that is stored beside its text. A warning has an "id". A
 * finding's marks are its whole record: see finding.h. Other events may have the keys below. */
#ifndef STOKER_RUN_MARKS_H
#define STOKER_RUN_MARKS_H

#include "engine/base/json.h"

#define MARK_ID "id"
/* A resume, a fork or a replay has begun. The code or the data may have been fixed in between, so
 * earlier stored findings lapse, and those that are still true are stored again. */
#define MARK_RESTARTED "restarted"
/* The id of the stored findings that no longer hold, such as "stuck" once the script goes on. */
#define MARK_LAPSED "lapsed"
#define MARK_NEW_TRAINING "new_training" /* a script has begun to train another model */
#define MARK_KEPT "kept"                 /* this checkpoint is never pruned */
#define MARK_ROWS_CHANGED "rows_changed" /* rows were dropped, or other data has replaced them */
/* The learning rate was changed by something other than its schedule. */
#define MARK_RATE_CHANGED "rate_changed"
/* For a change by hand: the rates after and before it, and the parameter group if it was only one.
 */
#define MARK_RATE_TO "rate_to"
#define MARK_RATE_FROM "rate_from"
#define MARK_RATE_GROUP "rate_group"

/* New marks, in which `key` is true. */
static inline json_t *marks_of(const char *key)
{
    return json_pack("{sb}", key, true);
}

#endif
