package linediff

// changedGaps reports whether there are changed lines before each unchanged line, and then after the last.
// Both texts have the same number of unchanged lines, so their gaps correspond.
func (t *text) changedGaps() (gaps []bool) {
	for line := 0; line <= len(t.lines); line++ {
		end := t.runEnd(line)
		gaps, line = append(gaps, end > line), end
	}
	return gaps
}

// run is the changed lines in one gap. It can move by a line if the line that it leaves equals the one that it takes in.
type run struct {
	*text
	start, end, gap int
}

func (r *run) up() bool {
	if r.start == 0 || r.lines[r.start-1] != r.lines[r.end-1] {
		return false
	}
	r.changed[r.start-1], r.changed[r.end-1] = true, false
	r.start, r.end, r.gap = r.runStart(r.start), r.end-1, r.gap-1
	return true
}

func (r *run) down() bool {
	if r.end == len(r.lines) || r.lines[r.start] != r.lines[r.end] {
		return false
	}
	r.changed[r.start], r.changed[r.end] = false, true
	r.start, r.end, r.gap = r.start+1, r.runEnd(r.end), r.gap+1
	return true
}

// slide joins the runs that can reach each other. It leaves each in the last place where it
// faces a change of the other text, and if there is none, as far down as it can go.
func (t *text) slide(otherChanged []bool) {
	for r := (run{text: t}); r.start < len(t.lines); r.start, r.gap = r.end+1, r.gap+1 {
		r.end = t.runEnd(r.start)
		facing := -1
		for size := 0; size != r.end-r.start; {
			size, facing = r.end-r.start, -1
			for r.up() {
			}
			for moved := true; moved; moved = r.down() {
				if otherChanged[r.gap] {
					facing = r.gap
				}
			}
		}
		for facing >= 0 && r.gap > facing {
			if !r.up() {
				break
			}
		}
	}
}
