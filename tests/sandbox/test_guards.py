"""What code cannot do. Every target is a file, socket or process that the test itself made."""

import asyncio
import socket
import sys
from pathlib import Path

import pytest

from agents.sandbox import Sandbox, limits
from agents.sandbox.inside.confinement import _without
from tests.clock import skip
from tests.sandbox.processes import running, scratch_root, until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The guards are tested on Linux.")

PRELUDE = """
import ctypes, fcntl, mmap, os, resource, socket, subprocess, sys
def libc(name, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments) < 0:
        raise OSError(ctypes.get_errno(), name)
server, original = os.getppid(), os.path.realpath("given.txt")
"""
REFUSED = [
    "open(secret)",
    "os.listdir(os.path.dirname(secret))",
    "open(secret + '.new', 'w')",
    "os.remove(secret)",
    "os.rename(secret, 'mine')",
    "os.link(secret, 'mine')",
    "os.symlink(secret, 'mine')",
    "os.mkfifo('pipe')",
    "os.mkdir('unlistable', 0o300)",
    "open(checkout)",
    "os.listdir('../..')",
    "libc('open', b'given.txt', os.O_WRONLY)",
    "os.open('given.txt', os.O_RDONLY | os.O_TRUNC)",
    "os.truncate(original, 0)",
    "os.chmod(original, 0o777)",
    "os.fchmod(os.open(original, os.O_RDONLY), 0o777)",
    "os.chown(original, os.getuid(), -1)",
    "os.utime(original)",
    "os.setxattr(original, 'user.a', b'')",
    "fcntl.fcntl(os.open(original, os.O_RDONLY), fcntl.F_SETLEASE, fcntl.F_RDLCK)",
    "socket.socket().connect(tcp)",
    "socket.socket(type=socket.SOCK_DGRAM)",
    "socket.socket(socket.AF_UNIX)",
    "socket.socketpair(type=socket.SOCK_DGRAM)",
    "os.fork() or os._exit(0)",
    "subprocess.run([sys.executable, '-V'])",
    "os.execv(sys.executable, [sys.executable, '-V'])",
    "os.kill(server, 0)",
    "os.pidfd_open(server)",
    "os.getpriority(os.PRIO_PROCESS, server)",
    "os.sched_getaffinity(server)",
    "resource.prlimit(server, resource.RLIMIT_CORE)",
    "fcntl.fcntl(0, fcntl.F_SETOWN, server)",
    "open(f'/proc/{server}/cmdline')",
    "os.readlink(f'/proc/{server}/cwd')",
    "libc('setrlimit', resource.RLIMIT_AS, (ctypes.c_long * 2)(-1, -1))",
    "libc('prctl', 1, 0)",  # Outliving the server.
    "libc('syscall', 425, 1, ctypes.create_string_buffer(120))",  # io_uring_setup
    "os.memfd_create('uncounted')",
    "f = open('mapped', 'w+b'); f.truncate(9); mmap.mmap(f.fileno(), 9)",
]


async def test_what_is_denied_raises_permission_error(box, stored):
    secret, given = stored("secret", b"secret"), stored("given.txt", b"given")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"""{PRELUDE}
secret, checkout, tcp = {str(secret.path)!r}, {__file__!r}, {listener.getsockname()}
for attempt in {REFUSED}:
    try:
        exec(attempt)
        print("allowed:", attempt)
    except PermissionError:
        print("refused")
"""
        outcome = await box.run(code, [given])
    assert (outcome.error, outcome.output) == (None, "refused\n" * len(REFUSED))
    assert (secret.path.read_bytes(), given.path.read_bytes()) == (b"secret", b"given")


async def test_a_run_cannot_read_another_that_is_under_way(box):
    async with running(box) as other:
        assert "PermissionError" in (await box.run(f"open({str(other.mark)!r})")).error


async def test_a_run_holds_no_connection_but_its_own(box):
    async with running(box) as other:
        held = [str(path.readlink()) for path in Path(f"/proc/{other.pid}/fd").iterdir()]
    assert sum(target.startswith(("socket:", "pipe:")) for target in held) == 1


def test_private_paths_are_cut_out_of_a_folder_of_libraries(tmp_path):
    for name in ("libm.so", "bot/.env", "bot/data/turns.db", "bot/readme"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "alias").symlink_to(tmp_path / "bot")
    granted = _without(tmp_path, {tmp_path / "bot/.env", tmp_path / "bot/data"})
    assert set(granted) == {tmp_path / "libm.so", tmp_path / "bot/readme"}


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("bytearray(600 * 2**20)", "may use 512 MB"),
        ("import mmap; mmap.mmap(-1, 600 * 2**20)", "Cannot allocate memory"),
        ("while True: print('x' * 1000)", "printed more than"),
        ("open('a', 'w').truncate(2**30)", "File too large"),
        ("for n in 'abc': open(n, 'w').truncate(200 * 2**20)\ntime.sleep(60)", "wrote more than"),
        ("for n in range(1100): open(str(n), 'w').close()\ntime.sleep(60)", "files and folders"),
        ("for n in range(1100): os.mkdir('d'); os.chdir('d')\ntime.sleep(60)", "files and folders"),
        ("open('a', 'w').truncate(200 * 2**20)", "more than 100 MB of files"),
        (
            "threading.stack_size(2**16)\nfor n in range(300): threading.Timer(60, print).start()\ntime.sleep(60)",
            "threads",
        ),
    ],
)
async def test_caps(box, code, error):
    outcome = await box.run("import os, threading, time\n" + code)
    assert error in outcome.error


async def test_deleted_files_count_against_the_disk(box, monkeypatch):
    monkeypatch.setattr(limits, "DISK_BYTES", limits.MB)
    code = "import tempfile, time; f = tempfile.TemporaryFile(); f.write(bytes(2**21)); time.sleep(60)"
    assert "wrote more than 1 MB" in (await box.run(code)).error


async def test_a_bot_with_secrets_and_its_own_time_limit(tmp_path, monkeypatch):
    """Its settings and data lie in the worst place: inside a folder of libraries."""
    libraries = tmp_path / "site-packages"
    (libraries / "data").mkdir(parents=True)
    for name in (".env", "data/turns.db", "library.txt"):
        (libraries / name).write_text("content")
    monkeypatch.syspath_prepend(libraries)
    monkeypatch.chdir(libraries)
    monkeypatch.setenv("OPENAI_API_KEY", "canary")
    box = Sandbox(seconds=90, private=[libraries / "data"])
    try:
        root = await scratch_root(box)
        looping = asyncio.create_task(box.run("print('begun')\nopen('begun', 'w')\nwhile True: pass"))
        await until(lambda: next(root.glob("*/work/begun"), None))
        skip(90)
        loop = await looping
        environment, settings, data, library = await asyncio.gather(
            box.run("import os; os.environ"),
            *(box.run(f"open({str(libraries / name)!r}).read()") for name in (".env", "data/turns.db", "library.txt")),
        )
    finally:
        await box.close()
    assert loop.output == "begun\n" and "time limit of 90 seconds" in loop.error
    assert "TMPDIR" in environment.output and "canary" not in environment.output
    assert "PermissionError" in settings.error and "PermissionError" in data.error
    assert library.output == "'content'\n"
