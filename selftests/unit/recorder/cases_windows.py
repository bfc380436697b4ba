# SPDX-License-Identifier: GPL-2.0-only
"""Windows, rotation, the flight recorder and loss, when nothing goes wrong with the output."""

import os
import pathlib
import re
import signal
import subprocess

from harness import Skip, case, equal, folded_ms, says, summary, threads_ms
from pyroscope import Pyroscope
from recording import ns
from stage import FORGET, Capture, Player, endless, holds_all_the_work, in_windows, play, stamped


def work_of(ms):
    stack = "app;[broken];[unknown]"
    return {stack: 0.4 * ms, stack + ";[sleep]": 0.5 * ms, stack + ";[runnable]": 0.1 * ms}


def span_ms(path, since):
    """Where the file starts and ends, counted from the start of another."""
    report = summary(path)
    start = report["start_unix_ns"] - summary(since)["start_unix_ns"]
    return start / 1e6, (start + report["duration_ns"]) / 1e6


@case
def each_state_keeps_its_time():
    says(play(in_windows(1, 1000), "-o", "f"), r"wrote f: 1.00 s, 100 samples, 100 waits")
    equal(folded_ms("--mode=wall", "f"), work_of(1000))
    equal(threads_ms("f"), {"app": (400, 100, 500)})


@case
def each_rotated_file_is_whole_by_itself():
    for options in [], ["--post-unwind"]:
        name = "raw" if options else "f"
        says(play(in_windows(4, 500), "--switch-output", "-o", name, *options), "wrote 4 files")
        files = stamped(name)
        equal([span_ms(file, files[0]) for file in files],
              [(0, 500), (500, 1000), (1000, 1500), (1500, 2000)])
        for file in files:
            equal(folded_ms("--mode=wall", file), work_of(500))
            assert "does not describe" not in str(summary(file)["notes"])


@case
def rotation_by_time_size_and_signal_loses_and_doubles_nothing():
    for name, when, noise in ("time", "100ms", 0), ("size", "8K", 512), ("signal", "signal", 0):
        player = Player(endless(noise), "--post-unwind", f"--switch-output={when}", "-o", name)
        for count in 1, 2, 3:
            if name == "signal":
                player.signal(signal.SIGUSR2)
            player.awaits("wrote ", count)
        player.stops()
        assert len(stamped(name)) > 3 and not os.path.exists(name), os.listdir()
        holds_all_the_work(*stamped(name))
    assert all(os.path.getsize(file) >= 8192 for file in stamped("size")[:-1])


@case
def the_limit_on_files_counts_those_of_earlier_runs():
    others = ["f.notes", "f.old", "f.202001010000000", "f.2020010100000000.gz", "ff.2020010100000000"]
    # The last was made while the clock was wrong.
    earlier = ["f.2020010100000000", "f.2021010100000000", "f.2999010100000000"]
    os.mkdir("d")
    for name in others + earlier:
        pathlib.Path("d", name).touch()

    def run(windows):
        said = play(in_windows(windows, 100), "--switch-output", "--switch-max-files=3", "-o", "d/f")
        return re.findall(r"wrote d/(f\.\d+)", said)

    made = run(1)
    equal(set(os.listdir("d")), {*others, *earlier[1:], *made})
    made = run(4)
    equal(set(os.listdir("d")), {*others, *made[1:]})


@case
def the_flight_recorder_keeps_only_the_latest():
    play(in_windows(20, 10000), "--overwrite=35s", "-o", "f")
    equal(folded_ms("--mode=wall", "f"), work_of(40000))
    equal(stamped(), [])

    capture = Capture()
    for end in range(100, 2001, 100):
        capture.work(end - 100, end, noise=1000).checkpoint(end)
    play(capture.stop(2000), "--overwrite=100K", "--post-unwind", "-o", "f")
    assert 80 << 10 < os.path.getsize("f") <= 100 << 10, os.path.getsize("f")
    equal(summary("f.old")["duration_ns"], ns(40000))


@case
def a_signal_dumps_the_flight_recorder():
    pathlib.Path("f").write_text("before")
    player = Player(endless(), "--overwrite=10m", "-o", "f", skip_ms=2000)
    player.awaits("playing")
    equal(pathlib.Path("f").read_text(), "before")
    dump = player.signal(signal.SIGUSR2).awaits(r"wrote (f\.\d+)")
    equal(pathlib.Path("f").read_bytes(), pathlib.Path(dump).read_bytes())
    player.stops(0, "wrote 2 files")
    assert 2000 <= holds_all_the_work(dump) < holds_all_the_work("f")
    equal(pathlib.Path("f.old").read_text(), "before")
    equal(sorted(os.listdir()), ["capture", "f", dump, "f.old", "player.err"])


@case
def dumps_that_are_read_together_do_not_overlap():
    player = Player(endless(), "--overwrite=10m", "--switch-output=100ms", "-o", "f")
    player.awaits("wrote ", 3)
    player.stops()
    holds_all_the_work(*stamped())

    with open("piped", "wb") as piped:
        player = Player(endless(), "--overwrite=10m", "-o", "-", skip_ms=500, stdout=piped)
    player.signal(signal.SIGUSR2).awaits("wrote standard output")
    player.stops()
    assert holds_all_the_work("piped") >= 500


@case
def loss_is_kept_and_worded_as_in_the_report():
    capture = Capture().work(0, 100)
    capture.lost(200, 7, cpu_ms=30, wait_ms=70)
    capture.thread(capture.app, 100, running=30, sleep=70, lost={"running": 30, "sleep": 70})
    capture.checkpoint(200, threads_missed=3).work(200, 300).stop(300, threads_missed=3)
    said = play(capture, "--switch-output", "-o", "f")

    first, second = map(summary, stamped())
    equal((first["lost_samples"], first["lost_ns"], second["lost_samples"]), (7, ns(100), 0))
    equal(sum(folded_ms("--mode=wall", *stamped()).values()), 300)
    says(said, "7 records were lost .* 100 ms", "missed 3 threads")
    equal(re.findall("warning: (.*)", said), first["notes"][:2])


@case
def a_capture_without_its_end_is_kept_and_reported():
    says(play(Capture().work(0, 100), "-o", "f"), "ended without its last data")
    equal((summary("f")["cut"], summary("f")["cpu_samples"]), (True, 10))


@case
def the_server_gets_each_window_and_the_file_no_password():
    server = Pyroscope()
    url = server.url.replace("://", "://me:secret@")
    for args in ["--push", url], [f"--push={url}"], ["--push", server.url + "?key=secret"]:
        server.stored.clear()
        said = play(in_windows(3, 100), *args, "--label", "env=test", "-o", "f")
        equal([r.total for r in server.stored if r.types == ["wall"]], [ns(100)] * 3)
        equal(holds_all_the_work("f"), 300)
        says(summary("f")["command"], "URL --label env=test")
        assert "secret" not in summary("f")["command"] + said


@case
def a_time_namespace_changes_no_length():
    if subprocess.run(["unshare", "--time", "--fork", "true"], check=False).returncode:
        raise Skip("may not make a time namespace")
    for seconds in 100000, -1:
        # The capture starts 0.3 s from now, as after --delay, and -d counts from then.
        Player(endless(), "-d", "0.5", "--switch-output=200ms", "-o", f"f{seconds}", skip_ms=-300,
               prefix=["unshare", "--time", "--fork", "--kill-child", f"--monotonic={seconds}"],
               PLAYER_CLOCK_OFFSET=seconds * 10**9).ends()
        files = stamped(f"f{seconds}")
        assert 500 <= holds_all_the_work(*files) < 10000
        assert summary(files[0])["duration_ns"] >= ns(200)


def memory_after(programs):
    """The recorder's, in KiB, once so many programs have come and gone. Nothing is shared."""
    capture = Capture()
    for n in range(programs):
        task, maps = capture.task(f"job{n}", 100 + n), capture.mapped(n, f"/absent/job{n}")
        capture.sample(task, 1, 1, maps=maps)
        capture.thread(task, running=1)
        for gone in task, maps, maps - 1:
            capture.put(FORGET, "Q", gone)
        if n % 1000 == 999:
            capture.checkpoint(1)
    player = Player(capture.stop(10**6), "--switch-output", "--switch-max-files=1", "-o", "f",
                    skip_ms=1, ASAN_OPTIONS="quarantine_size_mb=0")
    player.awaits("wrote ", programs // 1000)
    status = pathlib.Path(f"/proc/{player.process.pid}/status").read_text()
    player.stops()
    return int(re.search(r"RssAnon:\s*(\d+)", status)[1])


@case
def memory_does_not_grow_with_the_programs_that_have_gone():
    # The first is enough to fill the cache of binaries.
    few, many = memory_after(20000), memory_after(50000)
    assert many <= few + 1536, (few, many)
