package e2e

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

// BenchmarkKeys compares a host that has a key with one that has none, on the same server.
func BenchmarkKeys(b *testing.B) {
	m := newMachine(b)
	lab, stop := startLab(b, m.dir)
	defer stop()
	inLab := []string{"LAB=" + lab, "LAB_KEY=the-real-value-of-the-key", "CURL_CA_BUNDLE=" + m.dir + "/lab.pem", "inlab", "clawrun"}
	m.run(b, "env", append(inLab, "allow", "key", "LAB_KEY", "--host", "api.example.com")...)

	// fetch returns the median of curl's own times for the URLs of one command, in milliseconds.
	fetch := func(b *testing.B, version, url string) float64 {
		b.Helper()
		const script = `curl -fsS --http$1 -H "Authorization: Bearer $LAB_KEY" -o /dev/null -w '%{time_total}\n' "$2"`
		var times []float64
		for line := range strings.FieldsSeq(m.run(b, "env", append(inLab, "--", "sh", "-c", script, "sh", version, url)...)) {
			seconds, err := strconv.ParseFloat(line, 64)
			if err != nil {
				b.Fatal(err)
			}
			times = append(times, seconds*1000)
		}
		slices.Sort(times)
		return times[len(times)/2]
	}
	for _, version := range []string{"1.1", "2"} {
		for _, load := range []struct{ name, path string }{{"request", "/api/item/[1-200]"}, {"download", "/zeros/256"}} {
			b.Run(load.name+"-http"+version, func(b *testing.B) {
				sideBySide(b, 5, []string{"opened", "untouched"}, func() []float64 {
					return []float64{fetch(b, version, "https://api.example.com"+load.path), fetch(b, version, "https://www.example.com"+load.path)}
				})
			})
		}
	}
	b.Run("true", func(b *testing.B) {
		granted, without := newMachine(b), newMachine(b)
		granted.run(b, "env", "LAB_KEY=the-real-value-of-the-key", "clawrun", "allow", "key", "LAB_KEY", "--host", "api.example.com")
		sideBySide(b, 200, []string{"granted", "without"}, func() []float64 {
			return []float64{granted.timedAlone(b, "clawrun", "--", "true"), without.timedAlone(b, "clawrun", "--", "true")}
		})
	})
}
