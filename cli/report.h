/* The HTML report of `ferrule profile`: one file that loads nothing else. */
#ifndef FERRULE_CLI_REPORT_H
#define FERRULE_CLI_REPORT_H

#include "recording.h"

/* Reports a failure. */
bool save_report(const char *path, const char *model_name, const job *j, const recording *r);

/* The page's style sheet, with this many colours for operators, and its script. */
enum { REPORT_COLOUR_COUNT = 8 };
extern const char report_style[];
extern const char report_script[];

#endif
