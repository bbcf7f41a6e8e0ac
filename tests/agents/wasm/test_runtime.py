import gzip
import hashlib
import threading
import time

import pytest

from agents.errors import Failed, Invalid
from agents.wasm import manifest as manifests
from agents.wasm import runtime
from tests.support.wasm import RELAY, manifest, module

FOREVER = module("(loop $again (br $again))")
# A wait of an hour, by the monotonic clock.
SLEEP = """(i32.store8 (i32.const 136) (i32.const 0))
    (i32.store (i32.const 144) (i32.const 1)) (i64.store (i32.const 152) (i64.const 3600000000000))
    (drop (call $poll (i32.const 128) (i32.const 256) (i32.const 1) (i32.const 300)))"""
# The time in units of 2^56 nanoseconds, as a letter counted from A.
TIME = """(drop (call $time (i32.const 0) (i64.const 1) (i32.const 16)))
    (i32.store8 (i32.const 32) (i32.add (i32.const 65) (i32.load8_u (i32.const 23))))
    (call $print (i32.const 32) (i32.const 1))"""


def run(source, stopped=None, **fields):
    parsed = manifests.parse(manifest(source, **fields))
    code = runtime.compiled(parsed, source, threading.Event())
    return runtime.run(parsed, code, {}, stopped or threading.Event(), lambda _: {})


@pytest.mark.parametrize(
    ("source", "limits", "fault"),
    [
        (FOREVER, {"fuel": 10_000}, "it used up its 10,000 units of fuel"),
        (
            module("(loop $more (br_if $more (i32.ge_s (memory.grow (i32.const 1)) (i32.const 0)))) unreachable"),
            {"memory_mib": 2},
            "with 2.0 of its 2 MiB of memory in use",
        ),
        (
            module("(loop $more (call $print (i32.const 0) (i32.const 30)) (br $more))"),
            {"output_bytes": 100},
            "it printed more than its 100 bytes of output",
        ),
        (module("(drop (call $call (i32.const 262100) (i32.const 100)))"), {}, "an address outside its memory"),
    ],
    ids=["fuel", "memory", "output", "address"],
)
def test_a_module_is_ended_at_its_limits(source, limits, fault):
    ending = run(source, limits=limits)

    assert fault in ending["fault"]
    assert ending["output"] == ""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_module_in_text_is_read_as_editors_save_it(encoding):
    assert run(module("nop").decode().replace("\n", "\r\n").encode(encoding))["fault"] == ""


def test_a_sleeping_module_is_ended_by_its_time_limit_and_a_busy_one_by_the_operator():
    stopped = threading.Event()
    stopped.set()

    assert run(module(SLEEP), clock=True, limits={"seconds": 1})["fault"] == "it took more than its 1 s"
    with pytest.raises(Failed, match="stopped the module"):
        run(FOREVER, stopped, limits={"fuel": 10**12, "seconds": 600})


def test_a_module_has_no_folder_or_environment_and_the_clock_only_by_its_manifest():
    nothing = """(if (i32.eqz (call $folder (i32.const 3) (i32.const 16))) (then unreachable))
        (drop (call $environment (i32.const 16) (i32.const 20))) (if (i32.load (i32.const 16)) (then unreachable))"""

    assert run(module(nothing + SLEEP + TIME)) == {"fault": "", "output": "A", "errors": ""}
    assert run(module(nothing + TIME), clock=True)["output"] == chr(65 + (time.time_ns() >> 56))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (RELAY.replace(b'"seatwarden" "call"', b'"env" "system"'), "env::system"),
        (b"(module)", "does not export `_start`"),
        (b"\x7fELF\xff\x00", "wasm32-wasip1"),
    ],
    ids=["import", "export", "other"],
)
def test_what_cannot_run_is_refused_with_its_cause(source, cause):
    with pytest.raises(Invalid, match=cause):
        run(source)


def test_compressed_data_is_hashed_as_the_module_and_cannot_expand_past_the_limit():
    pin = hashlib.sha256(RELAY).hexdigest()

    assert runtime.unpacked(gzip.compress(RELAY), pin) == RELAY
    with pytest.raises(Invalid, match="over 16 MiB"):
        runtime.unpacked(gzip.compress(bytes(runtime.MAX_MODULE_BYTES + 1), 1), pin)


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"name": "a__b"}, "name: use small letters"),
        ({"sha256": "abc"}, "sha256: give the 64 hex digits"),
        ({"read": ["docs/../../x"]}, "read.0: name a file or folder inside"),
        ({"write": [""]}, "write.0: name a file or folder inside"),
        ({"read": ["*.md"]}, "no wildcard"),
        ({"hosts": ["https://example.com"]}, "is not a host"),
        ({"host": ["example.com"]}, "host: Extra inputs"),
        ({"arguments": {"type": "object", "required": 3}}, "cannot be checked"),
        ({"limits": {"fuel": 0}}, "limits.fuel"),
    ],
)
def test_a_bad_manifest_is_refused_by_its_field(fields, complaint):
    with pytest.raises(Invalid, match=complaint):
        manifests.parse(manifest(RELAY, **fields))


def test_a_manifest_reads_as_an_editor_saved_it():
    toml = manifest(RELAY, read=["./docs/"], hosts=["Example.com:443"])

    parsed = manifests.parse("\ufeff" + toml.replace("\n", "\r\n"))

    assert parsed.reach() == "reads docs; calls example.com"
