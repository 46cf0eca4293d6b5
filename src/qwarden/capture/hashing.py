"""A hash table for kernels, over any record array that has the `LINKS` fields.

Hashes are keyed with a secret, so a sender cannot choose addresses that share a bucket. Entries
are told apart by all 64 bits: in a table of a million, one new key in 10**13 is mistaken for
another. Slot 0 is never used and means "none", so a table starts as untouched zero pages.
"""

import secrets
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from qwarden.jit import inlined, signed

_machine_code: Callable[[Any], Callable[..., Any]] = intrinsic

CACHE_LINE = 64
LINKS = [("hash", "u8"), ("chain", "u4")]


class Table(NamedTuple):
    buckets: np.ndarray
    slots: np.ndarray


def new_table(dtype: np.dtype, capacity: int) -> Table:
    size = (capacity + 1) * dtype.itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    slots = memory[-memory.ctypes.data % CACHE_LINE :][:size].view(dtype)
    return Table(np.zeros(2 << capacity.bit_length(), np.uint32), slots)


def new_secret() -> np.ndarray:
    return np.frombuffer(bytearray(secrets.token_bytes(16)), np.uint64)


@_machine_code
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


@_machine_code
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading the whole of an element that will be wanted soon. It never faults."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = context.make_array(array)(context, builder, arguments[0]).data
        byte_pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        hint = ir.FunctionType(ir.VoidType(), [byte_pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [byte_pointer], hint)
        element = builder.bitcast(builder.gep(start, [arguments[1]]), byte_pointer)
        for offset in range(
            0, context.get_abi_sizeof(context.get_data_type(array.dtype)), CACHE_LINE
        ):
            builder.call(
                function, [builder.gep(element, [word(offset)]), word(0), word(3), word(1)]
            )

    return types.void(array, types.intp), generate


@inlined
def _bucket_of(table: Table, key: np.uint64) -> np.uint64:
    return key & np.uint64(len(table.buckets) - 1)


@inlined
def prefetch_bucket(table: Table, key: np.uint64) -> None:
    prefetch(table.buckets, signed(_bucket_of(table, key)))


@inlined
def prefetch_slot(table: Table, key: np.uint64) -> None:
    """Call this a while after `prefetch_bucket`, and a while before `find`."""
    prefetch(table.slots, table.buckets[_bucket_of(table, key)])


@inlined
def find(table: Table, key: np.uint64) -> int:
    """The newest slot with this hash, or 0."""
    slot: int = table.buckets[_bucket_of(table, key)]
    while slot and table.slots[slot].hash != key:
        slot = table.slots[slot].chain
    return slot


@inlined
def link(table: Table, slot: int, key: np.uint64) -> None:
    bucket = _bucket_of(table, key)
    table.slots[slot].hash = key
    table.slots[slot].chain = table.buckets[bucket]
    table.buckets[bucket] = slot


@inlined
def unlink(table: Table, slot: int) -> None:
    """Make a slot unfindable. One that is not linked stays so."""
    entry = table.slots[slot]
    bucket = _bucket_of(table, entry.hash)
    before = table.buckets[bucket]
    if before == slot:
        table.buckets[bucket] = entry.chain
        return
    while before and table.slots[before].chain != slot:
        before = table.slots[before].chain
    if before:
        table.slots[before].chain = entry.chain
