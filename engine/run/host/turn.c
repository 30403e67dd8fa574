#include "engine/run/host/turn.h"

#include "engine/run/directory.h"
#include "engine/run/host/obey.h"
#include "engine/run/list/catalog.h"

#define LOOK_SECONDS 0.25

/* Whether the other run is using that device. A sweep, or a run that has not named its device yet,
 * may be using any. */
static bool holds(const RunStatus *other, const char *device)
{
    bool spans_gpus = other->ranks > 1 && text_starts_with(other->device, "cuda") &&
                      text_starts_with(device, "cuda");
    return !*device || other->state == RUN_STARTING || !*other->device ||
           status_traits(other)->has_trials || spans_gpus || text_equal(other->device, device) ||
           (text_equal(other->device, "cuda") && text_starts_with(device, "cuda"));
}

static bool is_ahead(const RunStatus *other, const RunStatus *own)
{
    return other->started < own->started ||
           (other->started == own->started && other->pid < own->pid);
}

/* The run that this one must wait for to have that device, or NULL. */
static const CatalogEntry *find_blocker(const Catalog *catalog, const RunStatus *own,
                                        const char *device)
{
    for (const CatalogEntry *entry = catalog->entries; entry < catalog->entries + catalog->count;
         entry++) {
        const RunStatus *other = &entry->status;
        if (state_is_live(other->state) && !other->elsewhere && other->pid != own->pid &&
            (other->state == RUN_QUEUED ? is_ahead(other, own) : holds(other, device)))
            return entry;
    }
    return NULL;
}

static bool try_turn(LiveRun *run, Catalog *catalog, Label *device, int gpus)
{
    bool any_gpu = gpus > 0 && text_among(device->text, "auto|cuda");
    const CatalogEntry *blocker = NULL;
    catalog_read_live(catalog);
    for (int i = 0; i < (any_gpu ? gpus : 1); i++) {
        Label wanted = any_gpu                            ? text_label("cuda:%d", i)
                       : text_equal(device->text, "auto") ? (Label){"cpu"}
                                                          : *device;
        if (!(blocker = find_blocker(catalog, &run->status, wanted.text))) {
            *device = any_gpu && i > 0 ? wanted : *device;
            return true;
        }
    }
    Label phase;
    text_printable(phase.text, sizeof phase.text,
                   text_label("waiting for %s", blocker ? path_name(blocker->path).text : "").text);
    if (!text_equal(phase.text, run->status.phase)) {
        TEXT_COPY(run->status.phase, phase.text);
        live_run_publish(run);
    }
    return false;
}

bool turn_await(LiveRun *run, Label *device, int gpus)
{
    Catalog catalog = {0};
    while (run->ending == RUN_RUNNING && !try_turn(run, &catalog, device, gpus)) {
        Command command;
        if (!queue_take(run->queue, &command, LOOK_SECONDS))
            continue;
        if (command.kind == COMMAND_STOP) {
            obey_stop(run, &command, &(Error){0});
            run_log(run->path.text, "stopped while queued");
        } else {
            command_answer(&command, false, run->status.refusals[command.kind]);
        }
    }
    catalog_free(&catalog);
    run->status.state = RUN_STARTING;
    run->status.phase[0] = '\0';
    obey_update_refusals(run);
    if (run->ending == RUN_RUNNING)
        live_run_publish(run);
    return run->ending == RUN_RUNNING;
}
