# SPDX-License-Identifier: GPL-2.0-only
"""Clock times in --time."""

import datetime
import json
import pathlib
import struct

from harness import case, equal, profctl, refused, run, says
from recording import START, Recording, ns

BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"
HOUR = 3600 * 1000


def unix_ns(text):
    return round(datetime.datetime.fromisoformat(text).timestamp() * 1000) * 10**6


def sleeper(start, ms, since=0, path="kprof.data"):
    """A thread sleeps until ms after the start of a capture."""
    r = Recording(since=since)
    header = bytearray(r.records[0])
    struct.pack_into("q", header, 48, unix_ns(start) - START)
    r.records[0] = bytes(header)
    task = r.task("app", 1)
    r.wait(task, "main nap", since, ms, ms)
    r.thread(task, sleep=ms - since)
    return r.checkpoint(ms).save(path)


def in_berlin(*args, **options):
    return run("sh", "-c", f'TZ={BERLIN} exec "$PROFCTL" "$@"', "-", *args, **options)


def selects(times, start, ms, *files, **options):
    out, err = in_berlin("report", "-f", "json", "--mode=offcpu", "--time", times, *files, **options)
    got = json.loads(out)
    equal((times, got["start_unix_ns"], got["duration_ns"], got["wall_ns"]),
          (times, unix_ns(start), ns(ms), ns(ms)))
    return err


@case
def clock_times_are_taken_as_people_type_them():
    sleeper("2025-03-01T14:02:00+01:00", 180000)
    for times in ["14:03:10,14:03:12", " 14:03:10.000 , 14:03:12.0", "2025-03-01 14:03:10,14:03:12",
                  "14:03:10,2025-03-01T14:03:12", "2025-03-01 14:03:10 CET,2025-03-01 14:03:12 CET",
                  "2025-03-01T13:03:10Z,2025-03-01T13:03:12Z", "13:03:10,13:03:12 UTC",
                  "8:03:10-05:00,15:03:12+0200"]:
        equal(selects(times, "2025-03-01T14:03:10+01:00", 2000), "")
    selects("14:03:10.25,14:03:10.3751", "2025-03-01T14:03:10.250+01:00", 125.1)
    selects("14:03,14:04", "2025-03-01T14:03:00+01:00", 60000)
    selects("14:04,", "2025-03-01T14:04:00+01:00", 60000)
    for times in "9:00,", ",20:00", "2025-03-01,2025-03-02":
        selects(times, "2025-03-01T14:02:00+01:00", 180000)
    selects(",14:03", "2025-03-01T14:02:00+01:00", 60000, "-",
            stdin=pathlib.Path("kprof.data").read_bytes())


@case
def a_clock_time_finds_its_day():
    start = "2025-12-31T08:00:00+01:00"
    files = sleeper(start, 23 * HOUR, 10 * HOUR, "late"), sleeper(start, 10 * HOUR, 0, "early")
    for times in "23:59,00:01", "2025-12-31 23:59,00:01", "23:59,2026-01-01 00:01":
        selects(times, "2025-12-31T23:59:00+01:00", 120000, *files)
    selects("06:00,", "2026-01-01T06:00:00+01:00", HOUR, *files)
    selects("09:00,10:00", "2025-12-31T09:00:00+01:00", HOUR, *files)

    sleeper(start, 50 * HOUR)
    says(selects("09:00,10:00", "2025-12-31T09:00:00+01:00", HOUR),
         "occurs 3 times .* 2025-12-31 09:00:00.000: add a date")
    equal(selects("2026-01-02 09:00,10:00", "2026-01-02T09:00:00+01:00", HOUR), "")


@case
def the_hour_that_clocks_show_twice_is_that_of_the_recording():
    for zone in "+02:00", "+01:00":
        sleeper("2025-10-26T02:20:00" + zone, HOUR / 2)
        equal(selects("02:30,02:31", "2025-10-26T02:30:00" + zone, 60000), "")
    sleeper("2025-10-26T00:00:00+02:00", 6 * HOUR)
    selects("01:00,04:00", "2025-10-26T01:00:00+02:00", 4 * HOUR)


@case
def a_range_outside_the_recording_is_told_its_span():
    path = sleeper("2025-03-01T14:02:00+01:00", 180000, 60000)
    span = "from 2025-03-01 14:03:00.000 to 2025-03-01 14:05:00.000"
    for times in "15:00,15:01", "15:00,", ",12:00", "2025-03-02 14:03,14:04", ",30", "200,":
        says("".join(in_berlin("report", "--time", times)),
             f"outside the recording, which runs {span}, or from 60.000 to 180.000 seconds")
        says(in_berlin("diff", path, path, "--time", times, status=1)[1], span)


@case
def a_diff_places_clock_times_on_the_day_of_each_side():
    files = (sleeper("2025-03-01T14:00:00+00:00", HOUR, path="old"),
             sleeper("2025-03-08T14:10:00+00:00", HOUR, path="new"))
    equal(profctl("diff", *files, "--time", "14:20Z,14:21Z", "--mode=offcpu", "-f", "folded")[0],
          "app;main;nap;[sleep] 60000000 60000000\n")


@case
def wrong_clock_times_are_refused():
    for times in ["25:00,", "14:61,", "14:03:,", "14:03,5", "2:03pm,", "2025-02-30 14:03,",
                  "14:03 Mars,", "14:03.5,", "9999-01-01,"]:
        refused(2, "--time takes two clock times", "report", "--time", times)
    for times in "14:05,14:03", "14:03,14:03", "2025-03-02 23:59,2025-03-02 00:01":
        refused(2, "must end after it starts", "report", "--time", times)
    refused(2, "a start and an end", "report", "--time", "14:03")
