package inbox

import "time"

const (
	// settleTime is how long an operation must have been on the screen before a key acts on it.
	// It is longer than a keyboard's usual delay before it repeats, so a key that is held down acts once.
	settleTime = 700 * time.Millisecond
	// burstGap tells typing from a paste, on a terminal that does not mark pastes.
	burstGap = 20 * time.Millisecond
)

// guard decides whether a key was meant for what is on the screen.
type guard struct {
	since, lastKey time.Time
	keys           int
}

// confirmed comes a burstGap after a key that would act.
type confirmed struct {
	key           string
	keys, version int
}

func (g *guard) restart(now time.Time) { g.since = now }

// note counts a key, and reports whether it may act.
func (g *guard) note(now time.Time) bool {
	if now.Sub(g.lastKey) < burstGap {
		g.restart(now)
	}
	g.lastKey = now
	g.keys++
	return now.Sub(g.since) >= settleTime
}
