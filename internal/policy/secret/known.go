package secret

import (
	"slices"
	"strings"
	"sync"
)

// Shortest is the length from which a key's value is looked for inside other text. A shorter one would match ordinary words.
const Shortest = 6

// known has the values that this process must never record, longest first, since one may contain another.
var known struct {
	sync.RWMutex
	values []string
}

// Remember has Mask mask a value from now on, whatever its shape.
func Remember(value string) {
	known.Lock()
	defer known.Unlock()
	if len(value) >= Shortest && !slices.Contains(known.values, value) {
		known.values = append(known.values, value)
		slices.SortFunc(known.values, func(a, b string) int { return len(b) - len(a) })
	}
}

// MaskKnown masks only the values that Remember was given.
func MaskKnown(text string) string {
	known.RLock()
	defer known.RUnlock()
	for _, value := range known.values {
		text = strings.ReplaceAll(text, value, masked)
	}
	return text
}
