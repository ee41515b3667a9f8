// Package overlap finds what two lists of patterns both admit.
package overlap

import (
	"path"
	"slices"
	"strings"
)

// Of returns the items of each list that an item of the other covers, those of a first.
func Of[T comparable](a, b []T, covers func(wide, narrow T) bool) (both []T) {
	for _, lists := range [][2][]T{{a, b}, {b, a}} {
		for _, item := range lists[0] {
			if Covered(item, lists[1], covers) && !slices.Contains(both, item) {
				both = append(both, item)
			}
		}
	}
	return both
}

// Covered reports whether one of the patterns covers an item.
func Covered[T any](item T, patterns []T, covers func(wide, narrow T) bool) bool {
	return slices.ContainsFunc(patterns, func(wide T) bool { return covers(wide, item) })
}

// Same is for items that cover only themselves.
func Same[T comparable](wide, narrow T) bool { return wide == narrow }

// Domain is for names that may begin with "*.".
func Domain(wide, narrow string) bool {
	return wide == narrow || strings.HasPrefix(wide, "*.") && strings.HasSuffix(narrow, wide[1:])
}

// Name is for names in which a * stands for any text.
func Name(wide, narrow string) bool {
	matched, _ := path.Match(wide, narrow)
	return matched
}
