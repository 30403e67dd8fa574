/* What is behind a StokerRun. */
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

/* {0} is one that is only for a recipe's libraries. */
struct StokerRun {
    Error error;
    Dictionary recipes; /* paths */
    Buffer settings;    /* NAME=VALUE strings, end to end; they win over the recipes */
    Label device;
    int threads;

    ProgramData data;
    ProgramModel model;
    SourceKind source; /* these two have a context once they are in use */
    ModelFamily family;
    Listener *listeners;
    size_t listener_count, listener_capacity;

    bool busy;        /* training or predicting */
    Trainer *trainer; /* while a callback is being called */
    TrainEvent event;
    Path folder;
    RunStatus status; /* the last of the latest run */
    Predictor *predictor;
    Path predictor_folder;
};

/* The status for a function of the interface to return. */
int run_status(StokerRun *run, bool ok);
Supplied run_supplied(StokerRun *run);
void run_drop_predictor(StokerRun *run);
/* A name that can stand in a tag, a tensor's name, CSV and JSON as it is. */
bool run_check_name(const char *name, size_t most, Error *error);

/* callbacks.c: a JobRequest's add_callbacks, whose context is the run. */
bool run_add_callbacks(void *context, Trainer *trainer, Error *error);

#endif
