package rebuildable

import "testing"

func TestHas(t *testing.T) {
	set := Set{Patterns: []string{"dist", "*.log"}, Tracks: func(absolute string) bool { return absolute == "/dist/app/dist/kept.js" }}
	for name, want := range map[string]bool{"dist": true, "web/dist/a.js": true, "a.log": true, "dist/kept.js": false, "src/a.js": false, ".git/refs/heads/dist": false} {
		if got := set.Has("/dist/app", name); got != want {
			t.Errorf("Has(%q) = %v", name, got)
		}
	}
}

func TestPackageTree(t *testing.T) {
	for name, want := range map[string]string{
		"node_modules":                              "node_modules",
		"web/node_modules/a/node_modules/b/i.js":    "web/node_modules",
		"node_modules/.package-lock.json":           "node_modules",
		"node_modules/.pnpm/a@1/node_modules/a/.rc": "node_modules",
		".venv/lib/site-packages/a.py":              ".venv",
		".venv/lib/site-packages/__pycache__/a.pyc": "",
		"node_modules/.vite/vitest/results.json":    "",
		"dist/a.js":                                 "",
	} {
		if got := PackageTree(name); got != want {
			t.Errorf("PackageTree(%q) = %q, want %q", name, got, want)
		}
	}
}
