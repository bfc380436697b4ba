# SPDX-License-Identifier: GPL-2.0-only
"""damage.py huge|garbage|cut FILE: spoils the parts of a 64-bit ELF file that are not loaded."""
import random
import struct
import sys

ALLOC, SECTION_SIZE = 2, 64
how, path = sys.argv[1:]
with open(path, "r+b") as file:
    image = bytearray(file.read())
    (table,) = struct.unpack_from("<Q", image, 0x28)
    count, names = struct.unpack_from("<HH", image, 0x3C)
    chance = random.Random(1)
    for index in range(1, count):
        at = table + index * SECTION_SIZE
        flags, _, offset, size = struct.unpack_from("<4Q", image, at + 8)
        if flags & ALLOC or index == names:
            continue
        if how == "huge":
            struct.pack_into("<Q", image, at + 32, 1 << 38)
        elif how == "garbage":
            for _ in range(size // 8):
                image[offset + chance.randrange(size)] = chance.randrange(256)
    file.seek(0)
    file.write(image)
    if how == "cut":
        file.truncate(table + 100)
