#include "engine/registry.h"

#include "engine/hub/hub.h"
#include "engine/models/model.h"
#include "engine/optim/rules.h"
#include "engine/optim/schedule.h"

/* A row for each family in engine/models. A family names its own data sources. */
#define FAMILIES(ROW) \
    ROW(mlp)          \
    ROW(tabular)      \
    ROW(bert)         \
    ROW(seq2seq)      \
    ROW(decoder)      \
    ROW(clicks)

#define DECLARE(name) extern const ModelFamily name##_family;
#define LIST(name) &name##_family.kind,

FAMILIES(DECLARE)

static const Kind *const families[] = {FAMILIES(LIST) & program_family.kind, NULL};

const Registry registry = {families, optimizer_kinds, schedule_kinds, hub_is_name};
