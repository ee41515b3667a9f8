package scripts

import (
	"slices"
	"testing"

	"clawrun/internal/policy/intent"
)

func TestResetsInScripts(t *testing.T) {
	files := map[string]string{
		"package.json": `{"scripts": {"db:reset": "prisma migrate reset", "fresh": "yarn db:reset", "build": "tsc"}}`,
		"Makefile":     "reset:\n\t@bin/rails db:reset\nclean:\n\tdocker compose down -v\n",
		"drop.sh":      "psql -h localhost app -c 'DROP TABLE users'",
	}
	for line, want := range map[string]bool{
		"npm run db:reset": true, "npm run -s db:reset": true, "npm run-script fresh": true, "pnpm db:reset": true, "bun run fresh": true, "yarn build": false,
		"make reset": true, "make clean": true, "RAILS_ENV=test make reset": false, "make reset RAILS_ENV=test": false, "sh drop.sh": true,
	} {
		acts := readAmong(t, files, line).Acts
		if got := slices.ContainsFunc(acts, func(act intent.Act) bool { return act.Final && act.Databases == nil }); got != want {
			t.Errorf("%s: %+v", line, acts)
		}
	}
}
