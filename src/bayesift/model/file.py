"""The model file: a zip of JSON and raw arrays. It holds no code. See docs/model-file.md."""

import hashlib
import io
import json
import os
import zipfile
from dataclasses import replace
from pathlib import Path

from bayesift import __version__
from bayesift.atomic import replacing
from bayesift.errors import InputError, tell_of
from bayesift.limits import MAX_UNPACKED_BYTES
from bayesift.model.disclosure import disclosures
from bayesift.model.format import FORMAT, UnknownName, check_names, decode, encode, migrated
from bayesift.model.model import Model

MEMBERS = HEADER, TREE, ARRAYS = "bayesift.json", "model.json", "arrays.bin"


def write_model(model: Model, path: str | os.PathLike[str]) -> None:
    model = replace(model, histograms=model.training_histograms, summary=model.shareable_summary)
    arrays = io.BytesIO()
    tree = json.dumps(encode(model, arrays)).encode()
    header = {
        "format": FORMAT,
        "written_by": __version__,
        "sha256": _digest(tree, arrays.getvalue()),
    }
    contents = json.dumps(header).encode(), tree, arrays.getvalue()
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, content in zip(MEMBERS, contents, strict=True):
            archive.writestr(zipfile.ZipInfo(name), content)
    tell_of(disclosures(model))


def read_model(path: str | os.PathLike[str]) -> Model:
    try:
        stream = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(
            f"Cannot open the model {path}: {error.strerror}. Check the path."
        ) from None
    with stream:
        if not is_model_file(path):
            raise InputError(
                f"{path} is not a bayesift model file. Make one with `bayesift fit` or model.save."
            )
        try:
            return _read(zipfile.ZipFile(stream), path)
        except InputError:
            raise
        except UnknownName as name:
            raise InputError(
                f"The model file {path} has {name}, from a newer bayesift. This is version "
                f"{__version__}. Install a newer bayesift to open it."
            ) from None
        except Exception as error:  # whatever a damaged file provokes
            raise InputError(
                f"The model file {path} is damaged or was changed after it was saved. "
                "Copy it again from its source, or fit the model again."
            ) from error


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Whether the file starts as a model file does, whole or not."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as stream:
        start = stream.read(30 + len(HEADER))
    return start.startswith(b"PK") and start[30:] == HEADER.encode()


def _read(archive: zipfile.ZipFile, path: object) -> Model:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"The model file {path} unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB, which is the "
            "limit. Fit the model on fewer columns, or choose a smaller one, such as naive."
        )
    header = json.loads(archive.read(HEADER))
    if header["format"] > FORMAT:
        raise UnknownName(f"format {header['format']}")
    tree, arrays = archive.read(TREE), archive.read(ARRAYS)
    if header["sha256"] != _digest(tree, arrays):
        raise ValueError("the checksum differs")
    model: Model = decode(migrated(json.loads(tree), header["format"]), arrays)
    check_names(model.name, model.settings)
    if not model.is_sound():
        raise ValueError("the parts do not agree")
    return model


def _digest(tree: bytes, arrays: bytes) -> str:
    digest = hashlib.sha256(tree)
    digest.update(arrays)
    return digest.hexdigest()
