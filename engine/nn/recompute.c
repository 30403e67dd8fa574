#include "engine/nn/recompute.h"
#include "engine/nn/layers.h"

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
        s->x->gradient = tape_bytes(tape, tensor_bytes(s->x));
    TapeMark mark = tape_mark(tape);
    tape->dropout_uses = s->dropout_uses;
    Tensor *y = cast_forward(tape, s->block.forward(tape, s->block.context, s->x), s->x->dtype);
    if (y) {
        tape_add_gradient(tape, y, step->output->gradient);
        tape_backward(tape);
    }
    tape_rewind(tape, &mark);
}

Tensor *recompute_forward(Tape *tape, Recomputed block, Tensor *x)
{
    Tensor *kept = x ? tape_tensor_in(tape, block.rows, x->columns, x->dtype) : NULL;
    if (!kept)
        return NULL;
    RecomputeStep step = {
        {recompute_backward, kept, .owner = block.owner}, block, x, tape->dropout_uses};
    TapeMark mark = tape_mark(tape);
    Tensor *y = cast_forward(tape, block.forward(tape, block.context, x), x->dtype);
    if (y) {
        tape->backend->ops->copy(tape->backend, kept->data, y->data, tensor_bytes(y));
        kept->first_row = y->first_row;
    }
    tape_rewind(tape, &mark);
    return y ? tape_record(tape, &step.step, sizeof step, y->wants_gradient) : NULL;
}
