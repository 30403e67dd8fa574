#include "src/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <termios.h>
#include <unistd.h>

#include "engine/base/error.h"

/* Turns mouse reports off, and restores plain attributes, the cursor, normal keys and the main
 * screen. */
static const char RESET[] = "\033[?1000l\033[?1006l\033[0m\033[?25h\033[?1l\033>\033[?1049l";

static struct termios modes;
static atomic_int terminal = -1;

static void on_crash(int number)
{
    terminal_rescue();
    raise(number);
}

void terminal_remember(void)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGQUIT};
    if (tcgetattr(STDIN_FILENO, &modes) != 0)
        return;
    terminal = open("/dev/tty", O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    for (unsigned i = 0; i < COUNT_OF(crashes); i++) {
        struct sigaction present;
        if (sigaction(crashes[i], NULL, &present) == 0 && present.sa_handler == SIG_DFL)
            sigaction(crashes[i],
                      &(struct sigaction){.sa_handler = on_crash, .sa_flags = SA_RESETHAND}, NULL);
    }
}

void terminal_forget(void)
{
    int descriptor = atomic_exchange(&terminal, -1);
    if (descriptor >= 0)
        close(descriptor);
}

void terminal_rescue(void)
{
    int descriptor = atomic_exchange(&terminal, -1);
    if (descriptor < 0)
        return;
    tcsetattr(descriptor, TCSANOW, &modes);
    ssize_t ignored = write(descriptor, RESET, sizeof RESET - 1);
    (void)ignored;
}
