"""Small Python and conda packages, made on the spot, so that tests of environments need no index."""

import hashlib
import io
import json
import tarfile
import zipfile


def make_wheel(directory, name, version, files=None, tag="py3-none-any", scripts=""):
    """Its module has VERSION, and a main() that prints it."""
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}/__init__.py": f"VERSION = {version!r}\ndef main(): print({name!r}, VERSION)\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: true\nTag: {tag}\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name}-tool = {name}:main\n{scripts}",
    } | (files or {})
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / f"{name}-{version}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        record = ""
        for member, content in files.items():
            data = content if isinstance(content, bytes) else content.encode()
            wheel.writestr(member, data)
            record += f"{member},sha256={hashlib.sha256(data).hexdigest()},{len(data)}\n"
        wheel.writestr(f"{info}/RECORD", record + f"{info}/RECORD,,\n")
    return path


# A build backend that needs no other package. Its editable wheel is a .pth file, as hatchling's and uv's are.
BACKEND = """\
import os, zipfile
def build_editable(directory, *rest, **more):
    name, info = "mine-0.1-py3-none-any.whl", "mine-0.1.dist-info"
    files = {"mine.pth": os.path.abspath("src") + "\\n",
             info + "/METADATA": "Metadata-Version: 2.1\\nName: mine\\nVersion: 0.1\\n",
             info + "/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"}
    with zipfile.ZipFile(os.path.join(directory, name), "w") as wheel:
        for member, text in files.items():
            wheel.writestr(member, text)
        wheel.writestr(info + "/RECORD", "".join(member + ",,\\n" for member in [*files, info + "/RECORD"]))
    return name
"""


def make_project(directory, dependencies=(), more=""):
    """The project `mine`, whose module is in src."""
    (directory / "src").mkdir(parents=True, exist_ok=True)
    (directory / "src" / "mine.py").write_text("WORD = 'first'\n")
    (directory / "backend.py").write_text(BACKEND)
    (directory / "pyproject.toml").write_text(
        f'[project]\nname = "mine"\nversion = "0.1"\nrequires-python = ">=3.8"\n'
        f"dependencies = {json.dumps(dependencies)}\n"
        f'{more}\n[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    )


def make_channel(directory, name, version, glibc=17):
    """Adds a package to a conda channel: a program of that name, which prints its version and checks its prefix."""
    placeholder = "/opt/" + "placeholder_" * 20
    index = {"name": name, "version": version, "build": str(glibc), "build_number": glibc, "subdir": "noarch"}
    index |= {"noarch": "generic", "depends": [f"__glibc >=2.{glibc}"]}
    payload = {
        f"bin/{name}": f"#!/bin/sh\necho {name} {version} $({name}-home)\n",
        f"bin/{name}-home": f'#!/bin/sh\n[ -e "{placeholder}/bin/{name}" ] && echo at-home\n',
        f"etc/conda/activate.d/{name}.sh": "export HOOK=ran$UNSET_VARIABLE\n",
    }
    paths = [{"_path": path, "path_type": "hardlink", "size_in_bytes": len(text)} for path, text in payload.items()]
    paths[1] |= {"prefix_placeholder": placeholder, "file_mode": "text"}
    info = {"info/index.json": json.dumps(index), "info/paths.json": json.dumps({"paths": paths, "paths_version": 1})}
    archive = directory / "noarch" / f"{name}-{version}-{glibc}.tar.bz2"
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(archive, "w:bz2") as tar:
        for member, text in (info | payload).items():
            entry = tarfile.TarInfo(member)
            entry.size, entry.mode = len(text), 0o755
            tar.addfile(entry, io.BytesIO(text.encode()))
    data = archive.read_bytes()
    record = index | {"sha256": hashlib.sha256(data).hexdigest(), "size": len(data)}
    repodata = archive.parent / "repodata.json"
    earlier = json.loads(repodata.read_text())["packages"] if repodata.exists() else {}
    repodata.write_text(json.dumps({"packages": earlier | {archive.name: record}}))
    return directory
