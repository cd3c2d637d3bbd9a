/* Writes a job's outputs as .npy files. */
#ifndef FERRULE_CLI_SAVE_H
#define FERRULE_CLI_SAVE_H

#include "job.h"

/* A tensor becomes a file in `folder`, and a sequence or map a folder of such files. Fills `paths`
 * with a string to free for each output, or NULL for an empty optional. Reports a failure. */
bool save_outputs(const job *j, const char *folder, char **paths);

#endif
