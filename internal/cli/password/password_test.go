package password

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// typist answers each prompt on a terminal.
type typist struct{ keyboard *os.File }

func (t typist) Write(text []byte) (n int, err error) {
	if strings.Contains(string(text), "Password:") {
		_, err = t.keyboard.WriteString("secret\n")
	}
	return len(text), err
}

func openTerminal(t *testing.T) (keyboard, terminal *os.File) {
	t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	if err = errors.Join(err, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0)); err == nil {
		terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = terminal.Close(), keyboard.Close() })
	return keyboard, terminal
}

func TestOnlyASecretThatWasAskedForCounts(t *testing.T) {
	for checker, want := range map[string]string{
		`stty -echo; printf Password: >&2; read p; [ $p = secret ]`: "<nil>",
		`printf Password: >&2; stty -echo; read p; [ $p = secret ]`: "<nil>",
		`stty -echo; printf Password: >&2; read p; [ $p = other ]`:  "did not accept it",
		`true`:             ErrNotAsked.Error(),
		`echo Welcome >&2`: ErrNotAsked.Error(),
	} {
		keyboard, terminal := openTerminal(t)
		if err := ask(exec.Command("sh", "-c", checker), terminal, typist{keyboard}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", checker, err, want)
		}
	}
}
