package verbs

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/layerdir"
	"clawrun/internal/base/safefs"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
	"clawrun/internal/config/settings"
	"clawrun/internal/config/statedir"
)

// measureLayers counts for a moment at most. A layer that takes longer gets the size that the last collection found.
func measureLayers(home statedir.Dir) []api.Layers {
	const patience, atOnce = 200 * time.Millisecond, 16
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	dirs := layerdir.List(home.Caches(), home.Private())
	var counting errgroup.Group
	counting.SetLimit(atOnce)
	for i := range dirs {
		counting.Go(func() error {
			dirs[i].Measure(ctx)
			return nil
		})
	}
	_ = counting.Wait() // Counting has no errors.
	return api.LayersByWorkspace(dirs)
}

func describeLayers(layers api.Layers) string {
	size := settings.Size(layers.Size).String()
	if layers.Estimated {
		size += " so far (`clawrun gc --dry-run` counts it all)"
	}
	return size + " for " + display.Harmless(cmp.Or(layers.Workspace, "no known workspace"))
}

// layersToReset resolves the workspace and the paths as a command here would.
func layersToReset(daemon client.Client, named string, paths []string) (*api.ResetLayers, error) {
	here, err := shell.Surroundings(daemon)
	if err != nil {
		return nil, err
	}
	reset := &api.ResetLayers{Home: safefs.Resolve(filepath.Join("/", os.Getenv("HOME")), safefs.FileType).Path}
	if reset.Workspace, _, err = shell.ChooseWorkspace(here, named); err != nil {
		return nil, err
	}
	for _, name := range paths {
		if !filepath.IsAbs(name) {
			name = filepath.Join(here.Dir, name)
		}
		// The layer may have a copy of a symlink, or of what it leads to.
		name = filepath.Join(safefs.Resolve(filepath.Dir(filepath.Clean(name)), safefs.FileType).Path, filepath.Base(filepath.Clean(name)))
		reset.Paths = append(reset.Paths, name, safefs.Resolve(name, safefs.FileType).Path)
	}
	for _, name := range reset.Paths {
		if safefs.Within(reset.Home, name) {
			return nil, fmt.Errorf("%s holds all of home; leave the path out to reset everything", display.Word(name))
		}
	}
	return reset, nil
}

func (a *app) printFreedLayers(c *api.Collected) {
	verb := "Freed"
	if c.DryRun {
		verb = "Would free"
	}
	for _, layers := range c.FreedLayers {
		fmt.Fprintf(a.out, "%s private layers: %s.\n", verb, describeLayers(layers))
	}
}
