#!/bin/sh
# newest-git.sh FROM TO copies a conda installation of git to where the tests' ordinary user can run it, as TO/git.
set -eu
[ -e "$1/bin/git" ] || exit 0
rm -rf "$2"
mkdir -p "$2/lib" "$2/libexec" "$2/share"
cp -PR "$1/libexec/git-core" "$2/libexec"
cp -PR "$1/share/git-core" "$2/share"
ldd "$1/bin/git" | awk '$3 ~ /\/\.\.\/lib\// { print $3 }' | xargs -r cp -t "$2/lib"
# The program has the place of its installation built in.
cat >"$2/git" <<'END'
#!/bin/sh
export GIT_EXEC_PATH="${0%/*}/libexec/git-core" GIT_TEMPLATE_DIR="${0%/*}/share/git-core/templates"
exec "$GIT_EXEC_PATH/git" "$@"
END
chmod +x "$2/git"
