/* Preloaded, it kills its process just before the change to a file or the start of a program numbered KILL_AT. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

static void count(void) {
  static atomic_int calls;
  if (++calls == atoi(getenv("KILL_AT"))) raise(SIGKILL);
}

/* None of these takes more than six words, and passing on more than it takes is harmless. */
#define COUNTED(name)                                                                     \
  long counted_##name(long a, long b, long c, long d, long e, long f) __asm__(#name);     \
  long counted_##name(long a, long b, long c, long d, long e, long f) {                   \
    long (*real)(long, long, long, long, long, long) = dlsym(RTLD_NEXT, #name);           \
    count();                                                                              \
    return real(a, b, c, d, e, f);                                                        \
  }

COUNTED(chmod)
COUNTED(fork)
COUNTED(mkdir)
COUNTED(posix_spawnp)
COUNTED(rename)
COUNTED(rmdir)
COUNTED(symlink)
COUNTED(unlink)
COUNTED(unlinkat)
