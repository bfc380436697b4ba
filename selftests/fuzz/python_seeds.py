# SPDX-License-Identifier: GPL-2.0-only
"""python_seeds.py DIR: for each version, the extras of a stack of one frame."""

import struct
import sys

WORDS, BYTES = 2, 3
START, GENERATOR, FRAME, CODE, OBJECT, OUTER, END = range(0x50, 0x57)


def extra(kind, tag, addr, data):
    return struct.pack("<QIHH", addr, len(data), kind, tag) + data + bytes(-len(data) % 8)


def words(tag, *values):
    return extra(WORDS, tag, 0, struct.pack(f"<{len(values)}Q", *values))


def python_object(addr, header, data):
    head = struct.pack("<16xQ8xB", len(data), 0x64).ljust(header, b"\0")[:header]
    return extra(BYTES, OBJECT, addr, head + data)


for minor in range(9, 15):
    string = 48 if minor < 12 else 40
    with open(f"{sys.argv[1]}/3.{minor}", "wb") as file:
        file.write(words(START, 0x300 | minor))
        file.write(words(FRAME, 0x100, 4 if minor < 11 else 0x1D4, 1))
        file.write(words(CODE, 0x100, 1, 0x200, 0x300, 0x400, 7))
        file.write(python_object(0x200, string, b"price"))
        file.write(python_object(0x300, string, b"/shop.py"))
        file.write(python_object(0x400, 32, b"\xd8\x01\x02\xf0\x43\x01\xef\x02" * 4))
        file.write(words(FRAME, 0, 0, 3) * (minor >= 12) + words(END, 0))
