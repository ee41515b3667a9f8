package verbs

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func shorten(line string) string {
	const longest = 200
	if runes := []rune(line); len(runes) > longest {
		return string(runes[:longest]) + "..."
	}
	return line
}

// ago formats an age. It stays with the smaller unit for a while, which is more precise.
func ago(t time.Time) string {
	switch age := time.Since(t); {
	case age < 2*time.Second:
		return "just now"
	case age < 90*time.Second:
		return count(int(age.Seconds()), "second") + " ago"
	case age < 2*time.Hour:
		return count(int(age.Minutes()), "minute") + " ago"
	case age < 48*time.Hour:
		return count(int(age.Hours()), "hour") + " ago"
	default:
		return count(int(age.Hours()/24), "day") + " ago"
	}
}

type cell struct {
	text string
	colour
}

// table is rows of equally many cells. A column that is empty throughout is left out.
type table [][]cell

func (a *app) printTable(rows table, gap int) {
	const widest = 60
	widths := map[int]int{}
	for _, row := range rows {
		for i, c := range row {
			widths[i] = max(widths[i], min(widest, utf8.RuneCountInString(c.text)))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, c := range row {
			if widths[i] > 0 {
				line.WriteString(a.paint(c.colour, c.text) + strings.Repeat(" ", gap+max(0, widths[i]-utf8.RuneCountInString(c.text))))
			}
		}
		fmt.Fprintln(a.out, strings.TrimRight(line.String(), " "))
	}
}
