#include "engine/run/read/snapshot.h"

#include <float.h>

#include "engine/base/memory.h"

static int bucket_of(double value)
{
    return histogram_bucket((float)CLAMP(value, -FLT_MAX, FLT_MAX));
}

void binning_add(Binning *binning, double left, double right, double count)
{
    if (!(count > 0) || !isfinite(count + left + right))
        return;
    binning->total += count;
    binning->sum_squares += count * (left * left + left * right + right * right) / 3;
    /* The margin puts a bucket with Stoker's own edges into one bucket, despite rounding. */
    double width = right - left, margin = width * 1e-4;
    int first = bucket_of(left + margin), last = bucket_of(right - margin);
    for (int i = first; i < last && width > 0; i++) {
        double edge = histogram_right_edge(i), part = count * fmax(0, edge - left) / (right - left);
        binning->counts[i] += part;
        count -= part;
        left = fmax(left, edge);
    }
    binning->counts[last] += count;
}

Snapshot binning_finish(const Binning *binning, int64_t step)
{
    Snapshot snapshot = {step, sqrt(binning->sum_squares), {0}};
    double scale = SNAPSHOT_WHOLE / binning->total;
    for (int i = 0; i < HISTOGRAM_BUCKETS; i++) {
        double share = binning->counts[i] * scale + 0.5;
        if (binning->counts[i] > 0)
            snapshot.shares[i] = share >= 1 ? (uint16_t)MIN(share, SNAPSHOT_WHOLE) : 1;
    }
    return snapshot;
}
