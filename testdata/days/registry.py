"""registry.py PROJECT DIR makes a registry of static files from a project's npm packages, for the lab to serve."""

import base64
import hashlib
import json
import sys
import tarfile
from pathlib import Path


def publish(package: Path, registry: Path, modules: Path) -> None:
    manifest = json.loads((package / "package.json").read_text())
    name, version = manifest["name"], manifest["version"]
    tarball = registry / "-" / f"{name.replace('/', '-')}-{version}.tgz"
    tarball.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(tarball, "w:gz", compresslevel=1) as archive:
        archive.add(package, "package", filter=lambda entry: None if entry.name == "package/node_modules" else entry)
    digest = base64.b64encode(hashlib.sha512(tarball.read_bytes()).digest()).decode()
    manifest["dist"] = {"tarball": f"http://mirror.test/npm/-/{tarball.name}", "integrity": f"sha512-{digest}"}
    # `npm ci` fails unless the registry has every optional dependency, and those for other platforms are not here.
    optional = manifest.get("optionalDependencies", {})
    manifest["optionalDependencies"] = {other: versions for other, versions in optional.items() if (modules / other / "package.json").exists()}

    # The first version to be published is the one at the top of node_modules.
    index = registry / name
    listing = json.loads(index.read_text()) if index.exists() else {"name": name, "dist-tags": {"latest": version}, "versions": {}}
    listing["versions"][version] = manifest
    index.parent.mkdir(exist_ok=True)
    index.write_text(json.dumps(listing))


project = Path(sys.argv[1])
manifests = [*project.rglob("node_modules/*/package.json"), *project.rglob("node_modules/@*/*/package.json")]
for found in sorted(manifests, key=lambda path: len(path.parts)):
    publish(found.parent, Path(sys.argv[2]), project / "node_modules")
