"""Save one data frame in every format, with its categoricals as that format keeps labels."""

import struct

import numpy as np
import pandas as pd
import pyreadstat

FORMATS = "csv", "sav", "dta", "rds", "parquet", "frame"
R_NA = -(2**31)


def serialise(values, **attributes):
    """An R vector, as saveRDS lays it out."""

    def text(word):
        return struct.pack(">ii", 9 | 8 << 12, len(word.encode())) + word.encode()

    kinds = {str: (16, text), bytes: (19, bytes), float: (14, struct.Struct(">d").pack)}
    kind, pack = kinds.get(type(values[0]), (13, struct.Struct(">i").pack))
    head = struct.pack(">ii", kind | bool(attributes) << 9, len(values))
    pairs = [struct.pack(">ii", 2 | 1 << 10, 1) + text(k) + v for k, v in attributes.items()]
    return b"".join([head, *map(pack, values), *pairs, struct.pack(">i", 254) * bool(pairs)])


def r_frame(frame, **attributes):
    columns = []
    for _, column in frame.items():
        if column.dtype == "category":
            classes = ["ordered", "factor"] if column.cat.ordered else ["factor"]
            positions = [code + 1 if code >= 0 else R_NA for code in column.cat.codes.tolist()]
            levels = serialise([str(level) for level in column.cat.categories])
            columns.append(serialise(positions, levels=levels, **{"class": serialise(classes)}))
        else:
            is_number = column.dtype.kind in "iuf"
            columns.append(serialise(column.astype(float if is_number else str).tolist()))
    shape = {"class": serialise(["data.frame"]), "row.names": serialise([R_NA, -len(frame)])}
    return serialise(columns, names=serialise(list(frame)), **shape, **attributes)


def write_rds(frame, path, **attributes):
    path.write_bytes(b"X\n" + struct.pack(">3i", 2, 0, 0) + r_frame(frame, **attributes))
    return path


def save(frame, kind, stem, rng=None):
    """The path, or a frame. With `rng`, unordered levels are shuffled and get an unused one."""
    frame = frame.copy()
    factors = [name for name in frame if frame[name].dtype == "category"]
    for name in factors:
        if rng and not frame[name].cat.ordered:
            levels = rng.permutation([*frame[name].cat.categories, "Atlantis"]).tolist()
            frame[name] = frame[name].cat.set_categories(levels)
    path = stem.with_suffix(f".{kind}")
    if kind == "frame":
        return frame
    if kind == "rds":
        return write_rds(frame, path)
    if kind == "csv":
        frame.to_csv(path, index=False)
    elif kind == "parquet":
        frame.to_parquet(path, index=False)
    else:
        labels = {}
        for name in factors:
            labels[name] = dict(enumerate(map(str, frame[name].cat.categories), 1))
            frame[name] = np.where(frame[name].isna(), np.nan, frame[name].cat.codes + 1)
        write = pyreadstat.write_sav if kind == "sav" else pyreadstat.write_dta
        write(frame.reset_index(drop=True), path, variable_value_labels=labels)
    return path


def factor(values, levels=None, ordered=False):
    return pd.Categorical(values, levels, ordered)
