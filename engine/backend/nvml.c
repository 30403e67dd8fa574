/*
 * A GPU's gauges, from the driver's NVML. Not every toolkit has nvml.h, so the few functions that
 * are needed are declared here. Each returns 0 for success.
 */
#include <dlfcn.h>
#include <pthread.h>

#include "engine/backend/gpu.h"

typedef struct Utilization {
    unsigned gpu, memory;
} Utilization;

typedef struct MemoryUse {
    unsigned long long total, free, used;
} MemoryUse;

enum { SENSOR_OF_DIE = 0 };

static struct {
    bool ready;
    int (*init)(void);
    int (*by_bus)(const char *bus, void **device);
    int (*count)(unsigned *count);
    int (*by_index)(unsigned index, void **device);
    int (*utilization)(void *device, Utilization *use);
    int (*memory)(void *device, MemoryUse *use);
    int (*temperature)(void *device, int sensor, unsigned *celsius);
    int (*name)(void *device, char *name, unsigned size); /* may be NULL */
    int (*power)(void *device, unsigned *milliwatts);
} nvml;

#define BIND(member, name) (*(void **)&nvml.member = dlsym(library, name))

static void load(void)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    nvml.ready =
        library && BIND(init, "nvmlInit_v2") && BIND(by_bus, "nvmlDeviceGetHandleByPciBusId_v2") &&
        BIND(count, "nvmlDeviceGetCount_v2") && BIND(by_index, "nvmlDeviceGetHandleByIndex_v2") &&
        BIND(utilization, "nvmlDeviceGetUtilizationRates") &&
        BIND(memory, "nvmlDeviceGetMemoryInfo") && BIND(temperature, "nvmlDeviceGetTemperature") &&
        BIND(power, "nvmlDeviceGetPowerUsage") && nvml.init() == 0;
    if (nvml.ready)
        BIND(name, "nvmlDeviceGetName");
}

static bool is_ready(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    return pthread_once(&once, load) == 0 && nvml.ready;
}

static GpuGauges read_gauges(void *device)
{
    Utilization use;
    MemoryUse memory;
    unsigned celsius, milliwatts;
    return (GpuGauges){
        nvml.utilization(device, &use) == 0 ? (double)use.gpu : NAN,
        nvml.memory(device, &memory) == 0 ? (double)memory.used : NAN,
        nvml.temperature(device, SENSOR_OF_DIE, &celsius) == 0 ? (double)celsius : NAN,
        nvml.power(device, &milliwatts) == 0 ? milliwatts / 1000.0 : NAN,
    };
}

GpuGauges gpu_gauges(const Backend *backend)
{
    void *device;
    /* Find the GPU by its PCI address, because CUDA and NVML number devices differently. */
    return *backend->bus.text && is_ready() && nvml.by_bus(backend->bus.text, &device) == 0
               ? read_gauges(device)
               : (GpuGauges){NAN, NAN, NAN, NAN};
}

size_t gpu_all_gauges(GpuGauges *gauges, size_t most)
{
    unsigned count = 0;
    if (!is_ready() || nvml.count(&count) != 0)
        return 0;
    void *device;
    for (unsigned i = 0; i < count && i < most; i++)
        gauges[i] =
            nvml.by_index(i, &device) == 0 ? read_gauges(device) : (GpuGauges){NAN, NAN, NAN, NAN};
    return count < most ? count : most;
}

bool gpu_name(unsigned index, Label *name)
{
    void *device;
    unsigned count;
    return is_ready() && nvml.name && nvml.count(&count) == 0 && index < count &&
           nvml.by_index(index, &device) == 0 &&
           nvml.name(device, name->text, sizeof name->text) == 0;
}
