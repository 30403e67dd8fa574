#include "engine/eval/samples.h"

#include "engine/eval/report.h"
#include "engine/learner/speech.h"
#include "engine/run/events.h"

enum { PROMPTS = 4, CHAT_TOKENS = 48, PROSE_TOKENS = 96 };

/* A conversation's prompt is all before its first reply. Prose has none, and goes on from the
 * start of a window. */
static bool add_prompts(Speech *speech, const Source *source, const Split *split, Batch *batch,
                        Error *error)
{
    batch->rows = MIN(split->rows, PROMPTS);
    for (size_t row = 0; row < batch->rows; row++)
        batch->examples[row] = row * split->rows / batch->rows;
    bool ok = source_fill(source, split, batch, error);
    for (size_t row = 0; ok && row < batch->rows; row++) {
        size_t place = (size_t)batch->places[row * batch->shape.predicted];
        if (place)
            speech_add_tokens(speech, batch_tokens(batch, row), place + 1);
        else
            ok = speech_add_question(speech, source, source->kind->show(source, split, batch->examples[row]), error);
        speech->most_tokens = MIN(place || *source->recipe->model.pretrained ? CHAT_TOKENS : PROSE_TOKENS,
                                  (size_t)source->recipe->eval.reply_tokens);
    }
    return ok;
}

bool samples_log(Learner *learner, int64_t step, Buffer *records, Error *error)
{
    const Source *source = &learner->source;
    const Split *split = source->valid.rows ? &source->valid : &source->train;
    Speech speech = {0};
    Batch batch;
    Buffer table = {0};
    bool ok = batch_init(&batch, source->shape, PROMPTS, error) &&
              add_prompts(&speech, source, split, &batch, error) &&
              speech_generate(&speech, learner, error);
    buffer_add(&table, REPLIES_HEADING "\n|-|-|");
    for (size_t i = 0; ok && i < speech.count; i++) {
        char prompt[SAMPLE_BYTES], reply[SAMPLE_BYTES];
        report_make_cell(prompt, sizeof prompt, source->kind->show(source, split, batch.examples[i]));
        report_make_cell(reply, sizeof reply, speech.texts[i].data);
        buffer_printf(&table, "\n|%s|%s%s|", prompt, reply, speech_is_cut(&speech, i) ? "..." : "");
    }
    if (ok && !table.failed)
        events_text(records, step, TAG_SAMPLES, table.data);
    buffer_free(&table);
    batch_free(&batch);
    speech_free(&speech);
    return ok;
}
