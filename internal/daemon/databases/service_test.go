package databases

import (
	"context"
	"errors"
	"maps"
	"math"
	"os"
	"slices"
	"testing"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/panics"
	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/dbimage/dbimagetest"
	"clawrun/internal/format/dburl"
	"clawrun/sandbox/reach"
	"clawrun/snapshot"
)

const (
	shop  = "postgres://localhost:5432/shop"
	stock = "postgres://localhost:5432/stock"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// server is one database in memory, and its engine.
type server struct {
	tables dbimagetest.Tables
	blobs  dbimage.Blobs
	login  Login
	// capturing and committing are called first, and may fail.
	capturing, committing func() error
	target                *dbimage.Image
}

func (s *server) Capture(_ context.Context, last *dbimage.Image, _ int64) (*dbimage.Image, error) {
	if err := s.capturing(); err != nil {
		return nil, err
	}
	now, err := s.tables.Image(s.blobs)
	if err == nil && last != nil && len(dbimage.Diff("", last, now).Pairs) == 0 {
		return last, nil
	}
	return now, err
}

func (s *server) Prepare(_ context.Context, _, target *dbimage.Image) (Restore, error) {
	s.target = target
	return s, nil
}

func (s *server) Commit(context.Context) (image *dbimage.Image, err error) {
	if image, s.target = s.target, nil; s.committing() != nil {
		return nil, ErrUnreachable
	}
	s.tables, err = dbimagetest.Read(image, s.blobs)
	return image, err
}

func (s *server) Abort() { s.target = nil }
func (*server) Close()   {}

func works() error { return nil }
func away() error  { return ErrUnreachable }

// rig is a daemon's store and service, with two granted databases.
type rig struct {
	*Service
	t       *testing.T
	dir     string
	shop    *server
	servers map[string]*server
	grants  []api.Grant
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{t: t, dir: t.TempDir(), servers: map[string]*server{}}
	must(0, os.Mkdir(r.workspace(), 0o700))
	for _, url := range []string{shop, stock} {
		r.servers[url] = &server{tables: dbimagetest.Tables{"users": "ann\n", "orders": "1\n"}, capturing: works, committing: works}
		r.grants = append(r.grants, api.Grant{Workspace: r.workspace(), Kind: api.GrantDatabase, Value: url})
	}
	r.shop = r.servers[shop]
	r.start()
	t.Cleanup(func() { must(0, r.Store.Close()) })
	return r
}

func (r *rig) workspace() string { return r.dir + "/ws" }

func (r *rig) start() {
	r.Service = &Service{
		Store: must(snapshot.Open(r.dir+"/store", r.dir+"/store")), Dir: r.dir + "/databases", Grants: func() []api.Grant { return r.grants }, Tell: func(string, string) {},
		Open: func(url dburl.URL, login Login, blobs dbimage.Blobs) Engine {
			s := r.servers[url.String()]
			s.blobs, s.login = blobs, login
			return s
		},
	}
	r.Start()
}

// crash starts another daemon, which knows only what is on disk.
func (r *rig) crash() {
	must(0, r.Store.Close())
	r.start()
}

func (r *rig) catchUp() {
	r.t.Helper()
	if notes := r.CatchUp(api.Login{}); notes != nil || r.Due() {
		r.t.Fatalf("it is still behind: %q", notes)
	}
}

// want checks history, oldest first. Each change is its command's name and its table.
func (r *rig) want(changes ...string) {
	r.t.Helper()
	var got []string
	for _, op := range slices.Backward(slices.Collect(r.Store.Operations())) {
		for _, summary := range op.Databases {
			for _, effect := range summary.Effects {
				got = append(got, op.Argv[0]+" "+effect.Name)
			}
		}
	}
	if !slices.Equal(got, changes) {
		r.t.Errorf("history has %q, want %q", got, changes)
	}
}

func (r *rig) rollBack(op snapshot.Operation) error {
	locked := r.Lock(URLs(op), api.Login{})
	defer locked.Unlock()
	w := must(r.Store.Lock(r.workspace()))
	defer w.Unlock()
	w.UseDatabases(locked)
	plan, err := w.Undo([]string{op.ID}, snapshot.UndoOptions{})
	if err == nil {
		_, err = w.Apply(snapshot.Operation{ID: api.NewID(), Kind: snapshot.KindRollback, Argv: []string{"rollback"}, Reverts: []string{op.ID}}, plan.Changes)
	}
	return err
}

// client is a command with a connection to the shop.
type client struct {
	Session
	*rig
	name    string
	traffic func(reach.Traffic)
}

func (r *rig) connect(name string, job bool) *client {
	c := &client{rig: r, name: name}
	c.Session = Session{
		Service: r.Service, Serves: func() bool { return job }, Flush: func() { c.checkpoint() },
		Describe: func() (Command, api.Login, []string) {
			return Command{ID: api.NewID(), Workspace: r.workspace(), Argv: []string{name}}, api.Login{}, []string{"/" + name}
		},
	}
	c.traffic = must(c.Connect(r.grants[0]))
	return c
}

// query is a round trip, in which the server adds a row to each table.
func (c *client) query(tables ...string) *client {
	c.traffic(reach.Sent)
	for _, table := range tables {
		c.shop.tables[table] += c.name + "\n"
	}
	c.traffic(reach.Received)
	return c
}

func (c *client) journal(collected *Collected) snapshot.Operation {
	return must(c.Store.Databases().Note(snapshot.Operation{ID: api.NewID(), Kind: snapshot.KindCommand, Workspace: c.workspace(), Argv: []string{c.name}}, collected.Changes, ""))
}

func (c *client) checkpoint() snapshot.Operation {
	collected := c.Collect()
	defer collected.Unlock()
	defer collected.Recorded()
	return c.journal(collected)
}

func (c *client) end() snapshot.Operation {
	defer c.End(true)
	return c.checkpoint()
}

func TestWhoGetsAChange(t *testing.T) {
	for name, play := range map[string]func(*rig){
		"nobody, if it came before the connection": func(r *rig) {
			r.connect("first", false).query().end()
			r.shop.tables["users"] = "outsider\n"
			r.connect("second", false).query("orders").end()
			r.want("second orders")
		},
		"the command that made it, when another connects": func(r *rig) {
			first := r.connect("first", false).query("users")
			r.connect("second", false).query("orders").end()
			first.end()
			r.want("second orders", "first users")
		},
		"a job, before the command that follows": func(r *rig) {
			r.connect("job", true).query("users")
			r.connect("command", false).query("users").end()
			r.want("job users", "command users")
		},
		"a command, rather than a job that polls": func(r *rig) {
			job, command := r.connect("job", true), r.connect("command", false)
			command.query("users")
			job.query().checkpoint()
			command.end()
			r.want("command users")
		},
		"nobody, if the job was quiet, also once it speaks again": func(r *rig) {
			job := r.connect("job", true)
			job.query().checkpoint()
			if r.shop.tables["users"] = "outsider\n"; job.Busy() {
				r.t.Error("the job is busy")
			}
			job.query("orders").end()
			r.want("job orders")
		},
		"not a command that has closed its connections": func(r *rig) {
			slow := r.connect("slow", false).query("orders")
			slow.traffic(reach.Closed)
			for slow.visited()[r.database(r.grants[0].Value)].isActive() {
				time.Sleep(time.Millisecond)
			}
			r.Lock([]string{r.grants[0].Value}, api.Login{}).Unlock()
			r.shop.tables["users"] = "outsider\n"
			slow.traffic = must(slow.Connect(r.grants[0]))
			slow.query("orders").end()
			r.want("slow orders")
		},
		"a command that still waits for its answer": func(r *rig) {
			slow := r.connect("slow", false)
			slow.traffic(reach.Sent)
			r.connect("other", true).end()
			r.shop.tables["users"] = ""
			r.connect("another", true)
			slow.traffic(reach.Received)
			slow.end()
			r.want("slow users")
		},
	} {
		t.Run(name, func(t *testing.T) { play(newRig(t)) })
	}
}

func TestAnInterruptedCommandsChangeIsRecordedOnce(t *testing.T) {
	for name, interrupt := range map[string]func(*client){
		"a crash while it runs": func(c *client) { c.crash() },
		"a crash after it was compared": func(c *client) {
			c.Collect()
			c.crash()
		},
		"a crash before the new image was saved": func(c *client) {
			name := c.database(shop).path(imageSuffix)
			old := must(os.ReadFile(name))
			c.Collect()
			must(0, os.WriteFile(name, old, 0o600))
			c.crash()
		},
		"a crash after it was journaled": func(c *client) {
			c.journal(c.Collect())
			c.crash()
		},
		"a crash and a collection": func(c *client) {
			c.crash()
			must(c.Store.Collect(context.Background(), snapshot.Retention{Age: math.MaxInt64}, nil))
		},
		"an end with no checkpoint": func(c *client) { c.End(false) },
		"a server that is away": func(c *client) {
			c.shop.capturing = away
			if c.end(); len(c.CatchUp(api.Login{})) != 1 {
				c.t.Error("nobody is told")
			}
			c.shop.capturing = works
		},
		"a panic in the engine": func(c *client) {
			c.shop.capturing = func() error { panic("it is a test's") }
			c.end()
			c.shop.capturing = works
		},
		"a server that is back for the take-back": func(c *client) {
			c.shop.capturing = away
			collected := c.Collect()
			c.shop.capturing = works
			must(collected.Current(shop))
			c.journal(collected)
			collected.Recorded()
			collected.Unlock()
			c.End(true)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			before := maps.Clone(r.shop.tables)
			interrupt(r.connect("command", false).query("users"))
			r.catchUp()
			r.crash()
			r.catchUp()
			r.want("command users")
			for op := range r.Store.Operations() {
				if URLs(op) != nil {
					must(0, r.rollBack(op))
					break
				}
			}
			if !maps.Equal(r.shop.tables, before) {
				t.Errorf("the tables are %q after the rollback", r.shop.tables)
			}
		})
	}
}

func TestACrashBeforeAnImageIsSavedLosesNoEarlierChange(t *testing.T) {
	r := newRig(t)
	c := r.connect("command", false).query("users")
	r.connect("other", true).end()
	name := r.database(shop).path(imageSuffix)
	old := must(os.ReadFile(name))
	c.query("orders").Collect()
	must(0, os.WriteFile(name, old, 0o600))
	r.crash()
	r.catchUp()
	r.want("command orders", "command users")
}

func TestARevokedDatabaseIsNotWaitedFor(t *testing.T) {
	r := newRig(t)
	r.connect("command", false).query("users")
	r.crash()
	r.shop.capturing, r.grants = away, nil
	r.catchUp()
}

func TestAnUnsettledRollbackIsFinishedAndIsNoCommands(t *testing.T) {
	for _, crashes := range []bool{false, true} {
		r := newRig(t)
		before, c := maps.Clone(r.shop.tables), r.connect("command", false)
		must(c.Connect(r.grants[1]))
		r.servers[stock].tables["orders"] = ""
		op := c.query("users").end()
		r.connect("job", true).query()
		r.shop.committing = away
		if err := r.rollBack(op); !errors.Is(err, snapshot.ErrUnsettled) {
			t.Fatalf("the rollback gave %v", err)
		}
		if r.shop.committing = works; crashes {
			r.crash()
		}
		r.connect("next", false).query().end()
		r.catchUp()
		r.want("command users", "command orders", "rollback users", "rollback orders")
		if !maps.Equal(r.shop.tables, before) || !maps.Equal(r.servers[stock].tables, before) || r.Store.Databases().Unsettled() != nil {
			t.Errorf("the tables are %q and %q", r.shop.tables, r.servers[stock].tables)
		}
	}
}

func TestAPanicLeavesNoTransactionOpen(t *testing.T) {
	r := newRig(t)
	_ = panics.Catch(func() error {
		locked := r.Lock([]string{shop}, api.Login{})
		defer locked.Unlock()
		must(locked.Prepare([]dbimage.Change{dbimage.Diff(shop, must(locked.Current(shop)), &dbimage.Image{})}))
		panic("it is a test's")
	})
	if r.shop.target != nil {
		t.Error("the transaction is open")
	}
}

func TestTheEngineDistrustsWhateverCommandsCanWrite(t *testing.T) {
	r := newRig(t)
	must(r.Prime(r.grants[0], api.Login{}))
	if !slices.Contains(r.shop.login.Untrusted, r.workspace()) {
		t.Errorf("the first image distrusts only %q", r.shop.login.Untrusted)
	}
	r.connect("first", false).end()
	r.connect("second", false).end()
	if want := []string{r.workspace(), "/first", "/second"}; !slices.Equal(r.shop.login.Untrusted, want) {
		t.Errorf("it distrusts %q, want %q", r.shop.login.Untrusted, want)
	}
}

func TestARevokedDatabasesImageIsFreed(t *testing.T) {
	r := newRig(t)
	rows := must(r.Prime(r.grants[0], api.Login{})).Contents()
	for _, granted := range []bool{true, false} {
		if r.crash(); !granted {
			r.grants = nil
		}
		must(r.Store.Collect(context.Background(), snapshot.Retention{}, nil))
		if kept := r.Store.Databases().Has(rows); kept != granted {
			t.Errorf("the rows are kept: %t; the database is granted: %t", kept, granted)
		}
	}
}
