"""A hash table for kernels, over any record array that has the `LINKS` fields.

Hashes are keyed with a secret, so a sender cannot choose addresses that share a bucket. Entries
are told apart by all 64 bits: in a table of a million, one new key in 10**13 is mistaken for
another. Slot 0 is never used and means "none", so a table starts as untouched zero pages.
"""

import secrets
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from qwarden.jit import inlined

LINKS = [("hash", "u8"), ("chain", "u4")]


class Table(NamedTuple):
    buckets: np.ndarray
    slots: np.ndarray


def new_table(dtype: np.dtype, capacity: int) -> Table:
    return Table(np.zeros(2 << capacity.bit_length(), np.uint32), np.zeros(capacity + 1, dtype))


def new_secret() -> np.ndarray:
    return np.frombuffer(bytearray(secrets.token_bytes(16)), np.uint64)


@intrinsic
def _folded_product(typing_context: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide, word = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        upper = builder.lshr(product, wide(64))
        return builder.xor(builder.trunc(product, word), builder.trunc(upper, word))

    return types.uint64(types.uint64, types.uint64), generate


@inlined
def mix(secret: np.ndarray, first: Any, second: Any) -> np.uint64:
    """Hash two words: the halves of their 128-bit product, each word first masked by the secret."""
    mixed: np.uint64 = _folded_product(np.uint64(first) ^ secret[0], np.uint64(second) ^ secret[1])
    return mixed


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading an element that will be wanted soon. It never faults."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = context.make_array(array)(context, builder, arguments[0]).data
        byte_pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        hint = ir.FunctionType(ir.VoidType(), [byte_pointer, flag, flag, flag])
        address = builder.bitcast(builder.gep(start, [arguments[1]]), byte_pointer)
        function = builder.module.declare_intrinsic("llvm.prefetch", [byte_pointer], hint)
        builder.call(function, [address, flag(0), flag(3), flag(1)])

    return types.void(array, types.intp), generate


@inlined
def bucket_of(table: Table, key: np.uint64) -> np.uint64:
    return key & np.uint64(len(table.buckets) - 1)


@inlined
def find(table: Table, key: np.uint64) -> int:
    """The newest slot with this hash, or 0."""
    slot: int = table.buckets[bucket_of(table, key)]
    while slot and table.slots[slot].hash != key:
        slot = table.slots[slot].chain
    return slot


@inlined
def link(table: Table, slot: int, key: np.uint64) -> None:
    bucket = bucket_of(table, key)
    table.slots[slot].hash = key
    table.slots[slot].chain = table.buckets[bucket]
    table.buckets[bucket] = slot


@inlined
def unlink(table: Table, slot: int) -> None:
    """Make a slot unfindable. One that is not linked stays so."""
    entry = table.slots[slot]
    bucket = bucket_of(table, entry.hash)
    before = table.buckets[bucket]
    if before == slot:
        table.buckets[bucket] = entry.chain
        return
    while before and table.slots[before].chain != slot:
        before = table.slots[before].chain
    if before:
        table.slots[before].chain = entry.chain
