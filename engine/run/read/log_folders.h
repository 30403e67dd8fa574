/* Finding the folders that hold curves: runs, and other tools' logs. */
#ifndef STOKER_RUN_READ_LOG_FOLDERS_H
#define STOKER_RUN_READ_LOG_FOLDERS_H

#include "engine/base/dictionary.h"

#define NO_LOGS "holds no run and no TensorBoard event files, metrics.csv or trainer_state.json"

/* Adds to `folders` each folder that holds curves: `root`, and those beneath it. */
void log_folders_find(const char *root, Dictionary *folders);

#endif
