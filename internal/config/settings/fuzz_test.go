package settings

import (
	"testing"
)

func FuzzLoad(f *testing.F) {
	f.Add("\ufeff[history]\r\nkeep = '30d'\r\nmax_size = '10GiB'\r\nreserve = '1G'\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		if history, err := Load(fileOf(t, text)); err == nil && (history.Keep < 0 || history.MaxSize < 0 || history.ReserveOn(1<<40) < 0) {
			t.Fatalf("it gives %+v", history)
		}
	})
}

func FuzzAgesAndSizes(f *testing.F) {
	for _, seed := range []string{"30d", "1.5h", "2w", "10GiB", "1e30", "999999999999d", "9999999999P", "NaN"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var age Age
		var size Size
		if age.Set(text) == nil && age < 0 || size.Set(text) == nil && size < 0 {
			t.Fatalf("it overflows to %d or %d", age, size)
		}
	})
}
