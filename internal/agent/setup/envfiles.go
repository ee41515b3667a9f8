package setup

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/client"
	"clawrun/internal/format/dotenv"
	"clawrun/internal/policy/envfile"
	"clawrun/internal/policy/placeholder"
	"clawrun/profiles"
)

const (
	envFilesTable = "[filesystem]"
	envFilesLine  = `env_files = [".env", ".env.*"]`
	byteOrderMark = "\ufeff"
)

var envPatterns = []string{".env", ".env.*"}

// envFilesKey is the change that adds filesystem.env_files to a workspace's profile file.
type envFilesKey struct{}

func (envFilesKey) apply(text string) (string, error) {
	body := strings.TrimPrefix(text, byteOrderMark)
	if err := checkTOML(body); err != nil || strings.Contains(body, envFilesLine) {
		return text, err
	}
	ending := "\n"
	if strings.Contains(body, "\r\n") {
		ending = "\r\n"
	}
	ended := body
	if body != "" && !strings.HasSuffix(body, "\n") {
		ended += ending
	}
	// A file that sets the table's keys with dots cannot have the table too.
	choices := []string{ended + envFilesTable + ending + envFilesLine + ending, "filesystem." + envFilesLine + ending + body}
	if at := regexp.MustCompile(`(?m)^[ \t]*\[[ \t]*filesystem[ \t]*\].*\n`).FindStringIndex(ended); at != nil {
		choices = []string{ended[:at[1]] + envFilesLine + ending + ended[at[1]:]}
	}
	for _, choice := range choices {
		if checkTOML(choice) == nil {
			return text[:len(text)-len(body)] + choice, nil
		}
	}
	return text, errors.New("it has no place for filesystem.env_files")
}

func (envFilesKey) revert(text, original string) (string, error) {
	if strings.Contains(original, envFilesLine) {
		return text, nil
	}
	text = regexp.MustCompile(`(?m)(^\x{feff}?)(filesystem\.)?`+regexp.QuoteMeta(envFilesLine)+`\r?(\n|\z)`).ReplaceAllString(text, "$1")
	if !strings.Contains(original, envFilesTable) {
		text = regexp.MustCompile(`(?m)^\[filesystem\]\s*(\[|\z)`).ReplaceAllString(text, "$1")
	}
	return text, nil
}

// secretsIn returns the names of a project's env files that have secrets, and the variables that are a secret as a whole.
func secretsIn(root string) (files, variables []string) {
	set := envfile.Set{Workspace: root, Patterns: envPatterns}
	for _, name := range set.List() {
		if safefs.FileType(filepath.Join(root, name)) != syscall.S_IFREG {
			continue
		}
		content := safefs.PeekText(filepath.Join(root, name))
		shown := set.Show(name, []byte(content))
		if string(shown) != content {
			files = append(files, display.Word(name))
		}
		for _, variable := range dotenv.Parse(shown) {
			if placeholder.Is(variable.Value) && !strings.Contains(content, variable.Value) && !slices.Contains(variables, variable.Name) {
				variables = append(variables, variable.Name)
			}
		}
	}
	return files, variables
}

// hasEnvFiles reports whether the profile that a project's commands get names any env files.
func (p place) hasEnvFiles(root string) bool {
	profile, err := profiles.Library(p.state.Profiles()).Load(cmp.Or(os.Getenv("CLAWRUN_PROFILE"), profiles.Default))
	if err == nil {
		profile, err = profile.Tighten(filepath.Join(root, profiles.WorkspaceFile))
	}
	return err == nil && len(profile.Filesystem.EnvFiles) > 0
}

// offerEnvFiles offers to hide the secrets in each project's env files. It changes a project only if the user agrees on a terminal.
func (d dialogue) offerEnvFiles(known *record) error {
	for _, root := range d.Roots {
		files, variables := secretsIn(root)
		if len(files) == 0 || d.hasEnvFiles(root) {
			continue
		}
		settings := filepath.Join(root, profiles.WorkspaceFile)
		fmt.Fprintf(d.out, "Commands in %s can read the secrets in %s. They get placeholders instead with these lines in %s:\n  %s\n  %s\n",
			display.Word(root), strings.Join(files, ", "), display.Word(settings), envFilesTable, envFilesLine)
		fmt.Fprintln(d.out, "A secret that git has committed stays readable, as through `git show`.")
		if !d.Yes && !d.DryRun && client.IsTerminal(0) {
			if !d.agrees("Add them?") {
				continue
			} else if err := d.addEnvFiles(settings, known); err != nil {
				return err
			}
		}
		if len(variables) > 0 {
			fmt.Fprintln(d.out, "A placeholder works only at a host that you name for its key:")
		}
		for _, name := range variables {
			fmt.Fprintln(d.out, "  clawrun allow key", cmp.Or(string(api.PresetOf(name)), display.Word(name)+" --host HOST"))
		}
	}
	return nil
}

func (d dialogue) addEnvFiles(settings string, known *record) error {
	if safefs.FileType(settings) == syscall.S_IFLNK {
		return fmt.Errorf("%s is a symlink; make it a regular file, and run this again", settings)
	}
	steps, err := plan([]file{edit(settings, envFilesKey{})}, *known, false)
	if err != nil {
		return err
	}
	known.note(steps)
	if err := d.saveRecord(*known); err != nil {
		return err
	}
	return d.take(steps)
}
