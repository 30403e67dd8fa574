/* Prints, as JSON, the rate of a large matrix product on that many threads: the limit of training.
 */
#include <stdio.h>
#include <stdlib.h>

#include "engine/backend/backend.h"
#include "engine/base/machine.h"
#include "engine/base/random.h"

enum { SIDE = 2048, SECONDS = 2 };

int main(int count, char **words)
{
    Error error;
    size_t floats = (size_t)SIDE * SIDE;
    Backend *backend = backend_open("cpu", PRECISION_FP32,
                                    count > 1 ? (int)strtol(words[1], NULL, 10) : 0, &error);
    float *memory = backend ? backend_floats(backend, 3 * floats, &error) : NULL;
    if (!memory) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    for (size_t i = 0; i < 2 * floats; i++)
        memory[i] = (float)random_uniform(1, i);
    const Matmul matmul = {SIDE, SIDE, SIDE, .transpose_b = true};
    backend->ops->matmul(backend, memory + 2 * floats, memory, memory + floats, &matmul);
    backend->matmul_flops = 0;
    double began = machine_clock();
    while (machine_clock() - began < SECONDS)
        backend->ops->matmul(backend, memory + 2 * floats, memory, memory + floats, &matmul);
    printf("{\"flops\": %.4g}\n", backend->matmul_flops / (machine_clock() - began));
    backend->ops->release(backend, memory);
    backend_close(backend);
    return 0;
}
