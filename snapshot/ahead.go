package snapshot

import "clawrun/snapshot/internal/ahead"

// WorkAhead has the stage compress the command's new files, and start writing them to disk, while
// the command runs. That shortens a large commit. Nothing enters the store before Save.
func (st *Stage) WorkAhead() {
	var layers []ahead.Layer
	for _, l := range st.layers {
		layers = append(layers, ahead.Layer{Upper: l.Upper, Lower: l.Lower})
	}
	if len(layers) > 0 && st.ahead == nil {
		st.ahead = ahead.Start(st.store.blobs, layers)
	}
}
