package linediff

// candidates is the lines of a text that the search tries to match.
type candidates struct {
	of     *text
	lines  []int32
	places []int32 // This says where each of the lines is in the text.
}

func (c candidates) mark(from, to int) {
	for _, place := range c.places[from:to] {
		c.of.changed[place] = true
	}
}

// markChanges marks the lines of each text that have no partner in the other. There are so many distinct lines.
func markChanges(old, now *text, distinct int) {
	shorter, head, tail := min(len(old.lines), len(now.lines)), 0, 0
	for head < shorter && old.lines[head] == now.lines[head] {
		head++
	}
	for head+tail < shorter && old.lines[len(old.lines)-1-tail] == now.lines[len(now.lines)-1-tail] {
		tail++
	}
	compare(old.candidates(head, tail, now.counts(distinct)), now.candidates(head, tail, old.counts(distinct)))
}

func (t *text) counts(distinct int) []int32 {
	counts := make([]int32, distinct)
	for _, line := range t.lines {
		counts[line]++
	}
	return counts
}

// frequency says how often a line occurs in the other text.
type frequency uint8

const (
	absent frequency = iota
	rare
	common
)

// candidates returns the lines between the head and the tail that are worth matching, and marks the others there as changed.
func (t *text) candidates(head, tail int, inOther []int32) candidates {
	const alwaysCommon = 1024
	often := int32(min(roughRoot(len(t.lines)), alwaysCommon))
	middle := t.lines[head : len(t.lines)-tail]
	frequencies := make([]frequency, len(middle))
	for i, line := range middle {
		if inOther[line] >= often {
			frequencies[i] = common
		} else if inOther[line] > 0 {
			frequencies[i] = rare
		}
	}
	c := candidates{of: t}
	for i, f := range frequencies {
		if f == absent || f == common && isStray(frequencies, i) {
			t.changed[head+i] = true
		} else {
			c.lines, c.places = append(c.lines, middle[i]), append(c.places, int32(head+i))
		}
	}
	return c
}

// isStray reports whether a common line, such as a blank one, lies among so many new lines that a match would be chance.
func isStray(frequencies []frequency, at int) bool {
	const reach, absentPerCommon = 100, 3
	var around [common + 1]int
	for _, step := range [...]int{-1, 1} {
		earlier := around[absent]
		for i := at; i >= max(0, at-reach) && i < min(len(frequencies), at+reach+1) && frequencies[i] != rare; i += step {
			around[frequencies[i]]++
		}
		if around[absent] == earlier {
			return false
		}
	}
	return around[absent] > absentPerCommon*around[common]
}
