#include "engine/distributed/mpi_module.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

/* MPI counts in an int. */
enum { PIECE_BYTES = 1 << 30 };

static MPI_Comm messages;
static MPI_Request *requests;
static size_t posted, done, capacity;

static bool start(int *rank, int *size)
{
    int level = 0;
    return MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level) == MPI_SUCCESS &&
           level >= MPI_THREAD_SERIALIZED &&
           MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN) == MPI_SUCCESS &&
           MPI_Comm_rank(MPI_COMM_WORLD, rank) == MPI_SUCCESS &&
           MPI_Comm_size(MPI_COMM_WORLD, size) == MPI_SUCCESS &&
           MPI_Comm_dup(MPI_COMM_WORLD, &messages) == MPI_SUCCESS;
}

static MPI_Request *next_request(void)
{
    MPI_Request *grown =
        posted < capacity ? requests : reallocarray(requests, capacity += 256, sizeof(MPI_Request));
    return grown ? (requests = grown) + posted++ : NULL;
}

static int post_piece(Collective collective, void *piece, int words, int root, MPI_Request *request)
{
    MPI_Comm all = MPI_COMM_WORLD;
    int rank = 0;
    MPI_Comm_rank(all, &rank);
    switch (collective) {
    case COLLECTIVE_SUM:
        return MPI_Iallreduce(MPI_IN_PLACE, piece, words, MPI_FLOAT, MPI_SUM, all, request);
    case COLLECTIVE_MERGE:
        return MPI_Iallreduce(MPI_IN_PLACE, piece, words, MPI_UINT32_T, MPI_BOR, all, request);
    case COLLECTIVE_BROADCAST:
        return MPI_Ibcast(piece, words, MPI_UINT32_T, root, all, request);
    case COLLECTIVE_REDUCE:
        return MPI_Ireduce(rank == root ? MPI_IN_PLACE : piece, rank == root ? piece : NULL, words,
                           MPI_FLOAT, MPI_SUM, root, all, request);
    default: {
        int from = collective == COLLECTIVE_GATHER ? root : 0, to = root - from;
        return rank == from ? MPI_Isend(piece, words, MPI_UINT32_T, to, 0, all, request)
                            : MPI_Irecv(piece, words, MPI_UINT32_T,
                                        rank == to ? from : MPI_PROC_NULL, 0, all, request);
    }
    }
}

static bool post(Collective collective, void *memory, size_t bytes, int root)
{
    for (size_t at = 0; at < bytes; at += PIECE_BYTES) {
        int words = (int)((bytes - at < PIECE_BYTES ? bytes - at : PIECE_BYTES) / 4);
        MPI_Request *request = next_request();
        if (!request ||
            post_piece(collective, (char *)memory + at, words, root, request) != MPI_SUCCESS)
            return false;
    }
    return true;
}

static bool test(bool *all_done)
{
    for (int finished = 1; finished && done < posted; done += finished != 0)
        if (MPI_Test(&requests[done], &finished, MPI_STATUS_IGNORE) != MPI_SUCCESS)
            return false;
    *all_done = done == posted;
    if (*all_done)
        done = posted = 0;
    return true;
}

static void send_text(int to, const char *text)
{
    MPI_Request request;
    if (MPI_Isend(text, (int)strnlen(text, MESSAGE_BYTES - 1), MPI_CHAR, to, 0, messages,
                  &request) == MPI_SUCCESS)
        MPI_Request_free(&request);
} /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker): a freed request needs no wait */

static int receive_text(char text[MESSAGE_BYTES])
{
    int waiting = 0;
    MPI_Status status;
    memset(text, 0, MESSAGE_BYTES);
    /* A probe that finds nothing may itself make a message arrive, so probe twice. */
    for (int tries = 0; tries < 2 && !waiting; tries++)
        MPI_Iprobe(MPI_ANY_SOURCE, 0, messages, &waiting, &status);
    return waiting && MPI_Recv(text, MESSAGE_BYTES - 1, MPI_CHAR, status.MPI_SOURCE, 0, messages,
                               &status) == MPI_SUCCESS
               ? status.MPI_SOURCE
               : -1;
}

static void finish(void)
{
    free(requests);
    MPI_Finalize();
}

static void abort_job(int status)
{
    MPI_Abort(MPI_COMM_WORLD, status);
}

MODULE_EXPORT const MpiModule stoker_module = {{PACKAGE_VERSION, sizeof(MpiModule)},
                                               start,
                                               post,
                                               test,
                                               send_text,
                                               receive_text,
                                               finish,
                                               abort_job};
