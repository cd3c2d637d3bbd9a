/* Makes up inputs for the commands that time and check. */
#ifndef FERRULE_CLI_INVENT_H
#define FERRULE_CLI_INVENT_H

#include "job.h"

/* Feeds each required input that has no feed yet, the same way every time. Reports a failure. */
bool invent_feeds(job *j, const arguments *args);

#endif
