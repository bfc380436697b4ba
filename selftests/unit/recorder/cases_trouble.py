# SPDX-License-Identifier: GPL-2.0-only
"""Files that are full, gone, slow or hung. The recorder goes on, and names what it gives up."""

import os
import pathlib
import shutil
import signal
import time

from harness import case, equal, report, says, summary
from pyroscope import Pyroscope
from stage import (Capture, HangingDisk, Player, endless, fill_disk, holds_all_the_work, in_windows,
                   mount, stamped, wait_until)


def unread_fifo():
    os.mkfifo("fifo")
    return os.open("fifo", os.O_RDONLY | os.O_NONBLOCK)


@case
def a_hung_disk_stops_neither_windows_nor_sigterm():
    disk, server = HangingDisk(), Pyroscope()
    player = Player(endless(), "--switch-output=200ms", "--push", server.url, "-o", "disk/f")
    player.awaits("playing")
    disk.hang()
    player.awaits("disk/f has not answered for 5")
    before = len(server.stored)
    wait_until(lambda: len(server.stored) > before + 4)
    player.stops(1, "gave up on disk/f.*file system")


@case
def a_hung_disk_does_not_stop_the_duration():
    disk = HangingDisk()
    player = Player(endless(), "-d", "2", "-o", "disk/f")
    player.awaits("playing")
    disk.hang()
    assert "wrote" not in player.ends(1, "gave up on disk/f")


@case
def a_disk_that_hangs_from_the_start_is_named():
    disk = HangingDisk()
    os.stat("disk")
    disk.hang()
    Player(endless(), "-d", "1", "-o", "disk/f").ends(1, "gave up on disk/f")


@case
def a_binary_that_hangs_stops_neither_the_duration_nor_sigterm():
    disk, capture = HangingDisk(), Capture()
    os.stat("disk")
    disk.hang()
    capture.sample(capture.app, 1, 1, maps=capture.mapped(1, os.path.abspath("disk/program")))
    capture.work(0, 60000).stop(10**6)
    Player(capture, "-d", "0.2", "-o", "timed").ends(0, "disk/program.*file system")
    Player(capture, "-o", "ended", skip_ms=100).stops(0, "disk/program.*file system")
    for name in "timed", "ended":
        equal(summary(name)["cut"], False)
        says(report(name), "disk/program")


@case
def a_reader_that_has_stopped_does_not_stop_the_duration():
    fifo = unread_fifo()
    player = Player(endless(noise=1024), "--post-unwind", "-d", "0.1", "-o", "fifo", skip_ms=2000)
    player.ends(1, "gave up on fifo.*the program that reads it")
    os.close(fifo)


@case
def a_token_file_that_hangs_does_not_stop_sigterm():
    disk, server = HangingDisk(), Pyroscope()
    pathlib.Path("token").write_text("word")
    player = Player(endless(), "--push", server.url, "--push-interval=100ms",
                    "--push-token-file=token", "-o", "f")
    wait_until(lambda: server.stored)
    disk.stop_reading()
    os.symlink("disk/token", "link")
    os.rename("link", "token")
    time.sleep(0.5)
    player.stops(1, "did not reach")
    holds_all_the_work("f")


@case
def a_backlog_past_its_limit_is_dropped_and_the_gap_is_named():
    fifo = unread_fifo()
    player = Player(endless(noise=2048), "--post-unwind", "-o", "fifo", skip_ms=5000,
                    PLAYER_MAX_BACKLOG=100000)
    player.awaits("waits to be written to fifo. More is dropped")

    # No window would end by itself, so the recorder must start one.
    os.set_blocking(fifo, True)
    with open("f", "wb", buffering=0) as file:
        def gap_is_noted():
            file.write(os.read(fifo, 1 << 20))
            return file.tell() > 100000 and "was dropped" in str(summary("f")["notes"])

        wait_until(gap_is_noted)
        player.signal(signal.SIGTERM)
        while file.write(os.read(fifo, 1 << 20)):
            pass
    player.ends(1, "of the recording did not reach fifo")
    text = report("f")
    says(text, "was dropped, because fifo was full or too slow")
    assert "does not describe" not in text and "damaged" not in text, text


@case
def a_full_disk_delays_a_dump_and_spares_the_last():
    mount("tmpfs", "size=1m")
    player = Player(endless(), "--overwrite=10m", "-o", "disk/f", skip_ms=1000)
    first = player.signal(signal.SIGUSR2).awaits(r"wrote (disk/f\.\d+)")
    fill_disk()
    player.signal(signal.SIGUSR2).awaits("warning: cannot write disk/f: No space left.*tried again")
    equal(stamped("disk/f"), [first])
    equal(pathlib.Path("disk/f").read_bytes(), pathlib.Path(first).read_bytes())

    os.unlink("disk/filler")
    second = player.awaits(r"wrote (disk/f\.\d+)", 2)
    assert holds_all_the_work(first) < holds_all_the_work(second)

    fill_disk()
    player.stops(1, "works again", "No space left.*This dump is lost")
    equal(pathlib.Path("disk/f").read_bytes(), pathlib.Path(second).read_bytes())
    equal(len(os.listdir("disk")), 4)


@case
def dumps_that_pile_up_are_postponed_and_lose_nothing():
    mount("tmpfs", "size=1m")
    fill_disk()
    player = Player(endless(), "--overwrite=10m", "--switch-output=100ms", "-o", "disk/f")
    player.awaits("4 dumps wait")
    os.unlink("disk/filler")
    player.awaits("wrote ", 5)
    player.stops()
    holds_all_the_work(*stamped("disk/f"))


@case
def rotation_outlasts_a_full_disk_and_loses_nothing():
    mount("tmpfs", "size=8m")
    player = Player(endless(noise=1024), "--post-unwind", "--switch-output=100ms", "-o", "disk/f")
    player.awaits("wrote ")
    fill_disk()
    player.awaits("No space left")
    time.sleep(1)
    os.unlink("disk/filler")
    player.awaits("writing to disk/f works again")
    player.stops()
    holds_all_the_work(*stamped("disk/f"))


@case
def a_disk_that_stays_full_costs_no_earlier_file():
    mount("tmpfs", "size=64k")
    earlier = ["disk/f.2020010100000000", "disk/f.2021010100000000"]
    for name in earlier:
        pathlib.Path(name).write_text("kept")
    fill_disk()
    Player(in_windows(5, 100), "--switch-output", "--switch-max-files=2", "-o", "disk/f",
           skip_ms=1000).ends(1, "No space left", "wrote 0 files", "did not reach disk/f")
    equal(stamped("disk/f"), earlier)


@case
def one_file_that_cannot_be_written_ends_the_recording():
    said = Player(endless(), "-o", "/dev/full").ends(1, "cannot write /dev/full: No space left")
    assert "playing" not in said, "it read records that it could not write"

    fifo = unread_fifo()
    player = Player(endless(), "-o", "fifo")
    player.awaits("playing")
    os.close(fifo)
    player.ends(1, "the program that read it has gone")


@case
def rotation_outlasts_the_removal_of_its_directory():
    os.mkdir("d")
    player = Player(endless(), "--switch-output", "-o", "d/f")
    player.awaits("playing")
    shutil.rmtree("d")
    player.signal(signal.SIGUSR2).awaits("cannot create d/f.*tried again")
    os.mkdir("d")
    player.awaits("works again")
    player.stops(1, "cannot rename d/f", "wrote 1 file", "did not reach d/f")
    equal(summary(*stamped("d/f"))["cut"], False)
