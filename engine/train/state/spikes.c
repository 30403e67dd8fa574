#include "engine/train/state/spikes.h"

#include <math.h>

#include "engine/base/memory.h"

static const JsonField fields[] = {JSON_FIELD(SpikeWindow, seen), JSON_FIELD(SpikeWindow, skipped)};

static bool stands_out(double value, const double *earlier, size_t count, double deviations)
{
    double mean = 0, squares = 0;
    for (size_t i = 0; i < count; i++)
        mean += earlier[i] / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += (earlier[i] - mean) * (earlier[i] - mean);
    return value - mean > deviations * sqrt(squares / (double)(count - 1));
}

bool spikes_judge(SpikeWindow *window, double loss, double norm, double deviations)
{
    size_t count = (size_t)MIN(window->seen, SPIKE_WINDOW),
           slot = (size_t)(window->seen++ % SPIKE_WINDOW);
    bool is_spike =
        count >= SPIKE_WINDOW / 2 && (stands_out(loss, window->losses, count, deviations) ||
                                      stands_out(norm, window->norms, count, deviations));
    /* A skipped update enters the window too. Otherwise a lasting rise would be skipped for
     * ever. */
    window->losses[slot] = loss;
    window->norms[slot] = norm;
    window->skipped += is_spike;
    return is_spike;
}

json_t *spikes_to_json(const SpikeWindow *window)
{
    if (!window->seen)
        return NULL;
    json_t *json = json_from_fields(window, fields, COUNT_OF(fields));
    json_object_set_new(json, "losses", json_from_numbers(window->losses, SPIKE_WINDOW));
    json_object_set_new(json, "norms", json_from_numbers(window->norms, SPIKE_WINDOW));
    return json;
}

SpikeWindow spikes_from_json(const json_t *json)
{
    SpikeWindow window = {0};
    json_to_fields(json, &window, fields, COUNT_OF(fields));
    json_to_numbers(json_object_get(json, "losses"), window.losses, SPIKE_WINDOW);
    json_to_numbers(json_object_get(json, "norms"), window.norms, SPIKE_WINDOW);
    return window;
}
