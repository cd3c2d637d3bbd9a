/* POSIX's names for comparisons that ignore case. */
#ifndef FERRULE_COMPAT_STRINGS_H
#define FERRULE_COMPAT_STRINGS_H

#include <string.h>

#ifndef strcasecmp
#define strcasecmp _stricmp
#define strncasecmp _strnicmp
#endif

#endif
