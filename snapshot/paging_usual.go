//go:build !smallpages

package snapshot

const smallPages = false
