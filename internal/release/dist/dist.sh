#!/bin/sh
# dist.sh ARCH VERSION RUNC SHARE OUT packs one architecture's tarball and .deb. `make dist` calls it.
set -eu
arch=$1 version=$2 runc=$3 share=$4 out=$5
umask 022
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
name=clawrun-$version-linux-$arch
tree=$stage/$name
docs=$tree/share/doc/clawrun
mkdir -p "$tree/bin" "$docs" "$out"

export CGO_ENABLED=0 GOOS=linux GOARCH="$arch"
go build -trimpath -ldflags="-s -w ${STAMP-} -X clawrun/internal/cli/verbs.packaged=$version" -o "$tree/bin/" ./cmd/...
install -m 755 "$runc" "$tree/bin/clawrun-runc"
cp -R "$share/." "$tree/share"
cp -R README.md CONTRIBUTING.md SECURITY.md docs "$docs"
# The licences of all that is linked in, by what the programs say of themselves.
go version -m "$tree"/bin/* | awk '$1 == "dep" || $1 == "mod" && $2 != "clawrun" { print $2 "@" $3 }' | sort -u | while read -r module; do
	dir=$(go env GOMODCACHE)/$(echo "$module" | sed 's/[A-Z]/!\L&/g')
	printf '\n==== %s\n\n' "$module"
	find "$dir" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} +
done >"$docs/THIRD-PARTY"
{ printf '\n==== Go\n\n' && cat "$(go env GOROOT)/LICENSE"; } >>"$docs/THIRD-PARTY"
install -Dm 644 internal/cli/doctor/apparmor "$tree/share/clawrun/apparmor"
tar -C "$stage" --sort=name --owner=0 --group=0 -czf "$out/$name.tar.gz" "$name"

deb=$stage/deb
mkdir -p "$deb/DEBIAN"
mv "$tree" "$deb/usr"
mv "$deb/usr/share/zsh/site-functions" "$deb/usr/share/zsh/vendor-completions"
gzip -9n "$deb"/usr/share/man/man1/*
sed -i s,/usr/local/bin/,/usr/bin/, "$deb/usr/share/clawrun/apparmor"
install -m 755 internal/release/dist/postinst internal/release/dist/postrm "$deb/DEBIAN"
cat >"$deb/DEBIAN/control" <<CONTROL
Package: clawrun
Version: $version
Architecture: $arch
Maintainer: The clawrun project
Installed-Size: $(du -sk "$deb/usr" | cut -f1)
Suggests: chromium, git, libnotify-bin, openssh-client, xauth
Section: devel
Priority: optional
Description: shell for AI agents, with a sandbox and undo
 Runs each command in a container, with the user's processes, browser and
 secrets out of its reach, and can roll back any one command exactly.
CONTROL
dpkg-deb --root-owner-group -Zxz -z3 --build "$deb" "$out/clawrun_${version}_$arch.deb"
