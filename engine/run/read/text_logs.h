/* The logs that other tools write as text: Lightning's metrics.csv and hparams.yaml, and the
 * trainer_state.json of Transformers' Trainer. Their writers replace them, so each is read whole
 * whenever it changes. */
#ifndef STOKER_RUN_READ_TEXT_LOGS_H
#define STOKER_RUN_READ_TEXT_LOGS_H

#include "engine/base/path.h"

#define TEXT_LOG_NAMES "metrics.csv|trainer_state.json"

/* What has been read of a folder. Start from {0}. */
typedef struct TextLogs {
    const char *writer;                  /* "Lightning" or "Trainer", if the curves are theirs */
    double curves_version, yaml_version; /* of the files */
    double due; /* the clock time of the next read; a long log is read less often */
} TextLogs;

struct History;

/* Whether the folder has a text log. Trainer's may be in a checkpoint's folder within it. */
bool text_logs_exist(const char *folder);
/* Reads what has changed. Curves are read only if there is no event file, which would repeat
 * them. */
void text_logs_poll(struct History *history);

#endif
