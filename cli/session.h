/* Makes sessions as the command line asks. */
#ifndef FERRULE_CLI_SESSION_H
#define FERRULE_CLI_SESSION_H

#include "arguments.h"

/* Takes the session's messages, unless it is zeroed. */
typedef struct listener {
    fr_log_callback callback;
    void *user_data;
} listener;

/* `overrides` are set after the command line's options. Reports a failure. */
bool open_session(const arguments *args, setting_list overrides, listener log,
                  fr_session **session);

/* Destroys a session, which may be NULL. If it was taking a profile, says on stderr where that is,
 * or else reports why it cannot be written. */
bool close_session(fr_session *session);

#endif
