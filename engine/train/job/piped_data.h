/* A pipe can be read only once, so a run keeps a copy of it, and can be resumed from that. */
#ifndef STOKER_TRAIN_JOB_PIPED_DATA_H
#define STOKER_TRAIN_JOB_PIPED_DATA_H

#include "engine/train/trainer.h"

/* Copies each data file that is a pipe or a descriptor into the run's assets, and makes the recipe
 * name the copy. */
bool piped_data_keep(Trainer *trainer, Error *error);

#endif
