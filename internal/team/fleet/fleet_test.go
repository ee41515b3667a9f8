package fleet

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"clawrun/internal/api"
	"clawrun/internal/team/bucket"
	"clawrun/internal/team/chain"
)

var epoch = time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)

// team is a directory bucket that counts its reads, and one reader's cache.
type team struct {
	bucket.Bucket
	t           *testing.T
	root, cache string
	gets        atomic.Int64
}

func (m *team) Get(ctx context.Context, name string, limit int64) ([]byte, error) {
	m.gets.Add(1)
	return m.Bucket.Get(ctx, name, limit)
}

func newTeam(t *testing.T) *team {
	t.Helper()
	m := &team{t: t, root: t.TempDir(), cache: t.TempDir() + "/cache"}
	var err error
	m.Bucket, err = bucket.Open("file://"+m.root, os.Getenv)
	m.must(err)
	return m
}

func (m *team) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

type machine struct {
	*chain.Writer
	id string
}

func (m *team) join(name string, ops ...api.Operation) machine {
	_, key, _ := ed25519.GenerateKey(nil)
	signer, _ := ssh.NewSignerFromKey(key)
	writer, err := chain.OpenWriter(m.t.TempDir(), name, signer)
	m.must(err)
	m.t.Cleanup(func() { _ = writer.Close() })
	w := machine{writer, writer.Head().Device}
	m.send(w, ops...)
	return w
}

func (m *team) send(w machine, ops ...api.Operation) {
	var records []chain.Record
	for _, op := range ops {
		records = append(records, chain.Record{Time: op.Started, Operation: op})
	}
	m.sendRecords(w, records...)
}

func (m *team) sendRecords(w machine, records ...chain.Record) {
	m.must(w.Append(records, nil))
	_, err := w.Send(m.t.Context(), m.Bucket, chain.Target{URL: "file://" + m.root})
	m.must(err)
}

func (m *team) open() *Fleet {
	m.t.Helper()
	f, err := open(m.t.Context(), m, "URL", m.cache)
	m.must(err)
	return f
}

// edit is a committed operation that began n seconds after the epoch.
func edit(n int) api.Operation {
	return api.Operation{ID: fmt.Sprintf("%012x", n), Kind: "command", State: "committed", Started: epoch.Add(time.Duration(n) * time.Second), Summary: api.Summary{Modified: 1}}
}

func (m *team) wantLog(f *Fleet, query api.Log, device string, want ...int) {
	m.t.Helper()
	query.Limit = cmp.Or(query.Limit, -1)
	ops, err := f.Log(query, device)
	m.must(err)
	var got []int
	for _, op := range ops {
		got = append(got, int(op.Started.Sub(epoch).Seconds()))
	}
	if !slices.Equal(got, want) {
		m.t.Errorf("%+v on %q: got %v, want %v", query, device, got, want)
	}
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want %q in it", got, want)
	}
}

func TestQueriesAgreeWithAPlainList(t *testing.T) {
	m, random := newTeam(t), rand.New(rand.NewPCG(1, 2))
	risks, users := []string{"", "low", "medium", "high", "critical"}, []string{"", "ann", "anne"}
	var machines []machine
	for i := range 7 {
		machines = append(machines, m.join(fmt.Sprint("m", i)))
	}
	// An operation's number decides its machine, and a number that comes again replaces the earlier record.
	const perMachine = 60
	latest := map[int]api.Operation{}
	for range 20 {
		at := random.IntN(len(machines))
		var ops []api.Operation
		for range 1 + random.IntN(150) {
			n := (at*10+random.IntN(perMachine))*len(machines) + at
			op := edit(n)
			op.State, op.User, op.Summary.Modified = []string{"committed", "held"}[random.IntN(8)/7], users[random.IntN(3)], random.IntN(2)
			op.Judgement = &api.Judgement{Risk: risks[random.IntN(5)]}
			ops, latest[n] = append(ops, op), op
		}
		m.send(machines[at], ops...)
		f := m.open()
		for range 10 {
			query, device := api.Log{Limit: []int{-1, 1, 20}[random.IntN(3)], All: random.IntN(2) == 0, Held: random.IntN(4) == 0, User: users[random.IntN(3)], Risk: risks[random.IntN(5)]}, ""
			since, until := random.IntN(400), 300+random.IntN(600)
			query.Since, query.Until = edit(since).Started, edit(until).Started
			if random.IntN(4) == 0 {
				device = fmt.Sprint("m", at)
			}
			var want []int
			for n := until - 1; n >= since && len(want) != query.Limit; n-- {
				op, known := latest[n]
				if known && (op.State == "held" || !query.Held && (query.All || op.Summary.Modified > 0)) && (device == "" || n%len(machines) == at) &&
					(query.User == "" || op.User == query.User) && slices.Index(risks, op.Judgement.Risk) >= slices.Index(risks, query.Risk) {
					want = append(want, n)
				}
			}
			m.wantLog(f, query, device, want...)
		}
	}
}

func TestFiltersOnTextPathsAndRuns(t *testing.T) {
	m, a, b := newTeam(t), edit(1), edit(2)
	a.Workspace, a.Command, a.Run, a.Summary.Deleted, a.Changes = "/w", "RM src/a", "night", 1, []api.Change{{Path: "src/a", Change: "deleted"}, {Path: "doc", Change: "added"}}
	b.Workspace, b.Run, b.Changes = "/v", "nightly", []api.Change{{Path: "new", From: "src/b", Change: "renamed"}}
	m.join("one", a)
	two := m.join("two", b, edit(3))
	f := m.open()
	at := func(name string) []api.Path { return []api.Path{{Written: name}} }
	m.wantLog(f, api.Log{Text: "rm s"}, "", 1)
	m.wantLog(f, api.Log{Paths: at("src")}, "", 2, 1)
	m.wantLog(f, api.Log{Paths: at("/v/src")}, "", 2)
	m.wantLog(f, api.Log{Deleted: true}, "", 1)
	m.wantLog(f, api.Log{Paths: at("doc"), Deleted: true}, "")
	m.wantLog(f, api.Log{Run: "night"}, "", 1)
	m.wantLog(f, api.Log{Run: "nightl"}, "", 2)
	_, err := f.Log(api.Log{Run: "ni"}, "")
	wantText(t, fmt.Sprint(err), "several runs")
	if run, id, err := f.Run("", ""); run != "nightly" || id != two.id {
		t.Errorf("the latest run is %q on %s: %v", run, id, err)
	}
}

func TestOnlyWhatIsNewOrNeededIsRead(t *testing.T) {
	m := newTeam(t)
	old := m.join("old", edit(1))
	busy := m.join("busy", edit(100))
	m.open()
	m.gets.Store(0)
	if m.open(); m.gets.Load() != 0 {
		t.Errorf("a warm cache read %d objects", m.gets.Load())
	}
	m.send(busy, edit(101))
	f := m.open()
	// Opening the missing table would rebuild the cache, and so read more.
	m.must(os.Remove(f.rowsFile(old.id)))
	m.wantLog(f, api.Log{Since: edit(50).Started}, "", 101, 100)
	m.wantLog(f, api.Log{Held: true}, "")
	if m.gets.Load() != 2 {
		t.Errorf("one new segment took %d reads, and not 2", m.gets.Load())
	}
}

func TestRollbacksAndRedos(t *testing.T) {
	m := newTeam(t)
	w := m.join("one", edit(1))
	other := edit(99)
	other.Reverts = []string{edit(1).ID}
	m.join("other", other)
	for i, step := range []struct {
		reverts int
		partial bool
		by      string
	}{{1, true, ""}, {1, false, edit(3).ID}, {3, false, ""}, {4, false, edit(3).ID}} {
		op := edit(i + 2)
		op.Reverts, op.Partial = []string{edit(step.reverts).ID}, step.partial
		m.send(w, op, edit(1))
		if got, err := m.open().Show(edit(1).ID, ""); err != nil || got.RolledBackBy != step.by {
			t.Errorf("step %d: rolled back by %q, want %q: %v", i, got.RolledBackBy, step.by, err)
		}
	}
}

func TestMachinesWithOneName(t *testing.T) {
	m, copied := newTeam(t), edit(1)
	copied.Device, copied.DeviceID, copied.State = "forged", "forged", "\x1b[2J"
	a, b := m.join("pod", edit(1)), m.join("pod", copied)
	m.join(a.id, edit(2))
	f := m.open()
	if labels := f.Labels(); labels[a.id] != "pod ("+a.id+")" || labels[b.id] != "pod ("+b.id+")" {
		t.Errorf("the labels are %v", labels)
	}
	m.wantLog(f, api.Log{}, "pod", 1, 1)
	m.wantLog(f, api.Log{}, a.id, 1)
	_, err := f.Device("pod")
	wantText(t, fmt.Sprint(err), "several machines")
	_, err = f.Find(edit(1).ID, "")
	wantText(t, fmt.Sprint(err), "several operations")
	if op, err := f.Show(edit(1).ID, b.id[:10]); err != nil || op.Device != "pod" || op.DeviceID != b.id || op.State != `\x1b[2J` {
		t.Errorf("got %+v, %v", op, err)
	}
}

func TestADamagedDeviceHidesNoOther(t *testing.T) {
	for want, c := range map[string]struct {
		harm func(m *team, w machine, head string, firstHead []byte)
		left []int
	}{
		"went backwards, from 2 records to 1": {func(m *team, _ machine, head string, first []byte) { m.must(os.WriteFile(head, first, 0o600)) }, []int{9, 2, 1}},
		"heads/":                              {func(m *team, _ machine, head string, _ []byte) { m.must(os.WriteFile(head, []byte("\x1b[2J"), 0o600)) }, []int{9, 2, 1}},
		"its head is gone":                    {func(m *team, _ machine, head string, _ []byte) { m.must(os.Remove(head)) }, []int{9, 2, 1}},
		"records/000000000002": {func(m *team, w machine, _ string, _ []byte) {
			m.send(w, edit(3))
			m.must(os.Truncate(m.root+"/devices/"+w.id+"/records/000000000002", 100))
		}, []int{9, 2, 1}},
		"no valid operation ID": {func(m *team, w machine, _ string, _ []byte) { m.send(w, api.Operation{ID: "; reboot"}) }, []int{9, 2, 1}},
		"all its records are gone": {func(m *team, w machine, head string, _ []byte) {
			m.must(cmp.Or(os.Remove(head), os.RemoveAll(m.root+"/devices/"+w.id)))
		}, []int{9}},
		"and 95 more": {func(m *team, _ machine, _ string, _ []byte) {
			for i := range 100 {
				m.must(os.WriteFile(fmt.Sprintf("%s/heads/%016x", m.root, i), nil, 0o600))
			}
		}, []int{9, 2, 1}},
	} {
		t.Run(want, func(t *testing.T) {
			m := newTeam(t)
			m.join("good", edit(9))
			w := m.join("bad", edit(1))
			head := m.root + "/heads/" + w.id
			first, _ := os.ReadFile(head)
			if m.send(w, edit(2)); len(m.open().Warnings()) > 0 {
				t.Fatal("a sound bucket has warnings")
			}
			c.harm(m, w, head, first)
			f := m.open()
			m.wantLog(f, api.Log{}, "", c.left...)
			text := strings.Join(f.Warnings(), "\n")
			if wantText(t, text, want); len(text) > 2000 || strings.Contains(text, "\x1b") {
				t.Errorf("the warning is %q", text)
			}
			_, err := os.Stat(f.recordsFile(w.id))
			if erased := len(c.left) == 1; erased != (len(m.open().Warnings()) == 0) || erased != os.IsNotExist(err) {
				t.Errorf("only an erased device is forgotten; its file: %v", err)
			}
		})
	}
}

func TestReadersAtOnceRebuildADamagedCache(t *testing.T) {
	m := newTeam(t)
	m.join("a", edit(1), edit(3))
	m.join("b", edit(2))
	m.open()
	files, _ := filepath.Glob(m.cache + "/*")
	if len(files) != 5 {
		t.Fatalf("the cache has %v", files)
	}
	for _, file := range files {
		for _, harm := range []func([]byte) []byte{
			func(data []byte) []byte { return data[:len(data)/2] },
			func(data []byte) []byte { data[len(data)/2] ^= 1; return data },
		} {
			data, err := os.ReadFile(file)
			m.must(cmp.Or(err, os.WriteFile(file, harm(data), 0o600)))
			var readers sync.WaitGroup
			for range 3 {
				readers.Go(func() { m.wantLog(m.open(), api.Log{}, "", 3, 2, 1) })
			}
			readers.Wait()
		}
	}
}

func TestAPatchMustHaveItsHash(t *testing.T) {
	m, patch := newTeam(t), []byte("+one\n")
	w := m.join("one", edit(1))
	m.must(chain.PutContents(t.Context(), m, w.id, patch))
	m.must(chain.PutContents(t.Context(), m, w.id, []byte("+two\n")))
	m.sendRecords(w, chain.Record{Operation: edit(2), Contents: chain.ContentsHash(patch)})
	f := m.open()
	patchOf := func(n int) string {
		op, err := f.Show(edit(n).ID, "")
		m.must(err)
		text, err := f.Patch(op)
		return fmt.Sprint(string(text), err)
	}
	wantText(t, patchOf(1), "must sync with --contents")
	wantText(t, patchOf(2), "+one\n<nil>")
	contents := m.root + "/devices/" + w.id + "/contents/"
	m.must(os.Rename(contents+chain.ContentsHash([]byte("+two\n")), contents+chain.ContentsHash(patch)))
	if got := patchOf(2); !strings.Contains(got, "contents/") || strings.Contains(got, "+two") {
		t.Errorf("a swapped patch gives %q", got)
	}
}
