/* A program with its own data, model, loss and callback. It learns the frequency and amplitude of a
 * noisy wave, and `stoker attach` can watch and steer it meanwhile.
 *
 *     cc example.c $(pkg-config --cflags --libs stoker) -lm -o example
 *     ./example [FOLDER [SETTING=VALUE]...]
 *
 * If FOLDER exists, its run is resumed. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <stoker.h>

enum { POINTS = 32, FREQUENCY = 0, AMPLITUDE, TARGETS };

static void draw_wave(float *points, double frequency, double amplitude)
{
    for (int i = 0; i < POINTS; i++)
        points[i] = (float)(amplitude * sin(frequency * 2 * M_PI * i / POINTS));
}

/* An example depends on its index alone, so a resumed run sees the same data. */
static int fill(void *split, const uint64_t *examples, size_t rows, float *inputs, float *targets)
{
    for (size_t row = 0; row < rows; row++, inputs += POINTS, targets += TARGETS) {
        uint64_t seed = (2 * examples[row] + (split != NULL) + 1) * 0x9E3779B97F4A7C15U;
        unsigned short random[3] = {seed >> 48, seed >> 32, seed >> 16};
        targets[FREQUENCY] = (float)(1 + 2 * erand48(random));
        targets[AMPLITUDE] = (float)(0.5 + erand48(random));
        draw_wave(inputs, targets[FREQUENCY], targets[AMPLITUDE]);
        for (int i = 0; i < POINTS; i++)
            inputs[i] += (float)(0.2 * (erand48(random) - 0.5));
    }
    return 0;
}

static StokerTensor *forward(void *context, StokerPass *pass, StokerTensor *wave)
{
    (void)context;
    StokerTensor *code =
        stoker_activate(pass, stoker_linear(pass, "encode", wave, 64), STOKER_GELU, 0);
    StokerTensor *mixed =
        stoker_linear(pass, "mix", stoker_norm(pass, "norm", code, STOKER_LAYER_NORM), 64);
    code = stoker_add(pass, code, stoker_activate(pass, mixed, STOKER_GELU, 0.05));
    StokerTensor *guess = stoker_linear(pass, "head", code, TARGETS);
    stoker_loss(pass, "guess", STOKER_MSE, guess, stoker_targets(pass, 0, TARGETS), 1);
    stoker_loss(pass, "rebuild", STOKER_L1, stoker_linear(pass, "decode", code, POINTS), wave, 0.1);
    return guess;
}

static void report(void *context, StokerRun *run, StokerEvent event)
{
    (void)context, (void)event;
    printf("step %lld: r2 %.4f\n", (long long)stoker_step(run), stoker_metric(run, "valid/r2"));
}

static int train(StokerRun *run, int count, char **words)
{
    const char *folder = count > 1 ? words[1] : NULL;
    int status = stoker_use_data(run, POINTS, TARGETS, 0) ||
                 stoker_use_split(run, STOKER_TRAIN, 0, fill, NULL) ||
                 stoker_use_split(run, STOKER_VALID, 1000, fill, "valid") ||
                 stoker_use_model(run, forward, NULL) ||
                 stoker_on(run, STOKER_AFTER_VALIDATION, 0, 0, report, NULL) ||
                 stoker_set(run, "name", "waves") || stoker_set(run, "train.max_steps", "2000") ||
                 stoker_set(run, "eval.every", "500") ||
                 stoker_set(run, "schedule.kind", "cosine") ||
                 stoker_set(run, "optimizer.lr", "5e-3");
    for (int i = 2; !status && i < count; i++) {
        const char *name = strsep(&words[i], "=");
        status = stoker_set(run, name, words[i] ? words[i] : "");
    }
    if (status)
        return status;
    return folder && access(folder, F_OK) == 0 ? stoker_resume(run, folder)
                                               : stoker_train(run, folder);
}

int main(int count, char **words)
{
    StokerRun *run = stoker_new();
    if (!run)
        return 1;
    float wave[POINTS], guess[TARGETS];
    draw_wave(wave, 2.5, 1.2);
    int status = train(run, count, words);
    if (!status && !(status = stoker_predict(run, stoker_folder(run), wave, 1, guess)))
        printf("%s %s: a wave of 2.5 and 1.2 looks like %.1f and %.1f\n", stoker_folder(run),
               stoker_phase(run), guess[FREQUENCY], guess[AMPLITUDE]);
    else
        fprintf(stderr, "%s\n", stoker_error(run));
    stoker_free(run);
    return status;
}
