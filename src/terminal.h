/* Restoring the terminal when the dashboard had no chance to. */
#ifndef STOKER_TERMINAL_H
#define STOKER_TERMINAL_H

/* Keeps the terminal's modes, and restores them should the process crash. */
void terminal_remember(void);
/* Call this when the dashboard has closed normally. */
void terminal_forget(void);
/* Restores the terminal. It is safe in a signal handler, and never blocks. */
void terminal_rescue(void);

#endif
