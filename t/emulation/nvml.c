/* A test stand-in for the driver's NVML, on a machine with two GPUs. The first does not tell its
 * power. */
#include <string.h>

enum { NOT_SUPPORTED = 3, NOT_FOUND = 6 };

int nvmlInit_v2(void)
{
    return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *bus, const void **device)
{
    *device = bus;
    return strcmp(bus, "0000:00:00.0") == 0 ? 0 : NOT_FOUND;
}

static const char second[] = "second";

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = 2;
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const void **device)
{
    *device = index ? second : "first";
    return index < 2 ? 0 : NOT_FOUND;
}

int nvmlDeviceGetUtilizationRates(const void *device, unsigned rates[2])
{
    rates[0] = device == second ? 12 : 87;
    rates[1] = 5;
    return !device;
}

int nvmlDeviceGetMemoryInfo(const void *device, unsigned long long bytes[3])
{
    memcpy(bytes, (unsigned long long[]){8000000000, 5000000000, 3000000000}, 3 * sizeof *bytes);
    return !device;
}

int nvmlDeviceGetTemperature(const void *device, int sensor, unsigned *celsius)
{
    *celsius = 61;
    return !device || sensor;
}

int nvmlDeviceGetPowerUsage(const void *device, unsigned *milliwatts)
{
    *milliwatts = 250000;
    return device == second ? 0 : NOT_SUPPORTED;
}
