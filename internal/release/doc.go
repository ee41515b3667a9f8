// Package release groups the tools that package clawrun. They run at build time, from the Makefile, and are not installed.
//
//   - manual writes the man pages and the shell completions.
//   - dist holds the scripts that pack the tarball and the Debian package.
//   - image writes the OCI image, and holds its entrypoint.
//
// Like cmd, these may import any group but test, and nothing imports them.
package release
