/* Calling COM objects on 64-bit Windows, without their headers. A method is declared by its slot in
 * the object's table. One that returns a structure takes a pointer to it after the object. */
#ifndef FR_PROVIDERS_DML_WINDOWS_COM_H
#define FR_PROVIDERS_DML_WINDOWS_COM_H

#include <stddef.h>
#include <stdint.h>

typedef struct fr_com {
    void (*const *methods)(void);
} fr_com;

typedef int32_t fr_hresult; /* negative for a failure */

typedef struct fr_guid {
    uint32_t first;
    uint16_t second, third;
    uint8_t rest[8];
} fr_guid;

#define FR_COM_DECLARE_CONSTANT(name, value) enum { FR_##name = (value) };
#define FR_COM_DECLARE_METHOD(interface, name, slot, result, ...)                                  \
    enum { FR_SLOT_##interface##_##name = (slot) };                                                \
    typedef result (*fr_##interface##_##name)(__VA_ARGS__);

/* The first argument after the name is the object. */
#define FR_COM_CALL(interface, name, ...)                                                          \
    ((fr_##interface##_##name)FR_COM_OBJECT(__VA_ARGS__, 0)                                        \
         ->methods[FR_SLOT_##interface##_##name])(__VA_ARGS__)
#define FR_COM_OBJECT(object, ...) (object)

FR_COM_DECLARE_METHOD(IUnknown, Release, 2, uint32_t, fr_com *)

/* Does nothing for NULL, which it leaves. */
static inline void fr_com_release(fr_com **object) {
    if (*object)
        FR_COM_CALL(IUnknown, Release, *object);
    *object = NULL;
}

#endif
