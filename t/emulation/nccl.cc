/* NCCL over a local socket: rank 0 adds what the others send, and answers each. */
#include <cstdio>
#include <nccl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <vector>

struct ncclComm {
    int rank;
    std::vector<int> links; /* rank 0 has a socket for each other rank; they have one to rank 0 */
    ncclResult_t status;
};

namespace
{
int listener = -1;

bool give(int link, const void *bytes, size_t length)
{
    return send(link, bytes, length, MSG_NOSIGNAL) == static_cast<ssize_t>(length);
}

bool take(int link, void *bytes, size_t length)
{
    return recv(link, bytes, length, MSG_WAITALL) == static_cast<ssize_t>(length);
}

bool add_all(const ncclComm &others, float *values, size_t count)
{
    size_t bytes = count * sizeof *values, their_count = 0;
    if (others.rank)
        return give(others.links[0], &count, sizeof count) &&
               give(others.links[0], values, bytes) && take(others.links[0], values, bytes);
    std::vector<float> theirs(count);
    bool ok = true;
    for (int link : others.links) {
        ok = ok && take(link, &their_count, sizeof count) && their_count == count &&
             take(link, theirs.data(), bytes);
        for (size_t i = 0; i < count; i++)
            values[i] += theirs[i];
    }
    for (int link : others.links)
        ok = ok && give(link, values, bytes);
    return ok;
}
} // namespace

const char *ncclGetErrorString(ncclResult_t status)
{
    return status == ncclSystemError ? "a rank is gone, or out of step" : "an invalid argument";
}

/* The id is the socket's abstract address. */
ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    sockaddr_un address = {AF_UNIX, {}};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "emulated-nccl-%d", getpid());
    memcpy(id, &address, sizeof address);
    listener = socket(AF_UNIX, SOCK_STREAM, 0);
    return bind(listener, reinterpret_cast<sockaddr *>(id), sizeof address) || listen(listener, 64)
               ? ncclSystemError
               : ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t *others, int ranks, ncclUniqueId id, int rank)
{
    *others = new ncclComm{rank, std::vector<int>(rank ? 1 : ranks - 1), ncclSuccess};
    if (rank) {
        int link = (*others)->links[0] = socket(AF_UNIX, SOCK_STREAM, 0);
        return connect(link, reinterpret_cast<sockaddr *>(&id), sizeof(sockaddr_un)) ||
                       !give(link, &rank, sizeof rank)
                   ? ncclSystemError
                   : ncclSuccess;
    }
    for (int i = 1; i < ranks; i++) {
        int link = accept(listener, nullptr, nullptr), other = 0;
        if (!take(link, &other, sizeof other))
            return ncclSystemError;
        (*others)->links.at(other - 1) = link;
    }
    return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t, ncclRedOp_t,
                           ncclComm_t others, cudaStream_t stream)
{
    if (from != to || !count || !stream || !emulation::on_device(to, count * sizeof(float)))
        return ncclInvalidArgument;
    emulation::enqueue(stream, [=] {
        if (!add_all(*others, static_cast<float *>(to), count))
            others->status = ncclSystemError;
    });
    return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t others, ncclResult_t *status)
{
    *status = others->status;
    return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t others)
{
    for (int link : others->links)
        close(link);
    delete others;
    return ncclSuccess;
}
