// Package bounds holds the limits on a page's time and size, which docs/browser.md states.
package bounds

import (
	"strings"
	"time"
)

// The limits of the tools.
const (
	LoadTime    = 15 * time.Second
	DataTime    = 5 * time.Second
	QuietTime   = 400 * time.Millisecond
	ScriptTime  = 10 * time.Second
	ToolTime    = time.Minute
	LargestPage = 32 << 20
	TallestShot = 8000

	LongestEntry   = 2000
	LongestConsole = 50000
)

// Clip shortens text to at most longest bytes of valid UTF-8.
func Clip(text string, longest int) string {
	return strings.ToValidUTF8(text[:min(len(text), longest)], "")
}
