/* Measures how fast the run goes, when it will end, and how much of the machine it uses. */
#include <stdlib.h>

#include "engine/backend/gpu.h"
#include "engine/base/machine.h"
#include "engine/train/callbacks/built_in.h"

#define SAMPLE_SECONDS 0.5
#define SAMPLES_PER_POINT 4
#define MEMORY_OF_ETA 0.9

typedef struct Pace {
    /* This and the next line hold values from the previous sample. */
    int64_t step, examples, tokens;
    double train_seconds, elapsed_seconds, cpu_seconds, preempted_seconds;
    double recent_seconds, recent_steps; /* decaying sums, validation and saving included */
    int64_t samples;
    RankWork *work; /* one for each rank, at the previous sample */
} Pace;

static void mark(Pace *pace, const Progress *progress)
{
    pace->step = progress->step;
    pace->examples = progress->examples;
    pace->tokens = progress->tokens;
    pace->train_seconds = progress->train_seconds;
    pace->elapsed_seconds = progress->elapsed_seconds;
    pace->cpu_seconds = machine_cpu_seconds();
    pace->preempted_seconds = machine_preempted_seconds();
}

static void sample_ranks(Pace *pace, Trainer *trainer, double busy, bool logged)
{
    size_t count = (size_t)ranks_count(trainer->learner.ranks);
    if (count == 1 || (!pace->work && !(pace->work = calloc(count, sizeof *pace->work))))
        return;
    trainer->run->status.waiting_share = 0;
    for (size_t i = 0; i < count; pace->work[i] = trainer->updater.work[i], i++) {
        double waiting =
            fmax(0, 1 - (trainer->updater.work[i].seconds - pace->work[i].seconds) / busy);
        Label speed = text_label(TAG_RANK_SPEED, i), share = text_label(TAG_RANK_WAITING, i);
        trainer->run->status.waiting_share += waiting / (double)count;
        if (logged)
            trainer_log_scalars(
                trainer,
                (Scalar[]){{speed.text,
                            (trainer->updater.work[i].examples - pace->work[i].examples) / busy},
                           {share.text, 100 * waiting}},
                2);
    }
}

static void sample(Pace *pace, Trainer *trainer, bool logged)
{
    const Progress *progress = &trainer->progress;
    double seconds = progress->elapsed_seconds - pace->elapsed_seconds;
    double busy = progress->train_seconds - pace->train_seconds;
    RunStatus *status = &trainer->run->status;
    status->examples_per_second = (double)(progress->examples - pace->examples) / busy;
    status->tokens_per_second =
        progress->tokens ? (double)(progress->tokens - pace->tokens) / busy : NAN;
    pace->recent_seconds = pace->recent_seconds * MEMORY_OF_ETA + seconds;
    pace->recent_steps = pace->recent_steps * MEMORY_OF_ETA + (double)(progress->step - pace->step);
    status->facts.preempted_seconds += machine_preempted_seconds() - pace->preempted_seconds;
    sample_ranks(pace, trainer, busy, logged);
    if (logged) {
        GpuGauges gpu = gpu_gauges(trainer->learner.backend);
        const Scalar gauges[] = {{"speed/tokens_per_second", status->tokens_per_second},
                                 {"system/gpu_percent", gpu.percent},
                                 {"system/gpu_memory_mb", gpu.memory_bytes / 1e6},
                                 {"system/gpu_celsius", gpu.celsius},
                                 {"system/gpu_watts", gpu.watts}};
        for (size_t i = 0; i < COUNT_OF(gauges); i++)
            if (!isnan(gauges[i].value))
                trainer_log_scalars(trainer, &gauges[i], 1);
        const Scalar scalars[] = {
            {"speed/examples_per_second", status->examples_per_second},
            {"system/cpu_percent", 100 * (machine_cpu_seconds() - pace->cpu_seconds) / seconds},
            {"system/memory_mb", machine_resident_bytes() / 1e6},
        };
        trainer_log_scalars(trainer, scalars, COUNT_OF(scalars));
    }
    mark(pace, progress);
}

static void keep_pace(void *state, Trainer *trainer, TrainEvent event)
{
    Pace *pace = state;
    const Progress *progress = &trainer->progress;
    if (event == AFTER_RESTORE)
        mark(pace, progress);
    if (event == AFTER_UPDATE) {
        if (progress->elapsed_seconds - pace->elapsed_seconds >= SAMPLE_SECONDS)
            sample(pace, trainer, pace->samples++ % SAMPLES_PER_POINT == 0);
        trainer->run->status.eta_seconds = (double)(trainer->updater.plan.steps - progress->step) *
                                           pace->recent_seconds / pace->recent_steps;
    }
    if (event == AFTER_FIT) {
        if (progress->step > pace->step && !pace->samples)
            sample(pace, trainer, true);
        trainer->run->status.examples_per_second =
            (double)progress->examples / progress->train_seconds;
        if (progress->tokens)
            trainer->run->status.tokens_per_second =
                (double)progress->tokens / progress->train_seconds;
        trainer->run->status.eta_seconds = NAN;
        free(pace->work);
        pace->work = NULL;
    }
}

const CallbackKind pace_callback = {.state_bytes = sizeof(Pace), .on_event = keep_pace};
