package retention

import (
	"testing"
	"time"

	"clawrun/internal/base/layerdir"
)

func TestPruneOrder(t *testing.T) {
	here := t.TempDir()
	layer := func(name, workspace string, hours time.Duration) layerdir.Dir {
		return layerdir.Dir{Path: name, Owner: layerdir.Owner{Workspace: workspace}, Used: time.Now().Add(-hours * time.Hour), Size: 10}
	}
	dirs := []layerdir.Dir{layer("busy", here, 99), layer("old", here, 50), layer("unknown", "", 3), layer("recent", here, 2), layer("gone", here+"/gone", 1)}
	for room, want := range map[int64]string{100: " old gone", 30: " old gone", 29: " old gone unknown", -5: " old gone unknown recent"} {
		pruned, got := prune(dirs, 24*time.Hour, room, func(dir layerdir.Dir) bool { return dir.Path != "busy" }), ""
		for _, dir := range pruned.Freed {
			got += " " + dir.Path
		}
		if got != want || pruned.Size != int64(50-10*len(pruned.Freed)) {
			t.Errorf("with room for %d, freed%s and left %d, want%s", room, got, pruned.Size, want)
		}
	}
}
