/* The script's output: the pipes or terminals that it writes to, and output.log. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "engine/formats/run_files.h"
#include "engine/script/relay/parts.h"

enum { CHUNK_BYTES = 1 << 16, MOST_CHUNKS_AT_ONCE = 64 };
/* Scripts print their arguments and settings, tokens included, so only the owner reads the log. */
enum { LOG_MODE = 0600 };

bool output_open_log(Relay *relay)
{
    relay->log = openat(relay->run, RUN_OUTPUT,
                        O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, LOG_MODE);
    if (relay->log < 0)
        return false;
    fchmod(relay->log, LOG_MODE); /* a resumed run's log may have had another mode */
    if (!relay->is_done)
        fcntl(relay->log, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK});
    relay->position.start = relay->position.offset = (uint64_t)lseek(relay->log, 0, SEEK_END);
    return true;
}

/* Output that cannot be written, as on a full disk, is dropped so that the script is not held
 * up. */
void output_log(Relay *relay, const char *bytes, size_t length)
{
    if (relay->position.offset >= RELAY_LOG_BYTES &&
        renameat(relay->run, RUN_OUTPUT, relay->run, RUN_OUTPUT ".1") == 0) {
        close(relay->log);
        output_open_log(relay);
        relay->position.generation++;
    }
    ssize_t written = write(relay->log, bytes, length);
    relay->position.offset += written > 0 ? (uint64_t)written : 0;
    hosts_tell(relay, RELAY_OUTPUT, 0);
}

void output_move_log(Relay *relay, const char *run)
{
    int folder = open(run, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return;
    close(relay->run);
    relay->run = folder;
    int copy = openat(folder, RUN_OUTPUT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, LOG_MODE);
    if (copy < 0)
        return; /* the log is still there */
    sendfile(copy, relay->log, &(off_t){0}, relay->position.offset);
    close(copy);
    close(relay->log);
    output_open_log(relay);
    relay->position.generation++;
}

static void pass_on(Channel *channel, const char *bytes, size_t length)
{
    while (channel->to >= 0 && length) {
        ssize_t written = write(channel->to, bytes, length);
        if (written >= 0) {
            bytes += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){channel->to, POLLOUT, 0}, 1, -1);
        } else {
            channel->to = -1; /* the terminal has hung up, or the reader has left */
        }
    }
}

bool output_copy(Relay *relay, Channel *channel)
{
    static char bytes[CHUNK_BYTES];
    if (channel->from < 0)
        return false;
    ssize_t length = read(channel->from, bytes, sizeof bytes);
    if (length > 0) {
        output_log(relay, bytes, (size_t)length);
        pass_on(channel, bytes, (size_t)length);
    } else if (length == 0 || errno != EAGAIN) {
        /* The script's own terminal stays open. Closing it would hang up on a script that has only
         * redirected its output. */
        if (!relay->own_terminal)
            close(channel->from);
        channel->from = -1;
    }
    return length > 0;
}

void output_catch_up(Relay *relay)
{
    for (int i = 0; i < MOST_CHUNKS_AT_ONCE; i++)
        if (output_copy(relay, &relay->channels[0]) + output_copy(relay, &relay->channels[1]) == 0)
            break;
}

/* Opens a terminal of the same size as the user's, with no translation of line ends. */
static bool open_terminal(Channel *channel, int like)
{
    struct winsize size;
    struct termios modes;
    if (ioctl(like, TIOCGWINSZ, &size) != 0 || !size.ws_col)
        size = (struct winsize){.ws_row = 24, .ws_col = 80};
    if (channel->to < 0 && size.ws_col > 20)
        size.ws_col -= 4; /* the dashboard's frame */
    channel->from = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (channel->from < 0 || unlockpt(channel->from) != 0 ||
        (channel->script_end = open(ptsname(channel->from), O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 ||
        tcgetattr(channel->script_end, &modes) != 0)
        return false;
    modes.c_oflag &= ~(tcflag_t)OPOST;
    ioctl(channel->script_end, TIOCSWINSZ, &size);
    return tcsetattr(channel->script_end, TCSANOW, &modes) == 0;
}

/* A script prints differently to a terminal, so it gets one only where it would have had one. */
static bool open_channel(Channel *channel, int to)
{
    int ends[2];
    channel->to = to;
    if (isatty(to))
        return open_terminal(channel, to);
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    *channel = (Channel){ends[0], ends[1], to};
    return true;
}

bool output_open_channels(Relay *relay, const char *mode)
{
    Channel *channels = relay->channels;
    struct stat output, errors;
    if (relay->own_terminal)
        return open_terminal(channels, STDOUT_FILENO) &&
               ioctl(channels->script_end, TIOCSCTTY, 0) == 0;
    /* Two streams with one destination share a channel, which keeps their order. */
    if (strcmp(mode, RELAY_TO_ERRORS) == 0 ||
        (fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
         output.st_dev == errors.st_dev && output.st_ino == errors.st_ino))
        return open_channel(channels, STDERR_FILENO);
    return open_channel(&channels[0], STDOUT_FILENO) && open_channel(&channels[1], STDERR_FILENO);
}
