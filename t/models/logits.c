/* For t/oracle/decoder.py: writes a run's logits, as floats, at every token of the arguments.
 * usage: logits RUN STEP ID... */
#include <stdio.h>
#include <stdlib.h>

#include "engine/models/decoder/decoder.h"
#include "engine/predict/predictor.h"

static bool write_logits(Learner *learner, char **words, int32_t count, Error *error)
{
    Tape *tape = &learner->tape;
    Parameter *head = ((const Decoder *)learner->model.structure)->head.table;
    tape_begin(tape, (Pass){0});
    int32_t *ids = tape_host(tape, 2 * (size_t)count, sizeof *ids);
    AttentionSpan span = {0, count, 0, count};
    if (!ids)
        return error_memory(error);
    for (int32_t i = 0; i < count; i++) {
        ids[i] = (int32_t)strtol(words[i], NULL, 10);
        ids[count + i] = i;
    }
    Packing packing = {ids, ids + count, (size_t)count,
                       .sequences = sequences_upload(tape, &span, 1, true)};
    packing.read = selection_upload(tape, ids + count, (size_t)count, 0);
    Tensor *logits = project_forward(tape, &head->tensor, head,
                                     decoder_forward(tape, &learner->model, &packing));
    float *host = logits ? tape_host(tape, tensor_count(logits), sizeof *host) : NULL;
    if (host) {
        learner->backend->ops->download(learner->backend, host, logits->data,
                                        tensor_count(logits) * sizeof *host);
        fwrite(host, sizeof *host, tensor_count(logits), stdout);
    }
    return tape_check(tape, error);
}

int main(int count, char **words)
{
    if (count < 4)
        return 2;
    Predictor predictor;
    Error error;
    const PredictorRequest request = {words[1], strtol(words[2], NULL, 10), .without_data = true,
                                      .device = "cpu"};
    bool ok = predictor_open(&predictor, &request, &error) &&
              write_logits(&predictor.learner, words + 3, count - 3, &error);
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    predictor_close(&predictor);
    return !ok;
}
