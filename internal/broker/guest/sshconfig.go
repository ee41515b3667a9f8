package guest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"clawrun/internal/format/sshconfig"
)

// withOwnSettings returns ssh's arguments, with a copy in place of the file after -F if that includes a file
// of root's. In an ordinary user's namespace root's files are nobody's, and ssh refuses to include those.
func withOwnSettings(args []string) ([]string, error) {
	at, start := settingsArgument(args)
	if at < 0 || os.Getuid() == 0 {
		return args, nil
	}
	var c copier
	if account, err := user.Current(); err == nil {
		c.base = sshconfig.Base{Dir: filepath.Join(account.HomeDir, ".ssh"), Home: account.HomeDir}
	}
	args = slices.Clone(args)
	args[at] = args[at][:start] + c.usable(args[at][start:], 0)
	return args, c.err
}

// settingsArgument returns which argument holds the value of the last -F, and where in it that starts.
func settingsArgument(args []string) (at, start int) {
	at = -1
	// Options may also follow the host, up to the first word of the remote command.
	for i, operands := 0, 0; i < len(args) && operands < 2 && args[i] != "--"; i++ {
		if !strings.HasPrefix(args[i], "-") {
			operands++
		} else if place := strings.IndexAny(args[i], optionsWithValue); place >= 0 {
			letter, from := args[i][place], place+1
			if from == len(args[i]) {
				i, from = i+1, 0
			}
			if letter == 'F' && i < len(args) {
				at, start = i, from
			}
		}
	}
	return at, start
}

type copier struct {
	base sshconfig.Base
	err  error
}

// usable returns the name of a file that ssh accepts in place of this one. What is wrong with the file itself is left for ssh to report.
func (c *copier) usable(name string, depth int) string {
	info, err := os.Stat(name)
	if err != nil || !info.Mode().IsRegular() || depth > sshconfig.Deepest || depth > 0 && info.Mode()&0o022 != 0 {
		return name
	}
	content, err := os.ReadFile(name)
	if err != nil {
		return name
	}
	differs := depth > 0 && int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid()
	text := c.base.MapIncludes(string(content), func(pattern string) []string {
		names, _ := filepath.Glob(pattern) // A malformed pattern matches nothing.
		for i, included := range names {
			names[i] = c.usable(included, depth+1)
			differs = differs || names[i] != included
		}
		return names
	})
	if !differs {
		return name
	}
	// The copy outlives this process, which becomes ssh. Naming it by its content keeps copies from piling up.
	copied := fmt.Sprintf("/var/tmp/clawrun-ssh/%.8x-%s", sha256.Sum256([]byte(text)), filepath.Base(name))
	temporary := fmt.Sprint(copied, ".", os.Getpid())
	c.err = errors.Join(c.err, os.MkdirAll(filepath.Dir(copied), 0o700), os.WriteFile(temporary, []byte(text), 0o600), os.Rename(temporary, copied))
	return copied
}
