/* Measures where each rank's time goes. */
#include <stdlib.h>

#include "engine/train/callbacks/built_in.h"

#define SAMPLE_SECONDS 0.5

typedef struct RankTiming {
    RankWork work; /* at the previous sample */
    TimeShares shares;
} RankTiming;

typedef struct Timing {
    /* These are from the previous sample too. */
    double elapsed_seconds, train_seconds, validation_seconds, saving_seconds;
    RankTiming *ranks;
} Timing;

/* Splits the seconds that rank 0 has spent in updates, as one rank has spent them. */
static void split_updates(PhaseTimes *times, const RankWork *now, const RankWork *before,
                          double seconds, const Learner *learner)
{
    double busy = now->seconds - before->seconds, *of = times->of;
    of[TIME_DATA] = now->data_seconds - before->data_seconds;
    of[TIME_WAITING] = learner->ranks ? fmax(0, seconds - busy) : 0;
    if (learner->backend->asynchronous) {
        of[TIME_GPU] = busy - of[TIME_DATA];
        return;
    }
    of[TIME_FORWARD] = now->forward_seconds - before->forward_seconds;
    of[TIME_OPTIMIZER] = now->optimizer_seconds - before->optimizer_seconds;
    of[TIME_BACKWARD] = fmax(0, busy - of[TIME_DATA] - of[TIME_FORWARD] - of[TIME_OPTIMIZER]);
}

/* Without `counts`, it only starts the next sample from here. */
static void sample(Timing *timing, Trainer *trainer, bool counts, bool is_last)
{
    const Progress *progress = &trainer->progress;
    RunStatus *status = &trainer->run->status;
    size_t count = (size_t)ranks_count(trainer->learner.ranks);
    if (!timing->ranks && !(timing->ranks = calloc(count, sizeof *timing->ranks)))
        return;
    for (size_t i = 0; i < count; i++) {
        RankTiming *rank = &timing->ranks[i];
        const RankWork *work = i ? &trainer->updater.work[i] : &trainer->updater.own_work;
        PhaseTimes times = {0};
        split_updates(&times, work, &rank->work, progress->train_seconds - timing->train_seconds,
                      &trainer->learner);
        times.of[TIME_VALIDATION] =
            fmax(0, status->facts.validation_seconds - timing->validation_seconds);
        times.of[TIME_SAVING] = fmax(0, status->facts.saving_seconds - timing->saving_seconds);
        times.of[TIME_OTHER] = fmax(0, progress->elapsed_seconds - timing->elapsed_seconds -
                                           phase_times_total(&times));
        rank->work = *work;
        if (!counts)
            continue;
        time_shares_add(&rank->shares, &times);
        TimePoints points;
        if (time_shares_take(&rank->shares, i, count, is_last, &points))
            trainer_log_scalars(trainer, points.scalars, points.count);
    }
    if (counts)
        status->time = time_shares_recent(&timing->ranks->shares);
    *timing =
        (Timing){progress->elapsed_seconds, progress->train_seconds,
                 status->facts.validation_seconds, status->facts.saving_seconds, timing->ranks};
}

static void keep_time(void *state, Trainer *trainer, TrainEvent event)
{
    Timing *timing = state;
    const Progress *progress = &trainer->progress;
    if (event == BEFORE_FIT || event == AFTER_RESTORE)
        sample(timing, trainer, false, false);
    if (event == AFTER_UPDATE &&
        progress->elapsed_seconds - timing->elapsed_seconds >= SAMPLE_SECONDS)
        sample(timing, trainer, true, false);
    if (event == AFTER_FIT && progress->train_seconds > timing->train_seconds)
        sample(timing, trainer, true, true);
}

static void close_timing(void *state)
{
    free(((Timing *)state)->ranks);
}

const CallbackKind timing_callback = {
    .state_bytes = sizeof(Timing), .on_event = keep_time, .close = close_timing};
