package shellparse

import (
	"testing"

	"clawrun/profiles"
)

func line(text string) Text { return Read([]string{"bash", "-l", "-o", "pipefail", "-c", text}) }

func TestWhichLinesAreLive(t *testing.T) {
	profile, err := profiles.Library(t.TempDir()).Load(profiles.Default)
	if err != nil {
		t.Fatal(err)
	}
	for want, lines := range map[bool][]string{
		true: {
			"sleep 1 &", "(a &); b", "a & wait; b &", `source x && eval 'a >log 2>&1 &' </dev/null && pwd -P >|/tmp/cwd`, `sh -c "a &"`,
			"cd web && PORT=1 npm run dev -- --host", "timeout 60 npx vite", "node_modules/.bin/vite --port 1", "jest --watchAll", "uv run uvicorn app:app",
			"cd x; clawrun --live -- make",
		},
		false: {
			"a && b", "a 2>&1 &>log", "echo 'a &'", "curl 'https://example.com/?a&b'", "a & b & wait", "cat <<E\na &\nE", "vite build", "vitest run",
			"npm run develop", "echo vim", "tail -n 1 log", "if then (",
		},
	} {
		for _, text := range lines {
			if read := line(text); (read.Detaches || read.AsksLive || read.Matches(profile.Live.Commands)) != want {
				t.Errorf("%q being live is not %t", text, want)
			}
		}
	}
}
