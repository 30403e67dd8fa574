#include "engine/train/state/best_weights.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { LEAST_ON_DISK = 32 << 20, PIECE_BYTES = 4 << 20, ROOMY_COPIES = 20 };

static size_t size_of(const BestWeights *best)
{
    return parameters_size(best->parameters) * sizeof(float);
}

BestWeights *best_weights_open(const Parameters *parameters, Error *error)
{
    BestWeights *best = memory_array(1, sizeof *best, error);
    if (!best)
        return NULL;
    *best = (BestWeights){
        parameters, memory_array(parameters_size(parameters), sizeof(float), error), .file = -1};
    if (best->memory)
        return best;
    free(best);
    return NULL;
}

static void drop_file(BestWeights *best)
{
    if (best->file >= 0)
        close(best->file);
    best->file = -1;
}

void best_weights_close(BestWeights *best)
{
    if (!best)
        return;
    drop_file(best);
    free(best->memory);
    free(best);
}

/* Pieces pass through the start of `memory`. */
static bool write_file(BestWeights *best)
{
    Backend *backend = best->parameters->backend;
    for (size_t at = 0; at < size_of(best); at += PIECE_BYTES) {
        size_t bytes = MIN(PIECE_BYTES, size_of(best) - at);
        backend->ops->download(backend, best->memory, (const char *)best->parameters->weights + at,
                               bytes);
        if (pwrite(best->file, best->memory, bytes, (off_t)at) != (ssize_t)bytes)
            return false;
    }
    return true;
}

void best_weights_keep(BestWeights *best)
{
    Backend *backend = best->parameters->backend;
    /* The file must not take the room that checkpoints need. */
    if (best->file < 0 && *best->folder.text && size_of(best) >= LEAST_ON_DISK &&
        folder_room(best->folder.text) > ROOMY_COPIES * (double)size_of(best))
        best->file = open(best->folder.text, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (best->file >= 0 && write_file(best))
        return;
    drop_file(best);
    best->folder.text[0] = '\0';
    backend->ops->download(backend, best->memory, best->parameters->weights, size_of(best));
}

/* `from` points into `memory`, wherever the copy is. */
static bool fetch(void *context, void *to, const void *from, size_t bytes, Error *error)
{
    const BestWeights *best = context;
    if (best->file < 0) {
        memmove(to, from, bytes);
        return true;
    }
    return pread(best->file, to, bytes, (const char *)from - (const char *)best->memory) ==
               (ssize_t)bytes ||
           error_failed(error, "cannot read the best weights back from the disk: %s",
                        strerror(errno));
}

bool best_weights_restore(BestWeights *best, Error *error)
{
    Backend *backend = best->parameters->backend;
    for (size_t at = 0; at < size_of(best); at += PIECE_BYTES) {
        size_t bytes = MIN(PIECE_BYTES, size_of(best) - at);
        char *place = (char *)best->memory + at,
             *piece = best->file < 0 ? place : (char *)best->memory;
        if (!fetch(best, piece, place, bytes, error))
            return false;
        backend->ops->upload(backend, (char *)best->parameters->weights + at, piece, bytes);
    }
    return true;
}

void best_weights_list(BestWeights *best, TensorSet *set, const char *prefix)
{
    size_t first = set->count;
    tensors_add_flat(set, best->parameters, prefix, best->memory, FLAT_WEIGHTS);
    for (size_t i = first; i < set->count; i++) {
        set->items[i].fetch = fetch;
        set->items[i].context = best;
    }
}
