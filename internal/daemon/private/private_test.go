package private

import (
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/shadow"
)

// world is a home with a private layer, to which it adds what commands would leave in their uppers.
type world struct {
	*testing.T
	home, state string
	store       *Store
	withheld    shadow.Withheld
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{T: t, home: t.TempDir(), state: t.TempDir()}
	w.restart()
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) layer() *Layer { return w.store.Of(Owner{"/work", "default", w.home}) }

func (w *world) restart() {
	var err error
	w.store, err = Open(w.state)
	w.must(err)
}

func (w *world) write(dir, name, text string) {
	w.must(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
	w.must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}

// tick waits until the kernel's clock for files has moved.
func tick() {
	var start, now unix.Timespec
	for _ = unix.ClockGettime(unix.CLOCK_REALTIME, &start); now.Nano() <= start.Nano(); _ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) {
		time.Sleep(200 * time.Microsecond)
	}
}

// command writes a file, or removes it if the text is empty.
func (w *world) command(name, text string) {
	w.must(w.layer().Refresh(w.withheld))
	source := &Source{Root: w.home, Upper: w.TempDir(), Started: time.Now()}
	if w.write(source.Upper, name, text); text == "" {
		w.must(os.Remove(filepath.Join(source.Upper, name)))
		w.must(unix.Mknod(filepath.Join(source.Upper, name), unix.S_IFCHR, 0))
	}
	w.must(w.layer().Keep(source, []string{filepath.Join(w.home, name)}, false))
}

func (w *world) read(dir string) map[string]string {
	files := map[string]string{}
	_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			text, err := os.ReadFile(name)
			w.must(err)
			files[name[len(dir)+1:]] = string(text)
		}
		return nil
	})
	return files
}

// expect compares what the next command would see.
func (w *world) expect(want map[string]string) {
	w.Helper()
	w.must(w.layer().Refresh(w.withheld))
	shown, got := w.layer().Shown(), w.read(w.home)
	maps.DeleteFunc(got, func(name, _ string) bool {
		return safefs.WithinAny(filepath.Join(w.home, name), shown.Removed) || safefs.WithinAny(filepath.Join(w.home, name), w.withheld.Hidden)
	})
	if maps.Copy(got, w.read(shown.Kept)); !maps.Equal(got, want) {
		w.Fatalf("a command sees %v, want %v", got, want)
	}
}

func TestTheLastWriterWinsAsInAPlainTree(t *testing.T) {
	names := []string{".a", ".d/a", ".d/b", ".d/e/a", ".f/\xff\n"}
	for seed := range uint64(12) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			t.Parallel()
			w, random, plain := newWorld(t), rand.New(rand.NewPCG(seed, 0)), map[string]string{}
			for step := range 60 {
				name, text, action := names[random.IntN(len(names))], strconv.Itoa(step), random.IntN(9)
				t.Log(step, action, name)
				switch hosts := filepath.Join(w.home, name); action {
				case 0, 1, 2:
					w.command(name, text)
					plain[name] = text
				case 3:
					w.command(name, "")
					delete(plain, name)
				case 4, 5:
					tick()
					w.write(w.home, name, text)
					plain[name] = text
				case 6:
					if os.Remove(hosts) == nil {
						delete(plain, name)
					}
				case 7:
					w.must(w.layer().Forget([]string{hosts}))
					if plain[name] = w.read(w.home)[name]; plain[name] == "" {
						delete(plain, name)
					}
				case 8:
					w.restart()
				}
				if random.IntN(2) == 0 {
					w.expect(plain)
				}
			}
			w.expect(plain)
		})
	}
}

func TestAnEditInARemovedDirectoryBringsItBack(t *testing.T) {
	for _, restart := range []bool{false, true} {
		w := newWorld(t)
		w.write(w.home, ".d/e/a", "old")
		w.command(".d", "")
		if w.expect(map[string]string{}); restart {
			w.restart()
		}
		tick()
		w.write(w.home, ".d/e/a", "new")
		w.expect(map[string]string{".d/e/a": "new"})
	}
}

func TestARemovedDirectoryTakesOnlyTheCopiesWithIt(t *testing.T) {
	w := newWorld(t)
	w.write(w.home, ".d/copied", "host")
	w.command(".d/copied", "private")
	w.command(".d/own", "private")
	w.must(os.RemoveAll(w.home + "/.d"))
	w.expect(map[string]string{".d/own": "private"})
}

func TestCopiesGoWhenTheirFilesAreWithheld(t *testing.T) {
	w := newWorld(t)
	w.withheld.Hidden = []string{w.home + "/.lesshst"}
	for _, name := range []string{".lesshst", ".aws/credentials", ".npmrc"} {
		w.write(w.home, name, "host")
		w.command(name, "private")
	}
	w.restart()
	w.write(w.home, ".lesshst", "later")
	w.withheld = shadow.Withheld{Hidden: []string{w.home + "/.lesshst", w.home + "/.aws"}, Redacted: []string{w.home + "/.npmrc"}}
	w.expect(map[string]string{".lesshst": "private", ".npmrc": "host"})
	w.command(".npmrc", "from the redacted copy")
	w.restart()
	w.expect(map[string]string{".lesshst": "private", ".npmrc": "from the redacted copy"})
}
