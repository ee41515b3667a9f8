package api

import (
	"cmp"
	"slices"
	"time"

	"clawrun/internal/base/layerdir"
)

// ResetLayers asks for a workspace's private layers to be emptied, or only some absolute paths in them.
type ResetLayers struct {
	Workspace, Home string
	Paths           []string
}

// Layers describes all the private layers of one workspace.
type Layers struct {
	// Workspace is "" for layers whose workspace is not known, and those of commands that had none.
	Workspace string    `json:"workspace"`
	Size      int64     `json:"size_bytes"`
	Used      time.Time `json:"last_used"`
	// Estimated means that there was no time to count all the files.
	Estimated bool `json:"estimated,omitempty"`
}

// LayersByWorkspace adds up directories of layers, largest first. It leaves out the workspaces whose layers are empty.
func LayersByWorkspace(dirs []layerdir.Dir) []Layers {
	all := []Layers{}
	for _, dir := range dirs {
		at := slices.IndexFunc(all, func(l Layers) bool { return l.Workspace == dir.Workspace })
		if at < 0 {
			at, all = len(all), append(all, Layers{Workspace: dir.Workspace})
		}
		sum := &all[at]
		if sum.Size, sum.Estimated = sum.Size+dir.Size, sum.Estimated || !dir.Exact; dir.Used.After(sum.Used) {
			sum.Used = dir.Used.UTC()
		}
	}
	slices.SortStableFunc(all, func(a, b Layers) int { return cmp.Compare(b.Size, a.Size) })
	return slices.DeleteFunc(all, func(l Layers) bool { return l.Size <= 0 && !l.Estimated })
}
