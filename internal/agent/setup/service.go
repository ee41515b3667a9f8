package setup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"clawrun/internal/base/display"
	"clawrun/internal/config/statedir"
	"clawrun/profiles"
)

// dropInName sorts after override.conf, which `systemctl edit` writes. The last ExecStart wins.
const dropInName = "zz-clawrun.conf"

// gatewayUnits lists the user units that OpenClaw has installed, one for each of its profiles.
func (p place) gatewayUnits() []string {
	dir := p.home + "/.config/systemd/user/"
	entries, _ := os.ReadDir(dir) // Without the directory there are no units.
	var units []string
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, "openclaw-gateway") && strings.HasSuffix(name, ".service") {
			units = append(units, dir+name)
		}
	}
	return units
}

// gatewayService is a drop-in for each of those units, which starts its command with `clawrun agent`.
func (p place) gatewayService() recipe {
	r := recipe{
		title:   "OpenClaw's gateway service",
		caveats: "The gateway will run inside the sandbox, and cannot change its own settings. Run this again whenever OpenClaw reinstalls its unit.",
	}
	r.afterwards = "systemctl --user daemon-reload"
	for _, unit := range p.gatewayUnits() {
		r.files = append(r.files, edit(unit+".d/"+dropInName, dropIn{p, unit}))
		r.afterwards += " && systemctl --user try-restart " + display.Word(filepath.Base(unit))
	}
	return r
}

// dropIn is the whole text of the drop-in for a unit.
type dropIn struct {
	place
	unit string
}

func (dropIn) revert(_, original string) (string, error) { return original, nil }

func (d dropIn) apply(string) (string, error) {
	start, err := execStart(d.unit)
	if err != nil {
		return "", err
	}
	if strings.ContainsAny(d.program, `"'\`) || strings.ContainsFunc(d.program, unicode.IsControl) {
		return "", fmt.Errorf("systemd cannot start %q, whose path has a quote or a backslash; move clawrun", d.program)
	}
	text := "# Written by `clawrun setup openclaw --service`, and replaced when that is run again.\n[Service]\n"
	// A service has none of the shell's variables, and must use the same history and profile.
	for _, name := range []string{"CLAWRUN_HOME", "CLAWRUN_PROFILE", "XDG_CONFIG_HOME", "XDG_STATE_HOME"} {
		value := os.Getenv(name)
		if value != "" && (name != "CLAWRUN_PROFILE" || profiles.IsFile(value)) {
			value, _ = filepath.Abs(value)
		}
		if value != "" {
			text += "Environment=" + unitWord(name+"="+value) + "\n"
		}
	}
	// The unit's own words stay as they are written, so that systemd reads them as before.
	command := strings.TrimLeft(start, "-:")
	return text + "ExecStart=\nExecStart=" + start[:len(start)-len(command)] + unitWord(d.program) + " agent --as openclaw -- " + command + "\n", nil
}

// unitWord quotes a word for a unit file.
func unitWord(word string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "\n", `\n`, "\r", `\r`).Replace(word) + `"`
}

// execStart returns the command line that a unit has without clawrun's drop-in.
func execStart(unit string) (string, error) {
	files := []string{unit}
	entries, _ := os.ReadDir(unit + ".d") // Most units have no drop-ins.
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".conf") && name != dropInName {
			files = append(files, unit+".d/"+name)
		}
	}
	var starts []string
	for _, path := range files {
		text, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		for _, value := range serviceValues(string(text), "ExecStart") {
			if path != unit && filepath.Base(path) > dropInName {
				return "", fmt.Errorf("%s sets ExecStart after it; give that a name that sorts earlier", path)
			} else if starts = append(starts, value); value == "" {
				starts = nil
			}
		}
	}
	if len(starts) != 1 || strings.IndexAny(strings.TrimLeft(starts[0], "-:"), "@+!|") == 0 {
		return "", fmt.Errorf("%s has no single plain ExecStart to wrap; `openclaw gateway install --force` writes one", unit)
	}
	return starts[0], nil
}

// serviceValues returns each value of a key in the section [Service], with continued lines joined.
func serviceValues(text, key string) (values []string) {
	var section, begun string
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if line = strings.TrimSpace(line); strings.IndexAny(line, "#;") == 0 {
			continue
		}
		if line, begun = begun+line, ""; (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 {
			begun = line[:len(line)-1] + " "
		} else if strings.HasPrefix(line, "[") {
			section = line
		} else if name, value, _ := strings.Cut(line, "="); section == "[Service]" && strings.TrimSpace(name) == key {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}

var errNoService = errors.New("OpenClaw has installed no service for its gateway; run `openclaw gateway install` first, or start it with `clawrun agent openclaw gateway`")

// ServiceStanding is the Standing of OpenClaw's gateway service.
func ServiceStanding(state statedir.Dir) Standing {
	p, err := newPlace(state, "openclaw")
	p.service = true
	return p.standing(len(p.gatewayUnits()) > 0, err)
}
