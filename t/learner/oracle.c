/* Training against PyTorch, metrics against scikit-learn, and the simulator against ORSO's curves.
 * t/oracle/ has the reference values and the scripts that made them. */
#include "engine/data/parratt.h"
#include "t/support/rig.h"
#include "t/support/test.h"

enum { MOST_VALUES = 256 };

static size_t floats_of(const json_t *array, float *floats)
{
    assert_in_range(json_array_size(array), 1, MOST_VALUES);
    for (size_t i = 0; i < json_array_size(array); i++)
        floats[i] = (float)json_to_number(json_array_get(array, i));
    return json_array_size(array);
}

static void visit_weights(Trainer *trainer, const json_t *weights, bool compare)
{
    const Parameters *parameters = &trainer->learner.model.parameters;
    Backend *backend = parameters->backend;
    assert_int_equal(json_object_size(weights), parameters->count);
    for (size_t p = 0; p < parameters->count; p++) {
        const Tensor *tensor = &parameters->items[p]->tensor;
        float theirs[MOST_VALUES] = {0}, ours[MOST_VALUES];
        size_t count = floats_of(json_object_get(weights, parameters->items[p]->name.text), theirs);
        assert_int_equal(count, tensor_count(tensor));
        if (!compare)
            backend->ops->upload(backend, tensor->data, theirs, count * sizeof(float));
        backend->ops->download(backend, ours, tensor->data, count * sizeof(float));
        for (size_t i = 0; i < count; i++)
            CLOSE(ours[i], theirs[i], 3e-5);
    }
}

TEST(updates_follow_pytorch)
{
    json_t *reference = json_read_file(test_source("t/oracle/training.json").text, &error), *each,
           *loss;
    SUCCEEDS(reference);
    test_write("table.csv", json_text_at(reference, "table"));
    size_t i, update;
    json_array_foreach (json_object_get(reference, "cases"), i, each) {
        print_message("# %s\n", json_text_at(each, "name"));
        Trainer *trainer = rig_open(json_text_at(each, "recipe"), 1);
        trainer->recipe.train.max_steps = (int64_t)json_array_size(json_object_get(each, "losses"));
        SUCCEEDS(trainer_configure(trainer, &error));
        visit_weights(trainer, json_object_get(each, "start"), false);
        json_array_foreach (json_object_get(each, "losses"), update, loss)
            CLOSE(rig_update(trainer), json_to_number(loss), 1e-5);
        visit_weights(trainer, json_object_get(each, "end"), true);
        rig_close(trainer);
    }
    assert_true(i >= 20);
    json_decref(reference);
}

TEST(the_plateau_rule_follows_pytorch)
{
    json_t *reference = json_read_file(test_source("t/oracle/training.json").text, &error), *loss;
    const json_t *plateau = json_object_get(reference, "plateau");
    rig_write_table("t.csv", 50);
    Trainer *trainer =
        rig_open("data = { train = \"t.csv\"; target = \"y\"; };"
                 "optimizer = { lr = 0.1; groups = { output = { lr = 0.01; }; }; };"
                 "schedule = { kind = \"plateau\"; factor = 0.5; patience = 1; min_lr = 1e-4; };",
                 1);
    size_t i;
    json_array_foreach (json_object_get(plateau, "losses"), i, loss) {
        trainer->progress.step++;
        trainer->progress.latest = (Metrics){{{"loss", "", json_to_number(loss)}}, 1};
        callbacks_notify(trainer, AFTER_VALIDATION);
        double rates[2];
        assert_int_equal(
            json_to_numbers(json_array_get(json_object_get(plateau, "rates"), i), rates, 2), 2);
        for (size_t group = 0; group < 2; group++)
            CLOSE(trainer_scheduled_rate(trainer, &trainer->updater.groups.items[group]) /
                      rates[group],
                  1, 1e-12);
    }
    assert_true(i == 50 && trainer->updater.groups.items[0].plateau < 0.01);
    rig_close(trainer);
    json_decref(reference);
}

static void check_metrics(const json_t *each)
{
    Task task = {.targets = {{.mean = 1000, .deviation = 50}}, .target_count = 1};
    for (int i = 0; i < json_number_at(each, "classes"); i++)
        dictionary_add(&task.labels, text_label("%d", i).text);
    task.kind = task_classes(&task) ? TASK_CLASSIFICATION : TASK_REGRESSION;
    float outputs[MOST_VALUES], targets[MOST_VALUES], losses[MOST_VALUES] = {0};
    size_t rows = floats_of(json_object_get(each, "targets"), targets);
    MetricSums totals;
    SUCCEEDS(metric_sums_init(&totals, &task,
                              floats_of(json_object_get(each, "outputs"), outputs) / MAX(rows, 1),
                              rows, &error));
    metric_sums_add(&totals, outputs, targets, losses, rows, (double)rows);
    const char *name;
    json_t *wanted;
    assert_true(json_object_size(json_object_get(each, "metrics")) > 0);
    json_object_foreach (json_object_get(each, "metrics"), name, wanted) {
        MetricList list = {0};
        Metrics metrics;
        SUCCEEDS(metric_list_add(&list, name, &task, &error));
        metric_list_compute(&list, &totals, &metrics);
        if (json_is_null(wanted)) /* scikit-learn leaves it undefined */
            assert_true(isnan(metrics.items[0].value));
        else
            test_close(metrics.items[0].value, json_to_number(wanted), 1e-6,
                       text_label("%s of %s", name, json_text_at(each, "name")).text, __FILE__,
                       __LINE__);
    }
    metric_sums_free(&totals);
    task_free(&task);
}

TEST(metrics_equal_scikit_learns)
{
    json_t *reference = json_read_file(test_source("t/oracle/metrics.json").text, &error), *each;
    size_t i;
    json_array_foreach (json_object_get(reference, "cases"), i, each)
        check_metrics(each);
    assert_true(i >= 10);
    json_decref(reference);
}

TEST(reflectivity_matches_a_worked_example)
{
    const Medium media[] = {{0}, {100, 10, 0, 3}, {50, 30, 0, 5}, {0, 20, 0, 2}};
    CLOSE(parratt_reflectivity(media, 4, 0.05) / 2.770012e-2, 1, 1e-6);
    CLOSE(parratt_reflectivity(media, 4, 0.10) / 5.397106e-4, 1, 1e-6);
}

/* The next line that is neither blank nor a comment. */
static char *next_line(char **rest)
{
    char *line;
    while ((line = strsep(rest, "\n")) && (!*(line = text_trim(line)) || *line == '#'))
        continue;
    return line;
}

static void check_orso_case(const char *folder, int number)
{
    static Medium media[4096];
    Buffer texts[3] = {{0}};
    SUCCEEDS(
        file_read(path_format("%s/test%d.txt", folder, number).text, 1 << 24, &texts[0], &error));
    char *names = texts[0].data;
    for (size_t i = 1; i < 3; i++)
        SUCCEEDS(file_read(path_join(folder, next_line(&names)).text, 1 << 24, &texts[i], &error));
    size_t count = 0, points = 0;
    for (char *rest = texts[1].data, *line; count < COUNT_OF(media) && (line = next_line(&rest));
         count++) {
        double *cells[] = {&media[count].thickness, &media[count].density, &media[count].absorption,
                           &media[count].roughness};
        for (size_t i = 0; i < COUNT_OF(cells); i++)
            *cells[i] = strtod(line, &line);
    }
    for (char *rest = texts[2].data, *line; (line = next_line(&rest)); points++) {
        double q = strtod(line, &line);
        /* Cases 1 and 3 are themselves up to 6.4e-5 from the recursion in double precision. */
        CLOSE(parratt_reflectivity(media, count, q) / strtod(line, NULL), 1, 8e-5);
    }
    assert_true(points > 50);
    for (size_t i = 0; i < 3; i++)
        buffer_free(&texts[i]);
}

TEST(reflectivity_matches_the_unsmeared_orso_curves)
{
    static const int unsmeared[] = {0, 1, 2, 3, 6, 7};
    Path folder = test_data("reflectivity/orso");
    for (size_t i = 0; i < COUNT_OF(unsmeared); i++)
        check_orso_case(folder.text, unsmeared[i]);
}

RUN_TESTS(CASE(updates_follow_pytorch), CASE(the_plateau_rule_follows_pytorch),
          CASE(metrics_equal_scikit_learns), CASE(reflectivity_matches_a_worked_example),
          CASE(reflectivity_matches_the_unsmeared_orso_curves))
