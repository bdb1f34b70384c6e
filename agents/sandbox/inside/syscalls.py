"""The seccomp filter. It lists what computing needs, so every other call, present or future, fails with EPERM.

That leaves out sockets, new processes, links, changes to modes, owners, times and attributes, everything aimed at
another process, shared memory, io_uring, mounts, namespaces and keys. Which paths may be opened is Landlock's job.
"""

import errno
import fcntl
import mmap
import os
import socket
import stat
import termios
from collections.abc import Iterator

import pyseccomp
from pyseccomp import EQ, LT, MASKED_EQ, Arg

FILES = """
    read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek sendfile close close_range
    dup dup2 dup3 pipe pipe2 fsync fdatasync ftruncate fadvise64 stat fstat lstat newfstatat statx fstatfs
    access faccessat faccessat2 readlink readlinkat getdents getdents64 getcwd chdir fchdir
    rename renameat renameat2 unlink unlinkat rmdir
"""
MEMORY = "brk munmap mremap mprotect msync membarrier"
THREADS = "futex set_robust_list set_tid_address rseq sched_yield exit exit_group restart_syscall"
SIGNALS = """
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait sigaltstack
    pause alarm getitimer setitimer
"""
# With a pair of connected sockets, these are what asyncio needs.
WAITING = """
    nanosleep clock_nanosleep poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2
    eventfd2 sendto recvfrom getsockname
"""
FACTS = """
    clock_gettime clock_getres gettimeofday time times getrandom getrusage getrlimit getcpu sysinfo uname
    getpid getppid gettid getuid geteuid getgid getegid getgroups
"""

CLONE_THREAD = 0x10000
SOCKET_TYPE_MASK = 0xF
# Higher values poison pages or are otherwise privileged.
ORDINARY_ADVICE = 100


def build() -> pyseccomp.SyscallFilter:
    """The filter for the calling process, ready to load."""
    rules = pyseccomp.SyscallFilter(pyseccomp.ERRNO(errno.EPERM))
    rules.set_attr(pyseccomp.Attr.ACT_BADARCH, pyseccomp.KILL_PROCESS)
    for name, conditions in _allowed():
        # Not every call exists on every processor.
        if (number := pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name)) >= 0:
            rules.add_rule(pyseccomp.ALLOW, number, *conditions)
    # A filter cannot see clone3's flags. Told that it does not exist, libc starts threads with clone.
    rules.add_rule(pyseccomp.ERRNO(errno.ENOSYS), "clone3")
    return rules


def _allowed() -> Iterator[tuple[str, list[Arg]]]:
    for name in " ".join((FILES, MEMORY, THREADS, SIGNALS, WAITING, FACTS)).split():
        yield name, []
    yield "clone", [Arg(0, MASKED_EQ, CLONE_THREAD, CLONE_THREAD)]
    for name in ("kill", "tgkill"):
        yield name, [Arg(0, EQ, os.getpid())]
    yield "sched_getaffinity", [Arg(0, EQ, 0)]
    yield "prlimit64", [Arg(0, EQ, 0), Arg(2, EQ, 0)]  # Reading its own limits.
    yield "madvise", [Arg(2, LT, ORDINARY_ADVICE)]
    # Datagram sockets can send to any address, even when they were made as a pair.
    yield "socketpair", [Arg(0, EQ, socket.AF_UNIX), Arg(1, MASKED_EQ, SOCKET_TYPE_MASK, socket.SOCK_STREAM)]

    # Before Linux 6.2, Landlock lets a file that is opened for reading be truncated.
    for name, flags in (("open", 1), ("openat", 2)):
        yield name, [Arg(flags, MASKED_EQ, os.O_TRUNC, 0)]
        for mode in (os.O_WRONLY, os.O_RDWR):
            yield name, [Arg(flags, MASKED_EQ, os.O_ACCMODE, mode)]

    # The bot must be able to count what is written: no writing through memory, and no folder that it cannot list.
    yield "mmap", [Arg(3, MASKED_EQ, mmap.MAP_SHARED, 0)]
    yield "mmap", [Arg(3, MASKED_EQ, mmap.MAP_ANONYMOUS, mmap.MAP_ANONYMOUS)]
    for name, mode in (("mkdir", 1), ("mkdirat", 2)):
        yield name, [Arg(mode, MASKED_EQ, stat.S_IRWXU, stat.S_IRWXU)]
    yield "umask", [Arg(0, MASKED_EQ, stat.S_IRWXU, 0)]

    # Other commands send signals (F_SETOWN), hold up other processes (F_SETLEASE) or change a file's flags.
    for command in ("DUPFD", "DUPFD_CLOEXEC", "GETFD", "SETFD", "GETFL", "SETFL", "GETLK", "SETLK", "SETLKW"):
        yield "fcntl", [Arg(1, EQ, getattr(fcntl, f"F_{command}"))]
    for request in (termios.TCGETS, termios.FIONREAD, termios.FIONBIO, termios.FIOCLEX, termios.FIONCLEX):
        yield "ioctl", [Arg(1, EQ, request)]
