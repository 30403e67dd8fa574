#include "engine/run/batches.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/base/text.h"
#include "engine/formats/run_files.h"

enum { FIRST_KEPT = 4 };

static Path path_of(const char *run, int64_t step)
{
    return step == BATCH_LATEST
               ? path_format("%s/" RUN_BATCHES "/latest.json", run)
               : path_format("%s/" RUN_BATCHES "/step-%" PRId64 ".json", run, step);
}

KeptBatches batches_list(const char *run)
{
    KeptBatches kept = {0};
    Listing names = folder_list(path_join(run, RUN_BATCHES).text);
    for (size_t i = 0; i < names.count && kept.count < COUNT_OF(kept.steps); i++) {
        const char *name = listing_name(&names, i);
        char *end = NULL;
        int64_t step =
            text_starts_with(name, "step-") ? strtoll(name + strlen("step-"), &end, 10) : 0;
        if (step > 0 && text_equal(end, ".json"))
            kept.steps[kept.count++] = step;
    }
    listing_free(&names);
    return kept;
}

bool batches_store(const char *run, const json_t *batch, Error *error)
{
    bool is_kept = *json_text_at(batch, "reason");
    int64_t step =
        is_kept ? MAX(json_integer_value(json_object_get(batch, "step")), 1) : BATCH_LATEST;
    const KeptBatches kept = batches_list(run);
    return folder_make(path_join(run, RUN_BATCHES).text, error) &&
           (!is_kept || kept.count < MOST_KEPT_BATCHES ||
            file_remove(path_of(run, kept.steps[FIRST_KEPT]).text, error)) &&
           json_write_private_file(path_of(run, step).text, batch, error);
}

json_t *batches_read(const char *run, int64_t step, Error *error)
{
    Path path = path_of(run, step);
    if (path_exists(path.text))
        return json_read_foreign_file(path.text, error);
    const KeptBatches kept = batches_list(run);
    error_set(error, ERROR_INPUT,
              "%s has kept no batch%s; it keeps one at a spike or a non-finite value", run,
              step && kept.count ? text_label(" of update %" PRId64, step).text : "");
    for (size_t i = 0; i < kept.count; i++)
        text_append(error->message, sizeof error->message, "%s%" PRId64, i ? ", " : ", and has ",
                    kept.steps[i]);
    return NULL;
}
