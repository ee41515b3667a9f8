// Package profiles reads the TOML files that say what commands may reach.
// docs/profiles.md describes their keys. A workspace's .clawrun.toml, which can only
// make a profile stricter, is applied in tighten.go.
//
// The profiles default, strict and ci are embedded from builtin. The daemon and the
// verbs run this package. Of the rest of the module, it may import only internal/base.
package profiles
