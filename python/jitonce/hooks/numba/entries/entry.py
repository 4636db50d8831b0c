"""What an entry holds: machine code, the inputs that only its compile revealed, and the compile's other effects."""

from __future__ import annotations

import marshal
from functools import cached_property
from typing import Any, NamedTuple

from numba.core.dispatcher import Dispatcher, ObjModeLiftedWith
from numba.core.registry import cpu_target
from numba.np.ufunc.dufunc import DUFunc
from numba.np.ufunc.gufunc import GUFunc

from ...barrier import catching
from ...client import Uncachable
from ..keys import contents, parts, values
from ..keys.bytecode import lines, summarise
from ..keys.extensions import index
from ..keys.frozen import ModuleInVariable
from ..keys.graph import Edge, digest_of
from ..keys.names import ADDRESS, module_name, name_of
from ..keys.session import session
from ..tracing import answers, callees, helpers, questions, recursion, trace, warned
from . import addresses, frozen_helpers, live
from .code import Code
from .live import Taken
from .loaded import LoadedBlock, LoadedResult
from .places import Found, Map, Places

_POSITION = "position of the source that it warns about"
_KEPT = "_jitonce_kept"  # the attribute of a promised callee's dispatcher that lists its _Kept


class _Kept(NamedTuple):
    """What a loaded kernel was bound to. Had they been compiled, its callees would have kept these objects too."""

    objects: dict[str, list[Any]]  # by Found.digests
    bindings: list[addresses.Binding]


class Callee(NamedTuple):
    name: str
    places: list[int]
    signature: str
    state: tuple[Any, ...]  # a callees.State
    natural: bool
    key: bytes
    types: bytes  # Version.types, pickled; empty if that failed
    companion: str  # the name of its code, if it is an inner version


class Entry(NamedTuple):
    """marshal saves this, so it holds only plain values. Pickles in it refer to live objects by their numbers."""

    inputs: dict[str, str]  # named like the parts of a key
    questions: bytes
    callees: list[tuple[Any, ...]]  # each a Callee
    helpers: dict[str, tuple[Any, ...]]  # each a helpers.Use
    attributes: list[tuple[str, str]]  # Trace.attributes
    the_map: Map
    objects: list[tuple[str, list[int]]]  # a name and the places of each live object
    tokens: dict[str, int]  # the number of the object that each token in the machine code stands for
    addresses: addresses.Table
    pickled: bytes  # the Code; that of its companions, by name, and of its object-mode blocks, by token; and warned.of

    def dumps(self) -> bytes:
        return marshal.dumps(tuple(self))

    def notes(self) -> dict[str, str]:
        """What `explain` compares, beside the key."""
        unnatural = [callee for callee in map(Callee._make, self.callees) if not callee.natural]
        return {
            **self.inputs,
            **{f"first compile of {each.name}": callees.State(*each.state).text() for each in unnatural},
        }


class StoredWithCaller(Uncachable):
    """It has no entry of its own, but a later run loads it all the same."""


def make(result: Any, used: trace.Trace, roots: dict[str, Edge], *, is_helper: bool) -> Entry:
    """Raise Uncachable unless another process could check all that the compile read, and could run its code."""
    if recursion.is_inner(used):
        raise StoredWithCaller("it calls a function that was still being compiled, and is stored as a part of that one")
    answers.check_unchanged(used)
    table = questions.tabulate(used)
    answered = answers.fingerprints(table)
    places = Places(session.graph, {**roots, **answered.code})
    _check_attributes(used, places)

    references = live.References(places)
    subjects = (question.subject for question in list(used.questions.values()))
    extended = bool(answered.digests) or any(map(answers.is_in_static_key, subjects))
    code = Code.of(result, references, extended=extended)
    companions = _companions(code, used, references, extended=extended)
    blocks, tokens = _bindings([code, *companions.values()], references)
    codes = (code, *companions.values(), *blocks.values())
    variables = sorted({variable for each in codes for variable in each.library.variables})
    sources, result.library.bindings = addresses.tabulate(variables, places)
    issued = warned.of(used)
    if any(ADDRESS.search(warning.text) for warnings in issued for warning in warnings):
        raise live.Unstorable("its compile gives a warning that quotes an address")
    pickled = references.dumps((code, companions, blocks, issued))
    # Its callers compare these types with their own. A copy of one that holds a function would equal no other.
    if is_helper and live.loads(references.dumps(result.signature), references.objects) != result.signature:
        raise live.Unstorable("its signature has a type that another process would have no way to find")
    stored_callees = _callees(used, references)

    inputs = dict(answered.digests)
    if any(issued):
        inputs[_POSITION] = _position(places.edges)
    objects = [(name_of(value), places.of(value)) for value in references.objects]
    wanted = [place for _, found in objects for place in found]
    wanted += [place for callee in stored_callees for place in callee.places]
    wanted += addresses.places_in(sources)
    return Entry(
        inputs=inputs,
        questions=questions.encode(table),
        callees=[tuple(callee) for callee in stored_callees],
        helpers={name: tuple(use) for name, use in used.helpers.items()},
        attributes=sorted(used.attributes),
        the_map=places.map_to(wanted),
        objects=objects,
        tokens=tokens,
        addresses=sources,
        pickled=pickled,
    )


class Candidate:
    """An entry under a kernel's key, which may or may not suit this process."""

    def __init__(self, data: bytes, roots: dict[str, Edge]) -> None:
        self._entry = Entry(*marshal.loads(data))
        self._roots = roots
        self._helpers = {name: helpers.Use(*use) for name, use in self._entry.helpers.items()}
        self.promised: list[tuple[Any, callees.Version]] = []  # after `load`: the callees that only it contains so far

    def differences(self) -> dict[str, str]:
        """This process's values of the inputs that differ from the entry's."""
        stored = self._entry.inputs
        answered, count = answers.Answers({}, {}), 0
        while count < (count := len(index.extensions)):  # an overload that is asked may import some on other topics
            answered = answers.fingerprints(questions.decode(self._entry.questions, index.by_topic))
        self._roots = {**self._roots, **answered.code}
        present = dict(answered.digests)
        if _POSITION in stored:
            present[_POSITION] = _position(session.graph.reach(self._roots.values()))
        changed = {
            name: present.get(name, "none") for name in {**stored, **present} if present.get(name) != stored.get(name)
        }
        return changed or self._unfinished_callees() or self._other_callees() or helpers.differences(self._helpers)

    def code_hash(self) -> int:
        """After `differences`: of the kernel's code and that of the extensions that answered, without their data."""
        return sum(session.graph.fingerprint(edge).code for edge in self._roots.values())

    def load(self, *, quietly: bool, as_earlier: bool) -> LoadedResult:
        """Link the code, and leave the process as its compile would have.

        `quietly` leaves out the warnings. `as_earlier` is for a callee whose inputs changed after its caller's load.
        """
        entry, objects = self._entry, self._objects(as_earlier=as_earlier)
        code, companions, blocks, (own_warnings, earlier_warnings) = live.loads(entry.pickled, objects)
        tokens = {token: objects[number] for token, number in entry.tokens.items()}
        if (tokens or blocks) and not live.is_usable():
            raise Uncachable("its machine code refers to the program's objects, and may be copied out of this process")
        is_bound_elsewhere = any(live.bound_to(token, value) is not value for token, value in tokens.items())
        if is_bound_elsewhere or any(each.is_taken() for each in (code, *companions.values(), *blocks.values())):
            raise Taken
        bindings = addresses.find(entry.addresses, self._found, as_earlier=as_earlier) if entry.addresses else []

        for token, value in tokens.items():
            live.bind(token, value)
        for token, block in blocks.items():
            if live.bound_to(token) is None:
                live.bind(token, LoadedBlock(block.load()))
        result: LoadedResult = code.load()

        loaded = trace.Trace()
        loaded.companions = {name: each.load() for name, each in companions.items()}
        result.library.companions = list(loaded.companions.values())
        for each in (result, *result.library.companions):
            each.library.bindings = bindings
        loaded.loaded[entry.questions] = index.era
        loaded.helpers = self._helpers
        loaded.attributes = set(entry.attributes)
        warned.show_again(own_warnings, earlier_warnings, loaded, quietly=quietly)
        _define_deferred_types()
        helpers.adopt(self._helpers)
        self._adopt_callees(loaded, objects, bindings)
        trace.attach(result.library, loaded)
        for each in result.library.companions:
            trace.attach(each.library, own := trace.Trace())
            own.absorb(loaded)
        addresses.bind(bindings)  # this may load or compile the callees, so they come first
        frozen_helpers.note(result.library, list(self._roots.values()))
        if entry.inputs:
            session.look_again(self._roots.values())  # their overloads have just run
        return result

    @cached_property
    def _found(self) -> Found:
        return Found(session.graph, self._roots, self._entry.the_map)

    @cached_property
    def _callees(self) -> list[tuple[Callee, callees.State, list[Any]]]:
        """Each with its state, and with the kernels that stand at its places in this process."""
        stored = map(Callee._make, self._entry.callees)
        return [(callee, callees.State._make(callee.state), self._found.at(callee.places)) for callee in stored]

    def _objects(self, *, as_earlier: bool) -> list[Any]:
        objects = []
        for name, places in self._entry.objects:
            found = self._found.at(places) or (self._earlier_objects(places) if as_earlier else [])
            if not found:
                raise Uncachable(f"it refers to {name}, which this process cannot find")
            objects += found
        if not len(self._entry.objects) == len(objects) == len(set(map(id, objects))):
            raise Taken
        if any(len(kernels) > 1 for _, _, kernels in self._callees):
            raise Taken
        return objects

    def _earlier_objects(self, places: list[int]) -> list[Any]:
        """The program has rebound the variables that led to these places, but the function's caller had the objects."""
        digests = [self._found.digests.get(place, "") for place in places]
        kept: list[_Kept] = vars(self._roots["function"][1]).get(_KEPT, [])
        found = [value for each in kept for digest in digests for value in each.objects.get(digest, ())]
        return list({id(value): value for value in found}.values())

    def _kept(self, objects: list[Any], bindings: list[addresses.Binding]) -> _Kept:
        kept = _Kept({}, bindings)
        for (_, places), value in zip(self._entry.objects, objects):
            for digest in {self._found.digests.get(place) for place in places} - {None}:
                kept.objects.setdefault(str(digest), []).append(value)
        return kept

    def _unfinished_callees(self) -> dict[str, str]:
        """If Numba is in the middle of one of them, this compile would call that one, and not contain its own."""
        frames = cpu_target.typing_context.callstack
        return {
            f"inside {callee.name}": callee.signature
            for callee, _, kernels in (self._callees if frames else ())
            for kernel in kernels
            for frame in frames.finditer(values.dispatcher_of(kernel).py_func)
            if parts.signature_text(session.graph, tuple(frame.args)) == callee.signature
        }

    def _other_callees(self) -> dict[str, str]:
        found = {}
        for callee, state, kernels in self._callees:
            dispatchers = list(map(values.dispatcher_of, kernels))
            if text := callees.difference(dispatchers, callee.signature, state, callee.natural):
                found[f"first compile of {callee.name}"] = text
        return found

    def _adopt_callees(self, loaded: trace.Trace, objects: list[Any], bindings: list[addresses.Binding]) -> None:
        """Carry on as if the callees inside the kernel had been compiled here."""
        self.promised = []
        kept = self._kept(objects, bindings)
        for callee, state, kernels in self._callees:
            for kernel in kernels:
                dispatcher = values.dispatcher_of(kernel)
                version = callees.known(dispatcher, callee.signature)
                if version is None:
                    types = live.loads(callee.types, objects) if callee.types else None
                    inner = loaded.companions.get(callee.companion)
                    version = callees.remember(
                        dispatcher, callee.signature, state, callee.key, types, is_promised=True, inner=inner
                    )
                    if any(kept):
                        vars(dispatcher).setdefault(_KEPT, []).append(kept)
                if version.is_promised:
                    self.promised.append((kernel, version))
                if version.state == state:
                    loaded.callees[id(version)] = callees.Use(version, callee.natural)


def _companions(code: Code, used: trace.Trace, references: live.References, *, extended: bool) -> dict[str, Code]:
    """The inner versions among its callees, and all that it or they call by name."""
    found = {code.descriptor["mangled_name"]: code}
    names = [*code.library.by_name, *(inner := recursion.inner_results(used))]
    for name in names:
        if name not in found:
            result = inner[name] if name in inner else recursion.result_named(name, used)
            found[name] = Code.of(result, references, extended=extended)
            names += found[name].library.by_name
    return {name: each for name, each in found.items() if each is not code}


def _bindings(codes: list[Code], references: live.References) -> tuple[dict[str, Code], dict[str, int]]:
    """What each token in the machine code stands for: an object-mode block, or the number of a live object."""
    blocks, numbers = {}, {}
    tokens = [item for code in codes for item in live.tokens_in(code.library.object_code).items()]
    for token, value in tokens:
        if not isinstance(value, (ObjModeLiftedWith, LoadedBlock)):
            numbers[token] = references.number(value)
        elif token not in blocks:
            (result,) = value.overloads.values()
            blocks[token] = Code.of(result, references)
            tokens += live.tokens_in(blocks[token].library.object_code).items()
    return blocks, numbers


def _callees(used: trace.Trace, references: live.References) -> list[Callee]:
    """Those that an extension made on the spot have no place, and no program can look at them."""
    places: dict[int, list[int]] = {}
    for place, (how, value) in enumerate(references.places.edges):
        if isinstance(value, (DUFunc, GUFunc)) or (isinstance(value, Dispatcher) and how is values.unit):
            places.setdefault(id(values.dispatcher_of(value)), []).append(place)
    table = []
    pickles: dict[tuple[int, ...], bytes] = {}  # by the types' ids: the callees of a deep graph share a few signatures
    configuration = parts.configuration_digest()
    first_uses: dict[tuple[Any, ...], callees.Use] = {}
    for use in list(used.callees.values()):  # a version that was promised comes again once it has been loaded
        first_uses.setdefault((id(use.version.dispatcher()), use.version.signature, use.version.state), use)
    for (reference, signature, state, key, types, *_, inner), natural in first_uses.values():
        dispatcher = reference()
        if dispatcher is not None and id(dispatcher) in places:
            natural = natural and state[:2] == (session.graph.digest((values.unit, dispatcher)), configuration)
            identity = (*map(id, types[0]), id(types[1])) if types else ()
            if identity not in pickles:
                pickles[identity] = b""
                with catching(Uncachable):  # one of the types was made on the spot
                    pickles[identity] = references.dumps(types)
            name, pickled = name_of(dispatcher.py_func), pickles[identity]
            symbol = "" if inner is None else inner.fndesc.mangled_name
            table.append(Callee(name, places[id(dispatcher)], signature, tuple(state), natural, key, pickled, symbol))
    return table


def _check_attributes(used: trace.Trace, places: Places) -> None:
    """Of a module in a variable, the key has only the attributes that its function or that function's callees name."""
    covered: dict[str, set[str]] = {}
    for _, value in places.edges:
        if isinstance(value, ModuleInVariable):
            covered.setdefault(module_name(value.module.__name__), set()).update(value.words)
    if covered:
        summaries = [summarise(function.__code__) for function in frozen_helpers.compiled_functions(places.edges)]
        read_directly = {name for each in summaries for chain in each.globals + each.cells for name in chain[1:]}
        for module, name in used.attributes:
            if module in covered and name not in covered[module] and name not in read_directly:
                raise live.Unstorable(f"it reads {module}.{name} through a variable that jitonce cannot follow")


def _position(edges: list[Edge]) -> str:
    """A warning names a file and a line, and quotes it."""
    codes = [function.__code__ for function in frozen_helpers.compiled_functions(edges)]
    return digest_of(*sorted({f"{code.co_filename} {lines(code)}" for code in codes}))


def _define_deferred_types() -> None:
    """A deferred type gets its body in LLVM when Numba first builds a value of it. Later compiles rely on that."""
    for deferred in list(contents.deferred_types):
        if deferred._define is not None:
            cpu_target.target_context.data_model_manager[deferred]._define()
            contents.deferred_types.discard(deferred)
