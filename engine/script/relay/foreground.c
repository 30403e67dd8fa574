/* Under --plain the script shares the user's terminal, so that a password prompt or a debugger can
 * open /dev/tty. It runs in a background process group there, which keeps Ctrl-C and a hang-up from
 * reaching it before Stoker has saved. The kernel stops such a group when it reads the terminal or
 * changes its modes. The relay then makes it the foreground group for a moment: the kernel checks
 * only as a read begins, so a read that is waiting goes on after the terminal has been given back.
 */
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "engine/script/relay/parts.h"

enum { LOAN_TICKS = 4 };

Foreground foreground_start(bool own_terminal)
{
    Foreground foreground = {own_terminal ? -1 : open("/dev/tty", O_RDWR | O_CLOEXEC),
                             .lender = getpgrp()};
    if (foreground.terminal < 0)
        setsid();
    else
        setpgid(0, 0);
    return foreground;
}

bool foreground_is_busy(const Foreground *foreground)
{
    return foreground->is_wanted || foreground->ticks_left;
}

void foreground_give_back(Foreground *foreground, pid_t script)
{
    if (tcgetpgrp(foreground->terminal) == script)
        tcsetpgrp(foreground->terminal, foreground->lender);
    foreground->is_wanted = false;
    foreground->ticks_left = 0;
}

/* Lends the terminal to the script. While Stoker itself is a background job, the script waits for
 * `fg`, as it would without Stoker. After a hang-up the script goes on, and its read fails. */
static void lend(Foreground *foreground, pid_t script)
{
    pid_t holder = tcgetpgrp(foreground->terminal);
    if (holder >= 0 && holder != foreground->lender && holder != script)
        return;
    tcsetpgrp(foreground->terminal, script);
    kill(-script, SIGCONT);
    foreground->is_wanted = false;
    foreground->ticks_left = LOAN_TICKS;
}

void foreground_tick(Foreground *foreground, pid_t script)
{
    if (foreground->is_wanted)
        lend(foreground, script);
    else if (foreground->ticks_left-- == LOAN_TICKS)
        kill(-script, SIGCONT); /* ssh and sudo catch the signal, and stop themselves later */
    else if (!foreground->ticks_left)
        foreground_give_back(foreground, script);
}
