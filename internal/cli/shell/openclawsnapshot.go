package shell

import (
	"os"
	"path/filepath"
	"strings"

	"clawrun/internal/base/safefs"
)

const openClawSnapshots = "/cache/shell-snapshots"

// shareOpenClawSnapshot points a line of OpenClaw's at a copy of the snapshot that it sources first. The snapshot has the user's
// aliases, functions and PATH. It lies in a layer of the agent's own, so that no start outside sources it, and commands cannot see that.
func shareOpenClawSnapshot(line, tmp string) string {
	opening, rest, _ := strings.Cut(line, "'")
	snapshot, _, _ := strings.Cut(rest, "'")
	if opening != "if [ -r " && opening != ". " || !strings.HasSuffix(filepath.Dir(snapshot), openClawSnapshots) {
		return line
	}
	text, err := os.ReadFile(snapshot)
	if err != nil {
		return line // OpenClaw also goes on without it.
	}
	// Commands share this directory, and their symlinks must not lead the write into the agent's files.
	root, err := os.OpenRoot(tmp)
	if err != nil {
		return line
	}
	defer func() { _ = root.Close() }()
	dir := ".openclaw" + openClawSnapshots + "/"
	temporary, name := dir+safefs.TemporaryName(), dir+filepath.Base(snapshot)
	if root.MkdirAll(dir, 0o700) != nil || root.WriteFile(temporary, text, 0o600) != nil || root.Rename(temporary, name) != nil {
		return line
	}
	return strings.Replace(line, "'"+snapshot+"'", "'"+filepath.Join(tmp, name)+"'", 2)
}
