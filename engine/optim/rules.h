/* Each optimizer as constants for one of the back end's update rules. The formulas are PyTorch's.
 */
#ifndef STOKER_OPTIM_RULES_H
#define STOKER_OPTIM_RULES_H

#include "engine/backend/backend.h"
#include "engine/recipe/kind.h"

enum { OPTIMIZER_MOST_MOMENTS = 2 };

/* How an optimizer of the SAM family perturbs the weights before taking its gradient: see sam.c. */
typedef enum Ascent { ASCENT_NONE, ASCENT_SAM, ASCENT_ASAM, ASCENT_HELEN } Ascent;

typedef struct OptimizerKind {
    Kind kind;
    Ascent ascent; /* if set, the other members come from the base optimizer's row */
    size_t moments;
    /* Fills in the rule and its constants for update number `t`, from 1. */
    void (*prepare)(Update *update, const OptimizerSettings *settings, double t);
    bool decoupled_decay;
    bool clips_tensors; /* clips each tensor's gradient to a norm of 1 */
} OptimizerKind;

/* The values of optimizer.kind, ending in NULL. */
extern const Kind *const optimizer_kinds[];

#endif
