package e2e

import (
	"cmp"
	"debug/buildinfo"
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"

	"clawrun/internal/test/counter"
)

var (
	//go:embed testdata/counts_amd64.json
	recordedCounts string
	recordCounts   = flag.Bool("record-counts", false, "record the counts of TestWarmTrueCounts")
)

// figures maps the name of a count, such as "daemon system calls", to its parts, which are calls or packages.
type figures map[string]parts

type parts map[string]int

func (p parts) total() (sum int) {
	for _, count := range p {
		sum += count
	}
	return sum
}

func TestWarmTrueCounts(t *testing.T) {
	if inGuest() {
		t.Skip("tracing takes too long under emulation")
	}
	if built, err := buildinfo.ReadFile(binDir() + "/clawrund"); err == nil && slices.Contains(built.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector adds work")
	}
	t.Parallel()
	counted := medianFigures(countApart(t), callNames(t))
	for _, name := range slices.Sorted(maps.Keys(counted)) {
		t.Logf("%s: %d", name, counted[name].total())
	}
	if *recordCounts {
		text, _ := json.MarshalIndent(counted, "", "\t") // These types always encode.
		if err := os.WriteFile("testdata/counts_amd64.json", append(text, '\n'), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, complaint := range compareFigures(decode[figures](t, recordedCounts), counted) {
		t.Error(complaint)
	}
}

// callNames maps the numbers of the system calls to their names in the C library's headers.
func callNames(t *testing.T) map[int]string {
	t.Helper()
	macros, err := exec.Command("gcc", "-E", "-dM", "-include", "sys/syscall.h", "-x", "c", os.DevNull).Output()
	if err != nil {
		t.Fatalf("list the system calls with gcc: %v", err)
	}
	names := map[int]string{}
	for _, match := range regexp.MustCompile(`__NR_(\w+) (\d+)`).FindAllStringSubmatch(string(macros), -1) {
		number, _ := strconv.Atoi(match[2])
		names[number] = match[1]
	}
	return names
}

// medianFigures takes each count from the round in which it was the median.
func medianFigures(rounds []map[string]counter.Counts, names map[int]string) figures {
	samples := map[string][]parts{}
	for _, round := range rounds {
		for _, process := range []string{"client", "daemon", "init"} {
			calls := parts{}
			for number, count := range round[process].Calls {
				calls[cmp.Or(names[number], "call "+strconv.Itoa(number))] = count
			}
			samples[process+" system calls"] = append(samples[process+" system calls"], calls)
			samples[process+" instructions"] = append(samples[process+" instructions"], mergeSmall(round[process].Instructions))
		}
	}
	medians := figures{}
	for name, all := range samples {
		slices.SortFunc(all, func(a, b parts) int { return a.total() - b.total() })
		medians[name] = all[len(all)/2]
	}
	return medians
}

// mergeSmall keeps the record short, by adding up the packages with less than a hundredth each.
func mergeSmall(packages parts) parts {
	merged, total := parts{}, packages.total()
	for name, count := range packages {
		if count*100 < total {
			name = "other packages"
		}
		merged[name] += count
	}
	return merged
}

func compareFigures(recorded, counted figures) (complaints []string) {
	for _, name := range slices.Sorted(maps.Keys(counted)) {
		was, is := recorded[name].total(), counted[name].total()
		switch {
		case is > was && 5*is >= 6*was:
			complaints = append(complaints, fmt.Sprintf("a warm `true`: %s grew by %d%%, from %d to %d. Most of that is in:\n%s"+
				"Take the new work out of a command that does not need it. If every command does, run `make counts`, and commit the new figures with the reason.",
				name, 100*(is-was)/max(was, 1), was, is, largestGains(recorded[name], counted[name])))
		case 2*is < was:
			complaints = append(complaints, fmt.Sprintf("a warm `true`: %s fell from %d to %d. If the work is really gone, run `make counts`, and commit the new figures.", name, was, is))
		}
	}
	return complaints
}

func largestGains(was, is parts) string {
	gain := func(name string) int { return is[name] - was[name] }
	names := slices.SortedFunc(maps.Keys(is), func(a, b string) int { return cmp.Or(gain(b)-gain(a), cmp.Compare(a, b)) })
	var lines strings.Builder
	for _, name := range names[:min(len(names), 8)] {
		if gain(name) > 0 {
			fmt.Fprintf(&lines, "  %s: from %d to %d\n", name, was[name], is[name])
		}
	}
	return lines.String()
}

func TestCountsMayNotGrowByAFifth(t *testing.T) {
	recorded := figures{"init system calls": {"read": 60, "close": 40}}
	for _, c := range []struct {
		counted parts
		want    string
	}{
		{parts{"read": 79, "close": 40}, "^$"},
		{parts{"read": 50}, "^$"},
		{parts{"read": 65, "close": 39, "statx": 16}, "init system calls grew by 20%, from 100 to 120.*\n  statx: from 0 to 16\n  read: from 60 to 65\nTake .*make counts"},
		{parts{}, "init system calls fell from 100 to 0.*make counts"},
	} {
		if got := strings.Join(compareFigures(recorded, figures{"init system calls": c.counted}), "\n"); !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("%v gave %q, want %q", c.counted, got, c.want)
		}
	}
}
