/* The dashboard's loop: wait, read, draw. */
#include "ui/ui.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "engine/base/machine.h"
#include "ui/alerts.h"
#include "ui/app.h"
#include "ui/draw/frame.h"
#include "ui/menu_list.h"
#include "ui/screen.h"

/* Frames that no key asked for come less often when much changes in them. */
#define FRAME_SECONDS 0.25
#define SLOWEST_FRAME_SECONDS 1.5
#define BYTES_PER_SECOND 5000.0
#define REST_PER_QUIET_FRAME 300 /* rest this many times as long as the frame took to draw */

enum { KEYS, NOTICES, SPAWN, FIXED_WAITS };

static void hear_notices(App *app, Screen *screen)
{
    for (unsigned char notice; read(app->options->notices, &notice, 1) == 1;) {
        if (notice == NOTICE_ENDED)
            app->hosting = false;
        else if (notice == SIGINT || notice == SIGTERM || notice == NOTICE_NOT_BEGUN)
            app_leave(app, UI_QUIT);
        else if (notice == SIGHUP || (notice == SIGTSTP && app->options->hosted))
            app_leave(app, UI_DETACH);
        else if (notice == SIGTSTP)
            screen_suspend(screen);
        else if (notice == SIGWINCH)
            screen_repaint(screen);
    }
}

static void hear_keys(App *app, Screen *screen, Canvas *canvas, short events)
{
    int waiting = 0;
    /* A terminal that is readable but has no bytes has hung up. */
    if ((events & ~POLLIN) || ioctl(STDIN_FILENO, FIONREAD, &waiting) != 0 || !waiting) {
        if (!app->leaving)
            app_leave(app, UI_DETACH);
        return;
    }
    for (Key key; !app->leaving && screen_key(screen, &key);) {
        if (keys_request(key.code, ANYWHERE) == DO_REPAINT) {
            screen_repaint(screen);
            continue;
        }
        /* A key acts on what is drawn, so keys that come together need a frame between them. */
        app_key(app, &key);
        if (app->view == VIEW_MENU)
            menu_poll(app);
        app_draw(app, screen_begin(screen, canvas));
    }
}

/* Returns whether anything happened. */
static bool wait_and_hear(App *app, Screen *screen, Canvas *canvas, double seconds)
{
    struct pollfd waits[FIXED_WAITS + MOST_PENDING] = {
        [KEYS] = {STDIN_FILENO, POLLIN, 0},
        [NOTICES] = {app->options->notices, POLLIN, 0},
        [SPAWN] = {app->spawn.pid ? app->spawn.pipe : -1, POLLIN, 0},
    };
    for (size_t i = 0; i < app->pending_count; i++)
        waits[FIXED_WAITS + i] = (struct pollfd){app->pending[i].connection, POLLIN, 0};
    if (poll(waits, FIXED_WAITS + app->pending_count, (int)ceil(fmax(0, seconds) * 1000)) <= 0)
        return false;
    hear_notices(app, screen);
    if (waits[KEYS].revents)
        hear_keys(app, screen, canvas, waits[KEYS].revents);
    return true;
}

UiExit ui_run(const UiOptions *options)
{
    Canvas canvas = {0};
    App *app = malloc(sizeof *app);
    Screen *screen = app ? screen_open(options->output, options->glyphs, &canvas) : NULL;
    if (!screen) {
        free(app);
        return UI_DETACH;
    }
    Alerts alerts = {0};
    app_init(app, options);
    for (double next_frame = 0, next_quiet_frame = 0; !app->leaving;) {
        bool loading = app_poll(app);
        double now = machine_clock();
        if (next_frame > 0 && now < next_quiet_frame && app_is_quiet(app)) {
            next_frame = now + FRAME_SECONDS;
        } else if (!loading || now >= next_frame) {
            app_draw(app, screen_begin(screen, &canvas));
            /* A slow link loses frames instead of falling behind. */
            bool ready = poll(&(struct pollfd){options->output, POLLOUT, 0}, 1, 0) > 0;
            if (ready)
                alerts_update(&alerts, app, screen);
            double cost = ready ? (double)screen_show(screen, &canvas) / BYTES_PER_SECOND : 0;
            next_quiet_frame = ready ? now + (machine_clock() - now) * REST_PER_QUIET_FRAME : 0;
            bool asked = next_frame == 0;
            next_frame =
                machine_clock() + CLAMP(asked ? 0 : cost, FRAME_SECONDS, SLOWEST_FRAME_SECONDS);
        }
        if (wait_and_hear(app, screen, &canvas, loading ? 0 : next_frame - machine_clock()))
            next_frame = 0;
    }
    UiExit exit = app->exit;
    screen_close(screen);
    alerts_free(&alerts);
    app_free(app);
    free(app);
    canvas_free(&canvas);
    return exit;
}
