package e2e

import (
	"slices"
	"syscall"
	"testing"
)

// buildStep is one timed command of a build, and an untimed one that comes before it.
type buildStep struct{ name, before, line string }

// benchBuild runs the steps in order, under clawrun and bare. Each round has new
// machines, since a store that has seen a build's output need not save it again.
func benchBuild(b *testing.B, setUp string, steps ...buildStep) {
	b.Helper()
	const rounds = 3
	const toolchain = `export PATH="$0/bin:$PATH" CGO_ENABLED=0; `
	shell := func(line string) []string { return []string{"-ec", toolchain + line, goRoot(), suite} }
	for _, mode := range modes {
		b.Run(mode, func(b *testing.B) {
			samples := map[string][]float64{}
			for range rounds {
				confined, bare := newMachine(b), newMachine(b)
				confined.run(b, "sh", shell(setUp)...)
				bare.run(b, "sh", shell(setUp)...)
				confined.confinedAs(b, mode, "true")
				for _, step := range steps {
					measure := func(m machine, side, program string, args ...string) {
						m.run(b, "sh", shell(step.before)...)
						syscall.Sync() // Neither side waits for the disk to take the other's writes.
						samples[step.name+side] = append(samples[step.name+side], m.timed(b, program, append(args, shell(step.line)...)...))
					}
					measure(bare, "-bare", "sh")
					measure(confined, "", "clawrun", flagFor(mode), "--", "sh")
				}
				confined.run(b, "clawrun", "stop")
			}
			for _, step := range steps {
				confined, bare := reportSamples(b, step.name, samples[step.name]), reportSamples(b, step.name+"-bare", samples[step.name+"-bare"])
				b.ReportMetric(confined/bare, step.name+"-ratio")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// reportSamples reports the median and the range of a few times, and returns the median.
func reportSamples(b *testing.B, name string, times []float64) float64 {
	b.Helper()
	slices.Sort(times)
	b.ReportMetric(times[len(times)/2], name+"-ms")
	b.ReportMetric(times[len(times)-1]-times[0], name+"-range")
	return times[len(times)/2]
}

// BenchmarkNpmCi installs the Makefile's BUILD_PACKAGES from npm's cache.
func BenchmarkNpmCi(b *testing.B) {
	const install = "npm ci --offline --no-audit --no-fund --no-update-notifier"
	benchBuild(b, `cp "$1"/npm-ci/package*.json .; cp -R "$1/npm-ci/cache" ~/.npm`,
		buildStep{name: "empty", line: install},
		buildStep{name: "again", before: `[ "$(find node_modules -type f | wc -l)" -ge 20000 ]`, line: install},
	)
}

// BenchmarkCargoBuild builds an example of the regex crate, from Debian's copies of the crates.
func BenchmarkCargoBuild(b *testing.B) {
	benchBuild(b, `
		mkdir src .cargo
		cp /usr/share/cargo/registry/regex-1*/examples/shootout-regex-dna.rs src/main.rs
		printf '%s\n' '[package]' 'name = "dna"' 'version = "0.1.0"' 'edition = "2021"' '[dependencies]' 'regex = "1"' 'serde_json = "1"' >Cargo.toml
		printf '%s\n' '[source]' 'crates-io.replace-with = "debian"' 'debian.directory = "/usr/share/cargo/registry"' >.cargo/config.toml`,
		buildStep{name: "clean", line: "cargo build --offline"},
		buildStep{name: "edited", before: "sed -i 's/agggtaaa/agggtaac/' src/main.rs", line: "cargo build --offline"},
	)
}

// BenchmarkGoTest tests packages of the standard library, copied into a module. The build cache is in home, as it usually is.
func BenchmarkGoTest(b *testing.B) {
	const test = "go test -short -count=1 ./..."
	benchBuild(b, `
		for name in container/list encoding/csv text/scanner; do cp -R "$0/src/$name" .; done
		chmod -R u+w .
		rm ./*/example*_test.go
		go mod init example.test/copies
		go telemetry off`,
		buildStep{name: "cold", line: test},
		buildStep{name: "edited", before: `echo 'var Edited = true' | tee -a list/list.go csv/reader.go scanner/scanner.go`, line: test},
	)
}

// BenchmarkGoBuild compiles gofmt and all that it imports, with the build cache in the workspace.
func BenchmarkGoBuild(b *testing.B) {
	benchBuild(b, "go telemetry off", buildStep{name: "cold", line: `GOCACHE="$PWD/cache" go build -o gofmt cmd/gofmt`})
}
