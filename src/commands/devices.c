/* stoker devices */
#include "engine/backend/comparison.h"
#include "engine/backend/gpu.h"
#include "engine/base/number.h"
#include "src/commands/commands.h"

static void print_device(Backend *backend)
{
    printf("%-8s %s, %s free\n", backend->device.text, backend->instruction_set.text,
           number_bytes(backend->ops->available_bytes(backend)).text);
}

/*
 * Prints a row for each operation that supports `precision`; for tf32, those are only the first
 * two, the matmuls. Adds those that differ from the CPU to *disagreements.
 */
static bool check(Backend *backend, Precision precision, size_t *disagreements, Error *error)
{
    for (size_t i = 0; i < (precision == PRECISION_TF32 ? 2 : comparison_count); i++) {
        Agreement agreement;
        if (!comparison_applies(i, backend_dtype(backend)))
            continue;
        if (!comparison_run(i, backend, backend_dtype(backend), false, &agreement, error))
            return false;
        printf("  %-12s %-9s %10.1e %10.0e  %s\n", agreement.name, precision_names[precision],
               agreement.worst, agreement.tolerance,
               agreement.holds
                   ? "ok"
                   : text_label("DIFFERS at %zu x %zu", agreement.rows, agreement.columns).text);
        fflush(stdout);
        *disagreements += !agreement.holds;
    }
    return true;
}

static bool show_gpu(int index, bool checking, size_t *disagreements, Error *error)
{
    bool ok = true;
    for (Precision precision = PRECISION_FP32;
         ok && precision <= (checking ? PRECISION_BF16 : PRECISION_FP32); precision++) {
        Backend *backend = gpu_open_unchecked(index, precision, error);
        if (!backend) {
            printf("%s\n", error->message);
            return !checking;
        }
        if (precision == PRECISION_FP32)
            print_device(backend);
        if (checking && precision == PRECISION_FP32)
            printf("  %-12s %-9s %10s %10s\n", "operation", "precision", "difference", "tolerance");
        if (checking && backend->precision == precision) /* older GPUs have no bf16 */
            ok = check(backend, precision, disagreements, error);
        if (*backend->remark)
            printf("  %s\n", backend->remark);
        backend_close(backend);
    }
    return ok;
}

bool do_devices(const Options *options, Error *error)
{
    Backend *cpu = backend_open("cpu", PRECISION_FP32, 0, error);
    if (!cpu)
        return false;
    print_device(cpu);
    backend_close(cpu);
    int count = gpu_count(error);
    if (!count)
        printf("%-8s none: %s\n", "cuda", error->message);
    size_t disagreements = 0;
    for (int i = 0; i < count; i++)
        if (!show_gpu(i, options->check, &disagreements, error))
            return false;
    return !disagreements ||
           error_failed(error,
                        "%zu operation%s did not agree with the CPU; train with --device cpu",
                        disagreements, text_plural(disagreements));
}
