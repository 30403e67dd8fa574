#include "engine/backend/gpu.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>

#include "engine/backend/comparison.h"
#include "engine/backend/cuda/module.h"
#include "engine/backend/pip_library.h"
#include "engine/base/crc32c.h"
#include "engine/base/file.h"
#include "engine/base/version.h"

#define DRIVER "libcuda.so.1"

static const char *named_module(void)
{
    const char *path = getenv("STOKER_CUDA_MODULE");
    return path && *path ? path : NULL;
}

bool gpu_is_likely(void)
{
    return named_module() || dlopen(DRIVER, RTLD_LAZY | RTLD_LOCAL);
}

bool gpu_is_present(void)
{
    enum { STUB_LIBRARY = 34, NO_DEVICE = 100 }; /* results of the driver */
    if (named_module())
        return gpu_count(&(Error){0}) > 0;
    void *driver = dlopen(DRIVER, RTLD_LAZY | RTLD_LOCAL);
    int (*init)(unsigned flags) = NULL;
    if (!driver || !(*(void **)&init = dlsym(driver, "cuInit")))
        return false;
    int result = init(0);
    return result != NO_DEVICE && result != STUB_LIBRARY;
}

static Path find_module(void)
{
    return named_module() ? path_absolute(named_module()) : module_find("stoker-cuda.so");
}

static const CudaModule *load_module(Error *error)
{
    if (gpu_is_likely())
        return module_load(find_module().text, sizeof(BackendOps), "where nvcc is on the PATH",
                           error);
    error_set(error, ERROR_INPUT, "there is no NVIDIA driver (" DRIVER ")");
    return NULL;
}

int gpu_count(Error *error)
{
    const CudaModule *module = load_module(error);
    return module ? module->count(error) : 0;
}

Backend *gpu_open_unchecked(int index, Precision precision, Error *error)
{
    int count = gpu_count(error);
    if (count && index >= count)
        error_set(error, ERROR_INPUT, "there %s only %d GPU%s, numbered from 0",
                  count == 1 ? "is" : "are", count, text_plural((size_t)count));
    const CudaModule *module = index < count ? load_module(error) : NULL;
    if (!module)
        return NULL;
    const PipLibraries libraries = {pip_library_find("libcublas.so.1[23]"),
                                    pip_library_find("libnccl.so.2")};
    return module->open(index, precision, &libraries, error);
}

/* Stops at the first operation that disagrees. */
static bool compare_all(Backend *backend, Agreement *agreement, Error *error)
{
    for (DType dtype = FLOAT_32; dtype <= backend_dtype(backend); dtype++) {
        for (size_t i = 0; i < comparison_count; i++) {
            if (!comparison_applies(i, dtype))
                continue;
            if (!comparison_run(i, backend, dtype, true, agreement, error))
                return false;
            if (!agreement->holds)
                return true;
        }
    }
    return true;
}

/*
 * Disables each fast path that disagrees with the CPU. The comparison then starts again, because
 * other operations now take plain paths that have not been checked. `names` gets the operations
 * that disagreed.
 */
static bool find_trusted_paths(Backend *backend, Buffer *names, Error *error)
{
    for (Agreement agreement = {0}; compare_all(backend, &agreement, error);) {
        if (agreement.holds)
            return true;
        if (backend->disabled_paths & agreement.fast_path)
            return error_failed(
                error, "%s disagrees with the CPU in %s; `stoker devices --check` shows more",
                backend->device.text, agreement.name);
        backend->disabled_paths |= agreement.fast_path;
        buffer_printf(names, "%s%s", names->length ? ", " : "", agreement.name);
    }
    return false;
}

/* Only a clean result is cached, so a faulty GPU is checked and reported on every start. */
static bool passes_quick_check(Backend *backend, Error *error)
{
    Path module = find_module();
    Path what =
        path_format("%s %s %d %s %s %f", backend->instruction_set.text, backend->bus.text,
                    backend->precision, version_build().text, module.text, file_time(module.text));
    Path mark = path_of_state(
        text_label("checked/%08" PRIx32, crc32c(0, what.text, strlen(what.text))).text);
    if (path_exists(mark.text))
        return true;
    Buffer names = {0};
    bool ok = find_trusted_paths(backend, &names, error);
    if (names.length)
        text_format(backend->remark, sizeof backend->remark,
                    "%s takes slower, plain kernels for %s: the fast ones disagree with the CPU; "
                    "`stoker devices --check` shows more",
                    backend->device.text, names.data);
    else if (ok && !backend->disabled_paths &&
             folder_make(path_folder(mark.text).text, &(Error){0}))
        file_replace(mark.text, what.text, strlen(what.text), FILE_ATOMIC, &(Error){0});
    buffer_free(&names);
    return ok;
}

Backend *gpu_open(int index, Precision precision, Error *error)
{
    Backend *backend = gpu_open_unchecked(index, precision, error);
    if (!backend || passes_quick_check(backend, error))
        return backend;
    backend_close(backend);
    return NULL;
}
