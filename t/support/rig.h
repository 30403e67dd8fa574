/* A trainer with no run directory, for tests that drive single updates. */
#ifndef STOKER_TEST_RIG_H
#define STOKER_TEST_RIG_H

#include "engine/train/trainer.h"

/* rig_build leaves the weights unset. rig_open also initialises them, on the CPU. */
Trainer *rig_build(const char *recipe, const char *device, int threads);
Trainer *rig_open(const char *recipe, int threads);
void rig_close(Trainer *trainer);
/* Makes an update, as the loop does, and returns its loss. */
double rig_update(Trainer *trainer);

/* Writes a table of three numbers, a category with many values, and a class called y. */
void rig_write_table(const char *path, int rows);

#endif
