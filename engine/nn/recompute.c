#include "engine/nn/recompute.h"

typedef struct RecomputeStep {
    TapeStep step;
    Recomputed block;
    Tensor *x;
    uint64_t dropout_uses; /* before the block */
} RecomputeStep;

static void recompute_backward(Tape *tape, const TapeStep *step)
{
    const RecomputeStep *s = (const RecomputeStep *)step;
    if (s->x->wants_gradient && !s->x->gradient)
        s->x->gradient = tape_floats(tape, tensor_count(s->x));
    TapeMark mark = tape_mark(tape);
    tape->dropout_uses = s->dropout_uses;
    Tensor *y = s->block.forward(tape, s->block.context, s->x);
    if (y) {
        tape_give(tape, y, step->output->gradient);
        tape_backward(tape);
    }
    tape_rewind(tape, &mark);
}

Tensor *recompute_forward(Tape *tape, Recomputed block, Tensor *x)
{
    Tensor *kept = x ? tape_tensor(tape, block.rows, x->columns) : NULL;
    if (!kept)
        return NULL;
    RecomputeStep step = {
        {recompute_backward, kept, .owner = block.owner}, block, x, tape->dropout_uses};
    TapeMark mark = tape_mark(tape);
    Tensor *y = block.forward(tape, block.context, x);
    if (y) {
        tape->backend->ops->copy(tape->backend, kept->data, y->data,
                                 tensor_count(y) * sizeof(float));
        kept->first_row = y->first_row;
    }
    tape_rewind(tape, &mark);
    return y ? tape_record(tape, &step.step, sizeof step, y->wants_gradient) : NULL;
}
