"""Prints a Perfetto trace as JSON: its slices, instants and counter values, in order of time.

Fails if the trace has a field that Perfetto's protos lack, or slices that do not nest.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent


def parse(path):
    trace = Trace.FromString(Path(path).read_bytes())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size, "unknown fields"
    return trace


def track_names(trace):
    names = {}
    for packet in trace.packet:
        if packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            assert not track.parent_uuid or track.parent_uuid in names
            names[track.uuid] = f"thread {track.thread.tid}" if track.HasField("thread") else track.name
        else:
            assert packet.track_event.track_uuid in names, "a track is used before it is declared"
    return names


def rows(trace):
    names = track_names(trace)
    stacks = defaultdict(list)
    events = (packet for packet in trace.packet if packet.HasField("track_event"))
    for packet in sorted(events, key=lambda packet: packet.timestamp):
        event = packet.track_event
        stack = stacks[event.track_uuid]
        if event.type == TrackEvent.TYPE_SLICE_END:
            stack.pop()["end"] = packet.timestamp
            continue
        row = {
            "track": names[event.track_uuid],
            "category": "".join(event.categories),
            "name": event.name,
            "start": packet.timestamp,
            "end": packet.timestamp,
            "depth": len(stack),
            "value": event.double_counter_value,
            "flows_out": list(event.flow_ids),
            "flows_in": list(event.terminating_flow_ids),
            "args": {it.name: getattr(it, it.WhichOneof("value")) for it in event.debug_annotations},
        }
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            stack.append(row)
        yield row
    assert not any(stacks.values()), "a slice never ends"


print(json.dumps(list(rows(parse(sys.argv[1])))))
