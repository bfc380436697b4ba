# SPDX-License-Identifier: GPL-2.0-only
"""Reads OTLP's profiles with no code or schema of kprof's, and checks what the protocol requires.

The field numbers are those of opentelemetry-proto 1.11. selftests/collector checks that the
OpenTelemetry Collector reads the same from the same bytes.
"""

import collections
import json

from readers import varint, varints

Frame = collections.namedtuple("Frame", "function file line type binary build_id address")
Sample = collections.namedtuple("Sample", "resource profile type stack attributes value")

# Field number to its name in OTLP's JSON, and its type. A list is a repeated field.
VALUE = {1: ("stringValue", str), 3: ("intValue", int)}
VALUE[5] = "arrayValue", {1: ("values", [VALUE])}
VALUE_TYPE = {1: ("typeStrindex", int), 2: ("unitStrindex", int)}
SAMPLE = {1: ("stackIndex", int), 2: ("attributeIndices", [int]), 4: ("values", [int])}
PROFILE = {1: ("sampleType", VALUE_TYPE), 2: ("samples", [SAMPLE]), 3: ("timeUnixNano", int),
           4: ("durationNano", int), 5: ("periodType", VALUE_TYPE), 6: ("period", int),
           11: ("attributeIndices", [int])}
SCOPE = {1: ("scope", {1: ("name", str), 2: ("version", str)}), 2: ("profiles", [PROFILE])}
RESOURCE = {1: ("resource", {1: ("attributes", [{1: ("key", str), 2: ("value", VALUE)}])}),
            2: ("scopeProfiles", [SCOPE])}
DICTIONARY = {
    1: ("mappingTable", [{2: ("memoryLimit", int), 4: ("filenameStrindex", int),
                          5: ("attributeIndices", [int])}]),
    2: ("locationTable", [{1: ("mappingIndex", int), 2: ("address", int),
                           3: ("lines", [{1: ("functionIndex", int), 2: ("line", int)}]),
                           4: ("attributeIndices", [int])}]),
    3: ("functionTable", [{1: ("nameStrindex", int), 3: ("filenameStrindex", int)}]),
    4: ("linkTable", [{1: ("traceId", bytes), 2: ("spanId", bytes)}]),
    5: ("stringTable", [str]),
    6: ("attributeTable", [{1: ("keyStrindex", int), 2: ("value", VALUE)}]),
    7: ("stackTable", [{1: ("locationIndices", [int])}]),
}
REQUEST = {1: ("resourceProfiles", [RESOURCE]), 2: ("dictionary", DICTIONARY)}


def decode(data, schema=REQUEST):
    """To the shape of OTLP's JSON. A field that the schema lacks is an error."""
    result, at = {}, 0
    while at < len(data):
        key, at = varint(data, at)
        name, kind = schema[key >> 3]
        if key & 7 == 1:
            value, at = int.from_bytes(data[at:at + 8], "little"), at + 8
        else:
            value, at = varint(data, at)
        if key & 7 == 2:
            value, at = data[at:at + value], at + value
        one = kind[0] if isinstance(kind, list) else kind
        if isinstance(one, dict):
            value = decode(value, one)
        elif one is str:
            value = value.decode()
        if isinstance(kind, list):
            result.setdefault(name, []).extend(varints(value) if one is int else [value])
        else:
            result[name] = value
    return result


def plain(value):
    if "arrayValue" in value:
        return [plain(one) for one in value["arrayValue"]["values"]]
    return int(value["intValue"]) if "intValue" in value else value["stringValue"]


def unique(pairs):
    assert len(dict(pairs)) == len(pairs), f"a key is repeated: {pairs}"
    return dict(pairs)


class Tables:
    def __init__(self, dictionary):
        self.tables = dictionary
        self.used = collections.defaultdict(set)
        self.frames = {}

    def entry(self, table, index):
        self.used[table].add(index)
        return self.tables[table][index]

    def text(self, message, field):
        return self.entry("stringTable", message.get(field, 0))

    def attributes(self, message):
        entries = [self.entry("attributeTable", i) for i in message.get("attributeIndices", [])]
        return unique([(self.text(one, "keyStrindex"), plain(one["value"])) for one in entries])

    def type(self, message):
        return f"{self.text(message, 'typeStrindex')}/{self.text(message, 'unitStrindex')}"

    def location(self, index):
        location = self.entry("locationTable", index)
        mapping = self.entry("mappingTable", location.get("mappingIndex", 0))
        address = int(location.get("address", 0))
        assert address <= int(mapping.get("memoryLimit", 0))
        build_id = self.attributes(mapping)["process.executable.build_id.gnu"] if mapping else ""
        for line in location["lines"]:
            function = self.entry("functionTable", line["functionIndex"])
            yield Frame(self.text(function, "nameStrindex"), self.text(function, "filenameStrindex"),
                        int(line.get("line", 0)), self.attributes(location)["profile.frame.type"],
                        self.text(mapping, "filenameStrindex"), build_id, address)

    def stack(self, index):
        """The root first."""
        frames = []
        for location in self.entry("stackTable", index)["locationIndices"]:
            if location not in self.frames:
                self.frames[location] = list(self.location(location))
            frames += self.frames[location]
        return frames[::-1]

    def check(self):
        """Each table starts with its empty entry, and has no entry twice or in vain."""
        assert self.tables["linkTable"] == [{"traceId": bytes(16), "spanId": bytes(8)}]
        for name, _ in DICTIONARY.values():
            table = self.tables[name]
            if name != "linkTable":
                assert not table[0], name
                assert len(set(map(json.dumps, table))) == len(table), f"{name} has duplicates"
                assert self.used[name] | {0} == set(range(len(table))), f"{name} has orphans"


def samples_of(request, tables=None):
    """Of a request in the shape of OTLP's JSON."""
    tables, result = tables or Tables(request["dictionary"]), []
    for group in request["resourceProfiles"]:
        resource = unique([(a["key"], plain(a["value"])) for a in group["resource"]["attributes"]])
        (scope,) = group["scopeProfiles"]
        for profile in scope["profiles"]:
            about = {"scope": scope["scope"]["name"], "time": int(profile["timeUnixNano"]),
                     "duration": int(profile["durationNano"]),
                     "period": (int(profile.get("period", 0)),
                                tables.type(profile.get("periodType", {}))),
                     **tables.attributes(profile)}
            identities = {(s["stackIndex"], frozenset(s.get("attributeIndices", [])))
                          for s in profile["samples"]}
            assert len(identities) == len(profile["samples"]), "samples were not combined"
            for sample in profile["samples"]:
                (value,) = map(int, sample["values"])
                result.append(Sample(resource, about, tables.type(profile["sampleType"]),
                                     tables.stack(sample["stackIndex"]), tables.attributes(sample),
                                     value))
    return result


def read(data):
    """The samples of a request in binary."""
    if not data:
        return []
    request = decode(data)
    tables = Tables(request["dictionary"])
    samples = samples_of(request, tables)
    tables.check()
    return samples


def totals(samples, key=lambda sample: sample.type):
    sums = collections.Counter()
    for sample in samples:
        sums[key(sample)] += sample.value
    return dict(sums)
