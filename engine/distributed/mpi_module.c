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

static bool post(Collective collective, void *memory, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += PIECE_BYTES) {
        int words = (int)((bytes - at < PIECE_BYTES ? bytes - at : PIECE_BYTES) / 4);
        char *piece = (char *)memory + at;
        bool sums = collective == COLLECTIVE_SUM;
        MPI_Request *request = next_request();
        if (!request ||
            (collective == COLLECTIVE_BROADCAST
                 ? MPI_Ibcast(piece, words, MPI_UINT32_T, 0, MPI_COMM_WORLD, request)
                 : MPI_Iallreduce(MPI_IN_PLACE, piece, words, sums ? MPI_FLOAT : MPI_UINT32_T,
                                  sums ? MPI_SUM : MPI_BOR, MPI_COMM_WORLD, request)) !=
                MPI_SUCCESS)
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
    /* A probe that finds nothing may itself bring a message in. */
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
