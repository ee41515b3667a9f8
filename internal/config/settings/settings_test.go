package settings

import (
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestAges(t *testing.T) {
	for _, c := range []struct {
		text  string
		want  time.Duration
		shown string
	}{
		{"0", 0, "0"}, {"90s", 90 * time.Second, "1m30s"}, {"30m", 30 * time.Minute, "30m"}, {"12h", 12 * time.Hour, "12h"},
		{"1.5d", 36 * time.Hour, "36h"}, {"1d10m", day + 10*time.Minute, "24h10m"}, {"2w1d", 15 * day, "15d"},
		{"forever", time.Duration(Forever), "forever"},
	} {
		var age Age
		if err := age.Set(c.text); err != nil || age != Age(c.want) || age.String() != c.shown {
			t.Errorf("%q gives %v, %v; want %s", c.text, age, err, c.shown)
		}
	}
	for _, text := range []string{"", "7", "d", "-1d", "1y", "7 d", "7days", "1..5d", "99999w", "unlimited"} {
		age := Age(day)
		if err := age.Set(text); err == nil || !strings.Contains(err.Error(), strconv.Quote(text)) || age != Age(day) {
			t.Errorf("%q gives %v, %v", text, age, err)
		}
	}
}

func TestSizes(t *testing.T) {
	for _, c := range []struct {
		text  string
		want  Size
		shown string
	}{
		{"0", 0, "0 B"}, {"10B", 10, "10 B"}, {"1k", 1 << 10, "1 KiB"}, {"500MiB", 500 << 20, "500 MiB"},
		{"1.5 GiB", 3 << 29, "1.5 GiB"}, {"10GB", 10 << 30, "10 GiB"}, {"unlimited", Unlimited, "unlimited"},
	} {
		var size Size
		if err := size.Set(c.text); err != nil || size != c.want || size.String() != c.shown {
			t.Errorf("%q gives %v, %v; want %s", c.text, size, err, c.shown)
		}
	}
	for _, text := range []string{"", "10", "0.5", "10 ", "+10", "1e3", "GiB", "-1GiB", "10XB", "99999PiB", "NaN GiB", "forever"} {
		size := Size(1)
		if err := size.Set(text); err == nil || !strings.Contains(err.Error(), strconv.Quote(text)) || size != 1 {
			t.Errorf("%q gives %v, %v", text, size, err)
		}
	}
}

func fileOf(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "settings.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestGoodFiles(t *testing.T) {
	defaults := History{Keep: Age(7 * day), MaxSize: 10 << 30, KeepAtLeast: Age(day)}
	if got, err := Load(filepath.Join(t.TempDir(), "missing")); err != nil || got != defaults {
		t.Errorf("no file gives %+v, %v", got, err)
	}
	for text, want := range map[string]History{
		"":            defaults,
		"keep = '1h'": {Keep: Age(time.Hour), MaxSize: 10 << 30, KeepAtLeast: Age(time.Hour)},
		"keep = 'forever'\nmax_size = '1GiB'\nkeep_at_least = '2d'\nreserve = '1MiB'": {Forever, 1 << 30, Age(2 * day), new(Size(1 << 20))},
		"keep_at_least = 0\nreserve = 0":                                              {Age(7 * day), 10 << 30, 0, new(Size(0))},
	} {
		if got, err := Load(fileOf(t, "[history]\n"+text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v, %v; want %+v", text, got, err, want)
		}
	}
}

func TestBadFiles(t *testing.T) {
	for text, want := range map[string]string{
		"kep = '1d'": "history.kep is no setting", "[other]": "other is no setting", "keep = 7d": "line 2", "keep = ['1d']": "line 2",
		"keep = 'soon'": `"soon" is no length of time`, "keep = 7": `"7" is no length of time`, "keep_at_least = -1": `"-1" is no length of time`,
		"max_size = '10'": `line 2: "10" is no size`, "max_size = 10": `"10" is no size`, "reserve = -1": `"-1" is no size`,
	} {
		path := fileOf(t, "[history]\n"+text)
		if got, err := Load(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%q gives %+v, %v; want %s", text, got, err, want)
		}
	}
}

func TestReserve(t *testing.T) {
	if small, large := (History{}).ReserveOn(100<<20), (History{}).ReserveOn(1<<40); small != 5<<20 || large != 256<<20 {
		t.Errorf("the defaults are %d and %d", small, large)
	}
	if got := (History{Reserve: new(Size(0))}).ReserveOn(1 << 40); got != 0 {
		t.Errorf("a reserve of 0 gives %d", got)
	}
}
