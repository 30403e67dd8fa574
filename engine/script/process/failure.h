/* Saying why a script failed, from how it ended and what it printed last. */
#ifndef STOKER_SCRIPT_PROCESS_FAILURE_H
#define STOKER_SCRIPT_PROCESS_FAILURE_H

#include <stdint.h>

#include "engine/run/status.h"

/* Describes the failure, and returns its kind. `path` is output.log, in which this start of the
 * script begins at byte `start`. `wait_status` is from waitpid. The message has the exit status or
 * the signal. Then it has the exception, the usage error, or else the last line. */
TroubleKind failure_describe(const char *path, uint64_t start, int wait_status, Error *error);

#endif
