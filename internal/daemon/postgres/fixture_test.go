package postgres

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"clawrun/internal/daemon/databases"
	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/dburl"
	"clawrun/internal/test/pgtest"
)

// shared is the server of the tests that need none of their own. Those that expect its clock to stand still do not run in parallel.
var shared struct {
	server *pgtest.Server
	once   sync.Once
	err    error
	count  atomic.Int32
}

var quiet = []string{"autovacuum=off", "wal_level=minimal", "max_wal_senders=0", "full_page_writes=off"}

func TestMain(m *testing.M) {
	code := m.Run()
	if shared.server != nil {
		shared.server.Close()
	}
	os.Exit(code)
}

func sharedServer(tb testing.TB) *pgtest.Server {
	tb.Helper()
	shared.once.Do(func() {
		if shared.server, shared.err = pgtest.New(pgtest.Options{Settings: quiet}); shared.err == nil {
			_, shared.err = shared.server.Exec(pgtest.Superuser, "postgres", `CREATE ROLE reader; CREATE ROLE "Odd; ""role""" ; CREATE ROLE other; GRANT other TO app`)
		}
	})
	if errors.Is(shared.err, pgtest.ErrNotInstalled) && os.Getenv("CI") == "" {
		tb.Skip(shared.err)
	} else if shared.err != nil {
		tb.Fatal(shared.err)
	}
	return shared.server
}

// memory is a store of blobs that counts what is saved.
type memory struct {
	blobs sync.Map
	saves atomic.Int32
}

func (m *memory) Save(write func(io.Writer) error) (dbimage.Content, error) {
	var data bytes.Buffer
	err := write(&data)
	id := sha256.Sum256(data.Bytes())
	m.blobs.Store(id, data.Bytes())
	m.saves.Add(1)
	return dbimage.Content{Size: int64(data.Len()), Blobs: [][32]byte{id}}, err
}

func (m *memory) Open(content dbimage.Content) io.Reader {
	if data, found := m.blobs.Load(content.Blobs[0]); found {
		return bytes.NewReader(data.([]byte))
	}
	reader, writer := io.Pipe()
	writer.CloseWithError(os.ErrNotExist)
	return reader
}

// failer is what a test and a property have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// fixture is a database and its engine, with the latest image.
type fixture struct {
	t      failer
	server *pgtest.Server
	role   pgtest.Role
	name   string
	blobs  *memory
	engine *engine
	image  *dbimage.Image
}

var ctx = context.Background()

// newFixture makes an empty database on the shared server.
func newFixture(tb testing.TB, role pgtest.Role) *fixture {
	tb.Helper()
	f := fixtureOn(tb, sharedServer(tb), role, fmt.Sprint("shop", shared.count.Add(1)))
	f.beside("CREATE DATABASE " + f.name)
	return f
}

func fixtureOn(tb testing.TB, server *pgtest.Server, role pgtest.Role, name string) *fixture {
	tb.Helper()
	f := &fixture{t: tb, server: server, role: role, name: name, blobs: &memory{}}
	f.engine = openAt(tb, server.URL(role, name), databases.Login{Env: []string{"PATH=" + server.Bin}}, f.blobs)
	return f
}

func openAt(tb testing.TB, address string, login databases.Login, blobs *memory) *engine {
	tb.Helper()
	url, password, err := dburl.Parse(address)
	if err != nil {
		tb.Fatal(err)
	}
	login.Password = password
	e := Open(url, login, blobs).(*engine)
	e.lockWait = 300 * time.Millisecond
	tb.Cleanup(e.Close)
	return e
}

func (f *fixture) must(err error) {
	if f.t.Helper(); err != nil {
		f.t.Fatalf("%v", err)
	}
}

func (f *fixture) exec(sql ...string) [][]string {
	f.t.Helper()
	rows, err := f.server.Exec(f.role, f.name, sql...)
	f.must(err)
	return rows
}

// beside runs statements in the maintenance database.
func (f *fixture) beside(sql ...string) [][]string {
	f.t.Helper()
	rows, err := f.server.Exec(f.role, maintenanceDatabase, sql...)
	f.must(err)
	return rows
}

// session runs statements on a connection that stays open, and returns the function that runs the last ones and ends it.
func (f *fixture) session(sql string) (end func(sql string)) {
	f.t.Helper()
	c, err := f.server.Connect(f.role, f.name)
	f.must(err)
	f.must(c.Exec(ctx, sql).Close())
	return func(sql string) {
		f.t.Helper()
		f.must(errors.Join(c.Exec(ctx, sql).Close(), c.Close(ctx)))
	}
}

// capture brings the image up to date, and returns what has changed.
func (f *fixture) capture() dbimage.Change {
	f.t.Helper()
	before := f.image
	var err error
	f.image, err = f.engine.Capture(ctx, before, 0)
	if f.must(err); before == nil {
		return dbimage.Change{}
	}
	return dbimage.Diff("", before, f.image)
}

func (f *fixture) change(sql ...string) dbimage.Change {
	f.t.Helper()
	f.exec(sql...)
	return f.capture()
}

var errConflict = errors.New("conflict")

// prepare plans pairs as a rollback does, and prepares them.
func (f *fixture) prepare(pairs []dbimage.Pair) (databases.Restore, dbimage.Change, error) {
	draft := dbimage.NewDraft(f.image)
	conflicts := draft.Add(pairs)
	change, more := draft.Finish("")
	if conflicts = append(conflicts, more...); conflicts != nil {
		return nil, change, fmt.Errorf("%w: %v", errConflict, conflicts)
	}
	restore, err := f.engine.Prepare(ctx, f.image, f.image.With(change.Pairs))
	return restore, change, err
}

// try carries out pairs, and checks that the database then has nothing in it that looks like a further change.
func (f *fixture) try(pairs []dbimage.Pair) (dbimage.Change, error) {
	f.t.Helper()
	restore, change, err := f.prepare(pairs)
	if err != nil {
		return change, err
	}
	f.image, err = restore.Commit(ctx)
	f.must(err)
	f.expectNone("after a restore", f.capture())
	return change, nil
}

func (f *fixture) apply(pairs []dbimage.Pair) {
	f.t.Helper()
	_, err := f.try(pairs)
	f.must(err)
}

// checkImage compares the image with one that is read in full.
func (f *fixture) checkImage() {
	f.t.Helper()
	whole, err := f.engine.Capture(ctx, &dbimage.Image{State: encode(state{Aliases: f.engine.stateOf(f.image).Aliases})}, 0)
	f.must(err)
	f.expectNone("in a full capture", dbimage.Diff("", f.image, whole))
}

func (f *fixture) expectNone(when string, change dbimage.Change) {
	f.t.Helper()
	for _, pair := range change.Pairs {
		f.t.Fatalf("%s, %q differs:\n%s\n%s", when, pair.Either().Key, describe(pair.Before), describe(pair.After))
	}
}

func describe(item *dbimage.Item) string {
	if item == nil {
		return "none"
	}
	return fmt.Sprintf("%+v %+v %+v needs %q", item.Definition, item.Rows, item.Sequence, item.Needs)
}

func effectsOf(change dbimage.Change) string {
	var effects []string
	for _, e := range change.Effects {
		text := fmt.Sprint(e.Kind, " ", e.Type, " ", e.Name)
		if e.RowsBefore+e.RowsAfter > 0 {
			text += fmt.Sprintf(" %d>%d", e.RowsBefore, e.RowsAfter)
		}
		effects = append(effects, text)
	}
	return strings.Join(effects, ", ")
}

var copyBlock = regexp.MustCompile(`(?ms)^(COPY .*?FROM stdin;\n)(.*?)^\\\.$`)

// dump is the oracle: what plain pg_dump prints, with each table's rows sorted.
func (f *fixture) dump() string {
	f.t.Helper()
	output, err := f.server.Command(pgtest.Superuser, f.name, "pg_dump", "--create", "--encoding=UTF8").CombinedOutput()
	if bytes.Contains(output, []byte("does not exist")) && err != nil {
		return "no database"
	} else if err != nil {
		f.t.Fatalf("pg_dump: %v: %s", err, output)
	}
	text := copyBlock.ReplaceAllStringFunc(string(output), func(block string) string {
		parts := copyBlock.FindStringSubmatch(block)
		return parts[1] + strings.Join(slices.Sorted(strings.Lines(parts[2])), "")
	})
	return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(text)), func(line string) bool {
		return strings.HasPrefix(line, `\restrict`) || strings.HasPrefix(line, `\unrestrict`)
	}), "")
}

func (f *fixture) expectDump(when, want string) {
	f.t.Helper()
	if got := f.dump(); got != want {
		f.t.Fatalf("%s, pg_dump differs:\n%s", when, udiff.Unified("want", "got", want, got))
	}
}

func (f *fixture) expectRefusal(err error, inUse bool, words string) {
	f.t.Helper()
	if refused, is := errors.AsType[*dbimage.RefusedError](err); !is || refused.InUse != inUse || !strings.Contains(err.Error(), words) {
		f.t.Fatalf("got %#v, want a refusal with %q and InUse %t", err, words, inUse)
	}
}
