// Package settings reads what the user has set for the whole state directory.
package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/pelletier/go-toml/v2"
)

// Forever and Unlimited stand for no limit.
const (
	Forever   = Age(math.MaxInt64)
	Unlimited = Size(math.MaxInt64)
	day       = 24 * time.Hour
)

// History says how much of it to keep.
type History struct {
	Keep        Age
	MaxSize     Size
	KeepAtLeast Age // History this recent is kept, however large it is.
	Reserve     *Size
}

// ReserveOn returns the bytes to leave free on a volume of a given size.
func (h History) ReserveOn(volume int64) int64 {
	if h.Reserve != nil {
		return int64(*h.Reserve)
	}
	return min(256<<20, volume/20)
}

// file is settings.toml. The amounts are wrapped in structs, since the decoder would otherwise read a bare 7 as an age of 7 nanoseconds.
type file struct {
	History struct {
		Keep        struct{ Age }   `toml:"keep"`
		MaxSize     struct{ Size }  `toml:"max_size"`
		KeepAtLeast struct{ Age }   `toml:"keep_at_least"`
		Reserve     *struct{ Size } `toml:"reserve"`
	} `toml:"history"`
	Sync Sync `toml:"sync"`
}

func readFile(path string) (file, error) {
	var read file
	set := &read.History
	set.Keep.Age, set.MaxSize.Size, set.KeepAtLeast.Age = Age(7*day), 10<<30, Age(day)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	} else if err == nil {
		err = toml.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\uFEFF")))).DisallowUnknownFields().Decode(&read)
	}
	if unknown, is := errors.AsType[*toml.StrictMissingError](err); is {
		err = fmt.Errorf("%s is no setting; [history] has keep, max_size, keep_at_least and reserve, "+
			"and [sync] has url, anonymize, contents, every, device, key, timestamp_url and signers", strings.Join(unknown.Errors[0].Key(), "."))
	} else if fault, is := errors.AsType[*toml.DecodeError](err); is {
		line, _ := fault.Position()
		err = fmt.Errorf("line %d: %s", line, strings.TrimPrefix(fault.Error(), "toml: "))
	}
	if err != nil {
		return file{}, fmt.Errorf("cannot use the settings in %s (%w); correct that file, or remove it", path, err)
	}
	return read, nil
}

// Load reads [history] from the file, which need not exist.
func Load(path string) (History, error) {
	read, err := readFile(path)
	if err != nil {
		return History{}, err
	}
	set := read.History
	history := History{Keep: set.Keep.Age, MaxSize: set.MaxSize.Size, KeepAtLeast: min(set.KeepAtLeast.Age, set.Keep.Age)}
	if set.Reserve != nil {
		history.Reserve = &set.Reserve.Size
	}
	return history, nil
}

// Age is a length of time, which may be written in days or weeks. It serves as a flag too.
type Age time.Duration

// Set implements pflag.Value.
func (a *Age) Set(text string) error {
	if text == "forever" {
		*a = Forever
		return nil
	}
	inHours := regexp.MustCompile(`[0-9.]+[dw]`).ReplaceAllStringFunc(text, func(part string) string {
		count, err := strconv.ParseFloat(part[:len(part)-1], 64)
		if err != nil {
			return part
		}
		if strings.HasSuffix(part, "w") {
			count *= 7
		}
		return strconv.FormatFloat(count*24, 'f', -1, 64) + "h"
	})
	parsed, err := time.ParseDuration(inHours)
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is no length of time; write it like 30m, 12h or 7d", text)
	}
	*a = Age(parsed)
	return nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Age) UnmarshalText(text []byte) error { return a.Set(string(text)) }

// Type implements pflag.Value.
func (*Age) Type() string { return "age" }

func (a Age) String() string {
	switch length := time.Duration(a); {
	case a == Forever:
		return "forever"
	case length > 0 && length%day == 0:
		return fmt.Sprintf("%dd", length/day)
	case length == 0:
		return "0"
	default:
		return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(length.String())
	}
}

// Size is a number of bytes, written with a unit. It serves as a flag too.
type Size int64

// Set implements pflag.Value.
func (s *Size) Set(text string) error {
	if text == "unlimited" {
		*s = Unlimited
		return nil
	}
	parsed, err := units.RAMInBytes(text)
	// A bare 10 is more likely a slip than a wish to keep ten bytes.
	if err != nil || parsed < 0 || text != "0" && !strings.ContainsAny(strings.ToLower(text), "bkmgtp") {
		return fmt.Errorf("%q is no size; write it like 500MiB or 10GiB", text)
	}
	*s = Size(parsed)
	return nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error { return s.Set(string(text)) }

// Type implements pflag.Value.
func (*Size) Type() string { return "size" }

func (s Size) String() string {
	if s == Unlimited {
		return "unlimited"
	}
	return units.CustomSize("%.4g %s", float64(s), 1024, []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"})
}
