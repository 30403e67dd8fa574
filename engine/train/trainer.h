/* The state of a run in training, shared by the files of this folder and used by the worker thread
 * alone. job.h is the way in from outside. */
#ifndef STOKER_TRAIN_TRAINER_H
#define STOKER_TRAIN_TRAINER_H

#include "engine/eval/evaluator.h"
#include "engine/learner/plan.h"
#include "engine/optim/optimizer.h"
#include "engine/optim/schedule.h"
#include "engine/run/events.h"
#include "engine/run/host/host.h"
#include "engine/train/callback.h"
#include "engine/train/state/checkpoint.h"
#include "engine/train/state/journal.h"

enum { UNDO_DEPTH = 64, MOST_ASKED = 32 };

/* The latest gradient, a layer at a time. */
typedef struct LayerFigures {
    double *squares;
    UpdateSize *update_sizes;
    double loss, parts[MOST_LOSS_PARTS], norm; /* of the whole model */
    double logged_at;                          /* elapsed seconds at the latest histograms */
} LayerFigures;

typedef struct ScriptedCommand {
    int64_t at;
    size_t order;
    Command command;
} ScriptedCommand;

/* What commands have asked for, and what they remember. */
typedef struct Steering {
    ScriptedCommand *script; /* by step */
    size_t script_count;
    Command asked[MOST_ASKED]; /* by callbacks, during this step */
    size_t asked_count;
    bool replaying;
    bool write_failed, awaits_room;
    bool paused;
    bool diverged;                        /* the next update has been found not finite */
    double deadline;                      /* of a pause that the run took by itself, or 0 */
    int rollbacks;                        /* automatic ones so far */
    double undo[UNDO_DEPTH][GROUP_LIMIT]; /* earlier manual factors, the newest last */
    size_t undo_count;
    Command stop; /* answered once the run is over */
} Steering;

/* What a rank has done in updates, without its waiting. */
typedef struct RankWork {
    double examples, seconds, matmul_flops;
} RankWork;

struct Trainer {
    Path run; /* absolute */
    RunHost host;
    CommandQueue *queue;
    RunStatus status;
    Buffer records; /* events not yet handed to the host */

    Recipe recipe;
    Journal journal;
    Plan plan;
    Schedule schedule;
    Evaluator evaluator;
    Learner learner;
    Groups groups;
    Optimizer optimizer;

    Progress progress;
    int64_t restored_step;   /* of the latest start or rollback */
    int64_t upcoming_update; /* that the learner's upcoming batch is for, or 0 */
    Metrics epoch_metrics;   /* of the latest whole epoch */
    MetricSums epoch;        /* this epoch's training predictions */
    float *best_weights;     /* on the host; NULL unless the run is to end on them */
    LayerFigures layers;
    Steering steering;
    Callbacks callbacks;

    RankWork own_work, *work; /* [ranks], or NULL for a lone process */
    bool others_have_recipe, others_have_weights;

    bool save_wanted;           /* at the end of this step */
    bool unsaved;               /* something has changed since the newest checkpoint */
    double saved_at, ticked_at; /* by the clock */
    RunState ending;            /* RUN_RUNNING until something ends the run */
    Error failure;
};

/* trainer.c: setting up, and what all parts use */

/* Loads the data and builds all that the recipe describes. `earlier` is as for the source. */
bool trainer_build(Trainer *trainer, const char *device, int threads, const json_t *earlier,
                   Error *error);
/* Follows the recipe's adjustable settings. */
bool trainer_configure(Trainer *trainer, Error *error);
void trainer_free(Trainer *trainer);
/* Writes the journal, and the recipe as it now stands. */
bool trainer_write_settings(Trainer *trainer, Error *error);
/* A group's rate for the next update, without its manual factor. */
double trainer_scheduled_rate(const Trainer *trainer, const Group *group);
/* Ends the run as failed, unless it has failed already. */
void trainer_fail(Trainer *trainer, const Error *error);

/* publish.c: telling the run directory */

/* Adds a line to the events and the log. */
void trainer_tell(Trainer *trainer, const char *tag, const char *format, ...) PRINTF_LIKE(3, 4);
void trainer_tell_lines(Trainer *trainer, const char *tag, const Buffer *lines);
void trainer_log_scalars(Trainer *trainer, const Scalar *scalars, size_t count);
void trainer_log_metrics(Trainer *trainer, const char *prefix, const Metrics *metrics);
void trainer_set_phase(Trainer *trainer, const char *phase);
/* Hands the status and the events to the service thread. */
void trainer_publish(Trainer *trainer);
/* The same, and waits until they are written. */
bool trainer_flush(Trainer *trainer, Durability durability, Error *error);

/* loop.c */

/* Whether the run has reached its length, or the end of its patience. */
bool trainer_is_complete(const Trainer *trainer);
/* Trains until the run ends, and writes what it ends with. */
void trainer_fit(Trainer *trainer);

/* update.c */

/* Returns whether the run is a step further. */
bool trainer_update(Trainer *trainer);
/* Its two parts that every rank has. */
bool trainer_differentiate(Trainer *trainer, Error *error);
void trainer_move(Trainer *trainer, const OptimizerStep *step);

/* validation.c */

/* A validation on demand is shown, but no rule hears of it. */
bool trainer_validate(Trainer *trainer, bool on_demand, Error *error);
void trainer_end_epoch(Trainer *trainer);
/* Puts the weights that the run ends with into the model, and their metrics into the status: on
 * the test data too, if the run has finished. */
bool trainer_settle(Trainer *trainer, Error *error);

/* saving.c */

/* About how large a checkpoint is. */
double trainer_checkpoint_bytes(const Trainer *trainer);
bool trainer_save(Trainer *trainer, Error *error);
/* Sets the weights, moments, progress and factors; the journal and recipe are the caller's. */
bool trainer_restore(Trainer *trainer, const Checkpoint *checkpoint, Error *error);
/* `from` is as for checkpoint_open. Settings that users changed since are undone with a warning, or
 * else given again. */
bool trainer_roll_back(Trainer *trainer, int64_t from, bool keep_settings, Error *error);

#endif
