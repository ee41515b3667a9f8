package server

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"clawrun/internal/config/statedir"
)

func TestTheLogRotatesAndLosesNoRecentLine(t *testing.T) {
	state, err := statedir.Dir(t.TempDir()).Prepare()
	if err != nil {
		t.Fatal(err)
	}
	file, err := os.OpenFile(state.Log(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	logger := newLogger(rotatingLog{file: file, home: state})
	const records = 250
	for i := range records {
		logger.Info("filler", "text", strings.Repeat("x", rotateAt/100), "n", i)
	}
	logger.Warn("failed", "error", errors.New("mysql password=\"hunter 22\"\nlevel=ERROR forged"))
	_, err = file.WriteString("a crash's trace\n")
	older, olderErr := os.ReadFile(state.OlderLog())
	newer, newerErr := os.ReadFile(state.Log())
	if err := errors.Join(err, olderErr, newerErr, file.Close()); err != nil {
		t.Fatal(err)
	}
	if len(older) > rotateAt*11/10 || len(newer) > rotateAt {
		t.Errorf("the files have %d and %d bytes", len(older), len(newer))
	}
	both := string(older) + string(newer)
	for i := records - 100; i < records; i++ {
		if strings.Count(both, fmt.Sprintf(" n=%d\n", i)) != 1 {
			t.Errorf("record %d is not there once", i)
		}
	}
	if want := `error="mysql password=\"[redacted]\"\nlevel=ERROR forged"` + "\na crash's trace\n"; !strings.HasSuffix(string(newer), want) {
		t.Errorf("the log ends with %q", newer[len(newer)-len(want):])
	}
}
