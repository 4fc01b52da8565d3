/* The copy and fill routines that compilers call, as byte loops. Rust's own, which the libraries
 * hold, are written for speed and are larger. These count in whichever image calls them. */
#include <stddef.h>

#define ALSO_ALIGNED(name) \
    __typeof__(name) name##4 __attribute__((alias(#name))), name##8 __attribute__((alias(#name)))

void __aeabi_memcpy(char *to, const char *from, size_t length)
{
    while (length--)
        to[length] = from[length];
}
ALSO_ALIGNED(__aeabi_memcpy);

void __aeabi_memmove(char *to, const char *from, size_t length)
{
    if (to > from)
        __aeabi_memcpy(to, from, length);
    else
        while (length--)
            *to++ = *from++;
}
ALSO_ALIGNED(__aeabi_memmove);

void __aeabi_memset(char *to, size_t length, int byte)
{
    while (length--)
        to[length] = (char)byte;
}
ALSO_ALIGNED(__aeabi_memset);

void __aeabi_memclr(char *to, size_t length)
{
    __aeabi_memset(to, length, 0);
}
ALSO_ALIGNED(__aeabi_memclr);
