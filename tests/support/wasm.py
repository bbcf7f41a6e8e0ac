"""WebAssembly modules for tests, written as text, and their manifests."""

import base64
import hashlib

import tomlkit

from tests.support.consoles import ROOT

EXAMPLE = (ROOT / "examples/wasm/word_count.toml", ROOT / "examples/wasm/word_count.wat")

_FRAME = """(module
  (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_prestat_get" (func $folder (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "environ_sizes_get" (func $environment (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "clock_time_get" (func $time (param i32 i64 i32) (result i32)))
  (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
  (import "seatwarden" "call" (func $call (param i32 i32) (result i32)))
  (import "seatwarden" "reply" (func $reply (param i32) (result i32)))
  (memory (export "memory") 4)
  (func $print (param $start i32) (param $size i32)
    (i32.store (i32.const 0) (local.get $start)) (i32.store (i32.const 4) (local.get $size))
    (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))))
  (func $relay
    (i32.store (i32.const 0) (i32.const 1024)) (i32.store (i32.const 4) (i32.const 4096))
    (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)))
    (i32.store (i32.const 12) (i32.load (i32.const 8)))
    (call $again))
  (func $again
    (drop (call $call (i32.const 1024) (i32.load (i32.const 12))))
    (call $print (i32.const 8192) (call $reply (i32.const 8192))))
  (func (export "_start") BODY))"""


def module(body):
    return _FRAME.replace("BODY", body).encode()


# It makes its arguments its one call, and prints the reply.
RELAY = module("(call $relay)")


def manifest(source, name="probe", **fields):
    pinned = {"name": name, "description": "A test module.", "sha256": hashlib.sha256(source).hexdigest()}
    return tomlkit.dumps(pinned | fields)


def body(source, seat, **fields):
    """What installs the module for one seat, under that seat's name."""
    toml = manifest(source, seat.name, **fields)
    return {"manifest": toml, "module": base64.b64encode(source).decode(), "seats": [seat.name]}
