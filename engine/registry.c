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

bool registry_recognise(const char *pretrained, const char **family, Error *error)
{
    bool is_own = false;
    for (const Kind *const *kind = families; *kind && !is_own; kind++) {
        const ModelFamily *row = (const ModelFamily *)*kind;
        if (row->recognise && !row->recognise(pretrained, &is_own, error))
            return false;
        *family = is_own ? row->kind.names : "";
    }
    return true;
}
