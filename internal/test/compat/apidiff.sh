#!/bin/sh
# apidiff.sh APIDIFF compares each public package of the last release with today's, and fails on an incompatible change.
# With --record after it, it makes today's packages the baseline. Run it at the top of the repository.
set -eu
apidiff=$1 saved=internal/test/compat/testdata/go harmless=internal/test/compat/testdata/harmless.txt
export CGO_ENABLED=0 GOFLAGS=-trimpath
if [ "${2:-}" = --record ]; then
	rm -rf $saved
	sed -i 1q $harmless
	for package in $(go list ./... | grep -Ev '/(cmd|internal)(/|$)'); do
		mkdir -p "$(dirname "$saved/$package")"
		"$apidiff" -w "$saved/$package.export" "$package"
	done
fi
files=$(find $saved -name '*.export')
status=0
for file in ${files:?the baseline is empty}; do
	package=${file#"$saved"/}
	changes=$("$apidiff" -incompatible "$file" "${package%.export}")
	if changes=$(printf %s "$changes" | grep -vxFf $harmless); then
		printf '%s breaks programs written for the last release:\n%s\n' "${package%.export}" "$changes" >&2
		status=1
	fi
done
exit $status
