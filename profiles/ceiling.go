package profiles

import (
	"maps"
	"reflect"

	"github.com/pelletier/go-toml/v2"
)

// Ceiling is an administrator's file, which bounds every profile.
type Ceiling struct{ file *file }

// ParseCeiling reads a ceiling. The file may also have the tables of the struct more, which is filled in.
func ParseCeiling[Tables any](source string, text []byte, more *Tables) (*Ceiling, error) {
	known := keysOf(reflect.TypeFor[Tables](), "")
	maps.Copy(known, knownKeys())
	f, err := parseWith(known, source, text)
	if err != nil {
		return nil, err
	}
	if err := toml.Unmarshal(f.text, more); err != nil {
		return nil, f.explain(err)
	}
	return &Ceiling{f}, nil
}

// Settings returns what the file itself says.
func (c *Ceiling) Settings() Profile { return c.file.Profile }

// Line returns the line of a key, such as "network.allow", or 0 if the file does not set it.
func (c *Ceiling) Line(key string) int { return c.file.lines[key] }
