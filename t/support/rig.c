#include "t/support/rig.h"

#include "engine/base/random.h"
#include "engine/registry.h"
#include "engine/train/callbacks/built_in.h"
#include "engine/train/job/loop.h"
#include "t/support/test.h"

Trainer *rig_build(const char *recipe, const char *device, int threads)
{
    Trainer *trainer = calloc(1, sizeof *trainer);
    trainer->run = calloc(1, sizeof *trainer->run);
    *trainer->run = (LiveRun){path_absolute("."), .ending = RUN_RUNNING};
    SUCCEEDS(recipe_init(&trainer->recipe, &registry, &error) &&
             recipe_parse(&trainer->recipe, recipe, "test.cfg", &error) &&
             recipe_finish(&trainer->recipe, &error));
    /* The reference values are in 32 bits, which is not a GPU's default. */
    SUCCEEDS(recipe_given(&trainer->recipe, "precision") ||
             recipe_override(&trainer->recipe, "precision=fp32", &error));
    SUCCEEDS(trainer_build(trainer, device, threads, NULL, &error) &&
             built_in_add(&trainer->callbacks, &error));
    return trainer;
}

Trainer *rig_open(const char *recipe, int threads)
{
    Trainer *trainer = rig_build(recipe, "cpu", threads);
    SUCCEEDS(trainer_restore(trainer, &(Checkpoint){0}, &error));
    return trainer;
}

void rig_close(Trainer *trainer)
{
    buffer_free(&trainer->run->host.waiting);
    buffer_free(&trainer->run->records);
    notes_free(&trainer->run->notes);
    free(trainer->run);
    trainer_free(trainer);
    free(trainer);
}

double rig_update(Trainer *trainer)
{
    assert_true(loop_update(&(Steering){.trainer = trainer}));
    buffer_truncate(&trainer->run->records, 0);
    return trainer->progress.loss;
}

void rig_write_table(const char *path, int rows)
{
    Buffer text = {0};
    buffer_add(&text, "a,b,c,town,y\n");
    for (uint64_t row = 0; row < (uint64_t)rows; row++) {
        double a = random_normal(1, row), b = random_normal(2, row), c = random_normal(3, row);
        buffer_printf(&text, "%.4f,%.4f,%.4f,t%d,%s\n", a, b, c,
                      (int)(random_uniform(4, row) * rows / 3), a * b + c > 0 ? "yes" : "no");
    }
    test_write(path, text.data);
    buffer_free(&text);
}
