"""no_landlock.py COMMAND...: runs a command as on a kernel that has no Landlock."""

import ctypes
import errno
import os
import struct
import sys

LANDLOCK_CREATE_RULESET = 444
PR_SET_SECCOMP = 22
PR_SET_NO_NEW_PRIVS = 38
SECCOMP_MODE_FILTER = 2
# Classic BPF: load the call's number, and if it is Landlock's return ENOSYS, or else allow the call.
FILTER = [
    (0x20, 0, 0, 0),
    (0x15, 0, 1, LANDLOCK_CREATE_RULESET),
    (0x06, 0, 0, 0x0005_0000 | errno.ENOSYS),
    (0x06, 0, 0, 0x7FFF_0000),
]

if __name__ == "__main__":
    rows = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *row) for row in FILTER))
    libc = ctypes.CDLL(None)
    assert libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
    assert libc.prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, struct.pack("HP", len(FILTER), ctypes.addressof(rows))) == 0
    os.execv(sys.argv[1], sys.argv[1:])
