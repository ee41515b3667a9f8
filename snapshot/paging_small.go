//go:build smallpages

package snapshot

// smallPages is set by the build tag of that name, to run any test through the code for huge change sets.
const smallPages = true
