/* Preloaded, it answers as Linux does to a process that may not ptrace. */
#include <errno.h>
#include <sys/types.h>

ssize_t process_vm_readv(void) {
    errno = EPERM;
    return -1;
}
