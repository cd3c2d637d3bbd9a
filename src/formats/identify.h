/* Telling people what the file that they took for a model really is. */
#ifndef FR_FORMATS_IDENTIFY_H
#define FR_FORMATS_IDENTIFY_H

#include "formats/text.h"

#define FR_GIT_LFS_MAGIC "version https://git-lfs"
#define FR_GIT_LFS_VERDICT "a Git LFS pointer; fetch the real file with 'git lfs pull'"

/* A phrase to follow "it looks like", with advice; NULL if the bytes are nothing known. */
const char *fr_identify(fr_string bytes);

#endif
