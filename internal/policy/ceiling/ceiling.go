// Package ceiling applies an administrator's policy, which no profile, grant or flag can loosen.
package ceiling

import (
	"fmt"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/config/settings"
	"clawrun/profiles"
)

// Path is where the policy is. Nothing can move it, since whoever could move it could also escape it.
const Path = "/etc/clawrun/policy.toml"

// Ceiling is the policy. A nil one stands for a machine that has none, and allows everything.
type Ceiling struct {
	path   string
	file   *profiles.Ceiling
	own    profiles.Profile
	tables tables
	// changed is when the file was last written or replaced.
	changed time.Time
}

// tables has what a ceiling can say and a profile cannot.
type tables struct {
	Sync   settings.Sync `toml:"sync"`
	Grants struct {
		Forbid []api.GrantKind `toml:"forbid"`
	} `toml:"grants"`
}

// Load returns this machine's ceiling, or nil if it has none.
func Load() (*Ceiling, error) { return machine.load() }

// Parse reads the text of a ceiling that lies at path.
func Parse(path string, text []byte) (*Ceiling, error) {
	c := &Ceiling{path: path}
	var err error
	if c.file, err = profiles.ParseCeiling(path, text, &c.tables); err != nil {
		return nil, err
	}
	c.own = c.file.Settings()
	if key, err := c.tables.Sync.Check(); err != nil {
		return nil, fmt.Errorf("%s: %w", c.at(key), err)
	}
	return c, c.checkKinds()
}

func (c *Ceiling) sets(key string) bool { return c != nil && c.file != nil && c.file.Line(key) != 0 }

// at returns the place of a key, as FILE:LINE.
func (c *Ceiling) at(key string) string { return fmt.Sprintf("%s:%d", c.path, c.file.Line(key)) }

// Signers returns the file of those who may sign an approval, or "" if the ceiling names none.
func (c *Ceiling) Signers() string {
	if c == nil {
		return ""
	}
	return c.own.Approval.Signers
}
