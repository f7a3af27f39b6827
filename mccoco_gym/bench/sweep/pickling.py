"""Pickles that carry the classes of a script or a notebook to another process, and digests of them."""

import functools
import hashlib
import io
import sys
import types
from typing import Any

import cloudpickle
from numba.extending import is_jitted

from mccoco_gym.jit import record
from mccoco_gym.play import agent_registry

_CACHED: type = type(functools.cache(int))


def dumps(value: Any) -> bytes:
    """As `cloudpickle.dumps`, but a class that travels by value always loads as a new class.

    Cloudpickle would find the original in this process, and give it methods cut off from the user's globals.
    """
    with io.BytesIO() as file:
        _Pickler(file).dump(value)
        return file.getvalue()


def digest(value: Any) -> str:
    """Of an array, a class or any other object. Code that can be imported counts by its name.

    >>> digest(lambda x: x + 1) == digest(lambda x: x + 2)
    False
    """
    hashed = hashlib.sha256()
    _Canonical(types.SimpleNamespace(write=hashed.update)).dump(value)
    return hashed.hexdigest()[:20]


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def dump(self, value: Any) -> None:
        try:
            super().dump(value)
        except Exception as error:
            raise ValueError(f"every class and option of a sweep must pickle, but: {error}") from error

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, functools.cached_property):  # Before Python 3.12 it holds a lock.
            return functools.cached_property, (value.func,), {"attrname": value.attrname}
        if is_jitted(value) or type(value) is _CACHED:
            # Left alone, either would load as the original, with all that it has compiled or cached.
            name = value.__name__
            if value.__module__ != "__main__" and getattr(sys.modules.get(value.__module__), name, None) is value:
                return name
            if is_jitted(value):
                return type(value), (value.py_func, value.locals, value.targetoptions)
            return _cached, (value.__wrapped__, value.cache_parameters())
        reduced = super().reducer_override(value)
        if not isinstance(value, type) or reduced is NotImplemented or len(reduced) < 6:
            return reduced
        make, (*definition, _tracking_id, extra), state, _, _, set_state = reduced
        return make, (*definition, None, extra), (set_state, state), None, None, _complete


class _Canonical(_Pickler):
    """Leaves out what differs between processes: paths, line numbers, the order of sets and the sharing of strings."""

    def persistent_id(self, value: Any) -> Any:
        if type(value) is str:  # Code that names an agent's id may build it.
            agent = agent_registry._registry.get(value)
            return [value.encode(errors="surrogatepass"), agent if isinstance(agent, type) else None]
        return sorted(map(digest, value)) if type(value) in (set, frozenset) else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.CodeType):
            return tuple, (value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable)
        reduced = super().reducer_override(value)
        if isinstance(value, types.FunctionType) and reduced is not NotImplemented:
            attributes, slots = reduced[2]
            used = [slots[name] for name in ("__globals__", "__closure__", "__defaults__", "__kwdefaults__")]
            return tuple, (value.__code__,), (attributes, used)
        return reduced


def _cached(function: Any, options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)


def _complete(cls: type, finish: tuple[Any, Any]) -> None:
    set_state, state = finish
    set_state(cls, state)
    if hasattr(cls, "_fields"):
        record(cls)  # It may be a compiled rule, whose methods Numba knows by the identity of the class.
