// Package memo bounds the maps that remember an answer for each directory of a walk.
package memo

// Most is how many answers a map holds. A walk goes in order, so it seldom asks for an older one.
const Most = 8192

// Put adds an answer to a map, after emptying that if it is full.
func Put[K comparable, V any](answers map[K]V, key K, answer V) {
	if len(answers) >= Most {
		clear(answers)
	}
	answers[key] = answer
}
