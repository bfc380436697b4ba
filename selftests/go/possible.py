# SPDX-License-Identifier: GPL-2.0-only
"""possible.py PROGRAM < PERF_SCRIPT: checks each caller against objdump's disassembly.

A caller must be at a call. If that is a direct one, it must lead to the next frame, at once or
through tail calls and the wrappers that Go hides.
"""

import bisect
import collections
import re
import subprocess
import sys

INTERRUPTS = re.compile(r"runtime\.(asyncPreempt|sigpanic|sigreturn|sigtramp)")
WRAPPERS = re.compile(r"\.abi0$|\.(go|defer)wrap\d|\.func\d|\.\(\*|deferreturn|runOpenDeferFrame")
ROOTS = re.compile(r"runtime\.(goexit|mstart|rt0_go|mcall|morestack|systemstack|clone|sigtramp)$"
                   r"|gogo$|_rt0_|\[(broken|truncated)\]")


def output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, check=True, text=True).stdout


class Program:
    def __init__(self, path: str) -> None:
        self.starts: list[int] = []
        self.code: list[tuple[str, str, str]] = []  # function, mnemonic, target
        self.jumps = collections.defaultdict(set)
        self.calls = collections.defaultdict(set)
        load = re.search(r"LOAD +(\S+) (\S+).* R E ", output("readelf", "-lW", path))
        bias = int(load[2], 16) - int(load[1], 16)
        function = ""
        for line in output("objdump", "-d", "--no-show-raw-insn", path).splitlines():
            if line.endswith(">:"):
                function = line[line.index("<") + 1:-2]
            elif found := re.match(r" +(\w+):\t(\w+)(?:\s+\w+ <(.*?)(?:\+0x\w+)?>$)?", line):
                mnemonic = {"bl": "call", "blr": "call", "b": "jmp", "br": "jmp"}.get(found[2],
                                                                                      found[2])
                self.starts.append(int(found[1], 16) - bias)
                self.code.append((function, mnemonic, found[3]))
                if mnemonic == "call" or mnemonic.startswith("j"):
                    (self.calls if mnemonic == "call" else self.jumps)[function].add(found[3])

    def at(self, offset: int) -> tuple[str, str, str]:
        return self.code[bisect.bisect(self.starts, offset) - 1]

    def leads(self, target: str, callee: str, depth: int = 3) -> bool:
        """A target of None is an indirect one."""
        if target in (None, callee):
            return True
        onward = self.jumps[target] - {target}
        if WRAPPERS.search(target) or target + ".abi0" in self.calls[target]:
            onward |= self.calls[target]
        return depth > 0 and any(self.leads(next, callee, depth - 1) for next in onward)


def main() -> bool:
    program = Program(sys.argv[1])
    checked, faults = 0, collections.Counter()
    for sample in sys.stdin.read().split("\n\n"):
        frames = [frame for frame in re.findall(r"^\t *(\w+) (.*) \((.*)\)$", sample, re.M)
                  if frame[2] != "inlined"]
        if frames and not ROOTS.match(frames[-1][1]):
            faults[f"{frames[-1][1]} is no root"] += 1
        for callee, caller in zip(frames, frames[1:]):
            if not caller[2].startswith("/") or callee[2] != caller[2] or \
               INTERRUPTS.match(callee[1]) or caller[1] == "runtime.goexit":
                continue
            _, mnemonic, target = program.at(int(caller[0], 16))
            checked += 1
            if mnemonic != "call" or not program.leads(target, program.at(int(callee[0], 16))[0]):
                faults[f"{caller[1]} at {caller[0]} does not call {callee[1]} at {callee[0]}"] += 1
    print(f"{checked} calls were checked")
    for fault, count in faults.most_common(20):
        print(count, fault)
    return bool(faults) or not checked


sys.exit(main())
