/* Telling people what the file that they took for a model really is. */
#ifndef FR_FORMATS_IDENTIFY_H
#define FR_FORMATS_IDENTIFY_H

#include "formats/text.h"

/* A phrase to follow "it looks like", with advice; NULL if the bytes are nothing known. */
const char *fr_identify(fr_string bytes);

#endif
