/* `stoker export` of a script's run: the weights of one checkpoint, without the optimizer's state
 * or the copies of the model, under the names of the model's state_dict. */
#ifndef STOKER_SCRIPT_STATE_EXPORT_H
#define STOKER_SCRIPT_STATE_EXPORT_H

#include "engine/run/status.h"

typedef struct ScriptExport {
    int64_t step;      /* a checkpoint's step, FROM_BEST or FROM_NEWEST; it becomes the one used */
    const char *model; /* the variable of one model, or of a copy such as an EMA; or NULL */
    char advice[256];  /* gets what the user must know in order to load the file, or "" */
} ScriptExport;

/* Writes a safetensors file at `path`. */
bool script_export(const char *run, const RunStatus *status, ScriptExport *export, const char *path,
                   Error *error);

#endif
