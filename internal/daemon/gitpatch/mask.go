package gitpatch

import (
	"path"
	"regexp"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"clawrun/internal/policy/secret"
)

// Only the lines that hold an address or a header are masked. Other settings may be commands, which whoever approves them must see whole.
var addressLine = regexp.MustCompile(`(?i)^\s*(\[[^\]]*\]\s*$|(url|pushurl|insteadof|pushinsteadof|remote|pushremote|proxy|extraheader)\s*=)`)

func isGitConfig(name string) bool {
	return inGitDir(name) && (path.Base(name) == "config" || path.Base(name) == "config.worktree")
}

// maskAddresses takes the credentials out of the hunks of a git config.
func maskAddresses(diff udiff.UnifiedDiff) {
	for _, hunk := range diff.Hunks {
		continued := false
		for i, line := range hunk.Lines {
			if !continued && addressLine.MatchString(line.Content) {
				hunk.Lines[i].Content = secret.Mask(line.Content)
			}
			if ends := strings.HasSuffix(strings.TrimRight(line.Content, "\r\n"), `\`); ends || line.Kind != udiff.Delete {
				continued = ends
			}
		}
	}
}
