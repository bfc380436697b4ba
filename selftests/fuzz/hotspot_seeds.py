# SPDX-License-Identifier: GPL-2.0-only
"""hotspot_seeds.py DIR: inputs for hotspot.c, whose bytes are in the order in which it reads them."""

import struct
import sys
from pathlib import Path

CODE, BLOCK, LENGTH = 0x10000, 16, 128
# A prologue, a call and an epilogue, for x86-64 and for arm64.
MACHINE_CODE = ["554883ec20e8000000004883c4205dc3", "ff8300d1fd7b01a900000094fd7b41a9ff830091c0035fd6"]


def head(job: int) -> bytes:
    """JDK 17, with the optional members that it has."""
    return struct.pack("<BHBBB", job, 0x878, 6, 0, 8)


def symbol(text: bytes) -> bytes:
    return struct.pack("<H", len(text)) + text


def method() -> bytes:
    data = struct.pack("<4QHQ", 1 << 32, 2 << 32, 3 << 32, 4 << 32, 1, 1) + symbol(b"a/B")
    data += struct.pack("<HQIBQ", 1, 5 << 32, 9, 1, 6 << 32) + symbol(b"run")
    return data + struct.pack("<HBQ", 2, 1, 7 << 32) + symbol(b"B.java") + struct.pack("<H", 8)


def blob(name: bytes, how: int) -> bytes:
    start = CODE + (0 if name == b"Interpreter" else 0x2000)
    data = head(3) + struct.pack("<BHBBIQ", how, start + 37 - CODE, 0, 1, 999, 8 << 32)
    data += name.ljust(95, b"\0")
    if name == b"nmethod":
        data += struct.pack("<BI", 0, 1)
    data += struct.pack("<IQI", 6, start + 32, 32 + LENGTH - BLOCK)
    data += bytes.fromhex(MACHINE_CODE[how & 1]).ljust(LENGTH, b"\0")
    if name == b"nmethod":
        data += struct.pack("<QiIQQIQ", start + 32, -1, LENGTH, 0, 0, 8, 9 << 32) + method()
        data += struct.pack("<IQII", 264, start + BLOCK + 256, 240, 272)
        data += struct.pack("<II8BQ", 10, 1, 0, 0, 1, 2, 0, 0, 0, 0, 9 << 32)
        data += struct.pack("<IH", 9, 1) + b"\x01\x12\xff\x02\x02\0\0\0"
    elif name == b"Interpreter":
        data += struct.pack("<IQ", 96, 9 << 32) + b"method entry".ljust(79, b"\0") + bytes(4)
    return data + bytes(6) + struct.pack("<2Q", 0x20040, start + 42) * 24


def counters() -> bytes:
    entry = struct.pack("<IIIcBBBI", 56, 20, 0, b"J", 0, 0, 0, 48)
    entry += b"sun.gc.collector.1.time".ljust(36, b"\0")
    # The copy of them all starts where the prologue was read.
    return head(2) + struct.pack("<Q4x4BIIQII", 1 << 32, 1, 2, 0, 1, 88, 0, 0, 32, 1) + entry


def library() -> bytes:
    data = head(0) + b"\x7fELF\2".ljust(32, b"\0") + struct.pack("<Q16xH6x", 64, 1)
    data += struct.pack("<I12xQ32x8Q", 2, 0x1000, 6, 0x2000, 5, 0x3000, 4, 0x4000, 0, 0)
    data += struct.pack("<4II", 1, 0, 0, 0, 1) + struct.pack("<IHHQQ", 0, 0, 1, 0x5000, 0)
    return data + b"gHotSpotVMStructs".ljust(127, b"\0") + bytes(range(256)) * 4


seeds = [blob(name, how) for name in (b"nmethod", b"Interpreter", b"stub") for how in range(4)]
seeds += [counters(), library(), head(1) + struct.pack("<Q", 1) * 200]
for number, seed in enumerate(seeds):
    Path(sys.argv[1], f"seed-{number}").write_bytes(seed)
