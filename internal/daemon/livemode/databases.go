package livemode

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/shellparse"
)

// runners start a project's own code, which finds its database without the command naming it.
var runners = []string{
	"python*", "pytest", "flask", "alembic", "django-admin", "uv run", "poetry run", "pipenv run",
	"node", "npx", "tsx", "npm run", "npm test", "npm exec", "pnpm", "yarn", "bun", "bunx", "deno", "prisma", "drizzle-kit", "knex",
	"ruby", "rails", "rake", "bundle exec", "php", "mix", "go run", "cargo run", "dotnet run", "dotnet ef", "java",
	"diesel", "sqlx", "goose", "dbmate", "migrate", "make", "just",
}

// mayUseOpenDatabase reports whether the command runs the project's code while a program, such as its server, has a
// database open in WAL mode. On an overlay even a query would conflict, since SQLite would think itself alone and remove the log.
func (p Place) mayUseOpenDatabase(text shellparse.Text) bool {
	if p.Production || len(p.Roots) == 0 || !p.runsProjectCode(text) {
		return false
	}
	starts := []string{p.Roots[0]}
	if p.Dir != starts[0] && safefs.WithinAny(p.Dir, p.Roots) {
		starts = append(starts, p.Dir)
	}
	return slices.ContainsFunc(starts, hasOpenDatabase)
}

func (p Place) runsProjectCode(text shellparse.Text) bool {
	return text.Matches(runners) || slices.ContainsFunc(text.Programs, func(program string) bool {
		return strings.Contains(program, "/") && (!path.IsAbs(program) || safefs.WithinAny(program, p.Roots))
	})
}

// hasOpenDatabase searches only the nearest directories, so that its cost does not grow with the workspace.
func hasOpenDatabase(top string) bool {
	const mostDirs = 32
	for i, dirs := 0, []string{top}; i < min(len(dirs), mostDirs); i++ {
		for _, entry := range firstEntries(dirs[i]) {
			name := path.Join(dirs[i], entry.Name())
			var stat unix.Stat_t
			if main, isIndex := strings.CutSuffix(name, "-shm"); isIndex && unix.Lstat(main, &stat) == nil && isOpenDatabase(main, &stat) {
				return true
			}
			if entry.IsDir() && !slices.Contains([]string{".git", ".venv", "venv", "node_modules", "target", "__pycache__"}, entry.Name()) {
				dirs = append(dirs, name)
			}
		}
	}
	return false
}

func firstEntries(name string) []fs.DirEntry {
	const most = 256
	dir, err := os.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_NOATIME, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = dir.Close() }()
	entries, _ := dir.ReadDir(most) // What cannot be listed gives no sign.
	return entries
}
