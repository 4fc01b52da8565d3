/* Makes the dynamic loader take HT's libmpi.so.12 for MPICH's: see rtld-audit(7). htrun names this
 * library in LD_AUDIT, which unlike LD_LIBRARY_PATH overrides a program's run path, and a full path.
 *
 * It uses no C library, since each process would have to load a second one for it. */
#define _GNU_SOURCE
#include <link.h>
#include <stdbool.h>

#define OWN_NAME "libht_audit.so"

enum { ROOM = 4096 + 64 };
/* This library's directory, and after it the name that was last asked for. */
static char path[ROOM], *end_of_directory;

/* What follows `prefix` in `text`, or null if `text` does not begin so. */
static const char *after(const char *prefix, const char *text) {
    while (*prefix)
        if (*prefix++ != *text++) return 0;
    return text;
}

/* Whether the file is called `library`, perhaps with more of a version. */
static bool is(const char *library, const char *file) {
    const char *rest = after(library, file);
    return rest && (*rest == '\0' || *rest == '.');
}

static void find_in_list(const char *list) {
    char *to = path;
    for (; *list && to < path + ROOM - 64; list++) {
        if (after(OWN_NAME, list)) {
            end_of_directory = to;
            return;
        }
        if (*list == ':') to = path;
        else *to++ = *list;
    }
}

__attribute__((constructor)) static void find_directory(int count, char **arguments, char **variables) {
    (void)count, (void)arguments;
    for (; variables && *variables; variables++)
        if (after("LD_AUDIT=", *variables)) find_in_list(after("LD_AUDIT=", *variables));
}

static char *beside_this(const char *name) {
    char *to = end_of_directory;
    while ((*to++ = *name++)) {}
    return path;
}

unsigned la_version(unsigned version) { return version < LAV_CURRENT ? version : LAV_CURRENT; }

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned stage) {
    (void)cookie;
    const char *file = name;
    for (const char *at = name; *at; at++)
        if (*at == '/') file = at + 1;
    if (!end_of_directory || stage != LA_SER_ORIG) return (char *)name;
    /* The loader shows this as the name of the file that it cannot find. */
    if (is("libmpi.so.40", file))
        return "libmpi.so.40 (htrun cannot run a program for Open MPI's ABI. Rebuild it, or start it "
               "with Open MPI's mpirun and HT's component, as the manual's open-mpi.md says)";
    const char *version = after("libmpi.so", file);
    bool is_mpich = is("libmpi.so.12", file) || is("libmpich.so.12", file) || (version && !*version);
    return is_mpich ? beside_this("libmpi.so.12") : (char *)name;
}
