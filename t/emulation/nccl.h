/* A test stand-in for NCCL. */
#pragma once

#include <cuda_runtime.h>

enum ncclResult_t { ncclSuccess, ncclSystemError, ncclInvalidArgument };
enum ncclDataType_t { ncclFloat };
enum ncclRedOp_t { ncclSum };
using ncclComm_t = struct ncclComm *;
struct ncclUniqueId {
    char internal[128];
};

const char *ncclGetErrorString(ncclResult_t status);
ncclResult_t ncclGetUniqueId(ncclUniqueId *id);
ncclResult_t ncclCommInitRank(ncclComm_t *others, int ranks, ncclUniqueId id, int rank);
ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t others, cudaStream_t stream);
ncclResult_t ncclCommGetAsyncError(ncclComm_t others, ncclResult_t *status);
ncclResult_t ncclCommAbort(ncclComm_t others);
