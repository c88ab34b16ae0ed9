"""Match the keys of two state dicts that name the same tensors differently."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping

from torch import nn

SEPARATOR = re.compile("[./]")
_WRAPPERS = ("module", "_orig_mod")
_MOST_RENAMINGS = 200


def old_weight_norm_name(key: str) -> str:
    return re.sub(r"(^|\.)parametrizations\.(\w+)\.original([01])$", lambda m: f"{m[1]}{m[2]}_{'gv'[int(m[3])]}", key)


def bare_name(key: str) -> str:
    """A key without anything that a wrapper might have added."""
    *modules, leaf = old_weight_norm_name(key).split(".")
    return ".".join([*(name for name in modules if name not in _WRAPPERS), leaf])


def unwrapped_name(model: nn.Module, key: str) -> str:
    """One of `model`'s keys as it would be with no DataParallel or torch.compile.

    A child really named `module` stays.
    """
    kept = []
    owner: object = model
    for name in key.split("."):
        is_wrapper = isinstance(owner, nn.DataParallel | nn.parallel.DistributedDataParallel)
        if not (name == "_orig_mod" or (name == "module" and is_wrapper)):
            kept.append(name)
        owner = getattr(owner, "_modules", {}).get(name)
    return old_weight_norm_name(".".join(kept))


def _could_wrap(source: str, target: str) -> bool:
    """Whether `target` is `source` less some parts, given that they differ only in wrappers."""
    parts = iter(source.split("."))
    return all(part in parts for part in target.split("."))


def _leading_wrappers(keys: Iterable[str]) -> int:
    return min(((len(key) - len(re.sub(r"^(module\.)*", "", key))) // len("module.") for key in keys), default=0)


def match_keys(sources: Collection[str], targets: Mapping[str, str]) -> dict[str, str]:
    """Target key to source key. `targets` maps each of its keys to its unwrapped name."""
    plain = {key: re.sub(r"(^|\.)(_orig_mod\.)+", r"\1", old_weight_norm_name(key)) for key in sources}
    if not set(plain.values()) <= set(targets.values()):
        extra = max(0, _leading_wrappers(plain.values()) - _leading_wrappers(targets.values()))
        plain = {key: name[extra * len("module.") :] for key, name in plain.items()}
    groups: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, names in enumerate((plain, targets)):
        for key in sorted(names, key=lambda key: (len(names[key]), names[key])):
            groups[bare_name(key)][side].append(key)
    matches: dict[str, str] = {}
    for offered, wanted in groups.values():
        pairs = list(zip(wanted, offered, strict=False))
        # A real child named `module` puts several keys in a group. Whole groups pair off by depth; broken ones by name.
        if len(offered) != len(wanted) or not all(
            _could_wrap(plain[source], targets[target]) for target, source in pairs
        ):
            pairs = [(target, source) for target in wanted for source in offered if targets[target] == plain[source]]
        matches.update(pairs)
    return matches


def likely_renamings(
    missing: Mapping[str, tuple[int, ...]], unexpected: Mapping[str, tuple[int, ...]]
) -> dict[str, str]:
    """For each unexpected key, the missing key of the same shape and ending that it most resembles."""
    free: dict[tuple[object, str], list[str]] = defaultdict(list)
    for key, shape in missing.items():
        free[shape, key.rpartition(".")[2]].append(key)
    renamings = {}
    for key, shape in list(unexpected.items())[:_MOST_RENAMINGS]:
        if candidates := free[shape, key.rpartition(".")[2]]:
            renamings[key] = max(candidates[:50], key=lambda name: difflib.SequenceMatcher(None, key, name).ratio())
            candidates.remove(renamings[key])
    return renamings


def likely_prefixes(
    longer: Mapping[str, tuple[int, ...]], shorter: Mapping[str, tuple[int, ...]], to_beat: int
) -> list[str]:
    """The prefixes of `longer`'s keys that leave the most of `shorter`'s keys and shapes, if more than `to_beat`."""
    wanted = {bare_name(key): shape for key, shape in shorter.items()}
    fitting: Counter[str] = Counter()
    for key, shape in longer.items():
        for mark in SEPARATOR.finditer(key, 0, 500):
            if wanted.get(bare_name(key[mark.end() :])) == shape:
                fitting[key[: mark.end()]] += 1
                break
    most = max(fitting.values(), default=0)
    return [prefix for prefix, count in fitting.items() if count == most > to_beat]
