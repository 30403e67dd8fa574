/* The internals of a StokerRun. */
#ifndef STOKER_API_RUN_H
#define STOKER_API_RUN_H

#include "engine/predict/predictor.h"
#include "engine/stoker.h"
#include "engine/train/job/job.h"

enum { SPLITS = 3 };

typedef struct ProgramData {
    size_t inputs, targets, classes;
    struct {
        uint64_t examples;
        StokerFill fill;
        void *context;
    } splits[SPLITS];
} ProgramData;

typedef struct ProgramModel {
    StokerForward forward;
    void *context;
} ProgramModel;

typedef struct Listener {
    Period period;
    StokerCallback callback;
    void *context;
} Listener;

/* A zeroed StokerRun serves the plugin libraries of a recipe that `stoker train` runs. */
struct StokerRun {
    Error error;
    Dictionary recipes; /* paths */
    Buffer settings;    /* NAME=VALUE strings, end to end; they override the recipes */
    Label device;
    int threads;

    ProgramData data;
    ProgramModel model;
    SourceKind source; /* `source` and `family` are in use if their `context` is set */
    ModelFamily family;
    Listener *listeners;
    size_t listener_count, listener_capacity;

    bool busy;        /* training or predicting */
    Trainer *trainer; /* set only during a callback */
    TrainEvent event;
    Path folder;
    RunStatus status; /* the final status of the latest run */
    Predictor *predictor;
    Path predictor_folder;
};

/* Converts `ok` and run->error to the status that a public function returns. */
int run_status(StokerRun *run, bool ok);
Supplied run_supplied(StokerRun *run);
void run_drop_predictor(StokerRun *run);
/*
 * Checks that `name` needs no quoting in a tag, a tensor's name, CSV or JSON, and has at most
 * `most` bytes.
 */
bool run_check_name(const char *name, size_t most, Error *error);

/* callbacks.c: implements TrainRequest.add_callbacks. `context` is the StokerRun. */
bool run_add_callbacks(void *context, Trainer *trainer, Error *error);

#endif
