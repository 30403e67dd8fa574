#include "engine/eval/samples.h"

#include "engine/eval/report.h"
#include "engine/learner/generation.h"
#include "engine/run/events.h"

enum { PROMPTS = 4, CHAT_TOKENS = 48, PROSE_TOKENS = 96 };

/* A conversation's prompt is everything before its first reply. Prose has no prompt, so the model
 * continues the start of a window. */
static bool add_prompts(Generation *generation, const Source *source, const Split *split,
                        Batch *batch, Error *error)
{
    batch->rows = MIN(split->rows, PROMPTS);
    for (size_t row = 0; row < batch->rows; row++)
        batch->examples[row] = row * split->rows / batch->rows;
    bool ok = source_fill(source, split, batch, error);
    for (size_t row = 0; ok && row < batch->rows; row++) {
        size_t place = (size_t)batch->places[row * batch->shape.predicted];
        if (place)
            generation_add_tokens(generation, batch_tokens(batch, row), place + 1);
        else
            ok = generation_add_question(
                generation, source, source->kind->show(source, split, batch->examples[row]), error);
        generation->most_tokens =
            MIN(place || *source->recipe->model.pretrained ? CHAT_TOKENS : PROSE_TOKENS,
                (size_t)source->recipe->eval.reply_tokens);
    }
    return ok;
}

bool samples_log(Learner *learner, int64_t step, Buffer *records, Error *error)
{
    const Source *source = &learner->source;
    const Split *split = source->valid.rows ? &source->valid : &source->train;
    Generation generation = {0};
    Batch batch;
    Buffer table = {0};
    bool ok = batch_init(&batch, source->shape, PROMPTS, error) &&
              add_prompts(&generation, source, split, &batch, error) &&
              generation_run(&generation, learner, error);
    buffer_add(&table, REPLIES_HEADING "\n|-|-|");
    for (size_t i = 0; ok && i < generation.count; i++) {
        char prompt[SAMPLE_BYTES], reply[SAMPLE_BYTES];
        report_make_cell(prompt, sizeof prompt,
                         source->kind->show(source, split, batch.examples[i]));
        report_make_cell(reply, sizeof reply, generation.texts[i].data);
        buffer_printf(&table, "\n|%s|%s%s|", prompt, reply,
                      generation_is_cut(&generation, i) ? "..." : "");
    }
    if (ok && !table.failed)
        events_text(records, step, TAG_SAMPLES, table.data);
    buffer_free(&table);
    batch_free(&batch);
    generation_free(&generation);
    return ok;
}
