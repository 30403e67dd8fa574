/* The batch view: the latest batch as the model got it, and those that were kept at a spike. */
#include "ui/widgets/batch.h"
#include "engine/run/batches.h"
#include "ui/actions/steer.h"
#include "ui/views/panes.h"

enum { MOST_ZOOM = 3 };

void batch_open(App *app, int64_t step)
{
    const Watched *run = app_run(app);
    Error error;
    json_t *batch = run ? batches_read(run->path, step, &error) : NULL;
    if (!batch) {
        app_say(app, STYLE_PLAIN, "%s", run ? error.message : "no run is open");
        return;
    }
    json_decref(app->batch.shown);
    app->batch = (ShownBatch){batch, step, batches_list(run->path), .zoom = app->batch.zoom};
    app->states[VIEW_BATCH] = (ViewState){0};
    app_show(app, VIEW_BATCH);
}

void batch_ask(App *app)
{
    const Watched *run = app_run(app);
    const KeptBatches kept = batches_list(run->path);
    if (watched_is_live(run) && !*status_refusal(&run->status, COMMAND_BATCH))
        steer_send(app, command_name(COMMAND_BATCH));
    else if (watched_is_live(run) && !kept.count)
        app_say(app, STYLE_WARNING, "%s", status_refusal(&run->status, COMMAND_BATCH));
    else
        batch_open(app, kept.count ? kept.steps[kept.count - 1] : BATCH_LATEST);
}

static void draw_batch(App *app, ViewState *state, Area area)
{
    ShownBatch *batch = &app->batch;
    size_t rows = json_array_size(json_object_get(batch->shown, "rows"));
    Area edge, inside = area_box(area, batch_title(batch->shown).text, true, &edge);
    BatchLayout layout = {state->selected * MAX(batch->across, 1), batch->zoom,
                          .is_whole = state->opened};
    area_take_left(&inside, 1);
    batch_draw(&inside, batch->shown, &layout);
    batch->across = layout.across;
    state->count = CEIL_DIV(rows, layout.across);
    state->page = MAX(1, layout.shown / layout.across);
    if (batch->kept.count)
        area_offer_right(&edge, STYLE_WARNING, " %zu kept; left, right ", batch->kept.count);
}

/* The latest batch stands after the kept ones. */
static void turn(App *app, bool goes_back)
{
    const KeptBatches *kept = &app->batch.kept;
    size_t place = 0;
    while (place < kept->count && kept->steps[place] != app->batch.step)
        place++;
    if (goes_back ? place > 0 : place + 1 < kept->count)
        batch_open(app, kept->steps[goes_back ? place - 1 : place + 1]);
    else if (!goes_back && watched_is_live(app_run(app)))
        batch_ask(app);
}

static bool handle_batch(App *app, ViewState *state, Request request, int number)
{
    if (request == DO_LEFT || request == DO_RIGHT) {
        turn(app, request == DO_LEFT);
    } else if (request == DO_ZOOM_IN || request == DO_ZOOM_OUT) {
        app->batch.zoom =
            CLAMP(app->batch.zoom + (request == DO_ZOOM_IN ? 1 : -1), -MOST_ZOOM, MOST_ZOOM);
        state->selected = 0;
    } else if (request == DO_OPEN) {
        state->opened = !state->opened;
    } else {
        return view_move(state, request, number);
    }
    return true;
}

const View batch_view = {"batch", draw_batch, handle_batch,
                         (const Hint[]){{DO_UP, "scroll"},
                                        {DO_STEER(COMMAND_BATCH), "latest"},
                                        {DO_ZOOM_IN, "zoom"},
                                        {DO_OPEN, "more"},
                                        {DO_BACK, "back"},
                                        {0}},
                         .filters = false};
