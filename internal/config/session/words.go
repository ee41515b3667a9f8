package session

import (
	"regexp"
	"strings"
)

// Request returns the start of a prompt, which is kept with each operation of its run.
func Request(prompt string) string {
	const longest = 2000
	return strings.ToValidUTF8(prompt[:min(len(prompt), longest)], "")
}

// Words returns what the user has asked for. A bare yes repeats their earlier request, without any !!override in it.
func Words(prompt, earlier string) string {
	const longest = 32 << 10
	words := prompt
	if regexp.MustCompile(`(?i)^((yes|yep|yeah|y|ok|okay|sure|please|go ahead|go on|do it|proceed|continue|好|好的|是|是的|可以|继续|确认)[\s,.!，。！]*){1,4}$`).MatchString(strings.TrimSpace(words)) {
		words = strings.TrimSpace(WithoutOverride(earlier) + "\n\n" + words)
	}
	return strings.ToValidUTF8(words[:min(len(words), longest)], "")
}

// WithoutOverride returns the part of the user's words that outlasts their request.
func WithoutOverride(words string) string { return strings.ReplaceAll(words, "!!override", "") }
