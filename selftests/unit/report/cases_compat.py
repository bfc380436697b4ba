# SPDX-License-Identifier: GPL-2.0-only
"""Recordings from earlier and later releases, damaged ones, and reports that may only gain keys
and labels, and have pprof's main binary moved to the first mapping. Advice on stacks and names may
be reworded, and a raw recording's stacks may gain a mark where a caller could have been skipped.

data/v1-reports.tar.xz holds what the first release made of each of REPORTS. To add to it, build
that release (commit 4ac8a48) and run: PROFCTL=/its/ctl/profctl python3 cases_compat.py
"""

import gzip
import io
import json
import os
import pathlib
import random
import re
import struct
import subprocess
import tarfile
import tempfile

from harness import SELFTESTS, TIMEOUT, case, equal, says
from readers import message, varints
from recording import OBJECT, STACK, shop

DATA = SELFTESTS / "data"
BUILD = SELFTESTS.parent / "build"
EXPECTED = DATA / "v1-reports.tar.xz"
FILE = 12
# Where a record of each type has its build ID.
BUILD_ID_AT = {OBJECT: 16, FILE: 64}
FORMATS = "folded", "json", "pprof"
NEW_LABELS = b"cause", b"object", b"culprit"
RECORDED = "v1", "v1-raw", "v1-wakers", "v1-faults", "v1-lost"
REPORTS = [
    *(f"report {name} {view}" for name in (*RECORDED, "shop", "generated")
      for view in ("", "--mode offcpu --by cgroup,pid,thread,tid,cpu,sched")),
    "report v1-wakers --mode wall --by none --lines",
    "report v1-wakers --state blocked --no-wakers --comm cat,sleep",
    "report v1-wakers --mode wall --cgroup /system.slice --include pipe --exclude exit",
    "report v1-lost --mode wall --cpu 1",
    "report v1-lost --mode wall --time 0.1,0.9",
    "report v1-lost --state runnable,blocked",
    "report v1-wakers v1-faults --event page-faults",
    "report generated --pid 104-108 --tid 105,109 --state io,running",
    "diff v1-wakers v1-lost --mode wall",
]


def output(*command, stdin=None):
    return subprocess.run(command, input=stdin, capture_output=True, timeout=TIMEOUT,
                          check=True).stdout


def records(data):
    at = 0
    while at < len(data):
        kind, _, size = struct.unpack_from("HHI", data, at)
        yield at, kind
        at += size


def without_binaries(name):
    """A plain copy whose build IDs match no file, so that this machine adds no name to it."""
    data = bytearray(output("zstd", "-dcf", DATA / f"{name}.kprof"))
    for at, kind in records(data):
        if kind in BUILD_ID_AT:
            data[at + BUILD_ID_AT[kind]] ^= 0xff
    return bytes(data)


def write_recordings():
    r = shop()
    r.note("A warning from the recorder.")
    files = {name: without_binaries(name) for name in RECORDED}
    files["shop"] = b"".join(r.records)
    files["generated"] = output(BUILD / "mkrecording", "1", "400", "60", "12")
    for name, data in files.items():
        pathlib.Path(name).write_bytes(data)
    return files


def reports():
    """Name to contents. Deflate has many encodings of one input, so pprof is kept without it."""
    result = {}
    for command in REPORTS:
        for form in FORMATS[:2] if command.startswith("diff") else FORMATS:
            data = output(os.environ["PROFCTL"], *command.split(), "--format", form)
            name = re.sub(r"[^\w.,]+", "-", command.strip()) + "." + form
            result[name] = gzip.decompress(data) if form == "pprof" else data
    return result


def without_new_keys(got, want):
    if isinstance(got, dict) and isinstance(want, dict):
        return {key: without_new_keys(got[key], want[key]) for key in got if key in want}
    if isinstance(got, list) and isinstance(want, list) and len(got) == len(want):
        return list(map(without_new_keys, got, want))
    return got


def without_advice(notes):
    return [re.sub(r"(stacks are whole\.).*", r"\1", note) for note in notes
            if not re.search("gone, changed.* named|without names", note)]


def json_without_advice(data):
    return json.loads(data, object_hook=lambda part: {
        key: without_advice(value) if key == "notes" else value for key, value in part.items()})


def without_new_labels(data, is_raw):
    """All that a pprof file says. Samples that only NEW_LABELS tell apart are added up."""
    profile = message(data)
    text = profile.pop(6)

    def named(data, *strings):
        return tuple((field, *(text[v] if field in strings else v for v in values))
                     for field, values in message(data).items())

    samples = {}
    for sample in map(message, profile.pop(2, [])):
        labels = (named(label, 1, 2, 4) for label in sample[3])
        stack = tuple(varints(sample[1][0]))
        if is_raw:
            # Each of its stacks has the process and then [broken] at its root.
            stack = *(location for location in stack[:-2] if location != stack[-2]), *stack[-2:]
        key = stack, *(label for label in labels if label[0][1] not in NEW_LABELS)
        values = varints(sample[2][0])
        samples[key] = [a + b for a, b in zip(values, samples.get(key, [0] * len(values)))]
    # The fields of each kind of message that index the strings.
    for field, strings in {1: (1, 2), 3: (5, 6), 5: (2, 3, 4), 11: (1, 2)}.items():
        profile[field] = [named(one, *strings) for one in profile[field]]
    profile[4] = [dict(message(location)) for location in profile[4]]
    profile[13] = without_advice(text[index].decode() for packed in profile[13]
                                 for index in varints(packed))
    profile[14] = [text[index] for index in profile[14]]
    return dict(profile), samples


def with_first_mapping(profile, first):
    """The same profile with one mapping moved to the front. A file's addresses follow its ID."""
    mappings = sorted(map(dict, profile[3]), key=lambda mapping: mapping[1] != first)
    ids, shifts = {}, {}
    for new, mapping in enumerate(mappings, 1):
        old = mapping[1]
        ids[old], shifts[old] = new, (new - old) << 40 if 2 in mapping else 0
        mapping[1] = new
        mapping.update({field: mapping[field] + shifts[old] for field in (2, 3) if field in mapping})
    locations = [dict(location) for location in profile[4]]
    for location in locations:
        if 2 in location:
            old = location[2][0]
            location[2] = [ids[old]]
            if shifts[old]:
                location[3] = [location[3][0] + shifts[old]]
    return {**profile, 3: [tuple(mapping.items()) for mapping in mappings], 4: locations}


def compare_with_the_first_release():
    with tarfile.open(EXPECTED) as archive:
        expected = {member.name: archive.extractfile(member).read() for member in archive}
    got = reports()
    equal(sorted(got), sorted(expected))
    for name, want in expected.items():
        is_raw = "v1-raw" in name
        if is_raw and name.endswith(".folded"):
            equal((name, re.sub(rb"(\+0x\w+\]);\[broken\]", rb"\1", got[name])), (name, want))
        elif name.endswith(".json"):
            new, want = map(json_without_advice, (got[name], want))
            equal((name, without_new_keys(new, want)), (name, want))
        elif name.endswith(".pprof"):
            (new, new_samples), (old, samples) = (without_new_labels(data, is_raw)
                                                  for data in (got[name], want))
            moved = (with_first_mapping(old, first) for first in range(1, len(old[3]) + 1))
            equal((name, new, new_samples), (name, next((m for m in moved if m == new), old), samples))
        else:
            equal((name, got[name]), (name, want))


@case
def reports_are_those_of_the_first_release():
    write_recordings()
    compare_with_the_first_release()


@case
def structures_can_grow():
    """A later reader takes today's files, and today's reader takes what that one writes."""
    grown = set()
    for name, data in write_recordings().items():
        done = subprocess.run(BUILD / "grower", input=data, capture_output=True, timeout=TIMEOUT,
                              check=False)
        assert not done.returncode, f"{name}: {done.stderr.splitlines()[-1]}"
        assert len(done.stdout) > len(data)
        pathlib.Path(name).write_bytes(done.stdout)
        grown.update(done.stderr.decode().split())
    compare_with_the_first_release()
    equal(set("""header sample wait lost thread checkpoint task cgroup mapping maps file info object
        frame function name stack resolved_sample resolved_wait resolved_waker throttle note
        """.split()) - grown, set())


def folded_or_none(data):
    """Stack to count, or None if the file is refused; and standard error."""
    done = subprocess.run([os.environ["PROFCTL"], "report", "-", "-f", "folded", "--mode", "wall"],
                          input=data, capture_output=True, timeout=TIMEOUT, check=False)
    assert done.returncode in (0, 1), done.stderr
    lines = (line.rsplit(b" ", 1) for line in done.stdout.splitlines())
    stacks = {stack: int(count) for stack, count in lines}
    return None if done.returncode else stacks, done.stderr.decode()


def flip_bits(data, count):
    """Returns how many of the damaged copies still gave a report."""
    whole, dice, partial = folded_or_none(data)[0], random.Random(1), 0
    for _ in range(count):
        damaged, at = bytearray(data), dice.randrange(len(data))
        damaged[at] ^= 1 << dice.randrange(8)
        stacks, err = folded_or_none(damaged)
        if stacks != whole:
            says(err, "damaged|cut short|not a kprof recording")
        for stack, count in (stacks or {}).items():
            # Rounding moves up to a microsecond from one line to the next.
            assert count <= whole.get(stack, -1) + 1, f"byte {at} invents {stack} {count}"
        partial += bool(stacks)
    return partial


@case
def a_flipped_bit_invents_no_name_and_no_time():
    plain = output(BUILD / "mkrecording", "1", "9000", "300", "8")
    # Frames as kprof makes them: whole records, 256 KiB at most, with a checksum.
    starts = [0]
    for at, _ in records(plain):
        if at - starts[-1] > 250000:
            starts.append(at)
    frames = [output("zstd", "-1", stdin=plain[start:end])
              for start, end in zip(starts, [*starts[1:], None])]
    assert flip_bits(b"".join(frames), 120) > 10
    flip_bits(output("zstd", "-1", stdin=plain), 60)


@case
def nonsense_in_a_long_frame_is_trusted_only_with_its_checksum():
    r = shop()
    r.put(STACK, "IIII", 999, 0, 1, 0)
    for _ in range(8):
        r.put(4000, "Q", 0, tail=bytes(100000))
    data = output("zstd", stdin=b"".join(r.records))
    stacks, err = folded_or_none(data)
    equal(sum(stacks.values()), 4000000)
    says(err, "out of sequence")
    stacks, err = folded_or_none(data[:-1] + bytes([data[-1] ^ 1]))
    equal(stacks, None)
    says(err, "none of it can be trusted")


if __name__ == "__main__":
    os.environ.pop("DEBUGINFOD_URLS", None)
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(EXPECTED, "w:xz") as tar:
        os.chdir(scratch)
        write_recordings()
        for title, contents in reports().items():
            entry = tarfile.TarInfo(title)
            entry.size = len(contents)
            tar.addfile(entry, io.BytesIO(contents))
