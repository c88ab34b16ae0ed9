"""The migration of the program that a stopped run holds."""

import re

_IMPORT = "from melbook.speech import build_model, migrations as _released\n"
# Each pattern is a call that has gone or changed its meaning, with what does the same now.
_REWRITES = [
    (r"\bload_listener\b", "load_recogniser"),
    (r"\bmelbook\.corpus\.(prepare_corpus|split_sets)\(", r"\1("),
    (r"\((\w+)\.prepare_corpus if \1 else prepare_corpus\)\(", r"_released.prepare_corpus(RUN, \1, "),
    (r"(?<![.\w])(?!_released)(\w+)\.prepare_corpus\(", r"_released.prepare_corpus(RUN, \1, "),
    (r"(?<![.\w])prepare_corpus\(", "_released.prepare_corpus(RUN, None, "),
    (r"(?<![.\w])split_sets\(", "_released.split_sets("),
    (r"(?<![.\w])(\w+)\.build_model\(([^,]+), (\w+)", r"build_model(\2, \3, base=\1"),
    (r"(?m)^( *)(\w+), (\w+) = (find_clips\(.*\))$", r"\1\2 = \4\n\1\3 = \2.summary()"),
    (r"(?m)^audit = (audit_corpus\(clips, speech=True.*\))$", r"audit = _released.audited(RUN, \1)"),
    (r"_, (\w+), _ = (\w+)\._encode\((.*)\)", r"\1, _ = \2._predict(\2.encode(\3))"),
    (r"(?m)^(from melbook\.cutting import .+), splice_take$", r"\1\nsplice_take = _released.tool('splice_take')"),
    (r"(?m)^(from melbook\.audit import .+), plant_faults$", r"\1\nplant_faults = _released.tool('plant_faults')"),
]
_SPLIT_OF_VERSION_1 = (r"(?m)^(\w+, \w+ = )(.+)\.split\((\w*)\)$", r"\1_released.split(\2, \3)")


def upgraded(code: str, version: int) -> str:
    """One cell of a notebook from a run folder of `version`, as it must be written now to do the same."""
    for pattern, replacement in [*_REWRITES, *[_SPLIT_OF_VERSION_1] * (version == 1)]:
        code = re.sub(pattern, replacement.replace("RUN", f"{version}, globals().get('run')"), code)
    if "_released." not in code and ", base=" not in code:
        return code
    return re.sub(r"\A(\s*%%.*\n)?", lambda magic: magic[0] + _IMPORT, code)  # a cell's magic must stay first
