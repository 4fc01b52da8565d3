/* The common blocks whose addresses stand for MPI_IN_PLACE and its kin.
 *
 * Each object file that uses MPI defines them too. A plugin that is loaded with RTLD_LOCAL must not
 * end up with a copy that this library does not know. */
#include <dlfcn.h>

#include "runtime.h"

/* GNU ld lets a library's definition replace a plugin's common block only if it is not in .bss.
 * They are aligned as strictly as gfortran ever aligns a common block. */
#define DEFINE(type, name, length)                                                                 \
    _Alignas(64) type ht_own_##name[length] __attribute__((section(".data")));                     \
    extern type ht_mpi_##name##_[length] __attribute__((alias("ht_own_" #name)));
HT_SENTINELS(DEFINE)

/* Other linkers leave the copy in the plugin. The loader binds the first such plugin and this
 * library to that copy; this makes it bind all later ones to the library's own. */
__attribute__((constructor)) static void share_sentinels(void) {
    dlopen("libht_fortran.so.1", RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
}
