/* The demo's source: X-ray reflectivity curves of a film on silicon, simulated afresh for every
 * example. The targets are the film's thickness, roughness and density. */
#include <math.h>

#include "engine/base/random.h"
#include "engine/data/parratt.h"
#include "engine/data/sheet/sheet.h"
#include "engine/data/source.h"
#include "engine/data/values/cell.h"

enum { POINTS = 128, THICKNESS = 0, ROUGHNESS, DENSITY, PROPERTIES };
#define FIRST_Q 0.02
#define LAST_Q 0.15

static const Medium silicon = {.density = 20.07, .roughness = 3};

static const struct {
    const char *name, *unit;
    double low, high;
} properties[PROPERTIES] = {
    [THICKNESS] = {"thickness", "Å", 50, 500},
    [ROUGHNESS] = {"roughness", "Å", 0, 20},
    [DENSITY] = {"density", "1e-6/Å²", 5, 16},
};

static const BatchShape shape = {.features = POINTS, .targets = PROPERTIES};

static float to_input(double reflectivity)
{
    return 0.2F * log10f((float)(reflectivity + 1e-10)) + 1;
}

static bool reflectivity_open(Source *source, Error *error)
{
    (void)error;
    uint64_t seed = (uint64_t)source->recipe->seed;
    source->shape = shape;
    source->train = (Split){.endless = true, .key = random_key(seed, RANDOM_TRAIN_EXAMPLES, 0)};
    source->valid = (Split){.rows = (size_t)source->recipe->data.valid_examples,
                            .key = random_key(seed, RANDOM_VALID_EXAMPLES, 0)};
    json_t *columns = json_pack("[{ss ss ss si}]", "name", "curve", "type", "number", "role",
                                "input", "values", POINTS);
    source_note(source, "simulating X-ray reflectivity of a film on silicon, %d points a curve",
                POINTS);
    source->task.target_count = PROPERTIES;
    for (size_t i = 0; i < PROPERTIES; i++) {
        Target *target = &source->task.targets[i];
        double low = properties[i].low, high = properties[i].high;
        *target = (Target){.mean = (low + high) / 2, .deviation = (high - low) / sqrt(12)};
        TEXT_COPY(target->name, properties[i].name);
        TEXT_COPY(target->unit, properties[i].unit);
        json_array_append_new(columns, json_pack("{ss ss ss}", "name", target->name, "type",
                                                 "number", "role", "target"));
        source_note(source, "%s: %g to %g %s", target->name, low, high, target->unit);
    }
    source->report = json_pack("{si so}", "rows", 0, "columns", columns);
    return true;
}

static void simulate(float *inputs, float *targets, uint64_t key, double noise)
{
    double values[PROPERTIES];
    for (size_t i = 0; i < PROPERTIES; i++) {
        double place = random_uniform(key, i);
        values[i] = properties[i].low + place * (properties[i].high - properties[i].low);
        targets[i] = (float)((place - 0.5) * sqrt(12));
    }
    const Medium media[] = {
        {0},
        {.thickness = values[THICKNESS],
         .density = values[DENSITY],
         .roughness = values[ROUGHNESS]},
        silicon,
    };
    for (size_t i = 0; i < POINTS; i++) {
        double q = FIRST_Q + (LAST_Q - FIRST_Q) * (double)i / (POINTS - 1);
        double factor = 1 + noise * (2 * random_uniform(key, PROPERTIES + i) - 1);
        inputs[i] = to_input(parratt_reflectivity(media, COUNT_OF(media), q) * factor);
    }
}

static void reflectivity_fill(const Source *source, const Split *split, uint64_t example,
                              Batch *batch, size_t row)
{
    float *inputs = batch->features + row * POINTS;
    if (split->records)
        memcpy(inputs, split->records + example * split->record_bytes, split->record_bytes);
    else
        simulate(inputs, batch->targets + row * PROPERTIES, random_bits(split->key, example),
                 source->recipe->data.noise);
}

static json_t *reflectivity_save(const Source *source)
{
    (void)source;
    return json_pack("{si sf sf}", "points", POINTS, "first_q", FIRST_Q, "last_q", LAST_Q);
}

static bool reflectivity_restore(Source *source, const json_t *saved, Error *error)
{
    (void)saved;
    source->shape = shape;
    return source->task.target_count == PROPERTIES || error_input(error, "the targets are damaged");
}

static bool encode_curves(const Sheet *sheet, Split *split, Error *error)
{
    if (sheet->width != POINTS)
        return error_input(error,
                           "%s: each row must be one curve: R at %d values of q from %g to %g",
                           sheet->path, POINTS, FIRST_Q, LAST_Q);
    if (!split_init(split, sheet->rows, POINTS * sizeof(float), error))
        return false;
    for (size_t row = 0; row < sheet->rows; row++) {
        for (size_t i = 0; i < POINTS; i++) {
            double value;
            if (!cell_number(sheet_cell(sheet, row, i), sheet->decimal, &value) || value < 0)
                return error_input(error, "%s:%zu: cell %zu is not a reflectivity", sheet->path,
                                   sheet_line(sheet, row), i + 1);
            ((float *)split->records)[row * POINTS + i] = to_input(value);
        }
    }
    return true;
}

static bool reflectivity_read(Source *source, const char *path, bool labelled, Split *split,
                              Error *error)
{
    (void)source;
    if (labelled)
        return error_input(error, "%s: this run is scored on simulated curves alone; name no file",
                           path);
    Sheet sheet;
    bool ok =
        sheet_read(&sheet, path, &(SheetOptions){0}, error) && encode_curves(&sheet, split, error);
    sheet_free(&sheet);
    return ok;
}

const SourceKind reflectivity_source = {
    .kind = {.names = "reflectivity", .settings = "noise|valid_examples"},
    .open = reflectivity_open,
    .save = reflectivity_save,
    .restore = reflectivity_restore,
    .read = reflectivity_read,
    .fill = reflectivity_fill,
};
